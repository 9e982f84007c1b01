"""Users and groups."""

from __future__ import annotations

import grp
import pwd
from collections.abc import Sequence

from .. import commands


def making(users: Sequence[str], groups: Sequence[str]) -> list[list[str]]:
    """What would make those that are missing. Each user has a group of its name."""
    add_user = ["useradd", "--system", "--no-create-home", "--home-dir=/nonexistent", "--shell=/usr/sbin/nologin"]
    return [
        *(["groupadd", "--system", group] for group in (*users, *groups) if group_id(group) is None),
        *([*add_user, "--gid", user, user] for user in users if user_id(user) is None),
    ]


def remove(users: Sequence[str], groups: Sequence[str]) -> None:
    for user in (user for user in users if user_id(user) is not None):
        commands.run(["userdel", user])
    for group in (group for group in groups if group_id(group) is not None):
        commands.run(["groupdel", group])


def user_id(name: str) -> int | None:
    try:
        return pwd.getpwnam(name).pw_uid
    except KeyError:
        return None


def group_id(name: str) -> int | None:
    try:
        return grp.getgrnam(name).gr_gid
    except KeyError:
        return None
