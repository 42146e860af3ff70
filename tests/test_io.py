"""Loading files, compressed and remote; and writing a file all at once."""

import gzip
import lzma
import os

import pytest

import hlofast
from hlofast._system import files, writing
from support import jax_dumps, needs

TEXT = b"HloModule m\nENTRY e { ROOT p = f32[2] parameter(0) }\n"
PACKERS = {"": bytes, ".gz": gzip.compress, ".xz": lzma.compress}


@pytest.mark.parametrize("packing", PACKERS)
def test_each_format_loads_plain_and_compressed(tmp_path, packing):
    lowered = jax_dumps.lowered("conv_net")
    contents = {
        "m.txt": lowered.as_text(dialect="hlo").encode(),
        "m.pb": lowered.compiler_ir("hlo").as_serialized_hlo_module_proto(),
        "m.mlir": lowered.as_text().encode(),
    }
    for name, data in contents.items():
        path = tmp_path / (name + packing)
        path.write_bytes(PACKERS[packing](data))
        assert len(hlofast.load(path).find(opcode="convolution")) == lowered.as_text().count(
            "stablehlo.convolution"
        )


@pytest.mark.parametrize("packing", [".gz", ".xz"])
@pytest.mark.parametrize(
    "damage", [lambda data: data[:-9], lambda data: data[:12], lambda data: data[:30] + b"!" + data[31:]]
)
def test_a_damaged_archive_is_a_parse_error_with_its_path(tmp_path, packing, damage):
    path = tmp_path / f"m.hlo{packing}"
    path.write_bytes(damage(PACKERS[packing](TEXT)))
    with pytest.raises(hlofast.ParseError, match=f"damaged {packing} archive") as caught:
        hlofast.load(path)
    assert caught.value.path == str(path)


def test_an_archive_is_refused_as_soon_as_it_passes_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", len(TEXT) + 1000)
    path = tmp_path / "m.hlo.gz"
    path.write_bytes(gzip.compress(TEXT + b" " * 1000))
    assert hlofast.load(path).name == "m"
    path.write_bytes(gzip.compress(TEXT + b" " * 1001))
    with pytest.raises(hlofast.ParseError, match="larger than the limit"):
        hlofast.load(path)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    path = tmp_path / "huge.hlo"
    path.touch()
    os.truncate(path, 1 << 31)
    with pytest.raises(hlofast.ParseError, match="limit of 2,147,483,647 bytes"):
        hlofast.load(path)


def test_an_error_names_the_file_and_strict_is_passed_on(tmp_path):
    path = tmp_path / "new.hlo"
    path.write_bytes(TEXT.replace(b"parameter(0)", b"levitate()"))
    with pytest.raises(hlofast.ParseError, match=r"new\.hlo") as caught:
        hlofast.load(path, strict=True)
    assert caught.value.line == 2


def test_urls_are_read_through_fsspec():
    import fsspec

    fsspec.filesystem("memory").pipe("/io/m[1].hlo.gz", gzip.compress(TEXT))
    assert hlofast.load("memory://io/m[1].hlo.gz").name == "m"
    assert hlofast.load((needs.ROOT / "examples/train_step.hlo").as_uri()).name == "jit_train_step"


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "out.hlo"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), writing.replacing(path) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert [(each, each.read_bytes()) for each in tmp_path.iterdir()] == [(path, b"old")]


def test_a_write_keeps_links_and_permissions_and_compresses_by_suffix(tmp_path):
    target, link = tmp_path / "target.gz", tmp_path / "link.gz"
    target.touch(0o600)
    link.symlink_to(target)
    writing.write(link, TEXT)
    assert link.is_symlink()
    assert (gzip.decompress(target.read_bytes()), target.stat().st_mode & 0o777) == (TEXT, 0o600)
    with pytest.raises(FileNotFoundError, match=r"missing/out\.hlo"):
        writing.write(tmp_path / "missing/out.hlo", TEXT)
