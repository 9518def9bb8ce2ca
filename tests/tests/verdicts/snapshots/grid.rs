//! The snapshot of one report, started as it was built, on every GPU and driver of a grid.

use super::legend::Legend;
use cudafit_compat::{
    Container, Judge, Node, Report,
    tables::{gpus::ARCHITECTURES, releases::RELEASES},
};

const GPUS: [&str; 10] = [
    "K80", "M60", "P100", "V100", "T4", "A100", "L4", "H100", "B200", "RTX 5090",
];
const DRIVERS: [&str; 7] = ["440", "470", "535", "550", "570", "580", "590"];

pub(super) fn render(report: &Report) -> String {
    let judge = Judge::new(report, &Container::default());
    let mut legend = Legend::default();
    let sections = [
        verdicts(&judge),
        findings_by_node(&judge, &mut legend),
        needs(&judge, &mut legend),
        exclusions(&judge),
        legend.render(),
    ];
    sections.concat()
}

fn node(gpu: &str, driver: &str) -> Node {
    Node::new(gpu.parse().unwrap(), driver.parse().unwrap())
}

fn table_row(label: &str, cells: [String; DRIVERS.len()]) -> String {
    let cells = cells.map(|cell| format!("{cell:14}")).concat();
    format!("{label:10}{}\n", cells.trim_end())
}

fn verdicts(judge: &Judge) -> String {
    let mut text = String::from("# Verdicts\n\n");
    text += &table_row("", DRIVERS.map(str::to_owned));
    for gpu in GPUS {
        let cells = DRIVERS.map(|driver| judge.on(&node(gpu, driver)).verdict.to_string());
        text += &table_row(gpu, cells);
    }
    text
}

/// Neighbouring drivers with the same findings share a line.
fn findings_by_node(judge: &Judge, legend: &mut Legend) -> String {
    let mut text = String::from("\n# Findings on each node\n\n");
    for gpu in GPUS {
        let mut cells = Vec::new();
        for driver in DRIVERS {
            let node = node(gpu, driver);
            cells.push((driver, legend.keys(&judge.on(&node).findings, Some(&node))));
        }
        for run in cells.chunk_by(|a, b| a.1 == b.1) {
            let keys = &run[0].1;
            if !keys.is_empty() {
                let drivers: Vec<&str> = run.iter().map(|(driver, _)| *driver).collect();
                text += &format!("{gpu} with {}:{keys}\n", drivers.join(", "));
            }
        }
    }
    text
}

fn needs(judge: &Judge, legend: &mut Legend) -> String {
    let mut text = String::from("\n# What inspect says\n\n");
    for root in judge.needs() {
        let keys = legend.keys(&root.findings, None);
        text += &format!("{} ({}):{keys}\n", root.root, root.path);
        let same_answer = root
            .gpus
            .chunk_by(|a, b| a.least_driver == b.least_driver && a.jit == b.jit);
        for run in same_answer {
            let gpus: String = run.iter().map(|it| format!(" {}", it.capability)).collect();
            let how = if run[0].jit { "PTX" } else { "cubins" };
            text += &format!("  from driver {}, by {how}:{gpus}\n", run[0].least_driver);
        }
    }
    let keys = legend.keys(&judge.constant_findings(), None);
    text + &format!("On every node:{keys}\n")
}

fn exclusions(judge: &Judge) -> String {
    let mut text = String::from("\n# Where it never runs\n\nGPUs:");
    for architecture in ARCHITECTURES {
        if judge.never_runs_on(architecture.capability) {
            text += &format!(" {}", architecture.capability);
        }
    }
    text += "\nCUDA versions of the driver:";
    let mut versions: Vec<_> = RELEASES.iter().map(|release| release.cuda).collect();
    versions.dedup();
    for cuda in versions {
        if judge.never_runs_under(cuda) {
            text += &format!(" {cuda}");
        }
    }
    text + "\n"
}
