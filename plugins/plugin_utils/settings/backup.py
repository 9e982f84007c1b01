"""The settings of backups, for the timer, `etcd_backup` and `etcd_restore`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import yaml

from ...module_utils.backup import config
from . import kinds, schedule
from .declaration import setting
from .kinds import boolean, integer, kind, list_of, mapping_of, matching, text

BECH32 = "qpzry9x8gf2tvdw0s3jn54khce6mua7l"
BECH32_GENERATOR = (0x3B6A57B2, 0x26508E6D, 0x1EA119FA, 0x3D4233DD, 0x2A1462B3)
REMOTES = mapping_of(
    matching("remote", r"\w[\w.+@ -]*", "Give the name of a remote."),
    mapping_of(matching("option", r"\w+", "Give an option's name."), matching("value", r"[^\r\n]*", "Give one line.")),
)


@kind("directory, or NAME:PATH")
def store(value: Any) -> str:
    word = text.parse(value).strip()
    if config.REMOTE.fullmatch(word):
        return word
    if ":" in word and not word.startswith(("/", ".", "~")):
        raise ValueError("Give a directory, or NAME:PATH where NAME is a remote in etcd_backup_rclone_config.")
    return kinds.local_path.parse(word)


@kind("mapping of remote to options, text, or {src: FILE}")
def rclone_config(value: Any) -> str:
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = yaml.safe_load(value)
        except yaml.YAMLError:
            raise ValueError("Write it as JSON or YAML.") from None
    if not isinstance(value, dict) or isinstance(value.get("src"), str):
        return "".join(f"{line}\n" for line in kinds.content.parse(value).decode("utf-8-sig").splitlines())
    return "".join(
        f"[{name}]\n" + "".join(f"{option} = {entry}\n" for option, entry in sorted(options.items()))
        for name, options in sorted(REMOTES.parse(value).items())
    )


@kind("public key")
def recipient(value: Any) -> str:
    """A mistyped one would otherwise come to light only when the timer fires."""
    word = text.parse(value).strip()
    if re.fullmatch(r"ssh-(ed25519|rsa) AAAA[A-Za-z0-9+/]{60,}=*( .*)?", word):
        return word
    if not (re.fullmatch(f"age1[{BECH32}]{{58}}", word.lower()) and _has_checksum(word.lower())):
        raise ValueError("Give public keys, whole: age1... as `age-keygen -y` prints it, ssh-ed25519 or ssh-rsa.")
    return word.lower()


@kind(kinds.source_path.name)
def identity_file(value: Any) -> str:
    if re.search("AGE-SECRET-KEY-1|PRIVATE KEY-", text.parse(value).upper()):
        raise ValueError("Give the path of the file that holds the key, not the key.")
    return kinds.source_path.parse(value)


def _has_checksum(key: str) -> bool:
    state = 1
    for number in (*(ord(c) >> 5 for c in "age"), 0, *(ord(c) & 31 for c in "age"), *map(BECH32.index, key[4:])):
        top, state = state >> 25, (state & 0x1FFFFFF) << 5 ^ number
        for bit, term in enumerate(BECH32_GENERATOR):
            state ^= term * (top >> bit & 1)
    return state == 1


@dataclass(frozen=True)
class BackupSettings:
    # This and the keys are `secret` for what gets pasted there by mistake.
    etcd_backup_store: str = setting(
        store, "./backup", "A directory on the controller, or an rclone remote as `NAME:PATH`.", secret=True
    )
    etcd_backup_rclone_config: str | None = setting(
        rclone_config, None, "rclone's configuration, which defines the store's remote.", secret=True
    )
    etcd_backup_recipients: list[str] = setting(
        list_of(recipient), [], "age or SSH public keys for which backups are encrypted, on the host.", secret=True
    )
    etcd_backup_allow_unencrypted: bool = setting(boolean, False, "Let a remote store have unencrypted backups.")
    etcd_backup_schedule: str = setting(
        schedule.calendar, "daily", "When each control-plane host makes a backup. `never` removes the timer."
    )
    etcd_backup_offsite: bool = setting(boolean, True, "Have `status` fail until a recent backup lies off the hosts.")
    etcd_backup_keep: int = setting(
        integer(), 7, "Scheduled backups that each host and the store keep. 0 sets no limit."
    )
    etcd_backup_keep_days: int = setting(integer(0, 36500), 0, "Days for which they keep one. 0 sets no limit.")
    etcd_backup_keep_manual: int = setting(integer(), 0, "Backups made by hand that they keep. 0 sets no limit.")
    etcd_backup_directory: str = setting(
        kinds.host_path, config.DIRECTORY, "Where a control-plane host makes and keeps backups.", per_host=True
    )
    etcd_backup_drill: bool = setting(boolean, False, "Prove each backup on a scratch etcd and API server.")
    etcd_backup_identity: str | None = setting(
        identity_file, None, "File with the age identity or SSH key that a restore decrypts with.", secret=True
    )
    rclone_version: str | None = setting(
        kinds.version, None, "Version of rclone. Unset, it keeps the cluster's; a new cluster gets the catalogue's."
    )

    @property
    def remote_store(self) -> str:
        """Empty if the store is a directory, whose path is always absolute."""
        return "" if self.etcd_backup_store.startswith("/") else self.etcd_backup_store
