"""The settings of changing versions."""

from __future__ import annotations

from dataclasses import dataclass

from .declaration import setting
from .kinds import boolean


@dataclass(frozen=True)
class UpgradeSettings:
    kube_allow_downgrade: bool = setting(
        boolean, False, "Let this run lower a version. Kubernetes and etcd still keep their minor. Pass it with `-e`."
    )
    kube_upgrade_rehearsal: bool = setting(
        boolean, True, "Try a new minor on a scratch copy of the cluster first. Pass `false` with `-e` to go without."
    )
    kube_migrate_storage: bool = setting(
        boolean, False, "Rewrite every stored object in this run, as a minor upgrade does. Pass it with `-e`."
    )
