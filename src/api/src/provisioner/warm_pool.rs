//! The settings that say which instances are kept stopped.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Headroom;

/// On-demand instances that are kept stopped. They cost their disks alone, and keep their images.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct WarmPool {
    /// Room to keep on stopped instances. They are launched ahead, given the template's `prePullImages` and stopped.
    #[schemars(length(max = 50))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spares: Vec<Headroom>,
    /// Stop a node that is no longer needed instead of terminating it. Its disk keeps whatever its pods left there.
    /// Default false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reuse: bool,
    /// The most instances to keep stopped, spares included. Default 20.
    #[schemars(range(max = 1000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_instances: Option<u32>,
}
