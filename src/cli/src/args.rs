//! The command line.

mod cost;
mod explain;
mod simulate;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum, ValueHint};
use jiff::Timestamp;
use mullion_amifamily::KubernetesVersion;
use mullion_api::offline::Scale;

pub use self::cost::{By, Cost, CostFormat};
pub use self::explain::{Explain, Subject};
pub use self::simulate::Simulate;
use crate::failure::{Failure, Outcome};

const PATHS: &str = "YAML or JSON files, folders of them, or - for standard input";
const EXIT_STATUS: &str =
    "Exit status: 0 done, 1 invalid input, 2 wrong usage, 3 a plan was printed but some pods stay unplaced.";
const PLAN_EXAMPLES: &str = "\
Examples:
  mullion plan pools.yaml workloads/
  helm template shop ./chart | mullion plan pools.yaml -
  mullion plan --cluster
  mullion plan --cluster new-pool.yaml
  mullion plan pools.yaml workloads/ --scale max
  mullion plan --cluster --scale shop/web=40

Exit status: 0 every pod has a place, 1 invalid input, 2 wrong usage, 3 some pods stay unplaced.";

/// Shows which EC2 nodes Mullion would launch and remove, and at what price. It changes nothing.
#[derive(Parser)]
#[command(name = "mullion", version, after_help = EXIT_STATUS, max_term_width = 120)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Show the nodes that the pods need, the nodes that could go, and the price
    #[command(after_help = PLAN_EXAMPLES)]
    Plan(Plan),
    /// Play a load on virtual time, and show the bill, the waits and the evictions
    #[command(after_help = simulate::EXAMPLES)]
    Simulate(Box<Simulate>),
    /// Show each Provisioner's nodes, use, price and blockers
    Status(Status),
    /// Split the fleet's price by namespace, Provisioner or label
    #[command(after_help = cost::EXAMPLES)]
    Cost(Cost),
    /// Say why a node exists, stays or went, or why a pod waits
    #[command(after_help = explain::EXAMPLES)]
    Explain(Explain),
    /// Check manifests, and warn of workloads that will not run on a mixed cluster
    Validate(Validate),
    /// Write Karpenter's pools and templates, of any generation, as Mullion's
    Convert(Convert),
    /// Print the user data that a Provisioner's nodes boot with
    Userdata(Userdata),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  mullion completions bash > ~/.local/share/bash-completion/completions/mullion")]
    Completions {
        /// The shell to write it for
        shell: clap_complete::Shell,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Table,
    Json,
}

#[derive(Args)]
pub struct Plan {
    /// How to print the plan
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    pub output: Format,
    /// Also write the plan to this file, as one self-contained page
    #[arg(long, value_name = "FILE.html", value_hint = ValueHint::FilePath)]
    pub report: Option<PathBuf>,
    #[command(flatten)]
    pub sources: Sources,
    #[command(flatten)]
    pub world: World,
}

#[derive(Args)]
pub struct Status {
    /// Read a dump from these files, or - for standard input, and not the current kubeconfig context
    #[arg(value_name = "PATH", conflicts_with_all = ["kubeconfig", "context"])]
    pub paths: Vec<PathBuf>,
    /// How to print the status
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    pub output: Format,
    #[command(flatten)]
    pub connection: Connection,
    #[command(flatten)]
    pub world: World,
}

#[derive(Args)]
pub struct Validate {
    #[command(flatten)]
    pub sources: Sources,
    #[command(flatten)]
    pub world: World,
}

#[derive(Args)]
pub struct Convert {
    #[command(flatten)]
    pub sources: Sources,
}

#[derive(Args)]
pub struct Userdata {
    #[arg(value_name = "PATH", help = PATHS, required = true)]
    pub paths: Vec<PathBuf>,
    /// The Provisioner or NodePool
    #[arg(long, value_name = "NAME")]
    pub provisioner: String,
    /// The EKS cluster's name
    #[arg(long, value_name = "NAME")]
    pub cluster_name: String,
    /// Its API server
    #[arg(long, value_name = "URL")]
    pub cluster_endpoint: String,
    /// Its certificate authority, as `aws eks describe-cluster` prints it
    #[arg(long, value_name = "BASE64")]
    pub cluster_ca: String,
    /// Its range of Service addresses, such as 10.100.0.0/16
    #[arg(long, value_name = "CIDR")]
    pub service_cidr: String,
    /// The type whose pod count and reservations to write [default: m5.large if allowed, else the cheapest]
    #[arg(long, value_name = "TYPE")]
    pub instance_type: Option<String>,
}

/// Files, a cluster, or both.
#[derive(Args)]
pub struct Sources {
    #[arg(value_name = "PATH", help = PATHS, required_unless_present = "cluster")]
    pub paths: Vec<PathBuf>,
    /// Read the current kubeconfig context too. Objects in a PATH replace those of the same name
    #[arg(long)]
    pub cluster: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Sources {
    /// The connection if `--cluster` is given. Without that flag, its own flags are a slip.
    pub fn connection(&self) -> Outcome<Option<&Connection>> {
        if !self.cluster && (self.connection.kubeconfig.is_some() || self.connection.context.is_some()) {
            return Err(Failure::Usage("--kubeconfig and --context need --cluster".into()));
        }
        Ok(self.cluster.then_some(&self.connection))
    }
}

/// Which cluster to read.
#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// The kubeconfig file [default: $KUBECONFIG, else ~/.kube/config]
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

/// What the controller would ask AWS and the cluster.
#[derive(Args, Default)]
#[command(next_help_heading = "Assumptions")]
pub struct World {
    /// The AWS region [default: that of the zones named in the input, else us-east-1]
    #[arg(long)]
    pub region: Option<String>,
    /// The zones to launch in [default: those of the input's subnets or nodes, else all]
    #[arg(long, value_name = "ZONE,...", value_delimiter = ',')]
    pub zones: Vec<String>,
    /// The cluster's version, which decides the images that exist [default: the input's, else 1.34]
    #[arg(long, value_name = "1.N")]
    pub kubernetes_version: Option<KubernetesVersion>,
    /// Prices to use in place of the bundled estimates. What they do not list is not offered.
    /// Columns: instance_type,os,capacity_type,usd_per_hour
    #[arg(long, value_name = "FILE.csv", value_hint = ValueHint::FilePath)]
    pub prices: Option<PathBuf>,
    /// Changes to some prices, with the same columns. A type may be a pattern such as m5.*, and a price a change such
    /// as -12%
    #[arg(long, value_name = "FILE.csv", value_hint = ValueHint::FilePath)]
    pub adjust_prices: Option<PathBuf>,
    /// Windows nodes get their pod addresses in /28 prefixes [default: as the input's amazon-vpc-cni ConfigMap says]
    #[arg(long)]
    pub windows_prefix_delegation: bool,
    /// Put every autoscaled workload at its maximum, or one workload at N replicas. May be repeated
    /// [default: as written, and at least an autoscaler's minimum]
    #[arg(long, value_name = "max|NAMESPACE/NAME=N", value_delimiter = ',')]
    pub scale: Vec<Scale>,
    /// The time, for expiry, quiet periods and budget windows, such as 2026-01-05T09:00:00Z [default: the present]
    #[arg(long, value_name = "RFC3339")]
    pub now: Option<Timestamp>,
}
