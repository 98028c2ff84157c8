//! What the controller has recorded of a pool's roll-out, so that a plan holds back the moves that it holds back.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use mullion_model::{DisruptionPolicy, Pod};

use crate::lower::{self, Arrival, Pacing, Tally};
use crate::upkeep::Rollout;
use crate::{Machine, Recipe};

/// The controller's default. No object says what its `--settle-timeout` is.
const SETTLE_TIMEOUT: Duration = Duration::from_mins(30);

pub(super) struct Rollouts<'a> {
    machines: &'a BTreeMap<String, Machine>,
    pods: &'a [Arc<Pod>],
    /// By owner. Most inputs have no roll-out, and never need them.
    tallies: OnceCell<HashMap<&'a str, Tally>>,
    /// By Provisioner.
    replacements: HashMap<&'a str, Vec<&'a Machine>>,
}

impl<'a> Rollouts<'a> {
    pub fn new(machines: &'a BTreeMap<String, Machine>, pods: &'a [Arc<Pod>]) -> Self {
        let mut replacements = HashMap::<_, Vec<_>>::new();
        for machine in lower::replacements(machines.values()) {
            replacements.entry(machine.spec.provisioner.as_str()).or_default().push(machine);
        }
        Self { machines, pods, tallies: OnceCell::new(), replacements }
    }

    pub fn apply(&self, recipe: &Recipe, rollout: Option<Rollout>, policy: &mut DisruptionPolicy, now: Timestamp) {
        let replacements = self.replacements.get(recipe.name()).map_or(&[][..], Vec::as_slice);
        policy.replacements = replacements.len() as u32;
        policy.surplus = replacements.iter().filter(|it| Arrival::of(it) == Arrival::Complete).count() as u32;
        // A revision is the two hashes, and then images that only AWS knows.
        let hashes = [&recipe.hashes().provisioner, &recipe.hashes().template];
        let is_current = |revision: &str| revision.split(' ').take(2).eq(hashes);
        self.pace(policy, &rollout.unwrap_or_default(), is_current, now);
    }
}

impl Pacing for Rollouts<'_> {
    fn machine(&self, name: &str) -> Option<&Machine> {
        self.machines.get(name)
    }

    fn tally(&self, owner: &str) -> Tally {
        let count = || {
            let mut tallies = HashMap::<_, Tally>::new();
            for (owner, pod) in
                self.pods.iter().filter(|it| !it.terminating).filter_map(|it| Some((it.owner.as_deref()?, it)))
            {
                let tally = tallies.entry(owner).or_default();
                *(if pod.ready { &mut tally.ready } else { &mut tally.unready }) += 1;
            }
            tallies
        };
        self.tallies.get_or_init(count).get(owner).copied().unwrap_or_default()
    }

    fn timeout(&self) -> Duration {
        SETTLE_TIMEOUT
    }
}
