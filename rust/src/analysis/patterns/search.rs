//! Finds the instructions at which a pattern matches.
//!
//! What a part of the pattern makes of a place is worked out once, so the time is that of the module's size
//! times the pattern's. Only calls and tuples can multiply the places, and a budget of steps bounds those.

use std::borrow::Cow;

use hashbrown::HashMap;

use super::producers::{Place, Producers, Stack, Step};
use super::syntax::{Choice, Filter, Node, OpcodeName, Pattern, ShapePattern};
use super::terms::{self, Terms, fit_value};
use super::wildcards::{Entry, fit_list, fit_text};
use crate::analysis::Model;
use crate::analysis::backends::{self, Target};
use crate::analysis::operations::is_product;
use crate::analysis::products::factors_of;
use crate::analysis::wrappers::{result_shape, without_start};
use crate::ir::spelling::write_layout;
use crate::ir::{Attr, ComputationId, ComputationKind, InstructionId, Layout, Shape};
use crate::schema::{Key, Opcode, Traits};
use crate::source::diagnostic::{Diagnostic, Result, fault};
use crate::source::limits::{MIN_PATTERN_STEPS, PATTERN_STEPS_PER_ITEM};

/// How many frames of a stack a `source=` filter looks at.
const MAX_FRAMES: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    /// An instruction is the operation that it stands for, and an operand is what makes its value.
    Logical,
    /// Opcodes, shapes and operands are those of the text.
    Exact,
}

/// In the order of the text.
pub fn find(model: Model<'_>, pattern: &Pattern, reading: Reading) -> Result<Vec<InstructionId>> {
    let module = model.module;
    let items = (module.instructions.len() + module.operands.len()).saturating_mul(pattern.nodes.len());
    let mut search = Search {
        model,
        pattern,
        reading,
        producers: Producers::new(model),
        operands: HashMap::new(),
        filtered: HashMap::new(),
        needs_caller: None,
        steps_left: items.saturating_mul(PATTERN_STEPS_PER_ITEM).max(MIN_PATTERN_STEPS),
        failure: None,
    };
    let mut found = Vec::new();
    for id in module.instruction_ids().filter(|&id| !module.is_missing(id)) {
        if pattern.root.iter().any(|&node| search.matches_from_some_caller(node, id)) {
            found.push(search.written(id));
        }
        if let Some(failure) = search.failure.take() {
            return Err(failure);
        }
    }
    found.sort_by_key(|&id| (module[id].text.start, id));
    found.dedup();
    Ok(found)
}

/// Which of an instruction's operands and results a node is held against.
#[derive(Clone, Copy, PartialEq)]
enum Form<'d> {
    Written,
    /// Of a start, the result proper.
    Operation,
    Product,
    /// A collective that is written as something else, with its result.
    Disguised(&'d Shape),
}

struct Search<'d, 'p> {
    model: Model<'d>,
    pattern: &'p Pattern,
    reading: Reading,
    producers: Producers<'d>,
    /// By node and place, whether it matches there or further back, and `needs_caller` after that.
    operands: HashMap<(usize, Place), (bool, Option<ComputationId>)>,
    filtered: HashMap<(usize, InstructionId), bool>,
    /// A computation with several callers, at whose parameters the current attempt has had to stop.
    needs_caller: Option<ComputationId>,
    steps_left: usize,
    /// Once this is set, nothing matches any more.
    failure: Option<Diagnostic>,
}

impl<'d> Search<'d, '_> {
    fn checked<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|failure| self.failure = Some(failure)).ok()
    }

    fn spend(&mut self, steps: usize) -> bool {
        self.steps_left = self.steps_left.saturating_sub(steps);
        if self.steps_left == 0 && self.failure.is_none() {
            let advice = "an exact match does not follow them";
            self.failure =
                Some(fault!(Limit, "the module's calls and tuples have too many paths to search; {advice}"));
        }
        self.failure.is_none()
    }

    /// Async sugar has no line for the instruction inside it, and so its start stands for that.
    fn written(&self, id: InstructionId) -> InstructionId {
        let (module, parent) = (self.model.module, self.model.module.parent(id));
        if module[parent].kind != ComputationKind::AsyncSugar {
            return id;
        }
        self.model.document.callers(parent).first().copied().unwrap_or(id)
    }

    /// All operands must come from one call. So where an attempt stops at a parameter, it is made again for each caller.
    fn matches_from_some_caller(&mut self, node: usize, id: InstructionId) -> bool {
        let Some(form) = self.form(node, id) else { return false };
        // Each is a chain of calls, innermost first.
        let mut pending = vec![Vec::new()];
        while let Some(chain) = pending.pop() {
            if !self.spend(1 + chain.len()) {
                break;
            }
            let calls =
                chain.iter().rev().fold(Stack::default(), |under, &call| self.producers.push(under, call));
            self.needs_caller = None;
            if self.matches_as(node, Place { id, index: Stack::default(), calls }, form) {
                return true;
            }
            let callers = self.needs_caller.map_or(&[][..], |callee| self.model.document.callers(callee));
            pending.extend(callers.iter().map(|caller| [&chain[..], &[caller.0]].concat()));
        }
        false
    }

    /// `None` if the opcode does not fit.
    #[inline]
    fn form(&mut self, node: usize, id: InstructionId) -> Option<Form<'d>> {
        let Some(wanted) = &self.pattern.nodes[node].opcode else { return Some(Form::Written) };
        let opcode = self.model.module[id].opcode;
        // This settles nearly every instruction, at the cost of a few comparisons.
        if opcode != wanted.known && !may_stand_for(opcode, wanted.known) {
            return None;
        }
        match self.reading {
            Reading::Logical => {
                let form = self.logical_form(wanted, id);
                self.checked(form)?
            }
            Reading::Exact => {
                let is_written = self.written(id) == id && self.is_spelled(wanted, id);
                is_written.then_some(Form::Written)
            }
        }
    }

    /// With sugar or without: an `async-start` of an `all-gather` is an `all-gather-start` too.
    fn is_spelled(&self, wanted: &OpcodeName, id: InstructionId) -> bool {
        let (document, module) = (self.model.document, self.model.module);
        let is_sugared = |body| {
            let work = document.opcode_name(module.root(body));
            wanted.text.strip_prefix(work) == Some(module[id].opcode.async_suffix().as_bytes())
        };
        document.opcode_name(id) == wanted.text || module.async_computation(id).is_some_and(is_sugared)
    }

    fn logical_form(&mut self, wanted: &OpcodeName, id: InstructionId) -> Result<Option<Form<'d>>> {
        let (document, opcode) = (self.model.document, self.model.module[id].opcode);
        let is_such_a_product = match (wanted.known, opcode) {
            (Opcode::Dot, _) => is_product(document, id),
            (Opcode::Convolution, Opcode::CustomCall) => {
                matches!(
                    backends::target(document, id),
                    Some(Target::Convolution(_) | Target::DenseConvolution)
                )
            }
            (Opcode::RaggedDot, Opcode::CustomCall) => {
                backends::target(document, id) == Some(Target::GroupedProduct)
            }
            _ => false,
        };
        if is_such_a_product {
            return Ok(Some(Form::Product));
        }
        if self.producers.is_inner_parameter(id) || self.producers.original(id)?.is_some() {
            return Ok(None);
        }
        if let Some(operation) = self.producers.disguised(id)? {
            if operation.kind.name().as_bytes() == wanted.text {
                return Ok(Some(Form::Disguised(&operation.shape)));
            }
            if opcode.has(Traits::COLLECTIVE) {
                return Ok(None);
            }
        }
        if wanted.known != Opcode::Unknown && opcode != wanted.known && without_start(opcode) == wanted.known
        {
            return Ok(Some(Form::Operation));
        }
        Ok(self.is_spelled(wanted, id).then_some(Form::Written))
    }

    fn matches_as(&mut self, node: usize, place: Place, form: Form<'d>) -> bool {
        let (module, id) = (self.model.module, place.id);
        let Node { shape: wanted_shape, opcode, operands: wanted_operands, .. } = &self.pattern.nodes[node];
        if !self.passes_filters(node, id) {
            return false;
        }
        let result = match form {
            Form::Written => module.shape(id),
            Form::Operation => result_shape(module, id),
            // A library gives its workspace after the result.
            Form::Product => module.shape(id).element(0).unwrap_or(module.shape(id)),
            Form::Disguised(shape) => shape,
        };
        let factors = if form == Form::Product { factors_of(self.model, id) } else { Vec::new() };
        let count = if form == Form::Product { factors.len() } else { module.operands(id).len() };
        let operand = |position: usize| {
            let id =
                factors.get(position).copied().or_else(|| module.operands(id).nth(position)).unwrap_or(id);
            Place { id, index: Stack::default(), calls: place.calls }
        };
        let fits_operands = |search: &mut Self, first: usize, count: usize| {
            wanted_operands.as_ref().is_none_or(|wanted| {
                fit_list(wanted, count, |choice, at| search.is_operand(choice, operand(first + at)))
            })
        };
        let is_logical = self.reading == Reading::Logical && opcode.is_some();
        let parts =
            result.elements().filter(|_| is_logical && module[id].opcode != Opcode::Tuple).unwrap_or(&[]);
        let taken = self.producers.pop(place.index).map(|(first, _)| first as usize);
        // A combined collective is also each of the collectives that it combines.
        if module[id].opcode.has(Traits::COLLECTIVE) && parts.len() == count {
            let fits_part = |at: usize| {
                wanted_shape.as_ref().is_none_or(|wanted| fit_shape(wanted, &parts[at]))
                    && fits_operands(self, at, 1)
            };
            if taken.map_or(0..count, |at| at..count.min(at + 1)).any(fits_part) {
                return true;
            }
        }
        let fits_shape = wanted_shape.as_ref().is_none_or(|wanted| {
            fit_shape(wanted, result)
                || match taken {
                    Some(_) => fit_shape(wanted, self.producers.part(result, place.index)),
                    None => parts.iter().any(|part| fit_shape(wanted, part)),
                }
        });
        fits_shape && fits_operands(self, 0, count)
    }

    fn is_operand(&mut self, choice: &Choice, place: Place) -> bool {
        choice.iter().any(|&node| self.spend(1) && self.is_made_by(node, place))
    }

    /// Whether the node matches at the place, or at any that hands its value on to there.
    fn is_made_by(&mut self, node: usize, start: Place) -> bool {
        let Node { shape, opcode, operands, filters } = &self.pattern.nodes[node];
        // A shape alone is about the operand as it is given, and not as it was before some bitcast.
        let is_only_a_shape = opcode.is_none() && operands.is_none() && filters.is_empty();
        if is_only_a_shape {
            return shape.as_ref().is_none_or(|wanted| fit_shape(wanted, self.model.module.shape(start.id)));
        }
        let outer_need = self.needs_caller.take();
        let (mut place, mut passed) = (start, Vec::new());
        let is_match = loop {
            if let Some(&(is_match, need)) = self.operands.get(&(node, place)) {
                self.needs_caller = self.needs_caller.or(need);
                break is_match;
            }
            passed.push(place);
            if self.form(node, place.id).is_some_and(|form| self.matches_as(node, place, form)) {
                break true;
            }
            if self.reading == Reading::Exact || !self.spend(1) {
                break false;
            }
            let step = self.producers.step(place);
            match self.checked(step) {
                Some(Step::To(next)) => place = next,
                Some(Step::NeedsCaller(callee)) => {
                    self.needs_caller = Some(callee);
                    break false;
                }
                Some(Step::End) | None => break false,
            }
        };
        self.operands.extend(passed.into_iter().map(|place| ((node, place), (is_match, self.needs_caller))));
        self.needs_caller = self.needs_caller.or(outer_need);
        is_match
    }

    fn passes_filters(&mut self, node: usize, id: InstructionId) -> bool {
        let filters = &self.pattern.nodes[node].filters;
        if filters.is_empty() {
            return true;
        }
        if let Some(&known) = self.filtered.get(&(node, id)) {
            return known;
        }
        let passes = filters.iter().all(|filter| self.passes(filter, id));
        self.filtered.insert((node, id), passes);
        passes
    }

    fn passes(&self, filter: &Filter, id: InstructionId) -> bool {
        let (document, module) = (self.model.document, self.model.module);
        let origin = || self.model.origins().of(document, id);
        match filter {
            Filter::Root => module.root(module.parent(self.written(id))) == self.written(id),
            Filter::Name(glob) => fit_text(glob, document.instruction_name(self.written(id))),
            Filter::Argument(wanted) => {
                terms::argument(module[id].text.of(document.text()), document.opcode_name(id))
                    .is_some_and(|argument| fit_value(wanted, argument))
            }
            Filter::Attribute(key, wanted) => self.has_attribute(id, key, wanted),
            Filter::OpName(glob) => fit_text(glob, &origin().0),
            Filter::Scope(glob) => fit_text(&[b"*", &*as_path(glob), b"*"].concat(), &as_path(&origin().0)),
            Filter::Source(glob, lines) => origin().1.is_some_and(|holder| {
                let (metadata, in_a_folder) = (document.metadata(holder), [b"*/", &glob[..]].concat());
                document.stack(&metadata).take(MAX_FRAMES).any(|(file, line, _)| {
                    let file = file.decode(document.text());
                    lines.contains(&line) && (fit_text(glob, &file) || fit_text(&in_a_folder, &file))
                })
            }),
        }
    }

    fn has_attribute(&self, id: InstructionId, key: &str, wanted: &Terms) -> bool {
        let module = self.model.module;
        let is_named = |attr: &Attr| attr.key.name() == key || attr.key == Key::Unknown;
        // With sugar, the line of a start also has the attributes of the work inside it.
        if module[id].opcode != Opcode::AsyncStart && !module.attributes(id).attrs.iter().any(is_named) {
            return false;
        }
        // `%tuple#1` is a get-tuple-element that has no text of its own.
        let text: Cow<'_, [u8]> = match (module[id].opcode, key) {
            (Opcode::GetTupleElement, "index") => {
                self.model.attribute_printer().print_own_attributes(id).unwrap_or_default().into()
            }
            _ => module[self.written(id)].text.of(self.model.text).into(),
        };
        terms::attribute(&text, key.as_bytes()).is_some_and(|value| fit_value(wanted, value))
    }
}

/// Whether an instruction with one opcode can be the operation that has another.
#[inline]
fn may_stand_for(written: Opcode, wanted: Opcode) -> bool {
    matches!(wanted, Opcode::Dot | Opcode::Unknown)
        || matches!(written, Opcode::Send | Opcode::Recv)
        || written == Opcode::CustomCall && matches!(wanted, Opcode::Convolution | Opcode::RaggedDot)
        || written.has(Traits::COLLECTIVE) && wanted.has(Traits::COLLECTIVE)
        || written.has(Traits::ASYNC_START) && wanted == without_start(written)
        || written.is_async() && wanted.has(Traits::ASYNC_START | Traits::ASYNC_DONE)
}

/// `jit(f)/jvp(mlp)/dot` as `/jit/f/jvp/mlp/dot/`, so that each scope has a slash on either side.
fn as_path(op_name: &[u8]) -> Vec<u8> {
    let mut path = vec![b'/'];
    for scope in op_name.split(|byte| b"/()".contains(byte)).filter(|scope| !scope.is_empty()) {
        path.extend(scope);
        path.push(b'/');
    }
    path
}

fn fit_shape(wanted: &ShapePattern, shape: &Shape) -> bool {
    match wanted {
        ShapePattern::Any => true,
        ShapePattern::Tuple(entries) => shape.elements().is_some_and(|elements| {
            fit_list(entries, elements.len(), |each, at| fit_shape(each, &elements[at]))
        }),
        ShapePattern::Array { element, dims, layout } => shape.array().is_some_and(|array| {
            element.is_none_or(|element| element == array.element)
                && fit_list(dims, array.rank(), |dim, at| dim.is_none_or(|dim| dim == array.dims[at]))
                && layout.as_ref().is_none_or(|wanted| fit_layout(wanted, &array.layout))
        }),
    }
}

/// `{1,0}` says nothing of tiles or of the memory space.
fn fit_layout(wanted: &[Entry<terms::Term>], layout: &Layout) -> bool {
    let order = Layout::new(layout.minor_to_major.to_vec(), Default::default());
    [layout, &order].into_iter().any(|each| fit_value(wanted, write_layout(&mut Vec::new(), each)))
}
