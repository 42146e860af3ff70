"""What a lint rule reports, and what it is given to look at."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from hlofast._core import Instruction, Module
from hlofast._model.certainty import Certainty
from hlofast._values import Frame
from hlofast.analysis._collectives import Collective, collectives
from hlofast.analysis._origins import Origin, origin
from hlofast.analysis._rows import growable
from hlofast.analysis._walk import Visit


@growable
@dataclass(frozen=True, slots=True, repr=False)
class Finding:
    """Something wasteful, and what to do about it.

    It stands for `count` like instructions, of which `instruction` is the first. `bytes` is their cost on one
    device: memory that is held, or else bytes that are moved in one run of the module. For a collective those
    are its whole arrays, and `wire_bytes` is what the device sends for them. `certainty` is that of both.
    """

    code: str
    message: str
    advice: str
    instruction: Instruction
    bytes: int
    count: int
    source: tuple[Frame, ...]
    op_name: str
    source_is_guess: bool
    wire_bytes: int | None = None
    certainty: Certainty = "exact"

    @property
    def cost(self) -> int:
        """The bytes by which findings are ranked."""
        return self.bytes if self.wire_bytes is None else self.wire_bytes

    def __repr__(self) -> str:
        return f"<Finding {self.code} at {self.instruction.name}: {self.message}, {self.bytes:,} bytes>"


@dataclass(frozen=True, slots=True)
class Violation:
    """One instruction that a rule objects to. Those with one message and source line become one finding.

    With a `visit`, the bytes are moved each time that it runs. Without one, they are held.
    """

    instruction: Instruction
    bytes: int
    message: str
    where: Origin | None = None
    visit: Visit | None = None
    wire_bytes: int | None = None

    @property
    def origin(self) -> Origin:
        return self.where or origin(self.instruction)


class Subject:
    """A module, with what several rules need worked out once."""

    def __init__(self, module: Module, earlier: Module | None) -> None:
        self.module, self._earlier = module, earlier
        self.is_scheduled = bool(module.attrs.get("is_scheduled"))

    @cached_property
    def collectives(self) -> list[Collective]:
        return collectives(self.module, earlier=self._earlier)
