//! Input beyond the limits is refused before it is expanded.

use std::io::{self, Read};

use mullion_api::manifest::limits;
use mullion_api::offline::Input;

use super::*;

#[test]
fn two_billion_replicas_are_refused_at_their_field() {
    assert_one_error(
        workload("Deployment", "replicas: 2000000000", ""),
        "spec.replicas: is over the limit of 1000000 pods",
    );
    assert_one_error(workload("Deployment", "replicas: 9000000000", ""), "spec.replicas: expected a whole number from");
}

#[test]
fn the_limits_on_pods_and_claims_count_all_workloads_together() {
    let large = workload("Deployment", "replicas: 600000", "");
    assert_one_error(large.clone() + &large.replace("name: web", "name: api"), "over the limit of 1000000 pods");
    let claims = "replicas: 600000, volumeClaimTemplates: [{metadata: {name: a}}, {metadata: {name: b}}]";
    assert_one_error(workload("StatefulSet", claims, ""), "over the limit of 1000000 volume claims");
    assert_one_error(large.replace("name: web", &format!("name: {}", "w".repeat(254))), "at most 253 characters");
}

fn aliases(levels: usize, form: fn(&str) -> String) -> String {
    let level =
        |level: usize| format!("l{level}: &l{level} {}\n", form(&vec![format!("*l{}", level - 1); 10].join(",")));
    format!("apiVersion: v1\nkind: Pod\nl0: &l0 {{a: b}}\n{}", (1..=levels).map(level).collect::<String>())
}

#[test]
fn an_alias_bomb_is_refused() {
    assert_one_error(aliases(30, |all| format!("[{all}]")), "aliases expand to more than the limit");
    assert_one_error(
        aliases(30, |all| format!("{{<<: [{all}], k: [{all}]}}")),
        "aliases expand to more than the limit",
    );
    assert_one_error(aliases(5, |all| format!("[{all}]")), "over the limit of 200000 keys and values");
}

#[test]
fn small_bombs_add_up() {
    let one = aliases(5, |all| format!("[{all}]")).replace("Pod", "ConfigMap") + "---\n";
    assert_one_error(one.repeat(100), "aliases expand to more than the limit");
}

#[test]
fn deep_nesting_is_refused_in_every_syntax() {
    let depth = 100_000;
    let through_aliases: String = (1..200).map(|level| format!("l{level}: &l{level} [*l{}]\n", level - 1)).collect();
    for text in [
        "[".repeat(depth),
        "- ".repeat(depth),
        format!("{}1{}", r#"{"a":"#.repeat(depth), "}".repeat(depth)),
        format!("l0: &l0 []\n{through_aliases}"),
    ] {
        assert_one_error(text, "nesting is over the limit of 100 levels");
    }
}

#[test]
fn an_endless_object_is_given_up() {
    for start in ["a: ", r#"{"a": ""#] {
        let mut input = Input::new(now());
        input.read("endless", start.as_bytes().chain(io::repeat(b'x')));
        assert!(input.finish().diagnostics.errors[0].message.contains("over the limit of 32 MiB"));
    }
}

#[test]
fn reading_stops_after_a_hundred_errors() {
    let found = errors("a: [\n---\n".repeat(1000));
    assert_eq!(found.len(), limits::ERRORS + 1);
    assert!(found[limits::ERRORS].contains("too many errors"));
}

#[test]
fn headroom_counts_against_the_limit_on_pods() {
    let entries = vec!["{pods: 10000, requests: {cpu: 1}}"; 50].join(", ");
    let pool = POOL.replace("  providerRef", &format!("  headroom: [{entries}]\n  providerRef"));
    let two = format!("{pool}---\n{}", pool.replace("windows", "other"));
    assert_eq!(errors(&two), [""; 0]);
    assert_one_error(
        two + &pod("name: p", ""),
        "spec.headroom[49].pods: with this headroom the input is over the limit",
    );
}
