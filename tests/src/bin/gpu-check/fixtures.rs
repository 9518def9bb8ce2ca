//! Finds the kernel fixtures, and launches each in a process of its own, because an error can spoil a context.

use crate::{
    budget::{Budget, Ending, last_line},
    gpus::{Gpu, Launched},
};
use anyhow::{Context, ensure};
use cudafit_tests::launches::{Fixture, Outcome};
use std::{
    env, fs,
    path::{Path, PathBuf},
    process::Command,
};

/// In the order of their names.
pub(crate) fn scan_all(dir: &Path) -> anyhow::Result<Vec<(PathBuf, Fixture)>> {
    let mut files = Vec::new();
    let unreadable = || format!("cannot read {}", dir.display());
    for entry in fs::read_dir(dir).with_context(unreadable)? {
        let file = entry.with_context(unreadable)?.path();
        let extension = file.extension().unwrap_or_default();
        if extension == "fatbin" || extension == "cubin" {
            files.push(file);
        }
    }
    ensure!(
        !files.is_empty(),
        "{} has no .fatbin or .cubin file",
        dir.display()
    );
    files.sort();
    let mut fixtures = Vec::new();
    for file in files {
        let fixture = Fixture::scan(&file)?;
        fixtures.push((std::path::absolute(file)?, fixture));
    }
    Ok(fixtures)
}

pub(crate) fn launch(file: &Path, gpu: &Gpu, budget: &Budget) -> anyhow::Result<Launched> {
    let mut command = Command::new(env::current_exe()?);
    let output = match gpu.run(command.arg("--load").arg(file), budget)? {
        Ending::Exited(output) => output,
        Ending::TimedOut => return Ok(Outcome::TimedOut.into()),
        Ending::NotRun => return Ok(Outcome::NotRun.into()),
    };
    match last_line(&output.stdout).map(str::parse::<Outcome>) {
        Some(Ok(outcome)) if output.status.success() => Ok(outcome.into()),
        _ => Ok(Launched {
            outcome: Outcome::NoAnswer,
            last_words: Some(output.last_words()),
        }),
    }
}
