//! What is compiled for each program, and how the plugin is packed for a release.

mod dependencies;
mod dist;
