//! Which changes make a node drift.

use mullion_api::machine::{InstanceRecord, MachineSpec};
use mullion_api::{Current, Machine};
use mullion_model::CapacityType;

use crate::support::{FULL_PROVISIONER, FULL_TEMPLATE, offline, ours, recipe, shape};

const PROVISIONER: &str = "labels: {team: a}, taints: [{key: a, effect: NoSchedule}, {key: b, effect: NoExecute}], \
                           kubeletConfiguration: {kubeReserved: {memory: 1Gi}}";
const TEMPLATE: &str = "amiFamily: Windows2022";
const CURRENT: Current =
    Current { image_id: Some("ami-1"), subnet_ids: &["subnet-1", "subnet-2"], security_group_ids: &["sg-1"] };

fn machine() -> Machine {
    let recipe = recipe(&ours(PROVISIONER, TEMPLATE));
    let pool = recipe.pool(&offline());
    let mut machine = Machine::new("pool-1", MachineSpec::default());
    let labels = pool.node_labels(shape(&pool, "m5.large").unwrap(), &pool.subnets[0].zone, CapacityType::OnDemand);
    machine.metadata.labels = Some(labels);
    machine.status.provisioner_hash.clone_from(&recipe.hashes().provisioner);
    machine.status.template_hash.clone_from(&recipe.hashes().template);
    machine.status.security_group_ids = vec!["sg-1".into()];
    machine.status.instance =
        Some(InstanceRecord { image_id: "ami-1".into(), subnet_id: "subnet-1".into(), ..InstanceRecord::default() });
    machine
}

fn reason(provisioner: &str, template: &str, current: Current) -> Option<&'static str> {
    recipe(&ours(provisioner, template)).drift(&machine(), &current).map(|drifted| drifted.reason)
}

fn with(more: &str) -> String {
    format!("{PROVISIONER}, {more}")
}

/// If this fails, the change would replace every node of every cluster that upgrades.
#[test]
fn fingerprints_never_change() {
    let hashes = |provisioner, template| {
        let recipe = recipe(&ours(provisioner, template));
        [recipe.hashes().provisioner.clone(), recipe.hashes().template.clone()]
    };
    let windows = "amiFamily: Windows2019, inheritImageDisks: true, excludedSnatCIDRs: [10.0.0.0/8]";
    let all = [hashes("", ""), hashes(FULL_PROVISIONER, FULL_TEMPLATE), hashes("", windows)].concat().join(" ");
    let expected = "1:44136fa355b3678a 1:a25e2b7666a0e2d2 1:0017421ca0cd0adb 1:8e22d7a63ee0e1f3 \
                    1:44136fa355b3678a 1:e82c7ed37204bf19";
    assert_eq!(all, expected);
}

#[test]
fn a_change_to_what_is_built_into_the_node_is_drift() {
    assert_eq!(reason(&with("annotations: {a: b}"), TEMPLATE, CURRENT), Some("ProvisionerChanged"));
    assert_eq!(reason(PROVISIONER, "amiFamily: Windows2022, userData: date", CURRENT), Some("TemplateChanged"));
    let spot = with("requirements: [{key: karpenter.sh/capacity-type, operator: In, values: [spot]}]");
    assert_eq!(reason(&spot, TEMPLATE, CURRENT), Some("RequirementsChanged"));
}

#[test]
fn a_change_in_what_the_selectors_find_is_drift() {
    let reason = |current| reason(PROVISIONER, TEMPLATE, current);
    assert_eq!(reason(Current { image_id: Some("ami-2"), ..CURRENT }), Some("ImageChanged"));
    assert_eq!(reason(Current { subnet_ids: &["subnet-2"], ..CURRENT }), Some("SubnetChanged"));
    assert_eq!(reason(Current { security_group_ids: &["sg-1", "sg-2"], ..CURRENT }), Some("SecurityGroupsChanged"));
}

#[test]
fn policy_wider_requirements_and_other_spellings_are_not_drift() {
    let policy = with(
        "weight: 5, limits: {nodes: 1}, ttlSecondsAfterEmpty: 1, budgets: [], \
         preferencePolicy: Ignore, minValuesPolicy: BestEffort, \
         requirements: [{key: karpenter.sh/capacity-type, operator: Exists}]",
    );
    let respelt = "labels: {team: a}, taints: [{key: b, effect: NoExecute}, {key: a, effect: NoSchedule}], \
                   kubeletConfiguration: {kubeReserved: {memory: 1024Mi}, containerRuntime: containerd}";
    let reselected = "amiFamily: Windows, subnetSelector: {c: d}, registrationTimeout: 1h, detailedMonitoring: false";
    assert_eq!(reason(&policy, TEMPLATE, CURRENT), None);
    assert_eq!(reason(respelt, reselected, CURRENT), None);
}

#[test]
fn what_is_unknown_is_not_drift() {
    assert_eq!(reason(PROVISIONER, TEMPLATE, Current::default()), None);
    let mut machine = machine();
    machine.status.provisioner_hash = "2:0123456789abcdef".into();
    machine.status.template_hash = String::new();
    assert_eq!(recipe(&ours("", "amiFamily: Windows2022, userData: date")).drift(&machine, &CURRENT), None);
}
