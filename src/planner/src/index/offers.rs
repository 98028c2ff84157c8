//! Every node that the pools could launch, cheapest first.

use std::borrow::Cow;

use jiff::Timestamp;

use mullion_model::{
    CapacityType, Labels, Pool, Price, Requirement, Reservation, Resources, Shape, TypeLabel, Zone, names,
};

/// A shape, with the pool that offers it.
pub(crate) struct Model<'a> {
    pub pool: usize,
    /// Its position in [`Pool::shapes`].
    pub position: usize,
    pub shape: &'a Shape,
}

/// Everything about a new node that its shape does not decide.
pub(crate) struct Site<'a> {
    pub pool: usize,
    pub zone: &'a Zone,
    pub capacity_type: CapacityType,
    /// Numbers the pool's sets of `custom` labels.
    pub variant: usize,
    pub custom: Labels,
    /// The capacity reservation that it is in. Its capacity type is then on demand, but its label says `reserved`.
    pub reservation: Option<&'a Reservation>,
}

/// A model at a site.
#[derive(Clone, Copy)]
pub(crate) struct Offer {
    /// Millionths of a dollar per hour at the list price, disks included.
    pub cost: i64,
    pub model: u32,
    pub site: u32,
    /// Its position in [`Shape::offerings`].
    pub offering: u32,
}

pub(crate) struct Offers<'a> {
    pub pools: Vec<&'a Pool>,
    pub models: Vec<Model<'a>>,
    pub sites: Vec<Site<'a>>,
    pub list: Vec<Offer>,
    /// For each pool that has limits, the most of each resource that any of its nodes has.
    pub largest: Vec<Resources>,
}

/// A label that the shape decides.
#[derive(Clone, Copy)]
pub(crate) enum ShapeLabel {
    Type(TypeLabel),
    Os,
    Build,
    Pods,
    ActiveVcpus,
}

impl ShapeLabel {
    pub fn from_key(key: &str) -> Option<Self> {
        match key {
            names::OS => Some(Self::Os),
            names::WINDOWS_BUILD => Some(Self::Build),
            names::INSTANCE_PODS => Some(Self::Pods),
            names::ACTIVE_VCPUS => Some(Self::ActiveVcpus),
            _ => TypeLabel::from_key(key).map(Self::Type),
        }
    }

    pub fn value<'s>(self, pool: &Pool, shape: &'s Shape) -> Option<Cow<'s, str>> {
        match self {
            Self::Type(label) => label.value(&shape.instance_type),
            Self::Os => Some(shape.platform.os.as_str().into()),
            Self::Build => shape.platform.windows_build.as_deref().map(Cow::Borrowed),
            Self::Pods => Some(shape.capacity.pods.to_string().into()),
            Self::ActiveVcpus => pool.active_vcpus(shape).map(|count| count.to_string().into()),
        }
    }
}

impl Site<'_> {
    /// The value of any label that is not a [`ShapeLabel`].
    pub fn label<'s>(&'s self, pool: &'s Pool, key: &str) -> Option<&'s str> {
        match key {
            names::ZONE => Some(&self.zone.name),
            names::ZONE_ID => self.zone.id.as_deref(),
            names::TENANCY => Some(pool.requirements.tenancy()),
            names::REGION => Some(&pool.region),
            names::RESERVATION_ID => self.reservation.map(|it| it.id.as_str()),
            names::CAPACITY_TYPE if self.reservation.is_some() => Some(names::RESERVED),
            names::CAPACITY_TYPE => Some(self.capacity_type.as_str()),
            // A new node has a name, and it is none that a pod could ask for.
            names::HOSTNAME | names::NODE_NAME_FIELD => Some("(new node)"),
            _ => self.custom.get(key).or_else(|| pool.labels.get(key)).map(String::as_str),
        }
    }
}

/// The pool's requirements, and its labels read as requirements.
fn requirements(pool: &Pool) -> Vec<Requirement> {
    let labels = pool.labels.iter().map(|(key, value)| Requirement::equals(key, value));
    pool.requirements.iter().cloned().chain(labels).collect()
}

fn models<'a>(index: usize, pool: &'a Pool) -> Vec<Model<'a>> {
    let rules = requirements(pool).into_iter();
    let rules: Vec<_> = rules.filter_map(|rule| Some((ShapeLabel::from_key(&rule.key)?, rule.operator))).collect();
    let allowed =
        |shape: &Shape| rules.iter().all(|(label, operator)| operator.allows(label.value(pool, shape).as_deref()));
    let shapes = pool.shapes.iter().enumerate().filter(|(_, shape)| allowed(shape));
    let mut models: Vec<_> = shapes.map(|(position, shape)| Model { pool: index, position, shape }).collect();
    // Bare metal takes far longer to boot, so it loses ties.
    models.sort_by_cached_key(|Model { shape, .. }| {
        (shape.instance_type.is_metal(), shape.instance_type.name.as_str(), &shape.platform)
    });
    models
}

fn sites<'a>(index: usize, pool: &'a Pool, variants: Vec<Labels>, now: Timestamp) -> Vec<Site<'a>> {
    let mut zones: Vec<&Zone> = pool.subnets.iter().map(|subnet| &subnet.zone).collect();
    zones.sort();
    zones.dedup_by_key(|zone| &zone.name);
    let free =
        |zone: &Zone| pool.subnets.iter().filter(|it| it.zone.name == zone.name).map(|it| it.free_addresses).max();
    zones.sort_by_key(|zone| std::cmp::Reverse(free(zone)));

    let mut rules = requirements(pool);
    rules.retain(|rule| ShapeLabel::from_key(&rule.key).is_none());
    let mut sites = Vec::new();
    let mut reservations = Vec::from_iter(pool.reservations.iter().filter(|it| it.is_in_force(now)));
    reservations.sort_by_key(|it| &it.id);
    for (variant, custom) in variants.into_iter().enumerate() {
        let site = |zone, capacity_type, reservation| Site {
            pool: index,
            zone,
            capacity_type,
            variant,
            custom: custom.clone(),
            reservation,
        };
        for capacity_type in CapacityType::ALL {
            sites.extend(zones.iter().map(|zone| site(*zone, capacity_type, None)));
        }
        for &reservation in &reservations {
            let zone = zones.iter().find(|zone| zone.name == reservation.zone);
            sites.extend(zone.map(|zone| site(*zone, CapacityType::OnDemand, Some(reservation))));
        }
    }
    sites.retain(|site| rules.iter().all(|rule| rule.operator.allows(site.label(pool, &rule.key))));
    sites
}

impl<'a> Offers<'a> {
    /// `variants` gives the sets of custom labels with which a pool's nodes may be launched.
    pub fn new(pools: Vec<&'a Pool>, now: Timestamp, variants: impl Fn(&Pool) -> Vec<Labels>) -> Self {
        let mut offers =
            Self { pools: pools.clone(), models: Vec::new(), sites: Vec::new(), list: Vec::new(), largest: Vec::new() };
        for (index, pool) in pools.into_iter().enumerate() {
            let (first_model, first_site) = (offers.models.len(), offers.sites.len());
            offers.models.extend(models(index, pool));
            let mut largest = Resources::default();
            if !pool.limits.resources.is_empty() {
                offers.models[first_model..].iter().for_each(|model| largest.raise_to(&model.shape.capacity));
            }
            offers.largest.push(largest);
            offers.sites.extend(sites(index, pool, variants(pool), now));
            for (model, Model { shape, .. }) in (first_model as u32..).zip(&offers.models[first_model..]) {
                for (site, Site { zone, capacity_type, reservation, .. }) in
                    (first_site as u32..).zip(&offers.sites[first_site..])
                {
                    if reservation.is_some_and(|it| !pool.fits_reservation(shape, it)) {
                        continue;
                    }
                    let sold = (0..)
                        .zip(&*shape.offerings)
                        .find(|(_, it)| it.capacity_type == *capacity_type && it.zone == zone.name);
                    offers.list.extend(sold.map(|(offering, sold)| Offer {
                        cost: (sold.price + shape.disk_price).micros(),
                        model,
                        site,
                        offering,
                    }));
                }
            }
        }
        // One number compares without branches, which halves the time of the sort.
        offers
            .list
            .sort_unstable_by_key(|it| i128::from(it.cost) << 64 | i128::from(it.model) << 32 | i128::from(it.site));
        offers
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn model(&self, offer: usize) -> &Model<'a> {
        &self.models[self.list[offer].model as usize]
    }

    pub fn shape(&self, offer: usize) -> &'a Shape {
        self.model(offer).shape
    }

    pub fn site(&self, offer: usize) -> &Site<'a> {
        &self.sites[self.list[offer].site as usize]
    }

    pub fn pool(&self, offer: usize) -> &'a Pool {
        self.pools[self.site(offer).pool]
    }

    /// The instance alone.
    pub fn price(&self, offer: usize) -> Price {
        self.shape(offer).offerings[self.list[offer].offering as usize].price
    }

    /// The value of one of its node's labels.
    pub fn label(&self, offer: usize, key: &str) -> Option<Cow<'_, str>> {
        match ShapeLabel::from_key(key) {
            Some(label) => label.value(self.pool(offer), self.shape(offer)),
            None => self.site(offer).label(self.pool(offer), key).map(Cow::Borrowed),
        }
    }

    /// Why the offer is to be avoided for now.
    pub fn set_aside(&self, offer: usize) -> Option<&'a str> {
        let shape = self.shape(offer);
        let offering = &shape.offerings[self.list[offer].offering as usize];
        let covering = self.pool(offer).set_aside.iter().filter(|aside| aside.covers(shape, offering));
        match self.site(offer).reservation {
            None => covering.map(|aside| aside.why.as_str()).min(),
            Some(reservation) if reservation.free == 0 => Some("its capacity reservation is used up"),
            // A reservation is made for the day when EC2 has no other capacity. An image that does not work still counts.
            Some(_) => {
                covering.filter(|it| it.capacity_type.is_none() || it.os.is_some()).map(|it| it.why.as_str()).min()
            }
        }
    }

    /// Whether one fleet request could yield either, and the node get the same custom labels, Windows build and CPU
    /// options.
    pub fn are_siblings(&self, a: usize, b: usize) -> bool {
        let (first, second) = (self.site(a), self.site(b));
        (first.pool, first.variant, first.capacity_type) == (second.pool, second.variant, second.capacity_type)
            && self.shape(a).platform == self.shape(b).platform
            && first.reservation.map(|it| &it.id) == second.reservation.map(|it| &it.id)
            && self.pool(a).active_vcpus(self.shape(a)) == self.pool(b).active_vcpus(self.shape(b))
    }
}
