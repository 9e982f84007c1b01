"""On blank hosts: what is refused, what is predicted, and machines prepared alone."""

import re
import shlex

import pytest
import yaml

from lab import layout, mirror, ssh
from tests.cluster.site import CHECKOUT, Site

HOSTS = ("cp1", "w1", "w2")


@pytest.fixture(scope="module")
def blank(lab_session, tmp_path_factory):
    return Site(tmp_path_factory.mktemp("operator")).boot(control_planes=1, workers=2)


def assert_untouched(site):
    for host in HOSTS:
        assert site.on(host, "ls -d /etc/kubernetes /var/lib/keelson /opt/keelson", status=2) == ""


def test_check_mode_predicts_an_install(blank):
    run = blank.play("cluster", "--check", "--diff")
    assert run.changed_hosts == set(HOSTS) and "+++ after: /etc/systemd/system/etcd.service" in run.output
    plan = run.output.partition("A real run would do this:")[2]
    assert "  cp1:" in plan and "  w1, w2:" in plan and "install host, containerd" in plan, run.output[-3000:]
    assert_untouched(blank)
    assert not layout.KUBECONFIG.exists()


@pytest.mark.slow
def test_the_ini_sample_and_its_yaml_give_one_plan_however_they_are_saved_or_typed(blank):
    places = {f"node{number}": layout.address(host) for number, host in enumerate(HOSTS, 1)}
    ini = (CHECKOUT / "inventory/ini/hosts.ini").read_text().replace("=admin", f"={layout.USER}")
    ini = re.sub(r"(?m)^(node.) .*", lambda found: f"{found[1]} ansible_host={places[found[1]]}", ini)
    group = {"hosts": {name: {"ansible_host": address} for name, address in places.items()}}
    names = ["api.example.com", "192.0.2.10"]
    settings = {"kube_proxy_mode": "nftables", "supplementary_addresses_in_ssl_keys": names}
    same = yaml.safe_dump({"all": {"vars": settings, "children": {"kube_control_plane": group, "kube_node": group}}})
    (blank.directory / "group_vars").symlink_to(layout.INVENTORY / "group_vars")

    def predicted(name, text, *options):
        (blank.directory / name).write_bytes(text.encode())
        run = blank.play("cluster", "-i", name, f"--ssh-common-args={shlex.join(ssh.OPTIONS)}", "-CD", *options)
        # The files' lines, without what is drawn anew for each cluster.
        lines = sorted(re.sub("[0-9a-f]{8,}", "", line) for line in run.output.splitlines() if line.startswith("+"))
        return lines, run.output.partition("A real run would do this:")[2].partition("\nCluster ")[0]

    clean = predicted("hosts.ini", ini)
    assert all(clean)
    for name, text, *options in (
        ("hosts.yml", same),
        ("hosts.yml", "\ufeff" + same.replace("\n", "\r\n").replace("nftables", "'NFTables '")),
        ("hosts", ini.replace("\n", " \t\r\n").replace("api.example.com,", "API.Example.com, ")),
        ("hosts.ini", ini.replace("=nftables", ' = "nftables"').rstrip(), "-e", "kube_version=v1.34.3 helm_enabled=No"),
    ):
        assert predicted(name, text, *options) == clean, text
    assert predicted("hosts.ini", ini + "kubelet_max_pods=50\n") != clean


def test_every_problem_of_the_hosts_is_in_one_error(blank):
    # The hosts share one kernel. So this Python has a slow clock, sees swap, and runs under another personality.
    stand_in = (
        "import pathlib, time; now, read = time.time, pathlib.Path.read_text; time.time = lambda: now() - 600\n"
        'pathlib.Path.read_text = lambda p, *a, **k: read(p, *a, **k) + "SwapTotal: 1 kB" * (p.name == "meminfo")'
    )
    wrapper = '#!/bin/sh\nPYTHONPATH=/srv exec linux32 python3 "$@"'
    blank.on("w2", f"echo '{stand_in}' >/srv/sitecustomize.py; echo '{wrapper}' >/srv/python; chmod 755 /srv/*")
    blank.on("w1", "mv /etc/os-release /srv; echo 'ID=arch\nPRETTY_NAME=\"Arch Linux\"' >/etc/os-release")
    blank.on("w1", "mkdir -p /etc/rancher/k3s")
    blank.on("cp1", "systemd-run --unit=squatter --property=Type=exec python3 -m http.server 6443")
    blank.set("host_vars/w2", ansible_python_interpreter="/srv/python", host_swap="refuse")
    blank.set("host_vars/cp1", minimal_master_memory_mb=10**7, kubelet_config_extra_args={"failCgroupV1": True})
    cgroup_v1 = blank.on("cp1", "stat --file-system --format=%T /sys/fs/cgroup") != "cgroup2fs"
    try:
        error = blank.refused()
    finally:
        blank.on("w1", "mv /srv/os-release /etc; rm -r /etc/rancher")
        blank.on("cp1", "systemctl stop squatter")
        blank.set("host_vars/w2")
        blank.set("host_vars/cp1")
    for expected in (
        "w1: It runs Arch Linux",
        "w1: It holds what another installer made: /etc/rancher/k3s",
        "w2: Its architecture is",
        "w2: Swap is on",
        "s behind the other hosts'",
        "but minimal_master_memory_mb is 10000000",
        "cp1: Port 6443, which kube-apiserver needs, is in use by python3",
    ):
        assert expected in error
    assert ("cp1: It has cgroup v1" in error) == cgroup_v1
    assert_untouched(blank)


def test_an_even_etcd_count_and_a_typo_are_warnings(blank):
    blank.regroup(kube_control_plane=["cp1", "w1"], kube_node=["w2"])
    try:
        run = blank.play("cluster", "--tags=preflight", kube_verison="1.34.3")
    finally:
        blank.regroup(kube_control_plane=["cp1"], kube_node=["w1", "w2"])
    assert "etcd has 2 members" in run.output and "Did you mean kube_version?" in run.output
    assert not run.changed_hosts


def test_a_mistyped_tag_sets_nothing_up(blank):
    assert not blank.play("cluster", "--tags=contanerd").changed_hosts
    assert_untouched(blank)


def test_hosts_that_cannot_reach_each_other_are_refused(blank):
    blank.on("w1", f"ip route add unreachable {layout.address('cp1')}")
    try:
        assert "w1: Cannot reach cp1 at 10.77.0.11:6443" in blank.refused()
    finally:
        blank.on("w1", f"ip route delete unreachable {layout.address('cp1')}")
    assert "cp1: A new cluster is bootstrapped only when" in blank.refused("cluster", "--limit=w1")
    assert_untouched(blank)


def test_a_wrong_checksum_and_a_dead_mirror_give_one_error(blank):
    checksums = yaml.safe_load((layout.INVENTORY / "group_vars/all/lab.yml").read_text())["download_checksums"]
    runc = next(url for url in checksums if "/runc." in url)
    run = blank.play("cluster", "--tags=containerd", status=2, download_checksums={**checksums, runc: "0" * 64})
    assert len(run.errors) == 1 and f"has the checksum {checksums[runc]}, not 000" in run.errors[0], run.output
    assert blank.on("w1", "find /opt/keelson/runc -type f") == ""
    mirror.stop()
    try:
        run = blank.play("cluster", "--tags=containerd", status=2)
        blank.play("status", status=None, status_report="report.tar")
    finally:
        mirror.start()
    assert b"would stop before any change: Cannot download" in (blank.directory / "report.tar").read_bytes()
    assert len(run.errors) == 1 and f"Cannot download {layout.MIRROR_URL}/" in run.errors[0], run.output


def test_tags_and_roles_prepare_machines_alone(blank):
    blank.play("cluster", "--tags=host", "--limit=w1")
    assert blank.on("w1", "cat /proc/sys/net/ipv4/ip_forward") == "1"
    playbook = blank.directory / "own.yml"
    play = {"hosts": "w1", "gather_facts": False, "vars": {"containerd_storage_dir": "/var/lib/containerd/a b"}}
    playbook.write_text(yaml.safe_dump([{**play, "roles": ["keelson.k8s.containerd"]}]))
    blank.run("ansible-playbook", playbook)
    assert "Server:" in blank.on("w1", "test -d '/var/lib/containerd/a b' && ctr version")
    assert blank.on("w1", "ls /etc/kubernetes /var/lib/keelson/cluster.json", status=2) == ""
    again = blank.run("ansible-playbook", playbook, "-e", "containerd_storage_dir=/srv/other", status=2)
    assert "Run the playbook keelson.k8s.cluster" in again.errors[0]
    assert "It still lacks" in blank.refused("cluster", "--tags=etcd")
