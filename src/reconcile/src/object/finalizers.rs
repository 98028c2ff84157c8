//! Mullion's finalizer.

use kube::core::ObjectMeta;
use mullion_model::names;

pub(crate) fn has_finalizer(meta: &ObjectMeta) -> bool {
    meta.finalizers.iter().flatten().any(|finalizer| finalizer == names::FINALIZER)
}

/// An object's finalizers, with ours among them.
pub(crate) fn with_finalizer(meta: &ObjectMeta) -> Vec<String> {
    without_finalizer(meta).into_iter().chain([names::FINALIZER.to_owned()]).collect()
}

/// An object's finalizers, but for ours.
pub(crate) fn without_finalizer(meta: &ObjectMeta) -> Vec<String> {
    meta.finalizers.iter().flatten().filter(|finalizer| *finalizer != names::FINALIZER).cloned().collect()
}
