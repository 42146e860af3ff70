"""Makes a process that runs out of memory end with an exit code, where it would abort or hang."""

import os

from hlofast import _core


def exit_when_reached(code: int) -> None:
    """Rust and C++ say that an allocation has failed, and then abort. This holds for the whole process."""
    # Rust allocates as it prints a backtrace, and waits for its own lock if that fails too.
    os.environ.pop("RUST_BACKTRACE", None)
    _core._exit_on_abort(code)
