//! The variables of a process: those that the container starts with, and what its scripts make of them.

use super::Prefixes;
use crate::{Container, Report, tables::commands};
use cudafit_facts::{
    relevance::is_judged_variable,
    software::{UNKNOWN, User},
};
use std::{collections::BTreeMap, rc::Rc};

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A longer value is unknown. Each assignment can double the one before it.
pub(super) const MAX_VALUE_BYTES: usize = 16 << 10;

/// [`UNKNOWN`] as a whole value.
pub(super) const ANY: &str = "\u{fffd}";

/// What to take a variable for that neither the image nor the container sets.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Unset {
    Unset,
    Unknown,
}

/// What the container's first process gets.
#[derive(Debug)]
pub(super) struct Inherited<'a> {
    values: BTreeMap<&'a str, &'a str>,
    hidden_prefixes: Prefixes<'a>,
    unset: Unset,
    users: &'a [User],
    /// As a number, if it is known.
    pub(super) user_id: String,
    /// The image's own, which stands in for one that cannot be seen.
    pub(super) usual_path: &'a str,
    /// Whether the image or the container sets one. A directory that is scanned has no configuration.
    pub(super) has_path: bool,
}

impl<'a> Inherited<'a> {
    pub(super) fn new(report: &'a Report, container: &'a Container, unset: Unset) -> Self {
        let software = report.software.as_ref();
        let image_path = report.config.env.get("PATH");
        let mut inherited = Self {
            values: BTreeMap::new(),
            hidden_prefixes: Prefixes::new(&container.hidden_env_prefixes),
            // The first scanner kept none of an image's other variables.
            unset: if software.is_some_and(|it| !it.has_more_variables) {
                unset
            } else {
                Unset::Unknown
            },
            users: software.map_or(&[], |it| &it.users),
            user_id: String::new(),
            usual_path: image_path.map_or(DEFAULT_PATH, String::as_str),
            has_path: image_path.is_some() || container.env.contains_key("PATH"),
        };
        let user = container
            .user
            .map_or(report.config.user.clone(), |id| id.to_string());
        inherited.user_id = inherited.id_of(&user);
        inherited.values.insert("HOME", inherited.home_of(&user));
        inherited.values.insert("PATH", DEFAULT_PATH);
        for (name, value) in software.iter().flat_map(|it| &it.variables) {
            // `envFrom` is for settings. Nobody moves an image's directories with it.
            let may_be_replaced = inherited.is_hidden(name) && !value.starts_with('/');
            inherited
                .values
                .insert(name, if may_be_replaced { ANY } else { value });
        }
        for (name, value) in &report.config.env {
            inherited.values.insert(name, value);
        }
        for (name, value) in &container.env {
            inherited
                .values
                .insert(name, value.as_deref().unwrap_or(ANY));
        }
        inherited
    }

    pub(super) fn get(&self, name: &str) -> Option<&'a str> {
        match self.values.get(name) {
            Some(value) if value.len() > MAX_VALUE_BYTES => Some(ANY),
            Some(value) => Some(value),
            // Where these may be hidden, that is a doubt of its own.
            None if is_judged_variable(name) && name != "CUDA_VISIBLE_DEVICES" => None,
            None if self.unset == Unset::Unknown => Some(ANY),
            None => (self.is_hidden(name) || commands::is_set_later(name)).then_some(ANY),
        }
    }

    fn is_hidden(&self, name: &str) -> bool {
        self.hidden_prefixes.cover(name)
    }

    /// `user` is a name or a number, and perhaps a colon and a group.
    fn find_user(&self, user: &str) -> Option<&'a User> {
        let user = user.split(':').next().unwrap_or_default();
        let mut users = self.users.iter();
        users.find(|it| it.name == user || user.parse() == Ok(it.id))
    }

    fn id_of(&self, user: &str) -> String {
        let name = user.split(':').next().unwrap_or_default();
        match self.find_user(user) {
            Some(found) => found.id.to_string(),
            None if is_root(name) => "0".to_owned(),
            None if name.parse::<u32>().is_ok() => name.to_owned(),
            None => UNKNOWN.into(),
        }
    }

    /// Container runtimes give `/` to a number that no user has.
    pub(super) fn home_of(&self, user: &str) -> &'a str {
        let name = user.split(':').next().unwrap_or_default();
        match self.find_user(user) {
            Some(found) => &found.home,
            None if is_root(name) => "/root",
            None if name.parse::<u32>().is_ok() => "/",
            None => ANY,
        }
    }
}

fn is_root(user: &str) -> bool {
    matches!(user, "" | "0" | "root")
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Variable {
    /// An array has any number, an unset variable none, and any other one.
    pub(super) values: Rc<[String]>,
    pub(super) is_exported: bool,
}

/// One process's own, over the inherited ones. States share them until one is changed.
#[derive(Debug, Clone)]
pub(super) struct Variables<'a> {
    /// `None` after `env -i`.
    inherited: Option<&'a Inherited<'a>>,
    own: Rc<BTreeMap<Rc<str>, Variable>>,
    /// A script that was not read may have set any.
    pub(super) has_unseen: bool,
}

impl PartialEq for Variables<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.inherited.is_some() == other.inherited.is_some()
            && self.has_unseen == other.has_unseen
            && self.own == other.own
    }
}

impl<'a> Variables<'a> {
    pub(super) fn new(inherited: &'a Inherited<'a>) -> Self {
        Self {
            inherited: Some(inherited),
            own: Rc::default(),
            has_unseen: false,
        }
    }

    /// The names and the values of its own.
    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        let values = self.own.values().flat_map(|it| it.values.iter());
        let names = self.own.keys().map(|name| &**name);
        names.chain(values.map(String::as_str))
    }

    pub(super) fn get(&self, name: &str) -> Option<&str> {
        match self.own.get(name) {
            Some(variable) => variable.values.first().map(String::as_str),
            None => {
                let may_be_set = self.has_unseen && !is_judged_variable(name);
                let inherited = self.inherited.and_then(|it| it.get(name));
                inherited.or(may_be_set.then_some(ANY))
            }
        }
    }

    /// Whether it is set to something, as Python's switches must be.
    pub(super) fn is_on(&self, name: &str) -> bool {
        self.get(name).is_some_and(|value| !value.is_empty())
    }

    pub(super) fn variable(&self, name: &str) -> Variable {
        if let Some(variable) = self.own.get(name) {
            return variable.clone();
        }
        let value = self.get(name);
        Variable {
            values: value.map(str::to_owned).into_iter().collect(),
            is_exported: value.is_some(),
        }
    }

    pub(super) fn put(&mut self, name: &str, variable: Variable) {
        Rc::make_mut(&mut self.own).insert(name.into(), variable);
    }

    pub(super) fn set_all(&mut self, name: &str, mut values: Vec<String>) {
        if values.iter().map(|it| it.len() + 1).sum::<usize>() > MAX_VALUE_BYTES {
            values = vec![ANY.to_owned()];
        }
        let mut variable = self.variable(name);
        variable.values = values.into();
        self.put(name, variable);
    }

    pub(super) fn set(&mut self, name: &str, value: &str) {
        self.set_all(name, vec![value.to_owned()]);
    }

    pub(super) fn export(&mut self, name: &str) {
        let mut variable = self.variable(name);
        variable.is_exported = true;
        self.put(name, variable);
    }

    pub(super) fn set_exported(&mut self, name: &str, value: &str) {
        self.set(name, value);
        self.export(name);
    }

    pub(super) fn unset(&mut self, name: &str) {
        self.put(name, Variable::default());
    }

    pub(super) fn clear(&mut self) {
        self.inherited = None;
        self.own = Rc::default();
    }

    pub(super) fn prepend_to_path(&mut self, dir: &str) {
        let path = format!("{dir}:{}", self.get("PATH").unwrap_or_default());
        self.set_exported("PATH", &path);
    }

    /// Leaves what a new process would get.
    pub(super) fn keep_exported(&mut self) {
        let is_private = |it: &Variable| !it.is_exported && !it.values.is_empty();
        if self.own.values().any(is_private) {
            let own = Rc::make_mut(&mut self.own).values_mut();
            own.filter(|it| is_private(it))
                .for_each(|it| *it = Variable::default());
        }
    }

    /// Makes each variable unknown in which the two differ.
    pub(super) fn join(&mut self, other: &Self) {
        self.has_unseen |= other.has_unseen;
        let names: Vec<Rc<str>> = self.own.keys().chain(other.own.keys()).cloned().collect();
        for name in names {
            let ours = self.variable(&name);
            let theirs = other.variable(&name);
            if ours != theirs {
                let unknown = Variable {
                    values: [ANY.to_owned()].into(),
                    is_exported: ours.is_exported || theirs.is_exported,
                };
                self.put(&name, unknown);
            }
        }
    }
}
