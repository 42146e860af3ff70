"""Puts the page together: its scripts and styles from `page/`, and its data in packed sections."""

from __future__ import annotations

import base64
import hashlib
import json
import re
import zlib
from functools import cache
from html import escape
from importlib.resources import files
from string import Template

from hlofast._system.text import escape_controls

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)


class Page:
    """All that comes from a dump is compressed and in base64, so none of it can be taken for markup."""

    def __init__(self) -> None:
        self._sections: list[str] = []

    def add(self, name: str, value: object) -> None:
        self.add_json(name, json.dumps(value, separators=(",", ":")).encode())

    def add_json(self, name: str, data: bytes) -> None:
        packed = base64.b64encode(zlib.compress(data, 5)).decode()
        self._sections.append(f'<script type="text/plain" id="data-{name}">{packed}</script>')

    def html(self, title: str) -> str:
        script, style = _script(), _read("style.css")
        allowed = f"script-src {_digest(script)}; style-src {_digest(style)}"
        return Template(_read("frame.html")).substitute(
            title=escape(escape_controls(title)),
            policy=f"default-src 'none'; {allowed}; base-uri 'none'; form-action 'none'",
            style=f"<style>{style}</style>",
            body="\n".join([*self._sections, f'<script type="module">{script}</script>']),
        )


def _read(name: str) -> str:
    return (files("hlofast.report") / "page" / name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


@cache
def _script() -> str:
    """The modules that `main.js` reaches as one, each after those that it imports.

    A page at file:// cannot import, so they share one scope, and no two may have a name in common.
    """
    joined: dict[str, str] = {}

    def visit(name: str) -> None:
        source = _read(name)
        for imported in _IMPORT.findall(source):
            if imported not in joined:
                visit(imported)
        joined[name] = re.sub(r"^export ", "", _IMPORT.sub("", source), flags=re.MULTILINE)

    visit("main.js")
    return "\n".join(joined.values())
