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
from importlib.metadata import distributions
from importlib.util import find_spec
from pathlib import Path

PREFIX = "launch_"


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


def directories_of(module: str) -> list[str]:
    """Those of an editable install are not on sys.path."""
    spec = find_spec(module)
    return list(spec.submodule_search_locations or []) if spec else []


def main() -> None:
    engines = []
    module_dirs = list(sys.path)
    for script in sorted(Path(sys.argv[1]).glob(f"{PREFIX}*.py")):
        name = script.stem[len(PREFIX) :]
        if all(is_installed(module) for module in {name, *imports_of(script)}):
            engines.append({"name": name, "version": version_of(name), "script": str(script)})
            module_dirs += directories_of(name)
    survey = {
        "executable": sys.executable,
        "prefixes": [sys.prefix, sys.base_prefix],
        "module_dirs": module_dirs,
        "engines": engines,
    }
    print(json.dumps(survey))


main()
