//! The MIME archives that cloud-init and nodeadm read.

use base64::{Engine, engine::general_purpose::STANDARD};
use mailparse::ParsedMail;

pub(super) const NODE_CONFIG: &str = "application/node.eks.aws";
const SHELL_SCRIPT: &str = "text/x-shellscript";
/// How cloud-init tells the type of user data that is not in an archive.
const FIRST_LINES: [(&str, &str); 6] = [
    ("#!", SHELL_SCRIPT),
    ("#cloud-config-archive", "text/cloud-config-archive"),
    ("#cloud-config", "text/cloud-config"),
    ("#cloud-boothook", "text/cloud-boothook"),
    ("## template: jinja", "text/jinja2"),
    ("#include", "text/x-include-url"),
];
/// Stops the parser's recursion well short of the stack's end; a real archive has one.
const MAX_ARCHIVES: usize = 16;

/// One part of an archive.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Part {
    pub(super) kind: String,
    /// Its content, decoded.
    pub(super) body: String,
    /// Its headers and content as they are written out.
    text: String,
}

impl Part {
    pub(super) fn new(kind: &str, body: &str) -> Self {
        let text = if kind == NODE_CONFIG {
            format!("Content-Type: {kind}\n\n{body}")
        } else if body.chars().all(|c| c.is_ascii_graphic() || " \t\n".contains(c)) {
            format!("Content-Type: {kind}; charset=\"us-ascii\"\n\n{body}")
        } else {
            // cloud-init garbles anything else that is not encoded.
            let lines: Vec<_> = body.as_bytes().chunks(57).map(|chunk| STANDARD.encode(chunk)).collect();
            format!(
                "Content-Type: {kind}; charset=\"utf-8\"\nContent-Transfer-Encoding: base64\n\n{}\n",
                lines.join("\n")
            )
        };
        Self { kind: kind.to_owned(), body: body.to_owned(), text }
    }

    pub(super) fn script(text: &str) -> Self {
        Self::new(SHELL_SCRIPT, &runnable(text))
    }

    /// One of our scripts. cloud-init runs scripts in the order of their file names, and the user's must come first.
    pub(super) fn last_script(name: &str, text: &str) -> Self {
        let part = Self::script(text);
        Self {
            text: format!("Content-Disposition: attachment; filename=\"zzzz-mullion-{name}\"\n{}", part.text),
            ..part
        }
    }

    /// The part that reports the end of `postBootstrapScript`. A boothook runs at every boot, so that may reboot.
    pub(super) fn report() -> Self {
        Self::new("text/cloud-boothook", include_str!("scripts/report.sh"))
    }
}

/// A script that Linux can execute, even if it was saved on Windows or names no interpreter.
pub(super) fn runnable(script: &str) -> String {
    let script = script.trim_start().replace("\r\n", "\n");
    if script.starts_with("#!") { script } else { format!("#!/bin/bash\n{script}") }
}

/// The parts of the user's user data, which is an archive or a single document.
pub(super) fn read(text: &str) -> Result<Vec<Part>, String> {
    let text = text.trim_start();
    if text.is_empty() {
        return Ok(Vec::new());
    }
    let lower = text.to_ascii_lowercase();
    if lower.starts_with("<powershell>") {
        return Err("is PowerShell, which only the Windows families run".to_owned());
    }
    if !lower.starts_with("mime-version:") && !lower.starts_with("content-type:") {
        return Ok(vec![document(text)]);
    }
    if lower.matches("multipart/").count() > MAX_ARCHIVES {
        return Err(format!("nests more than {MAX_ARCHIVES} MIME archives"));
    }
    let archive = mailparse::parse_mail(text.as_bytes()).map_err(|error| format!("is not valid MIME: {error}"))?;
    archive.parts().filter(|part| part.subparts.is_empty()).map(archived).collect()
}

fn document(text: &str) -> Part {
    match FIRST_LINES.into_iter().find(|(start, _)| text.starts_with(start)) {
        Some((_, kind)) if kind != SHELL_SCRIPT => Part::new(kind, text),
        None if is_node_config(text) => Part::new(NODE_CONFIG, text),
        _ => Part::script(text),
    }
}

/// As opposed to a script that writes one from a here-document.
fn is_node_config(text: &str) -> bool {
    let here_document = text.split("<<").skip(1).any(|rest| !rest.starts_with(':'));
    text.contains("node.eks.aws/") && text.contains("NodeConfig") && !here_document
}

/// A part of the user's archive, with its headers kept as they are.
fn archived(part: &ParsedMail<'_>) -> Result<Part, String> {
    if part.ctype.mimetype.starts_with("multipart/") {
        return Err("is a MIME archive with no part: check that its boundary lines match its header".to_owned());
    }
    let body = part.get_body_raw().map_err(|error| format!("has a MIME part that cannot be decoded: {error}"))?;
    Ok(Part {
        kind: part.ctype.mimetype.clone(),
        body: String::from_utf8_lossy(&body).into_owned(),
        text: String::from_utf8_lossy(part.raw_bytes).into_owned(),
    })
}

/// An archive of the user's parts, then ours. Equal parts give equal bytes.
pub(super) fn write(theirs: &[Part], ours: &[Part]) -> String {
    let parts = || theirs.iter().chain(ours);
    let boundary = (0u32..)
        .map(|attempt| format!("mullion-{attempt}-boundary"))
        .find(|boundary| !parts().any(|part| part.text.contains(boundary)))
        .unwrap_or_default();
    let parts: String = parts().map(|part| format!("--{boundary}\n{}\n", part.text)).collect();
    format!("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"{boundary}\"\n\n{parts}--{boundary}--\n")
}
