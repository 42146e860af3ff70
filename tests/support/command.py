"""Runs the hlofast command, inside the test's process or as a child."""

import contextlib
import io
import json
import subprocess
import sys
from typing import NamedTuple

from hlofast.cli import main

CHILD = [sys.executable, "-m", "hlofast"]


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


def run(*words):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            code = main([str(word) for word in words])
        except SystemExit as stop:
            code = stop.code
    return Outcome(code, out.getvalue(), err.getvalue())


def run_child(*words, stdin=b""):
    done = subprocess.run([*CHILD, *map(str, words)], input=stdin, capture_output=True, timeout=120)
    return Outcome(done.returncode, done.stdout.decode(), done.stderr.decode())
