//! Patches that open and close Nodes.

use k8s_openapi::api::core::v1::Taint;
use serde_json::{Value, json};

use crate::effect::Step;
use crate::state::nodes::{EXCLUDED_FROM_BALANCERS, NodeRecord};

/// Takes the taints with the keys in `remove` off a Node, puts on those in `add`, and merges in `patch`, all in one
/// write. The list of taints is replaced whole, which is right only for this version of the Node.
pub(super) fn retaint(node: &NodeRecord, remove: &[&str], add: Vec<Taint>, mut patch: Value) -> Step {
    let mut taints: Vec<Taint> = node.taints.iter().filter(|t| !remove.contains(&&*t.key)).cloned().collect();
    for taint in add {
        if !taints.iter().any(|present| (&present.key, &present.effect) == (&taint.key, &taint.effect)) {
            taints.push(taint);
        }
    }
    patch["spec"]["taints"] = json!(taints);
    Step::PatchNode(Box::new(node.meta.clone()), patch)
}

pub(super) fn taint(key: &str, value: &str, effect: &str) -> Taint {
    let value = (!value.is_empty()).then(|| value.to_owned());
    Taint { key: key.to_owned(), value, effect: effect.to_owned(), ..Taint::default() }
}

pub(super) fn excluded(value: Option<&str>) -> Value {
    json!({"metadata": {"labels": {EXCLUDED_FROM_BALANCERS: value}}})
}
