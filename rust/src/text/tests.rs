//! The parser and the printer together, without Python.

use super::agreement::{OneByOne, assert_same_module, check_agreement, check_carrying};
use super::normalize::Normal;
use super::parser::{Options, parse, parse_after, parse_in_chunks, usual_metadata};
use super::printer::Printer;
use crate::source::vectors::baseline;

const EXAMPLE: &[u8] = include_bytes!("../../../examples/train_step.hlo");

#[test]
fn what_xla_wrote_keeps_every_instruction() {
    let module = parse(EXAMPLE, Options::default()).unwrap().module;
    let written = EXAMPLE.split(|&byte| byte == b'\n').filter(|line| line.starts_with(b"  "));
    let read: Vec<_> =
        module.instructions.iter().filter(|each| !each.name.0.of(EXAMPLE).contains(&b'#')).collect();
    assert!(read.iter().map(|each| each.text.of(EXAMPLE)).eq(written.map(<[u8]>::trim_ascii)));
}

#[test]
fn a_remembered_shape_may_still_gain_a_layout() {
    let text = b"ENTRY e { a = f32[2,2] parameter(0)  b = f32[2,2] /**/ {0,1} copy(a) }";
    let module = parse(text, Options::default()).unwrap().module;
    let layouts: Vec<_> = module
        .instruction_ids()
        .map(|id| module.shape(id).array().unwrap().layout.minor_to_major.to_vec())
        .collect();
    assert_eq!(layouts, [[1, 0], [0, 1]]);
}

#[test]
fn a_remembered_element_of_a_tuple_may_still_gain_a_layout() {
    let lines = "  a = f32[2,2] parameter(0)\n  b = (f32[2,2], f32[2,2] /**/ {0,1}) parameter(1)";
    assert!(check_agreement(format!("ENTRY e {{\n{lines}\n}}{:99}", "").as_bytes(), 1).is_some());
}

#[test]
fn a_line_that_goes_on_below_makes_each_tuple_element_once() {
    let text = b"ENTRY e {
  t = (f32[], f32[]) parameter(0)
  a = f32[] add(t#1, t#0)
    , metadata={op_name=\"continued\"}
  b = f32[] add(t#0, a)
}";
    let module = parse(text, Options::default()).unwrap().module;
    let names: Vec<_> = module.instructions.iter().map(|each| each.name.0.of(text)).collect();
    assert_eq!(names, [&b"t"[..], b"t#1", b"t#0", b"a", b"b"]);
}

/// Each kind of thing that a chunk must leave for the join, spread so that some count of chunks cuts every line.
const ACROSS_CHUNKS: &str = include_str!("../../../tests/hlo/across_chunks.hlo");

#[test]
fn any_count_of_chunks_is_joined_into_the_same_module() {
    for text in [ACROSS_CHUNKS.as_bytes(), EXAMPLE] {
        let plain = parse(text, Options::default().plain()).unwrap();
        for chunks in (2..40).chain([100, 1000]) {
            let joined = parse_in_chunks(text, Options { chunks, ..Options::default() }, &OneByOne);
            assert_same_module(
                text,
                &joined.unwrap_or_else(|| panic!("{chunks} chunks were given up")),
                &plain,
            );
        }
    }
}

#[test]
fn shortcuts_change_neither_results_nor_errors_after_a_byte_is_changed() {
    for (text, step) in [(ACROSS_CHUNKS.as_bytes(), 5), (EXAMPLE, 2401)] {
        for (at, &byte) in (0..text.len()).step_by(step).zip(b" {}[],(0\"/\n1x#\\".iter().cycle()) {
            let mut changed = text.to_vec();
            if at % 2 == 0 {
                changed.insert(at, byte)
            } else {
                changed[at] = byte
            }
            check_agreement(&changed, 2 + at % 23);
        }
    }
}

#[test]
fn shortcuts_change_neither_results_nor_errors_after_a_line_is_moved_or_copied() {
    let lines: Vec<_> = ACROSS_CHUNKS.split_inclusive('\n').collect();
    for from in 0..lines.len() {
        for to in (from % 7..lines.len()).step_by(7) {
            let mut changed = lines.clone();
            let line = if to % 2 == 0 { changed.remove(from) } else { changed[from] };
            changed.insert(to.min(changed.len()), line);
            check_agreement(changed.concat().as_bytes(), 2 + (from + to) % 31);
        }
    }
}

#[test]
fn what_only_the_whole_text_shows_is_found_wherever_it_is_cut() {
    let changes: [&[(&str, &str)]; 9] = [
        &[("  %add.5 =", "  ROOT %add.5 =")],
        &[("to_apply=%fused.2", "to_apply=%branch.4")],
        &[("%negate.8 = f32[4]{0} negate(%p.7)", "%negate.8 = f32[4]{0} call(%p.7), to_apply=%branch.4")],
        &[("%side.3 (", "ENTRY %side.3 (")],
        &[("%side.3 (", "ENTRY %side.3 ("), ("ENTRY %main", "%main")],
        &[("%side.3 (", "HloModule {\n  %q = f32[] parameter(0)\n}\n%side.3 (")],
        &[("negate(%p.7)", "negate(negate(%p.7))"), ("add(%case.24,", "add(negate(%case.24),")],
        &[("all-reduce-done(%start.15)", "all-reduce-done(%start.15), channel_id=1")],
        &[("end_column=9}", "end_column=9]")],
    ];
    for change in changes {
        let text = change.iter().fold(ACROSS_CHUNKS.to_owned(), |text, (old, new)| {
            assert!(text.contains(old), "{old}");
            text.replacen(old, new, 1)
        });
        (2..30).for_each(|chunks| _ = check_agreement(text.as_bytes(), chunks));
    }
}

#[test]
fn a_repeated_line_is_still_held_to_the_rules() {
    let faults = [
        ("f32[4] reshape(a)", "f32[4] reshape(b)"),
        ("f32[4] add(a, a)", "f32[4] add(a)"),
        ("(f32[4]) tuple(a)", "(f32[4]) tuple(a, a)"),
        ("f32[4] broadcast(c)", "f32[4] broadcast(b)"),
        ("f32[4] broadcast(a), dimensions={0}", "f32[4] broadcast(a), dimensions={0}, dimensions={0}"),
        ("f32[4] transpose(a), dimensions={0}", "f32[4] transpose(a)"),
        ("f32[4] add(f32[4] a, f32[4] a)", "f32[4] add(f32[4] a, f32[4] b)"),
        ("s8[] constant(100)", "s8[] constant(200)"),
        ("f32[4] copy(a), metadata={source_line=1}", "f32[4] copy(a), metadata={source_line=9999999999}"),
    ];
    for (sound, faulty) in faults {
        let text = |last: &str| {
            let start =
                "ENTRY e {\n  a = f32[4] parameter(0)\n  b = f32[5] parameter(1)\n  c = f32[] parameter(2)";
            format!("{start}\n  x.1 = {sound}\n  x.2 = {sound}\n  x.3 = {sound}\n  x.4 = {last}\n}}{:99}", "")
        };
        assert!(parse(text(sound).as_bytes(), Options::default()).is_ok(), "{sound}");
        assert!(parse(text(faulty).as_bytes(), Options::default()).is_err(), "{faulty}");
        check_agreement(text(faulty).as_bytes(), 2);
    }
}

#[test]
fn a_name_that_only_shares_a_hash_is_not_taken_for_another() {
    // Under test, `v.7` and `w.7` share a hash.
    let lines: String =
        (1..40).map(|number| format!("  v.{number} = f32[] negate(v.{})\n", number - 1)).collect();
    let text = |rest: &str| format!("ENTRY e {{\n  v.0 = f32[] parameter(0)\n{lines}{rest}\n}}{:99}", "");
    for undefined in ["  x = f32[] negate(w.7)", "  v.40 = f32[] negate(w.37)"] {
        assert!(check_agreement(text(undefined).as_bytes(), 2).is_none());
    }
    let both = text("  w.7 = f32[] negate(v.1)\n  x = f32[] add(w.7, v.7)");
    let module = check_agreement(both.as_bytes(), 2).unwrap().module;
    assert!(module.operands(module.root(module.entry)).map(|id| id.0).eq([40, 7]));
}

#[test]
fn only_the_changed_line_of_a_later_stage_is_read() {
    let text = String::from_utf8_lossy(EXAMPLE).replacen("ENTRY", "\n\nENTRY", 1);
    let at = text.rfind(" copy(").or(text.rfind(" bitcast(")).unwrap();
    let text = format!("{} negate{}", &text[..at], &text[at + text[at..].find('(').unwrap()..]);
    let earlier = parse(EXAMPLE, Options::default()).unwrap().module;
    let later = parse_after(text.as_bytes(), Options::default(), EXAMPLE, &earlier).unwrap().module;
    // A shape that was carried over is the same allocation.
    let is_read = |&id: &_| later.shape(id).identity() != earlier.shape(id).identity();
    let read: Vec<_> = later.instruction_ids().filter(is_read).map(|id| later[id].opcode.name()).collect();
    assert_eq!(read, ["negate"]);
}

#[test]
fn a_later_stage_is_the_same_module_whatever_line_or_byte_has_changed() {
    // Nothing is carried over from a text with unknown syntax.
    let known = ACROSS_CHUNKS.replace(", novelty={7}", "");
    let (whole, lines) = (known.as_bytes(), known.split_inclusive('\n').collect::<Vec<_>>());
    let mut texts = Vec::new();
    for from in 0..lines.len() {
        for to in (from % 11..lines.len()).step_by(11) {
            let mut changed = lines.clone();
            let line = if to % 2 == 0 { changed.remove(from) } else { changed[from] };
            changed.insert(to.min(changed.len()), line);
            texts.push(changed.concat().into_bytes());
        }
    }
    for (at, &byte) in (0..whole.len()).step_by(3).zip(b"2 1x0,4#".iter().cycle()) {
        texts.push([&whole[..at], &[byte], &whole[at + at % 2..]].concat());
    }
    let both_ways = texts.iter().flat_map(|text| [check_carrying(whole, text), check_carrying(text, whole)]);
    assert!(both_ways.flatten().count() > texts.len() / 4);
}

#[test]
fn a_line_that_is_carried_over_is_still_held_to_the_rules() {
    let text = "HloModule m

f {
  p = f32[4] parameter(0)
  ROOT n = f32[4] negate(p)
}

g {
  q = f32[4] parameter(0)
  ROOT inferred = call(q), to_apply=f
}

ENTRY e {
  a = f32[4] parameter(0)
  k = token[] after-all()
  r = f32[2,2] reshape(a)
  s = (f32[4], u32[], token[]) send(a, k), channel_id=1
  d = token[] send-done(s), channel_id=1
  c = f32[4] copy(a), control-predecessors={r}
  ROOT t = f32[4] negate(c)
}
";
    let changes = [
        ("a = f32[4]", "a = f32[5]", false),
        ("k), channel_id=1", "k), channel_id=2", false),
        ("  k = ", "  ROOT k = ", false),
        ("  k = ", "  c = f32[] constant(0)\n  k = ", false),
        ("  r = ", "  other = ", false),
        ("f {", "h {", false),
        ("g {", "g {\n  z = f32[] constant(0)\n}\n\ng {", false),
        ("n = f32[4]", "n = s32[4]", true),
        ("  s = ", "  between = f32[] constant(0)\n  s = ", true),
        ("reshape(a)", "reshape(a)\n    , metadata={op_name=\"more\"}", true),
        ("negate(p)\n}", "negate(p)\n}, execution_thread=\"other\"", true),
        ("negate(p)\n}", "negate(p)\n}, backend_config={\n}", true),
    ];
    for (old, new, is_sound) in changes {
        let changed = text.replacen(old, new, 1);
        assert_eq!(check_carrying(text.as_bytes(), changed.as_bytes()).is_some(), is_sound, "{new}");
    }
}

#[test]
fn a_header_and_tables_are_carried_over_only_as_they_stand() {
    let text = r#"HloModule m, entry_computation_layout={(f32[4])->f32[4]}, frontend_attributes={a="b"}

FileNames
1 "f.py"

FunctionNames
1 "f"

FileLocations
1 {file_name_id=1 function_name_id=1 line=3 column=4}

StackFrames
1 {file_location_id=1 parent_frame_id=1}

ENTRY %e {
  ROOT %p = f32[4] parameter(0), metadata={op_name="p" stack_frame_id=1}
}
"#;
    let without_tables =
        format!("{}\n\n{}", text.lines().next().unwrap(), &text[text.find("ENTRY").unwrap()..]);
    let changes = [
        (text, "op_name=\"p", "op_name=\"q", true),
        (text, "a=\"b", "a=\"c", true),
        (text, "line=3", "line=5", true),
        (text, "ENTRY", "2 {file_location_id=1 parent_frame_id=2}\nENTRY", true),
        (text, "ENTRY", "2\nENTRY", false),
        (&without_tables, "ENTRY", ", num_partitions=2\nENTRY", true),
        (&without_tables, "ENTRY", &text[text.find("FileNames").unwrap()..text.find(" %e").unwrap()], true),
    ];
    for (earlier, old, new, is_sound) in changes {
        let changed = earlier.replacen(old, new, 1);
        assert_eq!(check_carrying(earlier.as_bytes(), changed.as_bytes()).is_some(), is_sound, "{new}");
    }
}

#[test]
fn metadata_reads_the_same_with_and_without_its_shortcut() {
    let usual = r#"{op_type="t" op_name="a/\"b" source_file="f.py" source_line=12 source_end_line=13 source_column=4 source_end_column=56 deduplicated_name="d" scheduling_name="s" stack_frame_id=789}"#;
    assert!(usual_metadata(baseline(), format!("{usual}\n").as_bytes(), 0).is_some());
    let changes = [
        ("", ""),
        ("=12", "=012"),
        ("=12", "=-12"),
        ("=12", "=2147483647"),
        ("=789", "=1234567890"),
        (" source_line=12", ""),
        ("op_type=\"t\" ", ""),
        ("\"f.py\"", "\"\""),
        ("\"s\"", "\"\\303\\251\""),
        (" stack_frame_id=789", " stack_frame_id=789 metadata_payload=\"x\""),
    ];
    for (old, new) in changes {
        let text = format!("e {{ p = f32[] parameter(0), metadata={} }}", usual.replacen(old, new, 1));
        assert!(check_agreement(text.as_bytes(), 1).is_some(), "{new}");
    }
    // XLA prints no empty field, so this cannot be copied.
    assert!(usual_metadata(baseline(), format!("{{op_name=\"\"}}{:99}", "").as_bytes(), 0).is_none());
}

#[test]
fn lines_with_the_same_attributes_print_as_their_own_shapes_and_operands_say() {
    let text = r#"HloModule m
f { ROOT x = f32[] parameter(0) }
g { ROOT y = f32[] parameter(0) }
ENTRY e {
  a = f32[2] parameter(0), sharding={replicated}
  b = f32[2,2] parameter(1)
  i = s32[2] parameter(2)
  k = token[] after-all()
  c1 = f32[2] copy(a), sharding={replicated}
  t = (f32[2], s32[2]) tuple(a, i)
  c2 = (f32[2], s32[2]) copy(t), sharding={replicated}
  p1 = pred[2] compare(a, a), direction=LT, type=TOTALORDER
  p2 = pred[2] compare(i, i), direction=LT, type=TOTALORDER
  m1 = f32[2] map(a), to_apply=f
  m2 = f32[2,2] map(b), to_apply=f
  o1 = token[] outfeed(a, k)
  o2 = token[] outfeed(i, k)
  k1 = f32[] constant(0.33333)
  k2 = bf16[] constant(0.33333)
  k3 = c64[] constant((1, 2))
  k4 = c64[] constant((1, 3))
  k5 = s32[] constant(/*)*/1)
  k6 = s32[] constant(/*)*/2)
  f1 = f32[] fusion(k1), kind=kLoop, calls=f, frontend_attributes={z="1"}
  f2 = f32[] fusion(k1), kind=kLoop, calls=g, frontend_attributes={z="1"}, metadata={op_name="it\'s \x41"}
  d1 = f32[2] negate(a), control-predecessors={f2}, metadata={op_name="it\'s"}
  d2 = f32[2] negate(a), control-predecessors={f2}
}
"#;
    let module = check_agreement(text.as_bytes(), 3).unwrap().module;
    let normal = Normal::new(&module, text.as_bytes());
    let printed = Printer::new(&module, text.as_bytes(), &normal, Default::default()).print_module();
    let printed = String::from_utf8(printed.unwrap()).unwrap();
    for expected in [
        "copy(%t), sharding={{replicated}, {replicated}}\n",
        "compare(%a, %a), direction=LT, order=TOTAL\n",
        "compare(%i, %i), direction=LT\n",
        "map(%b), dimensions={0,1}, to_apply=%f\n",
        "outfeed(%i, %k), outfeed_shape=s32[2]{0}",
        "bf16[] constant(0.334)\n",
        "constant((1, 3))\n",
        "s32[] constant(2)\n",
        r#"calls=%g, frontend_attributes={z="1"}, metadata={op_name="it\'s A"}"#,
    ] {
        assert!(printed.contains(expected), "{expected} is not in {printed}");
    }
}
