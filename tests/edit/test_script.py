"""The scripts that run an extracted module under JAX."""

import ast
import subprocess
import sys

import numpy as np
import pytest

import hlofast
from hlofast.edit import script
from support import command, corpus, needs

CASE = corpus.OWN / "cases/answers/extract_aborts_jax.hlo"


def entry(*lines):
    return hlofast.parse("HloModule m\nENTRY e {\n" + "\n".join(lines) + "\n}")


def run(module):
    needs.jaxlib()
    import jax

    names = {"__name__": "reproducer"}
    exec(script(module).text, names)
    with jax.enable_x64():
        inputs = list(names["seeded_inputs"]())
        return [np.asarray(each) for each in inputs], np.asarray(names["compiled"]().execute(inputs)[0])


def test_the_fusion_that_aborts_jax_runs_through_its_script(tmp_path):
    needs.jaxlib()
    path = tmp_path / "run.py"
    assert command.run("extract", CASE, "copy_bitcast_fusion.18", "--script", "-o", path) == (0, "", "")
    done = subprocess.run([sys.executable, path], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and " ms on cpu" in done.stdout and "hlofast" not in path.read_text()
    inputs, result = run(hlofast.load(CASE))
    expected = np.concatenate(inputs[::-1]).transpose(1, 2, 0, 3).reshape(4, 256, 256)
    np.testing.assert_array_equal(result, expected.astype(result.dtype))


@pytest.mark.parametrize(
    ("source", "result", "expected"),
    [
        ("f32[2,3]{0,1}", "f32[6]{0}", lambda x: x.T.ravel()),
        ("f32[6]{0}", "f32[2,3]{0,1}", lambda x: x.reshape(3, 2).T),
        ("f32[2,3,4]{0,2,1}", "f32[4,2,3]{1,0,2}", lambda x: x.transpose(2, 0, 1)),
        ("f32[2,3]{1,0}", "s32[6]{0}", lambda x: x.ravel().view(np.int32)),
        ("f32[2,3]{1,0}", "u8[24]{0}", lambda x: x.ravel().view(np.uint8)),
        ("u8[8]{0}", "u32[2]{0}", lambda x: x.view(np.uint32)),
    ],
)
def test_a_bitcast_reads_the_same_bytes(source, result, expected):
    (given,), got = run(entry(f"p = {source} parameter(0)", f"b = {result} bitcast(p)"))
    np.testing.assert_array_equal(got, expected(given))


def test_tuples_and_narrow_types_get_inputs():
    module = entry("t = (pred[2], (f8e4m3fn[2], s64[], c64[1])) parameter(0)", "n = pred[2] not(t#0)")
    inputs, result = run(module)
    assert [each.dtype.name for each in inputs] == ["bool", "float8_e4m3fn", "int64", "complex64"]
    np.testing.assert_array_equal(result, ~inputs[0])


def test_what_cannot_run_is_said_beforehand(tmp_path):
    (tmp_path / "m.hlo").write_text(
        entry(
            "p = f32[2] parameter(0)",
            'c = f32[2] custom-call(p), custom_call_target="__cublas$gemm"',
            "g = f32[4] all-gather(c), replica_groups={{0,1}}, dimensions={0}",
        ).text
    )
    assert "__cublas$gemm" in command.run("extract", tmp_path / "m.hlo", "c", "--script").err
    assert (
        "cannot run, since it runs on one device"
        in command.run("extract", tmp_path / "m.hlo", "g", "--script").err
    )


def test_text_from_a_dump_stays_text():
    target = "'''\"\"\"\\\nimport os {0} \u00e9"
    module = entry('c = f32[] custom-call(), custom_call_target=""')
    made = script(module.edit().set_attribute("c", "custom_call_target", target).apply())
    assigned = {
        each.targets[0].id: each.value for each in ast.parse(made.text).body if isinstance(each, ast.Assign)
    }
    assert hlofast.parse(ast.literal_eval(assigned["HLO"])).entry.root.attrs["custom_call_target"] == target
    # The script prints these, so control characters are spelled out.
    [caution] = made.cautions
    assert list(ast.literal_eval(assigned["CAUTIONS"])) == [caution.replace("\n", "\\n")]
