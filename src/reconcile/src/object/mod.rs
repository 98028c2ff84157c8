//! Reading, naming and patching Kubernetes objects.

mod finalizers;
mod karpenters;
mod parsed;
mod patch;
mod reference;

pub(crate) use self::finalizers::{has_finalizer, with_finalizer, without_finalizer};
pub use self::karpenters::Karpenters;
pub use self::parsed::Parsed;
pub(crate) use self::parsed::Unreadable;
pub(crate) use self::patch::merge_patch;
pub use self::reference::{PodRef, Subject};
