//! The record of a launch, kept on a Machine so that it can be sent again unchanged.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Everything that one CreateFleet call sends, but for the Machine's own name and UID.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LaunchRequest {
    /// `on-demand`, `spot` or `reserved`.
    pub capacity_type: String,
    /// The launch templates, each with the choices that it serves.
    pub templates: Vec<LaunchTemplate>,
    /// Tags for the fleet, the instance and its volumes.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, String>,
    /// CreateFleet's `Context`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<String>,
}

/// One version of a launch template.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LaunchTemplate {
    /// The launch template's id.
    pub id: String,
    /// The version's number.
    pub version: i64,
    /// The image that the version boots.
    pub image_id: String,
    /// Where and as what it may be launched.
    pub options: Vec<LaunchOption>,
}

/// An instance type in a subnet.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct LaunchOption {
    /// The instance type.
    pub instance_type: String,
    /// The subnet's availability zone.
    pub zone: String,
    /// The subnet.
    pub subnet_id: String,
    /// Its place in the order of preference; the planned offering is 0.
    pub priority: u32,
    /// The price that the plan assumed, in millionths of a US dollar an hour.
    pub hourly_micro_dollars: i64,
}

impl LaunchRequest {
    /// Every option, with its launch template.
    pub fn options(&self) -> impl Iterator<Item = (&LaunchTemplate, &LaunchOption)> {
        self.templates.iter().flat_map(|template| template.options.iter().map(move |option| (template, option)))
    }

    /// The option that an instance of this type in this zone was launched from.
    pub fn option(&self, instance_type: &str, zone: &str) -> Option<(&LaunchTemplate, &LaunchOption)> {
        self.options().find(|(_, option)| option.instance_type == instance_type && option.zone == zone)
    }
}
