"""Downloads, charts and images from real servers that want a login and have a CA of their own."""

import hashlib
import json
import socket
import subprocess
import tarfile
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from ansible_collections.keelson.k8s.plugins.module_utils import commands, download, https, proxy, servers
from ansible_collections.keelson.k8s.plugins.module_utils.errors import Failure
from ansible_collections.keelson.k8s.plugins.module_utils.host.part import Download
from ansible_collections.keelson.k8s.plugins.module_utils.waiting import NotYet, wait_for
from ansible_collections.keelson.k8s.plugins.plugin_utils import catalogue
from ansible_collections.keelson.k8s.plugins.plugin_utils.bundle.gatherer import Gatherer
from ansible_collections.keelson.k8s.plugins.plugin_utils.bundle.needs import Needs
from ansible_collections.keelson.k8s.plugins.plugin_utils.problems import Problems
from lab import layout, tools
from tests import site_servers
from tests.modules.apiserver import free_ports
from tests.modules.releases import Releases
from tests.site_servers import PASSWORD, USER
from tests.unit.addon_clusters import cluster

MAP = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "map"}}
BASIC = servers.Server("", USER, PASSWORD).basic


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    """`files` and `registry` want the login. `files` redirects to two that do not: another host, and another port."""
    directory = tmp_path_factory.mktemp("company")
    ports = free_ports(4)
    files, registry, other_port = (f"127.0.0.1:{port}" for port in ports[:3])
    other_host, root = f"127.0.0.2:{ports[3]}", directory / "root"
    root.mkdir()
    ca = site_servers.certify(directory, "127.0.0.1", "127.0.0.2")
    (directory / "ca.pem").write_text(ca)
    moved = {"host": other_host, "port": other_port, "self": files}
    redirects = " ".join(f"rewrite ^/to-{name}/(.*) https://{to}/$1 redirect;" for name, to in moved.items())
    # In front of the registry too, with the blobs elsewhere, as with an object store.
    (root / "blobs").symlink_to(directory / "storage/docker/registry/v2/blobs/sha256")
    redirects += f" rewrite ^/v2/moved/.*/blobs/sha256:(..)(.*) https://{other_host}/blobs/$1/$1$2/data redirect;"
    redirects += f" location /v2/ {{ proxy_pass https://{registry}; }}"
    public = dict.fromkeys((other_host, other_port), f"root {root};")

    def listens(address):
        try:
            socket.create_connection(address.split(":"), 1).close()
        except OSError as error:
            raise NotYet(str(error)) from None

    def requests():
        # nginx logs a request after its answer, but before it turns to the next one.
        https.request(f"https://{other_port}/", str(directory / "ca.pem"), method="HEAD", timeout=30)
        return [line.split() for line in (directory / "access.log").read_text().splitlines()]

    with ExitStack() as stack:
        log = stack.enter_context((directory / "servers.log").open("w"))
        for command in (
            site_servers.nginx(directory, {files: f"root {root}; {redirects}"}, public),
            site_servers.registry(directory, registry, directory / "storage"),
        ):
            process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            stack.callback(process.kill)
        for address in (files, registry):
            wait_for(f"{address} (log in {directory})", partial(listens, address), 30)
        login = {"username": USER, "password": PASSWORD, "ca": ca}
        (directory / "config.json").write_text(json.dumps({"auths": {registry: {"auth": BASIC}}}))
        yield SimpleNamespace(
            root=root,
            files=f"https://{files}",
            registry=registry,
            ca=ca,
            listed=[{"url": files, **login}, {"url": f"oci://{registry}", **login}],
            requests=requests,
            pusher={"SSL_CERT_FILE": str(directory / "ca.pem"), "DOCKER_CONFIG": str(directory)},
        )


@pytest.fixture(autouse=True)
def on_loopback(monkeypatch):
    monkeypatch.setattr(servers, "_known", None)
    monkeypatch.setattr(proxy, "_ordered", None)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("NO_PROXY", "*")


@pytest.fixture
def processes(monkeypatch):
    """The arguments and environment of every program that is run."""
    seen, run = [], subprocess.run

    def watched(argv, **options):
        seen.append([argv, options.get("env")])
        return run(argv, **options)

    monkeypatch.setattr(subprocess, "run", watched)
    return seen


@pytest.fixture
def shop(apiserver, company, tmp_path):
    """Its chart is in the repository /charts and in the registry."""
    shop = Releases(apiserver, tmp_path)
    shop.holds(MAP)
    shop.helm("package", shop.chart, f"--destination={company.root}/charts")
    shop.helm("repo", "index", company.root / "charts")
    shop.helm("push", company.root / "charts/shop-1.2.3.tgz", f"oci://{company.registry}/charts", env=company.pusher)
    return shop


def has_no_login(*things):
    text = json.dumps(things, default=str)
    return "p@ss" not in text and BASIC not in text


def test_a_login_goes_to_its_own_server_and_along_no_redirect_to_another(company):
    (company.root / "moved").write_text("content")
    servers.use(catalogue.own_servers(cluster(download_servers=company.listed).settings))
    for name in ("host", "port", "self"):
        assert download.read(f"{company.files}/to-{name}/moved") == b"content"
    users = {server: user for server, path, _, user in company.requests() if path == "/moved"}
    assert users.pop(company.files.removeprefix("https://")) == USER and list(users.values()) == ["-", "-"]


@pytest.mark.parametrize("where", ["repository", "archive", "registry", "registry as repo", "index of a registry"])
def test_a_private_chart_is_installed(shop, company, processes, where):
    (company.root / "oci").mkdir(exist_ok=True)
    listed = {"version": "1.2.3", "urls": [f"oci://{company.registry}/charts/shop:1.2.3"]}
    (company.root / "oci/index.yaml").write_text(
        yaml.safe_dump({"entries": {"a": [{}], "shop": [{}, listed], "z": [{}]}})
    )
    named = {"chart": "shop", "version": "1.2.3"}
    entry = {
        "repository": {"repo": f"{company.files}/charts/", **named},
        "archive": {"chart": f"{company.files}/charts/shop-1.2.3.tgz"},
        "registry": {**named, "chart": f"oci://{company.registry}/charts/shop"},
        "registry as repo": {"repo": f"oci://{company.registry}/charts/", **named},
        "index of a registry": {"repo": f"{company.files}/oci", **named},
    }[where]
    # No mirror stands in for a server of the site.
    settings = {"download_servers": company.listed, "download_mirror": "http://127.0.0.3:1"}
    result = shop.run(settings=settings, **entry)
    assert shop.get("configmap", "map") and has_no_login(result, processes)


def test_a_registry_that_redirects_to_another_host_gives_no_login_away(shop, company):
    shop.helm("push", company.root / "charts/shop-1.2.3.tgz", f"oci://{company.registry}/moved", env=company.pusher)
    chart = f"{company.files.replace('https', 'oci')}/moved/shop"
    shop.run(check=True, settings={"download_servers": company.listed}, chart=chart, version="1.2.3")
    assert {user for _, path, _, user in company.requests() if path.startswith("/blobs/")} == {"-"}


@pytest.mark.parametrize("server", ["files", "registry"])
@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"ca": None}, "If a CA of your own has signed its certificate, give that in download_servers"),
        ({"username": None, "password": None}, "Give its login in download_servers"),
        ({"password": "p@ssed out"}, r"Check the login of https://\S+ in download_servers"),
    ],
)
def test_a_check_says_what_a_server_misses(apiserver, company, tmp_path, server, given, said):
    repo = company.files if server == "files" else f"oci://{company.registry}"
    settings = {"download_servers": [each | given for each in company.listed]}
    with pytest.raises(Failure, match=said) as failure:
        Releases(apiserver, tmp_path).run(check=True, settings=settings, repo=repo, chart="shop", version="1.2.3")
    assert has_no_login(failure.value)


def test_a_manifest_a_chart_and_helm_for_a_check_come_through_a_private_mirror(shop, company, tmp_path):
    (company.root / "example.test").mkdir()
    (company.root / "example.test/charts").symlink_to("../charts")
    (company.root / "example.test/far.yml").write_text(json.dumps({**MAP, "metadata": {"name": "far"}}))
    (company.root / "helm").symlink_to(shop.program)
    mirrored = partial(shop.order, download_servers=company.listed, download_mirror=company.files)
    release = shop.entry(repo="https://example.test/charts", chart="shop", version="1.2.3")
    digest = hashlib.sha256(Path(shop.program).read_bytes()).hexdigest()
    helm = Download(f"{company.files}/helm", "helm", digest, "", str(tmp_path / "opt/helm"), ["helm"], False)
    without_helm = {"helm": helm.paths[0], "helm_download": helm}

    before = set(tmp_path.iterdir())
    (diff,) = shop.carry_out(replace(mirrored(kube_helm_releases=[release]), **without_helm), check=True)["diff"]
    assert diff["after_header"] == f"ConfigMap {shop.namespace}/map" and set(tmp_path.iterdir()) == before
    dead = mirrored(kube_helm_releases=[{**release, "repo": "https://charts.corp.test"}])
    with pytest.raises(Failure, match=r"charts\.corp\.test/index\.yaml: .*404.* list it in download_servers"):
        shop.carry_out(replace(dead, **without_helm), check=True)

    manifest = {"url": "https://example.test/far.yml", "namespace": shop.namespace}
    shop.carry_out(mirrored(kube_helm_releases=[release], kube_extra_manifests=[manifest]))
    assert shop.get("configmap", "map") and shop.get("configmap", "far")
    shop.carry_out(shop.order(kube_extra_manifests=[{"name": "far", "state": "absent"}]))


@pytest.mark.slow
def test_a_bundle_is_gathered_from_private_servers_and_holds_no_login(shop, company, processes, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tools.directory()}:/usr/bin:/bin")
    image, layer = f"{company.registry}/shop:1", tmp_path / "layer.tar"
    with tarfile.open(layer, "w") as tar:
        tar.add(shop.chart, "shop")
    commands.run(["crane", "append", f"--new_layer={layer}", f"--new_tag={image}"], env=company.pusher)
    commands.run(["crane", "mutate", f"--set-platform=linux/{layout.ARCHITECTURE}", image], env=company.pusher)
    (company.root / "near.yml").write_text(json.dumps(MAP))
    named = {"chart": "shop", "version": "1.2.3"}
    given = cluster(
        kube_network_plugin="none",
        download_mirror=company.files,
        # A registry that only the nodes' settings name.
        download_servers=[*company.listed[:1], company.listed[1] | {"url": f"{company.registry}/charts"}],
        containerd_registry_auth=[{"registry": company.registry, "username": USER, "password": PASSWORD}],
        kube_extra_manifests=[f"{company.files}/near.yml"],
        kube_helm_releases=[
            {"name": "a", "repo": f"{company.files}/charts", **named},
            {"name": "b", "repo": f"oci://{company.registry}/charts", **named},
        ],
    )
    for name, component in (("kubectl", "kubernetes"), ("helm", "helm")):
        wanted = catalogue.download(name, given.versions[component], layout.ARCHITECTURE, given.settings)
        path = company.root / wanted.upstream.removeprefix("https://")
        path.parent.mkdir(parents=True)
        if wanted.archive:
            with tarfile.open(path, "w", dereference=True) as tar:
                tar.add(tools.directory() / name, name)
        else:
            path.symlink_to(tools.directory() / name)
        given.settings.download_checksums[wanted.upstream] = hashlib.sha256(path.read_bytes()).hexdigest()
    for name in ("kube-proxy:v1.34.3", "coredns/coredns:v1.12.1", "metrics-server/metrics-server:v0.9.0"):
        commands.run(["crane", "copy", image, f"{company.registry}/{name}"], env=company.pusher)

    gatherer = Gatherer(given, tmp_path / "bundle", Problems())
    gatherer.settings = replace(gatherer.settings, kube_image_repo=company.registry)
    gatherer.gather(Needs(architectures={layout.ARCHITECTURE}, images={image}), str)
    assert len(gatherer.bundle.files) == 3 and image in gatherer.bundle.images[layout.ARCHITECTURE]
    held = [path.read_text(errors="replace") for path in (tmp_path / "bundle").rglob("*") if path.is_file()]
    assert has_no_login(held, processes)
