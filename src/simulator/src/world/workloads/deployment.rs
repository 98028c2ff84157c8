//! A Deployment's roll-out: how large each of its ReplicaSets is.

use k8s_openapi::api::apps::v1::DeploymentStrategy;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{Revision, share};
use crate::world::pods::{Pod, PodId};

pub(super) enum Strategy {
    Recreate,
    RollingUpdate { max_surge: IntOrString, max_unavailable: IntOrString },
}

impl Strategy {
    pub fn new(written: Option<&DeploymentStrategy>) -> Self {
        if written.is_some_and(|strategy| strategy.type_.as_deref() == Some("Recreate")) {
            return Self::Recreate;
        }
        let rolling = written.and_then(|strategy| strategy.rolling_update.clone()).unwrap_or_default();
        let [max_surge, max_unavailable] =
            [rolling.max_surge, rolling.max_unavailable].map(|it| it.unwrap_or(IntOrString::String("25%".into())));
        Self::RollingUpdate { max_surge, max_unavailable }
    }

    /// Takes one step towards `replicas` pods of the last of `sets`, the first of which is the revision `first`.
    pub fn resize(&self, sets: &mut [Revision], first: usize, pods: &[(PodId, &Pod)], replicas: usize) {
        let mut available = vec![0; sets.len()];
        pods.iter().filter(|(_, pod)| pod.is_available()).for_each(|(_, pod)| available[pod.revision - first] += 1);
        let Some((new, old)) = sets.split_last_mut() else { return };
        let (max_surge, max_unavailable) = match self {
            _ if old.is_empty() => return new.size = replicas,
            Self::Recreate => {
                old.iter_mut().for_each(|set| set.size = 0);
                let has_old_pods = pods.iter().any(|(_, pod)| pod.revision < first + old.len());
                return new.size = if has_old_pods { 0 } else { replicas };
            }
            Self::RollingUpdate { max_surge, max_unavailable } => (max_surge, max_unavailable),
        };
        let surge = share(max_surge, replicas, true);
        // With neither allowed, nothing could move.
        let unavailable = share(max_unavailable, replicas, false).max(usize::from(surge == 0));
        let (least, old_size) = (replicas.saturating_sub(unavailable), old.iter().map(|set| set.size).sum());
        new.size = (replicas + surge).saturating_sub(old_size).max(new.size).min(replicas);

        let new_available = available[old.len()].min(new.size);
        let mut removable = (old_size + new_available).saturating_sub(least);
        // Old pods that are not available go first, since that costs nothing.
        for keeps_available in [true, false] {
            for (set, available) in old.iter_mut().zip(&available) {
                let cut = set.size.saturating_sub(if keeps_available { *available } else { 0 }).min(removable);
                (set.size, removable) = (set.size - cut, removable - cut);
            }
        }
    }
}
