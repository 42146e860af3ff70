"""A tiled sharding as a table: which devices hold which piece."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod

from hlofast.sharding import Tiled

_MAX_IDS = 4


class Grid:
    """The last dimension that is cut runs across, and the others down. None stands for a part left out."""

    def __init__(self, sharding: Tiled, sizes: Sequence[int] | None) -> None:
        self._sharding, self._sizes = sharding, sizes
        cut = [i for i, count in enumerate(sharding.tiles) if count > 1]
        self.across = cut[-1:] if len(cut) > 1 or cut != [0] else []
        self.down = cut[: len(cut) - len(self.across)]
        self.row_count, self.column_count = (
            prod(sharding.tiles[i] for i in side) for side in (self.down, self.across)
        )
        self.corner = " \\ ".join(
            f"dim {','.join(map(str, side))}" for side in (self.down, self.across) if side
        )

    def label(self, dimensions: list[int], number: int | None) -> str:
        """Of a row, given `down`, or of a column, given `across`."""
        if number is None:
            return "..."
        parts, tiles, sizes = [], self._sharding.tiles, self._sizes
        for i in reversed(dimensions):
            number, piece = divmod(number, tiles[i])
            if sizes is None:
                parts.append(str(piece))
            else:
                step = -(-sizes[i] // tiles[i])
                parts.append(f"{min(piece * step, sizes[i])}:{min((piece + 1) * step, sizes[i])}")
        return ", ".join(reversed(parts))

    def devices(self, row: int | None, column: int | None) -> str:
        if row is None or column is None:
            return "..."
        holders = self._sharding.num_devices // (self.row_count * self.column_count)
        first = (row * self.column_count + column) * holders
        return ",".join(
            "..." if i is None else str(self._sharding.devices[first + i]) for i in ends(holders, _MAX_IDS)
        )


def ends(count: int, most: int) -> list[int | None]:
    """0..count-1, or if those are too many the first ones, a gap, and the last."""
    return [*range(count)] if count <= most else [*range(most - 1), None, count - 1]
