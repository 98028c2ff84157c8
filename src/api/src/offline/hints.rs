//! What the input says about the cluster that it came from.

use std::collections::{BTreeMap, BTreeSet};

use mullion_amifamily::KubernetesVersion;
use mullion_model::names;

use crate::manifest::Document;

/// Defaults for what the command line leaves out, so that a cluster's dump needs no flags.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hints {
    /// The zones of the templates' subnets, as their statuses give them.
    pub subnet_zones: BTreeSet<String>,
    /// The same by pool, for the pools whose templates give any. Such a pool launches in no other zone.
    pub pool_zones: BTreeMap<String, BTreeSet<String>>,
    /// The zones of the nodes.
    pub node_zones: BTreeSet<String>,
    /// The newest version among the nodes' kubelets. Set it if the version is known in another way: a pool that has no
    /// image for it then launches nothing.
    pub kubernetes_version: Option<KubernetesVersion>,
    /// Whether Windows pods get addresses, if the VPC CNI's ConfigMap is in the input.
    pub windows_ipam: Option<bool>,
    /// Whether they get them in prefixes, likewise.
    pub prefix_delegation: Option<bool>,
}

impl Hints {
    pub(super) fn learn_from(&mut self, document: &Document) {
        match (document.group(), document.kind.as_str()) {
            ("", "Node") => {
                self.node_zones.extend(document.text(&["metadata", "labels", names::ZONE]).map(str::to_owned));
                let kubelet = document.text(&["status", "nodeInfo", "kubeletVersion"]).unwrap_or_default();
                let minor: Vec<&str> = kubelet.trim_start_matches('v').split('.').take(2).collect();
                self.kubernetes_version = self.kubernetes_version.max(minor.join(".").parse().ok());
            }
            ("mullion.sh" | "karpenter.k8s.aws", _) => self.subnet_zones.extend(subnet_zones(document)),
            _ => {}
        }
    }
}

pub(super) fn subnet_zones(template: &Document) -> BTreeSet<String> {
    let zones = template.records(&["status", "subnets"], ["zone"]).filter(|[zone]| !zone.is_empty());
    zones.map(|[zone]| zone.to_owned()).collect()
}
