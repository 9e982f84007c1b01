"""Hosts and inventories as sites have them: hardened, behind a bastion and a proxy, with firewalls and IPv6."""

import json
import re
import shlex
import shutil

import pytest
import yaml

from lab import layout, ssh
from tests import seaweed
from tests.cluster import s3
from tests.cluster.site import eventually

pytestmark = pytest.mark.slow
PASSWORD = "pass word$1"
KUBESPRAY_HOSTS = """\
[all]
CP1.Example.COM ansible_host=10.77.0.11 ip=10.77.0.11 etcd_member_name=etcd1
10.77.0.101 ip=10.77.0.101

[bastion]
bastion ansible_host=10.77.0.31

[kube-master]
CP1.Example.COM

[etcd:children]
kube-master

[kube-node]
10.77.0.101
"""
KUBESPRAY_SETTINGS = """\
cluster_name: site.test
dns_domain: "{{ cluster_name }}"
container_manager: containerd
enable_nodelocaldns: true
ntp_enabled: true
kube_encrypt_secret_data: false
kube_memory_reserved: 123Mi
kubelet_custom_flags: ["--v=1"]
etcd_max_request_bytes: "2000000"
skydns_server: "{{ kube_service_addresses | ipaddr('net') | ipaddr(3) | ipaddr('address') }}"
"""
# The mirror, the registry and S3.
BEHIND_PROXY = (8080, 5000, seaweed.PORTS["s3"])
HARDEN = f"""\
useradd --create-home --shell /bin/bash deploy && echo {shlex.quote(f"deploy:{PASSWORD}")} | chpasswd
install -D -o deploy -m 600 ~ops/.ssh/authorized_keys ~deploy/.ssh/authorized_keys
echo 'umask 077' >~deploy/.bashrc
printf '%s\\n' 'deploy ALL=(ALL) ALL' 'Defaults:deploy umask=0077, umask_override' >/etc/sudoers.d/deploy
mount -t tmpfs -o noexec,mode=1777 tmpfs /tmp
ip link add other type veth peer name far && ip link set far up && ip link set other up
ip address add 198.51.100.2/24 dev other && ip route replace default via 198.51.100.1
for port in {" ".join(map(str, BEHIND_PROXY))}; do
  ip rule add to {layout.WORKSTATION} ipproto tcp dport $port prohibit
done
"""
PROXY = 'Port 3128\nBasicAuth keelson s3cret-of.proxy\nLogFile "/var/log/proxy.log"\nLogLevel Connect\n'


def stored_secret(site, name):
    site.kubectl("create", "secret", "generic", name, "--from-literal=word=open-sesame")
    return site.on("cp1", f"etcdctl get /registry/secrets/default/{name} | tr -cd '[:print:]'")


def test_a_kubespray_inventory_builds_on_hardened_hosts_through_a_bastion_and_a_proxy(site, tmp_path_factory):
    site.boot(control_planes=1, workers=1, spare=1)
    site.install("spare1", "tinyproxy-bin")
    site.put("spare1", "/etc/proxy.conf", PROXY)
    site.on("spare1", "systemd-run --property=Type=exec tinyproxy -d -c /etc/proxy.conf")
    for host in ("cp1", "w1"):
        site.on(host, f"set -e\n{HARDEN}")
    inventory = site.directory / "mycluster"
    shutil.copytree(layout.INVENTORY / "group_vars", inventory / "group_vars")
    options = shlex.join(ssh.OPTIONS)
    login = {"ansible_user": "deploy", "ansible_become": True, "ansible_become_password": PASSWORD}
    outside = {"http_proxy": "http://keelson:s3cret-of.proxy@10.77.0.31:3128", "https_proxy": "10.77.0.31:3128"}
    with s3.serving(site, tmp_path_factory.mktemp("s3")) as store:
        common = {**login, **outside, **store.ready().settings, "artifacts_dir": str(layout.KUBECONFIG.parent)}
        for name, text in {
            "inventory.ini": KUBESPRAY_HOSTS,
            "group_vars/all/site.yml": yaml.safe_dump({**common, "ansible_ssh_args": options}),
            "group_vars/k8s_cluster/k8s-cluster.yml": KUBESPRAY_SETTINGS,
            "host_vars/bastion.yml": yaml.safe_dump({"ansible_ssh_common_args": options, "ansible_user": "ops"}),
        }.items():
            (inventory / name).parent.mkdir(exist_ok=True)
            (inventory / name).write_text(text, newline="\r\n")

        def play(name="cluster", *more, **settings):
            return site.play(name, "-i", inventory / "inventory.ini", *more, **settings)

        run = play("cluster", "-vvv", "--diff")
        site.on("cp1", "systemctl start keelson-backup")
        assert len(store.backups()) == 1

    for warning in ("kube-master has an outdated name", "here: ntp_enabled. ", "kube_encrypt_secret_data is"):
        assert warning in run.output
    assert "s3cret-of.proxy" not in run.output
    assert site.ready_nodes() == {"cp1.example.com", "10.77.0.101"}
    site.web_pod("web", "10.77.0.101")
    site.web_pod("visitor", "cp1.example.com")
    site.kubectl("expose", "pod", "web", "--port=8080")
    assert site.fetch_from("visitor", "http://web.default.svc.site.test:8080") == "web"
    assert site.kubectl("logs", "web") == "web"
    assert "123Mi" in site.kubectl("get", "--raw=/api/v1/nodes/10.77.0.101/proxy/configz")
    assert "--max-request-bytes=2000000" in site.command_line("cp1", "etcd")
    for host in ("cp1", "w1"):
        logins = site.on(host, "journalctl --unit=ssh --output=cat")
        assert set(re.findall(r"Accepted publickey for deploy from (\S+)", logins)) == {layout.address("spare1")}
    asked = set(re.findall(r"Request .*: [A-Z]+ (?:http://)?([^/ ]+)", site.on("spare1", "cat /var/log/proxy.log")))
    assert asked == {f"{layout.WORKSTATION}:{port}" for port in BEHIND_PROXY}

    assert not play("cluster", "--limit=10.77.0.101").changed_hosts
    play("status", etcd_backup_offsite=False)
    assert "open-sesame" in stored_secret(site, "before")
    play(kube_encrypt_secret_data=True)
    assert "k8s:enc:secretbox" in stored_secret(site, "after")
    assert len(site.get("secrets")["items"]) == 2


FIREWALLS = {
    "cp1": "ufw allow 22/tcp && ufw allow 6443/tcp && ufw --force enable",
    "w1": "systemctl start firewalld && firewall-cmd --permanent --add-port=2222/tcp && firewall-cmd --reload",
}
RULES = {
    "cp1": "ufw status verbose",
    "w1": "firewall-cmd --get-policies; firewall-cmd --list-all-zones",
}


def test_a_dual_stack_cluster_works_behind_ufw_and_firewalld_and_leaves_their_rules_as_they_were(site):
    site.boot(control_planes=1, workers=1)
    for number, (host, package) in enumerate((("cp1", "ufw"), ("w1", "firewalld")), 1):
        site.on(host, f"ip address add fd77::{number}/64 dev eth0 nodad")
        site.install(host, package)
        site.on(host, f"{FIREWALLS[host]} && systemd-run --property=Type=exec python3 -m http.server 8000")
    before = {host: site.on(host, line) for host, line in RULES.items()}
    site.set(ipv6_stack=True)
    site.on("w1", "firewall-cmd --add-port=3333/tcp")
    assert "would lose what is not permanent: 3333/tcp" in site.play("cluster", "--tags=host", status=2).errors[0]
    site.on("w1", "firewall-cmd --remove-port=3333/tcp")
    trusted = "firewall-cmd --permanent --zone=trusted --{}-source=10.233.64.0/18"
    site.on("w1", trusted.format("add"))
    assert "pod range 10.233.64.0/18 in the zone trusted" in site.play("cluster", "--tags=host", status=2).errors[0]
    site.on("w1", trusted.format("remove"))
    site.play()

    for name, node in (("on-cp1", "cp1"), ("on-w1", "w1")):
        site.web_pod(name, node)
        spec = {"type": "NodePort", "ipFamilyPolicy": "RequireDualStack", "selector": {"app": name}}
        service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}}
        site.apply({**service, "spec": {**spec, "ports": [{"port": 8080}]}})
    for visitor, name in (("on-cp1", "on-w1"), ("on-w1", "on-cp1")):
        spec = site.get("service", name)["spec"]
        four, six = spec["clusterIPs"]
        for address in (four, f"[{six}]", f"{name}.default.svc.cluster.local"):
            assert site.fetch_from(visitor, f"http://{address}:8080") == name
        for host in FIREWALLS:
            url = f"http://{layout.address(host)}:{spec['ports'][0]['nodePort']}"
            assert site.run("curl", "-sS", "--max-time", "10", url).output.strip() == name
            for address in (four, f"[{six}]"):
                assert eventually(address, lambda h=host, a=address: site.on(h, f"curl -sS -m 3 {a}:8080")) == name
        assert site.kubectl("logs", name) == name
    assert "fd77::2" in json.dumps(site.get("node", "w1")["status"]["addresses"])
    for host in FIREWALLS:
        assert site.run("curl", "--max-time", "2", f"http://{layout.address(host)}:8000", status=None).status
    assert not site.play().changed_hosts

    site.play("reset", confirm="lab")
    assert {host: site.on(host, line) for host, line in RULES.items()} == before
    assert site.on("w1", "ip -6 route | grep -c fd85", status=1) == "0"
