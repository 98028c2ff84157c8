//! The CEL rules with which the API server refuses the commonest mistakes. The controller's validation is the whole.

use serde_json::{Value, json};

/// The field that a rule is about (`[]` for each item of a list), the rule, and its message.
type Rule = (&'static str, &'static str, &'static str);

pub const PROVISIONER: &[Rule] = &[
    ("", "size(self.metadata.name) <= 63", "the name may have at most 63 characters"),
    (
        "spec",
        "!has(self.ttlSecondsAfterEmpty) || !has(self.consolidation) || !self.consolidation.enabled",
        "ttlSecondsAfterEmpty cannot be given together with consolidation.enabled",
    ),
    (
        "spec.requirements.[]",
        "self.operator != 'In' || (has(self.values) && size(self.values) > 0)",
        "In needs at least one value",
    ),
    (
        "spec.requirements.[]",
        "!(self.operator in ['Exists', 'DoesNotExist']) || !has(self.values) || size(self.values) == 0",
        "Exists and DoesNotExist take no values",
    ),
    (
        "spec.requirements.[]",
        "!(self.operator in ['Gt', 'Lt', 'Gte', 'Lte']) || \
         (has(self.values) && size(self.values) == 1 && self.values[0].matches('^[0-9]+$'))",
        "a comparison needs one whole number, 0 or more",
    ),
    (
        "spec.requirements.[]",
        "!has(self.minValues) || self.operator != 'In' || (has(self.values) && size(self.values) >= self.minValues)",
        "minValues cannot be met by the values that are listed",
    ),
    (
        "spec.requirements.[].key",
        "!(self in ['kubernetes.io/hostname', 'mullion.sh/provisioner', 'karpenter.sh/provisioner-name', \
         'karpenter.sh/nodepool'])",
        "this label is set on each node automatically",
    ),
    (
        "spec",
        "has(self.replicas) == has(oldSelf.replicas)",
        "replicas cannot be added or removed: create another Provisioner",
    ),
    ("spec.budgets.[]", "has(self.schedule) == has(self.duration)", "schedule and duration go together"),
    (
        "spec.kubeletConfiguration.containerRuntime",
        "self == 'containerd'",
        "must be containerd: EKS images have no other runtime",
    ),
];

pub const INLINE_PROVIDER: &[Rule] =
    &[("spec", "has(self.provider) != has(self.providerRef)", "exactly one of provider and providerRef is required")];

pub const TEMPLATE: &[Rule] = &[
    ("spec", "!has(self.launchTemplate)", "launchTemplate is not supported: Mullion writes its own launch templates"),
    (
        "spec",
        "has(self.subnetSelector) != has(self.subnetSelectorTerms)",
        "exactly one of subnetSelector and subnetSelectorTerms is required",
    ),
    (
        "spec",
        "has(self.launchTemplate) || has(self.securityGroupSelector) != has(self.securityGroupSelectorTerms)",
        "exactly one of securityGroupSelector and securityGroupSelectorTerms is required",
    ),
    (
        "spec",
        "!(has(self.amiSelector) && has(self.amiSelectorTerms))",
        "amiSelectorTerms cannot be given together with amiSelector",
    ),
    (
        "spec",
        "!has(self.amiFamily) || self.amiFamily != 'Custom' || has(self.amiSelector) || has(self.amiSelectorTerms) \
         || has(self.imagesFrom)",
        "the family Custom needs amiSelector or amiSelectorTerms, or imagesFrom",
    ),
    (
        "spec",
        "!has(self.imagesFrom) || (has(self.amiFamily) && self.amiFamily == 'Custom')",
        "imagesFrom is only for the family Custom",
    ),
    (
        "spec",
        "!(has(self.os) || has(self.windowsBuild)) || (has(self.amiFamily) && self.amiFamily == 'Custom')",
        "os and windowsBuild are only for the family Custom",
    ),
    (
        "spec",
        "!has(self.edition) || (has(self.amiFamily) && self.amiFamily.startsWith('Windows'))",
        "edition is only for the Windows families",
    ),
    ("spec", "!(has(self.role) && has(self.instanceProfile))", "role cannot be given together with instanceProfile"),
    (
        "spec",
        "!(has(self.inheritImageDisks) && self.inheritImageDisks && has(self.blockDeviceMappings))",
        "inheritImageDisks cannot be given together with blockDeviceMappings",
    ),
    (
        "spec.blockDeviceMappings.[].ebs",
        "has(self.volumeSize) || has(self.snapshotID)",
        "volumeSize is required without snapshotID",
    ),
];

pub fn add(schema: &mut Value, rules: &[Rule]) {
    for (field, rule, message) in rules {
        let step = |step: &str| if step == "[]" { "/items".to_owned() } else { format!("/properties/{step}") };
        let pointer: String = field.split_terminator('.').map(step).collect();
        let members = schema.pointer_mut(&pointer).and_then(Value::as_object_mut).expect(field);
        let validations = members.entry("x-kubernetes-validations").or_insert(json!([]));
        validations.as_array_mut().unwrap().push(json!({ "rule": rule, "message": message }));
    }
}
