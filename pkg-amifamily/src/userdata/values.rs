//! The grammar of the labels, taints and flags that go on a kubelet's command line.
//!
//! The bootstrap scripts paste that line into a service definition, where no quoting of ours survives. So whatever
//! could be split or unescaped there is refused.

use mullion_model::{Os, names};

use crate::{Family, SettingError, Settings};

/// Flags that the plan depends on, and the field that sets each.
const PLANNED_FLAGS: [(&str, &str); 9] = [
    ("--max-pods", "kubeletConfiguration.maxPods"),
    ("--pods-per-core", "kubeletConfiguration.podsPerCore"),
    ("--kube-reserved", "kubeletConfiguration.kubeReserved"),
    ("--system-reserved", "kubeletConfiguration.systemReserved"),
    ("--reserved-cpus", "kubeletConfiguration.systemReserved"),
    ("--eviction-hard", "kubeletConfiguration.evictionHard"),
    ("--cluster-dns", "kubeletConfiguration.clusterDNS"),
    ("--register-with-taints", "taints"),
    ("--node-labels", "labels"),
];

/// Flags that older guides give, and that no kubelet from 1.30 on knows.
const REMOVED_FLAGS: &str = "add-dir-header allow-privileged alsologtostderr cni-bin-dir cni-cache-dir cni-conf-dir \
    container-runtime docker-endpoint dynamic-config-dir image-pull-progress-deadline log-backtrace-at log-dir log-file \
    log-file-max-size logtostderr network-plugin network-plugin-mtu non-masquerade-cidr one-output skip-headers \
    skip-log-headers stderrthreshold";
pub(super) const REMOVED: &str = "has been removed from the kubelet, and would stop it from starting: leave it out";

/// Whether a kubelet may register with this label. It refuses to start with any other, so those are patched on later.
///
/// ```
/// assert!(mullion_amifamily::kubelet_may_set("example.com/team"));
/// assert!(!mullion_amifamily::kubelet_may_set("node-role.kubernetes.io/worker"));
/// ```
pub fn kubelet_may_set(key: &str) -> bool {
    let Some((domain, _)) = key.split_once('/') else { return true };
    let within = |parent: &str| domain.strip_suffix(parent).is_some_and(|sub| sub.is_empty() || sub.ends_with('.'));
    let standard = [names::HOSTNAME, names::OS, names::ARCH, names::INSTANCE_TYPE, names::ZONE, names::REGION];
    !(within("kubernetes.io") || within("k8s.io"))
        || within("kubelet.kubernetes.io")
        || within("node.kubernetes.io")
        || standard.contains(&names::canonical(key))
}

/// Everything among the labels, taints and extra flags that would not reach the kubelet as it is.
pub(crate) fn check_values(settings: &Settings) -> Vec<SettingError> {
    let labels = settings.labels.iter().map(|(key, value)| (SettingError::LABELS, key, value));
    let taints = settings.taints.iter().map(|taint| (SettingError::TAINTS, &taint.key, &taint.value));
    let only = |text: &str, others: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c));
    let pairs =
        labels.chain(taints).filter(|(_, key, value)| key.is_empty() || !only(key, "-_./") || !only(value, "-_."));
    let pairs = pairs.map(|(field, key, value)| {
        SettingError::new(
            field,
            format!("{key:?}={value:?} may hold only letters, digits, '-', '_', '.' and a key's '/'"),
        )
    });
    let flags = settings.extra_kubelet_flags.iter().filter_map(|flag| {
        let problem = check_flag(flag, settings.family).err()?;
        Some(SettingError::new(SettingError::EXTRA_KUBELET_FLAGS, format!("{flag:?} {problem}")))
    });
    pairs.chain(flags).collect()
}

/// The Provisioner's field that must be used in place of this flag, if there is one.
pub(super) fn planned_by(flag: &str) -> Option<&'static str> {
    let name = name_of(flag);
    PLANNED_FLAGS.into_iter().find_map(|(planned, field)| (planned == name).then_some(field))
}

pub(super) fn is_removed(flag: &str) -> bool {
    name_of(flag).strip_prefix("--").is_some_and(|name| REMOVED_FLAGS.split(' ').any(|removed| removed == name))
}

/// The kubelet reads `_` in a flag's name as `-`.
fn name_of(flag: &str) -> String {
    flag.split(['=', ' ']).next().unwrap_or_default().replace('_', "-")
}

fn check_flag(flag: &str, family: Family) -> Result<(), String> {
    let name = flag.split('=').next().and_then(|name| name.strip_prefix("--")).unwrap_or_default();
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)) {
        return Err("must be written --flag or --flag=value".to_owned());
    }
    if let Some(field) = planned_by(flag) {
        return Err(format!("would make nodes differ from the plan: set the Provisioner's {field} instead"));
    }
    if is_removed(flag) {
        return Err(REMOVED.to_owned());
    }
    let special = match family {
        Family::Al2 | Family::Ubuntu => "\\$`",
        _ if family.os() == Os::Linux => "\\",
        _ => "",
    };
    if let Some(c) = flag.chars().find(|c| !c.is_ascii_graphic() || "'\"".contains(*c) || special.contains(*c)) {
        return Err(format!("holds {c:?}, which the node's service definition would not pass on unchanged"));
    }
    // Both systemd and Windows expand what follows a percent sign.
    if flag.strip_suffix('%').unwrap_or(flag).split('%').skip(1).any(|rest| !rest.starts_with(',')) {
        return Err("holds a '%' that does not end a percentage, which the node would expand".to_owned());
    }
    match super::powershell::find_tag(flag).filter(|_| family.os() == Os::Windows) {
        Some(tag) => Err(format!("holds the tag <{tag}>, which the launch agent would act on")),
        None => Ok(()),
    }
}
