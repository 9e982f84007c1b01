"""A hurried operator, and damaged files. Each story ends with a clear message and a working cluster."""

import pytest

from lab import hosts
from tests.cluster.site import UNREACHABLE, eventually
from tests.cluster.test_restore import assert_controllers_work, put, restore, stored

pytestmark = pytest.mark.slow
SERVERS, WORKERS = ("cp1", "cp2", "cp3"), ("w1", "w2")
CA_KEY = "/etc/kubernetes/pki/ca.key"
TOKEN = "/var/lib/keelson/etcd-data.json"


def test_a_wrong_inventory_or_argument_is_refused_and_nothing_stops(cluster):
    site, before = cluster, cluster.processes(*SERVERS, *WORKERS)
    assert "nodes is no argument of this playbook. Did you mean node?" in site.refused(
        "reset", nodes="w1", confirm="lab"
    )
    assert "Set kube_oidc_url" in site.refused("etcd_restore", confirm="lab", kube_oidc_auth=True)
    assert "from /registry to /other" in site.refused(kube_apiserver_extra_args={"etcd-prefix": "/other"})

    site.regroup(kube_control_plane=SERVERS, kube_node=[*WORKERS, ("old1", "cp3")])
    assert "at 10.77.0.13, is cp3" in site.refused("remove_node", node="old1", confirm="lab")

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
    for host in SERVERS:
        eventually(f"{host} to be well", lambda host=host: site.on(host, "keelson status"))


def test_a_reset_stops_without_a_backup_and_is_undone_by_the_one_that_it_makes(single):
    site = single
    put(site, "restore-kept", "before")
    site.on("cp1", "touch /srv/no-directory")
    error = site.refused("reset", confirm="lab", etcd_backup_directory="/srv/no-directory/backups")
    assert "The reset has not begun" in error and "skip_backup=true" in error and stored(site)
    assert "cp1: Saved /var/backups/keelson/etcd-lab-" in site.play("reset", confirm="lab").output
    restore(site, "after a reset")
    assert stored(site) == {"restore-kept": "before"}
