//! Runs batches of user data through real PowerShell and bash, and through Go's YAML and TOML parsers.

use std::{fs, path::Path, process::Command};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::Value;

const BOOTSTRAP: &str = r"
[CmdletBinding()]
param([Parameter(Mandatory)][string]$EKSClusterName, [string]$APIServerEndpoint, [string]$Base64ClusterCA,
      [string]$KubeletExtraArgs, [string]$DNSClusterIP, [string]$ServiceCIDR, [string[]]$ExcludedSnatCIDRs)
$global:Steps += [hashtable]$PSBoundParameters
$null = $unset
";

/// Reads each script as 5.1 does, in a single-byte code page, and refuses the operators that only 7 has.
const DRIVER: &str = r"
$ErrorActionPreference = 'Stop'
$env:ProgramFiles = $PWD
function New-ScheduledTaskTrigger { @{} }
function New-ScheduledTaskAction {}
function Register-ScheduledTask {}
function Start-ScheduledTask {}
$all = foreach ($file in Get-ChildItem scripts | Sort-Object Name) {
    $text = [Text.Encoding]::Latin1.GetString([IO.File]::ReadAllBytes($file))
    $tokens = $null
    $null = [Management.Automation.Language.Parser]::ParseInput($text, [ref]$tokens, [ref]$null)
    if ($tokens.Kind -match '^(AndAnd|OrOr|Question.*)$') { throw ($file.Name + ' needs PowerShell 7') }
    $global:Steps = @()
    & ([ScriptBlock]::Create($text))
    , $global:Steps
}
ConvertTo-Json -InputObject @($all) -Depth 4 -EscapeHandling EscapeNonAscii
";

/// The kubelet's flags come last, and are read as Ubuntu reads them.
const SHELL_DRIVER: &str = r#"set -e
step() { printf '%s\0' "$@"; }
/etc/eks/bootstrap.sh() {
    declare -a flags="(${!#})"
    step "${SERVICE_IPV4_CIDR-}" "${@:1:$#-1}" "${flags[*]}"
}
"#;

fn write(folder: &Path, path: &str, text: &str) {
    let path = folder.join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

fn run(folder: &Path, program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program)
        .args(arguments)
        .current_dir(folder)
        .envs([("POWERSHELL_TELEMETRY_OPTOUT", "1"), ("POWERSHELL_UPDATECHECK", "Off"), ("KUBECONFIG", "none")])
        .output()
        .unwrap_or_else(|error| panic!("cannot start {program} ({error}): run hack/test, which installs it"));
    assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// For each user data, what it appended to `$global:Steps`. The bootstrap appends its parameters.
pub fn powershell(user_data: &[String]) -> Vec<Vec<Value>> {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "Amazon/EKS/Start-EKSBootstrap.ps1", BOOTSTRAP);
    write(folder.path(), "driver.ps1", DRIVER);
    for (index, text) in user_data.iter().enumerate() {
        assert!(text.is_ascii(), "{text}");
        // As EC2Launch v1 cuts the script out.
        let lower = text.to_ascii_lowercase();
        assert_eq!((lower.rfind("<powershell>"), lower.matches("</powershell>").count()), (Some(0), 1), "{text}");
        let script = &text["<powershell>".len()..lower.find("</powershell>").unwrap()];
        write(folder.path(), &format!("scripts/{index:05}"), script);
    }
    serde_json::from_str(&run(folder.path(), "pwsh", &["-NoProfile", "-NonInteractive", "-File", "driver.ps1"]))
        .unwrap()
}

/// The type and the content of each part of a MIME archive.
pub fn parts(user_data: &str) -> Vec<(String, String)> {
    let archive = mailparse::parse_mail(user_data.as_bytes()).unwrap();
    let part = |part: &mailparse::ParsedMail<'_>| {
        (part.ctype.mimetype.clone(), String::from_utf8(part.get_body_raw().unwrap()).unwrap())
    };
    archive.subparts.iter().map(part).collect()
}

/// For each user data, the words that its shell parts passed to `step`, and those that they passed to the bootstrap.
pub fn bash(user_data: &[String]) -> Vec<Vec<String>> {
    let folder = tempfile::tempdir().unwrap();
    let mut driver = String::from(SHELL_DRIVER);
    for (index, text) in user_data.iter().enumerate() {
        for (number, (_, script)) in
            parts(text).iter().enumerate().filter(|(_, (kind, _))| kind == "text/x-shellscript")
        {
            assert!(script.starts_with("#!"), "{script}");
            write(folder.path(), &format!("{index}-{number}"), script);
            driver += &format!("(. ./{index}-{number})\n");
        }
        driver += "printf '\\1'\n";
    }
    write(folder.path(), "driver", &driver);
    let words = |words: &str| words.split_terminator('\0').map(str::to_owned).collect();
    run(folder.path(), "bash", &["driver"]).split_terminator('\u{1}').map(words).collect()
}

/// The documents as Helm's `fromYaml` or `fromToml` reads them. The first is the parser in nodeadm.
pub fn parse(function: &str, documents: &[String]) -> Vec<Value> {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "Chart.yaml", "{apiVersion: v2, name: parse, version: 1.0.0}");
    write(folder.path(), "documents.json", &serde_json::to_string(documents).unwrap());
    let template = "{{ $all := list }}{{ range .Files.Get \"documents.json\" | fromJsonArray }}\
                    {{ $all = append $all (PARSE .) }}{{ end }}parsed: {{ toJson $all | b64enc }}";
    write(folder.path(), "templates/parsed.yaml", &template.replace("PARSE", function));
    let output = run(folder.path(), "helm", &["template", "."]);
    serde_json::from_slice(&STANDARD.decode(output.split_once("parsed: ").unwrap().1.trim()).unwrap()).unwrap()
}

/// The generated NodeConfig of each user data.
pub fn node_configs(user_data: &[String]) -> Vec<Value> {
    let last = |text: &String| parts(text).pop().filter(|(kind, _)| kind == "application/node.eks.aws").unwrap().1;
    parse("fromYaml", &user_data.iter().map(last).collect::<Vec<_>>())
}
