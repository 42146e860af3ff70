"""Whatever people hold is read by what it is, or is refused with its cause."""

import bz2
import gzip
import json
import lzma
import os
import shutil

import pytest

import hlofast
from support import command, corpus, needs
from support.archives import zstd

OPENING = corpus.OWN / "opening"
HLO = "HloModule m\n\nENTRY main {\n  p = f32[4] parameter(0)\n  ROOT n = f32[4] negate(p)\n}\n"
MLIR = (needs.ROOT / "examples/softmax.mlir").read_text()
CLEAN = {"hlo": HLO.encode(), "mlir": MLIR.encode(), "proto": hlofast.parse(HLO).to_proto()}
FORMS = {
    "plain": bytes,
    "gzip": gzip.compress,
    "xz": lzma.compress,
    "bzip2": bz2.compress,
    "zstd": zstd.compress,
    "repr of bytes": lambda data: repr(data).encode() + b"\n",
}


@pytest.mark.parametrize("kind", CLEAN)
@pytest.mark.parametrize("form", FORMS)
def test_a_file_is_read_by_what_it_is_whatever_its_name(tmp_path, kind, form):
    expected = hlofast.stablehlo.parse(MLIR).to_hlo() if kind == "mlir" else hlofast.parse(HLO)
    for name in ("m", "M.HLO", "m.pb", "m.mlir", "m.txt.gz"):
        (tmp_path / name).write_bytes(FORMS[form](CLEAN[kind]))
        assert hlofast.load(tmp_path / name).fingerprint() == expected.fingerprint()
    piped = command.run_child("stats", "-", "--json", stdin=FORMS[form](CLEAN[kind]))
    assert piped.json()["opcodes"] == expected.opcode_counts()


@pytest.mark.parametrize("quote", [repr, json.dumps])
@pytest.mark.parametrize("text", [HLO, MLIR], ids=["hlo", "mlir"])
def test_a_string_pasted_with_its_quotes_reads(tmp_path, quote, text):
    (tmp_path / "clean").write_text(text)
    (tmp_path / "pasted").write_text(quote(text))
    assert hlofast.load(tmp_path / "pasted").text == hlofast.load(tmp_path / "clean").text


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ((OPENING / "torch-xla-lazy-ir.txt").read_bytes(), "XLA_SAVE_TENSORS_FMT=hlo"),
        (gzip.compress(gzip.compress(HLO.encode(), mtime=0), mtime=0), "compressed twice"),
        (b"\x83\xaf\x70\xd1\x0d\x88\x4a\x3f" + bytes(56), "riegeli"),
        (HLO.replace("\n", "\\n").encode(), "line ends"),
        (b'name: "m"\ncomputations {\n', "text proto"),
        (CLEAN["proto"][:-9], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named_with_no_advice_about_python(tmp_path, data, cause):
    (tmp_path / "m").write_bytes(data)
    outcome = command.run("stats", tmp_path / "m")
    assert outcome.code == 2 and cause in outcome.err and "hlofast." not in outcome.err


@pytest.mark.parametrize(("name", "stages"), [("snapshots", 2), ("jax_ir", 1), ("subfolders", 1)])
def test_folders_of_snapshots_of_jax_and_of_subfolders_list_and_load(name, stages):
    folder = hlofast.DumpFolder(OPENING / name)
    assert [(each.module_name, each.load().name) for each in folder] == [("jit_step", "jit_step")] * stages
    assert command.run("check", OPENING / name).code == 0


def test_ls_names_what_it_cannot_read(tmp_path):
    shutil.copytree(OPENING / "jax_ir", tmp_path, dirs_exist_ok=True)
    (tmp_path / "module_0001.f.after_optimizations.hlo.riegeli").touch()
    outcome = command.run("ls", tmp_path)
    assert (
        outcome.code == 0 and "module_0001.f.after_optimizations.hlo.riegeli: a riegeli file" in outcome.err
    )


def test_chained_urls_list_and_load():
    archive = (OPENING / "dump.zip").as_uri()
    [stage] = hlofast.DumpFolder(f"zip://dump::{archive}")
    assert (stage.name, stage.load().is_fragment) == ("before_optimizations", False)
    assert hlofast.load(f"zip://m.hlo.pb::{archive}").id is not None
    assert len(hlofast.DumpFolder(f"zip://::{archive}", recursive=True)) == 2
    assert "No such file" in command.run("stats", f"zip://absent::{archive}").err


def test_one_graph_is_picked_from_a_save_file_of_pytorch(tmp_path):
    one = (OPENING / "torch-xla-save-file.hlo").read_text()
    module = hlofast.load(OPENING / "torch-xla-save-file.hlo")
    assert (module.name, len(module.instructions)) == ("IrToHlo.4", 3)
    path = tmp_path / "graphs"
    path.write_text(
        one + one.replace("IrToHlo.4", "IrToHlo.17").replace("tanh", "cosine") + one.replace(".4", ".9")
    )
    outcome = command.run("stats", path, "--json")
    assert outcome.json()["name"] == "IrToHlo.17" and "2 (IrToHlo.9)" in outcome.err
    for wanted in ("IrToHlo.9", "2"):
        assert command.run("stats", path, "--json", "-m", wanted).json()["name"] == "IrToHlo.9"
        assert hlofast.load(path, module=wanted).name == "IrToHlo.9"
    assert "has no module 'absent'" in command.run("stats", path, "-m", "absent").err
    with pytest.raises(hlofast.ParseError, match="several modules"):
        hlofast.load(path)


def test_one_function_is_picked_from_mlir_without_a_main(tmp_path):
    body = "(%x: tensor<2xf32>) -> tensor<2xf32> {{ %y = stablehlo.{} %x : tensor<2xf32>\n"
    body += "return %y : tensor<2xf32> }}\n"
    path = tmp_path / "m.mlir"
    path.write_text(f"func.func @lift{body.format('sine')}func.func @drop{body.format('negate')}")
    assert command.run("check", path).code == 0
    assert "-m: lift, drop" in command.run("stats", path).err
    assert "negate" in command.run("stats", path, "-m", "drop", "--json").json()["opcodes"]


def test_top_reads_a_listing_of_the_largest_allocations():
    [row] = command.run("top", OPENING / "oom-report.txt", "--json").json()["tensors"]
    assert (row["name"], row["bytes"], row["unpadded_bytes"]) == ("fusion.9", 536_870_912, 8_388_608)


def test_a_listing_keeps_its_source_lines_and_says_what_does_not_fit(tmp_path):
    entries = [
        (
            "1.00G",
            'Operator: op_name="jit(f)/dot" source_file="net.py" source_line=7',
            "Shape: f32[16384,16384]{1,0}",
        ),
        ("2.00M", "Shape: f32[8]{0}"),
        ("4.0K",),
    ]
    lines = ["RESOURCE_EXHAUSTED: Ran out of memory in memory space hbm."]
    for number, (size, *fields) in enumerate(entries, 1):
        lines += [
            f"  {number}. Size: {size}",
            *fields,
            "XLA label: fusion.2 = fusion(a, b), kind=kOutput, calls=c",
        ]
    (tmp_path / "log").write_text("".join(f"E0102 10:11:12.13 44 client.cc:9]   {line}\n" for line in lines))
    outcome = command.run("top", tmp_path / "log", "--json")
    first, second = outcome.json()["tensors"]
    assert (first["bytes"], first["op_name"], first["source"][0]["line"]) == (1 << 30, "jit(f)/dot", 7)
    assert second["name"] != first["name"] and "(2.00M)" in outcome.err and "no shape for 1 " in outcome.err


@pytest.mark.parametrize(
    "name", ["stats", "flops", "top", "collectives", "memory", "fmt", "strip", "shapes", "check"]
)
def test_a_dump_that_is_cut_before_its_entry_gets_a_warning(tmp_path, name):
    text = (needs.ROOT / "examples/train_step.hlo").read_text()
    (tmp_path / "m.hlo").write_text(text.partition("ENTRY")[0])
    assert "no ENTRY, and seems cut short" in command.run(name, tmp_path / "m.hlo").err


def test_a_module_written_by_hand_needs_no_entry(tmp_path):
    (tmp_path / "m.hlo").write_text(HLO.replace("ENTRY ", ""))
    assert command.run("stats", tmp_path / "m.hlo").err == ""


def test_a_name_that_is_not_utf8_opens(tmp_path):
    path = tmp_path / os.fsdecode(b"caf\xe9.hlo")
    path.write_text(HLO)
    assert hlofast.load(path).path.endswith("caf\\xe9.hlo")
    for words in (
        ["stats", path],
        ["ls", tmp_path],
        ["check", path],
        ["table", tmp_path, "-o", tmp_path / "t.parquet"],
    ):
        assert command.run_child(*words).code == 0
