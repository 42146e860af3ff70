"""Runs the user's command on a candidate module, without a shell and under a timeout."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from collections.abc import Sequence

from hlofast._core import Module, _tidied

PLACEHOLDER = "{}"
_SHOWN_BYTES = 2000


class Trials:
    """The command, and what happened when it last ran. Its files are kept in `folder`."""

    def __init__(self, words: Sequence[str], timeout: float, folder: str) -> None:
        self._candidate, self._log = (os.path.join(folder, name) for name in ("candidate.hlo", "output.txt"))
        self._words = [word.replace(PLACEHOLDER, self._candidate) for word in words]
        self.timeout = timeout
        self.runs = self.timeouts = 0
        #: None if it ran out of time.
        self.exit_code: int | None = None

    def run(self, module: Module) -> bool:
        with open(self._candidate, "wb") as candidate:
            candidate.write(_tidied(module))
        with open(self._log, "wb") as log:
            # In a session of its own, whatever the command starts can be ended with it.
            process = subprocess.Popen(
                self._words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
            try:
                self.exit_code = process.wait(self.timeout)
            except subprocess.TimeoutExpired:
                self.exit_code = None
                self.timeouts += 1
            finally:
                _end(process)
        self.runs += 1
        return self.exit_code == 0

    def last_output(self) -> str:
        with open(self._log, "rb") as log:
            log.seek(max(0, os.path.getsize(self._log) - _SHOWN_BYTES))
            return log.read().decode(errors="replace").strip()


def _end(process: subprocess.Popen[bytes]) -> None:
    """Also what the command has left running behind it."""
    if hasattr(os, "killpg"):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
