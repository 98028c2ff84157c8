//! What the Terraform module makes, read from a plan in JSON.

use anyhow::bail;
use mullion_e2e::prelude::*;
use serde_json::Value;

use super::Inventory;

pub fn inventory(plan: &Value) -> Result<Inventory> {
    let resources = plan["planned_values"]["root_module"]["child_modules"][0]["resources"].as_array();
    let resources = resources.context("the plan has no resources")?;
    let find = |kind: &str, key: &str, wanted: &Value| {
        resources.iter().find(|it| it["type"] == kind && it["values"][key] == *wanted).map(|it| &it["values"])
    };
    let document = |text: &Value| serde_json::from_str::<Value>(text.as_str().unwrap_or_default());
    let mut made = Inventory::new();
    for resource in resources {
        let it = &resource["values"];
        let (name, content) = match resource["type"].as_str().unwrap_or_default() {
            "aws_iam_role" => (format!("role {}", it["name"]), document(&it["assume_role_policy"])?),
            "aws_iam_role_policy" => (format!("{} has {}", it["role"], it["name"]), document(&it["policy"])?),
            "aws_iam_role_policy_attachment" => match find("aws_iam_policy", "arn", &it["policy_arn"]) {
                Some(own) => (format!("{} has its own policy", it["role"]), document(&own["policy"])?),
                None => (format!("{} has {}", it["role"], it["policy_arn"]), Value::Null),
            },
            "aws_iam_instance_profile" => (format!("instance profile of {}", it["role"]), Value::Null),
            "aws_eks_access_entry" => {
                (format!("access for {}", it["principal_arn"]), json!([it["cluster_name"], it["type"]]))
            }
            "aws_eks_pod_identity_association" => (
                format!("identity of {} in {}", it["service_account"], it["namespace"]),
                json!([it["cluster_name"], it["role_arn"]]),
            ),
            "aws_sqs_queue" => (
                format!("queue {}", it["name"]),
                json!([it["message_retention_seconds"], it["sqs_managed_sse_enabled"]]),
            ),
            "aws_sqs_queue_policy" => ("the queue's policy".to_owned(), document(&it["policy"])?),
            "aws_cloudwatch_event_target" => {
                let rule = find("aws_cloudwatch_event_rule", "name", &it["rule"]).context("a target has no rule")?;
                (
                    format!("rule {}", rule["arn"]),
                    json!({"pattern": document(&rule["event_pattern"])?, "to": it["arn"]}),
                )
            }
            // The first two count where they are used.
            "aws_iam_policy" | "aws_cloudwatch_event_rule" | "helm_release" => continue,
            _ if resource["mode"] == "data" => continue,
            other => bail!("{other} is not compared with the stack"),
        };
        made.insert(name, content);
    }
    Ok(made)
}
