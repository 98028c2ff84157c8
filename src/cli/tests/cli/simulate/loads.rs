//! Reading a load.

use serde_json::json;

use super::*;

const PLAIN: &str = "time,workload,replicas,duration\n0,default/web,2,\n1200,default/build,,90\n3600,default/web,1,\n";

fn folder(load: &str) -> Folder {
    Folder::new(&[&linux(""), &deployment("web", "1"), &workload("Job", "build", "1", "", "")], load)
}

#[test]
fn a_load_reads_the_same_however_it_was_saved_and_ordered() {
    let folder = folder(PLAIN);
    let expected = folder.run("-o json").ends(0, &[]).stdout;
    let tabs = PLAIN.replace(',', "\t");
    let utf16 = [0xff, 0xfe].into_iter().chain(tabs.encode_utf16().flat_map(u16::to_le_bytes));
    let spreadsheet = "\u{feff}Load in May;;;;\r\n;;;;\r\nWorkload;Note;Duration;Replicas;Time\r\n\
        default/web;late;;1,0;3600\r\n default/build ;;0:01:30;;1 200\r\n\"default/web\";;;2;0\r\n;;;;\r\n;Total;90;3;\r\n";
    let dated = "time,workload,replicas,duration\n2026-01-05T02:00:00+01:00,default/web,1,\n\
        2026-01-05 00:20:00Z,default/build,,90s\n2026-01-05T00:00:00Z,default/web,2,\n";
    for load in [utf16.collect::<Vec<_>>(), spreadsheet.into(), dated.into(), PLAIN.replace("3600", "\"3,600\"").into()]
    {
        folder.write("load.csv", load);
        assert_eq!(folder.run("-o json").ends(0, &[]).stdout, expected);
    }
}

#[test]
fn a_bad_row_is_refused_with_its_file_and_line() {
    for (row, words) in [
        ("60,default/wbe,1,", "workload: the input has no workload `default/wbe`; did you mean `default/web`?"),
        ("60,web,1,", "did you mean `default/web`?"),
        ("60,,1,", "a workload is required"),
        ("60,default/web,-1,", "replicas: `-1` is negative"),
        ("60,default/web,1.5,", "not a whole number"),
        ("60,default/web,1e9,", "over the limit of 150000 replicas"),
        ("60,default/web,,", "neither replicas nor a duration"),
        ("60,default/web,1,60", "a row with a duration is one job"),
        ("60,default/web,,60", "default/web is a Deployment"),
        ("60,default/build,1,", "default/build is a Job"),
        ("60,default/build,,-5", "duration: `-5` is negative"),
        ("0,default/web,3,", "line 2 gives this workload 2 at the same time"),
        ("03/04/2026 09:00,default/web,1,", "time: `03/04/2026 09:00` is ambiguous"),
        ("2026-01-05T09:00:00Z,default/web,1,", "line 2 has a number of seconds"),
        ("1767571200,default/web,1,", "over the limit of 366 days"),
    ] {
        folder(&format!("{PLAIN}\n{row}\n")).run("").ends(1, &["load.csv:6", words]);
    }
    folder("time;workload;replicas\n1.200;default/web;1").run("").ends(1, &["load.csv:2", "thousands or a fraction"]);
    folder("time,workload,replica,duration\n").run("").ends(1, &["did you mean `replicas`?"]);
    folder("time,workload,replicas\n").run("").ends(1, &["load.csv: the load has no rows"]);
    folder("a,b\n1,2").run("").ends(1, &["the header lacks time, workload"]);
}

#[test]
fn dates_without_a_zone_are_utc_and_say_so() {
    let summary = folder("time,workload,replicas\n2026-03-04 09:00,default/web,0").run("-o json").json();
    assert_eq!(
        (&summary["start"], each(&summary["warnings"], "code")[1]),
        (&json!("2026-03-04T09:00:00Z"), "NoTimeZone")
    );
}

#[test]
fn too_many_rows_or_pods_are_refused_before_the_run() {
    let rows = "time,workload,duration\n".to_owned() + &"1,default/build,1\n".repeat(1_000_001);
    folder(&rows).run("").ends(1, &["over the limit of 1000000 rows"]);
    let flapping: String = (0..100).map(|step| format!("{step},default/web,{}\n", step % 2 * 150_000)).collect();
    folder(&format!("time,workload,replicas\n{flapping}")).run("").ends(1, &["load.csv:69", "5000000 pods"]);
}

#[test]
fn an_answer_of_prometheus_is_a_load() {
    let answer = |kind: &str, series: Value| {
        serde_json::to_string_pretty(&json!({"status": "success", "data": {"resultType": kind, "result": series}}))
            .unwrap()
    };
    let series = |name: &str, counts: &[&str]| {
        let values = counts.iter().zip(0..).map(|(count, step)| json!([1_767_571_200 + 600 * step, count]));
        json!({"metric": {"namespace": "default", "deployment": name}, "values": values.collect::<Value>()})
    };
    // Two replicas of kube-state-metrics, one of which was a step behind.
    let both = json!([series("web", &["1", "1", "3", "3"]), series("web", &["1", "3"])]);
    let csv = "time,workload,replicas\n0,default/web,1\n600,default/web,3\n1800,default/web,3";
    assert_eq!(folder(&answer("matrix", both)).run("-o json").json(), folder(csv).run("-o json").json());

    for (load, words) in [
        (
            answer("matrix", json!([series("gone", &["1"])])),
            "load.csv:10: workload: the input has no workload `default/gone`",
        ),
        (answer("matrix", json!([series("web", &["1", "-2"])])), "load.csv:14: default/web: `-2` is negative"),
        (answer("matrix", json!([{"metric": {}, "values": []}])), "load.csv:4: a series names no workload"),
        (answer("matrix", json!([])), "the query found no series"),
        (answer("vector", json!([])), "ask /api/v1/query_range"),
        (json!({"status": "error", "error": "parse error"}).to_string(), "Prometheus refused the query: parse error"),
    ] {
        folder(&load).run("").ends(1, &[words]);
    }
}
