//! Filling one bin with as much value as it will hold.

use super::{
    Load,
    problem::{Company, Lanes, Problem, dot, may_fit},
};
use crate::vector::Vector;

/// The most exchanges of one piece for a more valuable one.
const EXCHANGES: usize = 2;
/// Only the pieces added last are exchanged.
const EXCHANGEABLE: usize = 4;
/// Even a resource that costs nothing weighs this much, so that it is not squandered.
const LEAST_SHARE: f32 = 0.02;

/// A piece that is still to be packed.
#[derive(Clone, Copy)]
pub(super) struct Stock {
    pub lanes: Lanes,
    pub value: f32,
    /// Its value, raised if it will be hard to place later.
    pub appeal: f32,
    pub piece: u32,
    pub left: u32,
}

struct Filling<'f, 'p> {
    problem: &'f Problem<'p>,
    stock: Vec<Stock>,
    /// The weight of each resource in the empty bin.
    shares: Lanes,
    capacity: Lanes,
    room: Vector,
    company: Company,
    /// Positions in `stock`, with counts, in the order added.
    taken: Vec<(usize, u32)>,
}

/// Fills a bin of one kind from the stock, starting with one `seed` piece if given.
pub(super) fn fill(problem: &Problem, kind: usize, rates: &Lanes, stock: &[Stock], seed: Option<usize>) -> Load {
    let (capacity, families) = (problem.rooms[kind], problem.kinds[kind].families);
    let stock = stock
        .iter()
        .filter(|it| may_fit(&it.lanes, &capacity) && problem.pieces[it.piece as usize].family & families != 0);
    let worth = dot(rates, &capacity).max(1e-3);
    let mut filling = Filling {
        problem,
        stock: stock.copied().collect(),
        shares: std::array::from_fn(|lane| rates[lane] * capacity[lane] / worth + LEAST_SHARE),
        capacity,
        room: problem.kinds[kind].room.clone(),
        company: Company::new(problem),
        taken: Vec::new(),
    };
    if let Some(position) = filling.stock.iter().position(|it| Some(it.piece as usize) == seed) {
        filling.take(position, 1);
    }
    filling.top_up();
    for _ in 0..EXCHANGES {
        if !filling.exchange() {
            break;
        }
        filling.top_up();
    }
    let mut load: Load =
        filling.taken.iter().map(|(position, count)| (filling.stock[*position].piece as usize, *count)).collect();
    load.sort_unstable();
    load.chunk_by(|a, b| a.0 == b.0)
        .map(|run| (run[0].0, run.iter().map(|it| it.1).sum()))
        .filter(|it| it.1 > 0)
        .collect()
}

impl Filling<'_, '_> {
    fn allowance(&self, position: usize) -> u32 {
        let piece = &self.problem.pieces[self.stock[position].piece as usize];
        self.company.allowance(piece).min(self.stock[position].left)
    }

    fn take(&mut self, position: usize, count: u32) {
        let piece = &self.problem.pieces[self.stock[position].piece as usize];
        self.room.add(piece.need, -i64::from(count));
        self.company.add(piece, count);
        self.stock[position].left -= count;
        self.taken.push((position, count));
    }

    /// Adds the piece with most appeal for the room that it takes, until none fits. A resource weighs more as it
    /// runs out, so that all run out together.
    fn top_up(&mut self) {
        let room = self.problem.lanes(&self.room);
        let fitting = self.stock.iter().enumerate().filter(|(_, it)| it.left > 0 && may_fit(&it.lanes, &room));
        let mut open: Vec<(Lanes, f32, u32)> =
            fitting.map(|(position, it)| (it.lanes, it.appeal, position as u32)).collect();
        self.problem.spend(self.stock.len());
        loop {
            let room = self.problem.lanes(&self.room);
            let weights: Lanes = std::array::from_fn(|lane| {
                let left = room[lane].max(1.0) / self.capacity[lane].max(1.0);
                self.shares[lane] / (room[lane].max(1.0) * left)
            });
            let (mut best, mut best_appeal, mut best_weight) = (usize::MAX, 0.0, 1.0);
            for (index, (lanes, appeal, _)) in open.iter().enumerate() {
                let weight = dot(&weights, lanes);
                if appeal * best_weight > best_appeal * weight && may_fit(lanes, &room) {
                    (best, best_appeal, best_weight) = (index, *appeal, weight);
                }
            }
            self.problem.spend(open.len() + 30);
            let Some(&(_, _, position)) = open.get(best) else { return };
            let position = position as usize;
            let fits = self.problem.pieces[self.stock[position].piece as usize].need.times_in(&self.room);
            let count = self.allowance(position).min(fits.min(1).max(fits / 4));
            if count > 0 {
                self.take(position, count);
            }
            if count == 0 && fits > 0 {
                // What shuts this piece out may shut out most, and finding each in turn would take a pass for each.
                open.retain(|(_, _, position)| self.allowance(*position as usize) > 0);
            } else if count == 0 || self.allowance(position) == 0 {
                open.swap_remove(best);
            }
        }
    }

    /// Makes the best exchange of one piece for another that uses more of the room.
    fn exchange(&mut self) -> bool {
        let (pieces, room) = (&self.problem.pieces, self.problem.lanes(&self.room));
        let mut best: Option<(usize, usize)> = None;
        let mut best_gain = 0.0;
        for (slot, &(position, count)) in self.taken.iter().enumerate().rev().take(EXCHANGEABLE) {
            let out = &self.stock[position];
            if count == 0 || !pieces[out.piece as usize].is_plain() {
                continue;
            }
            let freed: Lanes = std::array::from_fn(|lane| room[lane] + out.lanes[lane]);
            for (other, new) in self.stock.iter().enumerate() {
                if may_fit(&new.lanes, &freed) & (new.value > out.value * 1.001 + best_gain)
                    && self.allowance(other) > 0
                {
                    let mut room = self.room.clone();
                    room.add(pieces[out.piece as usize].need, 1);
                    if pieces[new.piece as usize].need.fits_in(&room) {
                        (best, best_gain) = (Some((slot, other)), new.value - out.value);
                    }
                }
            }
            self.problem.spend(self.stock.len());
        }
        let Some((slot, other)) = best else { return false };
        let out = &mut self.stock[self.taken[slot].0];
        self.taken[slot].1 -= 1;
        out.left += 1;
        self.room.add(pieces[out.piece as usize].need, 1);
        self.take(other, 1);
        true
    }
}
