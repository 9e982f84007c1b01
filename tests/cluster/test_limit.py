"""What a run under --limit costs in a large cluster."""

import pytest
import yaml

from lab import layout

# Stands in for ssh to the workers that exist only in the inventory.
NOTING_SSH = '#!/bin/sh\necho "$@" >>"$0.calls"\nexit 255\n'


@pytest.mark.slow
def test_one_host_added_to_500_contacts_only_itself_and_the_servers(site):
    site.boot(control_planes=1, workers=0, spare=2)
    servers = {"kube_control_plane": ["cp1"], "etcd": ["spare1"]}
    site.regroup(**servers)
    site.set(kube_pods_subnet="10.128.0.0/12")
    site.play()

    ssh = site.directory / "ssh"
    ssh.write_text(NOTING_SSH)
    ssh.chmod(0o755)
    site.regroup(**servers, kube_node=["spare2"])
    others = {f"far{number}": {"ansible_ssh_executable": str(ssh)} for number in range(498)}
    (layout.INVENTORY / "others.yml").write_text(yaml.safe_dump({"kube_node": {"hosts": others}}))
    site.play("cluster", "--limit=spare2")
    assert not ssh.with_suffix(".calls").exists()
    site.web_pod("on-the-new-host", "spare2")

    site.run("ansible", "far7", "--module-name=ping", status=4)
    assert "far7" in ssh.with_suffix(".calls").read_text()
