//! Ties what the scanner finds to the version under which it is cached or stored.
//!
//! A file in `pinned/` holds a version, and then a line for each input with the result that it gives in that version.

use cudafit_facts::{Config, libraries, relevance};
use cudafit_scan::{Cores, Digest, LAYER_VERSION, Layer, Memory, Origin, REPORT_VERSION, Tree};
use serde_json::{Value, json};
use std::{
    collections::BTreeMap,
    env, fs,
    io::{self, Write},
    path::{Path, PathBuf},
};
use tar::EntryType;

const RECORD: &str = "CUDAFIT_PIN=1 cargo test -p cudafit-scan --test versions";

/// By the name of the input.
type Results = BTreeMap<String, Value>;

#[test]
fn layer_facts_change_only_with_the_layer_version() {
    let mut results = Results::new();
    results.insert("CUDA_PREFIXES".into(), json!(libraries::CUDA_PREFIXES));
    results.insert(
        "ARCHIVE_EXTENSIONS".into(),
        json!(relevance::ARCHIVE_EXTENSIONS),
    );
    results.insert("SECRET_NAMES".into(), json!(relevance::SECRET_NAMES));
    results.insert("COMMON_WORDS".into(), json!(relevance::COMMON_WORDS));
    for (name, tar) in samples() {
        results.insert(name, cached_form(&scan(&tar)));
    }
    compare("LAYER_VERSION", LAYER_VERSION, "layers.txt", &results);
}

#[test]
fn reports_change_only_with_the_report_version() {
    let lists = [
        ("CUDA_PREFIXES", libraries::CUDA_PREFIXES),
        ("FRAMEWORK_LIBRARIES", relevance::FRAMEWORK_LIBRARIES),
        ("BACKEND_PREFIXES", relevance::BACKEND_PREFIXES),
        ("CACHE_DIRS", relevance::CACHE_DIRS),
        ("VARIABLES", relevance::VARIABLES),
        ("VARIABLE_PREFIXES", relevance::VARIABLE_PREFIXES),
    ];
    let mut results = Results::new();
    for (name, list) in lists {
        results.insert(name.into(), json!(list));
    }
    for (name, tar) in samples() {
        results.insert(name, report_of(&scan(&tar)));
    }
    compare("REPORT_VERSION", REPORT_VERSION, "reports.txt", &results);
}

/// Even when asked to record, it refuses another result for the same input and version.
fn compare(constant: &str, version: u32, file_name: &str, results: &Results) {
    let file = in_crate("tests/pinned").join(file_name);
    let pinned = fs::read_to_string(&file).unwrap();
    let (pinned_version, pinned_results) = parse(&pinned);
    if version <= pinned_version {
        for (input, before) in &pinned_results {
            let now = results.get(input).unwrap_or(before);
            assert!(
                now == before,
                "{input} has changed, so what users have stored under {constant} {version} is out of date.\n\
                 Raise {constant} in crates/scan/src/versions.rs, then run `{RECORD}` and `make corpus`.\n\
                 before: {before}\n   now: {now}"
            );
        }
    }
    if env::var_os("CUDAFIT_PIN").is_some() {
        fs::write(&file, render(version, results)).unwrap();
        return;
    }
    assert!(
        version == pinned_version && results.keys().eq(pinned_results.keys()),
        "{} is of another {constant}, or of other inputs. Run `{RECORD}`.",
        file.display()
    );
}

fn parse(pinned: &str) -> (u32, Results) {
    let mut lines = pinned.lines();
    let version = lines.next().unwrap().strip_prefix("version ").unwrap();
    let mut results = Results::new();
    for line in lines {
        let (input, result) = line.split_once(' ').unwrap();
        results.insert(input.to_owned(), serde_json::from_str(result).unwrap());
    }
    (version.parse().unwrap(), results)
}

fn render(version: u32, results: &Results) -> String {
    let mut text = format!("version {version}\n");
    for (input, result) in results {
        text += &format!("{input} {result}\n");
    }
    text
}

fn scan(tar: &[u8]) -> Layer {
    cudafit_scan::scan_blob(tar, &Digest::sha256(tar), &Cores::default()).unwrap()
}

/// What the layer cache holds, with its hash sets in order.
fn cached_form(layer: &Layer) -> Value {
    let mut text = Vec::new();
    layer.write_to(&mut text).unwrap();
    let read_back = Layer::read_from(&text[..], &Memory::default()).unwrap();
    assert_eq!(&read_back, layer);
    let mut lines = Vec::new();
    for line in serde_json::Deserializer::from_slice(&text).into_iter() {
        let mut line: Value = line.unwrap();
        if let Some(Value::Array(hashes)) = line.pointer_mut("/Hashes/1") {
            hashes.sort_by_key(Value::as_u64);
        }
        lines.push(line);
    }
    lines.into()
}

fn report_of(layer: &Layer) -> Value {
    let mut tree = Tree::default();
    tree.apply(layer).unwrap();
    let variables = ["PATH", "NVIDIA_REQUIRE_CUDA", "TOKEN"];
    let config = Config {
        env: variables.map(|name| (name.into(), "x".into())).into(),
        ..Config::default()
    };
    let origin = Origin {
        config,
        ..Origin::default()
    };
    json!(cudafit_scan::report(&tree, origin).unwrap())
}

/// Layers by name. A name ends in a hash of the layer, so that a rebuilt fixture is a new input and no new result.
fn samples() -> BTreeMap<String, Vec<u8>> {
    let mut layers = vec![("image".to_owned(), small_image())];
    for child in fs::read_dir(kernels_dir()).unwrap() {
        let name = child.unwrap().file_name().into_string().unwrap();
        if !name.ends_with(".cuobjdump") && !name.ends_with(".cu") {
            let mut layer = Tar::new();
            layer.file(&name, &kernel(&name));
            layers.push((name, layer.finish()));
        }
    }
    let mut samples = BTreeMap::new();
    for (name, tar) in layers {
        samples.insert(format!("{name}@{}", &Digest::sha256(&tar).hex()[..8]), tar);
    }
    samples
}

/// Something for each reader, and for each reason to keep or drop a file.
fn small_image() -> Vec<u8> {
    let library = kernel("cuda12-linked.so");
    let plain = &without_kernels(&library);
    let mut layer = Tar::new();

    let site = "venv/lib/python3.12/site-packages";
    layer.file("venv/bin/python3.12", plain);
    layer.symlink("venv/bin/python", "python3.12");
    layer.file(&format!("{site}/engine/_C.so"), &library);
    layer.file(&format!("{site}/engine/cut.so"), &library[..4096]);
    layer.file(
        &format!("{site}/engine/a.cubin"),
        &kernel("cuda13-sm86.cubin"),
    );
    layer.file(
        &format!("{site}/engine/b.cubin"),
        &kernel("cuda12-sm90a.cubin"),
    );
    layer.file(
        &format!("{site}/engine-1.0.dist-info/METADATA"),
        b"Name: Engine\nVersion: 1.0\nRequires-Dist: glue>=2\nRequires-Dist: docs; extra == 'docs'\n",
    );
    layer.file(
        &format!("{site}/engine-1.0.dist-info/RECORD"),
        b"engine/_C.so,,\nengine/__init__.py,,\n../../../bin/serve,,\n",
    );
    layer.file(
        &format!("{site}/glue-2.0.dist-info/METADATA"),
        b"Name: glue\nVersion: 2.0\nRequires-Dist: nvidia-cublas\n",
    );
    layer.file(&format!("{site}/nvidia/cublas/lib/libcublas.so.12"), plain);

    layer.file("conda/lib/libtorch_cpu.so", plain);
    layer.file("conda/lib/libtorch_cuda_cu.so", plain);
    layer.file("conda/lib/libunrelated.so", plain);
    layer.file("conda/pkgs/pytorch-2.0-0/lib/libtorch_cpu.so", plain);
    layer.file(
        "conda/conda-meta/pytorch-2.0-0.json",
        br#"{"name": "pytorch", "version": "2.0", "depends": ["mkl >=2"], "files": ["lib/libtorch_cpu.so"]}"#,
    );

    layer.file("cuda-12/lib/libcudart.so.12.4.127", plain);
    layer.symlink("cuda-12/lib/libcudart.so.12", "libcudart.so.12.4.127");
    layer.symlink("cuda", "cuda-12");
    layer.symlink("unrelated", "conda/lib/libunrelated.so");
    layer.file("etc/ld.so.conf", b"include ld.so.conf.d/*.conf\n");
    layer.file("etc/ld.so.conf.d/cuda.conf", b"/cuda/lib # the toolkit\n");
    layer.file("etc/ld.so.preload", b"libcudart.so.12 libother.so\n");

    layer.file("start.sh", b"#!/bin/sh\n. ./setup.sh\nexec python app.py\n");
    layer.file("setup.sh", b"pip install torch\n");
    layer.file(
        "app.py",
        b"import sys\nsys.path.append('/extra')\nif sys.argv:\n    import glue\n",
    );
    layer.file(
        "venv/bin/serve",
        b"#!/venv/bin/python\nfrom engine import main\n",
    );
    layer.file(
        "venv/pyvenv.cfg",
        b"home = /usr/bin\ninclude-system-site-packages = false\n",
    );
    layer.file(&format!("{site}/extra.pth"), b"/extra\n");
    layer.file(&format!("{site}/engine/__init__.py"), b"from . import _C\n");
    layer.file(
        &format!("{site}/glue.py"),
        b"def run():\n    import engine\n",
    );
    layer.file(
        &format!("{site}/_editable_impl_own.py"),
        b"F.map_module('own', '/own/__init__.py')",
    );
    layer.file("own/__init__.py", b"__all__ = ['glue', 'nothing']\n");
    layer.file(
        &format!("{site}/engine/switch.py"),
        b"sys.path.insert(0, other)\n",
    );
    layer.file(
        "guarded.py",
        b"def run(): import glue\nwith guard(): run()\n",
    );
    layer.file(
        "careful.py",
        b"if cpu: os.environ['CUDA_VISIBLE_DEVICES'] = ''\nCDLL(found)\n@catch\ndef run(): import glue\nrun()\n",
    );
    layer.file("kernel.ptx", b".version 8.4\n.target sm_90a\n");
    let strings = b"libcublas.so.12\0nvrtcGetPTX\0.version 8.4\n.target sm_80\n.address_size 64\n";
    layer.file("strings.so", &[plain, &strings[..]].concat());
    let jar = jar_of(&library);
    layer.file("app.jar", &jar);
    layer.file("cut.jar", &jar[..100]);
    layer.file("etc/passwd", b"root:x:0:0::/root:/bin/sh\n");
    layer.link(EntryType::Link, "same.py", "app.py");
    layer.link(EntryType::Link, "lower.so", "elsewhere.so");
    layer.file("cuda/notes.txt", b"through a link");
    layer.file("notes.txt", b"nothing");
    layer.file("libempty.so", b"");
    layer.file("old/.wh.file", b"");
    layer.file("emptied/.wh..wh..opq", b"");
    layer.finish()
}

/// An ELF header and nothing else, so that only the file's name can make it matter.
fn without_kernels(library: &[u8]) -> Vec<u8> {
    const UP_TO_VERSION: usize = 24;
    const HEADER_BYTES: usize = 64;
    let mut header = library[..UP_TO_VERSION].to_vec();
    header.resize(HEADER_BYTES, 0);
    header
}

fn jar_of(library: &[u8]) -> Vec<u8> {
    let mut jar = zip::ZipWriter::new(io::Cursor::new(Vec::new()));
    let stored =
        zip::write::SimpleFileOptions::DEFAULT.compression_method(zip::CompressionMethod::Stored);
    jar.start_file("linux/libengine.so", stored).unwrap();
    jar.write_all(library).unwrap();
    jar.finish().unwrap().into_inner()
}

fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn kernels_dir() -> PathBuf {
    in_crate("../../tests/fixtures/kernels")
}

fn kernel(name: &str) -> Vec<u8> {
    fs::read(kernels_dir().join(name)).unwrap()
}

struct Tar(tar::Builder<Vec<u8>>);

impl Tar {
    fn new() -> Self {
        Self(tar::Builder::new(Vec::new()))
    }

    fn file(&mut self, path: &str, content: &[u8]) {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        self.0.append_data(&mut header, path, content).unwrap();
    }

    fn symlink(&mut self, path: &str, target: &str) {
        self.link(EntryType::Symlink, path, target);
    }

    fn link(&mut self, kind: EntryType, path: &str, target: &str) {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(0);
        self.0.append_link(&mut header, path, target).unwrap();
    }

    fn finish(self) -> Vec<u8> {
        self.0.into_inner().unwrap()
    }
}
