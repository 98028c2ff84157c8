//! Label, taint, annotation, resource and tag names. Running clusters store these, so they never change.

/// The node's operating system.
pub const OS: &str = "kubernetes.io/os";
/// The node's processor architecture.
pub const ARCH: &str = "kubernetes.io/arch";
/// The node's host name.
pub const HOSTNAME: &str = "kubernetes.io/hostname";
/// The Windows build, such as `10.0.20348`. Linux nodes lack it.
pub const WINDOWS_BUILD: &str = "node.kubernetes.io/windows-build";
/// The EC2 instance type.
pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
/// The availability zone's name.
pub const ZONE: &str = "topology.kubernetes.io/zone";
/// The availability zone's id, which is the same in every account.
pub const ZONE_ID: &str = "topology.k8s.aws/zone-id";
/// The AWS region.
pub const REGION: &str = "topology.kubernetes.io/region";
/// `on-demand`, `spot` or [`RESERVED`].
pub const CAPACITY_TYPE: &str = "karpenter.sh/capacity-type";
/// The capacity type of a node in a capacity reservation. To EC2 it is an on-demand instance.
pub const RESERVED: &str = "reserved";
/// The capacity reservation that a node was launched into.
pub const RESERVATION_ID: &str = "karpenter.k8s.aws/capacity-reservation-id";
/// How many vCPUs are active, on a node that has fewer than its type.
pub const ACTIVE_VCPUS: &str = "mullion.sh/active-vcpus";
/// How many pods the kubelet accepts.
pub const INSTANCE_PODS: &str = "karpenter.k8s.aws/instance-pods";
/// `default` for shared hardware, or `dedicated`.
pub const TENANCY: &str = "karpenter.k8s.aws/instance-tenancy";
/// The id of the node's placement group.
pub const PLACEMENT_GROUP_ID: &str = "karpenter.k8s.aws/placement-group-id";
/// The Provisioner of a node; also an EC2 tag.
pub const PROVISIONER: &str = "mullion.sh/provisioner";
/// Karpenter's pool-name label in v1alpha5.
pub const KARPENTER_PROVISIONER: &str = "karpenter.sh/provisioner-name";
/// Karpenter's pool-name label since v1beta1.
pub const KARPENTER_NODE_POOL: &str = "karpenter.sh/nodepool";
/// The key under which a `matchFields` term on the node's name is kept among label requirements.
pub const NODE_NAME_FIELD: &str = "metadata.name";

/// Holds a Node or Machine until its instance is gone.
pub const FINALIZER: &str = "mullion.sh/termination";
/// The taint that user data registers, until the controller has labelled the node.
pub const UNREGISTERED_TAINT: &str = "mullion.sh/unregistered";
/// Karpenter requires `Custom` user data to register this taint, and lifts it only from its own nodes.
pub const KARPENTER_UNREGISTERED_TAINT: &str = "karpenter.sh/unregistered";
/// The taint that keeps a new node for its planned pods. Its value is the Machine's name.
pub const RESERVED_TAINT: &str = "mullion.sh/reserved";
/// The taint of a node that is on its way out.
pub const DISRUPTED_TAINT: &str = "mullion.sh/disrupted";
/// The `PreferNoSchedule` taint of a node that a later stage of a move is to remove.
pub const QUEUED_TAINT: &str = "mullion.sh/queued";
/// Node annotation by which an operator asks for the node's pods to be moved off, replacement first.
pub const REPLACE: &str = "mullion.sh/replace";
/// Node annotation: the node is cordoned because it is being prepared as a spare.
pub const SPARE: &str = "mullion.sh/spare";
/// Node annotation: the node is cordoned only so that its DaemonSet pods get their room, until this time at the latest.
pub const DAEMONS_FIRST: &str = "mullion.sh/daemons-first";
/// Node label: `running` while the node runs its `postBootstrapScript`, and then `done`. The node sets it itself.
pub const POST_BOOTSTRAP: &str = "mullion.sh/post-bootstrap";
/// The zone's name, as the EBS CSI driver puts it on nodes and volumes.
pub const EBS_ZONE: &str = "topology.ebs.csi.aws.com/zone";
/// The Node condition that asks for a reboot.
pub const REBOOT_REQUIRED: &str = "RebootRequired";

/// Pod annotation that blocks voluntary disruption of its node.
pub const DO_NOT_EVICT: &str = "karpenter.sh/do-not-evict";
/// Node annotation that blocks consolidation.
pub const DO_NOT_CONSOLIDATE: &str = "karpenter.sh/do-not-consolidate";
/// Pod or node annotation that blocks voluntary disruption.
pub const DO_NOT_DISRUPT: &str = "karpenter.sh/do-not-disrupt";

/// Cluster Autoscaler's pod annotation: `false` keeps a pod from being evicted by choice, and `true` allows that.
pub const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
/// Cluster Autoscaler's node annotation that blocks voluntary disruption.
pub const SCALE_DOWN_DISABLED: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";

/// EC2 tag: the cluster whose Mullion owns the resource.
pub const CLUSTER_TAG: &str = "mullion.sh/cluster";
/// EC2 tag: the Machine's name.
pub const MACHINE_TAG: &str = "mullion.sh/machine";
/// EC2 tag: the Machine's UID.
pub const MACHINE_UID_TAG: &str = "mullion.sh/machine-uid";

/// Processor time, counted in thousandths of a core.
pub const CPU: &str = "cpu";
/// Memory, counted in bytes.
pub const MEMORY: &str = "memory";
/// Pod slots.
pub const PODS: &str = "pods";
/// Local disk, counted in bytes.
pub const EPHEMERAL_STORAGE: &str = "ephemeral-storage";
/// Pod addresses on a Windows node.
pub const POD_ADDRESS: &str = "vpc.amazonaws.com/PrivateIPv4Address";
/// NVIDIA GPUs.
pub const NVIDIA_GPU: &str = "nvidia.com/gpu";
/// Branch network interfaces, of which each pod with its own security groups takes one.
pub const POD_ENI: &str = "vpc.amazonaws.com/pod-eni";
/// Elastic Fabric Adapter interfaces.
pub const EFA: &str = "vpc.amazonaws.com/efa";
/// How the names of huge page resources begin. They are counted in bytes.
pub const HUGE_PAGES: &str = "hugepages-";
/// The CSI driver of EBS volumes.
pub const EBS_DRIVER: &str = "ebs.csi.aws.com";

/// The present name of a node label that also has an older one.
///
/// ```
/// assert_eq!(mullion_model::names::canonical("beta.kubernetes.io/os"), "kubernetes.io/os");
/// ```
pub fn canonical(key: &str) -> &str {
    match key {
        "beta.kubernetes.io/os" => OS,
        "beta.kubernetes.io/arch" => ARCH,
        "beta.kubernetes.io/instance-type" => INSTANCE_TYPE,
        "failure-domain.beta.kubernetes.io/zone" | EBS_ZONE => ZONE,
        "failure-domain.beta.kubernetes.io/region" => REGION,
        other => other,
    }
}

/// Whether the instance, its image or its place decides this label, as opposed to the Provisioner.
pub fn is_well_known(key: &str) -> bool {
    matches!(key, OS | WINDOWS_BUILD | ZONE | ZONE_ID | REGION | CAPACITY_TYPE | INSTANCE_PODS)
        || matches!(key, RESERVATION_ID | ACTIVE_VCPUS | TENANCY)
        || crate::TypeLabel::from_key(key).is_some()
}

/// Labels that Karpenter puts on its nodes. Mullion sets the first three on request, and never the last.
pub const KARPENTER_ONLY_LABELS: [&str; 4] = [
    "karpenter.sh/registered",
    "karpenter.sh/initialized",
    "karpenter.k8s.aws/ec2nodeclass",
    "karpenter.k8s.aws/instance-ami-id",
];
