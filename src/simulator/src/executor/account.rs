//! What the simulated account answers about its region and templates. It offers what `mullion plan` assumes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use mullion_amifamily::{Drivers, ImageTraits, WindowsRelease};
use mullion_api::NodeTemplate;
use mullion_model::{Pool, Reservation, Zone, names};
use mullion_reconcile::cloud::{
    Check, CheckKind, Cluster, Image, PricedMarket, Region, Reservations, ResolvedTemplate, Subnet, Verdict,
};

use crate::scenario::Scenario;
use crate::world::{World, definitions};

/// So many that no subnet fills up.
const FREE_ADDRESSES: u32 = 1 << 30;

pub(super) struct Account {
    region: Region,
    /// The zones and images of each template's pools, by the template's name.
    selections: BTreeMap<String, Selection>,
}

#[derive(Default)]
struct Selection {
    zones: BTreeSet<Zone>,
    images: BTreeSet<ImageTraits>,
    /// By id, as they are with none of our instances in them.
    reservations: BTreeMap<String, Reservation>,
    /// What the input shows to be wrong. It stays so for the whole run.
    not_ready: Option<String>,
}

impl Account {
    pub fn new(scenario: &Scenario<'_>) -> Result<Self, String> {
        let cluster = Cluster {
            name: "mullion".into(),
            region: scenario.market.region.clone(),
            version: scenario.version.to_string(),
            endpoint: "https://cluster.invalid".into(),
            certificate_authority: "Y2E=".into(),
            service_cidr: "10.100.0.0/16".into(),
            ipv6: false,
            uses_access_entries: true,
            uses_aws_auth: false,
        };
        let prices = PricedMarket { market: Arc::new(scenario.market.clone()), estimated_because: None };
        let mut selections = BTreeMap::<_, Selection>::new();
        for ((provisioner, _), pool) in definitions(&scenario.objects.recipes).iter().zip(&scenario.snapshot.pools) {
            selections.entry(provisioner.spec.template_name().to_owned()).or_default().add(pool);
        }
        for (id, reservation) in selections.values_mut().flat_map(|selection| &mut selection.reservations) {
            let own = scenario
                .snapshot
                .nodes
                .iter()
                .filter(|it| it.pool.is_some() && it.labels.get(names::RESERVATION_ID) == Some(id));
            reservation.free = reservation.free.saturating_add(own.count() as u32);
        }
        Ok(Self { region: Region::new(Arc::new(cluster), Arc::new(prices))?, selections })
    }

    pub fn region(&self) -> Region {
        self.region.clone()
    }

    /// `None` if the template has no terms for them.
    pub fn reservations(&self, template: &NodeTemplate, world: &World) -> Option<Reservations> {
        let selection = self.selections.get(template.metadata.name.as_ref()?)?;
        let mut found = (!template.spec.capacity_reservation_selector_terms.is_empty()).then(Reservations::default)?;
        found.usable =
            selection.reservations.values().filter(|it| it.is_in_force(world.clock.today())).cloned().collect();
        found.usable.iter_mut().for_each(|it| it.free = it.free.saturating_sub(world.cloud.running_in(&it.id)));
        found.counted_at = world.clock.today();
        Some(found)
    }

    pub fn resolve(&self, template: &NodeTemplate, now: Timestamp) -> Arc<ResolvedTemplate> {
        let Some(selection) = template.metadata.name.as_ref().and_then(|name| self.selections.get(name)) else {
            return Arc::default();
        };
        let subnets = selection.zones.iter().map(|zone| Subnet {
            id: format!("subnet-{}", zone.name),
            zone: zone.name.to_string(),
            zone_id: zone.id.as_deref().unwrap_or_default().to_owned(),
            free_addresses: FREE_ADDRESSES,
            counted_at: now,
        });
        let images = selection.images.iter().zip(1..).map(|(traits, number)| Image {
            id: format!("ami-{number}"),
            name: format!("simulated-{number}"),
            created_at: Timestamp::MAX,
            traits: *traits,
            root: None,
        });
        let failed = |message| Check { kind: CheckKind::Images, verdict: Verdict::Failed, reason: "NotReady", message };
        let checks = selection.not_ready.clone().map(failed);
        let (subnets, images, checks) = (subnets.collect(), images.collect(), Vec::from_iter(checks));
        Arc::new(ResolvedTemplate { subnets, images, checks, ..ResolvedTemplate::default() })
    }
}

impl Selection {
    /// Adds images for each architecture and Windows release that the pool can launch.
    fn add(&mut self, pool: &Pool) {
        self.zones.extend(pool.subnets.iter().map(|subnet| subnet.zone.clone()));
        self.reservations.extend(pool.reservations.iter().map(|it| (it.id.clone(), it.clone())));
        self.not_ready = self.not_ready.take().or_else(|| pool.not_ready.clone());
        let mut needs_uefi = BTreeMap::new();
        for shape in pool.shapes.iter() {
            let release = shape.platform.windows_build.as_deref().and_then(WindowsRelease::from_build);
            *needs_uefi.entry((shape.instance_type.arch, release)).or_insert(true) &= shape.instance_type.uefi;
        }
        let variants = |((arch, release), needs_uefi)| {
            [Drivers::None, Drivers::Nvidia, Drivers::Neuron, Drivers::Both].map(|drivers| ImageTraits {
                arch,
                drivers,
                release,
                needs_uefi,
            })
        };
        self.images.extend(needs_uefi.into_iter().flat_map(variants));
    }
}
