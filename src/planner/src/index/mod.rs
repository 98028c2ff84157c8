//! A snapshot compiled for planning. Nothing here changes while a plan is made; that is [`crate::cluster`].

mod allowance;
mod builds;
mod classes;
mod counters;
mod offers;
mod preferences;
mod prepaid;
mod rooms;
mod roster;
mod rules;
mod selectors;
mod spots;
mod targets;
mod variants;
mod volumes;

use std::{cell::OnceCell, rc::Rc};

use mullion_model::{PodSpec, Snapshot};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::{
    allowance::headroom_warnings,
    classes::Class,
    counters::{Counted, Counters, Test},
    preferences::{Level, waiver},
    prepaid::Prepaid,
    roster::{Member, Moving, StandIns},
    rules::{Rule, Rules, os_problem},
    spots::Spot,
    targets::{Column, Mask, Targets},
};
use self::{
    offers::Offers,
    preferences::Census,
    rooms::{Daemon, Rooms},
    roster::Roster,
    spots::Lookups,
    volumes::Volumes,
};
use crate::{interner::Memo, vector::Axes};

pub(crate) struct Index<'a> {
    pub snapshot: &'a Snapshot,
    pub targets: Targets<'a>,
    pub axes: Axes<'a>,
    /// In the order of [`Roster::members`].
    pub members: Vec<Member<'a>>,
    /// How many of the first members the plan may have to place.
    pub active: usize,
    pub classes: Vec<Class<'a>>,
    pub counters: Counters<'a>,
    pub daemons: Vec<Daemon<'a>>,
    pub rooms: Rooms,
    /// The offers that can be launched at present, limits and addresses apart.
    pub usable: Mask,
    pub volumes: Vec<Volumes<'a>>,
    pub node_ids: FxHashMap<&'a str, usize>,
    pub has_min_values: bool,
    /// `None` if every node costs its list price.
    pub prepaid: Option<Prepaid>,
    rules: Memo<(usize, Level), Rc<Rules>>,
    census: OnceCell<Census>,
    lookups: Lookups,
}

impl<'a> Index<'a> {
    pub fn new(snapshot: &'a Snapshot, stand_ins: &'a StandIns, moving: Moving) -> Self {
        let mut pools: Vec<_> = snapshot.pools.iter().map(|pool| &**pool).collect();
        pools.sort_by_key(|pool| (std::cmp::Reverse(pool.weight), &pool.name));
        let mut nodes: Vec<_> = snapshot.nodes.iter().map(|node| &**node).collect();
        nodes.sort_by_key(|node| &node.name);
        let mut roster = Roster::new(snapshot, stand_ins, &nodes, moving);

        // Active pods come first, so their specs and volumes have the lowest numbers.
        let active = || roster.cohorts.iter().map(|(traits, _)| traits).filter(|traits| traits.active);
        let specs: &[&PodSpec] = &roster.specs.values[..active().map(|traits| traits.spec + 1).max().unwrap_or(0)];
        let volumes = &roster.volumes.values[..active().map(|traits| traits.volumes + 1).max().unwrap_or(0)];
        let drivers = volumes.iter().flat_map(|volumes| &volumes.drivers).copied().collect();
        let axes = Axes::new(specs.iter().map(|&spec| &spec.requests), drivers);
        let targets = Targets::new(Offers::new(pools, snapshot.now, |pool| variants::variants(pool, specs)), nodes);

        let (classes, counters) = classes::classify(snapshot, &mut roster, &targets, &axes);
        let daemons = (roster.active..).zip(&stand_ins.daemons);
        let daemons: Vec<_> = daemons.map(|(member, pod)| Daemon::new(member, pod, &targets)).collect();
        let rooms = Rooms::new(&targets, &daemons, &axes);
        let offers = &targets.offers;
        let usable = targets.mask(|offer| {
            rooms.viable.contains(offer) && offers.pool(offer).not_ready.is_none() && offers.set_aside(offer).is_none()
        });
        Self {
            prepaid: Prepaid::new(snapshot, &targets),
            snapshot,
            targets,
            axes,
            members: roster.members,
            active: roster.active,
            classes,
            counters,
            daemons,
            rooms,
            usable,
            volumes: roster.volumes.values,
            node_ids: roster.node_ids,
            has_min_values: snapshot.pools.iter().any(|pool| !pool.min_values.is_empty()),
            rules: Memo::default(),
            census: OnceCell::new(),
            lookups: Lookups::default(),
        }
    }

    pub fn class_of(&self, member: usize) -> &Class<'a> {
        &self.classes[self.members[member].class]
    }

    pub fn is_headroom(&self, member: usize) -> bool {
        self.class_of(member).traits.headroom_of.is_some()
    }

    /// The `seeds`, and those of some classes that are tied to them by a chain of rules on other pods.
    pub fn related(&self, seeds: impl Iterator<Item = usize>, among: impl Iterator<Item = usize>) -> FxHashSet<usize> {
        let counters = |class: usize| {
            let Class { marks, checks, .. } = &self.classes[class];
            checks.iter().map(|check| check.counter).chain(marks.iter().copied())
        };
        let mut by_counter: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
        among.for_each(|class| counters(class).for_each(|counter| by_counter.entry(counter).or_default().push(class)));
        let (mut found, mut next) = (FxHashSet::default(), Vec::from_iter(seeds));
        while let Some(class) = next.pop() {
            if found.insert(class) {
                next.extend(counters(class).filter_map(|counter| by_counter.remove(&counter)).flatten());
            }
        }
        found
    }

    /// Where each DaemonSet lands whose pods the counter counts.
    pub fn daemons_counted_by(&self, counter: usize, except: Option<usize>) -> impl Iterator<Item = &Mask> {
        let counted =
            self.daemons.iter().filter(move |daemon| self.class_of(daemon.member).is_counted(counter, except));
        counted.map(|daemon| &daemon.lands_on)
    }
}
