//! The zones that AWS, or the cluster's owner, has declared to be in trouble.

use std::collections::BTreeMap;
use std::time::Duration;

use aws_sdk_arczonalshift::types::{AppliedStatus, AutoshiftAppliedStatus};
use mullion_reconcile::cloud::CloudError;

use crate::AwsCloud;
use crate::sdk::Tolerate;

/// Zones by name or by id, each with what has been declared.
type Declared = BTreeMap<String, String>;

/// Each source's last answer. Calls are most likely to fail while a zone is down, so it stands for a while.
pub(crate) struct LastDeclared(moka::future::Cache<&'static str, Declared>);

impl Default for LastDeclared {
    fn default() -> Self {
        Self(moka::future::Cache::builder().time_to_live(Duration::from_mins(30)).build())
    }
}

impl AwsCloud {
    /// One source that fails, or is not permitted, does not silence the other.
    pub(crate) async fn declared_impairments(&self) -> Declared {
        let (states, shifts) = futures::join!(self.zone_states(), self.zonal_shifts());
        let mut all = Declared::new();
        for (source, answer) in [("zone states", states), ("zonal shifts", shifts)] {
            match answer {
                Ok(declared) => self.last_declared.0.insert(source, declared).await,
                Err(error) => tracing::warn!(%error, "cannot read {source}"),
            }
            all.extend(self.last_declared.0.get(source).await.unwrap_or_default());
        }
        all
    }

    async fn zone_states(&self) -> Result<Declared, CloudError> {
        let request = self.sdk.ec2.describe_availability_zones();
        let reply = self.sdk.call("ec2:DescribeAvailabilityZones", request.send()).await?;
        let impaired = reply.availability_zones().iter().filter_map(|zone| {
            let state = zone.state().map(|it| it.as_str()).filter(|it| ["impaired", "unavailable"].contains(it))?;
            Some((zone.zone_name()?.to_owned(), format!("EC2 reports it as {state}")))
        });
        Ok(impaired.collect())
    }

    async fn zonal_shifts(&self) -> Result<Declared, CloudError> {
        let described = self.last_described().await?;
        let Some(arn) = &described.shiftable_arn else { return Ok(Declared::new()) };
        let request = self.sdk.arc.get_managed_resource().resource_identifier(arn);
        let reply = self.sdk.call("arc-zonal-shift:GetManagedResource", request.send()).await;
        let Some(reply) = reply.tolerate(&["ResourceNotFoundException"])? else { return Ok(Declared::new()) };
        // Of several shifts, only the one that takes precedence is applied.
        let manual = reply.zonal_shifts().iter().filter(|shift| shift.applied_status == AppliedStatus::Applied);
        let automatic = reply.autoshifts().iter().filter(|it| it.applied_status == AutoshiftAppliedStatus::Applied);
        let zones = manual.map(|shift| &shift.away_from).chain(automatic.map(|shift| &shift.away_from));
        Ok(zones.map(|id| (id.clone(), "a zonal shift is in force".to_owned())).collect())
    }
}
