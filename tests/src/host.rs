//! What a node's kernel shows to a probe: its PCI bus, modules, device files and mounts.
//!
//! A command enters it through a user namespace, where NVIDIA's real libraries cannot make device files.

use crate::checkout;
use std::{
    fs,
    os::unix::{
        fs::{PermissionsExt, symlink},
        net::UnixListener,
    },
    path::{Path, PathBuf},
    process::Command,
};
use tempfile::TempDir;

const BUS: &str = "sys/bus/pci/devices";
const LIBRARY: &str = "libcuda.so.535.104.05";

/// What a test may fill.
const PARTS: [&str; 4] = ["dev", "proc/driver", BUS, "sys/module"];

pub struct Host {
    dir: TempDir,
}

impl Default for Host {
    fn default() -> Self {
        let host = Self {
            dir: tempfile::tempdir().unwrap(),
        };
        host.write(&format!("installed/{LIBRARY}"), "");
        host.write(&format!("mounted/{LIBRARY}"), "");
        host.write("dev/null", "");
        host.set("");
        host
    }
}

impl Host {
    /// A running command sees the change. Each word adds one thing:
    ///
    /// | Word | Is |
    /// |---|---|
    /// | `gpu=DRIVER` | a GPU on the bus, bound to that driver or to `none` |
    /// | `function=DRIVER` | the same for a virtual function of one |
    /// | `bridge=DRIVER` | the same for an NVSwitch |
    /// | `module=NAME` | a loaded module |
    /// | `open=NAME`, `denied=NAME`, `broken=NAME` | a file in `/dev` that opens, is not allowed, or fails otherwise |
    pub fn set(&self, state: &str) {
        self.clear();
        for (at, word) in state.split_whitespace().enumerate() {
            let slot = format!("{BUS}/0000:{at:02x}:00.0");
            match word.split_once('=').unwrap() {
                ("gpu", driver) => self.plug(&slot, "0x030200", driver),
                ("bridge", driver) => self.plug(&slot, "0x068000", driver),
                ("function", driver) => {
                    self.plug(&slot, "0x030200", driver);
                    symlink("../0000:00:00.0", self.path(&slot).join("physfn")).unwrap();
                }
                ("module", name) => self.load(name),
                ("open", name) => self.write(&format!("dev/{name}"), ""),
                ("denied", name) => self.deny(&format!("dev/{name}")),
                // Opening a socket fails with ENXIO.
                ("broken", name) => drop(UnixListener::bind(self.path("dev").join(name)).unwrap()),
                _ => panic!("{word}"),
            }
        }
    }

    /// As a package manager does it, by putting new files in the place of the old.
    pub fn upgrade_libraries(&self) {
        let library = format!("installed/{LIBRARY}");
        fs::remove_file(self.path(&library)).unwrap();
        self.write(&library, "");
    }

    /// The program takes the place of the command's process.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new("unshare");
        command
            .args(["--map-root-user", "--mount"])
            .arg(checkout("tests/fixtures/driver/enter.sh"))
            .args([self.dir.path(), program]);
        command
    }

    fn path(&self, path: &str) -> PathBuf {
        self.dir.path().join(path)
    }

    fn write(&self, path: &str, text: &str) {
        fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        fs::write(self.path(path), text).unwrap();
    }

    /// The directories themselves stay, because they are mounted.
    fn clear(&self) {
        for part in PARTS {
            fs::create_dir_all(self.path(part)).unwrap();
            for entry in fs::read_dir(self.path(part)).unwrap() {
                let path = entry.unwrap().path();
                if path.is_dir() {
                    fs::remove_dir_all(path).unwrap();
                } else if !path.ends_with("null") {
                    fs::remove_file(path).unwrap();
                }
            }
        }
    }

    fn plug(&self, slot: &str, class: &str, driver: &str) {
        self.write(&format!("{slot}/vendor"), "0x10de\n");
        self.write(&format!("{slot}/class"), &format!("{class}\n"));
        if driver != "none" {
            let target = format!("../../drivers/{driver}");
            symlink(target, self.path(slot).join("driver")).unwrap();
        }
    }

    fn load(&self, module: &str) {
        self.write(&format!("sys/module/{module}/initstate"), "live\n");
        if module == "nvidia" {
            self.write("proc/driver/nvidia/version", "NVRM version: 535.104.05\n");
        }
    }

    fn deny(&self, path: &str) {
        self.write(path, "");
        fs::set_permissions(self.path(path), fs::Permissions::from_mode(0o000)).unwrap();
    }
}
