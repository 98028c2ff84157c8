//! Why a pod waits, or where it would go.

use mullion_model::{Assignment, NodeState, PlannedNode, Pod, Resources};

use super::Explainer;
use crate::output::{BAD, HEADING};
use crate::report::text::{Page, cost, count, price_note, resource};
use crate::report::{launches, plan};

impl Explainer<'_> {
    pub fn pod(&self, pod: &Pod) -> String {
        let (mut page, id) = (Page::default(), pod.id());
        let state = pod.node.as_ref().map_or("pending".into(), |node| format!("on node {node}"));
        page.section(HEADING, &format!("Pod {id}: {state}"));
        let asked = pod.spec.requests.iter().filter(|(name, _)| *name != "pods");
        let asked = Vec::from_iter(
            asked.map(|(name, amount)| format!("{} {}", resource(name), Resources::format(name, amount))),
        );
        page.say(&format!("It requests {}", if asked.is_empty() { "nothing".into() } else { asked.join(", ") }));

        let step = pod.node.as_deref().and_then(|node| self.move_of(node));
        if let Some(unplaced) = self.plan.unplaced.iter().find(|it| it.pod == id) {
            page.section(BAD, &format!("Why it has no place ({})", unplaced.reason));
            page.line(2, &unplaced.message);
        } else if let Some(place) = self.place(&id, &self.plan.nodes, &self.plan.assigned) {
            page.section(HEADING, "Where it would go");
            pod.node.iter().for_each(|_| page.say("Its node is leaving"));
            place.iter().for_each(|sentence| page.say(sentence));
        } else if let Some(step) = step.filter(|_| pod.is_movable()) {
            page.section(HEADING, "Where it would go");
            page.say(&format!("Its node is to go. {}", plan::describe(step)));
            self.place(&id, &step.launch, &step.assigned).iter().flatten().for_each(|sentence| page.say(sentence));
        } else {
            page.section(HEADING, if pod.node.is_some() { "Why it stays" } else { "Why it waits" });
            page.say(&match (&pod.node, pod.is_movable()) {
                _ if pod.terminating => "It is being deleted, and needs no other node".into(),
                (Some(_), false) => "It belongs to its node, and ends with it".into(),
                (Some(node), true) => {
                    format!("No move is planned for its node; `mullion explain node/{node}` says why")
                }
                (None, _) => "It belongs to one node and waits for room there, so no node is launched for it".into(),
            });
            pod.protected_by.iter().for_each(|name| page.say(&format!("Its annotation {name} keeps its node")));
        }
        let own = format!("Pod/{id}");
        page.warnings(
            "Warnings",
            self.plan.warnings.iter().filter(|it| it.object == own || Some(&*it.object) == pod.owner.as_deref()),
        );
        page.note(&price_note(self.market));
        page.0
    }

    /// The pod's place among these, in sentences.
    fn place(&self, id: &str, launches: &[PlannedNode], assigned: &[Assignment]) -> Option<Vec<String>> {
        if let Some(Assignment { node, .. }) = assigned.iter().find(|place| place.pod == id) {
            let is_booting = self.snapshot.nodes.iter().any(|it| it.name == *node && it.state == NodeState::Booting);
            return Some(vec![match is_booting {
                true => format!("It waits for node {node}, which is booting and has room for it"),
                false => format!("Node {node} has room for it, so no node is launched"),
            }]);
        }
        let node = launches.iter().find(|node| node.pods.iter().any(|pod| pod == id))?;
        let ((instance_type, capacity_type), PlannedNode { provisioner, zone, .. }) = (launches::kind(node), node);
        let mut sentences = vec![
            format!("To a new node of Provisioner {provisioner}: {instance_type}, {capacity_type}, in {zone}"),
            format!(
                "That node holds {}, and costs {}",
                count(node.pods.len(), "pod"),
                cost(node.hourly_price + node.hourly_disk_price)
            ),
        ];
        sentences.extend(launches::prepaid(std::slice::from_ref(node)));
        Some(sentences)
    }
}
