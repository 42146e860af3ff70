//! Which value each `%name` means, region by region.

use hashbrown::HashMap;

use super::Parser;
use crate::error::{Error, Result, bail, shown, suggestion};
use crate::mlir::ir::{TypeId, ValueId};
use crate::source::limits::MAX_NESTING;

/// A `%name` or `%name#index` among an operation's operands.
#[derive(Clone, Copy)]
pub struct Use<'a> {
    pub name: &'a [u8],
    pub index: u32,
    pub offset: usize,
}

#[derive(Clone, Copy)]
struct Definition {
    first: ValueId,
    count: u32,
    depth: u32,
}

#[derive(Default)]
pub struct Scope<'a> {
    visible: HashMap<&'a [u8], Definition>,
    /// Each name defined in an open region, with the definition it hides.
    defined: Vec<(&'a [u8], Option<Definition>)>,
    /// Uses that came before any definition, each with its type and its place in the operand arena.
    pending: Vec<(Use<'a>, TypeId, usize)>,
    depth: u32,
    /// Definitions above this depth lie outside the current function.
    floor: u32,
}

/// What to restore when a region closes.
pub struct Outer {
    defined: usize,
    pending: usize,
    floor: u32,
}

impl<'a> Parser<'a> {
    pub(super) fn open_region(&mut self, is_isolated: bool) -> Result<Outer> {
        let scope = &mut self.scope;
        if scope.depth > MAX_NESTING {
            bail!(self.reader.start, "regions nest more than {MAX_NESTING} deep")
        }
        let outer = Outer { defined: scope.defined.len(), pending: scope.pending.len(), floor: scope.floor };
        scope.depth += 1;
        if is_isolated {
            scope.floor = scope.depth;
        }
        Ok(outer)
    }

    /// `any_order` is for graphs and branching regions, where a use may be written above its definition.
    pub(super) fn close_region(&mut self, outer: Outer, any_order: bool) -> Result<()> {
        for (used, ty, slot) in self.scope.pending.split_off(outer.pending) {
            match self.scope.visible.get(used.name).filter(|found| found.depth == self.scope.depth) {
                Some(&found) if any_order => self.program.operands[slot] = self.checked(used, found, ty)?,
                Some(_) => bail!(used.offset, "{} is used before it is defined", shown(used.name)),
                None if self.scope.floor == self.scope.depth => return Err(self.undefined(used)),
                None => self.scope.pending.push((used, ty, slot)),
            }
        }
        let scope = &mut self.scope;
        for (name, hidden) in scope.defined.drain(outer.defined..) {
            match hidden {
                Some(hidden) => scope.visible.insert(name, hidden),
                None => scope.visible.remove(name),
            };
        }
        scope.depth -= 1;
        scope.floor = outer.floor;
        Ok(())
    }

    fn undefined(&self, used: Use) -> Error {
        // Numbered values all look like typos of each other.
        let named = self.scope.visible.keys().copied().filter(|name| !name[1].is_ascii_digit());
        Error::new(
            used.offset,
            format!("{} is not defined{}", shown(used.name), suggestion(used.name, named)),
        )
    }

    pub(super) fn define(&mut self, name: &'a [u8], offset: usize, first: ValueId, count: u32) -> Result<()> {
        let scope = &mut self.scope;
        let hidden = scope.visible.insert(name, Definition { first, count, depth: scope.depth });
        if hidden.is_some_and(|hidden| hidden.depth == scope.depth) {
            bail!(offset, "{} is defined twice", shown(name))
        }
        self.program.shadows_names |= hidden.is_some();
        scope.defined.push((name, hidden));
        Ok(())
    }

    pub(super) fn push_operand(&mut self, used: Use<'a>, ty: TypeId) -> Result<()> {
        let value = match self.scope.visible.get(used.name) {
            Some(&found) if found.depth >= self.scope.floor => self.checked(used, found, ty)?,
            _ => {
                self.scope.pending.push((used, ty, self.program.operands.len()));
                0
            }
        };
        self.program.operands.push(value);
        Ok(())
    }

    fn checked(&self, used: Use, found: Definition, ty: TypeId) -> Result<ValueId> {
        if used.index >= found.count {
            bail!(
                used.offset,
                "{} has {} results, so none has number {}",
                shown(used.name),
                found.count,
                used.index
            )
        }
        let value = found.first + used.index;
        let (has, wanted) = (self.program.type_of(value), &self.program.types[ty as usize]);
        if self.program.values[value as usize].ty != ty && has != wanted {
            let (name, has, wanted) =
                (shown(used.name), shown(has.text.as_bytes()), shown(wanted.text.as_bytes()));
            bail!(used.offset, "{name} has type {has}, but is used here as {wanted}")
        }
        Ok(value)
    }
}
