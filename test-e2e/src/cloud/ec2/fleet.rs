//! `CreateFleet` of type `instant`.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::{Value, json};

use super::launch_checks::check;
use super::{reservations, specified_tags, templates};
use crate::cloud::account::{Account, LaunchTemplate, Subnet};
use crate::cloud::images::Image;
use crate::cloud::instance::Instance;
use crate::cloud::types::InstanceType;
use crate::cloud::wire::{Refusal, Reply, glob, items, number, require, required};

/// One override of a request: a way to launch.
pub(super) struct Candidate {
    pub template: Arc<LaunchTemplate>,
    pub instance_type: InstanceType,
    pub subnet: Subnet,
    pub image: Option<Image>,
    pub spot: bool,
    priority: Option<f64>,
}

pub(super) fn create(account: &mut Account, params: &Value) -> Reply {
    require(params["Type"] == "instant", "InvalidParameterValue", "Only instant fleets are simulated")?;
    let target = &params["TargetCapacitySpecification"];
    let count = required(target, "TotalTargetCapacity")?.parse().unwrap_or(0);
    let lifecycle = required(target, "DefaultTargetCapacityType")?;
    let spot = lifecycle == "spot";
    let strategy = params[if spot { "SpotOptions" } else { "OnDemandOptions" }]["AllocationStrategy"].as_str();
    let prioritized = strategy.is_some_and(|strategy| strategy.ends_with("prioritized"));
    let mut candidates = candidates(account, params, spot)?;
    candidates.sort_by(|one, other| one.rank(prioritized).total_cmp(&other.rank(prioritized)));
    if params["OnDemandOptions"]["CapacityReservationOptions"]["UsageStrategy"] == "use-capacity-reservations-first" {
        candidates.sort_by_key(|it| !matches!(reservations::for_launch(account, it), Ok(Some(_))));
    }

    let fleet = account.new_id("fleet");
    let (mut launched, mut errors) = (Vec::new(), Vec::new());
    let mut has_given_up = false;
    for candidate in &candidates {
        while launched.len() < count {
            let mut entry = candidate.summary(lifecycle);
            let outcome = if has_given_up { Err(not_tried()) } else { launch(account, candidate, params, &fleet) };
            match outcome {
                Ok(id) => {
                    entry["instanceIds"] = json!([id]);
                    entry["instanceType"] = json!(candidate.instance_type.name);
                    launched.push(entry);
                }
                Err(Refusal { code, message, .. }) => {
                    has_given_up |= !LOOKS_FURTHER.iter().any(|pattern| glob(pattern, &code));
                    entry["errorCode"] = json!(code);
                    entry["errorMessage"] = json!(message);
                    errors.push(entry);
                    break;
                }
            }
        }
    }
    // The errors come in no particular order.
    errors.reverse();
    Ok(json!({"fleetId": fleet, "fleetInstanceSet": launched, "errorSet": errors}))
}

/// After any other error the fleet fails, and the remaining overrides get [`not_tried`].
const LOOKS_FURTHER: [&str; 4] = ["Insufficient*", "Unsupported*", "VcpuLimitExceeded", "MaxSpotInstanceCountExceeded"];

fn not_tried() -> Refusal {
    Refusal::new("UnfulfillableCapacity", "Failed to fulfill capacity. Please review errors in the response.")
}

pub(super) fn describe(account: &Account, params: &Value) -> Value {
    let replies = account.tokens.values().map(|(_, reply)| reply);
    json!({"fleetSet": Vec::from_iter(replies.filter(|reply| items(&params["FleetId"]).contains(&reply["fleetId"])))})
}

fn candidates(account: &Account, params: &Value, spot: bool) -> Result<Vec<Candidate>, Refusal> {
    let configs = items(&params["LaunchTemplateConfigs"]);
    require((1..=50).contains(&configs.len()), "InvalidParameterValue", "Give 1 to 50 launch template configs")?;
    let (mut candidates, mut pools) = (Vec::new(), BTreeSet::new());
    for config in configs {
        let specification = &config["LaunchTemplateSpecification"];
        let template = Arc::new(templates::find(account, specification)?.clone());
        let known_version = ["1", "$Latest", "$Default"].contains(&required(specification, "Version")?);
        require(known_version, "InvalidLaunchTemplateId.VersionNotFound", "The version does not exist")?;
        for choice in items(&config["Overrides"]) {
            let (kind, subnet) = (required(choice, "InstanceType")?, required(choice, "SubnetId")?);
            let unknown = |code, name| Refusal::new(code, format!("'{name}' does not exist"));
            let instance_type = account.types.get(kind).ok_or_else(|| unknown("InvalidParameterValue", kind))?.clone();
            let found = account.subnets.iter().find(|known| known.id == subnet);
            let subnet = found.ok_or_else(|| unknown("InvalidSubnetID.NotFound", subnet))?.clone();
            let fresh = pools.insert((kind, subnet.zone.clone()));
            require(fresh, "InvalidFleetConfig", "The fleet configuration contains duplicate instance pools.")?;
            let image = choice["ImageId"].as_str().or(template.data["ImageId"].as_str());
            let image = account.images.iter().find(|known| Some(known.id.as_str()) == image).cloned();
            let priority = number(&choice["Priority"]);
            candidates.push(Candidate {
                template: Arc::clone(&template),
                instance_type,
                subnet,
                image,
                spot,
                priority,
            });
        }
    }
    Ok(candidates)
}

fn launch(account: &mut Account, candidate: &Candidate, params: &Value, fleet: &str) -> Result<String, Refusal> {
    if let Some(left) = account.throttled_launches.checked_sub(1) {
        account.throttled_launches = left;
        return Err(Refusal::new("RequestLimitExceeded", "Request limit exceeded."));
    }
    let image = check(account, candidate)?.clone();
    let mut tags = specified_tags(&candidate.template.data, "instance")?;
    tags.extend(specified_tags(params, "instance")?);
    let plain = |key: &String| key.chars().all(|c| c.is_ascii_alphanumeric() || "+-=.,_:@".contains(c));
    // As in an account whose defaults expose them.
    let exposed = candidate.template.data["MetadataOptions"]["InstanceMetadataTags"] != "disabled";
    require(
        !exposed || tags.keys().all(plain),
        "InvalidParameterValue",
        "A tag key is not valid in instance metadata",
    )?;
    tags.insert("aws:ec2:fleet-id".to_owned(), fleet.to_owned());
    tags.insert("aws:ec2launchtemplate:id".to_owned(), candidate.template.id.clone());
    let instance = Instance {
        spot: candidate.spot,
        reservation: reservations::for_launch(account, candidate)?.map(str::to_owned),
        tags,
        template: Arc::new(candidate.template.data.clone()),
        client_token: params["ClientToken"].as_str().map(str::to_owned),
        ..Instance::new(account, candidate.instance_type.clone(), image, &candidate.subnet)
    };
    let id = instance.id.clone();
    account.instances.push(instance);
    Ok(id)
}

impl Candidate {
    /// Candidates are tried from the lowest rank up. Only a `prioritized` strategy looks at anything but price.
    fn rank(&self, prioritized: bool) -> f64 {
        let windows = self.image.as_ref().is_some_and(Image::is_windows);
        let price = self.instance_type.price(windows, self.spot, &self.subnet.zone);
        if prioritized { self.priority.unwrap_or(f64::MAX) } else { price.unwrap_or_default() }
    }

    fn summary(&self, lifecycle: &str) -> Value {
        json!({
            "lifecycle": lifecycle,
            "launchTemplateAndOverrides": {
                "launchTemplateSpecification": {"launchTemplateId": self.template.id, "version": "1"},
                "overrides": {
                    "instanceType": self.instance_type.name,
                    "subnetId": self.subnet.id,
                    "availabilityZone": self.subnet.zone,
                    "priority": self.priority,
                },
            },
        })
    }
}
