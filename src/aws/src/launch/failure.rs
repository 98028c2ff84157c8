//! What EC2's launch errors mean for the next plan.

use std::collections::BTreeMap;

use mullion_api::launch::LaunchOption;
use mullion_model::{CapacityType, Market};
use mullion_reconcile::cloud::{FailureCause, RESERVATION_UNAVAILABLE, Scope, SetAside};

use super::TEMPLATE_GONE;
use crate::sdk::shorten;

/// One error of a launch, and the options that it struck.
pub(super) struct Failure<'a> {
    pub cause: FailureCause,
    pub code: String,
    pub message: String,
    options: Vec<&'a LaunchOption>,
}

impl<'a> Failure<'a> {
    pub fn new(code: &str, message: &str, mut options: Vec<&'a LaunchOption>) -> Self {
        let names_subnet = |option: &&LaunchOption| message.contains(&option.subnet_id);
        let names_type = |option: &&LaunchOption| message.contains(&option.instance_type);
        // These codes may concern the whole template. They concern one pool if the reply or its text says which.
        let is_one_pool = match code {
            NO_SUBNET => narrow(&mut options, names_subnet) || options.len() == 1,
            "InvalidParameterCombination" => {
                narrow(&mut options, names_type) || (options.len() == 1 && message.contains("instance type"))
            }
            _ => false,
        };
        let cause = if is_one_pool { FailureCause::Unsupported } else { cause_of(code, message) };
        Self { cause, code: code.to_owned(), message: shorten(message), options }
    }

    /// Whether it only points at another error. A fleet that fails says this of every override that it did not try.
    pub fn is_echo(&self) -> bool {
        self.code == "UnfulfillableCapacity" && self.message.contains("review errors in the response")
    }
}

/// Keeps the options that are named, if any is.
fn narrow(options: &mut Vec<&LaunchOption>, is_named: impl Fn(&&LaunchOption) -> bool) -> bool {
    let found = options.iter().any(&is_named);
    if found {
        options.retain(is_named);
    }
    found
}

/// The failures of a launch into a capacity reservation. One that is full, has ended or does not suit the instance says
/// nothing of on-demand capacity, to which the next plan turns.
pub(super) fn in_reservation(mut failures: Vec<Failure<'_>>) -> Vec<Failure<'_>> {
    for failure in &mut failures {
        let is_of_capacity =
            matches!(failure.cause, FailureCause::NoCapacity | FailureCause::Unsupported | FailureCause::Quota);
        if is_of_capacity
            || [&failure.code, &failure.message].iter().any(|it| it.to_lowercase().contains("reservation"))
        {
            if failure.code != RESERVATION_UNAVAILABLE {
                failure.message = format!("{}: {}", failure.code, failure.message);
            }
            (failure.cause, failure.code) = (FailureCause::NoCapacity, RESERVATION_UNAVAILABLE.to_owned());
        }
    }
    failures
}

pub(super) fn cause_of(code: &str, message: &str) -> FailureCause {
    match code {
        "InsufficientInstanceCapacity"
        | "InsufficientCapacity"
        | "UnfulfillableCapacity"
        | "ReservationCapacityExceeded"
        | "SpotMaxPriceTooLow" => FailureCause::NoCapacity,
        "Unsupported" | "InvalidFleetConfiguration" | "UnsupportedOperation" | "VolumeTypeNotAvailableInZone" => {
            FailureCause::Unsupported
        }
        // An account that may not launch spot at all is one with a spot quota of nothing.
        "VcpuLimitExceeded" | "InstanceLimitExceeded" | "MaxSpotInstanceCountExceeded" | FLEET_QUOTA | NO_SPOT_ROLE => {
            FailureCause::Quota
        }
        "InsufficientFreeAddressesInSubnet" => FailureCause::SubnetFull,
        "InternalError" | "ServiceUnavailable" | "Unavailable" | THROTTLED => FailureCause::Transient,
        // EC2 learns of a new profile some seconds after IAM.
        "InvalidParameterValue" if message.to_lowercase().replace(' ', "").contains("instanceprofile") => {
            FailureCause::Transient
        }
        _ if TEMPLATE_GONE.contains(&code) => FailureCause::Transient,
        _ => FailureCause::Refused,
    }
}

pub(super) const THROTTLED: &str = "RequestLimitExceeded";
const NO_SUBNET: &str = "InvalidSubnetID.NotFound";
const FLEET_QUOTA: &str = "MaxFleetCountExceeded";
const NO_SPOT_ROLE: &str = "AuthFailure.ServiceLinkedRoleCreationNotPermitted";

/// What to leave out of the next plans.
pub(super) fn set_aside(
    failures: &[Failure<'_>],
    capacity_type: CapacityType,
    launched: bool,
    market: Option<&Market>,
) -> Vec<SetAside> {
    let offerings = |instance_types, zone| Scope::Offerings { instance_types, zone, capacity_type };
    let mut scopes = Vec::new();
    let mut over_quota = BTreeMap::<_, (&Failure, Vec<&str>)>::new();
    for (failure, option) in failures.iter().flat_map(|it| it.options.iter().map(move |option| (it, *option))) {
        let name = &option.instance_type;
        match failure.cause {
            FailureCause::Unsupported if failure.code == NO_SUBNET => {
                scopes.push((failure, Scope::Subnet(option.subnet_id.clone())));
            }
            FailureCause::NoCapacity | FailureCause::Unsupported => {
                scopes.push((failure, offerings(vec![name.clone()], Some(option.zone.clone()))));
            }
            FailureCause::SubnetFull => scopes.push((failure, Scope::Subnet(option.subnet_id.clone()))),
            FailureCause::Quota => {
                let class = (![FLEET_QUOTA, NO_SPOT_ROLE].contains(&failure.code.as_str())).then(|| quota_class(name));
                over_quota.entry(class).or_insert((failure, Vec::new())).1.push(name);
            }
            FailureCause::Refused | FailureCause::Transient => {}
        }
    }
    for (class, (failure, failed)) in over_quota {
        // A quota counts vCPUs, so a smaller type may still fit. On spot it is quicker to turn to on-demand.
        let keep_smaller = class.is_some() && (launched || capacity_type == CapacityType::OnDemand);
        scopes.push((failure, offerings(under_quota(class, &failed, keep_smaller, market), None)));
    }
    let mut all = Vec::new();
    for (failure, scope) in scopes {
        if !all.iter().any(|known: &SetAside| known.scope == scope) {
            all.push(SetAside { scope, cause: failure.cause, code: failure.code.clone() });
        }
    }
    all
}

/// The types that would fail as these did: those of the same class, or with `None` of every class.
fn under_quota(class: Option<&str>, failed: &[&str], keep_smaller: bool, market: Option<&Market>) -> Vec<String> {
    let types = || market.iter().flat_map(|market| &market.listings).map(|listing| &listing.instance_type);
    let smallest = types().filter(|it| failed.contains(&it.name.as_str())).map(|it| it.vcpus).min();
    let least = if keep_smaller { smallest.unwrap_or(u32::MAX) } else { 0 };
    let alike = types().filter(|it| class.is_none_or(|class| quota_class(&it.name) == class) && it.vcpus >= least);
    let mut names: Vec<_> = alike.map(|it| it.name.as_str()).chain(failed.iter().copied()).map(str::to_owned).collect();
    names.sort();
    names.dedup();
    names
}

/// The group of families whose vCPUs EC2 counts together.
fn quota_class(instance_type: &str) -> &'static str {
    let named = ["dl", "hpc", "inf", "trn", "mac", "f", "g", "p", "u", "x"];
    let prefix = named.into_iter().find(|prefix| instance_type.starts_with(prefix));
    prefix.unwrap_or(if instance_type.starts_with("vt") { "g" } else { "standard" })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use mullion_model::{InstanceType, Listing};

    use super::*;

    fn scopes(code: &str, capacity_type: CapacityType) -> Vec<Scope> {
        let listing = |(name, vcpus): (&str, u32)| Listing {
            instance_type: Arc::new(InstanceType { name: name.into(), vcpus, ..InstanceType::default() }),
            linux: Arc::default(),
            windows: Arc::default(),
        };
        let types = [("c5.2xlarge", 8), ("g5.xlarge", 4), ("m5.large", 2), ("m5.xlarge", 4)];
        let market = Market { listings: types.map(listing).into(), ..Market::default() };
        let (instance_type, zone, subnet_id) = ("m5.xlarge".into(), "a".into(), "subnet-1".into());
        let option = LaunchOption { instance_type, zone, subnet_id, ..LaunchOption::default() };
        let failures = [Failure::new(code, "", vec![&option]), Failure::new(code, "", vec![&option])];
        set_aside(&failures, capacity_type, false, Some(&market)).into_iter().map(|it| it.scope).collect()
    }

    fn offerings(types: &[&str], zone: Option<&str>, capacity_type: CapacityType) -> Vec<Scope> {
        let instance_types = types.iter().map(ToString::to_string).collect();
        vec![Scope::Offerings { instance_types, zone: zone.map(str::to_owned), capacity_type }]
    }

    #[test]
    fn no_capacity_sets_aside_one_pool() {
        let spot = CapacityType::Spot;
        assert_eq!(scopes("InsufficientInstanceCapacity", spot), offerings(&["m5.xlarge"], Some("a"), spot));
    }

    #[test]
    fn the_spot_quota_sets_aside_every_type_that_counts_towards_it() {
        let spot = CapacityType::Spot;
        let expected = offerings(&["c5.2xlarge", "m5.large", "m5.xlarge"], None, spot);
        assert_eq!(scopes("MaxSpotInstanceCountExceeded", spot), expected);
    }

    #[test]
    fn the_on_demand_quota_leaves_smaller_types_to_try() {
        let on_demand = CapacityType::OnDemand;
        assert_eq!(scopes("VcpuLimitExceeded", on_demand), offerings(&["c5.2xlarge", "m5.xlarge"], None, on_demand));
    }

    #[test]
    fn a_full_subnet_is_set_aside_and_a_bad_template_blames_no_offering() {
        let spot = CapacityType::Spot;
        assert_eq!(scopes("InsufficientFreeAddressesInSubnet", spot), [Scope::Subnet("subnet-1".into())]);
        assert_eq!(scopes("InvalidAMIID.NotFound", spot), []);
    }

    #[test]
    fn a_combination_concerns_one_pool_only_if_ec2_speaks_of_the_type() {
        let option = LaunchOption { instance_type: "m5.large".into(), ..LaunchOption::default() };
        for (message, cause) in [
            ("EFA interfaces are not supported on m5.large", FailureCause::Unsupported),
            ("The specified instance type is not eligible for Free Tier", FailureCause::Unsupported),
            ("The parameter iops is not supported for gp2 volumes", FailureCause::Refused),
        ] {
            assert_eq!(Failure::new("InvalidParameterCombination", message, vec![&option]).cause, cause, "{message}");
        }
    }

    #[test]
    fn a_profile_that_ec2_has_not_seen_yet_is_worth_another_try() {
        let message = "Value (p) for parameter iamInstanceProfile.name is invalid. Invalid IAM Instance Profile name";
        assert_eq!(cause_of("InvalidParameterValue", message), FailureCause::Transient);
        assert_eq!(cause_of("InvalidParameterValue", "Invalid value for volumeSize"), FailureCause::Refused);
    }
}
