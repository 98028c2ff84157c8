//! Warnings about valid pools: what only a cluster can settle, and requirements that nothing meets.

use std::collections::BTreeMap;

use mullion_amifamily::{Disk, Family};
use mullion_model::{Market, Pool, Requirement, Shape, Zone, names};

use super::{Definitions, Finding, Severity, in_order};
use crate::fault::entry;
use crate::manifest::limits;
use crate::provisioner::RequirementOperator;
use crate::template::{CLUSTER_TAG_PREFIX, SDA1, is_cluster_tag};
use crate::validate::possible_value;
use crate::{Fault, NodeTemplateSpec, Recipe, Surroundings};

const WINDOWS_ROOT_GIB: u32 = 50;

type Advice = (&'static str, Fault);

impl Definitions {
    /// What may keep the pools from launching in these surroundings.
    pub fn offline_warnings(&self, surroundings: &Surroundings) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (recipe, (provisioner, template)) in self.recipes.iter().zip(&self.sources) {
            let about = [(provisioner, requirements(recipe, surroundings)), (template, launch(recipe, surroundings))];
            for (source, advice) in about {
                findings.extend(advice.into_iter().map(|(code, fault)| source.finding(Severity::Warning, code, fault)));
            }
        }
        in_order(findings)
    }

    /// An error at the entry of headroom that is over the limit on pods, given how many there are already.
    pub(crate) fn headroom_over_limit(&self, mut pods: usize) -> Option<Finding> {
        // What a cluster has stored must not stop its plan, and the planner bounds it.
        let authored = self.recipes.iter().zip(&self.sources).filter(|(it, _)| it.provisioner().metadata.uid.is_none());
        for (recipe, (source, _)) in authored {
            for (index, headroom) in recipe.provisioner().spec.headroom.iter().enumerate() {
                pods += headroom.pods as usize;
                if pods > limits::PODS {
                    let message = format!("with this headroom the input is over the limit of {} pods", limits::PODS);
                    let fault = Fault::new(format!("spec.headroom[{index}].pods"), message);
                    return Some(source.finding(Severity::Error, "Invalid", fault));
                }
            }
        }
        None
    }

    /// What shows only in the pool that was made of the recipe with this index.
    pub(crate) fn pool_warnings(&self, index: usize, pool: &Pool) -> Vec<Finding> {
        let (provisioner, _) = &self.sources[index];
        let recipe = &self.recipes[index];
        // Only EC2 knows which reservations there are.
        let may_reserve =
            recipe.allows_reserved() && !recipe.template().spec.capacity_reservation_selector_terms.is_empty();
        let advice = nothing_to_launch(pool).filter(|_| !may_reserve).or_else(|| assumed_architecture(recipe, pool));
        let advice = advice.or_else(|| assumed_build(pool));
        advice.into_iter().map(|(code, fault)| provisioner.finding(Severity::Warning, code, fault)).collect()
    }
}

/// What a template says that will not work as its author expects, wherever it is used.
pub(super) fn template(spec: &NodeTemplateSpec) -> Vec<Advice> {
    let mut advice = Vec::new();
    let taints = match spec.image_family() {
        Family::Al2023 => Some("registerWithTaints"),
        Family::Bottlerocket => Some("node-taints"),
        _ => None,
    };
    if let Some(key) = taints.filter(|key| spec.user_data.as_ref().is_some_and(|text| text.contains(key))) {
        let message = format!("its {key} is overridden: give the Provisioner `taints` or `startupTaints` instead");
        advice.push(("NotHonoured", Fault::new("spec.userData", message)));
    }
    for key in spec.tags.keys().filter(|key| is_cluster_tag(key)) {
        let message = match key.starts_with(CLUSTER_TAG_PREFIX) {
            true => "is ignored: Mullion sets this tag itself, for the cluster that it runs in",
            false => "is ignored: Karpenter would take an instance with this tag for its own",
        };
        advice.push(("NotHonoured", Fault::new(entry("spec.tags", key), message)));
    }
    if spec.instance_metadata(false).endpoint == Some(false) {
        let message = "without the metadata service an instance cannot read its user data, and will not join";
        advice.push(("NoMetadata", Fault::new("spec.metadataOptions.httpEndpoint", message)));
    }
    advice
}

fn launch(recipe: &Recipe, surroundings: &Surroundings) -> Vec<Advice> {
    let (spec, mut advice) = (&recipe.template().spec, Vec::new());
    if spec.role.is_none() && spec.instance_profile.is_none() {
        let message = "neither instanceProfile nor role is set, so the controller needs a default instance profile";
        advice.push(("NoInstanceProfile", Fault::new("spec.instanceProfile", message)));
    }
    if let Some(error) = spec.missing_image(surroundings.kubernetes_version) {
        advice.push(("NoImage", Fault::new("spec.amiFamily", error.to_string())));
    }
    if spec.image_family() == Family::CustomWindows(None) {
        let message = "no windowsBuild is stated, so pods that select a build are not planned on this template";
        advice.push(("UnknownWindowsBuild", Fault::new("spec.amiFamily", message)));
    }
    if recipe.is_dedicated() {
        let message = "dedicated instances are planned at the prices of shared ones; they cost more, and AWS adds an \
                       hourly fee for each region that has any";
        advice.push(("PriceAssumed", Fault::new("", message)));
    }
    advice.extend(disks(recipe));
    if spec.optimize_cpus && !spec.is_windows() {
        let message = "has no effect: only a Windows licence costs less with fewer vCPUs";
        advice.push(("NotHonoured", Fault::new("spec.optimizeCpus", message)));
    }
    if !spec.capacity_reservation_selector_terms.is_empty() && !recipe.allows_reserved() {
        let (name, key) = (recipe.name(), names::CAPACITY_TYPE);
        let message = format!("Provisioner {name} does not use them: add `reserved` to its requirement on {key}");
        advice.push(("ReservationsNotUsed", Fault::new("spec.capacityReservationSelectorTerms", message)));
    }
    advice
}

fn disks(recipe: &Recipe) -> Option<Advice> {
    let (spec, mappings) = (&recipe.template().spec, recipe.blueprint().disks());
    let (device, gib) = recipe.blueprint().pod_disk();
    if !mappings.is_empty() && spec.instance_store_policy.is_none() && mappings.iter().all(|disk| disk.device != device)
    {
        let message = format!("pods get none of these disks: they are stored on {device}, which stays at {gib}Gi");
        return Some(("PodDiskNotMapped", Fault::new("spec.blockDeviceMappings[0].deviceName", message)));
    }
    let is_small = |disk: &Disk| disk.device == SDA1 && disk.size_gib.is_some_and(|gib| gib < WINDOWS_ROOT_GIB);
    let index = mappings.iter().position(is_small).filter(|_| spec.is_windows() && spec.has_stock_images())?;
    let message =
        format!("give EKS's Windows images {WINDOWS_ROOT_GIB}Gi or more: none launches on less than its snapshot");
    Some(("SmallRootVolume", Fault::new(format!("spec.blockDeviceMappings[{index}].ebs.volumeSize"), message)))
}

fn requirements(recipe: &Recipe, Surroundings { market, .. }: &Surroundings) -> Vec<Advice> {
    let mut advice = Vec::new();
    for (index, requirement) in recipe.provisioner().spec.requirements.iter().enumerate() {
        let Requirement { key, operator } = requirement.to_model();
        let path = format!("spec.requirements[{index}]");
        let listed = requirement.values.iter().enumerate().filter(|_| requirement.operator == RequirementOperator::In);
        for (place, value) in listed {
            let never = never_launched(names::canonical(&key), value, recipe, market);
            advice.extend(never.map(|(code, why)| (code, Fault::new(format!("{path}.values[{place}]"), why))));
        }
        let allows = |zone: &Zone| match names::canonical(&key) {
            names::ZONE => operator.allows(Some(&zone.name)),
            names::ZONE_ID => operator.allows(zone.id.as_deref()),
            names::REGION => operator.allows(Some(&market.region)),
            _ => true,
        };
        if !market.zones.iter().any(allows) {
            let message = format!("allows none of the zones of {} that are planned for; see --region", market.region);
            advice.push(("NoZone", Fault::new(&path, message)));
        }
        if key == names::TENANCY && requirement.values.len() > 1 && operator.allows(Some("dedicated")) {
            let message = "a pool has one tenancy, so this launches only `default`; give `dedicated` a pool of its own";
            advice.extend((!recipe.is_dedicated()).then(|| ("NotHonoured", Fault::new(path, message))));
        }
    }
    advice
}

fn never_launched(key: &str, value: &str, recipe: &Recipe, market: &Market) -> Option<(&'static str, String)> {
    match (key, value) {
        (names::CAPACITY_TYPE, names::RESERVED)
            if recipe.template().spec.capacity_reservation_selector_terms.is_empty() =>
        {
            Some((
                "NotHonoured",
                "no reserved node is launched, since the template has no capacityReservationSelectorTerms".into(),
            ))
        }
        (names::INSTANCE_TYPE, name) if market.listing(name).is_none() => {
            Some(("UnknownValue", format!("{name} is not an instance type that is known here")))
        }
        _ => possible_value(key, value).err().map(|why| ("UnknownValue", why)),
    }
}

/// An id or a parameter stands for one image, which cannot have both architectures.
fn assumed_architecture(recipe: &Recipe, pool: &Pool) -> Option<Advice> {
    let [selector] = &recipe.template().spec.image_selectors()[..] else { return None };
    let [image] = &[&selector.ids[..], &selector.ssm_parameters[..]].concat()[..] else { return None };
    let first = pool.shapes.first()?.instance_type.arch;
    let message = format!(
        "the image {image} is assumed to run on both amd64 and arm64; require its {} to plan for that alone",
        names::ARCH
    );
    let has_both = pool.shapes.iter().any(|shape| shape.instance_type.arch != first);
    has_both.then(|| ("ArchitectureAssumed", Fault::new("spec.requirements", message)))
}

/// A static pool launches before there is a pod to choose the build.
fn assumed_build(pool: &Pool) -> Option<Advice> {
    let first = &pool.shapes.first()?.platform;
    let message =
        format!("a static pool cannot let pods choose the Windows build: require one {}", names::WINDOWS_BUILD);
    let is_open = pool.replicas.is_some() && pool.shapes.iter().any(|shape| shape.platform != *first);
    is_open.then(|| ("WindowsBuildAssumed", Fault::new("spec.requirements", message)))
}

fn nothing_to_launch(pool: &Pool) -> Option<Advice> {
    // Other keys become labels, with values that meet them.
    let rules = Vec::from_iter(pool.requirements.iter().filter(|rule| names::is_well_known(&rule.key)));
    let is_launchable = |shape: &Shape| {
        shape.offerings.iter().any(|offering| {
            let subnet = pool.subnets.iter().find(|subnet| subnet.zone.name == offering.zone);
            let labels = subnet.map(|subnet| pool.node_labels(shape, &subnet.zone, offering.capacity_type));
            labels
                .is_some_and(|it| rules.iter().all(|rule| rule.operator.allows(it.get(&rule.key).map(String::as_str))))
        })
    };
    if pool.shapes.iter().any(is_launchable) {
        return None;
    }
    let why = if pool.shapes.is_empty() && !pool.excluded.is_empty() {
        let examples = BTreeMap::from_iter(pool.excluded.iter().map(|it| (&it.why, &it.instance_type.name)));
        let examples = Vec::from_iter(examples.iter().map(|(why, name)| format!("{name} {why}")));
        format!("no allowed type is usable; for example, {}", examples.join("; "))
    } else {
        format!("no type on sale in its zones meets all of {}", pool.requirements)
    };
    Some(("NoInstanceType", Fault::new("spec.requirements", format!("the pool can launch nothing: {why}"))))
}
