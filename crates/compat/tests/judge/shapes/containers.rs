//! Containers with many words, variables, mounts and names, most on an image that is large too.

use super::{Input, binaries, joined, numbered};
use crate::reports::*;
use cudafit_compat::Container;

fn set(container: &mut Container, variable: &str, value: String) {
    container.env.insert(variable.to_owned(), Some(value));
}

/// Every link issue asks about volumes and search paths.
fn broken_image() -> Input {
    binaries::programs_that_lack_a_library(1000)
}

pub(crate) fn many_words(count: usize) -> Input {
    let (report, mut container) = broken_image();
    container.command = vec!["env".to_owned(); count];
    (report, container)
}

pub(crate) fn entry_point_of_many_words(count: usize) -> Input {
    let mut report = image(&[("engine", NATIVE)]);
    let script = "LD_PRELOAD ".repeat(count);
    report.config.entrypoint = running(&script).command;
    (report, Container::default())
}

pub(crate) fn empty_arguments(count: usize) -> Input {
    let mut report = image(&[("engine", NATIVE)]);
    report.config.entrypoint = running("f() { f \"$@\"; }; f \"$@\"").command;
    report.config.cmd = vec![String::new(); count];
    (report, Container::default())
}

pub(crate) fn many_variables(count: usize) -> Input {
    let (report, mut container) = broken_image();
    for name in numbered("V#", count) {
        set(&mut container, &name, "1".to_owned());
    }
    (report, container)
}

/// Each holds by its last alternative alone.
pub(crate) fn many_requirements(count: usize) -> Input {
    let (report, mut container) = binaries::programs_that_lack_a_library(1);
    for name in numbered("NVIDIA_REQUIRE_#", count) {
        set(&mut container, &name, "cuda<1 ".repeat(100) + "cuda>1");
    }
    (report, container)
}

pub(crate) fn many_mounts(count: usize) -> Input {
    let (report, mut container) = broken_image();
    container.mounts = numbered("/run/secrets/#", count).collect();
    (report, container)
}

pub(crate) fn deep_mount(bytes: usize) -> Input {
    let (report, mut container) = broken_image();
    let dir = "/a".repeat(bytes / 4);
    container.command = vec![format!("{dir}/run")];
    container.mounts = vec![format!("{dir}/data")];
    (report, container)
}

pub(crate) fn many_uses(count: usize) -> Input {
    let (report, mut container) = binaries::failing_packages(4000);
    container.uses = numbered("p#", count).collect();
    (report, container)
}

/// Names compare without regard to case, so each of them means every copy.
pub(crate) fn spellings_of_one_name(count: usize) -> Input {
    const NAME: &str = "abcdefghijklmnop";
    let (mut report, mut container) = binaries::environments(count / 3);
    for package in &mut report.packages {
        NAME.clone_into(&mut package.name);
        package.requires.clear();
    }
    for capitals in 0..count {
        let mut name = NAME.to_owned();
        for at in (0..NAME.len()).filter(|at| capitals >> at & 1 == 1) {
            name[at..=at].make_ascii_uppercase();
        }
        container.uses.push(name);
    }
    (report, container)
}

pub(crate) fn long_library_path(size: usize) -> Input {
    let (report, mut container) = binaries::program_of_many_libraries(size);
    let entry = "/a".repeat(25) + "/#";
    set(&mut container, "LD_LIBRARY_PATH", joined(&entry, 255, ":"));
    (report, container)
}

pub(crate) fn many_preloads(count: usize) -> Input {
    let (mut report, mut container) = binaries::failing_libraries(count);
    report.binaries.extend(broken_image().0.binaries);
    set(&mut container, "LD_PRELOAD", joined("libk#.so", count, " "));
    set(&mut container, "LD_LIBRARY_PATH", joined("/#", 255, ":"));
    (report, container)
}
