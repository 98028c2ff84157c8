//! Deployments, as far as a move may restart them.

use k8s_openapi::api::apps::v1::DeploymentSpec;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

/// Why a restart of this Deployment, at one replica, would not start the new pod before it stops the old one.
pub fn surge_obstacle(spec: &DeploymentSpec) -> Option<&'static str> {
    let strategy = spec.strategy.clone().unwrap_or_default();
    let rolling = strategy.rolling_update.unwrap_or_default();
    let percent = |amount: &Option<IntOrString>| match amount.as_ref()? {
        IntOrString::Int(pods) => Some(i64::from(*pods) * 100),
        IntOrString::String(text) => text.strip_suffix('%')?.parse().ok(),
    };
    if spec.paused == Some(true) {
        Some("its Deployment is paused")
    } else if strategy.type_.as_deref() == Some("Recreate") {
        Some("its Deployment's strategy is Recreate")
    } else if percent(&rolling.max_surge) == Some(0) {
        Some("its Deployment's maxSurge is 0")
    } else {
        // It is rounded down, so anything less than the whole replica is none.
        (percent(&rolling.max_unavailable) >= Some(100))
            .then_some("its Deployment's maxUnavailable lets its only pod go")
    }
}
