//! Limits apply before memory is spent. Each scan is a process of its own, whose peak is measured.

use crate::prelude::*;
use cudafit_tests::worst::{
    self, Layer, MIB, SITE,
    elf::{self, Library},
    names,
};
use std::{io::Write, process::Command};

/// For an image that aims at one reader or one step. It is the limit on facts, and that on buffers.
const ONE_STEP_MIB: u64 = 220;

struct Scans {
    dir: Rootfs,
    sources: Vec<String>,
}

impl Scans {
    fn of(images: impl IntoIterator<Item = Image>) -> Self {
        let dir = Rootfs::default();
        let mut sources = Vec::new();
        for image in images {
            sources.push(image.write_layout(&dir.path(&sources.len().to_string())));
        }
        Self { dir, sources }
    }

    /// With two layers of an image at a time, as the chart has it. A second call finds the layers in the cache.
    #[track_caller]
    fn within(&self, mib: u64) -> Vec<Value> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_scan-peak"));
        command
            .arg("2")
            .arg(self.dir.path("cache"))
            .args(&self.sources);
        let result = run(&mut command).exits(0).json();
        println!("{:.300}", result.to_string());
        assert!(result["peakMib"].as_u64().unwrap() < mib);
        result["scans"].as_array().unwrap().clone()
    }
}

#[track_caller]
fn scan(fill: impl FnOnce(&mut Layer)) -> Value {
    let mut layer = Layer::with_window_mib(1);
    fill(&mut layer);
    let scans = Scans::of([Image::of(vec![layer.finish()])]);
    scans.within(ONE_STEP_MIB).remove(0)
}

#[track_caller]
fn assert_refused(scan: Value, limit: &str) {
    assert_says(scan["error"].as_str().unwrap_or_default(), &[limit]);
}

#[track_caller]
fn assert_cut_short(scan: Value, dirs: &[&str]) {
    assert_eq!(scan["cutShort"], json!(dirs), "{scan}");
}

#[track_caller]
fn assert_is_worst(scan: &Value) {
    assert_eq!(scan["binaries"], worst::BINARIES, "{scan}");
    assert_eq!(scan["cutShort"], json!([]));
}

#[test]
fn the_worst_image_takes_under_400_mib_from_its_layers_or_from_the_cache() {
    let scans = Scans::of([worst::image(0)]);
    let read = scans.within(400);
    assert_is_worst(&read[0]);
    assert_eq!(scans.within(400), read);
}

#[test]
fn three_of_the_worst_at_once_take_under_850_mib() {
    let scans = Scans::of((0..3).map(worst::image));
    scans.within(850).iter().for_each(assert_is_worst);
}

#[test]
fn the_worst_image_has_nearly_all_the_facts_that_one_may() {
    let mut image = worst::image(0);
    let mut layer = Layer::default();
    for name in names(1000, "") {
        layer.symlink(&name, &"t".repeat(4000));
    }
    image.layers.push(layer.finish());
    assert_refused(Scans::of([image]).within(400).remove(0), "bytes of facts");
}

#[test]
fn layers_that_wait_for_a_slow_one_share_the_limit_on_facts() {
    let mut slow = Layer::with_window_mib(1);
    slow.file("zeros", vec![0; 64 * MIB]);
    let mut layers = vec![slow.finish().repeat(24)];
    let target = "t".repeat(4000);
    for at in 0..6 {
        let mut layer = Layer::with_window_mib(1);
        for name in names(20_000, &format!("{at}/")) {
            layer.symlink(&name, &target);
        }
        layers.push(layer.finish());
    }
    let scans = Scans::of([Image::of(layers)]);
    assert_refused(scans.within(ONE_STEP_MIB).remove(0), "bytes of facts");
}

#[test]
fn lists_of_files_are_read_in_little_memory() {
    let files = r#""a","#.repeat(8 * MIB - 100);
    let record = format!(r#"{{"name": "b", "version": "1", "files": [{files}"a"]}}"#);
    let scan = scan(|layer| {
        layer.file(
            &format!("{SITE}/a-1.dist-info/RECORD"),
            "a\n".repeat(16 * MIB),
        );
        layer.file(
            &format!("{SITE}/a-1.dist-info/METADATA"),
            vec![0xff; 32 * MIB],
        );
        layer.file("conda-meta/b-1-0.json", record);
    });
    assert_cut_short(scan, &[]);
}

#[test]
fn a_loader_cache_whose_entries_share_one_long_name_is_refused() {
    const ENTRIES: usize = 1_000_000;
    let name_at = (48 + 24 * ENTRIES as u32).to_le_bytes();
    let entry = [[3, 3, 0, 0], name_at, name_at, [0; 4], [0; 4], [0; 4]].concat();
    let count = (ENTRIES as u32).to_le_bytes();
    let header = [b"glibc-ld.so.cache1.1", &count[..], &[0; 24]].concat();
    let cache = [header, entry.repeat(ENTRIES), vec![0xff; 500], vec![0]].concat();
    let scan = scan(|layer| _ = layer.file("etc/ld.so.cache", cache));
    assert_refused(scan, "entries in ld.so.cache");
}

#[test]
fn a_loader_cache_that_cannot_be_read_whole_is_refused_and_not_passed_over() {
    for (window_mib, cache_mib) in [(1, 33), (128, 9)] {
        let mut layer = Layer::with_window_mib(window_mib);
        layer.file("etc/ld.so.cache", vec![0; cache_mib * MIB]);
        let scans = Scans::of([Image::of(vec![layer.finish()])]);
        assert_refused(scans.within(ONE_STEP_MIB).remove(0), "bytes in ld.so.cache");
    }
}

#[test]
fn a_file_whose_search_path_cannot_be_read_needs_nothing() {
    for (runpath_bytes, needed) in [(100, json!(["libcudart.so.12"])), (100_000, Value::Null)] {
        let library = Library {
            runpath: Some("/a".repeat(runpath_bytes / 2)),
            device_code: elf::container([90]),
            ..Library::needing("libcudart.so.12")
        };
        let dir = Rootfs::default();
        dir.file("libkernels.so", library.bytes());
        let report = Plugin::default().inspect(&dir.source());
        assert_eq!(paths(&report), ["/libkernels.so"]);
        assert_eq!(report["binaries"][0]["needed"], needed);
    }
}

#[test]
fn the_tables_of_an_elf_file_are_read_in_little_memory() {
    let sets = (0..2000).flat_map(|first| elf::container(first..first + 200));
    let library = Library {
        imports: vec![("c".repeat(500), 20_000)],
        exports: vec![("cublasCreate".to_owned(), 1_900_000)],
        device_code: [sets.collect(), elf::container([]).repeat(1_000_000)].concat(),
        ..Library::needing("libcudart.so.12")
    };
    let scan = scan(|layer| _ = layer.file("libcublas.so.12", library.bytes()));
    assert_eq!(scan["binaries"], 1);
}

#[test]
fn costly_scripts_are_read_in_little_memory() {
    let imports = format!(
        "import a; from {} import {}a\n",
        "p".repeat(250),
        "a,".repeat(100)
    );
    let imports = imports.repeat(MIB / imports.len());
    let scan = scan(|layer| {
        layer.file("main.py", &imports);
        layer.file(&format!("{SITE}/a.pth"), &imports);
        layer.file("app/__init__.py", worst::costly_python());
        layer.file("open.sh", worst::costly_shell());
        layer.file("pipes.sh", "a|".repeat(6000));
        layer.file("quotes.sh", "*".to_owned() + &">a `".repeat(7000));
        layer.file("errors.sh", "$aif (;".repeat(5900));
        for name in names(30, "") {
            layer.file(&format!("app/{name}.sh"), "a;".repeat(11_000));
        }
    });
    assert_cut_short(scan, &["/"]);
}

#[test]
fn whiteouts_and_the_directories_above_files_count_as_facts() {
    let long = "d".repeat(4000);
    let deep = "/d".repeat(200);
    for (count, prefix, suffix) in [
        (30_000, format!("{long}/.wh."), ""),
        (22_000, String::new(), &deep),
    ] {
        let scan = scan(|layer| {
            for name in names(count, &prefix) {
                layer.file(&(name + suffix), "");
            }
        });
        assert_refused(scan, "bytes of facts");
    }
}

#[test]
fn each_name_of_a_binary_counts_with_all_that_it_needs() {
    let library = Library {
        needed: names(1000, "lib"),
        ..Library::default()
    };
    let scan = scan(|layer| {
        layer.file("a.so", library.bytes());
        for name in names(50_000, "") {
            layer.hard_link(&name, "a.so");
        }
    });
    assert_refused(scan, "bytes of facts");
}

#[test]
fn links_do_not_multiply_a_packages_metadata() {
    let record = names(500, "module").join(".py\n");
    let scan = scan(|layer| {
        layer.file("a.dist-info/RECORD", record);
        for name in names(20_000, "") {
            layer.symlink(&format!("p{name}.dist-info/RECORD"), "/a.dist-info/RECORD");
        }
    });
    assert_refused(scan, "installed packages");
}

#[test]
fn links_do_not_multiply_a_module_or_a_list_of_paths() {
    let module = names(4000, &format!("import {}", "m".repeat(200))).join("\n");
    let paths = names(60, &"/p".repeat(200)).join("\n");
    for (file, content, link, count) in [
        ("a.py", module, "a/m.py", 500),
        (&*format!("{SITE}/a.pth"), paths, "b.pth", 20_000),
    ] {
        let scan = scan(|layer| {
            layer.file(file, content);
            for name in names(count, "_") {
                let link = link.replace('.', &format!("{name}."));
                layer.symlink(&format!("{SITE}/{link}"), &format!("/{file}"));
            }
        });
        assert!(scan["cutShort"].as_array().unwrap().contains(&json!("/")));
    }
}

#[test]
fn long_names_are_not_copied_for_each_link_word_or_import() {
    let long = "d".repeat(3900);
    let module = format!("from . import {}", names(500, "m").join(", "));
    let scan = scan(|layer| {
        layer.symlink("long", &long);
        for name in names(80_000, "") {
            layer.symlink(&format!("links/{name}"), "/long");
        }
        for name in names(6000, "") {
            let words = names(500, &name).join(".");
            layer.symlink(&format!("words/{words:.4000}"), "x");
        }
        for name in names(200, "") {
            layer.file(&format!("{SITE}/a/{long}/{name}.py"), &module);
        }
        layer.file(&format!("{SITE}/a/b.py"), "sys.path.insert(0, other)");
    });
    assert_cut_short(scan, &[]);
}

#[test]
fn programs_with_long_paths_are_cut_short() {
    let deep = "d".repeat(4000);
    let scan = scan(|layer| {
        for name in names(15_000, "opt/") {
            layer.file(&format!("{name}{deep}/bin/a"), "");
        }
    });
    assert_cut_short(scan, &["/opt"]);
}

#[test]
fn a_report_that_grows_with_the_square_of_its_files_is_refused() {
    let user = Library {
        imports: vec![("cublasCreate".to_owned(), 1)],
        ..Library::needing("libcublas.so.12")
    };
    let copy = Library {
        exports: vec![("cublasOther".to_owned(), 1)],
        ..Library::default()
    };
    let scan = scan(|layer| {
        for dir in names(400, &"d".repeat(3000)) {
            layer.file(&format!("{dir}/user.so"), user.bytes());
            layer.file(&format!("{dir}/libcublas.so.12"), copy.bytes());
        }
    });
    assert_refused(scan, "8388608 bytes of JSON in a report");
}

#[test]
fn a_configuration_of_millions_of_words_is_refused() {
    let uses = json!({ "dev.cudafit.uses": "a ".repeat(3 * MIB) });
    for config in [json!({ "Cmd": vec!["a"; MIB] }), json!({ "Labels": uses })] {
        let image = Image {
            config,
            ..trainer()
        };
        assert_refused(Scans::of([image]).within(100).remove(0), "limit of 100000");
    }
}

#[test]
fn a_start_script_keeps_its_effects_where_there_is_no_room_for_software() {
    let mut layer = Layer::default();
    for name in names(20_000, &"d".repeat(4000)) {
        layer.file(&format!("{SITE}/{name}.py"), "");
    }
    layer.file("start.sh", "pip install torch\n".repeat(100));
    let dir = Rootfs::default();
    let report =
        Plugin::default().inspect(&Image::of(vec![layer.finish()]).write_layout(dir.root()));
    assert_eq!(report["software"], json!({ "cutShort": ["/"] }));
    assert_eq!(
        report["scripts"],
        json!({ "/start.sh": ["installsPackages"] })
    );
}

#[test]
fn a_layer_that_others_crowded_out_is_read_again_for_an_image_with_room() {
    let halves = ["a", "b"].map(|library| {
        let mut layer = Layer::default();
        for name in names(12_000, &"d".repeat(4000)) {
            layer.file(&format!("root/.cache/{library}/{name}.py"), "");
        }
        layer.finish()
    });
    let plugin = Plugin::default();
    let cut_short = |layers: &[Vec<u8>]| {
        let dir = Rootfs::default();
        let report = plugin.inspect(&Image::of(layers.to_vec()).write_layout(dir.root()));
        report["software"]["cutShort"].clone()
    };
    assert_eq!(cut_short(&halves), json!(["/"]));
    assert_eq!(cut_short(&halves[..1]), Value::Null);
    assert_eq!(cut_short(&halves[1..]), Value::Null);
}

#[test]
fn an_archive_of_many_libraries_is_cut_short_and_its_links_are_paid_for() {
    let library = Library {
        device_code: elf::container(50..85),
        ..Library::default()
    };
    let mut jar = zip::ZipWriter::new_stream(Vec::new());
    for name in names(20_000, "lib") {
        jar.start_file(name + ".so", zip::write::SimpleFileOptions::DEFAULT)
            .unwrap();
        jar.write_all(&library.bytes()).unwrap();
    }
    let jar = jar.finish().unwrap().into_inner();
    let alone = scan(|layer| {
        layer.file("app.jar", &jar);
    });
    assert!(
        (1..10_000).contains(&alone["binaries"].as_u64().unwrap()),
        "{alone}"
    );
    let linked = scan(|layer| {
        layer.file("app.jar", &jar);
        for name in names(1000, "copy") {
            layer.hard_link(&name, "app.jar");
        }
    });
    assert_refused(linked, "bytes of facts");
}
