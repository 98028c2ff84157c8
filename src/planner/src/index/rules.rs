//! A class's rules, with some of its preferences given up.

use std::rc::Rc;

use mullion_model::{Operator, Os, Requirement, names};

use super::{
    Index,
    classes::Class,
    counters::{Check, Softness, Test},
    targets::{Column, Mask},
};

/// A [`Check`] with what evaluating it needs.
pub(crate) struct Rule {
    pub counter: usize,
    pub test: Test,
    /// Whether the counter counts the pod itself.
    pub own: bool,
    /// For a spread, the domains in which the pools offer a node for the pod, with those offers.
    pub reach: Vec<(usize, Mask)>,
}

pub(crate) struct Rules {
    pub class: usize,
    /// How many preferences have been given up in their order, plus the [`waiver`] of each that was out of turn.
    pub level: usize,
    pub has_preferences: bool,
    /// The targets that suit the pod, other pods and resources apart.
    pub mask: Mask,
    /// Rules on the pods of the same node.
    pub local: Vec<Rule>,
    /// Rules on the pods of wider domains.
    pub wide: Vec<Rule>,
    /// The labels whose value on the pod's node matters, to the pod or to others.
    pub columns: Vec<Rc<Column>>,
}

impl Rules {
    /// Whether the pod must share its node with some other pod.
    pub fn wants_companion(&self) -> bool {
        self.local.iter().any(|rule| rule.test == Test::Near)
    }
}

const FIRST_WAIVER: usize = 1 << 16;

/// The bit of a level that gives up a class's preference about this counter. It is 0 if there is no such preference.
pub(crate) fn waiver(class: &Class, counter: usize) -> usize {
    let position = class.checks.iter().filter(|check| check.soft.is_some()).position(|check| check.counter == counter);
    position.and_then(|position| FIRST_WAIVER.checked_shl(position.try_into().ok()?)).unwrap_or(0)
}

enum Preference {
    Check(Check),
    Within(Mask),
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
            targets.mask(|target| targets.pool(target).is_some_and(|pool| targets.offers.pools[pool].name == name))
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
            (Some(_), Test::Apart) | (None, Test::Near | Test::Spread { .. }) => mask,
            (Some(column), _) => self.targets.and(&mask, &self.targets.labelled(&column.key)),
            (None, Test::Apart) => self.daemons_counted_by(check.counter).fold(mask, |mask, lands_on| {
                self.targets.without(&mask, &self.targets.and(lands_on, &self.rooms.viable))
            }),
        }
    }

    /// The class's preferences, the first to be given up first.
    fn preferences(&self, class: &Class<'a>, required: &Mask) -> Vec<Preference> {
        let (targets, spec) = (&self.targets, class.spec);
        let nodes = spec
            .preferences
            .iter()
            .map(|it| (Softness::NodeAffinity(it.weight), targets.meeting_all(&it.requirements)));
        let build = class.traits.build.map(|build| targets.meeting(&Requirement::equals(names::WINDOWS_BUILD, build)));
        let masks = nodes
            .chain([(Softness::Taint, targets.tolerated_by(&spec.tolerations, true))])
            .chain(build.map(|mask| (Softness::WindowsBuild, mask)))
            .filter(|(_, mask)| targets.and(required, mask).id != required.id)
            .map(|(softness, mask)| (softness, Preference::Within(mask)));
        let checks = class.checks.iter().filter_map(|check| Some((check.soft?, Preference::Check(*check))));
        let mut preferences: Vec<_> = masks.chain(checks).collect();
        preferences.sort_by_key(|(softness, _)| *softness);
        preferences.into_iter().map(|(_, preference)| preference).collect()
    }

    /// The rules of a class that has given up its first `level` preferences.
    pub fn rules(&self, class: usize, level: usize) -> Rc<Rules> {
        self.rules.get((class, level), || Rc::new(self.compile(class, level)))
    }

    /// The rules of a class that has given up all its preferences.
    pub fn required_rules(&self, class: usize) -> Rc<Rules> {
        let rules = self.rules(class, 0);
        if rules.has_preferences { self.rules(class, usize::MAX) } else { rules }
    }

    fn compile(&self, id: usize, level: usize) -> Rules {
        let class = &self.classes[id];
        let mut checks: Vec<Check> = class.checks.iter().filter(|check| check.soft.is_none()).copied().collect();
        let required = checks.iter().fold(self.required(class), |mask, check| self.passable(mask, check));
        let mut kept = self.preferences(class, &required);
        let is_waived = |check: &Check| level & waiver(class, check.counter) != 0;
        kept.retain(|preference| !matches!(preference, Preference::Check(check) if is_waived(check)));
        kept.drain(..kept.len().min(level % FIRST_WAIVER));

        // A preference that no node could meet is passed over, so that it does not take the lighter ones with it.
        let mut mask = required.clone();
        for preference in kept.iter().rev() {
            let narrowed = match preference {
                Preference::Within(preferred) => self.targets.and(&mask, preferred),
                Preference::Check(check) => self.passable(mask.clone(), check),
            };
            let has_node = || narrowed.iter().any(|target| self.targets.node(target).is_some());
            if narrowed.id == mask.id || self.cheapest(&narrowed, &class.need).is_some() || has_node() {
                mask = narrowed;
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
                let offered = parts.iter().filter(|(_, part)| self.cheapest(part, &class.need).is_some());
                offered.filter_map(|(domain, part)| Some(((*domain)?, part.clone()))).collect()
            });
            Rule {
                counter: check.counter,
                test: check.test,
                own: class.marks.contains(&check.counter),
                reach: reach.unwrap_or_default(),
            }
        };
        let (wide, local) = checks.iter().map(rule).partition(|rule| column(rule.counter).is_some());
        let counters = checks.iter().map(|check| check.counter).chain(class.marks.iter().copied());
        let mut columns: Vec<_> = counters.filter_map(column).cloned().collect();
        columns.sort_by(|a, b| a.key.cmp(&b.key));
        columns.dedup_by_key(|column| column.id);
        Rules { class: id, level, has_preferences: !kept.is_empty(), mask, local, wide, columns }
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
