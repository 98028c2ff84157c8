//! A pool's labels and requirements, with the defaults filled in.

use std::collections::BTreeMap;

use mullion_amifamily::WindowsRelease;
use mullion_model::{Labels, Operator, Os, Requirement, Requirements, names};

use crate::fault::Fault;
use crate::fault::entry;
use crate::provisioner::{NodeRequirement, ProvisionerSpec, karpenter_label};
use crate::template::{AmiFamily, ImageOs, NodeTemplate};

pub(super) const FAMILY: &str = "karpenter.k8s.aws/instance-family";
const CATEGORY: &str = "karpenter.k8s.aws/instance-category";
const GENERATION: &str = "karpenter.k8s.aws/instance-generation";

/// Naming any of these switches off the default choice of instance types.
pub(crate) const TYPE_KEYS: [&str; 4] = [names::INSTANCE_TYPE, FAMILY, CATEGORY, GENERATION];

pub(super) fn labels(name: &str, spec: &ProvisionerSpec, template: &NodeTemplate) -> Labels {
    let karpenter = spec.origin.pool_label();
    let mut labels = spec.labels.clone();
    labels.extend([names::PROVISIONER].into_iter().chain(karpenter).map(|key| (key.to_owned(), name.to_owned())));
    let asked_for = spec.karpenter_labels.iter().filter_map(|key| Some((key, karpenter_label(key, name, spec)?)));
    labels.extend(asked_for.map(|(key, value)| (key.clone(), value.to_owned())));
    let group = template.spec.placement_group_selector.as_ref().and_then(|group| group.id.clone());
    labels.extend(group.map(|id| (names::PLACEMENT_GROUP_ID.to_owned(), id)));
    labels
}

/// What the Provisioner itself asks for, in requirements and in well-known labels.
fn stated(spec: &ProvisionerSpec) -> impl Iterator<Item = Requirement> {
    let labels = spec.labels.iter().filter(|(key, _)| names::is_well_known(names::canonical(key)));
    let labels = labels.map(|(key, value)| Requirement::equals(key, value));
    spec.requirements.iter().map(NodeRequirement::to_model).chain(labels)
}

/// The OS needs no default, since every node has its template's.
pub(super) fn with_defaults(spec: &ProvisionerSpec) -> Requirements {
    let mut defaults = Vec::new();
    for (key, value) in [(names::ARCH, "amd64"), (names::CAPACITY_TYPE, "on-demand")] {
        if !spec.names(key) {
            defaults.push(Requirement::equals(key, value));
        }
    }
    if !TYPE_KEYS.iter().any(|key| spec.names(key)) {
        defaults.push(Requirement::new(CATEGORY, Operator::In(["c", "m", "r"].map(String::from).into())));
        defaults.push(Requirement::new(GENERATION, Operator::Gt(2)));
    }
    Requirements::for_nodes(stated(spec).chain(defaults))
}

pub(super) fn min_values(spec: &ProvisionerSpec) -> BTreeMap<String, usize> {
    let mut least = BTreeMap::new();
    for requirement in &spec.requirements {
        if let Some(wanted) = requirement.min_values {
            let entry = least.entry(names::canonical(&requirement.key).to_owned()).or_default();
            *entry = usize::max(*entry, wanted as usize);
        }
    }
    least
}

/// The labels and requirements that no node of this template could satisfy.
pub(super) fn contradictions(spec: &ProvisionerSpec, template: &NodeTemplate) -> Vec<Fault> {
    let family = template.spec.image_family();
    let name = template.metadata.name.as_deref().unwrap_or_default();
    let builds: Vec<_> = match (family.os(), family.release()) {
        (Os::Windows, None) => WindowsRelease::ALL.map(|release| Some(release.build())).into(),
        (_, release) => vec![release.map(WindowsRelease::build)],
    };
    let required = spec.requirements.iter().enumerate();
    let required = required.map(|(index, rule)| (format!("spec.requirements[{index}]"), rule.to_model()));
    let labels = spec.labels.iter().map(|(key, value)| (entry("spec.labels", key), Requirement::equals(key, value)));
    let contradiction = |(path, rule): (String, Requirement)| {
        let is_met = match names::canonical(&rule.key) {
            names::OS => rule.operator.allows(Some(family.os().as_str())),
            names::WINDOWS_BUILD => builds.iter().any(|build| rule.operator.allows(*build)),
            _ => true,
        };
        let os = family.os().as_str();
        (!is_met)
            .then(|| Fault::new(path, format!("asks for {rule}, which template {name} ({family}, {os}) cannot give")))
    };
    required.chain(labels).filter_map(contradiction).collect()
}

impl NodeTemplate {
    /// The template as this Provisioner uses it: a `Custom` one that states no OS or build takes the Provisioner's.
    /// A role or instance profile is given by name, and cluster tags are left to the launch.
    pub fn as_used_by(&self, provisioner: &ProvisionerSpec) -> Self {
        let mut template = self.clone();
        let spec = &mut template.spec;
        spec.normalize();
        if spec.family() != AmiFamily::Custom || spec.images_from.is_some() {
            return template;
        }
        let stated = Requirements::for_nodes(stated(provisioner));
        if !stated.allows(names::OS, Some(Os::Linux.as_str())) || !stated.allows(names::WINDOWS_BUILD, None) {
            spec.os.get_or_insert(ImageOs::Windows);
        }
        let builds = WindowsRelease::ALL.map(WindowsRelease::build).into_iter();
        let builds = Vec::from_iter(builds.filter(|build| stated.allows(names::WINDOWS_BUILD, Some(build))));
        if let ([build], true) = (&builds[..], spec.is_windows()) {
            spec.windows_build.get_or_insert_with(|| (*build).to_owned());
        }
        template
    }
}
