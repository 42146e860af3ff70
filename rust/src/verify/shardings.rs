//! A sharding fits its shape and the module's devices, and is the same all the way round a loop.

use super::Verifier;
use crate::ir::devices::{Devices, Iota, Mesh};
use crate::ir::sharding::{Form, Leaf, Sharding, Tiled};
use crate::ir::{InstructionId, Shape};
use crate::schema::{Key, Opcode};
use crate::source::diagnostic::{Result, require};

const KEY: Key = Key::Sharding;

pub(super) fn check(verifier: &Verifier<'_>, id: InstructionId, shape: &Shape) -> Result<()> {
    // The sharding of an outfeed, whose result is a token, describes its operands.
    let is_token = shape.is_token();
    match verifier.module.attributes(id).sharding().filter(|_| !is_token) {
        None => Ok(()),
        Some(Sharding::Leaf(leaf)) => check_leaf(verifier, leaf, shape),
        Some(Sharding::Tuple(leaves)) => {
            require!(
                shape.elements().is_some(),
                Sharding @ KEY,
                "the sharding is a tuple, but the shape {shape} is not"
            );
            let (entries, arrays) = (leaves.len(), shape.leaf_count());
            require!(
                entries == arrays || arrays == 0 && entries == 1,
                Sharding @ KEY,
                "the sharding has {entries} entries, but the shape has {arrays} leaves"
            );
            if !verifier.can_afford(shape.node_count().saturating_sub(4 * entries)) {
                return Ok(());
            }
            leaves
                .iter()
                .zip(shape.leaf_shapes())
                .try_for_each(|(leaf, part)| check_leaf(verifier, leaf, part))
        }
    }
}

/// One sharding on a tuple stands for each of its arrays.
fn check_leaf(verifier: &Verifier<'_>, leaf: &Leaf, shape: &Shape) -> Result<()> {
    let (rank, count, highest) = match &leaf.form {
        Form::Bare(_) => return Ok(()),
        Form::Maximal(device) => (None, None, *device),
        Form::Tiled(tiled) => {
            let listed =
                if let Devices::List(ids) = &tiled.devices { ids.iter().copied().max() } else { None };
            (Some(tiled.data_rank()), Some(tiled.devices.count()), listed.unwrap_or(0))
        }
        Form::Named(named) => match named.mesh {
            Mesh::Single(device) => (None, None, device),
            Mesh::Axes { .. } if named.dimensions.is_empty() => return Ok(()),
            Mesh::Axes { .. } => (Some(named.dimensions.len()), Some(named.mesh.device_count()), 0),
        },
    };
    if let (Some(rank), Some((least, most))) = (rank, verifier.shapes.facts_of(shape).ranks) {
        let actual = if least == rank { most } else { least };
        require!(
            actual == rank,
            Sharding @ KEY,
            "the sharding has {rank} dimensions, but {shape} has {actual}"
        );
    }
    require!(highest >= 0, Sharding @ KEY, "a device must not be negative, but the sharding names {highest}");
    let partitions = verifier.device_count(Key::NumPartitions);
    if partitions > 1 {
        let count = count.unwrap_or(partitions);
        // On several TPU slices, `num_partitions` counts the devices of one, and a sharding those of all.
        let is_of_slices = (count > partitions || highest >= partitions) && count % partitions == 0;
        if is_of_slices && verifier.spans_slices() {
            return Ok(());
        }
        require!(
            count == partitions,
            Sharding @ KEY,
            "the sharding has {count} devices, but the module has num_partitions={partitions}"
        );
        require!(
            highest < partitions,
            Sharding @ KEY,
            "the sharding names device {highest}, but the module has num_partitions={partitions}"
        );
    }
    Ok(())
}

/// A loop's state, and the result of each branch, must be sharded alike wherever a sharding is stated.
pub(super) fn check_control_flow(verifier: &Verifier<'_>, id: InstructionId) -> Result<()> {
    let (module, opcode) = (verifier.module, verifier.module[id].opcode);
    if opcode == Opcode::Call || !module.callees(id).all(|callee| verifier.is_whole(callee)) {
        return Ok(());
    }
    let condition = module.attributes(id).computation(Key::Condition);
    let results =
        module.callees(id).filter(|&callee| Some(callee) != condition).map(|callee| module.root(callee));
    let states = module
        .callees(id)
        .filter(|_| condition.is_some())
        .filter_map(|callee| module.parameters(callee).next());
    let mut stated = [id]
        .into_iter()
        .chain(results)
        .chain(states)
        .filter_map(|each| Some((each, module.attributes(each).sharding()?)));
    let Some((first, wanted)) = stated.next() else { return Ok(()) };
    for (other, found) in stated {
        require!(
            std::ptr::eq(wanted, found)
                || !verifier.can_afford(cost(wanted) + cost(found))
                || place_alike(wanted, found),
            Sharding @ KEY,
            "{} and {} hold the same value of this {}, so they must have the same sharding",
            verifier.name(first),
            verifier.name(other),
            opcode.name()
        );
    }
    Ok(())
}

fn cost(sharding: &Sharding) -> usize {
    let listed = |leaf: &Leaf| match &leaf.form {
        Form::Tiled(Tiled { devices: Devices::List(ids), .. }) => ids.len(),
        Form::Tiled(_) | Form::Bare(_) | Form::Maximal(_) | Form::Named(_) => 1,
    };
    sharding.leaves().iter().map(listed).sum()
}

/// Whether they put the same data on the same devices, however they are spelled.
fn place_alike(a: &Sharding, b: &Sharding) -> bool {
    let (ours, theirs) = (a.leaves(), b.leaves());
    let is_spread = ours.len() == 1 || theirs.len() == 1;
    let mut pairs = ours.iter().cycle().zip(theirs.iter().cycle()).take(ours.len().max(theirs.len()));
    (is_spread || ours.len() == theirs.len()) && pairs.all(|(a, b)| forms_agree(&a.form, &b.form))
}

fn forms_agree(a: &Form, b: &Form) -> bool {
    match (a, b) {
        (Form::Tiled(a), Form::Tiled(b)) => {
            let shortest =
                |devices: &Devices| devices.as_iota().map(|iota| Iota::from_factors(iota.factors()));
            let same_order = a.devices == b.devices
                || shortest(&a.devices).is_some_and(|order| Some(order) == shortest(&b.devices));
            a.dims == b.dims && a.subgroups == b.subgroups && same_order
        }
        // A named sharding has many spellings, which are not compared.
        (Form::Named(_), _) | (_, Form::Named(_)) => true,
        (Form::Bare(_) | Form::Maximal(_) | Form::Tiled(_), _) => a == b,
    }
}
