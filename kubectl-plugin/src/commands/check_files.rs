//! `check -f`: the pod templates in manifests, for a build pipeline.

use crate::{
    cluster::Cluster,
    images::Images,
    judging::{Judges, OnProfile, Prospects, rank},
    manifests::{self, Manifest},
    output::{self, Answer, Output, SCHEMA_VERSION},
    workloads::Name,
};
use cudafit_cluster::{Claim, Demand, Fleet, Selector};
use cudafit_compat::{Finding, Verdict};
use cudafit_text::printable;
use serde::Serialize;
use serde_json::json;
use std::path::PathBuf;

#[derive(Serialize)]
struct Found {
    /// FILE:LINE
    location: String,
    #[serde(flatten)]
    name: Name,
    /// To the pod spec.
    path: String,
    #[serde(skip)]
    demand: Demand,
}

#[derive(Serialize)]
struct Checked<'a> {
    #[serde(flatten)]
    found: &'a Found,
    verdict: Verdict,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<&'a str>,
    profiles: Vec<OnProfile<'a>>,
}

pub(super) struct Templates {
    found: Vec<Found>,
    judges: Judges,
}

impl Templates {
    pub(super) fn read(
        paths: &[PathBuf],
        is_recursive: bool,
        default_namespace: &str,
    ) -> anyhow::Result<Self> {
        let mut templates = Self {
            found: Vec::new(),
            judges: Judges::default(),
        };
        for path in paths {
            let files = manifests::files_in(path, is_recursive)?;
            anyhow::ensure!(
                !files.is_empty(),
                "{} holds no .yaml, .yml or .json file",
                path.display()
            );
            let mut objects = 0;
            for file in files {
                objects += templates.add(&Manifest::read(&file)?, default_namespace)?;
            }
            // As when the command before the pipe has failed.
            anyhow::ensure!(
                objects > 0,
                "{} holds no objects",
                if path.as_os_str() == "-" {
                    "standard input".into()
                } else {
                    path.to_string_lossy()
                }
            );
        }
        Ok(templates)
    }

    fn add(&mut self, manifest: &Manifest, default_namespace: &str) -> anyhow::Result<usize> {
        for object in &manifest.objects {
            let field = |at: &str| {
                object
                    .value
                    .pointer(at)
                    .and_then(|value| value.as_str())
                    .map(str::to_owned)
            };
            let name = Name {
                namespace: field("/metadata/namespace")
                    .unwrap_or_else(|| default_namespace.to_owned()),
                kind: field("/kind").unwrap_or_default(),
                name: field("/metadata/name")
                    .or(field("/metadata/generateName"))
                    .unwrap_or_default(),
            };
            let claims = [
                Claim::Named(name.name.clone()),
                Claim::Template(name.name.clone()),
            ];
            let claim = claims
                .into_iter()
                .find(|claim| claim.resource().kind == name.kind);
            self.judges.claims.extend(claim.map(|claim| {
                (
                    (name.namespace.clone(), claim),
                    Claim::is_for_gpu(&object.value),
                )
            }));
            for template in manifests::templates(&object.value)
                .map_err(|problem| manifest.error(object, problem))?
            {
                let location = manifest.place_of(object, &template.path);
                template
                    .demand
                    .mistakes
                    .iter()
                    .for_each(|mistake| output::warn(&format!("{location}: {mistake}")));
                self.found.push(Found {
                    location,
                    name: name.clone(),
                    path: template.path.join("."),
                    demand: template.demand,
                });
            }
        }
        Ok(manifest.objects.len())
    }

    /// A fleet that is `imagined` has no labels to select by.
    pub(super) async fn check(
        mut self,
        images: &Images,
        cluster: Option<&Cluster>,
        (fleet, imagined): (&Fleet, bool),
        output: &Output,
    ) -> anyhow::Result<Answer> {
        self.judges
            .read(
                self.found
                    .iter()
                    .map(|it| (&*it.name.namespace, &it.demand)),
                images,
                cluster,
                fleet,
            )
            .await?;
        let mut all = Vec::new();
        for found in &self.found {
            let selector = if imagined {
                &Selector::default()
            } else {
                &found.demand.selector
            };
            all.extend(
                self.judges
                    .of(&found.name.namespace, &found.demand)
                    .map(|judged| match judged {
                        Ok(judged) => {
                            let Prospects { verdict, profiles } = judged.prospects(selector, fleet);
                            Checked {
                                found,
                                verdict,
                                error: None,
                                profiles,
                            }
                        }
                        Err(error) => Checked {
                            found,
                            verdict: Verdict::Unknown,
                            error: Some(error),
                            profiles: Vec::new(),
                        },
                    }),
            );
        }
        let worst = all.iter().max_by_key(|checked| rank(checked.verdict));
        let verdict = worst.map_or(Verdict::Compatible, |checked| checked.verdict);
        let findings: &[Finding] = worst
            .and_then(|it| it.profiles.first())
            .map_or(&[], |best| &best.judgement.findings);
        let data = json!({ "schemaVersion": SCHEMA_VERSION, "verdict": verdict, "findings": findings, "templates": all });
        let answer = output.answer(&data, || match &all[..] {
            [] => "No pod template asks for a GPU\n".to_owned(),
            all => all.iter().map(describe).collect::<Vec<_>>().join("\n"),
        })?;
        let could_not_read = verdict != Verdict::Incompatible && !self.judges.has_read_all();
        Ok(if could_not_read {
            answer.failed()
        } else {
            answer.with_verdict(verdict)
        })
    }
}

fn describe(
    Checked {
        found,
        verdict,
        error,
        profiles,
    }: &Checked,
) -> String {
    let heading = format!(
        "{}: {} ({}): {verdict}",
        found.location, found.name, found.path
    );
    let sections: String = profiles
        .iter()
        .map(|profile| profile.describe(&profile.container))
        .collect();
    let otherwise = printable(
        error.unwrap_or("It selects no node that is known and that its image is built for"),
    );
    format!(
        "{}\n{}",
        printable(&heading),
        output::indented(if profiles.is_empty() {
            &otherwise
        } else {
            &sections
        })
    )
}
