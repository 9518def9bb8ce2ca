//! The cluster under test, and the truth about its images and nodes.

use crate::prelude::*;
use cudafit_tests::{dice::Dice, operator::Operator, registry::Image};
use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

pub(super) const DEADLINE: Duration = Duration::from_secs(5);

/// Only the newer one compiles [`HOPPER_BY_PTX`].
pub(super) const OLD_DRIVER: &str = "550.54.15";
pub(super) const NEW_DRIVER: &str = "575.57.08";

const KERNELS: [&str; 4] = [UP_TO_TURING, VOLTA_TO_HOPPER, HOPPER_BY_PTX, BLACKWELL_ONLY];

pub(super) struct World {
    pub(super) cluster: Cluster,
    pub(super) second: Operator,
    pub(super) registries: [Proxy; 2],
    /// The names under which the registry itself has them.
    pub(super) images: Vec<String>,
    pub(super) passing_nodes: Vec<String>,
    /// Every node that has ever had the old driver.
    downgraded: HashSet<String>,
    programs: HashMap<&'static str, Image>,
    kernels_by_digest: HashMap<String, &'static str>,
    names_given: usize,
}

impl World {
    pub(super) fn start() -> Self {
        let config = json!({
            "leaseDuration": "4s",
            "scans": { "deadline": format!("{}s", DEADLINE.as_secs()), "rememberTags": "2s" },
            "eviction": { "perMinute": 100 },
        });
        let nodes = [
            p100(),
            node("h100", H100, NEW_DRIVER),
            node("a100", A100, NEW_DRIVER),
        ];
        let cluster = Cluster::start(config.clone(), &nodes);
        cluster.operator.take_webhooks_as_shipped(&cluster.plane);
        Self {
            second: Operator::start(&cluster.plane, &config, &[]),
            registries: [(); 2].map(|()| Proxy::start(&cluster.registry.host)),
            cluster,
            images: Vec::new(),
            passing_nodes: Vec::new(),
            downgraded: HashSet::new(),
            programs: KERNELS.map(|it| (it, Rootfs::trainer(it).image())).into(),
            kernels_by_digest: HashMap::new(),
            names_given: 0,
        }
    }

    pub(super) fn replicas(&mut self) -> [&mut Operator; 2] {
        [&mut self.cluster.operator, &mut self.second]
    }

    pub(super) fn new_name(&mut self, kind: &str) -> String {
        self.names_given += 1;
        format!("{kind}-{}", self.names_given)
    }

    /// Returns its name in the registry itself.
    fn push(&mut self, repository: &str, kernels: &'static str) -> String {
        let mut image = self.programs[kernels].clone();
        let salt = self.new_name("salt").repeat(2000);
        image
            .layers
            .push(Rootfs::default().file("salt", salt).tar());
        let name = self
            .cluster
            .registry
            .push(&format!("{repository}:v1"), &image);
        let digest = self.cluster.registry.digest_of(&name);
        self.kernels_by_digest.insert(digest, kernels);
        name
    }

    pub(super) fn move_a_tag(&mut self, dice: &mut Dice) {
        let name = self.any_image(dice);
        let repository = name.split(['/', ':']).nth(2).unwrap();
        self.push(repository, dice.pick(&KERNELS));
    }

    /// A new one as often as not, by its name in one of the faulty registries.
    pub(super) fn any_image(&mut self, dice: &mut Dice) -> String {
        if self.images.is_empty() || dice.one_in(2) {
            let repository = self.new_name("image");
            let name = self.push(&repository, dice.pick(&KERNELS));
            self.images.push(name);
        }
        let name = &self.images[dice.below(self.images.len())];
        self.registries[dice.below(2)].before(name)
    }

    /// A bare one may be rejected, and the API server may be on its way up.
    pub(super) fn add_pod(&mut self, dice: &mut Dice) {
        let pod = pod(&self.new_name("app"), &self.any_image(dice));
        let object = match dice.below(3) {
            0 => pod,
            1 => workload("Job", &pod),
            _ => with(
                workload("ReplicaSet", &pod),
                json!({ "spec": { "replicas": 3 } }),
            ),
        };
        self.cluster.api.create(&object);
    }

    pub(super) fn set_driver(&mut self, node: &str, driver: &str) {
        if driver == OLD_DRIVER {
            self.downgraded.insert(node.to_owned());
        }
        let labels = json!({ "nvidia.com/cuda.driver-version.full": driver });
        let patch = json!({ "metadata": { "labels": labels } });
        self.cluster
            .api
            .merge(&format!("/api/v1/nodes/{node}"), &patch)
            .ok();
    }

    /// So that every run has an eviction to check.
    pub(super) fn break_a_running_pod(&mut self) {
        let labels = json!({ "metadata": { "labels": { "last": "yes" } } });
        self.cluster
            .add_node(&with(node("h100-last", H100, NEW_DRIVER), labels.clone()));
        let image = self.push("last", HOPPER_BY_PTX);
        let selecting = json!({ "spec": { "nodeSelector": { "last": "yes" } } });
        let pod = with(pod("last", &image), selecting);
        self.cluster.api.create(&workload("ReplicaSet", &pod)).ok();
        self.cluster.node_of("last");
        let image_id = format!("{image}@{}", self.cluster.registry.digest_of(&image));
        self.cluster
            .report_pull(&self.cluster.pods("last")[0], &image_id)
            .ok();
        self.cluster
            .add_node(&with(node("a100-last", A100, NEW_DRIVER), labels));
        self.set_driver("h100-last", OLD_DRIVER);
    }

    /// From what nvcc was told to build, and not from cudafit's judge. A node's name starts with its model.
    pub(super) fn has_failed_on(&self, digest: &str, node: &str) -> bool {
        let model = node.split('-').next().unwrap();
        match (self.kernels_by_digest[digest], model) {
            (UP_TO_TURING, "p100") | (VOLTA_TO_HOPPER | HOPPER_BY_PTX, "a100") => false,
            (VOLTA_TO_HOPPER, "h100") => false,
            (HOPPER_BY_PTX, "h100") => self.downgraded.contains(node),
            _ => true,
        }
    }
}
