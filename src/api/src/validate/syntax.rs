//! Kubernetes' rules for names, label keys and label values.

use mullion_model::{TypeLabel, names};

const WORD_RULE: &str = "at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";
const RESERVED_DOMAINS: [&str; 3] = ["mullion.sh", "karpenter.sh", "karpenter.k8s.aws"];

/// Whether the text holds a `${VARIABLE}` that `envsubst` was meant to fill in.
pub(crate) fn has_placeholder(text: &str) -> bool {
    text.split_once("${").is_some_and(|(_, rest)| rest.contains('}'))
}

fn is_word(text: &str) -> bool {
    let is_end = |c: char| c.is_ascii_alphanumeric();
    text.len() <= 63
        && text.starts_with(is_end)
        && text.ends_with(is_end)
        && text.chars().all(|c| is_end(c) || "-_.".contains(c))
}

fn is_domain(text: &str) -> bool {
    let is_part = |part: &str| is_word(part) && !part.contains(|c: char| c == '_' || c.is_ascii_uppercase());
    text.len() <= 253 && text.split('.').all(is_part)
}

pub(super) fn object_name(name: Option<&str>, longest: usize) -> Result<(), String> {
    match name {
        None | Some("") => Err("is required".to_owned()),
        Some(name) if name.len() > longest => Err(format!("has {} characters, and may have {longest}", name.len())),
        Some(name) if is_domain(name) => Ok(()),
        Some(name) => Err(format!("{name:?} is not a name: use lower-case letters, digits, '-' and '.'")),
    }
}

pub(super) fn label_value(value: &str) -> Result<(), String> {
    if value.is_empty() || is_word(value) {
        Ok(())
    } else {
        Err(format!("{value:?} is not a label value: {WORD_RULE}"))
    }
}

pub(super) fn image(name: &str) -> Result<(), String> {
    let is_valid = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.ends_with(|c: char| !"/:@".contains(c))
        && name.len() <= 512
        && !name.contains("//")
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c));
    is_valid.then_some(()).ok_or_else(|| format!("{name:?} is not an image such as example.com/team/app:1.2"))
}

/// The key of a label, annotation, taint or resource.
pub(super) fn qualified_name(key: &str) -> Result<(), String> {
    if key.split_once('/').map_or(is_word(key), |(domain, name)| is_domain(domain) && is_word(name)) {
        return Ok(());
    }
    Err(format!("{key:?} is not a valid key: an optional domain and '/', then {WORD_RULE}"))
}

/// A label that a Provisioner may set or constrain.
pub(super) fn node_label(key: &str) -> Result<(), String> {
    qualified_name(key)?;
    if names::is_well_known(names::canonical(key)) {
        return Ok(());
    }
    if [names::HOSTNAME, names::PROVISIONER, names::KARPENTER_PROVISIONER, names::KARPENTER_NODE_POOL].contains(&key) {
        return Err(format!("{key} is set on each node automatically, and a Provisioner cannot choose it"));
    }
    let is_reserved = RESERVED_DOMAINS.iter().any(|domain| is_in_domain(key, domain));
    match misspelt_label(key).filter(|_| is_reserved || is_in_domain(key, "kubernetes.io")) {
        Some(meant) => Err(format!("{key} is not a known label; did you mean {meant}?")),
        None if is_reserved => Err(format!("{key} is in a reserved domain, and is not a label that Mullion sets")),
        None => Ok(()),
    }
}

pub(super) fn is_in_domain(key: &str, domain: &str) -> bool {
    let prefix = key.split_once('/').and_then(|(prefix, _)| prefix.strip_suffix(domain));
    prefix.is_some_and(|subdomain| subdomain.is_empty() || subdomain.ends_with('.'))
}

fn misspelt_label(key: &str) -> Option<&'static str> {
    let placed = [names::OS, names::WINDOWS_BUILD, names::ZONE, names::REGION, names::CAPACITY_TYPE, names::TENANCY];
    let known = placed.into_iter().chain(TypeLabel::ALL.iter().map(|label| label.key));
    let (distance, nearest) = known.map(|known| (strsim::osa_distance(key, known), known)).min()?;
    (distance == 1).then_some(nearest)
}
