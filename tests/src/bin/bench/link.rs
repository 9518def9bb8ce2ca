//! A scan from a registry that limits each connection, and how long a pod of a new image is gated for it.

use crate::{cost, median, reference, seconds};
use cudafit_tests::{
    cluster::{Cluster, PODS, VOLTA_TO_HOPPER},
    objects::*,
    plugin::Plugin,
    proxy::{Action, Line, Proxy},
    registry::{Auth, Registry},
    rootfs::Rootfs,
};
use serde_json::json;
use std::time::Duration;

const ROUNDS: usize = 3;
const BYTES_PER_SECOND: f64 = 20e6;
const LATENCY: Duration = Duration::from_millis(30);

fn throttle() -> Action {
    Action::Throttle(LATENCY, Line::new(BYTES_PER_SECOND))
}

pub(crate) fn run() {
    let cluster = Cluster::start(json!({}), &[node("h100", H100, "550.54.15")]);
    let registry = Registry::start(Auth::OpenAndPrompt);
    let proxy = Proxy::start(&registry.host);
    let torch = proxy.before(&reference::push(&registry));
    let plugin = Plugin::default();
    let inspect = || cost::inspect(&plugin, &torch, &["--no-cache"], "torch 2.5.1");

    println!("\nScanning torch 2.5.1 at 20 MB/s for each connection, with 30 ms of latency");
    proxy.on(|seen| match seen.header("range") {
        Some(_) => Action::Answer(416, Vec::new(), Vec::new()),
        None => throttle(),
    });
    let alone = inspect();
    proxy.on(|_| throttle());
    let rounds = [(); ROUNDS].map(|()| inspect());
    let in_parts = cost::Cost {
        seconds: median(rounds.iter().map(|it| it.seconds).collect()),
        peak_mib: rounds.iter().map(|it| it.peak_mib).fold(0.0, f64::max),
        ..cost::Cost::default()
    };
    for (name, cost) in [("with ranges refused", alone), ("in parts", in_parts)] {
        let share = cost.seconds / alone.seconds;
        println!(
            "  {name:32} {:8.1} s {share:7.2} x {:5.0} MiB",
            cost.seconds, cost.peak_mib
        );
    }

    println!("\nFrom creating a pod of a new image in that registry to its release");
    let small = (0..2 * ROUNDS + 1).map(|at| {
        let name = format!("small-{at}");
        let image = Rootfs::trainer(VOLTA_TO_HOPPER).image();
        let image = proxy.before(&registry.push(&name, &image));
        seconds_gated(&cluster, &name, &image)
    });
    println!(
        "  {:32} {:8.2} s",
        "one small layer",
        median(small.collect())
    );
    let large = seconds_gated(&cluster, "torch", &torch);
    let peak = cluster.operator.process.memory_mib("VmHWM");
    println!(
        "  {:32} {large:8.2} s, and the operator peaks at {peak:.0} MiB",
        "torch 2.5.1"
    );
}

fn seconds_gated(cluster: &Cluster, name: &str, image: &str) -> f64 {
    let time = seconds(|| {
        assert!(is_gated(&cluster.api.create(&pod(name, image)).ok()));
        while is_gated(&cluster.api.get(&format!("{PODS}/{name}")).ok()) {
            std::thread::sleep(Duration::from_millis(20));
        }
    });
    cluster.marked(name, "True Steered");
    time
}
