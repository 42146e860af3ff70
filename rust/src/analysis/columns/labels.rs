//! The columns of ASCII words, which NumPy holds padded.

use crate::analysis::Model;
use crate::ir::InstructionId;
use crate::schema::Opcode;
use crate::source::intern::Snippet;

#[derive(Clone, Copy)]
pub enum Label {
    Name,
    Opcode,
    ElementType,
}

impl Label {
    pub fn of_column(name: &str) -> Option<Self> {
        match name {
            "name" => Some(Self::Name),
            "opcode" => Some(Self::Opcode),
            "element_type" => Some(Self::ElementType),
            _ => None,
        }
    }

    #[inline(always)]
    pub(super) fn of(self, model: Model<'_>, id: InstructionId) -> Snippet<'_> {
        let (module, instruction) = (model.module, &model.module[id]);
        match self {
            Self::Name => module.snippet(instruction.name, model.text),
            Self::Opcode if instruction.opcode != Opcode::Unknown => instruction.opcode.snippet(),
            Self::Opcode => model.document.opcode_name(id).into(),
            Self::ElementType => {
                module.shape(id).array().map_or("tuple", |array| array.element.name()).as_bytes().into()
            }
        }
    }

    /// The length of the longest, and at least 1.
    pub fn width(self, model: Model<'_>) -> usize {
        model.module.instruction_ids().map(|id| self.of(model, id).length()).fold(1, usize::max)
    }

    /// Fills zeroed memory as NumPy's `U` type has it: rows of one width, at four bytes for each character.
    pub fn pad(self, model: Model<'_>, width: usize, rows: &mut [u8]) {
        let widen = |characters: &mut [[u8; 4]], bytes: &[u8]| {
            characters.iter_mut().zip(bytes).for_each(|(wide, &byte)| *wide = u32::from(byte).to_ne_bytes());
        };
        let (characters, _) = rows.as_chunks_mut::<4>();
        for id in model.module.instruction_ids() {
            let (label, onwards) = (self.of(model, id), &mut characters[id.index() * width..]);
            // A whole block needs no loop. The zeros that end it fall on rows that are still empty.
            match (label.block(), onwards.first_chunk_mut::<32>()) {
                (Some(block), Some(row)) => widen(row, block.map(u64::to_le_bytes).as_flattened()),
                _ => widen(onwards, label.bytes()),
            }
        }
    }
}
