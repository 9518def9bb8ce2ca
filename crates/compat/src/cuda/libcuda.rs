//! Which `libcuda` a container may get: the node's, a forward-compatibility one, or a stub.

use super::compat::{Chooser, Libcuda, LoadedDriver};
use crate::{
    DriverVersion, Gpu, RuntimeMode,
    doubt::Doubt,
    index::FileId,
    load::{Loader, Object, Root, Via},
};
use cudafit_facts::{libraries, path};

const SONAME: &str = "libcuda.so.1";

/// Where the NVIDIA container runtime looks for a driver to put first.
const COMPAT_DIR: &str = "/usr/local/cuda/compat";

/// Besides the system's directories, the node's driver may be mounted into these.
const DRIVER_MOUNTS: [&str; 2] = ["/usr/local/nvidia/lib", "/usr/local/nvidia/lib64"];

/// In CDI mode the node's libraries are listed in this part of `ld.so.conf`, so only earlier parts are sure to win.
/// In legacy mode they are given on ldconfig's command line, ahead of all parts.
const RUNTIME_CONF: &str = "00-nvcr";

/// A copy that the image itself puts ahead of the node's.
#[derive(Debug)]
struct Forced {
    library: Libcuda,
    via: Via,
    /// Whether the node's may come first after all.
    is_unsure: bool,
}

/// The image's own copies that could be loaded.
#[derive(Debug)]
pub(crate) struct Libcudas {
    forced: Option<Forced>,
    /// The one in [`COMPAT_DIR`].
    offered: Option<Libcuda>,
    /// Copies that a start script could put first.
    dormant: Vec<Libcuda>,
    doubts: Vec<Doubt>,
}

impl Libcudas {
    pub(crate) fn new(loader: &Loader, roots: &[Root]) -> Self {
        let doubts = &loader.start.doubts;
        let (mut forced, cut_short) = loader.watching(|| Forced::find(loader, roots));
        if let Some(forced) = &mut forced {
            forced.is_unsure |= cut_short.is_some();
        }
        let drivers = real_drivers(loader);
        // NGC images list a directory that their start-up code links to the driver when it is needed.
        let awaits_link = library_path(loader)
            .iter()
            .any(|dir| dir.contains("compat"));
        let may_load_otherwise = cut_short.is_some() || !doubts.library_path.is_empty();
        let may_be_woken = forced.is_none() && (awaits_link || may_load_otherwise);
        Self {
            forced,
            offered: offered(loader, &drivers),
            dormant: if may_be_woken { drivers } else { Vec::new() },
            doubts: [
                &doubts.cuda_unused[..],
                &doubts.library_path[..],
                cut_short.as_slice(),
            ]
            .concat(),
        }
    }

    /// Every driver that the container may end up with.
    pub(crate) fn alternatives(
        &self,
        mode: RuntimeMode,
        gpu: &Gpu,
        host: DriverVersion,
    ) -> Vec<LoadedDriver> {
        let offered = self
            .offered
            .as_ref()
            .filter(|it| it.is_preferred(mode, host));
        let conf_can_win = mode == RuntimeMode::Cdi && offered.is_none();
        let forced = self.forced.as_ref();
        let forced = forced.filter(|it| conf_can_win || !matches!(it.via, Via::Conf(_)));

        let mut drivers = Vec::new();
        if let Some(Forced { library, via, .. }) = forced {
            drivers.push(library.load(Chooser::Loader(via.clone()), gpu, host));
        }
        if forced.is_none_or(|forced| forced.is_unsure) {
            drivers.push(match offered {
                Some(library) => library.load(Chooser::ContainerRuntime, gpu, host),
                None => LoadedDriver::Host,
            });
        }
        // Start-up code switches to a copy only where that helps.
        for library in &self.dormant {
            let driver = library.load(Chooser::StartupCode, gpu, host);
            if matches!(driver, LoadedDriver::Compat(..)) {
                drivers.push(driver);
            }
        }
        for driver in &mut drivers {
            if let LoadedDriver::Broken(issue)
            | LoadedDriver::Barred(_, issue)
            | LoadedDriver::Compat(_, issue) = driver
            {
                issue.doubts.extend_from_slice(&self.doubts);
            }
        }
        drivers
    }
}

impl Forced {
    fn find(loader: &Loader, roots: &[Root]) -> Option<Self> {
        let node_dirs = node_dirs(loader);
        let mut opened = Vec::new();
        for entry in entries(roots) {
            let object = loader.open(entry, SONAME);
            opened.push(object.filter(|it| is_ahead_of_node(it, loader, &node_dirs)));
        }
        let first = opened.iter().flatten().next()?;
        let via = first.via.clone()?;
        let library = Libcuda::new(loader.files.get(first.file));

        let mut files = opened.iter().map(|it| it.as_ref().map(|it| it.file));
        let roots_differ = files.any(|file| file != Some(first.file));
        let is_in_late_conf = matches!(&via, Via::Conf(file) if path::name(file) >= RUNTIME_CONF);
        let follows_node_dir = !matches!(via, Via::Preload | Via::Rpath)
            && is_node_dir_listed_before(first.file, loader, &node_dirs);
        let is_unsure = roots_differ
            || is_in_late_conf
            || follows_node_dir
            || loader.start.is_mounted(library.path())
            || !loader.start.doubts.library_path.is_empty();
        Some(Self {
            library,
            via,
            is_unsure,
        })
    }
}

/// The files from which the driver may be opened. `None` is a program that is not known.
fn entries(roots: &[Root]) -> Vec<Option<FileId>> {
    let meant = roots.iter().filter(|root| root.evidence.may_be_meant());
    let mut entries: Vec<_> = meant.map(|root| Some(root.main.as_ref()?.id)).collect();
    if entries.is_empty() {
        entries.push(None);
    }
    entries
}

/// The runtime mounts the node's driver into these, over or beside what the image has there.
fn node_dirs(loader: &Loader) -> Vec<String> {
    let mut dirs = loader.system_dirs();
    dirs.extend(DRIVER_MOUNTS.map(str::to_owned));
    dirs
}

fn library_path<'a>(loader: &Loader<'a>) -> Vec<&'a str> {
    loader.start.env.list("LD_LIBRARY_PATH", &[':', ';'])
}

fn is_ahead_of_node(object: &Object, loader: &Loader, node_dirs: &[String]) -> bool {
    let dir = path::parent(&loader.files.get(object.file).path);
    let is_in_node_dir = node_dirs.iter().any(|it| it == dir);
    !is_in_node_dir && !matches!(object.via, Some(Via::Cache | Via::Default))
}

fn is_node_dir_listed_before(copy: FileId, loader: &Loader, node_dirs: &[String]) -> bool {
    library_path(loader)
        .into_iter()
        .take_while(|dir| loader.files.at(&format!("{dir}/{SONAME}")) != Some(copy))
        .any(|dir| node_dirs.contains(&path::clean(dir)))
}

/// The copies whose names give their version, which a stub's does not.
fn real_drivers(loader: &Loader) -> Vec<Libcuda> {
    let binaries = loader.files.report.binaries.iter();
    binaries
        .filter(|binary| libraries::is_driver(binary.file_name()))
        .map(Libcuda::new)
        .filter(|library| library.version.is_some())
        .collect()
}

/// The runtime takes none if it finds several.
fn offered(loader: &Loader, drivers: &[Libcuda]) -> Option<Libcuda> {
    let dir = loader.files.resolve(COMPAT_DIR)?;
    if loader.start.is_mounted(&dir) {
        return None;
    }
    let mut in_dir = drivers.iter().filter(|it| path::parent(it.path()) == dir);
    match (in_dir.next(), in_dir.next()) {
        (Some(only), None) => Some(only.clone()),
        _ => None,
    }
}
