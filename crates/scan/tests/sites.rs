//! What a report says of the files that shape `sys.path` in a directory of libraries.

use cudafit_facts::software::{
    UNKNOWN,
    python::{PathEdit, Site},
};
use cudafit_scan::{Cores, Digest, Origin, Tree};

const SITE: &str = "usr/lib/python3.12/site-packages";

type Archive = tar::Builder<Vec<u8>>;

fn add_file(archive: &mut Archive, path: &str, text: &str) {
    let mut header = tar::Header::new_gnu();
    header.set_size(text.len() as u64);
    archive
        .append_data(&mut header, path, text.as_bytes())
        .unwrap();
}

fn site_in(archive: Archive) -> Site {
    let tar = archive.into_inner().unwrap();
    let layer =
        cudafit_scan::scan_blob(&tar[..], &Digest::sha256(&tar), &Cores::default()).unwrap();
    let mut tree = Tree::default();
    tree.apply(&layer).unwrap();
    let report = cudafit_scan::report(&tree, Origin::default()).unwrap();
    report.software.unwrap().sites[&format!("/{SITE}")].clone()
}

/// Each file is a path below the site, and its text.
fn site_with(files: &[(impl AsRef<str>, impl AsRef<str>)]) -> Site {
    let mut archive = Archive::new(Vec::new());
    for (name, text) in files {
        let path = format!("{SITE}/{}", name.as_ref());
        add_file(&mut archive, &path, text.as_ref());
    }
    site_in(archive)
}

fn unknown() -> String {
    UNKNOWN.into()
}

#[test]
fn files_that_uv_has_linked_from_its_cache_are_read() {
    let mut archive = Archive::new(Vec::new());
    for (name, text) in [
        ("__editable___a_1_finder.py", "MAPPING = {'a': '/src/a'}"),
        ("b.pth", "/src/b"),
    ] {
        let cached = format!("opt/uv-cache/archive-v0/x/{name}");
        add_file(&mut archive, &cached, text);
        let mut link = tar::Header::new_gnu();
        link.set_entry_type(tar::EntryType::Link);
        link.set_size(0);
        archive
            .append_link(&mut link, format!("{SITE}/{name}"), cached)
            .unwrap();
    }
    let site = site_in(archive);
    assert_eq!(site.editable["a"], "/src/a");
    assert_eq!(site.paths, ["/src/b"]);
}

#[test]
fn a_checkpoint_is_not_read_as_a_list_of_paths() {
    let mut archive = Archive::new(Vec::new());
    add_file(&mut archive, "data/archive-v1/run/model.pth", "weights");
    let tar = archive.into_inner().unwrap();
    let layer =
        cudafit_scan::scan_blob(&tar[..], &Digest::sha256(&tar), &Cores::default()).unwrap();
    let mut cached = Vec::new();
    layer.write_to(&mut cached).unwrap();
    assert!(!String::from_utf8(cached).unwrap().contains("weights"));
}

#[test]
fn a_library_that_edits_the_path_at_every_start_leaves_its_order_unknown() {
    let edit = "import sys\nsys.path.append('/opt/old')";
    let imported = site_with(&[("a.pth", "import a"), ("a.py", edit)]);
    let expected = ["/opt/old".to_owned(), unknown()];
    assert_eq!(imported.paths, expected);
    assert_eq!(site_with(&[("sitecustomize.py", edit)]).paths, expected);
    assert!(site_with(&[("a.py", edit)]).paths.is_empty());
}

#[test]
fn a_librarys_directory_is_kept_only_if_it_can_be_no_secret() {
    let edits = "sys.path.append('/mnt/lib')\nsys.path.append('/mnt/Tok3nABC123456')";
    let site = site_with(&[("a.py", edits)]);
    let expected = [PathEdit::Last("/mnt/lib".into()), PathEdit::Last(unknown())];
    assert_eq!(site.libraries["a"].path_edits, expected.into());
}

#[test]
fn edits_that_do_not_fit_count_as_unknown() {
    for (edit, modules, is_unknown) in [
        ("append('/same')", 100, false),
        ("append('/dirN')", 16, false),
        ("append('/dirN')", 17, true),
        ("insert(0, x)", 47, false),
        ("insert(0, x)", 48, true),
    ] {
        let mut files = Vec::new();
        for at in 0..modules {
            let code = format!("sys.path.{}", edit.replace('N', &at.to_string()));
            files.push((format!("a/m{at}.py"), code));
        }
        let edits = &site_with(&files).libraries["a"].path_edits;
        let found = edits.contains(&PathEdit::First(unknown()));
        assert_eq!(found, is_unknown, "{modules} times {edit}");
    }
}

#[test]
fn only_a_hooks_outermost_names_count_towards_its_limit() {
    for (prefix, names, is_cut_short) in [("a.data.", 100, false), ("", 63, false), ("", 64, true)]
    {
        let mut hook = "f('a', '/src/a')\n".to_owned();
        for at in 0..names {
            hook += &format!("f('{prefix}m{at}', '/src/m{at}.py')\n");
        }
        let site = site_with(&[("_a_editable.py", hook)]);
        assert_eq!(site.paths.contains(&unknown()), is_cut_short, "{names}");
    }
}
