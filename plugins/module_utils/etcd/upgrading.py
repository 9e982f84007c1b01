"""The point in a minor upgrade after which the old etcd cannot start again."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass

from .. import https, layout
from ..waiting import NotYet


@dataclass(frozen=True)
class OneWay:
    minor: str
    client_urls: list[str]
    backups: str

    def is_passed(self) -> bool:
        """The cluster takes the new version once its last member has started with it."""
        for url in self.client_urls:
            with suppress(NotYet):
                status, body = https.request(f"{url}/version", layout.ETCD_CA, layout.ETCD_CLIENT)
                if status == 200 and json.loads(body)["etcdcluster"].startswith(f"{self.minor}."):
                    return True
        return False

    @property
    def advice(self) -> str:
        return (
            f"etcd cannot go back once all members have started as {self.minor}. Mend the cause and run again, or "
            f"restore the backup from before the upgrade, which is in {self.backups} on the control-plane hosts."
        )
