//! Bottlerocket: one TOML document, the user's with our settings written over it.

use std::collections::BTreeMap;

use toml::{Table, Value};

use super::{Registration, UserDataError, adopt::adopt, registration};
use crate::Kubelet;

const KUBERNETES: [&str; 2] = ["settings", "kubernetes"];

/// The table at a path, made if it is missing.
fn table_at<'a>(mut table: &'a mut Table, path: &[&str]) -> Result<&'a mut Table, String> {
    for key in path {
        let entry = table.entry(*key).or_insert_with(|| Table::new().into());
        table = entry.as_table_mut().ok_or_else(|| format!("must have a table at `{key}`"))?;
    }
    Ok(table)
}

/// Whether a text is meant for Bottlerocket. Any other family would run it as a script.
pub(super) fn is_settings(text: &str) -> bool {
    text.parse::<Table>().is_ok_and(|document| document.get("settings").is_some_and(Value::is_table))
}

pub(super) fn read(text: &str, kubelet: &mut Kubelet) -> Result<Table, String> {
    let mut document: Table = text.parse().map_err(|error: toml::de::Error| {
        let line = error.span().and_then(|span| text.get(..span.start)).map_or(1, |before| before.split('\n').count());
        format!("must be TOML for Bottlerocket, and its line {line} is not: {}", error.message())
    })?;
    let kubernetes = table_at(&mut document, &KUBERNETES)?;
    table_at(kubernetes, &["node-labels"])?;
    adopt(&[&serde_json::to_value(&*kubernetes).map_err(|error| error.to_string())?], kubelet)?;
    Ok(document)
}

pub(super) fn write(theirs: &Table, node: &Registration<'_>) -> Result<String, UserDataError> {
    let mut document = theirs.clone();
    merge(&mut document, node).map_err(UserDataError::Unwritable)?;
    toml::to_string(&document).map_err(|error| UserDataError::Unwritable(error.to_string()))
}

fn merge(document: &mut Table, node: &Registration<'_>) -> Result<(), String> {
    if node.settings.raid0 {
        let commands = table_at(document, &["settings", "bootstrap-commands"])?;
        commands.insert("000-mount-instance-storage".to_owned(), instance_storage().into());
    }
    let kubernetes = table_at(document, &KUBERNETES)?;
    let labels = node.labels().map(|(key, value)| (key.clone(), value.as_str().into()));
    table_at(kubernetes, &["node-labels"])?.extend(labels);

    let mut taints = BTreeMap::<_, Vec<_>>::new();
    for taint in &node.taints {
        taints.entry(taint.key.clone()).or_default().push(format!("{}:{}", taint.value, taint.effect.as_str()));
    }
    let dns = match node.dns.as_slice() {
        [address] => address.as_str().into(),
        addresses => addresses.to_vec().into(),
    };
    let mut set = |key: &str, value: Value| kubernetes.insert(key.to_owned(), value);
    set("cluster-name", node.cluster.name.as_str().into());
    set("api-server", node.cluster.endpoint.as_str().into());
    set("cluster-certificate", node.cluster.certificate_authority.as_str().into());
    set("cluster-dns-ip", dns);
    set("node-taints", taints.into());
    for setting in &node.kubelet {
        let key = match setting.flag {
            "image-gc-high-threshold" => "image-gc-high-threshold-percent",
            "image-gc-low-threshold" => "image-gc-low-threshold-percent",
            "cpu-cfs-quota" => "cpu-cfs-quota-enforced",
            same => same,
        };
        let value = match &setting.value {
            registration::Value::Number(number) => (*number).into(),
            registration::Value::Switch(on) => (*on).into(),
            // Bottlerocket refuses 100%. The kubelet takes both that and 0% for "off".
            registration::Value::Map(map, _) => {
                let entries = map.iter().map(|(key, value)| (*key, if value == "100%" { "0%" } else { value }));
                BTreeMap::from_iter(entries).into()
            }
        };
        set(key, value);
    }
    Ok(())
}

fn instance_storage() -> Table {
    toml::toml! {
        commands = [
            ["apiclient", "ephemeral-storage", "init"],
            ["apiclient", "ephemeral-storage", "bind", "--dirs", "/var/lib/containerd", "/var/lib/kubelet", "/var/log/pods"],
        ]
        essential = true
        mode = "always"
    }
}
