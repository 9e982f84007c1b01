"""Programs packed as upstream publishes them: the same URLs, archive layouts and checksum files."""

import gzip
import hashlib
import re
import subprocess
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path

from lab import cache, conda, debian, disk, golang
from lab.layout import ARCHITECTURE

VERSION = re.compile(r"\d+\.\d+\.\d+")
PLATFORM = f"linux-{ARCHITECTURE}"
# The three forms of checksum file. The last has the frame of a signed one, but the lab has no key to sign with.
ALONE = "{digest}"
PAIR = "{digest}  {name}\n"
FRAMED = (
    f"-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n{PAIR}"
    "-----BEGIN PGP SIGNATURE-----\nComment: repacked for the lab, and not signed\n\n-----END PGP SIGNATURE-----\n"
)


@dataclass(frozen=True)
class Download:
    url: str
    content: Path | dict[str, Path]  # a bare program, or an archive's members
    checksum_files: dict[str, str]  # name and form; `{name}` stands for the download's own name

    def directory(self) -> Path:
        """A tree laid out as <upstream host>/<upstream path>."""
        return cache.entry(f"download-{self.url.rpartition('/')[2]}", self, self._publish)

    def sha256(self) -> str:
        return (self.directory() / ".sha256").read_text()

    def _publish(self, tree: Path) -> None:
        file = tree / self.url.removeprefix("https://")
        file.parent.mkdir(parents=True)
        _pack(file, self.content)
        with file.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
        (tree / ".sha256").write_text(digest)
        for name, form in self.checksum_files.items():
            file.with_name(name.format(name=file.name)).write_text(form.format(digest=digest, name=file.name))


@dataclass(frozen=True)
class Release:
    setting: str
    version: str
    downloads: list[Download]


def packaged() -> list[Release]:
    """etcd, the newer first, and containerd."""
    testing, stable = ((tree / "usr/bin") for tree in (debian.testing(), debian.stable()))
    return [_etcd(testing), _etcd(stable), _containerd(testing)]


def built() -> list[Release]:
    """etcd and containerd from their Go modules."""
    return [_etcd(golang.ETCD.directory()), _containerd(golang.CONTAINERD.directory())]


def common(full: bool = False, suite: str = debian.STABLE) -> list[Release]:
    # Testing's runc needs a newer glibc than Debian 12 has.
    is_stable = suite == debian.STABLE
    runc = debian.testing() / "usr/bin/runc" if is_stable else debian.unpacked(suite, "runc") / "usr/sbin/runc"
    return [_runc(runc), _cni(), _helm(), _rclone(), *([_crictl()] if full else [])]


def version_of(program: Path, argument: str = "--version") -> str:
    """Ask a program, in the hosts' own root, since the machine's libraries may be too old for it."""

    def ask(target: Path) -> None:
        script = 'mount --bind "$1" "$2/usr/bin/true" && exec chroot "$2" /usr/bin/true "$3"'
        command = ["unshare", "--mount", "sh", "-c", script, "sh", str(program), str(disk.root()), argument]
        said = subprocess.check_output(command, stderr=subprocess.STDOUT, stdin=subprocess.DEVNULL, text=True)
        (target / "version").write_text(VERSION.findall(said)[0])

    return (cache.entry(f"version-{program.name}", program, ask) / "version").read_text()


def packaged_version(tree: Path, package: str) -> str:
    with gzip.open(tree / f"usr/share/doc/{package}/changelog.Debian.gz", "rt") as log:
        return str(VERSION.findall(log.readline())[0])


def kubernetes(version: str, binaries: Path) -> Release:
    base = f"https://dl.k8s.io/release/v{version}/bin/linux/{ARCHITECTURE}"
    downloads = [Download(f"{base}/{name}", binaries / name, {"{name}.sha256": ALONE}) for name in golang.KUBERNETES]
    return Release("kube_version", version, downloads)


def _etcd(binaries: Path) -> Release:
    version = version_of(binaries / "etcd")
    folder = f"etcd-v{version}-{PLATFORM}"
    members = {f"{folder}/{name}": binaries / name for name in ("etcd", "etcdctl", "etcdutl")}
    url = _github("etcd-io/etcd", version, f"{folder}.tar.gz")
    return Release("etcd_version", version, [Download(url, members, {"SHA256SUMS": PAIR})])


def _containerd(binaries: Path) -> Release:
    version = version_of(binaries / "containerd")
    members = {f"bin/{name}": binaries / name for name in ("containerd", "containerd-shim-runc-v2", "ctr")}
    url = _github("containerd/containerd", version, f"containerd-{version}-{PLATFORM}.tar.gz")
    return Release("containerd_version", version, [Download(url, members, {"{name}.sha256sum": PAIR})])


def _runc(program: Path) -> Release:
    version = version_of(program)
    url = _github("opencontainers/runc", version, f"runc.{ARCHITECTURE}")
    return Release("runc_version", version, [Download(url, program, {"runc.sha256sum": FRAMED})])


def _cni() -> Release:
    plugins = debian.testing() / "usr/lib/cni"
    # Debian builds these without a version.
    version = packaged_version(debian.testing(), "containernetworking-plugins")
    # Debian's containerd adds a test helper to this directory.
    members = {f"./{path.name}": path for path in sorted(plugins.iterdir()) if path.name != "cni-bridge-fp"}
    url = _github("containernetworking/plugins", version, f"cni-plugins-{PLATFORM}-v{version}.tgz")
    return Release("cni_version", version, [Download(url, members, {"{name}.sha256": PAIR})])


def _helm() -> Release:
    program = conda.utilities() / "helm"
    version = version_of(program, "version")
    url = f"https://get.helm.sh/helm-v{version}-{PLATFORM}.tar.gz"
    checksum_files = {"{name}.sha256sum": PAIR, "{name}.sha256": ALONE}
    return Release("helm_version", version, [Download(url, {f"{PLATFORM}/helm": program}, checksum_files)])


def _rclone() -> Release:
    program = conda.utilities() / "rclone"
    version = version_of(program)
    folder = f"rclone-v{version}-{PLATFORM}"
    url = f"https://downloads.rclone.org/v{version}/{folder}.zip"
    return Release("rclone_version", version, [Download(url, {f"{folder}/rclone": program}, {"SHA256SUMS": FRAMED})])


def _crictl() -> Release:
    version = golang.CRICTL.version
    url = _github("kubernetes-sigs/cri-tools", version, f"crictl-v{version}-{PLATFORM}.tar.gz")
    members = {"crictl": golang.CRICTL.path()}
    return Release("crictl_version", version, [Download(url, members, {"{name}.sha256": ALONE})])


def _github(repository: str, version: str, name: str) -> str:
    return f"https://github.com/{repository}/releases/download/v{version}/{name}"


def _pack(file: Path, content: Path | dict[str, Path]) -> None:
    if isinstance(content, Path):
        file.symlink_to(content)
    elif file.suffix == ".zip":
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as zipped:
            for name, source in content.items():
                zipped.write(source, name)
    else:
        with tarfile.open(file, "w:gz", compresslevel=1, dereference=True) as archive:
            for name, source in content.items():
                archive.add(source, name)
