//! What a node has room for. This arithmetic deliberately shares nothing with the planner's.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::{Behaviour, Bootstrap};
use crate::cloud::{Instance, System};

/// The resource that counts a Windows node's pod addresses.
pub const ADDRESS: &str = "vpc.amazonaws.com/PrivateIPv4Address";

const MIB: f64 = 1024.0 * 1024.0;

type Resources = BTreeMap<&'static str, String>;

/// The capacity and the allocatable part of it.
pub(super) fn at_registration(
    instance: &Instance,
    bootstrap: &Bootstrap,
    Behaviour { memory_mib, disk_percent, .. }: &Behaviour,
) -> Result<(Resources, Resources)> {
    let facts = &instance.instance_type.facts;
    let windows = instance.image.is_windows();
    let firmware = if instance.image.architecture == "arm64" { 64.0 } else { 0.0 };
    let memory =
        memory_mib.map_or(((f64::from(facts.memory_mib) - firmware) * 0.93).floor(), |given| given as f64) * MIB;
    let disk = match facts.local_nvme_gb {
        Some(gigabytes) if bootstrap.raid0 => f64::from(gigabytes) * 1e9,
        // Of 20 GiB, real nodes report 18.3 on Ubuntu and 19.92 on Amazon Linux.
        _ if instance.image.system == System::Ubuntu => (instance.pod_disk_gib() as f64 - 1.0) * 0.965 * 1024.0 * MIB,
        _ => instance.pod_disk_gib() as f64 * 0.996 * 1024.0 * MIB,
    };
    let disk = (disk * f64::from(*disk_percent) / 100.0).floor();
    let huge_pages = bootstrap.given["kernel"]["sysctl"]["vm.nr_hugepages"].as_str().unwrap_or("0");
    let huge_pages = huge_pages.parse::<f64>()? * 2.0 * MIB;
    let interface_pods = facts.interfaces * facts.addresses_per_interface.saturating_sub(1) + 2;
    let pods = bootstrap.max_pods.unwrap_or(if windows { 110 } else { interface_pods });
    let pods = bootstrap.pods_per_core.filter(|&each| each > 0).map_or(pods, |each| pods.min(each * instance.vcpus()));

    // What the images reserve where user data is silent: nothing on Windows.
    let unless_windows = |amount: f64| if windows { 0.0 } else { amount };
    let cores = f64::from(instance.vcpus());
    let reserved_cores = 0.06
        + 0.01 * (cores - 1.0).clamp(0.0, 1.0)
        + 0.005 * (cores - 2.0).clamp(0.0, 2.0)
        + 0.0025 * (cores - 4.0).max(0.0);
    let reserved_memory = (255.0 + 11.0 * f64::from(interface_pods)) * MIB;
    let rows = [
        ("cpu", cores, unless_windows(reserved_cores), "", 0.0),
        (
            "memory",
            memory,
            unless_windows(reserved_memory),
            "memory.available",
            if windows { 500.0 } else { 100.0 } * MIB,
        ),
        ("ephemeral-storage", disk, unless_windows(1024.0 * MIB), "nodefs.available", disk / 10.0),
    ];
    let mut capacity = Resources::from([("pods", pods.to_string())]);
    capacity.extend((!windows).then(|| ("hugepages-2Mi", huge_pages.to_string())));
    let mut allocatable = capacity.clone();
    for (name, total, usually_reserved, signal, usual_threshold) in rows {
        let given = |table: &BTreeMap<String, String>, key| table.get(key).map(|text| amount(text, total)).transpose();
        // Naming any eviction signal switches the defaults of the others off.
        let usual_threshold = if bootstrap.eviction_hard.is_empty() { usual_threshold } else { 0.0 };
        let left = total
            - if name == "memory" { huge_pages } else { 0.0 }
            - given(&bootstrap.kube_reserved, name)?.unwrap_or(usually_reserved)
            - given(&bootstrap.system_reserved, name)?.unwrap_or(0.0)
            - given(&bootstrap.eviction_hard, signal)?.unwrap_or(usual_threshold);
        ensure!(left >= 0.0, "more {name} is reserved than the node has");
        let text =
            |value: f64| if name == "cpu" { format!("{:.0}m", value * 1000.0) } else { format!("{:.0}", value.ceil()) };
        capacity.insert(name, text(total));
        allocatable.insert(name, text(left));
    }
    Ok((capacity, allocatable))
}

/// The addresses that the VPC resource controller gives a Windows node.
pub(super) fn windows_addresses(instance: &Instance, prefix_delegation: bool) -> u32 {
    let facts = &instance.instance_type.facts;
    let slots = facts.addresses_per_interface.saturating_sub(1);
    if prefix_delegation && facts.hypervisor != "xen" { slots * 16 } else { slots }
}

/// What device plugins would advertise, which is nothing on an image without the drivers.
pub(super) fn accelerators(instance: &Instance, bootstrap: &Bootstrap) -> Resources {
    let (facts, drivers) = (&instance.instance_type.facts, instance.image.drivers);
    let mut resources = Resources::new();
    if let Some(gpu) = facts.gpu.as_ref().filter(|gpu| drivers.contains(&gpu.manufacturer.as_str())) {
        let plugin = &bootstrap.given["kubelet-device-plugins"]["nvidia"];
        let (is_sliced, slicing) = (plugin["device-sharing-strategy"] == "time-slicing", &plugin["time-slicing"]);
        let name =
            if is_sliced && slicing["rename-by-default"] != false { "nvidia.com/gpu.shared" } else { "nvidia.com/gpu" };
        let slices = if is_sliced { slicing["replicas"].as_u64().unwrap_or(2) } else { 1 };
        resources.insert(name, (u64::from(gpu.count) * slices).to_string());
    }
    if instance.efa_interfaces() > 0 {
        resources.insert("vpc.amazonaws.com/efa", instance.efa_interfaces().to_string());
    }
    if let Some(chip) = facts.accelerator.as_ref().filter(|_| drivers.contains(&"neuron")) {
        resources.insert("aws.amazon.com/neuron", chip.count.to_string());
        resources.insert("aws.amazon.com/neuroncore", (chip.count * chip.cores).to_string());
    }
    resources
}

/// Reads a quantity, or a percentage of `whole`.
fn amount(text: &str, whole: f64) -> Result<f64> {
    let units = [("%", whole / 100.0), ("m", 1e-3), ("k", 1e3), ("M", 1e6), ("G", 1e9), ("T", 1e12)];
    let binary = [("Ki", 1024.0), ("Mi", MIB), ("Gi", 1024.0 * MIB), ("Ti", MIB * MIB), ("", 1.0)];
    let read = |(suffix, unit): (&str, f64)| Some(text.strip_suffix(suffix)?.parse::<f64>().ok()? * unit);
    units.into_iter().chain(binary).find_map(read).with_context(|| format!("{text:?} is not a quantity"))
}
