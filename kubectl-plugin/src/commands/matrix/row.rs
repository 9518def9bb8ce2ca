//! One image against all profiles.

use super::outcome::{Outcome, Standing};
use crate::{prospects::OnProfile, workloads::Name};
use cudafit_cluster::{
    fleet::{Fleet, Group},
    placement::ImageJudge,
};
use serde::{Serialize, Serializer};
use std::collections::BTreeSet;

/// A position among the fleet's groups.
#[derive(Clone, Copy)]
pub(super) struct GroupIndex(usize);

impl GroupIndex {
    pub(super) fn all(fleet: &Fleet) -> impl Iterator<Item = (Self, &Group)> {
        (0..).map(Self).zip(&fleet.groups)
    }
}

#[derive(Serialize)]
pub(super) struct Row<'a> {
    pub(super) image: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) error: Option<String>,
    /// Those that use the image. There are none if it was named on the command line.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) workloads: BTreeSet<Name>,
    /// One for each group, which is `None` if the image is not built for its processor.
    #[serde(serialize_with = "without_gaps")]
    profiles: Vec<Option<OnProfile<'a>>>,
}

fn without_gaps<S: Serializer>(all: &[Option<OnProfile>], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(all.iter().flatten())
}

impl<'a> Row<'a> {
    pub(super) fn judged(image: &str, judge: &ImageJudge, fleet: &'a Fleet) -> Self {
        let mut judged = OnProfile::all(judge, fleet).into_iter().peekable();
        let mut profiles = Vec::new();
        for group in &fleet.groups {
            profiles.push(judged.next_if(|on| on.profile == group.label));
        }
        Self {
            image: image.to_owned(),
            error: None,
            workloads: BTreeSet::new(),
            profiles,
        }
    }

    pub(super) fn unread(image: &str, error: &str) -> Self {
        Self {
            image: image.to_owned(),
            error: Some(error.to_owned()),
            workloads: BTreeSet::new(),
            profiles: Vec::new(),
        }
    }

    pub(super) fn used_by(self, workloads: BTreeSet<Name>) -> Self {
        Self { workloads, ..self }
    }

    pub(super) fn on(&self, group: GroupIndex) -> Option<&OnProfile<'a>> {
        self.profiles.get(group.0)?.as_ref()
    }

    pub(super) fn outcome(&self, group: GroupIndex) -> Outcome {
        match self.on(group) {
            Some(on) => Outcome::of(on),
            None if self.error.is_some() => Standing::NotRead.into(),
            None => Standing::NoBuild.into(),
        }
    }
}
