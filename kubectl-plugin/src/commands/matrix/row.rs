//! One image against all profiles.

use crate::prospects::OnProfile;
use cudafit_cluster::{
    fleet::{Fleet, Group},
    placement::ImageJudge,
};
use serde::Serialize;

#[derive(Serialize)]
pub(super) struct Row<'a> {
    pub(super) image: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) error: Option<String>,
    /// Those of a processor that it is not built for are left out.
    profiles: Vec<OnProfile<'a>>,
}

impl<'a> Row<'a> {
    pub(super) fn judged(image: &str, judge: &ImageJudge, fleet: &'a Fleet) -> Self {
        Self {
            image: image.to_owned(),
            error: None,
            profiles: OnProfile::all(judge, fleet),
        }
    }

    pub(super) fn unread(image: &str, error: &str) -> Self {
        Self {
            image: image.to_owned(),
            error: Some(error.to_owned()),
            profiles: Vec::new(),
        }
    }

    pub(super) fn on(&self, group: &Group) -> Option<&OnProfile<'a>> {
        self.profiles.iter().find(|on| on.profile == group.label)
    }

    /// For a cell that has no verdict.
    pub(super) fn why_not_judged(&self) -> &'static str {
        if self.error.is_some() {
            "not read"
        } else {
            "no build"
        }
    }
}
