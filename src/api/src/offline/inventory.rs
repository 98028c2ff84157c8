//! Every object that has been read, each reduced as it arrives.

use std::collections::BTreeMap;

use jiff::Timestamp;
use mullion_model::Labels;
use rustc_hash::FxHashMap;

use super::autoscaler::Autoscaler;
use super::budgets::WrittenBudget;
use super::buffers::Buffers;
use super::cni::CniConfig;
use super::expand::{Mould, Series, Single};
use super::fleet::Fleet;
use super::hints::Hints;
use super::kinds::{Kind, is_idle_hook};
use super::objects::Originals;
use super::operators::Operators;
use super::pools::Pools;
use super::revisions::Revisions;
use super::scaling::Scale;
use super::workload::Workload;
use crate::Fault;
use crate::lower::{self, Admission, Draft, Interner, Lowerer, Storage};
use crate::manifest::{Diagnostics, Document, Location, limits};

/// Kubernetes' own bound. Names are copied for every pod, so it also bounds what expansion allocates.
const LONGEST_NAME: usize = 253;

/// Maps are by `namespace/name`, or by `Kind/namespace/name` where they mix kinds.
#[derive(Clone)]
pub(super) struct Inventory {
    pub now: Timestamp,
    pub pools: Pools,
    pub pods: BTreeMap<String, Single>,
    pub workloads: BTreeMap<String, Series>,
    pub autoscalers: BTreeMap<String, Autoscaler>,
    pub buffers: Buffers,
    pub scales: Vec<Scale>,
    pub surge_obstacles: BTreeMap<String, &'static str>,
    pub operators: Operators,
    pub daemon_sets: BTreeMap<String, Mould>,
    pub fleet: Fleet,
    pub namespaces: BTreeMap<String, Labels>,
    pub budgets: BTreeMap<String, WrittenBudget>,
    pub storage: Storage,
    pub admission: Admission,
    pub lowerer: Lowerer,
    pub hints: Hints,
    pub cni: CniConfig,
    pub revisions: Revisions,
    pub drafts: Interner<Draft>,
    /// Kept only for a simulation.
    pub originals: Option<Originals>,
    /// Where each object is, and whether it came from a cluster.
    seen: FxHashMap<String, (Location, bool)>,
}

impl Inventory {
    pub fn new(now: Timestamp) -> Self {
        Self {
            now,
            pools: Pools::default(),
            pods: BTreeMap::new(),
            workloads: BTreeMap::new(),
            autoscalers: BTreeMap::new(),
            buffers: Buffers::default(),
            scales: Vec::new(),
            surge_obstacles: BTreeMap::new(),
            operators: Operators::default(),
            daemon_sets: BTreeMap::new(),
            fleet: Fleet::default(),
            namespaces: BTreeMap::new(),
            budgets: BTreeMap::new(),
            storage: Storage::default(),
            admission: Admission::new(true),
            lowerer: Lowerer::default(),
            hints: Hints::default(),
            cni: CniConfig::default(),
            revisions: Revisions::default(),
            drafts: Interner::default(),
            originals: None,
            seen: FxHashMap::default(),
        }
    }

    /// From here on, what has been read gives way as if it had come from a cluster.
    pub fn begin_overlay(&mut self) {
        self.seen.values_mut().for_each(|(_, gives_way)| *gives_way = true);
        self.pools.begin_overlay();
    }

    pub fn add(&mut self, document: &Document, diagnostics: &mut Diagnostics) {
        if is_idle_hook(document) {
            return;
        }
        let (kind, remark) = Kind::of(document);
        if kind.is_none() && remark.is_none() {
            self.operators.add(document, diagnostics);
        }
        remark.into_iter().for_each(|remark| diagnostics.push(remark));
        self.hints.learn_from(document);
        self.cni.learn_from(document);
        self.buffers.learn_from(document);
        self.revisions.learn_from(document);
        let Some(kind) = kind else { return self.pools.add(document, diagnostics) };
        let outcome = self.name(kind, document, diagnostics).and_then(|name| match name {
            Some(name) => self.lower(kind, name, document, diagnostics).unwrap_or(Ok(())),
            None => Ok(()),
        });
        if let Err(Fault { path, message }) = outcome {
            diagnostics.push(document.error(&path, message));
        }
    }

    /// The object's name, unless one that takes precedence has been read. As with `kubectl apply`, a later manifest
    /// replaces an earlier one, and a manifest replaces what is in the cluster.
    fn name(
        &mut self,
        kind: Kind,
        document: &Document,
        diagnostics: &mut Diagnostics,
    ) -> Result<Option<String>, Fault> {
        let generated = || Some(format!("{}{}", document.text(&["metadata", "generateName"])?, self.seen.len()));
        let name = document.name().map(str::to_owned).or_else(generated);
        // Reading on reports a misspelt `metadata` or `name` as that.
        let Some(name) = name else { return Ok(Some(String::new())) };
        let namespace = document.namespace();
        check_name("metadata.name", &name)?;
        check_name("metadata.namespace", namespace)?;
        let key = [document.kind.as_str(), "/", if kind.is_namespaced() { namespace } else { "" }, "/", &name].concat();
        match (self.seen.get(&key), document.is_stored()) {
            (Some((_, false)), true) => return Ok(None),
            (Some((first, false)), false) if diagnostics.warnings.len() < limits::ERRORS => {
                let message = format!("it replaces the one of the same name at {first}");
                diagnostics.push(document.error("metadata.name", message).into_warning("DuplicateObject"));
            }
            _ => {}
        }
        self.seen.insert(key, (document.start(), document.is_stored()));
        Ok(Some(name))
    }

    /// `None` means that errors were reported.
    fn lower(
        &mut self,
        kind: Kind,
        name: String,
        document: &Document,
        found: &mut Diagnostics,
    ) -> Option<Result<(), Fault>> {
        let (errors, is_nameless) = (found.errors.len(), name.is_empty());
        self.originals.as_mut().and_then(|originals| originals.add(kind, &name, document));
        let mut outcome = Ok(());
        match kind {
            Kind::Pod => outcome = self.add_pod(name, document.decode(found)?, document, found),
            Kind::Deployment
            | Kind::StatefulSet
            | Kind::ReplicaSet
            | Kind::ReplicationController
            | Kind::Job
            | Kind::CronJob
            | Kind::DaemonSet
            | Kind::Rollout
            | Kind::ScaledJob
            | Kind::AutoscalingRunnerSet
            | Kind::RunnerDeployment
            | Kind::RunnerSet => {
                outcome = self.add_workload(kind, name, Workload::decode(kind, document, found)?, document)
            }
            Kind::PodAutoscaler | Kind::ScaledObject | Kind::RunnerAutoscaler => {
                let id = [&document.kind, "/", document.namespace(), "/", &name].concat();
                self.autoscalers.insert(id, Autoscaler::decode(kind, document, found)?);
            }
            Kind::Node => self.fleet.add_node(&document.decode(found)?, self.now),
            Kind::CsiNode => self.fleet.add_volume_limits(name, &document.decode(found)?),
            Kind::Machine => self.fleet.add_machine(document.decode(found)?),
            Kind::Namespace => drop(self.namespaces.insert(name, lower::namespace_labels(&document.decode(found)?))),
            Kind::Claim => self.storage.set_claim(&document.decode(found)?),
            Kind::Volume => self.storage.set_volume(&document.decode(found)?),
            Kind::StorageClass => self.storage.set_class(&document.decode(found)?),
            Kind::Budget => {
                let budget = WrittenBudget::read(&document.decode(found)?, document);
                outcome = budget.map(|budget| drop(self.budgets.insert(budget.id(), budget)));
            }
            Kind::RuntimeClass => outcome = self.admission.add_runtime_class(&document.decode(found)?),
            Kind::LimitRange => outcome = self.admission.add_limit_range(&document.decode(found)?),
            Kind::PriorityClass => self.admission.add_priority_class(&document.decode(found)?),
        }
        if is_nameless && found.errors.len() == errors {
            outcome = Err(Fault::new("metadata.name", "a name is required"));
        }
        Some(outcome)
    }
}

pub(super) fn check_name(path: &str, name: &str) -> Result<(), Fault> {
    // Looser than Kubernetes, which has rules for each kind, so that `RELEASE-NAME` and `${NAME}` pass.
    if name.len() <= LONGEST_NAME && name.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'/') {
        return Ok(());
    }
    Err(Fault::new(path, format!("a name has at most {LONGEST_NAME} characters: letters, digits, `-` and `.`")))
}
