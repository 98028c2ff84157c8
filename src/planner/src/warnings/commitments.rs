//! Commitments that do not do what their author expects.

use std::collections::BTreeSet;

use mullion_model::{CapacityType, Coverage, Offering, Pool, Shape, Snapshot, Warning, names};

/// Those of the [`workload_warnings`](crate::workload_warnings) that are about Commitments.
pub fn commitment_warnings(snapshot: &Snapshot) -> Vec<Warning> {
    let warning = |name: &str, code, message| Warning::new(format!("Commitment/{name}"), code, message);
    let mut warnings = Vec::new();
    for commitment in &snapshot.commitments {
        if let Some(problem) = &commitment.problem {
            warnings.push(warning(&commitment.name, "CommitmentUnusable", format!("it is not counted on: {problem}")));
        } else if let Some(ends) = commitment.ends.filter(|_| !commitment.is_in_force(snapshot.now)) {
            let message = format!("it ended at {ends}, so its nodes cost their list price; renew it or delete it");
            warnings.push(warning(&commitment.name, "CommitmentEnded", message));
        }
    }
    let coverage = Coverage::of(snapshot);
    let groups = groups(snapshot, &coverage);
    for (id, commitment) in coverage.commitments().iter().enumerate() {
        let mut own = groups.iter().filter(|(group, _)| group.contains(&id)).peekable();
        // A pool that is not ready may have no shapes yet.
        if own.peek().is_none() && snapshot.pools.iter().all(|it| it.not_ready.is_none() || !it.shapes.is_empty()) {
            let rules = if commitment.requirements.is_empty() {
                String::new()
            } else {
                format!(" with {}", commitment.requirements)
            };
            let message =
                format!("no Provisioner can launch an on-demand node{rules}, and none is running, so it goes unused");
            warnings.push(warning(&commitment.name, "CommitmentMatchesNothing", message));
        } else if let Some((group, example)) = own.find(|(group, _)| group[0] != id) {
            let first = &coverage.commitments()[group[0]].name;
            let message = format!(
                "Commitment {first} also applies to {example} nodes, and is used first. The two add up, so if both \
                 stand for the same purchase, delete one"
            );
            warnings.push(warning(&commitment.name, "CommitmentsOverlap", message));
        }
    }
    warnings
}

/// Each set of commitments that apply to one node or offering together, with that one's type.
fn groups(snapshot: &Snapshot, coverage: &Coverage) -> BTreeSet<(Vec<usize>, String)> {
    let mut groups = BTreeSet::new();
    if coverage.commitments().is_empty() {
        return groups;
    }
    for node in &snapshot.nodes {
        groups.insert((
            coverage.of_node(node).commitments,
            node.labels.get(names::INSTANCE_TYPE).cloned().unwrap_or_default(),
        ));
    }
    for (pool, shape) in snapshot.pools.iter().flat_map(|pool| pool.shapes.iter().map(move |shape| (pool, shape))) {
        for offering in shape.offerings.iter().filter(|offering| can_launch(pool, shape, offering)) {
            let usage =
                coverage.usage(|key| pool.label(shape, offering, key), shape.instance_type.vcpus, offering.price);
            groups.insert((usage.commitments, shape.instance_type.name.clone()));
        }
    }
    groups
}

fn can_launch(pool: &Pool, shape: &Shape, offering: &Offering) -> bool {
    let mut rules = pool.requirements.iter().filter(|rule| names::is_well_known(&rule.key));
    let is_reserved =
        || pool.reservations.iter().any(|it| it.zone == offering.zone && pool.fits_reservation(shape, it));
    offering.capacity_type == CapacityType::OnDemand
        && pool.subnets.iter().any(|subnet| subnet.zone.name == offering.zone)
        && (rules.all(|rule| rule.operator.allows(pool.label(shape, offering, &rule.key).as_deref())) || is_reserved())
}
