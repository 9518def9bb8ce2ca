//! What can go wrong.

use super::world::{NEW_DRIVER, OLD_DRIVER, World};
use crate::prelude::*;
use cudafit_tests::{api::path_of, dice::Dice, proxy::Line};
use std::time::Duration;

#[derive(Debug, Clone, Copy)]
pub(super) enum Fault {
    LeaderKilled,
    ReplicaKilled,
    ApiServerKilled,
    RegistryFails,
    RegistryCrawls,
    RegistryRecovers,
    TagMoves,
    PodIsPoisoned,
    PodIsHuge,
    PodIsNeverPulled,
    NodeJoins,
    NodeLeaves,
    DriverChanges,
}

impl Fault {
    pub(super) const ALL: [Self; 13] = [
        Self::LeaderKilled,
        Self::ReplicaKilled,
        Self::ApiServerKilled,
        Self::RegistryFails,
        Self::RegistryCrawls,
        Self::RegistryRecovers,
        Self::TagMoves,
        Self::PodIsPoisoned,
        Self::PodIsHuge,
        Self::PodIsNeverPulled,
        Self::NodeJoins,
        Self::NodeLeaves,
        Self::DriverChanges,
    ];

    pub(super) fn strike(self, world: &mut World, dice: &mut Dice) {
        println!("{self:?}");
        let registry = &world.registries[dice.below(2)];
        match self {
            Self::LeaderKilled => {
                let mut replicas = world.replicas().into_iter();
                if let Some(leader) = replicas.find(|it| it.metric("leader") == 1.0) {
                    leader.restart();
                }
            }
            Self::ReplicaKilled => world.replicas()[dice.below(2)].restart(),
            Self::ApiServerKilled => world.cluster.plane.restart_api_server(),
            Self::RegistryFails => {
                let status = dice.pick(&[401, 404, 429, 500, 503]);
                let part = dice.pick(&["/", "/blobs/"]);
                strike_requests(registry, part, move || {
                    Action::Answer(status, vec![], vec![])
                });
            }
            Self::RegistryCrawls => {
                let crawl = || Action::Throttle(Duration::ZERO, Line::new(1000.0));
                let ways: [fn() -> Action; 3] = [crawl, || Action::Stall, || Action::Break(500)];
                strike_requests(registry, dice.pick(&["/", "/blobs/"]), dice.pick(&ways));
            }
            Self::RegistryRecovers => registry.heal(),
            Self::TagMoves => world.move_a_tag(dice),
            Self::PodIsPoisoned | Self::PodIsHuge | Self::PodIsNeverPulled => {
                self.add_odd_pod(world, dice)
            }
            Self::NodeJoins => {
                let (kind, model) = dice.pick(&[("p100", P100), ("a100", A100), ("h100", H100)]);
                let name = world.new_name(kind);
                world
                    .cluster
                    .api
                    .create(&node(&name, model, NEW_DRIVER))
                    .ok();
                world.passing_nodes.push(name);
            }
            Self::NodeLeaves => {
                if let Some(name) = world.passing_nodes.pop() {
                    world
                        .cluster
                        .api
                        .delete(&format!("/api/v1/nodes/{name}"))
                        .ok();
                }
            }
            Self::DriverChanges => world.set_driver("h100", dice.pick(&[OLD_DRIVER, NEW_DRIVER])),
        }
    }

    fn add_odd_pod(self, world: &mut World, dice: &mut Dice) {
        let mut pod = pod(&world.new_name("odd"), &world.any_image(dice));
        let cluster = &world.cluster;
        match self {
            Self::PodIsPoisoned => {
                cluster.api.create(&pod);
                cluster.poison(&path_of(&pod));
            }
            Self::PodIsHuge => {
                let size = dice.pick(&[2000, 6000, 10_000]);
                let swell = dice.pick(&[expanding, with_terms]);
                cluster.api.create(&swell(pod, size));
            }
            _ => {
                pod["spec"]["containers"][0]["imagePullPolicy"] = "Never".into();
                cluster.api.create(&workload("ReplicaSet", &pod));
            }
        }
    }
}

fn strike_requests(
    registry: &Proxy,
    part: &'static str,
    fault: impl Fn() -> Action + Send + 'static,
) {
    registry.on(move |seen| {
        if seen.path.contains(part) {
            fault()
        } else {
            Action::Pass
        }
    });
}
