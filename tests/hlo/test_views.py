"""The views: what they hold, their typed attributes, and how they behave as Python objects."""

import gc
import gzip
import pickle
import re
import warnings
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest

import hlofast
from support import corpus, jax_dumps, needs
from support.modules import LINE, around

EXAMPLE = (needs.ROOT / "examples" / "train_step.hlo").read_text()


def root(operation):
    return hlofast.parse(around(operation), strict=True).entry.root


def test_only_the_start_of_an_async_chain_calls_its_computation():
    module = hlofast.parse("""f { ROOT p = f32[] parameter(0) }
    ENTRY e {
      x = f32[] parameter(0)
      start = ((f32[]), f32[]) async-start(x), calls=f
      ROOT done = f32[] async-done(start), calls=f
    }""")
    assert [each.name for each in module.computations[0].callers] == ["start"]


def test_the_graph_is_linked_both_ways():
    x = root("f32[] reduce(p, z), dimensions={0,1}, to_apply=sum, control-predecessors={i, i}")
    module = x.module
    p, i, _ = module.entry.parameters
    assert (x.name, x.opcode, x.line, x.is_root) == ("x", "reduce", LINE, True)
    assert x.text.startswith("ROOT x = f32[] reduce(") and x.text.endswith("{i, i}")
    assert x.operands == (p, module.instructions["z"])
    assert (p.users, i.users, x.control_predecessors) == ((x,), (), (i,))
    assert x.called_computations == (module.computations["sum"],)
    assert module.computations["sum"].callers == (x,)
    assert module.instructions["d"].users == (module.instructions["%e"],)
    assert (i.parameter_number, x.parameter_number, x.computation) == (1, None, module.entry)
    assert repr(x) == "<Instruction x = f32[] reduce(p, z)>"


def test_sequences_take_indices_slices_and_names():
    module = hlofast.parse("f { x = f32[] constant(1) }  ENTRY g { x = f32[] constant(2) y = negate(x) }")
    everything = module.instructions
    assert [each.name for each in everything] == ["x", "x", "y"]
    assert everything[::-2] == [everything[-1], everything[0]]
    assert everything["x"] == everything[0] != module.entry.instructions["x"] == everything[1]
    assert "y" in everything and everything[0] not in module.entry.instructions
    assert next(reversed(everything)).name == "y"
    with pytest.raises(IndexError):
        everything[3]
    with pytest.raises(KeyError, match="no computation is named h"):
        module.computations["h"]


def test_find():
    module = hlofast.parse(around('add(z, z), metadata={op_name="jit(f)/layer_1/add"}'))
    names = lambda **wanted: [each.name for each in module.find(**wanted)]  # noqa: E731
    assert names(opcode="add") == ["c", "e", "x"]
    assert names(opcode={"constant", "after-all"}) == ["z", "k"]
    assert names(opcode="add", op_name="layer_1") == names(name="x") == ["x"]
    assert names(name=re.compile("^[ab]")) == ["a", "b"]


@pytest.mark.parametrize(
    ("operation", "key", "expected"),
    [
        ("reverse(p), dimensions={1,0}", "dimensions", (1, 0)),
        ("((f32[4,4]), f32[4,4]) reverse-start(p), dimensions={1}", "dimensions", (1,)),
        ("compare(p, p), direction=GT", "direction", "GT"),
        ("f32[] slice(p), slice={[0:4:2], [1:2]}", "slice", ((0, 4, 2), (1, 2, 1))),
        ("pad(p, z), padding=1_-2x0_0_3", "padding", ((1, -2, 0), (0, 0, 3))),
        (
            "f32[] reduce-window(p, z), window={size=3 pad=1_2}, to_apply=sum",
            "window",
            ((3, 1, 1, 2, 1, 1, False),),
        ),
        (
            "f32[] convolution(p, p), dim_labels=0fb_oi0->b0f",
            "dim_labels",
            (2, 1, (0,), 1, 0, (2,), 0, 2, (1,)),
        ),
        ("f32[] dot(p, p), operand_precision={HIGH,default}", "operand_precision", ("high", "default")),
        ("f32[] all-to-all(p), channel_id=9000000000", "channel_id", 9_000_000_000),
        ("f32[] all-to-all(p), replica_groups={{0,2},{1,3}}", "replica_groups", ((0, 2), (1, 3))),
        ("f32[] all-to-all(p), replica_groups=[2,2]<=[2,2]T(1,0)", "replica_groups", ((0, 2), (1, 3))),
        ("f32[] all-to-all(p), replica_groups=mesh['a'=2,'b'=2] {'a'}", "replica_groups", ((0, 2), (1, 3))),
        (
            'negate(z), frontend_attributes={b="\\n",a={"x":1}}',
            "frontend_attributes",
            {"a": '{"x":1}', "b": "\n"},
        ),
        ('negate(z), backend_config={"a":[1]}', "backend_config", {"a": [1]}),
        ('negate(z), backend_config="\\377{"', "backend_config", b"\xff{"),
        ("negate(z), backend_config={not json}", "backend_config", b"{not json}"),
        ("tanh(z), result_accuracy={tolerance={atol=0.5}}", "result_accuracy", {"tolerance": {"atol": 0.5}}),
    ],
)
def test_attributes_are_typed(operation, key, expected):
    attrs = root(operation).attrs
    assert attrs[key] == expected
    with pytest.raises(TypeError):
        attrs[key] = None


@pytest.mark.parametrize(
    ("constant", "expected"),
    [
        ("f32[2,1]{0,1} constant({{1.5}, {-inf}})", np.array([[1.5], [-np.inf]], "float32")),
        ("bf16[] constant(0.1)", np.array(0.1, ml_dtypes.bfloat16)),
        ("f8e4m3fn[1] constant({0.3})", np.array([0.3], ml_dtypes.float8_e4m3fn)),
        ("s4[2] constant({-8, 7})", np.array([-8, 7], ml_dtypes.int4)),
        ("u64[] constant(18446744073709551615)", np.array(2**64 - 1, "uint64")),
        ("pred[2] constant({true, 0})", np.array([True, False])),
        ("c64[] constant((1, -2))", np.array(1 - 2j, "complex64")),
        ("s8[0,3] constant({})", np.zeros((0, 3), "int8")),
    ],
)
def test_literals_are_numpy_arrays(constant, expected):
    np.testing.assert_array_equal(root(constant).literal, expected, strict=True)


def test_an_elided_literal_is_never_invented():
    assert root("negate(z)").literal is None
    with pytest.raises(ValueError, match="--xla_dump_large_constants"):
        _ = root("f32[20] constant({...})").literal


def test_source_reads_both_encodings():
    inline = root('negate(z), metadata={op_name="n" source_file="a.py" source_line=7}')
    assert inline.source == (("a.py", 7, ""),)
    assert (inline.metadata.op_name, inline.metadata.op_type, inline.metadata["source_line"]) == ("n", "", 7)
    tables = """FileNames 1 "a.py" FunctionNames 1 "outer" 2 "inner" FileLocations
        1 {file_name_id=1 function_name_id=1 line=3 end_line=3 column=0 end_column=1}
        2 {file_name_id=1 function_name_id=2 line=9 end_line=9 column=0 end_column=1}
        StackFrames 1 {file_location_id=1 parent_frame_id=1} 2 {file_location_id=2 parent_frame_id=2}
        sum {"""
    text = around("negate(z), metadata={stack_frame_id=2}").replace("sum {", tables)
    assert hlofast.parse(text).entry.root.source == (("a.py", 9, "inner"), ("a.py", 3, "outer"))
    cyclic = hlofast.parse(text.replace("parent_frame_id=1", "parent_frame_id=3"))
    assert len(cyclic.entry.root.source) == 2


def test_shapes():
    shape = hlofast.parse_shape("(bf16[8,<=3]{0,1:T(8,*)S(1)}, s4[5]{0:E(4)}, token[])")
    array, packed, token = shape.tuple_shapes
    assert (shape.element_type, shape.byte_size, packed.byte_size, token.layout) == ("tuple", 51, 3, None)
    assert (array.dimensions, array.dynamic_dimensions) == ((8, 3), (False, True))
    assert array.layout[:3] == ((0, 1), ((8, None),), 1)
    assert hlofast.parse_shape("f32[?]").byte_size is None
    assert {hlofast.parse_shape("f32[2,3]"), hlofast.parse_shape("f32[2,3]{1,0}")} == {
        hlofast.parse_shape("f32[2, 3]")
    }


def test_parse_op_makes_parameters_of_operands():
    canonical = hlofast.parse_op("f32[2]{0} add(f32[2]{0}, f32[2]{0})")
    named = hlofast.parse_op("%sum = f32[2] add(f32[2] %x, f32[2] %x)")
    assert [each.name for each in canonical.entry.parameters] == ["_0", "_1"]
    assert [each.name for each in named.instructions] == ["x", "sum"]


def test_parse_all_splits_at_headers_and_separators():
    headerless = "ENTRY e { c = s32[] constant(1) }"
    modules = hlofast.parse_all(f"{around('negate(z)')}{around('abs(z)')}// -----\n{headerless}\n")
    assert [each.entry.root.opcode for each in modules] == ["negate", "abs", "constant"]
    assert modules[2].text == headerless
    assert (
        pickle.loads(pickle.dumps(modules[1])).entry.root.line == modules[1].entry.root.line == 2 * LINE + 1
    )


def test_views_pickle_and_outlive_their_module():
    x = root("reverse(p), dimensions={1}")
    gc.collect()
    copy = pickle.loads(pickle.dumps((x, x.computation, x.shape, x.metadata, x.computation.instructions)))
    assert copy[0].computation == copy[1] and copy[0] in copy[4] and copy[2:4] == (x.shape, x.metadata)
    assert copy[0].operands[0].name == x.operands[0].name == "p"


def test_a_pickle_in_format_1_opens():
    stored = b"chlofast._core\n_unpickle\n(I1\nVENTRY e { c = s32[] constant(1) }\nVold.hlo\nNtR."
    module = pickle.loads(stored)
    assert (module.entry.root.literal, module.path) == (1, "old.hlo")


def test_a_module_from_a_proto_pickles_whole(tmp_path):
    jax_dumps.fresh_dump_folder(tmp_path, ["transformer"])
    modules = [hlofast.load(path) for path in tmp_path.glob("*.hlo.pb")]
    assert any(hlofast.parse(module.text).to_string() != module.to_string() for module in modules)
    for module in modules:
        assert pickle.loads(pickle.dumps(module)).to_string() == module.to_string()


def test_a_protos_id_survives_pickling_and_is_written_back():
    module = hlofast.load(corpus.protos()[0])
    assert f"module_{module.id:04}." in module.path
    assert hlofast.from_proto(pickle.loads(pickle.dumps(module)).to_proto()).id == module.id


def test_ids_are_places_and_xla_names_are_those_that_xla_prints():
    module = hlofast.parse(
        "f { x = f32[] parameter(0) } e { x = f32[] parameter(0) y = call(x), to_apply=f }"
    )
    assert [each.id for each in module.instructions] == [0, 1, 2]
    printed = re.findall(r"%(\S+) = ", module.to_string())
    assert [each.xla_name for each in module.instructions] == printed and len(set(printed)) == 3


def test_leaves_are_the_arrays_of_nested_tuples_in_order():
    shape = hlofast.parse_shape("(f32[2], ((), (s8[])), token[])")
    assert [str(leaf) for leaf in shape.leaves] == ["f32[2]{0}", "s8[]", "token[]"]


def test_find_warns_of_an_opcode_that_does_not_exist():
    module = root("negate(p)").module
    with pytest.warns(UserWarning, match="no opcode is named all_gather; did you mean all-gather"):
        assert module.find(opcode="all_gather") == []
    with warnings.catch_warnings(action="error"):
        assert module.find(opcode="all-gather") == []


def test_threads_share_one_module():
    def read(module):
        facts = [(each.users[:1], each.line, str(each.sharding), each.source) for each in module.instructions]
        return module.to_string(), module.fingerprint(), repr(facts)

    shared = hlofast.parse(EXAMPLE)
    with ThreadPoolExecutor(16) as pool:
        assert set(pool.map(read, [shared] * 32)) == {read(hlofast.parse(EXAMPLE))}


def test_load_names_the_file_in_errors(tmp_path):
    path = tmp_path / "broken.hlo.gz"
    path.write_bytes(gzip.compress(around("negate(nobody)").encode()))
    with pytest.raises(hlofast.ParseError) as caught:
        hlofast.load(path)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.path, copy.line, copy.column, str(copy)) == (str(path), LINE, 19, str(caught.value))
