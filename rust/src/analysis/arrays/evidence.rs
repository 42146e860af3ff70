//! What the partitioned module shows of each array of the module as it was written.
//!
//! Passes rename instructions, but hand on their op_name and their line. The size of such an instruction's result
//! on one device tells how many pieces the array is in, and the devices on which it differs tell along which axes.

use std::borrow::Cow;

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::graph::{Graph, NodeId, Role};
use super::replication::{Axes, Content, Replication};
use crate::analysis::Model;
use crate::analysis::backends::Backend;
use crate::analysis::origins::written_line;
use crate::ir::shape::PerDim;
use crate::schema::{Opcode, Traits};
use crate::source::diagnostic::Result;

/// A line with more kinds of array than this, such as an optimiser's, says nothing of any one.
const MAX_KINDS: usize = 32;

#[derive(Clone)]
pub struct Evidence {
    /// Those that the array may be cut along.
    pub axes: Axes,
    /// The counts of pieces that it may be in. Empty if they are not known.
    pub piece_counts: SmallVec<[i64; 2]>,
    /// The count of pieces along each dimension.
    pub tiles: Option<PerDim<i64>>,
}

impl Evidence {
    pub const NONE: Self = Self { axes: Axes::MAX, piece_counts: SmallVec::new_const(), tiles: None };
}

/// The op_name, the line and the opcode. All products count as a `dot`.
type Name<'d> = (Cow<'d, [u8]>, Option<(Cow<'d, [u8]>, i32)>, Opcode);

/// Only products and arithmetic on single elements have one. The partitioner adds slices, reshapes and the
/// like of its own, under the name of what they serve.
fn name_of<'d>(model: Model<'d>, graph: &Graph, id: NodeId) -> Option<Name<'d>> {
    let (node, opcode) = (&graph[id], model.module[graph[id].id].opcode);
    if node.role != Role::Computed || node.leaf > 0 || node.element_count() <= 1 {
        return None;
    }
    let is_product = graph.is_product(model, id);
    if !is_product && (!opcode.has(Traits::ELEMENTWISE) || opcode.has(Traits::REPACKS)) {
        return None;
    }
    let op_name = Some(graph.op_name(model, id)).filter(|name| !name.is_empty())?;
    let line = graph.outwards(id).find_map(|each| written_line(model.document, each));
    Some((op_name, line, if is_product { Opcode::Dot } else { opcode }))
}

/// For each node of the module as written.
pub fn gather(
    written: Model<'_>,
    partitioned: Model<'_>,
    replication: &Replication,
) -> Result<Vec<Evidence>> {
    let (whole, local) = (written.array_graph()?, partitioned.array_graph()?);
    let mut namesakes = HashMap::<Name<'_>, Vec<NodeId>>::new();
    for (node, name) in
        (0..local.nodes.len()).filter_map(|node| Some((node, name_of(partitioned, local, node)?)))
    {
        let kinds = namesakes.entry(name).or_default();
        let is_alike = |&known: &NodeId| {
            local[known].dims() == local[node].dims()
                && replication.partition(known) == replication.partition(node)
        };
        if kinds.len() <= MAX_KINDS && !kinds.iter().any(is_alike) {
            kinds.push(node);
        }
    }
    let comparer = Comparer { whole, local, replication };
    // The GPU compiler transposes shapes into the order of their layouts.
    let keeps_order = partitioned.backend() != Backend::Gpu;
    let evidence_of = |node: NodeId| {
        let name = name_of(written, whole, node)?;
        let kinds = namesakes.get(&name).filter(|kinds| kinds.len() <= MAX_KINDS)?;
        if name.2 == Opcode::Dot {
            comparer.of_product(kinds)
        } else {
            comparer.of_pieces(node, kinds, keeps_order)
        }
    };
    let mut all: Vec<_> =
        (0..whole.nodes.len()).map(|node| evidence_of(node).unwrap_or(Evidence::NONE)).collect();
    for (ours, theirs) in [(&whole.arguments, &local.arguments), (&whole.results, &local.results)] {
        for (node, piece) in ours.clone().zip(theirs.clone()).filter(|_| ours.len() == theirs.len()) {
            all[node] = comparer.of_pieces(node, &[piece], true).unwrap_or(Evidence::NONE);
        }
    }
    Ok(all)
}

struct Comparer<'c> {
    whole: &'c Graph,
    local: &'c Graph,
    replication: &'c Replication,
}

impl Comparer<'_> {
    /// A device's result may be only one term of a sum, so its size says nothing.
    fn of_product(&self, namesakes: &[NodeId]) -> Option<Evidence> {
        let axes = namesakes.iter().try_fold(0, |axes, &each| {
            (self.replication.content(each) != Content::Filled)
                .then(|| axes | self.replication.spread(each).axes)
        })?;
        Some(Evidence { axes, ..Evidence::NONE })
    }

    fn tiles(&self, node: NodeId, piece: NodeId) -> Option<PerDim<i64>> {
        let (whole, part) = (self.whole[node].dims(), self.local[piece].dims());
        if whole.len() != part.len() {
            return None;
        }
        let count = |(whole, part): (i64, i64)| (part > 0 && whole % part == 0).then(|| whole / part);
        whole.iter().zip(part).map(|pair| count((pair.0.size, pair.1.size))).collect()
    }

    fn of_pieces(&self, node: NodeId, namesakes: &[NodeId], keeps_order: bool) -> Option<Evidence> {
        let (elements, devices) =
            (self.whole[node].element_count(), self.replication.partitions.device_count() as i64);
        let count_of = |piece: NodeId| {
            let part =
                Some(self.local[piece].element_count()).filter(|&part| part > 0 && elements % part == 0)?;
            Some(elements / part).filter(|&count| count > 0 && devices % count == 0)
        };
        let fitting: SmallVec<[_; 4]> =
            namesakes.iter().filter_map(|&piece| Some((piece, count_of(piece)?))).collect();
        let tiles = self.tiles(node, fitting.first()?.0).filter(|_| keeps_order);
        let mut evidence = Evidence { axes: 0, piece_counts: SmallVec::new(), tiles };
        for (piece, count) in fitting {
            // Fewer kinds of piece than pieces means that some are equal by chance, as those of a broadcast are.
            let spread = self.replication.spread(piece);
            evidence.axes |= if devices / spread.copies < count { Axes::MAX } else { spread.axes };
            evidence.piece_counts.push(count);
            evidence.tiles = evidence.tiles.filter(|tiles| Some(tiles) == self.tiles(node, piece).as_ref());
        }
        Some(evidence)
    }
}
