//! A process after its libraries have been loaded.

use crate::index::FileId;
use std::{collections::HashMap, sync::Arc};

/// What led the loader to a file.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Via {
    Preload,
    Rpath,
    LibraryPath,
    Runpath,
    Cache,
    /// The directory is listed in this part of `ld.so.conf`.
    Conf(Arc<str>),
    Default,
}

/// An index into a process's objects, which are in the order of loading.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ObjectId(usize);

impl ObjectId {
    /// The program itself, or the library that stands in for an unknown one.
    pub(super) const FIRST: Self = Self(0);

    pub(super) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// A file as one process loaded it.
#[derive(Debug, Clone)]
pub(crate) struct Object {
    pub(crate) file: FileId,
    /// `$ORIGIN`: the directory in which it was opened, which for a link is not the file's own.
    pub(super) origin: String,
    /// The object whose `DT_NEEDED` brought it in.
    pub(super) parent: Option<ObjectId>,
    /// `None` for what was started, or opened by its path.
    pub(crate) via: Option<Via>,
    /// The loader would not find it, and nothing is known yet to load it first.
    pub(super) is_neighbour: bool,
}

/// A `DT_NEEDED` entry and the object that answers it.
#[derive(Debug)]
pub(crate) struct Binding<'a> {
    pub(super) importer: FileId,
    pub(crate) name: &'a str,
    pub(super) provider: Option<ObjectId>,
}

#[derive(Debug, Default)]
pub(crate) struct Process<'a> {
    objects: Vec<Object>,
    pub(crate) bindings: Vec<Binding<'a>>,
    /// Whether it loads more files than these.
    pub(super) is_cut_short: bool,
    by_file: HashMap<FileId, ObjectId>,
    by_name: HashMap<&'a str, ObjectId>,
}

impl<'a> Process<'a> {
    pub(super) fn object(&self, id: ObjectId) -> Option<&Object> {
        self.objects.get(id.0)
    }

    pub(super) fn objects(&self) -> &[Object] {
        &self.objects
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = FileId> {
        self.objects.iter().map(|object| object.file)
    }

    pub(super) fn object_of(&self, file: FileId) -> Option<ObjectId> {
        self.by_file.get(&file).copied()
    }

    /// The first object that has this soname, or was loaded under this name.
    pub(super) fn object_named(&self, name: &str) -> Option<ObjectId> {
        self.by_name.get(name).copied()
    }

    pub(super) fn provider_of(&self, binding: &Binding) -> Option<&Object> {
        self.object(binding.provider?)
    }

    /// A file is loaded once, under however many names.
    pub(super) fn add(&mut self, object: Object, names: impl Iterator<Item = &'a str>) -> ObjectId {
        let next = ObjectId(self.objects.len());
        let id = *self.by_file.entry(object.file).or_insert(next);
        if id == next {
            self.objects.push(object);
        }
        for name in names {
            let first = self.by_name.entry(name).or_insert(id);
            *first = id.min(*first);
        }
        id
    }
}
