//! The pools that a set of manifests defines, whichever kinds and generations they are written in.

mod advice;
mod convert;
mod differences;
mod gather;
mod object;
mod placeholders;

use std::collections::{BTreeMap, BTreeSet};

pub use convert::ConvertError;
use gather::Gathered;
use object::Kind;
pub use object::Object;
pub(crate) use placeholders::fill_pod;

use crate::finding::{Finding, Severity, Source};
use crate::karpenter::NodeOverlay;
use crate::{Commitment, Fault, NodeTemplate, Provisioner, ProvisionerSpec, Recipe, RecipeFaults};

/// The pools that a set of manifests defines, and all that is wrong with them.
#[derive(Clone, Debug, Default)]
pub struct Definitions {
    /// One for each valid Provisioner that has a valid template, by name.
    pub recipes: Vec<Recipe>,
    /// Errors, and warnings of what is not honoured, in the order of the objects.
    pub findings: Vec<Finding>,
    /// For each recipe, where its Provisioner and its template were written.
    sources: Vec<(Source, Source)>,
    gathered: Gathered,
}

impl Definitions {
    /// Turns the objects into our kinds, each with its own generation's defaults, and validates them.
    pub fn new(objects: &[Object]) -> Self {
        let mut definitions = Self::default();
        let gathered = Gathered::new(objects, &mut definitions.findings);
        let unreadable = objects.iter().filter_map(|Object(kind)| match kind {
            Kind::Unreadable(name) => Some(name.as_str()),
            _ => None,
        });
        let unreadable: BTreeSet<&str> = unreadable.collect();
        let errors = definitions.findings.iter().filter(|finding| finding.severity == Severity::Error);
        let refused: BTreeSet<usize> = errors.map(|finding| finding.object).collect();
        let mut valid_templates = BTreeMap::new();
        for (name, (template, source)) in &gathered.templates {
            let template = placeholders::fill_template(template);
            let advice = advice::template(&template.spec).into_iter();
            definitions.findings.extend(advice.map(|(code, fault)| source.finding(Severity::Warning, code, fault)));
            if definitions.accept(source, template.validate()) && !refused.contains(&source.object) {
                valid_templates.insert(name.as_str(), (template, source));
            }
        }
        for (provisioner, source) in gathered.provisioners.values() {
            let (provisioner, guesses) = placeholders::fill_provisioner(provisioner);
            let guesses =
                guesses.into_iter().map(|guess| source.finding(Severity::Warning, "UnexpandedVariable", guess));
            definitions.findings.extend(guesses);
            let (wanted, is_found) = (provisioner.spec.template_name(), gathered.has_template_for(&provisioner.spec));
            if let Some((template, template_source)) =
                valid_templates.get(wanted).filter(|_| is_found && !refused.contains(&source.object))
            {
                definitions.pair(&provisioner, source, template, template_source);
                continue;
            }
            let mut faults = provisioner.validate();
            if !wanted.is_empty() && !is_found && !unreadable.contains(wanted) {
                faults.push(missing_template(wanted, &gathered));
            }
            definitions.accept(source, faults);
        }
        definitions.findings = in_order(definitions.findings);
        let rules = NodeOverlay::price_rules(&gathered.overlays);
        definitions.recipes = definitions.recipes.into_iter().map(|recipe| recipe.pricing(&rules)).collect();
        Self { gathered, ..definitions }
    }

    /// The Provisioners, valid or not, by name.
    pub fn provisioners(&self) -> impl Iterator<Item = &Provisioner> {
        self.gathered.provisioners.values().map(|(provisioner, _)| provisioner)
    }

    /// The templates, valid or not, by name.
    pub fn templates(&self) -> impl Iterator<Item = &NodeTemplate> {
        self.gathered.templates.values().map(|(template, _)| template)
    }

    /// The valid Commitments, by name.
    pub fn commitments(&self) -> impl Iterator<Item = &Commitment> {
        self.gathered.commitments.values().map(|(commitment, _)| commitment)
    }

    /// The NodeOverlays, by name. The recipes have their capacity and their prices already.
    pub fn overlays(&self) -> &[NodeOverlay] {
        &self.gathered.overlays
    }

    /// Changes the Provisioner of the recipe with this index, for plans and for conversion alike.
    pub(crate) fn amend(&mut self, index: usize, change: impl Fn(&mut ProvisionerSpec)) -> Result<(), RecipeFaults> {
        let mut provisioner = self.recipes[index].provisioner().clone();
        change(&mut provisioner.spec);
        let rules = NodeOverlay::price_rules(&self.gathered.overlays);
        self.recipes[index] = Recipe::new(&provisioner, self.recipes[index].template())?.pricing(&rules);
        // Conversion writes the Provisioner as it was read, with its variables unexpanded.
        let object = self.sources[index].0.object;
        let written = self.gathered.provisioners.values_mut().find(|(_, source)| source.object == object);
        written.into_iter().for_each(|(written, _)| change(&mut written.spec));
        Ok(())
    }

    /// For each recipe, its template's place in the list of objects.
    pub(crate) fn template_objects(&self) -> impl Iterator<Item = usize> {
        self.sources.iter().map(|(_, template)| template.object)
    }

    fn pair(&mut self, provisioner: &Provisioner, source: &Source, template: &NodeTemplate, template_source: &Source) {
        match Recipe::new(provisioner, template) {
            Ok(recipe) => {
                self.recipes.push(recipe);
                self.sources.push((source.clone(), template_source.clone()));
            }
            Err(faults) => {
                self.accept(source, faults.provisioner);
                self.accept(template_source, faults.template);
            }
        }
    }

    /// Records the faults, and says whether there were none.
    fn accept(&mut self, source: &Source, faults: Vec<Fault>) -> bool {
        let is_valid = faults.is_empty();
        self.findings.extend(faults.into_iter().map(|fault| source.finding(Severity::Error, "Invalid", fault)));
        is_valid
    }
}

fn missing_template(wanted: &str, gathered: &Gathered) -> Fault {
    if gathered.templates.contains_key(wanted) {
        let rule = "a NodePool needs an EC2NodeClass, and a Provisioner a NodeTemplate or AWSNodeTemplate";
        return Fault::new("spec.providerRef.name", format!("the template {wanted:?} is of the wrong kind: {rule}"));
    }
    let names = gathered.templates.keys().filter(|name| name.len().max(wanted.len()) <= 253);
    let hint = match names.min_by_key(|name| strsim::osa_distance(name, wanted)) {
        Some(nearest) => format!("the nearest is {nearest:?}"),
        None => "give its file too".to_owned(),
    };
    Fault::new("spec.providerRef.name", format!("there is no template named {wanted:?} in the input; {hint}"))
}

/// A template that several pools share is spoken of once.
fn in_order(mut findings: Vec<Finding>) -> Vec<Finding> {
    let mut seen = BTreeSet::new();
    findings.retain(|finding| seen.insert((finding.object, finding.path.clone(), finding.message.clone())));
    findings.sort_by_key(|finding| finding.object);
    findings
}
