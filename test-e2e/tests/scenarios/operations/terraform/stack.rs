//! What the CloudFormation stack makes, worked out by CloudFormation's rules.

use anyhow::bail;
use mullion_e2e::prelude::*;
use serde_json::Value;

use super::{ACCOUNT, Inventory, REGION};
use crate::operations::read;

/// The stack `mullion-prod` for the cluster `prod`, with these parameters besides.
pub fn inventory(mut parameters: Value) -> Result<Inventory> {
    parameters["ClusterName"] = json!("prod");
    let stack =
        Stack { template: serde_saphyr::from_str(&read("charts/mullion/cloudformation/mullion.yaml")?)?, parameters };
    let mut made = Inventory::new();
    for (id, resource) in stack.template["Resources"].as_object().context("the stack has no resources")? {
        if !resource["Condition"].is_null() && !stack.holds(&resource["Condition"]) {
            continue;
        }
        let it = stack.evaluate(&resource["Properties"]);
        let (name, content) = match resource["Type"].as_str().unwrap_or_default() {
            "AWS::IAM::Role" => {
                made.extend(policies_of(&it));
                let trust = &it["AssumeRolePolicyDocument"];
                (format!("role {}", it["RoleName"]), trust.as_str().map_or(Ok(trust.clone()), serde_json::from_str)?)
            }
            "AWS::IAM::InstanceProfile" => (format!("instance profile of {}", it["Roles"][0]), Value::Null),
            "AWS::EKS::AccessEntry" => {
                (format!("access for {}", it["PrincipalArn"]), json!([it["ClusterName"], it["Type"]]))
            }
            "AWS::EKS::PodIdentityAssociation" => (
                format!("identity of {} in {}", it["ServiceAccount"], it["Namespace"]),
                json!([it["ClusterName"], it["RoleArn"]]),
            ),
            "AWS::SQS::Queue" => (
                format!("queue {}", it["QueueName"]),
                json!([it["MessageRetentionPeriod"], it["SqsManagedSseEnabled"]]),
            ),
            "AWS::SQS::QueuePolicy" => ("the queue's policy".to_owned(), it["PolicyDocument"].clone()),
            "AWS::Events::Rule" => (
                format!("rule {}", stack.arn(id)),
                json!({"pattern": it["EventPattern"], "to": it["Targets"][0]["Arn"]}),
            ),
            // It counts where it is attached.
            "AWS::IAM::ManagedPolicy" => continue,
            other => bail!("{other} is not compared with the Terraform module"),
        };
        made.insert(name, content);
    }
    Ok(made)
}

fn policies_of(role: &Value) -> impl Iterator<Item = (String, Value)> {
    let name = &role["RoleName"];
    let attached = role["ManagedPolicyArns"].as_array().into_iter().flatten().map(move |policy| match policy {
        Value::String(_) => (format!("{name} has {policy}"), Value::Null),
        document => (format!("{name} has its own policy"), document.clone()),
    });
    let inline = role["Policies"].as_array().into_iter().flatten();
    attached.chain(inline.map(move |it| (format!("{name} has {}", it["PolicyName"]), it["PolicyDocument"].clone())))
}

struct Stack {
    template: Value,
    parameters: Value,
}

impl Stack {
    fn evaluate(&self, value: &Value) -> Value {
        let text = |value: &Value| value.as_str().expect("a function takes a name").to_owned();
        match value {
            Value::Array(items) => items.iter().map(|item| self.evaluate(item)).filter(|it| !it.is_null()).collect(),
            Value::Object(members) => match members.iter().next().map(|(key, argument)| (key.as_str(), argument)) {
                Some(("Ref", name)) => self.reference(&text(name)),
                Some(("Fn::GetAtt", names)) if names[1] == "Arn" => self.arn(&text(&names[0])),
                Some(("Fn::If", it)) => self.evaluate(&it[if self.holds(&it[0]) { 1 } else { 2 }]),
                Some(("Fn::Equals", it)) => json!(self.evaluate(&it[0]) == self.evaluate(&it[1])),
                Some(("Fn::Sub", pattern)) => {
                    let pattern = text(pattern);
                    let mut parts = pattern.split("${");
                    let start = parts.next().unwrap_or_default().to_owned();
                    let parts = parts.map(|part| part.split_once('}').expect("a name is closed"));
                    json!(parts.fold(start, |done, (name, rest)| done + &text(&self.reference(name)) + rest))
                }
                _ => members.iter().map(|(key, member)| (key.clone(), self.evaluate(member))).collect(),
            },
            scalar => scalar.clone(),
        }
    }

    fn holds(&self, condition: &Value) -> bool {
        let result = self.evaluate(&self.template["Conditions"][condition.as_str().unwrap_or_default()]);
        result.as_bool().unwrap_or_else(|| panic!("{condition} is {result}"))
    }

    /// A role or a queue stands for its name, and a policy for its document.
    fn reference(&self, name: &str) -> Value {
        let properties = &self.template["Resources"][name]["Properties"];
        let of_resource = ["RoleName", "QueueName", "PolicyDocument"].into_iter().find_map(|key| properties.get(key));
        match name {
            "AWS::AccountId" => json!(ACCOUNT),
            "AWS::NoValue" => Value::Null,
            "AWS::Partition" => json!("aws"),
            "AWS::Region" => json!(REGION),
            "AWS::StackName" => json!("mullion-prod"),
            "AWS::URLSuffix" => json!("amazonaws.com"),
            _ => self.evaluate(
                of_resource.or(self.parameters.get(name)).unwrap_or(&self.template["Parameters"][name]["Default"]),
            ),
        }
    }

    fn arn(&self, id: &str) -> Value {
        let name = self.reference(id).as_str().unwrap_or_default().to_owned();
        json!(match self.template["Resources"][id]["Type"].as_str() {
            Some("AWS::IAM::Role") => format!("arn:aws:iam::{ACCOUNT}:role/{name}"),
            Some("AWS::SQS::Queue") => format!("arn:aws:sqs:{REGION}:{ACCOUNT}:{name}"),
            // CloudFormation makes up a rule's name, so the module's will do: StateChangeRule ends in -state-change.
            _ => {
                let dashed =
                    |letter: char| letter.is_uppercase().then_some('-').into_iter().chain(letter.to_lowercase());
                let ending: String = id.trim_end_matches("Rule").chars().flat_map(dashed).collect();
                format!("arn:aws:events:{REGION}:{ACCOUNT}:rule/mullion-prod{ending}")
            }
        })
    }
}
