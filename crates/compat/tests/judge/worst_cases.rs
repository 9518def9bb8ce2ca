//! No image and no container takes much time or memory, at the largest size that a report or a pod allows.
//!
//! `--nocapture` prints what each took.

use crate::{clock::processor_time, reports::*, shapes::*};
use cudafit_compat::{
    Container, Judge, Report,
    tables::{gpus::ARCHITECTURES, releases::RELEASES},
};
use std::{hint::black_box, time::Duration};

/// The aim is a second. Work that no bound stops takes minutes at these sizes.
const MAX_TIME: Duration = Duration::from_secs(6);
const MAX_BYTES: u64 = 64 << 20;

/// All that the operator asks about one image, in a fleet of 20 profiles.
fn ask_everything(judge: &Judge) {
    for architecture in ARCHITECTURES {
        black_box(judge.never_runs_on(architecture.capability));
    }
    for release in RELEASES {
        black_box(judge.never_runs_under(release.cuda));
    }
    let mut judgements = Vec::from_iter(judge.fails_everywhere());
    for gpu in ["P100", "T4", "A100", "H100", "B200"] {
        for driver in ["470", "535", "570", "580"] {
            judgements.push(judge.on(&node(gpu, driver)));
        }
    }
    black_box(judgements);
}

fn assert_bounded(name: &str, size: usize, (report, container): Input) {
    let mut judge = None;
    let mut time = Duration::ZERO;
    let building = allocation_counter::measure(|| {
        time += processor_time(|| judge = Some(Judge::new(&report, &container)));
    });
    let judge = judge.unwrap();
    let asking = allocation_counter::measure(|| time += processor_time(|| ask_everything(&judge)));
    let estimate = judge.approximate_bytes() as u64;
    // What building leaves behind also has the tables that the first judge of a process fills.
    let dropping = allocation_counter::measure(|| drop(judge));
    let kept = dropping.bytes_current.unsigned_abs();
    let peak = building.bytes_max.max(kept + asking.bytes_max);
    println!(
        "{name}({size}): {time:.0?}, {} KiB at most, {} KiB kept",
        peak >> 10,
        kept >> 10
    );
    assert!(kept <= estimate);
    assert!(time < MAX_TIME, "it took {time:?}");
    assert!(peak < MAX_BYTES, "it took {peak} bytes");
}

#[test]
fn a_real_image_for_comparison() {
    let json = include_bytes!("../../../../tests/corpus/reports/image-vllm.json");
    let report = Report::from_json(json).unwrap();
    assert_bounded("vllm", json.len(), (report, Container::default()));
}

macro_rules! bounded {
    ($($module:ident::$shape:ident($($size:literal),+),)*) => {$(
        #[test]
        fn $shape() {
            $(assert_bounded(stringify!($shape), $size, $module::$shape($size));)+
        }
    )*};
}

// A second size is the costliest that is still followed or probed in full.
bounded! {
    binaries::build_tree(5000),
    binaries::failing_programs(10_000, 750),
    binaries::failing_libraries(10_000),
    binaries::failing_packages(10_000),
    binaries::programs_that_lack_a_library(10_000, 420),
    binaries::programs_that_link_everything(1000, 100),
    binaries::program_of_many_libraries(10_000),
    binaries::chain_of_libraries(10_000, 1600),
    binaries::chain_of_packages(1400),
    binaries::extensions_of_one_package(10_000),
    binaries::applications_of_a_large_package(1600),
    binaries::private_copies(5000),
    binaries::hub(5000),
    binaries::linked_builds(5000),
    binaries::builds_and_rivals(5000),
    binaries::environments(5000),
    binaries::bare_cubins(10_000),
    binaries::programs_of_many_containers(100, 30),
    binaries::fruitless_searches(10_000),
    binaries::long_paths(10_000, 400),
    binaries::winding_links(10_000),
    binaries::programs_beside_drivers(10_000),
    run_time::openers_of_absent_libraries(9000, 300),
    run_time::packages_that_need_a_neighbour(10_000, 1000),
    run_time::importers_of_the_whole_driver(2000, 100),
    run_time::packages_that_compile(10_000, 400),
    run_time::overwritten_builds(10_000, 1000),
    run_time::archives(10_000, 1000),
    python::web_of_libraries(8000),
    python::uses_of_a_web(8000),
    python::libraries_that_open_everything(10_000),
    python::application_of_many_modules(1000),
    python::opaque_launches(256),
    python::activations(5000),
    python::packages_of_many_modules(500),
    scripts::one_long_line(11_000),
    scripts::short_words(65_000, 23_900),
    scripts::many_commands(65_000, 11_000),
    scripts::long_pipeline(65_000, 700),
    scripts::shifted_arguments(40_000),
    scripts::sliced_arguments(40_000),
    scripts::arms_of_a_case(2600),
    scripts::branches_of_an_if(1990),
    scripts::many_functions(2800),
    scripts::exported_arguments(40_000),
    scripts::long_separators(8000),
    scripts::long_written_names(4000),
    scripts::hidden_prefixes(40_000),
    scripts::long_working_dir(250_000),
    scripts::deep_search_path(255),
    containers::many_words(64_000),
    containers::entry_point_of_many_words(700_000),
    containers::empty_arguments(500_000),
    containers::many_variables(30_000),
    containers::many_requirements(350, 30),
    containers::many_mounts(14_000),
    containers::deep_mount(250_000),
    containers::many_uses(40_000),
    containers::spellings_of_one_name(15_000),
    containers::long_library_path(10_000),
    containers::many_preloads(1400),
}
