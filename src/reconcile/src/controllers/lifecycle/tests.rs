//! The lifecycle, case by case.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::Machine;
use mullion_api::machine::{DRAIN_DEADLINE, InstanceRecord, MachineSpec, Offer, Seats, Stage};
use mullion_model::{Effect, Pod, PodKind, PodSpec, Toleration, names};
use serde_json::json;

use super::action::{Action, Observed};
use super::next::next;
use crate::settings::Settings;
use crate::state::nodes::{EXCLUDED_FROM_BALANCERS, NodeRecord, OUR_EXCLUSION};
use crate::state::nominations::Nominees;
use crate::state::pods::PodRecord;
use crate::state::pools::Readiness;
use crate::time::Now;

/// A Machine and its surroundings, at some seconds after everything so far has happened.
struct Case {
    machine: Machine,
    node: Option<k8s_openapi::api::core::v1::Node>,
    pods: Vec<(Arc<str>, PodRecord)>,
    nominees: Option<Nominees>,
    provisioner: Readiness<'static>,
    refusal: Option<&'static str>,
    may_hold: bool,
    daemons_at_risk: bool,
    seconds: i64,
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn planned() -> Case {
    let spec = MachineSpec { awaited_resources: vec![names::POD_ADDRESS.into()], ..MachineSpec::default() };
    let mut machine = Machine::new("a-1", spec);
    machine.status.offers = vec![Offer::default()];
    Case {
        machine,
        node: None,
        pods: Vec::new(),
        nominees: None,
        provisioner: Readiness::Ready,
        refusal: None,
        may_hold: true,
        daemons_at_risk: false,
        seconds: 0,
    }
}

fn sent() -> Case {
    planned().with(|case| case.machine.status.request = Some(Default::default()))
}

fn launched() -> Case {
    planned().with(|case| case.machine.status.instance = Some(InstanceRecord::default())).reach(Stage::Launched)
}

fn joined() -> Case {
    let node = json!({
        "metadata": {"name": "n", "finalizers": [names::FINALIZER]}, "spec": {},
        "status": {"allocatable": {names::POD_ADDRESS: "9"}, "conditions": [{"type": "Ready", "status": "True"}]},
    });
    let case = launched().with(|case| case.node = serde_json::from_value(node).ok());
    case.with(|case| case.machine.status.node_name = Some("n".into())).reach(Stage::Registered)
}

fn running() -> Case {
    joined().reach(Stage::Usable)
}

fn expecting(case: Case, waiting: usize, coming: usize, vacancies: usize) -> Case {
    let nominees = Nominees { waiting: vec!["default/p".into(); waiting], coming, vacancies };
    case.with(|case| (case.machine.status.seats, case.nominees) = (vec![Seats::default()], Some(nominees)))
}

/// Closed, and past the wait for load balancers.
fn draining() -> Case {
    let labels = [(EXCLUDED_FROM_BALANCERS.into(), OUR_EXCLUSION.into())];
    let case = running().deleted().taint(names::DISRUPTED_TAINT).after(10);
    case.with(|case| {
        case.node.as_mut().unwrap().metadata.labels = Some(labels.into());
        case.machine.status.await_stage(Stage::Drained, "Evicting", "", at(0));
    })
}

impl Case {
    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    fn after(self, seconds: i64) -> Self {
        Self { seconds, ..self }
    }

    fn reach(self, stage: Stage) -> Self {
        self.with(|case| case.machine.status.reach(stage, at(0)))
    }

    fn deleted(self) -> Self {
        self.with(|case| case.machine.metadata.deletion_timestamp = serde_json::from_value(json!(at(0))).ok())
    }

    fn deadline(self, second: i64) -> Self {
        self.with(|case| {
            case.machine.metadata.annotations = Some([(DRAIN_DEADLINE.into(), at(second).to_string())].into())
        })
    }

    fn taint(self, key: &str) -> Self {
        let taint = serde_json::from_value(json!({"key": key, "effect": "NoSchedule"})).unwrap();
        self.with(|case| case.node.as_mut().unwrap().spec.as_mut().unwrap().taints.get_or_insert_default().push(taint))
    }

    fn without_addresses(self) -> Self {
        self.with(|case| case.node.as_mut().unwrap().status.as_mut().unwrap().allocatable = None)
    }

    /// Adds pods whose names say what they are like.
    fn pods(mut self, names: &[&str]) -> Self {
        for &name in names {
            let is = |word| name.contains(word);
            let everything = Toleration { effect: Some(Effect::NoSchedule), ..Toleration::default() };
            let spec = PodSpec {
                priority: if is("critical") { 2_000_000_000 } else { 0 },
                tolerations: Vec::from_iter(is("tolerant").then_some(everything)),
                ..PodSpec::default()
            };
            let kinds = [("daemon", PodKind::Daemon), ("static", PodKind::Static)];
            let mut record = PodRecord::default();
            record.pod = Arc::new(Pod {
                spec: Arc::new(spec),
                kind: kinds.into_iter().find(|(word, _)| is(word)).map_or(PodKind::Workload, |(_, kind)| kind),
                terminating: is("stopping"),
                protected_by: is("protected").then_some(names::DO_NOT_EVICT),
                ..Pod::default()
            });
            record.created = at(if is("new") { 5 } else { 0 });
            (record.grace, record.due_to_end) = (Duration::from_secs(30), is("stopping").then(|| at(30)));
            self.pods.push((name.into(), record));
        }
        self
    }

    /// The next action in a few words.
    fn next(&self) -> String {
        let node = self.node.clone().map(NodeRecord::new);
        let observed = Observed {
            provisioner: self.provisioner,
            join_timeout: Duration::from_secs(1800),
            node: node.as_ref(),
            node_missing_since: Some(at(0)),
            refusal: self.refusal,
            may_hold: self.may_hold,
            daemons_at_risk: self.daemons_at_risk,
            nominees: self.nominees.as_ref(),
            idle_since: Some(at(0)),
            pods: self.pods.iter().map(|(key, record)| (key, record)).collect(),
            ..Observed::default()
        };
        match next(&self.machine, &observed, &Settings::stock(&[]).unwrap(), &Now::new(at(self.seconds))) {
            None => "nothing".into(),
            Some(Action::Fail(cause)) => format!("Fail {}", cause.reason),
            Some(Action::Await(_, cause)) => format!("Await {}", cause.reason),
            Some(Action::ConfirmDrained(_)) => "ConfirmDrained".into(),
            Some(Action::Evict { evict, delete }) => {
                let deleted = delete.iter().map(|(pod, grace)| format!("delete {} in {grace:?}", pod.key));
                evict.iter().map(|pod| format!("evict {}", pod.key)).chain(deleted).collect::<Vec<_>>().join(", ")
            }
            Some(action) => format!("{action:?}"),
        }
    }
}

fn check<const N: usize>(cases: [(Case, &str); N]) {
    for (row, (case, expected)) in cases.iter().enumerate() {
        assert_eq!(case.next(), *expected, "row {row}");
    }
}

#[test]
fn a_recorded_request_is_settled_before_anything_else_however_long_it_takes() {
    check([
        (planned(), "Launch"),
        (planned().after(300), "Fail LaunchTimedOut"),
        (planned().with(|it| it.provisioner = Readiness::Broken("")), "Fail ProvisionerNotReady"),
        (planned().with(|it| it.provisioner = Readiness::Unknown), "nothing"),
        (planned().deleted(), "Release"),
        (sent().after(100_000), "Settle"),
        (sent().with(|it| it.provisioner = Readiness::Broken("")), "Settle"),
        (sent().with(|it| it.provisioner = Readiness::Unknown).after(300), "Settle"),
        (sent().deleted(), "Settle"),
    ]);
}

#[test]
fn a_node_is_usable_once_it_is_ready_untainted_and_has_what_its_pods_need() {
    check([
        (launched().after(1799), "nothing"),
        (launched().after(1800), "Fail RegistrationTimedOut"),
        (joined().taint(names::UNREGISTERED_TAINT), "Register { hold: false }"),
        (joined(), "Reach(Usable)"),
        (joined().taint("node.kubernetes.io/not-ready"), "Await AwaitingTaint"),
        (joined().taint("node.kubernetes.io/not-ready").after(1800), "Fail NeverUsable"),
        (joined().without_addresses().after(299), "Await AwaitingPodAddresses"),
        (joined().without_addresses().after(300), "Fail NoPodAddresses"),
        (running().without_addresses().after(100_000), "nothing"),
    ]);
}

#[test]
fn a_machine_whose_pods_have_found_other_places_is_not_launched() {
    check([
        (expecting(planned(), 0, 0, 0), "Fail Superseded"),
        (expecting(planned(), 0, 0, 1), "Launch"),
        (expecting(sent(), 0, 0, 0), "Settle"),
    ]);
}

#[test]
fn daemons_get_their_room_before_waiting_pods_do_but_not_for_ever() {
    let at_risk = |case: Case| case.with(|it| it.daemons_at_risk = true);
    let annotation = [(names::DAEMONS_FIRST.to_owned(), at(10).to_string())];
    let kept = || running().with(|it| it.node.as_mut().unwrap().metadata.annotations = Some(annotation.clone().into()));
    check([
        (at_risk(expecting(running().taint(names::RESERVED_TAINT), 0, 0, 0)), "AdmitDaemons"),
        (at_risk(kept()).after(9), "nothing"),
        (at_risk(kept()).after(10), "AdmitAll"),
        (kept(), "AdmitAll"),
    ]);
}

#[test]
fn a_reservation_lasts_while_pods_are_expected_and_no_longer_than_its_bound() {
    let held = || running().taint(names::RESERVED_TAINT);
    let unregistered = || expecting(joined(), 1, 0, 0).taint(names::UNREGISTERED_TAINT);
    check([
        (unregistered(), "Register { hold: true }"),
        (unregistered().with(|it| it.may_hold = false), "Register { hold: false }"),
        (expecting(held(), 1, 0, 0).after(29), "nothing"),
        (expecting(held(), 1, 0, 0).after(30), "Lift"),
        (expecting(held(), 0, 1, 0).after(30), "Lift"),
        (expecting(held(), 0, 0, 0), "Lift"),
        (expecting(held(), 0, 0, 1).after(1), "nothing"),
        (expecting(held(), 0, 0, 1).after(2), "Lift"),
        (expecting(joined(), 1, 0, 0).taint(names::RESERVED_TAINT).without_addresses().after(120), "Lift"),
        (expecting(running(), 1, 0, 0).after(30), "SaveSeats([])"),
        (expecting(running(), 0, 1, 0).after(1000), "nothing"),
    ]);
}

#[test]
fn only_a_deletion_removes_a_node_that_works() {
    check([
        (running().with(|it| it.provisioner = Readiness::Deleted), "Delete"),
        (running().with(|it| it.provisioner = Readiness::Broken("missing")), "nothing"),
        (running().with(|it| it.machine.metadata.finalizers = None), "Protect"),
        (running().with(|it| it.node = None).after(299), "nothing"),
        (running().with(|it| it.node = None).after(300), "Fail NodeRemoved"),
        (running().taint(names::DISRUPTED_TAINT), "Reopen"),
        (running().with(|it| it.machine.spec.drain = true), "Close { drain: true }"),
        (running().reach(Stage::Drained), "Undrain"),
    ]);
}

#[test]
fn a_drain_leaves_load_balancers_first_and_then_goes_in_waves() {
    let all = ["critical-daemon", "critical", "daemon", "web", "static", "tolerant-daemon"];
    check([
        (running().deleted().pods(&all), "Close { drain: true }"),
        (draining().pods(&all).after(4), "nothing"),
        (draining().pods(&all), "evict web"),
        (draining().pods(&["daemon", "stopping"]), "nothing"),
        (draining().pods(&["daemon", "stopping"]).after(90), "evict daemon"),
        (draining().pods(&all[..3]), "evict daemon"),
        (draining().pods(&all[..2]), "evict critical"),
        (draining().pods(&all[..1]), "evict critical-daemon"),
        (draining().pods(&["tolerant", "new-tolerant"]), "evict tolerant"),
        (draining().pods(&all[4..]), "ConfirmDrained"),
        (draining().reach(Stage::Drained), "Terminate(Some([]))"),
        (draining().pods(&all).reach(Stage::Terminated), "RemoveNode"),
        (launched().deleted().reach(Stage::Terminated), "Release"),
    ]);
}

#[test]
fn a_drain_that_has_come_undone_begins_again_unless_its_time_is_up() {
    let drained = || draining().reach(Stage::Drained);
    check([
        (drained().pods(&["web"]), "Undrain"),
        (running().deleted().reach(Stage::Drained), "Undrain"),
        (drained().pods(&["tolerant", "static"]), r#"Terminate(Some(["", ""]))"#),
        (drained().pods(&["web"]).deadline(10), "Terminate(None)"),
    ]);
}

#[test]
fn only_a_deadline_overrides_protection_and_it_leaves_pods_their_grace_period() {
    let protected = || draining().pods(&["protected", "daemon"]);
    check([
        (protected().after(100_000), "Await PodProtected"),
        (protected().deadline(100).after(69), "Await PodProtected"),
        (protected().deadline(100).after(70), "delete protected in 30s, delete daemon in 30s"),
        (draining().pods(&["stopping"]).deadline(20).after(20), "Reach(Drained)"),
    ]);
}

#[test]
fn a_node_that_may_not_be_changed_is_still_bound_by_its_time_outs() {
    let unregistered = || joined().taint(names::UNREGISTERED_TAINT);
    let refused = || unregistered().with(|it| it.refusal = Some("denied by a policy"));
    check([
        (unregistered().after(1800), "Register { hold: false }"),
        (refused().after(1799), "Register { hold: false }"),
        (refused().after(1800), "Fail NeverUsable"),
        (refused().deleted(), "Await Evicting"),
        (refused().deleted().reach(Stage::Drained), "Terminate(Some([]))"),
        (running().deleted().deadline(100).after(159), "Close { drain: true }"),
        (running().deleted().deadline(100).after(160), "Reach(Drained)"),
    ]);
}
