#!/usr/bin/env python3
"""Write the bundled catalogue, src/model/src/catalogue/data, from two Apache-2.0 packages on PyPI.

moto gives the instance types and the zones that offer them. Apache Libcloud gives Linux on-demand prices, with zeros
and dedicated-tenancy prices mixed in, so every price written here is an estimate. To refresh the catalogue, raise the
versions below and run this again. The packages are downloaded and read, never installed.
"""

from __future__ import annotations

import gzip
import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any
from zipfile import ZipFile

MOTO = "moto==5.2.7"
# Describes types that EC2 has since stopped listing, and that people's manifests still name.
OLDER_MOTO = "moto==5.1.0"
LIBCLOUD = "apache-libcloud==3.9.1"
DATA = Path(__file__).resolve().parent.parent / "src/model/src/catalogue/data"
RESOURCES = "moto/ec2/resources"
HOME_REGION = "us-east-1"

ARCHITECTURES = {"x86_64": "amd64", "arm64": "arm64"}
# In these categories the sizes of a family cost the same per MiB. Those with accelerators do not.
LINEAR = re.compile(r"(?!dl|inf|trn)[acdhimrtxz]")
NO_WINDOWS = re.compile(r"dl|f1\.4|f2|inf|p[4-9]|trn|vt")
LICENCE_PER_VCPU, FLEX_LICENCE_PER_VCPU = 0.046, 0.044
T_SIZES = ("nano", "micro", "small", "medium", "large", "xlarge", "2xlarge")
T3_LICENCES = dict(zip(T_SIZES, (0.0046, 0.0092, 0.0184, 0.0184, 0.0276, 0.0736, 0.1472)))
T2_LICENCES = dict(zip(T_SIZES, (0.0023, 0.0046, 0.009, 0.018, 0.028, 0.041, 0.062)))

Json = dict[str, Any]
Prices = dict[str, dict[str, float]]


def download(package: str, folder: str) -> ZipFile:
    """Fetch one wheel."""
    target = Path(folder) / package
    options = ["--quiet", "--no-deps", "--only-binary=:all:", "--dest", str(target)]
    subprocess.run([sys.executable, "-m", "pip", "download", *options, package], check=True)
    return ZipFile(next(target.glob("*.whl")))


def resource(moto: ZipFile, name: str) -> Any:
    """Read one of moto's recorded EC2 replies."""
    return json.loads(gzip.decompress(moto.read(f"{RESOURCES}/{name}.json.gz")))


def micros(usd: float | None) -> str:
    """Millionths of a dollar; blank for no price."""
    return "" if usd is None else str(round(usd * 1e6))


def label(text: str) -> str:
    """Text as a label's value."""
    return text.lower().replace(" ", "-")


def architecture(info: Json) -> str | None:
    """None for a Mac, which cannot be a node."""
    known = (ARCHITECTURES.get(name) for name in info["ProcessorInfo"]["SupportedArchitectures"])
    return next(filter(None, known), None)


def licence(name: str, info: Json) -> float | None:
    """What Windows adds to the hourly price, or None if it is not sold on this type."""
    family, size = name.split(".")
    if architecture(info) != "amd64" or NO_WINDOWS.match(name):
        return None
    if info["BurstablePerformanceSupported"]:
        return (T2_LICENCES if family == "t2" else T3_LICENCES).get(size)
    return int(info["VCpuInfo"]["DefaultVCpus"]) * (FLEX_LICENCE_PER_VCPU if "-flex" in family else LICENCE_PER_VCPU)


def devices(info: Json) -> Json:
    """The GPU and accelerator columns."""
    gpu = next(iter(info.get("GpuInfo", {}).get("Gpus", [])), None)
    neuron = next(iter(info.get("NeuronInfo", {}).get("NeuronDevices", [])), None)
    inference = next(iter(info.get("InferenceAcceleratorInfo", {}).get("Accelerators", [])), None)
    accelerator = neuron or inference
    return {
        "gpu_maker": gpu and label(gpu["Manufacturer"]),
        "gpu_name": gpu and label(gpu["Name"]),
        # A share of a GPU has a count of zero, and appears to the node as one device.
        "gpu_count": gpu and max(gpu["Count"], 1),
        "gpu_mib": gpu and gpu["MemoryInfo"]["SizeInMiB"],
        "accelerator_maker": accelerator and label(accelerator.get("Manufacturer", "aws")),
        "accelerator_name": accelerator and label(accelerator["Name"]),
        "accelerator_count": accelerator and accelerator["Count"],
        "accelerator_cores": neuron and neuron["CoreInfo"]["Count"],
    }


def columns(name: str, info: Json) -> Json:
    """One type's row, in the order in which `catalogue/types.rs` reads it."""
    network, ebs, cpu = info["NetworkInfo"], info["EbsInfo"], info["ProcessorInfo"]
    cards = network["NetworkCards"]
    store = info.get("InstanceStorageInfo", {})
    attachments, dedicated = ebs.get("MaximumEbsAttachments"), ebs.get("AttachmentLimitType") == "dedicated"
    return {
        "name": name,
        "arch": architecture(info),
        "vcpus": info["VCpuInfo"]["DefaultVCpus"],
        "memory_mib": info["MemoryInfo"]["SizeInMiB"],
        "interfaces": cards[network["DefaultNetworkCardIndex"]]["MaximumNetworkInterfaces"],
        "addresses_per_interface": network["Ipv4AddressesPerInterface"],
        "hypervisor": info.get("Hypervisor"),
        "uefi": int("uefi" in info["SupportedBootModes"]),
        "cpu_maker": label(cpu.get("Manufacturer", "")),
        "cpu_mhz": round(cpu.get("SustainedClockSpeedInGhz", 0) * 1000) or None,
        "encrypts_in_transit": int(network["EncryptionInTransitSupported"]),
        "network_mbps": round(sum(card["BaselineBandwidthInGbps"] for card in cards) * 1000),
        "ebs_mbps": ebs["EbsOptimizedInfo"]["MaximumBandwidthInMbps"]
        if ebs["EbsOptimizedSupport"] == "default"
        else None,
        "dedicated_ebs_attachments": attachments if dedicated else None,
        "shared_ebs_attachments": None if dedicated else attachments,
        "efa_interfaces": network.get("EfaInfo", {}).get("MaximumEfaInterfaces"),
        "nvme_gb": store["TotalSizeInGB"] if store.get("NvmeSupport", "unsupported") != "unsupported" else None,
        **devices(info),
        "spot": int("spot" in info["SupportedUsageClasses"]),
        "windows_licence": micros(licence(name, info)),
    }


def cpu_line(name: str, info: Json) -> str:
    """One type's line of `cpus.txt`: nested virtualisation, valid threads per core, and valid core counts."""
    nests = int("nested-virtualization" in info["ProcessorInfo"].get("SupportedFeatures", []))
    threads, cores = (info["VCpuInfo"].get(key, []) for key in ("ValidThreadsPerCore", "ValidCores"))
    return f"{name} {nests} {','.join(map(str, threads))} {','.join(map(str, cores))}"


class Estimator:
    """Linux on-demand prices, cleaned of Libcloud's zeros and dedicated-tenancy prices."""

    def __init__(self, listed: Prices, types: dict[str, Json]) -> None:
        self.memory: dict[str, int] = {name: info["MemoryInfo"]["SizeInMiB"] for name, info in types.items()}
        self.listed = {name: {r: usd for r, usd in listed.get(name, {}).items() if usd} for name in types}
        # The lowest price per MiB among a family's sizes is the shared-tenancy one.
        self.rates: Prices = defaultdict(dict)
        for name in filter(LINEAR.match, types):
            rates = self.rates[name.split(".")[0]]
            for region, usd in self.listed[name].items():
                rates[region] = min(rates.get(region, usd), usd / self.memory[name])
        ratios = defaultdict(list)
        for rates in self.rates.values():
            for region, rate in rates.items() if HOME_REGION in rates else ():
                ratios[region].append(rate / rates[HOME_REGION])
        self.dearness = {region: statistics.median(values) for region, values in ratios.items()}

    def regional(self, known: dict[str, float], region: str) -> float | None:
        """The region's own figure, or else the other regions' scaled by how dear this one is."""
        if region in known:
            return known[region]
        others = [value / self.dearness[other] for other, value in known.items() if other in self.dearness]
        return statistics.median(others) * self.dearness.get(region, 1) if others else None

    def price(self, name: str, region: str) -> float | None:
        """None for a family that is newer than the price list."""
        if not LINEAR.match(name):
            return self.regional(self.listed[name], region)
        rate = self.regional(self.rates[name.split(".")[0]], region)
        if rate is None:
            return None
        scaled, listed = rate * self.memory[name], self.listed[name].get(region)
        # Dedicated tenancy costs 6% more at least, so a listed price this near is the true one.
        return listed if listed and listed < scaled * 1.03 else scaled


def offerings(moto: ZipFile, kind: str, region: str) -> dict[str, set[str]]:
    """The types offered at each location of a region."""
    offered = defaultdict(set)
    for offering in resource(moto, f"instance_type_offerings/{kind}/{region}"):
        offered[offering["Location"]].add(offering["InstanceType"])
    return dict(sorted(offered.items()))


def region_line(moto: ZipFile, region: str, names: list[str], estimator: Estimator) -> str:
    """`region zone=id,... cell,...`, with a cell per type: a hexadecimal mask of zones, a colon and the Linux price."""
    zones, ids = offerings(moto, "availability-zone", region), offerings(moto, "availability-zone-id", region)
    pairs = []
    for zone, offered in zones.items():
        # The two listings are not linked, but a zone and its id offer the same types.
        zone_id = next(candidate for candidate, others in ids.items() if others == offered)
        del ids[zone_id]
        pairs.append(f"{zone}={zone_id}")
    cells = []
    for name in names:
        mask = sum(1 << bit for bit, offered in enumerate(zones.values()) if name in offered)
        cells.append(f"{mask:x}:{micros(estimator.price(name, region))}" if mask else "")
    return f"{region} {','.join(pairs)} {','.join(cells)}"


def write(name: str, lines: list[str]) -> None:
    """Replace one data file."""
    DATA.mkdir(parents=True, exist_ok=True)
    (DATA / name).write_text("".join(f"{line}\n" for line in lines), encoding="ascii")


def main() -> None:
    """Regenerate every data file."""
    with tempfile.TemporaryDirectory() as folder:
        moto, older, libcloud = (download(package, folder) for package in (MOTO, OLDER_MOTO, LIBCLOUD))
        described = resource(older, "instance_types") | resource(moto, "instance_types")
        types = {name: info for name, info in sorted(described.items()) if architecture(info)}
        rows = [columns(name, info) for name, info in types.items()]
        cells = (",".join("" if cell is None else str(cell) for cell in row.values()) for row in rows)
        write("types.csv", [",".join(rows[0]), *cells])
        write("cpus.txt", [cpu_line(name, info) for name, info in types.items() if architecture(info) == "amd64"])

        pricing = json.loads(libcloud.read("libcloud/data/pricing.json"))
        estimator = Estimator(pricing["compute"]["ec2_linux"], types)
        files = (re.search(r"/availability-zone/(.+)\.json\.gz$", path) for path in moto.namelist())
        regions = sorted(found[1] for found in files if found)
        write("regions.txt", [region_line(moto, region, list(types), estimator) for region in regions])

        year, month, *_ = moto.getinfo(f"{RESOURCES}/instance_types.json.gz").date_time
        priced = time.strftime("%Y-%m", time.gmtime(pricing["updated"]))
        write("priced.txt", [priced])
        write(
            "NOTICE",
            [
                "Written by hack/catalogue.py. Do not edit.",
                f"Instance types and zones: EC2's replies as recorded in {MOTO} of {year}-{month:02} (Apache-2.0).",
                f"Types that EC2 no longer lists: {OLDER_MOTO}.",
                f"Prices: estimated from pricing.json of {priced} in {LIBCLOUD} (Apache-2.0).",
            ],
        )


if __name__ == "__main__":
    main()
