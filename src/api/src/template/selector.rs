//! Choosing subnets, security groups and images, by selector map or by terms.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::NodeTemplateSpec;

pub(crate) const ID_KEYS: [&str; 2] = ["aws::ids", "aws-ids"];
pub(crate) const NAME_KEY: &str = "aws::name";
pub(crate) const OWNERS_KEY: &str = "aws::owners";
pub(crate) const SSM_KEY: &str = "aws::ssm";

/// One way of choosing subnets.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SubnetTerm {
    /// A subnet's id. Excludes `tags`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Tags that must all match. `*` and `?` are wildcards.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, String>,
}

/// One way of choosing security groups.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecurityGroupTerm {
    /// A group's id. Excludes the other members.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// A group's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Tags that must all match. `*` and `?` are wildcards.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, String>,
}

/// One way of choosing images.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AmiTerm {
    /// An image's id. Excludes the other members.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The name or ARN of an SSM parameter that holds an image's id. Excludes the other members.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ssm_parameter: Option<String>,
    /// An image's name. `*` and `?` are wildcards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// An account id, `self`, `amazon` or `aws-marketplace`. Default `self` and `amazon`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    /// Tags that must all match. `*` and `?` are wildcards.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tags: BTreeMap<String, String>,
}

/// One alternative of a selection, whichever way it was written.
///
/// Every member that is not empty must match, and within a list any value may: the semantics of EC2's filters.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Selector {
    /// Ids. If there are any, the other members are empty.
    pub ids: Vec<String>,
    /// SSM parameters that hold image ids. If there are any, the other members are empty.
    pub ssm_parameters: Vec<String>,
    /// Image or group names, with EC2's wildcards.
    pub names: Vec<String>,
    /// Image owners. Never empty in a search for images by name or tag.
    pub owners: Vec<String>,
    /// The values allowed for each tag, with EC2's wildcards; `*` alone asks only that the tag be present.
    pub tags: BTreeMap<String, Vec<String>>,
}

impl Selector {
    fn from_map(map: &BTreeMap<String, String>) -> Option<Self> {
        let mut selector = Self::default();
        for (key, value) in map {
            let items = items(value).map(str::to_owned).collect();
            match key.as_str() {
                key if ID_KEYS.contains(&key) => selector.ids = items,
                NAME_KEY => selector.names = items,
                OWNERS_KEY => selector.owners = items,
                SSM_KEY => selector.ssm_parameters = items,
                _ => drop(selector.tags.insert(key.clone(), items)),
            }
        }
        (!map.is_empty()).then_some(selector)
    }

    pub(super) fn from_term(id: &Option<String>, name: &Option<String>, tags: &BTreeMap<String, String>) -> Self {
        Self {
            ids: id.iter().cloned().collect(),
            names: name.iter().cloned().collect(),
            tags: tags.iter().map(|(key, value)| (key.clone(), vec![value.clone()])).collect(),
            ..Self::default()
        }
    }

    /// Anyone can publish an image of any name, so a search never goes without owners.
    fn with_default_owners(mut self) -> Self {
        if self.ids.is_empty() && self.ssm_parameters.is_empty() && self.owners.is_empty() {
            self.owners = vec!["self".to_owned(), "amazon".to_owned()];
        }
        self
    }
}

/// The alternatives in the value of a selector map.
pub(crate) fn items(value: &str) -> impl Iterator<Item = &str> {
    value.split(',').map(str::trim).filter(|item| !item.is_empty())
}

impl NodeTemplateSpec {
    /// The subnets are those that match any of these.
    pub fn subnet_selectors(&self) -> Vec<Selector> {
        let terms = self.subnet_selector_terms.iter().map(|term| Selector::from_term(&term.id, &None, &term.tags));
        Selector::from_map(&self.subnet_selector).into_iter().chain(terms).collect()
    }

    /// The security groups are those that match any of these.
    pub fn security_group_selectors(&self) -> Vec<Selector> {
        let terms = self.security_group_selector_terms.iter();
        let terms = terms.map(|term| Selector::from_term(&term.id, &term.name, &term.tags));
        Selector::from_map(&self.security_group_selector).into_iter().chain(terms).collect()
    }

    /// The images are those that match any of these; if there are none, the family's own.
    pub fn image_selectors(&self) -> Vec<Selector> {
        let terms = self.ami_selector_terms.iter().map(|term| Selector {
            ssm_parameters: term.ssm_parameter.iter().cloned().collect(),
            owners: term.owner.iter().cloned().collect(),
            ..Selector::from_term(&term.id, &term.name, &term.tags)
        });
        Selector::from_map(&self.ami_selector).into_iter().chain(terms).map(Selector::with_default_owners).collect()
    }

    /// The names and SSM parameters that select the images, in lower case; `None` if ids or tags alone select any.
    pub(crate) fn image_names(&self) -> Option<Vec<String>> {
        let names = self.image_selectors().into_iter().map(|it| [it.names, it.ssm_parameters].concat());
        let names: Vec<_> = names.map(|names| (!names.is_empty()).then_some(names)).collect::<Option<_>>()?;
        Some(names.iter().flatten().map(|name| name.to_ascii_lowercase()).collect())
    }
}
