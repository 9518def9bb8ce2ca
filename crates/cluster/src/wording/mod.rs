//! Puts placements and plans into words. Nothing reads these words again.

mod admission;
mod because;
mod causes;
mod nodes;
mod outcomes;
mod owners;
mod placement;
mod plans;

#[cfg(test)]
mod tests;
