"""An etcd that others run, a virtual address, and the operator's load balancer."""

import ipaddress
import json
import time
from contextlib import contextmanager

import pytest
from cryptography import x509

from lab import hosts, layout
from tests.authorities import Issued
from tests.cluster.site import eventually

pytestmark = pytest.mark.slow
ETCD = f"https://{layout.WORKSTATION}:12379"
VIP, BALANCER = "10.77.0.222", layout.address("spare1")
SERVERS = ("cp1", "cp2")
MARK = "/registry/keelson.k8s/cluster"


@contextmanager
def their_etcd(site, authority):
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(layout.WORKSTATION))])
    own = Issued("CN=etcd", authority, ca=False, extensions=[names])
    for name, text in {"ca.crt": authority.pem, "etcd.crt": own.pem, "etcd.key": own.key_pem}.items():
        (site.directory / name).write_text(text)
    tls = ("--cert-file=etcd.crt", "--key-file=etcd.key", "--trusted-ca-file=ca.crt", "--client-cert-auth")
    urls = (f"--listen-client-urls={ETCD}", f"--advertise-client-urls={ETCD}")
    with site.serving("etcd", "--unsafe-no-fsync", *urls, *tls):
        yield


def issue(site, authority):
    """cp1's come from the controller, and cp2 has its own."""
    client = Issued("CN=kubernetes", authority, ca=False)
    for name, text in {"ca.crt": authority.pem, "client.crt": client.pem, "client.key": client.key_pem}.items():
        (site.directory / name).write_text(text)
        site.put("cp2", f"/etc/their pki/{name}", text, "600")
    return client.pem.strip()


def holders(site, *names):
    return [name for name in names if VIP in site.on(name, "ip -brief address")]


def test_a_cluster_on_an_external_etcd_is_reached_by_a_balancer_and_an_address_that_moves(site):
    site.boot(control_planes=2, workers=1, spare=1)
    site.install("spare1", "socat")
    site.on("spare1", f"systemd-run socat TCP-LISTEN:8443,fork,reuseaddr TCP:{VIP}:6443,connect-timeout=2")
    authority = Issued("CN=Their etcd")
    files = {"etcd_external_ca": "ca.crt", "etcd_external_certificate": "client.crt", "etcd_external_key": "client.key"}
    site.set(
        etcd_external_endpoints=ETCD,
        **{setting: {"src": name} for setting, name in files.items()},
        kube_vip_address=VIP,
        loadbalancer_apiserver={"address": BALANCER, "port": 8443},
    )
    site.set("host_vars/cp2", **{setting: f"/etc/their pki/{name}" for setting, name in files.items()})
    site.set("host_vars/w1", loadbalancer_apiserver_localhost=False)
    with their_etcd(site, authority):
        issue(site, authority)
        site.on("cp2", "mv '/etc/their pki' /srv")
        assert "cp2: etcd_external_key names /etc/their pki/client.key, which is no file" in site.refused()
        issue(site, authority)
        site.play()

        assert json.loads(layout.KUBECONFIG.read_text())["clusters"][0]["cluster"]["server"].endswith(":8443")
        site.web_pod("web", "w1")
        assert "/registry/pods/default/web" in site.etcdctl("cp2", "get --keys-only --prefix /registry/pods/")
        assert site.on("cp1", "ls /etc/systemd/system/etcd.service", status=2) == ""
        assert f"{BALANCER}:8443" in site.on("w1", "ss --tcp --numeric state established")
        assert "Backup: " in site.play("etcd_backup", etcd_backup_drill=True).output
        site.play("status")
        for playbook in ("etcd_stop", "etcd_restore"):
            assert "would manage members that others run" in site.refused(playbook, confirm="lab")

        renewed = issue(site, authority)
        site.on("cp2", "systemctl start keelson-renew")
        assert site.on("cp2", "cat /run/kube-apiserver/etcd-client.crt") == renewed
        assert site.play().changed_hosts == {"cp1"}
        assert site.on("cp1", "cat /run/kube-apiserver/etcd-client.crt") == renewed

        before = site.processes(*SERVERS)
        mark = site.etcdctl("cp1", f"get --print-value-only {MARK}")
        site.etcdctl("cp1", f"del {MARK}")
        elsewhere = site.play(kube_apiserver_extra_args={"v": 1}, status=2)
        site.etcdctl("cp1", f"put {MARK} {mark}")
        assert "does not hold this cluster's data" in elsewhere.errors[0] and site.processes(*SERVERS) == before

        (holder,) = holders(site, *SERVERS)
        (other,) = set(SERVERS) - {holder}
        hosts.stop(holder)
        began = time.monotonic()
        eventually("the address to move", lambda: site.kubectl(f"--server=https://{VIP}:6443", "get", "--raw=/readyz"))
        print(f"The API answered at its address {time.monotonic() - began:.1f} s after the power cut.")
        assert holders(site, other) == [other] and "web" in site.kubectl("get", "pods")

        hosts.start(holder)
        site.play("reset", confirm="lab")
        assert not holders(site, *SERVERS)
        site.regroup(kube_control_plane=["cp1"], kube_node=["cp1"])
        assert "holds another cluster's data" in site.play(status=2).errors[0]
