//! One image with an engine that fits and one that does not, started in many ways.

use crate::prelude::*;
use cudafit_compat::{Container, Judge, Node, Report, Severity};
use cudafit_tests::registry::{Auth, Registry};

const CONDA: &str = "opt/conda/lib/python3.11/site-packages";

#[rustfmt::skip]
const MODULES: &[(&str, &str)] = &[
    ("bad.py", "import old"),
    ("good.py", "import new"),
    ("both.py", "import old, new"),
    ("cpu.py", "import json"),
    ("maybe.py", "import sys\nif sys.argv[1:]:\n    import old"),
    ("dynamic.py", "import importlib, sys\nimportlib.import_module(sys.argv[1])"),
    ("edits.py", "import os, sys\nsys.path.insert(0, os.environ['EXTRA'])\nimport old"),
    ("spawns.py", "import subprocess, sys\nsubprocess.run([sys.executable, '/app/bad.py'])"),
    ("fixes.py", "import os\nos.system('pip install -U old')\nimport old"),
    ("runs.py", "import subprocess, sys\nsubprocess.run(sys.argv[1:])\nimport old"),
    ("on_cpu.py", "import os\nos.environ['CUDA_VISIBLE_DEVICES'] = ''\nimport old"),
    ("maybe_on_cpu.py", "import sys\nif sys.argv[1:]:\n    import on_cpu\nimport old"),
    ("copies.py", "import shutil, site\nshutil.copytree('/mnt/old', site.getsitepackages()[0])\nimport old"),
    ("saves.py", "import old, shutil\nshutil.copytree('model', '/mnt/model')"),
    ("shells.py", "import sh\nsh.pip('install', '-U', 'old')\nimport old"),
    ("draws.py", "import moderngl, old"),
    ("plots.py", "import charts, old"),
    ("serves.py", "import uvicorn\nuvicorn.run('web.api:app')"),
    ("typed.py", "import typing, new\nif typing.TYPE_CHECKING:\n    import old"),
    ("custom/sitecustomize.py", "from sys import path"),
    ("acme/own.py", "import old"),
    ("hides/main.py", "import old, new"),
    ("hides/old.py", ""),
    ("web/__init__.py", ""),
    ("web/api.py", "from .model import app"),
    ("web/model.py", "import wrapper"),
];

/// In conda's base `old` does not fit an H100 and `new` does. In the environment `fresh` and in the venv `old` fits.
fn image() -> Rootfs {
    let root = Rootfs::default();
    for prefix in ["opt/conda", "opt/conda/envs/fresh", "app/.venv"] {
        root.program(&format!("{prefix}/bin/python3.11"), "", "")
            .link(&format!("{prefix}/bin/python3"), "python3.11")
            .link(&format!("{prefix}/bin/python"), "python3.11");
        let site = format!("{prefix}/lib/python3.11/site-packages");
        let fatbin = if site == CONDA {
            UP_TO_TURING
        } else {
            VOLTA_TO_HOPPER
        };
        root.framework(&site, "old", fatbin, &[]);
    }
    root.framework(CONDA, "new", VOLTA_TO_HOPPER, &[])
        .package(CONDA, "wrapper", "1.0", &[])
        .file(&format!("{CONDA}/wrapper/__init__.py"), "import old")
        .file(&format!("{CONDA}/sh.py"), "import os")
        .file(&format!("{CONDA}/moderngl/__init__.py"), "import os")
        .file(&format!("{CONDA}/charts.py"), "import moderngl")
        .file(&format!("{CONDA}/acme/installed.py"), "import old")
        .framework(
            "home/app/.local/lib/python3.11/site-packages",
            "old",
            VOLTA_TO_HOPPER,
            &[],
        )
        .file(
            "app/.venv/pyvenv.cfg",
            "include-system-site-packages = false",
        );
    for (name, code) in MODULES {
        root.file(&format!("app/{name}"), code);
    }
    root
}

fn report() -> Report {
    let inspected = Plugin::default().inspect(&image().source());
    Report::from_json(inspected.to_string().as_bytes()).unwrap()
}

fn container(command: &[&str]) -> Container {
    let mut container = Container::default();
    container.command = command.iter().map(|it| (*it).to_owned()).collect();
    container.working_dir = Some("/app".to_owned());
    let path = "/opt/conda/bin:/usr/bin".to_owned();
    container.env.insert("PATH".to_owned(), Some(path));
    container.mounts = vec!["/mnt".to_owned()];
    container
}

/// How sure it is to fail, or "clean" if there is not even a warning.
fn outcome(report: &Report, container: &Container) -> String {
    let node = Node::new("H100".parse().unwrap(), "570".parse().unwrap());
    let judgement = Judge::new(report, container).on(&node);
    if judgement
        .findings
        .iter()
        .all(|it| it.severity == Severity::Note)
    {
        return "clean".to_owned();
    }
    judgement.certainty().to_string()
}

/// Each row is an outcome, and the text of `bash -c`.
#[track_caller]
fn assert_outcomes(table: &str) {
    let report = report();
    let mut wrong = Vec::new();
    for row in table.trim().lines() {
        let (expected, text) = row.trim().split_once(' ').unwrap();
        let actual = outcome(&report, &container(&["bash", "-c", text.trim()]));
        if actual != expected {
            wrong.push(format!("{actual}, and not: {}", row.trim()));
        }
    }
    assert!(wrong.is_empty(), "\n{}", wrong.join("\n"));
}

#[test]
fn certainty_follows_from_what_the_start_shows() {
    assert_outcomes(
        "
        proven    python bad.py
        clean     python good.py
        clean     python cpu.py
        likely    python both.py
        likely    python draws.py
        proven    python plots.py
        clean     python -c 'import sh, new'
        likely    python maybe.py
        possible  python dynamic.py
        likely    python edits.py
        likely    python spawns.py
        possible  python fixes.py
        clean     python hides/main.py
        possible  python /mnt/train.py
        possible  sleep infinity
        possible  jupyter lab
        possible  make train
        possible  cat
        clean     python typed.py
        likely    pip install wandb && python bad.py
        possible  pip install -U old && python bad.py
        proven    python bad.py && pip install -U old
        likely    . /mnt/setup.sh && python bad.py
        likely    PYTHONPATH=/mnt/lib python bad.py
        ",
    );
}

#[test]
fn arguments_are_never_taken_for_commands_or_packages() {
    assert_outcomes(
        "
        clean   python good.py --note 'moved from old' old
        proven  python bad.py --prompt 'make a cake' pip install new
        proven  echo pip install old; python bad.py
        clean   python good.py # python bad.py
        clean   python -c 'print(\"import old\"); import new'
        ",
    );
}

#[test]
fn a_failure_is_proven_only_if_the_script_cannot_go_on_without() {
    assert_outcomes(
        r#"
        proven  python cpu.py && python bad.py | tee log
        proven  python bad.py; echo done
        proven  python bad.py || exit 1
        proven  for seed in 1 2; do python bad.py; done
        proven  while true; do python bad.py; sleep 1; done
        proven  f() { "$@"; }; f python bad.py
        proven  python "${SCRIPT:-bad.py}"
        likely  python bad.py || true
        likely  python bad.py; if [ $? != 0 ]; then echo never mind; fi
        likely  python -c 'import old' && sleep infinity
        proven  sshd; python bad.py
        likely  python bad.py || python good.py
        likely  if [ "$RANK" = 0 ]; then python bad.py; fi
        clean   if [ -n "$NOT_SET" ]; then python bad.py; fi; python good.py
        clean   false && python bad.py; python good.py
        clean   exec python good.py; python bad.py
        "#,
    );
}

#[test]
fn whatever_the_start_may_change_leaves_a_failure_unproven() {
    assert_outcomes(
        "
        likely    curl -so /tmp/env.sh https://host/env; . /tmp/env.sh; python bad.py
        likely    wget https://host/bad.py && python bad.py
        likely    sed -i s/old/new/ bad.py; python bad.py
        proven    sed s/old/new/ bad.py; rm -f log.txt; python bad.py
        likely    rm -r /opt/conda/lib/python3.11/site-packages/old; python bad.py
        likely    git clone https://host/a /srv/a && PYTHONPATH=/srv/a python bad.py
        likely    tar -C /opt/conda -xf /mnt/env.tar; python bad.py
        likely    tar xf /mnt/env.tar -C /e; PATH=/e/bin:$PATH python bad.py
        likely    ln -sf /app/.venv/bin/python /opt/conda/bin/python; python bad.py
        likely    ln -s /mnt/old /app/old; python bad.py
        likely    echo >>/etc/profile.d/a.sh; bash -lc 'python bad.py'
        likely    env $(cat /mnt/settings) python bad.py
        likely    python /mnt/prepare.py && python bad.py
        likely    cp -r /mnt/old $(cat /mnt/prefix)/lib/python3.11/site-packages; python bad.py
        likely    python copies.py
        proven    python saves.py
        likely    python runs.py
        likely    python shells.py
        likely    PYTHONPATH=custom python bad.py
        possible  python on_cpu.py
        likely    python maybe_on_cpu.py
        ",
    );
}

/// None of these really runs `bad.py`, given the file or the directory that it asks for.
#[test]
fn what_a_script_changes_never_keeps_its_old_value() {
    assert_outcomes(
        r#"
        likely  N=0; ((N++)); if [ $N = 0 ]; then python bad.py; else python good.py; fi
        likely  N=0; let N=N+1; if [ $N = 0 ]; then python bad.py; else python good.py; fi
        likely  N=0; : $((N+=1)); if [ $N = 0 ]; then python bad.py; else python good.py; fi
        likely  if [ -f /.dockerenv ]; then python good.py; else python bad.py; fi
        likely  if [ "$OSTYPE" = linux-gnu ]; then python good.py; else python bad.py; fi
        likely  cd /missing && python /app/bad.py || python good.py
        likely  shopt -s nocasematch; case A in a) python good.py;; *) python bad.py;; esac
        likely  declare -l S=A; if [ $S = a ]; then python good.py; else python bad.py; fi
        clean   S=bad.py; f() { local S; python ${S:-good.py}; }; f
        clean   S=good.py; f() { declare S=bad.py; }; f; python $S
        clean   f() { python good.py; }; export -f f; bash -c f
        clean   pushd /; pushd /opt; popd; popd; python good.py
        possible  S=bad.py; printf -v S %s good.py; python $S
        "#,
    );
}

#[test]
fn a_short_command_cannot_make_matching_slow() {
    let report = report();
    let doubled = "X=$X$X; ".repeat(10);
    for text in [
        format!("X='[[[[[[[['; {doubled} echo {}", "$X".repeat(400)),
        format!(
            "X=aaaaaaaa; {doubled} for i in {}; do case $X in {}b) ;; esac; done",
            "1 ".repeat(200),
            "*a".repeat(120)
        ),
    ] {
        let started = std::time::Instant::now();
        outcome(&report, &container(&["bash", "-c", &text]));
        assert!(started.elapsed().as_secs() < 30, "{text}");
    }
}

#[test]
fn wrappers_and_launchers_lead_to_their_application() {
    assert_outcomes(
        "
        proven  tini -g -- env A=b timeout -s KILL 1h nice -n 5 python -u bad.py
        proven  mpirun -np 2 --bind-to none python bad.py
        proven  torchrun --nproc-per-node 2 --standalone bad.py
        clean   torchrun --nproc-per-node 2 good.py --resume bad.py
        proven  python -m torch.distributed.run -m web.api
        proven  accelerate launch --num_processes 2 bad.py
        proven  deepspeed --num_gpus=2 bad.py
        proven  gunicorn -b 0.0.0.0:80 -w 2 web.api:app
        proven  cd / && uvicorn --app-dir /app web.api:app
        clean   uvicorn good:app
        proven  python serves.py
        proven  nsys profile --stats true python bad.py
        clean   .venv/bin/python -m torch.distributed.run --config bad.py good.py
        ",
    );
}

#[test]
fn the_environment_that_is_picked_decides() {
    assert_outcomes(
        "
        clean   conda run --no-capture-output -n fresh python bad.py
        proven  conda run -n base python bad.py
        clean   . /opt/conda/etc/profile.d/conda.sh && conda activate fresh && python bad.py
        proven  conda activate fresh; conda deactivate; python bad.py
        clean   source activate fresh && python bad.py
        clean   HOME=/home/app python bad.py
        proven  HOME=/home/app python -s bad.py
        likely  HOME=~app python bad.py
        proven  python -m acme.own
        proven  python -m acme.installed
        clean   conda run -nfresh python bad.py
        clean   uv run bad.py
        clean   cd /; VIRTUAL_ENV=/app/.venv poetry run python /app/bad.py
        clean   cd /; uv run --no-sync --python /app/.venv/bin/python /app/bad.py
        clean   poetry run python bad.py
        proven  cd / && uv run --no-sync python /app/bad.py
        clean   PATH=/app/.venv/bin:$PATH python bad.py
        proven  (PATH=/app/.venv/bin:$PATH); python bad.py
        proven  PYTHONPATH=/opt/conda/lib/python3.11/site-packages .venv/bin/python bad.py
        clean   PYTHONPATH=/opt/conda/lib/python3.11/site-packages .venv/bin/python -I bad.py
        ",
    );
}

#[test]
fn a_finding_leads_from_the_command_to_the_file() {
    let root = image();
    root.script("app/start.sh", "cd /app\nexec gunicorn web.api:app");
    let source = root.source();
    let check = [
        "check",
        &source,
        "--gpu=H100",
        "--driver=570",
        "--env=PATH=/opt/conda/bin",
    ];
    let run = |flags: &[&str]| {
        let arguments = [&check[..], flags, &["--", "/app/start.sh"]].concat();
        Plugin::default().run(&arguments).exits(1)
    };
    let because = [
        "The container starts /app/start.sh",
        "/app/start.sh starts gunicorn",
        "gunicorn imports /app/web/api.py",
        "/app/web/api.py imports /app/web/model.py",
        "/app/web/model.py imports wrapper",
        "wrapper imports old",
        &format!("old is found in /{CONDA}"),
        &format!("old 1.0 needs /{CONDA}/old/libold_ops.so"),
    ];
    assert_eq!(
        run(&["-o", "json"]).json()["findings"][0]["because"],
        json!(because)
    );

    let others = "new 1.0 does not count, because the start never comes to it";
    let rejection = run(&[]).stdout;
    assert_says(&rejection, &because);
    assert!(!rejection.contains(others), "{rejection}");
    assert_says(run(&["--why"]).stdout, &["Why old 1.0 counts", others]);
}

#[test]
fn the_images_label_names_the_workload_unless_the_pod_does() {
    let (registry, plugin) = (Registry::start(Auth::Open), Plugin::default());
    let mut labelled = image().image();
    labelled.config = json!({
        "Cmd": ["sleep", "infinity"],
        "Env": ["PATH=/opt/conda/bin"],
        "Labels": { "dev.cudafit.uses": "old" },
    });
    let name = registry.push("labelled", &labelled);
    let checked = plugin.check(&name, "H100", "570", &[]);
    assert_eq!(checked.gist(), "proven NoKernelImage");
    assert_says(checked.findings()[0]["because"].to_string(), &["label"]);
    plugin
        .check(&name, "H100", "570", &["--uses", "new"])
        .is_compatible();
}
