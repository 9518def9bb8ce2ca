"""Builds one root file system of tests/corpus/environments.tsv from real packages.

Usage: environment.py NAME DIRECTORY
"""

import csv
import shutil
import subprocess
import sys
from pathlib import Path

HACK = Path(__file__).resolve().parent
TABLE = HACK.parent / "tests" / "corpus" / "environments.tsv"


def pip_install(row: dict[str, str], root: Path, packages: list[str], *flags: str) -> None:
    """Installs wheels for the row's Python and architecture, whatever this machine has."""
    # The newest first: some projects keep their CUDA build for the newer tags.
    tags = [f"manylinux_2_{minor}" for minor in range(35, 4, -1)]
    tags += ["manylinux2014", "manylinux2010", "manylinux1"]
    site = root / f"usr/lib/python{row['python']}/site-packages"
    staging = root / "staging"
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", *flags]
    command += ["--no-cache-dir", "--root-user-action=ignore", "--no-warn-conflicts"]
    command += ["--target", str(staging), "--python-version", row["python"]]
    command += ["--only-binary=:all:", *(f"--platform={tag}_{row['arch']}" for tag in tags)]
    subprocess.run([*command, *packages], check=True)

    # `pip --target` cannot replace one package of a shared namespace such as `nvidia`.
    for new in staging.glob("*.dist-info"):
        for old in site.glob(f"{new.name.split('-')[0]}-*.dist-info"):
            shutil.rmtree(old)
    shutil.copytree(staging, site, dirs_exist_ok=True, copy_function=shutil.move)
    shutil.rmtree(staging)


def conda_install(root: Path, prefix: str, specs: list[str]) -> None:
    """Installs conda packages, given as name=version or name=version=build."""
    spaced = [" ".join(spec.split("=")).replace(" ", " ==", 1) for spec in specs]
    command = [sys.executable, str(HACK / "conda.py"), "--no-deps", "--seen-as", f"/{prefix}"]
    command += [str(root / prefix), *spaced]
    subprocess.run(command, check=True)


def build(name: str, root: Path) -> None:
    """Builds the environment at `root`, which appears only once it is complete."""
    with TABLE.open(newline="") as table:
        rows = {row["name"]: row for row in csv.DictReader(table, delimiter="\t")}
    if name not in rows:
        sys.exit(f"{TABLE} has no environment named {name}")
    row = rows[name]
    partial = root.with_name(f"{root.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    if row["pip"] != "-":
        pip_install(row, partial, row["pip"].split())
    if row["pip_no_deps"] != "-":
        pip_install(row, partial, row["pip_no_deps"].split(), "--no-deps")
    if row["conda_no_deps"] != "-":
        conda_install(partial, row["conda_prefix"], row["conda_no_deps"].split())
    partial.rename(root)


if __name__ == "__main__":
    if not Path(sys.argv[2]).exists():
        build(sys.argv[1], Path(sys.argv[2]).resolve())
