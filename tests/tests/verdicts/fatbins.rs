//! The fatbin reader against `cuobjdump -all`.

use crate::prelude::*;
use cudafit_tests::process::run;
use std::{collections::BTreeMap, fs, path::Path, process::Command};

/// How many entries there are of each kind, such as `sm_90a` or `compute_80@8.8 compressed`.
type Census = BTreeMap<String, u64>;

fn theirs(listing: &str) -> Census {
    let (mut census, mut is_compressed) = (Census::new(), false);
    for (at, _) in listing.match_indices("Fatbin ") {
        let lines: Vec<&str> = listing[at..]
            .lines()
            .map(str::trim)
            .take_while(|line| !line.is_empty())
            .collect();
        // A group's members are indented, and share its compression.
        if !listing[..at].ends_with('\t') {
            is_compressed = lines.contains(&"compressed");
        }
        let field = |name| lines.iter().find_map(|line| line.strip_prefix(name));
        let Some(target) = field("arch = sm_") else {
            continue;
        };
        let name = match lines[0] {
            "Fatbin elf code:" => format!("sm_{target}"),
            "Fatbin ptx code:" => format!(
                "compute_{target}@{}",
                field("code version = [")
                    .unwrap()
                    .replace(',', ".")
                    .trim_end_matches(']')
            ),
            _ => format!("lto_{target}"),
        };
        *census
            .entry(name + if is_compressed { " compressed" } else { "" })
            .or_default() += 1;
    }
    census
}

fn ours(file: &Path) -> Census {
    let report = Plugin::default().inspect(file.to_str().unwrap());
    let mut census = Census::new();
    // cuobjdump does not look in other sections.
    for set in report["binaries"][0]["kernels"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|set| set["section"] != "other")
    {
        for entry in set["entries"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| entry.as_str().unwrap())
        {
            let compressed = if entry.contains("+lz4") || entry.contains("+zstd") {
                " compressed"
            } else {
                ""
            };
            *census
                .entry(format!("{}{compressed}", entry.split('+').next().unwrap()))
                .or_default() += set["containers"].as_u64().unwrap();
        }
    }
    census
}

#[test]
fn it_agrees_on_kernels_of_our_own() {
    let files = fs::read_dir(fixture(""))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let listings: Vec<_> = files
        .filter(|path| path.extension().is_some_and(|it| it == "cuobjdump"))
        .collect();
    assert!(listings.len() >= 14);
    for listing in listings {
        assert_eq!(
            ours(&listing.with_extension("")),
            theirs(&fs::read_to_string(&listing).unwrap()),
            "{listing:?}"
        );
    }
}

#[test]
fn it_agrees_on_real_wheels() {
    for (wheel, dir, start) in [
        ("xgboost-1.6.2", "xgboost/lib", "libxgboost"),
        ("ctranslate2-4.7.1", "ctranslate2.libs", "libctranslate2"),
        ("nvidia_cublas_cu12", "nvidia/cublas/lib", "libcublas.so"),
    ] {
        let root = Rootfs::default();
        wheels::unpack(&wheels::wheel("wheels", wheel), root.root());
        let mut files = fs::read_dir(root.root().join(dir))
            .unwrap()
            .map(|entry| entry.unwrap());
        let library = files
            .find(|entry| entry.file_name().to_string_lossy().starts_with(start))
            .unwrap()
            .path();
        let expected = theirs(
            &run(Command::new(tool("cuobjdump/bin/cuobjdump"))
                .arg("-all")
                .arg(&library))
            .success(),
        );
        assert!(expected.values().sum::<u64>() > 100);
        assert_eq!(ours(&library), expected, "{wheel}");
    }
}

#[test]
fn a_bare_cubin_tells_its_target_in_either_abi() {
    for name in [
        "cuda12-sm90a",
        "cuda12-sm100a",
        "cuda13-sm86",
        "cuda13-sm100a",
        "cuda13-sm100f",
    ] {
        let target = name.split_once("-sm").unwrap().1;
        assert_eq!(
            ours(&fixture(&format!("{name}.cubin"))),
            [(format!("sm_{target}"), 1)].into()
        );
    }
}
