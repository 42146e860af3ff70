//! The module header against the entry computation: its layout, its aliases and its donors.

use hashbrown::HashSet;

use super::fit::{ShapeOverrides, shape_of};
use super::shapes::{Likeness, braced};
use super::{Findings, Verifier, aliases};
use crate::ir::value::Alias;
use crate::ir::{Array, Module, Shape, Value};
use crate::schema::Key;
use crate::source::diagnostic::{Code, Diagnostic, Result, fault, require};

const LAYOUT: Key = Key::EntryComputationLayout;

/// The result and the parameters that the header states.
pub(super) fn declared(module: &Module) -> Option<(&Shape, &[Shape])> {
    if let Some(Value::ProgramLayout(shapes)) = module.header().stored(LAYOUT) {
        shapes.split_last()
    } else {
        None
    }
}

pub(super) fn check_layout(verifier: &Verifier<'_>, overrides: &ShapeOverrides) -> Result<()> {
    let (module, shapes) = (verifier.module, &verifier.shapes);
    let Some((result, parameters)) = declared(module).filter(|_| verifier.is_whole(module.entry)) else {
        return Ok(());
    };
    let (name, count) = (verifier.computation_name(module.entry), module.parameters(module.entry).len());
    require!(
        parameters.len() == count,
        EntryLayout @ LAYOUT,
        "entry_computation_layout= has {} parameters, but computation {name} takes {count}",
        parameters.len()
    );
    let actual = module.parameters(module.entry).chain([module.root(module.entry)]);
    for (number, (stated, id)) in parameters.iter().chain([result]).zip(actual).enumerate() {
        let actual = shape_of(module, overrides, id);
        if let Some(fault) = shapes.facts_of(stated).fault.filter(|_| shapes.facts_of(actual).fault.is_none())
        {
            return Err(fault.about(LAYOUT));
        }
        if !shapes.are_alike(stated, actual, Likeness::Exact) {
            let role = if number < count { format!("parameter {number}") } else { "the result".to_owned() };
            let (stated, actual, place) = shapes.contrast(stated, actual, Likeness::Exact);
            return Err(fault!(
                EntryLayout @ LAYOUT,
                "{place}entry_computation_layout= has {role} as {stated}, but {name} has it as {actual}"
            ));
        }
    }
    Ok(())
}

pub(super) fn check_aliases_and_donors(verifier: &Verifier<'_>, findings: &mut Findings) {
    let module = verifier.module;
    if !verifier.is_whole(module.entry) {
        return;
    }
    let written: Vec<_> = module.parameters(module.entry).map(|id| module.shape(id).clone()).collect();
    let (result, parameters) =
        declared(module).unwrap_or((module.shape(module.root(module.entry)), &written));
    let mut aliased = HashSet::new();
    for alias in aliases::listed(module.header(), Key::InputOutputAlias) {
        let is_first = aliased.insert((alias.input, &alias.input_index));
        let outcome = check_alias(alias, parameters, result, is_first);
        findings.add(None, outcome.map_err(|fault| fault.about(Key::InputOutputAlias)));
    }
    let Some(Value::Donors(donors)) = module.header().stored(Key::BufferDonor) else { return };
    for (number, index) in donors {
        let outcome = input(parameters, *number, index, Code::Donor).and_then(|_| {
            let is_free = !aliased.contains(&(*number, index));
            require!(
                is_free,
                Donor,
                "parameter {number} at {} is aliased to an output, so it cannot also be a donor",
                braced(index)
            );
            Ok(())
        });
        findings.add(None, outcome.map_err(|fault| fault.about(Key::BufferDonor)));
    }
}

fn check_alias(alias: &Alias, parameters: &[Shape], result: &Shape, is_first: bool) -> Result<()> {
    let (number, index) = (alias.input, &alias.input_index);
    let from = input(parameters, number, index, Code::Alias)?;
    let to = result.subshape(&alias.output_index).filter(|part| is_array(part));
    let to = to.ok_or_else(|| {
        fault!(Alias, "the result {result} has no array at {}", braced(&alias.output_index))
    })?;
    require!(
        is_first,
        Alias,
        "parameter {number} at {} may be aliased to one output, but is aliased to two",
        braced(index)
    );
    require!(
        !alias.must_alias || from.is_compatible(to),
        Alias,
        "with must-alias, output {} must be {from} as parameter {number} is, but is {to}",
        braced(&alias.output_index)
    );
    Ok(())
}

fn is_array(shape: &Shape) -> bool {
    shape.array().is_some_and(Array::holds_elements)
}

/// The array that an alias or a donor names among the parameters.
fn input<'s>(parameters: &'s [Shape], number: i64, index: &[i64], code: Code) -> Result<&'s Shape> {
    let Some(parameter) = usize::try_from(number).ok().and_then(|number| parameters.get(number)) else {
        let count = parameters.len();
        return Err(Diagnostic::new(
            code,
            format!("it names parameter {number}, but the entry computation takes {count}"),
        ));
    };
    let array = parameter.subshape(index).filter(|part| is_array(part));
    array.ok_or_else(|| {
        Diagnostic::new(code, format!("parameter {number}, {parameter}, has no array at {}", braced(index)))
    })
}
