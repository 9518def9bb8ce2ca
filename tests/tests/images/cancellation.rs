//! A scan that nobody waits for stops, also where it has all of its download.

use crate::prelude::*;
use cudafit_image::{Keychain, Registries, Scanner};
use cudafit_tests::worst::{self, Layer, names};
use std::{sync::atomic::Ordering::Relaxed, time::Duration};
use tokio::time::{sleep, timeout};

/// A small layer that takes many minutes to parse.
fn slow_image() -> Image {
    let mut layer = Layer::with_window_mib(1);
    let script = worst::costly_shell();
    for name in names(20_000, "app/") {
        layer.file(&format!("{name}.sh"), &script);
    }
    Image::of(vec![layer.finish()])
}

async fn scan(scanner: &Scanner, source: String) -> usize {
    let source = source.parse().unwrap();
    let registries = Registries::new(Default::default()).unwrap();
    let keychain = Keychain::default();
    let scan = scanner.scan(&source, None, &registries, &keychain);
    scan.await.unwrap().binaries.len()
}

async fn has_begun(scanner: &Scanner) {
    while scanner.progress.done.load(Relaxed) == 0 {
        sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::test]
async fn a_scan_that_is_dropped_frees_its_worker() {
    cudafit_image::install_tls_provider();
    let dir = Rootfs::default();
    let slow = slow_image().write_layout(&dir.path("slow"));
    let quick = trainer().write_layout(&dir.path("quick"));
    let scanner = Scanner::new(None, 1);
    tokio::select! {
        _ = scan(&scanner, slow) => panic!("the slow scan has ended"),
        () = has_begun(&scanner) => {}
    }
    let binaries = timeout(Duration::from_secs(30), scan(&scanner, quick)).await;
    assert_eq!(binaries, Ok(1));
}
