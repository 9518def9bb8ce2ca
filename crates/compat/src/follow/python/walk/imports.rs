//! Works out which files and libraries one imported name loads.

use super::{Arrival, NAMES_PER_LOOKUP, Walk, arrival_of};
use crate::{
    doubt::Doubt,
    follow::python::{
        Import, Reach,
        modules::{self, Place},
        through_libraries::Wanted,
    },
    tables::python,
    trail::Link,
};
use cudafit_facts::{
    path,
    software::{is_known, python::EVERY_NAME},
};

/// What even a name that was seen before takes, in the steps of the judge's whole budget.
const IMPORT_STEPS: usize = 12;

impl Walk<'_, '_> {
    /// Gives what the last part of the name that is a module comes to.
    pub(super) fn import(
        &mut self,
        name: &str,
        importer: Option<&str>,
        arrival: &Arrival,
    ) -> Place {
        let budget = self.follower.files.budget;
        budget.spend(IMPORT_STEPS);
        budget.look_up(importer.map_or(0, str::len) + name.len());
        if budget.is_spent() {
            return Place::Nowhere;
        }
        let below = name.trim_start_matches('.');
        let levels = name.len() - below.len();
        let base = match (importer, levels.checked_sub(1)) {
            (Some(file), Some(up)) => path::ancestors(file).nth(up),
            _ => None,
        };
        if !self.is_news(
            &format!("{}:{below}", base.unwrap_or_default()),
            arrival.reach,
        ) && !arrival.is_main
        {
            return Place::Nowhere;
        }
        let place = match base {
            Some(dir) => {
                let package = Place::Package(vec![dir.to_owned()], None);
                self.descend(package, below, arrival)
            }
            None => self.import_absolute(below, arrival),
        };
        match place {
            Place::Unseen => self.note_dynamic(arrival),
            // The module lies beside libraries, as `pip install --target` leaves them.
            Place::Library if base.is_some() => self.import_library(below, arrival),
            _ => {}
        }
        place
    }

    fn import_absolute(&mut self, name: &str, arrival: &Arrival) -> Place {
        let root = self.editables.root_of(name);
        if let Some((top, _)) = root.split_once('.') {
            self.import_unless_namespace(top, arrival);
        }
        let outermost = self.find_root(root, arrival);
        let is_namespace = matches!(outermost, Place::Package(_, None));
        let mut place = self.descend(outermost, &name[root.len()..], arrival);
        // A namespace may be shared between the application and an installed library.
        let sys_path = &self.walked.run.sys_path;
        if is_namespace
            && matches!(
                place,
                Place::Nowhere | Place::Unseen | Place::Package(_, None)
            )
            && !sys_path.sites_with(root, self.follower.disk).is_empty()
        {
            place = Place::Library;
        }
        if place == Place::Library || self.editables.is_split(root) {
            self.import_library(name, arrival);
        }
        place
    }

    /// For the package around one that a hook serves.
    fn import_unless_namespace(&mut self, top: &str, arrival: &Arrival) {
        let place = self.find_root(top, arrival);
        let disk = self.follower.disk;
        let sites = self.walked.run.sys_path.sites_with(top, disk);
        let mut copies = sites.iter().filter_map(|site| disk.library(site, top));
        if matches!(place, Place::Package(_, Some(_))) || copies.any(|it| !it.is_namespace) {
            self.import(top, None, &arrival.as_import());
        }
    }

    /// Loads each part of a dotted name below `place`, and gives what the last comes to.
    fn descend(&mut self, mut place: Place, name: &str, arrival: &Arrival) -> Place {
        let parts = name.split('.').filter(|part| !part.is_empty());
        let mut parts = parts.peekable();
        let mut arrival = arrival.clone();
        while let Place::Package(dirs, init) = &place {
            let package = arrival.as_import();
            if let Some(init) = init {
                self.load(init, &package);
            }
            let Some(part) = parts.next() else {
                break;
            };
            if !self.pay(dirs.len()) {
                break;
            }
            if part == EVERY_NAME {
                self.import_exports(dirs, &package);
                break;
            }
            let may_be_attribute = parts.peek().is_none() && !arrival.is_main;
            if may_be_attribute && modules::is_optional(dirs, part, self.follower.disk) {
                arrival.reach = arrival.reach.min(Reach::Conditional);
            }
            place = modules::find_in(dirs, part, self.follower.disk);
        }
        if let Place::File(file) = &place {
            self.load(file, &arrival);
        }
        place
    }

    fn import_exports(&mut self, dirs: &[String], arrival: &Arrival) {
        // A package with an `__init__.py` has one directory.
        let [dir] = dirs else {
            return;
        };
        let exports = modules::exports_of(dir, self.follower.disk);
        let init = format!("{dir}/__init__.py");
        for export in &exports {
            if let Some(next) = arrival_of(export, arrival) {
                self.import(&format!(".{}", export.name), Some(&init), &next);
            }
        }
        self.pay(exports.len() / NAMES_PER_LOOKUP);
    }

    fn import_library(&mut self, name: &str, arrival: &Arrival) {
        let top = name.split('.').next().unwrap_or_default();
        if python::runs_commands(top) {
            self.follower.changes.doubt(Doubt::Unfollowed(top.into()));
        }
        self.through_libraries
            .add(top, arrival.reach, &arrival.trail);
        self.follower
            .files
            .budget
            .keep(size_of::<Import>() + name.len());
        self.walked.run.imports.push(Import {
            name: name.to_owned(),
            reach: arrival.reach,
            is_entry: arrival.is_main,
            trail: arrival.trail.clone(),
        });
    }

    pub(super) fn import_for_library(&mut self, wanted: Wanted) {
        if !self.pay(1) {
            return;
        }
        let (sys_path, disk) = (&self.walked.run.sys_path, self.follower.disk);
        if !self
            .through_libraries
            .pass(&wanted, sys_path, &self.editables, disk)
        {
            let arrival = Arrival {
                reach: wanted.reach,
                is_main: false,
                trail: wanted.trail,
            };
            self.import(&wanted.top, None, &arrival);
        }
    }

    fn find_root(&mut self, root: &str, arrival: &Arrival) -> Place {
        if let Some(place) = self.roots.get(root) {
            return place.clone();
        }
        if !is_known(root) || !self.pay(self.walked.run.sys_path.dirs.len()) {
            return Place::Unseen;
        }
        let sys_path = &self.walked.run.sys_path;
        let place = self.editables.find(root, sys_path, self.follower.disk);
        if let Some(first) = sys_path.dirs.first() {
            self.follower.doubt_if_written(&format!("{first}/{root}"));
        }
        if let Place::Package(dirs, _) = &place {
            for dir in dirs {
                self.add_binaries_in(dir, &arrival.trail.then(Link::Imports, root));
            }
        }
        self.roots.insert(root.to_owned(), place.clone());
        place
    }
}
