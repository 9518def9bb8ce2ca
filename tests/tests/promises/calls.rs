//! Runs a release's command lines, and looks at their exit statuses and the fields of their output.

use crate::{
    images,
    record::{Record, shape},
    release::{Release, documents},
};
use cudafit_tests::{
    binary,
    driver::Driver,
    process::{Output, run},
    registry::{Auth, Registry, docker_config},
};
use std::{fs, path::Path, process::Command};

#[test]
fn calls_with_no_cluster_keep_their_statuses_fields_and_codes() {
    for release in Release::all() {
        let registry = Registry::start(Auth::Open);
        let made = tempfile::tempdir().unwrap();
        let workloads = images::push_named_in(&release.text("given/workloads.yaml"), &registry);
        fs::write(made.path().join("workloads.yaml"), workloads).unwrap();
        let image = images::image_with("volta-to-hopper");
        image.write_layout(&made.path().join("layout"));
        archive(&made.path().join("layout"), &made.path().join("layout.tar"));
        let guarded = Registry::start(Auth::Basic);
        let private = guarded.push("private", &image);
        let password = docker_config(&guarded.host, "alice").to_string();
        fs::write(made.path().join("config.json"), password).unwrap();

        let calls = release.text("given/calls-offline.txt");
        images::push_named_in(&calls, &registry);
        let places = [
            ("$REGISTRY", registry.host.as_str()),
            ("$PRIVATE", private.as_str()),
            ("$MADE", made.path().to_str().unwrap()),
        ];
        release.assert_kept("calls-offline", observe(&release, &calls, &places));
    }
}

#[test]
fn the_probe_keeps_its_statuses_fields_states_and_features() {
    for release in Release::all() {
        let driver = Driver::build("");
        let features = driver.dir().join("features");
        let mut record = Record::default();
        for line in lines(&release.text("given/calls-probe.txt")) {
            let (state, arguments) = line.split_once("cudafit-node-probe").unwrap();
            driver.set(state);
            fs::write(&features, "").unwrap();
            let output = run(driver.probe(arguments).current_dir(driver.dir()));
            record.add_all(line, facts_of_output(line, &output));
            for feature in fs::read_to_string(&features).unwrap().lines() {
                record.add(line, format!("writes {feature}"));
            }
        }
        release.assert_kept("calls-probe", record);
    }
}

/// Runs each line in the release's directory, with the places filled in and an empty directory for `$OUT`.
pub(crate) fn observe(release: &Release, calls: &str, places: &[(&str, &str)]) -> Record {
    let mut record = Record::default();
    for line in lines(calls) {
        let home = tempfile::tempdir().unwrap();
        let out = tempfile::tempdir().unwrap();
        let mut words = Vec::new();
        for word in line.split_whitespace() {
            let mut word = word.replace("$OUT", out.path().to_str().unwrap());
            for (name, place) in places {
                word = word.replace(name, place);
            }
            words.push(word);
        }
        let output = run(command(&words, home.path()).current_dir(&release.dir));
        record.add_all(line, facts_of_output(line, &output));
        if fs::read_dir(out.path()).unwrap().next().is_some() {
            record.add(line, "writes to $OUT");
        }
    }
    record
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// As in a shell, variables may come before the program.
fn command(words: &[String], home: &Path) -> Command {
    let variables: Vec<_> = words
        .iter()
        .map_while(|word| word.split_once('='))
        .collect();
    let (program, arguments) = words[variables.len()..].split_first().unwrap();
    let mut command = Command::new(binary(program));
    command
        .env_clear()
        .env("HOME", home)
        .envs(variables)
        .args(arguments);
    command
}

fn facts_of_output(line: &str, output: &Output) -> Vec<String> {
    let mut facts = match output.status {
        Some(status) => vec![format!("exits with {status}")],
        None => vec!["is ended by a signal".to_owned()],
    };
    if output.stdout.is_empty() {
        return facts;
    }
    if line.contains("-o json") {
        facts.extend(shape(&output.json()));
    } else if line.contains("-o yaml") {
        facts.extend(shape(&documents(&output.stdout)[0]));
    }
    facts
}

fn archive(dir: &Path, file: &Path) {
    let mut archive = tar::Builder::new(fs::File::create(file).unwrap());
    archive.append_dir_all(".", dir).unwrap();
    archive.finish().unwrap();
}
