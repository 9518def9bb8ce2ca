"""Really starts a built image, with no GPU and no network, and watches which files it loads."""

import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from whole import HACK, Config

# A server never exits. It has started once it has loaded nothing, and mostly slept, for this long.
SETTLE_SECONDS = 20
LIMIT_SECONDS = 900
# Where witness.c and the loader write, inside the image.
RECORDS = "run/witness"


@dataclass
class Outcome:
    """What one start did. `status` is None if it had to be stopped."""

    status: int | None
    output: str
    loaded: set[str]


def find_user(root: Path, name: str) -> tuple[str, str]:
    """The uid:gid and the home directory that the image's /etc/passwd gives a name or a number."""
    for line in (root / "etc/passwd").read_text().splitlines():
        user, _, uid, gid, _, home, _ = line.split(":")
        if name in (user, uid):
            return f"{uid}:{gid}", home
    sys.exit(f"{root} has no user {name}")


def preload_witness(upper: Path) -> None:
    """Makes every process of the image record its program, and the libraries that it maps."""
    records = upper / RECORDS
    records.mkdir(parents=True)
    records.chmod(0o1777)
    library = upper / "run/witness.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, HACK / "witness.c"], check=True)
    (upper / "etc").mkdir()
    (upper / "etc/ld.so.preload").write_text("/run/witness.so\n")


def descendants(pid: int) -> list[int]:
    """The processes below one. Those that are just ending may be missed."""
    try:
        lists = [file.read_text() for file in Path(f"/proc/{pid}/task").glob("*/children")]
    except OSError:
        return []
    children = [int(child) for text in lists for child in text.split()]
    return children + [below for child in children for below in descendants(child)]


def is_working(pid: int) -> bool:
    """Whether a process is running, or waiting for a processor or the disk."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] in "RD"
    except OSError:
        return False


def wait_until_settled(container: subprocess.Popen[bytes], records: Path) -> None:
    """Returns when the container has exited, or only waits for requests."""
    sizes: list[int] = []
    working: list[bool] = []
    while container.poll() is None:
        if len(sizes) > LIMIT_SECONDS:
            sys.exit(f"It neither exited nor settled in {LIMIT_SECONDS} seconds.")
        sizes.append(sum(file.stat().st_size for file in records.iterdir()))
        working.append(any(is_working(pid) for pid in descendants(container.pid)))
        unchanged = len(sizes) > SETTLE_SECONDS and sizes[-SETTLE_SECONDS] == sizes[-1]
        if unchanged and sum(working[-SETTLE_SECONDS:]) < SETTLE_SECONDS / 2:
            return
        time.sleep(1)


def stop(container: subprocess.Popen[bytes]) -> None:
    """Kills the container's first process. The kernel ends the others before it reports that."""
    if container.poll() is None:
        for first in descendants(container.pid)[:1]:
            os.kill(first, signal.SIGKILL)
    container.wait()


def resolve(path: str, layers: list[Path]) -> str:
    """A path with its symbolic links followed, as inside an overlay of `layers`."""
    resolved = "/"
    for name in path.split("/"):
        step = os.path.normpath(os.path.join(resolved, name))
        links = [layer / step[1:] for layer in layers if (layer / step[1:]).is_symlink()]
        if links:
            step = resolve(os.path.join(resolved, links[0].readlink()), layers)
        resolved = step
    return resolved


def read_records(upper: Path, root: Path) -> set[str]:
    """Every program and library that was loaded, by its real path in the image."""
    text = "".join(file.read_text(errors="replace") for file in (upper / RECORDS).iterdir())
    paths = set(re.findall(r"(?:started program|calling init): (/.*)", text))
    return {resolve(path, [upper, root]) for path in paths}


def start(root: Path, config: Config, argv: list[str], driver: Path) -> Outcome:
    """Runs `argv` with the image's user, directory and variables. `root` is not changed."""
    user, home = find_user(root, config.get("User", "root"))
    with tempfile.TemporaryDirectory(dir=root.parent, prefix=".start-") as directory:
        scratch = Path(directory)
        preload_witness(scratch / "upper")
        command = [str(HACK / "enter.sh"), "start", str(root), directory, str(driver), user]
        command += ["env", "-i", f"--chdir={config.get('WorkingDir', '/')}", f"HOME={home}"]
        command += [*config["Env"], "LD_DEBUG=files", f"LD_DEBUG_OUTPUT=/{RECORDS}/loader", *argv]
        with (scratch / "output").open("wb") as log:
            container = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            wait_until_settled(container, scratch / "upper" / RECORDS)
            status = container.poll()
        finally:
            stop(container)
        output = (scratch / "output").read_text(errors="replace")
        return Outcome(status, output, read_records(scratch / "upper", root))
