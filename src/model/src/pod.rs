//! Pods, reduced to what decides where they can run and whether they may be moved.

use std::{collections::BTreeMap, fmt, sync::Arc};

use crate::{AffinityTerm, Effect, Labels, Os, Requirements, Resources, Spread, Taint, Toleration, names};

/// A pod that has not finished.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pod {
    /// Its namespace.
    pub namespace: Arc<str>,
    /// Its name.
    pub name: String,
    /// Its labels. Share them between equal pods: the planner compares pointers first.
    pub labels: Arc<Labels>,
    /// Its scheduling rules. Share these too.
    pub spec: Arc<PodSpec>,
    /// The names of its volume claims, generic ephemeral volumes included.
    pub claims: Vec<String>,
    /// What brings it back when it is evicted.
    pub kind: PodKind,
    /// Its controller as `Kind/namespace/name`, such as `DaemonSet/kube-system/aws-node`.
    pub owner: Option<Arc<str>>,
    /// The node that it is bound to. A pod without one needs a place.
    pub node: Option<Arc<str>>,
    /// The node that an earlier plan chose for it, or that it is nominated to. It keeps that place if it still fits,
    /// or is pending and will fit once the node's terminating pods have gone.
    pub reserved: Option<Arc<str>>,
    /// Whether it is Ready.
    pub ready: bool,
    /// Whether it is being deleted.
    pub terminating: bool,
    /// The annotation that protects it from eviction at present, such as [`names::DO_NOT_EVICT`].
    pub protected_by: Option<&'static str>,
    /// What an eviction would cost it.
    pub work: Work,
}

impl Pod {
    /// `namespace/name`, by which plans refer to it.
    pub fn id(&self) -> String {
        [&self.namespace, "/", &self.name].concat()
    }

    /// Whether it needs another node if its own goes away.
    pub fn is_movable(&self) -> bool {
        self.kind == PodKind::Workload && !self.terminating
    }

    /// Whether a pod like it can land on a node that is being drained.
    pub fn ignores_drain(&self) -> bool {
        let taint = Taint { key: names::DISRUPTED_TAINT.into(), value: String::new(), effect: Effect::NoSchedule };
        taint.is_tolerated_by(&self.spec.tolerations)
    }

    /// Why it is not evicted by choice. Completes a sentence that starts with the pod.
    pub fn hold(&self) -> Option<String> {
        match (self.protected_by, self.work) {
            _ if self.terminating => None,
            (Some(annotation), _) => Some(format!("has the annotation {annotation}")),
            (_, work) if work == Work::Repeatable || self.kind != PodKind::Workload => None,
            (_, Work::Unsafe) => Some(format!("has the annotation {}: \"false\"", names::SAFE_TO_EVICT)),
            (_, Work::Unowned) => Some("has no owner, so nothing would create it again".into()),
            _ => Some("runs a job that would have to start again".into()),
        }
    }

    /// The `namespace/name` of its Deployment.
    pub fn deployment(&self) -> Option<&str> {
        let owner = self.owner.as_deref()?;
        let by_replica_set = || {
            let hash = self.labels.get("pod-template-hash")?;
            owner.strip_prefix("ReplicaSet/")?.strip_suffix(hash.as_str())?.strip_suffix('-')
        };
        owner.strip_prefix("Deployment/").or_else(by_replica_set)
    }

    /// Why a second pod like it could not start on another node while it runs, as a clause.
    pub fn surge_obstacle(&self, claims: &BTreeMap<String, Claim>) -> Option<&'static str> {
        let mut claims = self.claims.iter().filter_map(|claim| claims.get(&format!("{}/{claim}", self.namespace)));
        let repels_itself = |term: &AffinityTerm| term.weight.is_none() && term.selector.matches(&self.labels);
        if self.deployment().is_none() {
            Some("it does not belong to a Deployment")
        } else if claims.any(|claim| claim.access != Access::ManyNodes) {
            Some("it has a ReadWriteOnce volume")
        } else if !self.spec.host_ports.is_empty() {
            Some("it has a host port")
        } else if self.spec.anti_affinities.iter().any(repels_itself) {
            Some("it has a required anti-affinity to itself")
        } else {
            self.ignores_drain().then_some("it tolerates the taint that would keep its successor off the node")
        }
    }
}

/// What an eviction would cost a pod.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Work {
    /// A restart: its owner makes another.
    #[default]
    Repeatable,
    /// The work that it has done so far, since it runs to completion.
    Job,
    /// Everything, since it has no owner.
    Unowned,
    /// Too much, by its annotation [`names::SAFE_TO_EVICT`].
    Unsafe,
}

/// Whether a pod belongs to its node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PodKind {
    /// It can run elsewhere.
    #[default]
    Workload,
    /// A DaemonSet made it for this node.
    Daemon,
    /// The kubelet runs it from a file.
    Static,
}

/// A pod's scheduling rules, after admission.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodSpec {
    /// Its effective requests, with one pod slot.
    pub requests: Resources,
    /// Its priority.
    pub priority: i32,
    /// `nodeSelector`.
    pub node_selector: Requirements,
    /// The terms of required node affinity. One must hold, unless there are none.
    pub node_terms: Vec<Requirements>,
    /// Preferred node affinity.
    pub preferences: Vec<Preference>,
    /// Its tolerations, without those that Mullion added.
    pub tolerations: Vec<Toleration>,
    /// `spec.os.name`, which kube-scheduler ignores and the kubelet enforces.
    pub os: Option<Os>,
    /// Whether it uses the node's network.
    pub host_network: bool,
    /// Whether it is a Windows HostProcess pod, whose image suits every build.
    pub host_process: bool,
    /// The Windows builds that can run its image, if a tag tells.
    pub image_builds: Option<&'static [&'static str]>,
    /// The ports that it opens on the node.
    pub host_ports: Vec<HostPort>,
    /// Topology spread constraints.
    pub spreads: Vec<Spread>,
    /// Pod affinity.
    pub affinities: Vec<AffinityTerm>,
    /// Pod anti-affinity.
    pub anti_affinities: Vec<AffinityTerm>,
    /// Why no node may be launched for it, as a sentence: resource claims, scheduling gates, an unreadable field.
    pub unsupported: Option<String>,
}

impl PodSpec {
    /// Whether a node with these labels meets the node selector and required node affinity.
    pub fn selects(&self, labels: &Labels) -> bool {
        self.is_met_by(|rules| rules.matches(labels))
    }

    /// Whether the node selector passes a test, and one term of the required node affinity if it has any.
    pub fn is_met_by(&self, meets: impl Fn(&Requirements) -> bool) -> bool {
        meets(&self.node_selector) && (self.node_terms.is_empty() || self.node_terms.iter().any(meets))
    }

    /// Whether it limits the Windows builds that it may run on. One that lists several has a multi-build image.
    pub fn names_builds(&self) -> bool {
        !self.is_met_by(|rules| rules.allows(names::WINDOWS_BUILD, Some("any other build")))
    }

    /// Whether a selector, a preference or a topology rule goes by this node label.
    pub fn depends_on_label(&self, key: &str) -> bool {
        let preferred = self.preferences.iter().map(|preference| &preference.requirements);
        let mut selectors = [&self.node_selector].into_iter().chain(&self.node_terms).chain(preferred);
        let terms = self.affinities.iter().chain(&self.anti_affinities).map(|term| &term.key);
        let mut topologies = self.spreads.iter().map(|spread| &spread.key).chain(terms);
        selectors.any(|selector| selector.mentions(key)) || topologies.any(|topology| topology == key)
    }

    /// Whether the node selector and required node affinity leave this operating system possible.
    pub fn allows_os(&self, os: Os) -> bool {
        let allows = |rules: &Requirements| {
            let needs_build = !rules.allows(names::WINDOWS_BUILD, None);
            rules.allows(names::OS, Some(os.as_str())) && (os == Os::Windows || !needs_build)
        };
        self.is_met_by(allows)
    }

    /// The operating system that it is planned on: Windows only if its constraints rule Linux out.
    pub fn planned_os(&self) -> Os {
        if self.allows_os(Os::Linux) { Os::Linux } else { Os::Windows }
    }
}

/// A term of preferred node affinity.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Preference {
    /// From 1 to 100.
    pub weight: u32,
    /// What is preferred.
    pub requirements: Requirements,
}

/// A port on the node.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostPort {
    /// Its number.
    pub port: u16,
    /// `TCP`, `UDP` or `SCTP`.
    pub protocol: String,
    /// The address, or `None` for all of them (empty, `0.0.0.0` or `::`).
    pub ip: Option<String>,
}

impl HostPort {
    /// Whether the two cannot be open on one node.
    pub fn clashes_with(&self, other: &Self) -> bool {
        (self.port, &self.protocol) == (other.port, &other.protocol)
            && (self.ip.is_none() || other.ip.is_none() || self.ip == other.ip)
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.port, self.protocol)
    }
}

/// A DaemonSet, as the pod that it would make: after admission, with the tolerations that its controller adds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DaemonSet {
    /// Its namespace.
    pub namespace: Arc<str>,
    /// Its name.
    pub name: String,
    /// Its pods' labels.
    pub labels: Arc<Labels>,
    /// Its pods' scheduling rules.
    pub spec: Arc<PodSpec>,
}

impl DaemonSet {
    /// `DaemonSet/namespace/name`, which is the [`Pod::owner`] of its pods.
    pub fn id(&self) -> String {
        format!("DaemonSet/{}/{}", self.namespace, self.name)
    }
}

/// A volume claim, resolved through its volume or storage class.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claim {
    /// The CSI driver whose attach limit it counts against. In-tree EBS is [`names::EBS_DRIVER`].
    pub driver: Option<String>,
    /// The nodes that can reach it. One term must hold, unless there are none.
    pub node_terms: Vec<Requirements>,
    /// Who can use it at the same time.
    pub access: Access,
    /// Why no pod can use it now. Completes a sentence that starts with the claim's name: "is being deleted".
    pub problem: Option<String>,
}

/// Who can use a volume at the same time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Access {
    /// Pods on any nodes.
    #[default]
    ManyNodes,
    /// The pods of one node: `ReadWriteOnce`.
    OneNode,
    /// One pod: `ReadWriteOncePod`.
    OnePod,
}
