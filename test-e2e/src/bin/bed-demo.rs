//! The program behind `hack/demo`.

use std::collections::BTreeMap;
use std::time::Instant;

use clap::Parser;
use mullion_e2e::prelude::*;
use mullion_e2e::process;

const APPS: [(&str, &str); 3] = [("api", ""), ("legacy", BUILD_2019), ("iis", BUILD_2022)];
const REPLICAS: u32 = 3;

/// Shows pods getting nodes, the nodes going again, and a warm start, on a local control plane and a simulated cloud.
#[derive(Parser)]
struct Arguments {
    /// Leave the cluster up afterwards, until Ctrl-C
    #[arg(long)]
    keep: bool,
}

fn main() -> Result<()> {
    let Arguments { keep } = Arguments::parse();
    println!("\nStarting etcd, Kubernetes and a simulated AWS, installing the chart, and running the controller.");
    Setup::default().run_until_interrupted(async |bed| {
        let mut narrator = Narrator { start: Instant::now(), told: BTreeMap::new() };
        cycle(bed, &mut narrator).await?;
        warm_start(bed, &mut narrator).await?;
        if keep { keep_up(bed, &mut narrator).await } else { Ok(()) }
    })
}

async fn cycle(bed: &Bed, narrator: &mut Narrator) -> Result<()> {
    bed.kubelets
        .rule(|instance, node| node.boot = Duration::from_secs(if instance.image.is_windows() { 6 } else { 3 }));
    println!("\n1. Two Provisioners: one for Linux, and one for every Windows build. The cluster has no nodes.");
    for pool in [Pool::linux(), Pool::windows()] {
        bed.apply(pool.provisioner(json!({"ttlSecondsAfterEmpty": 3, "budgets": [{"nodes": "100%"}]}))).await?;
    }

    println!("\n2. Three Deployments: api on Linux, legacy on Windows Server 2019, iis on Windows Server 2022.");
    for (name, build) in APPS {
        let app = if build.is_empty() { App::linux(name) } else { App::windows(name, build) };
        bed.apply(app.replicas(REPLICAS)).await?;
    }
    let running = || APPS.iter().all(|(app, _)| bed.running(app).len() == REPLICAS as usize);
    narrator.follow(bed, "all pods run", running).await?;
    for (app, build) in APPS {
        for pod in bed.running(app) {
            anyhow::ensure!(
                bed.node_of(&pod)?.label(names::WINDOWS_BUILD) == build,
                "{} is on the wrong build",
                pod.name()
            );
        }
    }
    println!(
        "\n3. Every pod runs on a node of its own OS and build, for ${:.3} an hour in all.\n",
        bed.cloud.hourly_price()
    );
    println!("$ kubectl get machines\n{}", bed.kubectl(&["get", "machines"]).await?);

    println!("4. Scaling all three to zero.");
    for (app, _) in APPS {
        bed.scale(app, 0).await?;
    }
    narrator.follow(bed, "the instances are gone", || bed.machines().is_empty() && bed.nodes().is_empty()).await?;
    bed.until_empty().await?;
    println!("\n5. {} instances were launched, and none is left.", bed.cloud.launched().len());
    Ok(())
}

async fn warm_start(bed: &Bed, narrator: &mut Narrator) -> Result<()> {
    println!("\n6. The Windows Provisioner gets warmPool.reuse. Here a minute of boot or pull takes a second.");
    bed.kubelets.all(|node| (node.pull, node.warm_boot) = (Duration::from_secs(8), Duration::from_secs(2)));
    bed.patch("Provisioner", "windows", json!({"spec": {"warmPool": {"reuse": true}}})).await?;
    for kind in ["cold", "warm"] {
        let asked = Instant::now();
        bed.scale("iis", 1).await?;
        narrator.follow(bed, "the pod runs", || bed.running("iis").len() == 1).await?;
        println!("\n   A {kind} start: the pod ran after {} s. Scaling to zero again.\n", asked.elapsed().as_secs());
        bed.scale("iis", 0).await?;
        narrator.follow(bed, "the instance is stopped", || bed.machines().iter().all(|it| it.is_stopped())).await?;
    }
    println!("\n$ kubectl get machines\n{}", bed.kubectl(&["get", "machines"]).await?);
    Ok(())
}

async fn keep_up(bed: &Bed, narrator: &mut Narrator) -> Result<()> {
    let kubectl = process::tool("kubectl")?;
    let tools = std::path::Path::new(kubectl.get_program()).parent().context("kubectl is in no folder")?;
    println!(
        "\nThe cluster stays up until Ctrl-C. User data that you give it runs on this machine. In another terminal:\n"
    );
    println!("    export KUBECONFIG='{}' PATH='{}':\"$PATH\"", bed.kubeconfig().display(), tools.display());
    println!("    kubectl scale deployment iis --replicas 20");
    println!("    kubectl get provisioners,machines,nodes,pods");
    println!("    tail -f '{}/{}.log'\n", bed.folder().display(), bed.controller.name());
    loop {
        bed.holds("the cluster is up", 60, || {
            narrator.tell(bed);
            true
        })
        .await?;
    }
}

/// Prints what has changed since it last looked.
struct Narrator {
    start: Instant,
    told: BTreeMap<String, String>,
}

impl Narrator {
    async fn follow(&mut self, bed: &Bed, what: &str, done: impl Fn() -> bool) -> Result<()> {
        bed.until(what, || {
            let done = done();
            self.tell(bed);
            done
        })
        .await
    }

    fn tell(&mut self, bed: &Bed) {
        let mut now = BTreeMap::new();
        for machine in bed.machines() {
            let details = machine.instance_id().and_then(|id| bed.cloud.instance(id).ok()).map(|instance| {
                let system = match instance.image.system {
                    System::Windows(build) => format!("Windows {build}"),
                    linux => format!("{linux:?}"),
                };
                format!(" ({}, {system}, ${:.3}/h)", instance.instance_type.name, instance.hourly_price())
            });
            let warm = machine.warm_state().filter(|_| machine.is_parked());
            let state = warm.map_or_else(|| format!("{:?}", machine.phase()), |warm| format!("{warm:?}"));
            now.insert(format!("machine {}", machine.name()), state + &details.unwrap_or_default());
        }
        for pod in bed.all_pods().iter().filter(|pod| !pod.is_deleting()) {
            let machine = pod.node().filter(|_| pod.is_ready()).and_then(|node| bed.machine(node));
            let state =
                machine.map_or_else(|| pod.phase().to_owned(), |machine| format!("Running on {}", machine.name()));
            now.insert(format!("pod {}", pod.name()), state);
        }
        let changed = now.iter().filter(|(name, state)| self.told.get(*name) != Some(state));
        let gone = self.told.keys().filter(|name| !now.contains_key(*name)).map(|name| (name, "gone"));
        for (name, state) in changed.map(|(name, state)| (name, state.as_str())).chain(gone) {
            println!("   {:5.1} s  {name:<30} {state}", self.start.elapsed().as_secs_f64());
        }
        self.told = now;
    }
}
