"""A comparison names only causes that are true, and large enough to explain what changed."""

import pytest

import hlofast
from hlofast import analysis
from support import corpus


def compared(paths):
    """`paths` gives the file of a side, 0 or 1, at a stage."""
    after, before = ([hlofast.load(paths(side, stage)) for side in (0, 1)] for stage in ("after", "before"))
    return analysis.compare(*after, unoptimised=tuple(before))


def case(name):
    return compared(
        lambda side, stage: corpus.meaning(f"{name}/{('before', 'after')[side]}/*{stage}_optimizations.txt")
    )


def test_an_upgrade_to_shardy_changes_no_sharding():
    upgrade = compared(lambda side, stage: corpus.model(("jax06", "new_jax")[side], stage)[0])
    for found in (case("diff-upgrade"), upgrade):
        assert (found.causes, found.arguments) == ([], [])
        assert [change for change in found.changes if "sharding" in change.what] == []
        assert analysis.compare(found.before, found.after).arguments == []


def sharded(attribute):
    return hlofast.parse(f"""HloModule m, num_partitions=8,
        frontend_attributes={{xla.sdy.meshes="{{mesh = #sdy.mesh<[\\"x\\"=4, \\"y\\"=2]>}}"}}
        ENTRY e {{ p = f32[8,8] parameter(0), {attribute} }}""")


def shardys(dimensions):
    return f'frontend_attributes={{xla.sdy.sharding="#sdy.sharding<@mesh, [{dimensions}]>"}}'.replace(
        "'", '\\"'
    )


@pytest.mark.parametrize(
    ("attribute", "differs"),
    [
        ("sharding={devices=[4,1,2]<=[8] last_tile_dim_replicate}", False),
        ("sharding={mesh['a'=2,'b'=2,'c'=2], [{'a','b'}, {}]}", False),
        (shardys("{'x'}, {}"), False),
        (shardys("{'y'}, {}"), True),
        ("sharding={devices=[4,1,2]<=[2,4]T(1,0) last_tile_dim_replicate}", True),
        ("sharding={mesh['x'=4,'y'=2], [{'x'}, {?}]}", True),
    ],
)
def test_shardings_differ_only_if_they_place_the_data_differently(attribute, differs):
    found = analysis.compare(sharded("sharding={mesh['x'=4,'y'=2], [{'x'}, {}]}"), sharded(attribute))
    assert (
        [each.what for each in found.changes]
        == [each.what for each in found.arguments]
        == ["sharding"] * differs
    )


def test_a_small_cast_does_not_explain_a_large_growth():
    found = case("diff-scalar-cast")
    assert found.totals["bytes_accessed"][1] > 10 * found.totals["bytes_accessed"][0]
    assert found.causes == []


def test_work_that_moves_into_an_unknown_kernel_has_not_vanished():
    before, after = (hlofast.load(corpus.meaning(f"diff-uncounted/{side}")) for side in ("before", "after"))
    found = analysis.compare(before, after)
    assert (found.totals["flops"], found.shares("flops")) == ((2 * 1024 * 512 * 512, None), [])
    assert (
        all(note.is_left_out and "tpu_custom_call" in note.message for note in found.caveats) and found.notes
    )
    same = analysis.compare(after, after)
    assert (same.totals["flops"], same.certainties["flops"], same.notes) == ((0, 0), ("at least",) * 2, [])


def test_lost_overlap_is_a_cause():
    found = analysis.compare(*(hlofast.load(corpus.model(name)[0]) for name in ("offload", "offload_nolhs")))
    assert [cause.kind for cause in found.causes] == ["overlap"]
    (before, after), sent = found.totals["exposed_bytes"], found.totals["collective_bytes"]
    assert after > 2 * before and sent[0] == sent[1]


def test_alike_lines_are_followed_past_an_insertion():
    def program(opcodes):
        lines = (
            f"v{n + 1} = f32[64] {opcode}(v{n}), "
            f'metadata={{op_name="jit(f)/{opcode}" source_file="a.py" source_line={n + 1}}}'
            for n, opcode in enumerate(opcodes)
        )
        return hlofast.parse("ENTRY e { v0 = f32[64] parameter(0)\n" + "\n".join(lines) + " }")

    alike = ["negate", "abs"] * 2500
    found = analysis.compare(program(alike), program([*alike[:1001], "floor", *alike[1001:], "ceil"]))
    assert sorted(found.shares("flops")) == [("a.py:1002", 0, 64), ("a.py:5002", 0, 64)]
