//! A cloud that honours idempotency tokens, and whose listings lag.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use mullion_amifamily::{ImageTraits, WindowsRelease};
use mullion_api::NodeTemplate;
use mullion_api::launch::{LaunchOption, LaunchRequest, LaunchTemplate};
use mullion_model::{CapacityType, catalogue};

use super::{Life, World};
use crate::cloud::*;
use crate::time::after;

pub(super) const ZONE: &str = "us-east-1a";
pub(super) const OTHER_ZONE: &str = "us-east-1b";
/// No loop spends money: for each pod, no more new nodes than this stand empty when another is launched.
const MOST_UNUSED: usize = 3;
/// Less than the first back-off.
const NEW: Duration = Duration::from_mins(4);
const SHUTDOWN: Duration = Duration::from_secs(2);

static MARKET: LazyLock<Arc<PricedMarket>> = LazyLock::new(|| {
    let mut market = catalogue::market("us-east-1", &[ZONE, OTHER_ZONE].map(str::to_owned)).unwrap();
    market.listings.retain(|listing| ["m5.large", "r5.large"].contains(&listing.instance_type.name.as_str()));
    Arc::new(PricedMarket { market: Arc::new(market), estimated_because: None })
});

#[derive(Default)]
pub(super) struct Account {
    pub instances: Vec<Simulated>,
    /// Types without capacity.
    pub shortages: Vec<&'static str>,
    /// Whether a failed launch leaves its token free to succeed later. EC2 does not say.
    pub forgets_failures: bool,
    /// Whether listings come back empty.
    pub lists_nothing: bool,
    /// Whether templates also have a subnet in [`OTHER_ZONE`].
    pub has_two_zones: bool,
    /// What is wrong with [`ZONE`].
    pub outage: Outage,
    /// The instances whose status checks fail.
    pub impaired: Vec<String>,
    pub denies_reboots: bool,
    /// Whether stops and starts are refused for lack of permission.
    pub denies_power: bool,
    /// Why each instance ends as soon as it has been launched, if it does.
    pub ends_launches: Option<&'static str>,
    /// Whether launches go unanswered, though they succeed.
    pub withholds_replies: bool,
    /// The interruption queue: what has yet to be delivered, and how many messages have been deleted.
    pub messages: Vec<Message>,
    pub deleted_messages: usize,
    replies: BTreeMap<String, (LaunchRequest, LaunchOutcome)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Outage {
    /// Its new instances do not join, and its nodes are silent.
    pub cuts_off: bool,
    /// Calls fail unless they name an instance of another zone.
    pub fails_calls: bool,
    /// Its instances seem not to exist.
    pub hides_instances: bool,
    pub is_declared: bool,
}

#[derive(Debug)]
pub(super) struct Simulated {
    pub instance: Instance,
    pub terminated: Option<Timestamp>,
    /// When it was stopped, started, stopped again and so on.
    pub switches: Vec<Timestamp>,
    listed_from: Timestamp,
}

impl World {
    /// The instances that cost money.
    pub(super) fn live(&self) -> impl Iterator<Item = &Instance> {
        self.account.instances.iter().filter(|it| it.terminated.is_none()).map(|it| &it.instance)
    }

    pub(super) fn add_instance(&mut self, instance_type: &str, machine: &str, machine_uid: &str) -> String {
        let (id, now) = (format!("i-{}", self.account.instances.len()), self.clock.now());
        let instance = Instance {
            id: id.clone(),
            state: InstanceState::Running,
            state_reason: self.account.ends_launches.map(str::to_owned),
            instance_type: instance_type.to_owned(),
            zone: ZONE.into(),
            capacity_type: CapacityType::OnDemand,
            image_id: "ami-1".into(),
            subnet_id: "subnet-1".into(),
            launched_at: now,
            provisioner: "windows".into(),
            machine: machine.to_owned(),
            machine_uid: machine_uid.to_owned(),
        };
        let listed_from = after(now, self.faults.describe_lag);
        let terminated = self.account.ends_launches.map(|_| now);
        self.account.instances.push(Simulated { instance, terminated, switches: Vec::new(), listed_from });
        id
    }

    fn unused_nodes(&self) -> usize {
        let is_new = |instance: &&Instance| self.clock.now() < after(instance.launched_at, NEW);
        let is_empty = |id: &str| self.running().all(|pod| pod["spec"]["nodeName"] != id);
        self.powered()
            .map(|it| &it.instance)
            .filter(is_new)
            .filter(|it| self.objects.get("nodes", &it.id).is_some() && is_empty(&it.id))
            .count()
    }

    pub(super) fn warn_of_interruption(&mut self, id: &str) {
        let notice = Notice { id: id.into(), time: None, kind: NoticeKind::SpotWarning, instance_ids: vec![id.into()] };
        self.account.messages.push(Message { receipt: id.into(), notice: Ok(Some(notice)) });
    }

    fn listed(&self) -> impl Iterator<Item = Instance> {
        let now = self.clock.now();
        let shown =
            self.account.instances.iter().filter(|it| !self.account.outage.hides_instances || it.instance.zone != ZONE);
        shown.filter(move |it| it.listed_from <= now && !self.account.lists_nothing).map(move |it| {
            let ending = |at| {
                if now < after(at, SHUTDOWN) { InstanceState::ShuttingDown } else { InstanceState::Terminated }
            };
            Instance { state: it.terminated.map_or(self.listed_state(it), ending), ..it.instance.clone() }
        })
    }

    fn launch(&mut self, request: LaunchRequest, token: String, machine: &str, uid: &str) -> LaunchOutcome {
        if let Some((first, reply)) = self.account.replies.get(&token) {
            if *first != request {
                self.violations.push(format!("the token {token} came with two requests"));
            }
            // A launch template that has been deleted since is noticed before the token is.
            return if self.faults.strikes(3) { template_gone() } else { reply.clone() };
        }
        let instance_types: Vec<_> = request.options().map(|(_, option)| option.instance_type.clone()).collect();
        let chosen = instance_types.iter().find(|name| !self.account.shortages.contains(&name.as_str())).cloned();
        let failed =
            |cause, set_aside| LaunchOutcome::Failed { cause, message: format!("{cause:?}"), set_aside, unread: false };
        let reply = match chosen.filter(|_| !self.faults.strikes(12)) {
            // As when EC2 has not heard of a new instance profile yet.
            _ if self.faults.strikes(8) => failed(FailureCause::Transient, Vec::new()),
            None => {
                let scope = Scope::Offerings { instance_types, zone: None, capacity_type: CapacityType::OnDemand };
                let cause = FailureCause::NoCapacity;
                failed(cause, vec![SetAside { scope, cause, code: "InsufficientInstanceCapacity".into() }])
            }
            Some(instance_type) => {
                if !self.account.forgets_failures
                    && self.account.instances.iter().any(|it| it.instance.machine_uid == uid)
                {
                    self.violations.push(format!("a second instance was launched for {machine}"));
                }
                if self.unused_nodes() >= MOST_UNUSED * self.cluster.replicas.max(1) {
                    self.violations.push(format!("{machine} was launched beside too many unused nodes"));
                }
                let id = self.add_instance(&instance_type, machine, uid);
                let mut options = request.options().map(|(_, option)| option);
                let option = options.find(|option| option.instance_type == instance_type).unwrap();
                self.account.instances.last_mut().unwrap().instance.zone.clone_from(&option.zone);
                LaunchOutcome::Launched {
                    instance: Launched { id, instance_type, zone: option.zone.clone() },
                    set_aside: Vec::new(),
                }
            }
        };
        if matches!(reply, LaunchOutcome::Launched { .. }) || !self.account.forgets_failures {
            self.account.replies.insert(token, (request, reply.clone()));
        }
        reply
    }

    fn terminate(&mut self, id: &str) -> Termination {
        if !self.listed().any(|instance| instance.id == id) {
            return Termination::NotFound;
        }
        if self.running().any(|pod| pod["spec"]["nodeName"] == id) && !self.cluster.deadlines {
            self.violations.push(format!("{id} was terminated under a running pod"));
        }
        let now = self.clock.now();
        self.account.instances.iter_mut().find(|it| it.instance.id == id).unwrap().terminated.get_or_insert(now);
        Termination::Accepted
    }
}

fn template_gone() -> LaunchOutcome {
    let message = "the launch template has gone".to_owned();
    LaunchOutcome::Failed { cause: FailureCause::Transient, message, set_aside: Vec::new(), unread: true }
}

fn unavailable() -> CloudError {
    CloudError::Unavailable { action: "ec2", code: "RequestLimitExceeded".into(), message: String::new() }
}

impl Life {
    fn read<T>(&self, read: impl FnOnce(&World) -> T) -> Result<T, CloudError> {
        let mut world = self.simulation.world();
        if world.faults.strikes(30) { Err(unavailable()) } else { Ok(read(&world)) }
    }

    /// Fails while the zone is disrupted, unless the call names an instance of another.
    fn reach(&self, id: Option<&str>) -> Result<(), CloudError> {
        let account = &self.simulation.world().account;
        let is_elsewhere = account.instances.iter().any(|it| Some(&*it.instance.id) == id && it.instance.zone != ZONE);
        if account.outage.fails_calls && !is_elsewhere { Err(unavailable()) } else { Ok(()) }
    }
}

#[async_trait]
impl Cloud for Life {
    async fn cluster(&self) -> Result<Arc<Cluster>, CloudError> {
        self.read(|_| {
            Arc::new(Cluster {
                name: "test".into(),
                region: "us-east-1".into(),
                version: "1.34".into(),
                endpoint: "https://cluster.example".into(),
                certificate_authority: "Y2E=".into(),
                service_cidr: "10.100.0.0/16".into(),
                ipv6: false,
                uses_access_entries: true,
                uses_aws_auth: false,
            })
        })
    }

    async fn market(&self) -> Result<Arc<PricedMarket>, CloudError> {
        self.read(|_| MARKET.clone())
    }

    async fn resolve(&self, template: &NodeTemplate, _: &ClusterConfig) -> Result<ResolvedTemplate, CloudError> {
        if template.metadata.name.as_deref() == Some("slow") {
            std::future::pending::<()>().await;
        }
        self.read(|world| {
            let (id, zone, zone_id) = ("subnet-1".into(), ZONE.into(), "use1-az1".into());
            let subnet = Subnet { id, zone, zone_id, free_addresses: 1000, counted_at: world.clock.now() };
            let traits = ImageTraits { release: WindowsRelease::from_build("10.0.20348"), ..ImageTraits::default() };
            let created_at = Timestamp::UNIX_EPOCH;
            let image = Image {
                id: "ami-1".into(),
                name: "windows".into(),
                created_at,
                traits,
                root: Some(("/dev/sda1".into(), 50)),
            };
            let other = Subnet { id: "subnet-2".into(), zone: OTHER_ZONE.into(), zone_id: "use1-az2".into(), ..subnet };
            let subnets = [subnet].into_iter().chain(world.account.has_two_zones.then_some(other)).collect();
            ResolvedTemplate { subnets, images: vec![image], ..ResolvedTemplate::default() }
        })
    }

    async fn prepare(&self, order: &LaunchOrder<'_>) -> Result<LaunchRequest, CloudError> {
        // A new id each time, so that a request that is made again in place of being replayed is noticed.
        let id = self.effect("CreateLaunchTemplate".into(), |world| format!("lt-{}", world.effects.len()));
        let options = order.choices.iter().zip(0..).map(|(choice, priority)| LaunchOption {
            instance_type: choice.instance_type.clone(),
            zone: choice.zone.clone(),
            subnet_id: "subnet-1".into(),
            priority,
            hourly_micro_dollars: choice.price.micros(),
        });
        let (options, id) = (options.collect(), id.await.ok_or_else(unavailable)?);
        let templates = vec![LaunchTemplate { id, version: 1, image_id: "ami-1".into(), options }];
        Ok(LaunchRequest { capacity_type: "on-demand".into(), templates, ..LaunchRequest::default() })
    }

    async fn launch(&self, request: &LaunchRequest, attempt: &Attempt<'_>) -> LaunchOutcome {
        let (request, token) = (request.clone(), attempt.token());
        let (machine, uid) = (attempt.machine.to_owned(), attempt.machine_uid.to_owned());
        let what = format!("CreateFleet {machine} {token}");
        let outcome = self.effect(what, move |world| world.launch(request, token, &machine, &uid)).await;
        let outcome = outcome.filter(|_| !self.simulation.world().account.withholds_replies);
        outcome.unwrap_or(LaunchOutcome::Unknown { message: "timed out".into() })
    }

    async fn find(&self, machine_uid: &str) -> Result<Vec<Instance>, CloudError> {
        self.reach(None)?;
        self.read(|world| world.listed().filter(|instance| instance.machine_uid == machine_uid).collect())
    }

    async fn instance(&self, id: &str) -> Result<Option<Instance>, CloudError> {
        self.reach(Some(id))?;
        self.read(|world| world.listed().find(|instance| instance.id == id))
    }

    async fn instances(&self) -> Result<Vec<Instance>, CloudError> {
        self.reach(None)?;
        self.read(|world| world.listed().filter(|instance| instance.state != InstanceState::Terminated).collect())
    }

    async fn terminate(&self, id: &str) -> Result<Termination, CloudError> {
        self.reach(Some(id))?;
        let id = id.to_owned();
        self.effect(format!("TerminateInstances {id}"), move |world| world.terminate(&id)).await.ok_or_else(unavailable)
    }

    async fn stop(&self, id: &str) -> Result<Power, CloudError> {
        let id = id.to_owned();
        self.effect(format!("StopInstances {id}"), move |world| world.turn(&id, false)).await.ok_or_else(unavailable)?
    }

    async fn start(&self, id: &str) -> Result<Power, CloudError> {
        let id = id.to_owned();
        self.effect(format!("StartInstances {id}"), move |world| world.turn(&id, true)).await.ok_or_else(unavailable)?
    }

    async fn reboot(&self, id: &str) -> Result<(), CloudError> {
        let denied = self.effect(format!("RebootInstances {id}"), |world| world.account.denies_reboots).await;
        match denied.ok_or_else(unavailable)? {
            true => Err(CloudError::Denied { action: "ec2:RebootInstances", message: String::new() }),
            false => Ok(()),
        }
    }

    async fn impaired_zones(&self) -> Result<BTreeMap<String, String>, CloudError> {
        let is_declared = self.simulation.world().account.outage.is_declared;
        Ok(is_declared.then(|| (ZONE.to_owned(), "a zonal shift is in force".to_owned())).into_iter().collect())
    }

    async fn fails_status_checks(&self, id: &str) -> Result<bool, CloudError> {
        self.read(|world| world.account.impaired.iter().any(|impaired| impaired == id))
    }

    async fn collect(&self, _: &InUse, _: Duration) -> Result<Vec<String>, CloudError> {
        Ok(Vec::new())
    }

    async fn receive_messages(&self, _: &str) -> Result<Vec<Message>, CloudError> {
        Ok(std::mem::take(&mut self.simulation.world().account.messages))
    }

    async fn delete_message(&self, _: &str, _: &str) -> Result<(), CloudError> {
        self.simulation.world().account.deleted_messages += 1;
        Ok(())
    }
}
