//! Windows: one `<powershell>` block, in ASCII and valid for Windows PowerShell 5.1.

use base64::{Engine, engine::general_purpose::STANDARD};

use super::{
    CALLS_BOOTSTRAP, Registration, startup,
    statements::{GROUP, statements},
    without_mark,
};
use crate::{SettingError, Settings};

const OPEN: &str = "<powershell>";
const CLOSE: &str = "</powershell>";
/// The launch agents act on these anywhere in the text, even inside a string. `powershell` is last, because a block
/// with another tag beside it is not at fault.
const TAGS: [&str; 6] = ["script", "persist", "runAsLocalSystem", "powershellArguments", "detach", "powershell"];

/// The user's scripts, ready to be pasted around the bootstrap.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Scripts {
    before: String,
    after: String,
}

impl Scripts {
    pub(super) fn read(settings: &Settings) -> Result<Self, SettingError> {
        let read = |field, text: &Option<String>, leads: bool| {
            let body = body(without_mark(text.as_deref()));
            check(body, leads).map(|()| in_ascii(body)).map_err(|problem| SettingError::new(field, problem))
        };
        Ok(Self {
            before: read(SettingError::USER_DATA, &settings.user_data, !settings.reboot_before_join)?,
            after: read(SettingError::POST_BOOTSTRAP, &settings.post_bootstrap, false)?,
        })
    }
}

/// One of the launch agents' tags in a text, opening or closing and in any case.
pub(super) fn find_tag(text: &str) -> Option<&'static str> {
    let names = text.split('<').skip(1).filter_map(|rest| Some(rest.split_once('>')?.0));
    let names = names.map(|name| name.trim_matches(|c: char| c == '/' || c.is_whitespace()));
    TAGS.into_iter().find(|tag| names.clone().any(|name| tag.eq_ignore_ascii_case(name)))
}

fn unwrapped(text: &str) -> Option<&str> {
    let (open, rest) = text.split_at_checked(OPEN.len())?;
    let (body, close) = rest.split_at_checked(rest.len().checked_sub(CLOSE.len())?)?;
    (open.eq_ignore_ascii_case(OPEN) && close.eq_ignore_ascii_case(CLOSE)).then_some(body)
}

fn body(text: &str) -> &str {
    unwrapped(text.trim()).unwrap_or(text).trim()
}

/// Refuses what is sure to spoil the bootstrap, which would otherwise show only after a ten-minute boot.
fn check(script: &str, leads: bool) -> Result<(), String> {
    if let Some(tag) = find_tag(script) {
        return Err(format!(
            "holds the tag <{tag}>, which would make the launch agent skip or repeat the bootstrap: \
             give plain PowerShell, or a single <powershell> block and nothing around it"
        ));
    }
    let starts_line = |start: &str| script.lines().any(|line| line.starts_with(start));
    let statements = statements(script).unwrap_or_default();
    let ending = statements.iter().find(|statement| !statement.nested && ends_script(&statement.words));
    let problem = if starts_line("tasks:") && starts_line("version:") || starts_line("MIME-Version:") {
        "is not PowerShell: give plain PowerShell, or use the Custom family to pass it on untouched"
    } else if script.starts_with("#!/bin/") {
        "is not PowerShell, but a Linux script"
    } else if statements.iter().any(|statement| calls_bootstrap(&statement.words)) {
        CALLS_BOOTSTRAP
    } else if let Some(ending) = ending.filter(|_| leads) {
        return Err(format!(
            "ends by exiting or rebooting at `{}`, so the bootstrap would never run: set rebootBeforeJoin, or \
             move that to postBootstrapScript",
            ending.words[0]
        ));
    } else {
        return Ok(());
    };
    Err(problem.to_owned())
}

fn calls_bootstrap(words: &[String]) -> bool {
    const SCRIPT: &str = "start-eksbootstrap.ps1";
    let is_script = |path: &str| path.trim_end_matches(['\'', '"']).ends_with(SCRIPT);
    match Vec::from_iter(words.iter().map(String::as_str))[..] {
        ["&" | ".", path, ..] if is_script(path) => true,
        ["&" | ".", path, ref arguments @ ..] if path.starts_with('$') || path == GROUP => {
            arguments.contains(&"-eksclustername")
        }
        ["powershell" | "powershell.exe", ref arguments @ ..]
        | ["&", "powershell" | "powershell.exe", ref arguments @ ..] => {
            arguments.windows(2).any(|pair| pair[0] == "-file" && is_script(pair[1]))
        }
        // In quotes it would be text, not a command.
        [path, ..] => path.ends_with(SCRIPT),
        [] => false,
    }
}

/// Whether nothing runs after this statement. A delayed reboot, or that of another computer, does not count.
fn ends_script(words: &[String]) -> bool {
    let words = Vec::from_iter(words.iter().map(String::as_str));
    let has = |options: &[&str]| words.iter().any(|word| options.contains(word));
    match words[..] {
        ["exit" | "return", ..] => true,
        ["restart-computer" | "stop-computer", ref options @ ..] => {
            options.iter().all(|option| ["-force", "-confirm:$false", "-verbose"].contains(option))
        }
        ["add-computer" | "remove-computer" | "rename-computer", ..] => {
            has(&["-restart"]) && !has(&["-computername", "-whatif"])
        }
        ["shutdown" | "shutdown.exe", ..] => {
            words.windows(2).any(|pair| matches!(pair, ["/t" | "-t", "0" | "00"])) && !has(&["/m", "-m"])
        }
        _ => false,
    }
}

/// 5.1 reads a file in the ANSI code page, which garbles other text and can turn its bytes into quotes.
fn in_ascii(script: &str) -> String {
    if script.chars().all(|c| c.is_ascii_graphic() || " \t\r\n".contains(c)) {
        return script.to_owned();
    }
    let bytes = format!("[Convert]::FromBase64String('{}')", STANDARD.encode(script));
    format!(". ([ScriptBlock]::Create([Text.Encoding]::UTF8.GetString({bytes})))")
}

/// A literal string. Values are ASCII by now, which leaves one character that can end it.
fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub(super) fn write(scripts: &Scripts, node: &Registration<'_>) -> String {
    let cluster = node.cluster;
    let mut arguments = vec![
        ("EKSClusterName", quote(&cluster.name)),
        ("APIServerEndpoint", quote(&cluster.endpoint)),
        ("Base64ClusterCA", quote(&cluster.certificate_authority)),
        ("ServiceCIDR", quote(&cluster.service_range.to_string())),
        ("DNSClusterIP", quote(&node.dns.join(","))),
        ("KubeletExtraArgs", quote(&node.flags().join(" "))),
    ];
    let ranges: Vec<_> = node.settings.excluded_snat_cidrs.iter().map(|range| quote(range)).collect();
    if !ranges.is_empty() {
        arguments.push(("ExcludedSnatCIDRs", ranges.join(",")));
    }
    let arguments: String = arguments.iter().map(|(name, value)| format!(" -{name} {value}")).collect();
    // The redirections bring warnings and verbose output into the launch agent's log.
    let bootstrap =
        format!(r#"& "$env:ProgramFiles\Amazon\EKS\Start-EKSBootstrap.ps1"{arguments} 3>&1 4>&1 5>&1 6>&1"#);
    let after = if node.reports { startup::reported(&scripts.after) } else { scripts.after.clone() };
    // A blank line ends a statement that the user's last line left open with a backtick.
    let in_turn = |steps: &[&str]| Vec::from_iter(steps.iter().copied().filter(|step| !step.is_empty())).join("\n\n");
    let script = if node.settings.reboot_before_join {
        startup::across_a_reboot(&scripts.before, &in_turn(&[&bootstrap, &after]))
    } else if scripts.before.is_empty() {
        in_turn(&[&bootstrap, &after])
    } else {
        // The bootstrap would inherit the user's strict mode, which it was not written for.
        in_turn(&[&scripts.before, &format!("& {{\nSet-StrictMode -Off\n{bootstrap}\n}}"), &after])
    };
    format!("{OPEN}\n{script}\n{CLOSE}\n")
}
