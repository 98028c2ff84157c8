//! The table, the comparison and the report.

use mullion_api::load::limits;

use super::*;

const LOAD: &str = "time,workload,replicas\n0,default/web,1\n600,default/web,0\n3600,default/web,0";

#[test]
fn the_table_says_what_it_assumed_and_which_flag_does_nothing() {
    let folder = Folder::new(&[&linux(""), &deployment("web", "1")], LOAD);
    folder.run("").ends(0, &["boot in 6m on Windows and 1m on Linux", "pull in 8m on Windows and 20s on Linux"]);
    let words = ["boot in 6m on Windows and 1m 30s on Linux"];
    folder.run("--boot-time linux=90s").ends(0, &words);
    for flags in ["--boot-time mac=1m", "--pull-time linux=20", "--shortages 0.5", "--report load.csv", "--context a"] {
        folder.run(flags).ends(2, &[]);
    }
    folder.run("--report gone/report.html").ends(1, &["cannot write gone/report.html"]);
}

#[test]
fn missing_replicas_and_use_are_shares_of_time() {
    let played =
        play("--boot-time 79s", &[&linux(""), &deployment("web", "965m")], "0,default/web,1 1000,default/web,1");
    // The pod is bound after 80 seconds and ready after 100, on a node with 1930m that runs for 999.
    assert_eq!(played.summary["missingPercent"], 10.0);
    assert_eq!(played.summary["usePercent"]["cpu"], 46.046);
    assert_eq!(played.summary["pools"]["linux"]["missingPercent"], 10.0);
}

#[test]
fn compared_files_replace_pools_of_the_same_name_and_meet_the_same_load() {
    let folder = Folder::new(&[&linux(""), &deployment("web", "1")], LOAD);
    folder.write("thrifty.yaml", linux("ttlSecondsAfterEmpty: 30"));
    let (alone, both) = (folder.run("-o json").json(), folder.run("-o json --compare thrifty.yaml").json());
    assert_eq!((&both["bill"], &both["warnings"]), (&alone["bill"], &alone["warnings"]));
    assert!(number(&both["compared"][0]["bill"]) < number(&both["bill"]) / 4.0);
    folder.run("--compare thrifty.yaml").ends(0, &["As given  thrifty.yaml", "against the first"]);

    // Input without pools is no run of its own.
    folder.write("cluster.yaml", deployment("web", "1"));
    folder.write("idle.yaml", linux(""));
    let files = folder.run("-o json --compare idle.yaml --compare thrifty.yaml").json();
    assert_eq!((&files["bill"], &files["compared"]), (&both["bill"], &both["compared"]));
    folder.run("").ends(1, &["no Provisioner"]);
}

#[test]
fn the_report_stands_alone_and_keeps_names_as_text() {
    let hostile = workload("Deployment", "lost", "1", "", "nodeSelector: {team: '<img src=x onerror=a()>'}");
    let folder = Folder::new(&[&linux(""), &deployment("web", "1"), &hostile], LOAD);
    folder.write("a&b.yaml", linux("ttlSecondsAfterEmpty: 30"));
    let summary = folder.run("-o json --compare a&b.yaml --report report.html").json();
    let page = folder.read("report.html");
    assert!(page.contains(&format!("<b>${:.2}</b>", number(&summary["bill"]))) && page.matches("<svg").count() == 4);
    assert!(page.contains("&lt;img src=x onerror=a()&gt;") && page.contains("a&amp;b.yaml") && !page.contains("a&b"));
    for forbidden in ["<img", "<script", "<link", "href=", "url(", "@import"] {
        assert!(!page.contains(forbidden), "{forbidden}");
    }
    folder.run("--compare a&b.yaml --report report.html");
    assert_eq!(folder.read("report.html"), page);
}

#[test]
fn the_page_states_the_limits_and_every_flag() {
    let page = example("docs/simulation.md").replace(',', "");
    for limit in [limits::BYTES >> 20, limits::ROWS, limits::DAYS as usize, limits::REPLICAS, limits::PODS] {
        assert!(page.contains(&format!("| {limit} ")), "{limit}");
    }
    let (help, shared) = (run("simulate --help", "").stdout, run("plan --help", "").stdout);
    for flag in help.split_whitespace().filter(|word| word.starts_with("--")).map(|word| word.trim_end_matches(',')) {
        assert!(page.contains(flag) || shared.contains(flag), "{flag}");
    }
}
