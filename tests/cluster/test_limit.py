"""What a run under --limit costs in a large cluster."""

import pytest
import yaml

from lab import layout

# Stands in for ssh to the workers that exist only in the inventory.
NOTING_SSH = '#!/bin/sh\necho "$@" >>"$0.calls"\nexit 255\n'
# It hangs up once four hosts have called, and notes if they never do.
GATHERING_SSH = """#!/bin/sh
echo >>"$0.calls"
timeout 60 sh -c "until [ \\$(wc -l <$0.calls) -ge 4 ]; do sleep 0.1; done" || touch "$0.alone"
exit 255
"""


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


@pytest.mark.slow
def test_hosts_outside_the_limit_are_read_side_by_side_and_need_not_answer(single):
    ssh = single.directory / "ssh"
    ssh.write_text(GATHERING_SSH)
    ssh.chmod(0o755)
    others = {f"far{number}": {"ansible_ssh_executable": str(ssh)} for number in range(4)}
    (layout.INVENTORY / "others.yml").write_text(yaml.safe_dump({"kube_node": {"hosts": others}}))
    run = single.play("cluster", "--limit=cp1")
    assert "Not read, and left as they are: far0, far1, far2, far3." in run.output
    assert ssh.with_suffix(".calls").exists() and not ssh.with_suffix(".alone").exists()
