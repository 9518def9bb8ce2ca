//! Finds the engines that a library comes to by itself, with no import that names them.

use super::{candidates::can_be_root, libraries::Libraries};
use crate::{follow::SysPath, index::ComponentId};

impl Libraries<'_> {
    /// Those that a framework finds through its entry points.
    pub(super) fn plug_ins_of(&self, id: ComponentId, sys_path: &SysPath) -> Vec<ComponentId> {
        let Some((_, framework)) = self.components.get(id).framework else {
            return Vec::new();
        };
        let mut plug_ins = Vec::new();
        for (other, component) in self.files.budget.limit(self.components.all()) {
            if component
                .package
                .is_some_and(|it| framework.has_plug_in(&it.name))
                && can_be_root(other, self.components)
                && self.is_visible(other, sys_path)
            {
                plug_ins.push(other);
            }
        }
        plug_ins
    }

    /// Those that compile all their kernels, among a library's own components and the packages that are named after it,
    /// as `openmm-cuda-12` is.
    pub(super) fn compiling_engines(
        &self,
        top: &str,
        own: &[ComponentId],
        sys_path: &SysPath,
    ) -> Vec<ComponentId> {
        let mut found = own.to_vec();
        found.retain(|&id| self.components.get(id).compiles_everything());
        for &id in self.files.budget.limit(self.owners.compiling_for(top)) {
            self.files.budget.spend(own.len());
            if !own.contains(&id) && !self.has_own_module(id) && self.is_visible(id, sys_path) {
                found.push(id);
            }
        }
        found
    }

    /// Such a package is used by importing it, whatever it is called.
    fn has_own_module(&self, id: ComponentId) -> bool {
        let mut names = self.files.budget.limit(self.owners.names_of(id));
        names.any(|(site, top)| {
            self.disk
                .library(site, top)
                .is_some_and(|it| !it.is_namespace)
        })
    }

    fn is_visible(&self, id: ComponentId, sys_path: &SysPath) -> bool {
        self.owners
            .is_visible(id, self.components, sys_path, self.disk)
    }
}
