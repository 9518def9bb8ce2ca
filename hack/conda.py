"""Installs conda-forge packages into a directory, with no conda on the machine."""

import asyncio
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from rattler import Gateway, RepoDataRecord, VirtualPackage, install, solve

CACHE = Path(__file__).resolve().parent.parent / ".tools" / "cache"


async def unpack(records: list[RepoDataRecord], prefix: Path) -> None:
    """Downloads into a directory of this run's own, and keeps no second copy."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as downloads:
        await install(records, prefix, cache_dir=Path(downloads), show_progress=False)


async def create(prefix: Path, specs: Sequence[str]) -> None:
    """Installs `specs` and everything that they depend on."""
    records = await solve(
        ["conda-forge"],
        specs,
        gateway=Gateway(cache_dir=CACHE / "repodata"),
        virtual_packages=VirtualPackage.detect(),
    )
    await unpack(records, prefix)


async def create_without_dependencies(prefix: Path, specs: Sequence[str]) -> None:
    """Installs the newest x86-64 build that matches each spec, and nothing else."""
    gateway = Gateway(cache_dir=CACHE / "repodata")
    records = []
    for spec in specs:
        found = await gateway.query(["conda-forge"], ["linux-64", "noarch"], [spec], False)
        builds = [record for subdir in found for record in subdir]
        if not builds:
            sys.exit(f"conda-forge has nothing that matches {spec}")
        records.append(max(builds, key=lambda r: (r.version, r.build_number, r.build)))
    await unpack(records, prefix)


def main(arguments: list[str]) -> None:
    """Usage: conda.py [--no-deps] PREFIX SPEC..."""
    installer = create
    if arguments[0] == "--no-deps":
        installer, arguments = create_without_dependencies, arguments[1:]
    asyncio.run(installer(Path(arguments[0]).resolve(), arguments[1:]))


if __name__ == "__main__":
    main(sys.argv[1:])
    # rattler's worker threads can crash the interpreter while it shuts down.
    os._exit(0)
