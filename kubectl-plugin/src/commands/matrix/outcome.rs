//! What one cell says.

use crate::prospects::OnProfile;
use cudafit_cluster::placement::Grade;
use cudafit_compat::Code;

/// Profiles share a column if each image has one outcome on all of them.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Outcome {
    pub(super) standing: Standing,
    /// That of the gravest finding, unless it is a note.
    pub(super) code: Option<Code>,
}

impl Outcome {
    pub(super) fn of(on: &OnProfile) -> Self {
        let standing = match Grade::of(&on.judgement) {
            Grade::Compatible => Standing::Compatible,
            Grade::Warned => Standing::Degraded,
            Grade::LikelyToFail => Standing::LikelyToFail,
            Grade::Incompatible => Standing::Incompatible,
            Grade::Unknown => Standing::Unknown,
        };
        Self {
            standing,
            code: on.gravest_code(),
        }
    }
}

impl From<Standing> for Outcome {
    fn from(standing: Standing) -> Self {
        Self {
            standing,
            code: None,
        }
    }
}

/// A grade, or the reason that there is none.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Standing {
    Compatible,
    Degraded,
    LikelyToFail,
    Incompatible,
    Unknown,
    /// The image is not built for the node's processor.
    NoBuild,
    NotRead,
}

impl Standing {
    pub(super) fn words(self) -> &'static str {
        match self {
            Self::Compatible => "compatible",
            Self::Degraded => "degraded",
            Self::LikelyToFail => "likely to fail",
            Self::Incompatible => "incompatible",
            Self::Unknown => "unknown",
            Self::NoBuild => "no build",
            Self::NotRead => "not read",
        }
    }

    /// For where there is no room for the words.
    pub(super) fn mark(self) -> char {
        match self {
            Self::Compatible => '+',
            Self::Degraded => '~',
            Self::LikelyToFail => '!',
            Self::Incompatible => 'x',
            Self::Unknown => '?',
            Self::NoBuild => '-',
            Self::NotRead => '#',
        }
    }
}
