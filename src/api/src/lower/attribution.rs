//! The pool and price that a node's labels tell of, where no Machine does.

use std::sync::Arc;

use mullion_model::{Market, Node, Pool, Price, PriceRule, Shape, names};

const POOL_LABELS: [&str; 3] = [names::PROVISIONER, names::KARPENTER_PROVISIONER, names::KARPENTER_NODE_POOL];

/// Counts a node in the pool that its labels name, and gives it the list prices that it lacks. Returns its shape there.
///
/// Labels prove no ownership, so moves that are planned for such a node are for showing only.
pub fn attribute<'a>(node: &mut Node, pools: &'a [Arc<Pool>], market: &Market) -> Option<&'a Shape> {
    let pool = pool_names(node).find_map(|name| pools.iter().find(|pool| pool.name == name));
    let shape = pool.and_then(|pool| pool.shape_of(&node.labels));
    node.pool = pool.map(|pool| pool.name.clone());
    node.price = node.price.or_else(|| price_in(node, pool.map(AsRef::as_ref), market));
    if node.disk_price == Price::ZERO {
        node.disk_price = shape.or_else(|| pool?.shapes.first()).map_or(Price::ZERO, |shape| shape.disk_price);
    }
    shape
}

/// The pools that a node's labels name, ours first.
pub(crate) fn pool_names(node: &Node) -> impl Iterator<Item = &str> {
    POOL_LABELS.iter().filter_map(|key| node.labels.get(*key)).map(String::as_str)
}

fn label<'a>(node: &'a Node, key: &str) -> &'a str {
    node.labels.get(key).map_or("", String::as_str)
}

/// What a node of this type, zone, operating system, capacity type and number of vCPUs costs in the market.
pub fn list_price(node: &Node, market: &Market) -> Option<Price> {
    let (instance_type, zone) = (label(node, names::INSTANCE_TYPE), label(node, names::ZONE));
    let saving =
        label(node, names::ACTIVE_VCPUS).parse().map(|vcpus| market.licence_saving(instance_type, zone, vcpus));
    Some(market.price(instance_type, node.os(), zone, node.capacity_type())? - saving.unwrap_or_default())
}

/// The same under its pool's price rules, so that it compares with what the pool could launch.
pub fn price_in(node: &Node, pool: Option<&Pool>, market: &Market) -> Option<Price> {
    let rules = pool.map_or(&[][..], |pool| &pool.price_rules);
    Some(PriceRule::adjust(rules, list_price(node, market)?, |key| node.billing_label(key)))
}
