"""The images in the lab's registry, under upstream's names and started as upstream's are."""

from dataclasses import replace
from pathlib import Path

from lab import conda, debian, golang, releases
from lab.oci import Image
from lab.shell import run

MERGED_USR = {name: f"usr/{name}" for name in ("bin", "sbin", "lib", "lib64")}
LIBC = ("usr/lib*/ld-linux*", *(f"usr/lib/*-gnu/lib{name}.so.?" for name in ("c", "m", "dl", "pthread", "resolv")))
NETFILTER_LIBRARIES = (
    *("xtables", "mnl", "nftnl", "nftables", "netfilter_conntrack", "nfnetlink"),
    *("edit", "gmp", "jansson", "tinfo", "bsd", "md"),
)
NETFILTER = (
    *("usr/sbin/xtables-nft-multi", "usr/sbin/nft", "usr/sbin/conntrack", "usr/lib/*-gnu/xtables/*", "etc/protocols"),
    *(f"usr/lib/*-gnu/lib{name}.so.{number}" for name in NETFILTER_LIBRARIES for number in ("?", "??")),
)


def coredns_version(built: bool) -> str:
    return golang.COREDNS.version if built else releases.version_of(conda.utilities() / "coredns")


def pause() -> Image:
    names = tuple(f"pause:{tag}" for tag in ("3.10", "3.10.1", "3.10.2"))
    files = {"pause": debian.stable() / "usr/bin/catatonit"}
    return Image(names, files, {"Entrypoint": ["/pause", "-P"], "User": "65535:65535"})


def busybox() -> Image:
    names = tuple(f"{name}:{tag}" for name in ("busybox", "library/busybox") for tag in ("latest", "1.37"))
    program = debian.stable() / "usr/bin/busybox"
    links = {f"bin/{applet}": "busybox" for applet in run(program, "--list").split() if applet != "busybox"}
    return Image(names, {"bin/busybox": program}, {"Cmd": ["sh"]}, links)


def coredns(built: bool) -> Image:
    if built:
        return replace(_of_go("coredns/coredns", golang.COREDNS, user="65532:65532"), binds_low_ports=True)
    files = {"coredns": conda.utilities() / "coredns"}
    return Image((f"coredns/coredns:v{coredns_version(built)}",), files, {"Entrypoint": ["/coredns"]})


def kube_proxy(version: str, binaries: Path) -> Image:
    files = {"usr/local/bin/kube-proxy": binaries / "kube-proxy", **from_debian(*LIBC, *NETFILTER)}
    # For the mode ipvs.
    files |= from_debian("usr/sbin/ipset", "usr/lib/*-gnu/libipset.so.??", tree=debian.unpacked(debian.STABLE, "ipset"))
    tools = (f"usr/sbin/{family}tables{job}" for family in ("ip", "ip6") for job in ("", "-save", "-restore"))
    links = {**MERGED_USR, **dict.fromkeys(tools, "xtables-nft-multi")}
    return Image((f"kube-proxy:v{version}",), files, {"Cmd": ["/usr/local/bin/kube-proxy"]}, links)


def control_plane(version: str, etcd: Path) -> list[Image]:
    """For kubeadm."""
    names = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
    programs = {f"{name}:v{version}": conda.kubernetes(version) / name for name in names}
    return [
        Image((name,), {f"usr/local/bin/{program.name}": program, **from_debian(*LIBC)}, {}, MERGED_USR)
        for name, program in {**programs, f"etcd:{releases.version_of(etcd)}-0": etcd}.items()
    ]


def addons() -> list[Image]:
    return [
        _of_go("metallb/controller", golang.METALLB_CONTROLLER),
        _of_go("metallb/speaker", golang.METALLB_SPEAKER),
        _of_go("metrics-server/metrics-server", golang.METRICS_SERVER, user="65534"),
        _of_go("rancher/local-path-provisioner", golang.LOCAL_PATH, folder="usr/bin/"),
        Image(
            (f"library/traefik:v{conda.TRAEFIK_VERSION}",),
            {"traefik": conda.traefik(), **from_debian(*LIBC)},
            {"Entrypoint": ["/traefik"]},
            MERGED_USR,
        ),
    ]


def _of_go(repository: str, build: golang.Build, user: str = "", folder: str = "") -> Image:
    path = f"{folder}{build.name}"
    return Image((f"{repository}:v{build.version}",), {path: build.path()}, {"Entrypoint": [f"/{path}"], "User": user})


def from_debian(*patterns: str, tree: Path | None = None) -> dict[str, Path]:
    tree = tree or debian.stable()
    return {str(path.relative_to(tree)): path for pattern in patterns for path in sorted(tree.glob(pattern))}
