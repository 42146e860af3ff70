"""What can go wrong with shardings: an invalid value, and two values that do not merge."""

from __future__ import annotations

from dataclasses import dataclass


class ShardingError(ValueError):
    """A sharding that is not valid, or a question that this sharding has no answer to."""

    __module__ = "hlofast.sharding"


@dataclass(frozen=True, slots=True)
class Conflict:
    """Why two shardings do not merge, with the data dimension and the mesh axis at fault, if any."""

    reason: str
    dimension: int | None = None
    axis: str | None = None

    def __str__(self) -> str:
        return self.reason
