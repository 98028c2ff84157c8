//! The drift that applying a changed template would cause through what it selects: images, subnets and security groups.
//!
//! No fingerprint covers those, since the controller asks AWS what they select. Here the template is compared with the
//! one that the cluster has.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use mullion_amifamily::{Family, KubernetesVersion, StockImage};
use mullion_model::{DisruptionReason, Node, NodeState, Replacement, names};
use serde::Deserialize;

use crate::karpenter::adopt_template;
use crate::manifest::{Diagnostic, Diagnostics, Document};
use crate::template::Selector;
use crate::{Machine, NodeTemplate, NodeTemplateSpec, NodeTemplateStatus, Recipe};

#[derive(Clone, Default)]
pub(super) struct Revisions {
    /// The cluster's templates, by name.
    templates: BTreeMap<String, NodeTemplateSpec>,
    /// The names of their images, by id.
    image_names: BTreeMap<String, String>,
    /// By the node's name.
    launches: BTreeMap<String, Launch>,
}

/// What a node was launched with. What is not known is empty.
#[derive(Clone, Default)]
struct Launch {
    template: String,
    image: String,
    subnet: String,
    security_groups: BTreeSet<String>,
}

#[derive(Deserialize)]
struct Stored {
    spec: NodeTemplateSpec,
    #[serde(default)]
    status: NodeTemplateStatus,
}

enum Change {
    Drifts(String),
    /// Only AWS can tell whether the template still selects what the node has of these.
    Unknown(&'static str),
}

impl Revisions {
    pub fn learn_from(&mut self, document: &Document) {
        match (document.group(), document.kind.as_str()) {
            ("mullion.sh", "NodeTemplate") | ("karpenter.k8s.aws", "AWSNodeTemplate") if document.is_stored() => {
                let (Some(name), Some(Stored { spec, status })) = (document.name(), document.peek()) else { return };
                self.image_names.extend(status.amis.into_iter().map(|image| (image.id, image.name)));
                match document.group() {
                    "mullion.sh" => drop(self.templates.insert(name.to_owned(), spec)),
                    _ => {
                        _ = self
                            .templates
                            .entry(name.into())
                            .or_insert(adopt_template(NodeTemplate::new(name, spec)).spec)
                    }
                }
            }
            ("mullion.sh", "Machine") => {
                let Some(Machine { spec, status, .. }) = document.peek() else { return };
                let Some((node, instance)) = status.node_name.zip(status.instance) else { return };
                let (image, subnet) = (instance.image_id, instance.subnet_id);
                let security_groups = status.security_group_ids.into_iter().collect();
                self.launches.insert(node, Launch { template: spec.template, image, subnet, security_groups });
            }
            _ => {}
        }
    }

    /// Asks for the replacement of the nodes that would drift, and warns of those that may.
    pub fn mark(
        &self,
        nodes: &mut [Arc<Node>],
        recipes: &[Recipe],
        version: KubernetesVersion,
        found: &mut Diagnostics,
    ) {
        let drifting = recipes.iter().filter(|recipe| recipe.provisioner().spec.replaces_drifted());
        let recipes: BTreeMap<&str, &Recipe> = drifting.map(|recipe| (recipe.name(), recipe)).collect();
        let (unknown, mut doubts) = (Launch::default(), BTreeSet::new());
        for node in nodes.iter_mut().filter(|node| node.replacement.is_none() && node.state != NodeState::Leaving) {
            let Some(recipe) = node.pool.as_deref().and_then(|pool| recipes.get(pool)) else { continue };
            let (name, new) = (recipe.template_name(), &recipe.template().spec);
            let launch = self.launches.get(&*node.name).unwrap_or(&unknown);
            let old = self.templates.get(&launch.template).or_else(|| self.templates.get(name));
            let Some(old) = old.filter(|old| *old != new) else { continue };
            let changes =
                [self.image(old, new, node, launch, version), subnet(old, new, launch), groups(old, new, launch)];
            for change in changes.into_iter().flatten() {
                match change {
                    Change::Drifts(message) => {
                        let wish = Replacement { reason: DisruptionReason::Drifted, message };
                        Arc::make_mut(node).replacement.get_or_insert(wish);
                    }
                    Change::Unknown(what) => drop(doubts.insert((name, what))),
                }
            }
        }
        for (template, what) in doubts {
            let message = format!(
                "it selects its {what} in a new way, which only AWS can resolve; \
                 if it comes to other {what}, applying it replaces the nodes"
            );
            found.push(Diagnostic::warning(format!("NodeTemplate/{template}"), "DriftUnknown", message));
        }
    }

    fn image(
        &self,
        old: &NodeTemplateSpec,
        new: &NodeTemplateSpec,
        node: &Node,
        launch: &Launch,
        version: KubernetesVersion,
    ) -> Option<Change> {
        let (had_selectors, selectors) = (old.image_selectors(), new.image_selectors());
        if !selectors.is_empty() {
            return match ids(&selectors).filter(|_| !launch.image.is_empty()) {
                _ if selectors == had_selectors => None,
                Some(ids) if ids.contains(&launch.image) => None,
                Some(_) => Some(Change::Drifts(format!("it runs {}, which is no longer selected", launch.image))),
                None => Some(Change::Unknown("images")),
            };
        }
        let (family, was_stock) = (new.stock_family(), had_selectors.is_empty());
        if was_stock && (old.stock_family(), pin(old)) == (family, pin(new)) {
            return None;
        }
        let lines = family.stock_images(version, pin(new)).ok()?;
        let build = node.labels.get(names::WINDOWS_BUILD).map(String::as_str);
        let same_build =
            |line: &&StockImage| line.traits.release.is_none_or(|it| build.is_none_or(|own| own == it.build()));
        let name = self.image_names.get(&launch.image).filter(|name| !name.is_empty());
        let stays = match name {
            Some(name) if !lines.iter().any(|line| is_of(line, name)) => false,
            Some(_) if pin(new).is_some() => true,
            _ if !was_stock => return Some(Change::Unknown("images")),
            _ => {
                let is_same_line = edition(old.stock_family()) == edition(family) && pin(old) == pin(new);
                is_same_line && lines.iter().any(|line| same_build(&line))
            }
        };
        let release = pin(new).map_or("the newest release".to_owned(), |pin| format!("release {pin}"));
        let edition = edition(family).map_or_else(String::new, |edition| format!(" {edition}"));
        let runs = name.map_or_else(String::new, |name| format!("it runs {name}, and "));
        (!stays).then(|| Change::Drifts(format!("{runs}new nodes get {release} of {family}{edition}")))
    }
}

fn subnet(old: &NodeTemplateSpec, new: &NodeTemplateSpec, launch: &Launch) -> Option<Change> {
    let selectors = Some(new.subnet_selectors()).filter(|selectors| *selectors != old.subnet_selectors())?;
    let Some(ids) = ids(&selectors).filter(|_| !launch.subnet.is_empty()) else {
        return Some(Change::Unknown("subnets"));
    };
    (!ids.contains(&launch.subnet))
        .then(|| Change::Drifts(format!("its subnet {} is no longer selected", launch.subnet)))
}

fn groups(old: &NodeTemplateSpec, new: &NodeTemplateSpec, launch: &Launch) -> Option<Change> {
    let selectors = Some(new.security_group_selectors()).filter(|it| *it != old.security_group_selectors())?;
    let Some(ids) = ids(&selectors).filter(|_| !launch.security_groups.is_empty()) else {
        return Some(Change::Unknown("security groups"));
    };
    (ids != launch.security_groups)
        .then(|| Change::Drifts(format!("new nodes get the security groups {}", Vec::from_iter(ids).join(", "))))
}

/// What is selected, if all of it is selected by id.
fn ids(selectors: &[Selector]) -> Option<BTreeSet<String>> {
    selectors.iter().all(|it| !it.ids.is_empty()).then(|| selectors.iter().flat_map(|it| it.ids.clone()).collect())
}

fn pin(spec: &NodeTemplateSpec) -> Option<&str> {
    spec.ami_release.as_deref().filter(|pin| *pin != "latest").map(|pin| pin.trim_start_matches('v'))
}

fn edition(family: Family) -> Option<mullion_amifamily::Edition> {
    if let Family::Windows { edition, .. } = family { Some(edition) } else { None }
}

fn is_of(line: &StockImage, name: &str) -> bool {
    line.name_glob.strip_suffix('*').map_or(name == line.name_glob, |start| name.starts_with(start))
}
