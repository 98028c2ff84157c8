//! Deployments, as the API server shows them and lets them be restarted.

use k8s_openapi::api::apps::v1::{Deployment, DeploymentSpec, DeploymentStatus};
use kube::core::ObjectMeta;
use mullion_api::offline::WorkloadObject;
use mullion_reconcile::effect::RESTARTED_FOR;
use mullion_reconcile::event::Failure;

use crate::world::World;
use crate::world::api::check_version;

pub(super) fn deployment(object: &WorkloadObject) -> Box<Deployment> {
    let (namespace, name) = (Some(object.namespace.clone()), Some(object.name.clone()));
    let spec = DeploymentSpec { strategy: object.strategy.clone(), ..DeploymentSpec::default() };
    Box::new(Deployment {
        metadata: ObjectMeta { namespace, name, ..ObjectMeta::default() },
        spec: Some(spec),
        status: None,
    })
}

impl World {
    /// Sends an event for each Deployment that has changed.
    pub(in crate::world) fn publish_deployments(&mut self) {
        for index in std::mem::take(&mut self.unpublished) {
            let workload = &mut self.workloads[index];
            let (pods, current) = (workload.replica_pods(&self.pods), workload.current());
            let count =
                |from: usize| Some(pods.iter().filter(|(_, it)| it.is_active() && it.revision >= from).count() as i32);
            let status =
                Some(DeploymentStatus { replicas: count(0), updated_replicas: count(current), ..Default::default() });
            let Some(object) = workload.published.as_deref_mut() else { continue };
            let (spec, replicas) = (object.spec.get_or_insert_default(), Some(workload.replicas as i32));
            if (spec.replicas, &object.status) != (replicas, &status) {
                let restarted = workload.surge.as_ref().map(|(id, _)| [(RESTARTED_FOR.to_owned(), id.clone())].into());
                spec.template.metadata.get_or_insert_default().annotations = restarted;
                (spec.replicas, object.status) = (replicas, status);
                self.api.applied(object);
            }
        }
    }

    pub fn restart_deployment(&mut self, meta: &ObjectMeta, for_move: String) -> Result<(), Failure> {
        let is_meant = |it: &Deployment| (&it.metadata.namespace, &it.metadata.name) == (&meta.namespace, &meta.name);
        let index =
            self.workloads.iter().position(|it| it.published.as_deref().is_some_and(is_meant)).ok_or(Failure::Gone)?;
        let workload = &mut self.workloads[index];
        workload.published.iter().try_for_each(|stored| check_version(&stored.metadata, meta))?;
        workload.restart(None, &mut self.pod_templates);
        workload.surge = Some((for_move, workload.current()));
        self.unsynced.insert(index);
        Ok(())
    }
}
