use mullion_e2e::prelude::*;

use super::setup;

#[test]
fn a_static_pool_keeps_its_number_through_pods_a_loss_a_rollout_and_scaling() -> Result<()> {
    setup().run(async |bed| {
        let fixed = json!({"replicas": 2, "drift": {"enabled": true}, "karpenterLabels": ["karpenter.sh/initialized"]});
        let pool = Pool::windows().types(&["m5.large"]).require(names::TENANCY, &["dedicated"]).provisioner(fixed);
        let pool = pool.require(names::WINDOWS_BUILD, &[BUILD_2022]);
        bed.apply(&pool).await?;
        let usable = || bed.machines().iter().filter(|machine| machine.is_usable() && !machine.is_leaving()).count();
        bed.until("two nodes wait for pods", || usable() == 2).await?;

        let app = App::windows("iis", BUILD_2022).select("karpenter.sh/initialized", "true");
        bed.apply(app.select(names::TENANCY, "dedicated").requests("1", "1Gi").replicas(3)).await?;
        bed.until("the third pod is told why it waits", || bed.has_event("LimitExceeded", "windows")).await?;
        bed.scale("iis", 1).await?;
        bed.until_running("iis", 1).await?;
        assert_eq!(bed.cloud.launched().len(), 2);

        bed.delete("Machine", bed.machines()[0].name()).await?;
        bed.until("the lost node is made up for", || bed.cloud.launched().len() == 3 && bed.machines().len() == 2)
            .await?;
        bed.until("both are usable", || usable() == 2).await?;

        let old = Vec::from_iter(bed.machines().iter().map(|machine| machine.name().to_owned()));
        bed.apply(pool.template(json!({"tags": {"release": "2"}}))).await?;
        let mut fewest = usize::MAX;
        bed.until("both nodes are replaced", || {
            fewest = fewest.min(usable());
            old.iter().all(|name| bed.machine(name).is_none())
        })
        .await?;
        assert_eq!((fewest, bed.cloud.launched().len()), (2, 5), "each is replaced by one, which comes first");

        let pod = bed.until_running("iis", 1).await?.remove(0);
        bed.kubectl(&["scale", "provisioners.mullion.sh/windows", "--replicas=1"]).await?;
        bed.until("the empty node has gone", || bed.machines().len() == 1).await?;
        assert_eq!((bed.running("iis")[0].name(), bed.cloud.launched().len()), (pod.name(), 5));

        let refusal = bed.patch("Provisioner", "windows", json!({"spec": {"replicas": null}})).await.err();
        assert!(format!("{:#}", refusal.context("replicas was removed")?).contains("cannot be added or removed"));
        Ok(())
    })
}
