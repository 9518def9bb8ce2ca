//! Images with many files that open libraries, call compilers, import from the driver, or lie in archives.

use super::{Input, binaries, numbered};
use crate::reports::*;
use cudafit_compat::{Container, Report, tables::driver_functions};
use cudafit_facts::CompilerCall;

/// Each tries as many names as a report keeps, beside a thousand copies that have none of them.
pub(crate) fn openers_of_absent_libraries(size: usize) -> Input {
    let mut report = Report::default();
    for name in numbered("p#", size) {
        install(&mut report, &name, NATIVE).opens = numbered("libcublas.so.1#", 63).collect();
        let opener = report.binaries.last_mut().unwrap();
        opener.opens.insert("libcudnn.so".to_owned());
    }
    for path in numbered("/elsewhere/libcudnn.so.#", 1000) {
        report.binaries.push(library(&path, ""));
    }
    (report, Container::default())
}

/// Each needs a neighbour's copy, which any of the others might load first.
pub(crate) fn packages_that_need_a_neighbour(size: usize) -> Input {
    let mut report = Report::default();
    report.software = Some(Default::default());
    install(&mut report, "nvidia-cublas", "").soname = Some("libcublas.so.12".to_owned());
    for name in numbered("p#", size) {
        install(&mut report, &name, NATIVE).needed = vec!["libcublas.so.12".to_owned()];
    }
    (report, Container::default())
}

/// Every program loads every library, and each of those imports every function.
pub(crate) fn importers_of_the_whole_driver(size: usize) -> Input {
    let (mut report, container) = binaries::hub(size);
    for binary in &mut report.binaries {
        let all = driver_functions::all().iter();
        binary.driver_imports = all.map(|it| it.name.to_owned()).collect();
    }
    (report, container)
}

pub(crate) fn packages_that_compile(size: usize) -> Input {
    let mut report = Report::default();
    let mut nvrtc = library("/usr/lib/libnvrtc.so.12", "");
    nvrtc.compiler = Some("12.6".parse().unwrap());
    report.binaries.push(nvrtc);
    for name in numbered("p-#", size) {
        let caller = install(&mut report, &name, "");
        caller.needed = vec!["libnvrtc.so.12".to_owned()];
        caller.compiler_calls = [CompilerCall::NvrtcForPtx].into();
    }
    (report, Container::default())
}

/// Half are CPU-only builds, and each of those has overwritten one of the others.
pub(crate) fn overwritten_builds(size: usize) -> Input {
    let mut report = Report::default();
    for at in 0..size / 2 {
        install(&mut report, &format!("gpu{at}"), NATIVE);
        let core = install(&mut report, &format!("cpu{at}"), "");
        core.path = format!("{SITE}/cpu{at}/libonnxruntime.so");
        core.overwrote = Some(2 * at);
    }
    (report, Container::default())
}

/// Each has a library that needs another, of which every archive has a copy.
pub(crate) fn archives(size: usize) -> Input {
    let mut report = Report::default();
    for jar in numbered("/app/a#.jar", size / 2) {
        let mut engine = library(&format!("{jar}!/libengine.so"), TOO_OLD);
        engine.needed = vec!["libcublas.so.12".to_owned()];
        let cublas = library(&format!("{jar}!/libcublas.so.12"), "");
        report.binaries.extend([engine, cublas]);
        report.unopened.insert(jar, "it is encrypted".to_owned());
    }
    (report, running("java -jar /app/a0.jar"))
}
