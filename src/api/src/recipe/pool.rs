//! Lowers a recipe to the planner's pool.

use std::borrow::Cow;
use std::collections::BTreeMap;

use mullion_amifamily::{Blueprint, ImageTraits, KubernetesVersion};
use mullion_model::{Market, Pool, Quantity, Subnet};

use super::sizing::Sizing;
use super::{Learnt, Recipe, blueprint, cores, policy, requirements, shapes};
use crate::provisioner::{MinValuesPolicy, NodeTaint, PreferencePolicy};

/// What a pool depends on besides its manifests.
#[derive(Clone, Copy, Debug)]
pub struct Surroundings<'a> {
    /// What is on sale.
    pub market: &'a Market,
    /// The cluster's version.
    pub kubernetes_version: KubernetesVersion,
    /// Whether the cluster gives Windows nodes their pod addresses in prefixes.
    pub prefix_delegation: bool,
    /// The images that the template resolved to. With `None`, every type that suits the family is taken to have one.
    pub images: Option<&'a [ImageTraits]>,
    /// The smallest of those images' root volumes: its device, and its size in GiB.
    pub image_root: Option<(&'a str, u32)>,
    /// The memory capacity that real nodes of the template have reported, by instance type.
    pub learnt_memory: Option<&'a BTreeMap<String, Quantity>>,
}

impl<'a> Surroundings<'a> {
    /// What is assumed when there is no cloud to ask.
    pub fn offline(market: &'a Market, kubernetes_version: KubernetesVersion, prefix_delegation: bool) -> Self {
        Self { market, kubernetes_version, prefix_delegation, images: None, image_root: None, learnt_memory: None }
    }
}

impl Recipe {
    /// The nodes that the Provisioner can launch, and its rules for them.
    ///
    /// The pool has one subnet of unknown size in each of the market's zones, and nothing set aside. The controller
    /// puts what it knows in their place.
    pub fn pool(&self, surroundings: &Surroundings) -> Pool {
        self.pool_knowing(surroundings, &Learnt::default())
    }

    /// As [`Recipe::pool`], with what the pool's nodes have reported in place of the estimates.
    pub fn pool_knowing(&self, surroundings: &Surroundings, learnt: &Learnt) -> Pool {
        let (spec, market) = (&self.provisioner.spec, surroundings.market);
        let sizing = Sizing::new(self, surroundings, learnt);
        let (mut shapes, excluded) = shapes::list(&sizing, self, surroundings);
        let full_vcpus = self.template.spec.optimize_cpus.then(|| cores::add_smaller(&mut shapes, &sizing, market));
        let subnet = |zone: &_| Subnet { id: String::new(), zone: Clone::clone(zone), free_addresses: None };
        self.apply_price_rules(Pool {
            name: self.name().to_owned(),
            weight: spec.weight.map_or(0, i32::unsigned_abs),
            labels: self.labels.clone(),
            requirements: self.requirements.clone(),
            min_values: requirements::min_values(spec),
            min_values_policy: spec.min_values_policy.map(MinValuesPolicy::to_model).unwrap_or_default(),
            preference_policy: spec.preference_policy.map(PreferencePolicy::to_model).unwrap_or_default(),
            taints: spec.taints.iter().map(NodeTaint::to_model).collect(),
            startup_taints: spec.startup_taints.iter().map(NodeTaint::to_model).collect(),
            replicas: spec.replicas,
            limits: spec.limits.as_ref().map(policy::limits).unwrap_or_default(),
            region: market.region.clone(),
            subnets: market.zones.iter().map(subnet).collect(),
            shapes: shapes.into(),
            excluded: excluded.into(),
            measured_types: sizing.measured_types(),
            disruption: policy::disruption(spec, self.blueprint.family().os()),
            headroom: spec.headroom.iter().filter(|it| it.schedule.is_none()).map(policy::headroom).collect(),
            scheduled_headroom: spec
                .headroom
                .iter()
                .filter(|it| it.schedule.is_some())
                .map(policy::scheduled_room)
                .collect(),
            warm_pool: spec.warm_pool.as_ref().and_then(policy::warm_pool),
            full_vcpus: full_vcpus.unwrap_or_default(),
            ..Pool::default()
        })
    }

    /// Every line of the family's own images, unless the template selects others.
    pub(super) fn stock_lines(&self, surroundings: &Surroundings) -> Vec<ImageTraits> {
        let spec = &self.template.spec;
        let lines = spec.stock_family().stock_images(surroundings.kubernetes_version, None).unwrap_or_default();
        if spec.image_selectors().is_empty() { lines.iter().map(|line| line.traits).collect() } else { Vec::new() }
    }

    pub(super) fn sized_for_image(&self, surroundings: &Surroundings) -> Cow<'_, Blueprint> {
        let resized =
            |root| blueprint::build(&self.provisioner.spec, &self.template.spec, &self.labels, Some(root)).ok();
        surroundings.image_root.and_then(resized).map_or(Cow::Borrowed(&self.blueprint), Cow::Owned)
    }
}
