//! The operator, the probe and the plugin on a real control plane. Each test starts its own.

mod admission;
mod agreement;
mod autoscalers;
mod chaos;
mod corrections;
mod credentials;
mod eviction;
mod exceptions;
mod failing_open;
mod faults;
mod fleet;
mod health;
mod history;
mod holds;
mod kueue;
mod likely;
mod logs;
mod monitoring;
mod nodes;
mod obstacles;
mod odd_objects;
mod oldest;
mod outcomes;
mod passing_errors;
mod plugin;
mod scans;
mod steering;
mod tenants;
mod uninstall;
mod upkeep;
mod ways_to_a_gpu;
mod webhook_order;

mod prelude {
    pub(crate) use cudafit_tests::{
        assert_says,
        cluster::*,
        eventually,
        objects::*,
        proxy::{Action, Proxy},
        rootfs::Rootfs,
        runs::NO_KERNEL,
        stays, until,
    };
    pub(crate) use serde_json::{Value, json};

    pub(crate) const CAPABILITY: &str = "cudafit.dev/compute-capability";
    pub(crate) const PROFILE: &str = "cudafit.dev/profile";

    /// Half of the chart's limit.
    pub(crate) const MEMORY_MIB: f64 = 512.0;

    /// An image behind a proxy that stalls its layer. Returns the proxy, the name and the layer.
    pub(crate) fn stalled(cluster: &Cluster) -> (Proxy, String, Vec<u8>) {
        let proxy = Proxy::start(&cluster.registry.host);
        let mut image = Rootfs::trainer(VOLTA_TO_HOPPER).image();
        let name = proxy.before(&cluster.registry.push("slow", &image));
        proxy.stall(&image.layers[0]);
        (proxy, name, image.layers.remove(0))
    }

    /// With so many terms of required node affinity, each of which every node meets.
    pub(crate) fn with_terms(mut pod: Value, count: usize) -> Value {
        let term = json!({ "matchExpressions": [{ "key": "zone", "operator": "NotIn", "values": ["z"] }] });
        pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"] =
            json!({ "nodeSelectorTerms": vec![term; count] });
        pod
    }

    /// The kubelet would expand its arguments to 127 KiB each.
    pub(crate) fn expanding(mut pod: Value, arguments: usize) -> Value {
        let container = &mut pod["spec"]["containers"][0];
        container["env"] = json!([
            { "name": "A", "value": "x".repeat(1024) },
            { "name": "B", "value": "$(A)".repeat(127) },
        ]);
        container["args"] = json!(vec!["$(B)"; arguments]);
        pod
    }

    pub(crate) fn p100() -> Value {
        node("p100", P100, "535.104.05")
    }

    pub(crate) fn h100() -> Value {
        node("h100", H100, "550.54.15")
    }

    pub(crate) fn t4() -> Value {
        node("t4", T4, "550.54.15")
    }

    pub(crate) fn on(node: &str, pod: Value) -> Value {
        with(
            pod,
            json!({ "spec": { "nodeSelector": { "kubernetes.io/hostname": node } } }),
        )
    }

    /// It installs something first, so where its program cannot run the failure is only likely.
    pub(crate) fn doubtful(mut pod: Value) -> Value {
        pod["spec"]["containers"][0]["command"] =
            json!(["sh", "-c", "pip install wandb && /app/trainer"]);
        pod
    }

    pub(crate) fn is_untouched(pod: &Value) -> bool {
        pod["spec"].is_object() && pod["spec"]["affinity"].is_null() && !is_gated(pod)
    }
}
