//! Prometheus metrics. Labels are fixed words, so nothing from a tenant can reach them.

use prometheus_client::{
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::{Metric, Registry},
};

type Labelled<const N: usize, M> = Family<[(&'static str, &'static str); N], M>;

pub(crate) struct Metrics {
    registry: Registry,
    pub(crate) admissions: Labelled<2, Counter>,
    pub(crate) admission_seconds: Histogram,
    pub(crate) scans: Labelled<1, Counter>,
    pub(crate) scan_seconds: Histogram,
    pub(crate) evictions: Counter,
    pub(crate) recreations: Counter,
    pub(crate) pods: Labelled<1, Gauge>,
    pub(crate) nodes: Labelled<1, Gauge>,
    pub(crate) leader: Gauge,
    pub(crate) gating: Gauge,
    pub(crate) scan_queue: Labelled<1, Gauge>,
    pub(crate) unreadable: Family<[(&'static str, String); 1], Counter>,
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

fn doubling_buckets(first_seconds: f64, count: u16) -> Histogram {
    Histogram::new(exponential_buckets(first_seconds, 2.0, count))
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let mut registry = Registry::with_prefix("cudafit");
        let to = &mut registry;
        Self {
            admissions: add(
                to,
                "admissions",
                "Admission reviews, by webhook and outcome",
                Family::default(),
            ),
            admission_seconds: add(
                to,
                "admission_duration_seconds",
                "Time to answer a review",
                doubling_buckets(0.00025, 15),
            ),
            scans: add(
                to,
                "scans",
                "Images that this replica scanned, by outcome",
                Family::default(),
            ),
            scan_seconds: add(
                to,
                "scan_duration_seconds",
                "Time to scan an image",
                doubling_buckets(0.5, 12),
            ),
            evictions: add(
                to,
                "evictions",
                "Pods evicted from incompatible nodes",
                Counter::default(),
            ),
            recreations: add(
                to,
                "recreations",
                "Waiting pods evicted because their better places had gone",
                Counter::default(),
            ),
            pods: add(
                to,
                "pods",
                "GPU pods that need attention, by state; on the leader only",
                Family::default(),
            ),
            nodes: add(to, "nodes", "GPU nodes, by health", Family::default()),
            leader: add(
                to,
                "leader",
                "1 on the replica that runs the controllers",
                Gauge::default(),
            ),
            gating: add(
                to,
                "gating",
                "1 while this replica gates pods, which needs a leader that can ungate them",
                Gauge::default(),
            ),
            scan_queue: add(
                to,
                "scan_queue",
                "Scans in this replica's queue, by state",
                Family::default(),
            ),
            unreadable: add(
                to,
                "unreadable_objects",
                "Times that a watch has skipped an object that cannot be read, by kind",
                Family::default(),
            ),
            registry,
        }
    }

    pub(crate) fn encode(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &self.registry);
        text
    }
}
