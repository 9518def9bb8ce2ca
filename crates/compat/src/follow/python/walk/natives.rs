//! Notes the binaries that an application may open by itself.

use super::{Arrival, NAMES_PER_LOOKUP, Walk};
use crate::{
    follow::python::Reach,
    trail::{Link, Trail},
};
use cudafit_facts::libraries;

impl Walk<'_, '_> {
    /// A package may open any binary in its directory.
    pub(super) fn add_binaries_in(&mut self, dir: &str, trail: &Trail) {
        let start = format!("{dir}/");
        if !self.is_news(&start, Reach::Conditional) {
            return;
        }
        for id in self.follower.disk.binaries_starting(&start) {
            if !self.pay(1) {
                return;
            }
            let trail = trail.then(Link::MayOpen, &self.follower.files.get(id).path);
            self.follower.files.budget.keep(trail.bytes());
            self.walked
                .run
                .natives
                .push((id, Reach::Conditional, trail));
        }
    }

    pub(super) fn open(&mut self, name: &str, arrival: &Arrival) {
        self.walked.run.uses_driver |= libraries::is_driver(name);
        let files = self.follower.files;
        if !self.is_news(name, arrival.reach)
            || !self.pay(files.report.binaries.len() / NAMES_PER_LOOKUP)
        {
            return;
        }
        for (id, binary) in files
            .all()
            .filter(|(_, it)| it.file_name().starts_with(name))
        {
            let trail = arrival.trail.then(Link::MayOpen, &binary.path);
            files.budget.keep(trail.bytes());
            self.walked.run.natives.push((id, arrival.reach, trail));
        }
    }
}
