//! `gpu-check`, on a stand-in driver.

mod command_line;
mod fixtures;
mod machine;
mod node;
mod python;
