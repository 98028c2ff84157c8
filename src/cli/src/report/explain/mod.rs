//! The planner's reasons for one node or pod, in sentences.

mod node;
mod pod;

use mullion_model::{Disruption, Market, Plan, Snapshot};

pub use self::node::removed_node;
use super::text::Page;

pub struct Explainer<'a> {
    snapshot: &'a Snapshot,
    market: &'a Market,
    plan: Plan,
}

impl<'a> Explainer<'a> {
    pub fn new(snapshot: &'a Snapshot, market: &'a Market) -> Self {
        Self { snapshot, market, plan: mullion_planner::plan(snapshot) }
    }

    /// The move that would remove a node now.
    fn move_of(&self, node: &str) -> Option<&Disruption> {
        self.plan.disruptions.iter().find(|step| step.remove.iter().any(|name| name == node))
    }
}

impl Page {
    /// A sentence of an answer, from a message that may lack its capital and its full stop.
    fn say(&mut self, text: &str) {
        let (first, rest) = text.split_at(text.chars().next().map_or(0, char::len_utf8));
        self.line(2, &format!("{}{}.", first.to_uppercase(), rest.trim_end_matches('.')));
    }
}
