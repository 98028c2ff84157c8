//! A pod's scheduling fields, and what else the controller learns of it.

use std::sync::Arc;

use mullion_api::lower::{LoweredPod, Lowerer};
use mullion_model::{Os, PodKind, Requirements, names};

use super::*;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

fn watched(lowerer: &mut Lowerer, metadata: &str, spec: &str, status: &str) -> Option<LoweredPod> {
    let text = object("v1", "Pod", metadata, &format!("spec: {{{}}}, status: {{{status}}}", runnable(spec)));
    lowerer.pod(&serde_json::from_value(crate::support::yaml(&text)).unwrap(), now())
}

#[test]
fn node_selectors_and_affinity_use_the_present_label_names() {
    let terms = "[{matchExpressions: [{key: beta.kubernetes.io/arch, operator: NotIn, values: [arm64]}, \
        {key: cores, operator: Gt, values: [4]}]}, {matchFields: [{key: metadata.name, operator: In, values: [a]}]}, {}]";
    let preferred = "[{weight: 7, preference: {matchExpressions: [{key: ssd, operator: Exists}]}}]";
    let affinity =
        format!("affinity: {{nodeAffinity: {{{REQUIRED}: {{nodeSelectorTerms: {terms}}}, {PREFERRED}: {preferred}}}}}");
    let spec = spec(&format!("nodeSelector: {{beta.kubernetes.io/os: windows}}, os: {{name: windows}}, {affinity}"));
    assert_eq!((spec.node_selector.to_string().as_str(), spec.os), ("kubernetes.io/os=windows", Some(Os::Windows)));
    assert_eq!(spec.node_terms[0].to_string(), "cores > 4, kubernetes.io/arch not in (arm64)");
    assert_eq!(
        (spec.node_terms[1].to_string().as_str(), &spec.node_terms[2]),
        ("metadata.name=a", &Requirements::nothing())
    );
    assert_eq!(
        (spec.preferences[0].weight, spec.preferences[0].requirements.to_string().as_str()),
        (7, "the label ssd")
    );
}

#[test]
fn spreads_take_their_defaults_and_the_pods_own_values_for_match_label_keys() {
    let spreads = spec(
        "topologySpreadConstraints: [{maxSkew: 2, topologyKey: failure-domain.beta.kubernetes.io/zone, \
        whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}, matchLabelKeys: [tier, absent]}, \
        {maxSkew: 1, minDomains: 3, topologyKey: a, whenUnsatisfiable: ScheduleAnyway, nodeAffinityPolicy: Ignore, \
        nodeTaintsPolicy: Honor}]",
    )
    .spreads;
    let facts = |index: usize| {
        let it = &spreads[index];
        (it.key.as_str(), it.max_skew, it.min_domains, it.required, it.honor_node_affinity, it.honor_taints)
    };
    assert_eq!([facts(0), facts(1)], [(names::ZONE, 2, 1, true, true, false), ("a", 1, 3, false, false, true)]);
    assert_eq!(spreads[0].selector.to_string(), "app=web, tier=front");
    assert_eq!(spreads[1].selector, Requirements::nothing());
}

#[test]
fn an_affinity_term_looks_in_the_pods_own_namespace_unless_it_names_others() {
    let near = format!("{REQUIRED}: [{{topologyKey: z, labelSelector: {{}}, mismatchLabelKeys: [tier]}}]");
    let apart = format!("{PREFERRED}: [{{weight: 5, podAffinityTerm: {{topologyKey: h, namespaceSelector: {{}}}}}}]");
    let spec = spec(&format!("affinity: {{podAffinity: {{{near}}}, podAntiAffinity: {{{apart}}}}}"));
    let (near, apart) = (&spec.affinities[0], &spec.anti_affinities[0]);
    assert_eq!((&near.namespaces[..], near.weight), (&["default".to_owned()][..], None));
    assert_eq!(near.selector.to_string(), "tier not in (front)");
    assert_eq!(
        (apart.namespaces.len(), &apart.namespace_selector, apart.weight),
        (0, &Some(Requirements::default()), Some(5))
    );
}

#[test]
fn host_ports_come_from_running_containers_and_on_the_host_network_from_every_port() {
    let ports =
        |text: &str| spec(text).host_ports.iter().map(|port| format!("{port} {:?}", port.ip)).collect::<Vec<_>>();
    let main = "containers: [{ports: [{containerPort: 80}, {containerPort: 53, hostPort: 53, protocol: UDP, hostIP: 0.0.0.0}]}]";
    let init =
        "initContainers: [{ports: [{hostPort: 1}]}, {restartPolicy: Always, ports: [{hostPort: 2, hostIP: 10.0.0.1}]}]";
    assert_eq!(ports(&format!("{main}, {init}")), ["53/UDP None", "2/TCP Some(\"10.0.0.1\")"]);
    assert_eq!(ports(&format!("{main}, hostNetwork: true")), ["80/TCP None", "53/UDP None"]);
}

#[test]
fn what_is_not_modelled_is_said_and_host_process_pods_are_known() {
    assert!(spec("resourceClaims: [{name: gpu}]").unsupported.unwrap().contains("resource claim gpu"));
    assert!(spec("securityContext: {windowsOptions: {hostProcess: true}}").host_process);
}

#[test]
fn an_images_tag_tells_its_windows_build() {
    let pod =
        "{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: a, image: 'iis:ltsc2019'}]}}";
    assert_eq!(super::spec_in(pod).image_builds.unwrap(), ["10.0.17763"]);
    let builds = |image: &str, more: &str| {
        super::spec(&format!("containers: [{{name: main, image: '{image}'}}], {more}")).image_builds
    };
    let (on_windows, oldest) = ("nodeSelector: {kubernetes.io/os: windows}", Some(&["10.0.17763"][..]));
    assert_eq!([builds("shop:2-1809", on_windows), builds("windows/nanoserver:1809", "")], [oldest; 2]);
    assert_eq!([builds("shop:2-1809", ""), builds("shop:18091", on_windows)], [None; 2]);
    assert_eq!(builds("shop:2", "initContainers: [{name: first, image: 'setup:ltsc2019'}]"), oldest);
}

#[test]
fn a_steered_pod_shares_its_siblings_spec_but_a_users_own_toleration_of_the_hold_stays() {
    let mut lowerer = Lowerer::default();
    let mut lower = |tolerations| watched(&mut lowerer, "name: p, labels: {a: b}", tolerations, "").unwrap().pod;
    let (plain, steered) =
        (lower(""), lower("tolerations: [{key: mullion.sh/reserved, value: m-1, effect: NoSchedule}]"));
    assert!(Arc::ptr_eq(&plain.spec, &steered.spec) && Arc::ptr_eq(&plain.labels, &steered.labels));
    assert_eq!(lower("tolerations: [{key: mullion.sh/reserved, operator: Exists}]").spec.tolerations.len(), 1);

    let shared = Arc::downgrade(&plain.spec);
    drop((plain, steered));
    lowerer.sweep();
    assert!(shared.upgrade().is_none());
}

#[test]
fn a_watched_pod_says_whose_it_is_and_where_it_stands() {
    let lower =
        |metadata: &str, spec, status| watched(&mut Lowerer::default(), &format!("name: p, {metadata}"), spec, status);
    assert_eq!(lower("", "", "phase: Succeeded"), None);
    let refused = "nominatedNodeName: a, conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]";
    let pending = lower("", "", refused).unwrap();
    assert_eq!((pending.unschedulable, pending.pod.reserved.as_deref(), pending.pod.ready), (true, Some("a"), false));
    let owner = "ownerReferences: [{kind: DaemonSet, name: logs, controller: true}]";
    let daemon = lower(owner, "nodeName: a", "conditions: [{type: Ready, status: 'True'}]").unwrap().pod;
    assert_eq!(
        (daemon.kind, daemon.owner.as_deref(), daemon.ready),
        (PodKind::Daemon, Some("DaemonSet/default/logs"), true)
    );
    assert_eq!(lower("annotations: {kubernetes.io/config.mirror: x}", "", "").unwrap().pod.kind, PodKind::Static);
}

#[test]
fn an_unreadable_pod_keeps_its_room_and_gets_no_node() {
    let spec = "tolerations: [{key: a, operator: Near}], containers: [{resources: {requests: {cpu: '2'}}}]";
    let spec = watched(&mut Lowerer::default(), "name: p", spec, "").unwrap().pod.spec;
    assert_eq!(spec.requests.cpu, 2000);
    assert!(spec.unsupported.as_ref().unwrap().contains("tolerations[0].operator"));
}

#[test]
fn protection_holds_for_ever_or_for_a_time_from_the_pods_start() {
    let protection = |annotation: &str| {
        let metadata = format!("name: p, annotations: {{karpenter.sh/{annotation}}}");
        let lowered = watched(&mut Lowerer::default(), &metadata, "", "startTime: '2026-01-05T08:00:00Z'").unwrap();
        (lowered.pod.protected_by, lowered.protected_until.map(|until| until.to_string()))
    };
    assert_eq!(protection("do-not-evict: 'true'"), (Some(names::DO_NOT_EVICT), None));
    assert_eq!(protection("do-not-disrupt: 1h30m"), (Some(names::DO_NOT_DISRUPT), Some("2026-01-05T09:30:00Z".into())));
    assert_eq!(protection("do-not-disrupt: 30m"), (None, None));
    assert_eq!(protection("do-not-disrupt: 'false'"), (None, None));
}
