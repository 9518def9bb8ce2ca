//! Real parts on loopback, for the tests, the demo and the benchmarks. A failure here panics, with what went wrong.

pub mod api;
pub mod clouds;
pub mod cluster;
pub mod control_plane;
pub mod corpus;
pub mod dice;
pub mod driver;
pub mod formats;
pub mod golden;
pub mod host;
pub mod injector;
pub mod launches;
pub mod objects;
pub mod operator;
pub mod oracle;
pub mod plugin;
pub mod process;
mod programs;
pub mod prometheus;
pub mod proxy;
pub mod registry;
pub mod rootfs;
pub mod runs;
pub mod stand_ins;
pub mod tenant;
pub mod tokens;
pub mod wheels;
pub mod worst;

pub use programs::binary;

use std::{
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

/// Generous, because the machine may be busy. Nothing waits this long unless it fails.
const PATIENCE: Duration = Duration::from_secs(90);

/// A path in the checkout.
pub fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap()
        .join(path)
}

/// A path in `.tools`, which must exist.
pub fn tool(path: &str) -> PathBuf {
    let tool = checkout(".tools").join(path);
    assert!(
        tool.exists(),
        "{} is missing; `make tools` fetches it",
        tool.display()
    );
    tool
}

pub fn fixture(name: &str) -> PathBuf {
    checkout("tests/fixtures/kernels").join(name)
}

#[track_caller]
pub fn eventually<T>(what: &str, look: impl FnMut() -> Option<T>) -> T {
    within(PATIENCE, what, look)
}

#[track_caller]
pub fn within<T>(patience: Duration, what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let until = Instant::now() + patience;
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < until, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    eventually(what, || holds().then_some(()));
}

/// Asserts that something goes on holding for a few seconds.
#[track_caller]
pub fn stays(what: &str, seconds: u64, mut holds: impl FnMut() -> bool) {
    let until = Instant::now() + Duration::from_secs(seconds);
    while Instant::now() < until {
        assert!(holds(), "it stopped being true that {what}");
        std::thread::sleep(Duration::from_millis(200));
    }
}

/// Asserts that text holds each of the parts.
#[track_caller]
pub fn assert_says(text: impl AsRef<str>, parts: &[&str]) {
    for part in parts {
        assert!(
            text.as_ref().contains(part),
            "expected {part:?} in:\n{}",
            text.as_ref()
        );
    }
}

/// It trusts only the given authority, and uses no proxy.
pub fn http_client(authority: Option<&[u8]>) -> reqwest::blocking::Client {
    cudafit_image::install_tls_provider();
    let authorities = authority
        .into_iter()
        .flat_map(|pem| reqwest::Certificate::from_pem_bundle(pem).unwrap());
    let builder = reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_certs_only(authorities);
    builder.timeout(Duration::from_secs(600)).build().unwrap()
}

/// A certificate for loopback that is its own authority, and its key.
pub fn self_signed(more_names: &[&str]) -> (String, String) {
    let names: Vec<String> = ["127.0.0.1", "localhost"]
        .iter()
        .chain(more_names)
        .map(|name| (*name).to_owned())
        .collect();
    let made = rcgen::generate_simple_self_signed(names).unwrap();
    (made.cert.pem(), made.signing_key.serialize_pem())
}
