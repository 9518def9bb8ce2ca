//! A job and two nodes, for the tests of how manifests are read.

use cudafit_tests::{
    cluster::VOLTA_TO_HOPPER,
    objects::{H100, P100, node},
    plugin::Plugin,
    process::{Output, run},
    registry::{Auth, Registry},
    rootfs::Rootfs,
};
use serde_json::json;

pub(crate) const JOB: &str = "\
apiVersion: batch/v1
kind: Job
metadata:
  name: trainer
spec:
  template:
    spec:
      nodeSelector:
        kubernetes.io/hostname: p100
      containers:
        - name: main
          image: IMAGE
          resources:
            limits:
              nvidia.com/gpu: 1
";

pub(crate) struct Pipeline {
    pub(crate) plugin: Plugin,
    pub(crate) image: String,
    pub(crate) registry: Registry,
}

impl Pipeline {
    pub(crate) fn new() -> Self {
        let (plugin, registry) = (Plugin::default(), Registry::start(Auth::Open));
        plugin.write(
            "fleet",
            json!({ "kind": "List", "items": [node("p100", P100, "535.104.05"), node("h100", H100, "550.54.15")] })
                .to_string(),
        );
        Self {
            plugin,
            image: registry.push("trainer", &Rootfs::trainer(VOLTA_TO_HOPPER).image()),
            registry,
        }
    }

    pub(crate) fn run(&self, arguments: &str) -> Output {
        run(self
            .plugin
            .command(&["check", "--fleet=fleet"])
            .args(arguments.split(' '))
            .current_dir(self.plugin.home.path()))
    }

    pub(crate) fn check(&self, text: &str, encode: impl Fn(&str) -> Vec<u8>) -> Output {
        self.plugin
            .write("job.yaml", encode(&text.replace("IMAGE", &self.image)));
        self.run("-f job.yaml -o json")
    }
}

pub(crate) fn job_as_json() -> serde_json::Value {
    let mut objects = cudafit_cluster::yaml::objects(JOB.as_bytes()).unwrap();
    objects.remove(0).1
}
