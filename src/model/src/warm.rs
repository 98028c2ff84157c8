//! Room that is kept at certain times, and instances that are kept stopped.

use jiff::Timestamp;

use crate::{Headroom, Window};

/// Room for pods that do not exist yet, and when it is wanted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ScheduledRoom {
    /// The room.
    pub room: Headroom,
    /// When it is wanted; always if `None`.
    pub window: Option<Window>,
}

impl ScheduledRoom {
    /// Room that is wanted inside a window, or always.
    pub fn new(room: Headroom, window: Option<Window>) -> Self {
        Self { room, window }
    }

    /// The rooms of a list that are wanted at this moment.
    pub fn in_force(all: &[Self], now: Timestamp) -> impl Iterator<Item = &Headroom> {
        all.iter().filter(move |it| it.window.as_ref().is_none_or(|window| window.is_open(now))).map(|it| &it.room)
    }

    /// The next moment at which that may change.
    pub fn next_change(all: &[Self], now: Timestamp) -> Option<Timestamp> {
        all.iter().filter_map(|it| it.window.as_ref()?.next_change(now)).min()
    }
}

/// Which instances a pool keeps stopped.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct WarmPool {
    /// Room that stopped instances must have between them.
    pub spares: Vec<ScheduledRoom>,
    /// Whether a node that is no longer needed is stopped instead of terminated.
    pub reuse: bool,
    /// The most stopped instances, spares included.
    pub max_instances: u32,
}
