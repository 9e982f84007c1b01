"""The images that the suite's pods run, under the names in upstream's test/utils/image/manifest.go.

They hold what those tests use of upstream's images, but on Debian.
"""

import os
import re
from dataclasses import replace
from pathlib import Path

from lab import debian, golang, images
from lab.oci import Image

PACKAGES = ("bash", "bash-static", "bind9-dnsutils", "curl", "iproute2", "libc-bin", "netcat-openbsd", "nginx")
UNUSED = re.compile(r"usr/share/(doc|info|locale|man|perl)|usr/lib/[^/]+/(gconv|perl)|var/|dev/|etc/(passwd|nginx)")
# Debian's BusyBox drops variables such as `data-1`, which upstream's passes on. Other tests expect ash's own messages.
SHELL = """\
#!/bin/bash
while IFS== read -rd '' name _; do
  [[ $name == *[!A-Za-z0-9_]* ]] && exec -a "$0" /bin/bash "$@"
done </proc/$$/environ
exec -a "$0" /bin/busybox "$@"
"""
NGINX = """\
user nobody root; daemon off; pid /tmp/nginx.pid; events {}
http { access_log /dev/stdout; server { listen 80; root /usr/share/nginx/html; } }
"""


def everything(programs: golang.Build) -> list[Image]:
    base, sources = _base(), golang.module_directory(golang.KUBERNETES_MODULE, programs.version) / "test/images"
    porter = {name: sources / "agnhost/porter" / name for name in ("localhost.crt", "localhost.key")}
    agnhost = Image(
        _names("agnhost:2.63.0", "agnhost:2.55"),
        {"agnhost": programs.path("agnhost"), **porter},
        {"Entrypoint": ["/agnhost"], "Cmd": ["pause"]},
        {"agnhost-2": "agnhost"},
        base=base,
    )

    def web_server(name: str) -> Image:
        pages = {page.name: page for page in sorted((sources / name / "html").iterdir())}
        return Image(_names(f"{name}:1.8"), pages, {**agnhost.config, "Cmd": ["test-webserver"]}, base=agnhost)

    return [
        *(base, agnhost, web_server("kitten"), web_server("nautilus"), _busybox()),
        Image(
            _names("nginx:1.15-4", "nginx:1.27-0"),
            {},
            {"Cmd": ["nginx", "-e", "stderr"]},
            texts={"etc/nginx/nginx.conf": NGINX, "var/lib/nginx/.keep": ""},
            base=base,
        ),
        Image(
            _names("nonewprivs:1.4"), {"nnp": programs.path("agnhost")}, {"Cmd": ["/nnp", "nonewprivs"]}, setuid=True
        ),
        Image(
            _names("sample-apiserver:1.29.2"),
            {"sample-apiserver": programs.path("sample-apiserver")},
            {"Entrypoint": ["/sample-apiserver"]},
        ),
        Image(("etcd:3.6.8-0",), {"usr/local/bin/etcd": golang.ETCD.path()}, {}),
    ]


def _names(*names: str) -> tuple[str, ...]:
    return tuple(f"e2e-test-images/{name}" for name in names)


def _tree() -> Path:
    return debian.unpacked(debian.STABLE, *PACKAGES)


def _base() -> Image:
    """Debian's tools, and BusyBox's in place of all others."""
    tree, busybox = _tree(), images.busybox()
    found = {str(path.relative_to(tree)): path for path in sorted(tree.rglob("*"))}
    kept = {name: path for name, path in found.items() if not UNUSED.match(name) and path.name != "bash-static"}
    applets = {f"usr/{name}": "busybox" for name in busybox.links if f"usr/{name}" not in kept}
    links = {name: os.readlink(path) for name, path in kept.items() if path.is_symlink()}
    files = {name: path for name, path in kept.items() if name not in links and path.is_file()}
    return Image(
        _names("glibc-dns-testing:2.0.0"),
        {**files, "usr/bin/busybox": busybox.files["bin/busybox"]},
        {"Cmd": ["bash"]},
        {**applets, **links, **images.MERGED_USR, "usr/bin/sh": "bash", "usr/bin/nc": "nc.openbsd"},
    )


def _busybox() -> Image:
    plain = images.busybox()
    return replace(
        plain,
        names=_names("busybox:1.37.0-1"),
        files={**plain.files, "bin/bash": _tree() / "usr/bin/bash-static"},
        links={name: target for name, target in plain.links.items() if name != "bin/sh"},
        texts={"bin/sh": SHELL},
    )
