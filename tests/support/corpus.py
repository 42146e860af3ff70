"""The inputs of the corpus tests: the project's own in tests/corpus, and the public ones in ../shared."""

import json
import lzma
import re

import pytest

from support import needs

OWN = needs.ROOT / "tests" / "corpus"
ACCELERATORS = sorted(folder.name for folder in (OWN / "accelerators").iterdir())
# The small files that jaxlib's parser refuses: a fault, text protos, and a file of comments alone.
_MALFORMED = {
    "wrong_dynamic_reshape.hlo",
    "dynamic_param.hlo",
    "module_attributes.hlo",
    "hlo_to_mhlo/tests/simple.hlo",
    "spmd_module_sharding.hlo",
    "stacktrace_to_location.hlo",
    "list_passes.hlo",
}
# It refuses the retired opcode `domain` too, which hlofast reads on purpose.
_RETIRED_OPCODE = " domain("


def read_bytes(path):
    data = path.read_bytes()
    return lzma.decompress(data) if path.suffix == ".xz" else data


def read_text(path):
    return read_bytes(path).decode()


def case(name):
    """A file or folder under cases/. A compressed file is named without its .xz."""
    plain = OWN / "cases" / name
    return plain if plain.exists() else plain.with_name(f"{plain.name}.xz")


def cases(pattern):
    """The paths under cases/ that match a pattern, compressed or not."""
    found = sorted({*OWN.glob(f"cases/{pattern}"), *OWN.glob(f"cases/{pattern}.xz")})
    assert found, f"no case matches {pattern}"
    return found


def meaning(name):
    """A case under meaning/. In a folder, `name` may be a pattern."""
    [path] = OWN.glob(f"meaning/{name}*")
    return path


def model(folder, stage="after"):
    """A dump under models/, with the figures that JAX and arithmetic give for it."""
    [path] = OWN.glob(f"models/{folder}/*{stage}_optimizations.txt.xz")
    return path, json.loads((path.parent / "answers.json").read_text())


def _dump_file(folder, ending):
    [path] = OWN.glob(f"accelerators/{folder}/*{ending}.xz")
    return path


def unoptimised(folder):
    return _dump_file(folder, "before_optimizations.txt")


def optimised(folder):
    return _dump_file(folder, "after_optimizations.txt")


def buffer_assignment(folder):
    return _dump_file(folder, "-buffer-assignment.txt")


def answers(folder):
    """What JAX, XProf and a separate count say of the optimised module."""
    return json.loads((OWN / "accelerators" / folder / "answers.json").read_text())


def protos():
    """Optimised modules as the compilers wrote them, each beside its text."""
    return sorted(OWN.glob("accelerators/*/*.hlo.pb.xz"))


def public(pattern):
    """The paths under ../shared/corpus that match a pattern; none in a clone that lacks the folder."""
    found = sorted(needs.SHARED.glob(f"corpus/{pattern}"))
    assert found or not needs.SHARED.exists(), f"nothing in ../shared/corpus matches {pattern}"
    return found


def dumps():
    """Both stages of every accelerator dump, and the public production dumps."""
    own = [stage(folder) for folder in ACCELERATORS for stage in (unoptimised, optimised)]
    return own + public("dumps/*.hlo")


def _small_files():
    return cases("**/*.hlo") + cases("**/*.txt") + public("small/**/*.hlo")


def _is_malformed(path):
    return any(map(path.match, _MALFORMED))


def small_modules():
    """The small files that jaxlib reads. One may hold several modules; see `texts`."""
    return [path for path in _small_files() if not _is_malformed(path) and texts(path)]


def malformed():
    """The small files that jaxlib refuses."""
    return [path for path in _small_files() if _is_malformed(path)]


def _sections(path):
    return re.split("(?m)^// -----$", read_text(path))


def texts(path):
    """Each module in a file, but for those in an old dialect."""
    return [text for text in _sections(path) if _RETIRED_OPCODE not in text]


def old_dialect_texts(path):
    return [text for text in _sections(path) if _RETIRED_OPCODE in text]


def label(path):
    """A short name, such as `tpu_llm-after` or `cases/answers/bytes_tiled.hlo`."""
    if path.is_relative_to(OWN / "accelerators"):
        return f"{path.parent.name}-{'before' if 'before_optimizations' in path.name else 'after'}"
    return path.relative_to(OWN if path.is_relative_to(OWN) else needs.SHARED / "corpus").as_posix()


def each(paths, bugs=None):
    """Runs a test for each `path`. Those whose label is a key of `bugs` must fail, for the reason given."""

    def parameter(path):
        reason = (bugs or {}).get(label(path))
        marks = [pytest.mark.xfail(reason=reason, strict=True)] if reason else []
        return pytest.param(path, id=label(path), marks=marks)

    return pytest.mark.parametrize("path", [parameter(path) for path in paths])
