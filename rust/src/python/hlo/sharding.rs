//! Shardings for `hlofast.sharding`: plain data for it to build values from, and a cache of those values.

use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use super::module::Module;
use super::parsing::read;
use super::shape::Shape;
use super::values::{metadata, tuple_of};
use crate::ir::InstructionId;
use crate::ir::devices::{Axis, Devices, Mesh};
use crate::ir::sharding::{Form, Leaf, Sharding};
use crate::python::text::to_str;
use crate::python::upcalls;
use crate::schema::Key;
use crate::text::parser;

/// As in XLA, one sharding on a tuple stands for one on each leaf.
pub fn of_instruction<'py>(
    module: &Bound<'py, Module>,
    id: InstructionId,
) -> PyResult<Option<Bound<'py, PyAny>>> {
    let (py, document) = (module.py(), &module.get().document);
    let (attrs, shape) = (document.module.attributes(id), document.module.shape(id));
    let (Some(attr), Some(sharding)) = (attrs.get(Key::Sharding), attrs.sharding()) else { return Ok(None) };
    let copies = if matches!(sharding, Sharding::Leaf(_)) && shape.elements().is_some() {
        shape.leaf_count().max(1)
    } else {
        0
    };
    let make = || build(py, document.text(), sharding, copies);
    module.get().shardings.get_or_make(py, &(attr.payload, copies), make).map(Some)
}

pub fn build<'py>(
    py: Python<'py>,
    text: &[u8],
    sharding: &Sharding,
    copies: usize,
) -> PyResult<Bound<'py, PyAny>> {
    let data = match sharding {
        Sharding::Leaf(only) if copies > 0 => vec![leaf(py, text, only)?; copies].into_bound_py_any(py)?,
        _ => data(py, text, sharding)?,
    };
    upcalls::SHARDING_FROM_DATA.call(py, (data,))
}

/// A sharding's text as plain data, checked and normalised.
#[pyfunction]
pub fn parse_sharding<'py>(text: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    let (source, sharding) = read(text, None, parser::parse_sharding)?;
    data(text.py(), source.bytes(), &sharding)
}

/// A mesh's text as plain data.
#[pyfunction]
pub fn parse_mesh<'py>(text: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyDict>> {
    mesh(text.py(), &read(text, None, parser::parse_mesh)?.1)
}

/// Equal leaves of a tuple are mostly one object.
fn data<'py>(py: Python<'py>, text: &[u8], sharding: &Sharding) -> PyResult<Bound<'py, PyAny>> {
    match sharding {
        Sharding::Leaf(only) => leaf(py, text, only).map(Bound::into_any),
        Sharding::Tuple(leaves) => {
            // The state of a training step has hundreds of leaves, and only a few distinct shardings.
            const SEARCHED: usize = 32;
            let mut distinct: Vec<(&Leaf, Bound<'py, PyDict>)> = Vec::new();
            let mut shared = |each| -> PyResult<_> {
                if let Some((_, known)) = distinct.iter().rev().take(SEARCHED).find(|known| known.0 == each) {
                    return Ok(known.clone());
                }
                let made = leaf(py, text, each)?;
                distinct.push((each, made.clone()));
                Ok(made)
            };
            leaves.iter().map(&mut shared).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
    }
}

fn leaf<'py>(py: Python<'py>, text: &[u8], leaf: &Leaf) -> PyResult<Bound<'py, PyDict>> {
    let data = PyDict::new(py);
    data.set_item("metadata", tuple_of(py, &leaf.metadata, |each| metadata(py, text, each))?)?;
    data.set_item("shard_group", leaf.shard_group)?;
    data.set_item("reduction", leaf.reduction)?;
    match &leaf.form {
        Form::Bare(kind) => data.set_item("kind", kind)?,
        Form::Maximal(device) => {
            data.set_item("kind", "maximal")?;
            data.set_item("device", device)?;
        }
        Form::Tiled(tiled) => {
            data.set_item("kind", "tiled")?;
            data.set_item("dims", PyTuple::new(py, &tiled.dims)?)?;
            data.set_item("subgroups", PyTuple::new(py, tiled.subgroups.iter().map(|kind| kind.name()))?)?;
            data.set_item("tile_shape", tiled.tile_shape.clone().map(Shape))?;
            set_devices(&data, Some(&tiled.devices))?;
        }
        Form::Named(named) => {
            let axis = |&axis: &Axis| {
                (
                    to_str(py, named.mesh.name(axis)),
                    (!named.mesh.is_whole(axis)).then_some((axis.before, axis.size)),
                )
            };
            let axes = |axes: &[Axis]| PyTuple::new(py, axes.iter().map(axis));
            data.set_item("kind", "named")?;
            data.set_item("mesh", mesh(py, &named.mesh)?)?;
            data.set_item(
                "dimensions",
                tuple_of(py, &named.dimensions, |(split, is_open)| Ok((axes(split)?, *is_open)))?,
            )?;
            data.set_item("replicated", axes(&named.replicated)?)?;
            data.set_item("unreduced", axes(&named.unreduced)?)?;
            data.set_item("manual", axes(&named.manual)?)?;
        }
    }
    Ok(data)
}

fn mesh<'py>(py: Python<'py>, mesh: &Mesh) -> PyResult<Bound<'py, PyDict>> {
    let data = PyDict::new(py);
    data.set_item(
        "axes",
        PyTuple::new(py, mesh.whole_axes().into_iter().map(|axis| (to_str(py, mesh.name(axis)), axis.size)))?,
    )?;
    data.set_item("device", if let Mesh::Single(device) = mesh { Some(device) } else { None })?;
    match mesh {
        Mesh::Axes { devices: Devices::Iota(iota), .. } if iota.dims.len() == 1 => set_devices(&data, None)?,
        Mesh::Axes { devices, .. } => set_devices(&data, Some(devices))?,
        Mesh::Single(_) => set_devices(&data, None)?,
    }
    Ok(data)
}

fn set_devices(data: &Bound<'_, PyDict>, devices: Option<&Devices>) -> PyResult<()> {
    let py = data.py();
    data.set_item("devices", py.None())?;
    data.set_item("iota", py.None())?;
    match devices {
        Some(Devices::List(ids)) => data.set_item("devices", PyTuple::new(py, ids)?),
        Some(Devices::Iota(iota)) => {
            data.set_item("iota", (PyTuple::new(py, &iota.dims)?, PyTuple::new(py, &iota.permutation)?))
        }
        None => Ok(()),
    }
}
