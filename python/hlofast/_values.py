"""The plain values that attributes, layouts and source locations turn into."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple


class Frame(NamedTuple):
    """One level of the Python stack that made an instruction. `function` is empty where unrecorded."""

    file: str
    line: int
    function: str


class UsersStack(tuple[Frame, ...]):
    """A stack from the user's line outwards. `library` has the frames inside that, innermost first."""

    library: tuple[Frame, ...]

    def __new__(cls, frames: tuple[Frame, ...], depth: int = 0) -> UsersStack:
        self = super().__new__(cls, frames[depth:])
        self.library = frames[:depth]
        return self


class _Finding(NamedTuple):
    line: int
    instruction: str
    message: str


class Diagnostic(_Finding):
    """A fault that `Module.verify` or `check` found. It unpacks as `(line, instruction, message)`.

    `instruction` is a name, or empty for the module header and for text that could not be read. `code` is the
    stable name of the kind of fault. `excerpt` is the text around `column`, with a caret on a second line.
    """

    # These stand outside the tuple, so that code which unpacks three fields keeps working.
    code: str = ""
    column: int = 0
    excerpt: str = ""

    def __new__(
        cls, line: int, instruction: str, message: str, code: str = "", column: int = 0, excerpt: str = ""
    ) -> Diagnostic:
        self = super().__new__(cls, line, instruction, message)
        self.code, self.column, self.excerpt = code, column, excerpt
        return self

    def _replace(self, **changes: Any) -> Diagnostic:
        return Diagnostic(**{**self._asdict(), **vars(self), **changes})

    def __repr__(self) -> str:
        return f"{super().__repr__().removesuffix(')')}, code={self.code!r})"

    def __str__(self) -> str:
        subject = f"{self.instruction}: " if self.instruction else ""
        return f"line {self.line}: {subject}{self.message}"


class Layout(NamedTuple):
    """How an array lies in memory. In a tile, `*` is None."""

    minor_to_major: tuple[int, ...]
    tiles: tuple[tuple[int | None, ...], ...] = ()
    memory_space: int = 0
    element_size_in_bits: int = 0
    tail_padding_alignment_in_elements: int = 1
    split_configs: tuple[tuple[int, tuple[int, ...]], ...] = ()
    index_primitive_type: str | None = None
    pointer_primitive_type: str | None = None
    dynamic_shape_metadata_prefix_bytes: int = 0


class WindowDimension(NamedTuple):
    """One dimension of `window=`."""

    size: int
    stride: int = 1
    padding_low: int = 0
    padding_high: int = 0
    lhs_dilate: int = 1
    rhs_dilate: int = 1
    rhs_reversal: bool = False


class PaddingDimension(NamedTuple):
    """One dimension of `padding=`."""

    low: int
    high: int
    interior: int = 0


class SliceDimension(NamedTuple):
    """One dimension of `slice=`."""

    start: int
    limit: int
    stride: int = 1


class ConvolutionDimensions(NamedTuple):
    """`dim_labels=`, as the position of each role in the input, the kernel and the output."""

    input_batch: int
    input_feature: int
    input_spatial: tuple[int, ...]
    kernel_input_feature: int
    kernel_output_feature: int
    kernel_spatial: tuple[int, ...]
    output_batch: int
    output_feature: int
    output_spatial: tuple[int, ...]


class Alias(NamedTuple):
    """A part of an output that shares memory with a part of an operand or parameter."""

    output_index: tuple[int, ...]
    input: int
    input_index: tuple[int, ...]
    must_alias: bool = False


class OriginalArray(NamedTuple):
    """A leaf of `origin=`: an instruction of the unoptimised module, and an index into its shape."""

    instruction_name: str
    shape_index: tuple[int, ...]


class ProgramLayout(NamedTuple):
    """`entry_computation_layout=`: the `Shape` of each parameter and of the result."""

    parameters: tuple[Any, ...]
    result: Any


def _field(name: str, default: object) -> Any:
    return property(lambda metadata: metadata._fields.get(name, default))


class Metadata(Mapping[str, Any]):
    """The fields of `metadata={...}`.

    As a mapping it holds the fields that are set, in XLA's order. As attributes, such as `.op_name`, the
    fields that are not set read as empty or 0.
    """

    __slots__ = ("_fields",)

    def __init__(self, /, **fields: Any) -> None:
        self._fields = fields

    op_type: str = _field("op_type", "")
    op_name: str = _field("op_name", "")
    source_file: str = _field("source_file", "")
    source_line: int = _field("source_line", 0)
    source_end_line: int = _field("source_end_line", 0)
    source_column: int = _field("source_column", 0)
    source_end_column: int = _field("source_end_column", 0)
    profile_type: tuple[int, ...] = _field("profile_type", ())
    deduplicated_name: str = _field("deduplicated_name", "")
    scheduling_name: str = _field("scheduling_name", "")
    stack_frame_id: int = _field("stack_frame_id", 0)
    metadata_payload: bytes = _field("metadata_payload", b"")

    def __getitem__(self, name: str) -> Any:
        return self._fields[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __hash__(self) -> int:
        return hash(frozenset(self._fields.items()))

    def __repr__(self) -> str:
        return f"Metadata({', '.join(f'{name}={value!r}' for name, value in self._fields.items())})"


# In XLA's order.
METADATA_FIELDS = tuple(name for name, member in vars(Metadata).items() if isinstance(member, property))
