//! One batch of items with its kinds of bin, laid out for speed.

use std::{cell::Cell, sync::Arc};

use super::{Item, Kind, Load, Supply};
use crate::{interner::Interner, vector::Vector};

/// The search steers by the four scarcest resources. Fit is still checked on all.
pub(super) type Lanes = [f32; 4];

pub(super) fn dot(a: &Lanes, b: &Lanes) -> f32 {
    (a[0] * b[0] + a[2] * b[2]) + (a[1] * b[1] + a[3] * b[3])
}

/// Loosely, so that rounding never hides a piece that fits.
pub(super) fn may_fit(need: &Lanes, room: &Lanes) -> bool {
    (need[0] <= room[0]) & (need[1] <= room[1]) & (need[2] <= room[2]) & (need[3] <= room[3])
}

/// An item within a problem.
pub(super) struct Piece<'p> {
    pub original: usize,
    pub need: &'p Vector,
    pub lanes: Lanes,
    /// Its family's bit.
    pub family: u32,
    /// The share of kinds that do not take its family.
    pub choosiness: f32,
    pub marks: Vec<usize>,
    pub caps: Vec<(usize, u32)>,
    pub exclusions: Vec<(usize, usize)>,
}

impl Piece<'_> {
    pub fn is_plain(&self) -> bool {
        self.marks.is_empty() && !self.minds_company()
    }

    pub fn minds_company(&self) -> bool {
        !self.caps.is_empty() || !self.exclusions.is_empty()
    }
}

#[derive(Clone)]
pub(super) struct Bin {
    pub kind: usize,
    pub load: Load,
}

pub(super) struct Problem<'p> {
    pub pieces: Vec<Piece<'p>>,
    pub demand: Load,
    pub kinds: Arc<[Kind]>,
    /// Each kind's room.
    pub rooms: Vec<Lanes>,
    pub counters: usize,
    axes: [Option<usize>; 4],
    /// Steps taken so far. Searches are bounded by this, never by time.
    work: Cell<u64>,
}

impl<'p> Problem<'p> {
    pub fn new(items: &'p [Item], batch: &Load, supply: &impl Supply) -> Self {
        let (mut families, mut counters, mut originals) =
            (Interner::default(), Interner::default(), Interner::default());
        for (id, _) in batch {
            families.id(items[*id].family);
            for (counter, _) in &items[*id].caps {
                counters.id(*counter);
            }
            for counter in items[*id].exclusions.iter().flat_map(|(all, except)| [*all, *except]) {
                counters.id(counter);
            }
        }
        let mut families = families.values;
        families.sort_unstable();
        let kinds = supply.kinds(&families);
        let axes = scarcest_axes(items, batch, &kinds);
        let lanes = |vector: &Vector| axes.map(|axis| axis.map_or(0.0, |axis| vector[axis] as f32));

        let refusing = |bit: usize| kinds.iter().filter(|kind| kind.families >> bit & 1 == 0).count() as f32;
        let choosiness: Vec<_> = (0..families.len()).map(|bit| refusing(bit) / kinds.len() as f32).collect();
        let (mut pieces, mut demand) = (Vec::new(), Load::new());
        for &(original, count) in batch {
            let item = &items[original];
            let family = 1 << families.partition_point(|family| *family < item.family);
            if !kinds.iter().any(|kind| kind.families & family != 0 && item.need.fits_in(&kind.room)) {
                continue;
            }
            let piece = originals.id(original);
            if piece == pieces.len() {
                let marks = item.marks.iter().filter_map(|counter| counters.get(counter)).collect();
                let caps = item.caps.iter().filter_map(|(counter, cap)| Some((counters.get(counter)?, *cap))).collect();
                let pair = |(all, except): &(usize, usize)| Some((counters.get(all)?, counters.get(except)?));
                pieces.push(Piece {
                    original,
                    need: &item.need,
                    lanes: lanes(&item.need),
                    family,
                    choosiness: choosiness[family.trailing_zeros() as usize],
                    marks,
                    caps,
                    exclusions: item.exclusions.iter().filter_map(pair).collect(),
                });
                demand.push((piece, 0));
            }
            demand[piece].1 += count;
        }
        let rooms = kinds.iter().map(|kind| lanes(&kind.room)).collect();
        Self { pieces, demand, kinds, rooms, counters: counters.values.len(), axes, work: Cell::new(0) }
    }

    pub fn lanes(&self, vector: &Vector) -> Lanes {
        self.axes.map(|axis| axis.map_or(0.0, |axis| vector[axis] as f32))
    }

    pub fn spend(&self, steps: usize) {
        self.work.set(self.work.get() + steps as u64);
    }

    pub fn spent(&self) -> u64 {
        self.work.get()
    }

    /// A bin's load by the caller's item numbers.
    pub fn original(&self, bin: &Bin) -> Load {
        bin.load.iter().map(|(piece, count)| (self.pieces[*piece].original, *count)).collect()
    }

    pub fn takes(&self, kind: usize, piece: usize) -> bool {
        let (kind, piece) = (&self.kinds[kind], &self.pieces[piece]);
        kind.families & piece.family != 0 && piece.need.fits_in(&kind.room)
    }

    pub fn cost(&self, bins: &[Bin]) -> i64 {
        bins.iter().map(|bin| self.kinds[bin.kind].cost).sum()
    }

    /// The cheapest kind that holds a load, whose caps the caller has checked.
    pub fn cheapest(&self, load: &[(usize, u32)]) -> Option<usize> {
        self.cheapest_from(0, load)
    }

    /// The same, where no kind before `first` can hold it.
    fn cheapest_from(&self, first: usize, load: &[(usize, u32)]) -> Option<usize> {
        let (mut need, mut families) = (Vector::zero(self.kinds.first()?.room.len()), 0);
        for (piece, count) in load {
            need.add(self.pieces[*piece].need, (*count).into());
            families |= self.pieces[*piece].family;
        }
        self.spend(4 * load.len() + self.kinds.len());
        let lanes = self.lanes(&need);
        let mut kinds = self.kinds[first..].iter().zip(&self.rooms[first..]);
        let holds = |(kind, room): (&Kind, &Lanes)| {
            may_fit(&lanes, room) && kind.families & families == families && need.fits_in(&kind.room)
        };
        Some(first + kinds.position(holds)?)
    }

    /// The cheapest kind, from `first` on, that holds a load within its caps.
    pub fn kind_for(&self, first: usize, load: &[(usize, u32)]) -> Option<usize> {
        let kind = self.cheapest_from(first, load)?;
        let mut company = Company::new(self);
        let mut join = |(piece, count): &(usize, u32)| {
            let allowed = *count <= company.allowance(&self.pieces[*piece]);
            company.add(&self.pieces[*piece], *count);
            allowed
        };
        load.iter().all(&mut join).then_some(kind)
    }

    /// The share of a bin's fullest resource that is in use.
    pub fn fullness(&self, bin: &Bin) -> f32 {
        let used = |lane: usize| {
            bin.load.iter().map(|(piece, count)| self.pieces[*piece].lanes[lane] * *count as f32).sum::<f32>()
        };
        (0..4).map(|lane| used(lane) / self.rooms[bin.kind][lane].max(1.0)).fold(0.0, f32::max)
    }
}

fn scarcest_axes(items: &[Item], batch: &Load, kinds: &[Kind]) -> [Option<usize>; 4] {
    let pressure = |axis: usize| {
        let need: f64 = batch.iter().map(|(item, count)| items[*item].need[axis] as f64 * f64::from(*count)).sum();
        need / kinds.iter().map(|kind| kind.room[axis]).max().unwrap_or(0).max(1) as f64
    };
    let mut axes: Vec<_> =
        (0..kinds.first().map_or(0, |kind| kind.room.len())).map(|axis| (pressure(axis), axis)).collect();
    axes.retain(|(pressure, _)| *pressure > 0.0);
    axes.sort_by(|a, b| b.0.total_cmp(&a.0));
    std::array::from_fn(|lane| axes.get(lane).map(|(_, axis)| *axis))
}

/// The counters of one bin.
pub(super) struct Company {
    /// For each counter, its total and the lowest cap on it.
    counters: Vec<(u32, u32)>,
}

impl Company {
    pub fn new(problem: &Problem) -> Self {
        Self { counters: vec![(0, u32::MAX); problem.counters] }
    }

    /// How many more of a piece may join.
    pub fn allowance(&self, piece: &Piece) -> u32 {
        let by_others = piece.marks.iter().map(|mark| self.counters[*mark].1.saturating_sub(self.counters[*mark].0));
        let by_own = piece.caps.iter().map(|(counter, cap)| match cap.checked_sub(self.counters[*counter].0) {
            Some(left) if piece.marks.contains(counter) => left,
            Some(_) => u32::MAX,
            None => 0,
        });
        let by_exclusions = piece.exclusions.iter().map(|(all, except)| {
            let repels_itself = piece.marks.contains(all) && !piece.marks.contains(except);
            match self.counters[*all].0 > self.counters[*except].0 {
                true => 0,
                false if repels_itself => 1,
                false => u32::MAX,
            }
        });
        by_others.chain(by_own).chain(by_exclusions).min().unwrap_or(u32::MAX)
    }

    pub fn add(&mut self, piece: &Piece, count: u32) {
        piece.marks.iter().for_each(|mark| self.counters[*mark].0 += count);
        piece.caps.iter().for_each(|(counter, cap)| self.counters[*counter].1 = self.counters[*counter].1.min(*cap));
    }
}
