//! The present fleet against the fresh one: by pool and OS, node by node, and where the difference comes from.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mullion_model::cost::{self, Charge};
use mullion_model::{Market, Node, Operator, Plan, Pool, Price, Requirement, Resources, Shape, Snapshot, names};
use serde::Serialize;

use super::text::{Grid, bound_by, gain, percent, sized};

/// The pools' running pods, packed from nothing in two ways.
pub struct Repacked {
    pub(super) fresh: Plan,
    /// On only the types and capacity types that each pool has now.
    on_present_types: Plan,
}

impl Repacked {
    pub fn new(snapshot: &Snapshot) -> Self {
        let pools = snapshot.pools.iter().map(|pool| Arc::new(with_present_types(pool, snapshot)));
        let narrowed = Snapshot { pools: pools.collect(), ..snapshot.clone() };
        std::thread::scope(|scope| {
            let other = scope.spawn(|| mullion_planner::repack(&narrowed));
            let fresh = mullion_planner::repack(snapshot);
            Self { fresh, on_present_types: other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) }
        })
    }
}

fn with_present_types(pool: &Pool, snapshot: &Snapshot) -> Pool {
    let nodes = || snapshot.nodes.iter().filter(|node| node.pool.as_ref() == Some(&pool.name));
    let kinds = BTreeSet::from_iter(nodes().filter_map(|node| {
        let active = node.labels.get(names::ACTIVE_VCPUS).and_then(|vcpus| vcpus.parse::<u32>().ok());
        Some((node.labels.get(names::INSTANCE_TYPE)?.as_str(), active, node.capacity_type()))
    }));
    let narrowed = |shape: &Shape| {
        let is_present =
            |capacity_type| kinds.contains(&(&*shape.instance_type.name, pool.active_vcpus(shape), capacity_type));
        let offerings = Vec::from_iter(shape.offerings.iter().filter(|it| is_present(it.capacity_type)).cloned());
        (!offerings.is_empty()).then(|| Shape { offerings: offerings.into(), ..shape.clone() })
    };
    let is_reserved = nodes().any(|node| node.labels.contains_key(names::RESERVATION_ID));
    let unreserved = (!is_reserved).then(|| Requirement::new(names::RESERVATION_ID, Operator::DoesNotExist));
    Pool {
        shapes: pool.shapes.iter().filter_map(narrowed).collect(),
        requirements: pool.requirements.iter().cloned().chain(unreserved).collect(),
        min_values: BTreeMap::new(),
        ..pool.clone()
    }
}

/// Prices here include the disks, and leave out what is prepaid.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Breakdown {
    pub by_pool: Vec<Comparison>,
    /// `None` if the fresh fleet leaves pods out, or the two are not priced alike.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub saving: Option<Saving>,
    present_nodes: Vec<Listed>,
    fresh_nodes: Vec<Listed>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Comparison {
    pub provisioner: String,
    pub os: &'static str,
    nodes: usize,
    pub hourly_price: Price,
    fresh_nodes: usize,
    pub fresh_hourly_price: Price,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Saving {
    pub hourly: Price,
    /// What a fresh packing saves on the types that each pool has now. `None` if those cannot hold the pods.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_packing: Option<Price>,
    /// The rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_other_types: Option<Price>,
}

/// One node of either fleet.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    /// A fresh node has none.
    #[serde(skip_serializing_if = "str::is_empty")]
    name: Arc<str>,
    provisioner: String,
    os: &'static str,
    instance_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    active_vcpus: Option<u32>,
    capacity_type: String,
    zone: String,
    hourly_price: Price,
    /// The resource that is nearest to running out, and how much of it is requested.
    bound_by: Option<String>,
    bound_percent: Option<i64>,
    #[serde(skip)]
    use_of: [[i64; 2]; 2],
}

impl Listed {
    fn new(node: &Node, charge: Charge, requested: &Resources) -> Self {
        let (label, room) = (|key| node.labels.get(key).cloned(), &node.allocatable);
        let bound_by = requested.scarcest_in(room);
        Self {
            name: node.name.clone(),
            provisioner: node.pool.clone().unwrap_or_default(),
            os: node.os().as_str(),
            instance_type: label(names::INSTANCE_TYPE).unwrap_or_default(),
            active_vcpus: label(names::ACTIVE_VCPUS).and_then(|vcpus| vcpus.parse().ok()),
            capacity_type: label(names::CAPACITY_TYPE).unwrap_or_else(|| node.capacity_type().as_str().to_owned()),
            zone: label(names::ZONE).unwrap_or_default(),
            hourly_price: charge.price(),
            bound_percent: bound_by
                .map(|name| (100.0 * requested.get(name) as f64 / room.get(name) as f64).round() as i64),
            bound_by: bound_by.map(str::to_owned),
            use_of: [[requested.cpu, room.cpu], [requested.memory, room.memory]],
        }
    }
}

/// A plan's nodes, priced as they would be beside the nodes of no pool.
fn priced(plan: &Plan, snapshot: &Snapshot, market: &Market) -> Vec<Listed> {
    let others = snapshot.nodes.iter().filter(|node| node.pool.is_none()).cloned();
    let planned = plan.nodes.iter().map(|node| Arc::new(node.to_node("")));
    let (pools, commitments) = (snapshot.pools.clone(), snapshot.commitments.clone());
    let fleet = Snapshot {
        now: snapshot.now,
        nodes: planned.chain(others).collect(),
        pools,
        commitments,
        ..Snapshot::default()
    };
    // Having no names, the planned nodes keep their order.
    let nodes = cost::of_nodes(&fleet, market).into_iter().filter(|(node, _)| node.pool.is_some());
    nodes.zip(&plan.nodes).map(|((node, charge), planned)| Listed::new(node, charge, &planned.requested)).collect()
}

fn total(nodes: &[Listed]) -> Price {
    nodes.iter().map(|node| node.hourly_price).sum()
}

impl Breakdown {
    pub fn new(
        snapshot: &Snapshot,
        market: &Market,
        nodes: &[(&Node, Charge)],
        repacked: &Repacked,
        is_comparable: bool,
    ) -> Self {
        let mut requested = BTreeMap::<&str, Resources>::new();
        for pod in &snapshot.pods {
            pod.node.iter().for_each(|node| *requested.entry(node).or_default() += &pod.spec.requests);
        }
        let listed = |(node, charge): &(&Node, Charge)| {
            Listed::new(node, *charge, &requested.remove(&*node.name).unwrap_or_default())
        };
        let present_nodes = Vec::from_iter(nodes.iter().filter(|(node, _)| node.pool.is_some()).map(listed));
        let Repacked { fresh, on_present_types } = repacked;
        let fresh_nodes = priced(fresh, snapshot, market);

        let mut by_pool = BTreeMap::new();
        for (node, is_fresh) in
            present_nodes.iter().map(|it| (it, false)).chain(fresh_nodes.iter().map(|it| (it, true)))
        {
            let new = || Comparison { provisioner: node.provisioner.clone(), os: node.os, ..Comparison::default() };
            let row = by_pool.entry((&node.provisioner, node.os)).or_insert_with(new);
            let (nodes, price) = if is_fresh {
                (&mut row.fresh_nodes, &mut row.fresh_hourly_price)
            } else {
                (&mut row.nodes, &mut row.hourly_price)
            };
            (*nodes, *price) = (*nodes + 1, *price + node.hourly_price);
        }
        let hourly = total(&present_nodes) - total(&fresh_nodes);
        let saved = || total(&present_nodes) - total(&priced(on_present_types, snapshot, market));
        let from_packing = on_present_types.unplaced.is_empty().then(saved);
        let saving = Saving { hourly, from_packing, from_other_types: from_packing.map(|packing| hourly - packing) };
        let saving = (is_comparable && fresh.unplaced.is_empty()).then_some(saving);
        Self { by_pool: by_pool.into_values().collect(), saving, present_nodes, fresh_nodes }
    }

    pub fn fresh_price(&self) -> Price {
        total(&self.fresh_nodes)
    }

    /// Where the saving comes from, in sentences.
    pub fn causes(&self) -> Vec<String> {
        let Some(saving) = self.saving.as_ref().filter(|saving| saving.hourly != Price::ZERO) else {
            return Vec::new();
        };
        let causes =
            [("Packing on the present types", saving.from_packing), ("Choosing other types", saving.from_other_types)];
        causes.into_iter().filter_map(|(cause, price)| Some(format!("{cause} {}", gain(price?)))).collect()
    }

    /// The tables, each with its title.
    pub fn grids(&self) -> Vec<(&'static str, Grid)> {
        let row = |it: &Comparison| {
            let (now, fresh) = (it.hourly_price.monthly(), it.fresh_hourly_price.monthly());
            let saving = self.saving.as_ref().map_or("-".into(), |_| percent((now - fresh).micros(), now.micros()));
            let figures =
                [it.nodes.to_string(), format!("{now:.2}"), it.fresh_nodes.to_string(), format!("{fresh:.2}"), saving];
            [it.provisioner.clone(), it.os.to_owned()].into_iter().chain(figures).collect()
        };
        let header = vec!["PROVISIONER", "OS", "NODES", "USD/MONTH", "FRESH NODES", "FRESH USD/MONTH", "SAVING"];
        let mut grids = vec![
            ("By pool, with disks", Grid { header, figures: 2..7, rows: self.by_pool.iter().map(row).collect() }),
            ("The present nodes", by_type(&self.present_nodes)),
            ("The fresh nodes", by_type(&self.fresh_nodes)),
        ];
        grids.retain(|(_, grid)| !grid.rows.is_empty());
        grids
    }
}

fn by_type(nodes: &[Listed]) -> Grid {
    let mut rows = BTreeMap::<_, Vec<&Listed>>::new();
    for node in nodes {
        let (instance_type, capacity_type) =
            (sized(&node.instance_type, node.active_vcpus), node.capacity_type.clone());
        rows.entry([node.provisioner.clone(), node.os.to_owned(), instance_type, capacity_type])
            .or_default()
            .push(node);
    }
    let row = |(names, nodes): ([String; 4], Vec<&Listed>)| {
        let sum = |resource: usize, side: usize| {
            nodes.iter().fold(0, |sum, it| it.use_of[resource][side].saturating_add(sum))
        };
        let figures = [
            nodes.len().to_string(),
            percent(sum(0, 0), sum(0, 1)),
            percent(sum(1, 0), sum(1, 1)),
            format!("{:.2}", nodes.iter().map(|node| node.hourly_price).sum::<Price>().monthly()),
            bound_by(nodes.iter().map(|node| node.bound_by.as_deref())),
        ];
        names.into_iter().chain(figures).collect()
    };
    let header = vec!["PROVISIONER", "OS", "TYPE", "CAPACITY", "NODES", "CPU", "MEMORY", "USD/MONTH", "BOUND BY"];
    Grid { header, figures: 4..8, rows: rows.into_iter().map(row).collect() }
}
