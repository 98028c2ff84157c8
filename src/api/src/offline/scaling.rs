//! How many pods each workload wants, once autoscalers and what-ifs have had their say.

use std::str::FromStr;
use std::sync::Arc;

use super::expand::Series;
use super::inventory::Inventory;
use super::kinds::Kind;
use crate::manifest::{Diagnostic, Diagnostics, limits, misspelling_of, quoted};

/// A what-if about the size of workloads.
///
/// ```
/// use mullion_api::offline::Scale;
///
/// assert_eq!("max".parse(), Ok(Scale::Max));
/// assert!("shop/web=40".parse::<Scale>().is_ok());
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scale {
    /// Every autoscaled workload is at its maximum.
    Max,
    /// One workload has so many replicas, whatever its autoscaler allows.
    To {
        /// `namespace/name`, or `Kind/namespace/name`.
        workload: String,
        /// Its pods, or a ScaledJob's jobs.
        replicas: usize,
    },
}

impl FromStr for Scale {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "max" {
            return Ok(Self::Max);
        }
        let is_named = |name: &str| (2..=3).contains(&name.split('/').count()) && !name.split('/').any(str::is_empty);
        let Some((workload, replicas)) = text.split_once('=').filter(|(workload, _)| is_named(workload)) else {
            return Err("write `max`, or NAMESPACE/NAME=N as in default/web=40".into());
        };
        match replicas.parse() {
            Ok(replicas) if replicas <= limits::PODS => Ok(Self::To { workload: workload.to_owned(), replicas }),
            _ => Err(format!("{} is not a whole number from 0 to {}", quoted(replicas), limits::PODS)),
        }
    }
}

impl Inventory {
    /// Whether something here is about a workload, which only a cluster may have.
    pub fn refers_to_workloads(&self) -> bool {
        !self.scales.is_empty() || !self.autoscalers.is_empty() || self.workloads.values().any(|it| it.loan.is_some())
    }

    pub fn scale_workloads(&mut self, diagnostics: &mut Diagnostics) {
        self.lend_templates(diagnostics);
        self.attach_autoscalers(diagnostics);
        let scales = std::mem::take(&mut self.scales);
        let to_max = scales.contains(&Scale::Max);
        self.workloads.values_mut().for_each(|series| series.keep_within_bounds(to_max));
        for scale in &scales {
            let Scale::To { workload, replicas } = scale else { continue };
            match self.workload_named(workload) {
                Ok(series) => (series.wanted, series.is_exact) = (series.pods_of(*replicas), true),
                Err(message) => diagnostics.push(Diagnostic::error(None, format!("--scale: {message}"))),
            }
        }
        let unscaled = self.workloads.iter().filter(|(_, series)| !series.is_exact);
        diagnostics.warnings.extend(unscaled.filter_map(|(id, series)| series.remark(id, to_max)));
        if to_max && self.workloads.values().all(|series| series.bounds.is_none()) {
            let message = "no workload in the input has an autoscaler, so `max` changes nothing";
            diagnostics.push(Diagnostic::warning("--scale", "NoMaximum", message));
        }
    }

    /// Gives each Rollout with a `workloadRef` the template of the workload that it names.
    fn lend_templates(&mut self, diagnostics: &mut Diagnostics) {
        let borrowers: Vec<_> = self.workloads.extract_if(.., |_, series| series.loan.is_some()).collect();
        for (id, mut series) in borrowers {
            let Some(loan) = series.loan.take() else { continue };
            let lender_id = format!("{}/{}/{}", loan.kind, series.mould.pod.namespace, loan.name);
            let Some(lender) = self.workloads.get_mut(&lender_id) else {
                if !series.is_stored {
                    let message = format!("its template is in {lender_id}, which is not in the input; {LEFT_OUT}");
                    diagnostics.push(Diagnostic::warning(id, "MissingWorkload", message));
                }
                continue;
            };
            let name = std::mem::take(&mut series.mould.pod.name);
            (series.mould, series.own_claims) = (lender.mould.clone(), lender.own_claims.clone());
            (series.mould.pod.name, series.mould.pod.owner) = (name, Some(Arc::from(id.as_str())));
            lender.wanted = if loan.stops_lender { 0 } else { lender.wanted };
            lender.is_lender = true;
            self.workloads.insert(id, series);
        }
    }

    fn attach_autoscalers(&mut self, diagnostics: &mut Diagnostics) {
        let mut autoscalers = Vec::from_iter(std::mem::take(&mut self.autoscalers));
        // The last counts. KEDA keeps a HorizontalPodAutoscaler beside each ScaledObject.
        autoscalers.sort_by_key(|(_, autoscaler)| (!autoscaler.is_stored, autoscaler.kind != Kind::PodAutoscaler));
        for (id, autoscaler) in autoscalers {
            match self.workloads.get_mut(&autoscaler.target) {
                Some(series) => series.bounds = Some(autoscaler.bounds),
                None if autoscaler.is_stored => {}
                None => {
                    let message =
                        format!("it scales {}, which is not among the workloads; {LEFT_OUT}", autoscaler.target);
                    diagnostics.push(Diagnostic::warning(id, "MissingWorkload", message));
                }
            }
        }
    }

    fn workload_named(&mut self, name: &str) -> Result<&mut Series, String> {
        let without_kind = |id: &str| id.split_once('/').map_or("", |(_, rest)| rest).to_owned();
        let names: Vec<String> = self.workloads.keys().map(|id| without_kind(id)).collect();
        let is_named = |id: &str| id.eq_ignore_ascii_case(name) || without_kind(id) == name;
        let mut named: Vec<_> = self.workloads.iter_mut().filter(|(id, _)| is_named(id)).collect();
        if named.len() > 1 {
            named.retain(|(_, series)| !series.is_lender);
        }
        match (named.pop(), named.pop()) {
            (Some((id, Series { kind: Kind::ReplicaSet, owner: Some(owner), .. })), None) => {
                Err(format!("{id} follows {owner}; scale that"))
            }
            (Some((_, series)), None) => Ok(series),
            (Some((one, _)), Some((other, _))) => {
                Err(format!("{name} names both {other} and {one}; write one of those"))
            }
            (None, _) => {
                let meant = misspelling_of(name, names.iter().map(String::as_str));
                let hint = meant.map_or_else(String::new, |meant| format!("; did you mean `{meant}`?"));
                Err(format!("the input has no workload {} that can be scaled{hint}", quoted(name)))
            }
        }
    }
}

const LEFT_OUT: &str = "the plan leaves its pods out";

impl Series {
    /// A count that is too large stays so, to be refused later.
    fn pods_of(&self, replicas: usize) -> usize {
        replicas.saturating_mul(self.pods_per_replica).min(limits::PODS + 1)
    }

    fn keep_within_bounds(&mut self, to_max: bool) {
        let Some(bounds) = self.bounds else { return };
        let stated = if self.is_stated { self.wanted } else { 0 };
        let replicas = match bounds.most {
            _ if self.is_stated && stated == 0 && bounds.rests_at_zero => 0,
            Some(most) if to_max => most,
            most => stated.max(bounds.least).min(most.unwrap_or(usize::MAX)),
        };
        self.wanted = self.pods_of(replicas);
    }

    /// Says so if an autoscaled workload has fewer pods in the plan than its owner may expect.
    fn remark(&self, id: &str, to_max: bool) -> Option<Diagnostic> {
        let (bounds, what_if) = (self.bounds?, format!("--scale {}=N", self.mould.pod.id()));
        if to_max && bounds.most.is_none() {
            let message = format!("it has no maximum, so `--scale max` leaves it as it is; try {what_if}");
            return Some(Diagnostic::warning(id, "NoMaximum", message));
        }
        let message = format!("it is scaled to zero when idle, so the plan has none of its pods; try {what_if}");
        (self.wanted == 0 && !self.is_stored).then(|| Diagnostic::warning(id, "ScaledToZero", message))
    }
}
