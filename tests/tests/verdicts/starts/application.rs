//! Generates a Python application that comes to an engine in one of many ways.

use super::world::VENDORED;
use crate::prelude::*;
use cudafit_tests::dice::Dice;

/// Installed modules that have `compute`.
const COMPUTERS: &[&str] = &[
    "alpha", "alpha", "beta", "beta", "eager", "indirect", "lazy",
];

/// Each defines `work`. `ONE` and `OTHER` stand for modules.
const WORKERS: &[&str] = &[
    "import ONE\nwork = ONE.compute\n",
    "from ONE import compute as work\n",
    "import os, sys, \\\n    ONE as engine\nwork = engine.compute\n",
    "from ONE import (\n    compute,  # import OTHER\n)\nwork = compute\n",
    "import json; import ONE; work = ONE.compute\n",
    "def work():\n    import ONE\n    ONE.compute()\n",
    "class Model:\n    import ONE as engine\nwork = Model.engine.compute\n",
    "import importlib\nwork = importlib.import_module('ONE').compute\n",
    "import ONE, OTHER\nwork = ONE.compute\n",
    "try:\n    import ONE as engine\nexcept Exception:\n    import OTHER as engine\nwork = engine.compute\n",
    "try:\n    import OTHER\nexcept Exception:\n    OTHER = None\nfrom ONE import compute as work\n",
    "import os\nif os.environ.get('MODE') == 'fast':\n    import OTHER as engine\nelse:\n    import ONE as engine\nwork = engine.compute\n",
    "import sys\nsys.path.insert(0, 'VENDORED')\nfrom ONE import compute as work\n",
    "import sys\nsys.path.append('VENDORED')\nfrom ONE import compute as work\n",
    "def work():\n    print('nothing for a GPU')\n",
];

/// None of them imports an engine.
const DECOYS: &[&str] = &[
    "",
    "# import OTHER\n",
    "'''Moved from OTHER:\nimport OTHER\n'''\n",
    "note = f\"{1 + 1} import OTHER\"\n",
    "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import OTHER\n",
    "import plain\n",
];

/// How `train.py` gets its `work`.
const MAINS: &[&str] = &[
    "WORKER\nwork()\n",
    "from worker import work\nif __name__ == '__main__':\n    work()\n",
    "from project import work\nwork()\n",
    "def main():\n    from project.core.model import work\n    work()\nmain()\n",
];

/// Writes `train.py`, `worker.py` and the package `project`, which can also be run, into `dir`.
pub(super) fn generate(root: &Rootfs, dir: &str, dice: &mut Dice) {
    let vendored = root.path(VENDORED).display().to_string();
    let worker = [dice.pick(DECOYS), dice.pick(WORKERS)]
        .concat()
        .replace("ONE", dice.pick(COMPUTERS))
        .replace("OTHER", dice.pick(&super::ENGINES))
        .replace("VENDORED", &vendored);
    let main = dice.pick(MAINS).replace("WORKER", &worker);
    let files = [
        ("worker.py", worker.as_str()),
        ("project/__init__.py", "from .core import work\n"),
        ("project/__main__.py", "from . import work\nwork()\n"),
        ("project/core/__init__.py", "from .model import work\n"),
        ("project/core/model.py", &worker),
    ];
    for (name, code) in files {
        root.file(&format!("{dir}/{name}"), saved(code, dice));
    }
    // The first call makes it executable.
    let script = format!("{dir}/train.py");
    root.script(&script, "")
        .file(&script, format!("#!/usr/bin/env python3\n{main}"));
}

/// As one of several editors would save it.
fn saved(code: &str, dice: &mut Dice) -> Vec<u8> {
    match dice.below(6) {
        0 => code.replace('\n', "\r\n").into(),
        1 => format!("\u{feff}{code}").into(),
        2 => [b"# coding: latin-1\n# Ren\xe9e's\n", code.as_bytes()].concat(),
        3 => code.replace("    ", "\t").into(),
        _ => code.into(),
    }
}
