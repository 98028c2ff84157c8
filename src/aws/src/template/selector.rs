//! Selectors, as EC2's filters and in words.

use aws_sdk_ec2::types::Filter;
use mullion_api::template::Selector;

use crate::sdk::filter;

/// The filters of a selector, given what this kind of resource calls its id and its name.
pub(super) fn filters(selector: &Selector, id: &str, name: &str) -> Vec<Filter> {
    let fields = [(id, &selector.ids), (name, &selector.names)].into_iter().filter(|(_, values)| !values.is_empty());
    let tags = tag_filters(selector);
    let filters: Vec<_> = fields.map(|(field, values)| filter(field, values)).chain(tags).collect();
    // A selector that says nothing must not select everything in the account.
    if filters.is_empty() { vec![filter(id, ["none"])] } else { filters }
}

pub(super) fn tag_filters(selector: &Selector) -> impl Iterator<Item = Filter> {
    selector.tags.iter().map(|(key, values)| match &values[..] {
        [any] if any == "*" => filter("tag-key", [key]),
        _ => filter(format!("tag:{key}"), values),
    })
}

/// The selectors as a message shows them.
pub(super) fn describe(selectors: &[Selector]) -> String {
    let one = |selector: &Selector| {
        let fields = [
            ("id ", &selector.ids),
            ("SSM parameter ", &selector.ssm_parameters),
            ("name ", &selector.names),
            ("owner ", &selector.owners),
        ];
        let fields = fields.into_iter().map(|(field, values)| (field.to_owned(), values));
        let tags = selector.tags.iter().map(|(key, values)| (format!("tag {key}="), values));
        let parts = fields.chain(tags).filter(|(_, values)| !values.is_empty());
        parts.map(|(field, values)| field + &values.join(",")).collect::<Vec<_>>().join(" and ")
    };
    selectors.iter().map(one).collect::<Vec<_>>().join(", or ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tagged(tags: &[(&str, &[&str])]) -> Selector {
        let owned = |values: &[&str]| values.iter().map(ToString::to_string).collect();
        Selector {
            tags: tags.iter().map(|(key, values)| (key.to_string(), owned(values))).collect(),
            ..Selector::default()
        }
    }

    #[test]
    fn a_star_asks_only_for_the_key() {
        let selector = tagged(&[("Name", &["*private*", "b"]), ("team", &["*"])]);
        let expected = [filter("tag:Name", ["*private*", "b"]), filter("tag-key", ["team"])];
        assert_eq!(filters(&selector, "subnet-id", "name"), expected);
        assert_eq!(describe(&[selector]), "tag Name=*private*,b and tag team=*");
    }

    #[test]
    fn an_empty_selector_selects_nothing() {
        assert_eq!(filters(&Selector::default(), "group-id", "group-name"), [filter("group-id", ["none"])]);
    }
}
