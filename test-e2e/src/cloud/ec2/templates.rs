//! Launch templates.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::filters::{Filters, named};
use super::{specified_tags, tag_set};
use crate::cloud::account::{Account, LaunchTemplate};
use crate::cloud::wire::{Refusal, Reply, page, require, required};

const UNKNOWN_NAME: &str = "InvalidLaunchTemplateName.NotFoundException";
const UNKNOWN_ID: &str = "InvalidLaunchTemplateId.NotFound";

pub(super) fn create(account: &mut Account, params: &Value) -> Reply {
    let name = required(params, "LaunchTemplateName")?;
    let legal =
        (3..=128).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "().-/_".contains(c));
    require(legal, "InvalidLaunchTemplateName.MalformedException", format!("The name '{name}' is not valid"))?;
    let unused = account.launch_templates.iter().all(|template| template.name != name);
    require(unused, "InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name already in use.")?;
    let data = &params["LaunchTemplateData"];
    require(data.is_object(), "MissingParameter", "The request must contain LaunchTemplateData")?;
    let is_known = !account.region.starts_with("us-iso") || data["MetadataOptions"]["HttpProtocolIpv6"].is_null();
    require(is_known, "UnknownParameter", "The parameter HttpProtocolIpv6 is not recognized")?;
    let user_data = BASE64_STANDARD.decode(data["UserData"].as_str().unwrap_or_default());
    let user_data =
        user_data.map_err(|_| Refusal::new("InvalidUserData.Malformed", "Invalid BASE64 encoding of user data."))?;
    require(user_data.len() <= 16_384, "InvalidUserData.Malformed", "User data is limited to 16384 bytes.")?;
    let template = LaunchTemplate {
        tags: specified_tags(params, "launch-template")?,
        id: account.new_id("lt"),
        name: name.to_owned(),
        created: jiff::Timestamp::now(),
        data: data.clone(),
        foreign: false,
    };
    let reply = json!({"launchTemplate": summary(&template)});
    account.launch_templates.push(template);
    Ok(reply)
}

pub(super) fn describe(account: &Account, params: &Value) -> Reply {
    const KNOWN: &[&str] = &["launch-template-name"];
    let filters = Filters::read(params, KNOWN)?;
    let found = named(&account.launch_templates, &params["LaunchTemplateId"], |template| &template.id, UNKNOWN_ID)?;
    let mut found = named(found, &params["LaunchTemplateName"], |template| &template.name, UNKNOWN_NAME)?;
    found.retain(|template| filters.admit(KNOWN, &[&template.name], &template.tags));
    let (entries, next) = page(found.into_iter().map(summary), params, 200)?;
    Ok(json!({"launchTemplates": entries, "nextToken": next}))
}

pub(super) fn delete(account: &mut Account, params: &Value) -> Reply {
    let template = find(account, params)?.clone();
    if template.foreign {
        account.trespasses.push(format!("DeleteLaunchTemplate on {}", template.name));
    }
    account.launch_templates.retain(|other| other.id != template.id);
    Ok(json!({"launchTemplate": summary(&template)}))
}

/// The template that a request names by `LaunchTemplateId` or `LaunchTemplateName`.
pub(super) fn find<'a>(account: &'a Account, params: &Value) -> Result<&'a LaunchTemplate, Refusal> {
    let (id, name) = (params["LaunchTemplateId"].as_str(), params["LaunchTemplateName"].as_str());
    require(
        id.is_some() != name.is_some(),
        "InvalidParameterCombination",
        "Give either the template's ID or its name",
    )?;
    let found = account.launch_templates.iter().find(|each| id == Some(&each.id) || name == Some(&each.name));
    let code = if id.is_some() { UNKNOWN_ID } else { UNKNOWN_NAME };
    found.ok_or_else(|| Refusal::new(code, "The specified launch template does not exist."))
}

fn summary(template: &LaunchTemplate) -> Value {
    json!({
        "launchTemplateId": template.id,
        "launchTemplateName": template.name,
        "createTime": template.created.to_string(),
        "defaultVersionNumber": 1,
        "latestVersionNumber": 1,
        "tagSet": tag_set(&template.tags),
    })
}
