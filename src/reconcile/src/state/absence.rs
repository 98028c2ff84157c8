//! When an instance that EC2 does not know may be taken for gone.

use std::time::Duration;

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::machine::Stage;
use mullion_model::names;

use super::State;
use super::nodes::NodeRecord;
use crate::time::after;

/// How long EC2 shows an instance after its termination.
const STAYS_LISTED: Duration = Duration::from_hours(1);
/// Longer than most outages of a zone.
const LONGEST_SILENCE: Duration = Duration::from_hours(6);

/// EC2 may not know a new instance yet, or one in a zone that is down. It does show a terminated one for an hour, so
/// one that was launched lately, or whose node answered lately, has not simply gone from its records.
pub(crate) fn absence_counts(state: &State, machine: &Machine, now: Timestamp) -> bool {
    let launched = machine.status.reached(Stage::Launched).unwrap_or(machine.created_at());
    let is_long_gone = |node: &NodeRecord| !node.ready && now >= after(node.ready_changed, LONGEST_SILENCE);
    let zone = machine.label(names::ZONE);
    now >= after(launched, state.settings.collection_grace.max(STAYS_LISTED))
        && !state.zones.impaired.contains_key(zone)
        && state.objects.node_of(machine).is_none_or(|node| node.is_deleted() || is_long_gone(node))
}
