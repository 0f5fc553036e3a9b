//! Reads and writes the comments that state the schedule of a loop of one block.

use std::ops::Range;

use cranelift_entity::EntityRef;

use super::body::Body;
use super::editor::Editor;
use super::module::Module;
use super::statement::{Part, origins};
use crate::error::Error;
use crate::format::timetable::{Spot, interval};
use crate::ir::{Block, Origin};
use crate::schedule::{Placing, Timetable};

impl Module<'_> {
    /// `None` if no instruction of the block has such a comment.
    pub fn timetable(&self, body: &Body, block: Block) -> Result<Option<Timetable>, Error> {
        let mut timetable = Timetable::default();
        for at in self.instructions(body, block) {
            timetable.placings.extend(self.spot(at).placing(self.text())?.map(|placing| (at, placing)));
        }
        if timetable.placings.is_empty() {
            return Ok(None);
        }
        Ok(Some(Timetable { ii: interval(self.text(), self.text_of(body, block))?, ..timetable }))
    }

    /// Phis start the first stage, and the branch ends it.
    pub fn annotate(&self, editor: &mut Editor, body: &Body, block: Block, timetable: &Timetable) {
        let (input, ii) = (self.text(), timetable.ii.unwrap_or(1));
        let mut changes = vec![self.spot(body.label(block)).with_heading(input, self.text_of(body, block), timetable)];
        for at in origins(body.blocks[block].clone()) {
            let placing = match self.statements[at].part {
                Part::Phi => Some(Placing::default()),
                Part::Terminator => Some(Placing::at(ii - 1, ii)),
                _ => timetable.placings.get(&at).copied(),
            };
            changes.extend(placing.map(|placing| self.spot(at).with_placing(input, placing)));
        }
        changes.into_iter().for_each(|(span, text)| editor.replace(span, text.into()));
    }

    /// Whether a comment can follow each statement of the block.
    pub fn has_room_for_comments(&self, body: &Body, block: Block) -> bool {
        origins(body.blocks[block].clone())
            .all(|at| matches!(self.text().get(self.trailer(at).end), Some(b'\r' | b'\n')))
    }

    /// From the line after the statement before the block to the end of its last one.
    fn text_of(&self, body: &Body, block: Block) -> Range<usize> {
        self.trailer(Origin::new(body.label(block).index() - 1)).end..self.trailer(body.terminator(block)).end
    }

    fn spot(&self, at: Origin) -> Spot {
        Spot { range: self.trailer(at), marks: (" ; ", "") }
    }
}
