"""The two servers on the workstation: files (downloads, manifests, apt) and the image registry."""

import json
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from lab import conda, debian, network
from lab.image_files import ImageFile
from lab.layout import (
    EXTRA_FILES,
    LOGS,
    MIRROR_PORT,
    MIRROR_URL,
    REGISTRY,
    REGISTRY_FILES,
    REGISTRY_URL,
    STATE,
    WORKSTATION,
)
from lab.oci import Image
from lab.shell import run, wait_for

COMMANDS = STATE / "servers.json"
START_SECONDS = 60


def create(directories: Iterable[Path]) -> None:
    EXTRA_FILES.mkdir()
    registry = {
        "version": "0.1",
        "log": {"level": "warn"},
        "storage": {"filesystem": {"rootdirectory": str(REGISTRY_FILES)}},
        "http": {"addr": REGISTRY},
    }
    (STATE / "registry.json").write_text(json.dumps(registry))
    file_server = (Path(sys.executable).resolve(), "-I", Path(__file__).with_name("file_server.py"))
    commands = {
        "mirror": (*file_server, WORKSTATION, str(MIRROR_PORT), EXTRA_FILES, *directories),
        "registry": (debian.stable() / "usr/bin/docker-registry", "serve", STATE / "registry.json"),
    }
    COMMANDS.write_text(json.dumps(commands, default=str))


def add(directory: Path) -> None:
    """Serve another tree from a running mirror."""
    run("cp", "--recursive", "--symbolic-link", "--force", "--no-target-directory", directory, EXTRA_FILES)


def start() -> None:
    for name, (program, *arguments) in _commands().items():
        options = ("--start", "--background", "--make-pidfile", "--output", LOGS / f"{name}.log")
        run(*network.INSIDE, *_daemon(name, program), *options, "--", *arguments)
    for url in (MIRROR_URL, f"{REGISTRY_URL}/v2/"):
        wait_for(url, START_SECONDS, *network.INSIDE, "curl", "--noproxy", "*", "-fsS", url)


def stop() -> None:
    for name, (program, *_) in _commands().items():
        run(*_daemon(name, program), "--stop", "--retry", "KILL/30", "--remove-pidfile")


def push(*images: Image | ImageFile) -> None:
    crane = (*network.INSIDE, conda.utilities() / "crane", "--insecure")
    for image in images:
        with tempfile.TemporaryDirectory(dir=STATE) as scratch:
            source = image.pushable(Path(scratch))
            for name in image.names:
                run(*crane, "push", source, f"{REGISTRY}/{name}", env={"PATH": "/usr/bin:/bin"})


def _commands() -> dict[str, list[str]]:
    return dict(json.loads(COMMANDS.read_text())) if COMMANDS.exists() else {}


def _daemon(name: str, program: str) -> tuple[str | Path, ...]:
    return "start-stop-daemon", "--oknodo", "--pidfile", STATE / f"{name}.pid", "--exec", program
