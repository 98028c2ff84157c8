//! Turns objects of every generation into Provisioners and NodeTemplates.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::object::{Kind, Object};
use crate::Commitment;
use crate::finding::{Finding, Notes, Source};
use crate::karpenter::{NodeClassSpec, NodeOverlay, NodePoolSpec, adopt_provisioner, adopt_template, migrated_kubelet};
use crate::provisioner::{Origin, Provisioner, ProvisionerSpec};
use crate::template::NodeTemplate;

/// Objects of one of our kinds by name, each with where it was written.
pub(super) type Named<T> = BTreeMap<String, (T, Source)>;

#[derive(Clone, Debug, Default)]
pub(super) struct Gathered {
    pub provisioners: Named<Provisioner>,
    pub templates: Named<NodeTemplate>,
    /// The name that each EC2NodeClass has among the templates, by the name that it was written with.
    pub classes: BTreeMap<String, String>,
    pub commitments: Named<Commitment>,
    pub overlays: Vec<NodeOverlay>,
}

impl Gathered {
    pub fn new(objects: &[Object], findings: &mut Vec<Finding>) -> Self {
        let mut gathered = Self::default();
        // Templates go first, so that a class, or one that is written inline, can be given a name that is free.
        for (object, Object(kind)) in objects.iter().enumerate() {
            gathered.add_template(kind, &mut Notes { object, findings });
        }
        for (object, Object(kind)) in objects.iter().enumerate() {
            gathered.add_class(kind, &mut Notes { object, findings });
        }
        for (object, Object(kind)) in objects.iter().enumerate() {
            gathered.add_provisioner(kind, &mut Notes { object, findings });
        }
        for (object, Object(kind)) in objects.iter().enumerate() {
            gathered.move_kubelet_to_pools(kind, &mut Notes { object, findings });
        }
        gathered.add_overlays(objects, findings);
        gathered.add_commitments(objects, findings);
        gathered
    }

    fn add_commitments(&mut self, objects: &[Object], findings: &mut Vec<Finding>) {
        for (object, Object(kind)) in objects.iter().enumerate() {
            let Kind::Commitment(commitment) = kind else { continue };
            let (mut notes, faults) = (Notes { object, findings }, commitment.validate());
            if faults.is_empty() {
                insert(&mut self.commitments, (**commitment).clone(), &[], "Commitment", &mut notes);
            }
            faults.into_iter().for_each(|fault| notes.refuse(&fault.path, fault.message));
        }
    }

    fn add_overlays(&mut self, objects: &[Object], findings: &mut Vec<Finding>) {
        let mut overlays = BTreeMap::new();
        for (object, Object(kind)) in objects.iter().enumerate() {
            let Kind::NodeOverlay(overlay) = kind else { continue };
            let mut notes = Notes { object, findings };
            overlay.validate().into_iter().for_each(|fault| notes.refuse(&fault.path, fault.message));

            // As with `kubectl apply`, a later one replaces an earlier one of its name.
            overlays.insert(&overlay.metadata.name, &**overlay);
        }
        self.overlays = overlays.into_values().cloned().collect();
        let declared = NodeOverlay::declared(&self.overlays);
        self.templates.values_mut().for_each(|(template, _)| template.spec.declared_capacity.extend(declared.clone()));
    }

    /// Whether the template that a pool names is of a kind that it can use. Classes are for NodePools alone.
    pub fn has_template_for(&self, pool: &ProvisionerSpec) -> bool {
        let is_class = self.classes.values().any(|name| name == pool.template_name());
        self.templates.contains_key(pool.template_name()) && is_class == (pool.origin == Origin::KarpenterNodePool)
    }

    fn add_template(&mut self, kind: &Kind, notes: &mut Notes) {
        let template = match kind {
            Kind::NodeTemplate(template) => (**template).clone(),
            Kind::AwsNodeTemplate(template) => adopt_template((**template).clone()),
            _ => return,
        };
        insert(&mut self.templates, template, &[], "template", notes);
    }

    fn add_class(&mut self, kind: &Kind, notes: &mut Notes) {
        let Kind::NodeClass(generation, class) = kind else { return };
        let mut metadata = class.metadata.clone();
        if let Some(name) = &mut metadata.name {
            let free = self.free_name(name, "-class");
            *name = self.classes.entry(name.clone()).or_insert(free).clone();
        }
        let template = NodeTemplate { metadata, spec: class.spec.translate(*generation, notes), status: None };
        insert(&mut self.templates, template, &NodeClassSpec::PATHS, "template", notes);
    }

    fn add_provisioner(&mut self, kind: &Kind, notes: &mut Notes) {
        let (provisioner, moved): (_, &[_]) = match kind {
            Kind::Provisioner(provisioner) => ((**provisioner).clone(), &[]),
            Kind::KarpenterProvisioner(provisioner) => {
                let (provisioner, inline) =
                    adopt_provisioner((**provisioner).clone(), |name| self.free_name(name, "-inline"));
                if let Some(template) = inline {
                    insert(&mut self.templates, template, &[("spec", "spec.provider")], "template", notes);
                }
                (provisioner, &[])
            }
            Kind::NodePool(generation, pool) => {
                let Some(mut spec) = pool.spec.translate(*generation, notes) else { return };
                spec.kubelet_configuration = migrated_kubelet(&pool.metadata, notes).or(spec.kubelet_configuration);
                if let Some((class, reference)) = self.classes.get(spec.template_name()).zip(spec.provider_ref.as_mut())
                {
                    reference.name.clone_from(class);
                }
                let class = self.templates.get(spec.template_name());
                if class.is_some_and(|(class, _)| !class.spec.capacity_reservation_selector_terms.is_empty()) {
                    pool.spec.allow_reservations(&mut spec);
                }
                (Provisioner { metadata: pool.metadata.clone(), spec, status: None }, &NodePoolSpec::PATHS)
            }
            _ => return,
        };
        insert(&mut self.provisioners, provisioner, moved, "pool", notes);
    }

    fn free_name(&self, name: &str, suffix: &str) -> String {
        let mut name = name.to_owned();
        while self.templates.contains_key(&name) {
            name.push_str(suffix);
        }
        name
    }

    fn move_kubelet_to_pools(&mut self, kind: &Kind, notes: &mut Notes) {
        let Kind::NodeClass(generation, class) = kind else { return };
        let Some(kubelet) = class.spec.kubelet(*generation) else { return };
        let name = class.metadata.name.as_ref().and_then(|written| self.classes.get(written));
        // A cluster keeps a class beside the template that it was converted to.
        let mut is_used = class.metadata.uid.is_some() && name != class.metadata.name.as_ref();
        for (Provisioner { spec, .. }, source) in self.provisioners.values_mut() {
            let is_user =
                spec.origin == Origin::KarpenterNodePool && Some(spec.template_name()) == name.map(String::as_str);
            if is_user && spec.kubelet_configuration.is_none() {
                spec.kubelet_configuration = Some(kubelet.clone());
                source.borrow("spec.kubeletConfiguration", notes.object, "spec.kubelet");
                is_used = true;
            }
        }
        if !is_used {
            let message =
                "belongs on a Provisioner, as kubeletConfiguration, and no NodePool here takes it from this class";
            notes.warn("NotHonoured", "spec.kubelet", message);
        }
    }
}

fn insert<T: kube::Resource>(
    named: &mut Named<T>,
    object: T,
    moved: &[(&'static str, &'static str)],
    noun: &str,
    notes: &mut Notes,
) {
    match named.entry(object.meta().name.clone().unwrap_or_default()) {
        Entry::Vacant(entry) => drop(entry.insert((object, Source::new(notes.object, moved)))),
        Entry::Occupied(entry) => notes.refuse("metadata.name", format!("another {noun} is named {:?}", entry.key())),
    }
}
