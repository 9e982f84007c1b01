"""An operator who adopts the cluster that kubeadm has built in the lab."""

import shutil

import yaml

from lab import layout
from lab.contents import Selection

PROPOSED = layout.KUBECONFIG.with_name("adopted.yml")
ADOPTED = layout.INVENTORY / "adopted.yml"


def boot(site, style, **topology):
    return site.boot(Selection(kubeadm=style), **topology)


def survey(site):
    """Returns the output."""
    output = site.play("adopt").output
    shutil.copy(PROPOSED, ADOPTED)
    return output


def name():
    # The file may have Ansible's tag !unsafe.
    return yaml.load(ADOPTED.read_text(), yaml.BaseLoader)["all"]["vars"]["kube_cluster_name"]


def step(site, which, *options, **more):
    return site.play("adopt", *options, adopt_step=which, confirm=name(), **more)


def adopt(site):
    survey(site)
    step(site, "swap")
    step(site, "commit")


def containers(site):
    """Of every pod but the static ones: each container's ID, which a restart changes."""
    return {
        (pod["metadata"]["name"], each["name"]): each["containerID"]
        for pod in site.get("pods", "--all-namespaces")["items"]
        if "kubernetes.io/config.mirror" not in pod["metadata"].get("annotations", ())
        for each in pod["status"]["containerStatuses"]
    }


def files(site, *hosts):
    """What an undo has to bring back, and the survey to leave alone."""
    places = "/etc/kubernetes /etc/systemd/system /etc/keelson /opt/keelson /var/lib/keelson /usr/local/bin"
    places += " /var/lib/kubelet/config.yaml /var/lib/kubelet/kubeadm-flags.env /etc/sysctl.d"
    listing = f"find {places} ! -type d ! -path '*.wants/*' -printf '%p %m %u %g %l ' -exec sh -c 'md5sum <$0' {{}} ';'"
    others = "grep -E '^(etcd|kube|keelson)' /etc/passwd /etc/group; apt-mark showhold"
    return {host: set(site.on(host, f"{listing} 2>/dev/null; {others}").splitlines()) for host in hosts}


def runs_ours(site, host, unit):
    return site.on(host, f"readlink /proc/$(systemctl show --value -p MainPID {unit})/exe", None).startswith(
        "/opt/keelson/"
    )


def left(site):
    report = site.directory / "status.json"
    site.play("status", status_file=str(report), etcd_backup_offsite=False)
    return yaml.safe_load(report.read_text())["adoption"]["left"]
