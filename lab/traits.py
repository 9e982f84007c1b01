"""What makes a host resemble Ubuntu or Red Hat. It stays Debian, and these are Debian's packages."""

import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass

from lab import conda, debian, disk, hosts, mirror, ssh
from lab.layout import EXTRA_FILES, HOSTS, MIRROR_URL, SUITE, WORKSTATION, address
from lab.shell import LabError, run

REPOSITORY = "traits"
PREAMBLE = "set -e; export DEBIAN_FRONTEND=noninteractive; apt='apt-get -qq -y --no-install-recommends'\n"
NETPLAN = """
install -D -m 600 /dev/stdin /etc/netplan/50-lab.yaml <<END
network:
  version: 2
  renderer: networkd
  ethernets:
    eth0: {addresses: [$address/24], routes: [{to: default, via: $gateway}]}
END
/usr/libexec/netplan/generate
systemctl enable --now systemd-networkd
/usr/lib/systemd/systemd-networkd-wait-online --interface=eth0 --timeout=60
"""
NETWORK_MANAGER = """
systemctl start NetworkManager
nmcli connection add type ethernet con-name lab ifname eth0 \
    ipv4.method manual ipv4.addresses $address/24 ipv4.gateway $gateway ipv4.dns $gateway ipv6.method link-local
nmcli connection up lab
"""
# As on Ubuntu, needrestart restarts what runs a replaced file, without asking.
UNATTENDED_UPGRADES = """
echo 'Unattended-Upgrade::Origins-Pattern { "site=*"; };' >/etc/apt/apt.conf.d/51lab
echo '$nrconf{restart} = "a"; $nrconf{kernelhints} = 0; $nrconf{ucodehints} = 0;' >/etc/needrestart/conf.d/lab.conf
"""
# Ubuntu's names for the two.
SUDO_RS = """
dpkg-divert --rename --divert /usr/bin/sudo.ws /usr/bin/sudo
ln -s sudo-rs /usr/bin/sudo
"""
# A node's packages become RPMs in a repository on the host, and apt-get goes. Their libraries stay dpkg's.
DNF = r"""
mkdir -p /srv/rpms /etc/yum.repos.d
cd "$(mktemp -d)"
for name in haproxy iptables nftables; do
    $apt download $name
    $apt satisfy "$(dpkg-deb --field ${name}_*.deb Depends)"
    dpkg-deb --extract ${name}_*.deb $name
    if [ $name = iptables ]; then
        for link in ip{,6}tables{,-save,-restore}; do ln -s xtables-nft-multi iptables/usr/sbin/$link; done
    fi
    cat >$name.spec <<END
Name: $name
Version: $(dpkg-deb --field ${name}_*.deb Version | cut -d- -f1)
Release: 1
Summary: Debian's $name
License: Debian's
AutoReqProv: no
%description
%install
cp --archive $PWD/$name/. %{buildroot}
%files
$(find $name ! -type d -printf '"/%P"\n')
END
    rpmbuild --quiet -bb --define '_rpmdir /srv/rpms' --define '__os_install_post %{nil}' \
        --define '_build_id_links none' --define '_binary_payload w1.gzdio' $name.spec
done
createrepo_c --quiet /srv/rpms
printf '%s\n' '[lab]' name=lab baseurl=file:///srv/rpms gpgcheck=0 >/etc/yum.repos.d/lab.repo
dpkg-divert --rename --divert /usr/bin/apt-get.hidden /usr/bin/apt-get
"""


def _copy_python(host: str) -> None:
    """conda-forge's, a later patch than Debian's. Ansible 2.19 looks for no later minor."""
    prefix = conda.programs("python-3.13", "python 3.13.*").parent
    run("cp", "--archive", prefix, HOSTS / host / "root/opt/python")


@dataclass(frozen=True)
class Trait:
    packages: tuple[str, ...]
    script: str
    prepare: Callable[[str], None] | None = None


# In the order in which a host gets them: after dnf there is no apt-get.
TRAITS = {
    "netplan": Trait(("netplan.io",), NETPLAN),
    "network-manager": Trait(("network-manager",), NETWORK_MANAGER),
    "unattended-upgrades": Trait(("unattended-upgrades", "needrestart"), UNATTENDED_UPGRADES),
    "sudo-rs": Trait(("sudo-rs",), SUDO_RS),
    "second-python": Trait((), "ln -s /opt/python/bin/python3.13 /usr/local/bin", _copy_python),
    "dnf": Trait(("dnf", "rpm", "createrepo-c"), DNF),
}


def serve() -> None:
    """Put the traits' packages on the mirror."""
    if SUITE.read_text() != debian.STABLE:
        raise LabError("Traits need hosts of Debian 13.")
    if not (EXTRA_FILES / REPOSITORY).exists():
        mirror.add(disk.further_repository(REPOSITORY, tuple(n for each in TRAITS.values() for n in each.packages)))


def give(host: str, *names: str) -> None:
    hosts.require(host)
    serve()
    chosen = [trait for name, trait in TRAITS.items() if name in names]
    for trait in chosen:
        if trait.prepare:
            trait.prepare(host)
    packages = shlex.join(name for trait in chosen for name in trait.packages)
    script = f"address={address(host)} gateway={WORKSTATION}\n{_adding(REPOSITORY)}\n$apt install {packages}\n"
    run(*ssh.command(host, PREAMBLE + script + "\n".join(trait.script for trait in chosen)))


def offer_upgrade(package: str, *to: str) -> str:
    """Offer these hosts the same package under a higher version, which is returned. Its own scripts run as in any."""
    directory = EXTRA_FILES / f"upgrade-{package}"
    directory.mkdir()
    (original,) = disk.repository(SUITE.read_text()).glob(f"apt/{package}_*.deb")
    run("dpkg-deb", "--raw-extract", original, directory / "tree")
    control, version = directory / "tree/DEBIAN/control", run("dpkg-deb", "--field", original, "Version").strip()
    control.write_text(control.read_text().replace(f"Version: {version}\n", f"Version: {version}+lab1\n"))
    run("dpkg-deb", "--build", "-Znone", directory / "tree", directory)
    shutil.rmtree(directory / "tree")
    disk.index(directory)
    for host in to:
        run(*ssh.command(host, PREAMBLE + _adding(directory.name)))
    return f"{version}+lab1"


def _adding(repository: str) -> str:
    source = f"deb [trusted=yes] {MIRROR_URL}/{repository} ./"
    return f"echo '{source}' >/etc/apt/sources.list.d/{repository}.list; $apt update"
