//! Amounts and lists as people say them.

use mullion_model::{Resources, names};

/// Stands for a resource name where the axis counts attached volumes.
pub(super) const VOLUMES: &str = "volume attachments";

const MOST_LISTED: usize = 6;

/// `31.85`, or `14162Mi`.
pub(super) fn amount(resource: &str, amount: i64) -> String {
    const MIB: i64 = 1 << 20;
    match resource {
        names::CPU => (amount as f64 / 1000.0).to_string(),
        names::MEMORY | names::EPHEMERAL_STORAGE if amount >= MIB => Resources::format(resource, amount / MIB * MIB),
        _ => Resources::format(resource, amount),
    }
}

/// `64 CPUs`, or `8Gi of memory`.
pub(super) fn with_unit(resource: &str, count: i64) -> String {
    let (one, many) = match resource {
        names::CPU if count == 1000 => return "1 CPU".into(),
        names::CPU => ("CPUs", "CPUs"),
        names::MEMORY => ("of memory", "of memory"),
        names::EPHEMERAL_STORAGE => ("of ephemeral storage", "of ephemeral storage"),
        names::PODS => ("pod slot", "pod slots"),
        names::POD_ADDRESS => ("pod address", "pod addresses"),
        other => (other, other),
    };
    format!("{} {}", amount(resource, count), if count == 1 { one } else { many })
}

/// `a, b, c and 12 more`.
pub(super) fn list<'a>(items: impl ExactSizeIterator<Item = &'a str>) -> String {
    let more = items.len().saturating_sub(MOST_LISTED);
    let listed = items.take(MOST_LISTED).collect::<Vec<_>>().join(", ");
    if more == 0 { listed } else { format!("{listed} and {more} more") }
}
