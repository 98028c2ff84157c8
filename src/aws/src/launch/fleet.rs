//! The CreateFleet call. It depends on nothing but the recorded request and the attempt, so a replay is identical.

use aws_sdk_ec2::operation::create_fleet::CreateFleetOutput;
use aws_sdk_ec2::operation::create_fleet::builders::CreateFleetFluentBuilder;
use aws_sdk_ec2::types::{
    CapacityReservationOptionsRequest, CreateFleetError, CreateFleetInstance, DefaultTargetCapacityType,
    FleetCapacityReservationUsageStrategy, FleetLaunchTemplateConfigRequest, FleetLaunchTemplateOverridesRequest,
    FleetLaunchTemplateSpecificationRequest, FleetOnDemandAllocationStrategy, FleetType,
    LaunchTemplateAndOverridesResponse, OnDemandOptionsRequest, ResourceType, SpotAllocationStrategy,
    SpotOptionsRequest, TagSpecification, TargetCapacitySpecificationRequest,
};
use mullion_api::launch::{LaunchOption, LaunchRequest, LaunchTemplate};
use mullion_model::{CapacityType, names};
use mullion_reconcile::cloud::{Attempt, CloudError, FailureCause, LaunchOutcome, Launched};

use super::failure::{Failure, THROTTLED, cause_of, in_reservation, set_aside};
use crate::sdk::code;
use crate::{AwsCloud, tags};

impl AwsCloud {
    pub(crate) async fn create_fleet(&self, request: &LaunchRequest, attempt: &Attempt<'_>) -> LaunchOutcome {
        let capacity_type = CapacityType::from_name(&request.capacity_type).unwrap_or_default();
        let send = |open_first| {
            self.sdk.call("ec2:CreateFleet", self.fleet_call(request, capacity_type, attempt, open_first).send())
        };
        let open_first = request.capacity_type == CapacityType::OnDemand.as_str();
        self.launch_pace.wait().await;
        let mut reply = send(open_first).await;
        // Release 0.1 asked for no open reservation, and a request of its own must be repeated as it sent it.
        if open_first && reply.as_ref().is_err_and(|error| code(error) == "IdempotentParameterMismatch") {
            reply = send(false).await;
        }
        let is_error = reply.is_err();
        let (instance, mut failures) = match reply {
            Ok(reply) => match self.in_full(reply).await {
                Ok(reply) => (launched(request, &reply), failures(request, &reply)),
                Err(error) => return LaunchOutcome::Unknown { message: error.to_string() },
            },
            Err(error) if settles_nothing(&error) => return LaunchOutcome::Unknown { message: error.to_string() },
            Err(error) => {
                let message = match &error {
                    CloudError::Refused { message, .. } | CloudError::Unavailable { message, .. } => message.clone(),
                    other => other.to_string(),
                };
                (None, vec![Failure::new(code(&error), &message, request.options().map(|(_, it)| it).collect())])
            }
        };
        if !failures.iter().all(Failure::is_echo) {
            failures.retain(|failure| !failure.is_echo());
        }
        if failures.iter().any(|failure| failure.code == THROTTLED) {
            self.launch_pace.slow_down();
        } else {
            self.discovery.forget_subnets();
        }
        let failures = if request.capacity_type == names::RESERVED { in_reservation(failures) } else { failures };
        let market = self.markets.latest();
        let set_aside = set_aside(&failures, capacity_type, instance.is_some(), market.as_deref());
        if let Some(instance) = instance {
            return LaunchOutcome::Launched { instance, set_aside };
        }
        let Some(worst) = failures.iter().min_by_key(|failure| failure.cause) else {
            return LaunchOutcome::Unknown { message: "CreateFleet named neither an instance nor an error".into() };
        };
        if failures.iter().any(|failure| failure.code.starts_with("InvalidLaunchTemplate")) {
            let ids: Vec<_> = request.templates.iter().map(|template| template.id.as_str()).collect();
            self.launch_templates.doubt(&ids).await;
        }
        if worst.cause == FailureCause::Refused {
            self.discovery.forget_all();
        }
        LaunchOutcome::Failed {
            cause: worst.cause,
            message: format!("{}: {}", worst.code, worst.message),
            set_aside,
            unread: is_error
                && (matches!(worst.cause, FailureCause::Refused | FailureCause::Transient)
                    || worst.code.starts_with("Invalid")),
        }
    }

    /// The reply to a token that EC2 has seen before may name only the fleet, whose record has the rest.
    async fn in_full(&self, reply: CreateFleetOutput) -> Result<CreateFleetOutput, CloudError> {
        let is_bare = reply.instances().is_empty() && reply.errors().is_empty();
        let Some(id) = reply.fleet_id().filter(|_| is_bare) else { return Ok(reply) };
        let found = self.sdk.call("ec2:DescribeFleets", self.sdk.ec2.describe_fleets().fleet_ids(id).send()).await?;
        let Some(fleet) = found.fleets.and_then(|mut all| all.pop()) else { return Ok(reply) };
        let instances = fleet.instances.into_iter().flatten().map(|it| {
            let group = CreateFleetInstance::builder().set_instance_ids(it.instance_ids);
            let group = group.set_launch_template_and_overrides(it.launch_template_and_overrides);
            group.set_instance_type(it.instance_type).build()
        });
        let errors = fleet.errors.into_iter().flatten().map(|it| {
            let error = CreateFleetError::builder().set_error_code(it.error_code).set_error_message(it.error_message);
            error.set_launch_template_and_overrides(it.launch_template_and_overrides).build()
        });
        let reply = CreateFleetOutput::builder().set_instances(Some(instances.collect()));
        Ok(reply.set_errors(Some(errors.collect())).build())
    }

    fn fleet_call(
        &self,
        request: &LaunchRequest,
        capacity: CapacityType,
        attempt: &Attempt,
        open_reservations_first: bool,
    ) -> CreateFleetFluentBuilder {
        let mut tags = request.tags.clone();
        tags.insert(names::MACHINE_TAG.into(), attempt.machine.into());
        tags.insert(names::MACHINE_UID_TAG.into(), attempt.machine_uid.into());
        let tagged = [ResourceType::Fleet, ResourceType::Instance, ResourceType::Volume]
            .map(|kind| TagSpecification::builder().resource_type(kind).set_tags(Some(tags::to_ec2(&tags))).build());
        let target = TargetCapacitySpecificationRequest::builder()
            .total_target_capacity(1)
            .default_target_capacity_type(DefaultTargetCapacityType::from(capacity.as_str()));
        let call = (self.sdk.ec2.create_fleet())
            .r#type(FleetType::Instant)
            .client_token(attempt.token())
            .target_capacity_specification(target.build())
            .set_launch_template_configs(Some(request.templates.iter().map(|it| config(it, capacity)).collect()))
            .set_tag_specifications(Some(tagged.into()))
            .set_context(request.context.clone());
        let reservations = CapacityReservationOptionsRequest::builder()
            .usage_strategy(FleetCapacityReservationUsageStrategy::UseCapacityReservationsFirst);
        match capacity {
            CapacityType::OnDemand => call.on_demand_options(
                OnDemandOptionsRequest::builder()
                    .allocation_strategy(FleetOnDemandAllocationStrategy::Prioritized)
                    .set_capacity_reservation_options(open_reservations_first.then(|| reservations.build()))
                    .build(),
            ),
            CapacityType::Spot => call.spot_options(
                SpotOptionsRequest::builder()
                    .allocation_strategy(SpotAllocationStrategy::PriceCapacityOptimized)
                    .build(),
            ),
        }
    }
}

fn config(template: &LaunchTemplate, capacity_type: CapacityType) -> FleetLaunchTemplateConfigRequest {
    let version = FleetLaunchTemplateSpecificationRequest::builder()
        .launch_template_id(&template.id)
        .version(template.version.to_string());
    let overrides = template.options.iter().map(|option| {
        FleetLaunchTemplateOverridesRequest::builder()
            .instance_type(option.instance_type.as_str().into())
            .subnet_id(&option.subnet_id)
            .availability_zone(&option.zone)
            .set_priority((capacity_type == CapacityType::OnDemand).then_some(option.priority.into()))
            .build()
    });
    FleetLaunchTemplateConfigRequest::builder()
        .launch_template_specification(version.build())
        .set_overrides(Some(overrides.collect()))
        .build()
}

/// Whether an instance may exist despite the error: from this call, or from an earlier one with the same token.
fn settles_nothing(error: &CloudError) -> bool {
    match error {
        // With good credentials it means that an image or a snapshot is not shared with the account.
        CloudError::Unavailable { code, message, .. } if code == "AuthFailure" => message.contains("credentials"),
        // EC2 reports a lack of capacity with status 500.
        CloudError::Unavailable { code, message, .. } => cause_of(code, message) != FailureCause::NoCapacity,
        CloudError::Refused { code, .. } => code.starts_with("Idempoten"),
        _ => false,
    }
}

fn launched(request: &LaunchRequest, reply: &CreateFleetOutput) -> Option<Launched> {
    let (group, id) = reply.instances().iter().find_map(|group| Some((group, group.instance_ids().first()?)))?;
    let named = group.instance_type().map(|it| it.as_str());
    let options = options(request, group.launch_template_and_overrides());
    let option = options.into_iter().find(|option| named.is_none_or(|name| option.instance_type == name));
    Some(Launched {
        id: id.clone(),
        instance_type: named.or(option.map(|it| it.instance_type.as_str())).unwrap_or_default().to_owned(),
        zone: option.map(|it| it.zone.clone()).unwrap_or_default(),
    })
}

fn failures<'a>(request: &'a LaunchRequest, reply: &CreateFleetOutput) -> Vec<Failure<'a>> {
    let read = |error: &CreateFleetError| {
        let options = options(request, error.launch_template_and_overrides());
        Failure::new(error.error_code().unwrap_or_default(), error.error_message().unwrap_or_default(), options)
    };
    reply.errors().iter().map(read).collect()
}

/// The options that a part of the reply speaks of. It may name the subnet, the zone or neither.
fn options<'a>(request: &'a LaunchRequest, part: Option<&LaunchTemplateAndOverridesResponse>) -> Vec<&'a LaunchOption> {
    let named = part.and_then(|part| part.overrides());
    let is_meant = |option: &&LaunchOption| {
        named.is_none_or(|named| {
            named.instance_type().is_none_or(|it| it.as_str() == option.instance_type)
                && named.subnet_id().is_none_or(|it| it == option.subnet_id)
                && named.availability_zone().is_none_or(|it| it == option.zone)
        })
    };
    request.options().map(|(_, option)| option).filter(is_meant).collect()
}
