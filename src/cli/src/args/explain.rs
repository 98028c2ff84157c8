//! The arguments of `mullion explain`.

use clap::Args;

use super::{Sources, World};

pub(super) const EXAMPLES: &str = "\
Examples:
  mullion explain node/ip-10-0-1-17.ec2.internal --cluster
  mullion explain pod/shop/web-7d9c6b5f4-x2x9k --cluster
  mullion explain pod/shop/web-0 pools.yaml workloads/

A node is also found by the name of its Machine or the id of its instance, and for a while after it has gone.";

#[derive(Args)]
pub struct Explain {
    /// What to explain
    #[arg(value_name = "node/NAME|pod/NAMESPACE/NAME", value_parser = subject)]
    pub subject: Subject,
    #[command(flatten)]
    pub sources: Sources,
    #[command(flatten)]
    pub world: World,
}

#[derive(Clone)]
pub enum Subject {
    Node(String),
    /// As `namespace/name`.
    Pod(String),
}

fn subject(text: &str) -> Result<Subject, String> {
    let (kind, id) = text.split_once('/').unwrap_or_default();
    let parts = Vec::from_iter(id.split('/'));
    match (kind.to_ascii_lowercase().trim_end_matches('s'), &parts[..]) {
        ("node" | "machine", [name]) if !name.is_empty() => Ok(Subject::Node(id.to_owned())),
        ("pod", [name]) if !name.is_empty() => Ok(Subject::Pod(format!("default/{name}"))),
        ("pod", [_, _]) if !parts.contains(&"") => Ok(Subject::Pod(id.to_owned())),
        _ => Err("write node/NAME or pod/NAMESPACE/NAME".into()),
    }
}
