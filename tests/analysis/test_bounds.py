"""Loops that may end early, exclusive branches, and how sure each total is."""

import itertools
import operator
import pickle

import pytest

import hlofast
from hlofast import analysis
from support import corpus

MIB = 1 << 20
LOOP = """HloModule m
more {{ s = (s32[], pred[], f32[4,4]) parameter(0)  n = s32[] constant({limit})  m = s32[] constant(3)
  {condition} }}
step {{ t = (s32[], pred[], f32[4,4]) parameter(0)  one = s32[] constant(1)  i = add(t#0, one)
  square = f32[4,4] dot(t#2, t#2), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
  ROOT u = tuple(i, t#1, square) }}
ENTRY e {{ flag = pred[] parameter(0)  x = f32[4,4] parameter(1)  zero = s32[] constant(0)
  start = tuple(zero, flag, x)
  ROOT loop = while(start), condition=more, body=step,
    metadata={{source_file="/app/decode.py" source_line=7}} }}"""
BELOW, FROM = "a = compare(s#0, n), direction=LT", "a = compare(s#0, n), direction=GE"


def looping(condition, limit=9):
    return hlofast.parse(LOOP.format(condition=condition, limit=limit))


def meaning(name):
    return hlofast.load(corpus.meaning(name))


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (f"{BELOW}  b = not(s#1)  ROOT c = and(b, a)", (9, "bounded")),
        (f"{FROM}  b = or(s#1, a)  ROOT c = not(b)", (9, "bounded")),
        (f"{BELOW}  b = compare(s#0, m), direction=LT  ROOT c = and(a, b)", (3, "inferred")),
        (f"{BELOW}  no = pred[] constant(false)  ROOT b = select(s#1, a, no)", (9, "bounded")),
        (f"{FROM}  no = pred[] constant(false)  ROOT b = select(a, no, s#1)", (9, "bounded")),
        (f"{BELOW}  yes = pred[] constant(true)  ROOT b = select(s#1, a, yes)", (None, "unknown")),
        (f"{FROM}  ROOT b = not(a)", (9, "inferred")),
        (f"{FROM}  ROOT b = and(a, s#1)", (0, "inferred")),
        (f"{BELOW}  ROOT b = or(a, s#1)", (None, "unknown")),
        (f"{FROM}  b = and(a, s#1)  ROOT c = not(b)", (None, "unknown")),
    ],
)
def test_a_counter_bounds_a_loop_only_if_it_alone_can_end_it(condition, expected):
    assert list(analysis.loops(looping(condition)).values()) == [expected]


@pytest.mark.parametrize("direction", ["LT", "LE", "GT", "GE", "EQ", "NE"])
@pytest.mark.parametrize("limit", [-1, 0, 5])
def test_a_negated_test_ends_the_loop_when_running_it_would(direction, limit):
    holds = getattr(operator, direction.lower())
    trips = next((i for i in itertools.islice(itertools.count(), 100) if holds(i, limit)), None)
    module = looping(f"a = compare(s#0, n), direction={direction}  b = or(a, s#1)  ROOT c = not(b)", limit)
    assert [count.trips for count in analysis.loops(module).values()] == [trips]


def test_decoding_is_counted_up_to_its_longest():
    path, answers = corpus.model("decode_while")
    module, figures = hlofast.load(path), answers["arithmetic"]
    found = analysis.products(module)
    most = figures["max_trips"] * figures["matmul_flops_per_token_per_device"]
    assert sum(each.total_flops for each in found) == most
    assert {each.certainty for each in found} == {analysis.total_cost(module).certainty} == {"at most"}


@pytest.mark.parametrize("trips", [20, {"loop": 20}, {"decode.py:7": 20}])
def test_a_trip_count_can_be_given(trips):
    module = looping("ROOT a = copy(s#1)")
    with pytest.warns(analysis.UnknownTripCountWarning):
        assert analysis.total_cost(module) == (129, "at least")
    assumed = pickle.loads(pickle.dumps(analysis.assume(module, trips=trips)))
    assert analysis.total_cost(assumed) == (20 * 129, "exact")
    assert list(analysis.loops(assumed).values()) == [(20, "given")]


def test_a_trip_count_that_fits_no_loop_is_refused():
    with pytest.raises(ValueError, match=r"has no loop of unknown length at 'code\.py:7'"):
        analysis.assume(looping("ROOT a = copy(s#1)"), trips={"code.py:7": 2})
    with pytest.raises(ValueError, match="has no loop of unknown length"):
        analysis.assume(looping(BELOW), trips=2)
    with pytest.raises(ValueError, match="a trip count must be at least 0"):
        analysis.assume(looping("ROOT a = copy(s#1)"), trips=-1)


def test_lint_counts_a_bounded_loop_up_to_its_bound():
    [copies] = analysis.lint(meaning("bounded-loop"), "copy")
    assert (copies.bytes, copies.certainty) == (2048 * MIB, "at most")
    [sums] = analysis.lint(meaning("lint-unknown-loop"), "exposed-collective")
    assert (sums.bytes, sums.wire_bytes, sums.certainty) == (256 * MIB, 448 * MIB, "at most")


def test_a_branch_makes_a_total_an_upper_bound_unless_all_cost_the_same():
    module = meaning("rare-branch")
    assert analysis.total_cost(module) == (64 * (2 * 512**3 + 2) + 65, "at most")
    assert analysis.total_cost(meaning("switch-branches")).certainty == "exact"


def test_exclusive_branches_are_not_added_up():
    module = meaning("switch-branches")
    [finding] = analysis.lint(module, "exposed-collective")
    assert (finding.count, finding.bytes, finding.wire_bytes) == (2, 8 * MIB, 14 * MIB)
    rows = analysis.collectives(module)
    for chosen in (rows, rows[:1], rows[1:]):
        assert analysis.total_wire_bytes(chosen) == (14 * MIB, "at most")
    assert analysis.collective_bytes_by(rows, "kind") == {"all-reduce": 14 * MIB}
    assert analysis.compare(module, module).certainties["collective_bytes"] == ("at most", "at most")


def test_a_total_that_is_bounded_on_neither_side_is_an_estimate():
    text = corpus.meaning("rare-branch").read_text()
    module = hlofast.parse(
        text.replace("  init =", '  k = f32[] custom-call(), custom_call_target="mine"\n  init =')
    )
    assert analysis.total_cost(module).certainty == "estimate"


def test_a_proto_that_holds_its_calls_in_another_order_has_the_totals_of_its_text():
    text, _ = corpus.model("decode_while")
    [proto] = text.parent.glob("*.hlo.pb.xz")
    of_text, of_proto = (analysis.collectives(hlofast.load(path)) for path in (text, proto))
    assert analysis.total_wire_bytes(of_proto) == analysis.total_wire_bytes(of_text) > (MIB, "")


def test_a_sum_of_an_upper_and_a_lower_bound_is_neither():
    bounded = corpus.meaning("lint-unknown-loop").read_text()
    endless = bounded.replace("and(lt, on)", "or(lt, on)")
    upper, lower = (analysis.collectives(hlofast.parse(text)) for text in (bounded, endless))
    certainties = [analysis.total_wire_bytes(rows).certainty for rows in (upper, lower, [*upper, *lower])]
    assert certainties == ["at most", "at least", "estimate"]
