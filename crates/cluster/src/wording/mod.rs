//! Puts placements and plans into words. Nothing reads these words again.

mod because;
mod nodes;
mod placement;
mod plans;
