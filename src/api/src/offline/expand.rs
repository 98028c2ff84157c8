//! The pods of the input: those that it lists, and those that its workloads still lack.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mullion_model::{DaemonSet, Pod, PodKind, PodSpec};
use rustc_hash::FxHashMap;

use super::autoscaler::Bounds;
use super::inventory::Inventory;
use super::kinds::Kind;
use super::owners::Shortfalls;
use super::workload::Loan;
use crate::lower::Draft;
use crate::manifest::{Diagnostic, Diagnostics, Location, limits};

/// A pod whose spec awaits admission.
#[derive(Clone, Default)]
pub(super) struct Mould {
    pub pod: Pod,
    pub draft: Arc<Draft>,
    /// Whether it has scheduling gates. It then needs no place until something lifts them.
    pub is_gated: bool,
}

/// A pod of the input. One that a cluster has admitted has no draft.
#[derive(Clone)]
pub(super) struct Single {
    pub pod: Pod,
    pub draft: Option<Arc<Draft>>,
    pub is_gated: bool,
}

/// A workload's pods. The mould has the workload's name.
#[derive(Clone)]
pub(super) struct Series {
    pub kind: Kind,
    pub mould: Mould,
    pub wanted: usize,
    /// Whether `wanted` is more than a default, which an autoscaler would overrule.
    pub is_stated: bool,
    pub bounds: Option<Bounds>,
    /// One, but for a ScaledJob whose jobs run several pods.
    pub pods_per_replica: usize,
    /// Whether a what-if has set `wanted`, so that pods beyond it go.
    pub is_exact: bool,
    /// Where its template is, until the input has all been read.
    pub loan: Option<Loan>,
    pub is_lender: bool,
    pub is_stored: bool,
    pub first_index: usize,
    /// The claims that each pod has to itself: what comes before and after the pod's name, and the storage class.
    pub own_claims: Vec<(String, String, Option<String>)>,
    /// The workload that made this one.
    pub owner: Option<String>,
    pub location: Location,
}

impl Inventory {
    pub fn take_daemon_sets(&mut self, diagnostics: &mut Diagnostics) -> Vec<Arc<DaemonSet>> {
        let moulds = std::mem::take(&mut self.daemon_sets);
        let daemons = self.pods.values().filter(|single| single.pod.kind == PodKind::Daemon);
        let absent: BTreeSet<&str> = daemons.filter_map(|single| single.pod.owner.as_deref()).collect();
        for id in absent.into_iter().filter(|id| !moulds.contains_key(*id)) {
            let message = "it has pods but is not in the input, so new nodes keep no room for it; add `daemonsets`";
            diagnostics.push(Diagnostic::warning(id, "MissingDaemonSet", message));
        }
        let admit = |Mould { pod, draft, .. }| {
            self.check_runtime_class(&pod, &draft, diagnostics);
            let spec = self.admission.admit_daemon(&pod.namespace, Arc::unwrap_or_clone(draft));
            Arc::new(DaemonSet { namespace: pod.namespace, name: pod.name, labels: pod.labels, spec: Arc::new(spec) })
        };
        moulds.into_values().map(admit).collect()
    }

    /// One pod of each workload that wants none at present, and may again.
    pub fn dormant_pods(&self) -> Vec<Arc<Pod>> {
        let rests = |it: &Series| it.wanted == 0 && it.owner.is_none() && it.kind != Kind::Job;
        let dormant = self.workloads.values().filter(|it| rests(it) || it.mould.is_gated);
        let admit = |Series { mould: Mould { pod, draft, .. }, .. }: &Series| {
            Pod { spec: self.admission.admit(&pod.namespace, Draft::clone(draft)).into(), ..pod.clone() }.into()
        };
        dormant.map(admit).collect()
    }

    pub fn take_pods(&mut self, diagnostics: &mut Diagnostics) -> Vec<Arc<Pod>> {
        let workloads = std::mem::take(&mut self.workloads);
        self.drop_surplus(&workloads);
        let shortfalls = self.shortfalls(&workloads);
        if let Some(refusal) = self.over_limits(&workloads, &shortfalls) {
            diagnostics.halt(refusal);
            return Vec::new();
        }
        let mut pods = Vec::with_capacity(self.pods.len() + shortfalls.values().sum::<usize>());
        // Workloads of different kinds may share a name, and then share its numbers. A StatefulSet's are fixed.
        let mut next_indexes = FxHashMap::<(&str, &str), usize>::default();
        let mut in_order: Vec<_> =
            shortfalls.iter().filter_map(|(id, lack)| Some((workloads.get(*id)?, *lack))).collect();
        in_order.sort_by_key(|(series, _)| series.kind != Kind::StatefulSet);
        for (series, lack) in in_order {
            let Mould { pod, draft, .. } = &series.mould;
            let model = Pod { name: String::new(), spec: self.admit(pod, draft, diagnostics), ..pod.clone() };
            let next = next_indexes.entry((&pod.namespace, &pod.name)).or_insert(series.first_index);
            for _ in 0..lack {
                let name = self.free_name(pod, next);
                pods.push(Arc::new(self.instance(series, &model, name)));
            }
        }
        for Single { mut pod, draft, is_gated } in std::mem::take(&mut self.pods).into_values() {
            match draft {
                Some(draft) => pod.spec = self.admit(&pod, &draft, diagnostics),
                None => self.give_address(&mut pod),
            }
            // A nominated pod is about to get its node by preemption, and needs no other if the input lacks that one.
            let is_waiting = pod.is_movable() && !is_gated && pod.reserved.as_ref().is_none_or(|it| self.fleet.has(it));
            // A pending DaemonSet pod gets no node, but shows its size and may deserve a warning.
            if pod.node.is_some() || is_waiting || (pod.kind == PodKind::Daemon && pod.reserved.is_none()) {
                pods.push(Arc::new(pod));
            }
        }
        pods
    }

    fn over_limits(&self, workloads: &BTreeMap<String, Series>, shortfalls: &Shortfalls<'_>) -> Option<Diagnostic> {
        let (mut pods, mut claims) = (self.pods.len(), 0usize);
        shortfalls.iter().find_map(|(id, lack)| {
            let series = workloads.get(*id)?;
            pods += lack;
            claims =
                claims.saturating_add(lack.saturating_mul(series.own_claims.len() + series.mould.pod.claims.len()));
            let counts = [(pods, limits::PODS, "pods"), (claims, limits::CLAIMS, "volume claims")];
            let (_, limit, what) = counts.into_iter().find(|(count, limit, _)| count > limit)?;
            let message = format!("with this workload the input is over the limit of {limit} {what}");
            Some(Diagnostic { object: (*id).to_owned(), ..Diagnostic::error(Some(series.location.clone()), message) })
        })
    }

    fn free_name(&self, mould: &Pod, next: &mut usize) -> String {
        loop {
            let name = [&mould.name, "-", &next.to_string()].concat();
            *next += 1;
            if self.pods.is_empty() || !self.pods.contains_key(&[&mould.namespace, "/", &name].concat()) {
                return name;
            }
        }
    }

    fn instance(&mut self, series: &Series, model: &Pod, name: String) -> Pod {
        let mut pod = Pod { name, ready: model.node.is_some(), ..model.clone() };
        for (prefix, suffix, class) in &series.own_claims {
            let claim = format!("{prefix}{}{suffix}", pod.name);
            self.storage.expect_claim(format!("{}/{claim}", pod.namespace), class.clone());
            pod.claims.push(claim);
        }
        pod
    }

    fn admit(&mut self, pod: &Pod, draft: &Draft, diagnostics: &mut Diagnostics) -> Arc<PodSpec> {
        self.check_runtime_class(pod, draft, diagnostics);
        self.lowerer.specs.share(self.admission.admit(&pod.namespace, draft.clone()))
    }

    /// A manifest that only looks stored has not met the webhook; for one that has, this changes nothing.
    fn give_address(&mut self, pod: &mut Pod) {
        let is_counted = pod.node.as_ref().is_none_or(|node| self.fleet.counts_addresses(node));
        if self.admission.would_add_address(&pod.spec) && is_counted {
            let mut spec = PodSpec::clone(&pod.spec);
            spec.requests.addresses = 1;
            pod.spec = self.lowerer.specs.share(spec);
        }
    }

    fn check_runtime_class(&self, pod: &Pod, draft: &Draft, diagnostics: &mut Diagnostics) {
        let Some(class) = self.admission.missing_runtime_class(draft).filter(|_| pod.node.is_none()) else { return };
        let message = "pods name it but it is not in the input, so its node selector and overhead are not counted";
        let missing = Diagnostic::warning(format!("RuntimeClass/{class}"), "MissingRuntimeClass", message);
        if !diagnostics.warnings.contains(&missing) {
            diagnostics.push(missing);
        }
    }
}
