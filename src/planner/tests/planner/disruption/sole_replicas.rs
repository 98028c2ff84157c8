use super::{thrifty, wasteful};
use crate::build::*;

fn with(policy: SoleReplicas, pod: PodBuilder) -> Cluster {
    wasteful(thrifty().with(|pool| pool.disruption.sole_replicas = policy), |node| node, pod)
}

fn outages(cluster: &Cluster) -> Vec<String> {
    cluster.plan().warnings.into_iter().filter(|it| it.code == "SoleReplica").map(|it| it.object).collect()
}

#[test]
fn evict_names_the_app_that_goes_down() {
    assert_eq!(outages(&with(SoleReplicas::Evict, pod("web"))), ["Deployment/default/web"]);
    assert_eq!(outages(&with(SoleReplicas::Evict, pod("web")).pod(pod("web").on("node"))), [""; 0]);
}

#[test]
fn keep_leaves_the_node_out_of_consolidation_alone() {
    with(SoleReplicas::Keep, pod("web")).keeps("node", &["only replica", "Keep"]);
    let pool = thrifty().with(|pool| pool.disruption.sole_replicas = SoleReplicas::Keep);
    wasteful(pool, NodeBuilder::drifted, pod("web")).only_move();
}

#[test]
fn surge_moves_what_can_surge_and_keeps_what_cannot() {
    let surging = with(SoleReplicas::Surge, pod("web"));
    assert_eq!((surging.removed(), outages(&surging)), (vec!["node".into()], vec![]));
    with(SoleReplicas::Surge, pod("web").port(80)).keeps("node", &["host port"]);
    with(SoleReplicas::Surge, pod("web").claim("data"))
        .claim("data", &[])
        .with(|it| it.claims.values_mut().for_each(|claim| claim.access = Access::OneNode))
        .keeps("node", &["ReadWriteOnce"]);
    with(SoleReplicas::Surge, pod("web").apart(term(HOSTNAME, "web"))).keeps("node", &["anti-affinity"]);
    let recreated = surging.with(|it| _ = it.surge_obstacles.insert("default/web".into(), "its strategy is Recreate"));
    recreated.keeps("node", &["Recreate"]);
}
