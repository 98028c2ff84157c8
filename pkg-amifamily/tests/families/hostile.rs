//! Whatever text a user puts in a field, the node gets that text back or the field is refused.

use mullion_amifamily::{Cluster, Settings};
use mullion_model::{Effect, Taint};
use serde_json::{Value, json};

use crate::{interpreters, settings, user_data_in};

const CASES_PER_FIELD: usize = 120;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "'", "\u{2018}", "\u{2019}", "\u{201a}", "\u{201b}", "\"", "\u{201c}", "\u{201d}", "\u{201e}", "\u{2013}", "`", "\\",
    "$(echo x)", "$env:PATH", "${HOME}", "$", "%PATH%", "5%", "\n", "\r\n", "\t", " ", "\u{85}", "\u{2028}", "\u{feff}",
    "</powershell>", "<PowerShell>", "<persist>", "</SCRIPT>", "<", ">", "&", "|", ";", "#", "<#", "@'", "'@", "(", ")",
    "{", "}", "[", "]", "*", "!", "~", ",", "=", ":", ": ", "/", "'''", "\"\"\"", "---", "\n--mullion-0-boundary\n", "é", "🦀",
    "a", "Z", "-", "_", ".", "on", "No", "y", "null", "true", "0", "010", "0x1F", "1e3", "1_000", ".inf", "2001-01-01",
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Field {
    Name,
    Endpoint,
    Authority,
    LabelKey,
    LabelValue,
    TaintKey,
    TaintValue,
    Flag,
    SnatRange,
    Before,
    After,
}

const FIELDS: [Field; 11] = {
    use Field::*;
    [Name, Endpoint, Authority, LabelKey, LabelValue, TaintKey, TaintValue, Flag, SnatRange, Before, After]
};

/// A value for every field, one of them hostile.
#[derive(Debug)]
struct Case {
    field: Field,
    text: String,
}

impl Case {
    fn get(&self, field: Field) -> String {
        let text = if self.field == field { self.text.as_str() } else { "x" };
        match field {
            Field::Endpoint => format!("https://{text}"),
            Field::Flag => format!("--extra={text}"),
            Field::Authority => text.lines().collect(),
            _ => text.to_owned(),
        }
    }

    fn user_data(&self, family: &str, script: fn(&str) -> String) -> Result<String, String> {
        let only = |field| (self.field == field).then(|| self.get(field));
        let authority = if self.field == Field::Authority { &self.text } else { "x" };
        let cluster = Cluster::new(&self.get(Field::Name), &self.get(Field::Endpoint), authority, "10.100.0.0/16");
        let taint =
            Taint { key: self.get(Field::TaintKey), value: self.get(Field::TaintValue), effect: Effect::NoExecute };
        let settings = Settings {
            labels: [(self.get(Field::LabelKey), self.get(Field::LabelValue))].into(),
            taints: vec![taint],
            extra_kubelet_flags: only(Field::Flag).into_iter().collect(),
            excluded_snat_cidrs: only(Field::SnatRange).into_iter().collect(),
            user_data: only(Field::Before).as_deref().map(script),
            post_bootstrap: only(Field::After).as_deref().map(script),
            ..settings(family)
        };
        user_data_in(&cluster.map_err(|error| error.to_string())?, settings)
    }

    fn cluster(&self) -> [String; 3] {
        [Field::Name, Field::Endpoint, Field::Authority].map(|field| self.get(field))
    }

    fn bare_flags(&self) -> Vec<String> {
        let labels = format!("--node-labels={}={}", self.get(Field::LabelKey), self.get(Field::LabelValue));
        let labels = labels + if self.field == Field::After { ",mullion.sh/post-bootstrap=running" } else { "" };
        [labels].into_iter().chain((self.field == Field::Flag).then(|| self.get(Field::Flag))).collect()
    }

    /// Splits the line as a service manager and then the kubelet would.
    fn assert_command_line(&self, line: &str) {
        assert!(!line.contains(['\'', '"']), "{self:?}");
        let flags: Vec<_> = line.split_whitespace().map(str::to_owned).collect();
        assert!(flags.ends_with(&self.bare_flags()), "{self:?}: {line}");
        let taints = flags[0].strip_prefix("--register-with-taints=").unwrap().split(',');
        let taints: Vec<Vec<_>> = taints.map(|taint| taint.split(['=', ':']).collect()).collect();
        let (key, value) = (self.get(Field::TaintKey), self.get(Field::TaintValue));
        assert!(taints.len() == 2 && taints.contains(&vec![&key, &value, "NoExecute"]), "{self:?}: {line}");
    }
}

/// The seeded cases that a family accepts, and their user data.
fn accepted(family: &str, fields: &[Field], script: fn(&str) -> String) -> (Vec<Case>, Vec<String>) {
    let mut random = fastrand::Rng::with_seed(4);
    let mut cases = Vec::new();
    for &field in fields {
        cases.extend(PIECES.iter().map(|piece| Case { field, text: (*piece).to_owned() }));
        for _ in 0..CASES_PER_FIELD {
            let text = (0..random.usize(2..5)).map(|_| random.choice(PIECES).copied().unwrap()).collect();
            cases.push(Case { field, text });
        }
    }
    let written = |case: Case| case.user_data(family, script).ok().map(|user_data| (case, user_data));
    let (cases, user_data): (Vec<_>, Vec<_>) = cases.into_iter().filter_map(written).unzip();
    for field in fields.iter().filter(|field| **field != Field::SnatRange) {
        assert!(cases.iter().filter(|case| case.field == *field).count() > 10, "{field:?} refuses nearly everything");
    }
    (cases, user_data)
}

#[test]
fn powershell_gets_every_accepted_value_back() {
    let script = |text: &str| {
        let doubled =
            |c: char| c.to_string().repeat(if "'\u{2018}\u{2019}\u{201a}\u{201b}".contains(c) { 2 } else { 1 });
        format!("$global:Steps += '{}'", text.chars().map(doubled).collect::<String>())
    };
    let (cases, user_data) = accepted("Windows2022", &FIELDS, script);
    let outcomes = interpreters::powershell(&user_data);
    assert_eq!(outcomes.len(), cases.len());
    for (case, mut steps) in cases.iter().zip(outcomes) {
        match case.field {
            Field::Before => assert_eq!(steps.remove(0), case.text),
            Field::After => assert_eq!(steps.remove(1), case.text),
            _ => {}
        }
        let [bound] = &steps[..] else { panic!("{case:?}: {steps:?}") };
        let text = |name: &str| bound[name].as_str().unwrap().to_owned();
        assert_eq!(["EKSClusterName", "APIServerEndpoint", "Base64ClusterCA"].map(text), case.cluster());
        assert_eq!(bound["ExcludedSnatCIDRs"], Value::Null, "{case:?} is no range");
        case.assert_command_line(&text("KubeletExtraArgs"));
    }
}

#[test]
fn bash_gets_every_accepted_value_back() {
    let (cases, user_data) = accepted("AL2", &FIELDS, |text| format!("step '{}'", text.replace('\'', r"'\''")));
    let outcomes = interpreters::bash(&user_data);
    assert_eq!(outcomes.len(), cases.len());
    for (case, mut words) in cases.iter().zip(outcomes) {
        // A script's Windows line ends become the only ones that bash can run.
        match case.field {
            Field::Before => assert_eq!(words.remove(0), case.text.replace("\r\n", "\n")),
            Field::After => assert_eq!(words.pop().unwrap(), case.text.replace("\r\n", "\n")),
            _ => {}
        }
        assert_eq!(words.len(), 12, "{case:?}: {words:?}");
        assert_eq!([1, 3, 5].map(|index| words[index].clone()), case.cluster());
        case.assert_command_line(&words[11]);
    }
}

#[test]
fn yaml_gets_every_accepted_value_back() {
    let (cases, user_data) = accepted("AL2023", &FIELDS[..9], str::to_owned);
    let configs = interpreters::node_configs(&user_data);
    assert_eq!(configs.len(), cases.len());
    for (case, config) in cases.iter().zip(configs) {
        let (cluster, kubelet) = (&config["spec"]["cluster"], &config["spec"]["kubelet"]);
        assert_eq!(
            json!(["name", "apiServerEndpoint", "certificateAuthority"].map(|key| &cluster[key])),
            json!(case.cluster())
        );
        assert_eq!(kubelet["flags"], json!(case.bare_flags()));
        let taint =
            json!({"key": case.get(Field::TaintKey), "value": case.get(Field::TaintValue), "effect": "NoExecute"});
        assert!(kubelet["config"]["registerWithTaints"].as_array().unwrap().contains(&taint), "{case:?}");
    }
}

#[test]
fn toml_gets_every_accepted_value_back() {
    let fields = [&FIELDS[..7], &[Field::Before]].concat();
    let (cases, user_data) = accepted("Bottlerocket", &fields, |text| format!("settings.motd = {}", json!(text)));
    let documents = interpreters::parse("fromToml", &user_data);
    assert_eq!(documents.len(), cases.len());
    for (case, document) in cases.iter().zip(documents) {
        let kubernetes = &document["settings"]["kubernetes"];
        let cluster = ["cluster-name", "api-server", "cluster-certificate"].map(|key| &kubernetes[key]);
        assert_eq!(json!(cluster), json!(case.cluster()), "{document}");
        assert_eq!(kubernetes["node-labels"], json!({case.get(Field::LabelKey): case.get(Field::LabelValue)}));
        let taint = format!("{}:NoExecute", case.get(Field::TaintValue));
        assert_eq!(kubernetes["node-taints"][case.get(Field::TaintKey)], json!([taint]));
        assert_eq!(document["settings"]["motd"].as_str(), (case.field == Field::Before).then_some(&*case.text));
    }
}
