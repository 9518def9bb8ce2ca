//! Fleets that can grow.

use crate::prelude::*;

fn pool(name: &str, gpu: &str, driver: u32) -> Value {
    let labels = json!({ "karpenter.sh/nodepool": name });
    json!({ "name": name, "gpu": gpu, "driver": driver, "labels": labels })
}

#[test]
fn nothing_is_refused_while_an_undeclared_pool_might_fit_and_declared_pools_are_places_to_run() {
    let model = "karpenter.k8s.aws/instance-gpu-name";
    let t4 = with(
        node("t4", T4, "535.104.05"),
        json!({ "metadata": { "labels": { model: "t4" } } }),
    );
    let mut cluster = Cluster::start(json!({}), &[t4]);
    let image = cluster.known_image("blackwell", BLACKWELL_ONLY);
    let trainer = pod("trainer", &image);
    cluster
        .api
        .create(&workload("Deployment", &pod("held", &image)))
        .ok();
    cluster.marked("held", "False NothingFits:");

    let metadata = json!({ "name": "cluster-autoscaler-status", "namespace": "kube-system" });
    cluster
        .api
        .create(&json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata }))
        .ok();
    assert!(
        !is_gated(&cluster.marked("held", "False NothingFitsYet")),
        "a gated pod causes no scale-up"
    );
    let reply = cluster.allowed(&trainer);
    assert_says(&reply.warnings, &["It will wait for a node that fits"]);
    let unfit = excluded(&reply.ok(), model);
    assert!(
        ["t4", "a100", "h100"]
            .iter()
            .all(|name| unfit.contains(&(*name).to_owned())),
        "{unfit:?}"
    );

    let hopper = pool("hopper", "H100", 550);
    let blackwell = pool("blackwell", "RTX PRO 6000", 580);
    cluster.reconfigure(json!({ "fleet": { "pools": [hopper] } }));
    assert_says(cluster.api.dry_run(&trainer).refused(), &["pool hopper"]);

    cluster.reconfigure(json!({ "fleet": { "pools": [hopper, blackwell] } }));
    let reply = cluster.allowed(&trainer);
    assert_eq!(reply.warnings, "");
    assert_eq!(excluded(&reply.ok(), "karpenter.sh/nodepool"), ["hopper"]);

    cluster.reconfigure(json!({ "fleet": { "complete": true } }));
    cluster.api.dry_run(&trainer).refused();
    cluster.add_node(&bare_node("not-probed-yet"));
    cluster.allowed(&trainer);
}
