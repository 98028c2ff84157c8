//! The `Machine` kind: the controller's record of one instance, from the decision to launch it until it has gone.

mod resources;
mod spec;
mod status;
mod warm;

use std::borrow::Cow;

use jiff::Timestamp;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::core::{ClusterResourceScope, ObjectMeta, TypeMeta};
use kube::{CustomResourceExt, Resource};
use mullion_model::names;
use serde::{Deserialize, Serialize};

pub use resources::ResourceList;
use spec::Declared;
pub use spec::MachineSpec;
pub use status::{InstanceRecord, MachineStatus, Offer, Phase, Seats, Stage};
pub use warm::{Warm, WarmState};

/// Annotation with an RFC 3339 time. The Machine's drain ends by then, whatever protects the node's pods.
pub const DRAIN_DEADLINE: &str = "mullion.sh/drain-deadline";

/// One instance, and the node that it is to become. Its labels are the node's.
///
/// The status is not a subresource: a Machine can then be created together with its instance's id, and a restored
/// backup still knows its instance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Machine {
    #[serde(flatten)]
    types: Option<TypeMeta>,
    /// Its name, and the node's labels.
    pub metadata: ObjectMeta,
    /// The node that is expected.
    pub spec: MachineSpec,
    /// How far it has come.
    #[serde(default)]
    pub status: MachineStatus,
}

impl Machine {
    /// A Machine that has not been launched, with its finalizer.
    pub fn new(name: &str, spec: MachineSpec) -> Self {
        let finalizers = Some(vec![names::FINALIZER.to_owned()]);
        let metadata = ObjectMeta { name: Some(name.to_owned()), finalizers, ..ObjectMeta::default() };
        Self { types: Some(TypeMeta::resource::<Self>()), metadata, spec, status: MachineStatus::default() }
    }

    /// Its definition, for the API server.
    pub fn crd() -> CustomResourceDefinition {
        let mut crd = Declared::crd();
        crd.spec.versions.iter_mut().for_each(|version| version.subresources = None);
        crd
    }

    /// Its name.
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// The value of one of its labels, or nothing.
    pub fn label(&self, key: &str) -> &str {
        self.metadata.labels.as_ref().and_then(|labels| labels.get(key)).map_or("", String::as_str)
    }

    /// When it was created.
    pub fn created_at(&self) -> Timestamp {
        self.metadata.creation_timestamp.as_ref().map_or(Timestamp::UNIX_EPOCH, |time| time.0)
    }

    /// When its deletion was asked for.
    pub fn deleted_at(&self) -> Option<Timestamp> {
        self.metadata.deletion_timestamp.as_ref().map(|time| time.0)
    }

    /// The id of its instance, once it has one.
    pub fn instance_id(&self) -> Option<&str> {
        self.status.instance.as_ref().map(|instance| instance.id.as_str())
    }

    /// Whether its node has ever been able to run its pods.
    pub fn is_usable(&self) -> bool {
        self.status.reached(Stage::Usable).is_some()
    }

    /// Whether its node is going or has gone: it is given up, or its instance is to be stopped.
    pub fn is_leaving(&self) -> bool {
        self.is_given_up() || self.is_parked()
    }

    /// Whether it has been deleted, or is about to be.
    pub fn is_given_up(&self) -> bool {
        self.deleted_at().is_some()
            || self.status.failure().is_some()
            || self.status.reached(Stage::Terminated).is_some()
    }

    /// Whether it is wanted, and has yet to become usable.
    pub fn is_joining(&self) -> bool {
        !self.is_usable() && !self.is_leaving()
    }

    /// Whether its pods are to be evicted: it is leaving, or is about to be rebooted.
    pub fn is_draining(&self) -> bool {
        self.is_leaving() || self.spec.drain
    }

    /// Whether its node must take no new pods: it is draining, or a move is to remove it.
    pub fn is_departing(&self) -> bool {
        (self.is_draining() || self.status.upkeep.departure.is_some()) && !self.is_stopped()
    }

    /// The subnet of its instance, or the one that it is most likely to be launched in.
    pub fn subnet(&self) -> Option<&str> {
        let status = &self.status;
        let requested = || status.request.as_ref()?.options().min_by_key(|(_, option)| option.priority);
        let planned = || requested().map(|(_, it)| &it.subnet_id).or(status.offers.first().map(|it| &it.subnet_id));
        status.instance.as_ref().map(|instance| &instance.subnet_id).or_else(planned).map(String::as_str)
    }

    /// Its phase as its status shows it. An instance that is stopping or stopped has none.
    pub fn shown_phase(&self) -> Option<Phase> {
        let is_off = matches!(self.warm_state(), Some(WarmState::Stopping | WarmState::Stopped));
        (!is_off || self.is_given_up()).then(|| self.phase())
    }

    /// The word for where it is now.
    pub fn phase(&self) -> Phase {
        let begun = |stage: Stage| self.status.conditions.get(stage.as_str()).is_some();
        if begun(Stage::Terminated) {
            Phase::Terminating
        } else if self.is_leaving() || begun(Stage::Drained) {
            Phase::Draining
        } else if self.is_usable() {
            Phase::Running
        } else if self.status.reached(Stage::Registered).is_some() {
            Phase::Joining
        } else if self.status.instance.is_some() {
            Phase::Booting
        } else {
            Phase::Launching
        }
    }
}

impl Resource for Machine {
    type DynamicType = ();
    type Scope = ClusterResourceScope;

    fn kind(_: &()) -> Cow<'_, str> {
        Declared::kind(&())
    }

    fn group(_: &()) -> Cow<'_, str> {
        Declared::group(&())
    }

    fn version(_: &()) -> Cow<'_, str> {
        Declared::version(&())
    }

    fn plural(_: &()) -> Cow<'_, str> {
        Declared::plural(&())
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
