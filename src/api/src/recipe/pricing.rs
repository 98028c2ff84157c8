//! Rules that change the prices of a pool's nodes.

use mullion_model::{Offering, Pool, PriceRule, Requirement, Shape, names};

use super::Recipe;

impl Recipe {
    /// The same recipe under these rules, of which the first that applies to a node counts.
    #[must_use]
    pub fn pricing(self, rules: &[PriceRule]) -> Self {
        Self { price_rules: rules.iter().filter_map(|rule| self.own_part(rule)).collect(), ..self }
    }

    /// What is left of a rule once the pool is known, unless it is about other pools.
    fn own_part(&self, rule: &PriceRule) -> Option<PriceRule> {
        let holds = |Requirement { key, operator }: &Requirement| {
            operator.allows(match key.as_str() {
                // An overlay keeps its pool when that has been converted.
                names::KARPENTER_NODE_POOL | names::KARPENTER_PROVISIONER => Some(self.name()),
                "karpenter.k8s.aws/ec2nodeclass" => Some(self.template_name()),
                key => self.labels.get(key).map(String::as_str),
            })
        };
        let (open, settled): (Vec<_>, Vec<_>) =
            rule.requirements.iter().cloned().partition(|it| names::is_well_known(&it.key));
        settled.iter().all(holds).then(|| PriceRule::new(open.into_iter().collect(), rule.change))
    }

    pub(super) fn apply_price_rules(&self, pool: Pool) -> Pool {
        if self.price_rules.is_empty() {
            return pool;
        }
        let repriced = |shape: &Shape| {
            let price =
                |it: &Offering| PriceRule::adjust(&self.price_rules, it.price, |key| pool.label(shape, it, key));
            let offerings = shape.offerings.iter().map(|it| Offering { price: price(it), ..it.clone() });
            Shape { offerings: offerings.collect(), ..shape.clone() }
        };
        Pool { shapes: pool.shapes.iter().map(repriced).collect(), price_rules: self.price_rules.clone(), ..pool }
    }
}
