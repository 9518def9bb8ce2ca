//! Arranges a report for look-up: its files by path and name, and grouped into components.

mod components;
mod cost;
mod dependencies;
mod files;
mod libraries;
mod toolkits;

pub(crate) use components::{Component, ComponentId, Components};
pub(crate) use cost::pay_for_report;
pub(crate) use files::{FileId, Files, PackageId, environment_of};
pub(crate) use libraries::{Library, group_builds};
