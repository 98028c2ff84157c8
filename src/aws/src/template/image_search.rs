//! Asking SSM and EC2 for images.

use std::cmp::Reverse;
use std::sync::Arc;

use aws_sdk_ec2::types::{self as ec2, ArchitectureValues, BootModeValues};
use jiff::Timestamp;
use mullion_amifamily::ImageFacts;
use mullion_api::template::Selector;
use mullion_model::{Arch, Os};
use mullion_reconcile::cloud::CloudError;

use super::selector::filters;
use crate::AwsCloud;
use crate::sdk::{Tolerate, filter};

/// An image, as EC2 listed it.
#[derive(Clone, Debug)]
pub(super) struct ListedImage {
    pub id: String,
    pub name: String,
    pub created_at: Timestamp,
    /// The root volume's device, and its size in GiB.
    pub root: Option<(String, u32)>,
    /// Whether its deprecation time has come.
    pub deprecated: bool,
    os: Os,
    arch: Arch,
    needs_uefi: bool,
}

impl ListedImage {
    /// `None` for an image that no node can run, such as macOS.
    fn read(image: &ec2::Image) -> Option<Self> {
        let arch = match image.architecture()? {
            ArchitectureValues::X8664 => Arch::Amd64,
            ArchitectureValues::Arm64 => Arch::Arm64,
            _ => return None,
        };
        // EC2 sends `windows`, though its API model says `Windows`.
        let windows = image.platform().is_some_and(|platform| platform.as_str().eq_ignore_ascii_case("windows"));
        let root = image.block_device_mappings().iter().find(|disk| disk.device_name() == image.root_device_name());
        Some(Self {
            id: image.image_id()?.to_owned(),
            name: image.name().or(image.image_id())?.to_owned(),
            created_at: image.creation_date().and_then(|date| date.parse().ok()).unwrap_or_default(),
            root: root
                .and_then(|disk| Some((disk.device_name()?.to_owned(), disk.ebs()?.volume_size()?.unsigned_abs()))),
            deprecated: (image.deprecation_time().and_then(|time| time.parse().ok()))
                .is_some_and(|time: Timestamp| time <= Timestamp::now()),
            os: if windows { Os::Windows } else { Os::Linux },
            arch,
            needs_uefi: image.boot_mode() == Some(&BootModeValues::Uefi),
        })
    }

    pub fn facts(&self) -> ImageFacts<'_> {
        let root = self.root.as_ref().map(|(device, gib)| (device.as_str(), *gib));
        ImageFacts { name: &self.name, os: self.os, arch: self.arch, needs_uefi: self.needs_uefi, root }
    }

    /// Sorts the newest first, and then by id. Deprecated images come after all others.
    pub fn preference(&self) -> (bool, Reverse<Timestamp>, String) {
        (self.deprecated, Reverse(self.created_at), self.id.clone())
    }
}

impl AwsCloud {
    /// The available images that a selector matches, in order of preference.
    pub(super) async fn search_images(&self, selector: &Selector) -> Result<Arc<[ListedImage]>, CloudError> {
        let mut selector = selector.clone();
        let mut named = Vec::new();
        for name in std::mem::take(&mut selector.ssm_parameters) {
            let id = self.discovery.parameters.get(name.clone(), self.get_parameter(&name)).await?;
            named.push((name, id));
        }
        selector.ids.extend(self.listed_by(&named).await?.into_iter().flatten().map(|image| image.id));
        self.matching(selector).await
    }

    /// The image of each parameter, given the id that it holds. SSM can name an image before EC2 lists it, and until
    /// then the parameter's previous image stands.
    pub(super) async fn listed_by(
        &self,
        parameters: &[(String, Option<String>)],
    ) -> Result<Vec<Option<ListedImage>>, CloudError> {
        let by_ids = |ids| self.matching(Selector { ids, ..Selector::default() });
        let listed = by_ids(parameters.iter().filter_map(|(_, id)| id.clone()).collect()).await?;
        let (last_listed, mut images) = (&self.discovery.last_listed, Vec::new());
        for (name, id) in parameters {
            images.push(match listed.iter().find(|image| Some(&image.id) == id.as_ref()) {
                Some(image) => {
                    last_listed.insert(name.clone(), image.id.clone()).await;
                    Some(image.clone())
                }
                None if id.is_some() => by_ids(Vec::from_iter(last_listed.get(name).await)).await?.first().cloned(),
                None => None,
            });
        }
        Ok(images)
    }

    async fn matching(&self, selector: Selector) -> Result<Arc<[ListedImage]>, CloudError> {
        if selector == Selector::default() {
            return Ok(Arc::default());
        }
        self.discovery.images.get(selector.clone(), self.describe_images(&selector)).await
    }

    /// The image id in one of a publisher's parameters.
    pub(super) async fn stock_image_id(&self, parameter: &str) -> Result<Option<String>, CloudError> {
        self.discovery.stock_parameters.get(parameter.to_owned(), self.get_parameter(parameter)).await
    }

    async fn get_parameter(&self, name: &str) -> Result<Option<String>, CloudError> {
        let reply = self.sdk.call("ssm:GetParameter", self.sdk.ssm.get_parameter().name(name).send()).await;
        let value = reply.tolerate(&["ParameterNotFound"])?.and_then(|reply| reply.parameter?.value);
        // Anything but a plain id would act as a pattern, in a search that has no owner.
        let is_id =
            |id: &str| id.strip_prefix("ami-").is_some_and(|rest| rest.bytes().all(|b| b.is_ascii_alphanumeric()));
        match value.as_deref().map(str::trim) {
            Some(id) if !is_id(id) => {
                Err(CloudError::Invalid(format!("SSM parameter {name} does not hold an image id")))
            }
            id => Ok(id.map(str::to_owned)),
        }
    }

    async fn describe_images(&self, selector: &Selector) -> Result<Arc<[ListedImage]>, CloudError> {
        let request = (self.sdk.ec2.describe_images())
            .set_filters(Some(filters(selector, "image-id", "name")))
            .filters(filter("state", ["available"]))
            .set_owners(Some(selector.owners.clone()).filter(|owners| !owners.is_empty()))
            .include_deprecated(true)
            .max_results(500);
        let mut found = Vec::new();
        let pages = self.sdk.pages("ec2:DescribeImages", request.into_paginator().send(), |page| {
            found.extend(page.images().iter().filter_map(ListedImage::read));
        });
        pages.await?;
        found.sort_by_cached_key(ListedImage::preference);
        Ok(found.into())
    }
}
