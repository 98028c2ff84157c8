//! Bin packing at least cost, with bins of many kinds. It knows nothing of Kubernetes.
//!
//! A linear programme gives each item a value ([`prices`]). Nodes are then filled one by one, each time of the kind
//! that holds most value per dollar ([`greedy`]), and the most wasteful are repacked while a budget of steps lasts
//! ([`improve`]). A small packing then trades pieces between its bins ([`polish`]). A handful of items is solved outright ([`exact`]). Floating point only guides the search: what fits
//! and what it costs is decided in integers.

mod batches;
mod exact;
mod fill;
mod greedy;
mod improve;
mod leaders;
mod polish;
mod prices;
mod problem;

use std::sync::Arc;

use self::problem::{Bin, Problem};
use crate::vector::Vector;

const MOST_THREADS: usize = 4;

/// Equal things to be packed.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Item {
    pub need: Vector,
    /// Items of one family may use the same kinds of bin.
    pub family: usize,
    /// The counters that each adds one to, within its bin.
    pub marks: Vec<usize>,
    /// The most that some counters may reach in a bin that holds one.
    pub caps: Vec<(usize, u32)>,
    /// Pairs of counters that must be equal in a bin that it joins. Items that it would shut out must shut it out too.
    pub exclusions: Vec<(usize, usize)>,
}

/// A kind of bin.
#[derive(Clone)]
pub(crate) struct Kind {
    pub cost: i64,
    pub room: Vector,
    /// Bit `n` is set if it takes the `n`th of the families asked about.
    pub families: u32,
}

/// So many of each of some items.
pub(crate) type Load = Vec<(usize, u32)>;

/// The kinds of bin on offer.
pub(crate) trait Supply {
    /// The kinds worth considering for these families, cheapest first.
    fn kinds(&self, families: &[usize]) -> Arc<[Kind]>;
    /// For each family, earlier ones that share a kind with it: enough of them to link it to all that do.
    fn overlaps(&self) -> Vec<Vec<usize>>;
}

/// How hard to look for a better packing than the first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effort {
    Quick,
    Thorough,
}

/// Packs `counts[i]` of each `items[i]`, and returns the bins' loads. Items that fit no kind are left out.
pub(crate) fn pack(items: &[Item], counts: &[u32], supply: &impl Supply, effort: Effort) -> Vec<Load> {
    let groups = batches::split(items, counts, supply);
    let (mut carried, mut loads) = (vec![Load::new(); groups.len()], Vec::new());
    for turn in 0..groups.iter().map(Vec::len).max().unwrap_or(0) {
        let (due, mut tasks): (Vec<_>, Vec<_>) = (0..groups.len())
            .filter_map(|group| {
                let batch = [&groups[group].get(turn)?[..], &carried[group]].concat();
                let is_early = groups[group].len() > 2 && turn + 1 < groups[group].len();
                Some((group, (Problem::new(items, &batch, supply), if is_early { Effort::Quick } else { effort })))
            })
            .unzip();
        let solved = solve_all(&mut tasks, if effort == Effort::Thorough { MOST_THREADS } else { 1 });
        for ((group, (problem, _)), mut bins) in due.into_iter().zip(&tasks).zip(solved) {
            if turn + 1 < groups[group].len() {
                carried[group] = batches::carry_over(problem, &mut bins);
            }
            loads.extend(bins.iter().map(|bin| problem.original(bin)));
        }
    }
    loads
}

/// Solves problems that share nothing, so the number of threads changes no result.
fn solve_all(tasks: &mut [(Problem, Effort)], threads: usize) -> Vec<Vec<Bin>> {
    if threads < 2 || tasks.len() < 2 {
        return tasks.iter().map(|(problem, effort)| solve(problem, *effort)).collect();
    }
    let (first, second) = tasks.split_at_mut(tasks.len() / 2);
    std::thread::scope(|scope| {
        let second = scope.spawn(move || solve_all(second, threads / 2));
        let mut solved = solve_all(first, threads / 2);
        solved.extend(second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        solved
    })
}

fn solve(problem: &Problem, effort: Effort) -> Vec<Bin> {
    if let Some(bins) = exact::solve(problem, &problem.demand, exact::WHOLE_PROBLEM_STATES) {
        return bins;
    }
    let prices = prices::Prices::new(problem, &problem.demand);
    let bins = greedy::solve(problem, &problem.demand, prices.clone(), greedy::Style::PLAIN);
    let bins = improve::improve(problem, bins, &prices, effort);
    if effort == Effort::Thorough { polish::polish(problem, bins) } else { bins }
}
