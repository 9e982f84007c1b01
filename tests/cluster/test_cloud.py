"""A cluster as on a cloud: an external provider, a key for one bucket, many secrets, and the report that lacks them.

No cloud's controller runs here. The test makes its edits to the Nodes.
"""

import base64
import json
import re
import secrets
import stat
import tarfile
from types import SimpleNamespace

import pytest
from cryptography import x509

from lab import hosts, layout
from tests import seaweed
from tests.cluster import s3
from tests.cluster.site import BUSYBOX, FAILED, Site, eventually

pytestmark = pytest.mark.slow
HOSTS = ("cp1", "w1")
UNINITIALIZED = "node.cloudprovider.kubernetes.io/uninitialized"
PUBLIC_ADDRESS, PUBLIC_NAME = f"{layout.NETWORK}.240", "w1.cloud.test"
PLANTED = {place: secrets.token_urlsafe(15) for place in ("secret", "pod", "variable", "registry", "server", "file")}
TOKEN = f"{secrets.token_hex(3)}.{secrets.token_hex(8)}"


@pytest.fixture(scope="module")
def cloud(lab_session, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("operator")).boot(control_planes=1, workers=1)
    with s3.serving(site, tmp_path_factory.mktemp("s3")) as store:
        flags = {"cloud-provider": "external", "provider-id": "lab://{{ inventory_hostname }}", "node-labels": "pool=a"}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "shop"}}
        site.set(
            **store.settings
            | {"etcd_backup_rclone_config": {"s3": {**store.remote, "access_key_id": seaweed.NARROW_KEY}}},
            kubelet_extra_args=flags,
            kube_bootstrap_token=TOKEN,
            kube_extra_manifests=[{"name": "shop", "definition": {**secret, "stringData": {"a": PLANTED["secret"]}}}],
            etcd_extra_vars={"ETCD_OF_THE_SITE": PLANTED["variable"]},
            containerd_registry_auth=[{"registry": "registry.test", "username": "a", "password": PLANTED["registry"]}],
            download_servers=[{"url": "files.test", "username": "a", "password": PLANTED["server"]}],
            kube_control_plane_extra_files={"tokens.csv": f"{PLANTED['file']},robot,1\n"},
        )
        store.ready()
        refused = site.play(status=FAILED, etcd_backup_store="s3:another")
        units = site.on("cp1", "systemctl list-unit-files 'kube*' etcd.service --no-legend", status=None)
        yield SimpleNamespace(site=site, store=store, refused=refused, units=units, first=site.play())


def test_a_store_is_tried_before_the_install_and_a_key_for_its_bucket_alone_will_do(cloud):
    (error,) = cloud.refused.errors
    assert "etcd_backup_store is s3:another, which does not take backups" in error and "403" in error
    assert not cloud.units and not cloud.store.rclone("lsf", "--include=trial-*", s3.BACKUPS)
    cloud.site.on("cp1", "systemctl start keelson-backup")
    assert cloud.store.backups()


def test_nodes_wait_for_their_cloud_and_then_serve_under_its_names(cloud):
    site = cloud.site
    assert "Every node waits for the cloud's controller manager" in " ".join(cloud.first.output.split())
    for host in HOSTS:
        node = site.get("node", host)
        assert node["spec"]["providerID"] == f"lab://{host}" and node["metadata"]["labels"]["pool"] == "a"
        site.kubectl("taint", "node", host, f"{UNINITIALIZED}:NoSchedule-")
    more = [{"type": "ExternalIP", "address": PUBLIC_ADDRESS}, {"type": "ExternalDNS", "address": PUBLIC_NAME}]
    edits = [{"op": "add", "path": "/status/addresses/-", "value": each} for each in more]
    site.kubectl("patch", "node", "w1", "--subresource=status", "--type=json", "--patch", json.dumps(edits))

    def served_names():
        site.on("cp1", "systemctl start keelson-approve")
        pem = site.on("w1", "sed -n '/BEGIN CERT/,/END CERT/p' /var/lib/kubelet/pki/kubelet-server-current.pem")
        names = x509.load_pem_x509_certificate(pem.encode()).extensions.get_extension_for_class(
            x509.SubjectAlternativeName
        )
        assert {PUBLIC_ADDRESS, PUBLIC_NAME} <= {str(name.value) for name in names.value}, site.kubectl("get", "csr")
        return True

    eventually("a certificate with the cloud's names", served_names, 90)
    again = site.play()
    assert not again.changed_hosts and "waits for the cloud" not in again.output
    assert UNINITIALIZED not in site.kubectl("get", "nodes", "--output=jsonpath={..taints}")


def secrets_of(cloud):
    """By where each is from. Of a key, every line, in PEM and as a kubeconfig would hold it."""
    site, found = (
        cloud.site,
        {**PLANTED, "token": TOKEN.partition(".")[2], "s3": cloud.store.remote["secret_access_key"]},
    )
    for item in site.get("secrets", "--all-namespaces")["items"]:
        for key, value in item["data"].items():
            if len(text := base64.b64decode(value).decode()) >= 16 and key not in ("description", "auth-extra-groups"):
                found[f"Secret {item['metadata']['name']} {key}"] = text
    for host in HOSTS:
        places = "/etc/kubernetes /var/lib/kubelet /var/lib/keelson /run/keelson"
        texts = site.on(host, f"grep -rIlsE 'PRIVATE KEY|client-key-data|secretbox|^eyJ' {places} | xargs awk 1")
        for encoded in re.findall(r'client-key-data"?: "?([\w+/=]+)', texts):
            texts += f"\n{base64.b64decode(encoded).decode()}"
            found[f"{host} kubeconfig {len(found)}"] = encoded[60:120]
        keys = re.findall(r"(?s)BEGIN [A-Z ]*PRIVATE KEY-----(.*?)-----END", texts)
        tokens = re.findall(r"(?m)^eyJ[\w-]+\.[\w-]+\.([\w-]+)", texts)
        assert keys and tokens, host
        lines = [line for key in keys for line in key.split() if len(line) > 20]
        for number, text in enumerate([*lines, *tokens, *re.findall(r'"?secret"?: "?([\w+/=]{40,})', texts)]):
            found[f"{host} key or token {number}"] = text
    found["encryption"] = re.search(r"[\w+/]{43}=", site.on("cp1", "cat /etc/kubernetes/encryption.yaml"))[0]
    return found


def report(site, name):
    run = site.play("status", status=None, status_report=name)
    assert not run.changed_hosts and f"Report: {site.directory / name}" in run.output, run.output
    assert stat.S_IMODE((site.directory / name).stat().st_mode) == 0o600
    with tarfile.open(site.directory / name) as archive:
        members = (member for member in archive if member.isfile())
        return {each.name.partition("/")[2]: archive.extractfile(each).read().decode() for each in members}


def leaks(texts, wanted):
    spellings = {name: (text, base64.b64encode(text.encode()).decode()) for name, text in wanted.items()}
    return {(name, file) for name, own in spellings.items() for file in texts if any(s in texts[file] for s in own)}


def test_the_report_tells_much_and_holds_no_key_token_or_secret(cloud):
    site, probe = cloud.site, {"exec": {"command": ["sh", "-c", "echo $WORD; false"]}, "periodSeconds": 1}
    container = {"name": "a", "image": BUSYBOX, "command": ["sleep", "1d"], "readinessProbe": probe}
    container["env"] = [{"name": "WORD", "value": PLANTED["pod"]}]
    spec = {"nodeName": "w1", "containers": [container]}
    site.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "talkative"}, "spec": spec})
    eventually("an event with the pod's secret", lambda: PLANTED["pod"] in site.kubectl("get", "events"))
    # A service that prints what it should not.
    spill = f"cat /etc/kubernetes/pki/sa.key; echo joined with {TOKEN}; echo a word of {PLANTED['registry']}"
    site.put("cp1", "/root/spill", spill)
    site.put("cp1", "/run/systemd/system/kube-scheduler.service.d/a.conf", "[Service]\nExecStartPre=+sh /root/spill\n")
    site.on("cp1", "systemctl daemon-reload; systemctl restart kube-scheduler")
    wanted = secrets_of(cloud)
    raw = {"journal": site.on("cp1", "journalctl --no-pager -u etcd -u kube-scheduler")}
    assert {"variable", "token", "registry"} < {name for name, _ in leaks(raw, wanted)}
    history = site.on("cp1", "cat /var/lib/keelson/history.json")

    texts = report(site, "report.tar.gz")
    print(f"Searched {len(texts)} files for {len(wanted)} texts.")
    assert not leaks(texts, wanted) and not [name for name in texts if "PRIVATE KEY" in texts[name]]
    assert site.on("cp1", "cat /var/lib/keelson/history.json") == history
    expected = {
        "versions.txt": "ansible-core 2.",
        "settings.json": "kube_bootstrap_token",
        "status.txt": "Cluster lab",
        "plan.txt": "Last run: keelson.k8s.cluster",
        "hosts/w1/versions.txt": "kubernetes 1.",
        "hosts/w1/units/kubelet.service": "--cloud-provider=external",
        "hosts/w1/journals/containerd.service.log": "containerd successfully booted",
        "hosts/cp1/units/etcd.service": "ETCD_OF_THE_SITE=(hidden)",
        "hosts/cp1/journals/kube-scheduler.service.log": "a word of (hidden)",
        "cluster/events.json": "Readiness probe failed",
        "cluster/pods.json": "default/talkative",
        "cluster/nodes.json": "lab://w1",
    }
    assert not [name for name, words in expected.items() if words not in texts.get(name, "")]
    assert not [name for name in texts if re.search("Traceback|Could not be read", texts[name])]

    hosts.stop("w1")
    site.on("cp1", "systemctl stop kube-apiserver")
    texts = report(site, "broken.tar.gz")
    assert not leaks(texts, wanted) and "Connection refused" in texts["hosts/cp1/nodes.json"]
    assert "w1 could not be read" in texts["status.txt"] and "start kube-apiserver" in texts["plan.txt"]
    assert "Stopped kube-apiserver" in texts["hosts/cp1/journals/kube-apiserver.service.log"]
