//! A second witness to the shape of our requests: moto, which was written without Mullion in mind.

use aws_sdk_eks::types::{KubernetesNetworkConfigRequest, VpcConfigRequest};
use base64::prelude::{BASE64_STANDARD, Engine};
use mullion_e2e::cloud::{CLUSTER, WINDOWS_ROLE};
use mullion_e2e::moto::Moto;
use mullion_e2e::prelude::*;
use mullion_model::{CapacityType, catalogue};
use mullion_reconcile::cloud::{Cloud, InUse, NoticeKind, Termination};
use mullion_reconcile::metrics::Metrics;

use crate::rig::{FIRST, connect, launched, prepare, resolve, sdk_config};

/// Creates a cluster, a role and a queue, and returns a pool that selects among moto's own subnets and groups.
async fn furnish(url: &str) -> Result<Pool> {
    let config = sdk_config(url);
    let ec2 = aws_sdk_ec2::Client::new(&config);
    let subnets = ec2.describe_subnets().send().await?.subnets.unwrap_or_default();
    let tag = aws_sdk_ec2::types::Tag::builder().key("karpenter.sh/discovery").value(CLUSTER).build();
    let ours = subnets.into_iter().filter(|subnet| subnet.availability_zone() == Some(ZONES[0]));
    ec2.create_tags().set_resources(ours.map(|subnet| subnet.subnet_id).collect()).tags(tag).send().await?;
    // moto's Windows images are Amazon's plain ones, which are refused for having no kubelet.
    let named = aws_sdk_ec2::types::Filter::builder().name("name").values("Windows_Server-2016-English-Full-Base-*");
    let plain = ec2.describe_images().filters(named.build()).send().await?.images.unwrap_or_default().pop();
    let copy = ec2.copy_image().set_source_image_id(plain.context("no image")?.image_id).source_region("us-east-1");
    copy.name("acme-windows-eks").send().await?;
    let role =
        aws_sdk_iam::Client::new(&config).create_role().role_name(WINDOWS_ROLE).assume_role_policy_document("{}");
    let role = role.send().await?.role.context("no role")?;
    let cluster = aws_sdk_eks::Client::new(&config).create_cluster().name(CLUSTER).version("1.34").role_arn(role.arn);
    let network = KubernetesNetworkConfigRequest::builder().service_ipv4_cidr("172.21.0.0/16").build();
    cluster.kubernetes_network_config(network).resources_vpc_config(VpcConfigRequest::builder().build()).send().await?;
    Ok(Pool::new("windows", "Windows2022").template(json!({
        "instanceProfile": null, "role": WINDOWS_ROLE,
        "securityGroupSelector": null, "securityGroupSelectorTerms": [{"name": "default"}],
        "amiSelector": {"aws::name": "acme-windows-*"},
    })))
}

#[tokio::test]
async fn moto_understands_the_whole_life_of_a_windows_instance() -> Result<()> {
    let moto = Moto::start().await?;
    let url = moto.url();
    let pool = furnish(&url).await?;
    // moto has no Pricing API, and makes up an endpoint for the cluster.
    let aws = connect(&url, &["--isolated-vpc", "--cluster-endpoint=https://127.0.0.1:1"], Metrics::default())?;

    // The bundled catalogue was generated from the same descriptions by other code.
    let market = aws.market().await?.market.clone();
    let bundled = catalogue::instance_types();
    let pairs: Vec<_> = bundled.iter().filter_map(|it| Some((it, &*market.listing(&it.name)?.instance_type))).collect();
    assert!(pairs.len() > 1000, "{}", pairs.len());
    pairs.into_iter().for_each(|(bundled, described)| assert_eq!(bundled, described));

    let resolved = resolve(&aws, &pool).await?;
    assert_eq!(
        (resolved.subnets.len(), resolved.security_groups.len(), resolved.images.len()),
        (1, 1, 1),
        "{resolved:?}"
    );
    let request = prepare(&aws, &pool, CapacityType::OnDemand, &["m5.large", "c5.large"], &ZONES[..1]).await?;
    let ec2 = aws_sdk_ec2::Client::new(&sdk_config(&url));
    let stored = ec2.describe_launch_template_versions().launch_template_id(&request.templates[0].id).versions("1");
    let stored = stored.send().await?.launch_template_versions.and_then(|mut all| all.pop()?.launch_template_data);
    let user_data = BASE64_STANDARD.decode(stored.and_then(|data| data.user_data).context("no user data")?)?;
    assert!(String::from_utf8(user_data)?.contains("-DNSClusterIP '172.21.0.10'"));

    let instance = launched(aws.launch(&request, &FIRST).await)?;
    assert_eq!((instance.instance_type.as_str(), instance.zone.as_str()), ("m5.large", ZONES[0]));
    let found = aws.find(FIRST.machine_uid).await?;
    assert_eq!(
        found.iter().map(|it| (&it.id, &it.image_id)).collect::<Vec<_>>(),
        [(&instance.id, &resolved.images[0].id)]
    );
    aws.reboot(&instance.id).await?;

    let sqs = aws_sdk_sqs::Client::new(&sdk_config(&url));
    let queue = sqs.create_queue().queue_name("notices").send().await?.queue_url;
    sqs.send_message().set_queue_url(queue).message_body(Notice::SpotWarning.body(&instance.id)).send().await?;
    let message = aws.receive_messages("notices").await?.pop().context("no message")?;
    assert_eq!(message.notice?.map(|notice| notice.kind), Some(NoticeKind::SpotWarning));
    aws.delete_message("notices", &message.receipt).await?;

    assert_eq!(aws.terminate(&instance.id).await?, Termination::Accepted);
    assert_eq!(aws.instances().await?, []);
    // moto cannot filter instances by profile, so the role stays in use.
    let in_use = InUse { roles: [WINDOWS_ROLE.to_owned()].into(), ..InUse::default() };
    assert_eq!(aws.collect(&in_use, Duration::ZERO).await?.len(), request.templates.len());
    Ok(())
}
