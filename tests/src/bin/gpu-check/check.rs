//! The steps of a whole check.

use crate::{
    budget::Budget,
    cli::Cli,
    fixtures,
    gpus::{self, Gpu},
    nvidia_smi,
    python::{Engine, Python},
    scan,
    table::{Table, say},
};
use anyhow::{Context, ensure};
use cudafit_compat::Report;
use cudafit_tests::launches::{
    Expectation, Fixture, Launch, Model, Outcome, Record, Subject, Variables, judge_command,
};
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::ExitCode,
    time::{Duration, Instant},
};

/// The variables that change a result and hold no path, so that the result file may have them.
const RECORDED_VARIABLES: [&str; 5] = [
    "CUDA_DISABLE_JIT",
    "CUDA_DISABLE_PTX_JIT",
    "CUDA_FORCE_JIT",
    "CUDA_FORCE_PTX_JIT",
    "CUPY_COMPILE_WITH_PTX",
];

struct Check {
    budget: Budget,
    variables: Variables,
    table: Table,
}

pub(crate) fn run(directory: &Path, cli: &Cli) -> anyhow::Result<ExitCode> {
    let started = Instant::now();
    let budget = Budget::start(
        Duration::from_secs(cli.budget.into()),
        Duration::from_secs(cli.deadline.into()),
    );
    // Every argument is tried before the GPU is, so that a mistake costs no time.
    let fixtures = fixtures::scan_all(directory)?;
    ensure_writable(&cli.output)?;
    let scripts = cli.engines.clone().unwrap_or(directory.join("../engines"));
    let mut pythons = Vec::new();
    for program in &cli.pythons {
        pythons.push(Python::survey(program, &scripts, &cli.skip, &budget)?);
    }

    let found = gpus::probe(&budget)?;
    let gpus = gpus::one_of_each_model(&found)?;
    let ptx = found.ptx.as_deref().unwrap_or("an unknown version");
    say(&found.message);
    say(format!("The driver compiles PTX up to {ptx}."));
    let nvidia_smi_agrees = nvidia_smi::agrees(&found, &budget);

    let mut check = Check {
        budget,
        variables: recorded_variables(),
        table: Table::default(),
    };
    check.table.count(nvidia_smi_agrees);
    let mut models = Vec::new();
    for gpu in &gpus {
        models.push(Model {
            node: gpu.profile.node.clone(),
            launches: check.launch_fixtures(&fixtures, gpu)?,
        });
    }
    for python in &pythons {
        let report = check.scan(python);
        for (gpu, model) in gpus.iter().zip(&mut models) {
            let launches = check.launch_engines(python, report.as_ref(), gpu)?;
            model.launches.extend(launches);
        }
    }

    say("");
    if check.budget.left().is_zero() {
        say(format!("The budget of {} s ran out.", cli.budget));
    }
    let seconds = started.elapsed().as_secs_f32();
    say(format!("{} It took {seconds:.1} s.", check.table.summary()));
    write_record(&cli.output, nvidia_smi_agrees, models)?;
    say(format!("The results are in {}.", cli.output.display()));
    if check.table.passes() {
        Ok(ExitCode::SUCCESS)
    } else {
        Ok(ExitCode::FAILURE)
    }
}

impl Check {
    fn launch_fixtures(
        &mut self,
        fixtures: &[(PathBuf, Fixture)],
        gpu: &Gpu,
    ) -> anyhow::Result<Vec<Launch>> {
        if gpu.device.is_none() {
            say(format!("Every {} is busy, and is left alone.", gpu.profile));
        }
        self.table.start(&gpu.profile);
        let node = &gpu.profile.node;
        let mut launches = Vec::new();
        for (file, fixture) in fixtures {
            let judgement = fixture.judge(node, &self.variables);
            let expectation = Expectation::of_fixture(fixture, node, &self.variables);
            let launched = fixtures::launch(file, gpu, &self.budget)?;
            let name = fixture.name.clone();
            self.table.add(&name, &judgement, &expectation, &launched);
            launches.push(Launch {
                subject: Subject::Fixture { fixture: name },
                variables: self.variables.clone(),
                verdict: Some(judgement.verdict),
                expected: Some(expectation.to_string()),
                result: launched.outcome,
            });
        }
        Ok(launches)
    }

    /// A scan that fails leaves its engines not run, so that the other results are still written.
    fn scan(&self, python: &Python) -> Option<Report> {
        let started = Instant::now();
        let copy = python.clone();
        let scanned = self.budget.work(move || scan::report(&copy));
        let seconds = started.elapsed().as_secs_f32();
        let ending = match &scanned {
            Some(Ok(_)) => format!("took {seconds:.1} s"),
            Some(Err(error)) => format!("failed: {error:#}"),
            None => "did not end in time".to_owned(),
        };
        say("");
        say(format!("The scan of {} {ending}.", python.executable));
        scanned?.ok()
    }

    fn launch_engines(
        &mut self,
        python: &Python,
        report: Option<&Report>,
        gpu: &Gpu,
    ) -> anyhow::Result<Vec<Launch>> {
        let title = format!("{} on {}", python.executable, gpu.profile);
        self.table.start(title);
        let mut launches = Vec::new();
        for engine in &python.engines {
            launches.push(self.launch_engine(python, engine, report, gpu)?);
        }
        Ok(launches)
    }

    fn launch_engine(
        &mut self,
        python: &Python,
        engine: &Engine,
        report: Option<&Report>,
        gpu: &Gpu,
    ) -> anyhow::Result<Launch> {
        let name = format!("{}-{}", engine.name, engine.version);
        let mut launch = Launch {
            subject: Subject::Engine {
                engine: engine.name.clone(),
                environment: name.clone(),
                packages: engine.packages.clone(),
            },
            variables: self.variables.clone(),
            verdict: None,
            expected: None,
            result: Outcome::NotRun,
        };
        let Some(report) = report else {
            self.table.add_unreached(&name);
            return Ok(launch);
        };
        let command = [python.executable.as_str(), &engine.script];
        let judgement = judge_command(report, &command, &gpu.profile.node, &self.variables);
        let expectation = Expectation::of_engine(&judgement);
        let launched = python.launch(engine, gpu, &self.budget)?;
        self.table.add(&name, &judgement, &expectation, &launched);
        launch.verdict = Some(judgement.verdict);
        launch.expected = Some(expectation.to_string());
        launch.result = launched.outcome;
        Ok(launch)
    }
}

fn recorded_variables() -> Variables {
    let mut variables = Variables::new();
    for name in RECORDED_VARIABLES {
        if let Some(value) = env::var_os(name) {
            variables.insert(name.to_owned(), value.to_string_lossy().into_owned());
        }
    }
    variables
}

/// An earlier result stays as it is until there is a new one.
fn ensure_writable(file: &Path) -> anyhow::Result<()> {
    let shown = file.display();
    ensure!(!file.is_dir(), "cannot write {shown}: it is a directory");
    let file = std::path::absolute(file)?;
    let dir = file.parent().unwrap_or(&file);
    tempfile::tempfile_in(dir).with_context(|| format!("cannot write {shown}"))?;
    Ok(())
}

fn write_record(
    file: &Path,
    nvidia_smi_agrees: Option<bool>,
    models: Vec<Model>,
) -> anyhow::Result<()> {
    let record = Record {
        schema_version: Record::SCHEMA_VERSION,
        cudafit: env!("CARGO_PKG_VERSION").to_owned(),
        date: jiff::Timestamp::now().strftime("%F").to_string(),
        nvidia_smi_agrees,
        models,
    };
    let text = serde_json::to_string_pretty(&record)? + "\n";
    fs::write(file, text).with_context(|| format!("cannot write {}", file.display()))
}
