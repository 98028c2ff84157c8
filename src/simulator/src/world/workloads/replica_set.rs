//! A ReplicaSet: it keeps a number of pods, and scales down in Kubernetes' order.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::Request;
use crate::time::Millis;
use crate::world::pods::{Pod, PodId};

/// `pods` are those of all the Deployment's revisions.
pub(super) fn sync(pods: &[(PodId, &Pod)], revision: usize, size: usize, seed: u64, now: Millis) -> Vec<Request> {
    let active = || pods.iter().filter(|(_, pod)| pod.is_active());
    let mut own: Vec<_> = active().filter(|(_, pod)| pod.revision == revision).collect();
    if own.len() <= size {
        return (own.len()..size).map(|_| Request::Create { revision, ordinal: None, job: None }).collect();
    }
    let mut neighbours = FxHashMap::<_, usize>::default();
    active().for_each(|(_, pod)| *neighbours.entry(pod.node).or_default() += 1);
    // Ages are compared by their logarithm in nanoseconds, and UIDs, which are random, break ties.
    let magnitude = |since: Millis| (i128::from(now - since) * 1_000_000).checked_ilog2();
    own.sort_by_cached_key(|(id, pod)| {
        let uid = fastrand::Rng::with_seed(seed.rotate_left(32) ^ id).u64(..);
        let age = magnitude(pod.ready.unwrap_or(pod.created));
        (pod.node.is_some(), pod.ready.is_some(), pod.template.deletion_cost, Reverse(neighbours[&pod.node]), age, uid)
    });
    own[..own.len() - size].iter().map(|(id, _)| Request::Delete(*id)).collect()
}
