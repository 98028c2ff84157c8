//! A class's rules, with some of its preferences given up.

use std::rc::Rc;

use mullion_model::{Operator, Os, PreferencePolicy, Requirement, names};

use super::{
    Index,
    classes::Class,
    counters::{Check, Softness, Test},
    preferences::{Level, Preference},
    targets::{Column, Mask},
};

/// A [`Check`] with what evaluating it needs.
pub(crate) struct Rule {
    pub counter: usize,
    pub except: Option<usize>,
    pub test: Test,
    /// Whether the counter counts the pod itself.
    pub own: bool,
    /// For a spread, the domains in which the pools offer a node for the pod, with those offers.
    pub reach: Vec<(usize, Mask)>,
}

impl Rule {
    /// The most counted pods that a domain may have with the newcomer, if the emptiest has none.
    pub fn cap(&self) -> Option<u32> {
        match self.test {
            Test::Apart => Some(self.own.into()),
            Test::Spread { max_skew: most, .. } | Test::AtMost(most) => Some(most),
            Test::Near => None,
        }
    }
}

pub(crate) struct Rules {
    pub class: usize,
    pub level: Level,
    pub has_preferences: bool,
    /// Whether one of those could lead to a node that is [extravagant](Index::is_extravagant).
    pub is_choosy: bool,
    /// The targets that meet the pod's requirements, other pods and resources apart.
    pub required: Mask,
    /// Those of them that meet its preferences too.
    pub mask: Mask,
    /// Rules on the pods of the same node.
    pub local: Vec<Rule>,
    /// Rules on the pods of wider domains.
    pub wide: Vec<Rule>,
    /// The labels whose value on the pod's node matters, to the pod or to others.
    pub columns: Vec<Rc<Column>>,
    /// The counters that count it in wider domains than the node.
    pub wide_marks: Vec<usize>,
    /// Sets of targets that its node may not leave: where spreads count it, and where DaemonSets that it minds run.
    pub bounds: Vec<Mask>,
}

impl Rules {
    /// Whether the pod must share its node with some other pod.
    pub fn wants_companion(&self) -> bool {
        self.local.iter().any(|rule| rule.test == Test::Near)
    }

    /// How many of so many pods could share a node, however large.
    pub fn together(&self, pods: usize) -> u32 {
        let most = |rule: &Rule| match rule.reach.len() {
            0 => rule.cap(),
            domains => Some(pods.div_ceil(domains) as u32),
        };
        self.local.iter().chain(&self.wide).filter(|rule| rule.own).filter_map(most).fold(pods as u32, u32::min)
    }
}

impl<'a> Index<'a> {
    /// Why a class can go nowhere, whatever the pools offer.
    pub fn problem(&self, class: &Class<'a>) -> Option<&str> {
        let volumes = self.volumes[class.traits.volumes].problem.as_deref();
        class.spec.unsupported.as_deref().or(os_problem(class)).or(volumes)
    }

    /// The targets that can reach the class's volumes.
    pub fn reaching_volumes(&self, class: &Class) -> Mask {
        let (targets, terms) = (&self.targets, &self.volumes[class.traits.volumes].terms);
        terms.iter().fold(targets.everything(), |mask, terms| targets.and(&mask, &targets.meeting_any(terms)))
    }

    /// The targets that can start the class's image, if its tag tells and the pods do not work elsewhere regardless.
    pub fn starting_image(&self, class: &Class) -> Option<Mask> {
        let builds =
            class.spec.image_builds.filter(|builds| class.traits.build.is_some_and(|it| builds.contains(&it)))?;
        let builds = Operator::In(builds.iter().map(|build| (*build).to_owned()).collect());
        // A custom image need not state its build.
        let [suited, unknown] = [builds, Operator::DoesNotExist]
            .map(|it| self.targets.meeting(&Requirement::new(names::WINDOWS_BUILD, it)));
        Some(self.targets.or(&suited, &unknown))
    }

    /// The targets that meet the class's own required node rules.
    fn required(&self, class: &Class<'a>) -> Mask {
        let (targets, spec) = (&self.targets, class.spec);
        if self.problem(class).is_some() {
            return targets.without(&targets.everything(), &targets.everything());
        }
        let own_pool = class.traits.headroom_of.map(|name| {
            let pools = &targets.offers.pools;
            let owners = (0..pools.len()).map(Some).chain(targets.node_pools.iter().copied()).enumerate();
            targets.owned_by(owners.filter(|(_, pool)| pool.is_some_and(|it| pools[it].name == name)).map(|it| it.0))
        });
        let rules = [
            targets.tolerated_by(&spec.tolerations, false),
            targets.running(spec.planned_os()),
            self.reaching_volumes(class),
        ];
        let image = self.starting_image(class);
        rules
            .iter()
            .chain(&own_pool)
            .chain(&image)
            .fold(targets.selected_by(spec), |mask, rule| targets.and(&mask, rule))
    }

    /// Narrows a mask to the targets on which a check could pass.
    pub fn passable(&self, mask: Mask, check: &Check) -> Mask {
        match (&self.counters.list[check.counter].column, check.test) {
            (Some(_), Test::Apart) | (None, Test::Near | Test::Spread { .. } | Test::AtMost(_)) => mask,
            (Some(column), _) => self.targets.and(&mask, &self.targets.labelled(&column.key)),
            (None, Test::Apart) => self.daemons_counted_by(check.counter, check.except).fold(mask, |mask, lands_on| {
                self.targets.without(&mask, &self.targets.and(lands_on, &self.rooms.viable))
            }),
        }
    }

    /// The rules of a class that has given up some of its preferences.
    pub fn rules(&self, class: usize, level: Level) -> Rc<Rules> {
        self.rules.get((class, level), || Rc::new(self.compile(class, level)))
    }

    /// The rules of a class that has given up all its preferences.
    pub fn required_rules(&self, class: usize) -> Rc<Rules> {
        let rules = self.rules(class, Level::default());
        if rules.has_preferences { self.rules(class, Level::REQUIRED) } else { rules }
    }

    fn compile(&self, id: usize, level: Level) -> Rules {
        let class = &self.classes[id];
        let mut checks: Vec<Check> = class.checks.iter().filter(|check| check.soft.is_none()).copied().collect();
        let required = checks.iter().fold(self.required(class), |mask, check| self.passable(mask, check));
        let kept = self.preferences(id, &required, level);
        let offers = |mask: &Mask, softness: Option<Softness>, pods: u32| {
            let is_capped = softness.is_some_and(Softness::is_capped);
            self.cheapest(mask, &class.need)
                .is_some_and(|it| !is_capped || !self.is_extravagant(id, &required, it, pods))
        };

        // A preference that no node could meet is passed over, so that it does not take the lighter ones with it.
        let (mut mask, mut is_choosy) = (required.clone(), false);
        for (softness, preference) in kept.iter().rev() {
            let narrowed = match preference {
                Preference::Within(preferred) => self.targets.and(&mask, preferred),
                Preference::Check(check) => self.passable(mask.clone(), check),
            };
            let has_node = || narrowed.iter().any(|target| self.targets.node(target).is_some());
            if narrowed.id == mask.id || offers(&narrowed, Some(*softness), class.size) || has_node() {
                (mask, is_choosy) = (narrowed, is_choosy || softness.is_capped());
                if let Preference::Check(check) = preference {
                    checks.push(*check);
                }
            }
        }

        let column = |counter: usize| self.counters.list[counter].column.as_ref();
        let rule = |check: &Check| {
            let spread_over = column(check.counter).filter(|_| matches!(check.test, Test::Spread { .. }));
            let reach = spread_over.map(|column| {
                let parts = self.split(&required, column);
                let offered =
                    parts.iter().filter(|(_, part)| offers(part, check.soft, class.size.div_ceil(parts.len() as u32)));
                offered.filter_map(|(domain, part)| Some(((*domain)?, part.clone()))).collect()
            });
            Rule {
                counter: check.counter,
                test: check.test,
                except: check.except,
                own: class.is_counted(check.counter, check.except),
                reach: reach.unwrap_or_default(),
            }
        };
        let (wide, local) = checks.iter().map(rule).partition(|rule| column(rule.counter).is_some());
        // A domain that only a preference cares about is not worth fixing once the policy has set that aside.
        let matters = |counter: &usize| match level.policy {
            _ if !self.counters.list[*counter].is_for_preferences => true,
            PreferencePolicy::Ignore => false,
            PreferencePolicy::Limited => class.checks.iter().all(|check| check.counter != *counter),
            _ => true,
        };
        let counters = checks.iter().map(|check| check.counter).chain(class.marks.iter().copied().filter(matters));
        let mut columns: Vec<_> = counters.filter_map(column).cloned().collect();
        columns.sort_by(|a, b| a.key.cmp(&b.key));
        columns.dedup_by_key(|column| column.id);
        let scopes = class.marks.iter().copied().filter(matters).filter_map(|it| self.counters.list[it].scope);
        let daemons = checks
            .iter()
            .filter(|it| column(it.counter).is_none())
            .flat_map(|it| self.daemons_counted_by(it.counter, it.except));
        let bounds = scopes.map(|scope| &self.counters.scopes[scope].eligible).chain(daemons).cloned().collect();
        Rules {
            bounds,
            class: id,
            level,
            has_preferences: !kept.is_empty(),
            is_choosy,
            required,
            mask,
            local,
            wide,
            columns,
            wide_marks: class.marks.iter().copied().filter(matters).filter(|it| column(*it).is_some()).collect(),
        }
    }
}

/// kube-scheduler ignores `spec.os`, so a pod that its selectors send elsewhere would be bound and then refused.
pub(crate) fn os_problem(class: &Class) -> Option<&'static str> {
    match (class.spec.os?, class.spec.planned_os()) {
        (Os::Windows, Os::Linux) => Some(
            "it names Windows only in spec.os, which kube-scheduler ignores: add the nodeSelector kubernetes.io/os: windows",
        ),
        (Os::Linux, Os::Windows) => Some("its spec.os is linux, but its nodeSelector or affinity rules Linux out"),
        _ => None,
    }
}
