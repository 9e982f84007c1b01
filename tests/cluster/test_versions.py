"""The ends of what is claimed: Debian 12, and the oldest and newest ansible-core, from another project."""

import re
import shutil

import pytest

from lab import debian, pythons
from lab.contents import Selection
from tests.cluster.site import CHECKOUT

pytestmark = pytest.mark.slow
# As AWX has it. The mounts end with the command.
READ_ONLY = 'for each in "$PWD" "$ANSIBLE_INVENTORY"; do mount --bind -o ro "$each" "$each"; done; cd "$PWD"; exec "$@"'


@pytest.mark.parametrize(
    ("python", "ansible", "release"), [("3.11", "2.19.0", 12), ("3.13", "2.21.5", 13)], ids=["oldest", "newest"]
)
def test_the_example_project_builds_a_cluster_with_no_deprecation_warning(
    site, tmp_path_factory, python, ansible, release
):
    programs = pythons.environment(python, f"ansible-core=={ansible}")
    site.boot(Selection(suite=debian.SUITES[release]), control_planes=1, workers=1)
    shutil.copytree(CHECKOUT / "examples/project", site.directory, dirs_exist_ok=True)
    (site.directory / "empty.cfg").touch()
    env = {"ANSIBLE_COLLECTIONS_PATH": "collections", "ANSIBLE_CONFIG": str(site.directory / "empty.cfg")}
    site.run(programs / "ansible-galaxy", "collection", "install", CHECKOUT, "-p", "collections", env=env)

    def play(playbook, *options):
        run = site.run(programs / "ansible-playbook", playbook, *options, env=env)
        assert not re.findall(r"(?s)\[(?:DEPRECATION )?WARNING\].{,900}", run.output)
        return run

    settings = "crictl_enabled=no helm_enabled=false kubeconfig_localhost=true kube_vip_address="
    play("site.yml", "--tags=kubernetes", "-e", settings)
    assert not site.on("cp1", "command -v crictl helm", status=1)
    assert site.on("w1", "cat /etc/debian_version").startswith(str(release))
    assert site.get("node", "w1")["metadata"]["labels"]["example.com/site"] == "one"
    # Ansible warns that it has searched for a Python, which only the project's own tasks make it do.
    env["ANSIBLE_PYTHON_INTERPRETER"] = "auto_silent"
    play("site.yml")
    assert site.get("namespace", "shop")["metadata"]["labels"]["example.com/team"] == "sales"
    stored = site.get("secret", "shop-tls", "--namespace=shop")["data"]
    assert stored["tls.crt"] == site.on("cp1", "base64 -w0 /var/lib/shop/tls.crt")
    site.on("cp1", "etcdutl snapshot status /var/lib/shop/before.db")
    site.web_pod("web", "w1")
    site.kubectl("expose", "pod", "web", "--port=8080")
    assert site.fetch_from("web", "http://web.default.svc.cluster.local:8080") == "web"
    again = play("site.yml", "-vvv")
    # Pipelining is what our ansible.cfg might have been needed for.
    assert not again.changed_hosts and "keelson/k8s/plugins/modules/_observe.py" in again.output
    assert not re.findall(r"PUT .*AnsiballZ_\w+", again.output) and stored["tls.key"] not in again.output
    site.on("cp1", "keelson backup --drill")
    assert not site.troubles("cp1")
    play("keelson.k8s.status", "-e", "etcd_backup_offsite=false")

    confined = ("unshare", "--mount", "sh", "-ec", READ_ONLY, "sh", programs / "ansible-playbook", "site.yml")
    assert "artifacts_dir is" in site.run(*confined, env=env, status=2).output
    elsewhere = tmp_path_factory.mktemp("outputs")
    site.run(*confined, "-e", f"artifacts_dir={elsewhere}", env=env)
    site.kubectl(f"--kubeconfig={elsewhere}/admin.conf", "get", "namespace", "shop")
