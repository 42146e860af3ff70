"""Times edits and extraction on the Mixtral dump, as multiples of jaxlib's time to parse that file."""

import time
from pathlib import Path

from jaxlib import _hlo

import hlofast

DUMP = Path(__file__).resolve().parents[2] / "shared/corpus/dumps/hlo_mixtral_8x7b_bf16_2x8.hlo"
ROUNDS = 9


def mark_and_print(module):
    editor = module.edit()
    for instruction in module.instructions:
        editor.set_frontend_attribute(instruction, "marked", "yes")
    return editor.apply().to_string()


def rename_all(module):
    editor = module.edit()
    for number, instruction in enumerate(module.instructions):
        editor.rename(instruction, f"n{number}")
    return editor.apply()


def main():
    text = DUMP.read_text()
    module = hlofast.parse(text)
    assert mark_and_print(module).count('marked="yes"') == len(module.instructions)
    last = module.entry.root
    jobs = {
        "jaxlib: parse": lambda: _hlo.hlo_module_from_text(text),
        "set a frontend attribute on all, and print": lambda: mark_and_print(module),
        "rename one instruction": lambda: module.edit().rename(last, "last").apply(),
        "rename all instructions": lambda: rename_all(module),
        "strip metadata": lambda: module.edit().strip_metadata().apply(),
        "drop dead code": lambda: module.edit().drop_dead_code().apply(),
        "extract the root, at depth 3": lambda: module.extract(last, 3),
    }
    best = dict.fromkeys(jobs, float("inf"))
    for _ in range(ROUNDS):
        for name, job in jobs.items():
            start = time.process_time()
            # Held until the clock is read, so that freeing it is not timed.
            result = job()
            best[name] = min(best[name], time.process_time() - start)
            del result
    print(f"{DUMP.name}: {len(module.instructions):,} instructions; CPU time, best of {ROUNDS}")
    for name, seconds in best.items():
        print(f"{name:<44}{seconds * 1e3:8.1f} ms{seconds / best['jaxlib: parse']:7.2f}x")


if __name__ == "__main__":
    main()
