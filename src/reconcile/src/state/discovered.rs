//! What AWS has said of the region and of each template. The last answer stands until there is a new one.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_api::{NodeTemplate, Recipe};

use super::cause::Cause;
use super::objects::Objects;
use crate::account::{CloudError, Region, Reservations, ResolvedTemplate};
use crate::time::Now;

/// The reason of a Provisioner or template for which AWS has yet to answer.
pub(crate) const UNRESOLVED: &str = "Unresolved";
/// How long plans wait for a new template, so that its pods do not go to a pool of lower weight meanwhile.
const PATIENCE: Duration = Duration::from_secs(5);

/// A template's name and, where a Provisioner completes the template, that Provisioner's.
pub(crate) type TemplateKey = (String, String);

#[derive(Default)]
pub(crate) struct Discovered {
    region: Answer<Region>,
    /// When the region was first described. No template is resolved before then.
    region_known_since: Timestamp,
    templates: BTreeMap<TemplateKey, Resolution>,
}

struct Resolution {
    template: Arc<NodeTemplate>,
    wanted_since: Timestamp,
    answer: Answer<Arc<ResolvedTemplate>>,
    reservations: Option<Result<Reservations, CloudError>>,
}

struct Answer<T>(Option<Result<T, String>>);

impl<T> Default for Answer<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Answer<T> {
    fn set(&mut self, answer: Result<T, String>) {
        if answer.is_ok() || !matches!(self.0, Some(Ok(_))) {
            self.0 = Some(answer);
        }
    }

    fn get(&self) -> Result<&T, Cause> {
        match &self.0 {
            Some(Ok(answer)) => Ok(answer),
            Some(Err(error)) => Err(Cause::new(UNRESOLVED, error)),
            None => Err(Cause::new(UNRESOLVED, "AWS has not answered yet")),
        }
    }
}

impl Discovered {
    pub(crate) fn region(&self) -> Option<&Region> {
        self.region.0.as_ref()?.as_ref().ok()
    }

    /// The templates to resolve. An edited one is another `Arc`.
    pub(crate) fn wanted(&self) -> impl Iterator<Item = (&TemplateKey, &Arc<NodeTemplate>)> {
        self.templates.iter().map(|(key, resolution)| (key, &resolution.template))
    }

    /// Whether a first answer is about to come, which a plan had better wait for.
    pub(crate) fn is_pending(&self, now: &Now) -> bool {
        let mut unanswered = self.templates.values().filter(|it| it.answer.0.is_none());
        let is_recent = |it: &Resolution| !now.has_waited(it.wanted_since.max(self.region_known_since), PATIENCE);
        self.region.0.as_ref().is_none_or(|region| region.is_ok() && unanswered.any(is_recent))
    }

    /// Whether something has been neither answered nor refused yet.
    pub(crate) fn is_first_asking(&self) -> bool {
        let unanswered = || self.templates.values().any(|it| it.answer.0.is_none());
        self.region.0.as_ref().is_none_or(|region| region.is_ok() && unanswered())
    }

    /// What a valid template has resolved to.
    pub(crate) fn of_template(&self, name: &str) -> Result<&Arc<ResolvedTemplate>, Cause> {
        self.region.get()?;
        let found = self.templates.iter().find(|((template, _), _)| template == name);
        found.ok_or_else(|| Cause::new(UNRESOLVED, ""))?.1.answer.get()
    }

    /// The capacity reservations of a valid template, if it has terms for them and AWS has answered.
    pub(crate) fn reservations_of_template(&self, name: &str) -> Option<&Result<Reservations, CloudError>> {
        self.templates.iter().find(|((template, _), _)| template == name)?.1.reservations.as_ref()
    }

    pub(super) fn reservations_of_recipe(&self, objects: &Objects, recipe: &Recipe) -> Option<&Reservations> {
        if recipe.template().spec.capacity_reservation_selector_terms.is_empty() {
            return None;
        }
        self.templates.get(&key(objects, recipe))?.reservations.as_ref()?.as_ref().ok()
    }

    /// An outage leaves the last answer standing. Says whether the reservations or their free places have changed.
    pub(super) fn set_reservations(
        &mut self,
        asked: &Arc<NodeTemplate>,
        answer: Result<Reservations, CloudError>,
    ) -> bool {
        let Some(known) = self.templates.values_mut().find(|it| Arc::ptr_eq(&it.template, asked)) else { return false };
        let has_changed = match (&known.reservations, &answer) {
            (Some(Ok(_)), Err(CloudError::Unavailable { .. })) => return false,
            (Some(Ok(old)), Ok(new)) => old.usable != new.usable,
            (old, new) => new.is_ok() || matches!(old, Some(Ok(_))),
        };
        known.reservations = Some(answer);
        has_changed
    }

    pub(super) fn of_recipe(
        &self,
        objects: &Objects,
        recipe: &Recipe,
    ) -> Result<(&Region, &Arc<ResolvedTemplate>), Cause> {
        let resolution = self.templates.get(&key(objects, recipe)).ok_or_else(|| Cause::new(UNRESOLVED, ""))?;
        Ok((self.region.get()?, resolution.answer.get()?))
    }

    pub(super) fn set_region(&mut self, answer: Result<Region, String>, now: Timestamp) {
        if self.region().is_none() {
            self.region_known_since = now;
        }
        self.region.set(answer);
    }

    /// An answer about a template that has been edited since is dropped.
    pub(super) fn set_template(&mut self, asked: &Arc<NodeTemplate>, answer: Result<Arc<ResolvedTemplate>, String>) {
        if let Some(known) = self.templates.values_mut().find(|known| Arc::ptr_eq(&known.template, asked)) {
            known.answer.set(answer);
        }
    }

    /// Sets which templates are to be resolved: those of these recipes, and the valid ones that nothing uses.
    pub(super) fn want<'a>(&mut self, objects: &'a Objects, recipes: impl Iterator<Item = &'a Recipe>, now: Timestamp) {
        let mut wanted: BTreeMap<_, _> = recipes.map(|recipe| (key(objects, recipe), recipe.template())).collect();
        for (name, template) in objects.templates.iter().filter_map(|(name, it)| Some((name, it.0.as_deref().ok()?))) {
            if !wanted.keys().any(|(used, _)| **used == **name) && template.validate().is_empty() {
                wanted.insert((name.to_string(), String::new()), template);
            }
        }
        self.templates.retain(|key, known| wanted.get(key).is_some_and(|it| it.spec == known.template.spec));
        for (key, template) in wanted {
            let new = || Resolution {
                template: Arc::new(template.clone()),
                wanted_since: now,
                answer: Answer::default(),
                reservations: None,
            };
            self.templates.entry(key).or_insert_with(new);
        }
    }
}

fn key(objects: &Objects, recipe: &Recipe) -> TemplateKey {
    let as_stored = objects.template(recipe.template_name()).is_some_and(|it| it.spec == recipe.template().spec);
    (recipe.template_name().to_owned(), if as_stored { "" } else { recipe.name() }.to_owned())
}
