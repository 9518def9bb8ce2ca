//! Runs `kubectl-cudafit` with a home of its own, so that it reads nothing of the user's.

use crate::{
    binary,
    process::{Output, run},
};
use serde_json::Value;
use std::{path::PathBuf, process::Command};
use tempfile::TempDir;

pub struct Plugin {
    pub home: TempDir,
}

impl Default for Plugin {
    fn default() -> Self {
        Self {
            home: tempfile::tempdir().unwrap(),
        }
    }
}

impl Plugin {
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(binary("kubectl-cudafit"));
        command
            .env_clear()
            .env("HOME", self.home.path())
            .env("PATH", self.home.path().join("bin"))
            .args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        run(&mut self.command(arguments))
    }

    /// Writes a file in its home.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home.path().join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        path
    }

    #[track_caller]
    pub fn inspect(&self, source: &str) -> Value {
        self.run(&["inspect", source, "-o", "json"]).exits(0).json()
    }

    /// Also asserts that the exit status goes with the verdict.
    #[track_caller]
    pub fn check(&self, source: &str, gpu: &str, driver: &str, more: &[&str]) -> Checked {
        let output = self.run(
            &[
                &[
                    "check", source, "--gpu", gpu, "--driver", driver, "-o", "json",
                ],
                more,
            ]
            .concat(),
        );
        let checked = Checked(output.json());
        output.exits(match checked.verdict() {
            "incompatible" => 1,
            "unknown" => 3,
            _ => 0,
        });
        checked
    }
}

/// The JSON of `check`.
#[derive(Debug)]
pub struct Checked(pub Value);

impl Checked {
    pub fn verdict(&self) -> &str {
        self.0["verdict"].as_str().unwrap()
    }

    pub fn findings(&self) -> &[Value] {
        self.0["findings"].as_array().unwrap()
    }

    /// Asserts the verdict and that some finding has the code. Returns that finding's words.
    #[track_caller]
    pub fn is(&self, verdict: &str, code: &str) -> String {
        assert_eq!(self.verdict(), verdict, "{:#}", self.0);
        let finding = self
            .findings()
            .iter()
            .find(|finding| finding["code"] == code);
        let finding = finding.unwrap_or_else(|| panic!("no {code} in {:#}", self.0));
        ["message", "path", "symptom", "remedy"]
            .map(|field| finding[field].as_str().unwrap())
            .join("\n")
    }

    /// The certainty and the code of the gravest finding, or the verdict if nothing is above a note.
    pub fn gist(&self) -> String {
        match self.findings().first() {
            Some(gravest) if gravest["severity"] != "note" => {
                let parts = ["certainty", "code"].map(|it| gravest[it].as_str().unwrap());
                parts.join(" ")
            }
            _ => self.verdict().to_owned(),
        }
    }

    #[track_caller]
    pub fn is_compatible(&self) {
        assert_eq!(self.verdict(), "compatible", "{:#}", self.0);
    }
}
