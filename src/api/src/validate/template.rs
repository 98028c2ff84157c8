//! The rules for a NodeTemplate.

use std::collections::{BTreeMap, BTreeSet};

use mullion_amifamily::{ImageFacts, WindowsRelease};

use super::{Faults, entry, syntax};
use crate::fault::Fault;
use crate::template::selector::NAME_KEY;
use crate::template::{AmiFamily, BlockDeviceMapping, NodeTemplate, NodeTemplateSpec, VolumeType};

/// Tags that mark an instance as some controller's own. Karpenter terminates instances that carry its tags.
const OWNERSHIP_TAGS: [&str; 6] = [
    "aws:",
    "mullion.sh/",
    "karpenter.sh/provisioner-name",
    "karpenter.sh/nodepool",
    "karpenter.sh/nodeclaim",
    "karpenter.k8s.aws/ec2nodeclass",
];
/// EC2 allows 50, and Mullion adds its own.
const MOST_TAGS: usize = 40;

impl NodeTemplate {
    /// Everything that is wrong with the NodeTemplate, whichever Provisioner uses it.
    pub fn validate(&self) -> Vec<Fault> {
        let (mut faults, spec) = (Faults::default(), &self.spec);
        faults.check("metadata.name", syntax::object_name(self.metadata.name.as_deref(), 253));
        if spec.launch_template.is_some() {
            let message = "is not supported: Mullion writes its own launch templates, which carry the nodes' labels, \
                           taints and reservations; put the image, security groups and disks in this template";
            faults.add("spec.launchTemplate", message);
        }
        faults.image(spec);
        faults.selectors(spec);
        faults.network(spec);
        faults.identity(spec);
        faults.tags(&spec.tags);
        faults.disks(spec);
        faults.declared_capacity(spec);
        faults.at_most("spec.prePullImages", &spec.pre_pull_images, 50);
        for (index, image) in spec.pre_pull_images.iter().enumerate() {
            faults.check(format!("spec.prePullImages[{index}]"), syntax::image(image));
        }
        let hop_limit = spec.metadata_options.as_ref().and_then(|options| options.http_put_response_hop_limit);
        faults.within("spec.metadataOptions.httpPutResponseHopLimit", hop_limit, 1, 64);
        faults.within("spec.reservedENIs", spec.reserved_enis, 0, 15);
        faults.period("spec.registrationTimeout", &spec.registration_timeout);
        faults.unless(!spec.join_timeout().is_zero(), "spec.registrationTimeout", "must be longer than nothing");
        for fault in crate::recipe::family_faults(spec) {
            if faults.0.iter().all(|known| !known.path.starts_with(&fault.path)) {
                faults.0.push(fault);
            }
        }
        faults.0
    }
}

impl Faults {
    fn image(&mut self, spec: &NodeTemplateSpec) {
        let is_custom = spec.family() == AmiFamily::Custom;
        let selects = !spec.image_selectors().is_empty();
        let has_images = selects || !is_custom || spec.images_from.is_some();
        self.unless(has_images, "spec.amiFamily", "Custom needs amiSelector, amiSelectorTerms or imagesFrom");
        match spec.images_from {
            Some(_) if !is_custom => self.add("spec.imagesFrom", "is only for the family Custom"),
            Some(AmiFamily::Custom | AmiFamily::Windows) => {
                self.add("spec.imagesFrom", "must name a Linux family or one release of Windows, such as Windows2022");
            }
            Some(_) if selects || spec.os.is_some() || spec.windows_build.is_some() => {
                self.add("spec.imagesFrom", "cannot be given together with an image selector, os or windowsBuild");
            }
            _ => {}
        }
        self.unless(is_custom || spec.os.is_none(), "spec.os", "is only for the family Custom; the others imply it");
        let is_stock_windows = spec.is_windows() && !is_custom;
        self.unless(is_stock_windows || spec.edition.is_none(), "spec.edition", "is only for the Windows families");
        let builds = WindowsRelease::ALL.map(|release| format!("{} ({})", release.build(), release.year())).join(", ");
        match (&spec.windows_build, is_custom && spec.is_windows()) {
            (Some(_), false) => self.add("spec.windowsBuild", "is only for the family Custom with `os: windows`"),
            (Some(build), true) if WindowsRelease::from_build(build).is_none() => {
                self.add("spec.windowsBuild", format!("{build:?} is not one of {builds}"));
            }
            _ => {}
        }
        let message = "pins the family's own image, so it cannot be given together with an image selector";
        self.unless(!selects || spec.ami_release.is_none(), "spec.amiRelease", message);
        self.period("spec.amiMinimumAge", &spec.ami_minimum_age);
        self.image_names(spec);
    }

    /// The cloud's images are checked too, but a name can give away a mistake before there is a cluster.
    fn image_names(&mut self, spec: &NodeTemplateSpec) {
        let family = spec.image_family();
        // A pattern for that family need not name a release, though each image that it matches must.
        if spec.family() == AmiFamily::Windows {
            return;
        }
        for (index, selector) in spec.image_selectors().iter().enumerate() {
            let path = match spec.ami_selector.is_empty() {
                true => format!("spec.amiSelectorTerms[{index}].name"),
                false => entry("spec.amiSelector", NAME_KEY),
            };
            for name in &selector.names {
                let checked = family.check_image(&ImageFacts { name, os: family.os(), ..ImageFacts::default() });
                self.check(&path, checked.map(drop).map_err(|error| error.to_string()));
            }
        }
    }

    fn identity(&mut self, spec: &NodeTemplateSpec) {
        let has_both = spec.role.is_some() && spec.instance_profile.is_some();
        self.unless(!has_both, "spec.role", "cannot be given together with instanceProfile");
        let profile = ("spec.instanceProfile", "instance-profile", &spec.instance_profile);
        for (path, resource, name) in [("spec.role", "role", &spec.role), profile] {
            let Some(name) = name else { continue };
            self.unless(!name.is_empty(), path, "must not be empty");
            if name.starts_with("arn:") && (!name.contains(&format!(":{resource}/")) || name.ends_with('/')) {
                self.add(path, format!("must be a name, or an ARN such as arn:aws:iam::111122223333:{resource}/nodes"));
            }
        }
    }

    fn tags(&mut self, tags: &BTreeMap<String, String>) {
        if tags.len() > MOST_TAGS {
            self.add("spec.tags", format!("has {} tags, and may have {MOST_TAGS} beside Mullion's own", tags.len()));
        }
        for (key, value) in tags {
            let path = entry("spec.tags", key);
            let is_owned = OWNERSHIP_TAGS.iter().any(|owned| key.starts_with(owned));
            self.unless(!is_owned, &path, "is reserved: it says which controller an instance belongs to");
            self.unless((1..=127).contains(&key.chars().count()), &path, "the key must have 1 to 127 characters");
            self.unless(value.chars().count() <= 256, path, "the value may have at most 256 characters");
        }
    }

    fn disks(&mut self, spec: &NodeTemplateSpec) {
        let mappings = &spec.block_device_mappings;
        self.at_most("spec.blockDeviceMappings", mappings, 50);
        let message = "cannot be given together with blockDeviceMappings";
        self.unless(!spec.inherit_image_disks || mappings.is_empty(), "spec.inheritImageDisks", message);
        let (mut devices, mut has_root) = (BTreeSet::new(), false);
        for (index, mapping) in mappings.iter().enumerate() {
            let path = format!("spec.blockDeviceMappings[{index}]");
            self.unless(!mapping.device_name.is_empty(), format!("{path}.deviceName"), "must not be empty");
            self.unless(devices.insert(&mapping.device_name), format!("{path}.deviceName"), "appears twice");
            self.unless(!(has_root && mapping.root_volume), format!("{path}.rootVolume"), "may mark only one disk");
            has_root |= mapping.root_volume;
            self.volume(&format!("{path}.ebs"), mapping);
        }
    }

    fn volume(&mut self, path: &str, BlockDeviceMapping { ebs, .. }: &BlockDeviceMapping) {
        use VolumeType::*;
        let size_path = format!("{path}.volumeSize");
        match ebs.volume_size.as_ref().map(|size| (size, size.quantity())) {
            Some((size, None)) => self.amount(size_path, size),
            Some((_, Some(size))) => {
                let is_sold = (1_000_000_000..=64 << 40).contains(&size.units());
                self.unless(is_sold, size_path, "must be from 1Gi to 64Ti, with its unit");
            }
            None => self.unless(ebs.snapshot_id.is_some(), size_path, "is required without snapshotID"),
        }
        self.within(format!("{path}.iops"), ebs.iops, 1, i64::MAX);
        self.within(format!("{path}.throughput"), ebs.throughput, 1, i64::MAX);
        let is = |types: &[VolumeType]| ebs.volume_type.is_some_and(|it| types.contains(&it));
        let (provisioned, plain) = (is(&[Io1, Io2]), is(&[Gp2, St1, Sc1, Standard]));
        self.unless(!provisioned || ebs.iops.is_some(), format!("{path}.iops"), "is required for io1 and io2");
        self.unless(!plain || ebs.iops.is_none(), format!("{path}.iops"), "is only for gp3, io1 and io2");
        self.unless(
            !(plain || provisioned) || ebs.throughput.is_none(),
            format!("{path}.throughput"),
            "is only for gp3",
        );
        let has_idle_key = ebs.kms_key_id.is_some() && ebs.encrypted == Some(false);
        self.unless(!has_idle_key, format!("{path}.kmsKeyID"), "needs `encrypted: true`");
        let rate_path = format!("{path}.volumeInitializationRate");
        self.within(&rate_path, ebs.volume_initialization_rate, 100, 300);
        self.unless(
            ebs.volume_initialization_rate.is_none() || ebs.snapshot_id.is_some(),
            rate_path,
            "needs snapshotID",
        );
    }
}
