//! The `Commitment` kind: what is paid for already.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use kube::CustomResource;
use mullion_model::{self as model, Prepaid, Price, Requirements};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::provisioner::NodeRequirement;
use crate::scalar::Decimal;

/// Reserved Instances, or a Savings Plan, that this cluster may count on.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "mullion.sh",
    version = "v1alpha1",
    kind = "Commitment",
    category = "mullion",
    derive = "PartialEq",
    doc = "Reserved Instances, or a Savings Plan, that this cluster may count on. All Provisioners share it.",
    printcolumn(name = "Instances", type_ = "integer", json_path = ".spec.instances"),
    printcolumn(name = "USD/hour", type_ = "string", json_path = ".spec.usdPerHour"),
    printcolumn(name = "Ends", type_ = "string", json_path = ".spec.endTime"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct CommitmentSpec {
    /// The on-demand nodes that it applies to, by their type, family, OS, zone or any other label. Default: all.
    #[schemars(length(max = 100))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<NodeRequirement>,
    /// Reserved Instances: how many such nodes are paid for. Excludes `usdPerHour`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instances: Option<u32>,
    /// A Savings Plan: the US dollars an hour of it that this cluster may use. Needs `discountPercent`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usd_per_hour: Option<Decimal>,
    /// How far the Savings Plan's rates are below the list prices, such as 28. The Windows licence gets no discount.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub discount_percent: Option<Decimal>,
    /// When it ends: a time such as `2027-06-30T14:00:00Z`, or a date, which means its start in UTC. Default: never.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub end_time: Option<String>,
}

impl CommitmentSpec {
    pub(crate) fn hourly(&self) -> Result<Option<Price>, String> {
        self.usd_per_hour.as_ref().map(|it| it.0.parse::<Price>().map_err(|error| error.to_string())).transpose()
    }

    /// In hundredths of a percent.
    pub(crate) fn discount(&self) -> Result<Option<u32>, String> {
        let read = |Decimal(text): &Decimal| {
            let percent = text.strip_suffix('%').unwrap_or(text).parse::<Price>().ok();
            let hundredths = percent.and_then(|it| u32::try_from(it.micros() / 10_000).ok()).filter(|it| *it < 10_000);
            hundredths.ok_or_else(|| format!("{text:?} is not a percentage from 0 to below 100, such as 28"))
        };
        self.discount_percent.as_ref().map(read).transpose()
    }

    pub(crate) fn end(&self) -> Result<Option<Timestamp>, String> {
        let read = |text: &String| {
            let date =
                || TimeZone::UTC.to_timestamp(text.parse::<Date>().ok().filter(|_| text.len() <= 10)?.into()).ok();
            let time = text.parse().ok().or_else(date);
            time.ok_or_else(|| {
                format!("{text:?} is neither a date such as 2027-06-30 nor a time such as 2027-06-30T14:00:00Z")
            })
        };
        self.end_time.as_ref().map(read).transpose()
    }
}

impl Commitment {
    /// The same in the planner's terms. One that has a fault is only warned of.
    pub fn to_model(&self) -> model::Commitment {
        let (name, spec, faults) = (self.metadata.name.as_deref().unwrap_or_default(), &self.spec, self.validate());
        let prepaid = match (spec.instances, spec.hourly(), spec.discount()) {
            (Some(count), ..) if faults.is_empty() => Prepaid::Instances(count),
            (None, Ok(Some(hourly)), Ok(Some(discount))) if faults.is_empty() => Prepaid::Spend { hourly, discount },
            _ => return model::Commitment::unusable(name, crate::Fault::summary(&faults)),
        };
        let requirements = Requirements::for_nodes(spec.requirements.iter().map(NodeRequirement::to_model));
        let mut commitment = model::Commitment::new(name, requirements, prepaid);
        commitment.ends = spec.end().unwrap_or_default();
        commitment
    }
}
