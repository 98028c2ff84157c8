//! Which of a class's preferences count, and what they may buy.

use mullion_model::{PreferencePolicy, Requirement, names};
use rustc_hash::FxHashMap;

use super::{
    Index,
    classes::Class,
    counters::{Check, Softness, Test},
    targets::Mask,
};

/// A preference buys no node that costs more than this many times what its pods need.
const DEAREST: i64 = 5;
/// How many nodes a preference may buy for a workload under [`PreferencePolicy::Limited`].
const LIMITED_NODES: u32 = 3;

/// How far a class has given up its preferences. The default is not at all.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Level {
    pub policy: PreferencePolicy,
    /// The [`waiver`] of each that was given up out of turn.
    pub waived: u32,
    /// How many have been given up in their order.
    pub given_up: u16,
}

impl Level {
    /// All of them, though those of other pods may still count it.
    pub const REQUIRED: Self = Self { policy: PreferencePolicy::Respect, waived: 0, given_up: u16::MAX };
    /// As if no pod had stated any.
    pub const IGNORED: Self = Self { policy: PreferencePolicy::Ignore, waived: 0, given_up: 0 };
}

/// The bit of [`Level::waived`] for a class's preference about this counter. It is 0 if there is no such preference.
pub(crate) fn waiver(class: &Class, counter: usize) -> u32 {
    let position = class.checks.iter().filter(|check| check.soft.is_some()).position(|check| check.counter == counter);
    position.and_then(|position| 1u32.checked_shl(position.try_into().ok()?)).unwrap_or(0)
}

pub(super) enum Preference {
    Check(Check),
    Within(Mask),
}

/// The sizes that [`PreferencePolicy::Limited`] goes by. Running pods count too, so that a workload that grows in
/// steps does not get three more nodes at each.
pub(super) struct Census {
    /// By class: the pods of the largest workload that has one in it.
    workloads: Vec<u32>,
    /// By counter: the pods that it counts.
    counted: Vec<u32>,
}

impl Census {
    fn new(index: &Index) -> Self {
        let members = || index.members.iter().filter(|member| member.pod.is_movable());
        let mut owned: FxHashMap<&str, u32> = FxHashMap::default();
        members().filter_map(|it| it.pod.owner.as_deref()).for_each(|owner| *owned.entry(owner).or_default() += 1);
        let (mut workloads, mut counted) = (vec![1; index.classes.len()], vec![0; index.counters.list.len()]);
        for member in members() {
            let class = &index.classes[member.class];
            let size = member.pod.owner.as_deref().map_or(class.size, |owner| owned[owner]);
            workloads[member.class] = workloads[member.class].max(size);
            class.marks.iter().for_each(|counter| counted[*counter] += 1);
        }
        Self { workloads, counted }
    }
}

impl<'a> Index<'a> {
    /// Whether a stated preference, its own or another pod's, can change which node is bought for the class.
    pub fn is_swayed(&self, class: usize) -> bool {
        let Class { spec, checks, marks, .. } = &self.classes[class];
        !spec.preferences.is_empty()
            || checks.iter().any(Check::is_stated_preference)
            || marks.iter().any(|counter| self.counters.list[*counter].is_for_preferences)
    }

    /// The preferences that a class still has at this level, the first to be given up first.
    pub(super) fn preferences(&self, id: usize, required: &Mask, level: Level) -> Vec<(Softness, Preference)> {
        let (targets, class) = (&self.targets, &self.classes[id]);
        let preferred = class.spec.preferences.iter();
        let nodes = preferred.map(|it| (Softness::NodeAffinity(it.weight), targets.meeting_all(&it.requirements)));
        let build = class.traits.build.map(|build| targets.meeting(&Requirement::equals(names::WINDOWS_BUILD, build)));
        let masks = nodes
            .chain([(Softness::Taint, targets.tolerated_by(&class.spec.tolerations, true))])
            .chain(build.map(|mask| (Softness::WindowsBuild, mask)))
            .filter(|(_, mask)| targets.and(required, mask).id != required.id)
            .map(|(softness, mask)| (softness, Preference::Within(mask)));
        let checks =
            class.checks.iter().filter(|check| level.waived == 0 || level.waived & waiver(class, check.counter) == 0);
        let checks = checks.filter_map(|check| Some((check.soft?, Preference::Check(*check))));
        let under_policy = |(softness, preference): (Softness, Preference)| match level.policy {
            PreferencePolicy::Limited if softness.is_stated() => {
                Some((softness, self.limit(id, required, preference)?))
            }
            PreferencePolicy::Ignore if softness.is_stated() => None,
            _ => Some((softness, preference)),
        };
        let mut preferences: Vec<_> = masks.chain(checks).filter_map(under_policy).collect();
        preferences.sort_by_key(|(softness, _)| *softness);
        preferences.drain(..preferences.len().min(level.given_up.into()));
        preferences
    }

    /// As much of a preference as buys at most [`LIMITED_NODES`].
    fn limit(&self, id: usize, required: &Mask, preference: Preference) -> Option<Preference> {
        let (class, census) = (&self.classes[id], self.census.get_or_init(|| Census::new(self)));
        let share = census.workloads[id].div_ceil(LIMITED_NODES);
        let is_cheap = |part: &Mask| self.is_small_or_free(class, share, part, required);
        let check = match &preference {
            Preference::Within(preferred) => {
                return is_cheap(&self.targets.and(required, preferred)).then_some(preference);
            }
            Preference::Check(check) => *check,
        };
        let (counted, is_own) = (census.counted[check.counter], class.marks.contains(&check.counter));
        let has_many_domains = match &self.counters.list[check.counter].column {
            // Each pod that is sought may get a node of its own, for its followers.
            None if check.test == Test::Near => return (is_own || counted <= LIMITED_NODES).then_some(preference),
            None => true,
            Some(column) => {
                let parts = self.split(required, column);
                parts.iter().all(|(_, part)| is_cheap(part)).then_some(parts.len() > LIMITED_NODES as usize)?
            }
        };
        let most = counted.div_ceil(LIMITED_NODES);
        let test = match check.test {
            Test::Apart if is_own && has_many_domains => Test::AtMost(most),
            Test::Spread { max_skew, .. } if is_own && has_many_domains => Test::AtMost(most.max(max_skew)),
            test => test,
        };
        Some(Preference::Check(Check { test, ..check }))
    }

    /// Whether so many pods fit on the cheapest node of `part`, or else cost no more there than anywhere in `whole`.
    fn is_small_or_free(&self, class: &Class, pods: u32, part: &Mask, whole: &Mask) -> bool {
        let Some(cheapest) = self.cheapest(part, &class.need) else { return true };
        let cost = |mask: &Mask, pods: u32| Some(self.cost(self.cheapest(mask, &class.need.times(pods))?));
        let mut batches = std::iter::successors(Some(pods), |pods| Some(pods / 2)).take_while(|pods| *pods > 0);
        class.need.times_in(self.rooms.of(cheapest)) >= pods
            || batches.all(|pods| cost(whole, pods).is_none_or(|least| cost(part, pods) == Some(least)))
    }

    /// Whether a preference may not buy this offer for so many pods of a class. `required` is where they could run.
    pub fn is_extravagant(&self, class: usize, required: &Mask, offer: usize, pods: u32) -> bool {
        let need = &self.classes[class].need;
        let Some(plain) = self.first_choice(required, need) else { return false };
        if self.accelerators(offer) > self.accelerators(plain) {
            return true;
        }
        let pods = pods.min(need.times_in(self.rooms.of(offer))).max(1);
        let apart = self.cost(plain).saturating_mul(pods.into());
        let together = self.first_choice(required, &need.times(pods)).map_or(apart, |it| self.cost(it));
        self.cost(offer) > apart.min(together).saturating_mul(DEAREST)
    }

    /// How many GPUs and other accelerators an offer has.
    pub fn accelerators(&self, offer: usize) -> u32 {
        let instance_type = &self.targets.offers.shape(offer).instance_type;
        instance_type.gpu.iter().chain(&instance_type.accelerator).map(|device| device.count.max(1)).sum()
    }

    fn cost(&self, offer: usize) -> i64 {
        self.targets.offers.list[offer].cost
    }
}
