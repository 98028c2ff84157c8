//! Where an instance is placed, and its network interfaces.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// An EC2 placement group, by exactly one of its name and its id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct PlacementGroupSelector {
    /// The group's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The group's id. Nodes then have it as the label `karpenter.k8s.aws/placement-group-id`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

/// A network interface that an instance is launched with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct NetworkInterface {
    /// The network card, from 0.
    #[schemars(range(min = 0))]
    pub network_card_index: i32,
    /// The interface's place on that card, from 0.
    #[schemars(range(min = 0))]
    pub device_index: i32,
    /// What kind of interface it is.
    pub interface_type: InterfaceType,
}

/// The kind of a network interface.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum InterfaceType {
    /// An ordinary one, with addresses.
    #[default]
    Interface,
    /// An Elastic Fabric Adapter without addresses.
    EfaOnly,
}

/// After how many idle seconds a security group forgets a connection.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ConnectionTracking {
    /// For an established TCP connection.
    #[schemars(range(min = 60, max = 432_000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tcp_established_timeout: Option<i32>,
    /// For a UDP flow that has seen more than one request and reply.
    #[schemars(range(min = 60, max = 180))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub udp_stream_timeout: Option<i32>,
    /// For any other UDP flow.
    #[schemars(range(min = 30, max = 60))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub udp_timeout: Option<i32>,
}

impl NetworkInterface {
    /// Whether it is an Elastic Fabric Adapter without addresses.
    pub fn is_efa_only(&self) -> bool {
        self.interface_type == InterfaceType::EfaOnly
    }
}
