//! Paths inside an image. They are absolute strings and never touch the host's file system.

/// As in Linux.
const MAX_LINK_HOPS: usize = 40;

pub fn name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// The root's own children have the parent `""`, so that joining needs no special case.
pub fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// The directories above `path`, nearest first, without the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(parent(path)), |dir| Some(parent(dir)))
        .take_while(|dir| !dir.is_empty())
}

/// Whether `path` is `dir` or lies below it.
pub fn is_within(path: &str, dir: &str) -> bool {
    let rest = path.strip_prefix(dir.trim_end_matches('/'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// `path` itself if it is absolute.
pub fn join(dir: &str, path: &str) -> String {
    if path.starts_with('/') {
        path.to_owned()
    } else {
        format!("{dir}/{path}")
    }
}

/// Removes `.`, `..` and doubled slashes. `..` stops at the root, as it does in a container.
pub fn clean(path: &str) -> String {
    resolve(path, |_| None).unwrap_or_default()
}

/// Follows symbolic links, whose targets `read_link` gives. A loop gives `None`.
pub fn resolve<'a>(
    path: &'a str,
    mut read_link: impl FnMut(&str) -> Option<&'a str>,
) -> Option<String> {
    let mut pending: Vec<&str> = path.rsplit('/').collect();
    let mut resolved = String::with_capacity(path.len() + 1);
    let mut hops = 0;
    while let Some(part) = pending.pop() {
        match part {
            "" | "." => {}
            ".." => resolved.truncate(parent(&resolved).len()),
            _ => {
                let above = resolved.len();
                resolved.push('/');
                resolved.push_str(part);
                if let Some(target) = read_link(&resolved) {
                    hops += 1;
                    if hops > MAX_LINK_HOPS {
                        return None;
                    }
                    resolved.truncate(if target.starts_with('/') { 0 } else { above });
                    pending.extend(target.rsplit('/'));
                }
            }
        }
    }
    Some(resolved)
}

/// The path by which a report names a member of an archive, such as `/app/app.jar!/lib/libfast.so`.
pub fn in_archive(archive: &str, member: &str) -> String {
    format!("{archive}!{}", clean(member))
}

/// The file of the image that holds this member.
pub fn archive_of(path: &str) -> Option<&str> {
    path.split_once("!/").map(|(archive, _)| archive)
}

/// The `site-packages` or `dist-packages` directory that holds `path`.
pub fn site_packages(path: &str) -> Option<&str> {
    ancestors(path).find(|dir| matches!(name(dir), "site-packages" | "dist-packages"))
}

/// The Python module or package in `dir` that `file` is a part of, as `numpy` is for `numpy.libs/a.so`. The file must
/// lie below `dir`.
pub fn module_in<'a>(dir: &str, file: &'a str) -> &'a str {
    let below = &file[dir.len() + 1..];
    below.split(['/', '.']).next().unwrap_or_default()
}

/// The `site-packages` directory that holds `file`, and the module or package there that it is a part of.
pub fn python_library(file: &str) -> Option<(&str, &str)> {
    let site = site_packages(file)?;
    Some((site, module_in(site, file)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_leaves_the_root() {
        assert_eq!(clean("../../etc//./passwd"), "/etc/passwd");
        let link = |path: &str| (path == "/out").then_some("../../../host");
        assert_eq!(resolve("/out/file", link).as_deref(), Some("/host/file"));
    }

    #[test]
    fn dots_apply_after_links() {
        let link = |path: &str| (path == "/lib").then_some("usr/lib");
        assert_eq!(
            resolve("/lib/../share", link).as_deref(),
            Some("/usr/share")
        );
    }

    #[test]
    fn a_loop_resolves_to_nothing() {
        assert_eq!(resolve("/a", |_| Some("a")), None);
    }

    #[test]
    fn a_shared_prefix_is_not_containment() {
        assert!(is_within("/opt/conda/lib", "/opt/conda/"));
        assert!(is_within("/opt", "/"));
        assert!(!is_within("/opt/conda2", "/opt/conda"));
    }

    #[test]
    fn a_file_belongs_to_the_module_that_its_path_starts_with() {
        assert_eq!(module_in("/site", "/site/torch/lib/a.so"), "torch");
        assert_eq!(module_in("/site", "/site/numpy.libs/a.so"), "numpy");
        assert_eq!(module_in("/site", "/site/six.py"), "six");
        assert_eq!(module_in(&clean("/"), "/été.py"), "été");
    }
}
