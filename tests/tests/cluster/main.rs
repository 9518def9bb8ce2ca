//! The operator, the probe and the plugin on a real control plane. Each test starts its own.

mod admission;
mod agreement;
mod autoscalers;
mod corrections;
mod credentials;
mod eviction;
mod faults;
mod fleet;
mod health;
mod likely;
mod nodes;
mod plugin;
mod steering;
mod upkeep;
mod ways_to_a_gpu;

mod prelude {
    pub(crate) use cudafit_tests::{
        assert_says,
        cluster::*,
        eventually,
        objects::*,
        proxy::{Action, Proxy},
        rootfs::Rootfs,
        stays, until,
    };
    pub(crate) use serde_json::{Value, json};

    pub(crate) const CAPABILITY: &str = "cudafit.dev/compute-capability";
    pub(crate) const PROFILE: &str = "cudafit.dev/profile";

    pub(crate) fn p100() -> Value {
        node("p100", P100, "535.104.05")
    }

    pub(crate) fn h100() -> Value {
        node("h100", H100, "550.54.15")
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
