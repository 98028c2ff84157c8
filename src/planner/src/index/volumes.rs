//! What a pod's volumes ask of its node.

use mullion_model::{Access, Pod, Requirements, Snapshot, names};
use rustc_hash::FxHashMap;

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Volumes<'a> {
    /// The driver of each volume that has one.
    pub drivers: Vec<&'a str>,
    /// The claim and driver of those among them that other pods use too. A node attaches each of them once.
    pub attached_once: Vec<(&'a str, &'a str)>,
    /// For each volume that some nodes cannot reach, its terms.
    pub terms: Vec<&'a [Requirements]>,
    pub shared: Vec<Shared<'a>>,
    pub problem: Option<String>,
}

/// A claim that other pods use too, and that only one node can attach.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Shared<'a> {
    pub claim: &'a str,
    pub is_zonal: bool,
    /// Whether the pod has it now.
    pub is_mounted: bool,
}

/// The claims, and who uses each.
pub(crate) struct Claims<'a> {
    snapshot: &'a Snapshot,
    /// By namespace and name.
    users: FxHashMap<(&'a str, &'a str), Users<'a>>,
}

struct Users<'a> {
    /// Those that are not terminating, and all.
    count: usize,
    with_terminating: usize,
    /// The one that has the claim, or will get it first.
    first: &'a Pod,
    /// Whether they are on several nodes already, so that keeping them together would preserve nothing.
    are_apart: bool,
}

/// Drivers of network file systems, which any number of nodes can mount whatever the claim says.
const UNATTACHED: [&str; 6] = [
    "efs.csi.aws.com",
    "fsx.csi.aws.com",
    "fsx.openzfs.csi.aws.com",
    "s3.csi.aws.com",
    "nfs.csi.k8s.io",
    "smb.csi.k8s.io",
];

fn claims_of(pod: &Pod) -> impl Iterator<Item = &str> {
    let all = pod.claims.iter().enumerate();
    all.filter(|(position, name)| !pod.claims[..*position].contains(name)).map(|(_, name)| name.as_str())
}

impl<'a> Claims<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Self {
        let mut users = FxHashMap::default();
        for pod in snapshot.pods.iter().take_while(|_| !snapshot.claims.is_empty()) {
            for name in claims_of(pod) {
                let none = Users { count: 0, with_terminating: 0, first: pod, are_apart: false };
                let Users { count, with_terminating, first, are_apart } =
                    users.entry((&*pod.namespace, name)).or_insert(none);
                *with_terminating += 1;
                if pod.terminating {
                    continue;
                }
                if *count == 0 {
                    *first = pod;
                }
                *count += 1;
                *are_apart |= first.node.is_some() && pod.node.is_some() && first.node != pod.node;
                *first = std::cmp::min_by_key(*first, &**pod, |it| (it.node.is_none(), &it.name));
            }
        }
        Self { snapshot, users }
    }

    pub fn volumes_of(&self, pod: &Pod) -> Volumes<'a> {
        let mut volumes = Volumes::default();
        for name in claims_of(pod) {
            let mut refuse = |problem: &str| {
                volumes.problem.get_or_insert_with(|| format!("its volume claim {name} {problem}"));
            };
            let Some((id, claim)) = self.snapshot.claims.get_key_value(&[&pod.namespace, "/", name].concat()) else {
                refuse("does not exist");
                continue;
            };
            claim.problem.as_deref().into_iter().for_each(&mut refuse);
            let users = self.users.get(&(&*pod.namespace, name)).filter(|users| users.with_terminating > 1);
            volumes.attached_once.extend(users.and(claim.driver.as_deref()).map(|driver| (id.as_str(), driver)));
            let users = users.filter(|users| users.count > 1 && !pod.terminating);
            let attaches = claim.driver.as_deref().is_none_or(|driver| !UNATTACHED.contains(&driver));
            match (claim.access, users) {
                (Access::OnePod, Some(Users { first, .. })) if first.name != pod.name => {
                    refuse(&format!("is for one pod at a time, which is {}", first.name));
                }
                (Access::OneNode, Some(Users { are_apart: false, .. })) if attaches => volumes.shared.push(Shared {
                    claim: id,
                    is_zonal: claim.driver.as_deref() == Some(names::EBS_DRIVER),
                    is_mounted: pod.node.is_some(),
                }),
                _ => {}
            }
            volumes.drivers.extend(claim.driver.as_deref());
            volumes.terms.extend(Some(&claim.node_terms[..]).filter(|terms| !terms.is_empty()));
        }
        volumes
    }
}
