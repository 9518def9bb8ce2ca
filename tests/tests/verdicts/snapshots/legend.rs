//! Gives each distinct finding a short key, and writes it out once.

use cudafit_compat::{Finding, Node};
use ring::digest::{SHA256, digest};
use std::collections::BTreeMap;

#[derive(Default)]
pub(super) struct Legend {
    texts: BTreeMap<String, String>,
}

impl Legend {
    /// The findings' keys, in their order. With a node, its GPU and driver become placeholders, so
    /// that one entry serves many nodes.
    pub(super) fn keys(&mut self, findings: &[Finding], node: Option<&Node>) -> String {
        let mut keys = String::new();
        for finding in findings {
            let mut text = whole(finding);
            if let Some(node) = node {
                text = with_placeholders(&text, node);
            }
            let key = key_of(finding, &text);
            keys += &format!(" {key}");
            let stored = self.texts.entry(key).or_insert_with(|| text.clone());
            assert_eq!(*stored, text, "two findings have one key");
        }
        keys
    }

    pub(super) fn render(&self) -> String {
        let mut text = String::from("\n# Findings\n");
        for (key, finding) in &self.texts {
            text += &format!("\n{key}\n{finding}");
        }
        text
    }
}

/// It comes from the text, so a new finding renames no other.
fn key_of(finding: &Finding, text: &str) -> String {
    let hash = digest(&SHA256, text.as_bytes());
    let bytes = hash.as_ref();
    format!("{}-{:02x}{:02x}", finding.code, bytes[0], bytes[1])
}

fn whole(finding: &Finding) -> String {
    let mut text = format!(
        "  {}, {}: {}\n",
        finding.severity, finding.certainty, finding.message
    );
    for (label, value) in [
        ("package", &finding.package),
        ("path", &finding.path),
        ("symptom", &finding.symptom),
        ("remedy", &finding.remedy),
    ] {
        if !value.is_empty() {
            text += &format!("  {label}: {value}\n");
        }
    }
    text
}

fn with_placeholders(text: &str, node: &Node) -> String {
    let gpu = &node.gpus[0];
    let capability = gpu.capability;
    text.replace(&gpu.to_string(), "<gpu>")
        .replace(&format!("sm_{}", capability.sm()), "<sm>")
        .replace(&format!("; {capability} is"), "; <capability> is")
        .replace(
            &format!("no kernels for {capability}"),
            "no kernels for <capability>",
        )
        .replace(&format!("know {capability} GPUs"), "know <capability> GPUs")
        .replace(&format!("driver {} ", node.driver), "driver <driver> ")
}
