//! Where a converted pool will behave otherwise than it does under Karpenter, though every field is honoured.

use mullion_model::{Warning, names};

use super::Definitions;
use crate::Recipe;
use crate::provisioner::{Origin, ProvisionerSpec};

/// Whether a pool is affected, given all the converted pools, and what to say then.
type Difference = (fn(&Recipe, &[&Recipe]) -> bool, &'static str);

const DIFFERENCES: [Difference; 12] = [
    (
        |it, _| spec(it).consolidates() || spec(it).replaces_drifted() || spec(it).expire_after().is_some(),
        "a Job's pod, or one without an owner, keeps its node until it ends, unless it has the annotation \
         cluster-autoscaler.kubernetes.io/safe-to-evict: \"true\"",
    ),
    (
        |it, _| spec(it).limits.iter().flat_map(|it| it.resources.get(names::CPU)).any(|limit| limit.0 == "0"),
        "its limit of 0 CPUs is copied, so it launches nothing; remove the limit if it was meant only to stop Karpenter",
    ),
    (
        |it, _| is_windows(it) && !states_reservations(spec(it)),
        "Windows nodes reserve 500m and 2Gi, so fewer pods may fit; kubeletConfiguration's kubeReserved and \
         systemReserved change that",
    ),
    (
        |it, _| is_windows(it),
        "a pod gets a Windows node only if it selects Windows, and instance types are chosen by their Windows prices",
    ),
    (
        |it, _| spec(it).consolidates() && spec(it).consolidation.iter().all(|it| it.minimum_saving_percent.is_none()),
        "consolidation needs a saving of 5% that is likely to last, and may launch several replacements, spot nodes too; \
         consolidation.minimumSavingPercent and evictionPrice set the thresholds",
    ),
    (
        |it, _| spec(it).origin == Origin::KarpenterNodePool && spec(it).expire_after().is_some(),
        "an expired node is not drained at once: it waits for its replacement, for budgets and for do-not-disrupt pods",
    ),
    (
        |it, _| {
            spec(it).origin == Origin::KarpenterProvisioner && spec(it).budgets.is_none() && removes_nodes(spec(it))
        },
        "at most 10% of the nodes are disrupted at a time, empty ones included; `budgets` changes that",
    ),
    (
        |it, all| all.iter().any(|other| competes(it, other)),
        "among pools of equal weight the price decides, not the name; `weight` fixes an order",
    ),
    (
        |it, _| spec(it).replicas.is_some(),
        "when replicas is lowered, a node goes only within budgets, and once its pods have another place",
    ),
    (
        |it, _| it.template().spec.placement_group_selector.is_some(),
        "nodes lack the label karpenter.k8s.aws/placement-group-partition, and have placement-group-id only if the \
         group is selected by id",
    ),
    (
        |it, _| spec(it).drain_deadline().is_some() && spec(it).replaces_drifted(),
        "a drifted node with do-not-disrupt pods is not drained at once: it is closed to new pods, and drained when they \
         have ended or after terminationGracePeriod",
    ),
    (
        |it, _| spec(it).repair.is_none(),
        "a node that is NotReady for 30 minutes is replaced, as under Karpenter's gate NodeRepair; \
         `repair.enabled: false` switches that off",
    ),
];

impl Definitions {
    /// One warning for each way in which the converted pools will behave otherwise than under Karpenter.
    pub fn differences(&self) -> Vec<Warning> {
        let converted = Vec::from_iter(self.recipes.iter().filter(|it| spec(it).origin != Origin::Mullion));
        let warning = |(applies, message): Difference| {
            let names = Vec::from_iter(converted.iter().filter(|it| applies(it, &converted)).map(|it| it.name()));
            let object = format!("Provisioner/{}", names.join(","));
            (!names.is_empty()).then(|| Warning::new(object, "BehaviourDiffers", message))
        };
        DIFFERENCES.into_iter().filter_map(warning).collect()
    }
}

fn spec(recipe: &Recipe) -> &ProvisionerSpec {
    &recipe.provisioner().spec
}

fn is_windows(recipe: &Recipe) -> bool {
    recipe.template().spec.is_windows()
}

fn states_reservations(spec: &ProvisionerSpec) -> bool {
    let mut maps = spec.kubelet_configuration.iter().flat_map(|it| [&it.kube_reserved, &it.system_reserved]).peekable();
    maps.peek().is_some() && maps.all(|map| map.contains_key(names::CPU) && map.contains_key(names::MEMORY))
}

fn removes_nodes(spec: &ProvisionerSpec) -> bool {
    spec.consolidates() || spec.empty_after().is_some() || spec.expire_after().is_some()
}

/// Whether two pools are likely to be offered the same pods.
fn competes(one: &Recipe, other: &Recipe) -> bool {
    let traits = |it| (is_windows(it), spec(it).weight, &spec(it).taints, spec(it).replicas.is_none());
    one.name() != other.name() && spec(one).replicas.is_none() && traits(one) == traits(other)
}
