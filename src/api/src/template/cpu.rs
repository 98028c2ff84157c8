//! The processor's options.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{NodeTemplateSpec, Switch};

/// What an instance's processor offers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CpuOptions {
    /// Whether the node can run a hypervisor, such as Hyper-V or KVM. With `enabled`, only types that can are launched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub nested_virtualization: Option<Switch>,
}

impl NodeTemplateSpec {
    /// Whether instances are launched with nested virtualization. Without it, EC2's default is the same as `disabled`.
    pub fn nests_virtualization(&self) -> bool {
        self.cpu_options.as_ref().is_some_and(|options| options.nested_virtualization == Some(Switch::Enabled))
    }
}
