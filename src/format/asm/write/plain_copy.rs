//! A copy of the outer loop with no fast path in it, so that a short inner loop meets its guard only once.
//!
//! ```text
//! outer: ...                            outer': ...
//!        too few trips? ------------->  inner': the original loop
//!        the fast path                          ...
//! inner: the original loop                      again to outer'
//!        ...
//!        again to outer
//! ```
//!
//! Both do the same whatever the counts are. The copy is only slower if a later trip of the outer loop has a long count.

use std::collections::BTreeMap;

use cranelift_entity::EntityRef;

use super::fast_path::FastPathWriter;
use super::listing::Listing;
use super::spelling::AsmLine;
use crate::format::text::Edit;
use crate::ir::{Block, Origin};
use crate::isa::interface::{BranchSite, Flow};
use crate::remark::{Bug, Failure, Reason};

/// The size of a branch that the assembler may have to widen.
const BRANCH_BYTES: u8 = 4;

impl FastPathWriter<'_> {
    /// The label of a block's copy, or of the copy's way out to the block.
    pub fn plain_label(&self, block: Block) -> String {
        format!("{}_plain{}", self.prefix, block.index())
    }

    /// `blocks` are the routine's, in the order of the text.
    pub fn list_plain_copy(
        &self,
        listing: &mut Listing,
        blocks: &[Block],
        edits: &mut Vec<Edit>,
    ) -> Result<(), Failure> {
        // Each block outside that the copy goes to, with a block that leads there.
        let mut exits = BTreeMap::new();
        let mut last_onward = None;
        let mut starts = BTreeMap::new();
        let mut ends = Vec::new();
        for (index, &block) in blocks.iter().enumerate() {
            listing.label(&self.plain_label(block));
            starts.insert(block, listing.bytes);
            // Any way in may end in an access.
            listing.after_access |= block == self.placement.header;
            for &at in self.routine.statements_of(block) {
                self.list_copy_of(listing, block, at)?;
            }

            ends.push((block, listing.bytes));
            let successors = &self.routine.blocks[block].successors;
            // A conditional return leads to a block with no statements, and needs no label.
            let leaves = |to: &&Block| !blocks.contains(to) && !self.is_return(block, **to);
            exits.extend(successors.iter().filter(leaves).map(|&to| (to, block)));
            let jumps = self.branch_of(block).is_some() && successors.len() == 1;
            match (successors.last().copied().filter(|_| !jumps), blocks.get(index + 1)) {
                (Some(onward), None) if !blocks.contains(&onward) => last_onward = Some(onward),
                (Some(onward), next) if next != Some(&onward) => self.jump(listing, &self.plain_label(onward))?,
                _ => {}
            }
        }

        // A short branch reaches these, where it might not reach the exit itself.
        let mut exits = Vec::from_iter(exits);
        exits.sort_by_key(|&(to, _)| Some(to) != last_onward);
        for (to, from) in exits {
            let own = self.plain_label(to);
            listing.label(&own);
            starts.insert(to, listing.bytes);
            self.jump(listing, &self.exit_label(from, to, format!("{own}_exit"), edits))?;
        }

        for (block, end) in ends {
            let reach = self.branch_of(block).and_then(|(at, _)| self.program.source.instruction(at)?.reach);
            if let Some(reach) = reach
                && starts[&self.routine.blocks[block].successors[0]].abs_diff(end) + u64::from(BRANCH_BYTES)
                    > reach.into()
            {
                return Err(Reason::Reach.into());
            }
        }
        Ok(())
    }

    fn is_return(&self, from: Block, to: Block) -> bool {
        matches!(self.routine.transfer(&self.program.source, from), Some((_, Flow::Return)))
            && self.routine.blocks[from].successors[0] == to
    }

    /// The branch that ends the block, and its target as it is written.
    fn branch_of(&self, block: Block) -> Option<(Origin, &str)> {
        match self.routine.transfer(&self.program.source, block)? {
            (at, Flow::Jump(target) | Flow::Branch(_, target)) => Some((at, target)),
            _ => None,
        }
    }

    fn list_copy_of(&self, listing: &mut Listing, block: Block, at: Origin) -> Result<(), Failure> {
        let statement = &self.program.source.statements[at];
        let Some(instruction) = statement.instruction() else { return Ok(()) };
        let mut text = statement.text.to_owned();
        let mut bytes = instruction.bytes;
        if let Some((_, target)) = self.branch_of(block).filter(|&(branch, _)| branch == at) {
            let start = text.rfind(target).ok_or_else(|| Bug(format!("`{text}` does not name its target")))?;
            text.replace_range(
                start..start + target.len(),
                &self.plain_label(self.routine.blocks[block].successors[0]),
            );
            bytes = BRANCH_BYTES;
        }
        listing.add(&AsmLine::new(text, bytes, Some(at)));
        Ok(())
    }

    fn jump(&self, listing: &mut Listing, label: &str) -> Result<(), Failure> {
        let site = BranchSite {
            test: None,
            label,
            mode: listing.mode,
            returning: None,
            loop_count: None,
            may_set_flags: &|| false,
        };
        for line in &self.program.isa().branch(&site)?.lines {
            listing.instruction(line);
        }
        Ok(())
    }
}
