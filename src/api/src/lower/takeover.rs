//! The record of a move off a node that is not ours. There is no Machine to carry it, so the Node does.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};

/// The annotation that holds a [`Takeover`].
pub const TAKEOVER: &str = "mullion.sh/replacement";

/// How far the move off a marked node has come. In each phase the node has Mullion's taint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Takeover {
    /// It waits for pods that must not be evicted.
    Closed,
    /// Room is being made for its pods.
    Launching,
    /// Its pods are being evicted.
    Evicting,
    /// It is empty, and left to its owner.
    Drained,
}

impl Takeover {
    /// What a Node's annotation says.
    pub fn of(node: &ObjectMeta) -> Option<Self> {
        serde_json::from_value(node.annotations.as_ref()?.get(TAKEOVER)?.as_str().into()).ok()
    }

    /// Whether the node's pods need another place now.
    pub fn is_moving(self) -> bool {
        matches!(self, Self::Launching | Self::Evicting)
    }
}
