"""What the lab's shared kernel cannot show. `make test-vm` runs it: one guest, on which the tests follow each other."""

import os
import re
import shlex
from pathlib import Path

import pytest

from ansible_collections.keelson.k8s.plugins.module_utils.host import unit_files
from ansible_collections.keelson.k8s.plugins.plugin_utils.components.host import FLANNEL_LINK
from lab import guest, layout, lifecycle, ssh
from lab.contents import KUBERNETES_FROM_SOURCE, SOURCE, Selection
from tests.cluster.site import BUSYBOX, Site, eventually
from tests.unit.fleet import Fleet

BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
SWAP = "swapon --show --noheadings"
INSTANCES, WATCHES = (f"fs.inotify.max_user_{name}" for name in ("instances", "watches"))
# The kernel's own limit, and ours for 110 pods.
FEW_INSTANCES, MANY_INSTANCES, MANY_WATCHES = 128, "7040", "2000000"
WEB = "http://web.default.svc.cluster.local:8080"
PODS, BATCH = 100, 20
SLEEPER = {
    "containers": [{"name": "sleep", "image": BUSYBOX, "imagePullPolicy": "IfNotPresent", "command": ["sleep", "1d"]}],
    "tolerations": [{"operator": "Exists"}],
    "automountServiceAccountToken": False,
    "terminationGracePeriodSeconds": 0,
}
# As a hardened image has them. With the first, the kernel stacks a container's profile with "unconfined".
SYSCTLS = f"""
kernel.apparmor_restrict_unprivileged_unconfined = 1
net.ipv4.ip_forward = 0
net.ipv4.conf.all.forwarding = 0
{WATCHES} = {MANY_WATCHES}
"""
SIGNALS = "sleep 60 >/dev/null 2>&1 & kill $! && kill -0 1 && echo sent"
# Like containerd's, it lets its processes signal each other, but it includes none of the host's abstractions.
BARE_PROFILE = """
abi <abi/3.0>,
profile bare flags=(attach_disconnected,mediate_deleted) {
  file,
  network,
  capability,
  signal (receive) peer=unconfined,
  signal (send, receive) peer=bare,
}
"""


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    image = os.environ.get("IMAGE")
    try:
        site = Site(tmp_path_factory.mktemp("site"), patience=3600)
        site.boot(Selection(SOURCE), control_planes=1, workers=0)
        guest.take_place_of("cp1", Path(image) if image else None, os.environ.get("ACCEL") or "tcg")
        site.set(
            # Without what the lab's hosts need for sharing a kernel.
            **{f"{name}_config_extra_args": {} for name in ("kube_proxy", "kubelet")},
            containerd_extra_config={},
            # An emulated API server can be too slow to renew a lease, and a component that loses its lease exits.
            **{f"kube_{name}_extra_args": {"leader-elect": False} for name in ("controller", "scheduler")},
            ip=layout.address("cp1"),
            host_swap="refuse",
            kube_wait_timeout="15m",
            kube_proxy_mode="ipvs",
        )
        site.put("cp1", "/etc/sysctl.d/99-site.conf", SYSCTLS)
        site.on("cp1", "systemctl restart systemd-sysctl")
        yield site
    finally:
        if not os.environ.get("KEELSON_KEEP_LAB"):
            lifecycle.down()


@pytest.fixture(scope="module")
def install(blank):
    """One that fails late leaves enough for the other tests, but for a kubeconfig."""
    run = blank.play(status=None, host_swap="disable")
    if run.status:
        own = blank.on("cp1", "kubectl config view --raw --flatten", status=None)
        layout.KUBECONFIG.parent.mkdir(parents=True, exist_ok=True)
        layout.KUBECONFIG.write_text(re.sub(r"https://127\.0\.0\.1:\d+", f"https://{layout.address('cp1')}:6443", own))
    return run


@pytest.fixture(scope="module")
def site(blank, install):
    blank.web_pod("web", "cp1")
    blank.kubectl("expose", "pod", "web", "--port=8080", "--type=NodePort")
    return blank


def sysctls(site, *keys):
    return site.on("cp1", f"sysctl --values {' '.join(keys)}").split()


def session(site, pod, line):
    return eventually(f"a session in {pod}", lambda: site.kubectl("exec", pod, "--", "sh", "-c", f"{line}; true"), 60)


def test_a_blank_host_has_cgroup_v2_and_is_refused_for_its_swap(blank):
    assert blank.on("cp1", "stat --file-system --format=%T /sys/fs/cgroup") == "cgroup2fs"
    assert blank.on("cp1", SWAP) and blank.on("cp1", "ls /proc/sys/net/bridge", status=2) == ""
    assert "Swap is on" in blank.refused()


def test_udev_turns_offload_off_for_vxlan_devices_with_flannels_names(blank):
    """The lab cannot build flannel, so this takes the file and the commands from a plan, and makes the devices."""

    def add(number):
        blank.on("cp1", f"ip link add flannel.{number} type vxlan id {number} dstport 8472")

    def offload(number):
        return blank.on("cp1", f"udevadm settle; ethtool --show-features flannel.{number} | grep ^tx-checksumming")

    plan = Fleet("cp1").plan()
    add(1)
    assert offload(1) == "tx-checksumming: on"
    blank.put("cp1", FLANNEL_LINK, plan.text("cp1", os.path.basename(FLANNEL_LINK)))
    for program, *words in unit_files.commands(plan.text("cp1", "keelson-host.service")):
        if program == "-udevadm":
            blank.on("cp1", shlex.join(["udevadm", *words]))
    add(2)
    found = [offload(1), offload(2)]
    blank.on("cp1", f"ip link delete flannel.1 && ip link delete flannel.2 && rm {FLANNEL_LINK}")
    assert found == ["tx-checksumming: off"] * 2


def test_the_default_versions_are_installed(blank, install):
    assert install.status == 0, install.output[-12000:]
    assert blank.get("node", "cp1")["status"]["nodeInfo"]["kubeletVersion"] == f"v{KUBERNETES_FROM_SOURCE}"


def test_kernel_parameters_outlast_a_reload_and_no_limit_is_lowered(blank, install):
    for reload in ("true", "systemctl restart systemd-sysctl", "sysctl --quiet --ignore --system"):
        blank.on("cp1", reload, status=None)
        assert sysctls(blank, "net.ipv4.ip_forward", INSTANCES, WATCHES) == ["1", MANY_INSTANCES, MANY_WATCHES], reload


def test_ipvs_serves_a_service_by_its_name_and_at_its_node_port(site):
    assert site.fetch_from("web", WEB) == "web"
    service = site.get("service", "web")["spec"]
    assert f"{service['clusterIP']}/32" in site.on("cp1", "ip -brief address show kube-ipvs0")
    address = "".join(f"{int(number):02X}" for number in service["clusterIP"].split("."))
    assert f"TCP  {address}:{8080:04X} rr" in site.on("cp1", "cat /proc/net/ip_vs")
    url = f"http://{layout.address('cp1')}:{service['ports'][0]['nodePort']}"
    assert site.run("curl", "--silent", "--noproxy", "*", "--max-time", "60", url).output.strip() == "web"


def test_apparmor_confines_a_pod_and_lets_its_exec_sessions_send_signals(site):
    said = session(site, "web", f"cat /proc/1/attr/current /proc/self/attr/current; {SIGNALS}").splitlines()
    assert said == [*["cri-containerd.apparmor.d//&unconfined (enforce)"] * 2, "sent"]


def test_a_profile_without_our_rules_denies_those_signals(site):
    site.put("cp1", "/tmp/bare", BARE_PROFILE)
    site.on("cp1", "apparmor_parser --replace --skip-cache /tmp/bare")
    spec = {**SLEEPER, "securityContext": {"appArmorProfile": {"type": "Localhost", "localhostProfile": "bare"}}}
    site.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "bare"}, "spec": spec})
    try:
        site.kubectl("wait", "--for=condition=Ready", "pod/bare", "--timeout=150s")
        assert "Permission denied" in session(site, "bare", SIGNALS)
    finally:
        site.kubectl("delete", "pod", "bare", "--wait=false")


def test_the_host_returns_from_a_reboot_by_itself(site):
    booted = site.on("cp1", BOOT_ID)
    site.on("cp1", "systemctl reboot", status=None)

    def has_rebooted():
        ssh.disconnect("cp1")
        return site.on("cp1", BOOT_ID) != booted

    def answers():
        return site.kubectl("exec", "web", "--", "wget", "-qT5", "-O-", WEB)

    eventually("the reboot", has_rebooted, 900)
    assert eventually("the pod to answer through its Service", answers, 600) == "web"
    assert not site.on("cp1", SWAP) and site.on("cp1", "systemctl is-active apparmor") == "active"
    keys = ("net.bridge.bridge-nf-call-iptables", "net.ipv4.ip_forward", INSTANCES, WATCHES)
    assert sysctls(site, *keys) == ["1", "1", MANY_INSTANCES, MANY_WATCHES]


def test_a_rerun_changes_nothing(blank, install):
    rerun = blank.play(host_swap="disable")
    assert not rerun.changed_hosts, rerun.output[-12000:]


def test_a_hundred_pods_run_on_more_inotify_instances_than_the_kernel_allows_by_itself(site, capsys):
    def run(count):
        labels = {"app": "many"}
        spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": SLEEPER}}
        many = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": "many"}}
        site.apply({**many, "spec": {**spec, "replicas": count}})
        return site.kubectl("wait", f"--for=jsonpath={{.status.readyReplicas}}={count}", "rs/many", "--timeout=120s")

    # In batches, or the emulated kubelet runs into its own deadlines.
    for count in range(BATCH, PODS + 1, BATCH):
        eventually(f"{count} pods", lambda count=count: run(count), 600)
        instances = int(site.on("cp1", "find /proc/[0-9]*/fd -lname anon_inode:inotify 2>/dev/null | wc -l"))
        with capsys.disabled():
            print(f"\n{count} pods run, and the host has {instances} inotify instances open.", flush=True)
    assert instances > FEW_INSTANCES
    assert "failed to watch oom events" not in site.on("cp1", "journalctl --boot --unit=containerd --output=cat")
