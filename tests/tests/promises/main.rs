//! Holds today's programs to what each release in `tests/fixtures/releases` did. docs/contributing.md has the promises.

mod calls;
mod chart;
mod cluster;
mod help;
mod images;
mod library;
mod nodes;
mod record;
mod release;
mod stored;
