"""Holds a built image to its rows of tests/corpus/loads.tsv, by really starting it."""

import argparse
import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from container import Outcome, start
from whole import HACK, Config, read_image

TABLE = HACK.parent / "tests" / "corpus" / "loads.tsv"
# The oldest of the tests' drivers that takes CUDA 13, so that every engine gets as far as cuInit.
DRIVER = HACK.parent / ".tools" / "drivers" / "590" / "cuda-compat"
NVIDIA_LIBRARY = re.compile(r"lib(cu|nv|nccl).*")
SHOWN_LINES = 30


def argv(row: dict[str, str], config: Config) -> list[str]:
    """What Kubernetes starts for a container with the row's `command` and `args`."""
    command: list[str] = [] if row["command"] == "-" else json.loads(row["command"])
    args: list[str] = [] if row["args"] == "-" else json.loads(row["args"])
    if command:
        return command + args
    return config.get("Entrypoint", []) + (args or config.get("Cmd", []))


def is_engine(file: Path) -> bool:
    """Whether a program or library of the image has kernels, and is not one of NVIDIA's own."""
    if NVIDIA_LIBRARY.fullmatch(file.name) or not file.exists():
        return False
    return b".nv_fatbin" in subprocess.check_output(["readelf", "--sections", "--wide", file])


def name_driver(path: str) -> str:
    """The word "node" for the libcuda that was mounted, and the path for any other."""
    file = Path(path)
    if file.parent == Path("/usr/lib/x86_64-linux-gnu") and (DRIVER / file.name).exists():
        return "node"
    return path


def observed(outcome: Outcome, root: Path) -> dict[str, str]:
    """A start, in the table's columns."""
    paths = sorted(outcome.loaded)
    drivers = [name_driver(path) for path in paths if "/libcuda.so" in path]
    engines = [path for path in paths if is_engine(root / path[1:])]
    return {
        "exit": "-" if outcome.status is None else str(outcome.status),
        "libcuda": " ".join(drivers) or "-",
        "loads": " ".join(engines) or "-",
    }


def holds(row: dict[str, str], root: Path) -> bool:
    """Runs one row, and prints how it differs from the table."""
    config = read_image(row["image"]).config
    words = argv(row, config)
    print(row["image"], json.dumps(words), flush=True)
    outcome = start(root, config, words, DRIVER)
    faults = []
    for column, seen in observed(outcome, root).items():
        if seen != row[column]:
            faults.append(f"{column} is {seen}, and the table has {row[column]}")
    # Otherwise a start that never happened could pass for one that loads no engine.
    if row["says"] not in outcome.output:
        faults.append(f"it never said: {row['says']}")
    if faults:
        for line in outcome.output.splitlines()[-SHOWN_LINES:]:
            print(f"  | {line}")
        for fault in faults:
            print(f"  {fault}")
    return not faults


def main() -> None:
    """Runs every row of one image."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("root", type=Path)
    arguments = parser.parse_args()
    if not DRIVER.exists():
        sys.exit(f"{DRIVER} is missing; run hack/tools.sh drivers")
    with TABLE.open(newline="") as table:
        reader = csv.DictReader(table, delimiter="\t", quoting=csv.QUOTE_NONE)
        rows = [row for row in reader if row["image"] == arguments.name]
    if not rows:
        sys.exit(f"{TABLE} has no row for {arguments.name}")
    os.umask(0o022)
    wrong = [row for row in rows if not holds(row, arguments.root.resolve())]
    if wrong:
        sys.exit(f"{len(wrong)} of the {len(rows)} rows for {arguments.name} do not hold")


if __name__ == "__main__":
    main()
