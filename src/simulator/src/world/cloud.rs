//! EC2: instances, shortages and spot interruptions.

use std::collections::BTreeSet;
use std::sync::Arc;

use mullion_api::Machine;
use mullion_model::{CapacityType, Market, Os, Price, names};
use mullion_reconcile::cloud::{self as ec2, InstanceState, Message, Notice, NoticeKind};
use mullion_reconcile::event::Event;
use rustc_hash::FxHashMap;

use super::{Happening, World};
use crate::results::{InstanceRecord, Run};
use crate::scenario::Assumptions;
use crate::time::{Clock, DAY, HOUR, MINUTE, Millis, SECOND, millis};

/// How long an instance is shutting down. It is not billed meanwhile, but it holds its place in a budget.
const SHUTDOWN: Millis = 30 * SECOND;
const SPOT_NOTICE: Millis = 2 * MINUTE;
/// What AWS charges for Windows, an hour for each vCPU. It stands in where a type has no Linux price to compare with.
const LICENCE_PER_VCPU: Price = Price::from_micros(46_000);

/// An instance's place in the cloud's list. Its node goes by the same number.
pub(super) type InstanceId = usize;

pub(super) struct Instance {
    /// Its Machine as it was at the launch, which says what node it becomes. Somebody else's instance has none.
    pub machine: Option<Box<Machine>>,
    pub record: InstanceRecord,
    /// Whether EC2 is taking it back, or has.
    pub is_reclaimed: bool,
    /// The images on its disk.
    pub images: Vec<Arc<str>>,
}

pub(crate) struct Cloud {
    market: Market,
    assumptions: Assumptions,
    instances: Vec<Instance>,
    /// Ours that may not have finished shutting down.
    listed: BTreeSet<InstanceId>,
    /// How many instances have been given each name.
    names: FxHashMap<String, usize>,
}

impl Cloud {
    pub(super) fn new(market: Market, assumptions: Assumptions) -> Self {
        Self { market, assumptions, instances: Vec::new(), listed: BTreeSet::new(), names: FxHashMap::default() }
    }

    /// The EC2 id that the next instance gets.
    pub fn next_id(&self) -> String {
        ec2_id(self.instances.len())
    }

    pub(super) fn get(&self, id: InstanceId) -> &Instance {
        &self.instances[id]
    }

    pub(super) fn get_mut(&mut self, id: InstanceId) -> &mut Instance {
        &mut self.instances[id]
    }

    /// Adds a running instance. A Machine's name may come round again, but an instance's never does.
    pub(super) fn add(&mut self, name: &str, machine: Option<Machine>, price: Price, now: Millis) -> InstanceId {
        let (id, namesakes) = (self.instances.len(), self.names.entry(name.to_owned()).or_default());
        *namesakes += 1;
        let name = if *namesakes == 1 { name.into() } else { format!("{name}.{namesakes}").into() };
        let runs = vec![Run { started: now, usable: None, stopped: None }];
        let mut record = InstanceRecord { name, created: now, runs, ..InstanceRecord::default() };
        if let Some(machine) = &machine {
            record.provisioner = Some(machine.spec.provisioner.as_str().into());
            record.instance_type = machine.label(names::INSTANCE_TYPE).to_owned();
            record.capacity_type = capacity_type(machine);
            (record.price, record.licence) = (price, self.licence(machine, price));
            record.disk_price = Price::from_micros(machine.spec.disk_micro_dollars);
            record.allocatable = machine.spec.allocatable.0.clone();
            (record.labels, record.capacity) =
                (machine.metadata.labels.clone().unwrap_or_default(), machine.spec.capacity.0.clone());
            self.listed.insert(id);
        }
        self.instances.push(Instance {
            machine: machine.map(Box::new),
            record,
            is_reclaimed: false,
            images: Vec::new(),
        });
        id
    }

    /// The part of a price that pays for Windows.
    fn licence(&self, machine: &Machine, price: Price) -> Price {
        let (instance_type, zone) = (machine.label(names::INSTANCE_TYPE), machine.label(names::ZONE));
        let listed = |os, capacity_type| self.market.price(instance_type, os, zone, capacity_type);
        let by_vcpu = || LICENCE_PER_VCPU * (machine.spec.capacity.0.cpu / 1000);
        match os(machine) {
            Os::Linux => Price::ZERO,
            Os::Windows => {
                let licence = listed(Os::Linux, capacity_type(machine)).map_or_else(by_vcpu, |linux| price - linux);
                licence.clamp(Price::ZERO, price.max(Price::ZERO))
            }
        }
    }

    /// How many of our instances run in a capacity reservation.
    pub fn running_in(&self, reservation: &str) -> u32 {
        let running = self.listed.iter().map(|id| &self.instances[*id]).filter(|instance| instance.is_running());
        running.filter(|it| it.record.labels.get(names::RESERVATION_ID).is_some_and(|id| id == reservation)).count()
            as u32
    }

    /// Whether an offering has no capacity in this hour. It depends on the seed alone, so compared runs meet the same.
    pub fn is_short(&self, instance_type: &str, zone: &str, capacity_type: CapacityType, now: Millis) -> bool {
        let offering = || format!("{instance_type} {zone} {} {}", capacity_type.as_str(), now / HOUR);
        self.assumptions.shortages > 0.0 && self.chance(&offering()) < self.assumptions.shortages
    }

    /// How long a spot instance runs before its warning comes. Every moment is as dangerous as any other.
    fn spot_lifetime(&self, id: InstanceId) -> Option<Millis> {
        let daily = self.assumptions.spot_interruptions;
        let is_at_risk = daily > 0.0 && self.instances[id].record.capacity_type == CapacityType::Spot;
        let days = is_at_risk.then(|| (1.0 - self.chance(&ec2_id(id))).ln() / (1.0 - daily).ln())?;
        Some((days.min(1e5) * DAY as f64) as Millis)
    }

    /// A number from 0 up to 1 that only the seed and the subject decide.
    fn chance(&self, subject: &str) -> f64 {
        let stir = |state: u64, byte: u8| fastrand::Rng::with_seed(state ^ u64::from(byte)).u64(..);
        fastrand::Rng::with_seed(subject.bytes().fold(self.assumptions.seed, stir)).f64()
    }

    /// Our instances that are not terminated.
    pub fn list(&mut self, clock: Clock) -> Vec<ec2::Instance> {
        let instances = &self.instances;
        self.listed.retain(|id| instances[*id].state(clock.now) != InstanceState::Terminated);
        self.listed.iter().filter_map(|id| instances[*id].describe(*id, clock)).collect()
    }

    pub fn describe(&self, id: &str, clock: Clock) -> Option<ec2::Instance> {
        let id = self.find(id)?;
        self.instances[id].describe(id, clock)
    }

    pub(super) fn find(&self, ec2_id: &str) -> Option<InstanceId> {
        ec2_id.strip_prefix("i-")?.parse().ok().filter(|id| *id < self.instances.len())
    }

    pub(super) fn into_records(self, end: Millis) -> Vec<InstanceRecord> {
        let mut records: Vec<_> = self.instances.into_iter().map(|instance| instance.record).collect();
        records.iter_mut().for_each(|record| record.terminate(end));
        records
    }
}

impl Instance {
    pub fn is_running(&self) -> bool {
        self.record.runs.last().is_some_and(|run| run.stopped.is_none())
    }

    fn state(&self, now: Millis) -> InstanceState {
        match self.record.terminated {
            None if self.is_running() => InstanceState::Running,
            None => InstanceState::Stopped,
            Some(terminated) if now < terminated + SHUTDOWN => InstanceState::ShuttingDown,
            Some(_) => InstanceState::Terminated,
        }
    }

    fn describe(&self, id: InstanceId, clock: Clock) -> Option<ec2::Instance> {
        let machine = self.machine.as_ref()?;
        Some(ec2::Instance {
            id: ec2_id(id),
            state: self.state(clock.now),
            state_reason: (self.is_reclaimed && !self.is_running()).then(|| "Server.SpotInstanceTermination".into()),
            instance_type: self.record.instance_type.clone(),
            zone: machine.label(names::ZONE).to_owned(),
            capacity_type: self.record.capacity_type,
            image_id: String::new(),
            subnet_id: String::new(),
            launched_at: machine.created_at(),
            provisioner: machine.spec.provisioner.clone(),
            machine: machine.name().to_owned(),
            machine_uid: machine.metadata.uid.clone().unwrap_or_default(),
        })
    }
}

impl World {
    /// Starts the instance that the Machine of this name has just recorded.
    pub fn launch(&mut self, name: &str, price: Price) {
        let Some(machine) = self.machines.get(name).cloned() else { return };
        let booted = self.clock.now + millis(self.assumptions.boot_time.on(os(&machine)));
        let id = self.cloud.add(name, Some(machine), price, self.clock.now);
        self.agenda.add(booted, Happening::Booted(id));
        self.expose_to_reclaim(id);
    }

    pub(super) fn expose_to_reclaim(&mut self, id: InstanceId) {
        if let Some(lifetime) = self.cloud.spot_lifetime(id) {
            self.agenda.add(self.clock.now + lifetime, Happening::SpotWarning(id));
        }
    }

    pub fn terminate(&mut self, ec2_id: &str) {
        if let Some(id) = self.cloud.find(ec2_id).filter(|id| self.cloud.get(*id).record.terminated.is_none()) {
            self.cloud.get_mut(id).record.terminate(self.clock.now);
            self.power_off(id);
        }
    }

    pub(super) fn warn_of_reclaim(&mut self, id: InstanceId) {
        if self.cloud.get(id).is_running() {
            self.cloud.get_mut(id).is_reclaimed = true;
            self.agenda.add(self.clock.now + SPOT_NOTICE, Happening::SpotReclaimed(id));
            self.notify(id, NoticeKind::SpotWarning);
        }
    }

    pub(super) fn reclaim(&mut self, id: InstanceId) {
        if self.cloud.get(id).is_running() {
            self.terminate(&ec2_id(id));
            self.notify(id, NoticeKind::Terminating);
        }
    }

    pub(super) fn notify(&mut self, id: InstanceId, kind: NoticeKind) {
        let (receipt, time) = (format!("{id}-{kind:?}-{}", self.clock.now), Some(self.clock.today()));
        let notice = Notice { id: receipt.clone(), time, kind, instance_ids: vec![ec2_id(id)] };
        self.api.send(Event::Message(Message { receipt, notice: Ok(Some(notice)) }));
    }
}

pub(super) fn ec2_id(id: InstanceId) -> String {
    format!("i-{id}")
}

pub(super) fn os(machine: &Machine) -> Os {
    Os::from_name(machine.label(names::OS)).unwrap_or_default()
}

fn capacity_type(machine: &Machine) -> CapacityType {
    CapacityType::from_name(machine.label(names::CAPACITY_TYPE)).unwrap_or_default()
}
