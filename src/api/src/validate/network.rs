//! The rules for a template's placement group and network interfaces.

use std::collections::BTreeSet;

use super::Faults;
use crate::template::{ConnectionTracking, NetworkInterface, NodeTemplateSpec, PlacementGroupSelector};

impl Faults {
    pub(super) fn network(&mut self, spec: &NodeTemplateSpec) {
        if let Some(PlacementGroupSelector { name, id }) = &spec.placement_group_selector {
            let has_one = name.is_some() != id.is_some() && name.as_deref() != Some("");
            self.unless(has_one, "spec.placementGroupSelector", "needs exactly one of name and id");
            let is_id = |id: &str| {
                id.strip_prefix("pg-").is_some_and(|it| {
                    (1..=32).contains(&it.len()) && it.bytes().all(|byte| byte.is_ascii_alphanumeric())
                })
            };
            self.unless(
                id.as_deref().is_none_or(is_id),
                "spec.placementGroupSelector.id",
                "must be an id such as pg-0a1b",
            );
        }
        self.within("spec.ipPrefixCount", spec.ip_prefix_count, 0, i64::MAX);
        if let Some(timeouts) = spec.connection_tracking {
            self.unless(timeouts != ConnectionTracking::default(), "spec.connectionTracking", "needs a timeout");
            self.within("spec.connectionTracking.tcpEstablishedTimeout", timeouts.tcp_established_timeout, 60, 432_000);
            self.within("spec.connectionTracking.udpStreamTimeout", timeouts.udp_stream_timeout, 60, 180);
            self.within("spec.connectionTracking.udpTimeout", timeouts.udp_timeout, 30, 60);
        }
        self.interfaces(spec);
    }

    fn interfaces(&mut self, spec: &NodeTemplateSpec) {
        let (list, interfaces) = ("spec.networkInterfaces", &spec.network_interfaces);
        self.at_most(list, interfaces, 150);
        let has_primary = interfaces.is_empty() || interfaces.contains(&NetworkInterface::default());
        self.unless(has_primary, list, "needs one of the type `interface` with networkCardIndex 0 and deviceIndex 0");
        let is_public = spec.associate_public_ip_address == Some(true);
        let message = "cannot be true: EC2 gives no public address to an instance with several networkInterfaces";
        self.unless(!is_public || interfaces.len() <= 1, "spec.associatePublicIPAddress", message);
        let (mut places, mut efa_cards) = (BTreeSet::new(), BTreeSet::new());
        for (index, interface) in interfaces.iter().enumerate() {
            let (path, card) = (format!("{list}[{index}]"), interface.network_card_index);
            self.within(format!("{path}.networkCardIndex"), Some(card), 0, i64::MAX);
            self.within(format!("{path}.deviceIndex"), Some(interface.device_index), 0, i64::MAX);
            self.unless(places.insert((card, interface.device_index)), &path, "has the card and device of another");
            if interface.is_efa_only() {
                self.unless(efa_cards.insert(card), &path, "is the second `efa-only` interface on its card");
                self.unless(!spec.is_windows(), format!("{path}.interfaceType"), "`efa-only` is for Linux nodes");
            }
        }
    }
}
