//! Images with many programs, libraries and packages.

use super::{Input, joined, numbered};
use crate::reports::*;
use cudafit_compat::{Container, Report};
use cudafit_facts::{BinaryKind, ConfDir};

/// Each library needs its five predecessors, and each has a program that loads it.
pub(crate) fn build_tree(size: usize) -> Input {
    let mut report = Report::default();
    for at in 0..size {
        let mut own = library(&format!("/ws/lib/libk{at}.so"), NATIVE);
        own.rpath = Some("$ORIGIN".to_owned());
        own.needed = (at.saturating_sub(5)..at)
            .map(|it| format!("libk{it}.so"))
            .collect();
        let mut test = program(&format!("/ws/bin/t{at}"), "");
        test.rpath = Some("$ORIGIN/../lib".to_owned());
        test.needed = vec![format!("libk{at}.so")];
        report.binaries.extend([own, test]);
    }
    (report, Container::default())
}

pub(crate) fn failing_programs(size: usize) -> Input {
    let mut report = Report::default();
    for at in 0..size {
        report
            .binaries
            .push(program(&format!("/app/t{at}"), TOO_OLD));
    }
    (report, Container::default())
}

/// Half are roots, and each of the others extends one of them.
pub(crate) fn failing_packages(size: usize) -> Input {
    let mut report = Report::default();
    for at in 0..size {
        install(&mut report, &format!("p{at}"), TOO_OLD);
        if at % 2 == 1 {
            report.packages[at].requires.insert(format!("p{}", at - 1));
        }
    }
    (report, Container::default())
}

pub(crate) fn program_of_many_libraries(size: usize) -> Input {
    let mut report = Report::default();
    let mut server = program("/app/server", "");
    for at in 0..size {
        server.needed.push(format!("libk{at}.so"));
        report
            .binaries
            .push(library(&format!("/usr/lib/libk{at}.so"), NATIVE));
    }
    report.binaries.push(server);
    (report, running("/app/server"))
}

/// Each directory has a program and its own copy of one library.
pub(crate) fn private_copies(size: usize) -> Input {
    let mut report = Report::default();
    for at in 0..size {
        let mut run = program(&format!("/app/a{at}/run"), NATIVE);
        run.rpath = Some("$ORIGIN".to_owned());
        run.needed = vec!["libk.so".to_owned()];
        report
            .binaries
            .extend([library(&format!("/app/a{at}/libk.so"), NATIVE), run]);
    }
    (report, Container::default())
}

/// Every program links one library, which needs all the others.
pub(crate) fn hub(size: usize) -> Input {
    let mut report = Report::default();
    let mut hub = library("/lib/libhub.so", "");
    for at in 0..size {
        hub.needed.push(format!("libk{at}.so"));
        let mut test = program(&format!("/bin/t{at}"), "");
        test.needed = vec!["libhub.so".to_owned()];
        report
            .binaries
            .extend([library(&format!("/lib/libk{at}.so"), NATIVE), test]);
    }
    report.binaries.push(hub);
    (report, Container::default())
}

pub(crate) fn builds_of_one_library(size: usize) -> Input {
    let mut report = Report::default();
    for at in 0..size {
        report
            .binaries
            .push(library(&format!("/lib/libk_sm{at}.so"), NATIVE));
    }
    (report, Container::default())
}

/// Each build has a program that links it, and the first program links the last build.
pub(crate) fn linked_builds(size: usize) -> Input {
    let (mut report, container) = builds_of_one_library(size);
    for at in (0..size).rev() {
        let mut run = program(&format!("/bin/t{at}"), "");
        run.needed = vec![format!("libk_sm{at}.so")];
        report.binaries.push(run);
    }
    (report, container)
}

/// Each has an engine, and an extension that requires and links it.
pub(crate) fn environments(size: usize) -> Input {
    let mut report = Report::default();
    for at in 0..size {
        let site = format!("/envs/e{at}/lib/python3.11/site-packages");
        install_in(&mut report, &site, "engine", NATIVE);
        let extension = install_in(&mut report, &site, "extension", NATIVE);
        extension.needed = vec!["libengine.so".to_owned()];
        let package = report.packages.last_mut().unwrap();
        package.requires.insert("engine".to_owned());
    }
    (report, Container::default())
}

pub(crate) fn failing_libraries(size: usize) -> Input {
    let mut report = Report::default();
    for path in numbered("/usr/lib/libk#.so", size) {
        report.binaries.push(library(&path, TOO_OLD));
    }
    (report, Container::default())
}

/// No driver and no GPU helps, so every probe is asked to its end.
pub(crate) fn programs_that_lack_a_library(size: usize) -> Input {
    let (mut report, container) = failing_programs(size);
    for binary in &mut report.binaries {
        binary.needed.push("libcublas.so.12".to_owned());
    }
    (report, container)
}

/// Each program has kernels of its own, and links every library.
pub(crate) fn programs_that_link_everything(size: usize) -> Input {
    let (mut report, container) = failing_libraries(size);
    for path in numbered("/app/t#", size) {
        let mut test = program(&path, NATIVE);
        test.needed = numbered("libk#.so", size).collect();
        report.binaries.push(test);
    }
    (report, container)
}

/// Only the program's RPATH leads to them, so each search climbs the whole chain.
pub(crate) fn chain_of_libraries(size: usize) -> Input {
    let mut report = Report::default();
    for at in 0..size {
        let mut link = library(&format!("/opt/d{at}/libk{at}.so"), NATIVE);
        link.needed = vec![format!("libk{}.so", at + 1)];
        link.rpath = Some(format!("/none{at}"));
        let target = link.path.clone();
        report.links.insert(format!("/ws/libk{at}.so"), target);
        report.binaries.push(link);
    }
    let mut server = program("/app/server", "");
    server.rpath = Some("/ws".to_owned());
    server.needed = vec!["libk0.so".to_owned()];
    report.binaries.push(server);
    (report, running("/app/server"))
}

/// Each requires all before it, as a report lists what is required indirectly too.
pub(crate) fn chain_of_packages(size: usize) -> Input {
    let mut report = Report::default();
    for at in 0..size {
        install(&mut report, &format!("p{at}"), TOO_OLD);
        report.packages[at].requires = numbered("p#", at).collect();
    }
    (report, Container::default())
}

pub(crate) fn extensions_of_one_package(size: usize) -> Input {
    let mut report = image(&[("engine", NATIVE)]);
    for at in 1..=size {
        install(&mut report, &format!("p{at}"), TOO_OLD);
        report.packages[at].requires.insert("engine".to_owned());
    }
    (report, Container::default())
}

/// Many commands require one package of many libraries.
pub(crate) fn applications_of_a_large_package(size: usize) -> Input {
    let (mut report, container) = extensions_of_one_package(size);
    for at in 1..=size {
        report.packages[at].commands.insert(format!("run{at}"));
        let mut side = library(&format!("{SITE}/engine/libside{at}x.so"), NATIVE);
        side.package = Some(0);
        report.binaries.push(side);
    }
    (report, container)
}

/// Each build of the main library has every narrow library as a rival.
pub(crate) fn builds_and_rivals(size: usize) -> Input {
    let mut report = image(&[("engine", TOO_OLD)]);
    for at in 0..size {
        let mut build = library(&format!("{SITE}/engine/liba_sm{at}.so"), TOO_OLD);
        build.kernels[0].bytes = 2000;
        let mut rival = library(&format!("{SITE}/engine/libr{at}x.so"), "sm_50");
        rival.kernels[0].bytes = 1 << 30;
        for mut binary in [build, rival] {
            binary.package = Some(0);
            report.binaries.push(binary);
        }
    }
    (report, Container::default())
}

pub(crate) fn bare_cubins(size: usize) -> Input {
    let mut report = Report::default();
    for path in numbered("/app/d#/k.cubin", size) {
        let mut kernels = library(&path, "sm_70");
        kernels.kind = BinaryKind::Kernels;
        report.binaries.push(kernels);
    }
    (report, Container::default())
}

/// Each has as many different containers as a report keeps of one file.
pub(crate) fn programs_of_many_containers(size: usize) -> Input {
    let (mut report, container) = failing_programs(size);
    let mut sets = Vec::new();
    for sm in 0..2048 {
        sets.extend(library("", &format!("sm_50 sm_60 sm_{}", 1000 + sm)).kernels);
    }
    for binary in &mut report.binaries {
        binary.kernels.clone_from(&sets);
    }
    (report, container)
}

/// Each program searches a long RPATH of its own and all of `ld.so.conf`, for libraries that are elsewhere.
pub(crate) fn fruitless_searches(size: usize) -> Input {
    let (mut report, container) = failing_programs(size);
    for binary in &mut report.binaries {
        binary.rpath = Some(joined("$ORIGIN/#", 100, ":") + &binary.path);
        binary.needed = numbered("libcublas#.so", 20).collect();
    }
    for path in numbered("/elsewhere/libcublas#.so", 20) {
        report.binaries.push(library(&path, ""));
    }
    for dir in numbered("/conf#", 256) {
        let file = "/etc/ld.so.conf".to_owned();
        report.loader.conf.push(ConfDir { dir, file });
    }
    (report, container)
}

pub(crate) fn long_paths(size: usize) -> Input {
    let (mut report, mut container) = failing_programs(size);
    for binary in &mut report.binaries {
        binary.path = "/a".repeat(2000) + &binary.path;
    }
    container.mounts.push("/a".repeat(2000) + "/data");
    (report, container)
}

/// Each link leads through 40 others, all of which are long.
pub(crate) fn winding_links(size: usize) -> Input {
    let (mut report, container) = failing_programs(1);
    let detour = "a/../".repeat(800);
    for at in 0..size {
        let target = format!("/{detour}l{}", at.min(38) + 1);
        report.links.insert(format!("/l{at}"), target);
        report.links.insert(format!("/m{at}"), "/l0".to_owned());
    }
    (report, container)
}

/// Each root is judged anew under each driver that the start may switch to.
pub(crate) fn programs_beside_drivers(size: usize) -> Input {
    let (mut report, _) = programs_that_lack_a_library(size);
    for path in numbered("/opt/c#/libcuda.so.590.#", 8) {
        report.binaries.push(library(&path, ""));
    }
    (report, running("ldconfig; sh"))
}
