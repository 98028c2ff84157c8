//! The arguments of `mullion cost`.

use std::fmt;

use clap::{Args, ValueEnum};

use super::{Sources, World};

pub(super) const EXAMPLES: &str = "\
Examples:
  mullion cost --cluster --by namespace
  mullion cost --cluster --by label:team -o csv > teams.csv
  mullion cost pools.yaml workloads/ --by provisioner

If the input has no node, the nodes that `mullion plan` would launch are split.";

#[derive(Args)]
pub struct Cost {
    /// What to split by. A label is the pod's own, or else its namespace's
    #[arg(long, value_name = "namespace|provisioner|label:KEY", default_value = "namespace", value_parser = by)]
    pub by: By,
    /// How to print the split
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    pub output: CostFormat,
    #[command(flatten)]
    pub sources: Sources,
    #[command(flatten)]
    pub world: World,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum CostFormat {
    Table,
    Json,
    Csv,
}

#[derive(Clone)]
pub enum By {
    Namespace,
    Provisioner,
    Label(String),
}

impl fmt::Display for By {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Namespace => f.write_str("namespace"),
            Self::Provisioner => f.write_str("provisioner"),
            Self::Label(key) => write!(f, "label:{key}"),
        }
    }
}

fn by(text: &str) -> Result<By, String> {
    match (text, text.strip_prefix("label:")) {
        ("namespace", _) => Ok(By::Namespace),
        ("provisioner", _) => Ok(By::Provisioner),
        (_, Some(key)) if !key.is_empty() => Ok(By::Label(key.to_owned())),
        _ => Err("write namespace, provisioner, or a label such as label:team".into()),
    }
}
