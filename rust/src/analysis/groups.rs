//! The devices that take part together in a collective, and the axes of a mesh that they lie along.

use super::Model;
use super::backends::{self, jax};
use super::wrappers::without_start;
use crate::ir::devices::{Mesh, ReplicaGroups};
use crate::ir::group_ids::Ids;
use crate::ir::sharding::{Form, Sharding};
use crate::ir::{InstructionId, Module, Value};
use crate::schema::{Key, Opcode, ShapeRule, Traits};
use crate::source::diagnostic::{Result, fault, shown};
use crate::source::limits::MAX_EXPANDED_DEVICES;
use crate::text::document::Document;

/// Every mesh that a sharding or some replica groups spell out, with repeats.
fn written_meshes(module: &Module) -> impl Iterator<Item = &Mesh> {
    module.values.iter().flat_map(|value| {
        let of_groups = match value {
            Value::ReplicaGroups(groups) => match &**groups {
                ReplicaGroups::Mesh { mesh, .. } => Some(mesh),
                ReplicaGroups::Lists(_) | ReplicaGroups::Iota { .. } => None,
            },
            _ => None,
        };
        let shardings = if let Value::Sharding(sharding) = value { sharding.leaves() } else { &[] };
        let named = shardings
            .iter()
            .filter_map(|leaf| if let Form::Named(named) = &leaf.form { Some(&named.mesh) } else { None });
        named.chain(of_groups)
    })
}

pub fn is_users_mesh(mesh: &Mesh) -> bool {
    matches!(mesh, Mesh::Axes { names, .. } if !names.is_empty() && !names.iter().all(|name| jax::is_invented_axis(name)))
}

/// The distinct meshes whose axes the user has named, in the order of the text.
pub fn users_meshes(module: &Module) -> Vec<&Mesh> {
    /// No program has more, and each is tried against every collective.
    const MOST: usize = 16;
    let mut found: Vec<&Mesh> = Vec::new();
    for mesh in written_meshes(module).filter(|mesh| is_users_mesh(mesh)) {
        if found.len() < MOST && !found.contains(&mesh) {
            found.push(mesh);
        }
    }
    found
}

/// How many devices the module runs on.
#[derive(Debug, Clone, Copy)]
pub struct Topology {
    pub replicas: i64,
    /// `None` where nothing says: a proto has no such field, so only its shardings can tell.
    pub partitions: Option<i64>,
    /// Whether it runs on several TPU slices, each of which has `partitions` devices.
    pub spans_slices: bool,
}

impl Topology {
    pub fn new(document: &Document) -> Self {
        let (module, header) = (&document.module, document.module.header());
        let tiled = module
            .values
            .iter()
            .filter_map(|value| if let Value::Sharding(each) = value { Some(each) } else { None });
        let tiled = tiled.flat_map(Sharding::leaves).filter_map(|leaf| {
            if let Form::Tiled(tiled) = &leaf.form { Some(tiled.devices.count()) } else { None }
        });
        let replicas = header.int(Key::ReplicaCount).unwrap_or(1).max(1);
        let implied =
            || tiled.chain(written_meshes(module).map(Mesh::device_count)).max().filter(|_| replicas == 1);
        let partitions =
            header.int(Key::NumPartitions).or_else(implied).or((!module.is_from_proto).then_some(1));
        Self {
            replicas,
            partitions: partitions.map(|count| count.max(1)),
            spans_slices: backends::spans_slices(document),
        }
    }

    /// Whether the module can run on a mesh of this many devices: those of one replica, or all.
    pub fn fits_mesh(self, count: i64) -> bool {
        let Some(partitions) = self.partitions else { return true };
        let total = partitions.saturating_mul(self.replicas);
        total == 1 || count == partitions || count == total || self.spans_slices && count % total == 0
    }
}

/// The groups of one collective.
pub struct Groups<'d> {
    model: Model<'d>,
    id: InstructionId,
    topology: Topology,
    pub ids: Ids,
    /// Replica groups, or a permute's pairs. `None` stands for one group of all.
    written: Option<&'d Value>,
}

impl<'d> Groups<'d> {
    /// Takes a collective, or the async start of one.
    pub fn new(model: Model<'d>, given: InstructionId) -> Result<Self> {
        let (document, module) = (model.document, model.module);
        let id = module.async_computation(given).map_or(given, |wrapper| module.root(wrapper));
        let (opcode, attrs) = (module[id].opcode, module.attributes(id));
        if !opcode.has(Traits::COLLECTIVE) {
            let (name, opcode) =
                (shown(document.instruction_name(given)), shown(document.opcode_name(given)));
            return Err(fault!(Sharding, "{name} is a {opcode}, which has no replica groups"));
        }
        let ids = Ids::of(opcode, attrs);
        let groups = attrs
            .stored(Key::ReplicaGroups)
            .filter(|value| matches!(value, Value::ReplicaGroups(all) if all.count() > 0));
        Ok(Self {
            model,
            id,
            topology: model.topology(),
            ids,
            written: groups.or(attrs.stored(Key::SourceTargetPairs)),
        })
    }

    /// Equal for collectives whose groups are equal for sure.
    pub fn identity(&self) -> (Ids, usize) {
        (self.ids, self.written.map_or(self.id.index(), |value| std::ptr::from_ref(value) as usize))
    }

    pub fn is_pairs(&self) -> bool {
        matches!(self.written, Some(Value::IntLists(_)))
    }

    /// Whether it is a permute in which each device only keeps its own data.
    pub fn is_identity(&self) -> bool {
        matches!(self.written, Some(Value::IntLists(pairs)) if pairs.iter().all(|pair| pair.first() == pair.last()))
    }

    /// The mesh that the groups are written over.
    pub fn mesh(&self) -> Option<&'d Mesh> {
        let Some(Value::ReplicaGroups(groups)) = self.written else { return None };
        if let ReplicaGroups::Mesh { mesh, .. } = &**groups { Some(mesh) } else { None }
    }

    /// How many ids the largest group lists, or would list where `{}` stands for all.
    fn written_size(&self) -> Option<i64> {
        let Topology { replicas, partitions, .. } = self.topology;
        match self.written {
            Some(Value::ReplicaGroups(groups)) => Some(groups.largest_size()),
            Some(_) => Some(2),
            None if replicas == 1 && partitions.unwrap_or(1) == 1 => self.size_from_shapes(),
            None => match self.ids {
                Ids::Devices => replicas.checked_mul(partitions?),
                Ids::Partitions => partitions,
                Ids::Replicas | Ids::WholeReplicas => Some(replicas),
            },
        }
    }

    fn size_from_shapes(&self) -> Option<i64> {
        let (module, opcode) = (self.model.module, self.model.module[self.id].opcode);
        if opcode == Opcode::AllToAll && !module.attributes(self.id).has(Key::Dimensions) {
            return Some(module.operands(self.id).len() as i64).filter(|&count| count > 0);
        }
        if !matches!(without_start(opcode).shape_rule(), ShapeRule::AllGather | ShapeRule::ReduceScatter) {
            return None;
        }
        let given = module
            .operands(self.id)
            .try_fold(0i64, |sum, id| sum.checked_add(self.model.size(id).elements?))?;
        let made =
            self.model.size(self.id).elements? - if opcode.has(Traits::ASYNC_START) { given } else { 0 };
        given.max(made).checked_div(given.min(made)).filter(|&size| size > 0)
    }

    /// How many devices the largest group has; `None` if the module does not say.
    pub fn size(&self) -> Option<i64> {
        let is_from_shapes = self.written.is_none() && self.topology.partitions.unwrap_or(1) == 1;
        match self.ids {
            Ids::WholeReplicas if !is_from_shapes => {
                self.written_size()?.checked_mul(self.topology.partitions?)
            }
            Ids::WholeReplicas | Ids::Devices | Ids::Partitions | Ids::Replicas => self.written_size(),
        }
    }

    /// How many ids `listed` would give.
    pub fn listed_count(&self) -> Option<i64> {
        let count = match self.written {
            Some(Value::ReplicaGroups(groups)) => groups.count(),
            Some(Value::IntLists(pairs)) => pairs.len() as i64,
            _ => 1,
        };
        let copies = match self.ids {
            Ids::Devices => 1,
            Ids::Partitions => self.topology.replicas,
            Ids::Replicas | Ids::WholeReplicas => self.topology.partitions.unwrap_or(1),
        };
        Some(count.saturating_mul(self.written_size()?).saturating_mul(copies))
    }

    /// Each group's devices, where a device is `replica * partitions + partition`.
    pub fn listed(&self) -> Result<Vec<Vec<i64>>> {
        let (Some(count), Some(_)) = (self.listed_count(), self.size()) else {
            let name = shown(self.model.document.instruction_name(self.id));
            return Err(fault!(Sharding, "{name} runs on all devices, but the module does not say how many"));
        };
        if count > MAX_EXPANDED_DEVICES {
            return Err(fault!(
                Limit,
                "this would list {count} devices; the limit is {MAX_EXPANDED_DEVICES}"
            ));
        }
        let groups: Vec<Vec<i64>> = match self.written {
            Some(Value::ReplicaGroups(groups)) => {
                (0..groups.count()).map(|index| groups.group(index)).collect()
            }
            Some(Value::IntLists(pairs)) => pairs.clone(),
            _ => vec![(0..self.written_size().unwrap_or(0)).collect()],
        };
        let mut partitions = self.topology.partitions.unwrap_or(1);
        if self.ids == Ids::Partitions {
            partitions = groups.iter().flatten().fold(partitions, |most, &id| most.max(id.saturating_add(1)));
        }
        let device =
            |replica: i64, partition: i64| replica.saturating_mul(partitions).saturating_add(partition);
        let mut listed = Vec::new();
        match self.ids {
            Ids::Devices => listed = groups,
            Ids::Partitions => {
                for replica in 0..self.topology.replicas * i64::from(!groups.is_empty()) {
                    listed.extend(
                        groups.iter().map(|group| group.iter().map(|&each| device(replica, each)).collect()),
                    );
                }
            }
            Ids::Replicas => {
                for group in &groups {
                    listed.extend(
                        (0..partitions)
                            .map(|partition| group.iter().map(|&each| device(each, partition)).collect()),
                    );
                }
            }
            Ids::WholeReplicas => {
                let whole = |&replica: &i64| (0..partitions).map(move |partition| device(replica, partition));
                listed.extend(groups.iter().map(|group| group.iter().flat_map(whole).collect()));
            }
        }
        Ok(listed)
    }
}
