"""etcd's arithmetic, for the planner and for the hosts alike."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Quorum:
    # Those that are away or not in the inventory included, and no learner.
    voters: int

    @property
    def needed(self) -> int:
        return self.voters // 2 + 1

    @property
    def can_spare_one(self) -> bool:
        return self.voters > self.needed

    @property
    def after_a_removal(self) -> Quorum:
        return Quorum(self.voters - 1)

    def is_met_by(self, members: int) -> bool:
        return members >= self.needed
