//! From a planned node to a request, and from the request to an instance.

mod contents;
mod failure;
mod fleet;
mod network;
mod pace;
mod templates;

use futures::future::join_all;
use mullion_amifamily::{Cluster as JoinDetails, KubeletNumbers};
use mullion_api::launch::{LaunchOption, LaunchRequest, LaunchTemplate};
use mullion_model::catalogue::{self, Cores};
use mullion_model::{CapacityType, InstanceType, Market, names};
use mullion_reconcile::cloud::{Choice, Cloud, CloudError, Cluster, LaunchOrder};

use self::contents::Contents;
use self::network::Network;
pub(crate) use self::pace::LaunchPace;
pub(crate) use self::templates::LaunchTemplates;
use crate::AwsCloud;
use crate::tags::Tags;

/// How the names of our launch templates begin.
pub(crate) const NAME_PREFIX: &str = "mullion.sh/";
/// The codes with which EC2 says that a launch template does not exist.
pub(crate) const TEMPLATE_GONE: &[&str] =
    &["InvalidLaunchTemplateId.NotFound", "InvalidLaunchTemplateName.NotFoundException"];

/// EC2's limit for one fleet.
const MOST_TEMPLATES: usize = 50;
/// EC2's limit for other kinds of fleet. It publishes none for instant ones.
const MOST_OPTIONS: usize = 300;

const NO_PUBLIC_ADDRESS: &str =
    "EC2 gives no public address to an instance with several EFA interfaces: unset associatePublicIPAddress";

/// The options that can share a launch template, because their image, kubelet numbers, cores and interfaces are the same.
struct Group<'a> {
    image_id: &'a str,
    numbers: KubeletNumbers,
    efa_interfaces: u32,
    cores: Option<Cores>,
    options: Vec<LaunchOption>,
}

impl Group<'_> {
    fn shares_template_with(&self, other: &Self) -> bool {
        (self.image_id, self.numbers, self.efa_interfaces) == (other.image_id, other.numbers, other.efa_interfaces)
            && self.cores == other.cores
    }
}

impl AwsCloud {
    pub(crate) async fn prepare_request(&self, order: &LaunchOrder<'_>) -> Result<LaunchRequest, CloudError> {
        let cluster = self.cluster_for_launch().await?;
        let market = match self.markets.latest() {
            Some(market) => market,
            None => self.market().await?.market.clone(),
        };
        let spec = &order.recipe.template().spec;
        let tags = self.launch_tags(order.recipe.name(), &spec.tags)?;
        let mut groups = groups(order, &market);
        if spec.associate_public_ip_address == Some(true) && !groups.is_empty() {
            groups.retain(|group| group.efa_interfaces <= 1);
            if groups.is_empty() {
                return Err(CloudError::Invalid(NO_PUBLIC_ADDRESS.into()));
            }
        }
        let contents = groups.iter().map(|group| contents(order, &cluster, group, &tags));
        let contents = contents.collect::<Result<Vec<_>, _>>()?;
        let ids = join_all(contents.iter().map(|contents| self.launch_template(contents))).await;

        let mut templates = Vec::new();
        for (Group { image_id, options, .. }, id) in groups.into_iter().zip(ids) {
            match id {
                Ok(id) => templates.push(LaunchTemplate { id, version: 1, image_id: image_id.to_owned(), options }),
                Err(error) if templates.is_empty() => return Err(error),
                Err(error) => tracing::warn!(%error, "launching without some fallback types"),
            }
        }
        if templates.is_empty() {
            return Err(CloudError::Invalid("none of the planned instance types has an image and a subnet".into()));
        }
        let capacity_type =
            order.recipe.reservation().map_or(order.capacity_type.as_str(), |_| names::RESERVED).to_owned();
        Ok(LaunchRequest { capacity_type, templates, tags, context: spec.context.clone() })
    }
}

/// The choices by launch template, the planned one first.
fn groups<'a>(order: &LaunchOrder<'a>, market: &Market) -> Vec<Group<'a>> {
    // Each template costs a call before the launch. Spot is worth many, since breadth keeps interruptions rare.
    let most_templates = match order.capacity_type {
        _ if order.recipe.provisioner().spec.requirements.iter().any(|it| it.min_values.is_some()) => MOST_TEMPLATES,
        CapacityType::OnDemand => 6,
        CapacityType::Spot => 20,
    };
    let mut groups = Vec::<Group>::new();
    for (priority, choice) in (0..).zip(order.choices.iter().take(MOST_OPTIONS)) {
        let Some(group) = alone(order, market, choice, priority) else { continue };
        let room = groups.len() < most_templates;
        match groups.iter_mut().find(|known| known.shares_template_with(&group)) {
            // EC2 refuses a fleet that names one pool twice.
            Some(known)
                if known
                    .options
                    .iter()
                    .any(|it| it.instance_type == choice.instance_type && it.zone == choice.zone) => {}
            Some(known) => known.options.extend(group.options),
            None if room => groups.push(group),
            None => {}
        }
    }
    groups
}

fn alone<'a>(order: &LaunchOrder<'a>, market: &Market, choice: &Choice, priority: u32) -> Option<Group<'a>> {
    let instance_type = &market.listing(&choice.instance_type)?.instance_type;
    let efa_interfaces = match order.recipe.attaches_efa() {
        true => Some(instance_type.efa_interfaces).filter(|count| *count > 0)?,
        false => 0,
    };
    let (vcpus, cores) = match order.recipe.active_vcpus() {
        Some(vcpus) => (vcpus, Some(catalogue::cores_for(&instance_type.name, vcpus)?)),
        None => (instance_type.vcpus, None),
    };
    let in_zone = order.resolved.subnets.iter().filter(|subnet| subnet.zone == choice.zone);
    let roomiest = in_zone.max_by_key(|subnet| subnet.free_addresses).map(|subnet| &subnet.id);
    let option = LaunchOption {
        instance_type: choice.instance_type.clone(),
        zone: choice.zone.clone(),
        subnet_id: choice.subnet_id.as_ref().or(roomiest)?.clone(),
        priority,
        hourly_micro_dollars: choice.price.micros(),
    };
    Some(Group {
        image_id: &order.resolved.image_for(instance_type, order.windows_build)?.id,
        numbers: order.recipe.blueprint().numbers(&InstanceType { vcpus, ..InstanceType::clone(instance_type) }),
        efa_interfaces,
        cores,
        options: vec![option],
    })
}

fn contents<'a>(
    order: &LaunchOrder<'a>,
    cluster: &Cluster,
    group: &Group<'a>,
    tags: &'a Tags,
) -> Result<Contents<'a>, CloudError> {
    let invalid = |error: &dyn std::error::Error| CloudError::Invalid(error.to_string());
    let (spec, blueprint) = (&order.recipe.template().spec, order.recipe.blueprint());
    let details =
        JoinDetails::new(&cluster.name, &cluster.endpoint, &cluster.certificate_authority, &cluster.service_cidr);
    let instance_profile = order.resolved.instance_profile.as_deref();
    let mut metadata = spec.instance_metadata(cluster.ipv6);
    // EC2 in the isolated regions does not know this option.
    metadata.ipv6 = metadata.ipv6.filter(|_| !cluster.region.starts_with("us-iso"));
    Ok(Contents {
        image_id: group.image_id,
        user_data: blueprint
            .user_data(&details.map_err(|it| invalid(&it))?, group.numbers)
            .map_err(|it| invalid(&it))?,
        security_group_ids: order.resolved.security_groups.iter().map(|group| group.id.clone()).collect(),
        instance_profile: instance_profile
            .ok_or_else(|| CloudError::Invalid("the template has no instance profile".into()))?,
        disks: blueprint.disks(),
        metadata,
        detailed_monitoring: spec.detailed_monitoring,
        network: Network::new(order.recipe, cluster.ipv6, group.efa_interfaces),
        cores: group.cores,
        nested_virtualization: spec.nests_virtualization(),
        reservation: order.recipe.reservation(),
        tags,
    })
}
