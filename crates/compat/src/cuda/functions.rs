//! Whether the driver exports the functions that a file imports from it.

use super::Driver;
use crate::{
    doubt::Doubt,
    issue::{Issue, Subject},
    problem::Problem,
    tables::driver_functions::FunctionSet,
};
use std::sync::Arc;

/// What one file imports, of the functions that some driver lacks.
#[derive(Debug)]
pub(crate) struct DriverImports {
    pub(crate) importer: Arc<Subject>,
    pub(crate) functions: FunctionSet,
    pub(crate) is_bound_lazily: bool,
}

impl DriverImports {
    pub(crate) fn check(&self, driver: &Driver) -> Option<Issue> {
        let lacking = self.functions.shared_with(driver.lacks);
        if lacking.is_empty() {
            return None;
        }
        let problem = Problem::DriverLacksFunctions {
            functions: lacking,
            driver: *driver,
        };
        let mut issue = Issue::new(problem).about(&self.importer);
        if self.is_bound_lazily {
            issue.doubts.push(Doubt::BoundLazily);
        }
        Some(issue)
    }
}
