//! AL2023: a NodeConfig for `nodeadm`. It comes last, because later documents win.

use std::collections::BTreeMap;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde::Serialize;
use serde_json::{Value, json};
use serde_saphyr::DoubleQuoted;

use super::{
    Registration, UserDataError,
    adopt::adopt,
    mime::{self, NODE_CONFIG, Part},
    registration, shell, values, without_mark,
};
use crate::Settings;

pub(super) fn read(settings: &mut Settings) -> Result<Vec<Part>, String> {
    let Settings { user_data, kubelet, kubelet_config, raid0, .. } = settings;
    let mut parts = mime::read(without_mark(user_data.as_deref()))?;
    if !kubelet_config.is_empty() {
        // As JSON, in which text stays text for any reader of YAML.
        let spec = json!({"kubelet": {"config": kubelet_config}});
        let document = json!({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": spec});
        parts.push(Part::new(NODE_CONFIG, &format!("{document:#}\n")));
    }
    if parts.iter().any(|part| surely_calls_bootstrap(&part.body)) {
        return Err("calls /etc/eks/bootstrap.sh, which only fails on AL2023: leave the call out, and give its \
                    options in kubeletConfiguration or a NodeConfig"
            .to_owned());
    }
    let configs = parts.iter().rev().filter(|part| part.kind == NODE_CONFIG).map(node_config);
    let configs = configs.collect::<Result<Vec<_>, _>>()?;
    let stated = |pointer| configs.iter().filter_map(move |config| config.pointer(pointer));
    let flags = stated("/spec/kubelet/flags").filter_map(Value::as_array).flatten();
    // A flag would override our configuration. Labels do no harm, because the kubelet adds them up.
    for flag in flags.filter_map(Value::as_str).filter(|flag| !flag.starts_with("--node-labels")) {
        if let Some(field) = values::planned_by(flag) {
            return Err(format!(
                "sets {flag}, so nodes would differ from the plan: set the Provisioner's {field} instead"
            ));
        }
        if values::is_removed(flag) {
            return Err(format!("sets {flag}, which {}", values::REMOVED));
        }
    }
    if stated("/spec/kubelet/maxPodsExpression").any(|it| it.as_str().is_some_and(|text| !text.is_empty())) {
        return Err("sets maxPodsExpression, which Mullion's own maxPods would override: set the template's \
                    reservedENIs, or the Provisioner's kubeletConfiguration.maxPods or podsPerCore"
            .to_owned());
    }
    adopt(&Vec::from_iter(stated("/spec/kubelet/config")), kubelet)?;
    *raid0 |= stated("/spec/instance/localStorage/strategy").next().is_some_and(|strategy| strategy == "RAID0");
    Ok(parts)
}

/// A script that AL2 shares may guard the call, or let it fail.
fn surely_calls_bootstrap(script: &str) -> bool {
    let opens_branch = |line: &&str| line.starts_with("if ") || line.starts_with("case ");
    let is_sure = |line: &str| !line.starts_with([' ', '\t']) && !line.contains("||") && shell::calls_bootstrap(line);
    script.replace("\\\n", " ").lines().take_while(|line| !opens_branch(line)).any(is_sure)
}

/// The one document of a part. Empty ones, as after a closing `---`, do not count.
fn node_config(part: &Part) -> Result<Value, String> {
    let mut documents: Vec<Value> = serde_saphyr::from_str_multiple(&part.body)
        .map_err(|error| format!("holds a NodeConfig that is not valid YAML: {}", error.without_snippet()))?;
    if documents.len() > 1 {
        return Err("holds several YAML documents as one NodeConfig: merge them, or give each a MIME part".to_owned());
    }
    Ok(documents.pop().unwrap_or_default())
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct NodeConfig<'a> {
    api_version: &'static str,
    kind: &'static str,
    spec: Spec<'a>,
}

/// The user's words are always in quotes: nodeadm reads YAML 1.1, where `on` and `1_0` are not text.
type Text<'a> = DoubleQuoted<&'a str>;

#[derive(Serialize)]
struct Spec<'a> {
    cluster: BTreeMap<&'static str, Text<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instance: Option<Value>,
    kubelet: KubeletOptions<'a>,
}

#[derive(Serialize)]
struct KubeletOptions<'a> {
    config: BTreeMap<&'static str, Field<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    flags: Vec<Text<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Field<'a> {
    Setting(&'a registration::Value),
    Addresses(Vec<Text<'a>>),
    Taints(Vec<BTreeMap<&'static str, Text<'a>>>),
}

fn texts<'a>(values: &'a [String]) -> Vec<Text<'a>> {
    values.iter().map(|value| DoubleQuoted(value.as_str())).collect()
}

fn fields<'a>(fields: &[(&'static str, &'a str)]) -> BTreeMap<&'static str, Text<'a>> {
    fields.iter().filter(|(_, value)| !value.is_empty()).map(|(name, value)| (*name, DoubleQuoted(*value))).collect()
}

pub(super) fn write(theirs: &[Part], node: &Registration<'_>) -> Result<String, UserDataError> {
    let (cluster, range, flags) = (node.cluster, node.cluster.service_range.to_string(), node.bare_flags());
    let taints = (node.taints.iter())
        .map(|taint| fields(&[("key", &taint.key), ("value", &taint.value), ("effect", taint.effect.as_str())]));
    let mut config: BTreeMap<_, _> =
        node.kubelet.iter().map(|setting| (setting.field, Field::Setting(&setting.value))).collect();
    config.insert("clusterDNS", Field::Addresses(texts(&node.dns)));
    config.insert("registerWithTaints", Field::Taints(taints.collect()));
    let spec = Spec {
        cluster: fields(&[
            ("name", &cluster.name),
            ("apiServerEndpoint", &cluster.endpoint),
            ("certificateAuthority", &cluster.certificate_authority),
            ("cidr", &range),
        ]),
        instance: node.settings.raid0.then(|| json!({"localStorage": {"strategy": "RAID0"}})),
        kubelet: KubeletOptions { config, flags: texts(&flags) },
    };
    let document = NodeConfig { api_version: "node.eks.aws/v1alpha1", kind: "NodeConfig", spec };
    let document = serde_saphyr::to_string(&document).map_err(|error| UserDataError::Unwritable(error.to_string()))?;
    let mut ours = Vec::from_iter(node.reports.then(Part::report));
    ours.extend(node.settings.post_bootstrap.as_deref().map(after_nodeadm));
    ours.push(Part::new(NODE_CONFIG, &document));
    Ok(mime::write(theirs, &ours))
}

/// nodeadm starts the kubelet once cloud-init has run every script, so this one has systemd hold the user's back.
fn after_nodeadm(script: &str) -> Part {
    const PATH: &str = "/var/lib/mullion-post-bootstrap";
    let script = STANDARD.encode(mime::runnable(without_mark(Some(script))));
    Part::script(&format!(
        "set -e\necho {script} | base64 -d >{PATH}\nchmod 700 {PATH}\n\
         systemd-run --no-block --unit=mullion-post-bootstrap --service-type=oneshot --property=After=nodeadm-run.service {PATH}\n"
    ))
}
