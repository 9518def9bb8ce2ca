//! A team's repository, with the pools of its cluster, and its images in a registry.

use cudafit_tests::{
    cluster::{BLACKWELL_ONLY, HOPPER_BY_PTX, UP_TO_TURING, VOLTA_TO_HOPPER},
    golden,
    objects::{pod, with, workload},
    plugin::Plugin,
    process::{Output, run},
    registry::{Auth, Registry},
    rootfs::Rootfs,
};
use serde_json::{Value, json};

pub(crate) const POOLS: &str = "\
schemaVersion: 1
pools:
  - {name: t4, gpu: T4, driver: 535.216.01, labels: {pool: t4, tier: old}}
  - {name: v100, gpu: V100, driver: 535.216.01, labels: {pool: v100, tier: old}}
  - {name: a100, gpu: A100, driver: 550.144.03, labels: {pool: a100, tier: new}}
  - {name: h100, gpu: H100, driver: 550.144.03, labels: {pool: h100, tier: new}}
";

/// `vision` runs on every pool, `legacy` on the two old ones, `asr` on all but the H100s, and `rtx` on none.
pub(crate) struct Repository {
    pub(crate) plugin: Plugin,
    pub(crate) registry: Registry,
}

impl Repository {
    pub(crate) fn new() -> Self {
        let plugin = Plugin::default();
        plugin.write("pools.yaml", POOLS);
        let registry = Registry::start(Auth::Open);
        for (name, kernels) in [
            ("vision", VOLTA_TO_HOPPER),
            ("legacy", UP_TO_TURING),
            ("asr", HOPPER_BY_PTX),
            ("rtx", BLACKWELL_ONLY),
        ] {
            registry.push(name, &Rootfs::trainer(kernels).image());
        }
        Self { plugin, registry }
    }

    /// In both, `R/` stands for the registry.
    pub(crate) fn write(&self, file: &str, text: &str) {
        self.plugin.write(file, self.filled_in(text));
    }

    pub(crate) fn run(&self, arguments: &str) -> Output {
        let arguments = self.filled_in(arguments);
        let mut command = self.plugin.command(&Vec::from_iter(arguments.split(' ')));
        run(command.current_dir(self.plugin.home.path()))
    }

    fn filled_in(&self, text: &str) -> String {
        text.replace("R/", &format!("{}/", self.registry.host))
    }

    /// A Deployment for each name, of the image of that name, which selects these labels.
    pub(crate) fn write_deployments(&self, file: &str, all: &[(&str, Value)]) {
        let mut documents = Vec::new();
        for (name, labels) in all {
            let selecting = json!({ "spec": { "nodeSelector": labels } });
            let deployment = workload(
                "Deployment",
                &with(pod(name, &format!("R/{name}")), selecting),
            );
            documents.push(cudafit_cluster::yaml::to_string(&deployment).unwrap());
        }
        self.write(file, &documents.join("---\n"));
    }

    /// Compares all that the command prints, and its exit status, with a golden file.
    #[track_caller]
    pub(crate) fn assert_golden(&self, name: &str, commands: &[&str]) {
        let mut transcript = Vec::new();
        for command in commands {
            let output = self.run(command);
            transcript.push(golden::transcript(
                &format!("kubectl cudafit {}", self.filled_in(command)),
                &output,
            ));
        }
        let text = transcript
            .join("\n")
            .replace(&self.registry.host, golden::REGISTRY);
        golden::assert_matches(name, &text);
    }
}
