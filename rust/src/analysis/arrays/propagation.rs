//! The sharding of every array of a module that is not yet partitioned.
//!
//! The shardings that the module states spread along the dimensions that its instructions share, as in Shardy.
//! Where the partitioned module is at hand, an array takes only what agrees with its pieces there. So a conflict
//! is decided as XLA decided it, and an array that cannot be made to agree has no sharding rather than a wrong one.

use std::ops::Range;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::evidence::{self, Evidence};
use super::graph::{Graph, NodeId, Role};
use super::links::{End, Link, Strength};
use super::replication::{Axes, Replication};
use crate::analysis::Model;
use crate::analysis::backends::jax;
use crate::analysis::costs::manual::Regions;
use crate::ir::InstructionId;
use crate::ir::shape::PerDim;
use crate::schema::{Key, Opcode, Traits};
use crate::source::diagnostic::Result;

/// Each sweep goes through the module and back, and most programs need two or three.
const MAX_SWEEPS: usize = 12;
/// Sets of axes are tried one by one, and so only among this many.
const MAX_FREE_AXES: u32 = 6;

/// For each dimension, its axes, major first, and whether more may follow. None at all means replicated.
pub type Stated = Vec<(Vec<usize>, bool)>;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Placement {
    /// Those of each dimension. `None` if they cannot be told.
    pub axes: Option<PerDim<AxisList>>,
    /// `None` if it cannot be told.
    pub piece_count: Option<i64>,
    /// Inside a `shard_map`, how many devices have an array of their own. Elsewhere 1.
    pub manual_devices: u128,
}

/// An argument, a result, or all the intermediates of one line that have one shape and placement.
pub struct Row {
    pub node: NodeId,
    pub placement: Placement,
    pub is_inferred: bool,
    pub count: usize,
}

pub struct Rows {
    pub arguments: Vec<Row>,
    pub results: Vec<Row>,
    pub intermediates: Vec<Row>,
}

/// One instruction for each distinct sharding that is stated, and for each node the place of its own among them.
pub fn statements(model: Model<'_>) -> Result<(Vec<InstructionId>, Vec<Option<usize>>)> {
    let (document, module) = (model.document, model.module);
    let (mut distinct, mut known) = (Vec::new(), HashMap::new());
    let mut place_of = |id: InstructionId| {
        let attrs = module.attributes(id);
        let own = attrs.sharding().map(std::ptr::from_ref);
        let shardys = if attrs.has(Key::FrontendAttributes) {
            let keys = [jax::SHARDY_SHARDING, jax::SHARDY_OUT_SHARDINGS];
            keys.into_iter().find_map(|key| document.frontend_attribute(id, key))
        } else {
            None
        };
        if own.is_none() && shardys.is_none() {
            return None;
        }
        Some(*known.entry((own, shardys)).or_insert_with(|| {
            distinct.push(id);
            distinct.len() - 1
        }))
    };
    let places = model.array_graph()?.nodes.iter().map(|node| place_of(node.id)).collect();
    Ok((distinct, places))
}

/// Axes, major first. There are at most as many as `Axes` has bits.
pub type AxisList = SmallVec<[u8; 8]>;

#[derive(Clone)]
struct Dimension {
    axes: AxisList,
    /// Whether more may follow.
    is_open: bool,
}

struct State {
    /// Where its dimensions stand among those of all nodes.
    dims: Range<usize>,
    evidence: Evidence,
    manual_devices: u128,
    /// Whether it is stated, or is the only sharding that fits the pieces of an argument or a result.
    is_certain: bool,
}

/// A link, with the place of each end among all dimensions.
struct Tie<'p> {
    link: &'p Link,
    from: u32,
    to: u32,
}

pub struct Propagation<'p> {
    model: Model<'p>,
    graph: &'p Graph,
    sizes: &'p [i64],
    states: Vec<State>,
    dims: Vec<Dimension>,
}

impl<'p> Propagation<'p> {
    /// `stated` has the leaves of each of the `statements`, where they can be put on the mesh. `sizes` has at
    /// most as many axes as `Axes` has bits.
    pub fn new(model: Model<'p>, sizes: &'p [i64], stated: &[Vec<Option<Stated>>]) -> Result<Self> {
        let (graph, (_, places)) = (model.array_graph()?, statements(model)?);
        let regions = Regions::new(model, model.calls()?);
        let mut dims = Vec::with_capacity(graph.nodes.iter().map(|node| node.dims().len()).sum());
        let state = |(id, place): (NodeId, Option<usize>)| {
            let (node, rank, first) = (&graph[id], graph[id].dims().len(), dims.len());
            let leaves = place.and_then(|place| stated.get(place)).map_or(&[][..], Vec::as_slice);
            let own = leaves.get(if leaves.len() == 1 { 0 } else { node.leaf }).and_then(Option::as_ref);
            let own = own.filter(|dims| dims.iter().flat_map(|dim| &dim.0).all(|&axis| axis < sizes.len()));
            if let Some(own) = own.filter(|own| own.len() == rank) {
                for (axes, is_open) in own {
                    dims.push(Dimension {
                        axes: axes.iter().map(|&axis| axis as u8).collect(),
                        is_open: *is_open,
                    });
                }
            }
            let is_replicated = own.is_some_and(Vec::is_empty);
            dims.resize(first + rank, Dimension { axes: AxisList::new(), is_open: !is_replicated });
            let is_certain = dims[first..].iter().all(|dim| !dim.is_open);
            let manual_devices = regions.devices(model, model.module.parent(node.id), node.id);
            State { dims: first..first + rank, evidence: Evidence::NONE, manual_devices, is_certain }
        };
        let states = places.into_iter().enumerate().map(state).collect();
        Ok(Self { model, graph, sizes, states, dims })
    }

    fn place(&self, (node, dim): End) -> usize {
        self.states[node].dims.start + dim
    }

    /// Those of each dimension.
    fn axes(&self, node: NodeId) -> impl Iterator<Item = &AxisList> {
        self.dims[self.states[node].dims.clone()].iter().map(|dim| &dim.axes)
    }

    fn used(&self, node: NodeId) -> impl Iterator<Item = u8> {
        self.axes(node).flatten().copied()
    }

    fn free_axes(&self, node: NodeId) -> Axes {
        self.used(node).fold(self.states[node].evidence.axes, |free, axis| free & !(1 << axis))
    }

    /// For a stage after XLA's own propagation, where an array without a sharding is replicated.
    pub fn take_as_final(&mut self) {
        self.states.iter_mut().for_each(|state| state.is_certain = true);
    }

    pub fn infer(&mut self, partitioned: Option<(Model<'_>, &Replication)>) -> Result<()> {
        let graph = self.graph;
        if let Some((module, replication)) = partitioned {
            for (node, evidence) in evidence::gather(self.model, module, replication)?.into_iter().enumerate()
            {
                if self.states[node].is_certain {
                    continue;
                }
                self.states[node].evidence = evidence;
                self.complete(node, false);
                let is_at_the_edge = matches!(graph[node].role, Role::Argument | Role::Result);
                let has_tiles = self.states[node].evidence.tiles.is_some();
                self.states[node].is_certain = is_at_the_edge && has_tiles && self.agrees(node);
            }
        }
        let is_global =
            |link: &&Link| [link.from.0, link.to.0].iter().all(|&end| self.states[end].manual_devices == 1);
        let tie = |link| Tie { link, from: self.place(link.from) as u32, to: self.place(link.to) as u32 };
        let ties: Vec<_> = self.model.links()?.all.iter().filter(is_global).map(tie).collect();
        self.apply_constraints(&ties);
        for strength in [Strength::PassThrough, Strength::Other] {
            self.sweep(&ties, strength);
        }
        if (0..graph.nodes.len()).fold(false, |any, node| self.complete(node, true) | any) {
            self.sweep(&ties, Strength::Other);
        }
        // Shardy states a result's sharding on an instruction just before it.
        for result in graph.results.clone() {
            if let &[given] = graph.operands(result)
                && self.states[given].is_certain
                && self.axes(given).eq(self.axes(result))
                && jax::sharding_kind(self.model.document, graph[given].id) == Some("result")
            {
                self.states[result].is_certain = true;
            }
        }
        Ok(())
    }

    /// A constraint holds for the array that it is given too, even where it says that a dimension is not cut.
    fn apply_constraints(&mut self, ties: &[Tie<'_>]) {
        for &Tie { link, from, to } in
            ties.iter().rev().filter(|tie| tie.link.strength == Strength::Annotation)
        {
            self.extend(link.to, link.from);
            let (stated, given) = (&self.dims[to as usize], &self.dims[from as usize]);
            let has_evidence = !self.states[link.from.0].evidence.piece_counts.is_empty();
            if !stated.is_open && stated.axes == given.axes && !has_evidence {
                self.dims[from as usize].is_open = false;
            }
        }
    }

    fn sweep(&mut self, ties: &[Tie<'_>], weakest: Strength) {
        // The counts alone settle nearly every tie.
        let has_more = |this: &Self, one: u32, other: u32| {
            this.dims[one as usize].axes.len() > this.dims[other as usize].axes.len()
        };
        for _ in 0..MAX_SWEEPS {
            let mut has_grown = false;
            for &Tie { link, from, to } in ties {
                has_grown |=
                    has_more(self, from, to) && link.strength <= weakest && self.extend(link.from, link.to);
            }
            for &Tie { link, from, to } in ties.iter().rev() {
                has_grown |=
                    has_more(self, to, from) && link.strength <= weakest && self.extend(link.to, link.from);
            }
            if !has_grown {
                break;
            }
        }
    }

    fn count_of(&self, axes: impl Iterator<Item = u8>) -> i64 {
        axes.fold(1, |count, axis| count.saturating_mul(self.sizes[usize::from(axis)]))
    }

    /// Gives one dimension the further axes of another, as far as it can take them. Says whether it took any.
    fn extend(&mut self, from: End, (node, dim): End) -> bool {
        let (place, mut has_grown) = (self.place((node, dim)), false);
        loop {
            let (given, own) = (&self.dims[self.place(from)].axes, &self.dims[place]);
            let next = given.get(own.axes.len()).filter(|_| own.is_open && given.starts_with(&own.axes));
            let Some(&axis) = next else { break };
            let is_as_long = self.graph[from.0].dims()[from.1].size == self.graph[node].dims()[dim].size;
            if !self.can_take((node, dim), axis, is_as_long) {
                break;
            }
            self.dims[place].axes.push(axis);
            has_grown = true;
        }
        has_grown
    }

    fn can_take(&self, (node, dim): End, axis: u8, may_be_uneven: bool) -> bool {
        let Evidence { tiles, piece_counts, .. } = &self.states[node].evidence;
        let tile_count = self.count_of(self.dims[self.place((node, dim))].axes.iter().copied().chain([axis]));
        let piece_count = self.count_of(self.used(node).chain([axis]));
        self.free_axes(node) >> axis & 1 == 1
            && (may_be_uneven || self.graph[node].dims()[dim].size % tile_count == 0)
            && tiles.as_ref().is_none_or(|tiles| tiles[dim] % tile_count == 0)
            && (piece_counts.is_empty() || piece_counts.iter().any(|count| count % piece_count == 0))
    }

    /// Gives each dimension the axes that it lacks for its tiles, if just one set of them would do. The order of
    /// several is a guess, which is made only `at_last`. Says whether any was given.
    fn complete(&mut self, node: NodeId, at_last: bool) -> bool {
        let Some(tiles) = self.states[node].evidence.tiles.clone() else { return false };
        let (axis_count, mut has_grown) = (self.sizes.len() as u8, false);
        let all = Axes::MAX.checked_shr(Axes::BITS - u32::from(axis_count)).unwrap_or(0);
        // What one dimension takes may leave just one choice to an earlier one.
        for dim in (0..tiles.len()).chain(0..tiles.len()).filter(|&dim| tiles[dim] > 1) {
            let (place, free) = (self.place((node, dim)), self.free_axes(node) & all);
            let had = self.count_of(self.dims[place].axes.iter().copied());
            if !self.dims[place].is_open || had == tiles[dim] || free.count_ones() > MAX_FREE_AXES {
                continue;
            }
            let members = |set: Axes| (0..axis_count).filter(move |axis| set >> axis & 1 == 1);
            let subsets =
                std::iter::successors(Some(free), |&set| set.checked_sub(1).map(|below| below & free));
            let mut fitting =
                subsets.filter(|&set| had.saturating_mul(self.count_of(members(set))) == tiles[dim]);
            if let (Some(set), None) = (fitting.next(), fitting.next())
                && (at_last || set.count_ones() == 1)
            {
                self.dims[place].axes.extend(members(set));
                has_grown = true;
            }
        }
        has_grown
    }

    fn agrees(&self, node: NodeId) -> bool {
        let counts = &self.states[node].evidence.piece_counts;
        counts.is_empty() || counts.contains(&self.count_of(self.used(node)))
    }

    fn row(&self, node: NodeId) -> Row {
        let state = &self.states[node];
        let is_known = state.manual_devices == 1 && self.agrees(node);
        let counts = &state.evidence.piece_counts;
        let shown = counts.first().copied().filter(|&first| counts.iter().all(|&count| count == first));
        let placement = Placement {
            axes: is_known.then(|| self.axes(node).cloned().collect()),
            piece_count: if is_known { Some(self.count_of(self.used(node))) } else { shown },
            manual_devices: state.manual_devices,
        };
        Row { node, placement, is_inferred: !state.is_certain, count: 1 }
    }

    /// Broadcasts and constants are no intermediates, since they seldom take memory, and nor are scalars.
    pub fn rows(&self) -> Rows {
        let (model, graph) = (self.model, self.graph);
        let (mut intermediates, mut known) = (Vec::<Row>::new(), HashMap::new());
        for (id, node) in graph.nodes.iter().enumerate() {
            let opcode = model.module[node.id].opcode;
            let is_made = matches!(node.role, Role::Computed | Role::Collective(_))
                && opcode != Opcode::Broadcast
                && !opcode.has(Traits::BOOKKEEPING)
                && !(opcode == Opcode::CustomCall && jax::enters_manual(model.document, node.id));
            let Some(array) = node.shape.array().filter(|_| is_made && node.element_count() > 1) else {
                continue;
            };
            let line = graph.outwards(id).find_map(|each| model.origins().users_line(model.document, each));
            // JAX puts a nameless reshape and an annotation before each result, to carry its sharding.
            let has_same_shape = |&given: &NodeId| graph[given].shape.is_compatible(&node.shape);
            let moved = graph.moved_operands(model, id).unwrap_or_default();
            if line.is_none() && graph.op_name(model, id).is_empty() && moved.iter().any(has_same_shape) {
                continue;
            }
            let row = self.row(id);
            let key = (line, array.element, &array.dims, row.placement.clone());
            let place = *known.entry(key).or_insert(intermediates.len());
            match intermediates.get_mut(place) {
                Some(alike) => {
                    (alike.count, alike.is_inferred) = (alike.count + 1, alike.is_inferred && row.is_inferred)
                }
                None => intermediates.push(row),
            }
        }
        Rows {
            arguments: graph.arguments.clone().map(|node| self.row(node)).collect(),
            results: graph.results.clone().map(|node| self.row(node)).collect(),
            intermediates,
        }
    }
}
