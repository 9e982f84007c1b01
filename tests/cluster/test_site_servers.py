"""A cluster whose binaries, charts, manifests and images all come from servers with a login and a private CA."""

import base64
import json
import shlex

import pytest

from lab import layout
from tests import site_servers
from tests.cluster.site import FAILED, IN_FULL
from tests.site_servers import PASSWORD, USER

pytestmark = pytest.mark.slow
FILES, REGISTRY = f"{layout.WORKSTATION}:8443", f"{layout.WORKSTATION}:5443"
BASIC = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
VAULTED = "a-vaulted-word"
CHART = {
    "Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
    "templates/all.yaml": """
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }} }
stringData: {word: {{ .Values.word }} }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }} }
spec:
  selector: {matchLabels: {app: {{ .Release.Name }} } }
  template:
    metadata: {labels: {app: {{ .Release.Name }} } }
    spec:
      terminationGracePeriodSeconds: 0
      containers: [{name: a, image: {{ quote .Values.image }}, command: [sleep, 1d]}]
""",
}


def publish(site, ca):
    for name, text in {**CHART, "../ca.pem": ca}.items():
        (site.directory / "shop" / name).parent.mkdir(exist_ok=True)
        (site.directory / "shop" / name).write_text(text)
    (site.directory / "config.json").write_text(json.dumps({"auths": {REGISTRY: {"auth": BASIC}}}))
    served = layout.EXTRA_FILES / "example.com"
    site.run("helm", "package", "shop", "--destination", served)
    site.run("helm", "repo", "index", served)
    pusher = {"DOCKER_CONFIG": str(site.directory), "SSL_CERT_FILE": str(site.directory / "ca.pem")}
    site.run("helm", "push", served / "shop-1.0.0.tgz", f"oci://{REGISTRY}/charts", env=pusher)
    (served / "map.yml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: from-a-url}}")


def test_a_cluster_and_its_releases_come_from_private_servers_and_no_login_is_left_behind(site):
    site.boot(control_planes=1, workers=0)
    ca = site_servers.certify(site.directory, layout.WORKSTATION)
    # The operator stands elsewhere: these lie beside the inventory, where Ansible reads no hidden directory.
    beside = layout.INVENTORY / ".site"
    beside.mkdir()
    (beside / "ca.pem").write_text(ca)
    (beside / "secret.yml").write_text(f"word: {VAULTED}\n")
    (beside / "image.yml.j2").write_text(f"image: {REGISTRY}/busybox:{{{{ shop_tag | default('1.37') }}}}\n")
    (site.directory / "vault").write_text("open\n")
    vault = {"ANSIBLE_VAULT_PASSWORD_FILE": str(site.directory / "vault")}
    site.run("ansible-vault", "encrypt", beside / "secret.yml", env=vault)

    login = {"username": USER, "password": PASSWORD}
    release = {"chart": "shop", "version": "1.0.0", "values_files": [".site/secret.yml", ".site/image.yml.j2"]}
    settings = {
        "download_mirror": f"https://{FILES}",
        "download_servers": [{"url": each, "ca": {"src": ".site/ca.pem"}, **login} for each in (FILES, REGISTRY)],
        "containerd_registries_mirrors": [{"prefix": REGISTRY, "mirrors": [{"host": REGISTRY, "ca": ca}]}],
        "containerd_registry_auth": [{"registry": REGISTRY, **login}],
        "kube_extra_manifests": ["https://example.com/map.yml"],
        "kube_helm_releases": [
            {"name": "shop", "repo": "https://example.com", "timeout": "{{ shop_timeout | default('5m') }}", **release},
            {"name": "till", "repo": f"oci://{REGISTRY}/charts", **release},
        ],
    }

    def play(*options, name="cluster", status=0, **extra_vars):
        run = site.play(name, "--diff", *options, status=status, env=vault | IN_FULL, **extra_vars)
        assert not [secret for secret in ("p@ss", BASIC, VAULTED) if secret in run.output]
        return run

    with (
        site.serving(*site_servers.nginx(site.directory, {FILES: f"location / {{ proxy_pass {layout.MIRROR_URL}; }}"})),
        site.serving(*site_servers.registry(site.directory, REGISTRY, layout.REGISTRY_FILES)),
    ):
        site.run("curl", "--insecure", "--retry-connrefused", "--retry", "10", f"https://{REGISTRY}/v2/")
        publish(site, ca)
        site.set(**settings)
        bundle = {"name": "bundle", "bundle_dir": "bundle", "registry_mirror": f"https://{REGISTRY}"}
        stranger = play(status=FAILED, download_servers=[{"url": FILES, "ca": ca}], **bundle)
        assert "Give its login in download_servers" in stranger.errors[0]
        play("-vvv", **bundle)
        index = (site.directory / "bundle/bundle.json").read_text()
        assert f"{REGISTRY}/busybox:1.37" in index and "p@ss" not in index and "p%40ss" not in index
        assert all(name in index for name in ("shop.tgz", "till.tgz", "map.yml", "kubelet", "kube-proxy:"))

        play("--check")
        refused = play(status=FAILED, download_servers=[{"url": FILES, "ca": ca}])
        assert "Give its login in download_servers" in refused.errors[0] and not refused.changed_hosts
        play("-vvv")
        assert base64.b64decode(site.get("secret", "till")["data"]["word"]).decode() == VAULTED
        site.kubectl("get", "configmap", "from-a-url")

        site.kubectl("delete", "deployment", "shop")
        drifted = play("--check", status=FAILED, kube_fail_on_drift=True)
        assert "create Deployment default/shop of the Helm release" in drifted.output
        play("--tags=addons")
        error = play("--tags=addons", status=FAILED, shop_tag="gone", shop_timeout=20).errors[0]
        assert "busybox:gone" in error and "Rolled back to revision 1" in error
        assert not play().changed_hosts
        for name in ("shop", "till"):
            assert site.get("deployment", name)["status"]["availableReplicas"] == 1

    # First, as sudo logs the search below.
    assert not [
        line for line in site.on("cp1", "journalctl --no-pager").splitlines() if "p@ss" in line or BASIC in line
    ]
    # containerd reads its logins from its own configuration.
    patterns = " ".join(f"-e {shlex.quote(secret)}" for secret in ("p@ss", BASIC))
    holders = site.on("cp1", f"grep -rlsF {patterns} /etc /var/lib/keelson /run/keelson /root /home /tmp", status=None)
    assert holders.split() == ["/etc/containerd/config.toml"]
