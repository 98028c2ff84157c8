//! The ways in which a workload fails on a cluster that has both operating systems.

use mullion_model::{Os, PodSpec, names};

use super::sites::Reach;

/// One thing that is wrong with a workload.
#[derive(Clone, Copy)]
pub(super) enum Hazard {
    /// It is written for this operating system, and its selectors allow the other.
    OsNotSelected(Os),
    /// It is written for this operating system, and its selectors rule that out.
    OsContradicted(Os),
    /// It names no operating system and can reach both.
    EitherOs,
    /// No pool or node has the operating system and build that it selects.
    NoPlatform,
    /// It can reach several Windows builds.
    NoBuild,
    /// It can reach a Windows build that its image is not for.
    WrongBuild,
    /// It will run on Windows without a pod address.
    NoAddress,
}

impl Hazard {
    /// The hazards of pods with this spec.
    pub fn of(spec: &PodSpec, reach: &Reach) -> impl Iterator<Item = Self> + use<> {
        let on_windows = !spec.allows_os(Os::Linux) && spec.allows_os(Os::Windows);
        let on_windows = on_windows || (reach.windows.is_some() && !reach.linux);
        let wrong_os = match spec.os.or((spec.host_process || spec.image_builds.is_some()).then_some(Os::Windows)) {
            Some(os) if !spec.allows_os(os) => Some(Self::OsContradicted(os)),
            Some(Os::Windows) if !on_windows => Some(Self::OsNotSelected(Os::Windows)),
            Some(Os::Linux) if reach.windows.is_some() => Some(Self::OsNotSelected(Os::Linux)),
            None if reach.windows.is_some() && reach.linux => Some(Self::EitherOs),
            _ => None,
        };
        let on_windows = on_windows && wrong_os.is_none();
        let no_build = on_windows && !spec.host_process && reach.builds.len() > 1 && !spec.names_builds();
        let wrong_build = on_windows && !spec.host_process && !no_build && unfit_build(spec, reach).is_some();
        let no_address = on_windows && !spec.host_network && spec.requests.addresses == 0;
        let others = [
            (reach.builds_instead.is_some(), Self::NoPlatform),
            (no_build, Self::NoBuild),
            (wrong_build, Self::WrongBuild),
            (no_address, Self::NoAddress),
        ];
        wrong_os.into_iter().chain(others.into_iter().filter_map(|(applies, hazard)| applies.then_some(hazard)))
    }

    pub fn code(self) -> &'static str {
        match self {
            Self::OsNotSelected(_) | Self::OsContradicted(_) | Self::EitherOs => "WrongOs",
            Self::NoPlatform => "NoSuchPlatform",
            Self::NoBuild => "NoWindowsBuild",
            Self::WrongBuild => "WrongWindowsBuild",
            Self::NoAddress => "NoPodAddress",
        }
    }

    /// What will go wrong, and the remedy.
    pub fn message(self, spec: &PodSpec, reach: &Reach) -> String {
        let selector = |os: Os| format!("the nodeSelector {}: {}", names::OS, os.as_str());
        let field = match spec.os {
            Some(_) => "spec.os",
            None if spec.host_process => "hostProcess",
            None => "its image's tag",
        };
        match self {
            Self::OsNotSelected(os) => format!(
                "it names {} only in {field}, which kube-scheduler ignores, so its pods can land on nodes that will \
                 refuse them; add {}",
                os.as_str(),
                selector(os)
            ),
            Self::OsContradicted(os) => format!(
                "{field} says {} but its selectors rule that out, so no node will run it; make them agree",
                os.as_str()
            ),
            Self::EitherOs => format!(
                "it selects no operating system, so its pods can land on the Windows nodes of {}, where a Linux image \
                 will not start; add {} (or windows)",
                reach.windows.map_or("", |site| &site.object),
                selector(Os::Linux)
            ),
            Self::NoPlatform => {
                let rules = [&spec.node_selector].into_iter().chain(&spec.node_terms).flat_map(|rules| rules.iter());
                let rules = rules.filter(|rule| [names::OS, names::WINDOWS_BUILD].contains(&rule.key.as_str()));
                let builds = Vec::from_iter(reach.builds_instead.iter().flatten().copied());
                format!(
                    "no Provisioner or Node meets its selectors on {}, so its pods will stay pending; correct them, \
                     or add a Provisioner (the systems are linux and windows; Windows builds here: {})",
                    Vec::from_iter(rules.map(ToString::to_string)).join(", "),
                    if builds.is_empty() { "none".to_owned() } else { builds.join(", ") }
                )
            }
            Self::NoBuild => format!(
                "it names no Windows build and can land on {}, but an image for one build will not start on another; \
                 add the nodeSelector {}{}",
                Vec::from_iter(reach.builds.iter().copied()).join(" or "),
                names::WINDOWS_BUILD,
                spec.image_builds.and_then(<[_]>::first).map(|build| format!(": {build}")).unwrap_or_default()
            ),
            Self::WrongBuild => format!(
                "its image's tag is for Windows {}, but its pods can land on {}, where that will not start; change the \
                 tag, or select the image's build with the nodeSelector {}",
                spec.image_builds.unwrap_or_default().join(" or "),
                unfit_build(spec, reach).unwrap_or_default(),
                names::WINDOWS_BUILD
            ),
            Self::NoAddress if !spec.node_selector.allows(names::OS, Some(Os::Linux.as_str())) => format!(
                "its pods were created without a request for {} and will get no address; set enable-windows-ipam in \
                 the ConfigMap kube-system/amazon-vpc-cni, then recreate them",
                names::POD_ADDRESS
            ),
            Self::NoAddress => format!(
                "EKS gives a Windows pod no address unless it has {}; add that, since affinity and the build label \
                 do not count",
                selector(Os::Windows)
            ),
        }
    }
}

fn unfit_build<'a>(spec: &PodSpec, reach: &Reach<'a>) -> Option<&'a str> {
    let fit = spec.image_builds?;
    reach.builds.iter().copied().find(|build| !fit.contains(build))
}
