//! Moving pieces between the bins of a small packing, where one bin too many is a large share of the price.

use fastrand::Rng;

use super::{
    Load,
    problem::{Bin, Problem},
};

/// The gain shrinks as the bins grow in number.
const MOST_BINS: usize = 12;
const MOST_PIECES: u32 = 200;
const MOST_TAKEN: usize = 6;
const TRIES: usize = 64;
const BUDGET: u64 = 250_000;

/// Takes out a bin or a few pieces at random, puts them back where they cost least, and keeps what costs no more.
pub(super) fn polish(problem: &Problem, mut bins: Vec<Bin>) -> Vec<Bin> {
    let pieces: u32 = problem.demand.iter().map(|(_, count)| count).sum();
    if !(2..=MOST_BINS).contains(&bins.len()) || pieces > MOST_PIECES {
        return bins;
    }
    let (mut random, budget) = (Rng::with_seed(1), problem.spent() + BUDGET);
    for _ in (0..TRIES).take_while(|_| problem.spent() < budget) {
        let other = neighbour(problem, bins.clone(), &mut random);
        bins = other.filter(|other| problem.cost(other) <= problem.cost(&bins)).unwrap_or(bins);
    }
    bins
}

fn neighbour(problem: &Problem, mut bins: Vec<Bin>, random: &mut Rng) -> Option<Vec<Bin>> {
    let mut taken = Vec::new();
    if random.bool() {
        let load = bins.swap_remove(random.usize(..bins.len())).load;
        taken.extend(load.into_iter().flat_map(|(piece, count)| std::iter::repeat_n(piece, count as usize)));
    }
    for _ in 0..random.usize(..=MOST_TAKEN) {
        let Some(id) = random.choice(0..bins.len()) else { break };
        let load = &mut bins[id].load;
        let entry = random.usize(..load.len());
        taken.push(load[entry].0);
        load[entry].1 -= 1;
        load.retain(|(_, count)| *count > 0);
        match load.is_empty() {
            true => drop(bins.swap_remove(id)),
            false => bins[id].kind = problem.cheapest(load)?,
        }
    }
    random.shuffle(&mut taken);
    // A bin that grows for one piece has room for the next, which its rise in cost does not show.
    let opens_bins = random.bool();
    for piece in taken {
        insert(problem, &mut bins, piece, opens_bins)?;
    }
    Some(bins)
}

/// Adds a piece to the bin whose cost rises least, or to a new one if it must or if that is allowed and cheaper.
fn insert(problem: &Problem, bins: &mut Vec<Bin>, piece: usize, opens_bins: bool) -> Option<()> {
    let cost = |kind: usize| problem.kinds[kind].cost;
    let grown = bins.iter().enumerate().filter_map(|(id, bin)| {
        let load = with_one_more(&bin.load, piece);
        let kind = problem.kind_for(bin.kind, &load)?;
        Some((cost(kind) - cost(bin.kind), id, Bin { kind, load }))
    });
    let alone = Bin { kind: problem.cheapest(&[(piece, 1)])?, load: vec![(piece, 1)] };
    match grown.min_by_key(|(rise, ..)| *rise).filter(|(rise, ..)| !opens_bins || *rise <= cost(alone.kind)) {
        Some((_, id, bin)) => bins[id] = bin,
        None => bins.push(alone),
    }
    Some(())
}

fn with_one_more(load: &Load, piece: usize) -> Load {
    let mut load = load.clone();
    match load.binary_search_by_key(&piece, |(piece, _)| *piece) {
        Ok(entry) => load[entry].1 += 1,
        Err(entry) => load.insert(entry, (piece, 1)),
    }
    load
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::{
        pack::{Item, Kind, Supply},
        vector::Vector,
    };

    fn sized(size: i64) -> Vector {
        Vector::from_iter([size])
    }

    struct TwoSizes;

    impl Supply for TwoSizes {
        fn kinds(&self, _: &[usize]) -> Arc<[Kind]> {
            [(4, 3), (7, 8)].map(|(cost, room)| Kind { cost, room: sized(room), families: 1 }).into()
        }

        fn overlaps(&self) -> Vec<Vec<usize>> {
            vec![Vec::new()]
        }
    }

    #[test]
    fn bins_grow_to_save_others_and_keep_their_caps() {
        let item = |size, caps: &[(usize, u32)]| Item {
            need: sized(size),
            family: 0,
            marks: caps.iter().map(|(counter, _)| *counter).collect(),
            caps: caps.to_vec(),
            exclusions: Vec::new(),
        };
        let items = [item(2, &[(0, 1)]), item(3, &[])];
        let problem = Problem::new(&items, &vec![(0, 2), (1, 4)], &TwoSizes);
        let each_alone = [0, 0, 1, 1, 1, 1].map(|piece| Bin { kind: 0, load: vec![(piece, 1)] });
        let loads: Vec<_> = polish(&problem, each_alone.into()).into_iter().map(|bin| bin.load).collect();
        assert_eq!(loads, [[(0, 1), (1, 2)]; 2]);
    }
}
