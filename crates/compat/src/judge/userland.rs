//! Which `libcuda` a container gets: the node's, a forward-compatibility one, or a stub.

use super::{
    driver::Driver,
    files::{Files, Id},
    loader::{Loader, Object, Via},
    root::Root,
};
use crate::{Code, DriverVersion, Finding, Gpu, RuntimeMode, Severity};
use cudafit_facts::{self as facts, CompatNote, libraries, path};
use cudafit_text as text;

const SONAME: &str = "libcuda.so.1";

/// Where the NVIDIA container runtime looks for a driver to put first.
const COMPAT_DIR: &str = "/usr/local/cuda/compat";

/// In CDI mode the node's libraries are listed in this part of `ld.so.conf`, so only earlier parts are sure to win.
/// In legacy mode they are given on ldconfig's command line, ahead of all parts.
const RUNTIME_CONF: &str = "00-nvcr";

/// Real drivers have tens of megabytes, and link stubs under a hundred kilobytes.
const MAX_STUB_SIZE: u64 = 1 << 20;

#[derive(Debug, Clone)]
struct Libcuda {
    path: String,
    version: Option<DriverVersion>,
    note: Option<CompatNote>,
    is_stub: bool,
}

/// A copy that the image itself puts ahead of the node's.
#[derive(Debug)]
struct Forced {
    library: Libcuda,
    via: Via,
    /// Whether the node's may come first after all.
    is_unsure: bool,
}

#[derive(Debug)]
pub(super) struct Userland {
    forced: Option<Forced>,
    /// The one in [`COMPAT_DIR`].
    offered: Option<Libcuda>,
    /// Copies that a start script could put first.
    dormant: Vec<Libcuda>,
    doubt: Option<String>,
}

pub(super) enum Choice {
    Host,
    /// With the warning to give if the image could not do without it.
    Compat(Driver, Finding),
    Broken(Finding),
}

fn libcuda(files: &Files, id: Id) -> Libcuda {
    let binary = files.get(id);
    let version = facts::driver_version_in(binary.file_name());
    let is_stub = binary.size < MAX_STUB_SIZE && version.is_none() && binary.compat.is_none();
    Libcuda {
        path: binary.path.clone(),
        version,
        note: binary.compat.clone(),
        is_stub,
    }
}

impl Userland {
    pub(super) fn new(loader: &Loader, roots: &[Root]) -> Self {
        let (files, launch) = (loader.files, loader.launch);
        // The runtime mounts the node's driver into these, over or beside what the image has there.
        let node_dirs = [
            loader.system_dirs(),
            vec![
                "/usr/local/nvidia/lib".to_owned(),
                "/usr/local/nvidia/lib64".to_owned(),
            ],
        ]
        .concat();
        let is_own = |object: &Object| {
            let in_node_dir = node_dirs
                .iter()
                .any(|dir| dir == path::parent(&files.get(object.id).path));
            !in_node_dir && !matches!(object.via, Some(Via::Cache | Via::Default))
        };
        let mut entries: Vec<Option<Id>> = roots
            .iter()
            .filter(|root| root.standing.counts())
            .map(|root| Some(root.main.as_ref()?.0))
            .collect();
        if entries.is_empty() {
            entries.push(None);
        }
        let found: Vec<Option<Object>> = entries
            .into_iter()
            .map(|entry| loader.open(entry, SONAME).filter(is_own))
            .collect();
        let library_path: Vec<&str> = launch
            .env
            .get("LD_LIBRARY_PATH")
            .into_iter()
            .flat_map(|list| list.split([':', ';']))
            .collect();

        let forced = found.iter().flatten().next().and_then(|object| {
            let via = object.via.clone()?;
            let holds_it = |dir: &&&str| files.at(&format!("{dir}/{SONAME}")) == Some(object.id);
            let mut earlier = library_path.iter().take_while(|dir| !holds_it(dir));
            let node_first = !matches!(via, Via::Preload | Via::Rpath)
                && earlier.any(|dir| node_dirs.contains(&path::clean(dir)));
            let late_conf = matches!(&via, Via::Conf(file) if path::name(file) >= RUNTIME_CONF);
            let roots_differ = found
                .iter()
                .any(|other| other.as_ref().map(|other| other.id) != Some(object.id));
            let library = libcuda(files, object.id);
            let is_unsure = node_first
                || late_conf
                || roots_differ
                || launch.is_mounted(&library.path)
                || launch.doubts.library_path.is_some();
            Some(Forced {
                library,
                via,
                is_unsure,
            })
        });

        let drivers = files
            .all()
            .filter(|(_, binary)| libraries::is_driver(binary.file_name()))
            .map(|(id, _)| libcuda(files, id));
        let drivers: Vec<Libcuda> = drivers
            .filter(|library| library.version.is_some())
            .collect();
        let compat_dir = files
            .resolve(COMPAT_DIR)
            .filter(|dir| !launch.is_mounted(dir));
        let in_compat_dir: Vec<&Libcuda> = drivers
            .iter()
            .filter(|library| Some(path::parent(&library.path)) == compat_dir.as_deref())
            .collect();
        // NGC images list a directory that their start-up code links to the driver when it is needed.
        let awaits_link = library_path.iter().any(|dir| dir.contains("compat"));
        Self {
            offered: if let [only] = in_compat_dir[..] {
                Some(only.clone())
            } else {
                None
            },
            dormant: if forced.is_none() && (awaits_link || launch.doubts.library_path.is_some()) {
                drivers
            } else {
                Vec::new()
            },
            doubt: launch
                .doubts
                .unused
                .clone()
                .or_else(|| launch.doubts.library_path.clone()),
            forced,
        }
    }

    /// Every driver that the container may end up with.
    pub(super) fn choices(&self, mode: RuntimeMode, gpu: &Gpu, host: DriverVersion) -> Vec<Choice> {
        let mut choices = Vec::new();
        let offered = self
            .offered
            .as_ref()
            .filter(|library| library.is_put_first(mode, host));
        let forced = self.forced.as_ref().filter(|forced| {
            !matches!(forced.via, Via::Conf(_)) || (mode == RuntimeMode::Cdi && offered.is_none())
        });
        if let Some(forced) = forced {
            choices.push(forced.library.on(gpu, host, forced.via.describe()));
        }
        if forced.is_none_or(|forced| forced.is_unsure) {
            choices.push(offered.map_or(Choice::Host, |library| {
                library.on(gpu, host, "the NVIDIA container runtime")
            }));
        }
        let helpful = self
            .dormant
            .iter()
            .map(|library| library.on(gpu, host, "its start-up code"));
        choices.extend(helpful.filter(|choice| matches!(choice, Choice::Compat(..))));
        let doubted = |choice| match choice {
            Choice::Broken(finding) => Choice::Broken(finding.doubted(self.doubt.as_deref())),
            other => other,
        };
        choices.into_iter().map(doubted).collect()
    }
}

impl Libcuda {
    fn is_put_first(&self, mode: RuntimeMode, host: DriverVersion) -> bool {
        let Some(version) = self.version else {
            return false;
        };
        match (&self.note, mode) {
            (Some(note), RuntimeMode::Cdi) => {
                note.host_branches.contains(&host.branch()) && version.compare(host).is_gt()
            }
            _ => version.branch() > host.branch(),
        }
    }

    fn on(&self, gpu: &Gpu, host: DriverVersion, chooser: &str) -> Choice {
        let dir = path::parent(&self.path);
        let finding = |code, severity, message: String, remedy: &str| {
            Finding::new(code, severity, &message, remedy).about("", &self.path)
        };
        if self.is_stub {
            let message =
                format!("{chooser} puts the link stub of libcuda ahead of the node's driver");
            let remedy = format!("Take {dir} off the library path; stubs are for building only");
            return Choice::Broken(
                finding(Code::StubDriver, Severity::Error, message, &remedy)
                    .seen_as("CUDA driver is a stub library"),
            );
        }
        let Some(version) = self.version else {
            // A driver of unknown version: nothing can be held against it.
            let message = format!(
                "it runs only if the image's own libcuda, which {chooser} puts first, works with driver {host}"
            );
            return Choice::Compat(
                Driver::ideal(),
                finding(
                    Code::ForwardCompat,
                    Severity::Warning,
                    message,
                    "Upgrade the node's driver",
                ),
            );
        };
        let conflict = |problem: String, symptom: &str| {
            let message = format!(
                "{chooser} puts the image's libcuda {version} ahead of the node's driver {host}, {problem}"
            );
            let remedy = format!(
                "Remove {dir} from the image or its library path, or use a node with driver {version}"
            );
            let same_branch =
                (version.branch() == host.branch()).then_some("both are of one branch");
            Choice::Broken(
                finding(Code::CompatConflict, Severity::Error, message, &remedy)
                    .seen_as(symptom)
                    .doubted(same_branch),
            )
        };
        const MISMATCH: &str =
            "system has unsupported display driver / cuda driver combination (803)";
        let unlisted = self
            .note
            .as_ref()
            .filter(|note| !note.host_branches.contains(&host.branch()));
        match (version.compare(host), unlisted) {
            (std::cmp::Ordering::Equal, _) => Choice::Host,
            (std::cmp::Ordering::Less, _) => conflict("which is newer".to_owned(), MISMATCH),
            _ if gpu.is_consumer() => conflict(
                format!("but {gpu} does not support forward compatibility"),
                "forward compatibility was attempted on non supported HW (804)",
            ),
            (_, Some(note)) => conflict(
                format!(
                    "but it works only with branches {}",
                    text::list(&note.host_branches)
                ),
                MISMATCH,
            ),
            (_, None) => {
                let message = format!(
                    "driver {host} is too old for it, so it runs only through the image's forward-compatibility driver {version}"
                );
                let remedy = format!(
                    "Upgrade to driver {} or newer; forward compatibility needs a data-centre GPU",
                    version.branch()
                );
                let driver = Driver::listed(version, self.note.as_ref().and_then(|note| note.cuda));
                Choice::Compat(
                    driver,
                    finding(Code::ForwardCompat, Severity::Warning, message, &remedy),
                )
            }
        }
    }
}
