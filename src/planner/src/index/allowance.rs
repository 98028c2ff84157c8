//! A bound on headroom. Each pod of it is planned like a real one, so a few lines of YAML could fill the memory.

use mullion_model::{Snapshot, Warning};

/// The most pods of headroom in a plan, over all pools.
const MOST_PODS: u32 = 100_000;

/// The most pods that one entry of headroom gets. Only the largest entries are cut, and all to the same size.
pub(crate) fn headroom_per_entry(snapshot: &Snapshot) -> u32 {
    let mut counts: Vec<u32> = snapshot.pools.iter().flat_map(|pool| &pool.headroom).map(|it| it.count).collect();
    counts.sort_unstable();
    let mut left = MOST_PODS;
    for (index, count) in counts.iter().enumerate() {
        let share = left / u32::try_from(counts.len() - index).unwrap_or(u32::MAX);
        if *count > share {
            return share;
        }
        left -= count;
    }
    u32::MAX
}

/// One for each pool whose headroom is cut.
pub(crate) fn headroom_warnings(snapshot: &Snapshot) -> Vec<Warning> {
    let most = headroom_per_entry(snapshot);
    let message =
        format!("the pools ask for over {MOST_PODS} pods of headroom together, so an entry gets at most {most}");
    let cut = snapshot.pools.iter().filter(|pool| pool.headroom.iter().any(|wanted| wanted.count > most));
    let warning = |name| Warning::new(format!("Provisioner/{name}"), "HeadroomNotMet", &message);
    let mut warnings: Vec<_> = cut.map(|pool| warning(&pool.name)).collect();
    warnings.sort();
    warnings
}
