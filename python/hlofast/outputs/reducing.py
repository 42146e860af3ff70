"""The smallest module for which a command still shows a problem."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Sequence

from hlofast._core import Module, _tidied
from hlofast._system import writing
from hlofast.answers import picking
from hlofast.answers.form.answer import Answer
from hlofast.edit import Reduction, reduce
from hlofast.opening.runs import FoundRun
from hlofast.outputs.trials import PLACEHOLDER, Trials

# A line is shown at least this often, so that a long search is seen to go on.
_RUNS_PER_LINE = 25


def reduced(
    run: FoundRun, output: str, command: Sequence[str], timeout: float, tell: Callable[[str], None]
) -> Answer:
    """The smallest module so far is kept in `output`, and `tell` gets a line on each gain."""
    if not any(PLACEHOLDER in word for word in command):
        raise ValueError("the command needs {} where the file to test goes")
    if PLACEHOLDER in command[0] and " " in command[0]:
        raise ValueError(
            "the command runs without a shell, so give its words one by one, with no quotes around all"
        )
    if output == "-":
        raise ValueError("-o needs a file, since it is written again after each gain")
    writing.check_is_no_input(output, run.inputs)
    module = picking.largest(run).load().module
    with tempfile.TemporaryDirectory(prefix="hlofast-") as folder:
        trials = Trials(command, timeout, folder)
        progress = _Progress(trials, output, tell)
        try:
            result = reduce(module, progress.test, on_progress=progress.keep)
        except KeyboardInterrupt:
            if progress.is_saved:
                tell(f"interrupted; the smallest module so far is in {output}")
            raise
    before, after = len(result.original.instructions), len(result.module.instructions)
    lines = [f"Reduced {before:,} instructions to {after:,} in {trials.runs:,} runs: {output}"]
    if trials.timeouts:
        lines.append(f"{trials.timeouts:,} runs took too long, and counted as not showing the problem.")
    counts = {"instructions_before": before, "instructions_after": after}
    return Answer({"output": output, **counts, "runs": trials.runs, "timeouts": trials.timeouts}, lines)


class _Progress:
    def __init__(self, trials: Trials, output: str, tell: Callable[[str], None]) -> None:
        self._trials, self._output, self._tell = trials, output, tell
        self.is_saved = False
        self._last_shown = 0

    def test(self, module: Module) -> bool:
        trials = self._trials
        shows_problem = trials.run(module)
        if trials.runs == 1 and not shows_problem:
            late = f"ran for more than {trials.timeout:g} s (see --timeout)"
            outcome = late if trials.exit_code is None else f"exited with {trials.exit_code}"
            printed = f"\nIt printed:\n{text}" if (text := trials.last_output()) else ""
            message = f"on the original the command {outcome}; it must exit 0 while the problem shows"
            raise ValueError(message + printed)
        if not shows_problem and trials.runs - self._last_shown >= _RUNS_PER_LINE:
            self._show("no gain")
        return shows_problem

    def keep(self, best: Reduction) -> None:
        writing.write(self._output, _tidied(best.module))
        self.is_saved = True
        count, size = len(best.module.instructions), best.module.text_bytes
        self._show(f"{count:>7,} instructions {size:>11,} bytes  {best.step}")

    def _show(self, text: str) -> None:
        self._last_shown = self._trials.runs
        self._tell(f"run {self._trials.runs:>4}  {text}")
