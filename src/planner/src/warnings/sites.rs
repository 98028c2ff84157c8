//! The kinds of node that a cluster has or can launch, and which of them a workload can reach.

use std::collections::{BTreeMap, BTreeSet};

use mullion_model::{
    Labels, Node, Operator, Os, Platform, PodSpec, Pool, Requirement, Requirements, Snapshot, Taint, names,
};

/// A pool's nodes of one platform, or existing nodes that look alike to every workload.
pub(super) struct Site<'a> {
    /// `Provisioner/name`, or `Node/name` of the first such node.
    pub object: String,
    pub os: Os,
    labels: Labels,
    taints: Vec<&'a Taint>,
    /// A pool's requirements, within which its other labels are still open.
    open: Option<&'a Requirements>,
}

impl<'a> Site<'a> {
    /// Every site, pools first. `keys` are the labels that workloads select on.
    pub fn all(snapshot: &'a Snapshot, keys: &BTreeSet<&str>) -> Vec<Self> {
        let mut sites: Vec<_> = snapshot.pools.iter().flat_map(|pool| Self::of_pool(pool)).collect();
        sites.sort_by(|a, b| a.object.cmp(&b.object));
        let mut alike = BTreeMap::new();
        for node in &snapshot.nodes {
            let labels: Vec<_> = node.labels.iter().filter(|(key, _)| tells_apart(key, keys)).collect();
            let first = alike.entry((labels, lasting_taints(node))).or_insert(node);
            if node.name < first.name {
                *first = node;
            }
        }
        sites.extend(alike.into_iter().filter_map(|((labels, taints), node)| {
            let os = Os::from_name(node.labels.get(names::OS)?)?;
            let labels = labels.into_iter().map(|(key, value)| (key.clone(), value.clone())).collect();
            let owner = node.pool.as_ref().map(|pool| format!("Provisioner/{pool}"));
            let object = owner.unwrap_or_else(|| format!("Node/{}", node.name));
            Some(Self { object, os, labels, taints, open: None })
        }));
        sites
    }

    fn of_pool(pool: &'a Pool) -> impl Iterator<Item = Self> {
        let platforms: BTreeSet<&Platform> = pool.shapes.iter().map(|shape| &shape.platform).collect();
        platforms.into_iter().filter_map(move |platform| {
            let (os, build) = (Some(platform.os.as_str()), platform.windows_build.as_deref());
            let mut labels = pool.labels.clone();
            for (key, value) in [(names::OS, os), (names::WINDOWS_BUILD, build)] {
                let contradicted = pool.labels.get(key).is_some_and(|stated| Some(stated.as_str()) != value);
                if contradicted || !pool.requirements.allows(key, value) {
                    return None;
                }
                labels.extend(value.map(|value| (key.to_owned(), value.to_owned())));
            }
            let (object, taints) = (format!("Provisioner/{}", pool.name), pool.taints.iter().collect());
            Some(Self { object, os: platform.os, labels, taints, open: Some(&pool.requirements) })
        })
    }

    pub fn windows_build(&self) -> Option<&str> {
        self.labels.get(names::WINDOWS_BUILD).map(String::as_str)
    }

    /// Whether it stands for the nodes that a pool will launch.
    pub fn is_new(&self) -> bool {
        self.open.is_some()
    }

    /// Whether a pod needs a toleration to run here.
    pub fn is_guarded(&self) -> bool {
        self.taints.iter().any(|taint| taint.repels(&[]))
    }

    /// Whether kube-scheduler could put such a pod here, given room.
    pub fn admits(&self, spec: &PodSpec) -> bool {
        let meets = |rules: &Requirements| rules.iter().all(|rule| self.may_meet(rule));
        !self.taints.iter().any(|taint| taint.repels(&spec.tolerations)) && spec.is_met_by(meets)
    }

    /// Whether it has the operating system and build that such a pod selects, whatever else keeps the pod away.
    fn has_platform_of(&self, spec: &PodSpec) -> bool {
        let meets = |rules: &Requirements| {
            rules.allows(names::OS, Some(self.os.as_str())) && rules.allows(names::WINDOWS_BUILD, self.windows_build())
        };
        spec.is_met_by(meets)
    }

    fn may_meet(&self, Requirement { key, operator }: &Requirement) -> bool {
        let value = self.labels.get(key).map(String::as_str);
        let undecided = |open: &&Requirements| {
            value.is_none() && key != names::WINDOWS_BUILD && (names::is_well_known(key) || open.mentions(key))
        };
        match (self.open.filter(undecided), operator) {
            (None, _) => operator.allows(value),
            (Some(_), Operator::In(_)) if key == names::ARCH && self.os == Os::Windows => {
                operator.allows(Some("amd64"))
            }
            (Some(open), Operator::In(values)) => values.iter().any(|value| open.allows(key, Some(value))),
            (Some(open), Operator::DoesNotExist) => open.allows(key, None),
            (Some(_), _) => true,
        }
    }
}

/// The host name is left out, or every node would be a site of its own.
fn tells_apart(key: &str, selected: &BTreeSet<&str>) -> bool {
    key == names::OS || key == names::WINDOWS_BUILD || (key != names::HOSTNAME && selected.contains(key))
}

fn lasting_taints(node: &Node) -> Vec<&Taint> {
    let passing = |taint: &Taint| {
        taint.is_transient() || taint.key == names::DISRUPTED_TAINT || taint.key.starts_with("node.kubernetes.io/")
    };
    let mut taints: Vec<_> = node.taints.iter().filter(|taint| !passing(taint)).collect();
    taints.sort();
    taints
}

/// Where one set of selectors and tolerations leads.
#[derive(Default)]
pub(super) struct Reach<'a> {
    /// The first Windows site that needs no toleration, or else the first.
    pub windows: Option<&'a Site<'a>>,
    pub builds: BTreeSet<&'a str>,
    pub linux: bool,
    /// If no site has the operating system and build that they select, the builds that there are.
    pub builds_instead: Option<BTreeSet<&'a str>>,
}

impl<'a> Reach<'a> {
    pub fn of(spec: &PodSpec, sites: &'a [Site<'a>]) -> Self {
        // Every EKS cluster has Linux nodes for its system pods, whether or not the snapshot shows them.
        let plain = [(names::OS, "linux"), (names::ARCH, "amd64")].map(|(key, value)| (key.into(), value.into()));
        let mut reach = Self { linux: spec.selects(&Labels::from(plain)), ..Self::default() };
        for site in sites.iter().filter(|site| site.admits(spec)) {
            if site.os == Os::Linux {
                reach.linux = true;
                continue;
            }
            reach.builds.extend(site.windows_build());
            if reach.windows.is_none_or(|first| first.is_guarded() && !site.is_guarded()) {
                reach.windows = Some(site);
            }
        }
        // Workloads that are checked on their own say nothing about their cluster.
        if !spec.allows_os(Os::Linux) && !sites.is_empty() && !sites.iter().any(|site| site.has_platform_of(spec)) {
            reach.builds_instead = Some(sites.iter().filter_map(Site::windows_build).collect());
        }
        reach
    }
}
