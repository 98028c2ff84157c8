//! The Kubernetes objects, as the watches have shown them and the controller's own writes have left them.

use std::sync::Arc;

use jiff::Timestamp;
use kube::Resource;
use mullion_api::karpenter::{adopt_provisioner, adopt_template};
use mullion_api::{Machine, NodeTemplate, Provisioner, lower};
use mullion_model::Pod;

use super::change::Change;
use super::commitments::Commitments;
use super::config::Config;
use super::constraints::Constraints;
use super::definitions::{Definitions, StoredAs};
use super::departed::Departed;
use super::deployments::DeploymentRecord;
use super::machines::Machines;
use super::nodes::{NodeRecord, Nodes};
use super::overlays::Overlays;
use super::pods::{PodRecord, Pods};
use super::store::{Replaced, Store};
use super::volumes::Volumes;
use crate::event::{WatchEvent, Watched};
use crate::object::{Karpenters, Parsed, Subject};

#[derive(Default)]
pub(crate) struct Objects {
    pub provisioners: Definitions<Provisioner>,
    pub templates: Definitions<NodeTemplate>,
    pub machines: Machines,
    pub nodes: Nodes,
    pub pods: Pods,
    pub constraints: Constraints,
    pub volumes: Volumes,
    pub config: Config,
    pub overlays: Overlays,
    pub commitments: Commitments,
    pub departed: Departed,
    /// Empty unless the controller may restart them.
    pub deployments: Store<Option<DeploymentRecord>>,
}

/// What a watch event did.
#[derive(Default)]
pub(super) struct Applied {
    pub changes: Vec<Change>,
    /// Whether it touched something that the pools are made from.
    pub touches_pools: bool,
    /// The pod that has just been bound.
    pub bound: Option<Arc<str>>,
    /// The nodes whose CSINode has changed.
    pub csi_nodes: Vec<Arc<str>>,
}

impl Objects {
    /// Whether every kind has been listed, and none is being listed again.
    pub(crate) fn is_synced(&self) -> bool {
        self.provisioners.is_synced()
            && self.templates.is_synced()
            && self.machines.is_synced()
            && self.nodes.is_synced()
            && self.pods.is_synced()
            && self.constraints.is_synced()
            && self.volumes.is_synced()
            && self.config.is_synced()
            && self.overlays.is_synced()
            && self.commitments.is_synced()
    }

    pub(crate) fn provisioner(&self, name: &str) -> Option<&Provisioner> {
        self.provisioners.get(name)?.0.as_deref().ok()
    }

    pub(crate) fn template(&self, name: &str) -> Option<&NodeTemplate> {
        self.templates.get(name)?.0.as_deref().ok()
    }

    /// Why a PodDisruptionBudget could not bear losing the node's pods that a drain cannot keep off it.
    pub(crate) fn objection_to_returns(&self, node: &str) -> Option<String> {
        let pods = self.pods.on(node).map(|(_, record)| &*record.pod);
        let pods: Vec<_> = pods.filter(|pod| pod.is_movable() && pod.ignores_drain()).collect();
        self.constraints
            .pod_budgets
            .values()
            .flatten()
            .find_map(|budget| budget.objection_to_returns(pods.iter().copied()))
    }

    /// A Machine's Node. They are matched by instance id, because node names come back when addresses do.
    pub(crate) fn node_of(&self, machine: &Machine) -> Option<&NodeRecord> {
        self.nodes.of_instance(machine.instance_id()?)
    }

    /// A Node's Machine. A node without one is not ours.
    pub(crate) fn machine_of(&self, node: &NodeRecord) -> Option<&Arc<Machine>> {
        self.machines.of_instance(node.instance_id.as_deref()?)
    }

    /// The Machine of the Node with this name.
    pub(crate) fn machine_named(&self, node: &str) -> Option<&Arc<Machine>> {
        self.machine_of(self.nodes.get(node)?)
    }

    /// What a Machine's node is called in a snapshot.
    pub(crate) fn node_name(&self, machine: &Machine) -> Arc<str> {
        self.node_of(machine).map_or_else(|| machine.name().into(), |node| node.name().clone())
    }

    /// The pods on a Machine's node that would need another.
    pub(crate) fn movable_pods(&self, machine: &Machine) -> impl Iterator<Item = (&Arc<str>, &PodRecord)> + use<'_> {
        self.node_of(machine).into_iter().flat_map(|node| self.pods.movable_on(node.name()))
    }

    /// Whether the pods of the node with this name need other places: a Machine's move or end, or a takeover, empties it.
    pub(crate) fn is_vacating(&self, node: &str) -> bool {
        let Some(node) = self.nodes.get(node) else { return false };
        self.machine_of(node).map_or(node.is_being_taken_over(), |machine| machine.is_departing())
    }

    pub(crate) fn deployment_of(&self, pod: &Pod) -> Option<&DeploymentRecord> {
        self.deployments.get(pod.deployment()?)?.as_ref()
    }

    /// Whether the pod is as good as gone, because its Deployment has been restarted for its node's move.
    pub(crate) fn is_superseded(&self, pod: &Pod) -> bool {
        let restarted_for = || self.deployment_of(pod)?.restarted_for.as_ref();
        let departure = || self.machine_named(pod.node.as_ref()?)?.status.upkeep.departure.as_ref();
        restarted_for().is_some_and(|id| departure().is_some_and(|record| record.id == *id))
    }

    /// Where events about a Machine go: to its Node, which is what people look at, once it has one.
    pub(crate) fn subject_of(&self, machine: &Machine) -> Subject {
        self.node_of(machine).map_or_else(|| Subject::of(machine), NodeRecord::subject)
    }

    pub(crate) fn pod_subject(&self, key: &str) -> Option<Subject> {
        self.pods.entry(key).map(|(key, record)| record.reference(key).subject())
    }

    pub(crate) fn provisioner_subject(&self, name: &str) -> Option<Subject> {
        let uid = self.provisioners.get(name)?.meta().uid.as_deref()?;
        Some(match self.provisioners.stored_as(name)? {
            StoredAs::Ours => Subject::named::<Provisioner>(None, name, uid),
            StoredAs::Karpenters | StoredAs::Inline => Subject::named::<Karpenters<Provisioner>>(None, name, uid),
        })
    }

    /// Takes constant time, except at the end of a listing.
    pub(super) fn apply(&mut self, watched: Watched, now: Timestamp) -> Applied {
        let (constraints, volumes) = (&mut self.constraints, &mut self.volumes);
        match watched {
            Watched::Pod(event) => return self.apply_pod(event, now),
            Watched::Machine(event) => return self.apply_machine(event),
            Watched::Node(event) => {
                let changes = self.nodes.apply(event).into_iter().map(|it| Change::Node(it.key, it.old));
                return Applied { changes: changes.collect(), ..Applied::default() };
            }
            Watched::Provisioner(event) => {
                let replaced = self.provisioners.apply(event);
                return self.provisioners_replaced(&replaced);
            }
            Watched::KarpenterProvisioner(event) => return self.apply_karpenter_provisioner(event),
            Watched::NodeTemplate(event) => return definitions_replaced(&self.templates.apply(event)),
            Watched::KarpenterTemplate(event) => {
                return definitions_replaced(
                    &self.templates.apply_karpenters(event, |it| Karpenters::adopted(it, adopt_template)),
                );
            }
            Watched::ConfigMap(name, event) => {
                self.config.map(name).apply(event);
                constraints.daemons_are_stale = true;
                return Applied { changes: vec![Change::Other], touches_pools: true, ..Applied::default() };
            }
            Watched::NodeOverlay(event) => {
                return Applied { touches_pools: self.overlays.apply(event), ..Applied::default() };
            }
            Watched::Commitment(event) => {
                let changes = self.commitments.apply(event).then_some(Change::Pools);
                return Applied { changes: Vec::from_iter(changes), ..Applied::default() };
            }
            Watched::DaemonSet(event) => {
                constraints.daemons_are_stale |= !constraints.daemon_sets.apply(event, |it| it.0.ok()).is_empty();
                self.departed.follow(constraints);
            }
            Watched::Deployment(event) => {
                self.deployments.apply(event, |it| it.0.ok().map(|it| DeploymentRecord::new(*it)));
            }
            Watched::RuntimeClass(event) => {
                constraints.daemons_are_stale |= !constraints.runtime_classes.apply(event, |it| it.0.ok()).is_empty();
            }
            Watched::LimitRange(event) => {
                constraints.daemons_are_stale |= !constraints.limit_ranges.apply(event, |it| it.0.ok()).is_empty();
            }
            Watched::Namespace(event) => {
                constraints.namespaces.apply(event, |it| it.0.ok().as_deref().map(lower::namespace_labels));
            }
            Watched::PodDisruptionBudget(event) => {
                constraints.pod_budgets.apply(event, |it| it.0.ok().as_deref().map(lower::pod_budget));
            }
            Watched::PersistentVolumeClaim(event) => volumes.apply_claim(event),
            Watched::PersistentVolume(event) => volumes.apply_volume(event),
            Watched::StorageClass(event) => volumes.apply_class(event),
            Watched::CsiNode(event) => {
                return Applied {
                    changes: vec![Change::Other],
                    csi_nodes: volumes.apply_limits(event),
                    ..Applied::default()
                };
            }
            Watched::VolumeAttachment(event) => volumes.apply_attachment(event),
        }
        Applied { changes: vec![Change::Other], ..Applied::default() }
    }

    fn apply_pod(&mut self, event: WatchEvent<k8s_openapi::api::core::v1::Pod>, now: Timestamp) -> Applied {
        let mut applied = Applied::default();
        for Replaced { key, old } in self.pods.apply(event, now) {
            let (old, new) = (old.flatten(), self.pods.get(&key));
            let old = old.filter(|old| new.is_none_or(|new| new.uid == old.uid));
            if let Some(old) = old.as_ref().filter(|_| new.is_none()) {
                self.departed.note_pod(&old.pod, &self.constraints);
            }
            let has_become = |test: fn(&PodRecord) -> bool| new.is_some_and(test) && !old.as_ref().is_some_and(test);
            applied.changes.push(if has_become(PodRecord::needs_place) {
                Change::PodPending
            } else if has_become(|record| record.pod.node.is_some()) {
                applied.bound = Some(key);
                Change::PodBound
            } else if has_become(PodRecord::is_stuck_daemon) {
                Change::DaemonPodStuck
            } else {
                Change::Other
            });
        }
        applied
    }

    fn apply_machine(&mut self, event: WatchEvent<Machine>) -> Applied {
        let unreadable = event.unreadable().map(|object| {
            let [name, uid] = [&object.metadata.name, &object.metadata.uid].map(|it| it.as_deref().unwrap_or_default());
            Change::UnreadableMachine(Subject::named::<Machine>(None, name, uid), object.error.clone())
        });
        let changes = self.machines.apply(event).into_iter().map(|it| Change::Machine(it.key, it.old.flatten()));
        Applied { changes: changes.chain(unreadable).collect(), ..Applied::default() }
    }

    fn apply_karpenter_provisioner(&mut self, event: WatchEvent<Karpenters<Provisioner>>) -> Applied {
        let mut inline = None;
        let adopt = |stored| {
            let (provisioner, template) = adopt_provisioner(stored, inline_name);
            // It changes with its Provisioner, and stays for as long as that has nodes.
            inline = template.map(|mut template| {
                template.metadata.uid.clone_from(&provisioner.metadata.uid);
                template.metadata.generation = provisioner.metadata.generation;
                template
            });
            provisioner
        };
        let replaced = self.provisioners.apply_karpenters(event, |parsed| Karpenters::adopted(parsed, adopt));
        for Replaced { key, .. } in &replaced {
            self.templates.set_inline(&inline_name(key), inline.take());
        }
        self.provisioners_replaced(&replaced)
    }

    fn provisioners_replaced(&mut self, replaced: &[Replaced<Parsed<Provisioner>>]) -> Applied {
        // Only at first sight. Later the number could be another leader's, ahead of the Machines that it counts.
        for Replaced { key, .. } in replaced.iter().filter(|it| it.old.is_none()) {
            if let Some(number) = self.provisioner(key).and_then(|it| Some(it.status.as_ref()?.machine_sequence)) {
                self.machines.raise_sequence(key, number);
            }
        }
        definitions_replaced(replaced)
    }
}

/// Most such changes are to a status. Refreshing the pools finds out which are not.
fn definitions_replaced<T>(replaced: &[Replaced<T>]) -> Applied {
    Applied { changes: vec![Change::Definitions], touches_pools: !replaced.is_empty(), ..Applied::default() }
}

fn inline_name(provisioner: &str) -> String {
    format!("{provisioner}-inline")
}
