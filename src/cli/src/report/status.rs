//! Each Provisioner's nodes, use, price and blockers.

use std::collections::BTreeMap;

use mullion_model::{Market, NodeState, Plan, Pool, Price, Resources, Snapshot, Unplaced, Warning, cost};
use serde::Serialize;

use super::text::{Page, count, keeps_a_node, pending_pods, percent, price_note};
use super::{Fleet, WarmPools};
use crate::output::HEADING;

const HEADER: [&str; 10] =
    ["PROVISIONER", "READY", "NODES", "BOOTING", "LEAVING", "PODS", "CPU", "MEMORY", "USD/HOUR", "USD/MONTH"];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    provisioners: Vec<Row>,
    #[serde(skip_serializing_if = "WarmPools::is_empty")]
    warm_pools: WarmPools,
    /// The sum of those.
    total: Row,
    /// All the nodes, as `mullion plan` and `mullion cost` count them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fleet: Option<Fleet>,
    pending_pods: usize,
    unplaced: Vec<Unplaced>,
    warnings: Vec<Warning>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    name: String,
    ready: bool,
    /// Booting and leaving ones included.
    nodes: usize,
    booting: usize,
    leaving: usize,
    capacity: Resources,
    allocatable: Resources,
    requested: Resources,
    /// The instances alone, without `hourly_prepaid`.
    hourly_price: Price,
    /// The list price that commitments and capacity reservations cover.
    hourly_prepaid: Price,
    /// What keeps it from launching or removing nodes.
    blockers: Vec<Warning>,
}

impl Status {
    pub fn new(snapshot: &Snapshot, plan: Plan, market: &Market) -> Self {
        let row = |pool: &Pool| Row { name: pool.name.clone(), ready: pool.not_ready.is_none(), ..Row::default() };
        let mut rows: BTreeMap<String, Row> =
            snapshot.pools.iter().map(|pool| (pool.name.clone(), row(pool))).collect();
        let pool_of: BTreeMap<&str, &str> =
            snapshot.nodes.iter().filter_map(|node| Some((&*node.name, node.pool.as_deref()?))).collect();
        for node in &snapshot.nodes {
            let Some(row) = node.pool.as_ref().and_then(|pool| rows.get_mut(pool)) else { continue };
            row.nodes += 1;
            row.booting += usize::from(node.state == NodeState::Booting);
            row.leaving += usize::from(node.state == NodeState::Leaving);
            row.capacity += &node.capacity;
            row.allocatable += &node.allocatable;
            row.hourly_price += node.price.unwrap_or_default();
        }
        for (node, charge) in cost::of_nodes(snapshot, market) {
            let Some(row) = node.pool.as_ref().and_then(|pool| rows.get_mut(pool)) else { continue };
            (row.hourly_price, row.hourly_prepaid) =
                (row.hourly_price - charge.prepaid, row.hourly_prepaid + charge.prepaid);
        }
        for pod in &snapshot.pods {
            if let Some(row) = pod.node.as_deref().and_then(|node| rows.get_mut(*pool_of.get(node)?)) {
                row.requested += &pod.spec.requests;
            }
        }
        for pool in &snapshot.pools {
            rows.entry(pool.name.clone()).and_modify(|row| row.blockers = launch_blockers(pool, row));
        }
        let (mut warnings, warm_pools) = (Vec::new(), WarmPools::new(snapshot, &plan));
        for warning in plan.warnings {
            let pool = match warning.object.split_once('/') {
                Some(("Node", node)) if keeps_a_node(&warning) => pool_of.get(node).copied(),
                Some(("Provisioner" | "NodePool", pool)) if warning.code == "Unusable" => Some(pool),
                _ => None,
            };
            match pool.map(str::to_owned) {
                Some(name) => rows.entry(name.clone()).or_insert(Row { name, ..Row::default() }).blockers.push(warning),
                None => warnings.push(warning),
            }
        }
        let pending_pods = pending_pods(snapshot);
        let (total, provisioners) = (Row::total(rows.values()), rows.into_values().collect());
        Self { provisioners, total, fleet: None, warm_pools, pending_pods, unplaced: plan.unplaced, warnings }
    }

    pub fn table(&self, market: &Market) -> String {
        let mut page = Page::default();
        let (provisioners, pending) =
            (count(self.provisioners.len(), "Provisioner"), count(self.pending_pods, "pending pod"));
        page.section(HEADING, &format!("{provisioners}, {pending}"));
        if !self.provisioners.is_empty() {
            let mut total = self.total.cells();
            total[1].clear();
            let total = (self.provisioners.len() > 1).then_some(total);
            page.table(&HEADER, 2..HEADER.len(), self.provisioners.iter().map(Row::cells).chain(total));
        }
        self.fleet.iter().for_each(|fleet| fleet.write_totals(&mut page));
        self.warm_pools.write(&mut page);
        for row in &self.provisioners {
            page.warnings(&format!("Blockers of {}", row.name), &row.blockers);
        }
        page.unplaced(&self.unplaced);
        page.warnings("Warnings", &self.warnings);
        page.note(&price_note(market));
        page.0
    }
}

impl Row {
    fn total<'a>(rows: impl Iterator<Item = &'a Self>) -> Self {
        let mut total = Self { name: "Total".into(), ready: true, ..Self::default() };
        for row in rows {
            total.ready &= row.ready;
            total.nodes += row.nodes;
            total.booting += row.booting;
            total.leaving += row.leaving;
            total.capacity += &row.capacity;
            total.allocatable += &row.allocatable;
            total.requested += &row.requested;
            total.hourly_price += row.hourly_price;
            total.hourly_prepaid += row.hourly_prepaid;
        }
        total
    }

    fn cells(&self) -> Vec<String> {
        vec![
            self.name.clone(),
            if self.ready { "yes" } else { "no" }.into(),
            self.nodes.to_string(),
            self.booting.to_string(),
            self.leaving.to_string(),
            self.requested.pods.to_string(),
            percent(self.requested.cpu, self.allocatable.cpu),
            percent(self.requested.memory, self.allocatable.memory),
            format!("{:.3}", self.hourly_price),
            format!("{:.2}", self.hourly_price.monthly()),
        ]
    }
}

fn launch_blockers(pool: &Pool, row: &Row) -> Vec<Warning> {
    let blocker = |code, message| Warning::new(format!("Provisioner/{}", pool.name), code, message);
    let resources = pool.limits.resources.iter().map(|(name, limit)| (name.as_str(), row.capacity.get(name), *limit));
    let nodes = pool.limits.nodes.map(|limit| ("nodes", row.nodes as i64, i64::from(limit)));
    let reached = resources.chain(nodes).filter(|(_, used, limit)| used >= limit).map(|(name, used, limit)| {
        let [used, limit] = [used, limit].map(|amount| Resources::format(name, amount));
        blocker("LimitReached", format!("its limit on {name} is reached: {used} of {limit}"))
    });
    pool.not_ready.clone().map(|why| blocker("NotReady", why)).into_iter().chain(reached).collect()
}
