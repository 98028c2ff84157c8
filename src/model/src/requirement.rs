//! Conditions on labels: node selectors, node affinity, pool requirements and label selectors.

use std::{collections::BTreeMap, fmt};

use crate::names;

/// The labels of an object.
pub type Labels = BTreeMap<String, String>;

/// Selects pods or namespaces. An empty one selects everything; for a null one use [`Requirements::nothing`].
pub type LabelSelector = Requirements;

/// What a [`Requirement`] asks of its label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Operator {
    /// Present, with one of these values.
    In(Vec<String>),
    /// Absent, or with none of these values.
    NotIn(Vec<String>),
    /// Present.
    Exists,
    /// Absent.
    DoesNotExist,
    /// An integer above this one. `Gte n` is `Gt n-1`.
    Gt(i64),
    /// An integer below this one. `Lte n` is `Lt n+1`.
    Lt(i64),
}

impl Operator {
    /// Whether a label with this value, or its absence, passes.
    pub fn allows(&self, value: Option<&str>) -> bool {
        let listed = |values: &[String]| values.iter().any(|listed| Some(listed.as_str()) == value);
        let number = || value.and_then(|value| value.parse::<i64>().ok());
        match self {
            Self::In(values) => listed(values),
            Self::NotIn(values) => !listed(values),
            Self::Exists => value.is_some(),
            Self::DoesNotExist => value.is_none(),
            Self::Gt(bound) => number().is_some_and(|number| number > *bound),
            Self::Lt(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}

/// One condition on one label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Requirement {
    /// The label.
    pub key: String,
    /// What is asked of it.
    pub operator: Operator,
}

impl Requirement {
    /// A condition on `key`.
    pub fn new(key: impl Into<String>, operator: Operator) -> Self {
        Self { key: key.into(), operator }
    }

    /// The label must have exactly this value.
    pub fn equals(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self::new(key, Operator::In(vec![value.into()]))
    }
}

impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = &self.key;
        match &self.operator {
            Operator::In(values) if values.len() == 1 => write!(f, "{key}={}", values[0]),
            Operator::In(values) => write!(f, "{key} in ({})", values.join(", ")),
            Operator::NotIn(values) => write!(f, "{key} not in ({})", values.join(", ")),
            Operator::Exists => write!(f, "the label {key}"),
            Operator::DoesNotExist => write!(f, "no label {key}"),
            Operator::Gt(bound) => write!(f, "{key} > {bound}"),
            Operator::Lt(bound) => write!(f, "{key} < {bound}"),
        }
    }
}

/// Conditions that must all hold. They are kept sorted, so equal sets compare equal.
///
/// ```
/// # use mullion_model::{Labels, Requirement, Requirements};
/// let windows = Requirements::for_nodes([Requirement::equals("beta.kubernetes.io/os", "windows")]);
/// assert!(windows.matches(&Labels::from([("kubernetes.io/os".into(), "windows".into())])));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Requirements(Vec<Requirement>);

impl Requirements {
    /// Conditions on node labels, with older label names replaced by the present ones.
    pub fn for_nodes(requirements: impl IntoIterator<Item = Requirement>) -> Self {
        let rename = |requirement: Requirement| match names::canonical(&requirement.key) {
            key if key == requirement.key => requirement,
            key => Requirement::new(key, requirement.operator),
        };
        requirements.into_iter().map(rename).collect()
    }

    /// Conditions that nothing meets: a null label selector, or an empty node selector term.
    pub fn nothing() -> Self {
        Self(vec![Requirement::new("", Operator::In(Vec::new()))])
    }

    /// The conditions, by key.
    pub fn iter(&self) -> std::slice::Iter<'_, Requirement> {
        self.0.iter()
    }

    /// Whether there are no conditions.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The tenancy of a pool with these requirements: `dedicated` if they rule out `default`.
    pub fn tenancy(&self) -> &'static str {
        if self.allows(names::TENANCY, Some("default")) { "default" } else { "dedicated" }
    }

    /// Whether any condition is about this label.
    pub fn mentions(&self, key: &str) -> bool {
        self.iter().any(|requirement| requirement.key == key)
    }

    /// A label with some values, one of which everything that matches has. Selectors can be indexed by it.
    pub fn anchor(&self) -> Option<(&str, &[String])> {
        self.iter().find_map(|requirement| match &requirement.operator {
            Operator::In(values) => Some((requirement.key.as_str(), &values[..])),
            _ => None,
        })
    }

    /// Whether the conditions on `key` allow this value, or the label's absence.
    pub fn allows(&self, key: &str, value: Option<&str>) -> bool {
        self.iter().all(|requirement| requirement.key != key || requirement.operator.allows(value))
    }

    /// Whether these labels meet every condition.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.iter().all(|requirement| requirement.operator.allows(labels.get(&requirement.key).map(String::as_str)))
    }
}

impl FromIterator<Requirement> for Requirements {
    fn from_iter<I: IntoIterator<Item = Requirement>>(requirements: I) -> Self {
        let mut requirements: Vec<_> = requirements.into_iter().collect();
        for requirement in &mut requirements {
            if let Operator::In(values) | Operator::NotIn(values) = &mut requirement.operator {
                values.sort();
                values.dedup();
            }
        }
        requirements.sort();
        requirements.dedup();
        Self(requirements)
    }
}

impl fmt::Display for Requirements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.iter().map(Requirement::to_string).collect::<Vec<_>>().join(", "))
    }
}
