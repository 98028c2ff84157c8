//! The loss of a zone, and a zonal shift.

use mullion_e2e::cloud::{Listings, ZoneTrouble};
use mullion_e2e::prelude::*;

fn pool() -> Pool {
    Pool::linux().types(&["m5.large"]).provisioner(json!({"ttlSecondsAfterEmpty": 1, "budgets": [{"nodes": "100%"}]}))
}

/// Each pod fills a node.
fn app(name: &str) -> App {
    App::linux(name).requests("1", "1Gi")
}

fn launched_zones(bed: &Bed) -> Vec<String> {
    bed.cloud.launched().into_iter().map(|instance| instance.zone).collect()
}

#[test]
fn a_zone_is_lost_and_comes_back() -> Result<()> {
    Setup::default().env("ZONE_SILENCE", "1s").env("COLLECTION_GRACE", "3s").run(async |bed| {
        bed.apply(pool()).await?;
        bed.apply(app("stranded").replicas(2).select(names::ZONE, ZONES[0])).await?;
        bed.until_running("stranded", 2).await?;
        bed.until("they are usable", || bed.machines().iter().all(|machine| machine.is_usable())).await?;
        let stranded = bed.cloud.instances();

        let trouble = ZoneTrouble { cut_off: true, listings: Listings::Fail, ..ZoneTrouble::default() };
        bed.cloud.with(|account| *account.zone(ZONES[0]) = trouble);
        bed.until("it is noticed", || bed.has_event("ZoneImpaired", "have gone silent")).await?;
        // The reply is lost on every try of the SDK, and no listing can tell what came of the launch.
        bed.cloud.fail("CreateFleet", Fault::LoseReply, 3);
        bed.apply(app("web").replicas(2)).await?;
        let pods = bed.until_running("web", 2).await?;
        assert!(launched_zones(bed)[2..].iter().all(|zone| zone != ZONES[0]), "{:?}", launched_zones(bed));

        let [deleted, empty] = [bed.node_of(&pods[0])?, bed.node_of(&pods[1])?];
        bed.scale("web", 0).await?;
        bed.delete("Node", deleted.name()).await?;
        bed.until("a healthy zone's node is removed", || bed.node(deleted.name()).is_none()).await?;
        assert!(!bed.cloud.instance(deleted.name())?.exists());

        bed.cloud.with(|account| account.zone(ZONES[0]).listings = Listings::Omit);
        let is_kept = |name: &str| bed.machine(name).is_some_and(|machine| !machine.is_departing());
        let all_kept = || is_kept(empty.name()) && stranded.iter().all(|instance| is_kept(&instance.id));
        bed.holds("nothing is forgotten, and an empty node stays", 8, all_kept).await?;

        bed.cloud.with(|account| account.zones.clear());
        bed.until("the empty node goes", || bed.node(empty.name()).is_none()).await?;
        bed.scale("stranded", 3).await?;
        bed.until_running("stranded", 3).await?;
        assert!(bed.has_event("ZoneRecovered", ZONES[0]));
        Ok(())
    })
}

#[test]
fn a_zonal_shift_turns_launches_away_until_it_ends() -> Result<()> {
    scenario(async |bed| {
        bed.apply(pool()).await?;
        bed.until_pools_ready().await?;
        bed.cloud.with(|account| account.zone(ZONES[0]).shifted = true);
        bed.until("it is noticed", || bed.has_event("ZoneImpaired", "us-east-1a is impaired: a zonal shift")).await?;
        bed.apply(app("pinned").select(names::ZONE, ZONES[0])).await?;
        bed.apply(app("web")).await?;
        bed.until_running("web", 1).await?;
        assert!(matches!(&launched_zones(bed)[..], [zone] if zone != ZONES[0]), "{:?}", launched_zones(bed));

        bed.cloud.with(|account| account.zones.clear());
        bed.until_running("pinned", 1).await.map(drop)
    })
}
