//! What there is to say of one workload: first the cause, then where its pods stand, and then what to do.

mod advice;
mod pods;

use crate::{
    examination::{Examination, ExaminedTemplate},
    history::Row,
    output,
    prospects::{OnProfile, describe_forecast, may_be_steered},
    sections::Sections,
    why::Why,
};
use advice::Advice;
use cudafit_compat::Grounds;
use k8s_openapi::jiff::Timestamp;
use pods::Alike;
use serde::Serialize;

#[derive(Serialize)]
struct OfContainer<'a> {
    container: &'a str,
    image: &'a str,
    profiles: Vec<OnProfile<'a>>,
    #[serde(skip)]
    grounds: Grounds,
}

#[derive(Serialize)]
pub(crate) struct Story<'a> {
    #[serde(skip)]
    examination: &'a Examination<'a>,
    pods: Vec<Alike<'a>>,
    containers: Vec<OfContainer<'a>>,
    advice: Advice,
    /// From its history, if it could not be judged here and no pod tells more.
    #[serde(rename = "lastRecorded", skip_serializing_if = "Option::is_none")]
    last_word: Option<&'a Row>,
}

impl<'a> Story<'a> {
    pub(crate) fn of(examination: &'a Examination<'a>, last_word: Option<&'a Row>) -> Self {
        let mut advice = Advice::default();
        let pods = pods::alike(examination, &mut advice);
        advice.add_for_templates(examination);
        let templates = examination.templates.iter();
        Self {
            examination,
            containers: templates
                .flat_map(|it| containers_of(it, examination))
                .collect(),
            advice,
            last_word: if pods.iter().any(Alike::quotes_operator) {
                None
            } else {
                last_word
            },
            pods,
        }
    }

    /// All that stands under its heading.
    pub(crate) fn describe(&self, why: Why, is_wide: bool) -> String {
        let mut opening = vec![format!("In short: {}", self.examination.gist())];
        opening.extend(
            self.examination
                .action()
                .map(|it| describe_forecast(it).to_owned()),
        );
        opening.extend(self.last_word.map(|it| it.sentence(Timestamp::now())));
        let mut parts = vec![output::lines(opening)];

        let sections = Sections {
            is_wide,
            name_images: false,
            advice: self.advice.lines(),
        };
        parts.extend(self.containers.iter().map(|it| it.describe(sections, why)));
        if !self.pods.is_empty() {
            parts.push(self.pods.iter().map(|it| it.describe(is_wide)).collect());
        }
        if !self.advice.lines().is_empty() {
            parts.push(format!(
                "What to do\n{}",
                output::indented_text(&self.advice.lines().join("\n"))
            ));
        }
        parts.join("\n")
    }
}

fn containers_of<'a>(
    examined: &'a ExaminedTemplate,
    examination: &'a Examination,
) -> Vec<OfContainer<'a>> {
    let Ok(judged) = &examined.judged else {
        return Vec::new();
    };
    let mut containers = Vec::new();
    for container in &judged.containers {
        let mut profiles = OnProfile::all(&container.image, &examination.judges.inventory.fleet);
        OnProfile::sort_best_first(&mut profiles);
        if may_be_steered(examined.template) {
            OnProfile::mark_kept_off(&mut profiles, judged);
        }
        let asked = examined.template.request.container(&container.name);
        containers.push(OfContainer {
            container: &container.name,
            image: asked.map_or(&container.image_name, |it| &it.image),
            profiles,
            grounds: container.image.grounds(),
        });
    }
    containers
}

impl OfContainer<'_> {
    fn describe(&self, sections: Sections, why: Why) -> String {
        let judgements = OnProfile::judgements(&self.profiles);
        let body = sections.describe(&self.profiles)
            + &why.describe(&judgements, std::slice::from_ref(&self.grounds));
        output::lines([format!("Container {}, {}", self.container, self.image)])
            + &output::indented(&body)
    }
}
