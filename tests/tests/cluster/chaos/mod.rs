//! Faults of every kind, mixed by a seed, while three things must hold throughout: no pod is gated past its deadline
//! without a reason, none is evicted without proof, and memory stays under the limit.

mod faults;
mod observer;
mod world;

use crate::prelude::*;
use cudafit_tests::dice::Dice;
use faults::Fault;
use observer::Observer;
use std::time::{Duration, Instant};
use world::World;

/// Each round brings every fault once, in an order and with details that follow from the seed.
const ROUNDS: usize = 2;

fn setting<T: std::str::FromStr<Err: std::fmt::Debug>>(name: &str, default: T) -> T {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

#[test]
fn mixed_faults_leave_no_pod_gated_without_a_reason_evict_none_without_proof_and_fit_in_memory() {
    let seed = setting("CHAOS_SEED", 0);
    let mut dice = Dice::new(seed);
    let mut world = World::start();
    let mut observer = Observer::new(seed);
    for _ in 0..setting("CHAOS_ROUNDS", ROUNDS) {
        let mut faults = Fault::ALL.to_vec();
        while !faults.is_empty() {
            let fault = faults.swap_remove(dice.below(faults.len()));
            fault.strike(&mut world, &mut dice);
            world.add_pod(&mut dice);
            let until = Instant::now() + Duration::from_millis(500 * dice.pick(&[1, 2, 6, 12]));
            while Instant::now() < until {
                observer.look(&mut world);
            }
        }
    }

    // The registries stay as they are, since pods must be let go whatever those do.
    world.break_a_running_pod();
    until(
        "every pod to be released or held, and one to be evicted",
        || {
            observer.look(&mut world);
            observer.is_at_rest() && observer.evictions() > 0
        },
    );
    println!("{observer}");
}
