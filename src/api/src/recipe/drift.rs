//! Whether a node still is what its Provisioner and template would launch today.

use std::collections::{BTreeMap, BTreeSet};

use super::{Recipe, hash};
use crate::Machine;

/// What the cloud would give a new node of the same type and platform. What is unknown never causes drift.
#[derive(Clone, Copy, Debug, Default)]
pub struct Current<'a> {
    /// The image that would be launched.
    pub image_id: Option<&'a str>,
    /// The subnets that the template selects.
    pub subnet_ids: &'a [&'a str],
    /// The security groups that the template selects.
    pub security_group_ids: &'a [&'a str],
}

/// Why a node has drifted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Drifted {
    /// The cause, in one CamelCase word.
    pub reason: &'static str,
    /// The cause, for people.
    pub message: String,
}

fn drifted(reason: &'static str, message: String) -> Option<Drifted> {
    Some(Drifted { reason, message })
}

impl Recipe {
    /// Why the Machine has drifted, if it has. Whether it is then replaced is up to `drift.enabled`.
    pub fn drift(&self, machine: &Machine, current: &Current) -> Option<Drifted> {
        let (status, hashes) = (&machine.status, self.hashes());
        let instance = status.instance.as_ref()?;
        if hash::differs(&status.provisioner_hash, &hashes.provisioner) {
            let fields = self.changed_fields(machine, "Provisioner.");
            let fields = fields.as_deref().unwrap_or("labels, annotations, taints or kubelet settings");
            return drifted("ProvisionerChanged", format!("the {fields} of Provisioner {} have changed", self.name()));
        }
        if hash::differs(&status.template_hash, &hashes.template) {
            let fields =
                self.changed_fields(machine, "NodeTemplate.").map(|it| format!(" in {it}")).unwrap_or_default();
            return drifted("TemplateChanged", format!("NodeTemplate {} has changed{fields}", self.template_name()));
        }
        let label = |key: &str| self.labels.get(key).or_else(|| machine.metadata.labels.as_ref()?.get(key));
        let mut requirements = self.requirements.iter();
        if let Some(unmet) = requirements.find(|rule| !rule.operator.allows(label(&rule.key).map(String::as_str))) {
            return drifted("RequirementsChanged", format!("Provisioner {} now requires {unmet}", self.name()));
        }
        let (image, subnet) = (instance.image_id.as_str(), instance.subnet_id.as_str());
        if let Some(wanted) = current.image_id.filter(|wanted| !image.is_empty() && *wanted != image) {
            return drifted("ImageChanged", format!("it runs {image}, and new nodes get {wanted}"));
        }
        if !subnet.is_empty() && !current.subnet_ids.is_empty() && !current.subnet_ids.contains(&subnet) {
            return drifted("SubnetChanged", format!("its subnet {subnet} is no longer selected"));
        }
        let had: BTreeSet<&str> = status.security_group_ids.iter().map(String::as_str).collect();
        let wanted: BTreeSet<&str> = current.security_group_ids.iter().copied().collect();
        if !had.is_empty() && !wanted.is_empty() && had != wanted {
            let wanted = Vec::from_iter(wanted).join(", ");
            return drifted("SecurityGroupsChanged", format!("new nodes get the security groups {wanted}"));
        }
        None
    }

    /// The fingerprints of single fields, for a Machine to keep.
    pub fn field_hashes(&self) -> BTreeMap<String, String> {
        hash::of_fields(&self.provisioner.spec, &self.template.spec)
    }

    /// `None` for a Machine that has kept none.
    fn changed_fields(&self, machine: &Machine, kind: &str) -> Option<String> {
        let (stored, current) = (&machine.status.field_hashes, self.field_hashes());
        let changed = stored.keys().chain(current.keys()).filter(|field| stored.get(*field) != current.get(*field));
        let changed: BTreeSet<&str> = changed.filter_map(|field| field.strip_prefix(kind)).collect();
        (!stored.is_empty() && !changed.is_empty()).then(|| Vec::from_iter(changed).join(", "))
    }
}
