//! Cuts a large demand into batches, so that the time to pack it grows no faster than the demand.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Item, Load, Supply,
    problem::{Bin, Problem},
};

const MAX_ITEMS: usize = 1024;
/// A batch has up to this many families of its own, and as many carried over: one bit each in [`super::Kind`].
const MAX_FAMILIES: usize = 16;
/// How many of a batch's emptiest bins are unpacked and added to the next batch.
const CARRIED_BINS: usize = 3;

/// Groups of batches. Items of different groups can share no bin.
pub(super) fn split(items: &[Item], counts: &[u32], supply: &impl Supply) -> Vec<Vec<Load>> {
    let mut families: BTreeMap<usize, Load> = BTreeMap::new();
    for (id, (item, count)) in items.iter().zip(counts).enumerate() {
        families.entry(item.family).or_default().push((id, *count));
    }
    // A group is numbered by its last family.
    let (mut groups, mut group_of) = (BTreeMap::<usize, Vec<usize>>::new(), Vec::new());
    for (family, earlier) in supply.overlaps().into_iter().enumerate() {
        let joined: BTreeSet<usize> = earlier.into_iter().map(|other| group_of[other]).collect();
        let mut group: Vec<_> = joined.iter().filter_map(|it| groups.remove(it)).flatten().collect();
        group.iter().for_each(|other| group_of[*other] = family);
        group.push(family);
        group_of.push(family);
        groups.insert(family, group);
    }
    let deal = |some: &[usize]| {
        // Dealing by size gives every batch large items and small ones to fill up with.
        let mut load: Load = some.iter().flat_map(|family| &families[family]).copied().collect();
        let hands = load.len().div_ceil(MAX_ITEMS);
        load.sort_by(|(a, _), (b, _)| items[*b].need.cmp(&items[*a].need));
        (0..hands).map(move |hand| load.iter().skip(hand).step_by(hands).copied().collect::<Load>())
    };
    groups.values().map(|group| group.chunks(MAX_FAMILIES).flat_map(deal).collect()).collect()
}

/// Unpacks the bins with most unused room, whose items the next batch may complete.
pub(super) fn carry_over(problem: &Problem, bins: &mut Vec<Bin>) -> Load {
    bins.sort_by(|a, b| problem.fullness(b).total_cmp(&problem.fullness(a)));
    let (mut carried, mut families) = (Load::new(), BTreeSet::new());
    for _ in 0..CARRIED_BINS {
        let Some(bin) = bins.last() else { break };
        families.extend(bin.load.iter().map(|(item, _)| problem.pieces[*item].family));
        if families.len() > MAX_FAMILIES || carried.len() + bin.load.len() > MAX_ITEMS {
            break;
        }
        carried.extend(problem.original(bin));
        bins.pop();
    }
    carried
}
