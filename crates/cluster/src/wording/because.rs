//! Says in one line why a package was taken for the workload.

use crate::placement::deciding_findings;
use cudafit_compat::Judgement;
use cudafit_text as text;

/// Two of them and the line's heading fit one of the API server's warnings.
const MAX_STEP_BYTES: usize = 120;
const MAX_CHAIN_BYTES: usize = 2 * MAX_STEP_BYTES;

/// For the first deciding finding that has its reasons.
pub(super) fn line(judgement: &Judgement) -> Option<String> {
    let finding = deciding_findings(judgement).find(|finding| !finding.because.is_empty())?;
    let subject = match finding.package.as_str() {
        "" => "this",
        package => package,
    };
    let chain = chain(&finding.because);
    // With no step before it, the first sentence is about that already.
    if chain.starts_with(&format!("{subject} counts")) {
        return Some(chain);
    }
    Some(format!("Why {subject} counts: {chain}"))
}

/// A long one keeps its ends, which are the command and the file.
fn chain(sentences: &[String]) -> String {
    let steps = Vec::from_iter(
        sentences
            .iter()
            .map(|it| text::printable(it.trim_end_matches('.'))),
    );
    let whole = steps.join("; ");
    match &steps[..] {
        [first, middle @ .., last] if whole.len() > MAX_CHAIN_BYTES => {
            let gap = if middle.is_empty() { "; " } else { "; ...; " };
            let first = text::shorten(first, MAX_STEP_BYTES);
            let last = text::shorten(last, MAX_STEP_BYTES);
            format!("{first}{gap}{last}")
        }
        _ => text::shorten(&whole, MAX_CHAIN_BYTES).into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        placement::{Fit, Misfit},
        plan::OnNode,
        testing::*,
    };

    #[test]
    fn a_chain_is_one_short_line_that_keeps_its_ends() {
        let long = "x".repeat(300);
        let cut = |bytes: usize| format!("{}...", &long[..bytes - 3]);
        for (sentences, expected) in [
            (
                vec!["It runs a.py.", "a.py imports b"],
                "It runs a.py; a.py imports b".to_owned(),
            ),
            (vec!["a\nb"], "a\\nb".to_owned()),
            (vec!["first", &long, "last"], "first; ...; last".to_owned()),
            (vec![&long, "last"], cut(MAX_STEP_BYTES) + "; last"),
            (vec![&long], cut(MAX_CHAIN_BYTES)),
        ] {
            let sentences = Vec::from_iter(sentences.into_iter().map(str::to_owned));
            assert_eq!(chain(&sentences), expected);
        }
    }

    /// Of torch on two old GPUs, on any GPU, and on the node that it names.
    fn rejections(because: &[&str]) -> [String; 3] {
        let case = Cluster::of_models(&["P100", "P40"]).case(pod(TORCH, &[]));
        let Fit::Nowhere(Misfit::Selected {
            mut unfit,
            elsewhere,
            unknown,
        }) = case.judged.fit
        else {
            panic!("it fits");
        };
        for group in &mut unfit {
            for finding in &mut group.assessment.judgement.findings {
                finding.because = because.iter().map(|it| (*it).to_owned()).collect();
            }
        }
        let on_node = OnNode {
            node: "old".to_owned(),
            profile: unfit[0].profile.clone(),
            assessment: unfit[0].assessment.clone(),
        };
        let on_any_gpu = Misfit::AnyGpu(on_node.assessment.clone());
        let on_selected = Misfit::Selected {
            unfit,
            elsewhere,
            unknown,
        };
        [
            on_selected.to_string(),
            on_any_gpu.to_string(),
            on_node.to_string(),
        ]
    }

    #[test]
    fn a_rejection_says_once_why_the_package_counts_if_that_is_known() {
        for message in rejections(&["It runs train.py", "train.py imports torch"]) {
            let lines = Vec::from_iter(message.lines().filter(|line| line.starts_with("Why ")));
            assert_eq!(lines.len(), 1, "{message}");
            assert!(lines[0].starts_with("Why torch"), "{message}");
            assert!(
                lines[0].ends_with(" counts: It runs train.py; train.py imports torch"),
                "{message}"
            );
        }
        for message in rejections(&[]) {
            assert!(!message.contains("Why "), "{message}");
        }
    }
}
