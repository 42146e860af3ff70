"""Writes small dump folders whose figures follow from their sizes, and reads a report's data."""

import base64
import json
import re
import zlib

MIB = 1 << 20


def negation(name, mib, scheduled=True, body=""):
    """An argument and a result of this size each, so its peak is twice that."""
    shape = f"f32[{int(mib * MIB) // 4}]"
    header = f"HloModule {name}{', is_scheduled=true' if scheduled else ''}"
    return f"{header}\n\nENTRY main {{\n  x = {shape} parameter(0)\n{body}  ROOT y = {shape} negate(x)\n}}\n"


def product(name, size):
    """2 * size ** 3 FLOPs."""
    shape = f"f32[{size},{size}]"
    dot = "dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}"
    header = f"HloModule {name}, is_scheduled=true"
    return f"{header}\nENTRY main {{\n  x = {shape} parameter(0)\n  ROOT d = {shape} {dot}\n}}\n"


def write(folder, number, text, stage="cpu_after_optimizations"):
    folder.mkdir(parents=True, exist_ok=True)
    name = re.match(r"HloModule ([^\s,]+)", text)[1]
    path = folder / f"module_{number:04}.{name}.{stage}.txt"
    path.write_text(text)
    return path


def codes(answer):
    return {note.code for note in answer.notes}


def sections(html):
    packed = re.findall(r'<script type="text/plain" id="data-([\w-]+)">([^<]*)</script>', html)
    return {name: json.loads(zlib.decompress(base64.b64decode(data))) for name, data in packed}
