//! Where the publishers of each family list their images.

use mullion_model::Arch;

use super::{Drivers, ImageError, ImageTraits};
use crate::{Edition, Family, KubernetesVersion, WindowsRelease};

const AMAZON: &str = "amazon";
const CANONICAL: &str = "099720109477";
const LAST_AL2: KubernetesVersion = KubernetesVersion::new(32);
const FIRST_UBUNTU_24_04: KubernetesVersion = KubernetesVersion::new(31);

/// One line of images that a family's publisher maintains, and the two ways to find it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StockImage {
    /// The public SSM parameter that holds the image's id. A pinned Windows release has none: find it by name.
    pub ssm_parameter: Option<String>,
    /// The EC2 name pattern of the line's images, or of the pinned one. Search it when the newest image is too young.
    pub name_glob: String,
    /// The owner to give in a search by name, since anyone can publish a look-alike.
    pub owner: &'static str,
    /// What the line's images run on.
    pub traits: ImageTraits,
}

impl StockImage {
    /// The owner in a region. Canonical has an account of its own in each partition.
    pub fn owner_in(&self, region: &str) -> &'static str {
        match self.owner {
            CANONICAL if region.starts_with("us-gov-") => "513442679011",
            CANONICAL if region.starts_with("cn-") => "837727238323",
            owner => owner,
        }
    }
}

impl Family {
    /// The images that the family offers for a Kubernetes version: the newest, or those of the release `pin`.
    ///
    /// A pin looks like `v20240625` (Amazon Linux, Ubuntu), `v1.46.0` (Bottlerocket) or `2024.11.12` (Windows).
    /// A pinned release may lack some of the lines, as may a region.
    pub fn stock_images(self, version: KubernetesVersion, pin: Option<&str>) -> Result<Vec<StockImage>, ImageError> {
        let pin = pin.filter(|pin| *pin != "latest").map(|pin| self.check_pin(pin)).transpose()?;
        let images = match self {
            Self::Al2023 => al2023(version, pin),
            Self::Al2 => al2(version, pin),
            Self::Bottlerocket => bottlerocket(version, pin),
            Self::Ubuntu => ubuntu(version, pin),
            Self::Windows { edition, .. } => {
                self.releases(version).into_iter().map(|release| windows(release, edition, version, pin)).collect()
            }
            Self::CustomLinux | Self::CustomWindows(_) => return Err(ImageError::NeedsSelector),
        };
        let remedy = match self.release() {
            Some(release) if version < release.first_version() => {
                format!("its images begin with Kubernetes {}", release.first_version())
            }
            None if self == Self::Al2 && version > LAST_AL2 => {
                format!("its images end with Kubernetes {LAST_AL2}, so use AL2023")
            }
            _ => return Ok(images),
        };
        let sought = images.into_iter().next().map(|image| image.ssm_parameter.unwrap_or(image.name_glob));
        Err(ImageError::NotPublished { family: self, version, sought: sought.unwrap_or_default(), remedy })
    }

    /// The pinned release without its leading `v`.
    fn check_pin(self, pin: &str) -> Result<&str, ImageError> {
        let bare = pin.strip_prefix('v').unwrap_or(pin);
        let numbers = |separators: &[char]| {
            let parts = || bare.split(separators);
            parts().all(|part| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit())).then(|| parts().count())
        };
        let (valid, example) = match self {
            Self::Bottlerocket => (numbers(&['.']) == Some(3), "v1.46.0"),
            Self::Windows { .. } => (numbers(&['.', '-']) == Some(3), "2024.11.12"),
            Self::Ubuntu => (numbers(&['.']).is_some() && bare.len() >= 8, "v20240625"),
            _ => (numbers(&[]).is_some() && bare.len() == 8, "v20240625"),
        };
        valid.then_some(bare).ok_or_else(|| ImageError::BadPin { family: self, pin: pin.to_owned(), example })
    }
}

fn linux(path: &str, name_glob: String, owner: &'static str, arch: Arch, drivers: Drivers) -> StockImage {
    let traits = ImageTraits { arch, drivers, release: None, needs_uefi: false };
    StockImage { ssm_parameter: Some(format!("/aws/service/{path}")), name_glob, owner, traits }
}

fn ec2_name(arch: Arch) -> &'static str {
    match arch {
        Arch::Amd64 => "x86_64",
        Arch::Arm64 => "arm64",
    }
}

/// Amazon Linux pins a release by putting the image's name in place of `recommended`.
fn amazon_linux(folder: &str, stem: &str, version: KubernetesVersion, pin: Option<&str>) -> (String, String) {
    let name = format!("{stem}-{version}-v{}", pin.unwrap_or("*"));
    let leaf = if pin.is_some() { name.as_str() } else { "recommended" };
    (format!("eks/optimized-ami/{version}/{folder}/{leaf}/image_id"), name)
}

fn al2023(version: KubernetesVersion, pin: Option<&str>) -> Vec<StockImage> {
    let lines = [
        (Arch::Amd64, "standard", Drivers::None),
        (Arch::Arm64, "standard", Drivers::None),
        (Arch::Amd64, "nvidia", Drivers::Nvidia),
        (Arch::Arm64, "nvidia", Drivers::Nvidia),
        (Arch::Amd64, "neuron", Drivers::Neuron),
    ];
    let image = |(arch, variant, drivers)| {
        let folder = format!("amazon-linux-2023/{}/{variant}", ec2_name(arch));
        let stem = format!("amazon-eks-node-al2023-{}-{variant}", ec2_name(arch));
        let (path, name) = amazon_linux(&folder, &stem, version, pin);
        linux(&path, name, AMAZON, arch, drivers)
    };
    lines.map(image).into()
}

fn al2(version: KubernetesVersion, pin: Option<&str>) -> Vec<StockImage> {
    let lines = [
        (Arch::Amd64, "", Drivers::None),
        (Arch::Arm64, "-arm64", Drivers::None),
        (Arch::Amd64, "-gpu", Drivers::Both),
    ];
    let image = |(arch, suffix, drivers)| {
        let (path, name) =
            amazon_linux(&format!("amazon-linux-2{suffix}"), &format!("amazon-eks{suffix}-node"), version, pin);
        linux(&path, name, AMAZON, arch, drivers)
    };
    lines.map(image).into()
}

fn bottlerocket(version: KubernetesVersion, pin: Option<&str>) -> Vec<StockImage> {
    let mut images = Vec::new();
    for (suffix, drivers) in [("", Drivers::None), ("-nvidia", Drivers::Nvidia)] {
        for (arch, machine) in [(Arch::Amd64, "x86_64"), (Arch::Arm64, "aarch64")] {
            let variant = format!("aws-k8s-{version}{suffix}");
            let path = format!("bottlerocket/{variant}/{}/{}/image_id", ec2_name(arch), pin.unwrap_or("latest"));
            let release = pin.map(|pin| format!("{pin}-")).unwrap_or_default();
            images.push(linux(&path, format!("bottlerocket-{variant}-{machine}-v{release}*"), AMAZON, arch, drivers));
        }
    }
    images
}

fn ubuntu(version: KubernetesVersion, pin: Option<&str>) -> Vec<StockImage> {
    let (release, codename, volume, store) = if version >= FIRST_UBUNTU_24_04 {
        ("24.04", "noble", "ebs-gp3", "hvm-ssd-gp3")
    } else {
        ("22.04", "jammy", "ebs-gp2", "hvm-ssd")
    };
    let image = |(arch, name)| {
        let serial = pin.unwrap_or("current");
        let path = format!("canonical/ubuntu/eks/{release}/{version}/stable/{serial}/{name}/hvm/{volume}/ami-id");
        let serial = pin.unwrap_or("*");
        let glob =
            format!("ubuntu-eks/k8s_{version}/images/{store}/ubuntu-{codename}-{release}-{name}-server-{serial}");
        linux(&path, glob, CANONICAL, arch, Drivers::None)
    };
    [(Arch::Amd64, "amd64"), (Arch::Arm64, "arm64")].map(image).into()
}

fn windows(release: WindowsRelease, edition: Edition, version: KubernetesVersion, pin: Option<&str>) -> StockImage {
    let stem = format!("Windows_Server-{}-English-{edition}-EKS_Optimized-{version}", release.year());
    StockImage {
        ssm_parameter: pin.is_none().then(|| format!("/aws/service/ami-windows-latest/{stem}/image_id")),
        name_glob: format!("{stem}-{}", pin.unwrap_or("*")),
        owner: AMAZON,
        traits: ImageTraits {
            arch: Arch::Amd64,
            drivers: Drivers::None,
            release: Some(release),
            needs_uefi: release.needs_uefi(),
        },
    }
}
