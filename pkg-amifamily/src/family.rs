//! The image families, and the Windows releases and editions that they come in.

use std::fmt;

use mullion_model::Os;

use crate::KubernetesVersion;

/// A kind of machine image. It decides the operating system, the format of user data and the defaults of a node.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Family {
    /// Amazon Linux 2023, configured by `nodeadm`.
    #[default]
    Al2023,
    /// Amazon Linux 2, published up to Kubernetes 1.32.
    Al2,
    /// Bottlerocket, configured in TOML.
    Bottlerocket,
    /// Canonical's Ubuntu for EKS.
    Ubuntu,
    /// Windows Server.
    Windows {
        /// The one release to run, or `None` for every release that the cluster's version has.
        release: Option<WindowsRelease>,
        /// Core or Full.
        edition: Edition,
    },
    /// The user's own Linux image, with the user's own user data.
    CustomLinux,
    /// The user's own Windows image, of the release that the user states, with the user's own user data.
    CustomWindows(Option<WindowsRelease>),
}

impl Family {
    /// Every name that [`Family::from_name`] knows.
    pub const NAMES: [&str; 9] =
        ["AL2023", "AL2", "Bottlerocket", "Ubuntu", "Windows", "Windows2019", "Windows2022", "Windows2025", "Custom"];

    /// The family that `amiFamily` names. Windows is the Core edition, and `Custom` is Linux.
    ///
    /// ```
    /// use mullion_amifamily::Family;
    ///
    /// assert_eq!(Family::from_name("Windows2022").map(Family::os), Some(mullion_model::Os::Windows));
    /// ```
    pub fn from_name(name: &str) -> Option<Self> {
        let windows = |release| Self::Windows { release, edition: Edition::Core };
        Some(match name {
            "AL2023" => Self::Al2023,
            "AL2" => Self::Al2,
            "Bottlerocket" => Self::Bottlerocket,
            "Ubuntu" => Self::Ubuntu,
            "Windows" => windows(None),
            "Windows2019" => windows(Some(WindowsRelease::Server2019)),
            "Windows2022" => windows(Some(WindowsRelease::Server2022)),
            "Windows2025" => windows(Some(WindowsRelease::Server2025)),
            "Custom" => Self::CustomLinux,
            _ => return None,
        })
    }

    /// The operating system of the family's nodes.
    pub fn os(self) -> Os {
        match self {
            Self::Windows { .. } | Self::CustomWindows(_) => Os::Windows,
            Self::Al2023 | Self::Al2 | Self::Bottlerocket | Self::Ubuntu | Self::CustomLinux => Os::Linux,
        }
    }

    /// Whether the user supplies both the image and the whole of the user data.
    pub fn is_custom(self) -> bool {
        matches!(self, Self::CustomLinux | Self::CustomWindows(_))
    }

    /// The Windows release that the family is confined to, if it is confined to one.
    pub fn release(self) -> Option<WindowsRelease> {
        match self {
            Self::Windows { release, .. } | Self::CustomWindows(release) => release,
            _ => None,
        }
    }

    /// The Windows releases that the family's nodes can have, oldest first; none on Linux.
    ///
    /// A release that is named outright is returned even if [`Family::stock_images`] has no image of it.
    pub fn releases(self, version: KubernetesVersion) -> Vec<WindowsRelease> {
        match self {
            Self::Windows { release: None, .. } => {
                WindowsRelease::ALL.into_iter().filter(|release| version >= release.first_version()).collect()
            }
            _ => self.release().into_iter().collect(),
        }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Al2023 => f.write_str("AL2023"),
            Self::Al2 => f.write_str("AL2"),
            Self::Bottlerocket => f.write_str("Bottlerocket"),
            Self::Ubuntu => f.write_str("Ubuntu"),
            Self::Windows { release: None, .. } => f.write_str("Windows"),
            Self::Windows { release: Some(release), .. } => write!(f, "Windows{}", release.year()),
            Self::CustomLinux | Self::CustomWindows(_) => f.write_str("Custom"),
        }
    }
}

/// A long-term release of Windows Server. A container image runs only on the release that it was built for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum WindowsRelease {
    /// Windows Server 2019.
    Server2019,
    /// Windows Server 2022.
    Server2022,
    /// Windows Server 2025.
    Server2025,
}

impl WindowsRelease {
    /// Every release, oldest first.
    pub const ALL: [Self; 3] = [Self::Server2019, Self::Server2022, Self::Server2025];

    /// The release whose nodes carry this `node.kubernetes.io/windows-build` label.
    pub fn from_build(build: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|release| release.build() == build)
    }

    /// The builds that can run a container image, if its tag names a release as Microsoft's do.
    ///
    /// ```
    /// # use mullion_amifamily::WindowsRelease;
    /// assert_eq!(WindowsRelease::builds_for_image("iis:4.8-ltsc2019@sha256:0f").unwrap(), ["10.0.17763"]);
    /// assert_eq!(WindowsRelease::builds_for_image("registry:5000/ltsc2019"), None);
    /// assert_eq!(WindowsRelease::builds_for_image("app:ltsc2019-ltsc2022"), None);
    /// ```
    pub fn builds_for_image(image: &str) -> Option<&'static [&'static str]> {
        Self::builds_by_tag(image, ["windows", "nanoserver", "servercore"].iter().any(|word| image.contains(word)))
    }

    /// The same for an image that is known to be for Windows, in whose tag a bare `1809` cannot be mere chance.
    ///
    /// ```
    /// # use mullion_amifamily::WindowsRelease;
    /// assert_eq!(WindowsRelease::builds_for_windows_image("shop:2.1-1809").unwrap(), ["10.0.17763"]);
    /// assert_eq!(WindowsRelease::builds_for_windows_image("shop:2.1.1809"), None);
    /// assert_eq!(WindowsRelease::builds_for_image("shop:2.1-1809"), None);
    /// ```
    pub fn builds_for_windows_image(image: &str) -> Option<&'static [&'static str]> {
        Self::builds_by_tag(image, true)
    }

    /// The build that the tag names comes first.
    fn builds_by_tag(image: &str, is_windows: bool) -> Option<&'static [&'static str]> {
        let (_, tag) = image.split('@').next()?.rsplit('/').next()?.split_once(':')?;
        let is_named = |release: &Self| {
            let (long_term, version) = match release {
                Self::Server2019 => ("ltsc2019", Some("1809")),
                Self::Server2022 => ("ltsc2022", None),
                Self::Server2025 => ("ltsc2025", None),
            };
            let is_version = |word: &str| Some(word) == version || word.starts_with(release.build());
            tag.contains(long_term) || (is_windows && tag.split(['-', '_']).any(is_version))
        };
        let mut named = Self::ALL.into_iter().filter(is_named);
        match (named.next()?, named.next()) {
            (Self::Server2019, None) => Some(const { &[Self::Server2019.build()] }),
            // From 2022 on, a host also runs the images of the release before it.
            (Self::Server2022, None) => Some(const { &[Self::Server2022.build(), Self::Server2025.build()] }),
            (Self::Server2025, None) => Some(const { &[Self::Server2025.build()] }),
            (_, Some(_)) => None,
        }
    }

    /// The value of the `node.kubernetes.io/windows-build` label.
    pub const fn build(self) -> &'static str {
        match self {
            Self::Server2019 => "10.0.17763",
            Self::Server2022 => "10.0.20348",
            Self::Server2025 => "10.0.26100",
        }
    }

    /// The year in the release's name.
    pub fn year(self) -> u16 {
        match self {
            Self::Server2019 => 2019,
            Self::Server2022 => 2022,
            Self::Server2025 => 2025,
        }
    }

    /// The first Kubernetes version for which EKS publishes an image.
    pub(crate) fn first_version(self) -> KubernetesVersion {
        KubernetesVersion::new(match self {
            Self::Server2019 => 0,
            Self::Server2022 => 24,
            Self::Server2025 => 35,
        })
    }
}

/// How much of Windows Server is installed. Both editions of a release have the same build.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Edition {
    /// Without the desktop: smaller, and quicker to boot.
    #[default]
    Core,
    /// With the desktop.
    Full,
}

impl fmt::Display for Edition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Core => "Core",
            Self::Full => "Full",
        })
    }
}
