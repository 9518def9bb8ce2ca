//! Puts placements and plans into words. Nothing reads these words again.

mod nodes;
mod placement;
mod plans;
