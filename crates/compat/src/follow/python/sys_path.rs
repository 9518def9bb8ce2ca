//! Works out the directories in which a Python looks for modules.

use crate::{
    doubt::Doubt,
    follow::{Disk, follower::Follower, lookup::Found, state::State},
};
use cudafit_facts::{
    path,
    software::{is_known, places::python_version},
};
use std::collections::BTreeSet;

/// Those beyond this many are not searched, which is a doubt.
const MAX_DIRS: usize = 256;

/// Looking through this many of the image's sites costs a step.
const SITES_PER_STEP: usize = 8;

/// Taking a site's path apart, in the steps of the judge's whole budget.
const STEPS_PER_SITE: usize = 6;

const SYSTEM_PREFIX: &str = "/usr";
const LOCAL_PREFIX: &str = "/usr/local";

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct SysPath {
    /// In order, with links followed.
    pub(crate) dirs: Vec<String>,
    /// Whether they are those of several Pythons, any of which may be the one. Then no copy hides another.
    pub(crate) is_ambiguous: bool,
    /// The prefixes of its environment and of the one that it was made from.
    pub(crate) prefixes: Vec<String>,
    /// The directories whose `.pth` files are read, and with those their import hooks.
    pub(crate) read_sites: BTreeSet<String>,
    /// Why other modules may come first.
    pub(crate) doubts: Vec<Doubt>,
}

/// What Python's own options leave out.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Isolation {
    pub(super) ignores_variables: bool,
    pub(super) skips_user_site: bool,
    pub(super) skips_sites: bool,
    pub(super) skips_own_dir: bool,
}

/// Where an interpreter's libraries lie.
#[derive(Debug, Default)]
struct Installation {
    venv: Option<String>,
    /// `None` for a venv that does not see it.
    base: Option<String>,
    /// As `3.12`. `None` if no name tells.
    version: Option<String>,
}

impl Isolation {
    /// One of Python's own, unless it is empty or ignored.
    fn variable<'s>(self, name: &str, state: &'s State) -> Option<&'s str> {
        if self.ignores_variables {
            return None;
        }
        state.get(name).filter(|it| !it.is_empty())
    }
}

impl SysPath {
    pub(crate) fn of_every_python(disk: &Disk) -> Self {
        let sites = disk.sites.iter().take(MAX_DIRS);
        let sites = sites.inspect(|site| disk.budget().look_up(site.len()));
        Self {
            dirs: sites.map(|it| (*it).to_owned()).collect(),
            is_ambiguous: true,
            ..Self::default()
        }
    }

    pub(in crate::follow) fn bytes(&self) -> usize {
        let dirs = self.dirs.iter().chain(&self.read_sites);
        dirs.map(|dir| size_of::<String>() + dir.len()).sum()
    }

    pub(super) fn prepend(&mut self, dir: String) {
        self.dirs.insert(0, dir);
    }

    /// Whether an import hook of that site serves the name before the path is searched.
    pub(super) fn is_served_first(&self, site: &str, name: &str, disk: &Disk) -> bool {
        let facts = disk.software.sites.get(site);
        facts.is_some_and(|it| it.editable_first.contains(name))
            && (self.is_ambiguous || self.read_sites.contains(site))
    }

    /// The sites that may supply a top-level name: the first that does, and namespace packages before it. An import
    /// hook may put its own site ahead of them all.
    pub(crate) fn sites_with(&self, top: &str, disk: &Disk) -> Vec<&str> {
        let mut found = Vec::new();
        let mut is_hidden = false;
        for dir in &self.dirs {
            let Some(library) = disk.library(dir, top) else {
                continue;
            };
            if self.is_ambiguous {
                found.push(dir.as_str());
            } else if self.is_served_first(dir, top, disk) {
                return vec![dir];
            } else if !is_hidden {
                found.push(dir.as_str());
                is_hidden = !library.is_namespace;
            }
        }
        found
    }
}

impl<'a> Follower<'a> {
    /// That of the Python which `python3` or `python` would start.
    pub(in crate::follow) fn usual_sys_path(&mut self, state: &State) -> SysPath {
        if !self.inherited.has_path && state.get("PATH") == Some(self.inherited.usual_path) {
            return SysPath::of_every_python(self.disk);
        }
        let mut python = self.find("python3", state);
        if !python.entry.is_listed() {
            python = self.find("python", state);
        }
        self.sys_path(&python, Isolation::default(), state)
    }

    /// Without the directory of the script.
    pub(super) fn sys_path(
        &mut self,
        python: &Found,
        isolation: Isolation,
        state: &State,
    ) -> SysPath {
        let mut sys_path = SysPath::default();
        sys_path.doubts.extend(python.shadow.clone());
        if !is_known(&python.path) {
            sys_path.doubts.push(Doubt::UnknownEnvironment);
        }
        for entry in isolation
            .variable("PYTHONPATH", state)
            .into_iter()
            .flat_map(|it| it.split(':'))
            .take(MAX_DIRS)
        {
            self.add_dir(&mut sys_path, "PYTHONPATH", entry, state);
        }
        let mut installation = self.installation(python, state);
        if let (Some(home), None) = (isolation.variable("PYTHONHOME", state), &installation.venv) {
            installation.base = self.disk.resolve(&state.process.dir, home);
        }
        if !isolation.skips_sites {
            let sees_user_site = !isolation.skips_user_site
                && isolation.variable("PYTHONNOUSERSITE", state).is_none();
            let user_base = match state.get("PYTHONUSERBASE") {
                Some(base) => base.to_owned(),
                None => format!("{}/.local", state.get("HOME").unwrap_or("/root")),
            };
            self.add_sites(
                &mut sys_path,
                &installation,
                sees_user_site.then_some(&user_base),
                state,
            );
        }
        sys_path
            .prefixes
            .extend(installation.venv.into_iter().chain(installation.base));
        if sys_path.dirs.len() >= MAX_DIRS {
            sys_path.dirs.truncate(MAX_DIRS);
            sys_path.doubts.push(Doubt::CommandTooLong);
        }
        self.spend(sys_path.dirs.len() + self.disk.sites.len() / SITES_PER_STEP);
        if let Some(dir) = sys_path.dirs.iter().find(|it| self.changes.is_written(it)) {
            sys_path
                .doubts
                .push(Doubt::MayBeReplaced(dir.as_str().into()));
        }
        sys_path
    }

    fn add_dir(&self, sys_path: &mut SysPath, variable: &'static str, dir: &str, state: &State) {
        match self.disk.resolve(&state.process.dir, dir) {
            Some(real) if self.disk.is_mounted(&real) => {
                let dir = real.as_str().into();
                sys_path
                    .doubts
                    .push(Doubt::SearchPathOnVolume { variable, dir });
                sys_path.dirs.push(real);
            }
            Some(real) => sys_path.dirs.push(real),
            None => sys_path.doubts.push(Doubt::HiddenVariable(variable)),
        }
    }

    fn installation(&self, python: &Found, state: &State) -> Installation {
        let names = [path::name(&python.real), python.name()];
        let version = names
            .iter()
            .filter_map(|it| python_version(it))
            .find(|it| it.contains('.'));
        let mut installation = Installation {
            version: version.map(str::to_owned),
            ..Installation::default()
        };
        if path::name(path::parent(&python.path)) == "shims" || !is_known(&python.path) {
            return installation;
        }
        if !python.path.contains('/') {
            // The image does not show it, so the first environment on the path is the best guess.
            let bins = self.search_path(state).into_iter();
            let mut prefixes = bins.filter_map(|bin| self.disk.resolve("", path::parent(&bin)));
            installation.base = prefixes.find(|prefix| self.has_sites(prefix));
            return installation;
        }
        let named = path::parent(path::parent(&python.path));
        let real = path::parent(path::parent(&python.real));
        if let Some(venv) = self.disk.software.venvs.get(named) {
            installation.venv = Some(named.to_owned());
            if venv.sees_system {
                let made_from = if real == named {
                    path::parent(&venv.home)
                } else {
                    real
                };
                installation.base = self.disk.resolve("", made_from);
            }
        } else if real != named
            && !is_system(named)
            && self.has_sites(named)
            && !self.disk.lists_software()
        {
            installation.venv = Some(named.to_owned());
        } else {
            installation.base = Some(real.to_owned());
        }
        installation
    }

    fn has_sites(&self, prefix: &str) -> bool {
        !self.sites_of(prefix).is_empty()
    }

    /// Those that the Python of this prefix searches, in order, whatever their version.
    fn sites_of(&self, prefix: &str) -> Vec<&'a str> {
        let prefix = if prefix.is_empty() {
            SYSTEM_PREFIX
        } else {
            prefix
        };
        let places = self.disk.sites.len() + self.files.report.interpreters.len();
        self.files.budget.spend(STEPS_PER_SITE * places);
        let own = self
            .disk
            .sites
            .iter()
            .copied()
            .filter(|site| prefix_of(site) == Some(prefix));
        if prefix != SYSTEM_PREFIX {
            return own.collect();
        }
        // A distribution's Python looks below /usr/local first, unless that belongs to a Python of its own.
        let mut interpreters = self.files.report.interpreters.iter();
        let has_own_python = interpreters.any(|it| {
            path::is_within(it, LOCAL_PREFIX) && !self.files.report.links.contains_key(it)
        });
        let mut local = self.sites_of(LOCAL_PREFIX);
        local.retain(|site| path::name(site) == "dist-packages" || !has_own_python);
        local.into_iter().chain(own).collect()
    }

    fn add_sites(
        &self,
        sys_path: &mut SysPath,
        installation: &Installation,
        user_base: Option<&String>,
        state: &State,
    ) {
        let of_venv = installation.venv.as_deref().map(|it| self.sites_of(it));
        let of_base = installation.base.as_deref().map(|it| self.sites_of(it));
        if of_venv.is_none() && of_base.is_none() {
            sys_path.is_ambiguous = true;
            sys_path
                .dirs
                .extend(self.disk.sites.iter().map(|it| (*it).to_owned()));
            return;
        }
        let mut sites = of_venv.unwrap_or_default();
        let own = sites.iter().chain(of_base.iter().flatten());
        let versions: BTreeSet<&str> = match &installation.version {
            Some(version) => [version.as_str()].into(),
            None => own.filter_map(|site| version_of(site)).collect(),
        };
        if let Some(of_base) = of_base {
            if user_base.is_some_and(|it| !is_known(it))
                && self.disk.sites.iter().any(|site| site.contains("/.local/"))
            {
                sys_path.doubts.push(Doubt::UnknownEnvironment);
            }
            let user_base = user_base.and_then(|it| self.disk.resolve(&state.process.dir, it));
            if let Some(user_base) = user_base {
                if self.disk.is_mounted(&user_base) {
                    sys_path
                        .doubts
                        .push(Doubt::UserSiteOnVolume(user_base.as_str().into()));
                }
                sites.extend(self.sites_of(&user_base));
            }
            sites.extend(of_base);
        }
        sites.retain(|site| {
            version_of(site).is_none_or(|it| versions.is_empty() || versions.contains(it))
        });
        sys_path.is_ambiguous = versions.len() > 1;
        for site in sites {
            self.add_site(sys_path, site);
        }
    }

    /// With what its `.pth` files add.
    fn add_site(&self, sys_path: &mut SysPath, site: &str) {
        if sys_path.dirs.len() >= MAX_DIRS || !sys_path.read_sites.insert(site.to_owned()) {
            return;
        }
        sys_path.dirs.push(site.to_owned());
        let Some(facts) = self.disk.software.sites.get(site) else {
            return;
        };
        for dir in self.files.budget.limit(&facts.paths).take(MAX_DIRS) {
            match self.disk.resolve(site, dir) {
                Some(real) if facts.added_sites.contains(dir) => self.add_site(sys_path, &real),
                Some(real) => sys_path.dirs.push(real),
                None => sys_path
                    .doubts
                    .push(Doubt::EditsSysPath(format!("a file in {site}").into())),
            }
        }
    }
}

fn is_system(prefix: &str) -> bool {
    matches!(prefix, "" | SYSTEM_PREFIX | LOCAL_PREFIX)
}

/// `/opt/conda` for `/opt/conda/lib/python3.12/site-packages`. `None` for a directory of another shape.
fn prefix_of(site: &str) -> Option<&str> {
    let versioned = path::parent(site);
    python_version(path::name(versioned))?;
    Some(path::parent(path::parent(versioned)))
}

/// `None` for Debian's `python3`, which every version shares.
fn version_of(site: &str) -> Option<&str> {
    python_version(path::name(path::parent(site))).filter(|it| it.contains('.'))
}
