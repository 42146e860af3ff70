"""Output is written whole, or the command says that it was not."""

import os
import resource
import signal
import subprocess
import sys

import pytest

from hlofast._system import files
from support import needs
from support.command import CHILD, run

EXAMPLE = str(needs.ROOT / "examples/train_step.hlo")
WRITERS = [
    ["fmt", EXAMPLE],
    ["strip", EXAMPLE],
    ["convert", EXAMPLE, "-"],
    ["convert", EXAMPLE, "-", "--to", "proto"],
]


def child(words, **options):
    return subprocess.run(
        [*CHILD, *words], **{"stderr": subprocess.PIPE, "text": True, "timeout": 120, **options}
    )


@pytest.mark.parametrize("words", [*WRITERS, ["top", EXAMPLE, "-n", "0", "--json"]], ids=" ".join)
def test_a_disk_that_fills_is_an_error_also_without_buffering(tmp_path, words):
    def with_little_room():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    with open(tmp_path / "out", "wb") as out:
        done = child(
            words, stdout=out, preexec_fn=with_little_room, env={**os.environ, "PYTHONUNBUFFERED": "1"}
        )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "too large" in done.stderr


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_writing_to_standard_output_by_name_keeps_what_a_log_held(tmp_path, name):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    with open(log, "ab") as out:
        assert child(["fmt", EXAMPLE, "-o", name], stdout=out).returncode == 0
    assert log.read_text() == "earlier\n" + run("fmt", EXAMPLE).out


@pytest.mark.parametrize(
    ("closed", "words", "code", "message"),
    [
        (0, ["stats", "-"], 2, "standard input is closed"),
        (1, ["stats", EXAMPLE], 2, "standard output is closed"),
        (1, ["fmt", EXAMPLE], 2, "standard output is closed"),
        (1, ["fmt", EXAMPLE, "-o", os.devnull], 0, ""),
        (2, ["stats", "absent.hlo"], 2, ""),
    ],
)
def test_a_closed_stream_gives_no_traceback(closed, words, code, message):
    done = child(words, stdout=subprocess.PIPE, preexec_fn=lambda: os.close(closed))
    assert (done.returncode, done.stdout) == (code, "")
    assert message in done.stderr and done.stderr.count("\n") == bool(message)


def test_a_full_device_gives_no_traceback():
    with open("/dev/full", "wb") as full:
        done = child(["stats", EXAMPLE], stdout=full)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "No space" in done.stderr
        assert child(["stats", EXAMPLE], stdout=full, stderr=full).returncode == 2


def test_sigterm_leaves_no_draft(tmp_path):
    script = (
        "import os, signal, sys; from hlofast.cli import main; "
        "os.replace = lambda *_: os.kill(os.getpid(), signal.SIGTERM); sys.exit(main(sys.argv[1:]))"
    )
    done = subprocess.run([sys.executable, "-c", script, "fmt", EXAMPLE, "-o", tmp_path / "out"], timeout=120)
    assert (done.returncode, list(tmp_path.iterdir())) == (143, [])


def test_running_out_of_memory_does_not_say_that_two_dumps_differ(monkeypatch):
    monkeypatch.setattr(files, "read", lambda path: bytes(1 << 62))
    assert run("diff", EXAMPLE, EXAMPLE) == (2, "", "hlofast: ran out of memory\n")


@pytest.mark.parametrize("words", [["--preset", "canonical"], ["--operand-shapes"]])
def test_text_that_would_take_gigabytes_is_refused_before_it_is_made(tmp_path, words):
    count = 10_000
    elements = "".join(f"  e{n} = f32[128,256] get-tuple-element(t), index={n}\n" for n in range(count))
    (tmp_path / "m.hlo").write_text(
        f"e {{\n  t = ({', '.join(['f32[128,256]'] * count)}) parameter(0)\n{elements}}}"
    )
    outcome = run("fmt", tmp_path / "m.hlo", *words)
    assert outcome.code == 2 and "past the limit of 1073741824" in outcome.err
    assert run("fmt", tmp_path / "m.hlo").code == 0


@pytest.mark.parametrize("words", [["extract", "all-reduce.4"], ["show", "all-reduce.4", "--dot"], ["flops"]])
def test_a_huge_depth_means_all(words):
    assert run(words[0], EXAMPLE, *words[1:], "--depth", 10**30) == run(
        words[0], EXAMPLE, *words[1:], "--depth", 500
    )


def test_a_malformed_module_is_described_without_pythons_own_words(tmp_path):
    (tmp_path / "m.hlo").write_text("e { p = f32[?,4] parameter(0) s = f32[?,2] slice(p), slice={[0:2]} }")
    outcome = run("shapes", tmp_path / "m.hlo")
    assert outcome.code == 2 and "do not agree" in outcome.err and "zip" not in outcome.err
