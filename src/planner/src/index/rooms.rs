//! What each offer leaves for workloads once its DaemonSets have their share.

use mullion_model::{Pod, Resources, names};
use smallvec::SmallVec;

use super::targets::{Mask, Targets};
use crate::{
    interner::Interner,
    vector::{Axes, UNLIMITED, Vector},
};

/// A DaemonSet.
pub(crate) struct Daemon<'a> {
    /// The member that stands for each of its pods to come.
    pub member: usize,
    pub pod: &'a Pod,
    /// The targets that get one of its pods.
    pub lands_on: Mask,
}

impl<'a> Daemon<'a> {
    pub fn new(member: usize, pod: &'a Pod, targets: &Targets<'a>) -> Self {
        let mut lands_on =
            targets.and(&targets.selected_by(&pod.spec), &targets.tolerated_by(&pod.spec.tolerations, false));
        // A pod that asks for a device or address that the node has none of never starts there.
        let requests = &pod.spec.requests;
        let special =
            requests.extended.keys().map(String::as_str).chain((requests.addresses > 0).then_some(names::POD_ADDRESS));
        for resource in special {
            let allocatable = |target| -> &Resources {
                targets
                    .node(target)
                    .map_or_else(|| &targets.offers.shape(target).allocatable, |node| &targets.nodes[node].allocatable)
            };
            lands_on = targets.mask(|target| lands_on.contains(target) && allocatable(target).get(resource) > 0);
        }
        Self { member, pod, lands_on }
    }
}

pub(crate) struct Rooms {
    /// The distinct rooms.
    pub list: Vec<Vector>,
    /// The position in `list` of each offer's room.
    pub of_offer: Vec<u32>,
    /// The offers that can hold their own DaemonSets.
    pub viable: Mask,
}

impl Rooms {
    pub fn new(targets: &Targets, daemons: &[Daemon], axes: &Axes) -> Self {
        let offers = &targets.offers;
        let mut crews = Interner::<SmallVec<[u32; 16]>>::default();
        let mut overheads: Vec<(Vector, Resources)> = Vec::new();
        // A shape's offers mostly have the same DaemonSets in every zone.
        let mut known: Vec<SmallVec<[(usize, u32, bool); 1]>> = vec![SmallVec::new(); offers.models.len()];
        let (mut rooms, mut of_offer, mut viable) = (Interner::default(), Vec::new(), Vec::new());
        for (index, offer) in offers.list.iter().enumerate() {
            let crew = (0..daemons.len()).filter(|daemon| daemons[*daemon].lands_on.contains(index));
            let (crew, known) = (crew.map(|daemon| daemon as u32), &mut known[offer.model as usize]);
            let found = known.iter().find(|(id, ..)| crew.clone().eq(crews.values[*id].iter().copied())).copied();
            let (_, room, holds_daemons) = found.unwrap_or_else(|| {
                let crew = crews.id(crew.collect());
                if crew == overheads.len() {
                    let mut overhead = Resources::default();
                    crews.values[crew].iter().for_each(|it| overhead += &daemons[*it as usize].pod.spec.requests);
                    overheads.push((axes.project(&overhead, |_| 0), overhead));
                }
                let (shape, (projected, overhead)) = (offers.shape(index), &overheads[crew]);
                let volumes =
                    |driver: &str| if driver == names::EBS_DRIVER { shape.volume_limit.into() } else { UNLIMITED };
                let mut room = axes.project(&shape.allocatable, volumes);
                room.add(projected, -1);
                let entry = (crew, rooms.id(room) as u32, overhead.fits_in(&shape.allocatable));
                known.push(entry);
                entry
            });
            of_offer.push(room);
            viable.push(holds_daemons);
        }
        Self { list: rooms.values, of_offer, viable: targets.mask(|target| viable.get(target) == Some(&true)) }
    }

    pub fn of(&self, offer: usize) -> &Vector {
        &self.list[self.of_offer[offer] as usize]
    }
}
