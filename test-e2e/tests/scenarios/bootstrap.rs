//! The user's scripts around the bootstrap: a reboot before it, and pods that wait for the script after it.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use mullion_amifamily::{Blueprint, Cluster, Family, Settings};
use mullion_e2e::cloud::CLUSTER;
use mullion_e2e::kubelet::Reader;
use mullion_e2e::prelude::*;
use mullion_e2e::process::{Process, tool};
use mullion_model::InstanceType;

pub fn user_data(settings: Settings) -> Result<String> {
    let blueprint = Blueprint::new(settings).map_err(|errors| anyhow::anyhow!("{errors:?}"))?;
    let size = InstanceType { vcpus: 2, interfaces: 3, addresses_per_interface: 10, ..InstanceType::default() };
    let cluster = Cluster::new(CLUSTER, "https://127.0.0.1:1", "Q0E=", "10.100.0.0/16")?;
    Ok(blueprint.user_data(&cluster, blueprint.numbers(&size))?)
}

pub fn settings(family: &str) -> Settings {
    Settings { family: Family::from_name(family).unwrap_or_default(), ..Settings::default() }
}

#[tokio::test]
async fn the_bootstrap_runs_once_after_the_reboot_unless_the_script_fails() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let reader = Reader::new(folder.path());
    for (ending, joins) in [
        ("# nothing", true),
        ("Restart-Computer -Force", true),
        ("exit 3010", true),
        ("exit 1", false),
        ("throw 'no domain'", false),
    ] {
        let text = user_data(Settings {
            reboot_before_join: true,
            user_data: Some(format!("Write-Output 'b{{efore'\n{ending}")),
            post_bootstrap: Some("Write-Output '\u{e4}fter'".into()),
            ..settings("Windows")
        })?;
        let printed = reader.read(System::Windows(BUILD_2022), text).await.map(|bootstrap| bootstrap.output);
        assert_eq!(printed.is_ok(), joins, "{ending}: {printed:?}");
        if let Ok(printed) = printed {
            let steps = ["b{efore", "(reboot)", "Bootstrapped", "\u{e4}fter"];
            assert_eq!(Vec::from_iter(printed.lines().filter(|line| steps.contains(line))), steps, "{printed}");
        }
    }
    Ok(())
}

fn write(root: &Path, path: &str, text: &str) -> Result<()> {
    let path = root.join(path);
    fs::create_dir_all(path.parent().context("no folder")?)?;
    fs::write(&path, text)?;
    Ok(fs::set_permissions(path, fs::Permissions::from_mode(0o755))?)
}

/// Gives a folder what EKS's bootstrap leaves on a node: a kubeconfig, and a program that prints a token.
fn furnish(bed: &Bed, root: &Path, kubeconfig: &str) -> Result<()> {
    let print = format!("echo '{{\"status\": {{\"token\": \"{}\"}}}}'", bed.node_token());
    write(
        root,
        "Program Files/authenticator",
        &format!("#!/bin/sh\n[ \"$*\" = 'token -i bed --region us-east-1' ] && {print}\n"),
    )?;
    let (authority, server, root_name) = (bed.certificate_file(), bed.url(), root.display());
    let text = format!(
        "clusters:\n- cluster:\n    certificate-authority: {}\n    server: {server}\n  name: kubernetes\nusers:\n\
         - name: kubelet\n  user:\n    exec:\n      command: {root_name}/Program Files/authenticator\n      args:\n        \
         - \"token\"\n        - \"-i\"\n        - \"bed\"\n        - --region\n        - \"us-east-1\"\n",
        authority.display()
    );
    write(root, kubeconfig, &if kubeconfig.starts_with("kubernetes/") { text.replace('\n', "\r\n") } else { text })
}

/// Runs Linux's report while systemd has a job that goes when the file `ended` comes.
fn start_linux(bed: &Bed, root: &Path) -> Result<Vec<Process>> {
    furnish(bed, root, "kubeconfig")?;
    let text = user_data(Settings { post_bootstrap: Some("date".into()), ..settings("AL2023") })?;
    let archive = mailparse::parse_mail(text.as_bytes())?;
    let hook = archive.parts().find(|part| part.ctype.mimetype == "text/cloud-boothook").context("no boothook")?;
    let script = hook.get_body()?.replace("/var/lib/kubelet/", "./").replace("/var/log/", "./");
    // In the foreground, so that it ends with the test.
    let script = script.trim_end().trim_end_matches('&');
    let systemd =
        "systemctl() { touch asked; [[ -e ended ]] || echo '7 mullion-post-bootstrap.service start running'; }";
    write(root, "report", &format!("{systemd}\n{script}"))?;
    Ok(vec![Process::spawn(tool("bash")?.arg("report").current_dir(root), &root.join("log"))?])
}

/// Runs Windows user data whose script exits when the file `ended` comes, and the task that it starts.
async fn start_windows(bed: &Bed, root: &Path) -> Result<Vec<Process>> {
    furnish(bed, root, "kubernetes/kubeconfig")?;
    let script = "Set-Content begun ''; while (-not (Test-Path ended)) { Start-Sleep 1 }; exit 1";
    let text = user_data(Settings { post_bootstrap: Some(script.into()), ..settings("Windows") })?;
    let stand_ins = "function New-ScheduledTaskTrigger { @{} }; function New-ScheduledTaskAction {}\n\
                     function Register-ScheduledTask {}; function Start-ScheduledTask {}\n";
    write(root, "Amazon/EKS/Start-EKSBootstrap.ps1", "")?;
    write(root, "user-data.ps1", &text.replace("<powershell>", stand_ins).replace("</powershell>", ""))?;
    let sleep = "function Start-Sleep { Set-Content asked ''; [Threading.Thread]::Sleep(300) }";
    write(root, "task.ps1", &format!("{sleep}\n& ./Mullion/report.ps1"))?;
    let run = |file: &str| {
        let mut pwsh = tool("pwsh")?;
        pwsh.args(["-NoProfile", "-NonInteractive", "-File", file]).current_dir(root);
        Process::spawn(pwsh.envs(["HOME", "ProgramFiles", "ProgramData"].map(|name| (name, root))), &root.join("log"))
    };
    let agent = run("user-data.ps1")?;
    bed.until("the script runs", || root.join("begun").exists()).await?;
    Ok(vec![agent, run("task.ps1")?])
}

#[test]
fn pods_wait_until_the_node_itself_reports_the_end_of_its_script() -> Result<()> {
    for is_windows in [false, true] {
        scenario(async |bed| {
            bed.kubelets.all(|node| node.script_ends = false);
            let (pool, app) = match is_windows {
                true => (Pool::windows(), App::windows("app", BUILD_2022)),
                false => (Pool::linux(), App::linux("app")),
            };
            // The token is that of the first node that the account launches.
            bed.cloud.with(|account| account.instances.clear());
            bed.apply(pool.template(json!({"postBootstrapScript": "echo"}))).await?;
            bed.apply(app).await?;
            bed.until("a node is Ready", || bed.nodes().iter().any(|node| node.is_ready())).await?;

            let root = bed.folder().join("host");
            let _running = if is_windows { start_windows(bed, &root).await? } else { start_linux(bed, &root)? };
            bed.until("the report waits", || root.join("asked").exists()).await?;
            bed.holds("the pod waits", 3, || bed.pods("app").iter().all(|pod| pod.node().is_none())).await?;
            write(&root, "ended", "")?;
            let logs =
                || ["log", "mullion-report.log"].map(|log| fs::read_to_string(root.join(log)).unwrap_or_default());
            bed.until_running("app", 1).await.with_context(|| logs().concat()).map(drop)
        })?;
    }
    Ok(())
}
