"""What runc is told about a host. Hosts are root on the machine's own kernel, so the guards are here."""

from pathlib import Path
from typing import Any

from lab import network

# The kubelet writes these. Each host gets plain files instead, so the machine's own stay untouched.
PRIVATE_SYSCTLS = (
    *("vm/overcommit_memory", "vm/panic_on_oom", "kernel/panic", "kernel/panic_on_oops"),
    *("kernel/keys/root_maxkeys", "kernel/keys/root_maxbytes"),
)
# Left out above all: SYS_BOOT, SYS_MODULE, SYS_RAWIO, SYS_RESOURCE and SYS_TIME.
CAPABILITIES = (
    *("AUDIT_WRITE", "BPF", "CHOWN", "DAC_OVERRIDE", "DAC_READ_SEARCH", "FOWNER", "FSETID", "IPC_LOCK", "KILL"),
    *("MKNOD", "NET_ADMIN", "NET_BIND_SERVICE", "NET_RAW", "SETFCAP", "SETGID", "SETPCAP", "SETUID"),
    *("SYS_ADMIN", "SYS_CHROOT", "SYS_NICE", "SYS_PTRACE"),
)
# An overlay cannot be the upper layer of another, so these lie outside the host's.
VOLUMES = ("containerd", "kubelet")
BOOT = (
    "mount --bind /proc/sys /proc/sys",
    "mount --bind /proc/sys/net /proc/sys/net",
    "mount -o remount,bind,ro /proc/sys",
    *(
        f"cat /proc/sys/{key} >/run/sysctl{number}; mount --bind /run/sysctl{number} /proc/sys/{key}"
        for number, key in enumerate(PRIVATE_SYSCTLS)
    ),
    # Each boot gets an ID of its own, by which Ansible and the kubelet tell that the host has rebooted.
    "cat /proc/sys/kernel/random/uuid >/run/boot_id; mount --bind /run/boot_id /proc/sys/kernel/random/boot_id",
    "/usr/lib/systemd/systemd-sysctl --prefix=/net || true",  # its unit is masked; these keys are the host's own
    "mount --make-rshared /",  # for the kubelet
    "ln -s null /dev/kmsg",
    "exec /sbin/init",
)


def name(host: str) -> str:
    return f"keelson-lab-{host}"


def specification(host: str, home: Path) -> dict[str, Any]:
    capabilities = [f"CAP_{capability}" for capability in CAPABILITIES]
    return {
        "ociVersion": "1.0.2",
        "hostname": host,
        "root": {"path": "root"},
        "process": {
            "cwd": "/",
            "user": {"uid": 0, "gid": 0},
            "args": ["/bin/sh", "-ec", "\n".join(BOOT)],
            "env": ["PATH=/usr/sbin:/usr/bin", "container=lab"],
            "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), capabilities),
        },
        "mounts": [
            _mount("/proc", "proc"),
            _mount("/sys", "sysfs", "ro"),
            _mount("/sys/fs/cgroup", "cgroup", "rw"),  # runc mounts v1 or v2, whichever the machine has
            _mount("/dev", "tmpfs", "mode=755"),
            _mount("/dev/pts", "devpts", "newinstance", "ptmxmode=0666", "gid=5"),
            _mount("/run", "tmpfs", "mode=755"),
            *({**_mount(f"/var/lib/{volume}", "bind", "bind"), "source": str(home / volume)} for volume in VOLUMES),
        ],
        "linux": {
            "cgroupsPath": name(host),  # relative: stays with the caller's own cgroup
            "maskedPaths": ["/proc/sysrq-trigger", "/proc/kcore"],
            "resources": {"devices": [{"allow": True, "access": "rwm"}]},
            "namespaces": [
                *({"type": kind} for kind in ("pid", "mount", "uts", "ipc", "cgroup")),
                {"type": "network", "path": str(network.namespace(host))},
            ],
        },
    }


def _mount(target: str, kind: str, *options: str) -> dict[str, Any]:
    return {"destination": target, "type": kind, "source": kind, "options": list(options)}
