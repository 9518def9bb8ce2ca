//! Each release's program on the documented items of `cudafit-compat`. Most of the test is that it compiles.

#[path = "../../fixtures/releases/46fee29/given/program.rs"]
mod release_46fee29;

const PROGRAMS: &[(&str, fn())] = &[("46fee29", release_46fee29::main)];

#[test]
fn each_releases_program_compiles_and_runs() {
    for release in crate::release::Release::all() {
        let Some((_, main)) = PROGRAMS.iter().find(|(name, _)| *name == release.name) else {
            panic!("{} must list the program of {}", file!(), release.name);
        };
        main();
    }
}
