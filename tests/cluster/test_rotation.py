"""Both rotations on a cluster in use, and backups from before them."""

import base64
import json
import shutil

import pytest

from lab import hosts, layout
from tests.authorities import Issued, as_settings
from tests.cluster.traffic import Traffic

SERVERS = ("cp1", "cp2", "cp3")
TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token"
PUBLIC_FILES = "cd /etc/kubernetes/pki; cat ca.crt etcd/ca.crt front-proxy-ca.crt sa.pub"
PRIVATE_FILES = "cd /etc/kubernetes/pki; cat *.key etcd/*.key /var/lib/kubelet/pki/*current.pem ../encryption.yaml"


def key_names(site):
    """Of the keys under which etcd holds Secrets."""
    stored = json.loads(site.etcdctl("cp1", "get /registry/secrets/ --prefix --write-out=json"))["kvs"]
    return {base64.b64decode(entry["value"]).split(b":")[4] for entry in stored}


def key_material(site):
    text = site.on("cp2", f"{PUBLIC_FILES}; {PRIVATE_FILES}")
    return {block.split("-----")[0] for block in text.split("-----\n") if len(block) > 100 and "secret" not in block}


def accepts(site, token):
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}}
    return site.kubectl("create", "-f-", "-ojsonpath={.status.authenticated}", stdin=json.dumps(review)) == "true"


def assert_works(site, name):
    assert site.get("secret", "old")["data"] == {"key": "dmFsdWU="}
    site.web_pod(name, "w2")
    site.kubectl("expose", "pod", name, "--port=8080")
    assert site.fetch_from("lasting", f"http://{name}.default.svc.cluster.local:8080") == name
    assert accepts(site, site.kubectl("exec", "lasting", "--", "cat", TOKEN))


@pytest.mark.slow
@pytest.mark.spoils
def test_rotations_that_are_killed_and_rerun_lose_nothing_and_older_backups_restore(cluster):
    site = cluster
    site.kubectl("create", "secret", "generic", "old", "--from-literal=key=value")
    annotations = {"kubernetes.io/service-account.name": "default"}
    legacy = {"metadata": {"name": "legacy", "annotations": annotations}, "type": "kubernetes.io/service-account-token"}
    site.apply({"apiVersion": "v1", "kind": "Secret", **legacy})
    site.web_pod("lasting", "w1")
    site.play("etcd_backup")
    (backup,) = (site.directory / "backup").glob("*.tar")
    old_admin, old_token = (
        shutil.copy(layout.KUBECONFIG, site.directory / "old.conf"),
        site.kubectl("create", "token", "default"),
    )
    old_names, old_keys = key_names(site), key_material(site)
    root = Issued("CN=Example root")
    own = Issued("CN=Example Kubernetes", root)

    with Traffic(site) as traffic:
        site.kill_during("Step 3 of 3 ... Take the keys", "cp1", "true", "rotate_encryption_key")
        assert "Finish it first: run rotate_encryption_key" in site.refused("rotate_ca")
        assert "Rotated: encryption." in site.play("rotate_encryption_key").output
        assert len(key_names(site)) == 1 and key_names(site) != old_names
        assert site.on("cp3", "grep -c '\"secret\"' /etc/kubernetes/encryption.yaml") == "1"

        site.set(**as_settings(own, root))
        assert "To move to it, run rotate_ca" in site.refused()
        stopping = "systemctl show --property=ActiveState kube-apiserver | grep -q deactivating"
        site.kill_during("Restart the control plane and wait", "cp2", stopping, "rotate_ca")
        dropped = "test ! -e /var/lib/kubelet/pki/kubelet-server-current.pem"
        site.kill_during("Step 2 of 3 ... Restart the kubelet", "cp1", dropped, "rotate_ca")
        assert "Paused" in site.play("rotate_ca", rotate_pause=True).output
    print(f"Up to the pause: {traffic.counts}")
    traffic.assert_unharmed()
    assert site.kubectl(f"--kubeconfig={old_admin}", "logs", "lasting") == "lasting" and accepts(site, old_token)

    with Traffic(site) as traffic:
        site.kill_during("Step 3 of 3 ... Take the keys", "cp1", "true", "rotate_ca")
        assert "Rotated: " in site.play("rotate_ca").output
    print(f"The last step: {traffic.counts}")
    traffic.assert_unharmed()
    (site.directory / "new.crt").write_text(own.pem)
    denial = site.kubectl(f"--kubeconfig={old_admin}", "--certificate-authority=new.crt", "get", "nodes", status=1)
    assert "must be logged in" in denial and not accepts(site, old_token)
    assert accepts(site, base64.b64decode(site.get("secret", "legacy")["data"]["token"]).decode())
    assert len(old_keys) > 15 and not old_keys & key_material(site)
    assert site.on("w1", "cat /etc/kubernetes/pki/ca.crt") == own.pem.strip()
    assert_works(site, "rotated")
    assert not site.play().changed_hosts
    site.play("status", etcd_backup_offsite=False)

    # The hosts' keys stay.
    site.play("etcd_restore", confirm="lab", etcd_backup=str(backup))
    assert site.on("cp1", "cat /etc/kubernetes/pki/ca.crt") == own.pem.strip()
    assert_works(site, "restored")

    # No host has them any more, so the backup's come back, and the workers join anew.
    hosts.wipe(*SERVERS)
    site.play("etcd_restore", confirm="lab", etcd_backup=str(backup))
    assert site.kubectl(f"--kubeconfig={old_admin}", "logs", "lasting") == "lasting"
    assert_works(site, "rebuilt")
