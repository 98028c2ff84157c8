//! Scale-ups of a workload that is spread over hostnames and already has pods on every node.

use fastrand::Rng;
use mullion_e2e::Manifest;

use super::*;

/// An m5.xlarge holds four.
fn web(max_skew: usize, replicas: usize) -> Result<Vec<Value>> {
    let spread = json!({
        "topologyKey": names::HOSTNAME, "maxSkew": max_skew, "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": "web"}},
    });
    let app = App::linux("web").requests("900m", "1Gi").replicas(replicas.try_into()?);
    let pool = Pool::linux().types(&["m5.xlarge"]);
    Ok([pool.objects()?, app.pod(json!({"topologySpreadConstraints": [spread]})).objects()?].concat())
}

/// A node that has room for no more than the pods that it runs.
fn full_node(pods: usize) -> Value {
    let labels = json!({names::OS: "linux", names::ARCH: "amd64", names::ZONE: ZONES[0]});
    json!({"labels": labels, "allocatable": {"cpu": "4", "memory": "16Gi", "pods": pods.to_string()}})
}

#[test]
fn kube_scheduler_lets_new_nodes_catch_up_with_the_emptiest_and_go_no_further() -> Result<()> {
    Setup::default().controller_stopped().run(async |bed| {
        let (mut on_one_node, pods) = (0, Api::<Pod>::default_namespaced(bed.client()));
        for seed in seeds()? {
            let rng = &mut Rng::with_seed(seed);
            let running: Vec<_> = (0..rng.usize(1..4)).map(|_| rng.usize(1..5)).collect();
            let (max_skew, pending) = (rng.usize(1..3), rng.usize(2..10));
            let objects = web(max_skew, pending)?;
            let plan = scale_up(bed, &objects, &running).await.with_context(|| format!("seed {seed}"))?;
            let planned = list(&plan["nodes"]).iter().map(|node| list(&node["pods"]).len());
            let most = (running.iter().min().unwrap_or(&0) + max_skew).min(4);
            assert_eq!(
                (planned.len(), planned.clone().sum()),
                (pending.div_ceil(most), pending),
                "seed {seed}: {plan}"
            );
            on_one_node = planned.fold(on_one_node, usize::max);
            clear(bed, &objects).await?;
        }
        assert!(on_one_node > 2, "no node got more than maxSkew pods");

        // The plan stops where kube-scheduler does: beside a node with one pod, a new one takes two of the three.
        let objects = web(1, 2)?;
        scale_up(bed, &objects, &[1]).await?;
        pods.create(&PostParams::default(), &pod_object(&objects, "web-third", "node-0")?).await?;
        bed.eventually("the third pod is refused for its spread", async || {
            let conditions = pods.get("web-third").await?.status.and_then(|status| status.conditions);
            Ok(conditions
                .iter()
                .flatten()
                .filter_map(|it| it.message.as_ref())
                .any(|it| it.contains("topology spread")))
        })
        .await
    })
}

/// Starts nodes with so many pods each, plans from them, and waits until every new pod is bound as planned.
async fn scale_up(bed: &Bed, objects: &[Value], running: &[usize]) -> Result<Value> {
    let (nodes, pods) = (Api::<Node>::all(bed.client()), Api::<Pod>::default_namespaced(bed.client()));
    let mut input = objects.to_vec();
    for (count, name) in running.iter().zip((0..).map(|index| format!("old-{index}"))) {
        let node = node_object(&full_node(*count), &name)?;
        nodes.create(&PostParams::default(), &node).await?;
        input.push(json!(node));
        for index in 0..*count {
            let mut pod = pod_object(objects, &format!("web-{}x{index}", name.replace('-', "")), &name)?;
            pod.spec.iter_mut().for_each(|spec| spec.node_name = Some(name.clone()));
            pods.create(&PostParams::default(), &pod).await?;
            input.push(json!(pod));
        }
    }
    let plan = plan(bed, &input)?;
    let planned: Vec<_> = list(&plan["nodes"]).iter().zip((0..).map(|index| format!("node-{index}"))).collect();
    open_nodes(bed, &planned).await?;
    let expected = running.iter().sum::<usize>() + create_pods(bed, objects, &planned).await?;
    bed.until("every pod is bound", || bound(bed) == expected).await.with_context(|| plan.to_string())?;
    Ok(plan)
}
