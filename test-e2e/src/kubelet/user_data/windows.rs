//! Windows: the PowerShell block is run in pwsh, against a stand-in for `Start-EKSBootstrap.ps1`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::{Bootstrap, text};
use crate::process::{output, tool};

pub(super) async fn run(user_data: &str, root: &Path) -> Result<Bootstrap> {
    let folder = root.join("Amazon/EKS");
    std::fs::create_dir_all(&folder)?;
    std::fs::write(folder.join("Start-EKSBootstrap.ps1"), include_str!("Start-EKSBootstrap.ps1"))?;
    std::fs::write(root.join("launch-agent.ps1"), include_str!("launch-agent.ps1"))?;
    std::fs::write(root.join("user-data.ps1"), block(user_data)?)?;
    let boot = async |options: &[&str]| {
        let mut pwsh = tool("pwsh")?;
        pwsh.args(["-NoLogo", "-NoProfile", "-NonInteractive", "-File", "launch-agent.ps1"]).args(options);
        pwsh.current_dir(root).envs(["HOME", "ProgramFiles", "ProgramData", "TEMP"].map(|name| (name, root)));
        output(pwsh).await
    };
    let mut printed = boot(&[]).await;
    if root.join("rebooted").exists() && root.join("startup").exists() && !root.join("parameters.json").exists() {
        printed = boot(&["-Rebooted"]).await.map(|later| format!("{}(reboot)\n{later}", printed.unwrap_or_default()));
    }
    let parameters =
        std::fs::read(root.join("parameters.json")).with_context(|| format!("no bootstrap: {printed:?}"))?;
    let given: Value = serde_json::from_slice(&parameters)?;
    let mut bootstrap = Bootstrap {
        cluster_name: text(&given["EKSClusterName"]).unwrap_or_default(),
        endpoint: text(&given["APIServerEndpoint"]),
        certificate: text(&given["Base64ClusterCA"]),
        service_cidr: text(&given["ServiceCIDR"]),
        dns_address: text(&given["DNSClusterIP"]),
        output: printed.unwrap_or_default(),
        given: given.clone(),
        ..Bootstrap::default()
    };
    let words = split_command_line(given["KubeletExtraArgs"].as_str().unwrap_or_default());
    bootstrap.apply_flags(words.iter().map(String::as_str))?;
    Ok(bootstrap)
}

/// Cuts the script out as EC2Launch does: by pattern, with no decoding, and not at all if there are two.
fn block(user_data: &str) -> Result<&str> {
    const OPEN: &str = "<powershell>";
    let lower = user_data.to_ascii_lowercase();
    ensure!(lower.matches(OPEN).count() == 1, "user data must hold exactly one {OPEN} block");
    let start = lower.find(OPEN).unwrap_or_default() + OPEN.len();
    let length = lower[start..].find("</powershell>").context("the block is not closed")?;
    Ok(&user_data[start..start + length])
}

/// Blanks separate and double quotes group; single quotes are plain characters.
fn split_command_line(line: &str) -> Vec<String> {
    let mut quoted = false;
    let words = line.split(|c: char| {
        quoted ^= c == '"';
        c.is_whitespace() && !quoted
    });
    words.filter(|word| !word.is_empty()).map(|word| word.replace('"', "")).collect()
}
