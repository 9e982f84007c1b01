"""First runs: killed, from an installed collection, and with every secret watched."""

import base64
import functools
import json
import os
import re
import subprocess

import pytest
import yaml

from lab import layout
from tests.cluster.site import CHECKOUT, eventually

LAST_RELEASE = "275311a305d8dae42b4a1a2f930574d2038a5d4d"
SERVERS = ("cp1", "cp2", "cp3")


def installed(site, source):
    """Runs a playbook of the operator's own that imports ours, with nothing of the checkout in reach."""
    place = site.directory / "installed"
    (site.directory / "empty.cfg").touch()
    env = {"ANSIBLE_COLLECTIONS_PATH": str(place), "ANSIBLE_CONFIG": str(site.directory / "empty.cfg")}
    site.run("ansible-galaxy", "collection", "install", source, "-p", place, env=env)
    own = [{"import_playbook": "keelson.k8s.cluster"}]
    (site.directory / "site.yml").write_text(yaml.safe_dump(own))
    return lambda *options, **more: site.run("ansible-playbook", "site.yml", *options, env={**env, **more})


def git_url(site, commit):
    """Of a repository with just that commit. A shallow clone lacks it, and asks its origin."""
    has_it = site.run("git", "-C", CHECKOUT, "cat-file", "-e", commit, status=None).status == 0
    source = CHECKOUT if has_it else site.run("git", "-C", CHECKOUT, "remote", "get-url", "origin").output.strip()
    repository = site.directory / "release.git"
    # Not on the lab's network, which has no way out.
    subprocess.run(["git", "init", "--quiet", "--bare", repository], check=True)
    subprocess.run(["git", "-C", repository, "fetch", "--depth=1", source, f"{commit}:refs/heads/release"], check=True)
    return f"git+file://{repository},release"


def spellings(secret):
    """As it is, and as it looks inside base64 at each of the three offsets."""
    return [secret, *(base64.b64encode(secret[skip:].encode()).decode()[:-4] for skip in range(3))]


@pytest.mark.slow
def test_a_first_run_with_separate_etcd_that_is_killed_again_and_again_finishes(site):
    site.boot(control_planes=2, workers=1, etcd=3)
    for task, host, sign in (
        ("Prepare, disturbing nothing", "cp1", "ls /opt/keelson/kubernetes/*/.kube*"),
        ("Prepare, disturbing nothing", "cp1", "test -f /etc/kubernetes/pki/ca.crt"),
        ("PLAY [Start etcd]", "etcd1", "systemctl -q is-active etcd"),
        ("PLAY [Start the control plane]", "cp2", "systemctl -q is-active kube-apiserver"),
        ("PLAY [Start the nodes]", "w1", "systemctl -q is-active kubelet"),
    ):
        site.kill_during(task, host, sign)
    site.play()
    assert site.ready_nodes() == {"cp1", "cp2", "w1"}
    site.web_pod("web", "w1")
    site.kubectl("expose", "pod", "web", "--port=8080")
    assert site.fetch_from("web", "http://web.default.svc.cluster.local:8080") == "web"
    assert site.etcdctl("etcd2", "member list").count("started") == 3
    assert site.on("etcd1", "ls /etc/kubernetes/pki") == "etcd"
    assert not site.play().changed_hosts


def test_the_tarball_builds_a_cluster_and_no_secret_is_seen_on_the_way(site):
    site.boot(control_planes=1, workers=1)
    site.on("w1", "apt-get -qq update && apt-get -qq -y install systemd-resolved && systemctl start systemd-resolved")
    site.run("ansible-galaxy", "collection", "build", CHECKOUT)
    play = installed(site, next(site.directory.glob("keelson-k8s-*.tar.gz")))
    given = base64.b64encode(os.urandom(32)).decode()
    site.set(kube_encryption_key=given, ansible_pipelining=False, ansible_ssh_pipelining=False)
    # What stays on a host is the very file that Ansible wrote on the controller to send there.
    kept = {"ANSIBLE_KEEP_REMOTE_FILES": "1", "ANSIBLE_CACHE_PLUGIN": "jsonfile"}
    logged = {"ANSIBLE_CACHE_PLUGIN_CONNECTION": "facts", "ANSIBLE_LOG_PATH": "ansible.log"}
    theirs = site.directory / ".kube/config"
    theirs.parent.mkdir()
    theirs.write_text("current-context: another\n")
    run = play("-vvv", "--diff", **kept, **logged, HOME=str(site.directory))

    assert site.ready_nodes() == {"cp1", "w1"}
    assert given in site.on("cp1", "cat /etc/kubernetes/encryption.yaml")
    assert "/run/systemd/resolve/resolv.conf" in site.kubectl("get", "--raw=/api/v1/nodes/w1/proxy/configz")
    secrets, payloads = [given], ""
    for host in ("cp1", "w1"):
        config = json.loads(site.on(host, "cat /etc/kubernetes/bootstrap-kubelet.conf"))
        secrets.append(config["users"][0]["user"]["token"].split(".")[1])
        keys = site.on(host, "cat $(find /etc/kubernetes -name '*.key') /var/lib/kubelet/pki/*current.pem")
        secrets += re.findall(r"PRIVATE KEY-----\n.{64}\n(.{40})", keys)
        payloads += site.on(host, "cat /home/ops/.ansible/tmp/*/AnsiballZ_*")
    admin = json.loads(layout.KUBECONFIG.read_text())["users"][0]["user"]["client-key-data"]
    secrets.append(admin[120:200])
    assert len(secrets) > 15 and "bootstrap-kubelet.conf" in payloads
    written = [path for path in site.directory.rglob("*") if path.is_file()]
    everything = run.output + payloads + "".join(path.read_text(errors="replace") for path in written)
    assert not [secret for secret in secrets if any(form in everything for form in spellings(secret))]
    assert layout.KUBECONFIG.stat().st_mode & 0o777 == 0o600 and theirs.read_text() == "current-context: another\n"


@pytest.mark.slow
def test_a_cluster_of_the_last_release_from_a_git_url_is_taken_over_and_its_backup_restored(site):
    site.boot(control_planes=3, workers=0)
    play = installed(site, git_url(site, LAST_RELEASE))
    # That release did not record the prefix.
    site.set(kube_apiserver_extra_args={"etcd-prefix": "/shop"})
    play()
    site.web_pod("web", "cp1")
    backup = json.loads(site.on("cp2", "keelson backup --json"))["label"]["file"]
    # The runtime gets its drop-ins, and the kernel its limits.
    lasting = functools.partial(site.processes, *SERVERS, but=("containerd", "keelson-host"))
    pod, processes = site.on("cp1", "ps -C httpd -o pid=,lstart="), lasting()

    site.play()
    assert site.on("cp1", "ps -C httpd -o pid=,lstart=") == pod and lasting() == processes
    assert not site.troubles("cp1") and not site.play().changed_hosts
    assert json.loads(site.on("cp3", "keelson backup --drill --json"))["drill"]["canary"]

    site.kubectl("create", "configmap", "after-the-backup")
    site.play("etcd_restore", confirm="lab", etcd_backup=backup)
    assert "after-the-backup" not in site.kubectl("get", "configmaps")
    assert site.etcdctl("cp3", "member list").count(", false") == 3 and site.kubectl("logs", "web") == "web"


@pytest.mark.slow
def test_an_odd_single_host_rotates_and_grows_to_three_and_a_new_host_soon_has_a_backup(site):
    site.boot(control_planes=1, workers=0, spare=2)
    checksums = yaml.safe_load((layout.INVENTORY / "group_vars/all/lab.yml").read_text())["download_checksums"]
    # The catalogue has no digest of this etcd, so it is verified by the published one.
    others = {url: digest for url, digest in checksums.items() if "etcd-io" not in url}
    prefix = {"kube_apiserver_extra_args": {"etcd-prefix": "shop/"}}
    site.set(kube_version="v1.33.4", etcd_version="3.5.16", download_checksums=others, **prefix)
    site.regroup(kube_control_plane=[("One.Example.com", "cp1")], kube_node=[("One.Example.com", "cp1")])
    site.on("cp1", "ip route flush default")
    assert "Backups stay on the hosts until" in site.play().output
    site.web_pod("web", "one.example.com")
    assert site.get("node", "one.example.com")["status"]["nodeInfo"]["kubeletVersion"].startswith("v1.33.4")
    assert "SHA256SUMS" in (layout.LOGS / "mirror.log").read_text()

    others = site.on("cp1", "cd /etc/kubernetes/pki; cat etcd/ca.crt sa.pub")
    assert "Rotated: encryption." in site.play("rotate_encryption_key").output
    assert "Rotated: kubernetes." in site.play("rotate_ca", rotate_only="Kubernetes").output
    assert site.on("cp1", "cd /etc/kubernetes/pki; cat etcd/ca.crt sa.pub") == others

    site.regroup(kube_control_plane=["spare1", "spare2", ("One.Example.com", "cp1")], kube_node=["spare1"])
    site.play()
    assert site.ready_nodes() == {"one.example.com", "spare1", "spare2"}
    assert site.etcdctl("spare2", "member list").count(", false") == 3
    assert site.kubectl("--context=lab-spare2", "logs", "web") == "web"
    (first,) = eventually("a first backup", lambda: json.loads(site.on("spare2", "keelson backups --json")), 180)
    assert first["scheduled"] and "- Backups exist only on the hosts." in site.play("status", status=2).output


@pytest.mark.slow
def test_a_lost_kubeconfig_is_written_again_and_the_run_says_so(single):
    path = layout.INVENTORY / ".artifacts/admin.conf"
    path.unlink()
    assert f"{path} (a real run would write it)" in single.play("cluster", "--check").output and not path.exists()
    assert f"{path} (written by this run)" in single.play().output and single.ready_nodes() == {"cp1"}
    assert f"Kubeconfig: {path}\n" in single.play().output
