//! `make bench`: the figures of docs/performance.md. Name `scan`, `link`, `python` or `cluster` to run only that part.

mod cluster;
mod cost;
mod link;
mod load;
mod python;
mod reference;
mod scan;

fn main() {
    let parts: Vec<String> = std::env::args().skip(1).collect();
    let wants = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    let cpus = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    let model = cpus
        .lines()
        .find_map(|line| line.strip_prefix("model name")?.split(": ").nth(1));
    println!(
        "{} cores of {}",
        std::thread::available_parallelism().unwrap(),
        model.unwrap_or("an unknown processor")
    );
    if wants("scan") {
        scan::run();
    }
    if wants("link") {
        link::run();
    }
    if wants("python") {
        python::run();
    }
    if wants("cluster") {
        cluster::run();
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn seconds(work: impl FnOnce()) -> f64 {
    let started = std::time::Instant::now();
    work();
    started.elapsed().as_secs_f64()
}
