//! Instances: their boots, pulls and bills, and what the cloud does to them.

use serde_json::json;

use super::*;

const SPOT: &str = "labels: {karpenter.sh/capacity-type: spot},";

#[test]
fn a_job_waits_for_the_boot_and_one_pull_and_is_billed_by_the_second() {
    let job = workload("Job", "build", "500m", "", ON_WINDOWS);
    let windows = pool("windows", "Windows2022", "m5.large", "ttlSecondsAfterEmpty: 7200");
    let folder =
        Folder::new(&[&windows, &job], "time,workload,duration\n100,default/build,600\n3000,default/build,701");
    let prices =
        "instance_type,os,capacity_type,usd_per_hour\nm5.large,linux,on-demand,0.1\nm5.large,windows,on-demand,0.3";
    folder.write("prices.csv", prices);
    let flags = "-o json --timeline t.json --prices prices.csv --boot-time windows=5m --pull-time windows=100s";
    let summary = folder.run(flags).ends(0, &[]).json();

    // The batch closes a second after the first pod came.
    let instance = json!({
        "name": "windows-1", "provisioner": "windows", "instanceType": "m5.large", "capacityType": "on-demand",
        "created": 101, "terminated": 3701, "runs": [{"started": 101, "usable": 401, "stopped": 3701}], "pulls": {"build": 401},
    });
    let pod = |created, bound, ready, ended| {
        json!({"workload": "default/build", "created": created, "instance": "windows-1", "bound": bound, "ready": ready,
            "ended": ended, "end": "finished"})
    };
    let pods = [pod(100, 401, 501, 1101), pod(3000, 3000, 3000, 3701)];
    assert_eq!(
        serde_json::from_str::<Value>(&folder.read("t.json")).unwrap(),
        json!({"instances": [instance], "pods": pods})
    );
    assert_eq!(summary["billParts"], json!({"instances": 0.1, "licences": 0.2, "disks": 0.005479}));
    assert_eq!((&summary["bill"], &summary["nodeHours"]), (&json!(0.305479), &json!(1.0)));
    assert_eq!(summary["waitSeconds"]["worst"], 401.0);
}

#[test]
fn an_empty_node_goes_and_is_billed_no_further() {
    let rows = "0,default/web,1 600,default/web,0 86400,default/web,0";
    let played = play("", &[&linux("ttlSecondsAfterEmpty: 60"), &deployment("web", "1")], rows);
    let terminated = number(&played.instances()[0]["terminated"]);
    assert!((660.0..760.0).contains(&terminated), "{terminated}");
    assert!((number(&played.summary["nodeHours"]) * 3600.0 - (terminated - 1.0)).abs() < 1.0);
}

#[test]
fn spot_interruptions_end_pods_and_the_seed_alone_decides_them() {
    let (manifests, rows) = ([&*linux(SPOT), &deployment("web", "1")], "0,default/web,3 172800,default/web,3");
    assert_eq!(play("", &manifests, rows).summary["launches"], 3);
    let [one, again, other] =
        [1, 1, 2].map(|seed| play(&format!("--spot-interruptions 80% --seed {seed}"), &manifests, rows));
    assert_eq!((&one.summary, &one.timeline), (&again.summary, &again.timeline));
    assert_ne!(one.timeline, other.timeline);
    assert!(number(&one.summary["interruptions"]) >= 3.0 && one.summary["evictions"] == 0, "{}", one.summary);
    assert_eq!(one.each("web", "end").iter().filter(|end| *end == "open").count(), 3);
}

#[test]
fn an_interrupted_job_begins_again_and_keeps_the_time_of_its_row() {
    let job = workload("Job", "build", "1", "", "");
    let played = play("--spot-interruptions 99.9%", &[&linux(SPOT), &job], &"5,default/build,,14400 ".repeat(4));
    let finished: Vec<_> = played.pods("build").into_iter().filter(|pod| pod["end"] == "finished").collect();
    assert!(finished.len() == 4 && played.pods("build").len() > 4);
    assert!(finished.iter().all(|pod| pod["created"] == 5 && number(&pod["ended"]) - number(&pod["ready"]) == 14400.0));
}

#[test]
fn a_shortage_sends_launches_to_other_types_or_makes_pods_wait() {
    let manifests = [
        &*pool("linux", "AL2023", "m5.large, r5.large", "ttlSecondsAfterEmpty: 0"),
        &workload("Job", "a", "1", "", ""),
    ];
    let rows: String = (0..12).map(|hour| format!("{},default/a,,60 ", 3600 * hour)).collect();
    let [plenty, short] = ["", "--shortages 70%"].map(|flags| play(flags, &manifests, &rows));
    let has_fallback = |played: &Played| played.instances().iter().any(|it| it["instanceType"] == "r5.large");
    assert!(!has_fallback(&plenty) && has_fallback(&short));
    assert!(
        number(&plenty.summary["waitSeconds"]["worst"]) < 90.0
            && number(&short.summary["waitSeconds"]["worst"]) > 1800.0
    );
    assert_eq!(short.each("a", "end"), ["finished"; 12]);
}

#[test]
fn a_dump_is_the_start_and_only_nodes_of_pools_are_billed_and_moved() {
    let own = |name| node(name, 'a', "mullion.sh/provisioner: linux, node.kubernetes.io/instance-type: m5.xlarge");
    let pool = pool("linux", "AL2023", "m5.xlarge", "consolidation: {enabled: true}");
    let pods = running("web", "web-a", "one", "") + &running("web", "web-b", "two", "");
    let foreign = node("other", 'a', "").replace("cpu: 4", "cpu: 500m") + &running("db", "db-a", "other", "");
    let played = play("", &[&pool, &own("one"), &own("two"), &pods, &foreign], "7200,default/web,2");
    assert_eq!(each(&played.timeline["instances"], "name"), ["one", "two"]);
    assert_eq!((&played.summary["launches"], &played.summary["evictions"]), (&json!(0), &json!(1)));
    assert!((2.0..2.3).contains(&number(&played.summary["nodeHours"])), "{}", played.summary);
    assert_eq!(played.each("db", "end"), ["open"]);
    // The node that takes the evicted pod has its image.
    assert_eq!(played.summary["waitSeconds"]["worst"], 0.0);
}
