//! The rules for a Provisioner.

use jiff::{SignedDuration, tz::TimeZone};
use mullion_model::{Window, names};

use super::{Faults, entry, syntax};
use crate::fault::Fault;
use crate::provisioner::{
    Budget, Headroom, KARPENTER_LABELS, LONGEST_NAME, Origin, Provisioner, ProvisionerSpec, karpenter_label,
};
use crate::scalar::{Amount, LONGEST_PERIOD, Period};

impl Provisioner {
    /// Everything that is wrong with the Provisioner, whatever its template.
    pub fn validate(&self) -> Vec<Fault> {
        let (mut faults, spec) = (Faults::default(), &self.spec);
        faults.check("metadata.name", syntax::object_name(self.metadata.name.as_deref(), LONGEST_NAME));
        faults.template_reference(spec);
        faults.within("spec.weight", spec.weight, 1, 100);
        faults.labels("spec.labels", &spec.labels);
        for key in spec.annotations.keys() {
            faults.check(entry("spec.annotations", key), syntax::qualified_name(&key.to_ascii_lowercase()));
        }
        faults.karpenter_labels(spec);
        faults.replicas(spec);
        faults.taints(spec);
        faults.requirements(spec);
        if let Some(kubelet) = &spec.kubelet_configuration {
            faults.kubelet(kubelet);
        }
        for (name, amount) in spec.limits.iter().flat_map(|limits| &limits.resources) {
            faults.resource("spec.limits.resources", name, amount);
        }
        faults.share("spec.limits.surge", &spec.limits.as_ref().and_then(|limits| limits.surge.clone()));
        faults.rooms("spec.headroom", &spec.headroom);
        if let Some(warm) = &spec.warm_pool {
            faults.rooms("spec.warmPool.spares", &warm.spares);
            faults.within("spec.warmPool.maxInstances", warm.max_instances, 0, 1000);
        }
        if let Some(batching) = &spec.batching {
            faults.period("spec.batching.idleDuration", &batching.idle_duration);
            faults.period("spec.batching.maxDuration", &batching.max_duration);
        }
        faults.disruption(spec);
        faults.0
    }
}

impl Faults {
    fn template_reference(&mut self, spec: &ProvisionerSpec) {
        match (&spec.provider, &spec.provider_ref, spec.origin) {
            (Some(_), _, Origin::Mullion) => {
                self.add("spec.provider", "is not supported: move it to a NodeTemplate, as `mullion convert` does");
            }
            (Some(_), ..) => self.add("spec.provider", "cannot be given together with providerRef"),
            (None, None, _) => self.add("spec.providerRef", "is required: it names the template of the nodes"),
            (None, Some(reference), _) => {
                self.unless(!reference.name.is_empty(), "spec.providerRef.name", "is required")
            }
        }
    }

    fn karpenter_labels(&mut self, spec: &ProvisionerSpec) {
        for (index, key) in spec.karpenter_labels.iter().enumerate() {
            let outcome = match karpenter_label(key, "", spec) {
                Some(value) => syntax::label_value(value),
                None => Err(format!("{key:?} is not one of {}", KARPENTER_LABELS.join(", "))),
            };
            self.check(format!("spec.karpenterLabels[{index}]"), outcome);
        }
    }

    fn replicas(&mut self, spec: &ProvisionerSpec) {
        self.within("spec.replicas", spec.replicas, 0, 5_000);
        for (field, is_set) in [
            ("weight", spec.weight.is_some()),
            ("headroom", !spec.headroom.is_empty()),
            ("warmPool", spec.warm_pool.is_some()),
            ("limits.surge", spec.limits.as_ref().is_some_and(|limits| limits.surge.is_some())),
            ("consolidation.enabled", spec.consolidates()),
            ("ttlSecondsAfterEmpty", spec.ttl_seconds_after_empty.is_some()),
        ] {
            let message = "cannot be given together with replicas, which fixes the number of nodes";
            self.unless(!is_set || spec.replicas.is_none(), format!("spec.{field}"), message);
        }
    }

    fn resource(&mut self, map: &str, name: &str, amount: &Amount) {
        let native = [names::CPU, names::MEMORY, names::PODS, names::EPHEMERAL_STORAGE];
        if native.contains(&name) || name.starts_with("hugepages-") || name.contains('/') {
            self.check(entry(map, name), syntax::qualified_name(name));
        } else {
            let native = native.join(", ");
            self.add(
                entry(map, name),
                format!("{name:?} is not a resource: use {native} or one such as nvidia.com/gpu"),
            );
        }
        self.amount(entry(map, name), amount);
    }

    fn rooms(&mut self, path: &str, rooms: &[Headroom]) {
        self.at_most(path, rooms, 50);
        rooms.iter().enumerate().for_each(|(index, room)| self.headroom(&format!("{path}[{index}]"), room));
    }

    fn headroom(&mut self, path: &str, headroom: &Headroom) {
        self.within(format!("{path}.pods"), Some(headroom.pods), 0, 10_000);
        for (name, amount) in &headroom.requests {
            self.resource(&format!("{path}.requests"), name, amount);
        }
        self.labels(&format!("{path}.nodeSelector"), &headroom.node_selector);
        self.schedule(path, &headroom.schedule, &headroom.duration, &headroom.time_zone);
    }

    fn disruption(&mut self, spec: &ProvisionerSpec) {
        let longest = i64::try_from(LONGEST_PERIOD.as_secs()).unwrap_or(i64::MAX);
        self.within("spec.ttlSecondsAfterEmpty", spec.ttl_seconds_after_empty, 0, longest);
        self.within("spec.ttlSecondsUntilExpired", spec.ttl_seconds_until_expired, 0, longest);
        if spec.consolidates() && spec.ttl_seconds_after_empty.is_some() {
            let message = "cannot be given together with consolidation.enabled, which removes empty nodes too";
            self.add("spec.ttlSecondsAfterEmpty", message);
        }
        if let Some(consolidation) = &spec.consolidation {
            self.within("spec.consolidation.minimumSavingPercent", consolidation.minimum_saving_percent, 0, 100);
            self.period("spec.consolidation.quietPeriod", &consolidation.quiet_period);
            self.period("spec.consolidation.paybackPeriod", &consolidation.payback_period);
            if let Some(Amount(text)) = consolidation.eviction_price.as_ref().filter(|it| it.dollars().is_none()) {
                self.add(
                    "spec.consolidation.evictionPrice",
                    format!("{text:?} is not a price in dollars such as 0.10"),
                );
            }
        }
        let budgets = spec.budgets.as_deref().unwrap_or_default();
        self.at_most("spec.budgets", budgets, 50);
        for (index, budget) in budgets.iter().enumerate() {
            self.budget(&format!("spec.budgets[{index}]"), budget);
        }
        self.period("spec.terminationGracePeriod", &spec.termination_grace_period);
        if let Some(reboot) = &spec.reboot {
            self.period("spec.reboot.timeout", &reboot.timeout);
        }
        if let Some(repair) = &spec.repair {
            self.period("spec.repair.notReadyFor", &repair.not_ready_for);
            self.share("spec.repair.maxUnhealthy", &repair.max_unhealthy);
        }
    }

    fn budget(&mut self, path: &str, budget: &Budget) {
        self.share(format!("{path}.nodes"), &budget.nodes);
        self.schedule(path, &budget.schedule, &budget.duration, &budget.time_zone);
    }

    fn schedule(&mut self, path: &str, schedule: &Option<String>, duration: &Option<Period>, zone: &Option<String>) {
        self.period(format!("{path}.duration"), duration);
        match zone {
            Some(zone) if TimeZone::get(zone).is_err() => {
                self.add(format!("{path}.timeZone"), format!("{zone:?} is not a time zone such as Europe/Berlin"));
            }
            Some(_) => self.unless(schedule.is_some(), format!("{path}.timeZone"), "needs a schedule"),
            None => {}
        }
        match (schedule, duration) {
            (Some(schedule), Some(_)) => {
                let window = Window::new(schedule, SignedDuration::ZERO);
                self.check(format!("{path}.schedule"), window.map(drop).map_err(|error| error.to_string()));
            }
            (Some(_), None) => self.add(format!("{path}.schedule"), "needs a duration"),
            (None, Some(_)) => self.add(format!("{path}.duration"), "needs a schedule"),
            (None, None) => {}
        }
    }
}
