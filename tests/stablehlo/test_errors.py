"""Bad input gets an error with its place and cause, from parsing and from lowering."""

import pickle
import re
import threading

import pytest

import hlofast
from hlofast import stablehlo, symbolic

T = "tensor<2xf32>"


def main(*lines):
    return "\n".join([f"func.func @main(%x: {T}) -> {T} {{", *lines, f"return %x : {T}", "}"])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f"%0 = stablehlo.add %x, %y : {T}", "%y is not defined"),
        (f"%0 = stablehlo.negate %0 : {T}", "used before it is defined"),
        (f"%x = stablehlo.negate %x : {T}", "defined twice"),
        (
            "%0 = stablehlo.negate %x : tensor<3xf32>",
            "has type tensor<2xf32>, but is used here as tensor<3xf32>",
        ),
        (f"%0:2 = stablehlo.negate %x : {T}", "1 results, but names for 2"),
        (f"%0 = stablehlo.negate %x#1 : {T}", "none has number 1"),
        (f"%0 = stablehlo.compare LESS, %x, %x : ({T}, {T}) -> tensor<2xi1>", "one of EQ, NE"),
        (f"%0 = stablehlo.constant dense<[1.0]> : {T}", "has 1 elements, but tensor<2xf32> needs 2"),
        (f'%0 = stablehlo.constant dense<"0x0000"> : {T}', "4 hexadecimal digits"),
        ("%0 = stablehlo.constant dense<256> : tensor<i8>", "out of range"),
        ("%0 = stablehlo.constant dense<1> : tensor<99999999999999999999xi8>", "64 bits"),
        ("%0 = stablehlo.iota dim = 0 : tensor<2xf33>", "expected a type"),
        (f"%0 = stablehlo.negate %x {{a, a}} : {T}", "given twice"),
        (f"%0 = stablehlo.negate %x {{a = #b}} : {T}", "#b is not defined"),
        (f"%0 = stablehlo.negate %x : {T} loc(#gone)", "#gone is never defined"),
        (f'%0 = stablehlo.negate %x {{a = "b}} : {T}', "string is not closed"),
        (f"%0 = linalg.exp %x : {T}", "generic form"),
    ],
)
def test_parse_errors(line, cause):
    with pytest.raises(hlofast.ParseError, match=re.escape(cause)) as raised:
        stablehlo.parse(main(line), path="m.mlir")
    assert (raised.value.line, raised.value.path) == (2, "m.mlir")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"ML\xefR\x0dStableHLO", "bytecode.*as_text"),
        (b" ", "empty"),
        (b"HloModule m", "HLO text"),
        (main()[:-1], "cut short"),
    ],
)
def test_what_is_not_whole_mlir_text(data, cause):
    with pytest.raises(hlofast.ParseError, match=cause):
        stablehlo.parse(data)


def test_an_unknown_operation_warns_once_or_is_refused():
    text = main(f"%0 = stablehlo.negat %x : {T}", f"%1 = stablehlo.negat %0 : {T}")
    with pytest.warns(hlofast.UnknownSyntaxWarning, match="did you mean negate") as caught:
        assert len(stablehlo.parse(text).main.operations) == 3
    assert len(caught) == 1
    with pytest.raises(hlofast.ParseError, match="unknown operation"):
        stablehlo.parse(text, strict=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('"a.b"() ({' * 100_000, "regions nest"),
        ('"a.b"() {a = ' + "[" * 100_000, "nest more than"),
        ('"a.b"() : () -> ' + "tuple<" * 100_000, "nest more than"),
        ('"a.b"() : () -> () loc(' + '"a"(' * 100_000, "locations nest"),
        ('"a.b"() : () -> tensor<' + "1x" * 100_000, "dimensions"),
        ("#a0 = 1\n" + "".join(f"#a{n + 1} = [#a{n}, #a{n}]\n" for n in range(60)), "aliases expand"),
        ("!a0 = i1\n" + "".join(f"!a{n + 1} = tuple<!a{n}>\n" for n in range(1000)), "nest more than"),
    ],
    ids=lambda value: value[:24],
)
def test_limits_hold_on_a_small_stack(text, cause):
    raised = []

    def parse():
        try:
            stablehlo.parse(text)
        except hlofast.ParseError as error:
            raised.append(error.message)

    before = threading.stack_size(512 * 1024)
    (thread := threading.Thread(target=parse)).start()
    threading.stack_size(before)
    thread.join()
    assert cause in raised[0]


def test_a_location_that_contains_itself_ends():
    text = '#a = loc(callsite(#a at #b))\n#b = loc(fused[#a, #b])\n"a.b"() : () -> () loc(#b)'
    assert next(stablehlo.parse(text).walk()).location.frames == ()


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (f'%0 = "other.op"(%x) : ({T}) -> {T}', "other.op: HLO has no such operation"),
        (f'%0 = "chlo.zeta"(%x) : ({T}) -> {T}', "chlo.zeta: it takes two operands of its result's type"),
        (f"%0 = call @gone(%x) : ({T}) -> {T}", "@gone is not defined"),
        (f"%0 = call @main(%x) : ({T}) -> {T}", "calls itself"),
        (f'%0 = "stablehlo.transpose"(%x) : ({T}) -> {T}', "'permutation' is missing"),
        (f'%0 = "stablehlo.add"(%x) : ({T}) -> {T}', "cannot lower stablehlo.add"),
        (f'%0 = stablehlo.negate %x {{mhlo.sharding = "{{replicated}}, a=b"}} : {T}', "in its sharding"),
        (
            f'%0 = "stablehlo.compare"(%x, %x) {{comparison_direction = "LT, a=b"}} : ({T}, {T}) -> {T}',
            "not a name",
        ),
        ("%0 = stablehlo.iota dim = 0 : tensor<2xi7>", "no element type like i7"),
        (f"%0 = stablehlo.dynamic_reshape %x, %x : ({T}, {T}) -> tensor<?x?xf32>", "hlofast shapes"),
        (
            f'%0 = "stablehlo.map"(%x) ({{ ^bb0(%a: tensor<f32>): stablehlo.return %x : {T} }})'
            f" {{dimensions = array<i64: 0>}} : ({T}) -> {T}",
            "%x, which is computed outside",
        ),
    ],
)
def test_lowering_errors(line, cause):
    with pytest.raises(stablehlo.LoweringError, match=re.escape(cause)) as raised:
        stablehlo.parse(main(line), path="m.mlir").to_hlo()
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), copy.line, copy.path) == (stablehlo.LoweringError, 2, "m.mlir")


def test_a_long_chain_of_calls_needs_no_recursion():
    U = "tensor<?xf32>"
    text = "".join(
        f"func.func @{f'f{n}' if n else 'main'}(%x: {U}) -> {U} {{"
        f" %0 = call @f{n + 1}(%x) : ({U}) -> {U} return %0 : {U} }}\n"
        for n in range(3000)
    )
    program = stablehlo.parse(text + f"func.func @f3000(%x: {U}) -> {U} {{ return %x : {U} }}")
    assert len(program.to_hlo().computations) == 3001
    assert symbolic.infer(program).evaluate([(5,)]) == [(5,)]


def test_the_deepest_loops_lower_and_infer():
    dynamic, text = "tensor<?xf32>", ""
    for _ in range(120):
        text = f"""%r = stablehlo.while(%y = %x) : {dynamic} cond {{ stablehlo.return %p : tensor<i1> }}
                   do {{ {text} stablehlo.return %y : {dynamic} }}"""
    head = f"func.func @main(%x: {dynamic}, %p: tensor<i1>) -> {dynamic}"
    program = stablehlo.parse(f"{head} {{ {text} return %r : {dynamic} }}")
    assert program.to_hlo().opcode_counts()["while"] == 120
    assert symbolic.infer(program).evaluate([(3,), ()]) == [(3,)]
