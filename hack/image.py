"""Builds the container image as an OCI layout, with no daemon and no base image.

Usage: image.py DIRECTORY_OF_BINARIES OUTPUT

It holds our programs, and this machine's C library, libcrypto and certificate authorities.
"""

import gzip
import hashlib
import io
import json
import platform
import re
import subprocess
import sys
import tarfile
from pathlib import Path, PurePosixPath

PROGRAMS = ["cudafit-operator", "cudafit-node-probe"]
# The driver's libraries link these, though our programs do not.
FOR_THE_DRIVER = ["libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"]
# Under confidential computing the driver opens libnvidia-pkcs11-openssl3, which links this.
CRYPTO = "libcrypto.so.3"
AUTHORITIES = [Path("/etc/ssl/certs/ca-certificates.crt"), Path("/etc/pki/tls/certs/ca-bundle.crt")]
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
BLOBS = "blobs/sha256"


def libraries(program: Path) -> list[Path]:
    """The loader and every library that a program needs."""
    listing = subprocess.run(["ldd", program], check=True, capture_output=True, text=True).stdout
    return [Path(path) for path in re.findall(r"(/\S+) \(0x", listing)]


def root_files(binaries: Path) -> dict[str, bytes]:
    """The image's files, by path."""
    needed = {library for name in PROGRAMS for library in libraries(binaries / name)}
    libc = next(library for library in needed if library.name == "libc.so.6")
    needed |= {libc.with_name(name) for name in FOR_THE_DRIVER}
    crypto = libc.with_name(CRYPTO)
    if not crypto.exists():
        sys.exit(
            f"This machine has no {CRYPTO} in {libc.parent}; "
            "install OpenSSL 3 (libssl3 or openssl-libs), or build the Dockerfile instead"
        )
    needed |= {crypto, *libraries(crypto)}
    authorities = next((path for path in AUTHORITIES if path.exists()), None)
    if authorities is None:
        sys.exit("This machine has no certificate authorities; install ca-certificates")
    return {
        **{str(path.relative_to("/")): path.read_bytes() for path in needed},
        **{f"usr/bin/{name}": (binaries / name).read_bytes() for name in PROGRAMS},
        "etc/ssl/certs/ca-certificates.crt": authorities.read_bytes(),
        "etc/passwd": b"cudafit:x:65532:65532::/:/sbin/nologin\n",
        "etc/ld.so.conf": b"include /etc/ld.so.conf.d/*.conf\n",
    }


def archive(files: dict[str, bytes]) -> bytes:
    """A tar file that depends on nothing but these paths and contents."""
    directories = {str(parent) for path in files for parent in PurePosixPath(path).parents} - {"."}
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as tar:
        for path in sorted(directories | set(files)):
            member = tarfile.TarInfo(path)
            member.mode = 0o755
            member.type = tarfile.REGTYPE if path in files else tarfile.DIRTYPE
            member.size = len(files.get(path, b""))
            tar.addfile(member, io.BytesIO(files.get(path, b"")))
    return output.getvalue()


def descriptor(kind: str, digest: str, size: int) -> dict[str, object]:
    """How an OCI document refers to a blob with this SHA-256 digest."""
    media_type = f"application/vnd.oci.image.{kind}"
    return {"mediaType": media_type, "digest": f"sha256:{digest}", "size": size}


def store(output: Path, kind: str, content: bytes) -> dict[str, object]:
    """Adds a blob to the layout in `output`."""
    digest = hashlib.sha256(content).hexdigest()
    (output / BLOBS).mkdir(parents=True, exist_ok=True)
    (output / BLOBS / digest).write_bytes(content)
    return descriptor(kind, digest, len(content))


def describe(output: Path, settings: object, layer: dict[str, object], diff_id: str) -> None:
    """Completes the layout of an image whose one layer is already stored."""
    config = {
        "architecture": ARCHITECTURES[platform.machine()],
        "os": "linux",
        "config": settings,
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{diff_id}"]},
    }
    manifest = {
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "config": store(output, "config.v1+json", json.dumps(config).encode()),
        "layers": [layer],
    }
    entry = store(output, "manifest.v1+json", json.dumps(manifest).encode())
    (output / "oci-layout").write_text('{"imageLayoutVersion":"1.0.0"}')
    (output / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [entry]}))


def main(binaries: Path, output: Path) -> None:
    """Writes the layout into the directory `output`."""
    tar = archive(root_files(binaries))
    layer = store(output, "layer.v1.tar+gzip", gzip.compress(tar, 6, mtime=0))
    settings = {"User": "65532:65532", "Env": ["PATH=/usr/bin"], "Cmd": [PROGRAMS[0]]}
    describe(output, settings, layer, hashlib.sha256(tar).hexdigest())


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
