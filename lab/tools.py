"""Real programs for tests that need no hosts."""

from functools import cache as once
from pathlib import Path

from lab import cache, conda, debian


@once
def directory() -> Path:
    """Return a directory of programs, fit for PATH. The first call on a machine downloads them."""
    sources = {
        debian.testing() / "usr/bin": ("etcd", "etcdctl", "etcdutl"),
        debian.stable() / "usr/bin": ("age", "age-keygen"),
        conda.kubernetes(): ("kube-apiserver", "kube-controller-manager", "kubectl"),
        conda.utilities(): ("helm", "rclone", "weed", "crane"),
    }

    def link(target: Path) -> None:
        for source, names in sources.items():
            for name in names:
                (target / name).symlink_to((source / name).resolve(strict=True))

    return cache.entry("tools", sources, link)
