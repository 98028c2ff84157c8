//! What is known of the cluster and the account. Controllers read it, and change it only through an [`Update`].
//!
//! The modules that import [`State`] work things out from the whole. The others are its parts.

pub(crate) mod absence;
pub(crate) mod backoffs;
pub(crate) mod cause;
pub(crate) mod change;
mod commitments;
mod config;
mod constraints;
pub(crate) mod definitions;
mod departed;
pub(crate) mod deployments;
pub(crate) mod discovered;
pub(crate) mod images;
mod karpenter_pods;
mod learnt;
pub(crate) mod machines;
pub(crate) mod move_plans;
pub(crate) mod move_step;
pub(crate) mod moves;
pub(crate) mod nodes;
pub(crate) mod nominations;
pub(crate) mod objections;
pub(crate) mod objects;
mod overlays;
pub(crate) mod pacing;
mod pod_images;
pub(crate) mod pods;
pub(crate) mod pools;
pub(crate) mod prepaid;
pub(crate) mod snapshot;
mod store;
pub(crate) mod update;
mod volumes;
pub(crate) mod warm;
pub(crate) mod zones;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::machine::{Stage, WarmState};
use mullion_api::upkeep::Rollout;
use mullion_api::{Machine, lower};
use mullion_model::{CapacityType, DisruptionReason, History, Os, Price, PriceRule, names};
use tracing::warn;

use self::backoffs::BackOffs;
use self::cause::Cause;
use self::change::Change;
use self::move_plans::MovePlans;
use self::nodes::NodeRecord;
use self::nominations::{Binding, Nominations};
use self::objects::Objects;
use self::pools::Pools;
use self::update::Update;
use self::zones::Zones;
use crate::account::SetAside;
use crate::event::{ConfigMapName, Watched};
use crate::settings::Settings;
use crate::time::{Now, after, earliest};

const SWEEP_INTERVAL: Duration = Duration::from_secs(60);

pub(crate) struct State {
    pub settings: Arc<Settings>,
    /// When this process began to lead. What happened before then is known only from records.
    pub started: Timestamp,
    /// Counts the changes that could make the planner answer differently.
    pub revision: u64,
    pub objects: Objects,
    pub pools: Pools,
    pub backoffs: BackOffs,
    pub zones: Zones,
    /// Up to half a second behind the pods, because a burst changes them thousands of times a second.
    pub nominations: Nominations,
    pub binding: Binding,
    /// The Machines whose reservation pods may not be made to tolerate.
    pub refused_tolerations: BTreeSet<Arc<str>>,
    pub move_plans: MovePlans,
    /// By Provisioner. Its status keeps a copy for the next leader.
    pub rollouts: BTreeMap<String, Rollout>,
    /// The Machines that a controller wants replaced, by reason, each with the detail.
    pub due: BTreeMap<DisruptionReason, BTreeMap<Arc<str>, String>>,
    /// By node: what it has been made to pull.
    pub pulls: BTreeMap<Arc<str>, Pulls>,
    /// By Provisioner: until when no stopped instance is started, and why if its warm pool stands aside altogether.
    pub warm_pauses: BTreeMap<String, (Timestamp, Option<Cause>)>,
    /// By Provisioner.
    pub histories: BTreeMap<String, History>,
    /// Until when no Deployment is restarted, because the API server refused the last one with this message.
    pub restart_refused: Option<(Timestamp, String)>,
    /// Why each Machine is being removed that no move removes.
    pub removing: BTreeMap<Arc<str>, String>,
    caches: Caches,
}

/// The images that a node has been made to pull, and when it last finished.
#[derive(Default)]
pub(crate) struct Pulls {
    pub images: BTreeSet<Arc<str>>,
    pub finished: Timestamp,
}

/// What must be worked out again.
#[derive(Default)]
struct Caches {
    pools_are_stale: bool,
    nominations_due: Option<Timestamp>,
    /// The nominations lack a new Machine.
    machine_is_new: bool,
    last_sweep: Timestamp,
}

impl State {
    pub(crate) fn new(settings: Arc<Settings>, now: Timestamp) -> Self {
        let mut objects = Objects::default();
        objects.pods.scope = settings.scope();
        if settings.serve_karpenter_kinds {
            objects.provisioners.expect_karpenters();
            objects.templates.expect_karpenters();
        }
        Self {
            settings,
            started: now,
            revision: 0,
            objects,
            pools: Pools::default(),
            backoffs: BackOffs::default(),
            zones: Zones::default(),
            nominations: Nominations::default(),
            binding: Binding::default(),
            refused_tolerations: BTreeSet::new(),
            move_plans: MovePlans::default(),
            rollouts: BTreeMap::new(),
            due: BTreeMap::new(),
            pulls: BTreeMap::new(),
            warm_pauses: BTreeMap::new(),
            histories: BTreeMap::new(),
            restart_refused: None,
            removing: BTreeMap::new(),
            caches: Caches::default(),
        }
    }

    /// The nominations as they are at this very moment.
    pub(crate) fn exact_nominations(&self) -> Cow<'_, Nominations> {
        match self.caches.nominations_due {
            Some(_) => Cow::Owned(Nominations::new(&self.objects)),
            None => Cow::Borrowed(&self.nominations),
        }
    }

    /// Why a Provisioner can launch nothing now.
    pub(crate) fn problem(&self, provisioner: &str, now: &Now) -> Option<Cause> {
        self.pools.problem(provisioner).cloned().or_else(|| self.backoffs.pause(provisioner, now))
    }

    /// Why no Deployment can be restarted now, as a clause.
    pub(crate) fn surge_refused(&self, now: &Now) -> Option<String> {
        if !self.settings.disruption.restart_deployments {
            return Some(
                "the controller may not restart Deployments: set the chart's settings.restartDeployments".into(),
            );
        }
        let (_, message) = self.restart_refused.as_ref().filter(|(until, _)| !now.has_reached(*until))?;
        Some(format!("the API server refused a restart: {message}"))
    }

    /// The list price of a Machine's instance now, or else when it was planned.
    pub(crate) fn price(&self, machine: &Machine) -> Option<Price> {
        let listed = self.pools.discovered.region().and_then(|region| {
            let (market, os) = (&region.prices.market, Os::from_name(machine.label(names::OS))?);
            let capacity_type = match machine.label(names::CAPACITY_TYPE) {
                names::RESERVED => CapacityType::OnDemand,
                name => CapacityType::from_name(name)?,
            };
            let [instance_type, zone, active] =
                [names::INSTANCE_TYPE, names::ZONE, names::ACTIVE_VCPUS].map(|key| machine.label(key));
            let saving = active.parse().map(|vcpus| market.licence_saving(instance_type, zone, vcpus));
            let price = market.price(instance_type, os, zone, capacity_type)? - saving.unwrap_or_default();
            let rules = self.pools.source(&machine.spec.provisioner).map_or(&[][..], |it| &it.pool.price_rules);
            Some(PriceRule::adjust(rules, price, |key| match key {
                names::CAPACITY_TYPE => Some(capacity_type.as_str().into()),
                key => Some(machine.label(key).into()).filter(|value: &Cow<str>| !value.is_empty()),
            }))
        });
        listed.or_else(|| machine.status.instance.as_ref()?.hourly_micro_dollars.map(Price::from_micros))
    }

    /// Whether a Machine's node is still booting, or being filled as planned.
    pub(crate) fn is_booting(&self, machine: &Machine, now: &Now) -> bool {
        let is_filling = |usable| {
            let ends =
                || self.binding.reservation_ends(self.reserved_from(machine, usable, now), self.settings.steering_hold);
            !machine.status.seats.is_empty() && !now.has_reached(ends())
        };
        let is_spare = machine.warm_state() == Some(WarmState::Preparing);
        !machine.is_leaving() && (is_spare || machine.status.reached(Stage::Usable).is_none_or(is_filling))
    }

    /// When the time of a usable node's reservation begins to run. Pods that wait for their images come only afterwards.
    pub(crate) fn reserved_from(&self, machine: &Machine, usable: Timestamp, now: &Now) -> Timestamp {
        let Some(node) = self.objects.node_of(machine).map(NodeRecord::name) else { return usable };
        let is_awaited = self.nominations.nominees(machine.name()).is_some_and(|it| it.coming > 0);
        match is_awaited && self.objects.pods.on(node).any(|(_, record)| record.has_pulled.is_some()) {
            true => now.time(),
            false => self.pulls.get(node).map_or(usable, |pulls| usable.max(pulls.finished)),
        }
    }

    /// Picks up what the last leader left. Every kind must have been listed.
    pub(crate) fn resume(&mut self, now: Timestamp) {
        self.pools.refresh(&self.objects, now);
        let saved = |name: &Arc<str>| {
            Some((name.to_string(), self.objects.provisioner(name)?.status.as_ref()?.rollout.clone()?))
        };
        self.rollouts = self.objects.provisioners.iter().map(|(name, _)| name).filter_map(saved).collect();
        (self.caches.pools_are_stale, self.caches.nominations_due) = (true, Some(now));
    }

    pub(crate) fn apply(&mut self, watched: Watched, now: &Now) -> Vec<Change> {
        let is_pod = matches!(watched, Watched::Pod(_));
        let applied = self.objects.apply(watched, now.time());
        self.caches.pools_are_stale |= applied.touches_pools;
        if applied.bound.is_some_and(|pod| self.nominations.machine_of(&pod).is_some()) {
            self.binding.last_bound = now.time();
        }
        if is_pod {
            self.renominate_at(now.soon());
        }
        for change in &applied.changes {
            match change {
                Change::Machine(name, old) => self.machine_changed(name, old.as_deref(), now),
                Change::Node(name, old) => self.node_changed(name, old.as_deref()),
                _ => {}
            }
        }
        applied.csi_nodes.iter().for_each(|name| self.learn_from(name));
        applied.changes
    }

    pub(crate) fn forbid(&mut self, name: ConfigMapName) -> Change {
        if self.objects.config.map(name).forbid() {
            warn!(name = name.as_str(), "may not read a ConfigMap; the checks that need it say Unknown");
        }
        Change::Incidental
    }

    /// Leaves out of plans what a launch found unavailable.
    pub(crate) fn avoid(&mut self, failed: Vec<SetAside>, os: Option<Os>, now: Timestamp) -> Change {
        let until = after(now, self.settings.unavailable_offering_ttl);
        failed.into_iter().for_each(|each| self.backoffs.avoid(each, os, until));
        Change::Other
    }

    pub(crate) fn update(&mut self, update: Update, now: Timestamp) -> Change {
        match update {
            Update::Region(answer) => {
                self.pools.discovered.set_region(answer, now);
                return self.refresh_pools_next();
            }
            Update::Template(template, answer) => {
                self.pools.discovered.set_template(&template, answer);
                return self.refresh_pools_next();
            }
            Update::Reservations(template, answer) => {
                let has_changed = self.pools.discovered.set_reservations(&template, answer);
                return if has_changed { Change::Pools } else { Change::Incidental };
            }
            Update::Removing(machine, reason) => {
                self.removing.insert(machine, reason);
                return Change::Incidental;
            }
            Update::WithholdKarpenterKinds(withheld) => {
                self.objects.provisioners.withhold_karpenters(withheld);
                self.objects.templates.withhold_karpenters(withheld);
                return self.refresh_pools_next();
            }
            Update::WantPlan => return Change::PlanWanted,
            Update::PlanningLaunches => {
                self.move_plans.planning(&self.objects);
                return Change::Incidental;
            }
            Update::LaunchesPlanned(Some(planned)) => {
                self.move_plans.planned(&planned.plan, &self.objects, &self.pools);
                return Change::Incidental;
            }
            Update::LaunchesPlanned(None) => {
                self.move_plans.forget_rooms();
                return Change::Incidental;
            }
            Update::MovesPlanned(planned) => return Change::MovesPlanned(planned),
            Update::LaunchFailed(provisioner, decided, message) => {
                self.backoffs.fail(&provisioner, decided, &message, self.settings.launch_backoff, now);
            }
            Update::LaunchSucceeded(provisioner) => self.backoffs.forgive(&provisioner),
            Update::ImpairedZones(impaired) => {
                self.zones.impaired = impaired;
                return Change::Pools;
            }
            Update::JoinFailed(provisioner, zone, created) => {
                self.zones.fail((provisioner, zone), created, self.settings.zone_backoff, now);
            }
            Update::Joined(provisioner, zone) => self.zones.forgive(&provisioner, Some(&zone)),
            Update::NoPodAddresses(instance_type, is_certain) => {
                self.backoffs.lack_addresses(instance_type, is_certain, self.settings.unavailable_offering_ttl, now);
            }
            Update::SetAside(offerings, until) => self.backoffs.set_aside(offerings, until),
            Update::HoldBack(workload, pause) => self.backoffs.set_workload(workload, pause),
            Update::Seats(machine, seats) => {
                self.objects.machines.set_seats(machine, seats);
                self.renominate_at(now);
            }
            Update::Tolerated(pods, machine) => {
                pods.iter().for_each(|pod| self.objects.pods.admit(pod, &machine));
                return Change::Incidental;
            }
            Update::TolerationRefused(machine) => _ = self.refused_tolerations.insert(machine),
            Update::Due(reason, machines) => _ = self.due.insert(reason, machines),
            Update::MoveBegun(id, assigned) => _ = self.move_plans.assigned.insert(id, assigned),
            Update::Pulled(node, images) => {
                let pulls = self.pulls.entry(node).or_default();
                pulls.images.extend(images);
                pulls.finished = now;
                return Change::Incidental;
            }
            Update::Histories(histories) => {
                self.histories = histories;
                return Change::Incidental;
            }
            Update::PauseWarmPool(provisioner, pause) => {
                self.warm_pauses.remove(&provisioner);
                self.warm_pauses.extend(pause.map(|pause| (provisioner, pause)));
                return Change::Pools;
            }
            Update::RestartRefused(until, message) => self.restart_refused = Some((until, message)),
            Update::MoveEnded(id) => self.move_plans.end(&id),
            Update::AwaitPods(provisioner, entry) => {
                let settling = &mut self.rollouts.entry(provisioner).or_default().settling;
                if settling.iter().all(|known| known.machine != entry.machine) {
                    settling.push(entry);
                }
            }
            Update::StillSettling(provisioner, all) => self.rollouts.entry(provisioner).or_default().settling = all,
            Update::RolloutFailure(provisioner, it) => self.rollouts.entry(provisioner).or_default().setback = it,
        }
        Change::Pacing
    }

    /// Works out again what is stale, and forgets what has expired. While Machines are being created, the nominations
    /// wait for the last of them.
    pub(crate) fn refresh(&mut self, is_creating: bool, now: &Now) -> Vec<Change> {
        let mut changes = Vec::new();
        if std::mem::take(&mut self.caches.pools_are_stale) {
            let found = self.pools.refresh(&self.objects, now.time());
            for name in &found.revised {
                self.backoffs.forgive(name);
                self.backoffs.forgive_types();
                self.zones.forgive(name, None);
            }
            self.rollouts.retain(|name, _| self.objects.provisioners.get(name).is_some());
            let Objects { departed, provisioners, .. } = &mut self.objects;
            departed
                .keep_pools(|name| provisioners.get(name).is_some() && found.revised.iter().all(|it| **it != *name));
            changes.extend((!found.revised.is_empty()).then_some(Change::Revised));
            changes.extend(found.changed.then_some(Change::Pools));
            changes.extend(found.recounted.then_some(Change::Other));
        }
        changes.extend(self.backoffs.expire(now).then_some(Change::Pools));
        changes.extend(self.zones.expire(now).then_some(Change::Pools));
        changes.extend(self.objects.pods.lapse_protection(now).then_some(Change::Other));
        self.objects.constraints.refresh_daemons(self.objects.config.windows_ipam() != Some(false));
        // A Machine that another leader planned must not launch before it is known whether its pods still need it.
        if (self.caches.machine_is_new && !is_creating)
            || self.caches.nominations_due.is_some_and(|it| now.has_reached(it))
        {
            (self.caches.machine_is_new, self.caches.nominations_due) = (false, None);
            self.nominations = Nominations::new(&self.objects);
            let waiting = self.nominations.waiting();
            self.binding.backlog = if waiting == 0 { 0 } else { self.binding.backlog.max(waiting) };
        }
        if now.time() >= after(self.caches.last_sweep, SWEEP_INTERVAL) {
            self.caches.last_sweep = now.time();
            self.objects.pods.sweep(|node| self.objects.nodes.get(node).is_some());
        }
        changes
    }

    fn machine_changed(&mut self, name: &str, old: Option<&Machine>, now: &Now) {
        self.renominate_at(now.soon());
        // A Node may have been seen before its Machine knew it, and its devices count once the Machine is usable.
        let progress = |machine: &Machine| (machine.status.node_name.is_some(), machine.is_usable());
        let advanced = self.objects.machines.get(name).filter(|new| old.map(progress) != Some(progress(new)));
        if let Some(node) = advanced.map(|machine| self.objects.node_name(machine)) {
            self.learn_from(&node);
        }
        match (old, self.objects.machines.get(name)) {
            (None, Some(_)) => self.caches.machine_is_new = true,
            (Some(old), Some(new)) if lower::stopped(old).is_some() && !new.status.seats.is_empty() => {
                self.caches.machine_is_new = true;
            }
            (Some(old), Some(new)) if new.is_usable() && !old.is_usable() => self.move_plans.forget_rooms(),
            (Some(_), None) => {
                self.refused_tolerations.remove(name);
                self.removing.remove(name);
            }
            _ => {}
        }
    }

    fn node_changed(&mut self, name: &str, old: Option<&NodeRecord>) {
        match (old.map(|it| &it.node), self.objects.nodes.get(name).map(|it| &it.node)) {
            (Some(old), None) => {
                self.objects.departed.note_node(old);
                self.pulls.remove(name);
            }
            (Some(old), Some(new))
                if (&old.capacity, &old.allocatable, old.state) == (&new.capacity, &new.allocatable, new.state) => {}
            _ => self.learn_from(name),
        }
    }

    /// Has the pools sized again, if this node of ours is not as its pool expects.
    fn learn_from(&mut self, node: &str) {
        if let Some(machine) = self.objects.machine_named(node).filter(|_| !self.caches.pools_are_stale) {
            self.caches.pools_are_stale = self.pools.is_contradicted_by(&self.objects, machine);
        }
    }

    fn renominate_at(&mut self, time: Timestamp) {
        self.caches.nominations_due = earliest(self.caches.nominations_due, Some(time));
    }

    fn refresh_pools_next(&mut self) -> Change {
        self.caches.pools_are_stale = true;
        Change::Definitions
    }
}
