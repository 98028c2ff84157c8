//! The pool and price that a node's labels tell of, where no Machine does.

use std::sync::Arc;

use mullion_model::{CapacityType, Market, Node, Os, Pool, Price, Shape, names};

const POOL_LABELS: [&str; 3] = [names::PROVISIONER, names::KARPENTER_PROVISIONER, names::KARPENTER_NODE_POOL];
/// How managed node groups say `karpenter.sh/capacity-type`.
const EKS_CAPACITY_TYPE: &str = "eks.amazonaws.com/capacityType";

/// Counts a node in the pool that its labels name, and gives it the list prices that it lacks. Returns its shape there.
///
/// Labels prove no ownership, so moves that are planned for such a node are for showing only.
pub fn attribute<'a>(node: &mut Node, pools: &'a [Arc<Pool>], market: &Market) -> Option<&'a Shape> {
    let pool = pool_names(node).find_map(|name| pools.iter().find(|pool| pool.name == name));
    let instance_type = label(node, names::INSTANCE_TYPE);
    let shape = pool.and_then(|pool| pool.shapes.iter().find(|shape| shape.instance_type.name == instance_type));
    node.pool = pool.map(|pool| pool.name.clone());
    node.price = node.price.or_else(|| list_price(node, market));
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

/// What a node of this type, zone, operating system and capacity type costs in the market.
pub fn list_price(node: &Node, market: &Market) -> Option<Price> {
    let is_spot =
        [names::CAPACITY_TYPE, EKS_CAPACITY_TYPE].iter().any(|key| label(node, key).eq_ignore_ascii_case("spot"));
    let capacity_type = if is_spot { CapacityType::Spot } else { CapacityType::OnDemand };
    let os = Os::from_name(label(node, names::OS)).unwrap_or_default();
    market.price(label(node, names::INSTANCE_TYPE), os, label(node, names::ZONE), capacity_type)
}
