//! Obstacles of size: the node's, the pool's and the subnet's.

use mullion_model::{Shape, UnplacedReason as Reason, names};

use super::{
    Funnel, Obstacle,
    words::{amount, list, with_unit},
};

impl Funnel<'_, '_, '_> {
    pub(super) fn resources(&mut self) -> Result<(), Obstacle> {
        let (index, need) = (self.index, &self.class.need);
        let name = |offer| &index.targets.offers.shape(offer).instance_type.name;
        self.narrow(Reason::InsufficientResources, &index.rooms.viable, |_| {
            "no allowed type has room even for its DaemonSets".into()
        })?;

        let resources =
            index.axes.resources.iter().copied().chain(index.axes.drivers.iter().map(|_| super::words::VOLUMES));
        let mut axes: Vec<_> = resources.enumerate().filter(|(axis, _)| need[*axis] > 0).collect();
        // A resource that no type has enough of says more than one that is short only in combination.
        let suffices = |axis: usize| self.offers().any(|offer| need[axis] <= index.rooms.of(offer)[axis]);
        axes.sort_by_cached_key(|(axis, _)| suffices(*axis));
        for (position, &(axis, resource)) in axes.iter().enumerate() {
            self.keep(
                Reason::InsufficientResources,
                |offer| need[axis] <= index.rooms.of(offer)[axis],
                |this| {
                    let needs = with_unit(resource, need[axis]);
                    let most = this.offers().map(|offer| (index.rooms.of(offer)[axis], std::cmp::Reverse(offer))).max();
                    let Some((room, std::cmp::Reverse(offer))) = most.filter(|(room, _)| *room > 0) else {
                        return format!("needs {needs}; no allowed type has any{}", how_to_get(resource));
                    };
                    let allocatable = |offer| index.targets.offers.shape(offer).allocatable.get(resource);
                    let after = if allocatable(offer) > room { " after DaemonSets" } else { "" };
                    let has = format!("{}{after}", amount(resource, room));
                    // Without instance stores the template sizes the disk, and no type is larger than another.
                    if resource == names::EPHEMERAL_STORAGE
                        && this.offers().all(|it| allocatable(it) == allocatable(offer))
                    {
                        return format!("needs {needs}; its nodes have {has}: see the template's blockDeviceMappings");
                    }
                    let among = if position == 0 {
                        "the largest allowed type"
                    } else {
                        "the largest type that meets its other requests"
                    };
                    let doubt = (resource == names::MEMORY).then(|| this.memory_doubt(offer, need[axis] - room));
                    format!("needs {needs}; {among}, {}, has {has}{}", name(offer), doubt.flatten().unwrap_or_default())
                },
            )?;
        }
        Ok(())
    }

    /// How to correct the estimate of a type's memory, if a better one could make up for what is missing.
    fn memory_doubt(&self, offer: usize, missing: i64) -> Option<String> {
        let Shape { instance_type, capacity, .. } = self.index.targets.offers.shape(offer);
        let nominal = i64::from(instance_type.memory_mib) << 20;
        (missing < nominal - capacity.memory && !self.pool.measured_types.contains(&instance_type.name)).then(|| {
            format!(
                ", by an estimate that its nodes report {} of {}; if they report more, lower the NodeTemplate's \
                 memoryOverheadPercent or give their memory in its declaredCapacity",
                amount(names::MEMORY, capacity.memory),
                amount(names::MEMORY, nominal)
            )
        })
    }

    /// Limits, offerings that are set aside, and addresses.
    pub(super) fn capacity(&mut self) -> Result<(), Obstacle> {
        let (cluster, index) = (self.cluster, self.index);
        let (offers, ledger) = (&index.targets.offers, &cluster.ledger);
        self.keep(
            Reason::CapacityUnavailable,
            |offer| ledger.full_reservation(index, offer).is_none(),
            |_| "every capacity reservation that suits the pod is used up".into(),
        )?;
        self.keep(
            Reason::LimitExceeded,
            |offer| ledger.exceeded_by(index, offer).is_none(),
            |this| {
                let misses = this.offers().filter_map(|offer| Some((offer, ledger.exceeded_by(index, offer)?)));
                let nearest =
                    misses.min_by_key(|(offer, quota)| quota.share(&offers.shape(*offer).capacity) - quota.left());
                let Some((offer, quota)) = nearest else { return String::new() };
                let (resource, shape) = (quota.resource.unwrap_or("nodes"), offers.shape(offer));
                let used = format!("{} of {} in use", amount(resource, quota.used), amount(resource, quota.limit));
                match quota.left() {
                    0 => format!("is at its {resource} limit, {used}"),
                    _ => format!(
                        "is near its {resource} limit, {used}; the smallest type that fits, {}, would add {}",
                        shape.instance_type.name,
                        amount(resource, quota.share(&shape.capacity))
                    ),
                }
            },
        )?;
        self.narrow(Reason::CapacityUnavailable, &index.usable, |this| {
            let whys: std::collections::BTreeSet<_> =
                this.offers().filter_map(|offer| offers.set_aside(offer)).collect();
            format!("every offering that suits the pod is set aside for now ({})", list(whys.into_iter()))
        })?;
        let addressed = (!self.class.spec.host_network).into();
        self.keep(
            Reason::SubnetFull,
            |offer| cluster.has_addresses(offer, addressed),
            |this| {
                let subnets = this
                    .offers()
                    .flat_map(|offer| ledger.subnets_of(index, offer).iter().map(move |subnet| (offer, subnet)));
                let Some((offer, &(id, position))) = subnets.min_by_key(|(_, (id, _))| -ledger.free_addresses(*id))
                else {
                    return String::new();
                };
                let (subnet, free) = (&this.pool.subnets[position], ledger.free_addresses(id).max(0));
                let needed =
                    with_unit(names::POD_ADDRESS, cluster.addresses_needed(offer, addressed)).replace("pod ", "");
                format!(
                    "subnet {} in {} is left with {free} free, and a node for the pod needs {needed}",
                    subnet.id, subnet.zone.name
                )
            },
        )
    }
}

/// Advice for a resource that no allowed type has.
fn how_to_get(resource: &str) -> &'static str {
    match resource {
        names::POD_ENI => " (it takes a Linux node of a Nitro type outside the t families)",
        names::EFA | names::NVIDIA_GPU | names::POD_ADDRESS => "",
        _ if resource.contains('/') || resource.starts_with(names::HUGE_PAGES) => {
            " (if new nodes will advertise it, say so in the NodeTemplate's declaredCapacity)"
        }
        _ => "",
    }
}
