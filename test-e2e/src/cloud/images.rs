//! The public images of every family, and their SSM parameters.

use std::time::Duration;

use jiff::Timestamp;

use super::account::Account;
use super::wire::Tags;

/// The age of the images that an account starts with.
pub(super) const FIRST_RELEASE_AGE: Duration = Duration::from_secs(40 * 24 * 3600);

/// The `node.kubernetes.io/windows-build` of Windows Server 2019.
pub const BUILD_2019: &str = "10.0.17763";
/// The `node.kubernetes.io/windows-build` of Windows Server 2022.
pub const BUILD_2022: &str = "10.0.20348";
/// The `node.kubernetes.io/windows-build` of Windows Server 2025.
pub const BUILD_2025: &str = "10.0.26100";
/// Each Windows release and its build.
pub(crate) const WINDOWS_RELEASES: [(u32, &str); 3] = [(2019, BUILD_2019), (2022, BUILD_2022), (2025, BUILD_2025)];

/// What is installed on an image, which decides how it reads user data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum System {
    /// Windows Server of this build.
    Windows(&'static str),
    /// Amazon Linux 2023.
    Al2023,
    /// Amazon Linux 2.
    Al2,
    /// Bottlerocket.
    Bottlerocket,
    /// Ubuntu.
    Ubuntu,
}

/// A machine image.
#[derive(Clone, Debug)]
pub struct Image {
    /// Its id.
    pub id: String,
    /// Its name.
    pub name: String,
    /// The account that owns it.
    pub owner: String,
    /// When it was published.
    pub created: Timestamp,
    /// When it is deprecated. A public image is after two years, unless its owner does it sooner.
    pub deprecated: Timestamp,
    /// What is installed on it.
    pub system: System,
    /// `x86_64` or `arm64`.
    pub architecture: &'static str,
    /// The maker whose accelerators it has drivers for: `nvidia` or `neuron`.
    pub drivers: &'static [&'static str],
    /// Device names and snapshot sizes in GiB: the root first, and the disk for pods last.
    pub disks: Vec<(&'static str, u64)>,
    /// Its tags.
    pub tags: Tags,
}

impl Image {
    /// Whether it is a Windows image.
    pub fn is_windows(&self) -> bool {
        matches!(self.system, System::Windows(_))
    }
}

/// One image of a release, and the SSM names (after `/aws/service/`) that point at it: the moving one first.
struct Product {
    system: System,
    architecture: &'static str,
    drivers: &'static [&'static str],
    name: String,
    parameters: Vec<String>,
}

/// Publishes a release of each product whose SSM name contains `matching`, and returns the new images.
pub(super) fn publish(account: &mut Account, matching: &str, age: Duration) -> Vec<Image> {
    let created = Timestamp::now() - age;
    let (version, minor) = (account.cluster.version.clone(), account.cluster.minor_version());
    let products =
        [windows, amazon_linux, bottlerocket, ubuntu].into_iter().flat_map(|of| of(&version, minor, created));
    let (deprecated, mut published) = (created + Duration::from_hours(2 * 365 * 24), Vec::new());
    for product in products.filter(|product| product.parameters[0].contains(matching)) {
        let (owner, disks) = match product.system {
            System::Windows(_) => ("801119661308", vec![("/dev/sda1", 50)]),
            System::Al2023 | System::Al2 => ("602401143452", vec![("/dev/xvda", 20)]),
            System::Bottlerocket => ("092701018921", vec![("/dev/xvda", 2), ("/dev/xvdb", 20)]),
            System::Ubuntu if account.region.starts_with("us-gov-") => ("513442679011", vec![("/dev/sda1", 20)]),
            System::Ubuntu if account.region.starts_with("cn-") => ("837727238323", vec![("/dev/sda1", 20)]),
            System::Ubuntu => ("099720109477", vec![("/dev/sda1", 20)]),
        };
        let Product { system, architecture, drivers, name, parameters } = product;
        let id = account.new_id("ami");
        account.parameters.extend(parameters.iter().map(|name| (format!("/aws/service/{name}"), id.clone())));
        let (owner, tags) = (owner.to_owned(), Tags::new());
        published.push(Image { id, name, owner, created, deprecated, system, architecture, drivers, disks, tags });
    }
    account.images.extend(published.clone());
    published
}

fn windows(version: &str, minor: u32, created: Timestamp) -> Vec<Product> {
    let releases = WINDOWS_RELEASES.into_iter().filter(|&(year, _)| year < 2025 || minor >= 35);
    let editions = releases.flat_map(|release| [(release, "Core"), (release, "Full")]);
    let product = |((year, build), edition)| {
        let stem = format!("Windows_Server-{year}-English-{edition}-EKS_Optimized-{version}");
        Product {
            system: System::Windows(build),
            architecture: "x86_64",
            drivers: &[],
            name: format!("{stem}-{}", created.strftime("%Y.%m.%d")),
            parameters: vec![format!("ami-windows-latest/{stem}/image_id")],
        }
    };
    editions.map(product).collect()
}

fn amazon_linux(version: &str, minor: u32, created: Timestamp) -> Vec<Product> {
    let product = |system, architecture, drivers, folder: String, stem: String| {
        let name = format!("{stem}-{version}-v{}", created.strftime("%Y%m%d"));
        let parameter = |release| format!("eks/optimized-ami/{version}/{folder}/{release}/image_id");
        let parameters = vec![parameter("recommended"), parameter(&name)];
        Product { system, architecture, drivers, name, parameters }
    };
    let al2023: [(_, _, &[_]); 5] = [
        ("x86_64", "standard", &[]),
        ("arm64", "standard", &[]),
        ("x86_64", "nvidia", &["nvidia"]),
        ("arm64", "nvidia", &["nvidia"]),
        ("x86_64", "neuron", &["neuron"]),
    ];
    let al2023 = al2023.map(|(arch, variant, drivers)| {
        let folder = format!("amazon-linux-2023/{arch}/{variant}");
        product(System::Al2023, arch, drivers, folder, format!("amazon-eks-node-al2023-{arch}-{variant}"))
    });
    let al2: [(_, _, &[_]); 3] =
        [("x86_64", "", &[]), ("arm64", "-arm64", &[]), ("x86_64", "-gpu", &["nvidia", "neuron"])];
    let al2 = al2.map(|(arch, suffix, drivers)| {
        product(System::Al2, arch, drivers, format!("amazon-linux-2{suffix}"), format!("amazon-eks{suffix}-node"))
    });
    al2023.into_iter().chain(al2.into_iter().filter(|_| minor <= 32)).collect()
}

fn bottlerocket(version: &str, _minor: u32, created: Timestamp) -> Vec<Product> {
    let release = format!("1.{}.0", created.as_second() / 86_400 % 1000);
    let variants: [(_, &[_]); 3] = [("", &["neuron"]), ("-nvidia", &["nvidia"]), ("-fips", &[])];
    let product = |(variant, drivers), architecture, spelling| Product {
        system: System::Bottlerocket,
        architecture,
        drivers,
        name: format!("bottlerocket-aws-k8s-{version}{variant}-{spelling}-v{release}-0bed0bed"),
        parameters: ["latest", &release]
            .map(|release| format!("bottlerocket/aws-k8s-{version}{variant}/{architecture}/{release}/image_id"))
            .into(),
    };
    variants
        .into_iter()
        .flat_map(|kind| [product(kind, "x86_64", "x86_64"), product(kind, "arm64", "aarch64")])
        .collect()
}

fn ubuntu(version: &str, minor: u32, created: Timestamp) -> Vec<Product> {
    let releases = [
        ("22.04", "jammy", 29, "gp2", "hvm-ssd"),
        ("24.04", "noble", 31, "gp3", "hvm-ssd-gp3"),
        ("26.04", "resolute", 35, "gp3", "hvm-ssd-gp3"),
    ];
    let serial = created.strftime("%Y%m%d").to_string();
    let mut products = Vec::new();
    for (release, code, _, disk, folder) in releases.into_iter().filter(|release| minor >= release.2) {
        for (architecture, arch) in [("x86_64", "amd64"), ("arm64", "arm64")] {
            let parameter =
                |at| format!("canonical/ubuntu/eks/{release}/{version}/stable/{at}/{arch}/hvm/ebs-{disk}/ami-id");
            products.push(Product {
                system: System::Ubuntu,
                architecture,
                drivers: &["nvidia"],
                name: format!(
                    "ubuntu-eks/k8s_{version}/images/{folder}/ubuntu-{code}-{release}-{arch}-server-{serial}"
                ),
                parameters: vec![parameter("current"), parameter(&serial)],
            });
        }
    }
    products
}
