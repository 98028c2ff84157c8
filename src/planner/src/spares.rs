//! Planning the spares of warm pools. Each question is put to the planner as one about headroom, in a cluster that has
//! nothing but the pool and its stopped instances.

use std::sync::Arc;

use mullion_model::{
    CapacityType, Headroom, Limits, Node, NodeState, Plan, PlannedNode, Pool, Requirement, ScheduledRoom, Snapshot,
    Warning, names,
};

/// A spare is the smallest node whose price for each pod is within this percentage of the lowest. A small one can be
/// started for one pod without waste.
const DEAREST: i64 = 130;

struct Spares<'s> {
    snapshot: &'s Snapshot,
    provision: fn(&Snapshot) -> Plan,
    /// The pool without headroom, and on demand only. Its limits are what its running nodes leave.
    pool: Pool,
    /// The stopped and planned instances that no entry has claimed.
    free: Vec<Arc<Node>>,
    /// How many more instances the warm pool may have.
    vacancies: usize,
}

pub(crate) fn plan(snapshot: &Snapshot, provision: fn(&Snapshot) -> Plan) -> Plan {
    let (mut plan, mut pools) = (Plan::default(), Vec::from_iter(&snapshot.pools));
    pools.sort_by_key(|pool| &pool.name);
    for (pool, warm) in pools.into_iter().filter_map(|pool| Some((pool, pool.warm_pool.as_ref()?))) {
        let mut spares = Spares::new(snapshot, provision, pool, warm.max_instances as usize);
        for wanted in ScheduledRoom::in_force(&warm.spares, snapshot.now) {
            if let Err(why) = spares.keep(wanted, &mut plan) {
                let message = format!("some of its spares cannot be kept: {why}");
                plan.warnings.push(Warning::new(format!("Provisioner/{}", pool.name), "SparesNotMet", message));
            }
        }
    }
    plan
}

impl<'s> Spares<'s> {
    fn new(snapshot: &'s Snapshot, provision: fn(&Snapshot) -> Plan, pool: &Pool, most: usize) -> Self {
        let is_own = |node: &&Arc<Node>| node.pool.as_ref() == Some(&pool.name);
        let as_ready =
            |node: &Arc<Node>| Arc::new(Node { state: NodeState::Ready, cordoned: false, ..Node::clone(node) });
        let mut pool = Pool { headroom: Vec::new(), scheduled_headroom: Vec::new(), ..pool.clone() };
        let on_demand = Requirement::equals(names::CAPACITY_TYPE, CapacityType::OnDemand.as_str());
        pool.requirements = pool.requirements.iter().cloned().chain([on_demand]).collect();
        // A spare is planned for one zone and one capacity type.
        pool.min_values.retain(|key, _| ![names::CAPACITY_TYPE, names::ZONE, names::ZONE_ID].contains(&key.as_str()));
        snapshot.nodes.iter().filter(is_own).for_each(|node| spend(&mut pool.limits, node));
        let free = snapshot.stopped.iter().filter(is_own).map(as_ready).collect();
        Self { snapshot, provision, pool, free, vacancies: most }
    }

    /// Claims instances for one entry, and plans more until they hold it.
    fn keep(&mut self, wanted: &Headroom, plan: &mut Plan) -> Result<(), String> {
        let (first, mut outcome) = (plan.spares.len(), Ok(()));
        let holders = loop {
            let unlimited = Pool { limits: Limits::default(), not_ready: None, ..self.pool.clone() };
            let trial = self.plan(unlimited, wanted, wanted.count, self.free.clone());
            let missing: u32 = trial.nodes.iter().map(|node| node.headroom).sum();
            if let Some(warning) = trial.warnings.into_iter().find(|it| it.code == "HeadroomNotMet") {
                outcome = Err(warning.message);
            } else if missing > 0 && trial.headroom_nodes.len() >= self.vacancies {
                outcome = Err("warmPool.maxInstances is reached".into());
            } else if missing > 0
                && trial.headroom_nodes.iter().filter(|it| is_planned(it)).count() == plan.spares.len() - first
            {
                match self.next_spare(wanted, missing, &trial.headroom_nodes) {
                    Ok(spare) => {
                        self.add(&spare, plan.spares.len());
                        plan.spares.push(spare);
                        continue;
                    }
                    Err(why) => outcome = Err(why),
                }
            }
            break trial.headroom_nodes;
        };
        self.free.retain(|node| !holders.contains(&node.name));
        self.vacancies = self.vacancies.saturating_sub(holders.len());
        plan.spares_kept.extend(holders.into_iter().filter(|name| !is_planned(name)));
        outcome
    }

    /// One more node, in the zone that has the fewest of this entry's.
    fn next_spare(&self, wanted: &Headroom, missing: u32, holders: &[Arc<str>]) -> Result<PlannedNode, String> {
        let zones =
            self.free.iter().filter(|it| holders.contains(&it.name)).filter_map(|it| it.labels.get(names::ZONE));
        let mut subnets: Vec<_> = self.pool.subnets.iter().cloned().enumerate().collect();
        subnets.sort_by_cached_key(|(_, subnet)| zones.clone().filter(|zone| ***zone == *subnet.zone.name).count());
        let mut why = "the pool has no subnet".to_owned();
        for (position, subnet) in subnets {
            let pool = Pool { subnets: vec![subnet], ..self.pool.clone() };
            let plan_for = |count: u32| self.plan(pool.clone(), wanted, count, Vec::new());
            let all = plan_for(missing);
            let Some(lowest) = all.nodes.iter().map(price_of_a_pod).min() else {
                why = all.warnings.into_iter().next().map_or(why, |warning| warning.message);
                continue;
            };
            let counts = std::iter::successors(Some(1), |count| Some(count * 2)).take_while(|count| *count < missing);
            let smaller = counts.flat_map(|count| plan_for(count).nodes);
            let mut nodes = smaller.chain(all.nodes.iter().cloned());
            if let Some(mut spare) = nodes.find(|node| price_of_a_pod(node) * 100 <= lowest * DEAREST) {
                spare.fallbacks.iter_mut().for_each(|fallback| fallback.subnet = position);
                return Ok(spare);
            }
        }
        Err(why)
    }

    fn add(&mut self, spare: &PlannedNode, number: usize) {
        let node = Node { taints: self.pool.taints.clone(), ..spare.to_node(&format!("{PLANNED}{number:06}")) };
        spend(&mut self.pool.limits, &node);
        self.free.push(Arc::new(node));
    }

    fn plan(&self, pool: Pool, wanted: &Headroom, count: u32, nodes: Vec<Arc<Node>>) -> Plan {
        let pool = Pool { headroom: vec![Headroom { count, spec: wanted.spec.clone() }], ..pool };
        (self.provision)(&Snapshot {
            now: self.snapshot.now,
            pools: vec![Arc::new(pool)],
            nodes,
            daemon_sets: self.snapshot.daemon_sets.clone(),
            former_nodes: self.snapshot.former_nodes.clone(),
            former_daemon_pods: self.snapshot.former_daemon_pods.clone(),
            ..Snapshot::default()
        })
    }
}

/// Begins the names of planned spares. It sorts after every Machine's name, so that they are filled last.
const PLANNED: &str = "~";

fn is_planned(name: &str) -> bool {
    name.starts_with(PLANNED)
}

fn price_of_a_pod(node: &PlannedNode) -> i64 {
    (node.hourly_price + node.hourly_disk_price).micros() / i64::from(node.headroom.max(1))
}

fn spend(limits: &mut Limits, node: &Node) {
    limits.resources.iter_mut().for_each(|(name, left)| *left = (*left - node.capacity.get(name)).max(0));
    limits.nodes = limits.nodes.map(|left| left.saturating_sub(1));
}
