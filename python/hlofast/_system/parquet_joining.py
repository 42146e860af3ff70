"""Joins Parquet files of one schema without decoding them, so that their row groups can be encoded apart.

pyarrow encodes a file on one thread, and cannot append a row group that is already encoded. A file is
`PAR1`, its pages, a footer in Thrift's compact protocol, the footer's length and `PAR1`. So the pages are
copied, and the offsets in the footers moved. Only footers that pyarrow has just written are read here.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import IO, Any, TypeAlias

_MAGIC = b"PAR1"
# The types of the compact protocol. A field holds a boolean in its type.
_TRUE, _FALSE, _BYTE, _I16, _I32, _I64, _DOUBLE, _BINARY, _LIST, _STRUCT = 1, 2, 3, 4, 5, 6, 7, 8, 9, 12
_FIXED_SIZES = {_TRUE: 1, _FALSE: 1, _BYTE: 1, _DOUBLE: 8}
# The numbers of fields in parquet.thrift: of FileMetaData, RowGroup, ColumnChunk and ColumnMetaData.
_ROW_COUNT, _ROW_GROUPS = 3, 4
_COLUMNS, _GROUP_OFFSETS, _ORDINAL = 1, (5,), 7
_METADATA, _CHUNK_OFFSETS = 3, (2, 4, 6)
_PAGE_OFFSETS = (9, 10, 11, 14)

#: By each field's number, its type and value. A list's value is its items' type and its items.
_Struct: TypeAlias = dict[int, tuple[int, Any]]


def join(empty: bytes, parts: Iterable[bytes], stream: IO[bytes]) -> int:
    """Writes the rows of the parts with the schema and metadata of `empty`, and returns their number."""
    groups: list[bytes] = []
    rows, position = 0, stream.write(_MAGIC)
    for part in parts:
        footer, end = _footer(part)
        for group in footer[_ROW_GROUPS][1][1]:
            _move(group, position - len(_MAGIC))
            groups.append(_encoded(_STRUCT, group))
        rows += footer[_ROW_COUNT][1]
        position += stream.write(memoryview(part)[len(_MAGIC) : end])
    whole = _footer(empty)[0] | {_ROW_COUNT: (_I64, rows), _ROW_GROUPS: (_LIST, (_STRUCT, groups))}
    encoded = _encoded(_STRUCT, whole)
    stream.write(encoded + len(encoded).to_bytes(4, "little") + _MAGIC)
    return rows


def _footer(file: bytes) -> tuple[_Struct, int]:
    """With the offset at which it starts."""
    start = len(file) - 8 - int.from_bytes(file[-8:-4], "little")
    return _read(_STRUCT, iter(file[start:])), start


def _move(group: _Struct, distance: int) -> None:
    # Only an encrypted file needs this, and it has 16 bits.
    group.pop(_ORDINAL, None)
    holders: list[tuple[_Struct, tuple[int, ...]]] = [(group, _GROUP_OFFSETS)]
    for chunk in group[_COLUMNS][1][1]:
        holders += [(chunk, _CHUNK_OFFSETS), (chunk[_METADATA][1], _PAGE_OFFSETS)]
    for struct, numbers in holders:
        # An offset of 0 stands for none.
        for number in (each for each in numbers if each in struct and struct[each][1]):
            struct[number] = _I64, struct[number][1] + distance


def _read_natural(stream: Iterator[int]) -> int:
    value = shift = 0
    while (byte := next(stream)) & 0x80:
        value, shift = value | (byte & 0x7F) << shift, shift + 7
    return value | byte << shift


def _read(kind: int, stream: Iterator[int]) -> Any:
    if kind in (_I16, _I32, _I64):
        zigzag = _read_natural(stream)
        return zigzag >> 1 ^ -(zigzag & 1)
    if kind == _STRUCT:
        fields: _Struct = {}
        number = 0
        while header := next(stream):
            step, kind = divmod(header, 16)
            number = number + step if step else _read(_I16, stream)
            fields[number] = kind, None if kind in (_TRUE, _FALSE) else _read(kind, stream)
        return fields
    if kind == _LIST:
        count, kind = divmod(next(stream), 16)
        return kind, [_read(kind, stream) for _ in range(_read_natural(stream) if count == 15 else count)]
    return bytes(islice(stream, _read_natural(stream) if kind == _BINARY else _FIXED_SIZES[kind]))


def _natural(value: int) -> bytes:
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def _encoded(kind: int, value: Any) -> bytes:
    """A struct may be given already encoded."""
    if kind in (_I16, _I32, _I64):
        return _natural(value << 1 ^ value >> 63)
    if kind == _BINARY:
        return _natural(len(value)) + bytes(value)
    if isinstance(value, bytes):
        return value
    if kind == _LIST:
        kind, items = value
        header = (
            bytes([len(items) << 4 | kind])
            if len(items) < 15
            else bytes([0xF0 | kind]) + _natural(len(items))
        )
        return header + b"".join(_encoded(kind, item) for item in items)
    pieces, previous = [], 0
    for number, (kind, field) in sorted(value.items()):
        step, previous = number - previous, number
        pieces.append(bytes([step << 4 | kind]) if 0 < step < 16 else bytes([kind]) + _encoded(_I16, number))
        pieces.append(b"" if field is None else _encoded(kind, field))
    return b"".join(pieces) + b"\0"
