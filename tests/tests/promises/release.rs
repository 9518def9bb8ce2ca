//! One release's directory: what it was `given`, what it `stored`, and what it was `recorded` to do.

use crate::record::Record;
use cudafit_cluster::yaml;
use cudafit_tests::checkout;
use serde_json::Value;
use std::{
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

/// Names the release whose programs are being run, so that its missing files are written.
const RECORD: &str = "RECORD_RELEASE";

/// How long controllers may take to do what they did for the release.
const PATIENCE: Duration = Duration::from_secs(60);

/// While recording, what has not changed for this long counts as settled.
const QUIET: Duration = Duration::from_secs(10);

pub(crate) struct Release {
    pub(crate) name: String,
    pub(crate) dir: PathBuf,
}

impl Release {
    pub(crate) fn all() -> Vec<Self> {
        let mut releases = Vec::new();
        for dir in entries(checkout("tests/fixtures/releases")) {
            let name = dir.file_name().unwrap().to_str().unwrap().to_owned();
            releases.push(Self { name, dir });
        }
        releases
    }

    pub(crate) fn files(&self, dir: &str) -> Vec<PathBuf> {
        entries(self.dir.join(dir))
    }

    pub(crate) fn text(&self, file: &str) -> String {
        fs::read_to_string(self.dir.join(file))
            .unwrap_or_else(|error| panic!("cannot read {}/{file}: {error}", self.name))
    }

    pub(crate) fn json(&self, file: &str) -> Value {
        serde_json::from_str(&self.text(file)).unwrap()
    }

    pub(crate) fn documents(&self, file: &str) -> Vec<Value> {
        documents(&self.text(file))
    }

    /// Whether this run is to write the file. One that exists is never written again.
    pub(crate) fn is_recording(&self, file: &str) -> bool {
        std::env::var(RECORD).is_ok_and(|name| name == self.name) && !self.dir.join(file).exists()
    }

    pub(crate) fn write(&self, file: &str, content: impl ToString) {
        let path = self.dir.join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content.to_string()).unwrap();
    }

    /// Asserts that every fact in `recorded/NAME.txt` is among today's.
    #[track_caller]
    pub(crate) fn assert_kept(&self, name: &str, today: Record) {
        let file = file_of(name);
        if self.is_recording(&file) {
            self.write(&file, &today);
        }
        let lost = self.recorded(name).without(&today);
        assert!(
            lost.is_empty(),
            "These facts of {}/{file} no longer hold:\n{lost}\nThese are new there:\n{}",
            self.name,
            today.without(&self.recorded(name)).under_headings_of(&lost)
        );
    }

    /// The same, for what controllers take some time to bring about.
    #[track_caller]
    pub(crate) fn assert_kept_soon(&self, name: &str, observe: impl Fn() -> Record) {
        if self.is_recording(&file_of(name)) {
            self.write(&file_of(name), settled(&observe));
        }
        let recorded = self.recorded(name);
        let deadline = Instant::now() + PATIENCE;
        let mut today = observe();
        while !recorded.without(&today).is_empty() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(500));
            today = observe();
        }
        self.assert_kept(name, today);
    }

    fn recorded(&self, name: &str) -> Record {
        let record = Record::parse(&self.text(&file_of(name)));
        assert!(!record.is_empty(), "{} recorded no {name}", self.name);
        record
    }
}

fn file_of(name: &str) -> String {
    format!("recorded/{name}.txt")
}

fn settled(observe: &impl Fn() -> Record) -> Record {
    let mut before = observe();
    cudafit_tests::eventually("the cluster to settle", || {
        std::thread::sleep(QUIET);
        let earlier = std::mem::replace(&mut before, observe());
        (earlier == before).then_some(earlier)
    })
}

/// Sorted, and never none: a loop over them must test something.
fn entries(dir: PathBuf) -> Vec<PathBuf> {
    let listing = fs::read_dir(&dir).unwrap_or_else(|error| panic!("{}: {error}", dir.display()));
    let mut paths: Vec<PathBuf> = listing.map(|entry| entry.unwrap().path()).collect();
    assert!(!paths.is_empty(), "{} is empty", dir.display());
    paths.sort();
    paths
}

/// Those of YAML or JSON text, and never none.
pub(crate) fn documents(text: &str) -> Vec<Value> {
    let numbered = yaml::objects(text.as_bytes()).unwrap();
    assert!(!numbered.is_empty(), "there is no document in {text:?}");
    numbered.into_iter().map(|(_, document)| document).collect()
}
