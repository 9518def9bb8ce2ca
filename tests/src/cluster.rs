//! A control plane with cudafit installed and a registry beside it. Its webhooks fail closed.

use crate::{
    api::{Api, Reply, path_of},
    control_plane::ControlPlane,
    eventually,
    objects::{compatible, is_gated, name_of, pod, skipped_pod, workload},
    operator::{self, Operator},
    registry::{Auth, Registry},
    rootfs::Rootfs,
};
use serde_json::{Value, json};
use std::path::Path;
use tempfile::TempDir;

pub const PODS: &str = "/api/v1/namespaces/default/pods";
pub const FLEET: &str = "/apis/cudafit.dev/v1alpha1/fleets/cudafit";
pub const REPORTS: &str = "/apis/cudafit.dev/v1alpha1/imagereports";
pub const HISTORY: &str = "/apis/cudafit.dev/v1alpha1/workloadreports";

/// Fatbins by what they run on.
pub const UP_TO_TURING: &str = "cuda12-sm50-sm70.fatbin";
pub const VOLTA_TO_HOPPER: &str = "cuda12-sm70-sm90.fatbin";
pub const HOPPER_BY_PTX: &str = "cuda12-sm70-sm80-ptx.fatbin";
pub const BLACKWELL_ONLY: &str = "cuda12-sm120.fatbin";

pub struct Cluster {
    pub api: Api,
    pub operator: Operator,
    pub registry: Registry,
    pub plane: ControlPlane,
    _dir: Option<TempDir>,
}

impl Cluster {
    pub fn start(config: Value, nodes: &[Value]) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let cluster = Self::start_in(dir.path(), config, nodes);
        Self {
            _dir: Some(dir),
            ..cluster
        }
    }

    pub fn start_in(dir: &Path, config: Value, nodes: &[Value]) -> Self {
        let (registry, plane) = (Registry::start(Auth::Open), ControlPlane::start(dir));
        operator::install(&plane);
        // With the configurations in place, the operator fills in its certificate as it starts.
        for configuration in operator::manifest("webhooks") {
            plane.api.apply(&configuration).ok();
        }
        let operator = Operator::start(&plane, &config, &[]);
        operator.take_webhooks(&plane);
        operator.wait_for_calls(&plane);
        let cluster = Self {
            api: plane.api.clone(),
            operator,
            registry,
            plane,
            _dir: None,
        };
        nodes.iter().for_each(|node| cluster.add_node(node));
        // Until then the plugin goes by the default settings.
        crate::until("the Fleet", || cluster.api.get(FLEET).status == 200);
        cluster
    }

    /// The `Fleet`'s spec, once it counts so many nodes.
    #[track_caller]
    pub fn fleet_with(&self, nodes: u64) -> Value {
        eventually("the Fleet", || {
            let spec = self.api.get(FLEET).body["spec"].take();
            let profiles = spec["profiles"].as_array()?.iter();
            let count: u64 = profiles
                .map(|profile| profile["nodes"].as_u64().unwrap())
                .sum();
            (count + spec["unprobedNodes"].as_u64()? == nodes).then_some(spec)
        })
    }

    /// Stops the operator in order, and starts one with another configuration.
    pub fn reconfigure(&mut self, config: Value) {
        self.operator.process.terminate();
        self.operator = Operator::start(&self.plane, &config, &[]);
        self.operator.take_webhooks(&self.plane);
        self.operator.wait_for_calls(&self.plane);
    }

    /// Kills the operator with the webhooks as shipped, and returns once they are seen to fail open.
    pub fn kill_operator(&mut self) {
        self.operator.take_webhooks_as_shipped(&self.plane);
        self.operator.process.kill();
        let pod = skipped_pod();
        for object in [workload("Deployment", &pod), pod] {
            crate::until("the webhooks to fail open", || {
                self.api.dry_run(&object).status == 201
            });
        }
    }

    /// A dry run of a pod, which must reach both webhooks and be allowed. A selector could keep it from them.
    #[track_caller]
    pub fn allowed(&self, pod: &Value) -> Reply {
        let mutated = self.operator.reviews("mutate");
        let validated = self.operator.reviews("validate");
        let reply = self.api.dry_run(pod);
        assert_eq!(reply.status, 201, "{reply:?}");
        assert!(
            self.operator.reviews("mutate") > mutated
                && self.operator.reviews("validate") > validated,
            "the webhooks were not asked about {pod}"
        );
        reply
    }

    /// Returns once it is labelled.
    pub fn add_node(&self, node: &Value) {
        self.api.create(node).ok();
        eventually("the node's labels", || self.label(name_of(node), "health"));
    }

    pub fn node(&self, name: &str) -> Value {
        self.api.get(&format!("/api/v1/nodes/{name}")).ok()
    }

    /// One of our own.
    pub fn label(&self, node: &str, name: &str) -> Option<String> {
        self.node(node)["metadata"]["labels"][format!("cudafit.dev/{name}")]
            .as_str()
            .map(str::to_owned)
    }

    #[track_caller]
    pub fn wait_for_label(&self, node: &str, name: &str, value: &str) {
        crate::until(&format!("{name}={value} on {node}"), || {
            self.label(node, name).as_deref() == Some(value)
        });
    }

    pub fn add_namespace(&self, name: &str, mode: Option<&str>) {
        let labels = mode.map(|mode| json!({ "cudafit.dev/mode": mode }));
        let metadata = json!({ "name": name, "labels": labels });
        let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": metadata });
        self.api.apply(&namespace).ok();
        self.plane.wait_for_namespace(name);
    }

    /// Pushes an image whose entry point holds these kernels, and returns its name.
    pub fn image(&self, name: &str, kernels: &str) -> String {
        self.registry.push(name, &Rootfs::trainer(kernels).image())
    }

    /// The same, and waits until the operator has its report.
    pub fn known_image(&self, name: &str, kernels: &str) -> String {
        let image = self.image(name, kernels);
        self.learn(&image);
        image
    }

    /// Has an image scanned, by way of a workload that makes no pod.
    pub fn learn(&self, image: &str) {
        let pod = pod("learning", image);
        let workload = workload("CronJob", &pod);
        self.api.create(&workload).ok();
        crate::until("the report", || {
            let reply = self.api.dry_run(&pod);
            reply.status == 403 || !is_gated(&reply.ok())
        });
        self.api.delete(&path_of(&workload)).ok();
    }

    /// The pods with this `app` label, in any namespace.
    pub fn pods(&self, app: &str) -> Vec<Value> {
        self.api
            .list(&format!("/api/v1/pods?labelSelector=app%3D{app}"))
    }

    #[track_caller]
    pub fn wait_for_pod(&self, app: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let _explain = Explain(|| {
            self.pods(app)
                .iter()
                .map(compatible)
                .collect::<Vec<_>>()
                .join("\n")
        });
        eventually(&format!("{app} {what}"), || {
            self.pods(app).into_iter().find(&holds)
        })
    }

    /// The name of its node, once the scheduler has bound it.
    #[track_caller]
    pub fn node_of(&self, app: &str) -> String {
        let pod = self.wait_for_pod(app, "to be bound", |pod| {
            pod["spec"]["nodeName"].is_string()
        });
        pod["spec"]["nodeName"].as_str().unwrap().to_owned()
    }

    /// The pod, once its condition holds this text.
    #[track_caller]
    pub fn marked(&self, app: &str, text: &str) -> Value {
        self.wait_for_pod(app, &format!("to say {text:?}"), |pod| {
            compatible(pod).contains(text)
        })
    }

    /// Writes what a kubelet would, once it has the image of the pod's first container.
    pub fn report_pull(&self, pod: &Value, image_id: &str) -> Reply {
        let container = &pod["spec"]["containers"][0];
        let status = json!({
            "name": container["name"], "image": container["image"], "imageID": image_id,
            "ready": false, "restartCount": 0,
        });
        let path = format!("{PODS}/{}/status", name_of(pod));
        self.api.patch(
            &path,
            &json!({ "status": { "containerStatuses": [status] } }),
        )
    }

    /// The same for every bound pod that has not pulled yet, with the digest that its name stands for now.
    pub fn pull_images(&self) {
        for pod in self
            .api
            .list(&format!("{PODS}?fieldSelector=spec.nodeName!%3D"))
        {
            if pod["status"]["containerStatuses"].is_null() {
                let image = pod["spec"]["containers"][0]["image"].as_str().unwrap();
                let digest = self.registry.digest_of(image);
                self.report_pull(&pod, &format!("{image}@{digest}")).ok();
            }
        }
    }

    /// Has the API server refuse these operations on pods that match the expression. Returns the path that ends that.
    ///
    /// `canary` is a request that matches, by which it is seen that the policy is in force.
    pub fn refuse(
        &self,
        name: &str,
        operations: &[&str],
        expression: &str,
        canary: impl Fn() -> Reply,
    ) -> String {
        let rule = json!({ "apiGroups": [""], "apiVersions": ["v1"], "operations": operations, "resources": ["pods"] });
        let policy = json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingAdmissionPolicy",
            "metadata": { "name": name },
            "spec": {
                "matchConstraints": { "resourceRules": [rule] },
                "validations": [{ "expression": format!("!({expression})"), "message": "not here" }],
            },
        });
        let mut binding = policy.clone();
        binding["kind"] = "ValidatingAdmissionPolicyBinding".into();
        binding["spec"] = json!({ "policyName": name, "validationActions": ["Deny"] });
        self.api.create(&policy).ok();
        self.api.create(&binding).ok();
        crate::until("the policy", || {
            canary().body["message"]
                .as_str()
                .is_some_and(|it| it.contains(name))
        });
        path_of(&binding)
    }

    /// Gives an object a time that the API server accepts, and that cudafit's types cannot hold.
    pub fn poison(&self, path: &str) -> Reply {
        let owner = json!({
            "manager": "poison", "operation": "Update", "apiVersion": self.api.get(path).body["apiVersion"],
            "time": "9999-12-31T23:59:59Z",
            "fieldsType": "FieldsV1", "fieldsV1": { "f:metadata": { "f:labels": { "f:any": {} } } },
        });
        self.api
            .merge(path, &json!({ "metadata": { "managedFields": [owner] } }))
    }

    /// The rows of `kubectl cudafit history` for one workload, each as "WHAT COUNT CODES".
    pub fn history(&self, namespace: &str, workload: &str) -> Vec<String> {
        let command = format!("cudafit history -n {namespace} -o json");
        let all = self.plane.kubectl(&command).exits(0).json();
        let mut rows = Vec::new();
        for row in all["history"].as_array().unwrap() {
            let text = |field: &str| row[field].as_str().unwrap().to_owned();
            if format!("{}/{}", text("kind"), text("name")) == workload {
                let codes: Vec<String> = serde_json::from_value(row["codes"].clone()).unwrap();
                let row = format!("{} {} {}", text("what"), row["count"], codes.join(","));
                rows.push(row.trim_end().to_owned());
            }
        }
        rows.sort();
        rows
    }

    /// `workload` is such as `Deployment/trainer`, and `rows` are in the order of the alphabet.
    #[track_caller]
    pub fn wait_for_history(&self, namespace: &str, workload: &str, rows: &[&str]) {
        let _explain = Explain(|| self.history(namespace, workload).join("\n"));
        crate::until(&format!("the history of {workload} to be {rows:?}"), || {
            self.history(namespace, workload) == rows
        });
    }

    pub fn events(&self, name: &str, reason: &str) -> Vec<String> {
        let events = self.api.list(&format!(
            "/api/v1/events?fieldSelector=involvedObject.name%3D{name},reason%3D{reason}"
        ));
        events
            .iter()
            .map(|event| event["message"].as_str().unwrap().to_owned())
            .collect()
    }

    #[track_caller]
    pub fn event(&self, name: &str, reason: &str) -> String {
        eventually(&format!("the event {reason} on {name}"), || {
            self.events(name, reason).pop()
        })
    }
}

/// Prints what was last seen if a wait fails.
struct Explain<F: Fn() -> String>(F);

impl<F: Fn() -> String> Drop for Explain<F> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("last seen: {}", self.0());
        }
    }
}
