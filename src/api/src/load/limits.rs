//! Bounds on a load, so that a mistake is refused at once and does not run for hours.

use std::time::Duration;

use super::{Change, Load};
use crate::manifest::Diagnostic;

/// The largest file.
pub const BYTES: usize = 256 << 20;
/// The most rows. Of Prometheus's samples, only those that change a count are rows.
pub const ROWS: usize = 1_000_000;
/// The most days from the start to the last row, and that one job may take.
pub const DAYS: u64 = 366;
/// The most replicas that are wanted at one time.
pub const REPLICAS: usize = 150_000;
/// The most pods that a load creates.
pub const PODS: usize = 5_000_000;

pub(super) const SPAN: Duration = Duration::from_secs(DAYS * 24 * 60 * 60);

/// The first row that is over a limit.
pub(super) fn excess(load: &Load) -> Option<Diagnostic> {
    let (mut replicas, mut wanted, mut created) = (vec![0; load.workloads.len()], 0, 0);
    load.rows.iter().find_map(|row| {
        let before = replicas[row.workload];
        created += match row.change {
            Change::Scale(count) => {
                (replicas[row.workload], wanted) = (count, wanted + count - before);
                count.saturating_sub(before)
            }
            Change::Restart(_) => before,
            Change::Job(_) => 1,
        };
        let (field, message) = match load.start {
            Some(start) if row.at > SPAN => {
                ("time", format!("this is over the limit of {DAYS} days after the first row, at {start}"))
            }
            None if row.at > SPAN => {
                ("time", format!("this is over the limit of {DAYS} days; a number counts seconds from the start"))
            }
            _ if wanted > REPLICAS => {
                ("replicas", format!("the load is over the limit of {REPLICAS} replicas at once"))
            }
            _ if created > PODS => ("", format!("with this row the load is over the limit of {PODS} pods in all")),
            _ => return None,
        };
        Some(load.error(row, field, message))
    })
}
