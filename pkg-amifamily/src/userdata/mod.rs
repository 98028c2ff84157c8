//! The user data that joins a node to its cluster, merged with the user's own.
//!
//! Values that the user gives are checked against their grammar first, and quoted for their format as well.

mod adopt;
mod bottlerocket;
mod cluster;
mod mime;
mod nodeadm;
mod powershell;
mod registration;
mod shell;
mod startup;
mod statements;
mod values;

pub(crate) use cluster::Cidr;
pub use cluster::{Cluster, ClusterError};
use registration::Registration;
pub(crate) use values::check_values;
pub use values::kubelet_may_set;

use crate::{Blueprint, Family, KubeletNumbers, SettingError, Settings, devices::Devices};

/// The most bytes of user data that EC2 accepts, before base64.
pub const USER_DATA_LIMIT: usize = 16 * 1024;

const CALLS_BOOTSTRAP: &str =
    "calls the bootstrap script, which works only once: leave the call out, or use the Custom family";

/// Why a node could not be given its user data.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UserDataError {
    /// EC2 would refuse it.
    #[error(
        "the user data is {0} bytes with the bootstrap, over EC2's limit of 16 KB ({USER_DATA_LIMIT} bytes): \
         shorten userData, or have it download the rest"
    )]
    TooLarge(usize),
    /// EKS has no Windows nodes in IPv6 clusters.
    #[error("Windows nodes cannot join an IPv6 cluster: use a cluster with IPv4 services")]
    WindowsOnIpv6,
    /// The YAML or TOML writer failed.
    #[error("the user data cannot be written: {0}")]
    Unwritable(String),
}

/// A family's kind of user data, holding the user's part of it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Format {
    PowerShell(powershell::Scripts),
    Shell(Vec<mime::Part>),
    Nodeadm(Vec<mime::Part>),
    Bottlerocket(toml::Table),
    Untouched,
}

impl Format {
    /// Parses the user's part, and takes what it says about capacity into `settings`.
    pub(crate) fn read(settings: &mut Settings) -> Result<Self, SettingError> {
        let text = without_mark(settings.user_data.as_deref());
        let format = match settings.family {
            Family::CustomLinux | Family::CustomWindows(_) => Ok(Self::Untouched),
            Family::Bottlerocket => bottlerocket::read(text, &mut settings.kubelet).map(Self::Bottlerocket),
            _ if bottlerocket::is_settings(text) => Err("is TOML, which only Bottlerocket reads".to_owned()),
            Family::Windows { .. } => return powershell::Scripts::read(settings).map(Self::PowerShell),
            Family::Al2 | Family::Ubuntu => shell::read(text).map(Self::Shell),
            Family::Al2023 => nodeadm::read(settings).map(Self::Nodeadm),
        };
        format.map_err(|problem| SettingError::new(SettingError::USER_DATA, problem))
    }

    /// The huge pages and GPU slices that the user's part sets up. What a script does cannot be known.
    pub(crate) fn devices(&self) -> Result<Devices, SettingError> {
        let Self::Bottlerocket(document) = self else { return Ok(Devices::default()) };
        Devices::of_bottlerocket(document).map_err(|problem| SettingError::new(SettingError::USER_DATA, problem))
    }
}

/// Text without the byte-order mark that Windows editors put first.
fn without_mark(text: Option<&str>) -> &str {
    text.unwrap_or_default().trim_start_matches('\u{feff}')
}

impl Blueprint {
    /// The user data of the pool's nodes that have these numbers, as plain text. It holds nothing about one node.
    pub fn user_data(&self, cluster: &Cluster, numbers: KubeletNumbers) -> Result<String, UserDataError> {
        let reports = self.settings.post_bootstrap.is_some();
        match self.write(&Registration::new(&self.settings, cluster, numbers, reports)) {
            // A script that fits without the report must keep its nodes launching.
            Err(UserDataError::TooLarge(_)) if reports => {
                self.write(&Registration::new(&self.settings, cluster, numbers, false))
            }
            written => written,
        }
    }

    fn write(&self, node: &Registration<'_>) -> Result<String, UserDataError> {
        let text = match &self.format {
            Format::PowerShell(_) if node.cluster.is_ipv6() => return Err(UserDataError::WindowsOnIpv6),
            Format::PowerShell(scripts) => powershell::write(scripts, node),
            Format::Shell(parts) => shell::write(parts, node),
            Format::Nodeadm(parts) => nodeadm::write(parts, node)?,
            Format::Bottlerocket(table) => bottlerocket::write(table, node)?,
            Format::Untouched => self.settings.user_data.clone().unwrap_or_default(),
        };
        if text.len() > USER_DATA_LIMIT { Err(UserDataError::TooLarge(text.len())) } else { Ok(text) }
    }
}
