"""A hurried operator, and damaged files. Each story ends with a clear message and a working cluster."""

import re

import pytest

from lab import hosts
from tests.cluster.site import CHECKOUT, UNREACHABLE, eventually
from tests.cluster.test_restore import assert_controllers_work, put, restore, server, stored, voters
from tests.cluster.traffic import Traffic

pytestmark = pytest.mark.slow
SERVERS, WORKERS = ("cp1", "cp2", "cp3"), ("w1", "w2")
CA_KEY = "/etc/kubernetes/pki/ca.key"
STATE, DATA = "/var/lib/keelson", "/var/lib/etcd"
TOKEN = f"{STATE}/etcd-data.json"


def test_a_wrong_inventory_or_argument_is_refused_and_nothing_stops(cluster):
    site, before = cluster, cluster.processes(*SERVERS, *WORKERS)
    assert "nodes is no argument of this playbook. Did you mean node?" in site.refused(
        "reset", nodes="w1", confirm="lab"
    )
    assert "node is empty" in site.refused("etcd_stop", node="")
    assert "but these hosts are the cluster lab" in site.refused(kube_cluster_name="staging")
    assert "Set kube_oidc_url" in site.refused("etcd_restore", confirm="lab", kube_oidc_auth=True)
    assert "from /registry to /other" in site.refused(kube_apiserver_extra_args={"etcd-prefix": "/other"})

    site.regroup(kube_control_plane=SERVERS, kube_node=[*WORKERS, ("old1", "cp3")])
    assert "at 10.77.0.13, is cp3" in site.refused("remove_node", node="old1", confirm="lab")

    site.regroup(kube_control_plane=["cp1"], kube_node=[*WORKERS, "cp2", "cp3"])
    assert "cp2, cp3: Without it the cluster loses etcd's quorum" in site.refused(
        "reset", node="cp2,cp3", confirm="lab"
    )
    assert "cp2, cp3: It is a server of the cluster, but no longer in" in site.refused("rotate_encryption_key")

    site.regroup(kube_control_plane=["cp1"], kube_node=WORKERS)
    assert "cp2, cp3: It is a server of the cluster and may be running" in site.refused()
    fenced = site.refused("etcd_restore", confirm="lab", etcd_restore_fenced="cp2,cp3")
    assert "cp2, cp3: etcd has a quorum, so at least one of them is running" in fenced
    assert "cp2 is recorded as a server, and the inventory lacks it" in site.play("status", status=2).output
    assert site.processes(*SERVERS, *WORKERS) == before


def test_a_damaged_key_is_mended_and_a_lost_record_stops_no_member(cluster):
    site, sound = cluster, cluster.on("cp1", f"cat {CA_KEY}")
    put(site, "restore-kept", "before")
    site.on("cp2", "keelson backup")
    site.on("cp1", f"truncate --size=100 {CA_KEY}")
    assert "has it damaged" in site.on("cp1", "keelson backup 2>&1", status=1)
    assert "cp1: damaged, so run cluster.yml: pki/ca.key." in site.play("status", status=2).output
    restore(site, "with a damaged key", etcd_backup="latest")
    assert {site.on(host, f"cat {CA_KEY}") for host in SERVERS} == {sound}
    assert_controllers_work(site)

    # Only now that there has been a restore could a member be taken for one that has missed it.
    token = site.on("cp2", f"cat {TOKEN} && rm {TOKEN}")
    site.on("cp1", f"truncate --size=100 {CA_KEY}")
    hosts.stop("cp3")
    members = [site.on(host, "systemctl show --property=InvocationID etcd") for host in SERVERS[:2]]
    run = site.play(status=UNREACHABLE)
    assert "failed=1" not in run.output and "is damaged, and is replaced by that of cp2" in " ".join(run.output.split())
    assert members == [site.on(host, "systemctl show --property=InvocationID etcd") for host in SERVERS[:2]]
    assert (site.on("cp2", f"cat {TOKEN}"), site.on("cp1", f"cat {CA_KEY}")) == (token, sound)
    assert stored(site) == {"restore-kept": "before"}
    site.kubectl("delete", "secret", "restore-kept")

    hosts.start("cp3")
    kill = "systemctl kill --signal=KILL kube-scheduler"
    eventually(
        "a crash loop", lambda: "crashing again" in site.on("cp2", f"{kill}; sleep 6; keelson status", status=None)
    )
    site.await_well(*SERVERS)


def test_lost_records_are_rebuilt_and_a_member_with_damaged_data_is_replaced(cluster):
    site = cluster
    site.await_well(*SERVERS)
    before, records = site.processes(*SERVERS, *WORKERS), site.on("cp3", f"cat {STATE}/cluster.json {STATE}/parts/*")
    with Traffic(site, through="w1") as traffic:
        site.on("cp1", f": >{STATE}/parts/etcd.json; truncate --size=50 {STATE}/parts/kubelet.json {STATE}/added.json")
        site.on("cp3", f"rm -r {STATE}")
        site.on("w2", f"truncate --size=0 {STATE}/*.json {STATE}/parts/*")
        said = site.play("status", status=2).output
        assert "cp1: records are missing or damaged, so run cluster.yml: parts/etcd.json, parts/kubelet.json" in said
        assert site.play().changed_hosts == {"cp1", "cp3", "w2"}
    traffic.assert_unharmed()
    assert site.on("cp3", f"cat {STATE}/cluster.json {STATE}/parts/*") == records
    assert site.processes(*SERVERS, *WORKERS) == before

    put(site, "restore-kept", "acknowledged")
    site.on("cp2", f"systemctl stop etcd; truncate --size=40000 {DATA}/member/snap/db")
    assert "cp2: Its etcd data is damaged, and is set aside" in " ".join(site.play().output.split())
    # No look at the files shows this. Only etcd's crashes do.
    spoil = f"dd if=/dev/urandom of=$(ls {DATA}/member/wal/*.wal | tail -1) bs=512 count=2 conv=notrunc"
    site.on("cp3", f"systemctl stop etcd; {spoil}; systemctl start etcd")
    eventually("a crash loop", lambda: "crashing again" in site.on("cp3", "keelson status", status=None))
    assert "cp3: Its etcd data is damaged, and is set aside" in " ".join(site.play().output.split())
    for host in SERVERS:
        assert stored(site, server(host)) == {"restore-kept": "acknowledged"} and voters(site, host) == set(SERVERS)
    assert site.on("cp2", f"ls -d {DATA}/member.set-aside-*") and not site.play().changed_hosts
    site.kubectl("delete", "secret", "restore-kept")


@pytest.mark.spoils
def test_a_full_disk_and_a_webhook_that_refuses_everything_are_named_and_cost_no_write(cluster):
    site = cluster
    # The data grows with every test before this one, by what they set aside too.
    size = int(site.on("cp2", f"du --summarize --block-size=1M {DATA} | cut --fields=1")) + 300
    small = f"mount -t tmpfs -o size={size}m small {DATA} && cp -a /root/etcd/. {DATA}"
    site.on("cp2", f"systemctl stop etcd && cp -a {DATA} /root/etcd && {small} && systemctl start etcd")
    site.on("cp2", f"cat /dev/zero >{DATA}/filler", status=1)
    site.on(
        "cp1",
        "head -c 1000000 /dev/urandom >/tmp/ballast; for n in $(seq 30); do etcdctl put ballast </tmp/ballast; done",
        None,
    )
    eventually("the member to fail", lambda: site.on("cp2", "journalctl -u etcd | grep -c 'no space left'"))
    eventually("a write", lambda: put(site, "restore-kept", "acknowledged") or True)
    assert f"cp2: The disk under {DATA} is full" in site.refused()
    assert "cp2: etcd's disk is full" in site.play("status", status=2).output
    site.on("cp2", f"rm {DATA}/filler")
    site.play()
    assert stored(site, server("cp2")) == {"restore-kept": "acknowledged"}

    rules = [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}]
    webhook = {"name": "deny.example.com", "clientConfig": {"url": "https://127.0.0.1:9"}, "rules": rules}
    site.apply(
        {
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": "deny"},
            "webhooks": [{**webhook, "admissionReviewVersions": ["v1"], "sideEffects": "None"}],
        }
    )
    eventually("the webhook to bite", lambda: site.kubectl("create", "configmap", "x", "--dry-run=server", status=1))

    def processes():
        """Without the controllers, which exit when the webhook refuses their leases."""
        show = "systemctl show --property=InvocationID etcd kube-apiserver kubelet containerd"
        return [site.on(host, show) for host in (*SERVERS, *WORKERS)]

    before = processes()
    for playbook, arguments in (
        ("cluster", {"kube_wait_timeout": "15s"}),
        ("remove_node", {"node": "w2", "confirm": "lab"}),
    ):
        (error,) = site.play(playbook, status=2, **arguments).errors
        assert "deny.example.com" in error and "kubectl get validatingwebhookconfigurations" in error
    assert "The drill read" in site.play("etcd_backup", etcd_backup_drill=True).output
    assert processes() == before
    site.kubectl("delete", "validatingwebhookconfiguration", "deny")
    site.play()
    assert stored(site) == {"restore-kept": "acknowledged"} and site.ready_nodes() == {*SERVERS, *WORKERS}


def test_a_reset_stops_without_a_backup_and_the_one_that_it_makes_outlives_a_cluster_built_by_mistake(single):
    site = single
    put(site, "restore-kept", "before")
    site.on("cp1", f"keelson backup; : >{STATE}/cluster.json")
    assert "take the record from the newest backup" in site.refused()
    assert "has lost its record, so it cannot be backed up" in site.refused("reset", confirm="lab")
    site.on(
        "cp1", (CHECKOUT / "docs/disaster-recovery.md").read_text().split("## Damaged files")[1].split("```")[1][2:]
    )

    site.on("cp1", "touch /srv/no-directory")
    error = site.refused("reset", confirm="lab", etcd_backup_directory="/srv/no-directory/backups")
    assert "The reset has not begun" in error and "skip_backup=true" in error and stored(site)
    assert "cp1: Saved /var/backups/keelson/etcd-lab-" in site.play("reset", confirm="lab").output

    site.play()
    commands = re.findall(r"^ *(ansible-playbook .*)", site.refused("etcd_restore", confirm="lab"), re.M)
    for command in commands:
        site.run(*command.split())
    assert len(commands) == 2
    assert stored(site) == {"restore-kept": "before"}
