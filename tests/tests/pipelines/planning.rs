//! `what-if` on files: new pools, retired ones, and the drivers that it recommends.

use crate::repository::{POOLS, Repository};
use cudafit_compat::DriverVersion;
use cudafit_tests::assert_says;
use serde_json::{Value, json};

fn repository() -> Repository {
    let repository = Repository::new();
    let all = [
        ("vision", json!({})),
        ("legacy", json!({})),
        ("asr", json!({ "pool": "h100" })),
        ("rtx", json!({})),
    ];
    repository.write_deployments("app.yaml", &all);
    repository
}

impl Repository {
    fn what_if(&self, change: &str) -> cudafit_tests::process::Output {
        self.run(&format!(
            "what-if --fleet pools.yaml -f app.yaml -o json {change}"
        ))
    }
}

fn effects_in(answer: &Value) -> String {
    let rows = answer["workloads"].as_array().unwrap().iter();
    let effects = rows.map(|row| {
        format!(
            "{} {}",
            row["name"].as_str().unwrap(),
            row["effect"].as_str().unwrap()
        )
    });
    Vec::from_iter(effects).join(", ")
}

#[test]
fn pools_can_be_added_and_retired_alone_or_together() {
    let repository = repository();
    for (change, status, effects) in [
        ("--remove t4", 0, ""),
        ("--remove pool=t4 --remove v100", 1, "legacy nowhereToRun"),
        ("--remove tier=old --add T4@550", 0, ""),
        (
            "--remove tier=old --add L4@550,pool=l4",
            1,
            "legacy nowhereToRun",
        ),
        (
            "--add 12.0@580",
            1,
            "legacy breaks, vision breaks, rtx fixed",
        ),
        (
            "--add H100@580.65.06,pool=h100",
            1,
            "legacy breaks, asr fixed",
        ),
        ("--driver 580.65.06 -l pool=h100", 0, "asr fixed"),
        (
            "--driver 590 -l tier=old",
            1,
            "legacy breaks, vision breaks",
        ),
    ] {
        assert_eq!(
            effects_in(&repository.what_if(change).exits(status).json()),
            effects,
            "{change}"
        );
    }
    for (change, words) in [
        ("--remove k80", "--remove k80 takes no GPU node"),
        ("--remove=", "it names nothing"),
        ("--add B200", "such as B200@580"),
        ("--add B200@580,pool", "NAME=VALUE"),
        ("--add B200@580 -l pool=new", "--driver"),
        ("--driver 5800", "three digits"),
        (
            "--gpu B200 --driver 580 -l pool=new",
            "for a new pool, give --add",
        ),
    ] {
        assert_says(repository.what_if(change).exits(2).stderr, &[words]);
    }
}

#[test]
fn a_driver_is_recommended_just_if_trying_it_shows_nothing_against_it() {
    let repository = repository();
    repository.write_deployments("app.yaml", &[("asr", json!({})), ("vision", json!({}))]);
    let tried = [
        "470.256.02",
        "525.60.13",
        "550.144.03",
        "570.86.15",
        "575.57.08",
        "580.65.06",
        "590.48.01",
    ];
    let mut recommended = Vec::new();
    for driver in tried {
        let answer = repository.what_if(&format!("--driver {driver}")).json();
        let driver: DriverVersion = driver.parse().unwrap();
        let is_recommended = answer["drivers"].as_array().unwrap().iter().any(|range| {
            let from: DriverVersion = range["from"].as_str().unwrap().parse().unwrap();
            let last_branch = range["toBranch"].as_u64().unwrap_or(u64::MAX);
            from <= driver && u64::from(driver.branch()) <= last_branch
        });
        // Today it cannot run on the H100s, so a driver that suits it has to fix it.
        assert_eq!(
            is_recommended,
            effects_in(&answer) == "asr fixed",
            "{answer:#}"
        );
        if is_recommended {
            recommended.push(driver.branch());
        }
    }
    assert_eq!(recommended, [575, 580]);
}

#[test]
fn it_says_where_each_effect_holds() {
    let commands = [
        "--driver 580.65.06 -l pool=h100",
        "--driver 590",
        "--add 12.0@580,pool=rtx --remove tier=old",
    ];
    let commands =
        commands.map(|change| format!("what-if --fleet pools.yaml -f app.yaml {change}"));
    repository().assert_golden("what-if/text.txt", &commands.each_ref().map(String::as_str));
}

#[test]
fn a_pool_whose_taint_a_workload_does_not_tolerate_is_nothing_to_it() {
    let repository = repository();
    repository.write_deployments("app.yaml", &[("vision", json!({})), ("rtx", json!({}))]);
    let change = "--gpu 12.0 --driver 580 -l pool=h100";
    assert_eq!(
        effects_in(&repository.what_if(change).json()),
        "vision breaks, rtx fixed"
    );

    let tainted = "{name: h100, taints: [{key: team, effect: NoSchedule}],";
    repository.write("pools.yaml", &POOLS.replace("{name: h100,", tainted));
    assert_eq!(effects_in(&repository.what_if(change).exits(0).json()), "");
}

#[test]
fn a_workload_whose_pools_are_not_known_is_left_open_if_the_change_may_touch_it() {
    let repository = repository();
    let product = json!({ "nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3" });
    repository.write_deployments("app.yaml", &[("vision", product)]);
    for change in ["--remove h100", "--gpu 12.0 --driver 580 -l pool=t4"] {
        let answer = repository.what_if(change).exits(3);
        assert_eq!(effects_in(&answer.json()), "");
        assert_says(
            answer.stderr,
            &["deployment/vision: It selects by nvidia.com/gpu.product"],
        );
    }
    repository.what_if("--driver 580.65.06").exits(0);
    let everywhere = repository.what_if("--gpu 12.0 --driver 580").exits(1);
    assert_eq!(effects_in(&everywhere.json()), "vision nowhereToRun");

    repository.write_deployments(
        "app.yaml",
        &[("legacy", json!({ "topology.kubernetes.io/zone": "a" }))],
    );
    repository.what_if("--remove h100").exits(0);
}
