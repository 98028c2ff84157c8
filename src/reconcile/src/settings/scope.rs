//! The pods that the controller launches nodes for, so that it can share a cluster with another autoscaler.

use mullion_model::{LabelSelector, Operator, Os, Pod, Requirement};

/// The pending pods that Mullion answers for. A pod must pass every test that is set.
#[derive(Debug, Default)]
pub(crate) struct PodScope {
    pub os: Option<Os>,
    pub namespaces: Vec<String>,
    pub selector: LabelSelector,
}

impl PodScope {
    pub(crate) fn covers(&self, pod: &Pod) -> bool {
        self.os.is_none_or(|os| os == pod.spec.planned_os())
            && (self.namespaces.is_empty() || self.namespaces.iter().any(|name| **name == *pod.namespace))
            && self.selector.matches(&pod.labels)
    }
}

pub(crate) fn os(text: &str) -> Result<Os, &'static str> {
    Os::from_name(text).ok_or("expected linux or windows")
}

/// Reads a selector as kubectl's `--selector` does.
pub(crate) fn selector(text: &str) -> Result<LabelSelector, String> {
    let mut is_in_list = false;
    let ends_term = |c: char| {
        is_in_list = c == '(' || (is_in_list && c != ')');
        c == ',' && !is_in_list
    };
    text.split(ends_term).map(requirement).collect()
}

fn requirement(term: &str) -> Result<Requirement, String> {
    let term = term.trim();
    let (key, operator) = if let Some((head, list)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
        let values = list.split(',').map(value).collect::<Result<_, _>>()?;
        match head.trim_end().rsplit_once(' ') {
            Some((key, "in")) => (key, Operator::In(values)),
            Some((key, "notin")) => (key, Operator::NotIn(values)),
            _ => return Err(format!("expected `in` or `notin` before the list in `{term}`")),
        }
    } else if let Some((key, unwanted)) = term.split_once("!=") {
        (key, Operator::NotIn(vec![value(unwanted)?]))
    } else if let Some((key, wanted)) = term.split_once("==").or_else(|| term.split_once('=')) {
        (key, Operator::In(vec![value(wanted)?]))
    } else {
        term.strip_prefix('!').map_or((term, Operator::Exists), |key| (key, Operator::DoesNotExist))
    };
    Ok(Requirement::new(word(key)?, operator))
}

fn value(text: &str) -> Result<String, String> {
    if text.trim().is_empty() { Ok(String::new()) } else { word(text) }
}

pub(crate) fn word(text: &str) -> Result<String, String> {
    let text = text.trim();
    let is_word = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    is_word.then(|| text.to_owned()).ok_or_else(|| format!("`{text}` is not a name of letters, digits and `-_./`"))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use mullion_model::{PodSpec, Requirements, names};

    use super::*;

    fn pod(namespace: &str, os: Option<&str>) -> Pod {
        let node_selector = Requirements::for_nodes(os.map(|os| Requirement::equals(names::OS, os)));
        let labels = Arc::new([("team".to_owned(), "a".to_owned())].into());
        let spec = Arc::new(PodSpec { node_selector, ..PodSpec::default() });
        Pod { namespace: namespace.into(), labels, spec, ..Pod::default() }
    }

    #[test]
    fn a_pod_must_pass_every_test_that_is_set() {
        let scope = PodScope { os: Some(Os::Windows), namespaces: vec!["web".into()], ..PodScope::default() };
        assert!(scope.covers(&pod("web", Some("windows"))));
        assert!(!scope.covers(&pod("web", None)));
        assert!(!scope.covers(&pod("batch", Some("windows"))));
        assert!(PodScope::default().covers(&pod("batch", None)));
    }

    #[test]
    fn selectors_read_as_kubectl_reads_them() {
        let matches = |text| selector(text).unwrap().matches(&pod("web", None).labels);
        for text in ["team", "team=a", "team == a", "team!=b", "team in (b, a), !legacy", "tier notin (a)"] {
            assert!(matches(text), "{text}");
        }
        for text in ["!team", "team=", "team notin (a,b)", "team=a,tier"] {
            assert!(!matches(text), "{text}");
        }
    }

    #[test]
    fn a_malformed_selector_is_refused() {
        for text in ["", "team=a,", "=a", "team in (a", "team of (a)", "team a", "team>1"] {
            assert!(selector(text).is_err(), "{text}");
        }
    }
}
