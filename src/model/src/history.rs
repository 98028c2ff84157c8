//! What a pool's load has done lately. The controller keeps it, and the planner judges moves by it.

use jiff::SignedDuration;

/// How a pool's pods have come and gone. Demand is what they request: thousandths of a core, and bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct History {
    /// The highest recent demand. A move must leave room for it.
    pub peak: [i64; 2],
    /// For each of [`History::RISES`], how long it usually takes until demand rises by so much.
    pub waits: [SignedDuration; History::RISES.len()],
}

impl History {
    /// Rises of demand, in thousandths of it.
    pub const RISES: [i64; 6] = [10, 25, 50, 100, 200, 400];

    /// How long spare room of so many thousandths of the demand is likely to be enough.
    pub fn room_lasts(&self, room: i64) -> SignedDuration {
        match Self::RISES.partition_point(|rise| *rise <= room) {
            0 => self.waits[0],
            next if next == Self::RISES.len() => self.fleet_lasts(),
            next => {
                let share = (room - Self::RISES[next - 1]) as f64 / (Self::RISES[next] - Self::RISES[next - 1]) as f64;
                self.waits[next - 1] + (self.waits[next] - self.waits[next - 1]).mul_f64(share)
            }
        }
    }

    /// How long it is likely to be until demand changes so much that the fleet is another.
    pub fn fleet_lasts(&self) -> SignedDuration {
        self.waits[Self::RISES.len() - 1]
    }
}
