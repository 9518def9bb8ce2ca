"""Prints, as JSON, where this Python finds its modules, and which launch scripts it can run.

Usage: python -c TEXT DIRECTORY_OF_SCRIPTS. It imports no engine, and needs Python 3.8.
"""

from __future__ import annotations

import sys

# `-c` puts the working directory first, where a launch has the directory of its script.
if sys.path[0] == "":
    del sys.path[0]

import ast
import json
import os
import re
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

PREFIX = "launch_"

# Besides the engines' own, the distributions that decide whether one runs.
CUDA_PACKAGES = re.compile(r"nvidia|cuda|cu\d\d|^jaxlib$|^numpy$", re.IGNORECASE)


def imports_of(script: Path) -> set[str]:
    """The top-level modules that the script always imports."""
    names = []
    for statement in ast.parse(script.read_bytes()).body:
        if isinstance(statement, ast.Import):
            names += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and statement.module:
            names.append(statement.module)
    return {name.partition(".")[0] for name in names}


def is_installed(module: str) -> bool:
    """An empty directory that an uninstall left behind is found too, but has no origin."""
    spec = find_spec(module)
    return spec is not None and spec.origin is not None


def version_of(module: str) -> str:
    """A distribution may have another name than its module, as cupy-cuda12x has."""
    for distribution in distributions():
        record = "\n" + (distribution.read_text("RECORD") or "")
        if f"\n{module}/__init__.py," in record or distribution.metadata["Name"] == module:
            return distribution.version
    return "unknown"


def cuda_packages(engine: str) -> list[str]:
    """As pip takes them, so that the environment can be made again."""
    found = {(it.metadata["Name"] or "", it.version) for it in distributions()}
    return [
        f"{name}=={version}"
        for name, version in sorted(found)
        if name.lower().startswith(engine) or CUDA_PACKAGES.search(name)
    ]


def directories_of(module: str) -> list[str]:
    """Those of an editable install are not on sys.path."""
    spec = find_spec(module)
    return list(spec.submodule_search_locations or []) if spec else []


def text_of(raw: bytes) -> str:
    """JSON cannot hold bytes that are not text."""
    return raw.decode(errors="replace")


def main() -> None:
    engines = []
    module_dirs = list(sys.path)
    for script in sorted(Path(sys.argv[1]).glob(f"{PREFIX}*.py")):
        name = script.stem[len(PREFIX) :]
        if all(is_installed(module) for module in {name, *imports_of(script)}):
            engine = {"name": name, "version": version_of(name), "script": str(script)}
            engines.append({**engine, "packages": cuda_packages(name)})
            module_dirs += directories_of(name)
    survey = {
        "executable": sys.executable,
        "prefixes": [sys.prefix, sys.base_prefix],
        "module_dirs": module_dirs,
        "engines": engines,
        "variables": {text_of(name): text_of(value) for name, value in os.environb.items()},
    }
    print(json.dumps(survey))


main()
