//! Hands a Provisioner's and a template's settings to their image family.

use mullion_amifamily::{
    Blueprint, Cluster, ImageError, ImageFacts, ImageTraits, KubernetesVersion, SettingError, Settings,
};
use mullion_model::{InstanceType, Labels};

use super::RecipeFaults;
use crate::fault::Fault;
use crate::provisioner::{KubeletConfiguration, NodeTaint, ProvisionerSpec};
use crate::template::NodeTemplateSpec;

pub(super) fn build(
    provisioner: &ProvisionerSpec,
    template: &NodeTemplateSpec,
    labels: &Labels,
    image_root: Option<(&str, u32)>,
) -> Result<Blueprint, RecipeFaults> {
    // It takes the place of an interface that could have carried pod addresses.
    let has_efa_on_first_card =
        template.network_interfaces.iter().any(|it| it.is_efa_only() && it.network_card_index == 0)
            && !template.is_windows();
    let settings = Settings {
        family: template.image_family(),
        kubelet: provisioner.kubelet_configuration.as_ref().map(KubeletConfiguration::parsed).unwrap_or_default(),
        kubelet_config: provisioner.kubelet_configuration.as_ref().map(|it| it.extra.clone()).unwrap_or_default(),
        disks: template.disks(image_root),
        raid0: template.instance_store_policy.is_some(),
        labels: labels.clone(),
        taints: provisioner.taints.iter().chain(&provisioner.startup_taints).map(NodeTaint::to_model).collect(),
        user_data: template.user_data.clone(),
        reboot_before_join: template.reboot_before_join,
        post_bootstrap: template.post_bootstrap_script.clone(),
        extra_kubelet_flags: template.kubelet_extra_args.clone(),
        excluded_snat_cidrs: template.excluded_snat_cidrs.clone(),
        reserved_interfaces: template.reserved_enis.map_or(0, i32::unsigned_abs) + u32::from(has_efa_on_first_card),
        memory_overhead_permille: template.memory_overhead_percent.map(|percent| (percent * 10.0).round() as u32),
    };
    Blueprint::new(settings).map_err(|errors| {
        let mut faults = RecipeFaults::default();
        for SettingError { field, problem } in errors {
            let faults = match field {
                SettingError::KUBELET | SettingError::LABELS | SettingError::TAINTS => &mut faults.provisioner,
                _ => &mut faults.template,
            };
            faults.push(Fault::new(format!("spec.{field}"), problem));
        }
        faults
    })
}

impl NodeTemplateSpec {
    /// The traits of an image, unless it contradicts the family or does not fit on the root volume.
    pub fn check_image(&self, image: &ImageFacts<'_>) -> Result<ImageTraits, ImageError> {
        let family = self.image_family();
        match Blueprint::new(Settings { family, disks: self.disks(None), ..Settings::default() }) {
            Ok(blueprint) => blueprint.check_image(image),
            Err(_) => family.check_image(image),
        }
    }
}

/// What the family refuses in a template, whichever Provisioner uses it.
pub(crate) fn family_faults(template: &NodeTemplateSpec) -> Vec<Fault> {
    let mut faults = match build(&ProvisionerSpec::default(), template, &Labels::new(), None) {
        Ok(blueprint) => Vec::from_iter(oversized(template, &blueprint)),
        Err(faults) => faults.template,
    };
    // How a release is spelt does not depend on the cluster's version.
    let pinned = |release| template.stock_family().stock_images(KubernetesVersion::new(30), Some(release));
    if let Some(Err(error @ ImageError::BadPin { .. })) = template.ami_release.as_deref().map(pinned) {
        faults.push(Fault::new("spec.amiRelease", error.to_string()));
    }
    faults
}

/// Finds user data that is too large for any cluster. The launch checks again, with the real cluster's details.
fn oversized(template: &NodeTemplateSpec, blueprint: &Blueprint) -> Option<Fault> {
    let scripts =
        [("spec.userData", &template.user_data), ("spec.postBootstrapScript", &template.post_bootstrap_script)];
    let (_, longest) = scripts.into_iter().filter_map(|(path, text)| Some((text.as_ref()?.len(), path))).max()?;
    let smallest_cluster = Cluster::new("c", "https://c", "Q0E=", "10.0.0.0/24").ok()?;
    let error = blueprint.user_data(&smallest_cluster, blueprint.numbers(&InstanceType::default())).err()?;
    Some(Fault::new(longest, error.to_string()))
}
