//! The snapshot of the rows of `tests/corpus/starts.tsv`: commands, variables, volumes and mixed nodes.

use super::{legend::Legend, saved_report};
use cudafit_compat::{Container, Judge, Node, Report};
use cudafit_tests::corpus::rows;

pub(super) fn render() -> String {
    let mut legend = Legend::default();
    let mut text = String::from("# Verdicts\n");
    for row in rows("starts.tsv") {
        text += &render_row(&row, &mut legend);
    }
    text + &legend.render()
}

fn render_row(row: &[String; 5], legend: &mut Legend) -> String {
    let [reports, gpus, driver, settings, command] = row;
    let mut heading = format!("{reports} on {gpus} with {driver}");
    let mut node = node(gpus, driver);
    let mut container = Container::default();
    if settings != "-" {
        heading += &format!(", {settings}");
        for setting in settings.split(' ') {
            apply(setting, &mut container, &mut node);
        }
    }
    if command != "-" {
        heading += &format!(", {command}");
        container.command = serde_json::from_str(command).unwrap();
    }
    let report = reports.split('+').map(saved_report).reduce(merge).unwrap();
    let judgement = Judge::new(&report, &container).on(&node);
    let keys = legend.keys(&judgement.findings, None);
    format!("\n{heading}\n  {}{keys}\n", judgement.verdict)
}

fn node(gpus: &str, driver: &str) -> Node {
    let mut gpus = gpus.split(',').map(|gpu| gpu.parse().unwrap());
    let mut node = Node::new(gpus.next().unwrap(), driver.parse().unwrap());
    node.gpus.extend(gpus);
    node
}

fn apply(setting: &str, container: &mut Container, node: &mut Node) {
    let (key, value) = setting.split_once('=').unwrap();
    match key {
        "env" => {
            let (name, value) = value.split_once('=').unwrap();
            container.env.insert(name.into(), Some(value.into()));
        }
        "secret" => {
            container.env.insert(value.into(), None);
        }
        "ignore" => {
            container.ignore.insert(value.parse().unwrap());
        }
        "mount" => container.mounts.push(value.into()),
        "uses" => container.uses = value.split(',').map(String::from).collect(),
        "runtime" => node.runtime = Some(value.parse().unwrap()),
        "cuda" => node.cuda = Some(value.parse().unwrap()),
        "ptx" => node.ptx = Some(value.parse().unwrap()),
        _ => panic!("unknown setting {setting}"),
    }
}

/// One image that holds the files of both. Where both have a file, the first one's stays.
fn merge(mut first: Report, second: Report) -> Report {
    let offset = first.packages.len();
    first.packages.extend(second.packages);
    for mut binary in second.binaries {
        if first.binaries.iter().all(|it| it.path != binary.path) {
            binary.package = binary.package.map(|at| at + offset);
            first.binaries.push(binary);
        }
    }
    first.links.extend(second.links);
    first.interpreters.extend(second.interpreters);
    if let (Some(first), Some(second)) = (&mut first.software, second.software) {
        for (dir, site) in second.sites {
            let libraries = &mut first.sites.entry(dir).or_default().libraries;
            for (name, library) in site.libraries {
                libraries.entry(name).or_insert(library);
            }
        }
    }
    first
}
