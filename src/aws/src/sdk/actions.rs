//! Every AWS action that the controller calls, and how often it may.

/// An AWS action.
pub(crate) struct Action {
    /// Its name in an IAM policy.
    pub name: &'static str,
    pub rate: Rate,
    /// Whether it changes anything.
    pub writes: bool,
}

/// A token bucket. Each is smaller than AWS's own, which the rest of the account shares.
#[derive(Clone, Copy)]
pub(crate) struct Rate {
    pub burst: u32,
    pub per_second: u32,
}

/// EC2 allows 100 and 20.
const EC2_DESCRIBE: Rate = Rate { burst: 80, per_second: 15 };
/// EC2 allows 50 and 5 for changes, and 50 and 10 for describes with neither filter nor paging.
const EC2_OTHER: Rate = Rate { burst: 45, per_second: 4 };
/// EC2 allows 5 and 2.
const EC2_START: Rate = Rate { burst: 4, per_second: 2 };
const LOOK_UP: Rate = Rate { burst: 30, per_second: 10 };
const SLOW: Rate = Rate { burst: 10, per_second: 5 };
const QUEUE: Rate = Rate { burst: 200, per_second: 100 };

const fn read(name: &'static str, rate: Rate) -> Action {
    Action { name, rate, writes: false }
}

const fn write(name: &'static str, rate: Rate) -> Action {
    Action { name, rate, writes: true }
}

/// A call that is not listed here is refused before it is sent, so the shipped policy can be checked against the list.
pub(crate) const ACTIONS: &[Action] = &[
    read("arc-zonal-shift:GetManagedResource", SLOW),
    write("ec2:CreateFleet", EC2_OTHER),
    write("ec2:CreateLaunchTemplate", EC2_OTHER),
    write("ec2:DeleteLaunchTemplate", EC2_OTHER),
    read("ec2:DescribeAvailabilityZones", EC2_OTHER),
    read("ec2:DescribeCapacityReservations", EC2_DESCRIBE),
    read("ec2:DescribeFleets", EC2_DESCRIBE),
    read("ec2:DescribeImages", EC2_DESCRIBE),
    read("ec2:DescribeInstanceStatus", EC2_DESCRIBE),
    read("ec2:DescribeInstanceTypeOfferings", EC2_DESCRIBE),
    read("ec2:DescribeInstanceTypes", EC2_DESCRIBE),
    read("ec2:DescribeInstances", EC2_DESCRIBE),
    read("ec2:DescribeLaunchTemplates", EC2_DESCRIBE),
    read("ec2:DescribeSecurityGroups", EC2_DESCRIBE),
    read("ec2:DescribeSpotPriceHistory", EC2_DESCRIBE),
    read("ec2:DescribeSubnets", EC2_DESCRIBE),
    write("ec2:RebootInstances", EC2_OTHER),
    write("ec2:StartInstances", EC2_START),
    write("ec2:StopInstances", EC2_OTHER),
    write("ec2:TerminateInstances", EC2_OTHER),
    read("eks:DescribeAccessEntry", SLOW),
    read("eks:DescribeCluster", SLOW),
    write("iam:AddRoleToInstanceProfile", SLOW),
    write("iam:CreateInstanceProfile", SLOW),
    write("iam:DeleteInstanceProfile", SLOW),
    read("iam:GetInstanceProfile", SLOW),
    read("iam:ListAttachedRolePolicies", SLOW),
    read("iam:ListInstanceProfiles", SLOW),
    read("iam:ListRolePolicies", SLOW),
    write("iam:RemoveRoleFromInstanceProfile", SLOW),
    read("pricing:GetProducts", SLOW),
    write("sqs:DeleteMessage", QUEUE),
    read("sqs:GetQueueUrl", SLOW),
    // Receiving hides a message from other readers.
    write("sqs:ReceiveMessage", QUEUE),
    read("ssm:GetParameter", LOOK_UP),
];

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use serde_json::Value;

    use super::*;

    /// What AWS checks besides the call itself, when it launches a fleet or creates a tagged resource.
    const IMPLIED: [&str; 5] =
        ["ec2:CreateTags", "ec2:RunInstances", "iam:CreateServiceLinkedRole", "iam:PassRole", "iam:TagInstanceProfile"];

    fn statements() -> Vec<Value> {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../charts/mullion/cloudformation/mullion.yaml");
        let stack: Value = serde_saphyr::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
        stack["Resources"]["ControllerPolicy"]["Properties"]["PolicyDocument"]["Statement"].as_array().unwrap().clone()
    }

    fn actions(statement: &Value) -> impl Iterator<Item = &str> {
        assert_eq!(statement["Effect"], "Allow");
        statement["Action"].as_array().unwrap().iter().map(|action| action.as_str().unwrap())
    }

    #[test]
    fn the_policy_allows_what_the_controller_calls_and_no_more() {
        let statements = statements();
        let allowed: BTreeSet<_> = statements.iter().flat_map(actions).collect();
        assert_eq!(allowed, ACTIONS.iter().map(|action| action.name).chain(IMPLIED).collect());
    }

    #[test]
    fn the_policy_touches_only_what_has_our_tag() {
        let changes = [
            "ec2:TerminateInstances",
            "ec2:RebootInstances",
            "ec2:StopInstances",
            "ec2:StartInstances",
            "ec2:DeleteLaunchTemplate",
        ];
        for statement in statements().iter().filter(|statement| actions(statement).any(|a| changes.contains(&a))) {
            let tag = &statement["Condition"]["StringEquals"]["aws:ResourceTag/mullion.sh/cluster"];
            assert_eq!(tag["Ref"], "ClusterName", "{statement}");
        }
    }
}
