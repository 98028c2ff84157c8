//! A simulated pod as the API server would show it.

use k8s_openapi::api::core::v1 as core;
use kube::core::ObjectMeta;
use mullion_model::names;

use super::{Pod, PodId};
use crate::time::Clock;
use crate::world::nodes::Nodes;

impl Pod {
    pub(super) fn identity(&self, id: PodId) -> ObjectMeta {
        let (name, namespace) = (Some(self.name.clone()), self.template.object.metadata.namespace.clone());
        ObjectMeta { name, namespace, uid: Some(id.to_string()), ..ObjectMeta::default() }
    }

    pub(super) fn object(&self, id: PodId, nodes: &Nodes, clock: Clock) -> core::Pod {
        let mut pod = self.template.object.clone();
        let node_name = |id| Some(nodes.all.get(&id)?.model.name.to_string());
        let meta = &mut pod.metadata;
        (meta.name, meta.uid) = (Some(self.name.clone()), Some(id.to_string()));
        meta.creation_timestamp = Some(clock.stamp(self.created));
        meta.deletion_timestamp = self.stops.map(|stops| clock.stamp(stops));

        let spec = pod.spec.get_or_insert_default();
        spec.node_name = self.node.and_then(node_name);
        spec.volumes = Some(self.claims.iter().map(|claim| volume(claim)).collect());
        spec.tolerations.get_or_insert_default().extend(self.tolerated.iter().map(|machine| reservation(machine)));
        if let Some(node) = self.pinned.filter(|_| self.node.is_none()).and_then(node_name) {
            let affinity = spec.affinity.get_or_insert_default().node_affinity.get_or_insert_default();
            affinity.required_during_scheduling_ignored_during_execution = Some(only_node(node));
        }

        let ready = self.ready.map(|since| core::PodCondition {
            last_transition_time: Some(clock.stamp(since)),
            ..condition("Ready", "True")
        });
        let unschedulable = self
            .is_unschedulable
            .then(|| core::PodCondition { reason: Some("Unschedulable".into()), ..condition("PodScheduled", "False") });
        pod.status = Some(core::PodStatus {
            phase: Some(if self.ready.is_some() { "Running" } else { "Pending" }.into()),
            start_time: self.bound.map(|bound| clock.stamp(bound)),
            conditions: Some(ready.into_iter().chain(unschedulable).collect()),
            ..core::PodStatus::default()
        });
        pod
    }
}

fn condition(kind: &str, status: &str) -> core::PodCondition {
    core::PodCondition { type_: kind.into(), status: status.into(), ..core::PodCondition::default() }
}

fn volume(claim: &str) -> core::Volume {
    let source = core::PersistentVolumeClaimVolumeSource { claim_name: claim.into(), read_only: None };
    core::Volume { name: claim.into(), persistent_volume_claim: Some(source), ..core::Volume::default() }
}

fn reservation(machine: &str) -> core::Toleration {
    let [key, operator, value, effect] =
        [names::RESERVED_TAINT, "Equal", machine, "NoSchedule"].map(|it| Some(it.into()));
    core::Toleration { key, operator, value, effect, toleration_seconds: None }
}

/// As the DaemonSet controller ties a pod to its node.
fn only_node(name: String) -> core::NodeSelector {
    let (key, values) = (names::NODE_NAME_FIELD.into(), Some(vec![name]));
    let match_fields = Some(vec![core::NodeSelectorRequirement { key, operator: "In".into(), values }]);
    core::NodeSelector { node_selector_terms: vec![core::NodeSelectorTerm { match_fields, match_expressions: None }] }
}
