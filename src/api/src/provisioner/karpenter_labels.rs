//! The labels of Karpenter's that a Provisioner can ask for.

use mullion_model::names;

use super::ProvisionerSpec;

const REGISTERED: &str = "karpenter.sh/registered";
const INITIALIZED: &str = "karpenter.sh/initialized";
const NODE_CLASS: &str = "karpenter.k8s.aws/ec2nodeclass";

/// Those that a node can have while Karpenter still runs a pool of the same name. By the pool labels, Karpenter would
/// count the node against that pool's limits.
pub(crate) const SHARABLE_LABELS: [&str; 3] = [REGISTERED, INITIALIZED, NODE_CLASS];
pub(crate) const KARPENTER_LABELS: [&str; 5] =
    [REGISTERED, INITIALIZED, NODE_CLASS, names::KARPENTER_NODE_POOL, names::KARPENTER_PROVISIONER];

/// The value of one of them on the nodes of the Provisioner with this name.
pub(crate) fn karpenter_label<'a>(key: &str, name: &'a str, spec: &'a ProvisionerSpec) -> Option<&'a str> {
    match key {
        REGISTERED | INITIALIZED => Some("true"),
        NODE_CLASS => Some(spec.template_name()),
        names::KARPENTER_NODE_POOL | names::KARPENTER_PROVISIONER => Some(name),
        _ => None,
    }
}
