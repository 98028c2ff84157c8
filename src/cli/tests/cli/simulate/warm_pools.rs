use super::*;

fn windows(more: &str) -> String {
    let pool = pool("windows", "Windows2022", "m5.large", &format!("ttlSecondsAfterEmpty: 60, {more}"));
    pool.replace("role:", "prePullImages: [build], role:") + &workload("Job", "build", "1", "", ON_WINDOWS)
}

/// In whole minutes.
fn waits(played: &Played) -> Vec<u64> {
    played.pods("build").iter().map(|pod| (number(&pod["ready"]) - number(&pod["created"])) as u64 / 60).collect()
}

const JOBS: &str = "3600,default/build,,600 10800,default/build,,600";

#[test]
fn a_reused_instance_starts_in_two_minutes_for_a_smaller_bill() {
    let [cold, warm] = ["", "warmPool: {reuse: true}"].map(|more| play("", &[&windows(more)], JOBS));
    assert_eq!((waits(&cold), waits(&warm)), (vec![14, 14], vec![14, 2]));
    assert_eq!((&warm.summary["launches"], &warm.summary["warmStarts"]), (&1.into(), &1.into()));
    assert_eq!(waits(&play("--warm-start-time 5m", &[&windows("warmPool: {reuse: true}")], JOBS)), [14, 5]);
    assert!(number(&warm.summary["bill"]) < number(&cold.summary["bill"]));
}

#[test]
fn spares_serve_the_first_job_too_and_none_is_used_twice() {
    let played = play("", &[&windows("warmPool: {spares: [{pods: 1, requests: {cpu: 1}}]}")], JOBS);
    assert_eq!(waits(&played), [2, 2]);
    assert_ne!(played.each("build", "instance")[0], played.each("build", "instance")[1]);
}

#[test]
fn scheduled_spares_are_ready_on_monday_morning_and_cost_nothing_at_the_weekend() {
    let spares = "warmPool: {spares: [{pods: 1, requests: {cpu: 1}, schedule: '30 8 * * mon-fri', duration: 9h, \
                  timeZone: Europe/Berlin}]}";
    // The clocks go forward in between, so nine o'clock is 07:00 UTC.
    let rows = "2026-03-28T00:00:00Z,default/idle,0 2026-03-30T07:00:00Z,default/build,,600";
    let played = play("", &[&windows(spares), &deployment("idle", "1")], rows);
    assert_eq!(waits(&played), [2]);
    assert_eq!(number(&played.instances()[0]["created"]) as u64 / 60, 54 * 60 + 30);
}

#[test]
fn an_only_replica_is_never_down_under_surge() {
    let fewest = |policy| {
        let more = format!("soleReplicas: {policy}, ttlSecondsUntilExpired: 3600");
        let manifests =
            [pool("windows", "Windows2022", "m5.large", &more), workload("Deployment", "iis", "1", "", ON_WINDOWS)];
        let played = play("", &[&manifests.concat()], "0,default/iis,1 9000,default/iis,1");
        assert!(played.instances().len() > 1);
        played.ready_range("iis", 900).0
    };
    assert_eq!(fewest("Surge"), 1);
}
