//! The warnings and rejections of the webhooks. Each starts with what will happen.

use super::{
    placement::{unmatched_uses, write_risks, write_warning},
    plans::write_unproven,
};
use crate::plan::{
    admission::{Objection, Statement},
    consequence::Consequence,
};
use std::fmt::{self, Display, Formatter};

impl Display for Statement<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let consequence = self.consequence;
        let is_steered = matches!(consequence, Consequence::Waits | Consequence::PodsWait);
        let stops_pods = matches!(
            consequence,
            Consequence::PodsHeld | Consequence::PodsRejected
        );
        match self.objection {
            Objection::Unreadable(failure) => f.write_str(&failure.message),
            Objection::NothingFits(misfit) if stops_pods && misfit.rests_on_taint() => write!(
                f,
                "{consequence} {misfit}\nThey will start if a runtime class or a policy gives them the toleration"
            ),
            Objection::NothingFits(misfit) => write!(f, "{consequence} {misfit}"),
            Objection::OnNode(on_node) => write!(f, "{consequence} {on_node}"),
            Objection::NothingFitsYet(misfit) if is_steered => write!(f, "{consequence} {misfit}"),
            Objection::NothingFitsYet(misfit) => write!(
                f,
                "{consequence} {misfit}\nA node that fits may yet be added, or reopen"
            ),
            Objection::Unproven(misfit) if is_steered => write_unproven(f, misfit),
            Objection::Unproven(misfit) => write!(f, "{consequence} {misfit}"),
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
            Self::Waits => "It will wait for a node that fits, because",
            Self::LetThrough => "It is let through, though",
            Self::PodsRejected => "Its pods will be rejected, because",
            Self::PodsHeld => "Its pods will be held, because",
            Self::PodsWait => "Its pods will wait for a node that fits, because",
            Self::PodsLetThrough => "Its pods will be let through, though",
        })
    }
}
