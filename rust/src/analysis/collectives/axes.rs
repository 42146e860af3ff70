//! Which of the user's mesh axes a collective runs along.

use hashbrown::HashMap;

use crate::analysis::Model;
use crate::analysis::groups::{Groups, Topology, is_users_mesh, users_meshes};
use crate::ir::devices::{Iota, Mesh};
use crate::ir::group_ids::Ids;
use crate::source::diagnostic::{Result, fault};
use crate::source::limits::MAX_EXPANDED_DEVICES;

/// The axes along which the members of a group differ, in the mesh's order.
#[derive(Debug, Clone, PartialEq)]
pub struct Axes<'m> {
    pub names: Vec<&'m [u8]>,
    /// Whether a group holds only some of the devices along these axes.
    pub is_partial: bool,
}

pub struct Matcher<'m> {
    meshes: Vec<&'m Mesh>,
    /// Whether the caller chose the mesh, which then overrides those that groups are written over.
    is_chosen: bool,
    topology: Topology,
    known: HashMap<(Ids, usize), Option<Axes<'m>>>,
    /// How many more devices may be looked at. A few bytes of text can name millions.
    allowance: i64,
}

impl<'m> Matcher<'m> {
    /// `declared` are meshes that the module holds in some other form than HLO's.
    pub fn new(model: Model<'m>, chosen: Option<&'m Mesh>, declared: &'m [Mesh]) -> Result<Self> {
        let topology = model.topology();
        if let Some(count) = chosen.map(Mesh::device_count).filter(|&count| !topology.fits_mesh(count)) {
            let total = topology.partitions.unwrap_or(1).saturating_mul(topology.replicas);
            let each = if topology.spans_slices { " in each slice" } else { "" };
            return Err(fault!(
                Sharding,
                "the mesh has {count} devices, but the module runs on {total}{each}"
            ));
        }
        let meshes = match chosen {
            Some(mesh) => vec![mesh],
            None => users_meshes(model.module)
                .into_iter()
                .chain(declared.iter().filter(|mesh| is_users_mesh(mesh)))
                .collect(),
        };
        Ok(Self {
            meshes,
            is_chosen: chosen.is_some(),
            topology,
            known: HashMap::new(),
            allowance: 8 * MAX_EXPANDED_DEVICES,
        })
    }

    pub fn axes(&mut self, groups: &Groups<'m>) -> Option<Axes<'m>> {
        if let Some(known) = self.known.get(&groups.identity()) {
            return known.clone();
        }
        let found = self.search(groups);
        self.known.insert(groups.identity(), found.clone());
        found
    }

    /// Those of a transfer among these slices, in which each device meets those in its own place.
    pub fn axes_between(&mut self, slices: &[i64]) -> Option<Axes<'m>> {
        let size = self.topology.partitions?.checked_mul(self.topology.replicas)?;
        let group = slices.iter().map(|slice| slice.checked_mul(size)).collect::<Option<Vec<_>>>()?;
        let mut meshes = self.meshes.clone();
        meshes.retain(|mesh| mesh.device_count() > size);
        self.spend(&meshes, group.len() as i64)?;
        self.best_fit(&meshes, &[group], false)
    }

    /// `None` if there is no mesh, or the allowance does not cover looking at `listed` devices in each.
    fn spend(&mut self, meshes: &[&Mesh], listed: i64) -> Option<()> {
        let work =
            meshes.iter().try_fold(0i64, |sum, mesh| sum.checked_add(mesh.device_count().max(listed)))?;
        if meshes.is_empty() || work > self.allowance {
            return None;
        }
        self.allowance -= work;
        Some(())
    }

    fn search(&mut self, groups: &Groups<'m>) -> Option<Axes<'m>> {
        let own = groups.mesh().filter(|mesh| !self.is_chosen && is_users_mesh(mesh));
        let meshes = own.map_or_else(|| self.meshes.clone(), |mesh| vec![mesh]);
        self.spend(&meshes, groups.listed_count()?)?;
        self.best_fit(&meshes, &groups.listed().ok()?, groups.is_pairs())
    }

    fn best_fit(&self, meshes: &[&'m Mesh], groups: &[Vec<i64>], are_pairs: bool) -> Option<Axes<'m>> {
        let mut found: Vec<_> =
            meshes.iter().filter_map(|mesh| self.along(mesh, groups, are_pairs)).collect();
        if found.iter().any(|axes| !axes.is_partial) {
            found.retain(|axes| !axes.is_partial);
        }
        // Where two meshes fit and name it differently, neither name can be trusted.
        found.dedup();
        found.pop().filter(|_| found.is_empty())
    }

    fn along(&self, mesh: &'m Mesh, groups: &[Vec<i64>], are_pairs: bool) -> Option<Axes<'m>> {
        let Mesh::Axes { names, sizes, devices } = mesh else { return None };
        let count = mesh.device_count();
        // Each replica then has a mesh of its own, and no group may reach across them.
        let is_per_replica = self.topology.partitions == Some(count);
        if !self.topology.fits_mesh(count) {
            return None;
        }
        let positions: HashMap<i64, i64> =
            devices.reordered(&Iota::plain(count)).into_iter().zip(0..).collect();
        let position =
            |device: i64| positions.get(&if is_per_replica { device % count } else { device }).copied();
        let mut varies = vec![false; sizes.len()];
        for group in groups {
            for &device in group {
                (device / count == group[0] / count).then_some(())?;
                let (mut first, mut this) = (position(group[0])?, position(device)?);
                for (axis, size) in sizes.iter().enumerate().rev().filter(|entry| *entry.1 > 1) {
                    varies[axis] |= first % size != this % size;
                    (first, this) = (first / size, this / size);
                }
            }
        }
        let varying = || (0..sizes.len()).filter(|&axis| varies[axis]);
        let span: i64 = varying().map(|axis| sizes[axis]).product();
        let is_partial = !are_pairs && groups.iter().any(|group| (group.len() as i64) < span);
        Some(Axes { names: varying().map(|axis| &names[axis][..]).collect(), is_partial })
    }
}
