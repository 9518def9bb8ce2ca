//! Applies what an application's own code does to `sys.path`.

use super::SysPath;
use crate::follow::Disk;
use cudafit_facts::{path, software::python::PathEdit};

/// Of the directories above a module that edits the path in a way that cannot be read, this many are searched.
const GUESSED_PARENTS: usize = 3;

/// Beyond this many, directories that code adds to the path are not searched.
const MAX_EDITED_DIRS: usize = 320;

/// Whether other libraries than the path's may come from there. `real` is `None` if the directory is not known.
pub(crate) fn may_bring_libraries(real: Option<&str>, disk: &Disk) -> bool {
    real.is_none_or(|dir| disk.sites.contains(dir) || disk.is_mounted(dir))
}

/// `real` is the edit's directory if it is known, and `editor` the module's file if it has one.
pub(super) fn apply(
    sys_path: &mut SysPath,
    edit: &PathEdit,
    real: Option<String>,
    editor: Option<&str>,
) {
    let dirs = &mut sys_path.dirs;
    if dirs.len() >= MAX_EDITED_DIRS {
        return;
    }
    match (real, edit) {
        (Some(real), PathEdit::First(_)) => dirs.insert(0, real),
        (Some(real), PathEdit::Last(_) | PathEdit::Site(_)) => dirs.push(real),
        // Nearly always it is a directory above the module's own.
        (None, _) => {
            let parents = editor.into_iter().flat_map(path::ancestors);
            dirs.extend(parents.take(GUESSED_PARENTS).map(str::to_owned));
        }
    }
}
