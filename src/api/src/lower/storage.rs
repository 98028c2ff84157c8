//! Volume claims, resolved through their volumes and storage classes.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{PersistentVolume, PersistentVolumeClaim, TopologySelectorTerm};
use k8s_openapi::api::storage::v1::StorageClass;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use mullion_model::{Access, Claim, Operator, Requirement, Requirements, names};

use super::namespace_of;
use super::selector::node_terms;

const DEFAULT_CLASS: [&str; 2] =
    ["storageclass.kubernetes.io/is-default-class", "storageclass.beta.kubernetes.io/is-default-class"];

/// The cluster's claims, volumes and storage classes, each reduced on arrival.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Storage {
    /// By `namespace/name`.
    requests: BTreeMap<String, Request>,
    /// Each as a claim that is bound to it.
    volumes: BTreeMap<String, Claim>,
    classes: BTreeMap<String, Class>,
}

/// What a PersistentVolumeClaim asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Request {
    volume: Option<String>,
    /// `None` takes the default class, and an empty name none.
    class: Option<String>,
    access: Access,
    problem: Option<&'static str>,
    is_stored: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Class {
    /// An unbound claim of this class.
    claim: Claim,
    is_default: bool,
    created: Option<Time>,
    binds_at_once: bool,
}

impl Storage {
    /// Adds or replaces a claim.
    pub fn set_claim(&mut self, claim: &PersistentVolumeClaim) {
        let (metadata, spec) = (&claim.metadata, claim.spec.as_ref());
        let older_class = annotation(metadata, "volume.beta.kubernetes.io/storage-class").map(str::to_owned);
        let request = Request {
            volume: spec.and_then(|spec| spec.volume_name.clone()).filter(|name| !name.is_empty()),
            class: older_class.or_else(|| spec?.storage_class_name.clone()),
            access: match spec.and_then(|spec| spec.access_modes.as_deref()) {
                Some([mode]) if mode == "ReadWriteOnce" => Access::OneNode,
                Some([mode]) if mode == "ReadWriteOncePod" => Access::OnePod,
                _ => Access::ManyNodes,
            },
            problem: match claim.status.as_ref().and_then(|status| status.phase.as_deref()) {
                _ if metadata.deletion_timestamp.is_some() => Some("is being deleted"),
                Some("Lost") => Some("has lost its volume"),
                _ => None,
            },
            is_stored: metadata.uid.is_some(),
        };
        self.requests.insert(format!("{}/{}", namespace_of(metadata), name(metadata)), request);
    }

    /// Adds or replaces a volume.
    pub fn set_volume(&mut self, volume: &PersistentVolume) {
        self.volumes.insert(name(&volume.metadata).to_owned(), bound_to(volume));
    }

    /// Adds or replaces a storage class.
    pub fn set_class(&mut self, class: &StorageClass) {
        let is_static = class.provisioner == "kubernetes.io/no-provisioner";
        let claim = Claim {
            driver: Some(driver(&class.provisioner)),
            node_terms: class.allowed_topologies.iter().flatten().map(allowed_topology).collect(),
            problem: is_static.then(|| "waits for a local volume, which a new node does not have".into()),
            ..Claim::default()
        };
        let reduced = Class {
            claim,
            is_default: DEFAULT_CLASS.iter().any(|key| annotation(&class.metadata, key) == Some("true")),
            created: class.metadata.creation_timestamp.clone(),
            binds_at_once: class.volume_binding_mode.as_deref() != Some("WaitForFirstConsumer"),
        };
        self.classes.insert(name(&class.metadata).to_owned(), reduced);
    }

    /// Forgets the claim `namespace/name`.
    pub fn remove_claim(&mut self, id: &str) {
        self.requests.remove(id);
    }

    /// Forgets a volume.
    pub fn remove_volume(&mut self, name: &str) {
        self.volumes.remove(name);
    }

    /// Forgets a storage class.
    pub fn remove_class(&mut self, name: &str) {
        self.classes.remove(name);
    }

    /// The claims as a snapshot takes them.
    pub fn claims(&self) -> BTreeMap<String, Claim> {
        let resolved = |request| self.resolve(request).unwrap_or_else(|gap| unusable(gap.to_string()));
        self.requests
            .iter()
            .map(|(id, request)| (id.clone(), Claim { access: request.access, ..resolved(request) }))
            .collect()
    }

    /// As [`Self::claims`], for claims of which some are yet to be applied. Those are given the benefit of the doubt,
    /// and `assumed` is told of each storage class about which something had to be assumed.
    pub(crate) fn expected_claims(&self, mut assumed: impl FnMut(&str, &'static str)) -> BTreeMap<String, Claim> {
        let on_ebs = || Claim { driver: Some(names::EBS_DRIVER.into()), ..Claim::default() };
        let mut expected = |request: &Request| match self.resolve(request) {
            Ok(claim) => claim,
            Err(Gap::DefaultClass) if !request.is_stored => on_ebs(),
            Err(Gap::Class(class)) if !request.is_stored => {
                assumed(&class, "it is not in the input, so its volumes are taken for EBS volumes in any zone");
                on_ebs()
            }
            Err(Gap::Binding(class, claim)) if !request.is_stored => {
                let message = "its volumes get their zone before their pods are placed, perhaps not the planned one; \
                    set volumeBindingMode: WaitForFirstConsumer";
                assumed(&class, message);
                claim
            }
            Err(gap) => unusable(gap.to_string()),
        };
        self.requests
            .iter()
            .map(|(id, request)| (id.clone(), Claim { access: request.access, ..expected(request) }))
            .collect()
    }

    /// Adds the claim that a template would make, unless it exists.
    pub(crate) fn expect_claim(&mut self, id: String, class: Option<String>) {
        self.requests.entry(id).or_insert(Request {
            volume: None,
            class,
            access: Access::OneNode,
            problem: None,
            is_stored: false,
        });
    }

    /// The claim that a template of this storage class would make.
    pub(crate) fn new_claim(&self, class: Option<String>) -> Claim {
        let mut storage = Self { classes: self.classes.clone(), ..Self::default() };
        storage.expect_claim(String::new(), class);
        storage.expected_claims(|_, _| {}).into_values().next().unwrap_or_default()
    }

    fn resolve(&self, request: &Request) -> Result<Claim, Gap> {
        if let Some(problem) = request.problem {
            return Ok(unusable(problem.into()));
        }
        if let Some(volume) = &request.volume {
            return self.volumes.get(volume).cloned().ok_or_else(|| Gap::Volume(volume.clone()));
        }
        let (name, class) = match request.class.as_deref() {
            Some("") => return Ok(unusable("is not bound and has no storage class".into())),
            Some(name) => self.classes.get_key_value(name).ok_or_else(|| Gap::Class(name.to_owned()))?,
            None => {
                let defaults = self.classes.iter().rev().filter(|(_, class)| class.is_default);
                defaults.max_by_key(|(_, class)| &class.created).ok_or(Gap::DefaultClass)?
            }
        };
        match class.binds_at_once {
            true => Err(Gap::Binding(name.clone(), class.claim.clone())),
            false => Ok(class.claim.clone()),
        }
    }
}

/// What a claim is waiting for. It completes a sentence that starts with the claim's name.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum Gap {
    #[error("is bound to the volume {0}, which is missing")]
    Volume(String),
    #[error("has the storage class {0}, which is missing")]
    Class(String),
    #[error("names no storage class, and there is no default one")]
    DefaultClass,
    #[error("is not bound yet, and its storage class {0} chooses the zone itself")]
    Binding(String, Claim),
}

fn unusable(problem: String) -> Claim {
    Claim { problem: Some(problem), ..Claim::default() }
}

fn bound_to(volume: &PersistentVolume) -> Claim {
    let Some(spec) = &volume.spec else { return Claim::default() };
    let terms = match node_terms(spec.node_affinity.as_ref().and_then(|affinity| affinity.required.as_ref())) {
        Ok(terms) if terms.is_empty() => zone_label(&volume.metadata).into_iter().collect(),
        Ok(terms) => terms,
        Err(fault) => return unusable(format!("has a volume whose node affinity cannot be read: {fault}")),
    };
    let in_tree = spec.aws_elastic_block_store.as_ref().map(|_| names::EBS_DRIVER.to_owned());
    let driver = spec.csi.as_ref().map(|csi| csi.driver.clone()).or(in_tree);
    Claim { driver, node_terms: terms, ..Claim::default() }
}

/// Volumes from before node affinity carry their zones in a label.
fn zone_label(metadata: &ObjectMeta) -> Option<Requirements> {
    let (_, zones) = metadata.labels.as_ref()?.iter().find(|(key, _)| names::canonical(key) == names::ZONE)?;
    let zones = Operator::In(zones.split("__").map(str::to_owned).collect());
    Some(Requirements::for_nodes([Requirement::new(names::ZONE, zones)]))
}

fn allowed_topology(term: &TopologySelectorTerm) -> Requirements {
    let expressions = term.match_label_expressions.iter().flatten();
    Requirements::for_nodes(expressions.map(|it| Requirement::new(&it.key, Operator::In(it.values.clone()))))
}

fn driver(provisioner: &str) -> String {
    if provisioner == "kubernetes.io/aws-ebs" { names::EBS_DRIVER } else { provisioner }.to_owned()
}

fn name(metadata: &ObjectMeta) -> &str {
    metadata.name.as_deref().unwrap_or_default()
}

fn annotation<'a>(metadata: &'a ObjectMeta, key: &str) -> Option<&'a str> {
    metadata.annotations.as_ref()?.get(key).map(String::as_str)
}
