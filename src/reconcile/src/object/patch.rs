//! Merge patches that say only what changed, and so keep fields that a newer release has written.

use serde::Serialize;
use serde_json::{Map, Value};

/// The JSON merge patch that turns `old` into `new`.
pub(crate) fn merge_patch<T: Serialize>(old: &T, new: &T) -> Value {
    // Our kinds hold only strings, numbers and maps with string keys, all of which serialise.
    let value = |object| serde_json::to_value(object).unwrap_or_default();
    difference(value(old), value(new)).unwrap_or_else(|| Map::new().into())
}

fn difference(old: Value, new: Value) -> Option<Value> {
    match (old, new) {
        (Value::Object(mut old), Value::Object(new)) => {
            let mut patch = Map::new();
            for (key, value) in new {
                patch.extend(difference(old.remove(&key).unwrap_or_default(), value).map(|changed| (key, changed)));
            }
            patch.extend(old.into_iter().map(|(key, _)| (key, Value::Null)));
            (!patch.is_empty()).then(|| patch.into())
        }
        (old, new) => (old != new).then_some(new),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_patch_names_what_was_changed_added_or_removed() {
        let old = json!({"same": {"a": 1}, "map": {"kept": 1, "dropped": 2}, "list": [1, 2]});
        let new = json!({"same": {"a": 1}, "map": {"kept": 1, "added": {"b": 3}}, "list": [1]});
        assert_eq!(merge_patch(&old, &new), json!({"map": {"dropped": null, "added": {"b": 3}}, "list": [1]}));
        assert_eq!(merge_patch(&old, &old), json!({}));
    }
}
