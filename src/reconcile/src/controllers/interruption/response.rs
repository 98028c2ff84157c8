//! What the notices recorded on a Machine call for.

use std::time::Duration;

use mullion_api::upkeep::{Interruption, ReceivedNotice};

use crate::time::{Now, before};

#[derive(Clone, Copy, Debug)]
pub(super) struct Policy {
    pub replace_on_rebalance: bool,
    pub maintenance_lead: Duration,
}

/// From the mildest to the most urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Response {
    Nothing,
    /// Replacement first, within budget.
    Replace,
    /// Drain now, and launch for its pods at the same moment.
    Drain,
    /// Its kubelet is gone, so no pod would ever finish leaving.
    Abandon,
}

/// The most urgent of the notices, with what it calls for.
pub(super) fn respond<'a>(
    notices: &'a [ReceivedNotice],
    policy: Policy,
    now: &Now,
) -> Option<(Response, &'a ReceivedNotice)> {
    notices.iter().map(|notice| (response(notice, policy, now), notice)).max_by_key(|(response, _)| *response)
}

fn response(notice: &ReceivedNotice, policy: Policy, now: &Now) -> Response {
    let is_imminent =
        notice.start.as_ref().is_some_and(|start| now.has_reached(before(start.0, policy.maintenance_lead)));
    match notice.kind {
        Interruption::RebalanceRecommended if policy.replace_on_rebalance => Response::Replace,
        Interruption::RebalanceRecommended => Response::Nothing,
        Interruption::MaintenanceScheduled if !is_imminent => Response::Replace,
        Interruption::MaintenanceScheduled | Interruption::SpotInterrupted => Response::Drain,
        Interruption::InstanceStopping | Interruption::InstanceTerminating => Response::Abandon,
    }
}

/// The notice as a sentence.
pub(super) fn describe(notice: &ReceivedNotice) -> String {
    match (notice.kind, &notice.start) {
        (Interruption::SpotInterrupted, _) => "EC2 takes the instance back in two minutes".into(),
        (Interruption::RebalanceRecommended, _) => "EC2 recommends moving off this spot instance".into(),
        (Interruption::MaintenanceScheduled, Some(start)) => format!("AWS has scheduled maintenance for {}", start.0),
        (Interruption::MaintenanceScheduled, None) => "AWS has scheduled maintenance".into(),
        (Interruption::InstanceStopping, _) => "the instance is stopping".into(),
        (Interruption::InstanceTerminating, _) => "the instance is terminating".into(),
    }
}

#[cfg(test)]
mod tests {
    use Interruption::*;
    use jiff::Timestamp;
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

    use super::*;

    const POLICY: Policy = Policy { replace_on_rebalance: false, maintenance_lead: Duration::from_hours(1) };

    fn answer(notices: &[(Interruption, Option<i64>)], policy: Policy) -> Response {
        let start = |minutes: i64| Time(Timestamp::from_second(minutes * 60).unwrap());
        let notices: Vec<_> = notices.iter().map(|&(kind, at)| ReceivedNotice { kind, start: at.map(start) }).collect();
        respond(&notices, policy, &Now::new(Timestamp::UNIX_EPOCH)).unwrap().0
    }

    #[test]
    fn each_kind_of_notice_has_its_response() {
        for (notice, expected) in [
            ((SpotInterrupted, None), Response::Drain),
            ((InstanceStopping, None), Response::Abandon),
            ((InstanceTerminating, None), Response::Abandon),
            ((MaintenanceScheduled, Some(61)), Response::Replace),
            ((MaintenanceScheduled, None), Response::Replace),
            ((MaintenanceScheduled, Some(60)), Response::Drain),
            ((MaintenanceScheduled, Some(-5)), Response::Drain),
        ] {
            assert_eq!(answer(&[notice], POLICY), expected, "{notice:?}");
        }
    }

    #[test]
    fn a_rebalance_recommendation_is_acted_on_only_by_choice() {
        let notices = [(RebalanceRecommended, None)];
        assert_eq!(answer(&notices, POLICY), Response::Nothing);
        assert_eq!(answer(&notices, Policy { replace_on_rebalance: true, ..POLICY }), Response::Replace);
    }

    #[test]
    fn the_most_urgent_notice_wins_in_any_order() {
        assert_eq!(answer(&[(SpotInterrupted, None), (RebalanceRecommended, None)], POLICY), Response::Drain);
        assert_eq!(answer(&[(RebalanceRecommended, None), (SpotInterrupted, None)], POLICY), Response::Drain);
    }
}
