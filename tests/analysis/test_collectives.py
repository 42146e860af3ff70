"""One row per collective, with its result bytes, group size and executions."""

import hlofast
from hlofast import analysis
from support import jax_dumps, needs

ASYNC = """
HloModule m, num_partitions=4
add { a = f32[] parameter(0) b = f32[] parameter(1) ROOT sum = f32[] add(a, b) }
unused { u = f32[8] parameter(0) ROOT never = f32[8] all-reduce(u), to_apply=add }
ENTRY e {
  p = f32[8] parameter(0)
  gather = (f32[8], f32[32]) all-gather-start(p), dimensions={0}, replica_groups={{0,1,2,3}},
    channel_id=1, use_global_device_ids=true
  gathered = f32[32] all-gather-done(gather)
  reduce = f32[8] all-reduce-start(p), to_apply=add, replica_groups=[2,2]<=[4],
    channel_id=2, use_global_device_ids=true
  reduced = f32[8] all-reduce-done(reduce)
  permute = (f32[8], f32[8], u32[], u32[]) collective-permute-start(p), source_target_pairs={{0,1}},
    channel_id=3
  permuted = f32[8] collective-permute-done(permute)
  scatter = ((f32[8]), f32[2]) reduce-scatter-start(p), dimensions={0}, to_apply=add, channel_id=4
  scattered = f32[2] reduce-scatter-done(scatter)
  order = token[] after-all()
  peer = (f32[3], u32[], token[]) recv(order), channel_id=5
  received = (f32[3], token[]) recv-done(peer), channel_id=5
  host = (f32[3], u32[], token[]) recv(order), channel_id=6, is_host_transfer=true
  fetched = (f32[3], token[]) recv-done(host), channel_id=6, is_host_transfer=true
}
"""


def test_llama_405b():
    module = hlofast.load(needs.shared("corpus/dumps/hlo_llama31_405b_bf16_64x8.hlo"))
    rows = analysis.collectives(module)
    assert len(rows) == 66
    assert sum(row.bytes for row in rows) == 35_936_895_128
    assert sum(row.bytes * row.executions for row in rows) == 2_426_698_367_128
    assert list(analysis.loops(module).values()) == [(126, "inferred")] * 2
    assert {row.group_size for row in rows} == {512}


def test_an_async_pair_counts_once_with_only_its_result():
    rows = analysis.collectives(hlofast.parse(ASYNC))
    assert [(row.instruction.name, row.kind, row.bytes, row.group_size, row.executions) for row in rows] == [
        ("gather", "all-gather", 128, 4, 1),
        ("reduce", "all-reduce", 32, 2, 1),
        ("permute", "collective-permute", 32, 2, 1),
        ("scatter", "reduce-scatter", 8, 4, 1),
        ("peer", "recv", 12, 2, 1),
    ]


def test_the_collectives_of_a_shard_map_are_those_it_was_written_with():
    block = 8 * 16 * 4
    for text in (jax_dumps.before_optimisation("collectives"), jax_dumps.after_optimisation("collectives")):
        assert [
            (row.kind, row.bytes, row.group_size) for row in analysis.collectives(hlofast.parse(text))
        ] == [
            ("all-gather", 4 * block, 4),
            ("reduce-scatter", block, 4),
            ("all-to-all", block, 4),
            ("collective-permute", block, 2),
            ("all-reduce", block, 2),
        ]
