//! The default plugins' scores. Each gives a node from 0 to 100, times its weight.

use mullion_model::{Effect, Os, PodSpec, Spread, names};
use rustc_hash::FxHashSet;

use super::census::{Census, Count, terms};
use super::filter::counts_for;
use crate::world::cloud::InstanceId;
use crate::world::nodes::{Node, Nodes};
use crate::world::template::Template;

const TOP: i64 = 100;
/// The keys and skews by which the pods of a ReplicaSet or StatefulSet are spread if they have no constraints.
const DEFAULT_SPREADS: [(&str, u32); 2] = [(names::HOSTNAME, 3), (names::ZONE, 5)];
/// Sizes of images in MiB: below the first a node gets no credit for having one, and at the second full credit.
const IMAGE_RANGE: (i64, i64) = (23, 1000);

type Feasible<'a> = [(InstanceId, &'a Node)];

/// Each node's total.
pub(super) fn all(template: &Template, feasible: &Feasible<'_>, census: &Census, nodes: &Nodes) -> Vec<i64> {
    let spec = &*template.model.spec;
    let each = |score: &dyn Fn(&Node) -> i64| feasible.iter().map(|(_, node)| score(node)).collect::<Vec<_>>();
    let plugins = [
        (3, by_most(each(&|node| unwelcome_taints(spec, node))).into_iter().map(|score| TOP - score).collect()),
        (2, by_most(each(&|node| preferences_met(spec, node)))),
        (2, spread(template, feasible, census, nodes)),
        (2, pod_affinity(template, feasible, census, nodes)),
        (1, each(&|node| least_allocated(template, node))),
        (1, each(&|node| balance(spec, node))),
        (1, each(&|node| image_locality(template, node, nodes))),
    ];
    let mut totals = vec![0; feasible.len()];
    for (weight, scores) in plugins {
        totals.iter_mut().zip(scores).for_each(|(total, score)| *total += weight * score);
    }
    totals
}

/// Scales scores so that the highest is 100.
fn by_most(scores: Vec<i64>) -> Vec<i64> {
    let most = scores.iter().copied().max().unwrap_or(0).max(1);
    scores.into_iter().map(|score| TOP * score / most).collect()
}

fn unwelcome_taints(spec: &PodSpec, node: &Node) -> i64 {
    let soft = node.model.taints.iter().filter(|taint| taint.effect == Effect::PreferNoSchedule);
    soft.filter(|taint| !taint.is_tolerated_by(&spec.tolerations)).count() as i64
}

fn preferences_met(spec: &PodSpec, node: &Node) -> i64 {
    let met = spec.preferences.iter().filter(|preference| preference.requirements.matches(&node.model.labels));
    met.map(|preference| i64::from(preference.weight)).sum()
}

/// The shares of the node's CPU and memory that these amounts are.
fn shares(amounts: [i64; 2], node: &Node) -> [f64; 2] {
    let have = [node.model.allocatable.cpu, node.model.allocatable.memory];
    [0, 1].map(|index| (amounts[index] as f64 / have[index].max(1) as f64).min(1.0))
}

fn least_allocated(template: &Template, node: &Node) -> i64 {
    let used = shares([0, 1].map(|index| node.scored[index].saturating_add(template.scored[index])), node);
    used.map(|share| ((1.0 - share) * TOP as f64) as i64).iter().sum::<i64>() / 2
}

fn balance(spec: &PodSpec, node: &Node) -> i64 {
    let (used, more) = (&node.requested, &spec.requests);
    if (more.cpu, more.memory) == (0, 0) {
        return 0;
    }
    let [cpu, memory] = shares([used.cpu + more.cpu, used.memory + more.memory], node);
    ((1.0 - (cpu - memory).abs() / 2.0) * TOP as f64) as i64
}

/// An image counts for more the larger it is, and the more nodes have it. Manifests give no sizes, so these are typical.
fn image_locality(template: &Template, node: &Node, nodes: &Nodes) -> i64 {
    let size = if node.os == Os::Windows { 5000 } else { 200 };
    let present = template.images.iter().filter(|image| node.images.contains(*image));
    let sum: i64 = present.map(|image| size * nodes.holders(image) as i64 / nodes.all.len() as i64).sum();
    let (least, most) = (IMAGE_RANGE.0, IMAGE_RANGE.1 * template.images.len().max(1) as i64);
    TOP * (sum.clamp(least, most) - least) / (most - least)
}

/// Favours the domains that have the fewest like pods.
fn spread(template: &Template, feasible: &Feasible<'_>, census: &Census, nodes: &Nodes) -> Vec<i64> {
    let (spec, owner) = (&*template.model.spec, template.model.owner.as_deref().unwrap_or_default());
    let written = spec.spreads.iter().zip(&census.entry(template).spreads).filter(|(spread, _)| !spread.required);
    let mut rules: Vec<(&str, u32, &[usize], Option<&Spread>)> =
        written.map(|(spread, counted)| (&spread.key[..], spread.max_skew, &counted[..], Some(spread))).collect();
    if spec.spreads.is_empty() && (owner.starts_with("Replica") || owner.starts_with("StatefulSet/")) {
        rules.extend(DEFAULT_SPREADS.map(|(key, skew)| (key, skew, census.siblings(template), None)));
    }
    // A node that lacks the key of a written constraint gets nothing.
    let has_keys = |node: &Node| rules.iter().all(|(key, .., written)| written.is_none() || node.domain(key).is_some());
    let mut crowding: Vec<_> = feasible.iter().map(|(_, node)| has_keys(node).then_some(0.0)).collect();
    for (key, skew, counted, written) in rules.iter().copied() {
        let counts = |node: &Node| written.is_none_or(|spread| has_keys(node) && counts_for(spread, spec, node));
        let domains =
            census.domains(counted, key, nodes, |node, count: Count| if counts(node) { count.active } else { 0 });
        let open: FxHashSet<_> = feasible.iter().filter_map(|(_, node)| node.domain(key)).collect();
        let weight = (open.len() as f64 + 2.0).ln();
        for ((_, node), crowding) in feasible.iter().zip(&mut crowding) {
            if let Some((domain, crowding)) = node.domain(key).zip(crowding.as_mut()) {
                *crowding += domains.get(domain).copied().unwrap_or(0) as f64 * weight + f64::from(skew) - 1.0;
            }
        }
    }
    let crowding: Vec<_> = crowding.into_iter().map(|sum: Option<f64>| sum.map(|sum| sum.round() as i64)).collect();
    let (least, most) = range(crowding.iter().flatten().copied());
    let score = |crowding: i64| if most == 0 { TOP } else { TOP * (most + least - crowding) / most };
    crowding.into_iter().map(|crowding| crowding.map_or(0, score)).collect()
}

/// Adds up the pod's own preferred terms, and the terms of running pods that select it.
fn pod_affinity(template: &Template, feasible: &Feasible<'_>, census: &Census, nodes: &Nodes) -> Vec<i64> {
    let entry = census.entry(template);
    let own = terms(&template.model.spec).zip(&entry.terms);
    let own = own.filter_map(|((term, sign), selected)| Some((term, sign * i64::from(term.weight?), &selected[..])));
    let theirs = entry.selected_by.iter().filter_map(|place| {
        let (term, sign) = census.term(*place)?;
        // A required affinity draws a little, and a required anti-affinity has been filtered by.
        let weight = term.weight.or((sign > 0).then_some(1))?;
        Some((term, sign * i64::from(weight), std::slice::from_ref(&place.0)))
    });
    let mut sums = vec![0; feasible.len()];
    for (term, weight, templates) in own.chain(theirs) {
        let domains = census.domains(templates, &term.key, nodes, |_, count| count.all);
        for ((_, node), sum) in feasible.iter().zip(&mut sums) {
            *sum += weight * node.domain(&term.key).and_then(|domain| domains.get(domain)).unwrap_or(&0);
        }
    }
    let (least, most) = range(sums.iter().copied());
    sums.into_iter().map(|sum| TOP * (sum - least) / (most - least).max(1)).collect()
}

fn range(scores: impl Iterator<Item = i64> + Clone) -> (i64, i64) {
    (scores.clone().min().unwrap_or(0), scores.max().unwrap_or(0))
}
