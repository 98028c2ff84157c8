//! The Terraform module, applied by OpenTofu to moto and a real API server, and compared with the CloudFormation stack.

mod module;
mod stack;

use std::collections::BTreeMap;
use std::path::Path;

use mullion_e2e::moto::Moto;
use mullion_e2e::prelude::*;
use mullion_e2e::process::{output, tool};
use mullion_e2e::{Cluster, checkout};
use serde_json::Value;

const ACCOUNT: &str = "123456789012";
const REGION: &str = "eu-west-1";
const ISSUER: &str = "oidc.eks.eu-west-1.amazonaws.com/id/ABC";

/// What an installation makes in AWS: each thing by a description, in terms that both tools share.
type Inventory = BTreeMap<String, Value>;

#[tokio::test]
async fn the_module_installs_the_chart_and_makes_what_the_stack_makes() -> Result<()> {
    let (moto, cluster) = tokio::try_join!(Moto::start(), Cluster::start())?;
    let root = Root { moto: &moto, cluster: &cluster };

    // moto has neither access entries nor Pod Identity, so these settings are the ones that can be applied.
    root.write(json!({
        "namespace": "nodes", "service_account": "scaler", "create_access_entries": false,
        "oidc_provider": format!("https://{ISSUER}"), "create_pod_identity_association": false,
        "other_node_role": "team/*", "image_parameter_path": "/images/",
    }))?;
    root.init().await?;
    root.tofu(&["apply", "-auto-approve"]).await?;
    let parameters = json!({
        "Namespace": "nodes", "ServiceAccount": "scaler", "CreateAccessEntries": "false", "OidcProvider": ISSUER,
        "OtherNodeRole": "team/*", "ImageParameterPath": "/images/",
    });
    let plan = root.plan().await?;
    assert_same(module::inventory(&plan)?, stack::inventory(parameters)?);
    for change in plan["resource_changes"].as_array().context("the plan has no resources")? {
        assert_eq!(change["change"]["actions"], json!(["no-op"]), "a second apply would change {change:#}");
    }

    let account = cluster.get("ServiceAccount", "nodes/scaler").await?;
    let role = format!("arn:aws:iam::{ACCOUNT}:role/mullion-prod-controller");
    assert_eq!(account["metadata"]["annotations"]["eks.amazonaws.com/role-arn"], role);
    let deployment = cluster.get("Deployment", "nodes/mullion").await?;
    let environment = deployment["spec"]["template"]["spec"]["containers"][0]["env"].as_array().context("no env")?;
    for (name, value) in [("CLUSTER_NAME", "prod"), ("INTERRUPTION_QUEUE", "mullion-prod-interruptions")] {
        assert!(environment.contains(&json!({"name": name, "value": value})), "{environment:?}");
    }

    root.write(json!({}))?;
    assert_same(module::inventory(&root.plan().await?)?, stack::inventory(json!({}))?);
    Ok(())
}

fn assert_same(module: Inventory, stack: Inventory) {
    assert_eq!(Vec::from_iter(module.keys()), Vec::from_iter(stack.keys()));
    for ((name, in_module), in_stack) in module.into_iter().zip(stack.into_values()) {
        assert_eq!(canonical(in_module), canonical(in_stack), "{name} differs");
    }
}

/// To IAM and EventBridge the order of a list means nothing, and a list of one is its item.
fn canonical(value: Value) -> Value {
    match value {
        Value::Array(mut items) if items.len() == 1 => canonical(items.remove(0)),
        Value::Array(items) => {
            let mut items = Vec::from_iter(items.into_iter().map(canonical));
            items.sort_by_cached_key(Value::to_string);
            Value::Array(items)
        }
        Value::Object(members) => {
            json!(BTreeMap::from_iter(members.into_iter().map(|(key, member)| (key, canonical(member)))))
        }
        scalar => scalar,
    }
}

/// A root module that calls ours, in the cluster's folder.
struct Root<'a> {
    moto: &'a Moto,
    cluster: &'a Cluster,
}

impl Root<'_> {
    fn write(&self, mut call: Value) -> Result<()> {
        call["source"] = json!("./checkout/terraform");
        call["cluster_name"] = json!("prod");
        call["values"] = json!(["image: {repository: registry.invalid/mullion}"]);
        // No node is there to run the pods.
        call["wait"] = json!(false);
        let helm = json!({"kubernetes": {"config_path": self.cluster.kubeconfig()}});
        let root = json!({"provider": {"aws": {"region": REGION}, "helm": helm}, "module": {"mullion": call}});
        Ok(std::fs::write(self.cluster.folder().join("main.tf.json"), root.to_string())?)
    }

    /// Takes the providers from beside OpenTofu, where `hack/tools` puts them under the name of Terraform's registry.
    async fn init(&self) -> Result<()> {
        let program = Path::new(tool("tofu")?.get_program()).canonicalize()?;
        let installed = program.with_file_name("../plugins/registry.terraform.io/hashicorp");
        let folder = self.cluster.folder();
        for provider in ["aws", "helm"] {
            let version = installed.join(provider).read_dir()?.next().context("no provider")??;
            let platform = version.path().read_dir()?.next().context("no provider")??;
            let mirror =
                folder.join("plugins/registry.opentofu.org/hashicorp").join(provider).join(version.file_name());
            std::fs::create_dir_all(&mirror)?;
            std::os::unix::fs::symlink(platform.path(), mirror.join(platform.file_name()))?;
        }
        std::os::unix::fs::symlink(checkout(), folder.join("checkout"))?;
        self.tofu(&["init", "-plugin-dir=plugins"]).await.map(drop)
    }

    async fn plan(&self) -> Result<Value> {
        self.tofu(&["plan", "-out=plan"]).await?;
        Ok(serde_json::from_str(&self.tofu(&["show", "-json", "plan"]).await?)?)
    }

    async fn tofu(&self, arguments: &[&str]) -> Result<String> {
        let mut tofu = tool("tofu")?;
        tofu.arg(arguments[0]).arg("-no-color").args(&arguments[1..]).current_dir(self.cluster.folder());
        tofu.env("HOME", self.cluster.folder()).env("AWS_ENDPOINT_URL", self.moto.url());
        tofu.envs([("AWS_ACCESS_KEY_ID", "dummy"), ("AWS_SECRET_ACCESS_KEY", "dummy")]);
        tofu.env("AWS_EC2_METADATA_DISABLED", "true");
        output(tofu).await
    }
}
