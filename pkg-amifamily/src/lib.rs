//! What depends on a node's image: where to find it, what it runs on, how much room it leaves for pods, and the user
//! data that joins it to a cluster.
//!
//! A [`Family`] finds and checks images. A [`Blueprint`] holds the checked [`Settings`] of one pool, and gives both the
//! size that the planner packs to and the user data that tells the kubelet the same numbers.
//!
//! ```
//! use mullion_amifamily::{Blueprint, Cluster, Family, Settings};
//! use mullion_model::InstanceType;
//!
//! let family = Family::from_name("Windows2022").unwrap();
//! let blueprint = Blueprint::new(Settings { family, ..Settings::default() }).unwrap();
//! let m5 = InstanceType { vcpus: 2, memory_mib: 8192, addresses_per_interface: 10, ..InstanceType::default() };
//! let size = blueprint.size(&m5, false, None).unwrap();
//! assert_eq!((size.allocatable.cpu, size.allocatable.memory >> 20, size.allocatable.addresses), (1500, 5029, 9));
//!
//! let cluster = Cluster::new("prod", "https://prod.example.com", "Q0E=", "172.21.0.0/16").unwrap();
//! assert!(blueprint.user_data(&cluster, size.numbers).unwrap().contains("-DNSClusterIP '172.21.0.10'"));
//! ```

mod blueprint;
mod capacity;
mod devices;
mod disks;
mod family;
mod images;
mod kubelet;
mod kubelet_fields;
mod userdata;
mod version;

pub use blueprint::{Blueprint, SettingError, Settings};
pub use capacity::{KubeletNumbers, NodeSize};
pub use disks::{Disk, Disks};
pub use family::{Edition, Family, WindowsRelease};
pub use images::{Drivers, ImageError, ImageFacts, ImageTraits, StockImage, Unsuitable, choose_image};
pub use kubelet::{Kubelet, Reserved, Signal, Threshold, ThresholdError};
pub use kubelet_fields::OTHER_KUBELET_FIELDS;
pub use userdata::{Cluster, ClusterError, USER_DATA_LIMIT, UserDataError, kubelet_may_set};
pub use version::{KubernetesVersion, VersionError};
