//! Trying the removal of some nodes.

use std::collections::BTreeMap;

use mullion_model::{Assignment, Price, names};

use super::Pass;
use crate::{
    explain::{Steps, explain},
    index::{Index, Level, Rule, Test, waiver},
    output::assignments,
    pack::Effort,
    schedule::{Demand, Destinations, Scheduler, demands, ignore_preferences},
};

/// How many pods do without a preference: by class, and its [`waiver`].
type Waivers = BTreeMap<(usize, u32), usize>;

/// A removal that has been applied to the cluster. Undo to `checkpoint` to call it off.
pub(super) struct Move {
    pub checkpoint: usize,
    pub removed: Vec<usize>,
    pub launched: Vec<usize>,
    /// The existing hosts that take some of the pods.
    pub received: Vec<usize>,
    pub assigned: Vec<Assignment>,
    pub evictions: usize,
    /// What the removed nodes cost, and the launched ones, with disks and without what is prepaid.
    pub before: Price,
    pub after: Price,
    /// How much more the removed nodes cost at list prices.
    pub prepaid: Price,
    /// How much more than planned each launched node may come to cost through a fallback.
    pub leeway: Option<Price>,
    /// Those of `removed` that go in a later stage.
    pub later: Vec<usize>,
    /// Whether the launches wait until the removed nodes have gone.
    pub drains_first: bool,
}

impl Move {
    pub fn saving(&self) -> Price {
        self.before - self.after
    }

    pub fn evicts(&self, index: &Index, member: usize) -> bool {
        index.members[member].node.is_some_and(|node| self.removed.contains(&node))
    }

    /// The number of the stage in which a node goes, on average.
    pub fn mean_stage(&self) -> f64 {
        let stages = self.removed.len().div_ceil((self.removed.len() - self.later.len()).max(1));
        (1 + stages) as f64 / 2.0
    }
}

impl Pass<'_, '_, '_> {
    /// Removes nodes and places their pods again, on `destinations` or else on new nodes.
    ///
    /// Unlike a pending pod, a moved one keeps its preferences if a new node can meet them, or consolidation would
    /// undo what provisioning paid for. If one is left without a place, the cluster is as it was, and the error says
    /// why if it `explains`.
    pub(super) fn try_removing(
        &mut self,
        nodes: &[usize],
        effort: Effort,
        explains: bool,
    ) -> Result<Move, Option<String>> {
        let (index, checkpoint) = (self.cluster.index, self.cluster.checkpoint());
        let freed = nodes.iter().filter_map(|node| Some(self.attainable[index.targets.node_pools[*node]?].clone()));
        self.cluster.attainable = freed.reduce(|a, b| index.targets.or(&a, &b)).unwrap_or_else(|| index.usable.clone());
        let was_prepaid = self.cluster.prepaid();
        let forgone = self.forgone_preferences(nodes);
        let mut members: Vec<usize> =
            nodes.iter().flat_map(|node| self.cluster.retire(*node)).map(|seat| seat.member).collect();
        members.sort_unstable();
        let mut lingers = false;
        for &node in nodes {
            self.restraints.evicted_in_turns(node).for_each(|member| lingers |= self.cluster.linger(node, member));
        }
        let retired = self.cluster.checkpoint();
        let prepaid = was_prepaid - self.cluster.prepaid();
        let (moving, nowhere) = (demands(index, members.iter().copied()), Destinations::default());
        let launch = |scheduler: &mut Scheduler, mut waiting: Vec<Demand>| {
            let extras = waiting.iter_mut().flat_map(|demand| apply_waivers(index, demand, &forgone)).collect();
            let mut left = scheduler.launch_for(waiting);
            left.extend(scheduler.launch_for_extras(extras));
            left
        };
        let mut place = |hosts, all: &[Demand]| {
            self.cluster.undo(retired);
            let (mut scheduler, mut waiting) = (Scheduler::new(self.cluster, hosts, &self.kinds, effort), all.to_vec());
            scheduler.may_narrow_spreads = false;
            scheduler.with_actual_floors(|scheduler| scheduler.fill_existing(&mut waiting));
            let floors = scheduler.raised_floors(all);
            if waiting.is_empty() || floors.is_empty() {
                return (launch(&mut scheduler, waiting), scheduler.planned());
            }
            // The new nodes come before any pod moves, so they hold back the pods that go to other nodes too.
            scheduler.cluster.undo(retired);
            let left = scheduler.launch_evenly(floors, all.to_vec(), |scheduler, mut waiting| {
                scheduler.fill_existing(&mut waiting);
                launch(scheduler, waiting)
            });
            (left, scheduler.planned())
        };
        let (mut left, mut launched) = place(&self.destinations, &moving);
        // The pod that it must be with may have taken a gap that holds only one of them, or is out of its reach.
        let mut rules = left.iter().flat_map(|demand| demand.rules.local.iter().chain(&demand.rules.wide));
        if rules.any(|rule| rule.test == Test::Near) {
            (left, launched) = place(&nowhere, &moving);
        }
        // A node that has to go is not kept for a preference.
        if !left.is_empty() && effort == Effort::Thorough && moving.iter().any(|it| index.is_swayed(it.rules.class)) {
            (left, launched) = place(&self.destinations, &ignore_preferences(index, &moving, |_| true));
        }
        if let Some((class, &member)) =
            left.iter().find_map(|demand| Some((demand.rules.class, demand.members.last()?)))
        {
            let why = explains.then(|| {
                let why = self
                    .obstacles
                    .entry((class, lingers))
                    .or_insert_with(|| explain(self.cluster, class, &Steps::default()).1);
                let when = if lingers { " while a PodDisruptionBudget keeps others on the node" } else { "" };
                let pod = || format!("pod {}", index.members[member].pod.id());
                let who = if index.is_headroom(member) { "its headroom".into() } else { pod() };
                format!("{who} would have no place{when}: {why}")
            });
            self.cluster.undo(checkpoint);
            return Err(why);
        }

        let mut received = self.cluster.seated_since(checkpoint);
        received.retain(|host| self.cluster.offer(*host).is_none());
        let after = self.cost_of(&launched);
        Ok(Move {
            checkpoint,
            removed: nodes.to_vec(),
            assigned: assignments(self.cluster, received.iter().copied(), |member| {
                members.binary_search(&member).is_ok()
            }),
            evictions: members.iter().filter(|member| !index.is_headroom(**member)).count(),
            before: nodes.iter().map(|node| self.node(*node).list_cost()).sum::<Price>() - prepaid,
            after,
            prepaid,
            leeway: None,
            later: Vec::new(),
            drains_first: false,
            launched,
            received,
        })
    }

    /// What planned hosts add to the bill, disks included.
    pub(super) fn cost_of(&mut self, hosts: &[usize]) -> Price {
        let (offers, prepaid) = (&self.cluster.index.targets.offers, self.cluster.price_launches(hosts));
        let listed = hosts.iter().map(|host| Price::from_micros(offers.list[self.cluster.hosts[*host].target].cost));
        listed.sum::<Price>() - prepaid
    }

    /// Counts the pods that share these nodes against their wish as it is.
    fn forgone_preferences(&mut self, nodes: &[usize]) -> Waivers {
        let (index, mut counts) = (self.cluster.index, BTreeMap::new());
        let rules_of = |member: usize| index.rules(index.members[member].class, Level::default());
        for &node in nodes {
            let guests = self.cluster.guests(node).map(|seat| (seat.member, rules_of(seat.member)));
            let choosy: Vec<_> = guests.filter(|(_, rules)| rules.has_preferences && !rules.local.is_empty()).collect();
            let start = self.cluster.checkpoint();
            for (member, rules) in choosy {
                let before = self.cluster.checkpoint();
                self.cluster.lift(node, member);
                let waive = |level, rule: &Rule| level | waiver(index.class_of(member), rule.counter);
                let level = self.cluster.gate(&rules).broken_by_housemates(node).fold(0, waive);
                match level {
                    0 => self.cluster.undo(before),
                    _ => *counts.entry((rules.class, level)).or_default() += 1,
                }
            }
            self.cluster.undo(start);
        }
        counts
    }

    /// Why a move is a gamble: an image that runs on one Windows build may not start on another.
    pub(super) fn change_of_build(&self, chosen: &Move) -> Option<String> {
        let index = self.cluster.index;
        let builds = index.targets.column(names::WINDOWS_BUILD);
        chosen.launched.iter().chain(&chosen.received).find_map(|&host| {
            let build = &builds.values[builds.domain(self.cluster.hosts[host].target)?];
            let changes = |member: &usize| index.class_of(*member).traits.build.is_some_and(|own| own != build);
            let members = self.cluster.guests(host).map(|seat| seat.member);
            let member = members.filter(|member| chosen.evicts(index, *member)).find(changes)?;
            Some(format!("pod {} would move to another Windows build, {build}", index.members[member].pod.id()))
        })
    }
}

/// Leaves the demand its choosiest pods, and returns demands for the others.
fn apply_waivers(index: &Index, demand: &mut Demand, waivers: &Waivers) -> Vec<Demand> {
    let (class, mut extras) = (demand.rules.class, Vec::new());
    for (&(_, waived), &count) in waivers.range((class, 0)..(class + 1, 0)).rev() {
        let (rules, choosier) =
            (index.rules(class, Level { waived, ..demand.rules.level }), demand.members.len().saturating_sub(count));
        if choosier == 0 {
            demand.rules = rules;
            break;
        }
        extras.push(Demand { rules, members: demand.members.split_off(choosier) });
    }
    extras
}
