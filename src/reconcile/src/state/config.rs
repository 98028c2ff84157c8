//! The two ConfigMaps in `kube-system` that decide whether nodes can join and Windows pods get addresses.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::ConfigMap;
use mullion_api::lower::WindowsNetworking;

use super::store::Store;
use crate::account::ClusterConfig;
use crate::event::{ConfigMapName, WatchEvent};

#[derive(Default)]
pub(crate) struct Config {
    /// `amazon-vpc-cni`.
    cni: WatchedMap,
    /// `aws-auth`.
    auth: WatchedMap,
}

/// One ConfigMap, which may be missing or out of the controller's reach.
#[derive(Default)]
pub(crate) struct WatchedMap {
    store: Store<BTreeMap<String, String>>,
    listed: bool,
    forbidden: bool,
}

impl WatchedMap {
    pub(crate) fn apply(&mut self, event: WatchEvent<ConfigMap>) {
        self.store.apply(event, |parsed| parsed.0.ok().and_then(|map| map.data).unwrap_or_default());
        self.listed |= self.store.is_synced();
    }

    /// Notes that the controller may not read it, which must block nothing. Says whether it was not known before.
    pub(crate) fn forbid(&mut self) -> bool {
        !std::mem::replace(&mut self.forbidden, true)
    }

    /// The value of a key: empty if it is absent, `None` if that is not known.
    fn get(&self, key: &str) -> Option<&str> {
        self.listed.then(|| self.store.values().find_map(|data| data.get(key)).map_or("", String::as_str))
    }
}

impl Config {
    pub(super) fn map(&mut self, name: ConfigMapName) -> &mut WatchedMap {
        match name {
            ConfigMapName::Cni => &mut self.cni,
            ConfigMapName::Auth => &mut self.auth,
        }
    }

    pub(crate) fn is_synced(&self) -> bool {
        [&self.cni, &self.auth].iter().all(|map| map.listed || map.forbidden)
    }

    fn windows_networking(&self) -> Option<WindowsNetworking> {
        self.cni.listed.then(|| WindowsNetworking::read(|key| self.cni.get(key)))
    }

    pub(crate) fn windows_ipam(&self) -> Option<bool> {
        self.windows_networking().map(|networking| networking.ipam)
    }

    pub(crate) fn prefix_delegation(&self) -> bool {
        self.windows_networking().is_some_and(|networking| networking.prefix_delegation)
    }

    /// What a template's checks depend on.
    pub(crate) fn for_checks(&self) -> ClusterConfig {
        let aws_auth_map_roles = self.auth.get("mapRoles").map(str::to_owned);
        ClusterConfig { windows_ipam: self.windows_ipam(), aws_auth_map_roles }
    }
}
