//! Steps that put the pods of a planned node onto other new nodes, for a reason that the hourly price does not show.

mod jobs;
mod roomy;
mod starts;

pub(crate) use self::{
    jobs::separate_jobs,
    roomy::{make_launches_roomy, make_roomy},
    starts::{Stock, Urgency},
};
use crate::cluster::{Cluster, Seat};

/// Whether these pods may part company, or join others, without any rule on nodes noticing.
fn are_independent(cluster: &Cluster, guests: &[Seat]) -> bool {
    let index = cluster.index;
    guests.iter().all(|seat| {
        let class = index.members[seat.member].class;
        index.rules(class, seat.level).local.is_empty() && index.classes[class].attached_once.is_empty()
    })
}
