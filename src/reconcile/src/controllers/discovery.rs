//! Asking AWS about the region and about each template, each by itself, so that one slow answer holds up no other.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::NodeTemplate;

use super::context::{Context, Controller};
use super::tasks::{Finished, Key, Task};
use crate::account::ClusterConfig;
use crate::effect::Step;
use crate::event::{Reply, TaskId};
use crate::state::change::Change;
use crate::state::discovered::TemplateKey;
use crate::state::update::Update;
use crate::time::after;

const RETRY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(super) struct Discovery {
    region: Question,
    templates: BTreeMap<TemplateKey, (Arc<NodeTemplate>, ClusterConfig, Question)>,
}

#[derive(Default)]
struct Question {
    task: Option<TaskId>,
    due: Timestamp,
}

impl Question {
    fn is_due(&self, cx: &Context) -> bool {
        self.task.is_none() && cx.now.has_reached(self.due)
    }

    /// Whether this task asked it. If so, it is asked again after a while.
    fn is_answered_by(&mut self, task: &Finished, cx: &Context) -> bool {
        let (is_answer, interval) = (self.task.take_if(|id| *id == task.id).is_some(), cx.settings.refresh_interval);
        if is_answer {
            self.due = after(cx.now.time(), if task.outcome.is_ok() { interval } else { interval.min(RETRY) });
        }
        is_answer
    }
}

impl Controller for Discovery {
    fn on_change(&mut self, change: &Change, cx: &mut Context) {
        if matches!(change, Change::Revised) {
            cx.now.wake_at_once();
        }
    }

    fn on_finish(&mut self, task: &Finished, cx: &mut Context) {
        if !task.keys.contains(&Key::Discovery) {
            return;
        }
        cx.now.wake_at_once();
        let error = || task.outcome.as_ref().err().map(ToString::to_string).unwrap_or_default();
        if self.region.is_answered_by(task, cx) {
            let region = if let Ok(Reply::Region(region)) = &task.outcome { Ok(region.clone()) } else { Err(error()) };
            cx.emit(Update::Region(region));
        }
        for (template, _, question) in self.templates.values_mut() {
            if question.is_answered_by(task, cx) {
                let resolved =
                    if let Ok(Reply::Template(it, _)) = &task.outcome { Ok(it.clone()) } else { Err(error()) };
                if let Ok(Reply::Template(_, Some(reservations))) = &task.outcome {
                    cx.emit(Update::Reservations(template.clone(), reservations.clone()));
                }
                cx.emit(Update::Template(template.clone(), resolved));
            }
        }
    }

    fn reconcile(&mut self, cx: &mut Context) {
        if self.region.is_due(cx) {
            let task = Task::new(Key::Discovery, "cannot describe the region", [Step::DescribeRegion]);
            self.region.task = Some(cx.start(task));
        }
        let discovered = &cx.state.pools.discovered;
        if discovered.region().is_none() {
            return;
        }
        let (mut known, config) = (std::mem::take(&mut self.templates), cx.objects.config.for_checks());
        for (key, wanted) in discovered.wanted() {
            let kept = known.remove(key).filter(|(template, ..)| Arc::ptr_eq(template, wanted));
            let (template, mut asked_with, mut question) =
                kept.unwrap_or_else(|| (wanted.clone(), config.clone(), Question::default()));
            if question.is_due(cx) || (question.task.is_none() && asked_with != config) {
                asked_with = config.clone();
                let step = Step::ResolveTemplate(template.clone(), config.clone());
                question.task = Some(cx.start(Task::new(Key::Discovery, "cannot resolve a template", [step])));
            }
            self.templates.insert(key.clone(), (template, asked_with, question));
        }
    }
}
