//! What workloads do with their pods.

use super::*;

#[test]
fn a_workload_that_the_load_names_gets_no_other_pods_and_the_others_keep_theirs() {
    let [named, other] = ["named", "other"].map(|name| workload("Deployment", name, "100m", "replicas: 2", ""));
    let played =
        play("", &[&linux(""), &named, &other, &workload("Job", "once", "100m", "", "")], "300,default/named,1");
    assert_eq!(
        (played.each("named", "created"), played.each("other", "created")),
        (vec!["300".into()], vec!["0".into(); 2])
    );
    assert!(played.pods("once").is_empty());
    assert_eq!(each(&played.summary["warnings"], "code"), ["JobNotInLoad"]);
}

#[test]
fn a_scale_down_goes_by_readiness_then_cost_then_crowding_then_age() {
    let made = |day: u8| format!("creationTimestamp: '2026-01-{day:02}T00:00:00Z'");
    let cost = |cost| format!("annotations: {{controller.kubernetes.io/pod-deletion-cost: '{cost}'}}, {}", made(1));
    let pods = [
        running("web", "a-dear", "one", &cost(5)),
        running("web", "b-old", "two", &made(1)),
        running("web", "c-young", "three", &made(20)),
        running("web", "d-crowded", "one", &made(1)),
        running("web", "e-cheap", "four", &cost(-5)),
    ];
    let nodes = ["one", "two", "three", "four"].map(|name| node(name, 'a', "")).concat();
    let nowhere = workload("Deployment", "web", "1", "", "nodeSelector: {no: where}");
    let rows: String = (0..=6).map(|step| format!("{},default/web,{} ", 100 * step, 6 - step)).collect();
    let played = play("", &[&linux(""), &nodes, &pods.concat(), &nowhere], &rows);
    assert_eq!(played.each("web", "ended"), ["600", "500", "400", "300", "200", "100"]);
}

#[test]
fn a_rolling_update_keeps_to_its_surge_and_its_unavailability() {
    let roll = |strategy: &str| {
        let web = workload("Deployment", "web", "1", &format!("strategy: {{{strategy}}}"), "");
        play("", &[&linux(""), &web], "0,default/web,4 600,default/web,,,,web:2 1800,default/web,4")
    };
    let careful = roll("rollingUpdate: {maxSurge: 1, maxUnavailable: 0}");
    assert_eq!(careful.ready_range("web", 100), (4, 4));
    assert_eq!(careful.each("web", "end"), [["scaled"; 4], ["open"; 4]].concat());
    assert!(careful.instances().len() > 4 && careful.instances().iter().any(|it| it["pulls"]["web:2"].is_number()));
    assert_eq!(roll("rollingUpdate: {maxSurge: 0, maxUnavailable: 50%}").ready_range("web", 100), (2, 4));
    // The old pods take their 30 seconds to stop, and then the new image is pulled.
    assert_eq!(roll("type: Recreate").each("web", "ready")[4..], ["650"; 4]);
}

#[test]
fn a_stateful_set_starts_in_order_and_its_volumes_keep_their_zone() {
    let claims = "volumeClaimTemplates: [{metadata: {name: data}}]";
    let set = workload("StatefulSet", "db", "1", claims, "");
    let nodes = node("a", 'a', "") + &node("b", 'b', "");
    let rows = "0,default/db,2 100,default/db,,,true 300,default/db,0 400,default/db,2 500,default/db,2";
    for seed in 0..4 {
        let played = play(&format!("--seed {seed}"), &[&linux(""), &nodes, &set], rows);
        assert_eq!(played.each("db", "created"), ["0", "20", "130", "160", "400", "400"]);
        let [first, second, rest @ ..] = &played.each("db", "instance")[..] else { panic!() };
        assert_eq!(Vec::from_iter(rest), [second, first, first, second]);
    }
}

#[test]
fn evictions_wait_for_the_disruption_budget() {
    let budget = "---\n{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web},
        spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}}\n";
    let (pool, web) = (linux("ttlSecondsUntilExpired: 1800"), deployment("web", "400m"));
    let rows = "0,default/web,4 3000,default/web,4";
    let [free, guarded] = ["", budget].map(|budget| play("", &[&pool, &web, budget], rows));
    assert_eq!((free.ready_range("web", 100).0, guarded.ready_range("web", 100).0), (0, 3));
    assert_eq!(guarded.summary["evictions"], 4);
}

#[test]
fn a_daemon_set_takes_its_room_and_stays_out_of_the_timeline() {
    let (web, rows) = (deployment("web", "800m"), "0,default/web,1 300,default/web,2 600,default/web,2");
    assert_eq!(play("", &[&linux(""), &web], rows).summary["launches"], 1);
    let played = play("", &[&linux(""), &web, &agent("cpu: 500m", "")], rows);
    assert!(played.summary["launches"] == 2 && played.timeline["pods"].as_array().unwrap().len() == 2);
}

#[test]
fn a_job_that_can_never_run_ends_the_run_with_its_reason() {
    let folder =
        Folder::new(&[&linux(""), &workload("Job", "big", "64", "", "")], "time,workload,duration\n0,default/big,60");
    folder.run("").ends(3, &["default/big (InsufficientResources): 1 pod at the end"]);
}
