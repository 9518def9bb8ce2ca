//! Real registries, with credentials and with faults on the way.

use crate::prelude::*;
use cudafit_tests::{registry::docker_config, self_signed, tokens::Tokens};
use std::time::{Duration, Instant};

fn logged_in(host: &str, user: &str) -> Plugin {
    let plugin = Plugin::default();
    plugin.write(".docker/config.json", docker_config(host, user).to_string());
    plugin
}

fn inspect_as(plugin: &Plugin, image: &str) -> Output {
    plugin.run(&["inspect", image, "--no-cache", "-o", "json"])
}

#[test]
fn basic_auth_takes_dockers_configuration_and_its_helpers() {
    let registry = Registry::start(Auth::Basic);
    let image = registry.push("trainer", &trainer());
    assert_says(inspect(&image).exits(2).stderr, &["denied access"]);
    let wrong = inspect_as(&logged_in(&registry.host, "mallory"), &image)
        .exits(2)
        .stderr;
    assert!(
        wrong.contains("denied access") && !wrong.contains("-secret"),
        "{wrong}"
    );
    assert_is_trainer(inspect_as(&logged_in(&registry.host, "alice"), &image));

    let (plugin, helpers) = (Plugin::default(), Rootfs::default());
    let answer = json!({ "Username": "alice", "Secret": "alice-secret" });
    helpers.script(
        "docker-credential-vault",
        &format!(
            "read -r host; [ \"$1 $host\" = 'get {}' ] && echo '{answer}'",
            registry.host
        ),
    );
    plugin.write(
        ".docker/config.json",
        json!({ "credHelpers": { &registry.host: "vault" } }).to_string(),
    );
    assert_says(
        inspect_as(&plugin, &image).exits(2).stderr,
        &["docker-credential-vault"],
    );
    assert_is_trainer(run(plugin
        .command(&["inspect", &image, "-o", "json"])
        .env("PATH", helpers.root())));
}

#[test]
fn a_token_that_expires_in_mid_scan_is_renewed() {
    let registry = Registry::start(Auth::Token(Tokens::start(2)));
    let Auth::Token(tokens) = &registry.auth else {
        unreachable!()
    };
    let (proxy, image) = (Proxy::start(&registry.host), trainer());
    assert_is_trainer(inspect(&registry.push("public/trainer", &image)));
    let (private, layer) = (
        proxy.before(&registry.push("alice/trainer", &image)),
        image.layers[0].clone(),
    );
    inspect_as(&logged_in(&proxy.host, "bob"), &private).exits(2);

    let (issued, mut delay) = (tokens.server.seen().len(), Some(Duration::from_secs(3)));
    proxy.on(move |seen| {
        delay
            .take_if(|_| seen.downloads(&layer))
            .map_or(Action::Pass, Action::Delay)
    });
    assert_is_trainer(inspect_as(&logged_in(&proxy.host, "alice"), &private));
    assert_eq!(tokens.server.seen().len() - issued, 2);
}

#[test]
fn a_blob_store_gets_no_credentials() {
    let registry = Registry::start(Auth::Basic);
    let (proxy, store, image) = (
        Proxy::start(&registry.host),
        Proxy::start("nowhere"),
        trainer(),
    );
    let (layer, content, location) = (
        image.layers[0].clone(),
        image.layers[0].clone(),
        format!("http://{}/signed", store.host),
    );
    proxy.on(move |seen| {
        if seen.downloads(&layer) {
            Action::Answer(307, vec![("location", location.clone())], vec![])
        } else {
            Action::Pass
        }
    });
    store.on(move |_| Action::Answer(200, vec![], content.clone()));
    assert_is_trainer(inspect_as(
        &logged_in(&proxy.host, "alice"),
        &proxy.before(&registry.push("trainer", &image)),
    ));
    assert_eq!(
        Vec::from_iter(store.seen().iter().map(|seen| seen.header("authorization"))),
        [None]
    );
}

#[test]
fn it_waits_when_told_to_and_resumes_a_broken_download() {
    let (registry, image) = (Registry::start(Auth::Open), trainer());
    let (name, layer) = (registry.push("trainer", &image), image.layers[0].clone());
    let through = |mut faults: Vec<Action>| {
        let (proxy, layer) = (Proxy::start(&registry.host), layer.clone());
        proxy.on(move |seen| {
            if seen.downloads(&layer) && !faults.is_empty() {
                faults.remove(0)
            } else {
                Action::Pass
            }
        });
        (inspect(&proxy.before(&name)), proxy)
    };
    let limited =
        |seconds: u32| Action::Answer(429, vec![("retry-after", seconds.to_string())], vec![]);
    let started = Instant::now();
    assert_is_trainer(through(vec![limited(1), Action::Answer(503, vec![], vec![])]).0);
    assert!(started.elapsed() >= Duration::from_secs(1));
    assert_says(through(vec![limited(3600)]).0.exits(2).stderr, &["429"]);
    assert_is_trainer(through(vec![Action::Break(700), Action::IgnoreRange]).0);
    let short = || Action::Answer(200, vec![], layer[..700].to_vec());
    assert_is_trainer(through(vec![short()]).0);
    let always_short = std::iter::repeat_with(short).take(100).collect();
    assert_says(
        through(always_short).0.exits(2).stderr,
        &["sends less of a layer"],
    );
    assert_says(
        through(vec![Action::Flip(4)]).0.exits(2).stderr,
        &["digest"],
    );

    let real = Registry::start(Auth::Basic);
    let (proxy, broken) = (Proxy::start(&real.host), layer.clone());
    proxy.on(move |seen| {
        if seen.downloads(&broken) {
            Action::Break(700)
        } else {
            Action::Pass
        }
    });
    assert_is_trainer(inspect_as(
        &logged_in(&proxy.host, "alice"),
        &proxy.before(&real.push("trainer", &image)),
    ));
    let ranges: Vec<_> = proxy
        .seen()
        .iter()
        .filter_map(|seen| seen.header("range").map(str::to_owned))
        .collect();
    let expected = [700, 1400].map(|start| format!("bytes={start}-{}", layer.len() - 1));
    assert_eq!(ranges[..2], expected);
}

#[test]
fn mirrors_private_authorities_and_proxies_are_used() {
    let (registry, plugin) = (Registry::start(Auth::Open), Plugin::default());
    registry.push("cache/library/trainer:v1", &trainer());
    // Should the mirror be passed over, the request ends at this proxy and not at Docker Hub.
    let outbound = Proxy::start(&registry.host);
    let via_proxy = |arguments: &[&str]| {
        let url = format!("http://{}", outbound.host);
        run(plugin
            .command(&[&["inspect", "--no-cache", "-o", "json"], arguments].concat())
            .env("HTTP_PROXY", &url)
            .env("HTTPS_PROXY", &url))
    };
    let mirror = |prefix| format!("--mirror=docker.io={}/{prefix}", registry.host);
    assert_is_trainer(via_proxy(&[
        "trainer:v1",
        &mirror("empty"),
        &mirror("cache"),
    ]));
    assert!(outbound.seen().is_empty());
    assert_is_trainer(via_proxy(&[
        "registry.invalid/cache/library/trainer:v1",
        "--plain-http=registry.invalid",
    ]));
    assert_eq!(outbound.seen()[0].header("host"), Some("registry.invalid"));

    let (certificate, key) = self_signed(&[]);
    let secure = Proxy::start_with(&registry.host, Some((certificate.clone(), key)));
    let name = format!("{}/cache/library/trainer:v1", secure.host);
    assert_says(via_proxy(&[&name]).exits(2).stderr, &["certificate"]);
    assert_is_trainer(via_proxy(&[
        &name,
        "--registry-ca",
        plugin.write("ca.pem", certificate).to_str().unwrap(),
    ]));
}

#[test]
fn a_manifest_cannot_send_us_elsewhere_or_lie_about_its_digest() {
    let (registry, elsewhere, image) = (
        Registry::start(Auth::Open),
        Proxy::start("nowhere"),
        trainer(),
    );
    let mut manifest = registry.push_blobs("trainer", &image);
    let genuine = Digest::sha256(manifest.to_string().as_bytes());
    manifest["layers"][0]["digest"] = json!(Digest::sha256(b"foreign"));
    manifest["layers"][0]["urls"] = json!([format!("http://{}/layer", elsewhere.host)]);
    let proxy = Proxy::start(&registry.host);
    proxy.on(move |seen| {
        if seen.path.contains("/manifests/") {
            Action::Answer(200, vec![], manifest.to_string().into())
        } else {
            Action::Pass
        }
    });
    assert_says(
        inspect(&format!("{}/trainer", proxy.host)).exits(2).stderr,
        &["does not have it"],
    );
    assert!(elsewhere.seen().is_empty());
    assert_says(
        inspect(&format!("{}/trainer@{genuine}", proxy.host))
            .exits(2)
            .stderr,
        &["does not have the content"],
    );

    proxy.on(|seen| Action::Answer(302, vec![("location", seen.path.clone())], vec![]));
    assert_says(
        inspect(&format!("{}/trainer", proxy.host)).exits(2).stderr,
        &["redirects without end"],
    );
}

#[test]
fn attach_works_with_a_registry_that_has_no_referrers_api_and_can_be_repeated() {
    let registry = Registry::start(Auth::Token(Tokens::start(600)));
    let image = registry.push("alice/trainer", &trainer());
    let attach = |user| logged_in(&registry.host, user).run(&["attach", &image, "-o", "json"]);
    attach("bob").exits(2);
    let (first, tag) = (
        attach("alice").exits(0).json(),
        format!("{image}:{}", registry.digest_of(&image).replace(':', "-")),
    );
    let index = registry.digest_of(&tag);
    assert_eq!(first["attached"][0]["subject"], registry.digest_of(&image));
    assert_eq!(
        (attach("alice").exits(0).json(), registry.digest_of(&tag)),
        (first, index)
    );
}

#[test]
fn progress_is_drawn_on_a_terminal_and_nowhere_else() {
    let (registry, image, plugin) = (Registry::start(Auth::Open), trainer(), Plugin::default());
    let (proxy, layer) = (Proxy::start(&registry.host), image.layers[0].clone());
    proxy.on(move |seen| {
        if seen.downloads(&layer) {
            Action::Delay(Duration::from_secs(1))
        } else {
            Action::Pass
        }
    });
    let name = proxy.before(&registry.push("trainer", &image));
    assert_eq!(inspect(&name).exits(0).stderr, "");
    let mut on_terminal = std::process::Command::new("python3");
    on_terminal
        .args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])"])
        .arg(cudafit_tests::binary("kubectl-cudafit"));
    on_terminal
        .args(["inspect", "--no-cache", &name])
        .env("TERM", "xterm")
        .env("DOCKER_CONFIG", plugin.home.path());
    assert_says(run(&mut on_terminal).success(), &["Reading layers"]);
}
