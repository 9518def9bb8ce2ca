//! The same content gives the same facts, however it is packed.

use crate::prelude::*;
use cudafit_tests::tool;
use std::process::Command;
use tar::EntryType::{Link, Symlink};

#[test]
fn every_kind_of_layer_and_manifest_is_read() {
    let (registry, tar) = (
        Registry::start(Auth::Open),
        Rootfs::trainer(VOLTA_TO_HOPPER).tar(),
    );
    let skippable = [0x50, 0x2a, 0x4d, 0x18, 4, 0, 0, 0, 1, 2, 3, 4];
    let frames = tar
        .chunks(3000)
        .flat_map(|chunk| zstd::encode_all(chunk, 1).unwrap());
    for (name, layer) in [
        ("plain", tar.clone()),
        ("zstd", zstd::encode_all(&tar[..], 1).unwrap()),
        ("zstd-chunked", frames.chain(skippable).collect()),
        (
            "estargz",
            tar.chunks(3000).flat_map(gzip).chain(gzip(b"")).collect(),
        ),
    ] {
        assert_is_trainer(inspect(&registry.push(name, &Image::of(vec![layer]))));
    }

    let mut manifest = registry.push_blobs("docker", &trainer());
    manifest["mediaType"] = "application/vnd.docker.distribution.manifest.v2+json".into();
    manifest["config"]["mediaType"] = "application/vnd.docker.container.image.v1+json".into();
    manifest["layers"][0]["mediaType"] = "application/vnd.docker.image.rootfs.diff.tar.gzip".into();
    let docker = registry.push_manifest("docker", &manifest);
    assert_is_trainer(inspect(&docker));
    assert_is_trainer(inspect(&format!(
        "{docker}:moved-away@{}",
        registry.digest_of(&docker)
    )));
}

#[test]
fn an_index_gives_the_platform_that_is_asked_for_and_never_an_attestation() {
    let registry = Registry::start(Auth::Open);
    let of = |architecture: &str, layer| Image {
        architecture: architecture.to_owned(),
        ..Image::of(vec![layer])
    };
    let arm = of(
        "arm64",
        file("arm.fatbin", &std::fs::read(fixture(UP_TO_TURING)).unwrap()),
    );
    let name = registry.push_index("multi", &[of("unknown", b"{}".to_vec()), arm, trainer()]);
    assert_is_trainer(inspect(&name));
    let on =
        |platform| Plugin::default().run(&["inspect", &name, "--platform", platform, "-o", "json"]);
    assert_eq!(paths(&on("linux/arm64").exits(0).json()), ["/arm.fatbin"]);
    assert_says(
        on("linux/ppc64le").exits(2).stderr,
        &["no image for linux/ppc64le", "amd64"],
    );
}

#[test]
fn layouts_and_both_forms_of_docker_save_are_read() {
    let (dir, image) = (Rootfs::default(), trainer());
    let saved = |form: &str, name: &str, content: &Rootfs| {
        format!(
            "{form}:{}",
            dir.file(name, content.tar()).path(name).display()
        )
    };
    let new = Rootfs::default();
    assert_is_trainer(inspect(&image.write_layout(new.root())));
    assert_is_trainer(inspect(&saved("oci-archive", "oci.tar", &new)));
    let blob = |content: &[u8]| format!("blobs/sha256/{}", Digest::sha256(content).hex());
    let listing = |config: String, layer: String| {
        json!([{ "Config": config, "RepoTags": ["trainer:v1"], "Layers": [layer] }]).to_string()
    };
    new.file(
        "manifest.json",
        listing(blob(&image.config_blob()), blob(&image.layers[0])),
    );
    assert_is_trainer(inspect(&saved("docker-archive", "new.tar", &new)));

    let (old, config) = (
        Rootfs::default(),
        format!("{}.json", Digest::sha256(&image.config_blob()).hex()),
    );
    old.file(&config, image.config_blob())
        .file("0123/layer.tar", Rootfs::trainer(VOLTA_TO_HOPPER).tar());
    old.link("4567/layer.tar", "../0123/layer.tar").file(
        "manifest.json",
        listing(config, "4567/layer.tar".to_owned()),
    );
    assert_is_trainer(inspect(&format!(
        "{}:trainer:v1",
        saved("docker-archive", "old.tar", &old)
    )));

    let registry = Registry::start(Auth::Open);
    let mut pull = Command::new(tool("cluster/bin/crane"));
    run(pull
        .env_clear()
        .arg("pull")
        .arg(registry.push("trainer", &image))
        .arg(dir.path("crane.tar")))
    .success();
    assert_is_trainer(inspect(&format!(
        "docker-archive:{}",
        dir.path("crane.tar").display()
    )));
}

#[test]
fn whiteouts_and_links_apply_across_layers() {
    let library = library();
    let base = [
        "a/gone.so",
        "b/hidden.so",
        "c/replaced.so",
        "d/original.so",
        "usr/lib/kept.so",
    ]
    .map(|path| file(path, &library));
    let top = [
        file("a/.wh.gone.so", b""),
        file("b/new.so", &library),
        file("b/.wh..wh..opq", b""),
        file("c/replaced.so", b"text"),
        entry(Link, "e/hard.so", b"d/original.so"),
        entry(Symlink, "lib", b"usr/lib"),
    ];
    let last = [file(".wh.d", b""), file("lib/through-link.so", &library)];
    let dir = Rootfs::default();
    let report = inspect(
        &Image::of(vec![base.concat(), top.concat(), last.concat()]).write_layout(dir.root()),
    )
    .exits(0)
    .json();
    assert_eq!(
        paths(&report),
        [
            "/b/new.so",
            "/e/hard.so",
            "/usr/lib/kept.so",
            "/usr/lib/through-link.so"
        ]
    );
}

#[test]
fn a_report_holds_no_variable_that_could_be_a_credential() {
    let (dir, config) = (
        Rootfs::default(),
        json!({ "Env": ["API_TOKEN=hunter2", "LD_LIBRARY_PATH=/opt/lib"] }),
    );
    let report = inspect(
        &Image {
            config,
            ..trainer()
        }
        .write_layout(dir.root()),
    )
    .exits(0)
    .json();
    assert_eq!(
        report["config"]["env"],
        json!({ "LD_LIBRARY_PATH": "/opt/lib" })
    );
}

fn with_zstd_window(window_log: u32, tar: &[u8]) -> Vec<u8> {
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.window_log(window_log).unwrap();
    std::io::copy(&mut &*tar, &mut encoder).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_zstd_window_is_read_up_to_the_limit_which_the_error_names() {
    let tar = Rootfs::trainer(VOLTA_TO_HOPPER).tar();
    let dir = Rootfs::default();
    let of = |layer| inspect(&Image::of(vec![layer]).write_layout(dir.root()));
    let skippable = vec![0x50, 0x2a, 0x4d, 0x18, 1, 0, 0, 0, 9];
    assert_is_trainer(of(with_zstd_window(27, &tar)));
    assert_is_trainer(of([skippable, with_zstd_window(27, &tar)].concat()));
    let widening = |log| {
        [
            with_zstd_window(20, &tar[..100]),
            with_zstd_window(log, &tar[100..]),
        ]
    };
    assert_is_trainer(of(widening(25).concat()));
    for (layer, limit) in [
        (with_zstd_window(28, &tar), "limit of 128 MiB"),
        (with_zstd_window(30, &tar), "limit of 128 MiB"),
        (widening(26).concat(), "limit of 32 MiB"),
    ] {
        assert_says(of(layer).exits(2).stderr, &["zstd window", limit]);
    }
}

#[test]
fn another_compression_is_named_and_no_error_quotes_the_bytes() {
    let dir = Rootfs::default();
    for (start, reason) in [
        (&b"\xfd7zXZ\0"[..], "compressed with xz"),
        (b"BZh91AY&SY", "compressed with bzip2"),
        (b"\x04\x22\x4d\x18", "wrong checksum"),
    ] {
        let layer = [start, &b"junk\xff\x01".repeat(200)].concat();
        dir.file("image", &layer);
        let saved = format!("oci-archive:{}", dir.path("image").display());
        for source in [Image::of(vec![layer]).write_layout(dir.root()), saved] {
            let error = inspect(&source).exits(2).stderr;
            assert_says(&error, &[reason]);
            assert!(error.is_ascii() && !error.contains("junk"), "{error}");
        }
    }
}

#[test]
fn a_configuration_on_disk_that_is_too_large_is_said_to_be() {
    let dir = Rootfs::default();
    let image = Image {
        config: json!({ "Cmd": ["a".repeat(9 << 20)] }),
        ..trainer()
    };
    let error = inspect(&image.write_layout(dir.root())).exits(2).stderr;
    assert_says(
        error,
        &["limit of 8388608 bytes in a manifest or configuration"],
    );
}
