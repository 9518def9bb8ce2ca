"""Builds a whole image of tests/corpus/images, or packs a built one as an OCI layout.

An image's directory holds three things, which are applied in this order:

    image.toml  its Debian packages, its conda environments, and its configuration
    files/      copied over the root
    setup.sh    run inside it as root, as a Dockerfile's RUN lines are
"""

import argparse
import gzip
import hashlib
import os
import shutil
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import NotRequired, TypedDict

from image import BLOBS, describe, descriptor

HACK = Path(__file__).resolve().parent
IMAGES = HACK.parent / "tests" / "corpus" / "images"
BOOTSTRAP = HACK.parent / ".tools" / "bootstrap"
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# How this machine reaches its package index, which an image's installers must do likewise.
INHERITED = ["PIP_INDEX_URL", "PIP_DEFAULT_TIMEOUT", "UV_DEFAULT_INDEX", "https_proxy", "no_proxy"]
CHUNK = 1 << 20


class Config(TypedDict):
    """The part of an OCI image's configuration that says how it starts."""

    Env: list[str]
    Entrypoint: NotRequired[list[str]]
    Cmd: NotRequired[list[str]]
    WorkingDir: NotRequired[str]
    User: NotRequired[str]


@dataclass
class Image:
    """An image.toml."""

    directory: Path
    debian: list[str]
    conda: dict[str, list[str]]
    config: Config


def read_image(name: str) -> Image:
    """The image of this name."""
    file = IMAGES / name / "image.toml"
    if not file.exists():
        sys.exit(f"{IMAGES} has no image named {name}")
    table = tomllib.loads(file.read_text())
    return Image(file.parent, table["debian"], table.get("conda", {}), table["config"])


def install_debian(root: Path, packages: list[str]) -> None:
    """Installs a minimal Debian 12 with these packages, and nothing that names this machine."""
    command = [str(BOOTSTRAP / "usr/bin/mmdebstrap"), "--quiet", "--mode=root", "--variant=minbase"]
    command += [f"--include={','.join(packages)}", "bookworm", str(root), "-"]
    with (BOOTSTRAP / "sources.list").open() as sources:
        subprocess.run(command, stdin=sources, check=True)
    for file in ["etc/apt/sources.list", "etc/hostname", "etc/hosts", "etc/resolv.conf"]:
        (root / file).unlink(missing_ok=True)
        (root / file).touch()
    empty(root / "dev")


def install_conda(root: Path, prefix: str, specs: list[str]) -> None:
    """Makes a conda environment that works at `prefix` inside the image."""
    command = [sys.executable, str(HACK / "conda.py"), "--seen-as", prefix, f"{root}{prefix}"]
    subprocess.run([*command, *specs], check=True)


def set_up(root: Path, script: Path) -> None:
    """Runs an image's setup.sh inside it."""
    variables = {name: os.environ[name] for name in INHERITED if name in os.environ}
    variables |= {"PATH": SYSTEM_PATH, "HOME": "/root", "DEBIAN_FRONTEND": "noninteractive"}
    variables |= {"PIP_CERT": "/run/authorities.pem", "SSL_CERT_FILE": "/run/authorities.pem"}
    variables |= {"PIP_NO_CACHE_DIR": "1", "UV_NO_CACHE": "1", "PIP_ROOT_USER_ACTION": "ignore"}
    variables |= {"PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    shutil.copy(script, root / "tmp/setup.sh")
    command = [str(HACK / "enter.sh"), "build", str(root), "env", "-i"]
    command += [f"{name}={value}" for name, value in variables.items()]
    subprocess.run([*command, "bash", "-euo", "pipefail", "/tmp/setup.sh"], check=True)
    empty(root / "tmp")


def empty(directory: Path) -> None:
    """Removes everything in a directory."""
    subprocess.run(["find", directory, "-xdev", "-mindepth", "1", "-delete"], check=True)


def build(image: Image, root: Path) -> None:
    """Builds the image at `root`, which appears only once it is complete."""
    if os.geteuid() != 0:
        sys.exit("This needs root, to install Debian's packages.")
    os.umask(0o022)
    partial = root.with_name(f"{root.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    install_debian(partial, image.debian)
    for prefix, specs in image.conda.items():
        install_conda(partial, prefix, specs)
    if (image.directory / "files").exists():
        subprocess.run(["cp", "-R", f"{image.directory}/files/.", partial], check=True)
    set_up(partial, image.directory / "setup.sh")
    partial.rename(root)


def write_layer(root: Path, file: Path, compress: bool) -> str:
    """Archives `root` without holding it in memory, and returns the digest of the plain tar."""
    # With hard links followed, the layer is the same whether or not the root was deduplicated.
    command = ["tar", "--create", "--sort=name", "--numeric-owner", "--hard-dereference"]
    command += ["--directory", str(root), *sorted(os.listdir(root))]
    digest = hashlib.sha256()
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE) as tar,
        gzip.GzipFile(file, "wb", 6, mtime=0) if compress else file.open("wb") as layer,
    ):
        assert tar.stdout is not None
        while chunk := tar.stdout.read(CHUNK):
            digest.update(chunk)
            layer.write(chunk)
    if tar.returncode != 0:
        sys.exit(f"tar could not archive {root}")
    return digest.hexdigest()


def pack(image: Image, root: Path, output: Path, compress: bool) -> None:
    """Writes `root` and the image's configuration as a layout with one layer."""
    if output.exists():
        sys.exit(f"{output} exists already")
    (output / BLOBS).mkdir(parents=True)
    file = output / "layer"
    diff_id = write_layer(root, file, compress)
    kind, digest = "layer.v1.tar", diff_id
    if compress:
        with file.open("rb") as content:
            kind, digest = "layer.v1.tar+gzip", hashlib.file_digest(content, "sha256").hexdigest()
    layer = descriptor(kind, digest, file.stat().st_size)
    file.rename(output / BLOBS / digest)
    describe(output, image.config, layer, diff_id)


def main() -> None:
    """Does what the command line asks for."""
    parser = argparse.ArgumentParser(description="Builds or packs an image of tests/corpus/images.")
    actions = parser.add_subparsers(dest="action", required=True)
    building = actions.add_parser("build", help="build ROOT, unless it exists")
    packing = actions.add_parser("pack", help="pack ROOT as the OCI layout OUTPUT")
    for action in (building, packing):
        action.add_argument("name")
        action.add_argument("root", type=Path)
    packing.add_argument("output", type=Path)
    packing.add_argument("--gzip", action="store_true", help="compress the layer")
    arguments = parser.parse_args()
    image = read_image(arguments.name)
    if arguments.action == "pack":
        pack(image, arguments.root, arguments.output, arguments.gzip)
    elif not arguments.root.exists():
        build(image, arguments.root.resolve())


if __name__ == "__main__":
    main()
