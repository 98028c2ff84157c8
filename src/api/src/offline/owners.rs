//! Which workloads the pods of the input belong to, and so how many each still lacks or has to spare.

use std::collections::BTreeMap;

use mullion_model::Pod;

use super::custom::{ROLLOUT_LABEL, runner_set_of};
use super::expand::{Series, Single};
use super::inventory::Inventory;
use super::kinds::Kind;

type Workloads = BTreeMap<String, Series>;

/// How many pods each workload lacks, by its id.
pub(super) type Shortfalls<'a> = BTreeMap<&'a str, usize>;

impl Inventory {
    pub fn shortfalls<'a>(&self, workloads: &'a Workloads) -> Shortfalls<'a> {
        let lack = |(id, series): (&'a String, &Series)| match series.kind {
            _ if series.mould.is_gated => (id.as_str(), 0),
            Kind::StatefulSet if !self.pods.is_empty() => (id.as_str(), self.free_ordinals(series)),
            _ => (id.as_str(), series.wanted),
        };
        let mut shortfalls: Shortfalls<'a> = workloads.iter().map(lack).collect();
        let lessen = |shortfalls: &mut Shortfalls<'a>, id: &str, count: usize| {
            shortfalls.get_mut(id).into_iter().for_each(|lack| *lack = lack.saturating_sub(count));
        };
        for (_, (id, _)) in self.members(workloads).filter(|(_, (_, series))| series.kind != Kind::StatefulSet) {
            lessen(&mut shortfalls, id, 1);
        }
        // A Deployment speaks for its ReplicaSets, and a Job that is running for its CronJob.
        for (id, series) in workloads {
            let Some((parent_id, parent)) = series.owner.as_ref().and_then(|it| workloads.get_key_value(it)) else {
                continue;
            };
            match (series.kind, parent.kind) {
                (Kind::ReplicaSet, _) => drop(shortfalls.remove(id.as_str())),
                (Kind::Job, Kind::CronJob) if series.wanted > 0 && !parent.is_exact => {
                    shortfalls.remove(parent_id.as_str());
                }
                _ => {
                    let own = shortfalls.get(id.as_str()).copied().unwrap_or(0);
                    lessen(&mut shortfalls, parent_id, own);
                }
            }
        }
        shortfalls.retain(|_, lack| *lack > 0);
        shortfalls
    }

    /// Forgets the pods that a what-if scales away: pending ones first, and a StatefulSet's by their ordinals.
    pub fn drop_surplus(&mut self, workloads: &Workloads) {
        if !workloads.values().any(|series| series.is_exact) {
            return;
        }
        let mut members = BTreeMap::<&str, (&Series, Vec<&Pod>)>::new();
        for (pod, (id, series)) in self.members(workloads).filter(|(_, (_, series))| series.is_exact) {
            members.entry(id).or_insert((series, Vec::new())).1.push(pod);
        }
        let mut surplus = Vec::new();
        for (series, mut pods) in members.into_values() {
            if series.kind == Kind::StatefulSet {
                pods.retain(|pod| !pod.name.rsplit('-').next().is_some_and(|ordinal| series.has_ordinal(ordinal)));
            } else {
                pods.sort_by_key(|pod| (pod.node.is_none(), !pod.ready));
                pods.drain(..series.wanted.min(pods.len()));
            }
            surplus.extend(pods.into_iter().map(Pod::id));
        }
        surplus.iter().for_each(|id| drop(self.pods.remove(id)));
    }

    /// Each pod that is not on its way out, with its owner, and again with what made its owner.
    pub fn members<'a>(&self, workloads: &'a Workloads) -> impl Iterator<Item = (&Pod, (&'a String, &'a Series))> {
        let pods = self.pods.values().take_while(|_| !workloads.is_empty()).filter(|single| !single.pod.terminating);
        pods.flat_map(move |Single { pod, .. }| {
            let find = |id: &str| workloads.get_key_value(id);
            let owner = pod.owner.as_deref().and_then(find);
            let maker = match owner {
                Some((_, series)) => series.owner.as_deref().and_then(find),
                None => likely_makers(pod).iter().find_map(|id| find(id)),
            };
            [owner, maker].into_iter().flatten().map(move |workload| (pod, workload))
        })
    }

    /// How many of a StatefulSet's pods are not in the input.
    fn free_ordinals(&self, series: &Series) -> usize {
        let prefix = series.mould.pod.id() + "-";
        let named = self.pods.range(prefix.clone()..).map_while(|(id, _)| id.strip_prefix(&prefix));
        series.wanted.saturating_sub(named.filter(|rest| series.has_ordinal(rest)).count())
    }
}

impl Series {
    fn has_ordinal(&self, text: &str) -> bool {
        text.parse().is_ok_and(|ordinal| (self.first_index..self.first_index + self.wanted).contains(&ordinal))
    }
}

/// What may have made a pod's owner, the likeliest first. Most name what they make after themselves, with one more word.
pub(super) fn likely_makers(pod: &Pod) -> Vec<String> {
    let stem = pod.owner.as_deref().and_then(|owner| owner.rsplit_once('-')?.0.split_once('/'));
    let (kinds, name): (&[&str], _) = match stem {
        Some(("ReplicaSet", name)) if pod.labels.contains_key(ROLLOUT_LABEL) => (&["Rollout"], name),
        Some(("ReplicaSet", name)) if pod.labels.contains_key("pod-template-hash") => (&["Deployment"], name),
        Some(("ReplicaSet", name)) => (&["Deployment", "Rollout"], name),
        Some(("Job", name)) => (&["CronJob", "ScaledJob"], name),
        _ => return Vec::from_iter(runner_set_of(pod)),
    };
    kinds.iter().map(|kind| [kind, "/", name].concat()).collect()
}
