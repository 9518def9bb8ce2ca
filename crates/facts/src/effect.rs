//! What start scripts do that could change a verdict.

use crate::path;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// Something that a script does before the workload starts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    InstallsPackages,
    EditsLibraryPath,
    SwitchesEnvironment,
    SetsCudaVariables,
}

impl Effect {
    /// The effects of shell text, whether it is a script or a `sh -c` argument.
    pub fn of_shell(script: &str) -> BTreeSet<Self> {
        let mut effects = BTreeSet::new();
        for line in script
            .lines()
            .filter(|line| !line.trim_start().starts_with('#'))
        {
            let words: Vec<&str> = self::words(line).map(path::name).collect();
            let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
            let unsets = has(&["unset", "-u"]);
            let sets = |prefix: &str| {
                self::words(line)
                    .any(|word| word.starts_with(prefix) && (word.contains('=') || unsets))
            };
            let installer = words.iter().any(|word| {
                word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') == "pip"
            }) || has(&[
                "pipx",
                "pipenv",
                "uv",
                "conda",
                "mamba",
                "micromamba",
                "pixi",
                "poetry",
                "pdm",
                "apt",
                "apt-get",
                "dnf",
                "yum",
                "dpkg",
                "setup.py",
            ]);
            let builds = has(&["make", "cmake", "nvcc", "ninja"]);
            let changes = has(&[
                "install",
                "uninstall",
                "sync",
                "add",
                "update",
                "upgrade",
                "create",
                "develop",
                "-i",
            ]);
            // `uv run` and `pixi run` first bring their environment up to date.
            if builds || (installer && changes) || (has(&["uv", "pixi"]) && has(&["run"])) {
                effects.insert(Self::InstallsPackages);
            }
            if sets("LD_LIBRARY_PATH") || sets("LD_PRELOAD") || has(&["ldconfig", "patchelf"]) {
                effects.insert(Self::EditsLibraryPath);
            }
            if sets("PATH=")
                || sets("PYTHONPATH")
                || has(&["activate"])
                || (installer && has(&["run"]))
            {
                effects.insert(Self::SwitchesEnvironment);
            }
            if sets("CUDA_FORCE_") || sets("CUDA_DISABLE_") {
                effects.insert(Self::SetsCudaVariables);
            }
        }
        effects
    }
}

/// The words of a line of shell or Python, without quotes and punctuation.
pub fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|c: char| c.is_whitespace() || "\"'`;&|()[]<>,".contains(c))
        .filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::{Effect::*, *};

    #[test]
    fn shell_text_is_read_for_what_it_changes() {
        let cases: [(&str, &[Effect]); 8] = [
            ("exec python train.py", &[]),
            ("# pip install torch\necho $LD_LIBRARY_PATH", &[]),
            (
                "/venv/bin/pip3 install -U torch && python x.py",
                &[InstallsPackages],
            ),
            (
                "subprocess.run([sys.executable, '-m', 'pip', 'install', 'torch'])",
                &[InstallsPackages],
            ),
            (
                "export LD_LIBRARY_PATH=/a/b:$LD_LIBRARY_PATH\r\n",
                &[EditsLibraryPath],
            ),
            ("unset LD_LIBRARY_PATH", &[EditsLibraryPath]),
            (". /opt/venv/bin/activate", &[SwitchesEnvironment]),
            ("CUDA_FORCE_PTX_JIT=0 ./app", &[SetsCudaVariables]),
        ];
        for (script, expected) in cases {
            assert_eq!(
                Effect::of_shell(script),
                expected.iter().copied().collect(),
                "{script}"
            );
        }
    }
}
