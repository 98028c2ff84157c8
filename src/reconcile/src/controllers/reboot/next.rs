//! What a node's `RebootRequired` condition calls for, and the next step of a reboot.

use std::time::Duration;

use jiff::Timestamp;
use mullion_api::provisioner::RebootPolicy;
use mullion_api::upkeep::{RebootPhase, RebootProgress};

use crate::time::{Now, after};

#[derive(Clone, Copy, Debug)]
pub(super) struct Policy {
    pub kind: RebootPolicy,
    /// For the drain, and again for the node to come back.
    pub timeout: Duration,
    pub patience: Duration,
    pub cooldown: Duration,
}

/// What can be seen of a node.
#[derive(Clone, Debug, Default)]
pub(super) struct Observed<'a> {
    /// Since when the condition has been true.
    pub signal: Option<Timestamp>,
    /// When it became usable, if it was launched to replace a node that needed a reboot.
    pub replaced_another: Option<Timestamp>,
    pub ready: bool,
    pub boot_id: &'a str,
    pub drained: bool,
    /// What forbids evicting from it now.
    pub objection: Option<String>,
    /// Why EC2 has refused the reboot for good.
    pub refusal: Option<&'a str>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Step {
    Wait,
    /// Have the planner replace it, for this reason.
    Replace(&'static str),
    /// It was born with the signal, so another replacement would be too.
    Report,
    /// Begin a reboot, if the budget allows.
    Begin,
    Drain,
    CallOff(String),
    /// Call it off, and let other nodes have the budget before this one is tried again.
    PutOff(String),
    Request,
    Finish,
    GiveUp,
    Forget,
}

pub(super) fn next(record: Option<&RebootProgress>, seen: &Observed<'_>, policy: Policy, now: &Now) -> Step {
    let Some(record) = record else { return first(seen, policy) };
    let has_waited = |span| now.has_waited(record.since.0, span);
    let has_rebooted = !seen.boot_id.is_empty() && seen.boot_id != record.boot_id;
    match record.phase {
        RebootPhase::Done if seen.signal.is_some() && has_waited(policy.patience) => {
            Step::Replace("it still asks for a reboot after being rebooted")
        }
        RebootPhase::Done if seen.signal.is_none() && has_waited(policy.cooldown) => Step::Forget,
        RebootPhase::Done => Step::Wait,
        _ if has_rebooted && seen.ready => Step::Finish,
        RebootPhase::Draining => match &seen.objection {
            _ if seen.signal.is_none() => Step::CallOff("the node no longer asks for it".into()),
            Some(why) => Step::CallOff(why.clone()),
            None if seen.drained && !has_rebooted => Step::Request,
            None if has_waited(policy.timeout) => Step::PutOff("the drain did not finish in time".into()),
            None => Step::Drain,
        },
        RebootPhase::Requesting if let Some(why) = seen.refusal => Step::PutOff(why.into()),
        _ if has_waited(policy.timeout) => Step::GiveUp,
        // EC2 resets an instance within minutes, so one that is still up never got the request.
        RebootPhase::Requesting if seen.ready && has_waited(policy.patience) => Step::Request,
        RebootPhase::Requesting | RebootPhase::Rebooting => Step::Wait,
    }
}

fn first(seen: &Observed<'_>, policy: Policy) -> Step {
    match (seen.signal, policy.kind) {
        (None, _) => Step::Wait,
        (Some(since), _) if seen.replaced_another.is_some_and(|born| since < after(born, policy.cooldown)) => {
            Step::Report
        }
        (Some(_), RebootPolicy::Replace) => Step::Replace("it asks for a reboot"),
        // Without a boot id there would be no telling that the reboot had happened.
        (Some(_), RebootPolicy::Reboot) if seen.boot_id.is_empty() => Step::Replace("it reports no boot id"),
        (Some(_), RebootPolicy::Reboot) if seen.ready => Step::Begin,
        (Some(_), RebootPolicy::Reboot) => Step::Wait,
    }
}

#[cfg(test)]
mod tests {
    use RebootPhase::*;
    use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

    use super::*;

    const POLICY: Policy = Policy {
        kind: RebootPolicy::Reboot,
        timeout: Duration::from_mins(45),
        patience: Duration::from_mins(10),
        cooldown: Duration::from_mins(60),
    };

    fn minute(minute: i64) -> Timestamp {
        Timestamp::from_second(minute * 60).unwrap()
    }

    fn asking() -> Observed<'static> {
        Observed { signal: Some(minute(0)), ready: true, boot_id: "old", ..Observed::default() }
    }

    fn step(phase: RebootPhase, seen: Observed<'_>, minutes: i64) -> Step {
        let record = RebootProgress { phase, since: Time(minute(0)), boot_id: "old".into(), cordoned: true };
        next(Some(&record), &seen, POLICY, &Now::new(minute(minutes)))
    }

    #[test]
    fn the_policy_decides_between_replacing_and_rebooting() {
        assert_eq!(next(None, &asking(), POLICY, &Now::new(minute(1))), Step::Begin);
        let replace = Policy { kind: RebootPolicy::Replace, ..POLICY };
        assert!(matches!(next(None, &asking(), replace, &Now::new(minute(1))), Step::Replace(_)));
        assert_eq!(next(None, &Observed { signal: None, ..asking() }, replace, &Now::new(minute(1))), Step::Wait);
    }

    #[test]
    fn a_reboot_runs_from_drain_to_a_new_boot_id_and_ready() {
        for (phase, seen, expected) in [
            (Draining, asking(), Step::Drain),
            (Draining, Observed { drained: true, ..asking() }, Step::Request),
            (Rebooting, asking(), Step::Wait),
            (Rebooting, Observed { boot_id: "new", ready: false, ..asking() }, Step::Wait),
            (Rebooting, Observed { boot_id: "new", ..asking() }, Step::Finish),
            (Requesting, Observed { boot_id: "new", ..asking() }, Step::Finish),
            (Draining, Observed { boot_id: "new", drained: true, ..asking() }, Step::Finish),
        ] {
            assert_eq!(step(phase, seen.clone(), 1), expected, "{phase:?} {seen:?}");
        }
    }

    #[test]
    fn a_request_with_no_recorded_answer_is_repeated_only_if_the_node_stays_up() {
        assert_eq!(step(Requesting, asking(), 9), Step::Wait);
        assert_eq!(step(Requesting, Observed { ready: false, ..asking() }, 10), Step::Wait);
        assert_eq!(step(Requesting, asking(), 10), Step::Request);
        assert_eq!(step(Rebooting, asking(), 10), Step::Wait);
    }

    #[test]
    fn a_drain_is_called_off_when_it_is_needless_forbidden_or_stuck() {
        assert!(matches!(step(Draining, Observed { signal: None, ..asking() }, 1), Step::CallOff(_)));
        assert!(matches!(step(Draining, Observed { objection: Some("no".into()), ..asking() }, 1), Step::CallOff(_)));
        assert!(matches!(step(Draining, asking(), 45), Step::PutOff(_)));
    }

    #[test]
    fn a_node_that_does_not_come_back_is_given_up_on() {
        assert_eq!(step(Rebooting, Observed { ready: false, ..asking() }, 45), Step::GiveUp);
    }

    #[test]
    fn a_signal_that_survives_its_reboot_gets_the_node_replaced_and_never_rebooted_again() {
        let back = Observed { boot_id: "new", ..asking() };
        assert_eq!(step(Done, back.clone(), 9), Step::Wait);
        for minutes in [10, 60, 100_000] {
            assert!(matches!(step(Done, back.clone(), minutes), Step::Replace(_)));
        }
        assert_eq!(step(Done, Observed { signal: None, ..back.clone() }, 59), Step::Wait);
        assert_eq!(step(Done, Observed { signal: None, ..back }, 60), Step::Forget);
    }

    #[test]
    fn a_replacement_born_with_the_signal_is_only_reported() {
        let born = |signal| Observed { signal: Some(minute(signal)), replaced_another: Some(minute(0)), ..asking() };
        assert_eq!(next(None, &born(5), POLICY, &Now::new(minute(100_000))), Step::Report);
        assert_eq!(next(None, &born(60), POLICY, &Now::new(minute(61))), Step::Begin);
    }
}
