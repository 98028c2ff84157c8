//! The pods, lowered on arrival and indexed, so that no event costs more than its own pod.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1 as core;
use mullion_api::lower::{Lowerer, Tally};
use mullion_model::{Pod, PodKind, PodSpec, Resources, names};

use super::karpenter_pods::serves_old_kinds;
use super::pod_images::{ImageLists, has_pulled};
use super::store::{Replaced, Store};
use crate::effect::Measurement;
use crate::event::WatchEvent;
use crate::object::PodRef;
use crate::settings::PodScope;
use crate::time::{Now, between};

/// The label of the pods that pull images ahead of time.
pub(crate) const IMAGE_PULL: &str = "mullion.sh/image-pull";
const DEFAULT_GRACE: Duration = Duration::from_secs(30);

/// What is kept of a pod.
#[derive(Clone, Debug, Default)]
pub(crate) struct PodRecord {
    pub pod: Arc<Pod>,
    pub uid: Arc<str>,
    pub created: Timestamp,
    /// When it should have gone, if it is being deleted.
    pub due_to_end: Option<Timestamp>,
    /// How long it wants to stop.
    pub grace: Duration,
    pub unschedulable: bool,
    pub has_tolerations: bool,
    /// The Machines whose reserved nodes it tolerates, while it is unbound.
    pub admitted_to: Vec<String>,
    /// The images that are worth pulling ahead of it.
    pub images: Arc<[Arc<str>]>,
    /// Of a pod that only pulls images: whether the kubelet has tried them all.
    pub has_pulled: Option<bool>,
    protected_until: Option<Timestamp>,
    /// Whether some other autoscaler answers for it, or a scheduling gate holds it back.
    passed_over: bool,
    is_old_karpenter: bool,
}

impl PodRecord {
    fn new(
        pod: &core::Pod,
        lowerer: &mut Lowerer,
        images: &mut ImageLists,
        scope: &PodScope,
        now: Timestamp,
    ) -> Option<Self> {
        let (lowered, spec) = (lowerer.pod(pod, now)?, pod.spec.as_ref()?);
        let tolerations = spec.tolerations.as_deref().unwrap_or_default();
        let ours = tolerations.iter().filter(|toleration| toleration.key.as_deref() == Some(names::RESERVED_TAINT));
        let grace = spec.termination_grace_period_seconds.and_then(|seconds| u64::try_from(seconds).ok());
        Some(Self {
            uid: pod.metadata.uid.as_deref().unwrap_or_default().into(),
            created: pod.metadata.creation_timestamp.as_ref().map_or(now, |time| time.0),
            due_to_end: pod.metadata.deletion_timestamp.as_ref().map(|time| time.0),
            grace: grace.map_or(DEFAULT_GRACE, Duration::from_secs),
            unschedulable: lowered.unschedulable,
            has_tolerations: !tolerations.is_empty(),
            admitted_to: ours.filter(|_| lowered.pod.node.is_none()).filter_map(|ours| ours.value.clone()).collect(),
            images: images.of(spec),
            has_pulled: (lowered.pod.kind == PodKind::Static && lowered.pod.labels.contains_key(IMAGE_PULL))
                .then(|| has_pulled(pod)),
            protected_until: lowered.protected_until,
            passed_over: !scope.covers(&lowered.pod) || spec.scheduling_gates.iter().flatten().next().is_some(),
            is_old_karpenter: serves_old_kinds(pod),
            pod: Arc::new(lowered.pod),
        })
    }

    /// Whether it waits for the controller to find it a node, or to say why there is none. A pod that kube-scheduler
    /// has nominated is about to get a node by preemption.
    pub(crate) fn needs_place(&self) -> bool {
        (self.unschedulable || self.pod.spec.unsupported.is_some()) && self.is_unbound()
    }

    /// Whether it has no node and is ours to plan for, even if kube-scheduler has yet to try it.
    pub(crate) fn is_unbound(&self) -> bool {
        !self.passed_over && self.pod.node.is_none() && self.pod.reserved.is_none() && self.pod.is_movable()
    }

    /// Equal for the pods of one owner that have the same spec.
    pub(crate) fn kin(&self) -> Option<(&str, *const PodSpec)> {
        Some((self.pod.owner.as_deref()?, Arc::as_ptr(&self.pod.spec)))
    }

    /// Whether it is a DaemonSet's pod that kube-scheduler has refused. No launch can help it.
    pub(crate) fn is_stuck_daemon(&self) -> bool {
        self.pod.kind == PodKind::Daemon && self.unschedulable
    }

    pub(crate) fn reference(&self, key: &Arc<str>) -> PodRef {
        PodRef { key: key.clone(), uid: self.uid.clone(), has_tolerations: self.has_tolerations }
    }
}

/// The pods that are bound to one node.
#[derive(Debug, Default)]
pub(crate) struct BoundPods {
    keys: BTreeSet<Arc<str>>,
    pub requested: Resources,
    /// When a pod that is not the node's own last came or went.
    pub changed: Timestamp,
    /// The images of the pods that have been Ready there.
    pub images: BTreeSet<Arc<str>>,
}

/// The unfinished pods by `namespace/name`. One that cannot be read is `None`.
#[derive(Default)]
pub(crate) struct Pods {
    store: Store<Option<PodRecord>>,
    lowerer: Lowerer,
    image_lists: ImageLists,
    pub scope: PodScope,
    old_karpenters: BTreeSet<Arc<str>>,
    by_node: HashMap<Arc<str>, BoundPods>,
    by_owner: HashMap<Arc<str>, Tally>,
    /// With since when each has needed a place.
    pending: BTreeMap<Arc<str>, Timestamp>,
    /// The pods whose protection lapses.
    protected: BTreeSet<(Timestamp, Arc<str>)>,
}

impl Pods {
    pub(crate) fn is_synced(&self) -> bool {
        self.store.is_synced()
    }

    pub(crate) fn get(&self, key: &str) -> Option<&PodRecord> {
        self.store.get(key)?.as_ref()
    }

    /// A pod, with the shared copy of its key.
    pub(crate) fn entry(&self, key: &str) -> Option<(&Arc<str>, &PodRecord)> {
        self.store.entry(key).and_then(|(key, record)| Some((key, record.as_ref()?)))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&Arc<str>, &PodRecord)> {
        self.store.iter().filter_map(|(key, record)| Some((key, record.as_ref()?)))
    }

    /// The pods that need a place.
    pub(crate) fn pending(&self) -> impl Iterator<Item = (&Arc<str>, &PodRecord)> {
        self.pending.keys().filter_map(|key| Some((key, self.get(key)?)))
    }

    pub(crate) fn pending_since(&self, key: &str) -> Option<Timestamp> {
        self.pending.get(key).copied()
    }

    pub(crate) fn pending_count(&self) -> usize {
        self.pending.len()
    }

    /// How many pods wait for a node, and the age of the oldest.
    pub(crate) fn measure_pending(&self, now: Timestamp) -> Measurement {
        let oldest = self.pending().map(|(_, record)| record.created).min();
        Measurement::PendingPods(self.pending.len(), between(oldest.unwrap_or(now), now))
    }

    /// A pod of a Karpenter that serves the `v1alpha5` kinds.
    pub(crate) fn old_karpenter(&self) -> Option<&Arc<str>> {
        self.old_karpenters.first()
    }

    pub(crate) fn bound_to(&self, node: &str) -> Option<&BoundPods> {
        self.by_node.get(node)
    }

    /// The pods that are bound to a node.
    pub(crate) fn on(&self, node: &str) -> impl Iterator<Item = (&Arc<str>, &PodRecord)> + use<'_> {
        let keys = self.bound_to(node).into_iter().flat_map(|bound| &bound.keys);
        keys.filter_map(|key| Some((key, self.get(key)?)))
    }

    /// Those of them that would need another node.
    pub(crate) fn movable_on(&self, node: &str) -> impl Iterator<Item = (&Arc<str>, &PodRecord)> + use<'_> {
        self.on(node).filter(|(_, record)| record.pod.is_movable())
    }

    /// How many of an owner's pods are Ready, and how many are not.
    pub(crate) fn tally(&self, owner: &str) -> Tally {
        self.by_owner.get(owner).copied().unwrap_or_default()
    }

    /// Whether the node has a workload's pod that is not being deleted.
    pub(crate) fn has_workload_on(&self, node: &str) -> bool {
        self.movable_on(node).next().is_some()
    }

    /// Notes a toleration that has been added, ahead of the watch.
    pub(crate) fn admit(&mut self, pod: &PodRef, machine: &str) {
        if let Some(Some(record)) = self.store.get_mut(&pod.key)
            && record.uid == pod.uid
        {
            record.has_tolerations = true;
            record.admitted_to.push(machine.to_owned());
        }
    }

    pub(crate) fn apply(&mut self, event: WatchEvent<core::Pod>, now: Timestamp) -> Vec<Replaced<Option<PodRecord>>> {
        let changes = self.store.apply(event, |parsed| {
            PodRecord::new(&*parsed.0.ok()?, &mut self.lowerer, &mut self.image_lists, &self.scope, now)
        });
        for Replaced { key, old } in &changes {
            let (old, new) = (old.as_ref().and_then(Option::as_ref), self.store.get(key).and_then(Option::as_ref));
            let place = |record: Option<&PodRecord>| record.and_then(|it| Some((it.pod.node.clone()?, it.uid.clone())));
            let moved = place(old) != place(new);
            for (record, arrives) in [(old, false), (new, true)] {
                let Some(PodRecord { pod, images, .. }) = record else { continue };
                if let Some(owner) = pod.owner.as_ref().filter(|_| !pod.terminating) {
                    let tally = self.by_owner.entry(owner.clone()).or_default();
                    let count = if pod.ready { &mut tally.ready } else { &mut tally.unready };
                    *count = if arrives { *count + 1 } else { *count - 1 };
                }
                let Some(node) = &pod.node else { continue };
                let bound = self.by_node.entry(node.clone()).or_default();
                if arrives {
                    bound.keys.insert(key.clone());
                    bound.requested += &pod.spec.requests;
                    bound.images.extend(images.iter().filter(|_| pod.ready).cloned());
                } else {
                    bound.keys.remove(key);
                    bound.requested -= &pod.spec.requests;
                }
                if moved && pod.kind == PodKind::Workload {
                    bound.changed = now;
                }
            }
            match new.is_some_and(PodRecord::needs_place) {
                true => _ = self.pending.entry(key.clone()).or_insert(now),
                false => _ = self.pending.remove(key),
            };
            match new.is_some_and(|new| new.is_old_karpenter) {
                true => self.old_karpenters.insert(key.clone()),
                false => self.old_karpenters.remove(key),
            };
            if let Some(until) = old.and_then(|old| old.protected_until) {
                self.protected.remove(&(until, key.clone()));
            }
            self.protected.extend(new.and_then(|new| new.protected_until).map(|until| (until, key.clone())));
        }
        changes
    }

    /// Ends the protection of pods whose time is up, and says whether there was one.
    pub(crate) fn lapse_protection(&mut self, now: &Now) -> bool {
        let before = self.protected.len();
        while self.protected.first().is_some_and(|(until, _)| now.has_reached(*until)) {
            if let Some((_, key)) = self.protected.pop_first()
                && let Some(Some(record)) = self.store.get_mut(&key)
            {
                Arc::make_mut(&mut record.pod).protected_by = None;
            }
        }
        self.protected.len() < before
    }

    /// Frees what only departed pods and nodes were using.
    pub(crate) fn sweep(&mut self, node_exists: impl Fn(&str) -> bool) {
        self.by_node.retain(|node, bound| !bound.keys.is_empty() || node_exists(node));
        self.by_owner.retain(|_, tally| *tally != Tally::default());
        self.lowerer.sweep();
        self.image_lists.sweep();
    }
}
