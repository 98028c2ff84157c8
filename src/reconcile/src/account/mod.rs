//! What the cloud account holds and answers, as plain data.

mod error;
mod instance;
mod launch;
mod notice;
mod region;
mod reservation;
mod template;

pub use self::error::CloudError;
pub use self::instance::{Instance, InstanceState, Power, Termination};
pub use self::launch::{Attempt, Choice, FailureCause, LaunchOrder, LaunchOutcome, Launched, Scope, SetAside};
pub use self::notice::{MalformedNotice, Message, Notice, NoticeKind};
pub use self::region::{Cluster, InUse, PricedMarket, Region};
pub use self::reservation::{RESERVATION_UNAVAILABLE, Reservations};
pub use self::template::{Check, CheckKind, ClusterConfig, Image, ResolvedTemplate, SecurityGroup, Subnet, Verdict};
