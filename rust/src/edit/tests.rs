//! Edits through the graph, and the text that the writer gives back.

use std::sync::Arc;

use super::graph::{Graph, Setting};
use super::writer;
use crate::ir::InstructionId;
use crate::source::{Source, Span};
use crate::text::document::Document;
use crate::text::parser::{Options, parse};

const CALL: &str = r#"HloModule m, num_partitions=2

body {
  p = f32[4] parameter(0)
  a = f32[4] abs(p), frontend_attributes={_xla_compute_type="dense"}
  e = f32[4] exponential(a)
  ROOT n = f32[4] negate(e), metadata={op_name="inner"}
}

ENTRY main {
  x = f32[4]   parameter(0)  // as the user spaced it
  unused = f32[4] sine(x)
  ROOT f = f32[4] call(x), to_apply=body, sharding={devices=[2]<=[2]}, frontend_attributes={_xla_compute_type="host"}, metadata={op_name="outer"}
}
"#;

fn graph_of(text: &str) -> Graph {
    let module = parse(text.as_bytes(), Options::default()).unwrap().module;
    Graph::new(Arc::new(Document::new(Arc::new(Source::new(text.as_bytes().to_vec())), module)))
}

fn id(graph: &Graph, name: &str) -> InstructionId {
    graph.document().instructions_named(name.as_bytes()).next().unwrap()
}

/// Also checks that the text can be read again.
fn written(graph: &Graph, strips_metadata: bool) -> String {
    let text = graph.document().text();
    let bytes =
        writer::write(graph, text, Span::new(0, text.len()), strips_metadata).unwrap().pieces().concat();
    parse(&bytes, Options::default()).unwrap();
    String::from_utf8(bytes).unwrap()
}

/// What follows the operands on the entry's line with this opcode.
fn attributes_of<'t>(text: &'t str, opcode: &str) -> &'t str {
    let entry = text.split_once("ENTRY").unwrap().1;
    entry.lines().find_map(|line| line.split_once(&format!(" {opcode}("))?.1.split_once(')')).unwrap().1
}

#[test]
fn an_edit_leaves_all_other_bytes_as_they_were() {
    let mut graph = graph_of(CALL);
    assert_eq!(written(&graph, false), CALL);
    graph.set_attribute(Some(id(&graph, "f")), b"sharding", Setting::Removed);
    graph.drop_dead_code();
    let expected =
        CALL.replace(", sharding={devices=[2]<=[2]}", "").replace("  unused = f32[4] sine(x)\n", "");
    assert_eq!(written(&graph, false), expected);
}

#[test]
fn a_change_that_would_make_a_cycle_is_refused_and_changes_nothing() {
    let mut graph = graph_of(CALL);
    assert!(graph.choose_operands(id(&graph, "a"), &[id(&graph, "n")]).is_err());
    assert_eq!(written(&graph, false), CALL);
}

#[test]
fn stripping_removes_only_the_metadata() {
    let expected =
        CALL.replace(r#", metadata={op_name="inner"}"#, "").replace(r#", metadata={op_name="outer"}"#, "");
    assert_eq!(written(&graph_of(CALL), true), expected);
}

#[test]
fn an_inlined_call_hands_on_what_was_said_of_it() {
    let mut graph = graph_of(CALL);
    graph.inline(id(&graph, "f"), None).unwrap();
    let text = written(&graph, false);
    assert_eq!(attributes_of(&text, "abs"), r#", frontend_attributes={_xla_compute_type="dense"}"#);
    assert_eq!(attributes_of(&text, "exponential"), r#", frontend_attributes={_xla_compute_type="host"}"#);
    assert_eq!(
        attributes_of(&text, "negate"),
        r#", metadata={op_name="outer"}, frontend_attributes={_xla_compute_type="host"}, sharding={devices=[2]<=[2]}"#
    );
}

#[test]
fn an_inlined_identity_leaves_its_argument_alone() {
    let mut graph = graph_of(&CALL.replace("ROOT n", "n").replace("  p =", "  ROOT p ="));
    graph.set_attribute(Some(id(&graph, "f")), b"sharding", Setting::Text(b"{replicated}".to_vec()));
    graph.inline(id(&graph, "f"), None).unwrap();
    let text = written(&graph, false);
    assert!(attributes_of(&text, "copy").contains("sharding={replicated}"));
    assert!(!attributes_of(&text, "parameter").contains("sharding"));
}
