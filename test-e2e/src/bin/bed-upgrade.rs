//! Upgrades a released controller in the middle of a launch and a roll-out. `hack/test-upgrade` runs this.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::ensure;
use clap::Parser;
use mullion_api::upkeep::MovePhase;
use mullion_api::{Machine, NodeTemplate, Provisioner};
use mullion_e2e::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Checks that this build opens what a released one stored, carries on its work, and drifts no node.
#[derive(Parser)]
struct Arguments {
    /// The released mullion-controller
    controller: PathBuf,
    /// The released chart
    chart: PathBuf,
}

fn main() -> Result<()> {
    let Arguments { controller, chart } = Arguments::parse();
    Setup::default().controller_program(controller.canonicalize()?).chart(chart).run_until_interrupted(async |bed| {
        let steady = settle(bed).await?;
        let (rolled_out, launching) = interrupt(bed).await?;
        let stored = [bed.list("Provisioner").await?, bed.list("NodeTemplate").await?, bed.list("Machine").await?];
        let controller = bed.upgrade().await?;
        bed.cloud.heal();
        bed.kubelets.all(|node| node.joins = true);
        opens_whole::<Provisioner>(&stored[0])?;
        opens_whole::<NodeTemplate>(&stored[1])?;
        opens_whole::<Machine>(&stored[2])?;
        println!("ok: {} stored objects open whole", stored.iter().flatten().count());

        bed.until_running("late", 1).await?;
        let late = bed.machine(&launching).context("the Machine that was launching has gone")?;
        ensure!(late.status.attempts == 1 && instances(bed, "late").len() == 1, "the launch was made again");
        println!("ok: the launch carried on, with one instance");

        bed.until("the old nodes have gone", || instances(bed, "rolling").is_disjoint(&rolled_out)).await?;
        bed.until_running("rolling", 2).await?;
        println!("ok: the roll-out carried on");

        let is_calm = || bed.machines().iter().all(|machine| !machine.is_departing());
        bed.until("every move is over", is_calm).await?;
        bed.holds("no node is disrupted", 15, is_calm).await?;
        ensure!(steady.iter().all(|id| bed.cloud.instance(id).is_ok_and(|it| it.exists())), "a node drifted");
        let launched = bed.cloud.launched().len();
        ensure!(launched == steady.len() + 5, "{launched} instances were launched in all");
        ensure!(!controller.log().contains("cannot read an object"), "an object could not be read");
        println!("ok: no node drifted");
        Ok(())
    })
}

fn pool(name: &str, family: &str) -> Pool {
    Pool::new(name, family).types(&["m5.large"]).provisioner(json!({"drift": {"enabled": true}}))
}

fn app(app: App, pool: &str) -> App {
    app.select(names::PROVISIONER, pool).one_per_node()
}

fn instances(bed: &Bed, pool: &str) -> BTreeSet<String> {
    let own = bed.cloud.instances().into_iter().filter(|it| it.tag(names::PROVISIONER) == Some(pool));
    own.map(|instance| instance.id).collect()
}

/// Gives each family a node, and returns the instances that must outlast the upgrade.
async fn settle(bed: &Bed) -> Result<BTreeSet<String>> {
    let steady = [
        ("windows", "Windows2022", App::windows("windows", BUILD_2022)),
        ("older", "Windows2019", App::windows("older", BUILD_2019)),
        ("linux", "AL2023", App::linux("linux")),
        ("bottlerocket", "Bottlerocket", App::linux("bottlerocket")),
    ];
    let names = steady.each_ref().map(|(name, ..)| *name);
    for (name, family, workload) in steady {
        bed.apply(pool(name, family).provisioner(json!({"labels": {"team": name}}))).await?;
        bed.apply(app(workload, name)).await?;
    }
    bed.apply(pool("rolling", "AL2023")).await?;
    bed.apply(app(App::linux("rolling"), "rolling").replicas(2).max_unavailable(1)).await?;
    bed.apply(pool("late", "AL2023")).await?;
    for name in names {
        bed.until_running(name, 1).await?;
    }
    bed.until_running("rolling", 2).await?;
    Ok(names.into_iter().flat_map(|name| instances(bed, name)).collect())
}

/// Kills the controller while a replacement boots and a launch has had no answer. Returns the instances that are being
/// rolled out, and the Machine that is launching.
async fn interrupt(bed: &Bed) -> Result<(BTreeSet<String>, String)> {
    let old = instances(bed, "rolling");
    bed.kubelets.all(|node| node.joins = false);
    bed.apply(pool("rolling", "AL2023").provisioner(json!({"labels": {"revision": "2"}}))).await?;
    let is_booting =
        |machine: &Machine| machine.status.upkeep.departure.as_ref().is_some_and(|it| it.phase == MovePhase::Booting);
    bed.until("a replacement boots", || bed.machines().iter().any(|machine| is_booting(machine))).await?;

    bed.cloud.fail("CreateFleet", Fault::LoseReply, ALWAYS);
    bed.apply(app(App::linux("late"), "late")).await?;
    bed.until("an instance is launched", || !instances(bed, "late").is_empty()).await?;
    bed.controller.kill();
    let unsettled = || bed.machines().into_iter().find(|machine| machine.status.request.is_some());
    Ok((old, bed.until_some("its Machine has only the request", unsettled).await?.name().to_owned()))
}

/// Fails if this build would drop or change any part of a spec or a status.
fn opens_whole<K: Serialize + DeserializeOwned>(objects: &[Value]) -> Result<()> {
    for stored in objects {
        let opened = json!(serde_json::from_value::<K>(stored.clone())?);
        for part in ["spec", "status"] {
            ensure!(opened[part] == stored[part], "{} became {}", stored[part], opened[part]);
        }
    }
    Ok(())
}
