"""The settings of where programs and images come from, and by which way."""

from __future__ import annotations

import re
import ssl
from dataclasses import dataclass
from typing import Any

from . import kinds
from .declaration import setting
from .kinds import boolean, choice, kind, list_of, matching, record, text

ARCHITECTURES = ("amd64", "arm64")
REGISTRY = r"[a-z0-9][a-z0-9.-]*(:[0-9]{1,5})?"
# By registry, the setting that names its stand-in.
IMAGE_REPOSITORIES = {
    "registry.k8s.io": "kube_image_repo",
    "gcr.io": "gcr_image_repo",
    "docker.io": "docker_image_repo",
    "quay.io": "quay_image_repo",
    "ghcr.io": "github_image_repo",
}

image = matching("image", r"\w[\w.:/@-]*", "Give an image, such as registry.example.com/busybox:1.37.")
repository = matching(
    "registry[/path]",
    rf"{REGISTRY}(/[\w.-]+)*",
    "Give a registry without https:// or a last slash, such as registry.example.com/k8s.",
    True,
)
exemptions = list_of(matching("name or range", r"[\w.*:/\[\]-]+", "Give names, addresses or ranges.", True))


@kind("URL")
def proxy_url(value: Any) -> str:
    found = re.fullmatch(r"(https?://)?([\w.~%!$&*+,;=:-]+@)?([\w.:\[\]-]+)/?", text.parse(value).strip(), re.I | re.A)
    if not found:
        raise ValueError("Write it as http://proxy.example.com:3128, with any user and password percent-encoded.")
    return (found[1] or "http://").lower() + (found[2] or "") + found[3]


@kind("URL")
def mirror_url(value: Any) -> str:
    return kinds.url.parse(value if "://" in text.parse(value) else f"https://{text.parse(value).strip()}")


@kind("list of PEM or path")
def authorities(value: Any) -> list[bytes | str]:
    return [kinds.pem_or_host_path.parse(each) for each in (value if isinstance(value, list) else [value])]


_mirror = record(
    "mirror",
    {
        "host": mirror_url,
        "capabilities": list_of(choice("pull", "resolve", "push")),
        "skip_verify": boolean,
        "override_path": boolean,
        "ca": authorities,
        "client": kinds.anything,
        "header": kinds.mapping,
    },
    "host",
)
_prefix = matching("registry", rf"{REGISTRY}|_default", "Give a registry's name, such as docker.io, or _default.", True)
_registry = record("registry", {"prefix": _prefix, "server": mirror_url, "mirrors": list_of(_mirror)}, "prefix")


@kind("registry")
def login_host(value: Any) -> str:
    return _prefix.parse(re.sub(r"^https?://|/$", "", text.parse(value).strip()))


_login = record(
    "login", {"registry": login_host, "username": text, "password": text}, "registry", "username", "password"
)


@kind("URL")
def server_url(value: Any) -> str:
    url = mirror_url.parse(re.sub("(?i)^oci://", "", text.parse(value).strip()))
    if not re.fullmatch(r"https?://([\w.-]+|\[[0-9a-fA-F:]+\])(:[0-9]{1,5})?(/[^?#]*)?", url):
        raise ValueError("Give a server and perhaps a path, such as https://harbor.example.com/shop.")
    return url


@kind("PEM text, or {src: FILE}")
def certificates(value: Any) -> str:
    pattern = r"(?s)-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----"
    blocks = re.findall(pattern, kinds.content.parse(value).decode(errors="replace"))
    found = "".join(f"{line.strip()}\n" for block in blocks for line in block.splitlines())
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=found)
    except (ssl.SSLError, ValueError, TypeError):
        raise ValueError("Give certificates in PEM, or {src: FILE} for a file on the controller.") from None
    return found


_user = matching("user", r"[^:\n]+", "Give a user's name, which holds no colon.")
_server = record("server", {"url": server_url, "username": _user, "password": text, "ca": certificates}, "url")


@kind("server")
def server(value: Any) -> dict[str, str]:
    entry = _server.parse({"url": value} if isinstance(value, str) else value)
    if ("username" in entry) != ("password" in entry):
        raise ValueError("Give both username and password. A token goes in password.")
    # As a file or a block of YAML leaves it.
    return entry | ({"password": entry["password"].rstrip("\r\n")} if "password" in entry else {})


@dataclass(frozen=True)
class ProxySettings:
    http_proxy: str | None = setting(proxy_url, None, "Proxy for `http://`.", per_host=True, secret=True)
    https_proxy: str | None = setting(proxy_url, None, "Proxy for `https://`.", per_host=True, secret=True)
    no_proxy: list[str] = setting(
        exemptions, [], "Names and ranges to reach directly, besides the cluster's own.", per_host=True
    )
    additional_no_proxy: list[str] = setting(exemptions, [], "More of them.", per_host=True)
    https_proxy_cert_file: str | None = setting(
        kinds.host_path, None, "The CA of a proxy that opens TLS, as a file that is on the host.", per_host=True
    )


@dataclass(frozen=True)
class DownloadSettings:
    download_mirror: str | None = setting(
        kinds.url, None, "Base URL of a mirror laid out as `<upstream host>/<upstream path>`.", per_host=True
    )
    dl_k8s_io_url: str = setting(kinds.url, "https://dl.k8s.io", "A stand-in for that server alone.", per_host=True)
    github_url: str = setting(kinds.url, "https://github.com", "A stand-in for that server alone.", per_host=True)
    download_servers: list[dict[str, str]] = setting(
        kinds.numbered(server),
        [],
        "Your own servers, each with `url` and perhaps `username`, `password` and `ca`. No mirror stands in for them.",
        secret=True,
    )
    download_run_once: bool = setting(
        boolean,
        False,
        "The controller downloads each binary once, and [copies it to the hosts](air-gap.md#one-link-for-all-hosts).",
        per_host=True,
    )
    download_checksums: dict[str, str] = setting(
        kinds.mapping_of(kinds.url, kinds.sha256),
        {},
        "Digests by upstream URL. They take the place of the catalogue's and the published ones.",
    )
    bundle_dir: str | None = setting(
        kinds.local_path, None, "The directory that `bundle` fills. Set, hosts get programs and images only from it."
    )
    bundle_architectures: list[str] = setting(
        list_of(choice(*ARCHITECTURES)), [], "What `bundle` gathers for. Set, it contacts no host."
    )
    bundle_static_containerd: bool = setting(
        boolean, False, "With `bundle_architectures`: also the build for a glibc before 2.35, as on Red Hat 9."
    )
    bundle_images: list[str] = setting(list_of(image), [], "More images for the bundle.")


def _repository(registry: str) -> Any:
    return setting(repository, registry, f"Where the images of `{registry}` are pulled from.", per_host=True)


@dataclass(frozen=True)
class RegistrySettings:
    registry_mirror: str | None = setting(kinds.url, None, "A registry that stands in for every other.", per_host=True)
    containerd_registries_mirrors: list[dict[str, Any]] = setting(
        list_of(_registry), [], "Mirrors and CAs by registry. See docs/air-gap.md.", per_host=True, secret=True
    )
    containerd_registry_auth: list[dict[str, Any]] = setting(
        list_of(_login), [], "Logins, each with `registry`, `username` and `password`.", per_host=True, secret=True
    )
    kube_image_repo: str = _repository("registry.k8s.io")
    gcr_image_repo: str = _repository("gcr.io")
    docker_image_repo: str = _repository("docker.io")
    quay_image_repo: str = _repository("quay.io")
    github_image_repo: str = _repository("ghcr.io")
