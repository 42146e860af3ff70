"""The texts that the benchmarks read: the production set, and kinds that it lacks."""

import json
import random
import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DUMPS = ROOT.parent / "shared" / "corpus" / "dumps"
MB = 1_000_000


def benchmark_set():
    """The production dumps over 1 MB, largest first."""
    paths = [path for path in DUMPS.glob("*.hlo") if path.stat().st_size > MB]
    if not paths:
        sys.exit("the benchmark set is the dumps in ../shared/corpus/dumps, which is missing")
    return sorted(paths, key=lambda path: -path.stat().st_size)


def repeated(text, size):
    """A module of about `size` bytes: copies of every computation in `text`, under new names."""
    first = re.search(r"^\S+ \(.*\{$", text, re.MULTILINE).start()
    header, body = text[:first], text[first:]
    names = re.compile(r"%[\w.-]+")
    template = names.sub(lambda name: f"%c\0{name[0][1:]}", body.replace("\nENTRY ", "\n"))
    copies = max(0, round((size - len(text)) / len(template)))
    return "".join([header, *(template.replace("\0", f"{copy}_") for copy in range(copies)), body])


def optimised(size=4 * MB):
    """Fused, scheduled and partitioned, with stack frames: the example step, many times over."""
    return repeated((ROOT / "examples" / "train_step.hlo").read_text(), size)


def literal_heavy(size=4 * MB):
    numbers = random.Random(0)
    lines = []
    for index in range(size // 13_000):
        rows = (", ".join(f"{numbers.gauss(0, 1):.9g}" for _ in range(32)) for _ in range(32))
        lines.append(f"  %w.{index} = f32[32,32]{{1,0}} constant({{ {{ {' }, { '.join(rows)} }} }})")
    return "HloModule weights\n\nENTRY %main {\n" + "\n".join(lines) + "\n}\n"


def config_heavy(size=4 * MB):
    """Custom calls whose `backend_config` is JSON of about 600 bytes, all different."""
    numbers = random.Random(0)
    lines = ["  %call.0 = bf16[128,128]{1,0} parameter(0)"]
    for index in range(1, size // 700):
        tuning = {f"knob_{knob}": str(numbers.randrange(1 << 20)) for knob in range(26)}
        config = json.dumps({"queue": "0", "waits": [], "algorithm": {"tuning": tuning}}, separators=",:")
        call = f'custom-call(%call.{index - 1}), custom_call_target="gemm", backend_config={config}'
        lines.append(f"  %call.{index} = bf16[128,128]{{1,0}} {call}")
    return "HloModule configs\n\nENTRY %main {\n" + "\n".join(lines) + "\n}\n"
