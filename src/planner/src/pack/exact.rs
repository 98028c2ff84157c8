//! The cheapest packing of a handful of items, by dynamic programming over what is left to pack.

use super::{
    Load,
    problem::{Bin, Problem},
};

/// Enough for any eight pods.
pub(super) const WHOLE_PROBLEM_STATES: usize = 256;
/// Small enough to try at every step of a search.
pub(super) const REMAINDER_STATES: usize = 32;

/// `None` if the demand has more than `max_states` sub-demands.
pub(super) fn solve(problem: &Problem, demand: &[(usize, u32)], max_states: usize) -> Option<Vec<Bin>> {
    let grow =
        |states: usize, (_, count): &(usize, u32)| Some(states * (*count as usize + 1)).filter(|it| *it <= max_states);
    let states = demand.iter().try_fold(1, grow)?;

    // A state numbers a sub-demand in mixed radix, so taking one from another is a subtraction.
    let radices = || demand.iter().map(|(_, count)| *count as usize + 1);
    let strides = Vec::from_iter(radices().scan(1, |next, radix| Some(std::mem::replace(next, *next * radix))));
    let digits =
        |state: usize| strides.iter().zip(radices()).map(move |(stride, radix)| (state / stride % radix) as u32);
    let digits: Vec<smallvec::SmallVec<[u32; 8]>> = (0..states).map(|state| digits(state).collect()).collect();
    let load = |state: usize| -> Load {
        demand.iter().zip(&digits[state]).filter(|(_, n)| **n > 0).map(|((piece, _), n)| (*piece, *n)).collect()
    };
    // What holds a state also holds it less one piece, so each search starts where a smaller one ended.
    let mut kinds = vec![Some(0); states];
    for state in 1..states {
        let one_piece = strides[digits[state].iter().take_while(|digit| **digit == 0).count()];
        kinds[state] = kinds[state - one_piece].and_then(|first| problem.kind_for(first, &load(state)));
    }

    // For each state: its cost, its number of bins, and the first bin's state.
    let mut best = vec![(0, 0, 0); states];
    let costs = Vec::from_iter(kinds.iter().map(|kind| Some(problem.kinds.get((*kind)?)?.cost)));
    let mut parts = vec![0];
    for state in 1..states {
        parts.truncate(1);
        for (stride, digit) in strides.iter().zip(&digits[state]) {
            // Each part so far, with one more of this piece each time round.
            let known = parts.len();
            (0..known * *digit as usize).for_each(|earlier| parts.push(parts[earlier] + stride));
        }
        let ways = parts[1..].iter().filter_map(|&part| {
            let (cost, count, _) = best[state - part];
            Some((cost + costs[part]?, count + 1, part))
        });
        best[state] = ways.min()?;
    }
    problem.spend(states * states);

    let rest = std::iter::successors(Some(states - 1), |state| Some(state - best[*state].2));
    rest.take_while(|state| *state > 0)
        .map(|state| best[state].2)
        .map(|part| Some(Bin { kind: kinds[part]?, load: load(part) }))
        .collect()
}
