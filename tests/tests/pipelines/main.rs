//! The plugin as a build pipeline uses it: on manifests and a saved fleet, with no cluster.

mod custom_resources;
mod examples;
mod fleets;
mod formats;
mod gate;
mod growth;
mod manifests;
mod manners;
mod pipeline;
mod planning;
mod repository;
mod stand_ins;
