//! The warnings and rejections of the webhooks. Each starts with what will happen.

use super::{
    placement::{unmatched_uses, write_risks, write_warning},
    plans::{write_unproven, write_wait},
};
use crate::plan::admission::{Consequence, Objection, Statement};
use std::fmt::{self, Display, Formatter};

impl Display for Statement<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let consequence = self.consequence;
        match self.objection {
            Objection::Unreadable(failure) => f.write_str(&failure.message),
            Objection::NothingFits(misfit) => write!(f, "{consequence} {misfit}"),
            Objection::OnNode(on_node) => write!(f, "{consequence} {on_node}"),
            Objection::NothingFitsYet(misfit) => write_wait(f, misfit),
            Objection::Unproven(misfit) => write_unproven(f, misfit),
            Objection::Degraded(assessment) => write_warning(f, assessment),
            Objection::LikelyToFail(risks) => write_risks(f, risks),
            Objection::UnmatchedUses(notes) => {
                f.write_str(&Vec::from_iter(unmatched_uses(notes)).join("\n"))
            }
        }
    }
}

/// Its cause follows.
impl Display for Consequence {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Rejected => "It is rejected, because",
            Self::Held => "It is held, because",
            Self::LetThrough => "It is let through, though",
            Self::PodsRejected => "Its pods will be rejected, because",
            Self::PodsHeld => "Its pods will be held, because",
            Self::PodsLetThrough => "Its pods will be let through, though",
        })
    }
}
