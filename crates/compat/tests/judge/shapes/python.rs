//! Images with many Python modules, libraries and environments.

use super::{Input, binaries, joined, numbered};
use crate::reports::*;
use cudafit_compat::{Container, Report};
use cudafit_facts::software::{Body, Script, python::Library};

fn add_module(report: &mut Report, path: &str, code: &str) {
    let script = Script {
        interpreter: Vec::new(),
        body: Body::Python(Box::new(cudafit_source::python::parse(code.as_bytes()))),
    };
    let software = report.software.get_or_insert_default();
    software.scripts.insert(path.to_owned(), script);
}

fn add_library<'a>(report: &'a mut Report, site: &str, name: &str) -> &'a mut Library {
    let software = report.software.get_or_insert_default();
    let site = software.sites.entry(site.to_owned()).or_default();
    site.libraries.entry(name.to_owned()).or_default()
}

/// Nearly as many Pythons as a start may launch, which all import this.
fn launching_many(module: &str) -> Container {
    let launch = format!("python -c 'import {module}, other#'");
    running(&joined(&launch, 60, "\n"))
}

/// Each library imports many others, and each of as many sites as a report keeps has a copy of the first.
pub(crate) fn web_of_libraries(size: usize) -> Input {
    let mut report = image(&[("engine", TOO_OLD)]);
    add_library(&mut report, SITE, "engine");
    for at in 0..size {
        let library = add_library(&mut report, SITE, &format!("m{at}"));
        library.imports = (1..=10).map(|it| format!("m{}", at * 2 + it)).collect();
        library.imports.insert("engine".to_owned());
    }
    for site in numbered("/envs/e#/lib/python3.11/site-packages", 255) {
        add_library(&mut report, &site, "m0");
    }
    (report, launching_many("m0"))
}

pub(crate) fn uses_of_a_web(size: usize) -> Input {
    let (report, _) = web_of_libraries(size);
    let mut container = Container::default();
    container.uses = numbered("m#", size).collect();
    (report, container)
}

/// Every library opens every engine by its name.
pub(crate) fn libraries_that_open_everything(size: usize) -> Input {
    let mut report = Report::default();
    for at in 0..size {
        let engine = library(&format!("/opt/d{at}/libengine.so"), TOO_OLD);
        report.binaries.push(engine);
        let opener = add_library(&mut report, SITE, &format!("m{at}"));
        opener.opens.insert("engine".to_owned());
    }
    add_library(&mut report, SITE, "all").imports = numbered("m#", size).collect();
    (report, launching_many("all"))
}

pub(crate) fn application_of_many_modules(size: usize) -> Input {
    let mut report = image(&[("engine", TOO_OLD)]);
    add_library(&mut report, SITE, "engine");
    let imports = joined("import engine.part#", 100, "\n");
    for at in 0..size {
        let code = format!("import m{}\n{imports}", at + 1);
        add_module(&mut report, &format!("/m{at}.py"), &code);
    }
    (report, launching_many("m0"))
}

/// Each launch might use any package.
pub(crate) fn opaque_launches(size: usize) -> Input {
    let (mut report, _) = binaries::environments(size);
    for package in report.packages.clone() {
        add_library(&mut report, &package.location, &package.name);
    }
    (report, running(&joined("/unseen#", 60, "\n")))
}

pub(crate) fn activations(size: usize) -> Input {
    let (report, _) = binaries::environments(size);
    (report, running(&"conda activate e1\n".repeat(size)))
}

/// A report of the first scanner, whose libraries are inferred from its packages.
pub(crate) fn packages_of_many_modules(size: usize) -> Input {
    let (mut report, container) = binaries::chain_of_packages(size);
    for package in &mut report.packages {
        package.modules = numbered(&format!("{}_#", package.name), size).collect();
    }
    (report, container)
}
