//! `--why`: the steps that lead from a container's command to each finding's file.

use crate::output;
use cudafit_cluster::placement::{Grade, deciding_findings};
use cudafit_compat::{Finding, Grounds, Judgement, Severity};
use std::collections::BTreeSet;

#[derive(Clone, Copy, Default, clap::Args)]
pub(crate) struct Why {
    /// Show how each package follows from the container's command, and why the others do not count
    #[arg(long)]
    why: bool,
}

impl Why {
    /// Without the flag, only what bars a pod from a node is explained.
    pub(crate) fn describe(self, judgements: &[&Judgement], grounds: &[Grounds]) -> String {
        let mut chains = Chains::default();
        if !self.why {
            let barring = judgements
                .iter()
                .filter(|it| Grade::of(it) >= Grade::LikelyToFail);
            for finding in barring.flat_map(|it| deciding_findings(it)).take(1) {
                chains.add_finding(finding);
            }
            return chains.text;
        }
        let findings = judgements.iter().flat_map(|it| &it.findings);
        for finding in findings.filter(|it| it.severity > Severity::Note) {
            chains.add_finding(finding);
        }
        for (name, sentences) in grounds.iter().flat_map(|it| &it.counted) {
            chains.add(name, sentences);
        }
        chains.text + &output::lines(grounds.iter().flat_map(|it| &it.set_aside))
    }
}

/// The steps seldom depend on the node, so those that several findings share are shown once.
#[derive(Default)]
struct Chains<'a> {
    shown: BTreeSet<&'a [String]>,
    text: String,
}

impl<'a> Chains<'a> {
    fn add_finding(&mut self, finding: &'a Finding) {
        match finding.package.as_str() {
            "" => self.add("this", &finding.because),
            package => self.add(package, &finding.because),
        }
    }

    fn add(&mut self, subject: &str, sentences: &'a [String]) {
        // Those that start with it follow it in order.
        let next = self.shown.range(sentences..).next();
        if sentences.is_empty() || next.is_some_and(|it| it.starts_with(sentences)) {
            return;
        }
        self.shown.insert(sentences);
        self.text += &output::lines([format!("Why {subject} counts")]);
        self.text += &output::indented(&output::lines(sentences));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, from_value, json};

    fn finding(package: &str, because: &[&str]) -> Value {
        json!({
            "code": "NoKernelImage", "severity": "error", "package": package, "because": because,
            "path": "", "message": "", "symptom": "", "remedy": "",
        })
    }

    fn lines(why: bool, verdict: &str) -> Vec<String> {
        let findings = [
            finding("torch", &["It runs a.py", "a.py imports torch"]),
            finding("cupy", &[]),
            finding("torch", &["It runs a.py", "a.py imports torch"]),
            finding("", &["It runs \x1b[2J\nb"]),
        ];
        let judgement = from_value(json!({ "verdict": verdict, "findings": findings })).unwrap();
        let grounds = Grounds {
            counted: vec![
                ("torch".into(), vec!["It runs a.py".into()]),
                ("jax".into(), vec!["It imports jax".into()]),
            ],
            set_aside: vec!["faiss does not count".into()],
        };
        let text = Why { why }.describe(&[&judgement], &[grounds]);
        text.lines().map(str::to_owned).collect()
    }

    #[test]
    fn each_chain_of_steps_is_shown_once_and_is_safe_to_print() {
        let expected = [
            "Why torch counts",
            "  It runs a.py",
            "  a.py imports torch",
            "Why this counts",
            "  It runs \\u{1b}[2J\\nb",
            "Why jax counts",
            "  It imports jax",
            "faiss does not count",
        ];
        assert_eq!(lines(true, "incompatible"), expected);
    }

    #[test]
    fn without_the_flag_only_a_failure_is_explained() {
        let expected = ["Why torch counts", "  It runs a.py", "  a.py imports torch"];
        assert_eq!(lines(false, "incompatible"), expected);
        assert_eq!(lines(false, "degraded"), [""; 0]);
    }
}
