//! Whether kube-scheduler would let a pod onto a host at this moment. Every placement passes through here.

use smallvec::SmallVec;

use super::{Cluster, addresses_taken};
use crate::index::{Mask, Rule, Rules, Test};

/// A class's rules with the cluster-wide figures worked out. It holds until the cluster changes.
pub(crate) struct Gate<'c, 'i, 'a> {
    cluster: &'c Cluster<'i, 'a>,
    rules: &'c Rules,
    /// For each wide rule, the count in the emptiest domain.
    floors: SmallVec<[i32; 4]>,
}

impl<'i, 'a> Cluster<'i, 'a> {
    pub fn gate<'c>(&'c self, rules: &'c Rules) -> Gate<'c, 'i, 'a> {
        Gate { cluster: self, rules, floors: rules.wide.iter().map(|rule| self.floor(rule, rules.class)).collect() }
    }

    /// A spread's domains are those that have an eligible node, and those where one could be launched for the pod.
    fn floor(&self, rule: &Rule, class: usize) -> i32 {
        let (Test::Spread { min_domains, .. }, Some(scope)) = (rule.test, self.index.counters.list[rule.counter].scope)
        else {
            return 0;
        };
        let index = self.index;
        let can_launch = |offers: &Mask| {
            self.attainable.id == index.usable.id
                || index.cheapest(&index.targets.and(offers, &self.attainable), &index.classes[class].need).is_some()
        };
        let (mut domains, mut floor) = (0, i32::MAX);
        for (domain, nodes) in self.tally.nodes(scope).iter().enumerate() {
            let pods = self.tally.pods(rule.counter, domain);
            if *nodes > 0 || pods > 0 || rule.reach.iter().any(|(it, offers)| *it == domain && can_launch(offers)) {
                (domains, floor) = (domains + 1, floor.min(pods));
            }
        }
        if domains < min_domains.max(1) { 0 } else { floor }
    }

    /// Whether a host suits a pod and has room for it. Once it has not, only a rising floor can change that.
    pub fn has_room(&self, rules: &Rules, id: usize) -> bool {
        self.has_room_under(rules, id, |rule| self.node_floor(rule))
            && self.has_address(rules, id)
            && self.keeps_choice(rules, id)
    }

    /// The same with these floors for its spreads over hostnames, and whatever its subnet and `minValues` say.
    pub fn has_room_under(&self, rules: &Rules, id: usize, floor: impl Fn(&Rule) -> i32) -> bool {
        let (host, class) = (&self.hosts[id], &self.index.classes[rules.class]);
        host.open
            && class.need_beside(|claim| self.is_attached(id, claim)).fits_in(&host.room)
            && rules.mask.contains(host.target)
            && rules.local.iter().all(|rule| rule.test == Test::Near || self.passes(rule, Some(id), floor(rule)))
    }

    /// Whether the subnet of a planned or booting host has what one more pod takes.
    fn has_address(&self, rules: &Rules, id: usize) -> bool {
        let host = &self.hosts[id];
        let Some(subnet) = host.subnet.filter(|_| !self.index.classes[rules.class].spec.host_network) else {
            return true;
        };
        let prefixes = self.index.targets.takes_prefixes(host.target);
        let more = addresses_taken(host.addressed + 1, prefixes) - addresses_taken(host.addressed, prefixes);
        more <= self.ledger.free_addresses(subnet).max(0)
    }

    /// Whether a pod with this rule would be the first of a group that wants to be together, and so may go anywhere.
    pub fn begins_group(&self, rule: &Rule) -> bool {
        rule.test == Test::Near && rule.own && self.tally.total(rule.counter) == 0
    }

    fn passes(&self, rule: &Rule, domain: Option<usize>, floor: i32) -> bool {
        let Some(domain) = domain else { return rule.test == Test::Apart };
        let pods = self.tally.pods(rule.counter, domain) - rule.except.map_or(0, |it| self.tally.pods(it, domain));
        match rule.test {
            Test::Apart => pods == 0,
            Test::AtMost(most) => i64::from(pods + i32::from(rule.own)) <= most.into(),
            Test::Near => pods > 0 || self.begins_group(rule),
            Test::Spread { max_skew, .. } => i64::from(pods + i32::from(rule.own) - floor) <= max_skew.into(),
        }
    }
}

impl Gate<'_, '_, '_> {
    /// The rules on wider domains than the node that this target breaks.
    pub fn broken_on(&self, target: usize) -> impl Iterator<Item = &Rule> {
        let counters = &self.cluster.index.counters.list;
        let broken = self.rules.wide.iter().zip(&self.floors).filter(move |(rule, floor)| {
            let domain = counters[rule.counter].column.as_ref().and_then(|column| column.domain(target));
            !self.cluster.passes(rule, domain, **floor)
        });
        broken.map(|(rule, _)| rule)
    }

    pub fn allows_domains(&self, target: usize) -> bool {
        self.broken_on(target).next().is_none()
    }

    /// The rules that more pods elsewhere, or on this host, may yet satisfy.
    pub fn allows_company(&self, host: usize) -> bool {
        self.allows_domains(self.cluster.hosts[host].target) && self.has_companions(host)
    }

    /// Whether the host runs the pods that this one must share a node with.
    pub fn has_companions(&self, host: usize) -> bool {
        self.rules.local.iter().all(|rule| rule.test != Test::Near || self.cluster.passes(rule, Some(host), 0))
    }

    /// The rules that the other pods of the host break.
    pub fn broken_by_housemates(&self, host: usize) -> impl Iterator<Item = &Rule> {
        self.rules
            .local
            .iter()
            .filter(move |rule| !self.cluster.passes(rule, Some(host), self.cluster.node_floor(rule)))
    }

    /// Every rule on other pods, whatever the host's size.
    pub fn allows_neighbours(&self, host: usize) -> bool {
        self.broken_by_housemates(host).next().is_none() && self.allows_domains(self.cluster.hosts[host].target)
    }

    pub fn admits(&self, host: usize) -> bool {
        self.cluster.has_room(self.rules, host) && self.allows_company(host)
    }
}
