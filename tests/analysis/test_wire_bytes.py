"""What one device sends, for each kind of collective and for transfers to and from the host."""

import pytest

import hlofast
from hlofast import analysis
from support import corpus

MIB = 1 << 20
ADD = "add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT s = f32[] add(a, b) }"
FOUR = "channel_id=1, replica_groups={{0,1,2,3}}"
GLOBAL = f"{FOUR}, use_global_device_ids=true"


def meaning(name):
    return hlofast.load(corpus.meaning(name))


def row_of(line):
    """`p` has 4,096 bytes."""
    text = f"HloModule m, num_partitions=4\n{ADD}\nENTRY e {{ p = f32[1024] parameter(0)\n{line} }}"
    [row] = analysis.collectives(hlofast.parse(text))
    return row


@pytest.mark.parametrize(
    ("line", "sent"),
    [
        (f"x = f32[4096] all-gather(p), dimensions={{0}}, {GLOBAL}", 3 * 4096),
        (
            f"x = (f32[1024], f32[4096]) all-gather-start(p), dimensions={{0}}, {GLOBAL}",
            3 * 4096,
        ),
        (
            f"x = f32[256] reduce-scatter(p), dimensions={{0}}, to_apply=add, {GLOBAL}",
            3072,
        ),
        (f"x = f32[1024] all-reduce(p), to_apply=add, {GLOBAL}", 2 * 3072),
        (f"x = f32[1024] all-to-all(p), dimensions={{0}}, {FOUR}", 3072),
        (f"x = f32[1024] collective-broadcast(p), {FOUR}", 4096),
        ("x = f32[1024] all-to-all(p), dimensions={0}, channel_id=1, replica_groups={{0},{1},{2},{3}}", 0),
        ("x = f32[1024] collective-permute(p), channel_id=1, source_target_pairs={{0,0},{1,2}}", 4096),
        ("x = f32[1024] collective-permute(p), channel_id=1, source_target_pairs={{0,0},{1,1}}", 0),
    ],
)
def test_each_kind_sends_its_share_of_the_whole_array(line, sent):
    row = row_of(line)
    assert (row.wire_bytes, row.total_wire_bytes, row.certainty) == (sent, sent, "exact")


def test_a_scatter_sends_as_much_as_the_gather_that_it_undoes():
    module = meaning("reduce-scatter-bytes")
    assert [row.wire_bytes / MIB for row in analysis.collectives(module)] == [127.5, 127.5]
    found = analysis.lint(
        hlofast.parse(module.text.replace("HloModule m", "HloModule m, is_scheduled=true")),
        "exposed-collective",
    )
    assert [(each.bytes / MIB, each.cost / MIB) for each in found] == [(128, 127.5)] * 2


def test_a_ragged_exchange_sends_at_most_its_input():
    path, answers = corpus.model("moe_ragged")
    rows = [row for row in analysis.collectives(hlofast.load(path)) if row.kind == "ragged-all-to-all"]
    assert rows[0].wire_bytes == answers["arithmetic"]["ragged_all_to_all_bytes_sent_each_way"]
    assert analysis.total_wire_bytes(rows).certainty == "at most"


def test_a_group_of_unknown_size_makes_the_total_a_lower_bound():
    line = "x = f32[1024] all-reduce(p), to_apply=add, channel_id=1, use_global_device_ids=true"
    module = hlofast.from_proto(row_of(line).instruction.module.to_proto())
    assert analysis.total_wire_bytes(analysis.collectives(module)) == (0, "at least")


def test_ring_attention_passes_on_what_arithmetic_says():
    path, answers = corpus.model("ring")
    total = analysis.total_wire_bytes(analysis.collectives(hlofast.load(path)))
    assert total == (answers["arithmetic"]["permute_bytes"], "exact")


def test_offloaded_activations_go_to_the_host_and_come_back():
    path, answers = corpus.model("offload")
    module, size = hlofast.load(path), answers["arithmetic"]["host_activation_bytes"]
    assert analysis.collective_bytes_by(analysis.host_transfers(module), "kind") == {
        "to-host": size,
        "from-host": size,
    }
    assert {row.kind for row in analysis.collectives(module)} == {"all-gather", "reduce-scatter"}


def test_copies_sends_and_feeds_are_host_transfers():
    module = hlofast.parse("""ENTRY e {
      p = f32[8]{0} parameter(0)  t = token[] after-all()
      start = (f32[8]{0:S(5)}, f32[8]{0}, u32[]) copy-start(p)
      away = f32[8]{0:S(5)} copy-done(start)
      within = f32[8]{0:S(5)} copy(away)
      back = f32[2]{0} slice(within), slice={[0:2]}
      s = (f32[8], u32[], token[]) send(p, t), channel_id=1, is_host_transfer=true
      sent = token[] send-done(s), channel_id=1, is_host_transfer=true
      fed = (f32[3], token[]) infeed(sent) }""")
    assert [(row.done.name, row.kind, row.wire_bytes) for row in analysis.host_transfers(module)] == [
        ("away", "to-host", 32),
        ("back", "from-host", 8),
        ("sent", "to-host", 32),
        ("fed", "from-host", 12),
    ]


def test_the_pieces_of_an_all_to_all_are_one_finding():
    [finding] = analysis.lint(meaning("lint-parts"), "resharding")
    assert (finding.count, finding.bytes, finding.wire_bytes) == (1, 4 * MIB, 3 * MIB)


def test_a_module_on_several_slices_is_sound_and_takes_the_whole_mesh():
    module = meaning("multislice")
    [row] = analysis.collectives(module, mesh="slice=3,chip=4")
    assert (module.verify(), row.group_size, row.axes) == ([], 3, ("slice",))
    assert row.wire_bytes == 2 * (2 * MIB) * 2 // 3
    with pytest.raises(ValueError, match="10 devices, but the module runs on 4 in each slice"):
        analysis.collectives(module, mesh="slice=5,chip=2")


def test_a_fragment_does_not_show_that_the_user_wrote_its_collective():
    [row] = analysis.collectives(hlofast.parse_fragment(corpus.meaning("added-by-you").read_text()))
    assert row.inserted is True


def test_gradients_that_xla_has_concatenated_keep_their_own_lines():
    module = hlofast.parse(f"""HloModule m, num_partitions=4
    {ADD}
    join {{ u = f32[4] parameter(0)  v = f32[12] parameter(1)
      ROOT c = f32[16] concatenate(v, u), dimensions={{0}} }}
    ENTRY e_spmd {{ p = f32[4] parameter(0)  q = f32[3,4] parameter(1)
      small = f32[4] negate(p), metadata={{source_file="a.py" source_line=1}}
      large = f32[3,4] negate(q), metadata={{source_file="a.py" source_line=2}}
      flat = f32[12] bitcast(large)
      both = f32[16] fusion(small, flat), kind=kInput, calls=join
      sum = f32[16] all-reduce(both), to_apply=add, {GLOBAL},
        frontend_attributes={{is_spmd_generated="true"}}, metadata={{source_file="a.py" source_line=1}} }}""")
    assert analysis.collective_bytes_by(analysis.collectives(module), "source") == {
        "a.py:2": 72,
        "a.py:1": 24,
    }
