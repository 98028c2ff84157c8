//! Bottlerocket: one TOML document.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::flags::taint;
use super::{Bootstrap, text, typed};

pub(super) fn read(user_data: &str) -> Result<Bootstrap> {
    let document: Value = toml::from_str(user_data)?;
    let settings = &document["settings"]["kubernetes"];
    let needed = |key: &str| text(&settings[key]).with_context(|| format!("settings.kubernetes.{key} is missing"));
    let taints: BTreeMap<String, Vec<String>> = typed(&settings["node-taints"])?;
    let taints =
        taints.iter().flat_map(|(key, entries)| entries.iter().map(move |entry| taint(&format!("{key}={entry}"))));
    let thresholds = ["eviction-hard", "eviction-soft"].map(|key| settings[key].to_string());
    ensure!(!thresholds.concat().contains("\"100%"), "a threshold must be below 100%");
    ensure!(settings["eviction-max-pod-grace-period"].as_i64().unwrap_or(0) >= 0, "a grace period is negative");
    let dns = &settings["cluster-dns-ip"];
    Ok(Bootstrap {
        cluster_name: needed("cluster-name")?,
        endpoint: Some(needed("api-server")?),
        certificate: Some(needed("cluster-certificate")?),
        dns_address: text(dns).or_else(|| text(&dns[0])),
        labels: typed(&settings["node-labels"])?,
        taints: taints.collect::<Result<_>>()?,
        max_pods: typed(&settings["max-pods"])?,
        kube_reserved: typed(&settings["kube-reserved"])?,
        system_reserved: typed(&settings["system-reserved"])?,
        eviction_hard: typed(&settings["eviction-hard"])?,
        raid0: document["settings"]["bootstrap-commands"].to_string().contains("ephemeral-storage"),
        given: document["settings"].clone(),
        ..Bootstrap::default()
    })
}
