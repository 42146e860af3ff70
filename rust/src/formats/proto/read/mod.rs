//! A proto to a module and its text. Names are made legal and strings escaped, so none can stand for syntax.
//!
//! The reader writes the text and notes where it puts each part. The module is built from those notes, not parsed.

mod attributes;
mod computation;
mod header;
mod order;
mod provenance;
mod shape;
pub mod sharding;
mod skeleton;
mod values;

use std::borrow::Cow;
use std::ops::Range;

use hashbrown::HashMap;
use prost::Message;
use prost::bytes::Bytes;

use super::messages::{self, tags};
use crate::formats::wire::{self, Damage};
use crate::ir::Module;
use crate::ir::spelling::Put;
use crate::source::Source;
use crate::source::diagnostic::{Code, Diagnostic, Result, fault, shown};
use crate::source::intern::{ByteTable, Snippet};
use crate::source::limits::{MAX_INPUT_BYTES, MAX_PROTO_GROWTH};
use crate::text::lexer::Cursor;
use crate::text::parser::build::{Plan, build};
use crate::text::parser::{self, Parsed};

type Out = Vec<u8>;

pub struct Loaded {
    pub source: Source,
    pub parsed: Parsed,
    /// Where each instruction, in the order of the text, stood in the proto.
    pub places: Vec<ProtoPosition>,
    pub parameter_names: Vec<Vec<u8>>,
    pub beyond_text: messages::BeyondText,
    /// A `BufferAssignmentProto`, or nothing.
    pub assignment: Bytes,
}

#[derive(Clone, Copy)]
pub struct ProtoPosition {
    /// Within its computation.
    pub id: u32,
    pub unique_id: i64,
    pub position: u32,
}

/// Reads an `HloProto`, a bare `HloModuleProto`, or the module of a snapshot.
pub fn load(data: &[u8], options: parser::Options) -> Result<Loaded> {
    if data.len() > MAX_INPUT_BYTES {
        return Err(fault!(Limit, "the proto has {} bytes; the limit is {MAX_INPUT_BYTES}", data.len()));
    }
    let (module, assignment) =
        open(data).map_err(|cause| Diagnostic::new(Code::Proto, explain(data, &cause)))?;
    let limit = data.len().saturating_mul(MAX_PROTO_GROWTH).clamp(1 << 24, MAX_INPUT_BYTES);
    let parameter_names = module.parameter_names.iter().map(|name| name.to_vec()).collect();
    let beyond_text = decode(&module.rest)?;
    let Reader { out, places, plan, .. } = Reader::spell(module, limit, false)?;
    match build(&out, &plan, options).or_else(|_| parser::parse(&out, options)) {
        Ok(mut parsed) => {
            parsed.module.is_from_proto = true;
            hold_by_id(&mut parsed.module, &places);
            Ok(Loaded { source: Source::new(out), parsed, places, parameter_names, beyond_text, assignment })
        }
        Err(error) => Err(fault!(Proto, "in {}: {}", subject(&out, error.offset()), error.message())),
    }
}

fn hold_by_id(module: &mut Module, places: &[ProtoPosition]) {
    let mut held: Vec<_> = module.instruction_ids().collect();
    for computation in &module.computations {
        held[computation.instructions.range()]
            .sort_unstable_by_key(|id| places.get(id.index()).map(|place| place.id));
    }
    module.held = if held.is_sorted() { Vec::new() } else { held };
}

fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    M::decode(bytes).map_err(|error| Diagnostic::new(Code::Proto, shown(error.to_string().as_bytes())))
}

impl From<Damage> for Diagnostic {
    fn from(damage: Damage) -> Self {
        Self::new(Code::Proto, damage.cause.to_owned())
    }
}

/// A module whose large parts stay where they lie.
struct Opened<'p> {
    bytes: &'p [u8],
    computations: Vec<&'p [u8]>,
    payloads: Vec<&'p [u8]>,
    /// The shapes of the program's parameters and then that of its result, or none if it has no program shape.
    program: Vec<&'p [u8]>,
    parameter_names: Vec<&'p [u8]>,
    /// The other fields, as they were written and decoded.
    rest: Vec<u8>,
    top: messages::Module,
}

impl<'p> Opened<'p> {
    fn new(bytes: &'p [u8]) -> Result<Self> {
        use tags::{Module as tag, ProgramShape};
        let mut rest = Vec::new();
        let [computations, payloads, programs] =
            wire::lists(bytes, [tag::computations, tag::payloads, tag::host_program_shape], &mut rest)?;
        let (mut program, mut parameter_names) = (Vec::new(), Vec::new());
        if let Some(written) = programs.last() {
            let numbers = [ProgramShape::parameters, ProgramShape::result, ProgramShape::parameter_names];
            let mut others = Vec::new();
            let results;
            [program, results, parameter_names] = wire::lists(written, numbers, &mut others)?;
            decode::<messages::ProgramShape>(&others)?;
            program.push(results.last().copied().unwrap_or_default());
        }
        Ok(Self { bytes, computations, payloads, program, parameter_names, top: decode(&rest)?, rest })
    }
}

/// The module, and the buffer assignment beside it.
fn open(data: &[u8]) -> Result<(Opened<'_>, Bytes)> {
    /// The fields of an `HloProto`.
    const MODULE: u64 = 1;
    const ASSIGNMENT: u64 = 3;
    let (mut module, mut assignment) = (data, &b""[..]);
    // An unoptimised snapshot starts with the length of its message, and its arguments follow that.
    let mut rest = data;
    if let Ok(length) = wire::varint(&mut rest)
        && data[0] > 0x7f
        && length <= rest.len() as u64
    {
        module = &rest[..length as usize];
    }
    // A module starts with its name. An `HloProto` starts with a module, and a snapshot with either.
    for _ in 0..2 {
        let [first, beside] = wire::last_of(module, [MODULE, ASSIGNMENT])?;
        if first.first().is_some_and(|tag| b"\x0a\x12".contains(tag)) {
            (module, assignment) = (first, beside);
        }
    }
    let module = Opened::new(module)?;
    if module.computations.is_empty() || module.program.is_empty() {
        return Err(fault!(Proto, "it has no computations or no program shape"));
    }
    Ok((module, Bytes::copy_from_slice(assignment)))
}

fn explain(data: &[u8], cause: &Diagnostic) -> String {
    match data.trim_ascii_start() {
        [] => "expects an HloProto or HloModuleProto, but the input is empty".into(),
        text if text.starts_with(b"HloModule") => {
            "expects a binary proto, but sees HLO text; use parse".into()
        }
        _ => format!("not an HloProto or HloModuleProto, or one that is damaged or cut short ({cause})"),
    }
}

/// What the line at this offset of the spelled text defines.
fn subject(text: &[u8], offset: usize) -> String {
    let line = &text[memchr::memrchr(b'\n', &text[..offset.min(text.len())]).map_or(0, |at| at + 1)..];
    let name = line.split(|&byte| byte == b' ').take(4).find_map(|word| word.strip_prefix(b"%"));
    match name {
        Some(name) if line.starts_with(b"  ") => format!("instruction {}", shown(name)),
        Some(name) => format!("computation {}", shown(name)),
        None => "the module".into(),
    }
}

/// As XLA makes a name legal: `_` for each byte that cannot stand in one.
#[inline(always)]
fn legal<'p>(name: impl Into<Snippet<'p>>) -> Cow<'p, [u8]> {
    let name = name.into();
    let word = Cursor::new(name.onwards(), 0).word_at(0);
    if (1..=word.end as usize).contains(&name.length()) {
        name.bytes().into()
    } else {
        made_legal(name.bytes()).into()
    }
}

#[cold]
fn made_legal(name: &[u8]) -> Vec<u8> {
    let is_word = |bytes: &[u8]| Cursor::new(bytes, 0).word_at(0).range().len() == bytes.len();
    let first = name.first().copied().filter(|&byte| is_word(&[byte])).unwrap_or(b'_');
    let rest = name.iter().skip(1).map(|&byte| if is_word(&[b'_', byte]) { byte } else { b'_' });
    std::iter::once(first).chain(rest).collect()
}

/// A key or a word, which would mean something else if it were made legal.
fn checked_word(word: &[u8]) -> Result<&[u8]> {
    if legal(word) == word {
        Ok(word)
    } else {
        Err(fault!(Proto, "\"{}\" must be a word of letters, digits, '_', '.' and '-'", shown(word)))
    }
}

#[inline(always)]
fn keyed(out: &mut Out, key: crate::schema::Key) -> &mut Out {
    out.put(", ").put(key.name()).put("=")
}

#[derive(Default)]
struct Reader<'p> {
    out: Out,
    /// The most bytes that `out` may hold.
    limit: usize,
    plan: Plan,
    strings: values::Strings,
    places: Vec<ProtoPosition>,
    /// The whole module.
    proto: &'p [u8],
    payloads: Vec<&'p [u8]>,
    shapes: shape::Shapes<'p>,
    /// Where `out` first has each numbered part of the plan.
    parts: Vec<Range<usize>>,
    /// The numbers of those runs of attributes that depend on shapes too, by all that they depend on.
    argument_numbers: HashMap<Vec<u8>, u32>,
    /// Room for one key of those.
    key: Vec<u8>,
    config_numbers: ByteTable<'p>,
}

impl<'p> Reader<'p> {
    fn spell(module: Opened<'p>, limit: usize, is_nested: bool) -> Result<Self> {
        let Opened { bytes, computations, payloads, program, mut top, .. } = module;
        let mut reader = Self { limit, proto: bytes, payloads, ..Self::default() };
        // Text is seldom longer than this.
        let _ = reader.out.try_reserve(limit.min(bytes.len() / 4 * 5));
        reader
            .header(&mut top, &program, is_nested)
            .map_err(|cause| cause.within(format_args!("in the module")))?;
        reader.computations(&computations, top)?;
        reader.out.shrink_to_fit();
        Ok(reader)
    }

    fn check_room(&self, more: usize) -> Result<()> {
        if self.out.len().saturating_add(more) <= self.limit {
            Ok(())
        } else {
            Err(fault!(
                Limit,
                "the module's text would pass the limit of {} bytes for this proto",
                self.limit
            ))
        }
    }
}
