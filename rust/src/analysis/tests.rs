//! The shared model, on modules small enough to work out by hand.

use std::sync::Arc;

use num_bigint::BigUint;

use super::costs::{Costs, Measure};
use super::matching::changes;
use super::{Caches, Model, collectives, tensors};
use crate::ir::InstructionId;
use crate::source::Source;
use crate::text::document::Document;
use crate::text::parser::{Options, parse};

/// A module with the caches of its model.
pub struct Parsed(Document, Caches);

impl Parsed {
    pub fn new(text: &str) -> Self {
        let module = parse(text.as_bytes(), Options::default()).unwrap().module;
        Self(Document::new(Arc::new(Source::new(text.as_bytes().to_vec())), module), Caches::default())
    }

    pub fn model(&self) -> Model<'_> {
        Model::new(&self.0, &self.1)
    }

    pub fn id(&self, name: &str) -> InstructionId {
        self.0.instructions_named(name.as_bytes()).next().unwrap()
    }
}

/// A product and a gather, in a loop of five trips that the entry calls twice.
const LOOP: &str = r#"HloModule m, num_partitions=4
    more { s = (s32[], f32[4,4]) parameter(0)  five = s32[] constant(5)  go = compare(s#0, five), direction=LT }
    step {
      t = (s32[], f32[4,4]) parameter(0)
      one = s32[] constant(1)
      next = add(t#0, one)
      square = f32[4,4] dot(t#1, t#1), lhs_contracting_dims={1}, rhs_contracting_dims={0},
        metadata={source_file="a.py" source_line=7}
      wide = f32[8,4] all-gather(square), dimensions={0}, channel_id=1, use_global_device_ids=true,
        replica_groups=mesh['x'=2,'y'=2] {'y'}
      ROOT state = tuple(next, square)
    }
    repeat {
      x = f32[4,4] parameter(0)
      zero = s32[] constant(0)
      start = tuple(zero, x)
      loop = while(start), condition=more, body=step
      ROOT y = get-tuple-element(loop), index=1
    }
    unused { u = f32[99,99] parameter(0) }
    ENTRY e { p = f32[4,4] parameter(0)  a = call(p), to_apply=repeat  b = call(a), to_apply=repeat }"#;

#[test]
fn run_counts_multiply_down_the_call_graph() {
    let parsed = Parsed::new(LOOP);
    let model = parsed.model();
    let times = |name| {
        model.calls().unwrap().runs(model.module.parent(parsed.id(name))).map(|runs| runs.times.clone())
    };
    let expected = [Some(1u8), Some(2), Some(10), Some(12), None].map(|count| count.map(BigUint::from));
    assert_eq!(["p", "x", "square", "go", "u"].map(times), expected);
}

#[test]
fn flops_count_each_trip_or_each_loop_once() {
    let parsed = Parsed::new(LOOP);
    let total = |loops| Costs::new(parsed.model(), Measure::Flops, loops).unwrap().total().clone();
    let body = 2 * 4 * 4 * 4 + 1u32;
    assert_eq!(total(true), (10 * body + 12).into());
    assert_eq!(total(false), (2 * (body + 1)).into());
}

#[test]
fn a_collective_has_its_axis_and_borrows_its_operands_line_as_a_guess() {
    let parsed = Parsed::new(LOOP);
    let model = parsed.model();
    let found = collectives::find(model, None, &[]).unwrap();
    let [row] = &found[..] else { panic!("expected one row") };
    assert_eq!((row.operation.kind.name(), row.group_size), ("all-gather", Some(2)));
    assert_eq!(row.axes.as_ref().unwrap().names, [b"y"]);
    let holder = model.origins().source(model.document, row.operation.start).unwrap();
    assert_eq!((holder.id, holder.is_guess), (parsed.id("square"), true));
}

#[test]
fn the_largest_tensor_is_one_that_the_entry_reaches() {
    let parsed = Parsed::new(LOOP);
    let largest = tensors::largest(parsed.model(), Some(1)).unwrap();
    assert_eq!((largest[0].id, largest[0].bytes), (parsed.id("wide"), 8 * 4 * 4));
}

#[test]
fn matching_sees_past_names_to_one_real_change() {
    let before = Parsed::new(LOOP);
    let renamed = LOOP.replace("square", "product").replace("step", "body");
    assert!(changes::between(before.model(), Parsed::new(&renamed).model()).is_empty());
    let after = Parsed::new(&renamed.replace("add(", "multiply("));
    let groups = changes::between(before.model(), after.model());
    let pairs: Vec<_> = groups.iter().flat_map(|group| group.pairs.clone()).collect();
    assert_eq!(pairs, [(Some(before.id("next")), Some(after.id("next")))]);
}

#[test]
fn every_step_of_a_wrapped_async_collective_leads_to_one_operation() {
    let parsed = Parsed::new(
        "HloModule m, is_scheduled=true, num_partitions=2
        fused { p = f32[4] parameter(0)  ROOT g = f32[8] all-gather(p), dimensions={0}, replica_groups={{0,1}} }
        wrapper { q = f32[4] parameter(0)  ROOT f = f32[8] fusion(q), kind=kCustom, calls=fused }
        ENTRY e {
          x = f32[4] parameter(0)
          s = ((f32[4]), f32[8]) async-start(x), calls=wrapper
          work = f32[4] negate(x)
          ROOT d = f32[8] async-done(s)
        }",
    );
    let operations = parsed.model().operations().unwrap();
    let [operation] = &operations.transfers[..] else { panic!("expected one operation") };
    assert_eq!(
        [operation.start, operation.done, operation.inner],
        ["s", "d", "g"].map(|name| parsed.id(name))
    );
    assert_eq!((operation.kind.name(), operation.is_overlapped), ("all-gather", true));
    let is_member = |name| operations.of(parsed.model(), parsed.id(name)).unwrap().is_some();
    assert_eq!(["g", "f", "s", "d", "work"].map(is_member), [true, true, true, true, false]);
}

#[test]
fn only_the_costliest_branch_counts_and_a_shared_callee_counts_through_it() {
    let parsed = Parsed::new(
        "shared { s = f32[] parameter(0) }
        twice { t = f32[] parameter(0)  u = call(t), to_apply=shared  v = call(u), to_apply=shared }
        other { o = f32[] parameter(0) }
        ENTRY e { x = f32[] parameter(0)  go = pred[] parameter(1)  y = call(x), to_apply=shared
          z = conditional(go, y, y), true_computation=twice, false_computation=other }",
    );
    let model = parsed.model();
    let runs = |in_other: u8| {
        let amounts = [(parsed.id("s"), 3u8.into()), (parsed.id("o"), in_other.into())];
        model.calls().unwrap().runs_in_costliest_branches(model.document, &amounts)
    };
    assert_eq!(runs(5), [3u8, 0].map(BigUint::from));
    assert_eq!(runs(7), [1u8, 1].map(BigUint::from));
}
