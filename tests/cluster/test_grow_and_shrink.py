"""Hosts join, are removed, and are reset."""

import json

import pytest

from lab import hosts
from tests.cluster.site import BUSYBOX
from tests.cluster.traffic import Traffic

# All that an operator could miss or trip over. Package managers and the journal keep traces of their own.
STATE = """
find /etc /opt /usr/local /usr/libexec /root /var/lib /var/log/pods /var/log/containers -mindepth 1 2>/dev/null |
  grep -Ev '^/var/lib/(apt|dpkg|systemd)|^/root/.ansible|haproxy|rsyslog|nftables|^/etc/(.*-$|ethertypes)' |
  grep -v bash_completion | sort
cat /etc/containerd/config.toml /etc/resolv.conf /proc/sys/net/ipv4/ip_forward
cut -d: -f1 /etc/passwd /etc/group | grep -v haproxy
dpkg-query -W -f '${db:Status-Status} ${Package}\\n' | grep ^installed
cut -d' ' -f5 /proc/self/mountinfo | grep -Ev '^/run/(user|credentials|netns$)' | sort
ip -brief link | cut -d@ -f1; ip route
iptables-save | grep -E '^(-A|:INPUT DROP|:[^ ]* - )'
ps -e -o comm= | grep -E 'kube|containerd|etcd|haproxy|pause|httpd|coredns'
systemctl list-units --all --plain --no-legend 'kube*' 'keelson*' 'etcd*' 'containerd*'
"""


def state(site, host):
    return set(site.on(host, STATE).splitlines())


def members(site, host):
    return sorted(each["name"] for each in json.loads(site.etcdctl(host, "member list -wjson"))["members"])


@pytest.mark.slow
def test_reset_returns_a_host_to_how_it_was_also_after_half_an_install(site):
    site.boot(control_planes=1, workers=0)
    site.on(
        "cp1",
        "apt-get -qq update && apt-get -qq -y --no-install-recommends install iptables && "
        "iptables -N OWN && iptables -A INPUT -p tcp --dport 23 -j OWN && "
        "mkdir -p /etc/containerd /srv/data && echo '# mine' > /etc/containerd/config.toml && "
        "mkdir /var/lib/etcd && mount -t tmpfs own /var/lib/etcd && mkdir /var/lib/etcd/lost+found",
    )
    before = state(site, "cp1")
    site.play(status=2, etcd_extra_args={"no-such-flag": 1})
    assert "pass -e confirm=lab" in site.refused("reset")
    site.play("reset", confirm="lab")
    assert not (differing := state(site, "cp1") ^ before), sorted(differing)
    assert not site.play("reset", confirm="lab").changed_hosts

    resolver = site.on("cp1", "cat /etc/resolv.conf /etc/hosts /etc/nsswitch.conf")
    site.play()
    assert site.on("cp1", "cat /etc/resolv.conf /etc/hosts /etc/nsswitch.conf") == resolver
    site.web_pod("web", "cp1")
    volume = "/var/lib/kubelet/pods/1/volumes/kubernetes.io~nfs/data"
    site.on("cp1", f"echo precious > /srv/data/file && mkdir -p {volume} && mount --bind /srv/data {volume}")
    assert site.play("reset", "--check", confirm="lab").changed_hosts == {"cp1"} and site.ready_nodes()
    site.play("reset", confirm="LAB")
    assert not (differing := state(site, "cp1") ^ before), sorted(differing)
    assert site.on("cp1", "cat /srv/data/file") == "precious"


@pytest.mark.slow
@pytest.mark.spoils
def test_every_control_plane_host_is_replaced_by_a_spare_and_the_cluster_lives_on(cluster):
    site, workers = cluster, ["w1", "w2"]

    def join(name, *servers):
        site.regroup(kube_control_plane=[name, *servers], kube_node=workers)
        before = site.processes(*servers, *workers)
        site.play()
        assert site.processes(*servers, *workers) == before

    site.kubectl("create", "secret", "generic", "old", "--from-literal=key=value")
    with Traffic(site, through="w1") as traffic:
        join("spare1", "cp1", "cp2", "cp3")
        site.on("cp1", "keelson backup")
        assert "would be deleted" in site.play("remove_node", "--check", node="cp1", confirm="lab").output
        run = site.play("remove_node", node="cp1", confirm="lab")
        assert site.on("cp1", "ls /var/backups/keelson") == "" and "Its backups are deleted" in run.output
        assert "removal" in [each["purpose"] for each in json.loads(site.on("cp2", "keelson backups --json"))]
        assert "Its etcd data is set aside in /var/lib/etcd/member.set-aside" in run.output
        assert site.on("cp1", "ls -d /etc/kubernetes /opt/keelson /var/lib/keelson 2>/dev/null", status=2) == ""
        join("spare2", "spare1", "cp2", "cp3")
        site.play("remove_node", node="CP2", confirm="lab")
    print(traffic.counts)
    traffic.assert_unharmed()

    site.regroup(kube_control_plane=["spare1", "spare2", "cp3"], kube_node=workers)
    hosts.stop("cp3")
    refusal = site.refused_with_hosts_off("remove_node", node="spare1", confirm="lab")
    assert "1 of etcd's 2 members would be healthy" in refusal
    assert "Not cleaned" in site.play("remove_node", node="cp3", confirm="lab").output
    site.regroup(kube_control_plane=["spare1", "spare2", "spare3"], kube_node=workers)
    assert "in need of a run: " in site.play("cluster", "--limit=spare3").output

    # A dead worker holds nothing up, and the host that was removed first takes its place.
    hosts.stop("w2")
    site.regroup(kube_control_plane=["spare1", "spare2", "spare3"], kube_node=[*workers, "cp1"])
    assert "Did not answer, so this run ends as failed: w2." in site.play(status=4).output
    site.regroup(kube_control_plane=["spare1", "spare2", "spare3"], kube_node=["w1", "cp1"])
    site.play("remove_node", node="w2", confirm="lab")

    assert members(site, "spare3") == ["spare1", "spare2", "spare3"]
    assert {node["metadata"]["name"] for node in site.get("nodes")["items"]} == site.ready_nodes()
    assert site.ready_nodes() == {"spare1", "spare2", "spare3", "w1", "cp1"}
    assert site.on("w1", "grep -o ' server [0-9.]*' /etc/keelson/balancer.cfg").count("10.77.0.3") == 3
    assert "10.77.0.1" not in site.on("w1", "cat /etc/keelson/balancer.cfg")
    assert site.get("secret", "old")["data"] == {"key": "dmFsdWU="}
    site.web_pod("here", "w1")
    assert site.fetch_from("here", f"http://{site.web_pod('there', 'cp1')}:8080") == "there"
    assert not site.play().changed_hosts

    # An unlisted host that has only just died still has a Ready Node, and a pod that will never be seen to end.
    site.kubectl("run", "stranded", f"--image={BUSYBOX}", '--overrides={"spec":{"nodeName":"cp1"}}', "sleep", "999")
    site.regroup(kube_control_plane=["spare1", "spare2", "spare3"], kube_node=["w1"])
    hosts.stop("cp1")
    assert "cp1" in site.ready_nodes()
    site.play("remove_node", node="cp1", confirm="lab")
    assert {node["metadata"]["name"] for node in site.get("nodes")["items"]} == {"spare1", "spare2", "spare3", "w1"}
