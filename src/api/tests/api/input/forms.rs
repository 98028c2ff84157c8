//! Files as people have them give the same snapshot as a clean one.

use std::fs;

use mullion_api::offline::Input;
use serde_json::{Value, json};

use super::*;

const WEB: &str = r#"apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  template:
    metadata:
      labels: {app: web, version: "1.30", canary: "true"}
    spec:
      hostNetwork: true
      containers:
      - name: main
        resources:
          requests: {cpu: 500m, memory: 1Gi}
"#;

fn clean() -> String {
    format!("{POOL}---\n{WEB}")
}

fn objects() -> Vec<Value> {
    clean().split("---\n").map(crate::support::yaml).collect()
}

#[track_caller]
fn assert_same(text: impl AsRef<[u8]>) {
    assert_eq!(snapshot(text), snapshot(clean()));
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

#[test]
fn line_ends_marks_and_encodings_make_no_difference() {
    let windows = format!("# caf\u{e9}\n{}", clean()).replace('\n', "\r\n");
    assert_same(&windows);
    assert_same(clean().replace('\n', "\r"));
    assert_same(clean().trim_end());
    assert_same(format!("\u{feff}{windows}"));
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_same(utf16(&format!("\u{feff}{windows}"), order));
        // kubectl would not apply it either.
        assert_one_error(utf16(&windows, order), "UTF-16 without a byte-order mark");
    }
    assert_same([b"# caf\xe9\n", clean().as_bytes()].concat());
    assert_same(format!("\u{feff}{POOL}\u{feff}---\n\u{feff}{WEB}"));
}

#[test]
fn empty_documents_comments_and_unrelated_kinds_are_passed_over() {
    let noise = "---\n# Source: chart/empty.yaml\n---\n---\nnull\n---\n{}\n...\n%YAML 1.2\n---\n\
        {apiVersion: v1, kind: Service, metadata: {name: web}, spec: {anything: [1]}}\n---\n\
        {apiVersion: longhorn.io/v1beta2, kind: Node, metadata: {name: n}}\n---\n\
        {apiVersion: karpenter.sh/v1, kind: NodeClaim, metadata: {name: n}}\n---\n\
        apiVersion: v1\nkind: ConfigMap\ndata:\n  inner.yaml: |\n    ---\n    kind: Pod\n--- # next\n";
    assert_same(format!("{noise}{}{noise}", clean()));
    assert_eq!(warning_codes(format!("{noise}{}", clean())), [""; 0]);
}

#[test]
fn what_helm_prints_ahead_of_its_manifests_is_only_a_warning() {
    assert_eq!(warning_codes(format!("Pulled: chart:1\nDigest: sha256:1\n---\n{}", clean())), ["NotAnObject"]);
}

#[test]
fn numbers_and_booleans_are_text_where_text_belongs() {
    assert_same(clean().replace("500m", "0.5").replace("1Gi", "1073741824").replace('"', ""));
    assert_same(clean().replace("500m", "5e-1").replace("1Gi", "1.073741824e+09"));
    assert_same(clean().replace("replicas: 2", "replicas: '2'").replace("hostNetwork: true", "hostNetwork: yes"));
    assert_same(clean().replace("replicas: 2", "replicas: 2.0"));
}

#[test]
fn a_null_field_is_an_absent_one() {
    assert_same(clean().replace("      containers:", "      tolerations:\n      affinity: ~\n      containers:"));
    assert_same(clean().replace("memory: 1Gi", "memory: 1Gi, ephemeral-storage: null"));
}

#[test]
fn anchors_and_merge_keys_are_resolved_with_own_keys_first() {
    let merged = "limits: &large {cpu: 4, memory: 1Gi}\n          requests: {<<: [*large, {memory: 9Gi}], cpu: 500m}";
    assert_same(clean().replace("requests: {cpu: 500m, memory: 1Gi}", merged));
    assert_same(clean().replace("  name: web", "  name: &name web").replace("app: web", "app: *name"));
}

#[test]
fn server_filled_fields_change_nothing() {
    let mut objects = objects();
    for object in &mut objects {
        let name = object["metadata"]["name"].clone();
        object["metadata"] = json!({
            "name": name, "uid": "6d1f", "resourceVersion": "7", "generation": 3, "creationTimestamp": null,
            "managedFields": [{"manager": "kubectl", "fieldsV1": {"f:spec": {}}}],
        });
        object["status"] = json!({"observedGeneration": 3, "conditions": [], "somethingNew": 1});
    }
    assert_same(json!(objects).to_string());
    assert_eq!(warning_codes(json!(objects).to_string()), [""; 0]);
}

#[test]
fn json_may_be_a_list_an_array_or_one_value_after_another() {
    let list = json!({"apiVersion": "v1", "items": objects(), "kind": "List"});
    let each: Vec<String> = objects().iter().map(|object| format!("{object:#}")).collect();
    assert_same(list.to_string());
    assert_same(list.to_string().replace("List", "list"));
    assert_same(format!("{list:#}").replace("  ", "\t").replace('/', "\\/"));
    assert_same(utf16(&format!("\u{feff}{list:#}\r\n"), u16::to_le_bytes));
    assert_same(serde_saphyr::to_string(&list).unwrap());
    assert_same(json!(objects()).to_string());
    for between in ["", "\n", "\n---\n"] {
        assert_same(each.join(between));
    }
    assert_same(format!("{list:#}").replace("\"List\"", "\"List\", # a comment\n"));
}

#[test]
fn a_list_too_long_to_hold_at_once_reads_the_same_and_keeps_its_line_numbers() {
    let padding = "x\"],".repeat(1 << 15);
    let pod = |index: usize| {
        let cpu = if index == 11 { "much" } else { "1" };
        let metadata = json!({"name": format!("p{index}"), "annotations": {"padding": padding}});
        json!({"metadata": metadata, "spec": {"containers": [{"resources": {"requests": {"cpu": cpu}}}]}})
    };
    let items: Vec<String> = (0..12).map(|index| pod(index).to_string()).collect();
    let json = format!("{{\"kind\": \"PodList\", \"apiVersion\": \"v1\",\n\n\"items\": [\n{}\n]}}", items.join(",\n"));
    let yaml = format!("kind: PodList\napiVersion: v1\nitems:\n- {}\nmetadata: {{}}\n", items.join("\n- "));
    for text in [json, yaml] {
        assert_one_error(&text, "in.yaml:15:");
        assert_eq!(pod_ids(text.replace("much", "2")).len(), 12);
    }
}

#[test]
fn a_long_json_list_may_be_followed_by_more_and_is_never_taken_for_whole_when_it_is_not() {
    let pod = |index: usize| {
        let metadata = json!({"name": format!("p{index}"), "annotations": {"padding": "x".repeat(1 << 18)}});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [{}]}})
    };
    let items: Vec<Value> = (0..8).map(pod).collect();
    for list in [json!({"apiVersion": "v1", "items": items, "kind": "List"}), json!(items)] {
        let text = format!("{list:#}\n");
        let lines = text.lines().count();
        let more = format!("{text}{{\"items\": null, \"kind\": \"List\"}}{}\n---\n{WEB}", pod(8));
        assert_eq!(pod_ids(&more).len(), 11);
        assert_one_error(more.replace("replicas: 2", "replicas: two"), &format!("in.yaml:{}:", lines + 8));
        assert_one_error(&text[..text.len() - 2], &format!("in.yaml:{lines}: invalid JSON: EOF"));
    }
    let numbers = format!("[{}-1]", "12345678,".repeat(1 << 17));
    assert_one_error(numbers, "no Kubernetes object");
    // Wherever in a number the reader's window ends.
    for shift in 0..8 {
        let item = format!(r#"{{"a": "{}", "b": [{}0]}}"#, "x".repeat((1 << 20) - 100 + shift), "-1.5e-3,".repeat(50));
        let text = format!("[{item}, {}]{}", pod(0), pod(1));
        assert_eq!(pod_ids(text).len(), 2);
    }
}

#[test]
fn an_anchor_reaches_to_the_end_of_a_long_list() {
    let padding = "x".repeat(1 << 19);
    let item = |index, spec| {
        format!("- {{apiVersion: v1, kind: Pod, metadata: {{name: p{index}}}, spec: {spec}}} # {padding}\n")
    };
    let aliased: String = (1..5).map(|index| item(index, "*spec")).collect();
    assert_eq!(pod_ids(format!("kind: List\nitems:\n{}{aliased}", item(0, "&spec {containers: [{}]}"))).len(), 5);
}

#[test]
fn an_unexpanded_variable_stops_nothing_even_in_a_flow_mapping() {
    let text = clean().replace("{a: b}", "{karpenter.sh/discovery: ${CLUSTER_NAME}}");
    assert_same(text.replace("role: nodes", "role: ${CLUSTER_NAME}-nodes"));
    let mut input = Input::new(now());
    input.read("in.yaml", text.as_bytes());
    assert!(input.finish().definitions.to_yaml().unwrap().contains("karpenter.sh/discovery: ${CLUSTER_NAME}"));
}

#[test]
fn a_folder_stands_for_the_manifests_under_it_each_read_once() {
    let folder = tempfile::tempdir().unwrap();
    let files = [
        ("pool.YML", POOL),
        ("apps/web.yaml", WEB),
        ("apps/values.yaml", "replicas: 3"),
        ("apps/Chart.yaml", "apiVersion: v2\nname: web"),
        ("notes.txt", "{{"),
        (".git/config.yaml", "{{"),
    ];
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let mut input = Input::new(now());
    input.read_path(folder.path());
    input.read_path(&folder.path().join("pool.YML"));
    let (read, diagnostics) = conclude(input);
    assert_eq!((diagnostics.errors, diagnostics.warnings), (vec![], vec![]));
    assert_eq!(read, snapshot(clean()));
}

#[test]
fn a_later_manifest_replaces_an_earlier_one_and_any_replaces_what_is_stored() {
    let replicas = |count: u32| workload("Deployment", &format!("replicas: {count}"), "");
    let stored = replicas(5).replace("name: web", &format!("name: web, {STORED}"));
    assert_eq!(pod_ids(replicas(3) + &replicas(1)).len(), 1);
    assert_eq!(warning_codes(replicas(3) + &replicas(1)), ["DuplicateObject"]);
    assert_eq!(pod_ids(replicas(1) + &stored).len(), 1);
    assert_eq!(pod_ids(stored + &replicas(1)).len(), 1);

    let stored = POOL.replace("metadata: {", &format!("metadata: {{{STORED}, ")).replace("m5.large", "m5.xlarge");
    assert_same(format!("{stored}---\n{}", clean()));
}
