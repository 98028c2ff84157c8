//! Takes pods and workloads into the inventory.

use std::sync::Arc;

use k8s_openapi::api::core::v1 as core;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use mullion_model::{Pod, Work};

use super::expand::{Mould, Series, Single};
use super::inventory::{Inventory, check_name};
use super::kinds::Kind;
use super::workload::Workload;
use crate::Fault;
use crate::definitions::fill_pod;
use crate::lower::{Draft, namespace_of};
use crate::manifest::{Diagnostics, Document, limits};

impl Inventory {
    pub fn add_pod(
        &mut self,
        name: String,
        mut pod: core::Pod,
        document: &Document,
        found: &mut Diagnostics,
    ) -> Result<(), Fault> {
        let id = [namespace_of(&pod.metadata), "/", &name].concat();
        pod.metadata.name = Some(name);
        pod.spec.iter_mut().for_each(fill_pod);
        let status = pod.status.as_ref();
        let phase = status.and_then(|status| status.phase.as_deref());
        if matches!(phase, Some("Succeeded" | "Failed")) {
            self.pods.remove(&id);
            return Ok(());
        }
        let (mut lowered, draft) = match self.stored_pod(&pod, document) {
            Some(lowered) => (lowered, None),
            None => {
                let Mould { pod, draft, .. } = self.mould(&pod.metadata, pod.spec.as_ref(), status, "spec")?;
                (pod, Some(draft))
            }
        };
        let says_nothing = status.is_none_or(|status| status.conditions.is_none());
        lowered.ready |= says_nothing && lowered.node.is_some() && phase != Some("Pending");
        for (suffix, class) in ephemeral_claims(pod.spec.as_ref()) {
            self.storage.expect_claim(format!("{id}{suffix}"), class);
        }
        let started = status.and_then(|status| status.start_time.as_ref()).or(pod.metadata.creation_timestamp.as_ref());
        if let Some((node, started)) = lowered.node.as_ref().filter(|_| lowered.is_movable()).zip(started) {
            self.fleet.note_arrival(node, started.0);
        }
        self.pods.insert(id, Single { pod: lowered, draft, is_gated: pod.spec.as_ref().is_some_and(is_gated) });
        if self.pods.len() > limits::PODS {
            found.halt(document.error("", format!("the input is over the limit of {} pods", limits::PODS)));
        }
        Ok(())
    }

    fn stored_pod(&mut self, pod: &core::Pod, document: &Document) -> Option<Pod> {
        document.is_stored().then(|| self.lowerer.pod(pod, self.now)).flatten().map(|lowered| lowered.pod)
    }

    pub fn add_workload(
        &mut self,
        kind: Kind,
        name: String,
        mut workload: Workload,
        document: &Document,
    ) -> Result<(), Fault> {
        workload.template.spec.iter_mut().for_each(fill_pod);
        let namespace = namespace_of(&workload.metadata);
        let id = [&document.kind, "/", namespace, "/", &name].concat();
        let wanted = match usize::try_from(workload.wanted) {
            Ok(wanted) if wanted <= limits::PODS => wanted,
            Ok(_) => {
                return Err(Fault::new(workload.wanted_path, format!("is over the limit of {} pods", limits::PODS)));
            }
            Err(_) => return Err(Fault::new(workload.wanted_path, "must not be negative")),
        };
        let (written, spec) = (workload.template.metadata.unwrap_or_default(), workload.template.spec.as_ref());
        let (labels, annotations) = (written.labels, written.annotations);
        let metadata =
            ObjectMeta { namespace: Some(namespace.to_owned()), labels, annotations, ..ObjectMeta::default() };
        let mut mould = match workload.loan {
            Some(_) => Mould { pod: Pod { namespace: namespace.into(), ..Pod::default() }, ..Mould::default() },
            None => self.mould(&metadata, spec, None, workload.spec_path)?,
        };
        (mould.pod.name, mould.pod.owner) = (name, Some(Arc::from(id.as_str())));
        if mould.pod.work == Work::Unowned {
            let ends = matches!(spec.and_then(|spec| spec.restart_policy.as_deref()), Some("Never" | "OnFailure"));
            mould.pod.work =
                if ends || matches!(kind, Kind::Job | Kind::CronJob) { Work::Job } else { Work::Repeatable };
        }
        if kind == Kind::Deployment {
            let key = format!("{namespace}/{}", mould.pod.name);
            self.surge_obstacles.remove(&key);
            self.surge_obstacles.extend(workload.surge_obstacle.map(|why| (key, why)));
        }
        if kind == Kind::DaemonSet {
            self.daemon_sets.insert(id, mould);
            return Ok(());
        }
        let mut own_claims: Vec<_> =
            ephemeral_claims(spec).map(|(suffix, class)| (String::new(), suffix, class)).collect();
        mould.pod.claims.retain(|claim| !own_claims.iter().any(|(_, suffix, _)| claim == suffix));
        for (index, claim) in workload.claim_templates.into_iter().enumerate() {
            let name = claim.metadata.name.unwrap_or_default();
            check_name(&format!("spec.volumeClaimTemplates[{index}].metadata.name"), &name)?;
            own_claims.push((name + "-", String::new(), claim.spec.and_then(|spec| spec.storage_class_name)));
        }
        for (prefix, suffix, class) in &own_claims {
            [prefix, suffix].into_iter().chain(class).try_for_each(|name| check_name(workload.spec_path, name))?;
        }
        mould.pod.claims.iter().try_for_each(|name| check_name(workload.spec_path, name))?;
        let owner = workload.metadata.owner_references.iter().flatten().next();
        let series = Series {
            kind,
            mould,
            wanted,
            is_stated: workload.is_stated,
            bounds: workload.bounds,
            pods_per_replica: if kind == Kind::ScaledJob { wanted } else { 1 },
            is_exact: false,
            loan: workload.loan,
            is_lender: false,
            is_stored: document.is_stored(),
            first_index: usize::try_from(workload.first_index).unwrap_or(0),
            own_claims,
            owner: owner.map(|owner| [&owner.kind, "/", namespace, "/", &owner.name].concat()),
            location: document.start(),
        };
        self.workloads.insert(id, series);
        Ok(())
    }

    fn mould(
        &mut self,
        metadata: &ObjectMeta,
        spec: Option<&core::PodSpec>,
        status: Option<&core::PodStatus>,
        path: &str,
    ) -> Result<Mould, Fault> {
        let spec = spec.ok_or_else(|| Fault::new(path, "a pod spec is required"))?;
        let pod = self.lowerer.outline(metadata, spec, status, self.now).pod;
        let draft = Draft::read(&pod.namespace, &pod.labels, spec, status).map_err(|fault| fault.within(path))?;
        Ok(Mould { pod, draft: self.drafts.share(draft), is_gated: is_gated(spec) })
    }
}

fn is_gated(spec: &core::PodSpec) -> bool {
    spec.scheduling_gates.as_ref().is_some_and(|gates| !gates.is_empty())
}

/// What each generic ephemeral volume adds to its pod's name to name its claim, and its storage class.
fn ephemeral_claims(spec: Option<&core::PodSpec>) -> impl Iterator<Item = (String, Option<String>)> {
    spec.into_iter().flat_map(|spec| spec.volumes.iter().flatten()).filter_map(|volume| {
        let template = volume.ephemeral.as_ref()?.volume_claim_template.as_ref();
        Some((format!("-{}", volume.name), template.and_then(|template| template.spec.storage_class_name.clone())))
    })
}
