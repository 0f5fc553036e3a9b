//! Writes a fast path, which is new code before a loop.
//!
//! A fast path goes right after the header's label, so every way into the loop finds it, and the original's back edges
//! get a new label. Where the loop falls into its own header there is no room for that: then the path goes before the
//! loop's first line and the branches from outside are redirected.

use std::ops::RangeInclusive;

use cranelift_entity::EntityRef;

use super::AsmWriter;
use super::listing::Listing;
use super::patch::{Patch, PatchPart};
use super::save::SaveArea;
use crate::analysis::FlowGraph;
use crate::format::asm::lift::lifted::{LiftedRegion, LoopExit, LoopPlacement};
use crate::format::asm::parse::directive::most_bytes;
use crate::format::asm::program::Program;
use crate::format::asm::program::routine::Routine;
use crate::format::text::Edit;
use crate::ir::{Block, BlockData, Condition, Origin, Terminator};
use crate::isa::interface::text::starts_with_digit;
use crate::isa::interface::{DirectiveClass, Flow, InstructionKind};
use crate::options::Pass;
use crate::remark::{Failure, Reason};
use crate::rewrite::Rewrite;

pub(super) struct FastPathWriter<'a> {
    pub writer: AsmWriter<'a>,
    pub program: &'a Program<'a>,
    pub routine: &'a Routine<'a>,
    pub lifted: &'a LiftedRegion,
    pub placement: &'a LoopPlacement,
    pub rewrite: &'a Rewrite,
    pub layout: &'a [Block],
    /// Empty when nothing is saved.
    pub sheltered: &'a [Block],
    pub prefix: String,
    /// The count guard, and the routine's blocks of which it is to lead to a plain copy.
    pub plain_copy: Option<(Block, &'a [Block])>,
    /// Whether the first guard is written for a cold predictor, at the cost of a jump.
    pub favours_short_calls: bool,
}

impl FastPathWriter<'_> {
    fn statements(&self) -> impl Iterator<Item = Origin> {
        self.routine.statements_in(&self.placement.blocks)
    }

    pub fn write(mut self, avoids_erratum: bool) -> Result<Patch, Failure> {
        let program = self.program;
        let statements = &program.source.statements;
        let LoopPlacement { header, lifted_header, .. } = *self.placement;
        let keeps_original = FlowGraph::of(&self.rewrite.function).position(lifted_header).is_some();

        let top = if keeps_original { self.first_block_above() } else { header };
        let after_label = self.first_after_label().ok_or(Reason::NoGain)?;
        let place = if top == header { after_label } else { self.routine.statements_of(top)[0] };
        let frame = program.frames.at(after_label);
        if program.frames.at(place) != frame {
            return Err(Reason::Directive(".cfi".into()).into());
        }

        // The guard has to turn a call away with its registers and its stack as they came.
        self.plain_copy = self.plain_copy.filter(|&(guard, _)| {
            let mut targets = self.rewrite.function.successors(guard).map(|to| self.resolve(to));
            !self.sheltered.contains(&guard) && targets.any(|to| to == lifted_header)
        });

        let mut listing = self.open_listing(place, avoids_erratum)?;
        listing.has_own_pools = self.wants_own_pools();
        let guard = if keeps_original { None } else { self.zero_guard() };
        let starts_loop = guard.is_none();
        let mut edits = guard.unwrap_or_default();
        // The block that the new code falls into.
        let follows = if keeps_original {
            (top == header && self.plain_copy.is_none()).then_some(lifted_header)
        } else if avoids_erratum && self.has_wide_accumulate() {
            // The code below may be reordered, so that any of its instructions comes first.
            None
        } else {
            self.exit_below()
        };
        let area = SaveArea::new(program.isa(), self.rewrite.assignment.saved, frame, self.lifted.stack_offset)
            .with_room(self.rewrite.assignment.room);
        self.list_blocks(&mut listing, &area, follows, starts_loop, &mut edits)?;

        if let Some((_, blocks)) = self.plain_copy {
            self.list_plain_copy(&mut listing, blocks, &mut edits)?;
        }

        // A guard that starts the loop may take a wider encoding than it had.
        let mut padding = if starts_loop { 0 } else { 2 };
        let mut freed_in_header = 0;
        let mut freed = 0;
        if keeps_original {
            listing.locate(Some(Origin::new(place.index() - 1)));
            padding += self.keep_original(&mut listing, top == header, after_label, &mut edits)?;
        } else {
            let dead: Vec<Origin> = self.statements().filter(|&at| statements[at].instruction().is_some()).collect();
            edits.extend(dead.iter().map(|&at| self.writer.delete(at)));
            freed_in_header = self.writer.bytes_of(self.routine.statements_of(header));
            freed = self.writer.bytes_of(&dead);
        }
        edits.push(self.writer.insert_before(place, &listing.text));
        edits.extend(listing.moved.iter().map(|&at| self.writer.delete(at)));

        // Only what the header frees lies where the new code goes, and so makes up for it in a reference across that place.
        let bytes = padding + listing.bytes - freed_in_header;
        Ok(Patch {
            edits,
            added_bytes: padding + listing.bytes - freed,
            parts: vec![PatchPart {
                moves: (!listing.has_own_pools).then(|| self.among(place)),
                grows: place..=place,
                bytes,
            }],
            keeps_original,
            saved_registers: area.names(),
            added_stack: area.bytes().unsigned_abs(),
        })
    }

    /// The first of the loop's blocks that fall into one another and then into the header, or else the header.
    fn first_block_above(&self) -> Block {
        let mut top = self.placement.header;
        loop {
            let before = Block::new(top.index() - 1);
            let falls_in = self.placement.blocks.contains(&before)
                && self.routine.blocks[before].successors.contains(&top)
                && !matches!(self.routine.transfer(&self.program.source, before), Some((_, Flow::Jump(_))));
            if !falls_in {
                return top;
            }
            top = before;
        }
    }

    /// The header's first statement after the labels that lead to it and the unwind directives that go with those.
    fn first_after_label(&self) -> Option<Origin> {
        let own = self.routine.statements_of(self.placement.header);
        let is_heading = |&at: &Origin| {
            self.program.symbols.uses[at].leads() || self.program.source.statements[at].is(DirectiveClass::Frame)
        };
        own.get(own.iter().rposition(is_heading).map_or(0, |last| last + 1)).copied()
    }

    /// The fast path's label and source line, for code that goes before `place`.
    fn open_listing(&self, place: Origin, avoids_erratum: bool) -> Result<Listing<'_>, Failure> {
        let blocks = self.placement.blocks.iter().map(|&block| self.routine.statements_of(block));
        let own = blocks.filter_map(|statements| Some(*statements.first()?..=*statements.last()?)).collect();
        let mut listing = Listing::new(self.program, place, own, self.lifted.mode, avoids_erratum);
        // Any way in may end in an access.
        listing.after_access = true;
        listing.label(&format!("{}_fast", self.prefix));

        let header = self.routine.statements_of(self.placement.header);
        listing.locate(header.iter().copied().find(|&at| self.program.source.instruction(at).is_some()));
        // The fast path runs whole vectors, and leaves the tail to the original.
        if self.placement.lanes.is_some() {
            listing.instruction(&self.program.isa().end_tail_predication().ok_or(Reason::TailPredicated)?);
        }
        Ok(listing)
    }

    fn has_wide_accumulate(&self) -> bool {
        let mut statements = self.routine.statements.iter().map(|&at| &self.program.source.statements[at]);
        statements.any(|statement| {
            statement.instruction().is_some_and(|instruction| instruction.kind == InstructionKind::WideAccumulate)
        })
    }

    /// The exit that new code at the header falls into once the loop's own instructions are gone.
    fn exit_below(&self) -> Option<Block> {
        let below =
            (self.placement.header.index()..).map(Block::new).find(|block| !self.placement.blocks.contains(block))?;
        let last = Block::new(below.index() - 1);
        // The way onward is a branch's second.
        if self.routine.blocks[last].successors.iter().position(|&successor| successor == below) != Some(1) {
            return None;
        }
        Some(self.placement.exits.iter().find(|exit| exit.from == last && exit.to == below)?.lifted)
    }

    fn among(&self, place: Origin) -> RangeInclusive<Origin> {
        self.statements().fold(place, Origin::min)..=self.statements().fold(place, Origin::max)
    }

    /// Labels the original loop and redirects the branches that must now go elsewhere. Returns the padding added.
    fn keep_original(
        &self,
        listing: &mut Listing,
        after_label: bool,
        first: Origin,
        edits: &mut Vec<Edit>,
    ) -> Result<i64, Failure> {
        let source = &self.program.source;
        let header = self.placement.header;
        let original = format!("{}_loop", self.prefix);
        let fast = format!("{}_fast", self.prefix);

        // After the header's label, the back edges must pass the new code by. Elsewhere, the other ways in must find it.
        let new_target = if after_label { &original } else { &fast };
        for (block, data) in self.routine.blocks.iter() {
            if data.successors.first() != Some(&header) || self.placement.blocks.contains(&block) != after_label {
                continue;
            }
            if let Some((at, Flow::Jump(target) | Flow::Branch(_, target))) = self.routine.transfer(source, block)
                && let Some(start) = source.statements[at].text.rfind(&**target)
            {
                edits.push(self.writer.replace_within(at, start..start + target.len(), new_target));
            }
        }
        if !after_label {
            edits.push(self.writer.insert_before(first, &format!("{original}:\n")));
            return Ok(0);
        }

        if let Some(lanes) = self.placement.lanes {
            listing.label(&format!("{}_tail", self.prefix));
            listing.instruction(&source.isa.start_tail_predication(lanes).ok_or(Reason::TailPredicated)?);
        }
        let alignment = self.alignment_of_header(first);
        if let Some((directive, _)) = alignment {
            listing.line(directive);
        }
        listing.label(&original);
        Ok(alignment.map_or(0, |(_, padding)| padding as i64))
    }

    /// The directive that aligned the loop, which its new label needs too, and the most that it pads.
    fn alignment_of_header(&self, first: Origin) -> Option<(&str, u64)> {
        let header = self.placement.header;
        let heading = self.routine.statements_of(header).iter().take_while(|&&at| at < first);
        let above = self.routine.statements[..self.routine.blocks[header].range.start].iter().rev().take(4);
        let nearby = heading.chain(above).map(|&at| &self.program.source.statements[at]);
        nearby
            .take_while(|statement| statement.instruction().is_none())
            .filter(|statement| statement.is(DirectiveClass::Align))
            .find_map(|statement| Some((statement.text, most_bytes(DirectiveClass::Align, statement.text)?)))
    }

    /// Whether the saved registers come back at the end of the block.
    fn restores(&self, block: Block) -> bool {
        self.sheltered.contains(&block)
            && self.rewrite.function.successors(block).any(|to| !self.sheltered.contains(&to))
    }

    /// Where an edge to `block` really goes: a new block that only jumps is passed by.
    fn resolve(&self, block: Block) -> Block {
        let is_needed = block == self.layout[0]
            || self.sheltered.first() == Some(&block)
            || self.restores(block)
            || self.is_skipped_to(block);
        match &self.rewrite.function.blocks[block] {
            data if !self.layout.contains(&block) || !data.insts.is_empty() || is_needed => block,
            BlockData { terminator: Terminator::Jump(edge), .. } => self.resolve(edge.to),
            _ => block,
        }
    }

    /// Without `starts_loop`, the guard before the loop starts the hardware loop, in place of its first block.
    fn list_blocks(
        &self,
        listing: &mut Listing,
        area: &SaveArea,
        follows: Option<Block>,
        starts_loop: bool,
        edits: &mut Vec<Edit>,
    ) -> Result<(), Failure> {
        let blocks: Vec<Block> = self.layout.iter().copied().filter(|&block| self.resolve(block) == block).collect();
        let nexts = || blocks.iter().skip(1).copied().map(Some).chain([follows]);
        let jumps: Vec<_> = blocks.iter().zip(nexts()).map(|(&block, next)| self.jumps(block, next)).collect();
        let mut targets: Vec<Block> = jumps.iter().flatten().map(|(_, to)| *to).collect();
        targets.sort();
        targets.dedup();
        let labels: Vec<(Block, String)> = targets.iter().map(|&block| (block, self.label(block, edits))).collect();
        let label = |block: Block| labels.iter().find(|(own, _)| *own == block).map(|(_, label)| label);

        let mut is_saved = false;
        let mut starts = Vec::new();
        // The branches that reach only so far, each with its target and its own end.
        let mut near = Vec::new();
        for (&block, jumps) in blocks.iter().zip(&jumps) {
            let inside = self.sheltered.contains(&block);
            let enters = self.sheltered.first() == Some(&block);
            // The unwinder reads the text from the top, and control does not come here from the line above.
            if is_saved != (inside && !enters) {
                area.describe(listing, !is_saved);
            }
            if let Some(label) = label(block) {
                listing.label(label);
            }
            starts.push((block, listing.bytes));

            if enters {
                area.push(listing);
            }
            self.list_instructions(listing, block, inside.then_some(area), starts_loop)?;
            is_saved = inside && !self.restores(block);
            if self.restores(block) {
                area.pop(listing);
            }

            for &(condition, to) in jumps {
                let turns_away = to == self.placement.lifted_header && self.plain_copy.is_some_and(|it| it.0 == block);
                let plain = turns_away.then(|| self.plain_label(self.placement.header));
                let is_first_guard =
                    self.favours_short_calls && block == blocks[0] && to == self.placement.lifted_header;
                if let (Some(away), Some(condition), true) = (plain.as_ref().or(label(to)), condition, is_first_guard) {
                    self.fall_to(listing, block, condition, away)?;
                    continue;
                }
                if let Some(label) = plain.as_ref().or(label(to))
                    && let Some(reach) = self.branch(listing, block, condition, to, label)?
                {
                    near.push((reach, to, listing.bytes));
                }
            }
        }
        if is_saved {
            area.describe(listing, false);
        }

        for (reach, to, end) in near {
            let start = starts.iter().find(|(block, _)| *block == to);
            if !start.is_some_and(|(_, start)| reach.contains(&(start - end))) {
                return Err(Reason::Reach.into());
            }
        }
        let header = self.routine.statements_of(self.placement.header)[0];
        if listing.after_access && self.program.precedes_wide_accumulate(header) {
            listing.instruction("nop");
        }
        Ok(())
    }

    /// Turns a call away by way of a branch that is not taken. A predictor expects that of a forward branch that it has
    /// not met, and a miss costs a short call far more of its time than it does a long one.
    fn fall_to(&self, listing: &mut Listing, block: Block, condition: Condition, away: &str) -> Result<(), Failure> {
        let long = format!("{}_long", self.prefix);
        let goes_on = Condition { test: condition.test.inverse(), ..condition };
        self.branch(listing, block, Some(goes_on), block, &long)?;
        self.branch(listing, block, None, block, away)?;
        listing.label(&long);
        Ok(())
    }

    /// `area` is there if the stack pointer is lower in this block.
    fn list_instructions(
        &self,
        listing: &mut Listing,
        block: Block,
        area: Option<&SaveArea>,
        starts_loop: bool,
    ) -> Result<(), Failure> {
        // A start that some branch makes is not written again.
        let mut skipped = self.guarding_start(block)?;
        if skipped.is_none() && !starts_loop {
            skipped = self.first_start();
        }
        let mut insts = Vec::new();
        for inst in &self.rewrite.function.blocks[block].insts {
            if skipped.is_some_and(|skipped| std::ptr::eq(skipped, inst)) {
                continue;
            }
            insts.push(match area {
                Some(area) => area.rebased(inst, self.lifted)?,
                None => inst.clone(),
            });
        }
        for mut line in self.writer.spelled(self.lifted.mode, &insts, &self.rewrite.assignment, None)? {
            let at = line.origin.filter(|_| listing.has_own_pools);
            let pool = at.and_then(|at| self.writer.own_pool(at, &format!("{}_at{}", self.prefix, listing.bytes)));
            if let Some((pool, comma)) = pool.as_ref().zip(line.text.rfind(',')) {
                line.text.replace_range(comma + 1.., &pool.operand);
                line.bytes = line.bytes.max(4);
            }
            listing.add(&line);
            if let Some(pool) = pool {
                listing.text += &pool.lines;
                listing.bytes += pool.bytes;
            }
        }
        Ok(())
    }

    /// A jammed nest is too long for its loads to reach the compiler's pools, and makes each load just once.
    fn wants_own_pools(&self) -> bool {
        let reaching = |at: Origin| {
            let instruction = self.program.source.instruction(at)?;
            (instruction.flow == Flow::Next && instruction.reach.is_some()).then_some((at, instruction))
        };
        let mut all = self.statements().filter_map(reaching);
        self.rewrite.summary.pass == Pass::UnrollAndJam
            && all.all(|(at, own)| own.op.predication.is_none() && self.writer.own_pool(at, &self.prefix).is_some())
    }

    /// The branches that end a block when `next` follows it.
    fn jumps(&self, block: Block, next: Option<Block>) -> Vec<(Option<Condition>, Block)> {
        let always = |to: Block| (Some(to) != next).then_some((None, to));
        match &self.rewrite.function.blocks[block].terminator {
            Terminator::Jump(edge) => always(self.resolve(edge.to)).into_iter().collect(),
            Terminator::Branch(condition, edges) => {
                let [mut taken, mut otherwise] = edges.each_ref().map(|edge| self.resolve(edge.to));
                let mut condition = *condition;
                // The end of a hardware loop has its step implicit in it, and no inverse.
                let can_invert =
                    self.rewrite.function.blocks[block].insts.iter().all(|inst| !inst.op.is_part_of_branch());
                if Some(taken) == next && can_invert {
                    std::mem::swap(&mut taken, &mut otherwise);
                    condition.test = condition.test.inverse();
                }
                std::iter::once((Some(condition), taken)).chain(always(otherwise)).collect()
            }
            Terminator::Switch(..) => unreachable!("assembly is lifted without switches"),
            Terminator::Return(_) => Vec::new(),
        }
    }

    /// The label of a new block, of the original loop, or of an exit, which gets one if it needs one.
    fn label(&self, block: Block, edits: &mut Vec<Edit>) -> String {
        if block == self.placement.lifted_header {
            return format!("{}_{}", self.prefix, if self.placement.lanes.is_some() { "tail" } else { "loop" });
        }
        let own = format!("{}_{}", self.prefix, block.index());
        let Some(LoopExit { from, to, .. }) = self.placement.exit(block) else { return own };
        if self.returning(block).is_some() {
            return own;
        }

        self.exit_label(from, to, own, edits)
    }

    /// A label for where a block of the routine goes. If there is none that will do, the place gets the label `own`.
    pub fn exit_label(&self, from: Block, to: Block, own: String, edits: &mut Vec<Edit>) -> String {
        let routine = self.routine;
        let definition = format!("{own}:\n");
        match routine.transfer(&self.program.source, from) {
            Some((at, Flow::Jump(target) | Flow::Branch(_, target))) if routine.blocks[from].successors[0] == to => {
                // A name serves the new code too, but `1f` may mean another label there.
                match self.program.symbols.resolve(target, at) {
                    Some(numeric) if starts_with_digit(target) => {
                        edits.push(self.writer.insert_before(numeric, &definition))
                    }
                    _ => return target.to_string(),
                }
            }
            _ => {
                let last = routine.statements[routine.blocks[from].range.end - 1];
                edits.push(self.writer.insert_after(last, &definition));
            }
        }
        own
    }
}
