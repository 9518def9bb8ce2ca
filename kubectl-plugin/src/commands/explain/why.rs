//! `--why`: the steps that lead from a container's command to each finding's file.

use crate::output;
use cudafit_compat::Finding;
use std::collections::HashSet;

/// The steps seldom depend on the node, so those that several findings share are shown once.
pub(super) fn describe<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> String {
    let mut shown = HashSet::new();
    let mut text = String::new();
    for Finding {
        package, because, ..
    } in findings
    {
        if because.is_empty() || !shown.insert((package, because)) {
            continue;
        }
        let subject = if package.is_empty() { "this" } else { package };
        text += &output::lines([format!("Why {subject} counts")]);
        text += &output::indented(&output::lines(because));
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{from_value, json};

    fn finding(package: &str, because: &[&str]) -> Finding {
        let finding = json!({
            "code": "NoKernelImage", "severity": "error", "package": package, "because": because,
            "path": "", "message": "", "symptom": "", "remedy": "",
        });
        from_value(finding).unwrap()
    }

    #[test]
    fn each_chain_of_steps_is_shown_once_and_is_safe_to_print() {
        let findings = [
            finding("torch", &["It runs a.py", "a.py imports torch"]),
            finding("cupy", &[]),
            finding("torch", &["It runs a.py", "a.py imports torch"]),
            finding("", &["It runs \x1b[2J\nb"]),
        ];
        let expected = [
            "Why torch counts",
            "  It runs a.py",
            "  a.py imports torch",
            "Why this counts",
            "  It runs \\u{1b}[2J\\nb",
        ];
        assert_eq!(Vec::from_iter(describe(&findings).lines()), expected);
    }
}
