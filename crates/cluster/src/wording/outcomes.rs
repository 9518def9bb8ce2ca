//! Says what a crash means and what follows from it, and what an exception does.

use crate::{
    placement::Exception,
    plan::{Crash, Sequel},
};
use cudafit_text as text;
use std::fmt::{self, Display, Formatter};

impl Display for Crash {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let Self {
            container,
            error,
            node,
            profile,
        } = self;
        write!(f, "Container {container} crashed on node {node}")?;
        if let Some(profile) = profile {
            write!(f, " with {profile}")?;
        }
        write!(f, "\n  {error}: {}\n  {}", error.meaning(), error.remedy())
    }
}

impl Display for Sequel {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::SameEverywhere => "That would be the same on every node, so it is kept off none",
            Self::NodeAtFault => {
                "That points at the node and does not count against the image. The node's probe, if it has one, is asked to look again"
            }
            Self::NotCounted => {
                "That steers no pod, because the image's digest or the node's profile is not known, or the image or its crashes are not judged"
            }
            Self::Noted => {
                "After two such crashes, or one that a warning foretold, this image and command count as likely to fail on such nodes"
            }
            Self::Counted { .. } => {
                "In this namespace, this image and command now count as likely to fail on such nodes"
            }
        })
    }
}

impl Exception {
    /// "ignores PtxTooNew, and keeps the image off 9.0"
    pub fn effect(&self) -> String {
        if self.exempts() {
            return "exempts the image from being judged".to_owned();
        }
        let mut parts = Vec::new();
        if !self.ignore.is_empty() {
            parts.push(format!("ignores {}", text::list(&self.ignore)));
        }
        if !self.uses.is_empty() {
            parts.push(format!("judges only {}", text::list(&self.uses)));
        }
        if !self.avoid.is_empty() {
            parts.push(format!("keeps the image off {}", text::list(&self.avoid)));
        }
        text::printable(&parts.join(", and ")).into_owned()
    }
}

impl Display for Exception {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let reason = text::printable(&self.reason);
        write!(
            f,
            "ImageException {} {}: {reason}",
            self.name,
            self.effect()
        )
    }
}
