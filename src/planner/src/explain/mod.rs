//! Why a pod gets no place: for each pool, the first rule that leaves it no offer, with the nearest miss.

mod fit;
mod labels;
mod words;

use mullion_model::{Effect, Pool, UnplacedReason as Reason};

use crate::{
    cluster::{Cluster, Order},
    index::{Class, Counted, Index, Mask, Rule, Test, os_problem},
    interner::Memo,
    vector::Vector,
};

/// One thing that blocks a pod.
pub(crate) type Obstacle = (Reason, String);

/// The outcomes of the slow steps, which many classes share. They hold until the cluster changes.
#[derive(Default)]
pub(crate) struct Steps {
    /// By the offers before the step, and what the pod needs.
    resources: Memo<(usize, Vector), Result<Mask, Obstacle>>,
    /// By the offers before the step, and whether the pod is on the host network.
    capacity: Memo<(usize, bool), Result<Mask, Obstacle>>,
}

/// What blocks a class, as the cluster stands when everything else has been placed.
pub(crate) fn explain(cluster: &Cluster, class: usize, steps: &Steps) -> Obstacle {
    let (index, entry) = (cluster.index, &cluster.index.classes[class]);
    if let Some(problem) = index.problem(entry) {
        let reason = match (&entry.spec.unsupported, os_problem(entry)) {
            (Some(_), _) => Reason::Unsupported,
            (_, Some(_)) => Reason::OsMismatch,
            _ => Reason::VolumeUnavailable,
        };
        return (reason, problem.to_owned());
    }
    let pools = index.targets.offers.pools.iter().enumerate();
    let pools = pools.filter(|(_, pool)| entry.traits.headroom_of.is_none_or(|name| name == pool.name));
    let obstacle = |(id, pool): (usize, &&Pool)| {
        let funnel = Funnel { cluster, index, class: entry, pool, left: index.offers_of(id) };
        let (reason, text) = funnel.run(class, steps).err().unwrap_or_else(|| {
            (Reason::TopologyConflict, "no node that it could launch meets all its rules on other pods at once".into())
        });
        (reason, format!("{}: {text}", pool.name))
    };
    let mut obstacles: Vec<Obstacle> = pools.map(obstacle).collect();
    obstacles.sort_by_key(|(reason, _)| std::cmp::Reverse(*reason));
    let Some(&(nearest, _)) = obstacles.first() else {
        return (Reason::NoProvisioner, "there is no Provisioner, and no existing node can take it".into());
    };
    // Otherwise a pod that is meant for somebody else's nodes would seem to have a wrong selector.
    let existing = (nearest <= Reason::TaintNotTolerated).then(|| full_node(cluster, class)).flatten();
    (nearest, obstacles.into_iter().map(|(_, text)| text).chain(existing).collect::<Vec<_>>().join(". "))
}

/// Names an existing node that would suit the class if it had room.
fn full_node(cluster: &Cluster, class: usize) -> Option<String> {
    let (index, rules) = (cluster.index, cluster.index.required_rules(class));
    let need = &index.classes[class].need;
    let mut hosts = cluster.hosts.iter().zip(&index.targets.nodes);
    let (host, node) = hosts.find(|(host, _)| host.open && rules.mask.contains(host.target))?;
    let (_, short) = index.axes.resources.iter().enumerate().find(|(axis, _)| need[*axis] > host.room[*axis].max(0))?;
    Some(format!("Node {} suits the pod, but has too little {short} free", node.name))
}

/// The offers of one pool that have passed every test so far.
struct Funnel<'f, 'i, 'a> {
    cluster: &'f Cluster<'i, 'a>,
    index: &'i Index<'a>,
    class: &'i Class<'a>,
    pool: &'f Pool,
    left: Mask,
}

impl Funnel<'_, '_, '_> {
    fn run(mut self, class: usize, steps: &Steps) -> Result<(), Obstacle> {
        let (cluster, index, spec) = (self.cluster, self.index, self.class.spec);
        self.operating_system()?;
        let taint =
            self.pool.taints.iter().find(|it| it.effect != Effect::PreferNoSchedule && it.repels(&spec.tolerations));
        let tolerates = taint
            .map_or(Ok(()), |taint| Err((Reason::TaintNotTolerated, format!("does not tolerate the taint {taint}"))));
        // A pool that is not ready may have no offers to match, and that is then not the pod's fault.
        let is_ready = self
            .pool
            .not_ready
            .as_ref()
            .map_or(Ok(()), |why| Err((Reason::ProvisionerNotReady, format!("is not ready: {why}"))));
        if self.offers().next().is_none() {
            return tolerates.and(is_ready).and(Err(self.nothing_offered()));
        }
        self.node_rules()?;
        tolerates.and(is_ready)?;
        self.volumes()?;

        let rules = index.required_rules(class);
        for rule in rules.local.iter().filter(|rule| rule.test == Test::Apart) {
            self.apart_from_daemons(rule)?;
        }
        let key = (self.left.id, self.class.need.clone());
        self.left = steps.resources.get(key, || self.resources().map(|()| self.left.clone()))?;
        self.narrow(Reason::TopologyConflict, &rules.mask, |this| {
            let key = rules.columns.iter().find(|column| this.offers().all(|offer| column.domain(offer).is_none()));
            format!("its nodes lack the topology label {}", key.map_or("of one of its rules", |column| &column.key))
        })?;
        let gate = cluster.gate(&rules);
        let parts = rules.columns.iter().fold(vec![self.left.clone()], |parts, column| {
            parts.iter().flat_map(|part| index.split(part, column).to_vec()).map(|(_, part)| part).collect()
        });
        let closed = parts.iter().filter(|part| part.iter().next().is_some_and(|offer| !gate.allows_domains(offer)));
        self.narrow(
            Reason::TopologyConflict,
            &closed.fold(self.left.clone(), |open, part| index.targets.without(&open, part)),
            |this| {
                this.offers()
                    .find_map(|offer| gate.broken_on(offer).next())
                    .map(|rule| this.describe(rule))
                    .unwrap_or_default()
            },
        )?;
        for rule in rules.local.iter().filter(|rule| rule.test == Test::Near) {
            let is_first = rule.own && cluster.tally.total(rule.counter) == 0;
            let has_daemon =
                |offer| index.daemons_counted_by(rule.counter, None).any(|lands_on| lands_on.contains(offer));
            self.keep(Reason::TopologyConflict, |offer| is_first || has_daemon(offer), |this| this.describe(rule))?;
        }
        let suitable = self.left.id;
        let key = (suitable, spec.host_network);
        self.left = steps.capacity.get(key, || self.capacity().map(|()| self.left.clone()))?;
        let now = if self.left.id == suitable { "" } else { " and that limits and capacity allow now" };

        let order = Order { mask: self.left.clone(), need: self.class.need.clone(), addressed: 0 };
        match self.offers().next().and_then(|offer| cluster.lacking_choice(&order, offer)) {
            Some((key, found)) => {
                let wanted = self.pool.min_values.get(key).copied().unwrap_or_default();
                Err((
                    Reason::MinValuesNotMet,
                    format!(
                        "minValues asks for {wanted} values of {key}; the nodes that suit the pod{now} have {found} \
                         (minValuesPolicy: BestEffort would launch one anyway)"
                    ),
                ))
            }
            None => Ok(()),
        }
    }

    fn offers(&self) -> impl Iterator<Item = usize> + '_ {
        self.index.targets.offers_in(&self.left)
    }

    /// Keeps the offers that pass, or says why none does.
    fn keep(
        &mut self,
        reason: Reason,
        passes: impl Fn(usize) -> bool,
        why: impl FnOnce(&Self) -> String,
    ) -> Result<(), Obstacle> {
        let passing = self.index.targets.filter(&self.left, passes);
        self.narrow(reason, &passing, why)
    }

    fn narrow(&mut self, reason: Reason, mask: &Mask, why: impl FnOnce(&Self) -> String) -> Result<(), Obstacle> {
        if !self.left.intersects(mask) {
            return Err((reason, why(self)));
        }
        self.left = self.index.targets.and(&self.left, mask);
        Ok(())
    }

    fn apart_from_daemons(&mut self, rule: &Rule) -> Result<(), Obstacle> {
        let index = self.index;
        let port = match index.counters.list[rule.counter].counted {
            Counted::PortInUse(port, _) | Counted::PortEverywhere(port, _) => Some(port),
            Counted::PortOn(port) => Some(port.port),
            _ => None,
        };
        for daemon in
            index.daemons.iter().filter(|daemon| index.class_of(daemon.member).is_counted(rule.counter, rule.except))
        {
            let name = daemon.pod.owner.as_deref().unwrap_or_default();
            let (reason, why) = match port {
                Some(port) => {
                    (Reason::HostPortConflict, format!("needs host port {port}, which {name} holds on every node"))
                }
                None => {
                    (Reason::TopologyConflict, format!("anti-affinity keeps it from {name}, which runs on every node"))
                }
            };
            self.keep(reason, |offer| !daemon.lands_on.contains(offer), |_| why)?;
        }
        Ok(())
    }

    fn describe(&self, rule: &Rule) -> String {
        let counter = &self.index.counters.list[rule.counter];
        let key = counter.column.as_ref().map_or(mullion_model::names::HOSTNAME, |column| &column.key);
        match (rule.test, counter.counted) {
            (Test::Spread { max_skew, .. }, _) => {
                format!(
                    "one more pod where it can launch would break its topology spread over {key} (maxSkew {max_skew})"
                )
            }
            (_, Counted::Sharing(claim)) => {
                format!("it cannot join the pods with which it shares the volume claim {claim}")
            }
            (Test::Near, _) if self.cluster.tally.total(rule.counter) == 0 => {
                format!("its pod affinity over {key} matches no pod")
            }
            (Test::Near, _) => format!("its pod affinity over {key} matches only pods that it cannot join"),
            (Test::Apart, Counted::Repelling(_) | Counted::RepellingOthers(..)) => {
                format!("the anti-affinity of other pods keeps it out of every {key} where it can launch")
            }
            (Test::Apart | Test::AtMost(_), _) => {
                format!("its pod anti-affinity finds a matching pod in every {key} where it can launch")
            }
        }
    }
}
