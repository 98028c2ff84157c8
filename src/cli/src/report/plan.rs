//! A plan as a table.

use std::collections::BTreeSet;

use mullion_model::{Disruption, Market, Plan, Price, Snapshot, names};

use super::text::{EXAMPLES, Page, cost, count, gain, keeps_a_node, price_note, some};
use super::{Fleet, WarmPools, launches};
use crate::output::{GOOD, HEADING};

pub fn plan(plan: &Plan, snapshot: &Snapshot, fleet: Option<&Fleet>, market: &Market) -> String {
    let mut page = Page::default();
    fleet.inspect(|fleet| fleet.write(&mut page));
    launches(&mut page, plan, &market.region);
    moves(&mut page, &plan.disruptions, snapshot);
    WarmPools::new(snapshot, plan).write(&mut page);
    page.unplaced(&plan.unplaced);
    page.warnings("Nodes that stay", plan.warnings.iter().filter(|warning| keeps_a_node(warning)));
    page.warnings("Warnings", plan.warnings.iter().filter(|warning| !keeps_a_node(warning)));
    page.note(&price_note(market));
    page.0
}

fn launches(page: &mut Page, plan: &Plan, region: &str) {
    let pods = plan.nodes.iter().map(|node| node.pods.len()).sum();
    if plan.nodes.is_empty() {
        page.section(HEADING, "No node to launch");
    } else {
        let (nodes, pods) = (count(plan.nodes.len(), "node"), count(pods, "pod"));
        page.section(GOOD, &format!("Launch {nodes} in {region} for {pods}: {}", cost(plan.hourly_price)));
        page.grid(launches::grid(&plan.nodes, region));
        launches::prepaid(&plan.nodes).iter().for_each(|sentence| page.line(2, sentence));
        page.line(2, &format!("Their disks add {}.", cost(plan.nodes.iter().map(|node| node.hourly_disk_price).sum())));
    }
    let headroom: u32 = plan.nodes.iter().map(|node| node.headroom).sum();
    if headroom > 0 {
        page.line(2, &format!("They keep headroom for {}.", count(headroom as usize, "pod")));
    }
    if !plan.assigned.is_empty() {
        page.line(2, &format!("The present nodes have room for {}.", count(plan.assigned.len(), "pod")));
    }
}

fn moves(page: &mut Page, moves: &[Disruption], snapshot: &Snapshot) {
    if moves.is_empty() {
        return;
    }
    let saving: Price = moves.iter().map(|it| it.hourly_saving).sum();
    page.section(GOOD, &format!("Make {}: {}", count(moves.len(), "move"), gain(saving)));
    for step in moves {
        page.line(2, &describe(step));
        page.line(4, &step.message);
    }
    let removed: BTreeSet<&str> = moves.iter().flat_map(|it| &it.remove).map(String::as_str).collect();
    let foreign = snapshot.nodes.iter().filter(|node| !node.labels.contains_key(names::PROVISIONER) && !node.marked);
    if foreign.into_iter().any(|node| removed.contains(&*node.name)) {
        page.line(2, "Moves of Karpenter's nodes are hypothetical: Mullion removes only the nodes that it launched.");
    }
}

pub(super) fn describe(Disruption { reason, remove, launch, hourly_saving, .. }: &Disruption) -> String {
    let types = launch.iter().map(launches::kind).map(|(name, capacity_type)| format!("{name} ({capacity_type})"));
    let action = match launch.is_empty() {
        true => format!("remove {}", some(remove, EXAMPLES)),
        false => format!("replace {} with {}", some(remove, EXAMPLES), some(types, EXAMPLES)),
    };
    format!("{reason}: {action}; {}", gain(*hourly_saving))
}
