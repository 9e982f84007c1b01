"""The images in the lab's registry, under upstream's names and started as upstream's are."""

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


def everything(full: bool) -> list[Image]:
    plain = [_pause(), _busybox(), _old_coredns(), *map(_kube_proxy, conda.KUBERNETES_VERSIONS)]
    return plain + _built_with_go() if full else plain


def coredns_version(full: bool) -> str:
    return golang.COREDNS.version if full else releases.version_of(conda.utilities() / "coredns")


def _pause() -> Image:
    names = tuple(f"pause:{tag}" for tag in ("3.10", "3.10.1", "3.10.2"))
    files = {"pause": debian.stable() / "usr/bin/catatonit"}
    return Image(names, files, {"Entrypoint": ["/pause", "-P"], "User": "65535:65535"})


def _busybox() -> Image:
    names = tuple(f"{name}:{tag}" for name in ("busybox", "library/busybox") for tag in ("latest", "1.37"))
    program = debian.stable() / "usr/bin/busybox"
    links = {f"bin/{applet}": "busybox" for applet in run(program, "--list").split() if applet != "busybox"}
    return Image(names, {"bin/busybox": program}, {"Cmd": ["sh"]}, links)


def _old_coredns() -> Image:
    files = {"coredns": conda.utilities() / "coredns"}
    return Image((f"coredns/coredns:v{coredns_version(full=False)}",), files, {"Entrypoint": ["/coredns"]})


def _kube_proxy(version: str) -> Image:
    files = {"usr/local/bin/kube-proxy": conda.kubernetes(version) / "kube-proxy", **from_debian(*LIBC, *NETFILTER)}
    tools = (f"usr/sbin/{family}tables{job}" for family in ("ip", "ip6") for job in ("", "-save", "-restore"))
    links = {**MERGED_USR, **dict.fromkeys(tools, "xtables-nft-multi")}
    return Image((f"kube-proxy:v{version}",), files, {"Cmd": ["/usr/local/bin/kube-proxy"]}, links)


def _built_with_go() -> list[Image]:
    def image(repository: str, program: golang.Program, user: str = "", folder: str = "") -> Image:
        path = f"{folder}{program.name}"
        config = {"Entrypoint": [f"/{path}"], "User": user}
        names = (f"{repository}:v{program.version}",)
        return Image(names, {path: program.path()}, config, binds_low_ports=program is golang.COREDNS)

    return [
        image("coredns/coredns", golang.COREDNS, user="65532:65532"),
        image("metallb/controller", golang.METALLB_CONTROLLER),
        image("metallb/speaker", golang.METALLB_SPEAKER),
        image("metrics-server/metrics-server", golang.METRICS_SERVER, user="65534"),
        image("rancher/local-path-provisioner", golang.LOCAL_PATH, folder="usr/bin/"),
    ]


def from_debian(*patterns: str) -> dict[str, Path]:
    tree = debian.stable()
    return {str(path.relative_to(tree)): path for pattern in patterns for path in sorted(tree.glob(pattern))}
