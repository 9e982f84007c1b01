"""status, on a sound cluster and on a broken one."""

import datetime
import json
import shlex

from cryptography import x509
from cryptography.hazmat.primitives import serialization

from lab import hosts
from tests.authorities import Issued
from tests.cluster.site import eventually

SERVERS = ("cp1", "cp2", "cp3")
PKI = "/etc/kubernetes/pki/etcd"
BACKUPS = "/var/backups/keelson"


def near_its_end(site, host):
    """etcd's certificate as it would be in its last five days."""

    def key(name):
        return serialization.load_pem_private_key(site.on(host, f"cat {PKI}/{name}.key").encode(), None)

    present = x509.load_pem_x509_certificate(site.on(host, f"cat {PKI}/server.crt").encode())
    kept = [each.value for each in present.extensions if not isinstance(each.value, x509.BasicConstraints)]
    ca = Issued(present.issuer.rfc4514_string(), key=key("ca"))
    return Issued(
        present.subject.rfc4514_string(), ca, ca=False, days=(-360, 5), extensions=kept, key=key("server")
    ).pem


def test_status_names_a_stopped_member_a_certificate_near_its_end_and_a_stale_backup(cluster):
    site = cluster
    for host in SERVERS:
        site.on(host, f'rm -rf {BACKUPS}; echo \'{{"format": 1, "offsite": null}}\' >/var/lib/keelson/backups.json')
    site.on("cp1", "keelson backup --drill")
    assert "- Backups exist only on the hosts." in site.on("cp1", "keelson status", status=1)
    site.play("etcd_backup", node="cp1")
    assert "only on the hosts" not in site.on("cp3", "keelson status", status=None)
    sound = eventually("a sound cluster", lambda: site.play("status", status_file="status.json"), 90)
    print(sound.output)
    report = json.loads((site.directory / "status.json").read_text())
    assert not sound.changed_hosts and "Nothing needs attention." in sound.output
    assert report["etcd"]["leader"] in SERVERS and report["etcd"]["healthy"] == 3
    assert report["backups"]["drill_age_seconds"] < 300 and "kube-system/coredns" in report["addons"]
    assert report["hosts"]["w1"]["versions"]["kubelet"] == "1.34.3" and "kubernetes" in report["newer"][0]
    assert {round(each["days_left"]) for each in report["certificates"]} == {365, 3650}

    member = site.processes("cp2")
    # The start waits for a renewal that the timer has already begun, which would replace the certificate.
    site.on("cp2", "systemctl stop keelson-renew.timer; systemctl start keelson-renew.service")
    site.on("cp2", f"printf %s {shlex.quote(near_its_end(site, 'cp2'))} >{PKI}/server.crt")
    earlier = f"-{datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=3):%Y%m%d}T"
    ageing = f"s/-[0-9]\\{{8\\}}T/{earlier}/"
    site.on(
        "cp1", f"cd {BACKUPS}; sed -i '{ageing}' *.json; for f in etcd-*; do mv $f $(echo $f | sed '{ageing}'); done"
    )
    site.on("cp3", "systemctl stop etcd")
    hosts.stop("w2")
    site.regroup(kube_control_plane=SERVERS, kube_node=["w2"])
    broken = site.play("status", status=2).output
    print(broken)
    for sentence in (
        # If cp3 led the controllers, they may follow in the list: they exit when they cannot renew their leases.
        "cp3: stopped: etcd.service",
        "The etcd member cp3 does not answer",
        "cp2: a certificate is near its end, so run cluster.yml: etcd/server.",
        "The last backup is 3 days old, which is stale",
        "w2 could not be read",
        "The Node w1 is not in the inventory.",
    ):
        assert f"- {sentence}" in broken
    hosts.start("w2")

    assert "etcd/server.crt, until" in site.on("cp2", "keelson renew; systemctl start keelson-renew.timer")
    assert site.processes("cp2") == member
    site.on("cp2", "systemctl stop etcd")
    alone = site.on("cp1", "sleep 6; keelson status", status=1)
    assert "etcd has no quorum" in alone and "No API server that was asked is ready" in alone, alone
    for host in SERVERS:
        site.on(host, f"systemctl start etcd; rm -rf {BACKUPS}")
    site.await_well(*SERVERS)
