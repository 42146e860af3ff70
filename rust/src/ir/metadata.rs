//! Where an instruction came from: its metadata, and the module's stack-frame tables.

use super::text::Text;
use crate::source::Span;

#[derive(Debug, Clone, PartialEq, Default)]
pub struct Metadata {
    pub op_type: Text,
    pub op_name: Text,
    pub source_file: Text,
    pub source_line: i32,
    pub source_end_line: i32,
    pub source_column: i32,
    pub source_end_column: i32,
    pub profile_type: Vec<i64>,
    pub deduplicated_name: Text,
    pub scheduling_name: Text,
    pub stack_frame_id: i32,
    pub payload: Option<Text>,
    /// The name and value of each field that this version does not know.
    pub unknown: Vec<(Span, Span)>,
}

/// Ids count from 1, and 0 means none.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct StackFrames {
    pub file_names: Vec<Text>,
    pub function_names: Vec<Text>,
    pub locations: Vec<Location>,
    pub frames: Vec<Frame>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Location {
    pub file_name_id: i32,
    pub function_name_id: i32,
    pub line: i32,
    pub end_line: i32,
    pub column: i32,
    pub end_column: i32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Frame {
    pub location_id: i32,
    /// The real id; the text holds it plus one.
    pub parent_id: i32,
}

fn row<T: Copy>(table: &[T], id: i32) -> Option<T> {
    table.get(usize::try_from(id).ok()?.checked_sub(1)?).copied()
}

impl StackFrames {
    pub fn frame(&self, id: i32) -> Option<Frame> {
        row(&self.frames, id)
    }

    /// A frame's location, file name and function name.
    pub fn resolve(&self, frame: Frame) -> Option<(Location, Text, Text)> {
        let location = row(&self.locations, frame.location_id)?;
        Some((
            location,
            row(&self.file_names, location.file_name_id)?,
            row(&self.function_names, location.function_name_id)?,
        ))
    }

    /// The frames from `id` outwards, up to the first that is missing or repeats.
    pub fn stack(&self, id: i32) -> impl Iterator<Item = (Location, Text, Text)> {
        let mut seen = hashbrown::HashSet::new();
        std::iter::successors(self.frame(id), |frame| self.frame(frame.parent_id))
            .take_while(move |&frame| seen.insert(frame))
            .map_while(|frame| self.resolve(frame))
    }
}
