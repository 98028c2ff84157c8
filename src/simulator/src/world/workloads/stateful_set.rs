//! A StatefulSet: one pod for each ordinal, made in order and removed in reverse.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Request;
use crate::world::pods::{Pod, PodId};

pub(super) fn sync(pods: &[(PodId, &Pod)], ordinals: Range<usize>, revision: usize, is_parallel: bool) -> Vec<Request> {
    let by_ordinal: BTreeMap<_, _> = pods.iter().filter_map(|(id, pod)| Some((pod.ordinal?, (*id, *pod)))).collect();
    // Each thing that is not yet as it should be, with the request that it calls for unless it only needs time.
    let unsettled = ordinals.clone().filter_map(|ordinal| match by_ordinal.get(&ordinal) {
        None => Some(Some(Request::Create { revision, ordinal: Some(ordinal), job: None })),
        Some((_, pod)) => (!pod.is_available()).then_some(None),
    });
    let surplus = by_ordinal.iter().rev().filter(|(ordinal, _)| !ordinals.contains(ordinal));
    let surplus = surplus.map(|(_, (id, pod))| pod.is_active().then_some(Request::Delete(*id)));
    let steps: Vec<_> = unsettled.chain(surplus).take(if is_parallel { usize::MAX } else { 1 }).collect();
    if !steps.is_empty() {
        return steps.into_iter().flatten().collect();
    }
    let outdated = by_ordinal.values().rev().find(|(_, pod)| pod.revision != revision);
    Vec::from_iter(outdated.map(|(id, _)| Request::Delete(*id)))
}
