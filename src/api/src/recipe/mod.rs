//! A Provisioner and its template, checked together: the one source of a pool's plan, user data and drift.

mod blueprint;
mod cores;
mod declared;
mod drift;
mod hardware;
mod hash;
mod learnt;
mod policy;
mod pool;
mod pricing;
mod requirements;
mod shapes;
mod sizing;
mod warm_pool;

use std::borrow::Cow;
use std::collections::BTreeMap;

use mullion_amifamily::{Blueprint, Cluster, UserDataError};
use mullion_model::{InstanceType, Labels, PriceRule, Requirements, names};

pub(crate) use blueprint::family_faults;
pub use drift::{Current, Drifted};
pub use hash::Hashes;
pub use learnt::Learnt;
pub use pool::Surroundings;
pub(crate) use requirements::TYPE_KEYS;

use crate::template::DeclaredCapacity;
use crate::{Fault, Machine, NodeTemplate, Provisioner};

/// A valid Provisioner with its valid template.
#[derive(Clone, Debug, PartialEq)]
pub struct Recipe {
    provisioner: Provisioner,
    template: NodeTemplate,
    labels: Labels,
    requirements: Requirements,
    blueprint: Blueprint,
    hashes: Hashes,
    price_rules: Vec<PriceRule>,
    attaches_efa: bool,
    active_vcpus: Option<u32>,
    reservation: Option<String>,
}

/// Why a Provisioner and a template make no recipe.
#[derive(Clone, Debug, Default, PartialEq, Eq, thiserror::Error)]
#[error("{}", Fault::summary(&[&.provisioner[..], &.template[..]].concat()))]
pub struct RecipeFaults {
    /// The faults in the Provisioner, and in its use of this template.
    pub provisioner: Vec<Fault>,
    /// The faults in the template.
    pub template: Vec<Fault>,
}

impl Recipe {
    /// Validates both objects, and the one against the other.
    pub fn new(provisioner: &Provisioner, template: &NodeTemplate) -> Result<Self, RecipeFaults> {
        let mut faults = RecipeFaults { provisioner: provisioner.validate(), template: template.validate() };
        if faults != RecipeFaults::default() {
            return Err(faults);
        }
        let template = template.as_used_by(&provisioner.spec);
        faults.provisioner.extend(requirements::contradictions(&provisioner.spec, &template));
        faults.provisioner.extend(warm_pool::contradictions(&provisioner.spec, &template));
        let labels = requirements::labels(
            provisioner.metadata.name.as_deref().unwrap_or_default(),
            &provisioner.spec,
            &template,
        );
        match blueprint::build(&provisioner.spec, &template.spec, &labels, None) {
            Ok(blueprint) if faults.provisioner.is_empty() => Ok(Self {
                requirements: requirements::with_defaults(&provisioner.spec),
                hashes: Hashes::new(&provisioner.spec, &template.spec),
                provisioner: provisioner.clone(),
                template,
                labels,
                blueprint,
                price_rules: Vec::new(),
                attaches_efa: false,
                active_vcpus: None,
                reservation: None,
            }),
            Ok(_) => Err(faults),
            Err(refused) => {
                faults.provisioner.extend(refused.provisioner);
                Err(RecipeFaults { template: refused.template, ..faults })
            }
        }
    }

    /// The Provisioner's name.
    pub fn name(&self) -> &str {
        self.provisioner.metadata.name.as_deref().unwrap_or_default()
    }

    /// The template's name.
    pub fn template_name(&self) -> &str {
        self.template.metadata.name.as_deref().unwrap_or_default()
    }

    /// The Provisioner.
    pub fn provisioner(&self) -> &Provisioner {
        &self.provisioner
    }

    /// The template, [as this Provisioner uses it](NodeTemplate::as_used_by).
    pub fn template(&self) -> &NodeTemplate {
        &self.template
    }

    /// The disks, sizes and kubelet numbers of the nodes.
    pub fn blueprint(&self) -> &Blueprint {
        &self.blueprint
    }

    /// The annotations of every node.
    pub fn annotations(&self) -> &BTreeMap<String, String> {
        &self.provisioner.spec.annotations
    }

    /// The fingerprints for a Machine to keep.
    pub fn hashes(&self) -> &Hashes {
        &self.hashes
    }

    /// The same recipe, with these entries after its template's own `declaredCapacity`.
    pub fn declaring(&self, more: &[DeclaredCapacity]) -> Self {
        let mut recipe = self.clone();
        recipe.template.spec.declared_capacity.extend_from_slice(more);
        recipe
    }

    /// The recipe by which to launch this Machine. It differs if the Machine's pods ask for EFA, or if it is planned
    /// with fewer vCPUs or in a capacity reservation.
    pub fn for_machine(&self, machine: &Machine) -> Cow<'_, Self> {
        let attaches_efa = machine.spec.awaited_resources.iter().any(|name| name == names::EFA);
        let active_vcpus = machine.label(names::ACTIVE_VCPUS).parse().ok();
        let reservation = Some(machine.label(names::RESERVATION_ID).to_owned()).filter(|id| !id.is_empty());
        match attaches_efa || active_vcpus.is_some() || reservation.is_some() {
            true => Cow::Owned(Self { attaches_efa, active_vcpus, reservation, ..self.clone() }),
            false => Cow::Borrowed(self),
        }
    }

    /// How many vCPUs of an instance are active, if not all.
    pub fn active_vcpus(&self) -> Option<u32> {
        self.active_vcpus
    }

    /// The capacity reservation that an instance is launched into.
    pub fn reservation(&self) -> Option<&str> {
        self.reservation.as_deref()
    }

    /// Whether the Provisioner allows nodes in capacity reservations.
    pub fn allows_reserved(&self) -> bool {
        self.requirements.allows(names::CAPACITY_TYPE, Some(names::RESERVED))
    }

    /// Whether an instance gets all the EFA interfaces that its type can have.
    pub fn attaches_efa(&self) -> bool {
        self.attaches_efa
    }

    /// Whether instances run on hardware that no other account shares.
    pub fn is_dedicated(&self) -> bool {
        self.requirements.tenancy() == "dedicated"
    }

    /// Whether some node of the pool could meet these rules.
    pub(crate) fn may_meet(&self, rules: &Requirements) -> bool {
        rules.iter().all(|rule| declared::may_meet(self, &rule.key, &rule.operator))
    }

    /// The user data of a node of this type, as plain text.
    pub fn user_data(&self, instance_type: &InstanceType, cluster: &Cluster) -> Result<String, UserDataError> {
        self.blueprint.user_data(cluster, self.blueprint.numbers(instance_type))
    }
}
