//! The size of nodes.

use std::collections::BTreeSet;

use mullion_amifamily::{Blueprint, Disk, Disks, Kubelet, NodeSize, Reserved, Settings, Signal, Unsuitable};
use mullion_model::{Quantity, names};

use crate::{TYPES, cluster, instance_type, settings, user_data};

const MIB: i64 = 1 << 20;

fn size_with(settings: Settings, name: &str) -> Result<NodeSize, Unsuitable> {
    Blueprint::new(settings).unwrap().size(instance_type(name), false, None)
}

fn size(family: &str, name: &str) -> NodeSize {
    size_with(settings(family), name).unwrap()
}

fn with_kubelet(family: &str, kubelet: Kubelet) -> Settings {
    Settings { kubelet, ..settings(family) }
}

fn room(size: &NodeSize) -> (i64, i64, i64) {
    (size.allocatable.cpu, size.allocatable.memory / MIB, size.allocatable.pods)
}

fn disk(device: &str, size_gib: u32) -> Disk {
    Disk { device: device.into(), size_gib: Some(size_gib), ..Disk::default() }
}

#[test]
fn linux_nodes_have_the_reservations_of_eks() {
    for family in ["AL2023", "AL2", "Bottlerocket", "Ubuntu", "Custom"] {
        assert_eq!(room(&size(family, "m5.large")), (1930, 6903, 29), "{family}");
    }
    assert_eq!(room(&size("AL2023", "m5.4xlarge")), (15_890, 57_691, 234));
    assert_eq!(room(&size("AL2023", "m6g.medium")), (940, 3286, 8));
}

#[test]
fn windows_nodes_reserve_two_gibibytes_and_the_kubelet_is_told_so() {
    let blueprint = Blueprint::new(settings("Windows2022")).unwrap();
    let reported = Some(Quantity::from_units(8000 * MIB));
    assert_eq!(room(&blueprint.size(instance_type("m5.large"), false, reported).unwrap()), (1500, 5452, 110));
    let flags = "--max-pods=110 --kube-reserved=cpu=250m,memory=512Mi --system-reserved=cpu=250m,memory=1536Mi \
                 --eviction-hard=memory.available<500Mi,nodefs.available<10%";
    assert!(user_data(settings("Windows2022")).unwrap().contains(flags));
}

#[test]
fn the_user_overrides_reservations_key_by_key() {
    let kubelet = Kubelet {
        system_reserved: Reserved { memory: "1Gi".parse().ok(), ..Reserved::default() },
        eviction_hard: [(Signal::MemoryAvailable, "100%".parse().unwrap())].into(),
        ..Kubelet::default()
    };
    assert_eq!(room(&size_with(with_kubelet("Windows2019", kubelet), "m5.large").unwrap()), (1500, 7577 - 1536, 110));
}

#[test]
fn a_percentage_threshold_is_a_share_of_the_capacity_and_a_soft_one_costs_nothing() {
    let kubelet = Kubelet {
        eviction_hard: [(Signal::MemoryAvailable, "12.5%".parse().unwrap())].into(),
        eviction_soft: [(Signal::MemoryAvailable, "50%".parse().unwrap())].into(),
        eviction_soft_grace_period: [(Signal::MemoryAvailable, std::time::Duration::from_secs(60))].into(),
        ..Kubelet::default()
    };
    let size = size_with(with_kubelet("AL2023", kubelet), "m5.large").unwrap();
    assert_eq!(size.allocatable.memory, (7577 - 574) * MIB - 7577 * MIB / 8);
}

#[test]
fn the_lower_pod_limit_wins_and_only_amazon_linux_ignores_it_in_its_reservation() {
    let kubelet = Kubelet { max_pods: Some(110), pods_per_core: Some(20), ..Kubelet::default() };
    let room = |family| room(&size_with(with_kubelet(family, kubelet.clone()), "m5.large").unwrap());
    assert_eq!(room("AL2023"), (1930, 6903, 40));
    assert_eq!(room("Bottlerocket"), (1930, 7577 - 255 - 11 * 40 - 100, 40));
}

#[test]
fn prefix_delegation_multiplies_addresses_on_nitro_and_metal_only() {
    let blueprint = Blueprint::new(settings("Windows2022")).unwrap();
    for (name, plain, delegated) in
        [("t3.medium", 5, 80), ("m5.large", 9, 144), ("m4.large", 9, 9), ("m5.metal", 49, 784)]
    {
        let sizes = [false, true].map(|on| blueprint.size(instance_type(name), on, None).unwrap());
        assert_eq!(sizes.each_ref().map(|size| size.allocatable.addresses), [plain, delegated], "{name}");
        assert_eq!(sizes.map(|size| size.prefix_delegation), [false, plain != delegated], "{name}");
    }
    assert_eq!(size("AL2023", "m5.large").allocatable.addresses, 0);
}

#[test]
fn a_type_that_cannot_be_a_node_says_why() {
    let cases = [
        ("Windows2022", "m6g.large", Unsuitable::WindowsOnArm),
        ("Windows2022", "dl1.24xlarge", Unsuitable::WindowsOnAccelerator),
        ("Windows", "inf2.xlarge", Unsuitable::WindowsOnAccelerator),
        ("Windows2025", "m4.large", Unsuitable::NoUefi),
        ("Windows2019", "t3.small", Unsuitable::NoMemoryLeft),
        ("AL2", "g5g.xlarge", Unsuitable::NoGpuImage),
    ];
    for (family, name, why) in cases {
        assert_eq!(size_with(settings(family), name), Err(why), "{family} on {name}");
    }
    let kubelet =
        Kubelet { kube_reserved: Reserved { cpu: "2".parse().ok(), ..Reserved::default() }, ..Kubelet::default() };
    assert_eq!(size_with(with_kubelet("AL2023", kubelet), "m5.large"), Err(Unsuitable::NoCpuLeft));
}

#[test]
fn accelerators_are_resources_on_linux_only() {
    assert_eq!(size("AL2023", "g5.12xlarge").allocatable.get(names::NVIDIA_GPU), 4);
    assert_eq!(size("Windows2022", "g5.12xlarge").allocatable.get(names::NVIDIA_GPU), 0);
    let neuron = size("AL2023", "inf2.24xlarge").allocatable;
    assert_eq!((neuron.get("aws.amazon.com/neuron"), neuron.get("aws.amazon.com/neuroncore")), (6, 12));
}

#[test]
fn the_nodes_own_disks_and_interfaces_come_off_its_volume_limit() {
    let cases = [
        ("AL2023", "m5.large", 25),
        ("AL2023", "m5d.large", 24),
        ("Bottlerocket", "m5.large", 24),
        ("AL2023", "m7i.large", 31),
        ("AL2023", "m4.large", 39),
        ("Windows2022", "m5.large", 26),
        ("Windows2022", "m4.large", 25),
    ];
    for (family, name, limit) in cases {
        assert_eq!(size(family, name).volume_limit, limit, "{family} on {name}");
    }
}

#[test]
fn pods_are_stored_on_the_familys_disk_unless_told_otherwise() {
    let gib = |family, disks| {
        let bytes = size_with(Settings { disks, ..settings(family) }, "m5.large").unwrap().capacity.ephemeral_storage;
        // The file system takes 1% of the volume.
        (bytes * 100 / 99 + 2 * MIB) >> 30
    };
    assert_eq!(gib("Windows2022", Disks::Default), 50);
    assert_eq!(gib("Windows2022", Disks::FromImage { root_gib: Some(80) }), 80);
    assert_eq!(gib("Bottlerocket", Disks::Given(vec![disk("/dev/xvda", 8)])), 20);
    assert_eq!(gib("AL2023", Disks::Given(vec![disk("/dev/xvda", 30), disk("/dev/xvdb", 99)])), 30);
    assert_eq!(gib("Custom", Disks::Given(vec![disk("/dev/xvda", 30), disk("/dev/xvdb", 99)])), 99);
    assert_eq!(gib("AL2023", Disks::Given(vec![Disk { holds_pods: true, ..disk("/dev/xvdb", 99) }])), 99);

    let striped = |name| size_with(Settings { raid0: true, ..settings("AL2023") }, name).unwrap().capacity;
    assert_eq!(striped("m5d.large").ephemeral_storage, 75_000_000_000);
    assert_eq!(striped("m5.large").ephemeral_storage, 20_275 * MIB);
    assert_eq!(size("AL2023", "m5.large").allocatable.ephemeral_storage / MIB, 17_223);
}

#[test]
fn disks_are_priced_even_when_the_image_maps_them() {
    let blueprint = |family, disks| Blueprint::new(Settings { disks, ..settings(family) }).unwrap();
    assert_eq!(blueprint("Bottlerocket", Disks::Default).disk_price().micros(), 2630);
    let inherited = blueprint("Windows2022", Disks::FromImage { root_gib: None });
    assert_eq!((inherited.disks(), inherited.disk_price().micros()), (&[][..], 5479));
    let fast = Disk { iops: Some(4000), throughput: Some(250), ..disk("/dev/xvda", 100) };
    assert_eq!(format!("{:.2}", blueprint("AL2023", Disks::Given(vec![fast])).disk_price().monthly()), "18.00");
}

#[test]
fn windows_types_all_share_one_user_data_and_linux_types_share_by_their_numbers() {
    for (family, most) in [("Windows", 1), ("AL2023", TYPES.len() / 10)] {
        let blueprint = Blueprint::new(settings(family)).unwrap();
        let numbers: BTreeSet<_> = TYPES.iter().map(|it| blueprint.numbers(it)).collect();
        let texts: BTreeSet<_> =
            numbers.iter().map(|numbers| blueprint.user_data(&cluster(), *numbers).unwrap()).collect();
        assert!(texts.len() == numbers.len() && texts.len() <= most, "{family}: {}", texts.len());
    }
}

#[test]
fn custom_networking_takes_one_interface_from_the_pods() {
    let custom = |family| Settings { reserved_interfaces: 1, ..settings(family) };
    assert_eq!(size_with(custom("AL2023"), "m5.large").unwrap().allocatable.pods, 20);
    assert!(user_data(custom("AL2023")).unwrap().contains("maxPods: 20"));
    assert!(user_data(custom("Windows")).unwrap_err().starts_with("reservedENIs"));
}

fn bottlerocket(user_data: &str) -> Settings {
    Settings { user_data: Some(user_data.into()), ..settings("Bottlerocket") }
}

#[test]
fn time_slicing_multiplies_the_gpus_and_renames_them_unless_told_not_to() {
    let gpus = |more: &str| {
        let text =
            format!("[settings.kubelet-device-plugins.nvidia]\ndevice-sharing-strategy = 'time-slicing'\n{more}");
        Vec::from_iter(size_with(bottlerocket(&text), "g5.12xlarge").unwrap().allocatable.extended)
    };
    assert_eq!(gpus(""), [("nvidia.com/gpu.shared".to_owned(), 8)]);
    assert_eq!(gpus("time-slicing = {replicas = 5, rename-by-default = false}"), [(names::NVIDIA_GPU.to_owned(), 20)]);
}

#[test]
fn huge_pages_in_user_data_come_out_of_the_allocatable_memory() {
    let plain = size("Bottlerocket", "m5.2xlarge").allocatable.memory;
    for (text, resource) in [
        ("[settings.kernel.sysctl]\n'vm.nr_hugepages' = '2048'", "hugepages-2Mi"),
        ("[settings.boot.kernel-parameters]\nhugepages = ['2048']", "hugepages-2Mi"),
        ("[settings.boot.kernel-parameters]\nhugepagesz = ['1G']\nhugepages = ['4']", "hugepages-1Gi"),
    ] {
        let left = size_with(bottlerocket(text), "m5.2xlarge").unwrap().allocatable;
        assert_eq!((left.get(resource), plain - left.memory), (4096 * MIB, 4096 * MIB), "{text}");
        assert_eq!(size_with(bottlerocket(text), "c5.large"), Err(Unsuitable::NoMemoryLeft));
    }
    let refusal = user_data(bottlerocket("[settings.kernel.sysctl]\n'vm.nr_hugepages' = 'many'")).unwrap_err();
    assert!(refusal.contains("vm.nr_hugepages"), "{refusal}");
}
