//! The bed's own behaviour, with the scenario in the controller's place: a witness must be able to say no.

use base64::prelude::{BASE64_STANDARD, Engine};
use mullion_e2e::cloud::{Cloud, Instance, WINDOWS_ROLE};
use mullion_e2e::prelude::*;

async fn ec2(cloud: &Cloud, action: &str, parameters: &[(&str, &str)]) -> Result<String> {
    let form =
        form_urlencoded::Serializer::new(String::new()).append_pair("Action", action).extend_pairs(parameters).finish();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    let request =
        client.post(cloud.url()).header("authorization", "Credential=dummy/20250101/us-east-1/ec2/aws4_request");
    Ok(request.body(form).send().await?.text().await?)
}

/// Launches Windows 2022 with this user data, under a token that is also the Machine's UID. Returns EC2's last reply.
async fn launch(cloud: &Cloud, token: &str, kind: &str, user_data: &str) -> Result<String> {
    let (image, subnet) = cloud.with(|account| {
        let image = account.images.iter().find(|image| image.system == System::Windows(BUILD_2022));
        (image.map(|image| image.id.clone()).unwrap_or_default(), account.subnets[0].id.clone())
    });
    let template = [
        ("LaunchTemplateName", token),
        ("LaunchTemplateData.ImageId", &image),
        ("LaunchTemplateData.IamInstanceProfile.Name", WINDOWS_ROLE),
        ("LaunchTemplateData.MetadataOptions.InstanceMetadataTags", "disabled"),
        ("LaunchTemplateData.UserData", &BASE64_STANDARD.encode(user_data)),
    ];
    let made = ec2(cloud, "CreateLaunchTemplate", &template).await?;
    let fleet = [
        ("Type", "instant"),
        ("ClientToken", token),
        ("TargetCapacitySpecification.TotalTargetCapacity", "1"),
        ("TargetCapacitySpecification.DefaultTargetCapacityType", "on-demand"),
        ("LaunchTemplateConfigs.1.LaunchTemplateSpecification.LaunchTemplateName", token),
        ("LaunchTemplateConfigs.1.LaunchTemplateSpecification.Version", "1"),
        ("LaunchTemplateConfigs.1.Overrides.1.InstanceType", kind),
        ("LaunchTemplateConfigs.1.Overrides.1.SubnetId", &subnet),
        ("TagSpecification.1.ResourceType", "instance"),
        ("TagSpecification.1.Tag.1.Key", names::MACHINE_UID_TAG),
        ("TagSpecification.1.Tag.1.Value", token.trim_end_matches("-again")),
    ];
    if made.contains("InvalidUserData") { Ok(made) } else { ec2(cloud, "CreateFleet", &fleet).await }
}

fn script(cluster: &str, kubelet: &str) -> String {
    let call = r#"& "$env:ProgramFiles\Amazon\EKS\Start-EKSBootstrap.ps1""#;
    format!("<powershell>\n{call} -EKSClusterName {cluster} -KubeletExtraArgs '{kubelet}'\n</powershell>")
}

fn newest(bed: &Bed) -> Result<Instance> {
    bed.cloud.launched().pop().context("nothing was launched")
}

#[test]
fn the_cloud_refuses_what_ec2_refuses_and_only_right_user_data_makes_a_node() -> Result<()> {
    Setup::default().controller_stopped().run(async |bed| {
        let good =
            script("bed", "--node-labels=team=a --register-with-taints=os=windows:NoSchedule --kube-reserved=cpu=1");
        assert!(
            launch(&bed.cloud, "huge", "m5.large", &"#".repeat(16_385)).await?.contains("InvalidUserData.Malformed")
        );
        assert!(launch(&bed.cloud, "arm", "m6g.large", &good).await?.contains("does not match the architecture"));
        assert!(launch(&bed.cloud, "unlicensed", "dl1.24xlarge", &good).await?.contains("UnsupportedOperation"));
        assert!(bed.cloud.launched().is_empty());

        let first = launch(&bed.cloud, "good", "m5.large", &good).await?;
        assert_eq!(launch(&bed.cloud, "good", "m5.large", &good).await?, first);
        assert!(launch(&bed.cloud, "good", "m5.xlarge", &good).await?.contains("IdempotentParameterMismatch"));
        let name = newest(bed)?.node_name;
        let usable = || bed.node(&name).filter(|node| node.allocatable(names::POD_ADDRESS).is_some());
        let node = bed.until_some("the node has addresses", usable).await?;
        assert_eq!(
            (node.label("team"), node.label(names::WINDOWS_BUILD), node.has_taint("os")),
            ("a", BUILD_2022, true)
        );
        assert_eq!((node.allocatable("cpu"), node.allocatable(names::POD_ADDRESS)), (Some("1"), Some("9")));

        for (token, wrong, complaint) in [
            ("cluster", script("other", ""), "no cluster"),
            ("flag", script("bed", "--max-pod=3"), "no such flag"),
            ("label", script("bed", "--node-labels=node-role.kubernetes.io/x=y"), "may not set"),
            ("parameter", script("bed -Cidr x", ""), "no bootstrap"),
            ("blocks", good.repeat(2), "exactly one"),
        ] {
            launch(&bed.cloud, token, "m5.large", &wrong).await?;
            let id = newest(bed)?.id;
            let failure = bed.until_some("it has failed to join", || bed.kubelets.failures().remove(&id)).await?;
            assert!(failure.contains(complaint), "{token}: {failure}");
        }
        assert_eq!(bed.nodes().len(), 1);
        bed.cloud.launched().iter().try_for_each(|instance| bed.cloud.terminate(&instance.id))
    })
}

#[test]
fn a_double_launch_a_foreign_termination_and_a_broken_budget_fail_a_scenario() {
    let outcome = Setup::default().controller_stopped().run(async |bed| {
        let foreign = bed.kubelets.add_foreign_node("m5.large", System::Al2023, &[])?;
        bed.apply(App::linux("db").max_unavailable(0)).await?;
        bed.until_running("db", 1).await?;
        bed.until("the budget counts the pod", || bed.budget("default/db")["status"]["currentHealthy"] == 1).await?;

        launch(&bed.cloud, "twice", "m5.large", "").await?;
        launch(&bed.cloud, "twice-again", "m5.large", "").await?;
        ec2(&bed.cloud, "TerminateInstances", &[("InstanceId.1", &foreign.id)]).await?;
        bed.cloud.launched().iter().try_for_each(|instance| bed.cloud.terminate(&instance.id))
    });
    let complaint = format!("{outcome:?}");
    for expected in ["launched for the same Machine", "somebody else's", "broke the budget default/db"] {
        assert!(complaint.contains(expected), "{complaint}");
    }
}
