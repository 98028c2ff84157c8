//! The kinds of image.

use mullion_amifamily as amifamily;
use mullion_amifamily::{Family, ImageError, KubernetesVersion, WindowsRelease};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::NodeTemplateSpec;

/// A kind of image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum AmiFamily {
    /// Amazon Linux 2023.
    #[serde(rename = "AL2023")]
    Al2023,
    /// Amazon Linux 2, which has images up to Kubernetes 1.32.
    #[serde(rename = "AL2")]
    Al2,
    /// Bottlerocket.
    Bottlerocket,
    /// Canonical's Ubuntu for EKS.
    Ubuntu,
    /// Every build of Windows Server that exists for the cluster's version.
    Windows,
    /// Windows Server 2019.
    Windows2019,
    /// Windows Server 2022.
    Windows2022,
    /// Windows Server 2025.
    Windows2025,
    /// An image that the user data bootstraps by itself.
    Custom,
}

/// An edition of Windows Server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Edition {
    /// Server Core.
    Core,
    /// Server with the desktop.
    Full,
}

/// The OS of a custom image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ImageOs {
    /// Linux.
    Linux,
    /// Windows.
    Windows,
}

impl NodeTemplateSpec {
    /// The family with its edition, or with the stated OS and build of a custom image.
    pub fn image_family(&self) -> Family {
        match self.family_named(self.family()) {
            family if !family.is_custom() || self.images_from.is_none() => family,
            _ => match self.stock_family() {
                Family::Windows { release, .. } => Family::CustomWindows(release),
                _ => Family::CustomLinux,
            },
        }
    }

    /// The family whose own images are launched when none are selected.
    pub fn stock_family(&self) -> Family {
        self.family_named(self.images_from.filter(|_| self.family() == AmiFamily::Custom).unwrap_or(self.family()))
    }

    /// Why there is no image for this version, if the template uses a family's own.
    pub(crate) fn missing_image(&self, version: KubernetesVersion) -> Option<ImageError> {
        let error = self.stock_family().stock_images(version, None).err()?;
        (matches!(error, ImageError::NotPublished { .. }) && self.image_selectors().is_empty()).then_some(error)
    }

    fn family_named(&self, name: AmiFamily) -> Family {
        let edition = match self.edition {
            Some(Edition::Full) => amifamily::Edition::Full,
            Some(Edition::Core) | None => amifamily::Edition::Core,
        };
        let windows = |release| Family::Windows { release, edition };
        match name {
            AmiFamily::Al2023 => Family::Al2023,
            AmiFamily::Al2 => Family::Al2,
            AmiFamily::Bottlerocket => Family::Bottlerocket,
            AmiFamily::Ubuntu => Family::Ubuntu,
            AmiFamily::Windows => windows(None),
            AmiFamily::Windows2019 => windows(Some(WindowsRelease::Server2019)),
            AmiFamily::Windows2022 => windows(Some(WindowsRelease::Server2022)),
            AmiFamily::Windows2025 => windows(Some(WindowsRelease::Server2025)),
            AmiFamily::Custom if self.os == Some(ImageOs::Windows) => {
                Family::CustomWindows(self.windows_build.as_deref().and_then(WindowsRelease::from_build))
            }
            AmiFamily::Custom => Family::CustomLinux,
        }
    }
}
