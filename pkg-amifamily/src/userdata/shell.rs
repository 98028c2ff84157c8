//! AL2 and Ubuntu: a shell script that calls `/etc/eks/bootstrap.sh`.

use super::{
    CALLS_BOOTSTRAP, Registration,
    mime::{self, NODE_CONFIG, Part},
    without_mark,
};

const BOOTSTRAP: &str = "/etc/eks/bootstrap.sh";

pub(super) fn read(text: &str) -> Result<Vec<Part>, String> {
    let parts = mime::read(text)?;
    if parts.iter().any(|part| part.kind == NODE_CONFIG) {
        return Err("holds a NodeConfig, which only AL2023 reads".to_owned());
    }
    if parts.iter().any(|part| part.body.replace("\\\n", " ").lines().any(calls_bootstrap)) {
        return Err(CALLS_BOOTSTRAP.to_owned());
    }
    Ok(parts)
}

pub(super) fn calls_bootstrap(line: &str) -> bool {
    let mut words = line.split_whitespace().skip_while(|word| matches!(*word, "sudo" | "bash" | "sh" | "exec"));
    words.next() == Some(BOOTSTRAP)
}

fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Ubuntu's kubelet reads its flags as a bash array, where `<` would be an error. systemd takes the quotes off too.
fn quote_value(flag: String) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_.,:=/%-".contains(c);
    flag.split_once('=')
        .filter(|(_, value)| !value.chars().all(is_plain))
        .map(|(name, value)| format!("{name}=\"{value}\""))
        .unwrap_or(flag)
}

pub(super) fn write(theirs: &[Part], node: &Registration<'_>) -> String {
    let cluster = node.cluster;
    let range = cluster.service_range.to_string();
    let mut script = String::from("#!/bin/bash\nset -e\n");
    let mut options = vec![
        ("apiserver-endpoint", cluster.endpoint.clone()),
        ("b64-cluster-ca", cluster.certificate_authority.clone()),
        ("dns-cluster-ip", node.dns.first().cloned().unwrap_or_default()),
        ("use-max-pods", "false".to_owned()),
    ];
    if cluster.is_ipv6() {
        options.extend([("ip-family", "ipv6".to_owned()), ("service-ipv6-cidr", range)]);
    } else {
        // The script has no option for an IPv4 range.
        script += &format!("export SERVICE_IPV4_CIDR={}\n", quote(&range));
    }
    if node.settings.raid0 {
        options.push(("local-disks", "raid0".to_owned()));
    }
    let dns = (node.dns.len() > 1).then(|| format!("--cluster-dns={}", node.dns.join(",")));
    let flags: Vec<_> = node.flags().into_iter().chain(dns).map(quote_value).collect();
    options.push(("kubelet-extra-args", flags.join(" ")));
    let options: String = options.iter().map(|(name, value)| format!(" \\\n  --{name} {}", quote(value))).collect();
    script += &format!("{BOOTSTRAP} {}{options}\n", quote(&cluster.name));

    let mut ours = Vec::from_iter(node.reports.then(Part::report));
    ours.push(Part::last_script("1-bootstrap", &script));
    let after = node.settings.post_bootstrap.as_deref();
    ours.extend(after.map(|after| Part::last_script("2-after", without_mark(Some(after)))));
    mime::write(theirs, &ours)
}
