//! The pods of a snapshot, grouped so that each distinct set of rules and labels is looked at once.

use std::sync::Arc;

use mullion_model::{Node, NodeState, Os, Pod, PodKind, PodSpec, Requirement, Snapshot, Toleration, names};
use rustc_hash::FxHashMap;

use super::{
    builds::Builds,
    volumes::{Claims, Volumes},
};
use crate::interner::Interner;

/// Pods that do not exist yet: one for each DaemonSet, and one for each pool's each kind of headroom.
pub(crate) struct StandIns {
    pub daemons: Vec<Pod>,
    /// With the pool's name and the number wanted.
    pub headroom: Vec<(String, Pod, u32)>,
}

impl StandIns {
    pub fn new(snapshot: &Snapshot) -> Self {
        let daemons = snapshot.daemon_sets.iter().map(|set| Pod {
            namespace: set.namespace.clone(),
            labels: set.labels.clone(),
            spec: set.spec.clone(),
            kind: PodKind::Daemon,
            owner: Some(set.id().into()),
            ..Pod::default()
        });
        let mut daemons: Vec<_> = daemons.collect();
        daemons.sort_by(|a, b| a.owner.cmp(&b.owner));

        let (mut headroom, builds) = (Vec::new(), Builds::new(snapshot));
        for pool in &snapshot.pools {
            let windows = pool.shapes.iter().any(|shape| shape.platform.os == Os::Windows);
            for wanted in &pool.headroom {
                let mut spec = PodSpec::clone(&wanted.spec);
                spec.priority = i32::MIN;
                spec.requests.pods = 1;
                let own = |key: &String| Toleration { key: Some(key.clone()), ..Toleration::default() };
                spec.tolerations.extend(pool.taints.iter().map(|taint| own(&taint.key)));
                if windows {
                    let os = Requirement::equals(names::OS, Os::Windows.as_str());
                    let build =
                        builds.for_headroom(pool, &spec).map(|it| Requirement::equals(names::WINDOWS_BUILD, it));
                    spec.node_selector = spec.node_selector.iter().cloned().chain([os]).chain(build).collect();
                    spec.requests.addresses = (!spec.host_network).into();
                }
                headroom.push((pool.name.clone(), Pod { spec: Arc::new(spec), ..Pod::default() }, wanted.count));
            }
        }
        let most = super::allowance::headroom_per_entry(snapshot);
        headroom.iter_mut().for_each(|(.., count)| *count = most.min(*count));
        headroom.sort_by(|a, b| a.0.cmp(&b.0));
        Self { daemons, headroom }
    }
}

/// What sets pods apart, besides their labels.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Traits<'a> {
    pub spec: usize,
    pub volumes: usize,
    /// Whether the plan may have to find them a place.
    pub active: bool,
    pub terminating: bool,
    /// The Windows build that their image is most likely to suit.
    pub build: Option<&'a str>,
    /// The pool whose headroom they are.
    pub headroom_of: Option<&'a str>,
}

/// A pod, or one use of a stand-in.
#[derive(Clone, Copy)]
pub(crate) struct Member<'a> {
    pub pod: &'a Pod,
    /// Its cohort in a [`Roster`]; its class once the index is built.
    pub class: usize,
    /// The node that it is bound to.
    pub node: Option<usize>,
}

/// Which running pods a plan may move.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Moving {
    /// Those on nodes that are leaving.
    Evicted,
    /// Those on any pool's nodes, and on marked nodes, too.
    All,
}

pub(crate) struct Roster<'a> {
    claims: Claims<'a>,
    /// First the active pods by name and the headroom, then one for each DaemonSet, then the rest.
    pub members: Vec<Member<'a>>,
    pub active: usize,
    /// Pods with equal traits and labels, with one of them.
    pub cohorts: Vec<(Traits<'a>, &'a Pod)>,
    pub specs: Interner<&'a PodSpec>,
    pub volumes: Interner<Volumes<'a>>,
    pub node_ids: FxHashMap<&'a str, usize>,
    spec_ids: FxHashMap<*const PodSpec, usize>,
    cohort_ids: FxHashMap<(Traits<'a>, usize, &'a str), usize>,
}

impl<'a> Roster<'a> {
    pub fn new(snapshot: &'a Snapshot, stand_ins: &'a StandIns, nodes: &[&'a Node], moving: Moving) -> Self {
        let mut roster = Self {
            claims: Claims::new(snapshot),
            members: Vec::with_capacity(snapshot.pods.len()),
            active: 0,
            cohorts: Vec::new(),
            specs: Interner::default(),
            volumes: Interner::default(),
            node_ids: nodes.iter().enumerate().map(|(id, node)| (&*node.name, id)).collect(),
            spec_ids: FxHashMap::default(),
            cohort_ids: FxHashMap::default(),
        };
        roster.volumes.id(Volumes::default());
        let may_lose_pods = |node: &&Node| {
            node.state == NodeState::Leaving || (moving == Moving::All && (node.pool.is_some() || node.marked))
        };
        let may_lose_pods: Vec<_> = nodes.iter().map(may_lose_pods).collect();
        let (mut active, mut settled) = (Vec::new(), Vec::new());
        for pod in &snapshot.pods {
            match pod.node.as_deref().map(|name| roster.node_ids.get(name).copied()) {
                None if pod.is_movable() => active.push((&**pod, None)),
                Some(Some(node)) if may_lose_pods[node] && pod.is_movable() => active.push((&**pod, Some(node))),
                Some(Some(node)) => settled.push((&**pod, node)),
                None | Some(None) => {}
            }
        }
        active.sort_by(|(a, _), (b, _)| match Arc::ptr_eq(&a.namespace, &b.namespace) {
            true => a.name.cmp(&b.name),
            false => (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)),
        });

        let plain = Traits { spec: 0, volumes: 0, active: false, terminating: false, build: None, headroom_of: None };
        let mut builds = Builds::new(snapshot);
        for (pod, node) in active {
            let build = builds.for_pod(pod, node.map(|node| nodes[node]));
            roster.add(pod, node, Traits { active: true, build, ..plain });
        }
        for (pool, pod, count) in &stand_ins.headroom {
            (0..*count).for_each(|_| roster.add(pod, None, Traits { active: true, headroom_of: Some(pool), ..plain }));
        }
        roster.active = roster.members.len();
        stand_ins.daemons.iter().for_each(|pod| roster.add(pod, None, plain));
        settled.into_iter().for_each(|(pod, node)| roster.add(pod, Some(node), plain));
        roster
    }

    fn add(&mut self, pod: &'a Pod, node: Option<usize>, mut traits: Traits<'a>) {
        traits.terminating = pod.terminating;
        traits.spec = *self.spec_ids.entry(Arc::as_ptr(&pod.spec)).or_insert_with(|| self.specs.id(&pod.spec));
        if !pod.claims.is_empty() {
            traits.volumes = self.volumes.id(self.claims.volumes_of(pod));
        }
        let key = (traits, Arc::as_ptr(&pod.labels).addr(), &*pod.namespace);
        let class = *self.cohort_ids.entry(key).or_insert_with(|| {
            self.cohorts.push((traits, pod));
            self.cohorts.len() - 1
        });
        self.members.push(Member { pod, class, node });
    }
}
