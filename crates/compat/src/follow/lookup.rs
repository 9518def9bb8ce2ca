//! Finds the file that a word in a program's place names.

use super::{
    disk::Entry,
    follower::{BYTES_PER_STEP, Follower},
    pattern::Field,
    state::State,
    variables::ANY,
};
use crate::doubt::Doubt;
use cudafit_facts::{
    path,
    software::{UNKNOWN, is_known},
};

/// Every word is looked up along every entry. Those beyond this many count as unknown.
const MAX_PATH_ENTRIES: usize = 256;

/// A name with an unknown part stands for each program that it matches, unless there are more than this.
const MAX_MATCHES: usize = 8;

/// What a word in a program's place leads to.
pub(super) struct Found<'a> {
    /// With links followed in its directories only. It is the word itself if nothing was found.
    pub(super) path: String,
    pub(super) real: String,
    pub(super) entry: Entry<'a>,
    /// Why another program of that name may come first.
    pub(super) shadow: Option<Doubt>,
}

impl Found<'_> {
    pub(super) fn name(&self) -> &str {
        path::name(&self.path)
    }
}

impl<'a> Follower<'a> {
    /// One, unless a part of the name is unknown, as in `router-$CAPABILITY`.
    pub(super) fn find_all(&mut self, word: &str, state: &State) -> Vec<Found<'a>> {
        let name = path::name(word);
        let mut matches = Vec::new();
        if !is_known(name) && !name.starts_with(UNKNOWN) {
            let pattern = Field::of(name);
            let dirs = match word.rsplit_once('/') {
                Some((dir, _)) => vec![dir.to_owned()],
                None => self.search_path(state),
            };
            let disk = self.disk;
            for dir in dirs
                .iter()
                .filter_map(|it| disk.resolve(&state.process.dir, it))
            {
                let names = self.list(&dir, &pattern);
                matches.extend(names.into_iter().map(|name| format!("{dir}/{name}")));
                if matches.len() > MAX_MATCHES {
                    break;
                }
            }
        }
        if matches.is_empty() || matches.len() > MAX_MATCHES {
            return vec![self.find(word, state)];
        }
        matches.iter().map(|it| self.find(it, state)).collect()
    }

    pub(super) fn find(&mut self, word: &str, state: &State) -> Found<'a> {
        if word.contains('/') {
            return self.find_at(word, state);
        }
        let mut shadow = None;
        for dir in self.search_path(state) {
            if self.is_cut_short() {
                break;
            }
            let found = self.find_at(&format!("{dir}/{word}"), state);
            if self.changes.is_written(&found.path) {
                shadow.get_or_insert(Doubt::MayBeReplaced(found.path.as_str().into()));
            }
            if found.entry.is_listed() {
                return Found { shadow, ..found };
            }
            if !is_known(&dir) {
                shadow.get_or_insert(Doubt::UnknownEnvironment);
            } else if matches!(found.entry, Entry::OnVolume) {
                shadow.get_or_insert(Doubt::SearchPathOnVolume {
                    variable: "PATH",
                    dir: path::parent(&found.path).into(),
                });
            }
        }
        Found {
            path: word.to_owned(),
            real: word.to_owned(),
            entry: Entry::Absent,
            shadow,
        }
    }

    /// Relative to the working directory.
    pub(super) fn find_at(&mut self, word: &str, state: &State) -> Found<'a> {
        self.spend(1 + word.len() / BYTES_PER_STEP);
        let joined = path::join(&state.process.dir, word);
        let mut found = Found {
            path: joined.clone(),
            real: joined.clone(),
            entry: Entry::Unlisted,
            shadow: None,
        };
        if let Some(dir) = self.disk.resolve("", path::parent(&joined)) {
            found.path = format!("{dir}/{}", path::name(&joined));
            if self.disk.is_mounted(&dir) {
                found.entry = Entry::OnVolume;
            } else if let Some(real) = self.disk.resolve("", &found.path) {
                found.entry = self.disk.entry(&real);
                found.real = real;
            }
        }
        found
    }

    /// An entry that is not known is followed by the image's own, which it most likely holds.
    pub(super) fn search_path(&self, state: &State) -> Vec<String> {
        let usual = self.inherited.usual_path;
        let list = state.get("PATH").unwrap_or(usual);
        let mut dirs: Vec<&str> = list.splitn(MAX_PATH_ENTRIES, ':').collect();
        if dirs.len() == MAX_PATH_ENTRIES {
            dirs[MAX_PATH_ENTRIES - 1] = ANY;
        }
        if !dirs.iter().all(|dir| is_known(dir)) {
            dirs.extend(usual.split(':').take(MAX_PATH_ENTRIES));
        }
        for dir in &dirs {
            self.files
                .budget
                .look_up(state.process.dir.len() + dir.len());
        }
        let absolute = dirs
            .into_iter()
            .map(|dir| path::join(&state.process.dir, dir));
        absolute.collect()
    }
}
