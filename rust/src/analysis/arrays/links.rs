//! Which dimensions of an instruction's operands and result are one dimension, so that they are sharded alike.

use std::sync::OnceLock;

use super::graph::{Graph, NodeId, Role};
use crate::analysis::Model;
use crate::analysis::backends::{self, Library, Target, gpu};
use crate::ir::shape::PerDim;
use crate::ir::{Array, Attributes, Value};
use crate::schema::{Key, Opcode, Traits};
use crate::source::limits::MAX_RANK;

/// Links are followed in this order, as Shardy follows them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Strength {
    /// Between a statement about an array, such as a constraint, and that array.
    Annotation,
    /// Through an operation that keeps every element.
    PassThrough,
    Other,
}

/// A node, and one of its dimensions.
pub type End = (NodeId, usize);

#[derive(Debug, Clone, Copy)]
pub struct Link {
    pub from: End,
    pub to: End,
    pub strength: Strength,
    /// The node whose instruction ties them. If it is neither end, they are a dimension that it sums over.
    pub maker: NodeId,
}

pub struct Links {
    /// In the order of the nodes. A dimension of one element has none.
    pub all: Vec<Link>,
    node_count: usize,
    neighbours: OnceLock<Neighbours>,
}

impl Links {
    pub fn new(model: Model<'_>, graph: &Graph) -> Self {
        let node_count = graph.nodes.len();
        let links = Vec::with_capacity(4 * node_count);
        let mut linker = Linker { model, graph, node: 0, strength: Strength::Other, links };
        for node in (0..node_count).filter(|&node| graph[node].element_count() > 1) {
            linker.node = node;
            linker.link_node();
        }
        Self { all: linker.links, node_count, neighbours: OnceLock::new() }
    }

    /// The other end of each link that this dimension has.
    pub fn neighbours(&self, (node, dim): End) -> impl Iterator<Item = End> {
        let Neighbours { starts, all } = self.neighbours.get_or_init(|| Neighbours::new(self));
        let own = all[starts[node] as usize..starts[node + 1] as usize].iter();
        own.filter(move |each| usize::from(each.dim) == dim)
            .map(|each| (each.other as NodeId, each.other_dim.into()))
    }
}

/// The links of each node, in few bytes, since they are written out of order.
struct Neighbours {
    starts: Vec<u32>,
    all: Vec<Neighbour>,
}

#[derive(Clone, Copy, Default)]
struct Neighbour {
    dim: u16,
    other: u32,
    other_dim: u16,
}

impl Neighbours {
    fn new(links: &Links) -> Self {
        const _: () = assert!(MAX_RANK <= u16::MAX as usize);
        // Each count becomes the end of its run, and then steps back to the start as the run is filled.
        let mut starts = vec![0; links.node_count + 1];
        for link in &links.all {
            starts[link.from.0] += 1;
            starts[link.to.0] += 1;
        }
        (1..=links.node_count).for_each(|node| starts[node] += starts[node - 1]);
        let mut all = vec![Neighbour::default(); 2 * links.all.len()];
        for link in links.all.iter().rev() {
            for ((node, dim), (other, other_dim)) in [(link.to, link.from), (link.from, link.to)] {
                starts[node] -= 1;
                all[starts[node] as usize] =
                    Neighbour { dim: dim as u16, other: other as u32, other_dim: other_dim as u16 };
            }
        }
        Self { starts, all }
    }
}

struct Linker<'g> {
    model: Model<'g>,
    graph: &'g Graph,
    node: NodeId,
    strength: Strength,
    links: Vec<Link>,
}

/// The dimensions up to a rank that are in none of the lists.
fn others<'l>(rank: usize, lists: &'l [&[i64]]) -> impl Iterator<Item = usize> + 'l {
    (0..rank).filter(|&dim| !lists.iter().any(|list| list.contains(&(dim as i64))))
}

fn listed(dims: &[i64]) -> impl Iterator<Item = usize> + '_ {
    dims.iter().map(|&dim| dim as usize)
}

/// Each dimension of more than one element, with the count of elements in those that are more major.
///
/// A reshape of `[8,4,128]` into `[32,128]` has 1, 8 and 32 on one side, and 1 and 32 on the other. Dimensions
/// with the same count start at the same element, and so are cut alike.
fn starts(array: &Array, is_physical: bool) -> PerDim<(i64, usize)> {
    let order: PerDim<_> = if is_physical && array.layout.minor_to_major.len() == array.rank() {
        array.layout.minor_to_major.iter().rev().map(|&dim| dim as usize).collect()
    } else {
        (0..array.rank()).collect()
    };
    let (mut count, mut found) = (1i64, PerDim::new());
    for dim in order {
        if let Some(size) = array.dims.get(dim).map(|each| each.size).filter(|&size| size > 1) {
            found.push((count, dim));
            count = count.saturating_mul(size);
        }
    }
    found
}

impl Linker<'_> {
    fn size(&self, (node, dim): End) -> i64 {
        self.graph[node].dims().get(dim).map_or(0, |each| each.size)
    }

    fn rank(&self, node: NodeId) -> usize {
        self.graph[node].dims().len()
    }

    fn link(&mut self, from: End, to: End) {
        if self.size(from) > 1 && self.size(to) > 1 {
            self.links.push(Link { from, to, strength: self.strength, maker: self.node });
        }
    }

    fn link_if_equal(&mut self, from: End, to: End) {
        if self.size(from) == self.size(to) {
            self.link(from, to);
        }
    }

    /// Each dimension to the same one of the result. With `must_be_equal`, only those of the same size.
    fn link_in_order(&mut self, operands: &[NodeId], must_be_equal: bool) {
        let node = self.node;
        for &operand in operands {
            if operand == node || self.rank(operand) != self.rank(node) {
                continue;
            }
            for dim in 0..self.rank(node) {
                if !must_be_equal || self.size((operand, dim)) == self.size((node, dim)) {
                    self.link((operand, dim), (node, dim));
                }
            }
        }
    }

    fn link_node(&mut self) {
        let (graph, node, module) = (self.graph, self.node, self.model.module);
        let (id, operands) = (graph[node].id, graph.data_operands(node));
        let (opcode, attrs) = (module[id].opcode, module.attributes(id));
        let Some(&first) = operands.first() else { return };
        self.strength = Strength::PassThrough;
        if graph[node].role != Role::Computed || opcode.has(Traits::ELEMENTWISE) || opcode == Opcode::CopyDone
        {
            return self.link_in_order(operands, false);
        }
        match opcode {
            Opcode::Reshape | Opcode::Bitcast => return self.link_reshape(first, opcode == Opcode::Bitcast),
            Opcode::Transpose => {
                for (to, from) in listed(attrs.ints(Key::Dimensions)).enumerate() {
                    self.link((first, from), (node, to));
                }
                return;
            }
            Opcode::DynamicSlice => return self.link_in_order(&[first], true),
            Opcode::DynamicUpdateSlice => {
                return self.link_in_order(&operands[..operands.len().min(2)], true);
            }
            _ => self.strength = Strength::Other,
        }
        match opcode {
            Opcode::Broadcast => {
                for (from, to) in listed(attrs.ints(Key::Dimensions)).enumerate() {
                    self.link_if_equal((first, from), (node, to));
                }
            }
            Opcode::Reduce => {
                for &operand in &operands[..operands.len() / 2] {
                    for (to, from) in others(self.rank(operand), &[attrs.ints(Key::Dimensions)]).enumerate() {
                        self.link((operand, from), (node, to));
                    }
                }
            }
            Opcode::Slice
            | Opcode::Pad
            | Opcode::Concatenate
            | Opcode::Reverse
            | Opcode::Sort
            | Opcode::ReduceWindow
            | Opcode::SelectAndScatter => self.link_in_order(operands, false),
            Opcode::Dot | Opcode::DotGeneral | Opcode::ScaledDot => {
                let keys =
                    [Key::LhsBatchDims, Key::LhsContractingDims, Key::RhsBatchDims, Key::RhsContractingDims];
                self.link_product(operands, keys.map(|key| attrs.ints(key)));
            }
            Opcode::Convolution => self.link_convolution(operands, attrs),
            Opcode::Gather => self.link_gather(operands, attrs),
            Opcode::Scatter => self.link_scatter(operands, attrs),
            Opcode::CustomCall => self.link_custom_call(operands),
            _ => self.link_leading(first),
        }
    }

    fn link_reshape(&mut self, operand: NodeId, is_physical: bool) {
        let (given, made) = (&self.graph[operand], &self.graph[self.node]);
        let (Some(from), Some(to)) = (given.shape.array(), made.shape.array()) else { return };
        if given.element_count() != made.element_count() {
            return;
        }
        let targets = starts(to, is_physical);
        for (count, dim) in starts(from, is_physical) {
            if let Some(&(_, target)) = targets.iter().find(|each| each.0 == count) {
                self.link((operand, dim), (self.node, target));
            }
        }
    }

    /// The leading dimensions that keep their size, which for most operations are those of a batch.
    fn link_leading(&mut self, operand: NodeId) {
        for dim in 0..self.rank(self.node) {
            if self.size((operand, dim)) != self.size((self.node, dim)) {
                break;
            }
            self.link((operand, dim), (self.node, dim));
        }
    }

    /// The lists are the batch and contracted dimensions of the first factor, and then those of the second.
    fn link_product(&mut self, operands: &[NodeId], lists: [&[i64]; 4]) {
        let &[lhs, rhs, ..] = operands else { return };
        let first_rhs = self.rank(lhs).saturating_sub(lists[1].len());
        let mut sides = [(lhs, &lists[..2], lists[0].len()), (rhs, &lists[2..], first_rhs)];
        // Where both factors are cut along one axis, the larger has its way.
        sides.sort_by_key(|side| std::cmp::Reverse(self.graph[side.0].element_count()));
        for (factor, own, first_free) in sides {
            let free = (first_free..).zip(others(self.rank(factor), own));
            for (to, from) in listed(own[0]).enumerate().chain(free) {
                self.link_if_equal((factor, from), (self.node, to));
            }
        }
        for (left, right) in listed(lists[1]).zip(listed(lists[3])) {
            self.link((lhs, left), (rhs, right));
        }
    }

    fn link_convolution(&mut self, operands: &[NodeId], attrs: Attributes<'_>) {
        let (&[image, filter, ..], Some(Value::DimLabels(labels))) = (operands, attrs.stored(Key::DimLabels))
        else {
            return;
        };
        let (node, [input, kernel, output]) = (self.node, &**labels);
        self.link_if_equal((image, input.letters[0]), (node, output.letters[0]));
        for (&from, &to) in input.spatial.iter().zip(&output.spatial) {
            self.link_if_equal((image, from), (node, to));
        }
        self.link((filter, kernel.letters[1]), (node, output.letters[1]));
        self.link_if_equal((image, input.letters[1]), (filter, kernel.letters[0]));
    }

    /// `slices` has the shape of a gather's result. `lists` are its window's dimensions, the dimensions of
    /// `whole` that the window lacks, and the batch dimensions of `whole` and of `indices`.
    fn link_indexing(&mut self, [whole, indices, slices]: [NodeId; 3], lists: [&[i64]; 4], vector_dim: i64) {
        let [window, collapsed, whole_batch, indices_batch] = lists;
        let (vector, windows, lacking) = ([vector_dim], [window], [collapsed, whole_batch]);
        let vectors = [&vector[..]];
        for (from, to) in others(self.rank(indices), &vectors).zip(others(self.rank(slices), &windows)) {
            self.link((indices, from), (slices, to));
        }
        for (from, to) in others(self.rank(whole), &lacking).zip(listed(window)) {
            self.link_if_equal((whole, from), (slices, to));
        }
        for (from, to) in listed(whole_batch).zip(listed(indices_batch)) {
            self.link((whole, from), (indices, to));
        }
    }

    fn link_gather(&mut self, operands: &[NodeId], attrs: Attributes<'_>) {
        let &[whole, indices] = operands else { return };
        let keys = [
            Key::OffsetDims,
            Key::CollapsedSliceDims,
            Key::OperandBatchingDims,
            Key::StartIndicesBatchingDims,
        ];
        let vector_dim = attrs.int(Key::IndexVectorDim).unwrap_or(0);
        self.link_indexing([whole, indices, self.node], keys.map(|key| attrs.ints(key)), vector_dim);
    }

    fn link_scatter(&mut self, operands: &[NodeId], attrs: Attributes<'_>) {
        let (leaf, count) = (self.graph[self.node].leaf, operands.len() / 2);
        let Some(&updates) = operands.get(count + 1 + leaf) else { return };
        self.link_in_order(&[operands[leaf]], false);
        let keys = [
            Key::UpdateWindowDims,
            Key::InsertedWindowDims,
            Key::InputBatchingDims,
            Key::ScatterIndicesBatchingDims,
        ];
        let vector_dim = attrs.int(Key::IndexVectorDim).unwrap_or(0);
        self.link_indexing(
            [self.node, operands[count], updates],
            keys.map(|key| attrs.ints(key)),
            vector_dim,
        );
    }

    fn link_custom_call(&mut self, operands: &[NodeId]) {
        let (document, id) = (self.model.document, self.graph[self.node].id);
        match backends::target(document, id) {
            Some(Target::Annotation) => {
                self.strength = Strength::Annotation;
                self.link_in_order(&operands[..1], true);
            }
            Some(Target::MatrixProduct(Library::Cublas)) if self.graph[self.node].leaf == 0 => {
                if let Some(lists) = gpu::product_dimensions(document, id) {
                    self.link_product(operands, lists.each_ref().map(Vec::as_slice));
                }
            }
            Some(Target::NoArithmetic | Target::Kernel | Target::Unknown) | None => {}
            Some(_) => self.link_leading(operands[0]),
        }
    }
}
