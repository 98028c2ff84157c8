//! The order in which classes place their pods.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::Demand;
use crate::index::Rules;

/// Offers each demand in turn to `place_one` until none places a pod any more.
///
/// Classes whose rules look at other nodes go first, and take turns pod by pod, since one may open a domain to another.
/// Those that a spread leaves one domain go before every turn, lest a pod with a choice take their place in it.
pub(super) fn take_turns(demands: &mut [Demand], mut place_one: impl FnMut(usize, &mut Demand) -> bool) {
    // The rules of pods that are not being placed must not change the order, or moves and launches would disagree.
    let checked: FxHashSet<_> = demands.iter().flat_map(|demand| &demand.rules.wide).map(|rule| rule.counter).collect();
    let is_entangled = |Demand { rules, .. }: &Demand| {
        !rules.wide.is_empty() || rules.wants_companion() || rules.wide_marks.iter().any(|it| checked.contains(it))
    };
    let (mut entangled, free): (Vec<_>, Vec<_>) = (0..demands.len()).partition(|id| is_entangled(&demands[*id]));
    let mut step = |id: usize, demand: &mut Demand| !demand.members.is_empty() && place_one(id, demand);
    let mut free = Some(free);
    loop {
        let awake = entangled.extract_if(.., |id| pinning(&demands[*id].rules).is_some()).collect();
        let mut pinned = Pinned { awake, parked: BTreeMap::new() };
        let mut blocked = Vec::new();
        let mut progressed = pinned.place(demands, &mut step);
        while !entangled.is_empty() {
            entangled.retain(|&id| {
                let placed = step(id, &mut demands[id]);
                if placed {
                    pinned.wake(&demands[id].rules);
                }
                blocked.extend((!placed && !demands[id].members.is_empty()).then_some(id));
                progressed |= placed;
                placed
            });
            pinned.place(demands, &mut step);
        }
        if !progressed {
            for id in free.take().unwrap_or_default() {
                while step(id, &mut demands[id]) {
                    progressed = true;
                }
            }
        }
        if !progressed {
            return;
        }
        blocked.extend(pinned.parked.into_values().flatten());
        blocked.sort_unstable();
        entangled = blocked;
    }
}

/// The counter of a spread in which the class can have a node in one domain only.
fn pinning(rules: &Rules) -> Option<usize> {
    rules.wide.iter().find(|rule| rule.reach.len() == 1).map(|rule| rule.counter)
}

/// The demands that have such a spread.
struct Pinned {
    awake: Vec<usize>,
    /// Those that are blocked, by the spread's counter. Trying them all at every turn would take too long.
    parked: BTreeMap<usize, Vec<usize>>,
}

impl Pinned {
    /// Places their pods until all are blocked, and says whether there was one.
    fn place(&mut self, demands: &mut [Demand], mut step: impl FnMut(usize, &mut Demand) -> bool) -> bool {
        let mut progressed = false;
        while !self.awake.is_empty() {
            for id in std::mem::take(&mut self.awake) {
                let demand = &mut demands[id];
                if step(id, demand) {
                    self.awake.push(id);
                    self.wake(&demand.rules);
                    progressed = true;
                } else if let Some(counter) = pinning(&demand.rules).filter(|_| !demand.members.is_empty()) {
                    self.parked.entry(counter).or_default().push(id);
                }
            }
        }
        progressed
    }

    /// Wakes those whose spread has just got a pod with these rules.
    fn wake(&mut self, rules: &Rules) {
        self.awake.extend(rules.wide.iter().filter_map(|rule| self.parked.remove(&rule.counter)).flatten());
    }
}
