//! A short way to tell a story without random faults.

use serde_json::{Value, json};

use super::faults::Faults;
use super::{Simulation, World, simulate};

/// A cluster with one pool and some pending pods, and a controller with stock settings and a queue.
pub(super) fn scenario(prepare: impl FnOnce(&mut World), story: impl AsyncFnOnce(&Simulation)) {
    simulate(Faults::none(), async |simulation| {
        {
            let mut world = simulation.world();
            world.cluster.replicas = 1;
            prepare(&mut world);
            if world.objects.get("provisioners", "windows").is_none() {
                world.add_pool("windows", json!({}), json!({}));
            }
        }
        simulation.start_controller(&["--interruption-queue=notices"]);
        story(simulation).await;
    });
}

impl Simulation {
    pub(super) async fn until_all_run(&self) {
        self.until("all pods run", |world| world.running().count() == world.cluster.replicas).await;
    }

    pub(super) fn launched_types(&self) -> Vec<String> {
        self.world().account.instances.iter().map(|it| it.instance.instance_type.clone()).collect()
    }

    pub(super) fn count(&self, effect: &str) -> usize {
        self.world().count(effect)
    }

    pub(super) fn metrics(&self) -> String {
        self.world().metrics.encode().unwrap()
    }

    pub(super) fn running(&self) -> usize {
        self.world().running().count()
    }

    pub(super) fn live(&self) -> usize {
        self.world().live().count()
    }

    pub(super) fn delete(&self, kind: &str, name: &str) {
        self.world().objects.delete(kind, name, &Value::Null).unwrap();
    }

    pub(super) fn attach_volume(&self) {
        let spec =
            json!({"attacher": "ebs.csi.aws.com", "nodeName": "i-0", "source": {"persistentVolumeName": "data"}});
        self.world().objects.create("volumeattachments", json!({"metadata": {"name": "a"}, "spec": spec})).unwrap();
    }

    pub(super) fn set_taints(&self, taints: Value) {
        self.patch("nodes", "i-0", json!({"spec": {"taints": taints}}));
    }

    pub(super) fn patch(&self, kind: &str, name: &str, patch: Value) {
        self.world().objects.patch(kind, name, patch).unwrap();
    }

    pub(super) fn ready(&self, provisioner: &str) -> Value {
        let world = self.world();
        let conditions = world.objects.get("provisioners", provisioner).unwrap()["status"]["conditions"].as_array();
        conditions.unwrap().iter().find(|condition| condition["type"] == "Ready").unwrap().clone()
    }
}
