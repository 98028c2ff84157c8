use super::{thrifty, wasteful};
use crate::build::*;

fn doing(work: Work) -> PodBuilder {
    pod("build").with(|pod| pod.work = work)
}

#[test]
fn work_that_would_be_lost_is_not_consolidated() {
    for (work, why) in [(Work::Unowned, "no owner"), (Work::Unsafe, SAFE_TO_EVICT), (Work::Job, "runs a job")] {
        wasteful(thrifty(), |node| node, doing(work)).keeps("node", &["default/build-0", why]);
    }
}

#[test]
fn a_due_node_that_a_job_holds_is_closed_within_the_budget() {
    let pool = linux().budget(Allowance::Nodes(2));
    let plan = cluster([pool.clone()]).fleet(3, pool.node("m5.large").drifted(), doing(Work::Job)).plan();
    assert_eq!((plan.disruptions.len(), plan.closures.len()), (0, 2));
}

#[test]
fn a_closed_node_goes_when_its_job_has_ended_or_the_grace_period_has() {
    let pool = linux().with(|pool| pool.disruption.longest_hold = Some(minutes(60)));
    let closed = |ago| {
        let node = pool.node("m5.large").drifted().with(|node| node.closed_since = Some(now() - minutes(ago)));
        cluster([pool.clone()]).node(node)
    };
    assert_eq!(closed(5).removed(), ["node"]);
    closed(59).pod(doing(Work::Job).on("node")).keeps("node", &["closed to new pods", "2026-01-05T12:01:00Z"]);
    assert_eq!(closed(60).pod(doing(Work::Job).on("node")).removed(), ["node"]);
}

#[test]
fn jobs_get_a_node_each_where_sharing_one_saves_only_a_disk() {
    let pools = || cluster([linux().types(&["m5.large", "m5.xlarge"])]);
    assert_eq!(types_of(&pools().pods(2, doing(Work::Job).cpu(1800)).placed().nodes), ["m5.large"; 2]);
    assert_eq!(types_of(&pools().pods(2, pod("web").cpu(1800)).placed().nodes), ["m5.xlarge"]);
}
