//! Asks a Python interpreter what it has, and runs an engine's launch script with it.

use crate::{
    budget::{Budget, Ending, Output, last_line},
    gpus::{Gpu, Launched},
};
use anyhow::{Context, bail, ensure};
use cudafit_cluster::outcome::fatal_error;
use cudafit_tests::launches::Outcome;
use serde::Deserialize;
use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Command,
};

const SURVEY: &str = include_str!("survey.py");

/// With these in a new directory, an engine compiles its kernel afresh and leaves nothing behind.
const CACHE_VARIABLES: [&str; 3] = ["CUPY_CACHE_DIR", "NUMBA_CACHE_DIR", "TRITON_CACHE_DIR"];

/// Without these, JAX and TensorFlow take most of the GPU's memory, which a job that has just started may need.
const MODEST_MEMORY: [(&str, &str); 2] = [
    ("XLA_PYTHON_CLIENT_PREALLOCATE", "false"),
    ("TF_FORCE_GPU_ALLOW_GROWTH", "true"),
];

/// Some engines quote a whole program in one line.
const SHOWN_BYTES: usize = 300;

/// What `survey.py` prints.
#[derive(Clone, Deserialize)]
pub(crate) struct Python {
    /// As it was named to us. It may be a wrapper, which sets variables and then starts the executable.
    #[serde(skip)]
    program: PathBuf,
    /// Those with which the executable starts.
    pub(crate) variables: BTreeMap<String, String>,
    pub(crate) executable: String,
    /// Its own, and that of the installation behind a venv.
    pub(crate) prefixes: Vec<PathBuf>,
    pub(crate) module_dirs: Vec<PathBuf>,
    pub(crate) engines: Vec<Engine>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Engine {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) script: String,
    pub(crate) packages: Vec<String>,
}

impl Python {
    pub(crate) fn survey(
        program: &Path,
        scripts: &Path,
        skipped: &[String],
        budget: &Budget,
    ) -> anyhow::Result<Self> {
        let scripts = scripts
            .canonicalize()
            .with_context(|| format!("cannot find the launch scripts in {}", scripts.display()))?;
        let shown = program.display();
        let mut command = command_of(program);
        let ending = budget.run(command.args(["-c", SURVEY]).arg(&scripts));
        let Ending::Exited(output) = ending.with_context(|| format!("cannot start {shown}"))?
        else {
            bail!("{shown} did not answer in time");
        };
        let answer = last_line(&output.stdout).unwrap_or_default();
        let Ok(mut python) = serde_json::from_str::<Self>(answer) else {
            let words = output.last_words();
            bail!("{shown} is not a working Python, 3.8 or later: {words}");
        };
        python.program = program.to_owned();
        python
            .engines
            .retain(|engine| !skipped.contains(&engine.name));
        ensure!(
            !python.engines.is_empty(),
            "{shown} has no engine that a script in {} launches",
            scripts.display()
        );
        Ok(python)
    }

    pub(crate) fn launch(
        &self,
        engine: &Engine,
        gpu: &Gpu,
        budget: &Budget,
    ) -> anyhow::Result<Launched> {
        let cache = tempfile::tempdir().context("cannot make a temporary directory")?;
        let mut command = command_of(&self.program);
        command.arg(&engine.script);
        for variable in CACHE_VARIABLES {
            command.env(variable, cache.path());
        }
        command.envs(MODEST_MEMORY);
        Ok(match gpu.run(&mut command, budget)? {
            Ending::Exited(output) => read(&output),
            Ending::TimedOut => Outcome::TimedOut.into(),
            Ending::NotRun => Outcome::NotRun.into(),
        })
    }
}

fn command_of(program: &Path) -> Command {
    let mut command = Command::new(program);
    // The environment is not ours to write in.
    command.env("PYTHONDONTWRITEBYTECODE", "1");
    command
}

/// A script that comes to its end prints its result. Any other has failed with the engine's own error.
fn read(output: &Output) -> Launched {
    let outcome = if output.status.success() {
        let printed = output.stdout.lines().rev().find_map(|it| it.parse().ok());
        printed.unwrap_or(Outcome::NoAnswer)
    } else {
        fatal_error(&output.stderr).map_or(Outcome::OtherError, Outcome::Raised)
    };
    if outcome == Outcome::Runs {
        return outcome.into();
    }
    let words = exception_in(&output.stderr).map_or(output.last_words(), str::to_owned);
    Launched {
        outcome,
        last_words: Some(cudafit_text::tidy(&words, SHOWN_BYTES)),
    }
}

/// Engines follow the line that names the exception with advice, or with a native stack.
fn exception_in(stderr: &str) -> Option<&str> {
    let (_, traceback) = stderr.rsplit_once("Traceback (most recent call last):\n")?;
    traceback.lines().find(|line| !line.starts_with(' '))
}
