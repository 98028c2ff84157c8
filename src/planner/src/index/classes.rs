//! Classes: pods that no rule can tell apart.

use std::borrow::Cow;

use mullion_model::{Pod, PodSpec, Snapshot};

use super::{
    counters::{Check, Counters, Stake, Test},
    roster::{Roster, Traits},
    selectors::Matcher,
    targets::Targets,
    volumes::Volumes,
};
use crate::{
    interner::Interner,
    vector::{Axes, Vector},
};

pub(crate) struct Class<'a> {
    pub spec: &'a PodSpec,
    pub traits: Traits<'a>,
    /// What one of them takes on a node of its own.
    pub need: Vector,
    /// The claims whose attachment they share with other pods of their node, each with its axis in `need`.
    pub attached_once: Vec<(&'a str, usize)>,
    /// The counters that count these pods, ascending.
    pub marks: Vec<usize>,
    /// Their own rules, and the anti-affinity of others that selects them.
    pub checks: Vec<Check>,
    /// How many pods it has.
    pub size: u32,
}

impl<'a> Class<'a> {
    /// Whether its pods are among those of one counter and not of the other.
    pub fn is_counted(&self, counter: usize, except: Option<usize>) -> bool {
        self.marks.contains(&counter) && except.is_none_or(|except| !self.marks.contains(&except))
    }

    /// What one of them takes on a node that has some of the shared volumes attached.
    pub fn need_beside(&self, mut is_attached: impl FnMut(&'a str) -> bool) -> Cow<'_, Vector> {
        let mut need = Cow::Borrowed(&self.need);
        for (_, axis) in self.attached_once.iter().filter(|(claim, _)| is_attached(claim)) {
            need.to_mut().add_to(*axis, -1);
        }
        need
    }
}

/// Merges the roster's cohorts into classes, and gives each member its class.
pub(crate) fn classify<'a>(
    snapshot: &'a Snapshot,
    roster: &mut Roster<'a>,
    targets: &Targets<'a>,
    axes: &Axes,
) -> (Vec<Class<'a>>, Counters<'a>) {
    let mut counters = Counters::default();
    let (mut stakes, mut stake_ids) = (Vec::new(), Interner::default());
    let mut stake_of = |(traits, pod): &(Traits, &'a Pod)| {
        // Only a spread depends on the pod's namespace: affinity terms name theirs.
        let namespace = if pod.spec.spreads.is_empty() { "" } else { &*pod.namespace };
        let shared = &roster.volumes.values[traits.volumes].shared;
        let id = stake_ids.id((traits.spec, namespace, traits.active, shared));
        if id == stakes.len() {
            let mut stake = counters.stake(targets, &pod.spec, namespace, traits.active);
            shared.iter().for_each(|volume| counters.share(targets, volume, traits.active, &mut stake));
            stakes.push(stake);
        }
        id
    };
    let cohort_stakes: Vec<usize> = roster.cohorts.iter().map(&mut stake_of).collect();

    let matcher = Matcher::new(&counters.selectors, &snapshot.namespaces);
    let mut keys = Interner::default();
    let cohorts = roster.cohorts.iter().zip(cohort_stakes);
    let class_of: Vec<_> =
        cohorts.map(|((traits, pod), stake)| keys.id((*traits, stake, matcher.selecting(pod)))).collect();
    roster.members.iter_mut().for_each(|member| member.class = class_of[member.class]);

    let when_selected = counters.by_selector();
    let class = |(traits, stake, selectors): (Traits<'a>, usize, Vec<usize>)| {
        let Stake { mut checks, mut marks, .. } = stakes[stake].clone();
        for &selector in &selectors {
            marks.extend(&when_selected[selector].marks);
            // A DaemonSet's pod is not placed, but it comes into a zone with every new node.
            let matters = |check: &&Check| traits.active || counters.list[check.counter].column.is_some();
            checks.extend(when_selected[selector].checks.iter().filter(matters));
        }
        for &(counter, except) in selectors.iter().flat_map(|selector| &when_selected[*selector].exceptions) {
            checks.iter_mut().filter(|check| check.counter == counter).for_each(|check| check.except = Some(except));
        }
        marks.retain(|counter| !traits.terminating || counters.list[*counter].scope.is_none());
        marks.sort_unstable();
        marks.dedup();
        let spec = roster.specs.values[traits.spec];
        let Volumes { drivers, attached_once, .. } = &roster.volumes.values[traits.volumes];
        let need = axes.project(&spec.requests, |driver| drivers.iter().filter(|it| **it == driver).count() as i64);
        let attached_once = attached_once.iter().filter_map(|(claim, driver)| Some((*claim, axes.of_driver(driver)?)));
        Class { spec, traits, need, attached_once: attached_once.collect(), marks, checks, size: 0 }
    };
    let mut classes: Vec<_> = keys.values.into_iter().map(class).collect();
    roster.members.iter().for_each(|member| classes[member.class].size += 1);
    for is_preferred in [true, false] {
        let checks =
            classes.iter().flat_map(|class| &class.checks).filter(|it| it.is_stated_preference() == is_preferred);
        checks.for_each(|check| counters.list[check.counter].is_for_preferences = is_preferred);
    }
    for check in classes.iter().flat_map(|class| &class.checks).filter(|check| check.test == Test::Near) {
        counters.list[check.counter].is_sought = counters.list[check.counter].column.is_none();
    }
    (classes, counters)
}
