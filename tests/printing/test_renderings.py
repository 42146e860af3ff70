"""Colour, HTML and graphs: they show the right parts, stay bounded, and keep a dump's text as text."""

import re
import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from hypothesis import given, strategies as st

import hlofast
from hlofast.printing import highlight, to_dot, to_html, to_svg
from support import needs

EXAMPLE = needs.ROOT / "examples/train_step.hlo"
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
MARKUP = hlofast.parse(
    r"""ENTRY e { ROOT p = f32[] parameter(0),
    metadata={op_name="<script>&lt;\\N\"\033[2J\0" source_file="<img src=x>" source_line=1} }"""
)


def chain(length):
    lines = (f"n{step} = f32[] negate(n{step - 1})" for step in range(1, length))
    return hlofast.parse("ENTRY e {\nn0 = f32[] parameter(0)\n" + "\n".join(lines) + "\n}")


def star(size):
    names = [f"p{number}" for number in range(size)]
    lines = "".join(f"{name} = f32[1] parameter({name[1:]})\n" for name in names)
    hub = f"hub = f32[{size}] concatenate({', '.join(names)}), dimensions={{0}}"
    return hlofast.parse(f"ENTRY e {{\n{lines}{hub}\nlast = f32[{size}] negate(hub)\n}}")


def drawn(dot):
    """The names of the nodes, and the edges between them."""
    names = dict(re.findall(r'(i\d+) \[label="(?:ROOT )?(.*?)\\n', dot))
    return set(names.values()), {(names[a], names[b]) for a, b in re.findall(r"(i\d+) -> (i\d+)\b", dot)}


def svg_texts(view):
    if not shutil.which("dot"):
        needs.missing("needs Graphviz")
    return [text.text for text in ElementTree.fromstring(to_svg(view)).iterfind(".//{*}text")]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


def test_each_part_of_an_instruction_has_its_colour():
    text = 'ROOT %r = f32[2]{0} all-reduce(%p), to_apply=%add, barrier="b", metadata={op_name="}"} // end'
    parts = re.findall(r"\x1b\[([0-9;]+)m(.*?)\x1b\[0m", highlight(text))
    assert parts == [
        ("1;35", "ROOT"),
        ("1", "%r"),
        ("36", "f32[2]{0}"),
        ("1;34", "all-reduce"),
        ("33", "to_apply"),
        ("33", "barrier"),
        ("32", '"b"'),
        ("2", 'metadata={op_name="}"}'),
        ("2", "// end"),
    ]


def test_colour_adds_nothing_but_colour():
    module, options = hlofast.load(EXAMPLE), hlofast.PrintOptions.short_parsable()
    assert COLOUR.sub("", highlight(module, options)) == module.to_string(options)


@given(st.lists(st.sampled_from([*"\"'\\{}[]()=%/* \n", "f32", "metadata=", "ROOT", "é"])).map("".join))
def test_any_text_survives_colouring(text):
    assert COLOUR.sub("", highlight(text)) == text


def test_control_characters_do_not_reach_the_terminal():
    assert COLOUR.sub("", highlight('"\x1b[2J\x9b\u202e"\r\n')) == '"\\x1b[2J\\x9b\\u202e"\n'


def test_html_is_bounded_and_says_what_it_left_out():
    long, wide = chain(20_000), star(5_000)
    for view in (long, long.entry, wide, wide.instructions["hub"]):
        assert len(view._repr_html_()) < 20_000
    assert "19,975 more lines" in Page(to_html(long)).text
    assert "negate(n19998)" in Page(to_html(long)).text
    assert "4,992 more" in Page(to_html(wide.instructions["hub"])).text


@pytest.mark.parametrize("view", [MARKUP, MARKUP.entry, MARKUP.entry.root])
def test_markup_in_a_dump_stays_text_in_html(view):
    page = Page(to_html(view))
    assert page.tags <= {"div", "span", "b", "pre"}
    assert "<script>&lt;" in page.text


def test_markup_in_a_dump_stays_text_in_a_graph():
    assert '<script>&lt;\\N"\\x1b[2J\\x00' in svg_texts(MARKUP)


def test_a_neighbourhood_reaches_as_far_as_asked():
    dot = to_dot(chain(10).instructions["n5"], depth=1)
    assert drawn(dot) == ({"n4", "n5", "n6"}, {("n4", "n5"), ("n5", "n6")})
    assert "+1 operand" in dot and "+1 user" in dot
    assert len(drawn(to_dot(chain(5_000).entry.root, depth=10**6, limit=10**6))[0]) == 5_000


def test_many_operands_leave_room_for_users():
    dot = to_dot(star(1_000).instructions["hub"], limit=10)
    assert drawn(dot)[0] == {"hub", "last", "p0", "p1", "p2", "p3", "p4"}
    assert "+995 operands" in dot


def test_a_module_is_drawn_whole():
    module = hlofast.load(EXAMPLE)
    dot = to_dot(module)
    edges = {(operand.name, user.name) for user in module.instructions for operand in user.operands}
    calls = {(c.root.name, caller.name) for c in module.computations for caller in c.callers}
    assert drawn(dot) == ({each.name for each in module.instructions}, edges | calls)
    assert "ROOT tuple.10" in svg_texts(module.entry)


def test_without_graphviz_the_error_names_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(FileNotFoundError, match="install Graphviz"):
        to_svg(MARKUP)


@pytest.mark.parametrize("render", [to_dot, to_html])
def test_text_is_not_taken_for_a_view(render):
    with pytest.raises(TypeError, match="not str"):
        render("HloModule m")
