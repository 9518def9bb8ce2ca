"""Installs conda-forge packages into a directory, with no conda on the machine."""

import argparse
import asyncio
import os
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from rattler import Gateway, RepoDataRecord, VirtualPackage, install, solve

CACHE = Path(__file__).resolve().parent.parent / ".tools" / "cache"


async def unpack(records: list[RepoDataRecord], prefix: Path, seen_as: Path | None) -> None:
    """Downloads into a directory of this run's own, and keeps no second copy."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as downloads:
        await install(
            records,
            prefix,
            cache_dir=Path(downloads),
            show_progress=False,
            alternative_target_prefix=seen_as,
        )


async def solved(specs: Sequence[str]) -> list[RepoDataRecord]:
    """`specs` and everything that they depend on."""
    return await solve(
        ["conda-forge"],
        specs,
        gateway=Gateway(cache_dir=CACHE / "repodata"),
        virtual_packages=VirtualPackage.detect(),
    )


async def newest(specs: Sequence[str]) -> list[RepoDataRecord]:
    """The newest x86-64 build that matches each spec, and nothing else."""
    gateway = Gateway(cache_dir=CACHE / "repodata")
    records = []
    for spec in specs:
        found = await gateway.query(["conda-forge"], ["linux-64", "noarch"], [spec], False)
        builds = [record for subdir in found for record in subdir]
        if not builds:
            sys.exit(f"conda-forge has nothing that matches {spec}")
        records.append(max(builds, key=lambda r: (r.version, r.build_number, str(r.build))))
    return records


async def main() -> None:
    """Installs what the command line asks for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-deps", action="store_true")
    parser.add_argument("--seen-as", type=Path, help="the path of the prefix inside an image")
    parser.add_argument("prefix", type=Path)
    parser.add_argument("specs", nargs="+")
    arguments = parser.parse_args()
    choose = newest if arguments.no_deps else solved
    await unpack(await choose(arguments.specs), arguments.prefix.resolve(), arguments.seen_as)


if __name__ == "__main__":
    asyncio.run(main())
    # rattler's worker threads can crash the interpreter while it shuts down.
    os._exit(0)
