//! The layer cache.

use crate::prelude::*;
use cudafit_tests::{process::Process, until};
use std::{fs, path::PathBuf, time::Duration};

fn entries(dir: PathBuf) -> Vec<PathBuf> {
    let all = fs::read_dir(dir.join("layers"))
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path());
    all.filter(|path| {
        path.extension()
            .is_some_and(|extension| extension == "facts")
    })
    .collect()
}

fn cached(plugin: &Plugin) -> Vec<PathBuf> {
    entries(plugin.home.path().join(".cache/cudafit"))
}

#[test]
fn only_new_layers_are_read_and_a_damaged_entry_costs_one_scan() {
    let (registry, plugin, mut image) = (Registry::start(Auth::Open), Plugin::default(), trainer());
    let proxy = Proxy::start(&registry.host);
    plugin.inspect(&proxy.before(&registry.push("base", &image)));
    image.layers.push(file("opt/more.so", &library()));
    let name = proxy.before(&registry.push("derived", &image));
    let downloads = || Vec::from_iter(image.layers.iter().map(|layer| proxy.downloads_of(layer)));
    let report = plugin.inspect(&name);
    assert_eq!(
        (plugin.inspect(&name), downloads()),
        (report.clone(), vec![1, 1])
    );
    plugin.run(&["inspect", &name, "--no-cache"]).success();
    assert_eq!(downloads(), [2, 2]);

    for entry in cached(&plugin) {
        let mut bytes = fs::read(&entry).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        fs::write(entry, bytes).unwrap();
    }
    assert_eq!(
        (plugin.inspect(&name), plugin.inspect(&name), downloads()),
        (report.clone(), report, vec![3, 3])
    );
}

#[test]
fn nothing_is_kept_of_a_wrong_or_killed_download_and_concurrent_scans_share_one() {
    let (registry, plugin, image) = (Registry::start(Auth::Open), Plugin::default(), trainer());
    let (proxy, layer) = (Proxy::start(&registry.host), &image.layers[0]);
    let name = proxy.before(&registry.push("trainer", &image));
    let with = |action: fn() -> Action| {
        let layer = layer.clone();
        proxy.on(move |seen| {
            if seen.downloads(&layer) {
                action()
            } else {
                Action::Pass
            }
        });
    };
    with(|| Action::Flip(4));
    plugin.run(&["inspect", &name]).exits(2);
    with(|| Action::Stall);
    let mut killed = Process::start(
        plugin.command(&["inspect", &name]),
        &plugin.home.path().join("log"),
    );
    until("the download", || proxy.downloads_of(layer) == 2);
    killed.kill();
    assert!(cached(&plugin).is_empty());

    with(|| Action::Delay(Duration::from_secs(1)));
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| assert_eq!(paths(&plugin.inspect(&name)), ["/app/trainer"]));
        }
    });
    assert_eq!(proxy.downloads_of(layer), 3);
}

#[test]
fn the_cache_stays_within_its_bound() {
    use cudafit_image::{Cache, Keychain, Registries, Scanner};
    let (dir, layout) = (Rootfs::default(), Rootfs::default());
    let layers = (0..30)
        .map(|at| file(&format!("lib{at}.so"), &library()))
        .collect();
    let source = Image::of(layers)
        .write_layout(layout.root())
        .parse()
        .unwrap();
    let (scanner, registries) = (
        Scanner::new(Some(Cache::new(dir.root(), 2000)), 1),
        Registries::new(Default::default()).unwrap(),
    );
    let report = tokio::runtime::Runtime::new()
        .unwrap()
        .block_on(scanner.scan(&source, None, &registries, &Keychain::default()));
    assert_eq!(report.unwrap().binaries.len(), 30);
    let size: u64 = entries(dir.root().to_owned())
        .iter()
        .map(|entry| fs::metadata(entry).unwrap().len())
        .sum();
    assert!((1..=2000).contains(&size), "{size}");
}
