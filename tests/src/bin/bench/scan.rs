//! A scan against decompression alone, and against unpacking.

use crate::{
    cost::{self, Cost},
    median,
    reference::{self, LAYER},
    seconds,
};
use cudafit_tests::{
    checkout,
    plugin::Plugin,
    process::run as execute,
    proxy::{Action, Proxy},
    registry::{Auth, Registry},
    rootfs::Rootfs,
    tool,
};
use serde_json::json;
use std::{
    io::{self, BufRead, BufWriter, Write},
    net::TcpListener,
    process::Command,
};

const ROUNDS: usize = 3;

fn inspect(plugin: &Plugin, source: &str, flags: &[&str]) -> Cost {
    cost::inspect(plugin, source, flags, "torch 2.5.1")
}

fn shell(script: &str) -> f64 {
    let mut sh = Command::new("sh");
    sh.env("IGZIP", tool("igzip/bin/igzip"))
        .env("CUOBJDUMP", tool("cuobjdump/bin/cuobjdump"));
    sh.env("LAYER", reference::blob(&reference::one_layer()["digest"]))
        .current_dir(checkout("target/bench"));
    seconds(|| drop(execute(sh.args(["-ec", script])).success()))
}

pub(crate) fn run() {
    let (plugin, whole, parts) = (
        Plugin::default(),
        [reference::one_layer()],
        reference::several_layers(),
    );
    println!(
        "\nScanning torch 2.5.1: {:.2} GB in one gzip layer. Medians of {ROUNDS} rounds, taken in turn",
        whole[0]["size"].as_f64().unwrap() / 1e9
    );
    let registry = Registry::start(Auth::Open);
    let remote = reference::push(&registry);
    execute(&mut Command::new("sync")).success();
    let mut rounds: [Vec<Cost>; 4] = Default::default();
    for _ in 0..ROUNDS {
        rounds[0].push(Cost {
            seconds: shell(r#""$IGZIP" -dc <"$LAYER" >/dev/null"#),
            ..Cost::default()
        });
        rounds[1].push(inspect(
            &plugin,
            &reference::layout(&whole),
            &["--no-cache"],
        ));
        rounds[2].push(inspect(&plugin, &remote, &["--no-cache"]));
        rounds[3].push(inspect(
            &plugin,
            &reference::layout(&parts),
            &["--no-cache"],
        ));
    }
    drop(registry);
    let igzip = median(rounds[0].iter().map(|cost| cost.seconds).collect());
    let show = |name: &str, costs: &[Cost]| {
        let (seconds, peak) = (
            median(costs.iter().map(|it| it.seconds).collect()),
            costs.iter().map(|it| it.peak_mib).fold(0.0, f64::max),
        );
        let written = costs.iter().map(|cost| cost.written >> 10).max().unwrap();
        let more = if peak > 0.0 {
            format!("{peak:5.0} MiB, {written} KiB written")
        } else {
            String::new()
        };
        println!(
            "  {name:32} {seconds:8.3} s {:7.3} x igzip {more}",
            seconds / igzip
        );
    };
    for (name, costs) in [
        "igzip -dc",
        "inspect, from a layout",
        "inspect, from a registry",
        "inspect, in 7 layers",
    ]
    .iter()
    .zip(&rounds)
    {
        show(name, costs);
    }

    inspect(&plugin, &reference::layout(&whole), &[]);
    let small = reference::store(
        LAYER,
        &Rootfs::default().file("app/train.py", "import torch").tar(),
    );
    let derived = reference::layout(&[whole[0].clone(), small]);
    show(
        "a small layer on a known base",
        &[inspect(&plugin, &derived, &[])],
    );
    show(
        "a repeat",
        &[(); ROUNDS].map(|()| inspect(&plugin, &derived, &[])),
    );
    let unpack = r#"rm -rf unpacked; mkdir unpacked; "$IGZIP" -dc <"$LAYER" | tar -x -C unpacked
        find unpacked -type f -name '*.so*' -print0 | xargs -0 -n 1 -P 2 "$CUOBJDUMP" -all -lelf -lptx >/dev/null 2>&1 || true"#;
    show(
        "unpack, then cuobjdump",
        &[Cost {
            seconds: shell(unpack),
            ..Cost::default()
        }],
    );
    shell("rm -rf unpacked");
    let (cost, bytes) = ten_times(&plugin);
    show(
        &format!("one plain layer of {:.0} GB", bytes as f64 / 1e9),
        &[cost],
    );
}

struct Hashing(ring::digest::Context, u64);

impl Write for Hashing {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        self.1 += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Ten copies under ten prefixes, generated twice: for the digest, and as the answer to the download.
fn ten_times(plugin: &Plugin) -> (Cost, u64) {
    let copies: Vec<_> = (0..10)
        .map(|copy| {
            (
                format!("opt/{copy}").into(),
                reference::rootfs().join("usr"),
            )
        })
        .collect();
    let Hashing(hash, size) = reference::write_tar(
        Hashing(ring::digest::Context::new(&ring::digest::SHA256), 0),
        &copies,
    )
    .unwrap();
    let digest: String = hash
        .finish()
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let (manifest, config) = reference::documents(&[
        json!({ "mediaType": LAYER, "digest": format!("sha256:{digest}"), "size": size }),
    ]);

    let (registry, store) = (
        Proxy::start("nowhere"),
        TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let location = format!("http://{}/", store.local_addr().unwrap());
    registry.on(move |seen| match seen.path.contains(&digest) {
        true => Action::Answer(307, vec![("location", location.clone())], vec![]),
        false => Action::Answer(
            200,
            vec![],
            if seen.path.contains("/blobs/") {
                config.clone()
            } else {
                manifest.to_string().into()
            },
        ),
    });
    std::thread::spawn(move || {
        let (stream, _) = store.accept()?;
        io::BufReader::new(&stream)
            .lines()
            .find(|line| !line.as_ref().is_ok_and(|line| !line.is_empty()));
        let mut stream = BufWriter::with_capacity(1 << 20, stream);
        write!(stream, "HTTP/1.1 200 OK\r\ncontent-length: {size}\r\n\r\n")?;
        reference::write_tar(stream, &copies)?.flush()
    });
    (
        inspect(plugin, &format!("{}/torch", registry.host), &["--no-cache"]),
        size,
    )
}
