//! The plugin in a shell: completion, help, closed pipes, and text that a terminal would act on.

use crate::pipeline::{Pipeline, job_as_json};
use cudafit_tests::{
    assert_says, binary,
    cluster::VOLTA_TO_HOPPER,
    plugin::Plugin,
    process::run,
    rootfs::{Rootfs, kernels},
    tool,
};
use serde_json::json;
use std::process::Command;

#[test]
fn it_completes_through_kubectl_has_examples_and_is_quiet_on_a_closed_pipe() {
    let (plugin, bin) = (Plugin::default(), Rootfs::default());
    for name in ["kubectl-cudafit", "kubectl_complete-cudafit"] {
        bin.link(name, binary("kubectl-cudafit").to_str().unwrap());
    }
    let complete = |words: &[&str]| {
        let mut kubectl = Command::new(tool("cluster/bin/kubectl"));
        run(kubectl
            .env_clear()
            .env("PATH", bin.root())
            .args(["__complete", "cudafit"])
            .args(words))
        .success()
    };
    assert_eq!(complete(&["wh"]), "what-if\n:4\n");
    assert_eq!(complete(&["what-if", "--dri"]), "--driver\n:4\n");
    assert_eq!(complete(&["matrix", "-o", "h"]), "html\n:4\n");
    assert_says(plugin.run(&["completion", "zsh"]).success(), &["what-if"]);
    for command in complete(&[""])
        .lines()
        .filter(|word| !matches!(*word, "help" | ":4"))
    {
        assert_says(plugin.run(&[command, "--help"]).success(), &["Examples:"]);
    }

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = plugin
        .command(&["completion", "bash"])
        .stdout(writer)
        .output()
        .unwrap();
    assert!(
        output.status.success() && output.stderr.is_empty(),
        "{output:?}"
    );
}

#[test]
fn no_format_prints_an_active_character_from_an_image_or_a_manifest() {
    const ACTIVE: &str = "\u{202e}\u{61c}\u{2028}\u{2066}\u{9b}\u{7}";
    let pipeline = Pipeline::new();
    let root = Rootfs::default();
    let program = format!("app/{ACTIVE}marked");
    root.program(&program, &kernels(VOLTA_TO_HOPPER), "");
    let image = pipeline.registry.push("marked", &root.image());
    let mut job = job_as_json();
    job["metadata"]["name"] = format!("{ACTIVE}job").into();
    let container = &mut job["spec"]["template"]["spec"]["containers"][0];
    container["image"] = image.as_str().into();
    container["command"] = json!([format!("/{program}")]);
    pipeline.plugin.write("job.json", job.to_string());

    let usual = ["text", "wide", "json", "yaml"];
    for (arguments, formats) in [
        (&["inspect", &image][..], &usual[..]),
        (&["check", &image, "--fleet=fleet", "--why"], &usual),
        (
            &["check", "-f", "job.json", "--fleet=fleet"],
            &["sarif", "markdown"],
        ),
        (
            &["check", "-f", "job.json", "--fleet=fleet", "--why"],
            &usual,
        ),
        (
            &["matrix", &image, "--fleet=fleet"],
            &["json", "yaml", "html"],
        ),
    ] {
        for format in formats {
            let mut command = pipeline.plugin.command(arguments);
            let output = run(command
                .args(["-o", format])
                .current_dir(pipeline.plugin.home.path()));
            assert_says(&output.stdout, &["marked", "202e"]);
            let printed = output.stdout + &output.stderr;
            assert!(
                !printed.contains(|c| ACTIVE.contains(c)),
                "{arguments:?} -o {format}"
            );
        }
    }
}
