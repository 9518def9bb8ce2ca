//! Notices that the host's driver libraries were replaced under this container.
//!
//! NVIDIA's runtime mounts each library by itself. After an upgrade on the host the container keeps the deleted files,
//! which still match the loaded module, while every new container gets ones that do not.

use std::fs;

const LIBRARIES: [&str; 2] = ["/libcuda.so", "/libnvidia-ml.so"];

pub(crate) fn are_libraries_replaced() -> bool {
    let table = fs::read("/proc/self/mountinfo").unwrap_or_default();
    String::from_utf8_lossy(&table)
        .lines()
        .any(is_deleted_library)
}

/// A line's fourth field is the mounted file's path in its own file system.
fn is_deleted_library(mount: &str) -> bool {
    let source = mount.split(' ').nth(3).unwrap_or_default();
    source.ends_with("//deleted") && LIBRARIES.iter().any(|name| source.contains(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_deleted_library_of_the_driver_counts() {
        for (source, expected) in [
            ("/usr/lib64/libcuda.so.535.104.05//deleted", true),
            ("/usr/lib/libnvidia-ml.so.570.26//deleted", true),
            ("/usr/lib64/libcuda.so.535.104.05", false),
            ("/nvidia-persistenced/socket//deleted", false),
            ("/var/lib/kubelet/pods/1/etc-hosts//deleted", false),
        ] {
            let mount = format!("612 598 254:0 {source} /usr/lib/x ro,nosuid - ext4 /dev/vda rw");
            assert_eq!(is_deleted_library(&mount), expected, "{source}");
        }
    }
}
