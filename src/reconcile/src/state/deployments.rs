//! The Deployments, where the controller may restart them.

use k8s_openapi::api::apps::v1::Deployment;
use kube::core::ObjectMeta;
use mullion_api::lower;

use crate::effect::RESTARTED_FOR;

/// What is kept of a Deployment.
#[derive(Debug)]
pub(crate) struct DeploymentRecord {
    /// Its namespace, name, UID and version.
    pub meta: ObjectMeta,
    pub has_one_replica: bool,
    /// Why a restart would take its old pod down first.
    pub obstacle: Option<&'static str>,
    pub is_rolling_out: bool,
    /// The move for which it was last restarted.
    pub restarted_for: Option<String>,
}

impl DeploymentRecord {
    pub(super) fn new(deployment: Deployment) -> Self {
        let (spec, status) = (deployment.spec.unwrap_or_default(), deployment.status.unwrap_or_default());
        let ObjectMeta { namespace, name, uid, resource_version, generation, .. } = deployment.metadata;
        let wanted = spec.replicas.unwrap_or(1);
        let counts = [status.replicas, status.updated_replicas].map(Option::unwrap_or_default);
        Self {
            meta: ObjectMeta { namespace, name, uid, resource_version, ..ObjectMeta::default() },
            has_one_replica: wanted == 1,
            obstacle: lower::surge_obstacle(&spec),
            is_rolling_out: status.observed_generation < generation || counts != [wanted; 2],
            restarted_for: spec.template.metadata.and_then(|it| it.annotations?.remove(RESTARTED_FOR)),
        }
    }
}
