//! Having nodes pull images before their pods come: a template's `prePullImages`, and those of the pods that a move brings.
//! The kubelet does the pulling, since it has the registry credentials. Whatever comes of it, an image is tried once.

mod pod;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::context::{Context, Controller};
use super::tasks::{Finished, Key, Task};
use crate::effect::{MachineEdit, Note, Step};
use crate::event::Failure;
use crate::state::images::{images_for_move, images_to_pre_pull};
use crate::state::move_plans::takeover_id;
use crate::state::moves::underway;
use crate::state::nodes::NodeRecord;
use crate::state::update::Update;

/// How long a node may lack room for the pod, or the API server fail to create it.
const PATIENCE: Duration = Duration::from_mins(2);
/// A pod that the watch has not shown by then has finished already.
const WATCH_LAG: Duration = Duration::from_secs(10);

/// By node.
#[derive(Default)]
pub(super) struct ImagePulls(BTreeMap<Arc<str>, Pull>);

struct Pull {
    images: Vec<Arc<str>>,
    since: Timestamp,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Wanted,
    Created,
    Seen,
    Over,
}

impl Controller for ImagePulls {
    fn on_finish(&mut self, task: &Finished, cx: &mut Context) {
        let Some(Key::ImagePull(node)) = task.keys.first() else { return };
        let Some(pull) = self.0.get_mut(node).filter(|pull| pull.stage == Stage::Wanted) else { return };
        match (&task.outcome, cx.objects.nodes.get(node)) {
            (Ok(_) | Err(Failure::Conflict), _) => (pull.stage, pull.since) = (Stage::Created, cx.now.time()),
            (Err(error @ (Failure::Refused { code: ..429, .. } | Failure::Gone)), Some(node)) => {
                cx.emit(Note::warning(
                    node.subject(),
                    "ImagePullRefused",
                    format!("going on without pulling ahead: {error}"),
                ));
                pull.stage = Stage::Over;
            }
            _ => {}
        }
    }

    fn reconcile(&mut self, cx: &mut Context) {
        let Some(namespace) = cx.settings.image_pull_namespace() else { return };
        let objects = cx.objects;
        self.0.retain(|name, pull| objects.nodes.get(name).is_some_and(|node| pull.advance(namespace, node, cx)));
        for (name, images) in wanted(cx) {
            let Some(node) = objects.nodes.get(name).filter(|_| !self.0.contains_key(name)) else { continue };
            if !cx.tasks.holds(&Key::ImagePull(name.clone())) {
                let mut pull =
                    Pull { images: images.into_iter().collect(), since: cx.now.time(), stage: Stage::Wanted };
                pull.advance(namespace, node, cx);
                self.0.insert(name.clone(), pull);
            }
        }
    }
}

/// The images that each node lacks.
fn wanted<'a>(cx: &Context<'a>) -> BTreeMap<&'a Arc<str>, BTreeSet<Arc<str>>> {
    let (state, objects, mut wanted) = (cx.state, cx.objects, BTreeMap::<_, BTreeSet<_>>::new());
    for machine in objects.machines.values().filter(|machine| machine.is_usable() && !machine.is_departing()) {
        let Some(node) = objects.node_of(machine) else { continue };
        images_to_pre_pull(state, machine)
            .for_each(|image| _ = wanted.entry(node.name()).or_default().insert(image.into()));
    }
    let moves = underway(objects).into_values().filter(|it| it.pulls_ahead(state));
    let moves = moves.map(|it| (it.record.id.clone(), it.pods(objects).collect::<Vec<_>>()));
    let takeovers = objects.nodes.values().filter(|node| node.is_being_taken_over() && node.is_windows());
    let takeovers =
        takeovers.map(|node| (takeover_id(node), objects.pods.movable_on(node.name()).map(|(key, _)| key).collect()));
    for (id, pods) in moves.chain(takeovers) {
        for (node, image) in images_for_move(state, &id, &pods) {
            if objects.machine_of(node).is_none_or(|machine| machine.is_usable()) {
                wanted.entry(node.name()).or_default().insert(image.clone());
            }
        }
    }
    wanted
}

impl Pull {
    /// Takes the next step, and says whether there are more.
    fn advance(&mut self, namespace: &str, node: &NodeRecord, cx: &mut Context) -> bool {
        let (key, timeout) = (Key::ImagePull(node.name().clone()), cx.settings.disruption.image_pull_timeout);
        if cx.tasks.holds(&key) {
            return true;
        }
        let name = pod::name(node, &self.images);
        let has_pulled = cx.objects.pods.get(&format!("{namespace}/{name}")).and_then(|record| record.has_pulled);
        let is_over = match (self.stage, has_pulled) {
            (Stage::Over, _) | (_, Some(true)) | (Stage::Seen, None) => true,
            (_, Some(false)) => {
                self.stage = Stage::Seen;
                cx.now.has_waited(self.since, timeout)
            }
            (Stage::Created, None) => cx.now.has_waited(self.since, WATCH_LAG),
            (Stage::Wanted, None) => cx.now.has_waited(self.since, PATIENCE),
        };
        if is_over {
            self.finish(key, Step::DeletePod(namespace.to_owned(), name), node, cx);
        } else if self.stage == Stage::Wanted && has_room(node, cx) {
            let create = pod::new(namespace, node, &self.images, timeout).map(|pod| Step::CreatePod(Box::new(pod)));
            cx.start(Task::new(key, "cannot create a pod to pull images", create).pausing_on_failure());
        }
        !is_over
    }

    fn finish(&self, key: Key, deletion: Step, node: &NodeRecord, cx: &mut Context) {
        cx.emit(Update::Pulled(node.name().clone(), self.images.clone()));
        let images = self.images.iter().map(|image| image.to_string()).collect();
        let record =
            cx.objects.machine_of(node).map(|it| Step::EditLatestMachine(it.clone(), MachineEdit::Pulled(images)));
        let deletion = (self.stage != Stage::Over).then_some(deletion);
        cx.start(Task::new(key, "cannot clear up after a pull", record.into_iter().chain(deletion)));
    }
}

/// Whether the pod would take the slot or address of no pod that is on its way.
fn has_room(node: &NodeRecord, cx: &Context) -> bool {
    let nominees = cx.objects.machine_of(node).and_then(|machine| cx.state.nominations.nominees(machine.name()));
    let (have, used) = (&node.node.allocatable, cx.objects.pods.bound_to(node.name()).map(|pods| &pods.requested));
    node.ready
        && nominees.is_none_or(|nominees| nominees.waiting.is_empty())
        && used.is_none_or(|used| used.pods < have.pods && (!node.is_windows() || used.addresses < have.addresses))
}
