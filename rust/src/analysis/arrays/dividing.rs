//! Which buffers of a partitioned module would shrink if some arrays were cut along axes that they are copied along.

use std::collections::{BTreeMap, VecDeque};

use hashbrown::{HashMap, HashSet};

use super::graph::{Graph, NodeId, Role};
use super::links::{End, Links};
use super::replication::{Axes, Content, Replication, buffered_nodes};
use crate::analysis::Model;
use crate::analysis::memory::values::{Step, ValueId};
use crate::analysis::memory::what_if::{Added, Changes};
use crate::schema::{Key, Opcode};
use crate::source::diagnostic::Result;

/// No more of one instruction's links are searched.
const MAX_LINKS: usize = 256;
/// How many transposes, casts and copies may stand between a product and its sum.
const MAX_MOVES: usize = 16;

/// An axis of the mesh, and the dimensions to cut along it.
pub type Cut = (usize, Vec<End>);

pub struct Division {
    pub changes: Changes,
    /// Each argument that is cut: its place among the entry's leaves, the axis, and the dimension.
    pub arguments: Vec<(usize, usize, usize)>,
}

/// The first and last step of some uses.
type Span = (Step, Step);

/// A cut spreads to the arrays around it that are copied along the axis too, and with `reaches_arguments` also
/// to other arguments. Work that differs along the axis, as a product with a sharded batch does, needs its
/// operand whole. A temporary then stays as it is, and an argument is gathered for as long as it is needed.
pub fn divide(
    model: Model<'_>,
    replication: &Replication,
    cuts: &[Cut],
    reaches_arguments: bool,
) -> Result<Division> {
    let (graph, values) = (model.array_graph()?, model.values()?);
    let links = model.links()?;
    let mut steps = vec![0; model.module.instructions.len()];
    (0..).zip(&values.schedule).for_each(|(step, id)| steps[id.index()] = step);
    let mut buffered = buffered_nodes(model, graph);
    buffered.sort_by_key(|&(_, buffer)| buffer);

    let (mut pieces, mut arguments) = (BTreeMap::<ValueId, i64>::new(), Vec::new());
    // For an argument: when it is needed whole, and how many pieces are then gathered.
    let mut gathered = HashMap::<ValueId, (Span, i64)>::new();
    // A scatter that is no longer summed writes straight into the buffer of its sum.
    let mut unused = HashSet::new();
    for (axis, seeds) in cuts {
        let Some(&size) = replication.partitions.sizes.get(*axis) else { continue };
        let spreader = Spreader { model, graph, replication, links, axis: *axis, size };
        let dims = spreader.spread(seeds, reaches_arguments);
        let needs = spreader.needs_whole(&dims, &steps);
        let terms = spreader.terms_of_small_products(&dims);
        arguments.extend(graph.arguments.clone().filter_map(|node| Some((node, *axis, dims[node]?))));
        for alike in buffered.chunk_by(|a, b| a.1 == b.1) {
            let (buffer, nodes) = (alike[0].1, || alike.iter().map(|&(node, _)| node));
            let argument = nodes().find(|&node| graph[node].role == Role::Argument);
            let need = nodes().filter_map(|node| needs[node]).reduce(widest);
            let is_cut = match argument {
                Some(node) => dims[node].is_some(),
                None => need.is_none() && nodes().all(|node| dims[node].is_some() || terms[node]),
            };
            if !is_cut {
                continue;
            }
            *pieces.entry(buffer).or_insert(1) *= size;
            let is_scattered = nodes().any(|node| terms[node] && spreader.is_scatter(node));
            if is_scattered && !nodes().any(|node| spreader.is_sum(node)) {
                unused.insert(buffer);
            }
            if let Some(span) = need {
                let known = gathered.entry(buffer).or_insert((span, 1));
                *known = (widest(known.0, span), known.1 * size);
            }
        }
    }
    let mut changes = Changes::default();
    for (buffer, count) in pieces {
        let bytes = if unused.contains(&buffer) { 0 } else { values[buffer].bytes / count };
        changes.resized.push((buffer, bytes));
        if let Some(&((start, end), count)) = gathered.get(&buffer) {
            let start = if model.backend().starts_collectives_at_once() { 0 } else { start };
            changes.added.push(Added { like: buffer, start, end, bytes: bytes * count });
        }
    }
    Ok(Division { changes, arguments })
}

/// For each argument, the dimension that its first product sums over, and the axes along which that product
/// differs. Cut there, a weight is gathered as in FSDP. Cut elsewhere, it may take the axis from the batch.
pub fn summed_dimensions(model: Model<'_>, replication: &Replication) -> Result<Vec<Option<(usize, Axes)>>> {
    let graph = model.array_graph()?;
    let (mut found, mut of_arguments) = (vec![None; graph.arguments.len()], HashMap::<End, End>::new());
    for link in &model.links()?.all {
        let own =
            |end: End| graph.arguments.contains(&end.0).then_some(end).or(of_arguments.get(&end).copied());
        let (from, to) = (own(link.from), own(link.to));
        if link.to.0 != link.maker && graph.is_product(model, link.maker) {
            for (argument, dim) in from.into_iter().chain(to) {
                found[argument].get_or_insert((dim, replication.spread(link.maker).axes));
            }
        } else if let (Some(end), None, Content::Argument) = (from, to, replication.content(link.to.0)) {
            of_arguments.insert(link.to, end);
        }
    }
    Ok(found)
}

fn widest(a: Span, b: Span) -> Span {
    (a.0.min(b.0), a.1.max(b.1))
}

struct Spreader<'s> {
    model: Model<'s>,
    graph: &'s Graph,
    replication: &'s Replication,
    links: &'s Links,
    axis: usize,
    size: i64,
}

impl Spreader<'_> {
    fn differs(&self, node: NodeId) -> bool {
        self.replication.spread(node).axes >> self.axis & 1 == 1
    }

    fn is_sum(&self, node: NodeId) -> bool {
        self.graph[node].role == Role::Collective(Opcode::AllReduce)
            && self.graph.operands(node).iter().any(|&each| self.differs(each))
    }

    fn is_scatter(&self, node: NodeId) -> bool {
        self.model.module[self.graph[node].id].opcode == Opcode::Scatter
    }

    /// If this sums over all devices a product whose whole factors are no larger than its result, the nodes from
    /// there to here. The partitioner then gathers a factor, and each device works out only its own piece.
    /// It does the same with the updates of a scatter, such as the gradient of an embedding.
    fn small_product_behind(&self, sum: NodeId) -> Option<Vec<NodeId>> {
        let (model, graph) = (self.model, self.graph);
        let moved = |&node: &NodeId| graph.moved_operands(model, node)?.first().copied();
        let behind =
            |node| std::iter::successors(graph.operands(node).first().copied(), moved).take(MAX_MOVES);
        let mut nodes: Vec<_> = behind(sum).collect();
        let product = *nodes.last()?;
        let factors = if graph.is_product(model, product) {
            graph.operands(product).get(..2)?
        } else if self.is_scatter(product) {
            nodes.extend(behind(product));
            graph.operands(product).get(1..)?
        } else {
            return None;
        };
        let largest = factors.iter().map(|&each| graph[each].element_count()).max()?;
        let (term, total) = (self.replication.spread(product), self.replication.spread(sum));
        let is_small = largest.saturating_mul(total.copies) <= graph[product].element_count();
        (term.copies == 1 && total.axes == 0 && is_small).then_some(nodes)
    }

    /// For each node, whether it is such a product, or on its way to a sum that is cut.
    fn terms_of_small_products(&self, dims: &[Option<usize>]) -> Vec<bool> {
        let mut is_term = vec![false; dims.len()];
        for sum in (0..dims.len()).filter(|&node| dims[node].is_some() && self.is_sum(node)) {
            self.small_product_behind(sum).into_iter().flatten().for_each(|node| is_term[node] = true);
        }
        is_term
    }

    /// Any other sum over the axis has to be made whole before it is cut.
    fn can_cut(&self, (node, dim): End) -> bool {
        let is_summed = self.is_sum(node) && self.small_product_behind(node).is_none();
        let is_divisible = self.graph[node].dims().get(dim).is_some_and(|each| each.size % self.size == 0);
        is_divisible && !is_summed && !self.differs(node) && !self.works_along((node, dim))
    }

    /// Whether it is a kernel or a routine of linear algebra, which can only be cut along a batch.
    fn is_routine(&self, node: NodeId) -> bool {
        let (model, graph) = (self.model, self.graph);
        match model.module[graph[node].id].opcode {
            Opcode::Cholesky | Opcode::TriangularSolve | Opcode::Fft => true,
            Opcode::CustomCall => {
                !graph.is_product(model, node) && graph.moved_operands(model, node).is_none()
            }
            _ => false,
        }
    }

    /// Whether each element of the result needs all of this dimension.
    fn works_along(&self, (node, dim): End) -> bool {
        let (module, id) = (self.model.module, self.graph[node].id);
        if module[id].opcode == Opcode::Sort {
            return module.attributes(id).ints(Key::Dimensions).contains(&(dim as i64));
        }
        dim + 2 >= self.graph[node].dims().len() && self.is_routine(node)
    }

    /// Whether an instruction that all devices of the axis run alike cannot work on the pieces of this operand.
    ///
    /// If both factors of `q @ k.T` are cut along the sequence, the result can follow only one, and the other is
    /// gathered. So is a stack of weights that is cut along the dimension that a loop slices.
    fn clashes(&self, user: NodeId, operand: End, dims: &[Option<usize>]) -> bool {
        let opcode = self.model.module[self.graph[user].id].opcode;
        let is_product = self.graph.is_product(self.model, user);
        if !is_product && !matches!(opcode, Opcode::Sort | Opcode::DynamicSlice) && !self.is_routine(user) {
            return false;
        }
        let own = &self.links.all[self.links.all.partition_point(|link| link.maker < user)..];
        let own = &own[..own.partition_point(|link| link.maker == user).min(MAX_LINKS)];
        let ties = |end: End| {
            own.iter().any(|link| [(operand, end), (end, operand)].contains(&(link.from, link.to)))
        };
        let follows = |node: NodeId| dims[node].is_some_and(|dim| ties((node, dim)));
        if !is_product {
            return !follows(user);
        }
        let is_summed = self.graph.operands(user).iter().take(2).any(|&factor| follows(factor));
        dims[user].is_some() && !follows(user) && !is_summed
    }

    /// For each node, the dimension of it that is cut.
    fn spread(&self, seeds: &[End], reaches_arguments: bool) -> Vec<Option<usize>> {
        let mut dims = vec![None; self.graph.nodes.len()];
        let mut pending: VecDeque<_> = seeds.iter().copied().collect();
        while let Some((node, dim)) = pending.pop_front() {
            if dims[node].is_some() || !self.can_cut((node, dim)) {
                continue;
            }
            dims[node] = Some(dim);
            let may_reach = |end: &End| {
                dims[end.0].is_none() && (reaches_arguments || self.graph[end.0].role != Role::Argument)
            };
            let linked = self.links.neighbours((node, dim));
            pending.extend(linked.filter(may_reach));
        }
        dims
    }

    /// For each node that is cut, the steps at which it is needed whole.
    fn needs_whole(&self, dims: &[Option<usize>], steps: &[Step]) -> Vec<Option<Span>> {
        let graph = self.graph;
        let mut needs: Vec<Option<Span>> = vec![None; graph.nodes.len()];
        for user in (0..graph.nodes.len()).rev() {
            let (node, step) = (&graph[user], steps[graph[user].scheduled.index()]);
            let opcode = self.model.module[node.id].opcode;
            let reads_part = matches!(opcode, Opcode::Slice | Opcode::DynamicSlice | Opcode::Gather);
            if node.role != Role::Computed {
                continue;
            }
            // What is needed whole is gathered where it lies in memory, and so not inside a fusion.
            let passed_on =
                needs[user].filter(|_| opcode == Opcode::Bitcast || !self.is_result_of_its_step(user));
            for &operand in graph.operands(user) {
                let Some(dim) = dims[operand] else { continue };
                let is_needed =
                    if self.differs(user) { !reads_part } else { self.clashes(user, (operand, dim), dims) };
                let span = if is_needed { Some((step, step)) } else { passed_on.filter(|_| !reads_part) };
                needs[operand] = needs[operand].into_iter().chain(span).reduce(widest);
            }
        }
        needs
    }

    fn is_result_of_its_step(&self, node: NodeId) -> bool {
        self.graph.leaves(self.graph[node].scheduled).iter().take(64).any(|&each| each == node)
    }
}
