//! What happened. A runtime hands each event to [`Manager::handle`](crate::Manager::handle).

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::api::{
    apps::v1 as apps, core::v1 as core, node::v1 as node, policy::v1 as policy, storage::v1 as storage,
};
use kube::core::ObjectMeta;
use mullion_api::karpenter::NodeOverlay;
use mullion_api::{Commitment, Machine, NodeTemplate, Provisioner};
use mullion_model::{Os, Plan, Snapshot};

use crate::account::{CloudError, Instance, Message, Power, Region, Reservations, ResolvedTemplate, SetAside};
use crate::object::Unreadable;
pub use crate::object::{Karpenters, Parsed};

/// Something that the controllers must hear of.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event {
    /// An object has changed. Send the reply to a write this way too, before its task's [`Event::Finished`].
    Watched(Watched),
    /// The controller may not read a ConfigMap. It carries on without the checks that need it.
    Forbidden(ConfigMapName),
    /// A task has ended.
    Finished(TaskId, Outcome),
    /// A launch of this operating system found offerings unavailable. Send it before the Machine's failure.
    Unavailable(Vec<SetAside>, Option<Os>),
    /// A message has come from the interruption queue.
    Message(Message),
}

/// A change to the objects of one kind.
#[derive(Debug)]
#[non_exhaustive]
pub enum WatchEvent<K> {
    /// A full listing begins. Nothing is decided until every kind has been listed.
    Listing,
    /// An object of the listing.
    Listed(Parsed<K>),
    /// The listing is complete, so the objects that it lacked are gone.
    ListingEnded,
    /// An object has been created or changed.
    Applied(Parsed<K>),
    /// The reply to a request other than a create. It cannot bring back an object that the watch has seen go.
    Replied(Parsed<K>),
    /// The object with this name and version no longer exists.
    Deleted(Box<ObjectMeta>),
}

impl<K> WatchEvent<K> {
    /// The object that the event brings, if it does not fit its type.
    pub(crate) fn unreadable(&self) -> Option<&Unreadable> {
        match self {
            Self::Listed(object) | Self::Applied(object) | Self::Replied(object) => {
                object.0.as_ref().err().map(Box::as_ref)
            }
            Self::Listing | Self::ListingEnded | Self::Deleted(_) => None,
        }
    }
}

/// The ConfigMaps in `kube-system` that are watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConfigMapName {
    /// `amazon-vpc-cni`.
    Cni,
    /// `aws-auth`.
    Auth,
}

impl ConfigMapName {
    /// The ConfigMap's name.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cni => "amazon-vpc-cni",
            Self::Auth => "aws-auth",
        }
    }
}

macro_rules! watched {
    ($($variant:ident: $kind:ty),* $(,)?) => {
        /// A [`WatchEvent`] of any kind that is watched. Each converts to an [`Event`] with `into`.
        #[derive(Debug)]
        #[non_exhaustive]
        pub enum Watched {
            /// Of one of the ConfigMaps.
            ConfigMap(ConfigMapName, WatchEvent<core::ConfigMap>),
            $(#[doc = concat!("Of the kind `", stringify!($kind), "`.")] $variant(WatchEvent<$kind>),)*
        }

        $(impl From<WatchEvent<$kind>> for Event {
            fn from(event: WatchEvent<$kind>) -> Self {
                Self::Watched(Watched::$variant(event))
            }
        })*
    };
}

watched! {
    Provisioner: Provisioner,
    NodeTemplate: NodeTemplate,
    KarpenterProvisioner: Karpenters<Provisioner>,
    KarpenterTemplate: Karpenters<NodeTemplate>,
    NodeOverlay: NodeOverlay,
    Commitment: Commitment,
    Machine: Machine,
    Node: core::Node,
    Pod: core::Pod,
    DaemonSet: apps::DaemonSet,
    Deployment: apps::Deployment,
    RuntimeClass: node::RuntimeClass,
    LimitRange: core::LimitRange,
    Namespace: core::Namespace,
    PodDisruptionBudget: policy::PodDisruptionBudget,
    PersistentVolumeClaim: core::PersistentVolumeClaim,
    PersistentVolume: core::PersistentVolume,
    StorageClass: storage::StorageClass,
    CsiNode: storage::CSINode,
    VolumeAttachment: storage::VolumeAttachment,
}

/// Pairs a task with its outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(pub(crate) u64);

/// The reply to a task's last step, or the failure of the step at which it stopped.
pub type Outcome = Result<Reply, Failure>;

/// What a step gives back.
#[derive(Debug)]
#[non_exhaustive]
pub enum Reply {
    /// Nothing but its success.
    Done,
    /// The answer to `DescribeRegion`.
    Region(Region),
    /// The answer to `ResolveTemplate`. It has capacity reservations if the template has terms for them.
    Template(Arc<ResolvedTemplate>, Option<Result<Reservations, CloudError>>),
    /// The answer to `ListInstances`.
    Instances(Vec<Instance>),
    /// The answer to `DescribeInstance`.
    Instance(Option<Box<Instance>>),
    /// The answer to `Stop` and `Start`.
    Power(Power),
    /// The answer to `CheckInstanceStatus`.
    FailsStatusChecks(bool),
    /// The answer to `ListImpairedZones`: their names or ids, each with a clause that says why.
    ImpairedZones(BTreeMap<String, String>),
    /// The answer to `Plan`, and how long it took.
    Planned(Arc<Planned>, Duration),
}

/// A plan, and what it was made from.
#[derive(Debug)]
#[non_exhaustive]
pub struct Planned {
    /// The plan.
    pub plan: Plan,
    /// The cluster as it was when the planner was asked.
    pub snapshot: Snapshot,
}

/// Why a step did not happen.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// The object no longer exists.
    #[error("the object no longer exists")]
    Gone,
    /// The object is no longer at the version that the step was chosen for, or its name is taken.
    #[error("the object was changed or created meanwhile")]
    Conflict,
    /// A fresh read shows that the step is not called for. The watches are about to show the same.
    #[error("it is no longer called for")]
    Superseded,
    /// The API server understood, and said no.
    #[error("{message}")]
    Refused {
        /// The HTTP status.
        code: u16,
        /// The API server's explanation.
        message: String,
    },
    /// The request may or may not have taken effect.
    #[error("{0}")]
    Unanswered(String),
    /// A call to AWS failed.
    #[error(transparent)]
    Aws(#[from] CloudError),
    /// The planner panicked, whichever pods were left out.
    #[error("the planner failed")]
    Planner,
}

impl Failure {
    /// Whether it only means that the state was behind, which is routine.
    pub(crate) fn is_routine(&self) -> bool {
        matches!(self, Self::Gone | Self::Conflict | Self::Superseded)
    }
}

/// The longest that a runtime may hold an event back, to take a busy watch in bursts.
pub(crate) const GATHERING: Duration = Duration::from_millis(250);
