//! Which images nodes have yet to pull ahead of their pods.

use std::sync::Arc;

use mullion_api::Machine;

use super::State;
use super::nodes::NodeRecord;

/// Whether the node should be made to pull this image. It is tried once.
pub(crate) fn lacks_image(state: &State, node: &NodeRecord, image: &str) -> bool {
    let (objects, name) = (&state.objects, node.name());
    state.settings.image_pull_namespace().is_some()
        && !objects.pods.bound_to(name).is_some_and(|pods| pods.images.contains(image))
        && !state.pulls.get(name).is_some_and(|pulls| pulls.images.contains(image))
        && !objects.machine_of(node).is_some_and(|it| it.status.pulled_images.iter().any(|known| known == image))
}

/// The `prePullImages` that a Machine's node lacks.
pub(crate) fn images_to_pre_pull<'a>(state: &'a State, machine: &Machine) -> impl Iterator<Item = &'a str> + use<'a> {
    let wanted = state.objects.template(&machine.spec.template).zip(state.objects.node_of(machine));
    let wanted =
        wanted.into_iter().flat_map(|(it, node)| it.spec.pre_pull_images.iter().map(move |image| (node, image)));
    wanted.filter(|(node, image)| lacks_image(state, node, image)).map(|(_, image)| image.as_str())
}

/// The images that these pods of a move need, and that the nodes which they are meant for lack.
pub(crate) fn images_for_move<'a>(
    state: &'a State,
    id: &str,
    pods: &[&'a Arc<str>],
) -> Vec<(&'a NodeRecord, &'a Arc<str>)> {
    let (objects, assigned) = (&state.objects, state.move_plans.assigned.get(id));
    let destination = |pod: &str| match state.nominations.machine_of(pod) {
        Some(machine) => objects.node_of(objects.machines.get(machine)?),
        None => objects.nodes.get(&assigned?.iter().find(|it| it.pod == pod)?.node),
    };
    let placed = pods.iter().filter_map(|pod| Some((destination(pod)?, objects.pods.get(pod)?)));
    let placed = placed.filter(|(node, record)| node.ready && !record.pod.spec.host_process);
    let all = placed.flat_map(|(node, record)| record.images.iter().map(move |image| (node, image)));
    all.filter(|(node, image)| lacks_image(state, node, image)).collect()
}
