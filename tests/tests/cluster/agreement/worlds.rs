//! Generates fleets and policies from a fixed seed, and sets them up in a cluster.

use crate::prelude::*;
use proptest::{
    collection::vec,
    prelude::*,
    sample::select,
    strategy::ValueTree,
    test_runner::{Config, RngAlgorithm, TestRng, TestRunner},
};

/// Set it to a number from 0 to 255 to try other worlds.
const SEED_VARIABLE: &str = "AGREEMENT_SEED";
const SEED: u8 = 0;

/// An H100 is the one on which the driver and the policy make the most difference.
const MODELS: &[Model] = &[P100, T4, A100, H100, H100, H100, RTX5090];

/// The first two cannot compile the fixtures' PTX, and the last supports no P100.
const DRIVERS: &[&str] = &[
    "535.104.05",
    "550.54.15",
    "575.57.08",
    "580.65.06",
    "590.48.01",
];

const LIKELY: &[&str] = &["keepOff", "prefer", "keepOff", "refuse", "keepOff"];

#[derive(Debug, Clone, Copy)]
enum Source {
    Labels,
    Probe,
    Slice,
}

#[derive(Debug, Clone)]
struct Hardware {
    model: Model,
    driver: &'static str,
    /// Some pods select tier `a`, and it is the one whose driver changes.
    tier: &'static str,
}

#[derive(Debug)]
pub(super) struct World {
    nodes: Vec<(Hardware, Source)>,
    has_unprobed_node: bool,
    /// A patch that may keep pods from the last node.
    obstacle: Value,
    config: Value,
    mode_label: Option<&'static str>,
    /// The drivers that tier `a` gets in turn: an old one, and then a new one.
    pub(super) next_drivers: [&'static str; 2],
}

pub(super) fn generate(count: usize) -> Vec<World> {
    let seed = std::env::var(SEED_VARIABLE).map_or(SEED, |seed| seed.parse().unwrap());
    let random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let mut runner = TestRunner::new_with_rng(Config::default(), random);
    let mut worlds = vec(world(), count).new_tree(&mut runner).unwrap().current();
    // In turn, because so few random draws would miss one.
    let obstacles = obstacles();
    for (at, world) in worlds.iter_mut().enumerate() {
        world.config["likely"] = json!(LIKELY[at % LIKELY.len()]);
        world.obstacle = obstacles[at % obstacles.len()].clone();
    }
    worlds.extend(["keepOff", "prefer"].map(with_a_better_place));
    worlds
}

/// Few generated worlds have both a likely failure and a place without one.
fn with_a_better_place(likely: &str) -> World {
    let nodes = [(P100, "a"), (H100, "b")].map(|(model, tier)| {
        let driver = "575.57.08";
        (
            Hardware {
                model,
                driver,
                tier,
            },
            Source::Labels,
        )
    });
    World {
        nodes: nodes.into(),
        has_unprobed_node: false,
        obstacle: json!({}),
        config: json!({ "likely": likely, "fleet": { "complete": true, "pools": [] } }),
        mode_label: None,
        next_drivers: ["535.104.05", "590.48.01"],
    }
}

fn obstacles() -> [Value; 4] {
    [
        json!({}),
        json!({ "spec": { "unschedulable": true } }),
        json!({ "spec": { "taints": [{ "key": "team", "effect": "NoSchedule" }] } }),
        json!({ "status": { "allocatable": { "nvidia.com/gpu": "0" } } }),
    ]
}

fn hardware() -> impl Strategy<Value = Hardware> {
    let parts = (select(MODELS), select(DRIVERS), select(&["a", "b"][..]));
    parts.prop_map(|(model, driver, tier)| Hardware {
        model,
        driver,
        tier,
    })
}

fn world() -> impl Strategy<Value = World> {
    let nodes = vec(
        (
            hardware(),
            select(&[Source::Labels, Source::Probe, Source::Slice][..]),
        ),
        1..4,
    );
    let mode_label = prop::option::weighted(0.25, select(&["audit", "steer", "enforce"][..]));
    let parts = (
        nodes,
        prop::bool::weighted(0.1),
        config(),
        mode_label,
        [select(&DRIVERS[..2]), select(&DRIVERS[2..])],
    );
    parts.prop_map(
        |(mut nodes, has_unprobed_node, config, mode_label, next_drivers)| {
            // There must be a node to change.
            nodes[0].0.tier = "a";
            World {
                nodes,
                has_unprobed_node,
                obstacle: json!({}),
                config,
                mode_label,
                next_drivers,
            }
        },
    )
}

fn config() -> impl Strategy<Value = Value> {
    let severities = select(vec![
        json!({}),
        json!({ "PtxJit": "error" }),
        json!({ "PtxJit": "error", "PtxTooNew": "warning" }),
        json!({ "NoKernelImage": "warning", "PtxJit": "note" }),
    ]);
    let mode = select(&["enforce", "enforce", "enforce", "steer"][..]);
    let parts = (
        mode,
        severities,
        any::<[bool; 3]>(),
        vec(hardware(), 0..3),
        prop::bool::weighted(0.75),
    );
    parts.prop_map(|(mode, severities, [refuse, allow, only_warn], pools, is_complete)| {
        json!({
            "mode": mode,
            "severities": severities,
            "refuseDegraded": refuse,
            "allowAnnotations": allow,
            "rejectWorkloads": !only_warn,
            "fleet": { "complete": is_complete, "pools": Vec::from_iter(pools.iter().enumerate().map(pool)) },
        })
    })
}

fn pool((at, hardware): (usize, &Hardware)) -> Value {
    let name = format!("pool-{at}");
    let labels = json!({ "karpenter.sh/nodepool": name, "tier": hardware.tier });
    json!({ "name": name, "gpu": hardware.model.0, "driver": hardware.driver, "labels": labels })
}

impl World {
    /// Returns once the operator has published this world.
    pub(super) fn enter(&self, cluster: &mut Cluster, round: usize) {
        cluster
            .plane
            .kubectl("delete nodes,gpunodes,resourceslices --all")
            .success();
        for (at, (hardware, source)) in self.nodes.iter().enumerate() {
            let name = format!("node-{at}");
            let tier = json!({ "metadata": { "labels": { "tier": hardware.tier } } });
            let mut node = with(bare_node(&name), tier);
            if at + 1 == self.nodes.len() {
                node = with(node, self.obstacle.clone());
            }
            cluster.api.create(&node).ok();
            describe(cluster, &name, hardware.model, hardware.driver, *source);
        }
        if self.has_unprobed_node {
            cluster.api.create(&bare_node("unprobed")).ok();
        }
        cluster.add_namespace("default", self.mode_label);
        let marker = format!("round-{round}");
        cluster.reconfigure(with(
            self.config.clone(),
            json!({ "exemptNamespaces": [marker] }),
        ));
        until("the new policy", || {
            cluster.api.get(FLEET).body["spec"]
                .to_string()
                .contains(&marker)
        });
    }

    /// The profile label of each node of tier `a`, once it has one.
    pub(super) fn changing_profiles(&self, cluster: &Cluster) -> Vec<String> {
        let mut profiles = Vec::new();
        for (at, (hardware, _)) in self.nodes.iter().enumerate() {
            if hardware.tier == "a" {
                profiles.push(eventually("the profile", || {
                    cluster.label(&format!("node-{at}"), "profile")
                }));
            }
        }
        profiles
    }

    pub(super) fn change_drivers(&self, cluster: &Cluster, driver: &str) {
        for (at, (hardware, source)) in self.nodes.iter().enumerate() {
            if hardware.tier == "a" {
                let name = format!("node-{at}");
                describe(cluster, &name, hardware.model, driver, *source);
                cluster.wait_for_label(&name, "driver", driver);
            }
        }
    }
}

fn describe(cluster: &Cluster, name: &str, model: Model, driver: &str, source: Source) {
    let reply = match source {
        Source::Labels => {
            let metadata = &node(name, model, driver)["metadata"];
            cluster.api.merge(
                &format!("/api/v1/nodes/{name}"),
                &json!({ "metadata": metadata }),
            )
        }
        Source::Probe => cluster
            .api
            .apply(&gpu_node(name, &[model], driver, "Healthy")),
        Source::Slice => cluster.api.apply(&resource_slice(name, model, driver)),
    };
    reply.ok();
}
