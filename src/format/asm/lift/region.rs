//! The regions of a function that are offered to the passes.

use std::ops::Range;

use cranelift_entity::{EntityRef, SecondaryMap};

use super::AsmLifter;
use super::available::AvailableRegisters;
use super::entry_values::EntryValues;
use super::lifted::LiftedRegion;
use super::masking::Masking;
use super::stretches::Selection;
use crate::analysis::{FlowGraph, Loop, find_loops};
use crate::facts::Volatility;
use crate::format::asm::program::cycles::{SEVERAL_ENTRIES, UnnaturalLoop, other_cycles};
use crate::format::asm::program::routine::Routine;
use crate::format::asm::program::scopes::Annotations;
use crate::ir::{Block, Origin};
use crate::isa::interface::Instruction;
use crate::machine::{Fusion, RegisterSet};
use crate::remark::{Declined, Reason};

/// How many loops, one within another, are lifted together.
const DEEPEST_NEST: u32 = 3;

/// A loop, or with depth 0 the code of a function that is in no loop.
pub(crate) struct AsmRegion<'a> {
    pub function: &'a str,
    /// Its first line: for a loop, that of the header.
    pub start: Origin,
    pub depth: u32,
    pub innermost: bool,
    pub has_call: bool,
    pub blocks: usize,
    pub instructions: usize,
    pub statements: Vec<Origin>,
    pub code: RegionCode,
    /// Nobody has stated its function's calling convention, or whether one of its accesses is volatile.
    pub lacks_facts: bool,
    /// What annotations say of it.
    pub annotations: Annotations,
    /// Its own multiply-accumulates, each alone, where those are wanted.
    pub singles: Vec<LiftedRegion>,
    /// Of an outer loop: the whole of it, with the loops within it.
    pub nest: Option<Box<LiftedRegion>>,
    /// Of a loop that fences divide: the whole without them, to tell whether it only waits.
    pub unfenced: Option<Box<LiftedRegion>>,
}

impl AsmRegion<'_> {
    pub fn has_several_entries(&self) -> bool {
        matches!(&self.code, RegionCode::Untouchable(why) if why.reason == Reason::Unsupported(SEVERAL_ENTRIES))
    }
}

/// What the passes have a use for, besides loops.
#[derive(Clone, Copy, Default)]
pub(crate) struct Wanted<'a> {
    pub reserved: RegisterSet,
    /// `--assume-no-alias` holds, so an access that walks memory is not volatile unless the compiler says so.
    pub is_no_alias: bool,
    /// All the code outside loops.
    pub all_blocks: bool,
    /// The code that annotations mark.
    pub marked: bool,
    /// The blocks outside loops that have a multiply-accumulate.
    pub replaceable_blocks: bool,
    /// Each multiply-accumulate as a lifted of its own.
    pub single_instructions: bool,
    /// Each outer loop as a whole.
    pub nests: bool,
    /// The pairs of instructions that are to be one.
    pub fusions: &'a [Fusion],
}

pub(crate) enum RegionCode {
    Whole(Box<LiftedRegion>),
    /// Stretches that can be reordered, and why the region cannot be taken as a whole.
    Stretches(Vec<LiftedRegion>, Declined),
    Untouchable(Declined),
}

/// The loops of one routine, and the blocks outside them that are asked for.
struct Layout {
    loops: Vec<Loop>,
    /// For each block, the header of its innermost loop.
    owners: SecondaryMap<Block, Option<Block>>,
    /// Those outside loops that annotations mark.
    marked: Vec<Block>,
    /// The others outside loops that are wanted.
    straight: Vec<Block>,
}

/// Lifts the regions of one routine, with what is known of the whole of it.
struct RoutineLifter<'a, 'b> {
    lifter: AsmLifter<'a>,
    index: usize,
    routine: &'a Routine<'a>,
    wanted: Wanted<'b>,
    layout: &'b Layout,
    values: EntryValues,
    masking: Masking<'a>,
    /// Before annotations reserve any more.
    available: AvailableRegisters,
}

impl<'a> RoutineLifter<'a, '_> {
    fn available_in(&self, blocks: &[Block]) -> AvailableRegisters {
        let annotations = &self.lifter.program.scopes.annotations;
        self.routine
            .statements_in(blocks)
            .fold(self.available, |available, at| available.without(annotations[at].reserved))
    }

    /// Under tail predication even a copy is masked, so nothing there is reordered apart from its loop.
    fn stretches(&self, blocks: &[Block], selection: Selection) -> Vec<LiftedRegion> {
        let unmasked = blocks.iter().filter(|&&block| !self.masking.touches(block));
        let of_block = |&block: &Block| {
            self.lifter.stretches(
                self.index,
                block,
                &self.values.points_to[block],
                self.available_in(&[block]),
                selection,
            )
        };
        unmasked.flat_map(of_block).collect()
    }

    fn singles(&self, blocks: &[Block]) -> Vec<LiftedRegion> {
        let convention = &self.lifter.program.conventions[self.index];
        let may_change = self.routine.frozen_by.is_none() && convention.left_alone_for.is_none();
        if self.wanted.single_instructions && may_change {
            self.stretches(blocks, Selection::Singles)
        } else {
            Vec::new()
        }
    }

    /// All the wanted code outside loops and marks, as one region.
    fn straight_region(&self) -> AsmRegion<'a> {
        let blocks = &self.layout.straight;
        let mut open = blocks.clone();
        open.retain(|&block| self.lifter.forbidden(self.index, &[block]).is_none());
        let code = RegionCode::Stretches(self.stretches(&open, Selection::All), Reason::NoGain.into());
        AsmRegion { singles: self.singles(blocks), ..self.lifter.region(self.index, blocks, None, code) }
    }

    /// The code from the `begin` at `start` to its `end`.
    fn marked_region(&self, start: Origin) -> AsmRegion<'a> {
        let program = self.lifter.program;
        let is_own = |at: &Origin| program.scopes.annotations[*at].region == Some(start);
        let mut blocks = self.layout.marked.clone();
        blocks.retain(|&block| self.routine.statements_of(block).iter().any(is_own));

        let blockers = blocks.iter().flat_map(|&block| self.lifter.blockers(self.routine, block));
        let code = match self.lifter.forbidding(self.index, blockers.filter(|(at, _)| is_own(at))) {
            Some(declined) => RegionCode::Untouchable(declined),
            None => RegionCode::Stretches(self.stretches(&blocks, Selection::Marked(start)), Reason::NoGain.into()),
        };
        let mut statements = self.routine.statements.iter().copied().filter(is_own);
        let instructions = statements.clone().filter(|&at| program.source.statements[at].emits()).count();
        let annotations = statements.next().map(|first| program.scopes.annotations[first]).unwrap_or_default();
        AsmRegion { start, instructions, annotations, ..self.lifter.region(self.index, &blocks, None, code) }
    }

    fn loop_region(&self, the_loop: &Loop) -> AsmRegion<'a> {
        let RoutineLifter { lifter, index, routine, .. } = *self;
        // The blocks of inner loops belong to those.
        let mut own = the_loop.blocks.to_vec();
        own.retain(|&block| self.layout.owners[block] == Some(the_loop.header));

        let divided = if the_loop.innermost {
            lifter.divided(routine, the_loop, &self.values).or_else(|| lifter.reads_spent_counter(index, the_loop))
        } else {
            Some(Reason::OuterLoop.into())
        };
        let code = match (lifter.forbidden(index, &own), divided, self.masking.lanes(the_loop)) {
            (Some(declined), ..) | (None, None, Err(declined)) => RegionCode::Untouchable(declined),
            (None, Some(why), _) => RegionCode::Stretches(self.stretches(&own, Selection::All), why),
            (None, None, Ok(lanes)) => RegionCode::Whole(Box::new(self.whole_loop(the_loop, lanes))),
        };
        let is_only_fenced = matches!(code, RegionCode::Stretches(..)) && lifter.is_only_fenced(routine, the_loop);
        let unfenced =
            is_only_fenced.then(|| Box::new(lifter.lift_loop(index, the_loop, &self.values, self.available, None)));
        AsmRegion {
            singles: self.singles(&own),
            nest: self.whole_nest(the_loop).map(Box::new),
            unfenced,
            ..lifter.region(index, &the_loop.blocks, Some(the_loop), code)
        }
    }

    fn whole_nest(&self, the_loop: &Loop) -> Option<LiftedRegion> {
        let RoutineLifter { lifter, index, routine, .. } = *self;
        let mut within = self.layout.loops.iter().filter(|inner| the_loop.contains(inner.header));
        let is_open = self.wanted.nests
            && !the_loop.innermost
            && the_loop.blocks.iter().all(|&block| !self.masking.touches(block))
            && within.all(|inner| {
                inner.depth < the_loop.depth + DEEPEST_NEST && lifter.reads_spent_counter(index, inner).is_none()
            })
            && lifter.forbidden(index, &the_loop.blocks).is_none()
            && lifter.divided(routine, the_loop, &self.values).is_none();
        is_open.then(|| self.whole_loop(the_loop, None))
    }

    fn whole_loop(&self, the_loop: &Loop, lanes: Option<u8>) -> LiftedRegion {
        let RoutineLifter { lifter, index, routine, layout, .. } = *self;
        let statements: Vec<Origin> = routine.statements_in(&the_loop.blocks).collect();
        let mut available = self.available_in(&the_loop.blocks);
        if lifter.may_walk_stack(index, &statements, self.wanted.is_no_alias) {
            available = available.without_stack();
        }

        let mut lifted = lifter.lift_loop(index, the_loop, &self.values, available, lanes);
        if let Some(placement) = &mut lifted.placement {
            let mut rewritten = layout.straight.iter().chain(&layout.marked);
            let approach = lifter.approach(routine, &layout.loops, the_loop);
            placement.alone = approach.is_some_and(|approach| !rewritten.any(|block| approach.contains(block)));
            placement.guard = lifter.guard(routine, &layout.loops, the_loop.header);
            if lanes.is_none() {
                placement.outer = lifter.outer_loop(routine, &layout.loops, the_loop);
            }
        }
        lifted
    }
}

impl RegionCode {
    fn lifted_mut(&mut self) -> &mut [LiftedRegion] {
        match self {
            RegionCode::Whole(lifted) => std::slice::from_mut(lifted),
            RegionCode::Stretches(stretches, _) => stretches,
            RegionCode::Untouchable(_) => &mut [],
        }
    }
}

impl<'a> AsmLifter<'a> {
    /// The loops of the function at `index` in the order of the text, after its other code if that is asked for.
    pub fn regions(&self, index: usize, wanted: Wanted) -> Vec<AsmRegion<'a>> {
        let program = self.program;
        let routine = &program.routines[index];
        let graph = routine.flow_graph();
        let layout = self.layout(routine, &graph, wanted);
        let cycles = other_cycles(&program.source, index, routine, &graph, &layout.loops);
        let mut regions: Vec<AsmRegion> =
            cycles.into_iter().map(|cycle| self.region_of_cycle(routine, cycle)).collect();
        // Most functions have nothing to lift, and are spared the analyses.
        if layout.loops.is_empty() && layout.straight.is_empty() && layout.marked.is_empty() {
            return regions;
        }

        let values = EntryValues::new(&program.source, &program.symbols, routine, &graph, &layout.loops);
        let available = self.available_registers(index, &values, wanted.reserved);
        let masking = Masking::new(&program.source, routine, &graph);
        let own = RoutineLifter { lifter: *self, index, routine, wanted, layout: &layout, values, masking, available };
        if !layout.straight.is_empty() {
            regions.push(own.straight_region());
        }
        let mut starts: Vec<Origin> =
            routine.statements_in(&layout.marked).filter_map(|at| program.scopes.annotations[at].region).collect();
        starts.dedup();
        regions.extend(starts.into_iter().map(|start| own.marked_region(start)));
        regions.extend(layout.loops.iter().map(|the_loop| own.loop_region(the_loop)));

        for lifted in regions.iter_mut().flat_map(|it| it.code.lifted_mut().iter_mut().chain(it.nest.as_deref_mut())) {
            self.avoid_errata(lifted);
            self.join_pairs(lifted, wanted.fusions);
        }
        regions.sort_by_key(|region| region.start);
        regions
    }

    fn layout(&self, routine: &Routine, graph: &FlowGraph, wanted: Wanted) -> Layout {
        let loops = find_loops(graph);
        // Inner loops come later, and so have the last word.
        let mut owners = SecondaryMap::<Block, Option<Block>>::new();
        for the_loop in &loops {
            for &block in &the_loop.blocks {
                owners[block] = Some(the_loop.header);
            }
        }
        // Asking for all blocks must not cost a hardware loop its guarded start, so what leads to one stays as it is.
        let approaches: Vec<Range<Block>> =
            loops.iter().filter_map(|the_loop| self.approach(routine, &loops, the_loop)).collect();

        let mut marked = Vec::new();
        let mut straight = Vec::new();
        for block in routine.blocks.keys() {
            if owners[block].is_some() || graph.position(block).is_none() {
                continue;
            }
            let is_free = wanted.all_blocks && !approaches.iter().any(|approach| approach.contains(&block));
            let has_split = || routine.statements_of(block).iter().any(|&at| self.program.source.is_splittable(at));
            if self.is_marked(routine, block) {
                if wanted.marked {
                    marked.push(block);
                }
            } else if is_free || wanted.replaceable_blocks && has_split() {
                straight.push(block);
            }
        }
        Layout { loops, owners, marked, straight }
    }

    fn region_of_cycle(&self, routine: &Routine<'a>, cycle: UnnaturalLoop) -> AsmRegion<'a> {
        let statements = || cycle.statements.iter().map(|&at| &self.program.source.statements[at]);
        let start = cycle.statements[0];
        AsmRegion {
            function: routine.name,
            start,
            annotations: Annotations { region: None, ..self.program.scopes.annotations[start] },
            depth: cycle.depth,
            innermost: cycle.innermost,
            has_call: statements().filter_map(|it| it.instruction()).any(Instruction::is_call),
            lacks_facts: false,
            blocks: cycle.blocks,
            instructions: statements().filter(|it| it.emits()).count(),
            statements: cycle.statements,
            code: RegionCode::Untouchable(cycle.declined),
            singles: Vec::new(),
            nest: None,
            unfenced: None,
        }
    }

    /// The blocks from the guard of an outermost loop up to its header, where the guard may come to start a hardware loop.
    fn approach(&self, routine: &Routine, loops: &[Loop], the_loop: &Loop) -> Option<Range<Block>> {
        let &first = routine.statements_of(the_loop.header).first()?;
        let mode = self.program.source.statements[first].mode;
        if !self.program.isa().has_hardware_loops(mode) || the_loop.depth > 1 || !the_loop.innermost {
            return None;
        }
        Some(self.guard(routine, loops, the_loop.header)?..the_loop.header)
    }

    fn is_marked(&self, routine: &Routine, block: Block) -> bool {
        routine.statements_of(block).iter().any(|&at| self.program.scopes.annotations[at].region.is_some())
    }

    fn guard(&self, routine: &Routine, loops: &[Loop], header: Block) -> Option<Block> {
        let mut before = (0..header.index()).rev().map(Block::new);
        let guard = before.find(|&block| routine.transfer(&self.program.source, block).is_some())?;
        loops.iter().all(|the_loop| !the_loop.contains(guard) || the_loop.contains(header)).then_some(guard)
    }

    fn region(&self, index: usize, blocks: &[Block], the_loop: Option<&Loop>, code: RegionCode) -> AsmRegion<'a> {
        let routine = &self.program.routines[index];
        let is_unknown_access = |&at: &Origin| {
            let access = self.program.source.statements[at].instruction().and_then(|it| it.op.access.as_ref());
            access.is_some_and(|access| access.address.symbol.is_none())
                && self.program.volatility(at) == Volatility::Unknown
        };
        let has_unknown_access = blocks.iter().flat_map(|&block| routine.statements_of(block)).any(is_unknown_access);
        let statements = || {
            blocks.iter().flat_map(|&block| routine.statements_of(block)).map(|&at| &self.program.source.statements[at])
        };
        let head =
            the_loop.map_or(routine.statements_of(Block::new(0)), |the_loop| routine.statements_of(the_loop.header));
        let first = head.first().copied().unwrap_or(routine.statements[0]);
        let start = head.iter().copied().find(|&at| self.program.symbols.uses[at].leads()).unwrap_or(first);
        AsmRegion {
            function: routine.name,
            start,
            annotations: Annotations { region: None, ..self.program.scopes.annotations[start] },
            depth: the_loop.map_or(0, |the_loop| the_loop.depth),
            innermost: the_loop.is_some_and(|the_loop| the_loop.innermost),
            has_call: statements().filter_map(|it| it.instruction()).any(Instruction::is_call),
            statements: routine.statements_in(blocks).collect(),
            lacks_facts: self.program.conventions[index].is_open || has_unknown_access,
            blocks: blocks.len(),
            instructions: statements().filter(|it| it.emits()).count(),
            code,
            singles: Vec::new(),
            nest: None,
            unfenced: None,
        }
    }
}
