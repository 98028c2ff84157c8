//! What the manual tells a new operator to run.

use mullion_e2e::cloud::{CLUSTER, LINUX_ROLE, WINDOWS_ROLE};
use mullion_e2e::prelude::*;
use mullion_e2e::{built, checkout, process};

/// Applies each here-document of a page, with the shell variables that the page sets.
async fn follow(bed: &Bed, page: &str) -> Result<()> {
    let (subnets, group) = bed.cloud.with(|account| {
        let subnets: Vec<_> = account.subnets.iter().take(2).map(|subnet| subnet.id.as_str()).collect();
        (subnets.join(","), account.security_groups[0].id.clone())
    });
    let variables =
        [("LINUX_ROLE", LINUX_ROLE), ("WINDOWS_ROLE", WINDOWS_ROLE), ("SUBNETS", &subnets), ("SECURITY_GROUP", &group)];
    let mut text = std::fs::read_to_string(checkout().join("docs").join(page))?;
    for (name, value) in variables {
        text = text.replace(&format!("${{{name}}}"), value);
    }
    for rest in text.split("<<EOF\n").skip(1) {
        bed.apply(rest.split_once("\nEOF\n").context("the here-document has no end")?.0).await?;
    }
    Ok(())
}

#[test]
fn the_guides_lead_to_running_pods_on_linux_and_windows() -> Result<()> {
    scenario(async |bed| {
        follow(bed, "getting-started.md").await?;
        follow(bed, "windows.md").await?;
        bed.until_running("ballast", 3).await?;
        let node = bed.node_of(&bed.until_running("iis", 1).await?[0])?;
        assert_eq!(node.label(names::WINDOWS_BUILD), BUILD_2022);
        Ok(())
    })
}

#[test]
fn the_smoke_test_passes_and_leaves_nothing_behind() -> Result<()> {
    scenario(async |bed| {
        let mut smoke = process::tool("bash")?;
        smoke.arg(checkout().join("hack/smoke-test")).env("KUBECONFIG", bed.kubeconfig()).env("HOME", bed.folder());
        smoke.args(["--context", "bed", "--selector", &format!("karpenter.sh/discovery={CLUSTER}")]);
        smoke.args(["--linux-role", LINUX_ROLE, "--windows-role", WINDOWS_ROLE]);
        // The script waits for as long as real nodes take.
        let printed = tokio::time::timeout(Duration::from_secs(600), process::output(smoke)).await??;

        assert!(printed.contains("PASSED") && printed.contains("iis-2019: a warm start took"), "{printed}");
        assert_eq!(bed.cloud.launched().len(), 3);
        assert!(bed.list("Provisioner").await?.is_empty() && bed.list("NodeTemplate").await?.is_empty());
        bed.until_empty().await
    })
}

#[test]
fn the_commands_of_the_task_guides_work_on_the_demos_cluster() -> Result<()> {
    scenario(async |bed| {
        for pool in [Pool::linux(), Pool::windows()] {
            bed.apply(pool.provisioner(json!({"ttlSecondsAfterEmpty": 3, "budgets": [{"nodes": "100%"}]}))).await?;
        }
        bed.apply(App::windows("iis", BUILD_2022).replicas(0)).await?;
        let programs = built("mullion")?.with_file_name("");
        let path = format!("{}:{}", programs.display(), std::env::var("PATH")?);
        for page in ["try-it", "fast-windows-pods", "ci-runners", "patching", "lower-the-bill", "find-out-why"] {
            let text = std::fs::read_to_string(checkout().join(format!("docs/guides/{page}.md")))?;
            for commands in text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next()) {
                let mut shell = process::tool("bash")?;
                shell.args(["-ec", commands]).current_dir(checkout());
                shell.env("PATH", &path).env("KUBECONFIG", bed.kubeconfig()).env("HOME", bed.folder());
                let ran = tokio::time::timeout(Duration::from_secs(240), process::output(shell)).await;
                ran.map_err(Into::into).flatten().with_context(|| format!("{page}: {commands}"))?;
            }
            bed.until_pools_ready().await.context(page)?;
        }
        bed.until("the spares are stopped", || bed.machines().iter().filter(|it| it.is_stopped()).count() >= 2).await?;
        bed.until_running("iis", 6).await.map(drop)
    })
}
