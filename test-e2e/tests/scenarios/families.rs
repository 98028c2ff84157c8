//! A node of every image family boots from its own user data, and has the room that was planned.

use k8s_openapi::api::core::v1::Node;
use mullion_e2e::cloud::{ACCOUNT_ID, CLUSTER, Instance, LINUX_ROLE, WINDOWS_ROLE};
use mullion_e2e::prelude::*;
use mullion_model::{Quantity, Resources};

const ROLE_LABEL: &str = "node-role.kubernetes.io/worker";

/// A pool whose labels, taint and reservation must all reach the node.
fn pool(name: &str, family: &str) -> Pool {
    Pool::new(name, family).provisioner(json!({
        "labels": {"example.com/debug": "on", ROLE_LABEL: "yes"},
        "taints": [{"key": "os", "value": "windows", "effect": "NoSchedule"}],
        "kubeletConfiguration": {"maxPods": 25, "systemReserved": {"cpu": "123m"}},
    }))
}

/// A Linux pod for the pool of its own name.
fn app(name: &str) -> App {
    let tolerations = json!({"tolerations": [{"key": "os", "operator": "Exists"}]});
    App::linux(name).select(names::PROVISIONER, name).pod(tolerations)
}

/// Waits for an app's pod, compares its node with the plan, and returns its instance.
async fn booted(bed: &Bed, app: &str) -> Result<Instance> {
    let seen = bed.node_of(&bed.until_running(app, 1).await?[0])?;
    // The watch of nodes may be behind that of pods.
    let node: Node = serde_json::from_value(bed.get("Node", seen.name()).await?)?;
    let machine = bed.until_some("its Machine is seen", || bed.machine(node.name())).await?;
    let planned = &machine.spec.allocatable.0;
    for resource in [names::CPU, names::MEMORY, names::PODS, names::POD_ADDRESS, names::NVIDIA_GPU] {
        let real = Resources::amount(resource, node.allocatable(resource).unwrap_or("0").parse::<Quantity>()?);
        // Memory is an estimate, and must err on the low side.
        let slack = if resource == names::MEMORY { real / 50 } else { 0 };
        assert!((real - slack..=real).contains(&planned.get(resource)), "{app}: {resource} is {real}: {planned:?}");
    }
    let disk = node.allocatable(names::EPHEMERAL_STORAGE).unwrap_or("0").parse::<Quantity>()?.units();
    assert!(planned.ephemeral_storage <= disk, "{app}: the disk is {disk}: {planned:?}");
    bed.cloud.instance(node.name())
}

async fn assert_boots(bed: &Bed, app: &str, system: System, image: &str) -> Result<()> {
    let instance = booted(bed, app).await?;
    assert!(instance.image.system == system && instance.image.name.contains(image), "{app}: {:?}", instance.image);
    let told = bed.kubelets.bootstrap(&instance.id)?;
    assert_eq!((told.max_pods, told.system_reserved["cpu"].as_str()), (Some(25), "123m"), "{app}");
    assert_eq!(told.labels["example.com/debug"], "on", "{app}");
    assert!(["os", names::UNREGISTERED_TAINT].iter().all(|key| told.taints.iter().any(|taint| taint.key == *key)));
    assert_eq!(bed.get("Node", &instance.node_name).await?["metadata"]["labels"][ROLE_LABEL], "yes", "{app}");
    Ok(())
}

#[test]
fn every_linux_family_boots_on_both_architectures_and_with_a_gpu() -> Result<()> {
    Setup::default().kubernetes_version("1.32").run(async |bed| {
        let families = [
            ("AL2023", System::Al2023, ["x86_64-standard", "arm64-standard", "x86_64-nvidia"]),
            ("AL2", System::Al2, ["eks-node", "eks-arm64-node", "eks-gpu-node"]),
            ("Bottlerocket", System::Bottlerocket, ["1.32-x86_64", "1.32-aarch64", "nvidia-x86_64"]),
            ("Ubuntu", System::Ubuntu, ["24.04-amd64", "24.04-arm64", "24.04-amd64"]),
        ];
        let mut expected = Vec::new();
        for (family, system, images) in families {
            let name = family.to_lowercase();
            let types = ["m5.large", "m6g.large", "g4dn.xlarge"];
            bed.apply(pool(&name, family).types(&types).require(names::ARCH, &["amd64", "arm64"])).await?;
            for (instance_type, image) in types.into_iter().zip(images) {
                let app_name = format!("{name}-{}", instance_type.replace('.', "-"));
                let gpus = u32::from(instance_type.starts_with('g'));
                let pod = app(&app_name).select(names::PROVISIONER, &name).select(names::INSTANCE_TYPE, instance_type);
                bed.apply(pod.container(json!({"resources": {"limits": {names::NVIDIA_GPU: gpus}}}))).await?;
                expected.push((app_name, system, image));
            }
        }
        for (app, system, image) in expected {
            assert_boots(bed, &app, system, image).await?;
        }
        Ok(())
    })
}

#[test]
fn every_windows_release_boots_in_both_editions() -> Result<()> {
    Setup::default().kubernetes_version("1.35").run(async |bed| {
        let mut expected = Vec::new();
        for (year, build) in [(2019, BUILD_2019), (2022, BUILD_2022), (2025, BUILD_2025)] {
            for edition in ["Core", "Full"] {
                let name = format!("{}-{year}", edition.to_lowercase());
                bed.apply(pool(&name, &format!("Windows{year}")).template(json!({"edition": edition}))).await?;
                bed.apply(App::windows(&name, build).select(names::PROVISIONER, &name)).await?;
                expected.push((name, build, format!("{year}-English-{edition}")));
            }
        }
        for (app, build, image) in expected {
            assert_boots(bed, &app, System::Windows(build), &image).await?;
        }
        Ok(())
    })
}

#[test]
fn one_windows_template_serves_2019_and_2022_side_by_side_with_the_users_scripts_and_options() -> Result<()> {
    scenario(async |bed| {
        bed.apply(Pool::windows().template(json!({
            "userData": "<powershell>\nWrite-Output 'before'\n</powershell>",
            "postBootstrapScript": "Write-Output \u{2018}after\u{2019}",
            "kubeletExtraArgs": ["--v=4"],
            "excludedSnatCIDRs": ["10.1.0.0/16", "10.2.0.0/16"],
        })))
        .await?;
        // This version has no 2025 image, which must hold up neither its pod's neighbours nor the other pool.
        bed.apply(Pool::new("next", "Windows2025")).await?;
        let apps = [("legacy", BUILD_2019), ("iis", BUILD_2022)];
        for (app, build) in apps.into_iter().chain([("future", BUILD_2025)]) {
            bed.apply(App::windows(app, build)).await?;
        }

        let service_range = bed.cloud.with(|account| account.cluster.service_cidr.clone());
        for (app, build) in apps {
            let instance = booted(bed, app).await?;
            assert_eq!(
                (instance.image.system, instance.tag(names::PROVISIONER)),
                (System::Windows(build), Some("windows"))
            );
            let told = bed.kubelets.bootstrap(&instance.id)?;
            assert_eq!(told.output.lines().collect::<Vec<_>>(), ["before", "Bootstrapped", "after"]);
            assert_eq!((told.flags["v"].as_str(), told.service_cidr.as_ref()), ("4", Some(&service_range)));
            assert_eq!(told.given["ExcludedSnatCIDRs"], json!(["10.1.0.0/16", "10.2.0.0/16"]));
        }
        let names_parameter = || {
            let images = condition(&bed.template("next"), "ImagesReady");
            images["status"] == "False" && images["message"].to_string().contains("Windows_Server-2025-English-Core")
        };
        bed.until("the 2025 template names the missing parameter", names_parameter).await?;
        assert_eq!(bed.cloud.launched().len(), 2);
        Ok(())
    })
}

#[test]
fn custom_images_boot_from_untouched_user_data_and_oversized_user_data_launches_nothing() -> Result<()> {
    scenario(async |bed| {
        let (cluster, images) = bed.cloud.with(|account| (account.cluster.clone(), account.images.clone()));
        let image = |system| images.iter().find(|image| image.system == system).map(|image| &image.id);
        let powershell = format!(
            "<powershell>\n& \"$env:ProgramFiles\\Amazon\\EKS\\Start-EKSBootstrap.ps1\" -EKSClusterName {CLUSTER} \
             -KubeletExtraArgs '--kube-reserved=cpu=500m,memory=2Gi'\n</powershell>"
        );
        let node_config = json!({"apiVersion": "node.eks.aws/v1alpha1", "kind": "NodeConfig", "spec": {"cluster": {
            "name": CLUSTER,
            "apiServerEndpoint": cluster.endpoint,
            "certificateAuthority": cluster.certificate,
            "cidr": cluster.service_cidr,
        }}})
        .to_string();
        let windows = json!({
            "os": "windows",
            "windowsBuild": BUILD_2019,
            "instanceProfile": WINDOWS_ROLE,
            "amiSelector": {"aws::ids": image(System::Windows(BUILD_2019))},
            "userData": powershell,
        });
        let linux = json!({"amiSelector": {"aws::ids": image(System::Al2023)}, "userData": node_config});
        // As `mullion convert` writes what Karpenter accepts.
        let stock = json!({
            "imagesFrom": "AL2023",
            "userData": node_config,
            "instanceProfile": null,
            "role": format!("arn:aws:iam::{ACCOUNT_ID}:role/eks/{LINUX_ROLE}"),
            "tags": {"kubernetes.io/cluster/another": "owned"},
        });
        bed.apply(Pool::new("stock", "Custom").template(stock)).await?;
        bed.apply(app("stock")).await?;
        bed.apply(Pool::new("own-windows", "Custom").template(windows)).await?;
        bed.apply(Pool::new("own-linux", "Custom").template(linux)).await?;
        bed.apply(Pool::new("wordy", "AL2023").template(json!({"userData": "#".repeat(16_000)}))).await?;
        bed.apply(App::windows("own-windows", BUILD_2019)).await?;
        bed.apply(app("own-linux")).await?;
        bed.apply(app("wordy")).await?;

        assert_eq!(booted(bed, "own-windows").await?.user_data(), powershell);
        assert_eq!(booted(bed, "own-linux").await?.user_data(), node_config);
        let stock = booted(bed, "stock").await?;
        assert_eq!(stock.user_data(), node_config);
        assert!(stock.image.name.starts_with("amazon-eks-node-al2023-x86_64-standard"), "{}", stock.image.name);
        let tag = |cluster| stock.tag(&format!("kubernetes.io/cluster/{cluster}"));
        assert_eq!((tag(CLUSTER), tag("another")), (Some("owned"), None));
        let says_why = || condition(&bed.provisioner("wordy"), "Ready")["message"].to_string().contains("16 KB");
        bed.until("the oversized user data is reported", says_why).await?;
        assert_eq!(bed.cloud.launched().len(), 3);
        Ok(())
    })
}

#[test]
fn a_type_is_not_launched_without_its_own_image_or_where_it_could_not_join() -> Result<()> {
    Setup::default().controller_stopped().run(async |bed| {
        bed.cloud.with(|account| {
            account
                .images
                .retain(|image| !image.name.contains("x86_64-nvidia") && !image.name.contains("arm64-standard"));
            let old = "2025-06-01T00:00:00Z".parse().unwrap_or_default();
            account.images.iter_mut().filter(|it| it.system == System::Bottlerocket).for_each(|it| it.created = old);
            account
                .types
                .values_mut()
                .filter(|it| it.name == "c5.large")
                .for_each(|it| std::sync::Arc::make_mut(&mut it.facts).hypervisor = "xen".into());
            account.cluster.service_cidr = "fd00:1::/108".into();
        });
        bed.controller.start()?;
        let types = [("g4dn.xlarge", "variant"), ("m6g.large", "variant"), ("c5.large", "IPv6")];
        for (index, (name, why)) in types.into_iter().enumerate() {
            let pool = format!("pool-{index}");
            bed.apply(Pool::new(&pool, "AL2023").types(&[name]).require(names::ARCH, &["amd64", "arm64"])).await?;
            bed.apply(App::linux(&pool).select(names::PROVISIONER, &pool)).await?;
            let is_told = || {
                bed.events("NoInstanceType")
                    .iter()
                    .any(|event| event.message.as_ref().is_some_and(|text| text.contains(name) && text.contains(why)))
            };
            bed.until("the pod is told why", is_told).await?;
        }
        let pids = json!({"kubeletConfiguration": {"systemReserved": {"pid": 1000}}});
        bed.apply(Pool::new("old", "Bottlerocket").provisioner(pids)).await?;
        bed.until("the pool is refused", || bed.provisioner("old").to_string().contains("October 2025")).await?;
        assert_eq!(bed.cloud.launched().len(), 0);
        Ok(())
    })
}
