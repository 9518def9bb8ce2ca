//! Images that are built to take as much memory as the limits allow.

pub mod elf;
mod layer;

pub use layer::Layer;

use crate::registry::Image;
use elf::Library;
use serde_json::json;

pub const SITE: &str = "usr/lib/python3.11/site-packages";
pub const MIB: usize = 1 << 20;

/// As many as may wait for an earlier one, with the two large ones.
const FACT_LAYERS: usize = 14;

/// Scanning it succeeds, and gives a report with this many binaries.
pub const BINARIES: usize = 9_003;

/// It reaches the limits on facts, buffers, zstd's window and the report's size. Images of different seeds share no
/// layer, so that neither waits for the other's entry in a cache.
///
/// The facts come first, so that they are all in memory when the largest buffers are.
pub fn image(seed: usize) -> Image {
    let mut layers = Vec::new();
    for at in 0..FACT_LAYERS {
        let mut layer = Layer::default();
        add_costly_sources(&mut layer, at);
        add_facts(&mut layer, at);
        layers.push(layer);
    }
    add_large_report(&mut layers[0]);
    let library = largest_library();
    for (at, window_mib) in [32, 32, 128].into_iter().enumerate() {
        let mut layer = Layer::with_window_mib(window_mib);
        add_costly_sources(&mut layer, FACT_LAYERS + at);
        layer.file(
            &format!("large/{at}/first"),
            vec![0; window_mib as usize * MIB],
        );
        layer.file(&format!("large/{at}/libcublas.so.12"), &library);
        layers.push(layer);
    }
    for layer in &mut layers {
        layer.file("seed", seed.to_string());
    }
    Image {
        config: json!({ "Cmd": vec!["a"; 99_000], "Env": [format!("A={}", "a".repeat(7 * MIB))] }),
        ..Image::of(layers.into_iter().map(Layer::finish).collect())
    }
}

/// One layer's part of what an image may have.
fn add_facts(layer: &mut Layer, at: usize) {
    const MODULES: usize = 5_250;
    const LINKS: usize = 130;
    let module = format!("import torch, {}", names(100, "m").join(", "));
    let dir = "d".repeat(250);
    for index in 0..MODULES {
        layer.file(
            &format!("{SITE}/library{}/{dir}/m{at}_{index}.py", at % 8),
            &module,
        );
    }
    for index in 0..LINKS {
        layer.symlink(&format!("links/{at}/{index}"), &"t".repeat(4000));
    }
}

/// Nine thousand libraries with kernels of their own.
fn add_large_report(layer: &mut Layer) {
    let library = Library {
        device_code: elf::container(50..85),
        ..Library::default()
    };
    let library = library.bytes();
    for index in 0..9_000 {
        layer.file(&format!("many/{index}.so"), &library);
    }
}

/// Those whose parsers take the most for each byte.
fn add_costly_sources(layer: &mut Layer, at: usize) {
    layer.file(&format!("app/{at}/start.sh"), costly_shell());
    layer.file(&format!("app/{at}/__init__.py"), costly_python());
}

/// It is as long and as ambiguous as a script may be, and ends in an error.
pub fn costly_shell() -> String {
    "a|".repeat(41) + &"(".repeat(23_900)
}

/// It lists as many names as fit in a file, of which few are kept.
pub fn costly_python() -> String {
    let line = format!("__all__ += [{}]\n", "'a',".repeat(1000));
    line.repeat(MIB / line.len())
}

/// All of its head and tail are kept, and it has about as many containers and symbols as are read.
pub fn largest_library() -> Vec<u8> {
    let library = Library {
        imports: vec![("cudaMalloc".to_owned(), 1000)],
        exports: vec![("cublasCreate".to_owned(), 260_000)],
        device_code: elf::container([90]).repeat(149_000),
        size: 81 * MIB,
        ..Library::needing("libcudart.so.12")
    };
    library.bytes()
}

/// Distinct, and short.
pub fn names(count: usize, prefix: &str) -> Vec<String> {
    (0..count).map(|at| format!("{prefix}{at:x}")).collect()
}
