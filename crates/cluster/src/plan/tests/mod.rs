//! Each plan over a table of cases.

mod admission;
mod eviction;
mod nodes;

mod pods;
mod stranded;
mod unread;
