//! Prints a module's lines by copying spans, where the options leave names, shapes and operands as they usually are.
//!
//! Names and metadata are copied from the source. A shape or a run of attributes is spelled once, by the rest of the
//! printer, and later copied from the output. Most spans are a few bytes, so they are gathered in a small buffer, a
//! whole block at a time, and only that buffer is appended to the output.

use super::{Printer, attributes};
use crate::ir::spelling::short_digits;
use crate::ir::{Attr, ComputationId, InstructionId, Slot};
use crate::schema::{Key, Opcode, Presence};
use crate::source::diagnostic::Result;
use crate::source::intern::Snippet;
use crate::source::vectors::{BLOCK, Kernel, Simd, with_widest};
use crate::source::{Span, chunk_at};
use crate::text::normalize::printed_metadata;
use crate::text::parser::literal::short_literal;

/// The buffer is emptied once it holds so many bytes, and has room for one more span of `LONGEST_GATHERED`.
const FULL: usize = 4096;
const LONGEST_GATHERED: usize = 512;
type Buffer = [u8; FULL + LONGEST_GATHERED];

/// What lasts from one computation to the next.
pub struct Copier {
    buffer: Buffer,
    /// By a hash of its key, the latest tail that was spelled.
    tails: [Tail; 1 << TAIL_BITS],
}

const TAIL_BITS: u32 = if cfg!(any(test, fuzzing)) { 3 } else { 9 };

/// What follows the operands, up to the metadata. In `), kind=kLoop, calls=%fused.3, sharding={replicated}`, the
/// callee's name stands between the two spans of the output.
#[derive(Clone, Copy, Default)]
struct Tail {
    key: u128,
    before_callee: Span,
    after_callee: Span,
}

impl Copier {
    pub fn new() -> Box<Self> {
        Box::new(Self { buffer: [0; _], tails: [Tail::default(); _] })
    }
}

/// The bytes that follow those of the output.
struct Gathered<'b> {
    buffer: &'b mut Buffer,
    length: usize,
}

impl Gathered<'_> {
    #[inline(always)]
    fn flush(&mut self, out: &mut Vec<u8>) {
        #[inline(never)]
        fn append(out: &mut Vec<u8>, bytes: &[u8]) {
            out.extend_from_slice(bytes);
        }
        append(out, &self.buffer[..std::mem::take(&mut self.length)]);
    }

    /// Adds the first `length` bytes of a block.
    #[inline(always)]
    fn start_of<const N: usize>(&mut self, out: &mut Vec<u8>, block: &[u8; N], length: usize) {
        if self.length >= FULL {
            self.flush(out);
        }
        self.buffer[self.length..][..N].copy_from_slice(block);
        self.length += length;
    }

    #[inline(always)]
    fn put<const N: usize>(&mut self, out: &mut Vec<u8>, bytes: &[u8; N]) {
        self.start_of(out, bytes, N);
    }

    #[inline(always)]
    fn snippet<const N: usize>(&mut self, out: &mut Vec<u8>, snippet: Snippet<'_>) {
        let length = snippet.length();
        match snippet.onwards().first_chunk::<N>() {
            Some(block) if length <= N => self.start_of(out, block, length),
            _ if length <= LONGEST_GATHERED && self.length < FULL => {
                self.buffer[self.length..][..length].copy_from_slice(snippet.bytes());
                self.length += length;
            }
            _ => {
                self.flush(out);
                out.extend_from_slice(snippet.bytes());
            }
        }
    }

    /// Adds a span of the output.
    #[inline(always)]
    fn repeat(&mut self, out: &mut Vec<u8>, span: Span) {
        let length = (span.end - span.start) as usize;
        match chunk_at::<{ 2 * BLOCK }>(out, span.start as usize) {
            Some(&block) if length <= block.len() => self.start_of(out, &block, length),
            _ => {
                self.flush(out);
                out.extend_from_within(span.range());
            }
        }
    }

    #[inline(always)]
    fn number(&mut self, out: &mut Vec<u8>, value: u32) {
        match short_digits(value.into()) {
            Some((digits, length)) => self.start_of(out, &digits, length),
            None => self.snippet::<BLOCK>(out, value.to_string().as_bytes().into()),
        }
    }
}

/// An instruction's attributes, sorted by how they are printed.
struct Parts {
    /// Stands for all that the tail depends on, but the callee. 0 if that is too much to hold.
    key: u128,
    callee: Option<ComputationId>,
    metadata: Option<u32>,
    config: Option<Attr>,
}

struct Lines<'p, 'm> {
    printer: &'p mut Printer<'m>,
    copier: &'p mut Copier,
    computation: ComputationId,
    /// Empty for the order of the text.
    order: &'m [InstructionId],
}

impl Kernel for Lines<'_, '_> {
    type Output = Result<()>;

    #[inline(always)]
    fn run(self, simd: impl Simd) -> Result<()> {
        let Self { printer, copier: Copier { buffer, tails }, computation, order } = self;
        let (module, mut gathered) = (printer.module, Gathered { buffer, length: 0 });
        let root = module.root(computation);
        for (position, written) in module.body(computation).enumerate() {
            let id = order.get(position).copied().unwrap_or(written);
            // Most lines are printed in the order in which they are written.
            module.prefetch_text(InstructionId(id.0 + 8), 4, printer.text);
            gathered.start_of(&mut printer.out, b"  ROOT  ", if id == root { "  ROOT ".len() } else { 2 });
            if module[id].opcode == Opcode::Unknown || printer.sugared(id).is_some() {
                gathered.flush(&mut printer.out);
                printer.instruction(id)?;
            } else {
                printer.copy_head(&mut gathered, id);
                let parts = printer.parts(id);
                printer.copy_tail(&mut gathered, tails, id, &parts)?;
                printer.copy_annotations(simd, &mut gathered, id, &parts)?;
            }
            gathered.put(&mut printer.out, b"\n");
        }
        gathered.flush(&mut printer.out);
        Ok(())
    }
}

impl<'m> Printer<'m> {
    /// Whether the lines of a module's computations may be copied.
    pub(super) fn can_copy_lines(&self) -> bool {
        let options = &self.options;
        let are_on = [
            options.print_ids,
            options.print_percent,
            options.print_result_shape,
            options.include_layout_in_shapes,
            options.print_operand_names,
            options.print_operand_index_annotations,
        ];
        let are_off = [
            options.canonicalize_instruction_names,
            options.compact_gte,
            options.compact_operands,
            options.print_operand_shape,
            options.print_subcomputation_bodies,
        ];
        options.indent_amount == 0 && !are_on.contains(&false) && !are_off.contains(&true)
    }

    /// Prints the lines of a computation in this order or, if it is empty, in that of the text.
    pub(super) fn copy_lines(
        &mut self,
        copier: &mut Copier,
        computation: ComputationId,
        order: &'m [InstructionId],
    ) -> Result<()> {
        with_widest(Lines { printer: self, copier, computation, order })
    }

    /// `%name = shape opcode(operands`
    #[inline(always)]
    fn copy_head(&mut self, gathered: &mut Gathered<'_>, id: InstructionId) {
        let (module, text, normal) = (self.module, self.text, self.normal);
        let instruction = &module[id];
        gathered.put(&mut self.out, b"%");
        gathered.snippet::<BLOCK>(&mut self.out, normal.instruction_snippet(module, text, id));
        gathered.put(&mut self.out, b" = ");
        match self.printed_shapes[instruction.shape.index()] {
            [_, span] if !span.is_empty() => gathered.repeat(&mut self.out, span),
            _ => {
                gathered.flush(&mut self.out);
                self.new_shape(instruction.shape, true);
            }
        }
        let out = &mut self.out;
        gathered.put(out, b" ");
        gathered.snippet::<BLOCK>(out, instruction.opcode.snippet());
        gathered.put(out, b"(");
        for (position, operand) in (0u32..).zip(module.operands(id)) {
            gathered.start_of(out, b", ", if position > 0 { 2 } else { 0 });
            if position >= 5 && position.is_multiple_of(5) {
                gathered.put(out, b"/*index=");
                gathered.number(out, position);
                gathered.put(out, b"*/");
            }
            gathered.put(out, b"%");
            gathered.snippet::<BLOCK>(out, normal.instruction_snippet(module, text, operand));
        }
    }

    /// The key has the opcode in its last byte, and before that up to four attributes, or a short constant.
    #[inline(always)]
    fn parts(&self, id: InstructionId) -> Parts {
        const PAYLOAD_BITS: u32 = 21;
        const _: () = assert!(Key::ALL.len() < 255);
        let (instruction, attrs) = (&self.module[id], self.module.attributes(id).attrs);
        let mut parts = Parts { key: 0, callee: None, metadata: None, config: None };
        let (mut count, mut fits) = (0, !attributes::looks_beyond_attributes(instruction.opcode));
        for &attr in attrs {
            let mut payload = attr.payload;
            match attr.key {
                Key::Metadata => parts.metadata = Some(payload),
                Key::BackendConfig => parts.config = Some(attr),
                Key::ConstantValue => {}
                key => {
                    if attr.slot == Slot::Computation {
                        fits &= parts.callee.replace(ComputationId(std::mem::take(&mut payload))).is_none();
                    }
                    fits &= payload >> PAYLOAD_BITS == 0
                        && !attributes::depends_on_instruction(key, || &self.module[instruction.shape]);
                    let kind = (key as u32 + 1) << 1 | u32::from(attr.slot == Slot::Stored);
                    parts.key = parts.key << (PAYLOAD_BITS + 9) | u128::from(kind << PAYLOAD_BITS | payload);
                    count += 1;
                }
            }
        }
        if instruction.opcode == Opcode::Constant {
            parts.key = self.constant_key(id).unwrap_or(0);
            fits &= count == 0 && parts.key != 0;
        }
        // The opcodes count from 1 here, so that no key is 0.
        parts.key = if fits && count <= 4 { parts.key << 8 | (instruction.opcode as u128 + 1) } else { 0 };
        parts
    }

    /// The shape and the bytes of a short literal.
    #[inline(never)]
    fn constant_key(&self, id: InstructionId) -> Option<u128> {
        let written = short_literal(self.text, self.module.attributes(id).get(Key::ConstantValue)?)?;
        let shape = self.module[id].shape.0;
        if shape >> 24 == 0 { Some(written << 24 | u128::from(shape)) } else { None }
    }

    #[inline(always)]
    fn copy_tail(
        &mut self,
        gathered: &mut Gathered<'_>,
        tails: &mut [Tail; 1 << TAIL_BITS],
        id: InstructionId,
        parts: &Parts,
    ) -> Result<()> {
        const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;
        let hash = (((parts.key >> 64) as u64).wrapping_mul(SPREAD) ^ parts.key as u64).wrapping_mul(SPREAD);
        let tail = &mut tails[(hash >> (64 - TAIL_BITS)) as usize];
        if tail.key != parts.key || parts.key == 0 {
            gathered.flush(&mut self.out);
            return self.new_tail(tail, id, parts);
        }
        gathered.repeat(&mut self.out, tail.before_callee);
        if let Some(callee) = parts.callee {
            let name = self.normal.computation_name(self.module, self.text, callee);
            gathered.snippet::<BLOCK>(&mut self.out, Snippet::within(self.text, name));
            gathered.repeat(&mut self.out, tail.after_callee);
        }
        Ok(())
    }

    #[inline(never)]
    fn new_tail(&mut self, tail: &mut Tail, id: InstructionId, parts: &Parts) -> Result<()> {
        let start = self.out.len();
        self.latest_callee = 0..0;
        self.tail(id)?;
        let end = self.out.len();
        let name = if parts.callee.is_some() { self.latest_callee.clone() } else { end..end };
        // Some attributes name a computation and are not printed.
        if parts.key != 0 && name.start > start && u32::try_from(end).is_ok() {
            let (before_callee, after_callee) = (Span::new(start, name.start), Span::new(name.end, end));
            *tail = Tail { key: parts.key, before_callee, after_callee };
        }
        Ok(())
    }

    /// The metadata and `backend_config`.
    #[inline(always)]
    fn copy_annotations(
        &mut self,
        simd: impl Simd,
        gathered: &mut Gathered<'_>,
        id: InstructionId,
        parts: &Parts,
    ) -> Result<()> {
        if let Some(start) = parts.metadata.filter(|_| self.options.print_metadata) {
            let usual = match self.normal.frames.scanned(id, start) {
                Some(usual) => Some(usual),
                None => printed_metadata(simd, self.text, start),
            };
            let out = &mut self.out;
            if let Some(usual) = usual {
                gathered.put(out, b", metadata=");
                gathered.snippet::<{ 4 * BLOCK }>(out, Snippet::new(self.text, usual.fields));
                if let frame @ 1.. = self.normal.frames.new_id(usual.stack_frame_id) {
                    gathered.put(out, b" stack_frame_id=");
                    gathered.number(out, frame as u32);
                }
                gathered.put(out, b"}");
            } else {
                gathered.flush(out);
                self.metadata(start);
            }
        }
        let Some(config) = parts.config else { return Ok(()) };
        match self.printed_values.get(config.payload as usize) {
            Some(&span) if config.slot == Slot::Stored && !span.is_empty() => {
                gathered.put(&mut self.out, b", backend_config=");
                gathered.repeat(&mut self.out, span);
                Ok(())
            }
            _ => {
                gathered.flush(&mut self.out);
                self.row(self.module.attributes(id), (Key::BackendConfig, Presence::Unless("\"\"")))
            }
        }
    }
}
