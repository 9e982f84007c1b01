"""One cluster whose hosts resemble Ubuntu and Red Hat. Its tests go in order, from blank hosts to a reset."""

import shlex
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import layout, traits
from lab.contents import Selection
from tests.cluster.site import IMAGES, Site, eventually

pytestmark = pytest.mark.slow
VIP = "10.77.0.200"
PASSWORD = "pass word$1"
TRAITS = {
    "cp1": ("netplan", "unattended-upgrades", "sudo-rs"),
    "cp2": ("network-manager", "second-python"),
    "w1": ("dnf",),
}
SERVERS = ("cp1", "cp2")
DEPLOY = f"""\
useradd --create-home --shell /bin/bash deploy && echo {shlex.quote(f"deploy:{PASSWORD}")} | chpasswd
install -D -o deploy -m 600 ~ops/.ssh/authorized_keys ~deploy/.ssh/authorized_keys
echo 'deploy ALL=(ALL) ALL' >/etc/sudoers.d/deploy
"""
LOGIN = {"ansible_user": "deploy", "ansible_become_password": PASSWORD}
# As `apt-get update` holds it, until the run has said that it waits.
HOLD_LISTS = """\
import fcntl, glob, time
lock = open("/var/lib/apt/lists/lock", "w")
fcntl.lockf(lock, fcntl.LOCK_EX)
while not any("apt/lists/lock" in open(news).read() for news in glob.glob("/run/keelson-wait-*")):
    time.sleep(0.2)
open("/run/was-waited-for", "w")
"""
DISTURBANCES = [
    # What `netplan apply` does with networkd. It also wants udev, which the lab's hosts must not run.
    ("cp1", "/usr/libexec/netplan/generate && networkctl reload && networkctl reconfigure eth0"),
    ("cp1", "systemctl restart systemd-networkd"),
    ("cp1", "systemctl stop systemd-networkd.socket systemd-networkd && systemctl start systemd-networkd"),
    ("cp2", "systemctl restart NetworkManager && nm-online --quiet --wait-for-startup"),
    ("cp2", "nmcli connection up lab"),
]
# As a site may have it, for whatever card a host gets. It would take the pods' interfaces too.
EVERY_CARD = "[Match]\nType=ether bridge vxlan\n\n[Network]\nDHCP=yes\n"


def boot(tmp_path_factory, selection, workers):
    site = Site(tmp_path_factory.mktemp("operator")).boot(selection, control_planes=2, workers=workers)
    traits.serve()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda host: traits.give(host, *TRAITS[host]), layout.host_names()))
    site.put("cp1", "/etc/systemd/network/99-every-card.network", EVERY_CARD)
    return site


def start_pods(site, nodes):
    return {node: site.web_pod(f"on-{node}", node) for node in nodes}


def assert_connected(site, pods):
    for source in pods:
        for node, address in pods.items():
            assert site.fetch_from(f"on-{source}", f"http://{address}:8080") == f"on-{node}"
    eventually("the virtual address", lambda: site.kubectl(f"--server=https://{VIP}:6443", "get", "--raw=/readyz"))


def holders(site):
    return [host for host in SERVERS if VIP in site.on(host, "ip -brief address")]


def disturb(site, host, line):
    """With the virtual address on that host, and until the network manager is done."""
    (other,) = set(SERVERS) - {host}
    if holders(site) != [host]:
        site.on(other, "systemctl stop keelson-vip")
        eventually("the address to move", lambda: holders(site) == [host])
        site.on(other, "systemctl start keelson-vip")
    site.on(host, line)
    if host == "cp1":
        site.on(host, "/usr/lib/systemd/systemd-networkd-wait-online --interface=eth0 --timeout=60")
    eventually("one host to hold the address", lambda: len(holders(site)) == 1)


def assert_unmanaged(site, *names):
    of_networkd = [line.split() for line in site.on("cp1", "networkctl list --no-legend").splitlines()]
    of_nm = [line.split(":") for line in site.on("cp2", "nmcli --terse --fields DEVICE,STATE device").splitlines()]
    for states in ({words[1]: words[-1] for words in of_networkd}, dict(of_nm)):
        assert states["eth0"] in ("configured", "connected"), states
        for name in names:
            assert {state for link, state in states.items() if link.startswith(name)} == {"unmanaged"}, states


class TestBridge:
    @pytest.fixture(scope="class")
    @classmethod
    def site(cls, lab_session, tmp_path_factory):
        site = boot(tmp_path_factory, Selection(), workers=1)
        site.set(kube_vip_address=VIP)
        return site

    @pytest.fixture(scope="class")
    @classmethod
    def pods(cls, site):
        return start_pods(site, TRAITS)

    def test_a_sudo_that_ansible_cannot_use_is_named_with_the_remedy(self, site):
        for host in ("cp1", "w1"):
            site.on(host, f"set -e\n{DEPLOY}")
            site.set(f"host_vars/{host}", **LOGIN)
        site.on("w1", "echo 'Defaults:deploy requiretty' >>/etc/sudoers.d/deploy")
        run = site.play(status=2)
        site.set("host_vars/cp1", **LOGIN, ansible_become_exe="sudo.ws")
        site.set("host_vars/w1", **LOGIN, ansible_pipelining=False)
        assert "Set ansible_become_exe: sudo.ws" in run.output, run.output
        assert "set ansible_pipelining: false" in run.output and not run.changed_hosts, run.output

    def test_a_leftover_network_is_refused(self, site):
        site.put("cp2", "/etc/cni/net.d/05-old.conflist", '{"name": "old", "plugins": [{"type": "bridge"}]}')
        try:
            assert "cp2: It has /etc/cni/net.d/05-old.conflist" in site.refused()
        finally:
            site.on("cp2", "rm -r /etc/cni")

    def test_a_first_run_waits_for_apt_and_stops_at_a_misspelt_field_of_the_kubelet(self, site):
        site.on("cp2", f"systemd-run --property=Type=exec python3 -c {shlex.quote(HOLD_LISTS)}")
        run = site.play(status=2, kubelet_config_extra_args__typo={"sytemReserved": {"cpu": "1"}})
        assert len(run.errors) == 1 and "kubelet_config_extra_args has sytemReserved" in run.errors[0], run.output
        site.on("cp2", "test -e /run/was-waited-for && ! systemctl is-active etcd")

    def test_it_is_built_with_dnf_and_beside_a_second_python(self, site):
        site.play()
        assert site.ready_nodes() == set(TRAITS)
        assert site.on("w1", "rpm --query --file /usr/sbin/haproxy").startswith("haproxy-")
        site.on("cp2", "python3.13 -c 'import cryptography'", status=1)
        # From here on through sudo-rs itself, which needs no password for this user, and with pipelining.
        site.set("host_vars/cp1")
        site.set("host_vars/w1")
        arguments = "kind=ca path=/tmp/own.crt common_name=own"
        run = site.run("ansible", "cp2", "-m", "keelson.k8s.certificate", "-a", arguments)
        assert '"discovered_interpreter_python": "/usr/local/bin/python3.13"' in run.output

    @pytest.mark.parametrize(("host", "line"), DISTURBANCES)
    def test_it_survives_its_network_managers(self, site, pods, host, line):
        disturb(site, host, line)
        assert_connected(site, pods)
        assert_unmanaged(site, "cni0", "veth")

    def test_it_survives_an_unattended_upgrade_of_haproxy(self, site, pods):
        version = traits.offer_upgrade("haproxy", "cp1")
        said = site.on("cp1", "unattended-upgrade --verbose 2>&1")
        assert site.on("cp1", "dpkg-query --show --showformat='${Version}' haproxy") == version, said
        running = "readlink /proc/$(systemctl show --value --property=MainPID keelson-balancer)/exe"
        eventually("needrestart to restart the balancer", lambda: site.on("cp1", running) == "/usr/sbin/haproxy", 30)
        assert site.on("cp1", "systemctl is-active haproxy", status=None) == "inactive"
        site.web_pod("afterwards", "cp1")
        assert_connected(site, pods)
        assert not site.play().changed_hosts

    def test_a_live_service_is_left_working_and_the_cause_is_named(self, site):
        before = site.processes("w1")
        run = site.play("cluster", "--limit=w1", status=2, kubelet_config_extra_args__typo={"logging": {"formt": 1}})
        assert "has logging.formt" in run.errors[0] and site.processes("w1") == before, run.output
        run = site.play("cluster", "--limit=w1", status=2, containerd_extra_config__typo={"oom_scor": 1})
        assert "containerd_extra_config has oom_scor" in run.errors[0] and site.processes("w1") == before, run.output
        run = site.play("cluster", "--limit=w1", status=2, kubelet_extra_args={"client-ca-file": "/no.crt"})
        assert "open /no.crt: no such file" in run.errors[0] and "is healthy again" in run.errors[0], run.output

    def test_a_reset_takes_our_packages_and_files_away(self, site):
        site.play("reset", confirm="lab")
        assert site.on("w1", "rpm --query --all") == ""
        assert site.on("cp1", "find /etc/systemd -name '*keelson*'") == ""


@pytest.mark.skipif(not IMAGES, reason="LAB_IMAGES names no images of flannel")
def test_flannel_survives_the_network_managers(lab_session, tmp_path_factory):
    site = boot(tmp_path_factory, Selection(images=IMAGES), workers=0)
    site.set(kube_vip_address=VIP, kube_network_plugin="flannel")
    site.play()
    pods = start_pods(site, SERVERS)
    for host, line in DISTURBANCES:
        disturb(site, host, line)
        assert_connected(site, pods)
        assert_unmanaged(site, "cni0", "veth", "flannel.1")
