"""Shard shapes, slices and the devices of a collective."""

import pytest

import hlofast
from hlofast import sharding
from hlofast.sharding import ShardingError, parse
from support import jax_dumps


def test_uneven_cuts_round_up_and_the_last_pieces_are_short():
    value = parse("{devices=[4]<=[4]}")
    assert sharding.shard_shape(value, hlofast.parse_shape("f32[5]")) == (2,)
    held = [list(range(5))[piece] for (piece,) in sharding.device_slices(value, [5]).values()]
    assert held == [[0, 1], [2, 3], [4], []]


def test_a_tuple_has_one_shard_shape_per_leaf():
    shape = hlofast.parse_shape("((f32[8], s32[]), f32[4,6])")
    value = parse("{{devices=[2]<=[2]}, {replicated}, {devices=[1,2]<=[2]}}")
    assert sharding.shard_shape(value, shape) == ((4,), (), (4, 3))
    with pytest.raises(ShardingError, match="1 elements for 3 leaves"):
        sharding.shard_shape(parse("{{replicated}}"), shape)


@pytest.mark.parametrize(
    ("text", "shape", "cause"),
    [
        ("{devices=[2]<=[2]}", "f32[4,4]", "rank 1 and the shape has rank 2"),
        ("{devices=[2]<=[2]}", "f32[?]", "must be known"),
        ("{replicated}", "f32[4]", "give num_devices"),
        ("{unknown}", "f32[4]", "does not say"),
    ],
)
def test_a_question_without_an_answer_is_an_error(text, shape, cause):
    with pytest.raises(ShardingError, match=cause):
        sharding.device_slices(parse(text), hlofast.parse_shape(shape))


def collective(text, header=", replica_count=2, num_partitions=2"):
    return hlofast.parse(
        f"HloModule m{header}\nENTRY e {{ p = f32[4] parameter(0) ROOT c = {text} }}"
    ).entry.root


GATHER = "f32[8] all-gather(p), dimensions={0}, "
ALL_TO_ALL = "f32[4] all-to-all(p), dimensions={0}, "


@pytest.mark.parametrize(
    ("text", "groups"),
    [
        (GATHER + "replica_groups={{1,0}}", [[2, 0], [3, 1]]),
        (GATHER + "replica_groups={}", [[0, 2], [1, 3]]),
        (GATHER + "channel_id=1, replica_groups={{0},{1}}", [[0, 1], [2, 3]]),
        (GATHER + "channel_id=1, replica_groups={}", [[0, 1, 2, 3]]),
        (GATHER + "channel_id=1, use_global_device_ids=true, replica_groups={{0,3},{1,2}}", [[0, 3], [1, 2]]),
        (ALL_TO_ALL + "channel_id=1, replica_groups={{1,0}}", [[1, 0], [3, 2]]),
        ("f32[4] collective-permute(p), channel_id=1, source_target_pairs={{0,1}}", [[0, 1], [2, 3]]),
    ],
)
def test_ids_are_read_as_the_collective_counts_them(text, groups):
    assert sharding.replica_groups(collective(text)) == groups
    assert sharding.group_size(collective(text)) == len(groups[0])


def test_without_a_device_count_only_shapes_can_tell_the_size():
    assert sharding.replica_groups(collective(GATHER + "replica_groups={}", header="")) == [[0, 1]]
    unknown = collective(ALL_TO_ALL + "replica_groups={}", header="")
    assert sharding.group_size(unknown) is None
    with pytest.raises(ShardingError, match="does not say how many"):
        sharding.replica_groups(unknown)


def test_huge_groups_have_a_size_but_no_list():
    huge = collective(
        GATHER + "channel_id=1, use_global_device_ids=true, replica_groups=[2,1073741824]<=[2147483648]"
    )
    assert sharding.group_size(huge) == 1 << 30
    with pytest.raises(ShardingError, match="limit"):
        sharding.replica_groups(huge)


def test_groups_are_the_rows_and_columns_of_the_mesh_that_jax_was_given():
    module = hlofast.parse(jax_dumps.after_optimisation("collectives"))
    rows, columns = [[0, 1, 2, 3], [4, 5, 6, 7]], [[0, 4], [1, 5], [2, 6], [3, 7]]
    for opcode, groups in {"all-gather": rows, "all-to-all": rows, "all-reduce": columns}.items():
        assert [sharding.replica_groups(each) for each in module.find(opcode=opcode)] == [groups]
