//! Packing bin by bin, each time the one that holds most value per dollar.

use std::collections::BinaryHeap;

use super::{
    Load, exact,
    fill::{Stock, fill},
    prices::Prices,
    problem::{Bin, Problem},
};

/// Prices are brought up to date when the demand has shrunk to this share.
const REPRICE_AT: f32 = 0.8;
/// A kind is not tried if it could beat the best trial by no more than this.
const GOOD_ENOUGH: f32 = 0.002;

// Extra appeal for awkward pieces, since small and easy ones are needed to fill the last bins.
const LARGE_FIRST: f32 = 0.06;
const CHOOSY_FIRST: f32 = 0.1;
const CAPPED_FIRST: f32 = 2.0;

/// Variations that lead to different packings.
#[derive(Clone, Copy)]
pub(super) struct Style {
    /// Seeds the noise on each piece's appeal and each kind's merit.
    pub seed: u64,
    pub noise: f32,
    /// When caps force many bins, how far above an even share of the demand one bin may go.
    pub stretch: f32,
    /// The most trial fills for one bin.
    pub trials: usize,
    /// Whether prices follow the demand as it shrinks.
    pub reprices: bool,
}

impl Style {
    pub const PLAIN: Self = Self { seed: 0, noise: 0.0, stretch: 1.4, trials: 8, reprices: true };
}

struct Greedy<'g, 'p> {
    problem: &'g Problem<'p>,
    prices: Prices,
    style: Style,
    random: fastrand::Rng,
    stock: Vec<Stock>,
}

/// Packs a demand, given prices that suit it roughly.
pub(super) fn solve(problem: &Problem, demand: &[(usize, u32)], prices: Prices, style: Style) -> Vec<Bin> {
    let random = fastrand::Rng::with_seed(style.seed);
    let mut greedy = Greedy { problem, prices, style, random, stock: Vec::new() };
    let (mut rest, mut bins) = (demand.to_vec(), Vec::new());
    let mut best: Option<(i64, usize, Vec<Bin>)> = None;
    let (mut spent, mut priced_at) = (0, f32::INFINITY);
    loop {
        let exact = exact::solve(problem, &rest, exact::REMAINDER_STATES);
        let is_settled = exact.is_some();
        if let Some(ending) =
            exact.or_else(|| problem.kind_for(0, &rest).map(|kind| vec![Bin { kind, load: rest.clone() }]))
        {
            let cost = spent + problem.cost(&ending);
            if best.as_ref().is_none_or(|(least, ..)| cost < *least) {
                best = Some((cost, bins.len(), ending));
            }
        }
        let worth = greedy.prices.worth(&rest);
        if is_settled || best.as_ref().is_some_and(|(least, ..)| (*least - spent) as f32 <= worth) {
            break;
        }
        if bins.is_empty() || (style.reprices && worth < priced_at * REPRICE_AT) {
            if !bins.is_empty() {
                greedy.prices.update(problem, &rest);
            }
            greedy.restock(&rest);
            priced_at = greedy.prices.worth(&rest);
        }
        let Some(bin) = greedy.next_bin(&rest) else { break };
        // Repeating stops short of the next repricing.
        let most = ((1.0 - REPRICE_AT) * worth / greedy.prices.worth(&bin.load)) as u32;
        let times = take(&mut rest, &bin.load, most.max(1));
        greedy.stock.retain_mut(|it| {
            it.left =
                rest.binary_search_by_key(&(it.piece as usize), |(piece, _)| *piece).map_or(0, |found| rest[found].1);
            it.left > 0
        });
        problem.spend(8 * rest.len());
        spent += problem.kinds[bin.kind].cost * i64::from(times);
        bins.extend(std::iter::repeat_n(bin, times as usize));
    }
    if let Some((_, kept, ending)) = best {
        bins.truncate(kept);
        bins.extend(ending);
    }
    bins
}

/// Takes a load from the demand as often as it goes, up to `most` times. Both are sorted by piece.
fn take(demand: &mut Load, load: &Load, most: u32) -> u32 {
    let positions: Vec<_> = load.iter().map(|(piece, _)| demand.partition_point(|(other, _)| other < piece)).collect();
    let times =
        positions.iter().zip(load).map(|(position, (_, count))| demand[*position].1 / count).fold(most, u32::min);
    positions.iter().zip(load).for_each(|(position, (_, count))| demand[*position].1 -= count * times);
    demand.retain(|(_, count)| *count > 0);
    times
}

impl Greedy<'_, '_> {
    fn jitter(&mut self, scale: f32) -> f32 {
        1.0 + self.style.noise * scale * (self.random.f32() - 0.5)
    }

    fn restock(&mut self, rest: &Load) {
        let problem = self.problem;
        let largest = rest.iter().map(|(piece, _)| self.prices.values[*piece]).fold(1e-3, f32::max);
        self.stock.clear();
        for &(id, left) in rest {
            let (piece, value) = (&problem.pieces[id], self.prices.values[id]);
            let urgency = LARGE_FIRST * (value / largest).sqrt()
                + CHOOSY_FIRST * piece.choosiness
                + if piece.minds_company() { CAPPED_FIRST } else { 0.0 };
            let appeal = value * (1.0 + urgency) * self.jitter(1.0);
            self.stock.push(Stock { lanes: piece.lanes, value, appeal, piece: id as u32, left });
        }
        problem.spend(8 * rest.len());
    }

    /// The capped piece that needs most bins, and how many.
    fn neediest(&self, rest: &Load) -> Option<(usize, u32)> {
        if self.problem.counters == 0 {
            return None;
        }
        let pieces = &self.problem.pieces;
        let mut totals = vec![0u32; self.problem.counters];
        rest.iter().for_each(|(piece, count)| pieces[*piece].marks.iter().for_each(|mark| totals[*mark] += count));
        let mut neediest = None;
        for &(piece, _) in rest {
            for (counter, cap) in pieces[piece].caps.iter().filter(|(counter, _)| pieces[piece].marks.contains(counter))
            {
                let bins = totals[*counter].div_ceil((*cap).max(1));
                if neediest.is_none_or(|(_, most)| bins >= most) {
                    neediest = Some((piece, bins));
                }
            }
        }
        neediest
    }

    fn next_bin(&mut self, rest: &Load) -> Option<Bin> {
        let (problem, worth) = (self.problem, self.prices.worth(rest));
        // If caps force many bins anyway, each should take its share of the rest and not leave the last ones bare.
        let share = self.neediest(rest).filter(|(_, bins)| *bins > 1).and_then(|(piece, bins)| {
            let least = problem.kinds[problem.cheapest(&[(piece, 1)])?].cost;
            let most = least.max((self.style.stretch * worth / bins as f32) as i64);
            (most < problem.kinds.last()?.cost).then_some((piece, most))
        });
        let suits = |kind: usize| {
            share.is_none_or(|(piece, most)| problem.kinds[kind].cost <= most && problem.takes(kind, piece))
        };
        let hope = |kind: usize| self.prices.outlooks[kind].hope.min(worth / problem.kinds[kind].cost.max(1) as f32);
        // Positive floats order as their bits do.
        let mut untried: BinaryHeap<_> =
            (0..problem.kinds.len()).filter(|kind| suits(*kind)).map(|kind| (hope(kind).to_bits(), kind)).collect();
        problem.spend(4 * problem.kinds.len());
        let (mut best, mut best_merit, mut trials) = (None, 0.0, 0);
        while let Some((hope, kind)) = untried.pop() {
            if trials == self.style.trials || (best.is_some() && f32::from_bits(hope) <= best_merit + GOOD_ENOUGH) {
                break;
            }
            let load =
                fill(problem, kind, &self.prices.outlooks[kind].rates, &self.stock, share.map(|(piece, _)| piece));
            let value = self.prices.worth(&load);
            self.prices.outlooks[kind].hope = value / problem.kinds[kind].cost.max(1) as f32;
            let Some(kind) = problem.cheapest(&load).filter(|_| !load.is_empty()) else { continue };
            let merit = value / problem.kinds[kind].cost.max(1) as f32 * self.jitter(0.5);
            if best.is_none() || merit > best_merit {
                (best, best_merit) = (Some(Bin { kind, load }), merit);
            }
            trials += 1;
        }
        best
    }
}
