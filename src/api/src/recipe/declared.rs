//! The entries of a template's `declaredCapacity` that concern one pool.

use mullion_model::{InstanceType, Operator, Os, Requirement, Resources, TypeLabel, names};

use super::Recipe;
use crate::template::DeclaredCapacity;

pub(super) struct Declared(Vec<Entry>);

struct Entry {
    /// What is left to ask once the pool is known.
    rules: Vec<(TypeLabel, Operator)>,
    amounts: Vec<(String, i64)>,
    volume_limit: Option<u32>,
}

impl Declared {
    pub fn new(recipe: &Recipe) -> Self {
        Self(recipe.template.spec.declared_capacity.iter().filter_map(|it| Entry::new(it, recipe)).collect())
    }

    pub fn correct(&self, instance_type: &InstanceType, capacity: &mut Resources) {
        // Backwards, so that the first entry has the last word.
        let amounts = self.about(instance_type).rev().flat_map(|entry| &entry.amounts);
        amounts.for_each(|(name, amount)| capacity.set(name, *amount));
    }

    pub fn volume_limit(&self, instance_type: &InstanceType) -> Option<u32> {
        self.about(instance_type).find_map(|entry| entry.volume_limit)
    }

    fn about<'a>(&'a self, instance_type: &'a InstanceType) -> impl DoubleEndedIterator<Item = &'a Entry> {
        let holds = |(label, operator): &(TypeLabel, Operator)| operator.allows(label.value(instance_type).as_deref());
        self.0.iter().filter(move |entry| entry.rules.iter().all(holds))
    }
}

impl Entry {
    fn new(declared: &DeclaredCapacity, recipe: &Recipe) -> Option<Self> {
        let mut rules = Vec::new();
        for Requirement { key, operator } in declared.requirements.iter().map(|it| it.to_model()) {
            match TypeLabel::from_key(names::canonical(&key)) {
                Some(label) => rules.push((label, operator)),
                None if may_meet(recipe, names::canonical(&key), &operator) => {}
                None => return None,
            }
        }
        let is_linux = recipe.blueprint.family().os() == Os::Linux;
        let possible = declared.resources.iter().filter(|(name, _)| is_linux || !name.starts_with(names::HUGE_PAGES));
        let amounts = possible.filter_map(|(name, it)| Some((name.clone(), Resources::amount(name, it.quantity()?))));
        Some(Self { rules, amounts: amounts.collect(), volume_limit: declared.volume_limit })
    }
}

/// Whether some node of the pool can meet a rule. A type has one capacity, in every zone and however it is paid for.
pub(super) fn may_meet(recipe: &Recipe, key: &str, operator: &Operator) -> bool {
    let fixed = match key {
        // An overlay keeps its pool when that has been converted.
        names::PROVISIONER | names::KARPENTER_NODE_POOL | names::KARPENTER_PROVISIONER => Some(recipe.name()),
        "karpenter.k8s.aws/ec2nodeclass" => Some(recipe.template_name()),
        names::TENANCY => Some(recipe.requirements.tenancy()),
        names::OS => Some(recipe.blueprint.family().os().as_str()),
        _ => recipe.labels.get(key).map(String::as_str),
    };
    if fixed.is_some() || !(names::is_well_known(key) || recipe.requirements.mentions(key)) {
        return operator.allows(fixed);
    }
    let own = recipe.requirements.iter().filter(|rule| rule.key == key).map(|rule| &rule.operator);
    let listed = own.chain([operator]).find_map(|it| if let Operator::In(values) = it { Some(values) } else { None });
    let suits_both = |value: Option<&str>| operator.allows(value) && recipe.requirements.allows(key, value);
    listed.map_or(*operator != Operator::DoesNotExist, |values| values.iter().any(|value| suits_both(Some(value))))
}
