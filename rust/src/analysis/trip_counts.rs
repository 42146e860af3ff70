//! How many times a loop runs: from the user, from XLA's annotation, or from its counter.

use super::Model;
use super::backends::{self, Target};
use super::certainty::Certainty;
use crate::ir::literal::{Literal, bits_of};
use crate::ir::{ComputationId, InstructionId, Module};
use crate::schema::{Key, Kind, Opcode, Traits};
use crate::text::document::Document;
use crate::text::parser::literal::literal_of;

/// A counter is a few steps from its loop. The bound keeps many loops over one long chain linear.
const MAX_STEPS: u32 = 2000;

/// Where a count comes from, the surest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    NoLoop,
    Annotated,
    Inferred,
    /// By the user.
    Given,
    /// A counter ends the loop, unless something else does first.
    Bounded,
    Unknown,
}

impl Basis {
    pub fn name(self) -> &'static str {
        ["no loop", "annotated", "inferred", "given", "bounded", "unknown"][self as usize]
    }

    /// That of a count of runs. A loop of unknown length counts as one trip, and is taken to make at least one.
    pub fn certainty(self) -> Certainty {
        match self {
            Self::NoLoop | Self::Annotated | Self::Inferred | Self::Given => Certainty::EXACT,
            Self::Bounded => Certainty::AT_MOST,
            Self::Unknown => Certainty::AT_LEAST,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TripCount {
    pub trips: Option<u128>,
    pub basis: Basis,
}

pub fn trip_count(model: Model<'_>, the_loop: InstructionId) -> TripCount {
    let stated = |trips: u64, basis| TripCount { trips: Some(trips.into()), basis };
    if let Some(&trips) = model.assumptions().trips.get(&the_loop.0) {
        return stated(trips, Basis::Given);
    }
    if let Some(trips) = annotated(model.document, the_loop) {
        return stated(trips, Basis::Annotated);
    }
    Proof { document: model.document, module: model.module, the_loop, steps: 0, lowest: 0, highest: 0 }
        .trips()
}

fn annotated(document: &Document, the_loop: InstructionId) -> Option<u64> {
    let config = backends::config(document, the_loop)?;
    // As JSON, a proto leaves out a zero.
    config.get("known_trip_count")?.as_object()?.get("n").map_or(Some(0), backends::natural)
}

/// A leaf of an instruction's result, reached through `calls`.
#[derive(Clone)]
struct Leaf {
    id: InstructionId,
    /// The tuple indices that lead to the leaf, the outermost last.
    path: Vec<i64>,
    calls: Vec<InstructionId>,
}

impl Leaf {
    fn new(id: InstructionId, path: &[i64]) -> Self {
        Self { id, path: path.to_vec(), calls: Vec::new() }
    }
}

/// An integer as some other value, or none, plus a constant.
struct Affine {
    base: Option<Leaf>,
    offset: i128,
}

/// Proves that a loop compares `start + i * step` with a constant, and solves for i.
///
/// `None` means undecided. That includes loops whose tuples do not fit together, which the parser accepts.
struct Proof<'d> {
    document: &'d Document,
    module: &'d Module,
    the_loop: InstructionId,
    steps: u32,
    /// The range that every integer type on the way can hold.
    lowest: i128,
    highest: i128,
}

impl Proof<'_> {
    fn callee(&self, caller: InstructionId, key: Key) -> Option<ComputationId> {
        self.module.attributes(caller).computation(key)
    }

    fn operand(&self, leaf: &Leaf, position: usize) -> Option<Leaf> {
        Some(Leaf { id: self.module.operands(leaf.id).nth(position)?, ..leaf.clone() })
    }

    fn is_state(&self, leaf: &Leaf, computation: ComputationId, path: &[i64]) -> bool {
        self.module.parameters(computation).next() == Some(leaf.id) && leaf.path == path
    }

    /// The loop ends when the first of the tests that its condition joins with `and` fails. So
    /// `i < 512 and not done`, like `not (i >= 512 or done)`, makes at most 512 trips.
    fn trips(&mut self) -> TripCount {
        let condition = self.callee(self.the_loop, Key::Condition);
        // Each test, with the value that it must have for the loop to go on.
        let mut pending = vec![(condition.map(|callee| Leaf::new(self.module.root(callee), &[])), true)];
        let (mut counts, mut is_exact) = (Vec::new(), true);
        while let Some((test, goes_on)) = pending.pop() {
            let Some(test) = test.and_then(|test| self.origin(test)) else {
                is_exact = false;
                continue;
            };
            let element = self.module.shape(test.id).array().map(|array| array.element.kind());
            match (self.module[test.id].opcode, goes_on) {
                _ if test.path.is_empty() && element != Some(Kind::Pred) => is_exact = false,
                (Opcode::Not, _) => pending.push((self.operand(&test, 0), !goes_on)),
                (Opcode::And, true) | (Opcode::Or, false) => {
                    pending.extend([0, 1].map(|position| (self.operand(&test, position), goes_on)));
                }
                // `select(p, a, false)` is `p and a`.
                (Opcode::Select, _) => {
                    match [2, 1].into_iter().find(|&side| self.is_flag(&test, side, !goes_on)) {
                        Some(side) => pending.extend([
                            (self.operand(&test, 0), side == 2),
                            (self.operand(&test, 3 - side), goes_on),
                        ]),
                        None => is_exact = false,
                    }
                }
                _ => match self.trips_until(&test, !goes_on) {
                    Some(trips) => counts.push(trips),
                    None => is_exact = false,
                },
            }
        }
        let trips = counts.into_iter().min();
        let basis = match trips {
            None => Basis::Unknown,
            Some(1..) if !is_exact => Basis::Bounded,
            Some(_) => Basis::Inferred,
        };
        TripCount { trips, basis }
    }

    /// Whether an operand is this constant.
    fn is_flag(&mut self, user: &Leaf, position: usize, flag: bool) -> bool {
        let operand = self.operand(user, position).and_then(|operand| self.origin(operand));
        operand.and_then(|operand| self.constant(&operand)) == Some(flag.into())
    }

    /// How many trips there are before one test first has the value `ends`.
    fn trips_until(&mut self, test: &Leaf, ends: bool) -> Option<u128> {
        if self.module[test.id].opcode != Opcode::Compare {
            return ((self.constant(test)? != 0) == ends).then_some(0);
        }
        (self.lowest, self.highest) = (i64::MIN.into(), u64::MAX.into());
        let (left, left_step) = self.progression(self.operand(test, 0)?)?;
        let (right, right_step) = self.progression(self.operand(test, 1)?)?;
        let attrs = self.module.attributes(test.id);
        if attrs.word(Key::ComparisonType) == Some("UNSIGNED") {
            self.lowest = self.lowest.max(0);
        }
        let trips = first_outcome(attrs.word(Key::Direction)?, ends, left - right, left_step - right_step)?;
        let last = |first: i128, step: i128| first.checked_add(trips.checked_mul(step)?);
        let extremes = [left, right, last(left, left_step)?, last(right, right_step)?];
        extremes.iter().all(|value| (self.lowest..=self.highest).contains(value)).then_some(trips as u128)
    }

    /// A value in the condition as its first value and its step.
    fn progression(&mut self, value: Leaf) -> Option<(i128, i128)> {
        let Affine { base, offset } = self.affine(value)?;
        let Some(state) = base else { return Some((offset, 0)) };
        let (body, condition) =
            (self.callee(self.the_loop, Key::Body)?, self.callee(self.the_loop, Key::Condition)?);
        let following = self.affine(Leaf::new(self.module.root(body), &state.path))?;
        if !self.is_state(&state, condition, &state.path)
            || !self.is_state(&following.base?, body, &state.path)
        {
            return None;
        }
        let first = self.initial(Leaf::new(self.module.operands(self.the_loop).next()?, &state.path))?;
        Some((first + offset, following.offset))
    }

    /// A constant from before the loop, perhaps handed down by a sole caller or an outer loop.
    fn initial(&mut self, mut value: Leaf) -> Option<i128> {
        let (module, mut total) = (self.module, 0);
        loop {
            let Affine { base, offset } = self.affine(value)?;
            total += offset;
            let Some(base) = base else { return Some(total) };
            let mut position = module.attributes(base.id).int(Key::ParameterNumber)? as usize;
            let computation = module.parent(base.id);
            let &[caller] = self.document.callers(computation) else { return None };
            if module[caller].opcode == Opcode::While {
                let body = self.callee(caller, Key::Body)?;
                let kept = self.origin(Leaf::new(module.root(body), &base.path))?;
                self.is_state(&kept, body, &base.path).then_some(())?;
            } else if module[caller].opcode == Opcode::Conditional {
                let mut branches =
                    module.callees(caller).enumerate().filter(|branch| branch.1 == computation);
                position = 1 + branches.next()?.0;
                branches.next().is_none().then_some(())?;
            } else if module[caller].opcode != Opcode::Call {
                return None;
            }
            value = Leaf::new(module.operands(caller).nth(position)?, &base.path);
        }
    }

    fn affine(&mut self, mut value: Leaf) -> Option<Affine> {
        let mut offset = 0;
        loop {
            value = self.origin(value)?;
            if value.path.is_empty() {
                self.narrow_to(value.id)?;
            }
            let opcode = self.module[value.id].opcode;
            if opcode == Opcode::Constant {
                return Some(Affine { base: None, offset: offset + self.constant(&value)? });
            } else if opcode == Opcode::Convert {
                value = self.operand(&value, 0)?;
            } else if opcode == Opcode::Add || opcode == Opcode::Subtract {
                let (left, right) = (self.operand(&value, 0)?, self.operand(&value, 1)?);
                let second = self.origin(right.clone())?;
                if let Some(number) = self.constant(&second) {
                    offset += if opcode == Opcode::Add { number } else { -number };
                    value = left;
                } else {
                    let first = self.origin(left)?;
                    offset += self.constant(&first).filter(|_| opcode == Opcode::Add)?;
                    value = right;
                }
            } else {
                return Some(Affine { base: Some(value), offset });
            }
        }
    }

    fn narrow_to(&mut self, id: InstructionId) -> Option<()> {
        let element = self.module.shape(id).array().filter(|array| array.element.is_integer())?.element;
        let is_signed = element.kind() == Kind::Signed;
        let size = 1i128 << (element.bits() - u32::from(is_signed));
        self.lowest = self.lowest.max(if is_signed { -size } else { 0 });
        self.highest = self.highest.min(size - 1);
        Some(())
    }

    /// The value of a constant that is one integer or one flag.
    fn constant(&self, leaf: &Leaf) -> Option<i128> {
        let outermost_first: Vec<_> = leaf.path.iter().rev().copied().collect();
        let array = self.module.shape(leaf.id).subshape(&outermost_first)?.array()?;
        if self.module[leaf.id].opcode != Opcode::Constant || array.element_count() != Some(1) {
            return None;
        }
        let whole = literal_of(self.module, self.document.text(), leaf.id)?;
        let mut literal = &whole;
        for &index in &outermost_first {
            let Literal::Tuple(elements) = literal else { return None };
            literal = elements.get(index as usize)?;
        }
        let Literal::Array { data, .. } = literal else { return None };
        let unused_bits = 64usize.checked_sub(8 * data.len()).filter(|&bits| bits < 64)?;
        match array.element.kind() {
            Kind::Signed => Some(((bits_of(data) << unused_bits) as i64 >> unused_bits).into()),
            Kind::Unsigned | Kind::Pred => Some(bits_of(data).into()),
            Kind::Float(_) | Kind::Complex(_) | Kind::Other => None,
        }
    }

    /// Follows a value back through everything that only passes it on.
    fn origin(&mut self, mut leaf: Leaf) -> Option<Leaf> {
        let module = self.module;
        loop {
            self.steps += 1;
            if self.steps > MAX_STEPS {
                return None;
            }
            let (opcode, attrs) = (module[leaf.id].opcode, module.attributes(leaf.id));
            let mut operands = module.operands(leaf.id);
            leaf.id = if opcode == Opcode::GetTupleElement {
                leaf.path.push(attrs.int(Key::Index)?);
                operands.next()?
            } else if opcode == Opcode::Tuple && !leaf.path.is_empty() {
                operands.nth(usize::try_from(leaf.path.pop()?).ok()?)?
            } else if opcode == Opcode::Call || opcode == Opcode::Fusion {
                leaf.calls.push(leaf.id);
                module.root(attrs.callees().next()?)
            } else if opcode == Opcode::Parameter && !leaf.calls.is_empty() {
                module.operands(leaf.calls.pop()?).nth(attrs.int(Key::ParameterNumber)? as usize)?
            } else if self.passes_on(leaf.id) {
                operands.next()?
            } else {
                return Some(leaf);
            };
        }
    }

    fn passes_on(&self, id: InstructionId) -> bool {
        let element = |id| self.module.shape(id).array().map(|array| array.element);
        let keeps_type =
            || self.module.operands(id).next().is_some_and(|operand| element(operand) == element(id));
        self.module[id].opcode.has(Traits::KEEPS_VALUES) && keeps_type()
            || backends::target(self.document, id) == Some(Target::Annotation)
    }
}

/// The first i at which `gap + i * step <direction> 0` is `wanted`.
fn first_outcome(direction: &str, wanted: bool, gap: i128, step: i128) -> Option<i128> {
    let holds: fn(&i128, &i128) -> bool = match direction {
        "LT" => i128::lt,
        "LE" => i128::le,
        "GT" => i128::gt,
        "GE" => i128::ge,
        "EQ" => i128::eq,
        "NE" => i128::ne,
        _ => return None,
    };
    if holds(&gap, &0) == wanted {
        return Some(0);
    }
    // The answer can change only where the gap reaches or passes zero.
    let crossing = (-gap).checked_div(step)?.max(0);
    [crossing, crossing + 1].into_iter().find(|i| holds(&(gap + i * step), &0) == wanted)
}
