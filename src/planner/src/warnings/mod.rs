//! Warnings of workloads that will not run, and of Commitments that will not apply.

mod commitments;
mod daemon_sets;
mod hazard;
mod sites;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use mullion_model::{Pod, PodKind, PodSpec, Snapshot, Warning, names};
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::commitments::commitment_warnings;
use self::{
    hazard::Hazard,
    sites::{Reach, Site},
};

/// The workloads that will not run as they are written: one warning per owner and code, sorted.
///
/// | Code | Meaning |
/// |---|---|
/// | `WrongOs` | Its pods can land on the wrong operating system |
/// | `NoSuchPlatform` | No Provisioner or Node has the operating system and build that it selects |
/// | `NoWindowsBuild` | It names no Windows build, and several are within its reach |
/// | `WrongWindowsBuild` | Its image's tag is for another build than one within its reach |
/// | `NoPodAddress` | EKS will give its Windows pods no address |
/// | `WindowsNotTainted` | Of a Provisioner or Node: nothing keeps pods that name no operating system off it |
/// | `DaemonSetWillNotRun` | A DaemonSet selects a label that only Karpenter puts on nodes |
/// | `DaemonPodHasNoRoom` | Of a DaemonSet's pod: its node is too full for it |
/// | `CommitmentUnusable`, `CommitmentEnded` | Of a Commitment: it is not counted on |
/// | `CommitmentMatchesNothing` | Of a Commitment: it applies to no node, and to nothing that can be launched |
/// | `CommitmentsOverlap` | Of a Commitment: another applies to some of the same nodes, and is used first |
pub fn workload_warnings(snapshot: &Snapshot) -> Vec<Warning> {
    let workloads = workloads(snapshot);
    let sites = Site::all(snapshot, &selected_keys(&workloads));
    let mut reaches = FxHashMap::default();
    let mut warnings = Vec::new();
    let mut strays: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for workload in &workloads {
        let spec = workload.spec();
        let rules = (&spec.node_selector, &spec.node_terms, &spec.tolerations);
        let reach = &*reaches.entry(rules).or_insert_with(|| Reach::of(spec, &sites));
        for hazard in Hazard::of(spec, reach) {
            match (hazard, workload, reach.windows) {
                // It has an address from somewhere, such as another network plugin.
                (Hazard::NoAddress, Workload::Pod(pod), _) if pod.ready => {}
                // Charts ship DaemonSets for platforms that a cluster may never have.
                (Hazard::NoPlatform, Workload::DaemonSet(_), _) => {}
                // Pinning an agent to one build would take it off the nodes of the others.
                (Hazard::NoBuild, Workload::DaemonSet(_), _) if spec.image_builds.is_none() => {}
                // One taint mends all of these, so they make one warning.
                (Hazard::EitherOs, Workload::Pod(_), Some(site)) if !site.is_guarded() => {
                    strays.entry(&site.object).or_default().insert(workload.object());
                }
                _ => warnings.push(Warning::new(workload.object(), hazard.code(), hazard.message(spec, reach))),
            }
        }
    }
    warnings.extend(strays.iter().filter_map(|(site, strays)| not_tainted(site, strays)));
    warnings.extend(daemon_sets::shut_out(snapshot, &sites));
    warnings.extend(daemon_sets::without_room(snapshot));
    warnings.extend(commitment_warnings(snapshot));
    warnings.sort();
    warnings.dedup_by(|next, first| (&next.object, &next.code) == (&first.object, &first.code));
    warnings
}

/// A DaemonSet, or one pod standing for all that have its owner and spec.
enum Workload<'a> {
    DaemonSet(&'a mullion_model::DaemonSet),
    Pod(&'a Pod),
}

impl Workload<'_> {
    fn spec(&self) -> &PodSpec {
        match self {
            Self::DaemonSet(daemon_set) => &daemon_set.spec,
            Self::Pod(pod) => &pod.spec,
        }
    }

    fn object(&self) -> String {
        match self {
            Self::DaemonSet(daemon_set) => daemon_set.id(),
            Self::Pod(pod) => pod.owner.as_deref().map_or_else(|| format!("Pod/{}", pod.id()), str::to_owned),
        }
    }
}

fn workloads(snapshot: &Snapshot) -> Vec<Workload<'_>> {
    let mut seen = FxHashSet::default();
    let pods = snapshot.pods.iter().filter(|pod| {
        pod.kind == PodKind::Workload
            && !pod.terminating
            && pod.owner.as_deref().is_none_or(|owner| seen.insert((owner, Arc::as_ptr(&pod.spec), pod.ready)))
    });
    let daemon_sets = snapshot.daemon_sets.iter().map(|daemon_set| Workload::DaemonSet(daemon_set));
    daemon_sets.chain(pods.map(|pod| Workload::Pod(pod))).collect()
}

fn selected_keys<'a>(workloads: &'a [Workload]) -> BTreeSet<&'a str> {
    let mut keys = BTreeSet::new();
    for spec in workloads.iter().map(Workload::spec) {
        let rules = spec.node_terms.iter().chain([&spec.node_selector]).flat_map(|rules| rules.iter());
        keys.extend(rules.map(|rule| rule.key.as_str()));
    }
    keys
}

fn not_tainted(site: &str, strays: &BTreeSet<String>) -> Option<Warning> {
    let first = strays.first()?;
    let who = match strays.len() {
        1 => format!("{first} selects"),
        count => format!("{count} workloads, such as {first}, select"),
    };
    let message = format!(
        "{who} no operating system and can land on Windows here, where a Linux image will not start; add the taint \
         os=windows:NoSchedule, or the nodeSelector {}: linux to each such workload",
        names::OS
    );
    Some(Warning::new(site, "WindowsNotTainted", message))
}
