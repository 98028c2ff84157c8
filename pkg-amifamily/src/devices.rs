//! The extended resources of a Linux node: its accelerators, and what its user data makes of them and of its memory.

use std::collections::BTreeMap;

use mullion_model::{InstanceType, Resources, names};
use toml::{Table, Value};

const SHARED_GPU: &str = "nvidia.com/gpu.shared";
const SMALL_PAGES: (&str, i64) = ("hugepages-2Mi", 2 << 20);
const LARGE_PAGES: (&str, i64) = ("hugepages-1Gi", 1 << 30);

/// What user data sets up.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Devices {
    /// Bytes, by resource name.
    huge_pages: BTreeMap<&'static str, i64>,
    /// With time slicing, the resource that stands for NVIDIA GPUs, and how many of it each GPU gives.
    gpu_slices: Option<(&'static str, i64)>,
}

impl Devices {
    pub(crate) fn of_bottlerocket(document: &Table) -> Result<Self, String> {
        let setting = |path: &[&str]| path.iter().try_fold(document.get("settings")?, |table, key| table.get(key));
        let nvidia = |path: &[&str]| setting(&[&["kubelet-device-plugins", "nvidia"], path].concat());
        let mut devices = Self::default();
        if nvidia(&["device-sharing-strategy"]).and_then(Value::as_str) == Some("time-slicing") {
            // Both defaults are Bottlerocket's.
            let replicas = nvidia(&["time-slicing", "replicas"]).map_or(Ok(2), |it| count("replicas", it))?;
            let is_renamed = nvidia(&["time-slicing", "rename-by-default"]).and_then(Value::as_bool).unwrap_or(true);
            devices.gpu_slices = Some((if is_renamed { SHARED_GPU } else { names::NVIDIA_GPU }, replicas));
        }

        let boot = |name| setting(&["boot", "kernel-parameters", name]).and_then(Value::as_array).into_iter().flatten();
        let default_size = boot("default_hugepagesz").next().and_then(page_size).unwrap_or(SMALL_PAGES);
        let sizes = boot("hugepagesz").map(page_size).chain([Some(default_size)]);
        let at_boot = sizes.zip(boot("hugepages")).filter_map(|(size, pages)| Some((size?, "hugepages", pages)));
        let later = setting(&["kernel", "sysctl", "vm.nr_hugepages"]).map(|it| (default_size, "vm.nr_hugepages", it));
        for ((resource, bytes), name, pages) in at_boot.chain(later) {
            devices.huge_pages.insert(resource, count(name, pages)? * bytes);
        }
        Ok(devices)
    }

    /// Adds what the kubelet and the vendors' device plugins advertise.
    pub(crate) fn add_to(&self, capacity: &mut Resources, instance_type: &InstanceType) {
        self.huge_pages.iter().for_each(|(resource, bytes)| capacity.set(resource, *bytes));
        for device in [&instance_type.gpu, &instance_type.accelerator].into_iter().flatten() {
            let (resource, each) = match &*device.manufacturer {
                "nvidia" => self.gpu_slices.unwrap_or((names::NVIDIA_GPU, 1)),
                "amd" => ("amd.com/gpu", 1),
                "habana" => ("habana.ai/gaudi", 1),
                "aws" => ("aws.amazon.com/neuron", 1),
                _ => continue,
            };
            capacity.set(resource, i64::from(device.count) * each);
            if device.cores > 0 {
                capacity.set("aws.amazon.com/neuroncore", i64::from(device.count) * i64::from(device.cores));
            }
        }
    }
}

fn page_size(value: &Value) -> Option<(&'static str, i64)> {
    match value.as_str()?.to_ascii_uppercase().trim_end_matches('B') {
        "2M" => Some(SMALL_PAGES),
        "1G" => Some(LARGE_PAGES),
        _ => None,
    }
}

fn count(name: &str, value: &Value) -> Result<i64, String> {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let count = text.trim().parse::<u32>();
    count.map(i64::from).map_err(|_| format!("has the invalid setting {name} = {value} (it must be a whole number)"))
}
