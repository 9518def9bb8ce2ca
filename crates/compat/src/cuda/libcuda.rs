//! Which `libcuda` a container may get: the node's, a forward-compatibility one, or a stub.

use super::{
    Driver,
    compat::{Chooser, Libcuda, LoadedDriver},
    forced::{DRIVER_MOUNTS, Forced},
    offers::{COMPAT_DIR, Offers},
};
use crate::{
    DriverVersion, Gpu, RuntimeMode,
    doubt::Doubt,
    load::{Cache, Loader, Root, Via},
    tables::gpus,
};
use cudafit_facts::{libraries, path, software::is_known};

/// Each is judged as a driver of its own. Real images have one or two.
const MAX_COPIES: usize = 8;

/// A node that does not tell its mode is judged in each.
const RUNTIME_MODES: usize = 3;

/// The image's own copies that could be loaded.
#[derive(Debug, Default)]
pub(crate) struct Libcudas {
    /// What the image puts first, where NVIDIA's hooks run and where they do not.
    forced: Option<Forced>,
    forced_without_hooks: Option<Forced>,
    offers: Offers,
    /// One in a system directory. The node's is mounted beside it, and ldconfig links the newer of the two.
    installed: Option<Libcuda>,
    /// The others, which start-up code could put first.
    dormant: Vec<Libcuda>,
    /// One of Jetson's. They tell no version, so any stands for all.
    for_jetson: Option<Libcuda>,
    /// Whether the start does something that may put a dormant one first, or the offered one.
    may_wake: bool,
    /// Whether the library path has a directory of the node's driver, which comes before the offered one.
    lists_system_dir: bool,
    /// Why a driver from outside the image may come first.
    supplied: Option<Doubt>,
    doubts: Vec<Doubt>,
}

impl Libcudas {
    pub(crate) fn new(loader: &Loader, roots: &[Root]) -> Self {
        let doubts = &loader.start.doubts;
        let find = |cache| Forced::find(loader, roots, cache);
        let (mut forced, cut_short) =
            loader.watching(|| [Cache::Rebuilt, Cache::AsShipped].map(find));
        for forced in forced.iter_mut().flatten() {
            forced.is_unsure |= cut_short.is_some();
        }
        let [forced, forced_without_hooks] = forced;
        let system_dirs = loader.system_dirs();
        let is_system_dir = |dir: &str| system_dirs.iter().any(|it| it == dir);
        let (mut installed, mut dormant): (Vec<Libcuda>, Vec<Libcuda>) = copies(loader)
            // A stub's name gives no version.
            .filter(|it| it.version.is_some())
            .partition(|it| is_system_dir(path::parent(it.path())));
        installed.sort_by_key(|it| it.version.map(DriverVersion::branch));
        let mut for_jetson = Vec::from_iter(copies(loader).filter(Libcuda::is_for_jetson));
        let offers = Offers::new(loader, &dormant, &for_jetson);
        dormant.truncate(if forced.is_none() { MAX_COPIES } else { 0 });
        let library_path = loader.library_path();
        // NGC images list a directory that their start-up code links to the driver when it is needed.
        let awaits_link = library_path.iter().any(|dir| dir.contains("compat"));
        let is_start_unread = !loader.start.disk.lists_software();
        Self {
            forced,
            forced_without_hooks,
            offers,
            for_jetson: for_jetson.pop(),
            installed: installed.pop(),
            may_wake: cut_short.is_some()
                || !doubts.library_path.is_empty()
                || (awaits_link && is_start_unread),
            lists_system_dir: library_path
                .iter()
                .any(|dir| is_system_dir(&path::clean(dir))),
            supplied: supplied(loader, dormant.is_empty()),
            dormant,
            doubts: [
                &doubts.cuda_unused[..],
                &doubts.library_path[..],
                cut_short.as_slice(),
            ]
            .concat(),
        }
    }

    /// How often at most the roots are judged for one GPU: under the node's driver, under each that may come to the
    /// rescue, and in each runtime mode under each of the image's that may load.
    pub(crate) fn most_drivers(&self) -> usize {
        let mut rescues = self.dormant.len();
        rescues += usize::from(self.for_jetson.is_some()) + usize::from(self.supplied.is_some());
        let is_any_forced = self.forced.is_some() || self.forced_without_hooks.is_some();
        let mut own = usize::from(is_any_forced);
        own += usize::from(!self.offers.is_empty()) + usize::from(self.installed.is_some());
        if self.may_wake {
            own += self.dormant.len();
        }
        1 + rescues + RUNTIME_MODES * own
    }

    /// Every driver that the container may end up with, and what that depends on.
    pub(crate) fn alternatives(
        &self,
        mode: RuntimeMode,
        gpu: &Gpu,
        host: DriverVersion,
    ) -> (Vec<LoadedDriver>, Doubt) {
        let offer = self.offers.taken(mode, gpu, host);
        let is_offer_sure = offer.as_ref().is_some_and(|it| it.is_sure);
        let forced = match mode {
            RuntimeMode::None => &self.forced_without_hooks,
            _ => &self.forced,
        };
        let conf_can_win = mode == RuntimeMode::Cdi && !is_offer_sure;
        let forced = forced
            .as_ref()
            .filter(|it| conf_can_win || !matches!(it.via, Via::Conf(_)));

        let mut drivers = Vec::new();
        if let Some(Forced { library, via, .. }) = forced {
            drivers.push(library.load(Chooser::Loader(via.clone()), gpu, host));
        }
        let may_be_unforced = forced.is_none_or(|forced| forced.is_unsure);
        // The runtime's own part of `ld.so.conf` comes before the image's.
        let offer_can_win =
            may_be_unforced || forced.is_some_and(|it| matches!(it.via, Via::Conf(_)));
        let mut doubt = Doubt::OtherLibcuda;
        if let Some(offer) = offer
            && offer_can_win
        {
            drivers.push(offer.library.load(Chooser::ContainerRuntime, gpu, host));
            if !offer.is_sure {
                doubt = Doubt::OtherContainerToolkit;
            }
        }
        if may_be_unforced && (!is_offer_sure || self.lists_system_dir) {
            drivers.push(self.in_system_dir(mode, gpu, host));
        }
        // Start-up code switches to a copy only where that helps.
        let wakeable = if self.may_wake {
            &self.dormant[..]
        } else {
            &[]
        };
        for library in wakeable {
            let driver = library.load(Chooser::StartupCode, gpu, host);
            if matches!(driver, LoadedDriver::Compat(..)) {
                drivers.push(driver);
            }
        }
        for issue in drivers.iter_mut().filter_map(LoadedDriver::issue_mut) {
            issue.doubts.extend_from_slice(&self.doubts);
        }
        (drivers, doubt)
    }

    fn in_system_dir(&self, mode: RuntimeMode, gpu: &Gpu, host: DriverVersion) -> LoadedDriver {
        let is_newer = |it: &&Libcuda| {
            it.version
                .is_some_and(|version| version.compare(host).is_gt())
        };
        match self.installed.as_ref().filter(is_newer) {
            Some(library) if mode != RuntimeMode::None => {
                let mut driver = library.load(Chooser::Ldconfig, gpu, host);
                if let Some(issue) = driver.issue_mut() {
                    issue.doubts.push(Doubt::DependsOnLdconfig);
                }
                driver
            }
            _ => LoadedDriver::Host,
        }
    }

    /// The newer drivers that may take the place of the node's in a way that cannot be seen, each with that doubt.
    pub(crate) fn possible_rescues(&self, gpu: &Gpu, host: DriverVersion) -> Vec<(Driver, Doubt)> {
        let mut rescues = Vec::new();
        // Whether the offered one is taken is up to the container runtime alone.
        for library in self.dormant.iter().filter(|it| !self.offers.is_usual(it)) {
            if let LoadedDriver::Compat(driver, _) = library.load(Chooser::StartupCode, gpu, host) {
                rescues.push((driver, Doubt::DormantDriver(library.path().into())));
            }
        }
        if let Some(library) = &self.for_jetson
            && gpus::is_jetson(gpu.capability)
        {
            rescues.push((
                Driver::UNLIMITED,
                Doubt::DormantDriver(library.path().into()),
            ));
        }
        if let Some(doubt) = &self.supplied
            && !gpu.is_consumer()
        {
            rescues.push((Driver::UNLIMITED, doubt.clone()));
        }
        rescues
    }
}

fn copies<'a>(loader: &'a Loader) -> impl Iterator<Item = Libcuda> + 'a {
    let binaries = loader.files.report.binaries.iter();
    binaries
        .filter(|binary| libraries::is_driver(binary.file_name()))
        .map(Libcuda::new)
}

/// A directory that the loader searches, and whose contents the image does not show.
fn supplied(loader: &Loader, has_no_copy: bool) -> Option<Doubt> {
    let start = loader.start;
    let is_on_volume = |dir: &str| {
        loader
            .files
            .resolve(dir)
            .is_some_and(|it| start.is_mounted(&it))
    };
    if is_on_volume(COMPAT_DIR) {
        return Some(Doubt::DriverMayBeSupplied(COMPAT_DIR.into()));
    }
    let shipped = loader.files.report.config.env.get("LD_LIBRARY_PATH");
    let is_shipped = |dir: &str| shipped.is_some_and(|list| list.split(':').any(|it| it == dir));
    for dir in loader.files.budget.limit(loader.library_path()) {
        loader.files.budget.look_up(shipped.map_or(0, String::len));
        // The node's own driver is mounted there.
        if DRIVER_MOUNTS.contains(&dir) {
            continue;
        }
        let is_added_for_one = dir.contains("compat") && has_no_copy && !is_shipped(dir);
        if !is_known(dir) || is_on_volume(&path::join(start.working_dir, dir)) || is_added_for_one {
            return Some(Doubt::DriverMayBeSupplied(dir.into()));
        }
    }
    None
}
