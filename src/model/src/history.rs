//! What a pool's load has done lately. The controller keeps it, and the planner judges moves by it.

use jiff::SignedDuration;

/// How a pool's pods have come and gone. Demand is what they request: thousandths of a core, and bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// How long the room that a move leaves is likely to suit the demand.
    pub lasts: SignedDuration,
    /// The higher demands of the recent past, each with how likely it is to return, in thousandths.
    pub peaks: Vec<([i64; 2], i64)>,
    /// The demand that the pool has had nearly all the time.
    pub base: [i64; 2],
    /// How long that, and the mix of pods, is likely to stay.
    pub base_lasts: SignedDuration,
}
