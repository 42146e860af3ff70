//! What a module means: one model that every answer is drawn from.
//!
//! Each module imports only from those listed before it, and from the `Model` here that caches them.

pub mod certainty;

pub mod assumptions;

pub mod effects;

pub mod sizes;

pub mod backends;

pub mod wrappers;

pub mod trip_counts;

pub mod calls;

pub mod frames;

pub mod origins;

pub mod operations;

pub mod flow;

pub mod groups;

pub mod costs;

pub mod products;

pub mod collectives;

pub mod work;

pub mod timing;

pub mod tensors;

pub mod memory;

pub mod arrays;

pub mod inventory;

pub mod matching;

pub mod patterns;

pub mod columns;

#[cfg(test)]
pub mod tests;

use std::sync::OnceLock;

use arrays::graph::Graph;
use arrays::links::Links;
use assumptions::Assumptions;
use backends::Backend;
use calls::CallGraph;
use groups::Topology;
use memory::values::Values;
use operations::Operations;
use origins::Origins;
use sizes::{Size, Sizes};

use crate::ir::{InstructionId, Module};
use crate::source::diagnostic::{Diagnostic, Result};
use crate::text::document::Document;
use crate::text::normalize::{Normal, post_order};
use crate::text::printer::{Options, Printer};

/// The parts of the model, each built when it is first needed.
#[derive(Default)]
pub struct Caches {
    assumptions: Assumptions,
    backend: OnceLock<Backend>,
    operations: OnceLock<Result<Operations>>,
    sizes: OnceLock<Sizes>,
    calls: OnceLock<Result<CallGraph>>,
    origins: OnceLock<Origins>,
    topology: OnceLock<Topology>,
    roles: OnceLock<Normal>,
    values: OnceLock<Result<Values>>,
    array_graph: OnceLock<Result<Graph>>,
    links: OnceLock<Links>,
    post_order: OnceLock<Vec<InstructionId>>,
}

impl Caches {
    pub fn assuming(assumptions: Assumptions) -> Self {
        Self { assumptions, ..Self::default() }
    }
}

#[derive(Clone, Copy)]
pub struct Model<'d> {
    pub document: &'d Document,
    pub module: &'d Module,
    pub text: &'d [u8],
    caches: &'d Caches,
}

impl<'d> Model<'d> {
    /// The caches must be those of this document, or empty.
    pub fn new(document: &'d Document, caches: &'d Caches) -> Self {
        Self { document, module: &document.module, text: document.text(), caches }
    }

    #[inline]
    pub fn size(self, id: InstructionId) -> &'d Size {
        &self.caches.sizes.get_or_init(|| Sizes::new(self.module))[self.module[id].shape]
    }

    pub fn calls(self) -> Result<&'d CallGraph> {
        self.caches.calls.get_or_init(|| CallGraph::new(self)).as_ref().map_err(Diagnostic::clone)
    }

    pub fn assumptions(self) -> &'d Assumptions {
        &self.caches.assumptions
    }

    pub fn backend(self) -> Backend {
        *self.caches.backend.get_or_init(|| Backend::of(self.document))
    }

    pub fn operations(self) -> Result<&'d Operations> {
        self.caches.operations.get_or_init(|| Operations::new(self)).as_ref().map_err(Diagnostic::clone)
    }

    /// The values of a scheduled module, with their lifetimes and aliases.
    pub fn values(self) -> Result<&'d Values> {
        self.caches.values.get_or_init(|| memory::dataflow::trace(self)).as_ref().map_err(Diagnostic::clone)
    }

    pub fn array_graph(self) -> Result<&'d Graph> {
        self.caches.array_graph.get_or_init(|| Graph::new(self)).as_ref().map_err(Diagnostic::clone)
    }

    pub fn links(self) -> Result<&'d Links> {
        let graph = self.array_graph()?;
        Ok(self.caches.links.get_or_init(|| Links::new(self, graph)))
    }

    /// Each computation's instructions, with operands before their users.
    pub fn post_order(self) -> &'d [InstructionId] {
        self.caches.post_order.get_or_init(|| post_order(self.module))
    }

    pub fn topology(self) -> Topology {
        *self.caches.topology.get_or_init(|| Topology::new(self.document))
    }

    /// Prints attributes alone, and so need not work out XLA's names and order first.
    pub fn attribute_printer(self) -> Printer<'d> {
        let normal =
            self.caches.roles.get_or_init(|| Normal::roles_only(self.module, self.document.callees()));
        Printer::new(self.module, self.text, normal, Options::default())
    }

    pub fn origins(self) -> &'d Origins {
        self.caches.origins.get_or_init(|| Origins::new(self.document, &self.assumptions().libraries))
    }
}
