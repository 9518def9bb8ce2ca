//! `--load`: launches the kernel of one fixture, in this process.

use anyhow::Context as _;
use cudafit_node_probe::cuda::{Context, Error};
use cudafit_tests::launches::{Fixture, Outcome};
use std::{fs, path::Path};

/// More than two blocks of threads, and not a whole number of them.
const VALUES: u16 = 300;
const FACTOR: u16 = 3;

pub(crate) fn launch(file: &Path) -> anyhow::Result<Outcome> {
    // This refuses what is plainly no device code, and a pipe, which would never end.
    Fixture::scan(file)?;
    let image = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    Ok(match scaled_by_gpu(&image) {
        Ok(values) if values == multiples_of(FACTOR) => Outcome::Runs,
        Ok(_) => Outcome::WrongNumbers,
        Err(Error::Call(_, code)) => Outcome::Error(code),
        Err(_) => Outcome::NoLibcuda,
    })
}

fn scaled_by_gpu(image: &[u8]) -> Result<Vec<u32>, Error> {
    let mut values = multiples_of(1);
    let context = Context::open()?;
    let module = context.load(image)?;
    module.run(c"scale", &mut values, f32::from(FACTOR).to_bits())?;
    Ok(values)
}

/// As the bits of floats.
fn multiples_of(factor: u16) -> Vec<u32> {
    let multiples = (0..VALUES).map(|at| f32::from(at * factor));
    multiples.map(f32::to_bits).collect()
}
