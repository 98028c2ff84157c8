//! Pools with a batching window of their own. Which pool a pod goes to is known only from a plan, so the planner is asked
//! at the end of the shortest window, and a pool's launches wait for the end of its own.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mullion_model::Plan;

use crate::controllers::batch::Window;
use crate::controllers::context::Context;
use crate::time::after;

fn window(provisioner: &str, cx: &Context) -> Window {
    let usual = Window::of(cx.settings);
    let Some(own) = cx.objects.provisioner(provisioner).and_then(|it| it.spec.batching.as_ref()) else { return usual };
    let [idle, longest] = [&own.idle_duration, &own.max_duration].map(|it| it.as_ref().and_then(|period| period.get()));
    let idle = idle.unwrap_or(usual.idle);
    Window { idle, longest: longest.unwrap_or(usual.longest.max(idle)) }
}

pub(super) fn shortest(cx: &Context) -> Window {
    let all = cx.objects.provisioners.iter().map(|(name, _)| window(name, cx));
    all.fold(Window::of(cx.settings), |a, b| Window { idle: a.idle.min(b.idle), longest: a.longest.min(b.longest) })
}

/// The pools whose launches in this plan must wait, and until when. Pods that are losing their node wait for nothing.
pub(super) fn still_gathering<'p>(plan: &'p Plan, cx: &Context) -> BTreeMap<&'p str, Timestamp> {
    let (mut arrivals, shortest) = (BTreeMap::<&str, Vec<Option<Timestamp>>>::new(), shortest(cx));
    let arrival = |key: &String| {
        let untried = || cx.objects.pods.get(key).filter(|it| it.is_unbound()).map(|it| it.created);
        cx.objects.pods.pending_since(key).or_else(untried)
    };
    for node in plan.nodes.iter().filter(|node| window(&node.provisioner, cx) != shortest) {
        arrivals.entry(&node.provisioner).or_default().extend(node.pods.iter().map(arrival));
    }
    let closes = |(pool, times): (&'p str, Vec<Option<Timestamp>>)| {
        let (Window { idle, longest }, first, last) =
            (window(pool, cx), (*times.iter().min()?)?, (*times.iter().max()?)?);
        Some((pool, after(last, idle).min(after(first, longest)))).filter(|(_, closes)| cx.now.time() < *closes)
    };
    arrivals.into_iter().filter_map(closes).collect()
}
