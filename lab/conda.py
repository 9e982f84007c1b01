"""Programs from conda-forge."""

import asyncio
from pathlib import Path

from lab import cache

KUBERNETES_VERSIONS = ("1.34.3", "1.33.4")  # the first is the one that the inventory names
TRAEFIK_VERSION = "3.7.1"


def programs(name: str, *packages: str) -> Path:
    """Return the directory that holds the programs of these packages."""

    async def install(prefix: Path) -> None:
        import rattler  # slow to import, and not needed once the cache is warm

        records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
        await rattler.install(records, prefix, cache_dir=cache.ROOT / "conda-packages", show_progress=False)

    return cache.entry(name, packages, lambda prefix: asyncio.run(install(prefix))) / "bin"


def kubernetes(version: str = KUBERNETES_VERSIONS[0]) -> Path:
    return programs(
        f"kubernetes-{version}", *(f"kubernetes-{part}=={version}" for part in ("server", "node", "client"))
    )


def traefik() -> Path:
    return programs("traefik", f"traefik=={TRAEFIK_VERSION}") / "traefik"


def utilities() -> Path:
    return programs("utilities", "kubernetes-helm", "rclone", "seaweedfs", "runc", "crane", "coredns==1.8.4")
