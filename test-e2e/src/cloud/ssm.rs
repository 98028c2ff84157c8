//! Systems Manager's parameters.

use serde_json::{Value, json};

use super::account::Account;
use super::wire::{Refusal, Reply, required};

pub(super) fn perform(account: &Account, action: &str, params: &Value) -> Reply {
    let parameter = |name: &str| {
        account.parameters.get(name).map(|value| json!({"Name": name, "Type": "String", "Value": value, "Version": 1}))
    };
    match action {
        "GetParameter" => match parameter(required(params, "Name")?) {
            Some(found) => Ok(json!({"Parameter": found})),
            None => Err(Refusal::new("ParameterNotFound", "")),
        },
        _ => Err(Refusal::unknown_action(action)),
    }
}
