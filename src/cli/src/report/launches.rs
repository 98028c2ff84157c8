//! The table of nodes to launch. Nodes of one Provisioner, platform, type and capacity type share a row.

use std::collections::{BTreeMap, BTreeSet};

use mullion_amifamily::WindowsRelease;
use mullion_model::{PlannedNode, Platform, Price, Resources, names};

use super::text::{Grid, bound_by, cost, count, percent, sized};

const HEADER: [&str; 12] = [
    "PROVISIONER",
    "OS",
    "TYPE",
    "CAPACITY",
    "ZONES",
    "NODES",
    "PODS",
    "CPU",
    "MEMORY",
    "USD/HOUR",
    "USD/MONTH",
    "BOUND BY",
];

pub(super) fn grid(nodes: &[PlannedNode], region: &str) -> Grid {
    let mut rows = BTreeMap::<_, Vec<&PlannedNode>>::new();
    for node in nodes {
        let (instance_type, capacity_type) = kind(node);
        rows.entry((&node.provisioner, &node.platform, instance_type, capacity_type)).or_default().push(node);
    }
    let has_total = rows.len() > 1;
    let rows = rows.into_iter().map(|((provisioner, platform, instance_type, capacity_type), nodes)| {
        let zones: BTreeSet<&str> =
            nodes.iter().map(|node| node.zone.strip_prefix(region).unwrap_or(&node.zone)).collect();
        let zones = Vec::from_iter(zones).join(",");
        let names = [provisioner, &describe(platform), &instance_type, capacity_type, &zones];
        row(names, &nodes)
    });
    let total = has_total.then(|| row(["Total", "", "", "", ""], &nodes.iter().collect::<Vec<_>>()));
    Grid { header: HEADER.into(), figures: 5..HEADER.len() - 1, rows: rows.chain(total).collect() }
}

/// Its type, with its vCPUs if not all are active, and its capacity type as its label has it.
pub(super) fn kind(node: &PlannedNode) -> (String, &str) {
    let capacity_type = node.labels.get(names::CAPACITY_TYPE).map_or(node.capacity_type.as_str(), String::as_str);
    (sized(&node.instance_type, node.labels.get(names::ACTIVE_VCPUS)), capacity_type)
}

/// A sentence for each commitment and capacity reservation that pays for some of the nodes.
pub(super) fn prepaid(nodes: &[PlannedNode]) -> Vec<String> {
    let mut payers = BTreeMap::<_, (usize, Price)>::new();
    for node in nodes {
        let Some(payer) = &node.prepaid_by else { continue };
        let kind =
            if node.labels.contains_key(names::RESERVATION_ID) { "The capacity reservation" } else { "Commitment" };
        let (nodes, price) = payers.entry((kind, payer)).or_default();
        (*nodes, *price) = (*nodes + 1, *price + node.hourly_prepaid);
    }
    let sentence = |((kind, name), (nodes, price))| {
        format!("{kind} {name} pays for {}, at list prices {}.", count(nodes, "node"), cost(price))
    };
    payers.into_iter().map(sentence).collect()
}

fn row(names: [&str; 5], nodes: &[&PlannedNode]) -> Vec<String> {
    let (mut requested, mut allocatable) = (Resources::default(), Resources::default());
    for node in nodes {
        requested += &node.requested;
        allocatable += &node.allocatable;
    }
    let price: Price = nodes.iter().map(|node| node.hourly_price).sum();
    let figures = [
        nodes.len().to_string(),
        nodes.iter().map(|node| node.pods.len()).sum::<usize>().to_string(),
        percent(requested.cpu, allocatable.cpu),
        percent(requested.memory, allocatable.memory),
        format!("{price:.3}"),
        format!("{:.2}", price.monthly()),
        bound_by(nodes.iter().map(|node| node.bound_by.as_deref())),
    ];
    names.into_iter().map(str::to_owned).chain(figures).collect()
}

fn describe(platform: &Platform) -> String {
    let Some(build) = platform.windows_build.as_deref() else { return platform.os.as_str().to_owned() };
    match WindowsRelease::from_build(build) {
        Some(release) => format!("windows {}", release.year()),
        None => format!("windows {build}"),
    }
}
