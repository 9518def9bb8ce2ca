//! `make gpu-check`: compares the probe with nvidia-smi, and our verdicts with what a real GPU does.
//!
//! It takes the directory of the kernel fixtures. It needs no network, and only the probe beside it.

use cudafit_cluster::{Profile, crd::GpuNodeSpec};
use cudafit_compat::{Container, Judge, Node, Verdict};
use cudafit_node_probe::cuda::{Context, Error};
use cudafit_scan::{Origin, Tree};
use cudafit_tests::{binary, process::run};
use std::{
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

fn main() -> ExitCode {
    match &Vec::from_iter(std::env::args().skip(1))[..] {
        [flag, file] if flag == "--load" => println!("{}", load(Path::new(file))),
        [dir] => return check(Path::new(dir)),
        _ => panic!("usage: gpu-check DIRECTORY"),
    }
    ExitCode::SUCCESS
}

/// In a process of its own, because an error can spoil the context.
fn load(file: &Path) -> String {
    let mut values: Vec<u32> = (0..300u16).map(|at| f32::from(at).to_bits()).collect();
    let launch = Context::open().and_then(|it| {
        it.load(&std::fs::read(file).unwrap())?
            .run(c"scale", &mut values, 3f32.to_bits())
    });
    match launch {
        Ok(()) if (0..300u16).map(|at| f32::from(at * 3).to_bits()).eq(values) => "runs".to_owned(),
        Ok(()) => "wrong numbers".to_owned(),
        Err(Error::Call(_, code)) => format!("error {code}"),
        Err(Error::NoLibrary) => "no libcuda".to_owned(),
    }
}

fn check(dir: &Path) -> ExitCode {
    let probed = run(Command::new(binary("cudafit-node-probe")).args(["--once", "-o", "json"]));
    if probed.status != Some(0) {
        eprint!("This machine cannot be checked. {}", probed.stderr);
        return ExitCode::from(2);
    }
    let found: GpuNodeSpec = serde_json::from_str(&probed.stdout).unwrap();
    println!(
        "{} The driver compiles PTX up to {}.",
        found.message,
        found.ptx.as_deref().unwrap_or("an unknown version")
    );
    let mut failures = usize::from(!agrees_with_nvidia_smi(&found));

    let mut files: Vec<PathBuf> = std::fs::read_dir(dir)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect();
    files.retain(|file| {
        file.extension()
            .is_some_and(|extension| extension == "fatbin" || extension == "cubin")
    });
    files.sort();
    let mut models = found.gpus.clone();
    models.dedup_by(|a, b| a.model == b.model);
    for gpu in models {
        let device = gpu
            .mig_devices
            .iter()
            .flatten()
            .next()
            .unwrap_or(&gpu.uuid)
            .clone();
        let profile = Profile::from_probe(&GpuNodeSpec {
            gpus: vec![gpu],
            ..found.clone()
        })
        .unwrap();
        println!("\n{profile}");
        failures += files
            .iter()
            .filter(|file| !agrees_with_gpu(file, &device, &profile.node))
            .count();
    }
    println!("\n{}", cudafit_text::count(failures, "disagreement"));
    ExitCode::from(u8::from(failures > 0))
}

fn agrees_with_nvidia_smi(found: &GpuNodeSpec) -> bool {
    let query = |fields: &str| {
        run(Command::new("nvidia-smi").args([
            &format!("--query-gpu={fields}"),
            "--format=csv,noheader,nounits",
        ]))
    };
    let driver = found.driver.as_deref().unwrap_or_default();
    let line = |gpu: &cudafit_cluster::crd::GpuInfo| {
        format!(
            "{}, {}, {driver}, {}\n",
            gpu.uuid,
            gpu.model,
            gpu.memory_bytes.unwrap_or(0) >> 20
        )
    };
    let (ours, theirs) = (
        found.gpus.iter().map(line).collect::<String>(),
        query("uuid,name,driver_version,memory.total").stdout,
    );
    // Drivers before 510 do not know this field.
    let capabilities = Some(query("compute_cap")).filter(|output| output.status == Some(0));
    let agrees = ours == theirs
        && capabilities.is_none_or(|it| {
            it.stdout
                .lines()
                .eq(found.gpus.iter().map(|gpu| &gpu.compute_capability))
        });
    println!(
        "{}",
        if agrees {
            "nvidia-smi agrees with the probe.".to_owned()
        } else {
            format!("nvidia-smi DISAGREES:\n{theirs}The probe found:\n{ours}")
        }
    );
    agrees
}

fn agrees_with_gpu(file: &Path, device: &str, node: &Node) -> bool {
    let mut tree = Tree::default();
    tree.apply(&cudafit_scan::scan_file(file).unwrap()).unwrap();
    let report = cudafit_scan::report(
        &tree,
        Origin {
            partial: true,
            ..Origin::default()
        },
    )
    .unwrap();
    let judgement = Judge::new(&report, &Container::default()).on(node);
    let real = run(Command::new(std::env::current_exe().unwrap())
        .arg("--load")
        .arg(file)
        .env("CUDA_VISIBLE_DEVICES", device))
    .stdout;
    // A warning that names an error has told the truth either way.
    let is_foretold = judgement
        .findings
        .iter()
        .any(|finding| !finding.symptom.is_empty());
    let fault = match (judgement.verdict, real.trim() == "runs") {
        (Verdict::Incompatible, true) => "WRONG REJECTION",
        (Verdict::Compatible | Verdict::Degraded, false) if !is_foretold => "MISSED FAILURE",
        _ => "",
    };
    let code = judgement
        .findings
        .first()
        .map(|finding| finding.code.to_string())
        .unwrap_or_default();
    println!(
        "  {:32} {:12} {code:14} {:10} {fault}",
        file.file_name().unwrap().to_string_lossy(),
        judgement.verdict,
        real.trim()
    );
    fault.is_empty()
}
