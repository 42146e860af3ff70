//! What each kernel computes and moves.

use super::Caveat;
use super::demand::{self, Demand, MAX_STEPS, bytes, elements, fused_body};
use super::machine::{Arithmetic, Bytes, KernelKind, Machine, Work};
use super::sorts::{self, Passes};
use super::unfused::{self, Placement};
use crate::analysis::Model;
use crate::analysis::backends::{self, HOST_SPACE, Target, gpu};
use crate::analysis::calls::CallGraph;
use crate::analysis::costs::{self, Kernel};
use crate::analysis::products::{asks_for_precision, stated_precision};
use crate::ir::value::WindowDim;
use crate::ir::{Array, ComputationId, InstructionId, Shape};
use crate::schema::{Cost, ElementType, Key, Opcode, Traits};

/// The gradient of attention works out the scores again: five products, where four are counted.
const ATTENTION_GRADIENT_WORK: f64 = 1.25;
/// XLA splits a longer window, such as that of a cumulative sum, into levels.
const LONGEST_WINDOW: f64 = 128.0;
/// Reordering fewer elements than this, such as indices, does not slow a kernel.
const FEW_ELEMENTS: f64 = 1024.0;

pub struct Kernels<'d> {
    model: Model<'d>,
    machine: &'d Machine,
    demand: Demand,
    /// By fused computation, its arithmetic.
    fused: Vec<Work>,
    /// Empty for a scheduled module, in which every result outside a fusion is stored.
    placements: Vec<Placement>,
}

impl<'d> Kernels<'d> {
    pub fn new(model: Model<'d>, graph: &CallGraph, machine: &'d Machine, is_scheduled: bool) -> Self {
        let module = model.module;
        let placements = if is_scheduled { Vec::new() } else { unfused::placements(model) };
        let fused = vec![Work::default(); module.computations.len()];
        let mut kernels = Self { model, machine, demand: Demand::new(model), fused, placements };
        for body in module.computation_ids().filter(|&id| graph.is_fusion_body(id)) {
            kernels.demand.add(model, body);
            let mut work = Work::default();
            for id in module.body(body).filter(|&id| module[id].opcode.cost() != Cost::Free) {
                kernels.add_arithmetic(&mut work, id, kernels.demand.needed(id));
            }
            kernels.fused[body.index()] = work;
        }
        kernels
    }

    /// What a computation must read and write even if all of it became one kernel.
    pub fn least_bytes(&mut self, body: ComputationId) -> Bytes {
        let (model, module, mut moved) = (self.model, self.model.module, Bytes::default());
        self.demand.add(model, body);
        for parameter in module.parameters(body) {
            self.add_read(
                &mut moved,
                module.shape(parameter),
                bytes(model, parameter) * self.demand.needed(parameter),
            );
        }
        self.add_results(&mut moved, module.root(body), body);
        moved
    }

    fn placement(&self, id: InstructionId) -> Placement {
        self.placements.get(id.index()).copied().unwrap_or(Placement::Stored)
    }

    /// Of an instruction outside fusions, which runs no computation one instruction at a time.
    pub fn work(&self, id: InstructionId) -> Work {
        let (model, module, opcode) = (self.model, self.model.module, self.model.module[id].opcode);
        let target = backends::target(model.document, id);
        let mut work = Work { is_launched: self.placement(id) == Placement::Stored, ..Work::default() };
        let is_free = matches!(opcode.cost(), Cost::Free | Cost::Pointers)
            || opcode.has(Traits::HANDS_ON | Traits::COMMUNICATION | Traits::ASYNC_DONE)
            || target == Some(Target::NoArithmetic)
            || target == Some(Target::Annotation) && self.only_reads_stored(id)
            || self.placement(id) == Placement::InProduct;
        if is_free {
            return work;
        }
        self.add_arithmetic(&mut work, id, 1.0);
        if module.operands(id).chain([id]).any(|each| model.size(each).padded_bytes.is_none()) {
            work.warn(Caveat::UnknownSize);
        }
        if let Some(stated) =
            Kernel::new(model, id).and_then(|kernel| kernel.stated_bytes()).filter(|&it| it > 0)
        {
            work.bytes.read = stated as f64;
        } else if let Some(body) = fused_body(model, id) {
            for (operand, parameter) in module.operands(id).zip(module.parameters(body)) {
                let read = bytes(model, operand) * self.demand.needed(parameter);
                self.add_read(&mut work.bytes, module.shape(operand), read);
            }
            self.add_results(&mut work.bytes, id, body);
        } else {
            self.add_operands(&mut work.bytes, id);
            self.add_result(&mut work.bytes, id);
        }
        // A TPU's scalar unit does these between its kernels.
        if self.machine.is_tpu()
            && opcode != Opcode::Fusion
            && work.products.flops == 0.0
            && elements(model, id) <= 1.0
        {
            work.is_launched = false;
        }
        work
    }

    fn only_reads_stored(&self, id: InstructionId) -> bool {
        self.placement(id) == Placement::Stored
            && self.model.module.operands(id).all(|operand| self.placement(operand) == Placement::Stored)
    }

    fn add_read(&self, moved: &mut Bytes, from: &Shape, amount: f64) {
        match from.array().map_or(0, Array::memory_space) {
            HOST_SPACE => moved.from_host += amount,
            1.. if self.machine.is_tpu() => moved.on_chip += amount,
            _ => moved.read += amount,
        }
    }

    fn add_written(&self, moved: &mut Bytes, to: &Shape, amount: f64) {
        match to.array().map_or(0, Array::memory_space) {
            HOST_SPACE => moved.to_host += amount,
            1.. if self.machine.is_tpu() => moved.on_chip += amount,
            _ => moved.written += amount,
        }
    }

    /// Those of `body`, in the memory spaces that the shape of `id` gives them.
    fn add_results(&self, moved: &mut Bytes, id: InstructionId, body: ComputationId) {
        let shape = self.model.module.shape(id);
        for (position, &written) in (0..).zip(self.demand.written(body)) {
            self.add_written(moved, shape.element(position).unwrap_or(shape), written);
        }
    }

    fn add_operands(&self, moved: &mut Bytes, id: InstructionId) {
        let (model, module) = (self.model, self.model.module);
        let is_product = matches!(module[id].opcode.cost(), Cost::Dot | Cost::RaggedDot | Cost::Convolution);
        let mut previous = None;
        for (position, operand) in module.operands(id).enumerate() {
            // The square of an array reads it once.
            if previous.replace(operand) == Some(operand)
                || !is_product && self.placement(operand) != Placement::Stored
            {
                continue;
            }
            let under = |&view: &InstructionId| {
                module.operands(view).next().filter(|_| self.placement(view) != Placement::Stored)
            };
            let views = std::iter::successors(Some(operand), under).take(MAX_STEPS);
            let size = views.map(|view| bytes(model, view)).fold(f64::INFINITY, f64::min);
            self.add_read(
                moved,
                module.shape(operand),
                size * demand::read_part(model, id, position, operand, 1.0),
            );
        }
    }

    fn add_result(&self, moved: &mut Bytes, id: InstructionId) {
        let (model, shape) = (self.model, self.model.module.shape(id));
        if self.placement(id) != Placement::Stored {
            return;
        }
        let first = shape.element(0).unwrap_or(shape);
        let written = match model.module[id].opcode {
            // The rest of its tuple is the operand and a flag.
            Opcode::CopyStart => first.total(Array::padded_byte_size).unwrap_or(0) as f64,
            Opcode::CustomCall => (bytes(model, id) - costs::scratch(shape) as f64).max(0.0),
            _ => bytes(model, id) * demand::written_part(model, id),
        };
        self.add_written(moved, first, written);
    }

    /// `needed` is the part of its result that is worked out.
    fn add_arithmetic(&self, work: &mut Work, id: InstructionId, needed: f64) {
        let (model, module, opcode) = (self.model, self.model.module, self.model.module[id].opcode);
        let results = || needed * elements(model, id);
        let given =
            |skipped: usize| module.operands(id).skip(skipped).map(|each| elements(model, each)).sum::<f64>();
        let mut vector_ops = 0.0;
        work.reorders |= needed > 0.0 && self.reorders(id) && given(0) > FEW_ELEMENTS;
        work.is_indexed |= matches!(opcode, Opcode::Gather | Opcode::Scatter);
        match opcode.cost() {
            _ if opcode.has(Traits::COLLECTIVE) => {}
            Cost::Free | Cost::Moves | Cost::Pointers | Cost::Callees => {}
            Cost::ReadsPart | Cost::WritesPart => {
                work.extra_bytes += needed * demand::cut_tile_bytes(model, id).unwrap_or(0.0);
            }
            Cost::PerElement | Cost::MultiplyAdd => vector_ops = results(),
            Cost::Transcendental => vector_ops = results() * self.machine.transcendental_ops,
            Cost::Map | Cost::Reduce | Cost::Scan | Cost::SelectAndScatter => vector_ops = needed * given(0),
            Cost::ReduceWindow => vector_ops = results() * self.steps_of_window(id).min(LONGEST_WINDOW),
            Cost::Scatter => {
                vector_ops = given(module.operands(id).len() / 2 + 1);
                work.caveat = work.caveat.max(self.contention(id));
            }
            Cost::Fft => {
                // Each axis is a pass through memory, with five FLOPs an element in each of its stages.
                let lengths = module.attributes(id).ints(Key::FftLength);
                let stages: f64 = lengths.iter().map(|&length| (length.max(1) as f64).log2()).sum();
                vector_ops = 2.5 * stages * results();
                work.extra_bytes += 2.0 * bytes(model, id) * lengths.len().saturating_sub(1) as f64;
                work.warn(Caveat::MultiPass);
            }
            Cost::Sort => {
                vector_ops = self.add_sort(work, id);
                work.warn(Caveat::MultiPass);
            }
            Cost::Cholesky | Cost::TriangularSolve => {
                vector_ops = costs::flops_of_product(model, id).unwrap_or(0) as f64;
                work.warn(Caveat::MultiPass);
            }
            Cost::Dot | Cost::RaggedDot | Cost::Convolution => {
                let mut factors = module.operands(id).map(|factor| module.shape(factor));
                match (costs::flops_of_product(model, id), factors.next(), factors.next()) {
                    (Some(flops), Some(left), Some(right)) => {
                        let is_ragged = opcode.cost() == Cost::RaggedDot;
                        self.add_product(work, id, flops, [left, right, module.shape(id)], is_ragged);
                    }
                    _ => work.warn(Caveat::UnknownSize),
                }
            }
            Cost::Fusion => match fused_body(model, id)
                .filter(|&body| module.body(body).any(|it| !module.is_missing(it)))
            {
                Some(body) => {
                    let inner = self.fused[body.index()];
                    work.products.add(inner.products, 1.0);
                    work.caveat = work.caveat.max(inner.caveat);
                    work.reorders |= inner.reorders;
                    work.is_indexed |= inner.is_indexed;
                    work.extra_bytes += needed * inner.extra_bytes;
                    work.extra_launches += inner.extra_launches;
                    vector_ops = needed * inner.vector_ops;
                }
                None => work.warn(Caveat::UnknownKernel),
            },
            Cost::CustomCall => self.add_custom_call(work, id),
            Cost::Unknown => work.warn(Caveat::UnknownKernel),
        }
        work.vector_ops += vector_ops;
    }

    /// A TPU spells a reduction and its broadcast as a window that covers the whole axis from every place, and
    /// works that out only once.
    fn steps_of_window(&self, id: InstructionId) -> f64 {
        let module = self.model.module;
        let Some(input) = module.operands(id).next().and_then(|operand| module.shape(operand).array()) else {
            return 1.0;
        };
        let steps = |dim: &WindowDim, length: i64| {
            let (size, before, length) = (dim.size as f64, dim.padding.0 as f64, length as f64);
            let covers_all = dim.stride == 1 && before >= length - 1.0 && size - before >= length;
            if covers_all { 1.0 } else { size.max(0.0) }
        };
        let attrs = module.attributes(id);
        attrs.window().iter().zip(input.dims.iter()).map(|(dim, axis)| steps(dim, axis.size)).product()
    }

    /// Gives its vector operations. Until it is compiled for a GPU, a long sort of few arrays may become CUB's.
    fn add_sort(&self, work: &mut Work, id: InstructionId) -> f64 {
        let model = self.model;
        if !self.machine.is_tpu() {
            let (network, radix) = (sorts::network_passes(model, id), sorts::radix_passes(model, id));
            let is_compiled = self.placements.is_empty();
            if !is_compiled && model.module.operands(id).len() <= 2 && radix.bytes < network.bytes {
                Self::add_passes(work, radix);
                return 0.0;
            }
            Self::add_passes(work, network);
        }
        sorts::network_ops(model, id)
    }

    fn add_passes(work: &mut Work, passes: Passes) {
        work.extra_bytes += passes.bytes;
        work.extra_launches += passes.launches;
        work.reorders = true;
    }

    fn reorders(&self, id: InstructionId) -> bool {
        let (module, opcode) = (self.model.module, self.model.module[id].opcode);
        let order = |each| module.shape(each).array().map(|array| &array.layout.minor_to_major);
        match opcode {
            Opcode::Copy => module.operands(id).any(|operand| order(operand) != order(id)),
            Opcode::Broadcast | Opcode::Reshape | Opcode::CopyStart => false,
            _ => matches!(
                opcode.cost(),
                Cost::Moves
                    | Cost::WritesPart
                    | Cost::Scatter
                    | Cost::Reduce
                    | Cost::ReduceWindow
                    | Cost::SelectAndScatter
                    | Cost::Sort
            ),
        }
    }

    /// Updates of one element wait for each other, unless each only overwrites it.
    fn contention(&self, scatter: InstructionId) -> Option<Caveat> {
        let (module, attrs) = (self.model.module, self.model.module.attributes(scatter));
        let combiner = module.root(attrs.computation(Key::ToApply)?);
        if attrs.flag(Key::UniqueIndices) || module[combiner].opcode == Opcode::Parameter {
            return None;
        }
        let element = module.shape(module.operands(scatter).next()?).array()?.element;
        let is_narrow = element.is_float() && element.bits() < 32 && !self.machine.is_tpu();
        Some(if is_narrow { Caveat::NarrowScatter } else { Caveat::Scatter })
    }

    /// The groups of a ragged product need not cover its rows, so it has no floor.
    fn add_product(
        &self,
        work: &mut Work,
        id: InstructionId,
        flops: u128,
        shapes: [&Shape; 3],
        is_ragged: bool,
    ) {
        let sizes = shapes.map(|shape| shape.total(Array::element_count).unwrap_or(0) as f64);
        let mut products = self.machine.product(flops as f64, sizes, self.arithmetic(id, &shapes[..2]));
        if self.is_convolution(id) {
            products.kind = KernelKind::SpecialProduct;
        }
        if is_ragged {
            products.floor_seconds = 0.0;
            products.kind = KernelKind::SpecialProduct;
            work.warn(Caveat::DataDependent);
        }
        work.products.add(products, 1.0);
    }

    /// A TPU spells every product as a convolution, so there only its window or its groups tell.
    fn is_convolution(&self, id: InstructionId) -> bool {
        let attrs = self.model.module.attributes(id);
        let has_groups = attrs.int(Key::FeatureGroupCount).is_some_and(|count| count > 1);
        has_groups || !self.machine.is_tpu() && attrs.has(Key::DimLabels)
    }

    fn add_custom_call(&self, work: &mut Work, id: InstructionId) {
        let (model, module) = (self.model, self.model.module);
        let (Some(kernel), Some(target)) = (Kernel::new(model, id), backends::target(model.document, id))
        else {
            return;
        };
        let is_given = model.assumptions().flops.contains_key(&id.0);
        let is_attention = matches!(target, Target::Attention | Target::AttentionGradient);
        if target.is_product() && !is_attention && !is_given {
            match kernel.contractions().as_deref() {
                Ok([one]) => {
                    let shapes = [&one.factors[0], &one.factors[1], &one.result];
                    self.add_product(work, id, one.flops, shapes, target == Target::GroupedProduct);
                }
                _ => work.warn(Caveat::UnknownKernel),
            }
            return;
        }
        let Ok(Some(flops)) = kernel.flops() else { return work.warn(Caveat::UnknownKernel) };
        if !is_given && target == Target::Sort {
            Self::add_passes(work, sorts::radix_passes(model, id));
            return work.warn(Caveat::MultiPass);
        }
        if !is_given && !is_attention && !matches!(target, Target::Kernel | Target::Unknown) {
            work.vector_ops += flops as f64;
            if matches!(target, Target::Solver(_) | Target::SmallTopK | Target::Moves) {
                work.warn(Caveat::MultiPass);
            }
            return;
        }
        // The largest operand tells the type, since scales and indices are small.
        let largest = module.operands(id).max_by_key(|&operand| model.size(operand).bytes).unwrap_or(id);
        let mut arithmetic = self.arithmetic(id, &[module.shape(largest)]);
        if !arithmetic.element.is_float() {
            arithmetic.element = ElementType::BF16;
        }
        let scores = gpu::attention_scores(model.document, id).filter(|_| is_attention && !is_given);
        let computed = scores.as_ref().map_or(1.0, |scores| scores.computed_part);
        let mut products = self.machine.custom_kernel(flops as f64 * computed, arithmetic);
        if target == Target::AttentionGradient && !is_given {
            products.seconds *= ATTENTION_GRADIENT_WORK;
        }
        // A kernel may state more than it does, as attention that skips what is masked does.
        if scores.is_none_or(|scores| scores.is_masked) {
            products.floor_seconds = 0.0;
        }
        work.products.add(products, 1.0);
    }

    /// That of the widest factor, unless the product asks for a precision or an algorithm.
    fn arithmetic(&self, id: InstructionId, factors: &[&Shape]) -> Arithmetic {
        let attrs = self.model.module.attributes(id);
        let types = factors.iter().filter_map(|shape| Some(shape.array()?.element));
        let element = types.max_by_key(|each| (each.bits(), each.is_float())).unwrap_or(ElementType::F32);
        let asks_for_high = asks_for_precision(attrs, "high");
        let stated = stated_precision(self.model, id);
        let passes = stated.algorithm.rsplit_once("_x").and_then(|(_, count)| count.parse::<u8>().ok());
        let passes = f64::from(passes.unwrap_or(1).max(1));
        let (element, passes, is_full_precision) = match stated.factor_type() {
            Some("bf16" | "f16") => (ElementType::BF16, passes, false),
            Some("tf32") => (ElementType::F32, passes, false),
            Some("f32") => (ElementType::F32, 1.0, true),
            _ if element == ElementType::F32
                && self.machine.is_tpu()
                && asks_for_high
                && !stated.is_highest =>
            {
                (element, 3.0, false)
            }
            _ => (element, 1.0, stated.is_highest),
        };
        Arithmetic { element, passes, is_full_precision }
    }
}
