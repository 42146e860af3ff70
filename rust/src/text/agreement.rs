//! Holds the parser's shortcuts against the parser without them, for the tests and the fuzzers.

use super::normalize::Normal;
use super::parser::{
    Options, Parsed, Workers, lexed_metadata_at, metadata_at, parse, parse_after, parse_in_chunks,
    parse_past_errors,
};
use super::printer::{self, Printer};
use crate::ir::{Attributes, Module, Slot};
use crate::schema::Key;
use crate::source::diagnostic::{Code, Result};

/// Runs tasks on the calling thread, the last first, since no order may matter.
pub struct OneByOne;

impl Workers for OneByOne {
    fn run(&self, count: usize, task: &(dyn Fn(usize) + Sync)) {
        (0..count).rev().for_each(task);
    }
}

/// Panics unless the text gives the same module or error with replay, in chunks, and with neither. Gives the module.
pub fn check_agreement(text: &[u8], chunks: usize) -> Option<Parsed> {
    let options = Options::default();
    let (plain, replayed) = (parse(text, options.plain()), parse(text, options));
    let joined = parse_in_chunks(text, Options { chunks, ..options }, &OneByOne);
    match (&replayed, &plain) {
        // The limit on devices is spent only on the shardings that are not looked up.
        (_, Err(error)) if error.code() == Code::Limit && error.message().contains("listed one by one") => {
            return None;
        }
        (Ok(replayed), Ok(plain)) => {
            assert_same_module(text, replayed, plain);
            joined.inspect(|joined| assert_same_module(text, joined, plain));
        }
        _ => {
            assert_eq!(replayed.as_ref().err(), plain.as_ref().err());
            assert!(joined.is_none(), "chunks were joined in spite of {:?}", plain.err());
            assert_eq!(parse_past_errors(text, options).1, parse_past_errors(text, options.plain()).1);
        }
    }
    replayed.ok()
}

/// Panics unless a text gives the same module after an earlier one as it does alone. Gives the module.
pub fn check_carrying(earlier: &[u8], text: &[u8]) -> Option<Parsed> {
    let options = Options::default();
    let first = parse(earlier, options).ok().filter(|parsed| parsed.unknown.is_empty())?;
    let carried = parse_after(text, options, earlier, &first.module)?;
    assert_same_module(text, &carried, &parse(text, options).expect("what was carried over parses"));
    Some(carried)
}

/// Panics unless a module that was built from a proto is what its text parses to.
pub fn assert_built_as_parsed(built: &Parsed, text: &[u8]) {
    let mut parsed = parse(text, Options::default()).expect("the text of a proto parses");
    (parsed.module.is_from_proto, parsed.module.held) = (true, built.module.held.clone());
    assert_same_module(text, built, &parsed);
}

/// Equal in all but the ids of shapes and values, and where in their arenas runs lie.
pub fn assert_same_module(text: &[u8], one: &Parsed, other: &Parsed) {
    assert_eq!(one.unknown, other.unknown);
    let (one, other) = (&one.module, &other.module);
    let whole = |module: &Module| {
        let name = module.spelling(module.name, text).to_vec();
        (
            name,
            module.text,
            module.entry,
            module.instructions.len(),
            module.computations.len(),
            keys(module.header()),
        )
    };
    assert_eq!((whole(one), &one.stack_frames), (whole(other), &other.stack_frames));
    for id in one.computation_ids() {
        let parts = |module: &Module| {
            let computation = &module[id];
            let texts = [computation.execution_thread, computation.backend_config]
                .map(|each| each.decode(text).to_vec());
            let places =
                (computation.instructions, computation.root, module.parameters(id).collect::<Vec<_>>());
            (
                module.spelling(computation.name, text).to_vec(),
                computation.kind,
                computation.text,
                texts,
                places,
            )
        };
        assert_eq!(parts(one), parts(other));
    }
    for id in one.instruction_ids() {
        let parts = |module: &Module| {
            let needs: Vec<_> = module.operands(id).chain(module.control_predecessors(id)).collect();
            let (name, callees) =
                (module.spelling(module[id].name, text).to_vec(), module.callees(id).collect::<Vec<_>>());
            (name, module[id].text, module[id].opcode, needs, callees, keys(module.attributes(id)))
        };
        assert_eq!((parts(one), one.shape(id)), (parts(other), other.shape(id)));
    }
    for attr in one.instruction_ids().filter_map(|id| one.attributes(id).get(Key::Metadata)) {
        assert_eq!(metadata_at(text, attr.payload), lexed_metadata_at(text, attr.payload));
    }
    assert_eq!(printed(one, text), printed(other, text));
}

/// Each key with its payload, unless that is the id of a value. Printing compares the values.
fn keys(attributes: Attributes<'_>) -> Vec<(&'static str, Option<u32>)> {
    attributes
        .attrs
        .iter()
        .map(|attr| (attr.key.name(), (attr.slot != Slot::Stored).then_some(attr.payload)))
        .collect()
}

/// Panics unless copying lines gives what spelling them does.
fn printed(module: &Module, text: &[u8]) -> Result<Vec<u8>> {
    let (options, normal) =
        (printer::Options { print_large_constants: true, ..Default::default() }, Normal::new(module, text));
    let printer = || Printer::new(module, text, &normal, options);
    let copied = printer().print_module();
    assert_eq!(copied, printer().spell_module());
    copied
}
