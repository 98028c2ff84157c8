//! The objects that keep a workload's replicas between two bounds.

use super::kinds::Kind;
use crate::manifest::{Diagnostics, Document, Fields};

const KEDA_DEFAULT_MOST: usize = 100;
const KEDA_PAUSE: &str = "autoscaling.keda.sh/paused-replicas";

#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub least: usize,
    pub most: Option<usize>,
    /// A HorizontalPodAutoscaler leaves a workload alone that someone has scaled to zero.
    pub rests_at_zero: bool,
}

impl Bounds {
    /// `least` and `most` are the defaults.
    pub fn read(fields: &mut Fields<'_>, paths: [&str; 2], least: usize, most: Option<usize>) -> Self {
        let [stated_least, stated_most] = paths.map(|path| fields.get::<u32>(path).map(|count| count as usize));
        let (least, most) = (stated_least.unwrap_or(least), stated_most.or(most));
        Self { least: most.map_or(least, |most| least.min(most)), most, rests_at_zero: false }
    }

    pub fn of_keda(fields: &mut Fields<'_>) -> Self {
        Self::read(fields, ["spec.minReplicaCount", "spec.maxReplicaCount"], 0, Some(KEDA_DEFAULT_MOST))
    }
}

/// A HorizontalPodAutoscaler, a ScaledObject or a HorizontalRunnerAutoscaler.
#[derive(Clone)]
pub(super) struct Autoscaler {
    /// The workload's id.
    pub target: String,
    pub bounds: Bounds,
    pub kind: Kind,
    pub is_stored: bool,
}

impl Autoscaler {
    /// `None` means that errors were reported.
    pub fn decode(kind: Kind, document: &Document, diagnostics: &mut Diagnostics) -> Option<Self> {
        let mut fields = Fields::new(document, diagnostics);
        let bounds = match kind {
            Kind::ScaledObject => {
                let bounds = Bounds::of_keda(&mut fields);
                let paused = document.text(&["metadata", "annotations", KEDA_PAUSE]).and_then(|it| it.parse().ok());
                paused.map_or(bounds, |count| Bounds { least: count, most: Some(count), ..bounds })
            }
            _ => {
                let bounds = Bounds::read(&mut fields, ["spec.minReplicas", "spec.maxReplicas"], 1, None);
                Bounds { rests_at_zero: kind == Kind::PodAutoscaler && bounds.least > 0, ..bounds }
            }
        };
        let usual = if kind == Kind::RunnerAutoscaler { "RunnerDeployment" } else { "Deployment" };
        let target_kind = fields.get("spec.scaleTargetRef.kind").unwrap_or_else(|| usual.to_owned());
        let name: String = fields.require("spec.scaleTargetRef.name")?;
        let target = format!("{target_kind}/{}/{name}", document.namespace());
        fields.are_valid().then_some(Self { target, bounds, kind, is_stored: document.is_stored() })
    }
}
