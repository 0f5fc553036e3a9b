//! Splits a multiply-accumulate that stalls into a multiplication and an addition, and schedules the block.
//!
//! ```text
//! vmla.f32 s0, s1, s2          vmul.f32 s5, s1, s2
//! vmla.f32 s0, s3, s4    =>    vmul.f32 s6, s3, s4
//!                              vadd.f32 s0, s0, s5
//!                              vadd.f32 s0, s0, s6
//! ```
//!
//! Legal wherever the machine offers a split, which gives the same bits. The simulator says which instructions stall,
//! so the hazards are all in the CPU file.

use super::context::Context;
use super::cost_model::{mean_gain, speed_ups};
use super::reorder::{InPlaceEditor, Placed, price_loop};
use super::schedule::reorders_straight_code;
use super::subject::{BlockSubject, LoopSubject, Transformed};
use crate::analysis::Addresses;
use crate::ir::{Block, BlockData, Edge, Function, Inst, Role, Value, Values};
use crate::machine::Step;
use crate::options::tuning::{HAZARD_SHADOW, UNSPLIT_TRIES};
use crate::options::{Options, Pass};
use crate::remark::{Failure, Reason};
use crate::rewrite::Rewrite;
use crate::schedule::{PathSimulation, Stall};

/// What a split counts for when it is asked for, or gains off the path that is priced.
const LEAST_GAIN: f64 = 0.001;

/// What a pass that replaces single instructions asks of the driver.
pub(crate) struct Demands {
    /// Blocks outside loops are to be lifted where the machine has a replacement for one of their instructions.
    pub replaceable_blocks: bool,
    /// Every such instruction must be replaced, so each is also to be lifted alone, as a last resort.
    pub single_instructions: bool,
    /// Only so many may be replaced, the first in the file.
    pub quota: Option<usize>,
}

impl Demands {
    pub fn of(options: &Options) -> Demands {
        let runs = options.runs(Pass::ExpandMlx);
        Demands {
            replaceable_blocks: runs,
            single_instructions: runs && options.splits_all(),
            quota: options.expand_limit,
        }
    }
}

pub(super) fn split_in_loop(subject: &LoopSubject) -> Result<Transformed, Failure> {
    let failure = match split_in_place(subject) {
        Ok(Some(transformed)) => return Ok(transformed),
        Ok(None) => Reason::NoGain.into(),
        Err(failure) if failure.is(&Reason::Registers) => failure,
        Err(failure) => return Err(failure),
    };
    split_for_pipelining(subject).ok_or(failure)
}

/// `None` if no split gains in the loop as it is.
fn split_in_place(subject: &LoopSubject) -> Result<Option<Transformed>, Failure> {
    let context = subject.context.greedy();
    let blocks = &subject.analysis.the_loop.blocks;
    let Some(mut splitter) = MlxSplitter::new(context, blocks, subject.analysis.addresses()) else { return Ok(None) };
    let schedules = context.options.runs(Pass::Schedule);
    for &block in blocks {
        if splitter.expand(block, schedules)?.is_none() && schedules {
            splitter.editor.improve(block)?;
        }
    }

    let Some((function, mut rewrite)) = splitter.finish()? else { return Ok(None) };
    rewrite.summary.gain = price_loop(subject, &mut rewrite).unwrap_or(LEAST_GAIN);
    let is_asked = context.options.splits_all() || context.profile.quota.is_some();
    if !is_asked && rewrite.summary.cycles > subject.cost_model.before[0] {
        return Ok(None);
    }
    Ok(Some(Transformed { function, replaced: rewrite.summary.replaced, in_place: Some(rewrite) }))
}

/// In a sum of products, the addition waits for its product unless that comes from an earlier iteration. So a split
/// that does not pay in place may pay once iterations overlap.
fn split_for_pipelining(subject: &LoopSubject) -> Option<Transformed> {
    let context = subject.context;
    let [block] = subject.analysis.the_loop.blocks[..] else { return None };
    let splittable = splittable(context, block);
    if splittable.is_empty() || context.options.splits_all() || !context.options.runs(Pass::Pipeline) {
        return None;
    }
    let mut chosen = stalling(context, block, &splittable);
    chosen.truncate(context.profile.quota.unwrap_or(usize::MAX));
    if chosen.is_empty() {
        return None;
    }
    let function = split(context, context.function, block, &chosen);
    Some(Transformed { function, replaced: chosen.len(), in_place: None })
}

pub(super) fn split_in_block(subject: &BlockSubject) -> Result<Option<Rewrite>, Failure> {
    let context = subject.context.greedy();
    let Some(mut splitter) = MlxSplitter::new(context, &[subject.block], &subject.addresses) else { return Ok(None) };
    let Some(gain) = splitter.expand(subject.block, reorders_straight_code(context))? else { return Ok(None) };
    let Some((_, mut rewrite)) = splitter.finish()? else { return Ok(None) };
    rewrite.summary.gain = gain;
    Ok(Some(rewrite))
}

/// What the machine would put in the instruction's place.
fn steps(context: Context, inst: &Inst) -> Option<Vec<Step>> {
    // Only an instruction that accumulates can be split, and this test is the cheaper.
    if inst.op.operands.iter().all(|operand| operand.tied_to.is_none()) {
        return None;
    }
    context.env.machine.split(&inst.op, &inst.args.iter().map(|&arg| context.function.ty(arg)).collect::<Vec<_>>())
}

fn splittable(context: Context, block: Block) -> Vec<usize> {
    let insts = &context.function.blocks[block].insts;
    (0..insts.len()).filter(|&index| steps(context, &insts[index]).is_some()).collect()
}

struct MlxSplitter<'a> {
    context: Context<'a>,
    editor: InPlaceEditor<'a>,
    /// The function with the same splits, in its own order.
    split: Function,
    count: usize,
}

impl<'a> MlxSplitter<'a> {
    /// `None` when there is nothing to split.
    fn new(context: Context<'a>, blocks: &[Block], addresses: &'a Addresses) -> Option<Self> {
        if blocks.iter().all(|&block| splittable(context, block).is_empty()) {
            return None;
        }
        let editor = InPlaceEditor::new(context, addresses);
        Some(MlxSplitter { context, editor, split: context.function.clone(), count: 0 })
    }

    /// Splits what should be in the block, and returns the gain if there is anything. `schedules` says that the block
    /// would be scheduled in any case, so a split has to beat that.
    fn expand(&mut self, block: Block, schedules: bool) -> Result<Option<f64>, Failure> {
        let context = self.context;
        let mut chosen = splittable(context, block);
        if !context.options.splits_all() && !chosen.is_empty() {
            chosen = self.worthwhile(block, stalling(context, block, &chosen), schedules)?;
        }
        if let Some(quota) = context.profile.quota {
            chosen.truncate(quota - self.count);
        }
        if chosen.is_empty() {
            return Ok(None);
        }

        // Only a split that the user demands is worth saving a register for.
        let function = split(context, &self.editor.function, block, &chosen);
        let mut placed = self.editor.place(&function, block, false)?;
        if placed.is_none() && context.options.splits_all() {
            placed = self.editor.place(&function, block, true)?;
        }
        let placed = placed.ok_or(Reason::Registers)?;

        let gain = mean_gain(&speed_ups(&self.editor.unchanged(block).cycles, &placed.priced.cycles));
        self.editor.adopt(block, placed);
        self.split = split(context, &self.split, block, &chosen);
        self.count += chosen.len();
        Ok(Some(gain.unwrap_or(LEAST_GAIN)))
    }

    /// Those of the candidates that together make the block faster under the CPU's own timing, and slower under none.
    fn worthwhile(&self, block: Block, mut chosen: Vec<usize>, schedules: bool) -> Result<Vec<usize>, Failure> {
        if chosen.is_empty() {
            return Ok(chosen);
        }
        let place = |chosen: &[usize]| {
            self.editor.place(&split(self.context, &self.editor.function, block, chosen), block, false)
        };

        // A split that the block is as fast without is taken back.
        let mut best = place(&chosen)?;
        for candidate in chosen.clone().into_iter().rev().take(UNSPLIT_TRIES) {
            let fewer: Vec<usize> = chosen.iter().copied().filter(|&index| index != candidate).collect();
            if !fewer.is_empty()
                && let Some(placed) = place(&fewer)?
                && best.as_ref().is_none_or(|best| placed.priced.score() <= best.priced.score())
            {
                best = Some(placed);
                chosen = fewer;
            }
        }

        let scheduled = if schedules { place(&[])? } else { None };
        let rival = scheduled.map_or_else(|| self.editor.unchanged(block), |placed| placed.priced);
        let wins = |Placed { priced, .. }: Placed| priced.cycles[0] < rival.cycles[0] && !priced.loses_to(&rival);
        Ok(if best.is_some_and(wins) { chosen } else { Vec::new() })
    }

    /// The function with the splits in its own order, and the rewrite that also reorders it.
    fn finish(self) -> Result<Option<(Function, Rewrite)>, Failure> {
        if self.count == 0 {
            return Ok(None);
        }
        let mut rewrite = self.editor.finish(Pass::ExpandMlx)?;
        rewrite.summary.replaced = self.count;
        rewrite.summary.is_mandatory = self.context.options.splits_all();
        Ok(Some((self.split, rewrite)))
    }
}

/// The instructions, of these, that wait for their accumulator, keep a reader waiting, or hold up what follows them.
fn stalling(context: Context, block: Block, splittable: &[usize]) -> Vec<usize> {
    let function = context.function;
    let timing = &context.timings[0];
    let data = &function.blocks[block];
    let back_edge = data.terminator.edges().iter().find(|edge| edge.to == block);

    // A loop is run until its pipeline is full, and its last iteration counts.
    let mut simulation = PathSimulation::new(function, timing, &[]);
    let runs = if back_edge.is_some() { 3 } else { 1 };
    for _ in 0..runs {
        simulation.run(block, Some(block));
    }

    let mut blamed = Vec::new();
    let count = data.insts.len();
    for (index, (inst, &stall)) in data.insts.iter().zip(&simulation.stalls).enumerate() {
        let leaves_the_unit =
            inst.op.access.is_some() || inst.results.iter().any(|&result| function.ty(result) == context.env.word());
        match stall {
            Stall::Argument(arg) if !leaves_the_unit => {
                blamed.extend(producer(data, back_edge, inst.args[arg]));
                if inst.op.operands[arg].role == Role::Accumulator {
                    blamed.push(index);
                }
            }
            // In a loop, the instructions before the first are the last.
            Stall::Structure if back_edge.is_some() => {
                blamed.extend((1..=HAZARD_SHADOW).map(|back| (index + HAZARD_SHADOW * count - back) % count))
            }
            Stall::Structure => blamed.extend(index.saturating_sub(HAZARD_SHADOW)..index),
            _ => {}
        }
    }

    // On a core that issues nothing else while it works, the instruction is its own stall.
    let hogs = |index: usize| timing.timed(&data.insts[index].op).slots > 2 * timing.issue_width;
    splittable.iter().copied().filter(|index| blamed.contains(index) || hogs(*index)).collect()
}

/// The instruction of the block that makes the value, seen through copies and the back edge.
fn producer(data: &BlockData, back_edge: Option<&Edge>, mut value: Value) -> Option<usize> {
    // Copies may hand a value around in a circle.
    for _ in 0..=data.insts.len() {
        if let Some(edge) = back_edge
            && let Some(position) = data.params.iter().position(|&param| param == value)
        {
            value = edge.args[position];
        }
        let index = data.insts.iter().position(|inst| inst.results.contains(&value))?;
        if !data.insts[index].op.is_copy() {
            return Some(index);
        }
        value = data.insts[index].args[0];
    }
    None
}

/// The function with these instructions of a block split. The last step of each takes over its result.
fn split(context: Context, function: &Function, block: Block, chosen: &[usize]) -> Function {
    let mut function = function.clone();
    for (index, inst) in std::mem::take(&mut function.blocks[block].insts).into_iter().enumerate() {
        let steps = if chosen.contains(&index) { steps(context, &inst) } else { None };
        let Some(steps) = steps else {
            function.blocks[block].insts.push(inst);
            continue;
        };

        // A step names its arguments among the instruction's own and the results of the steps before it.
        let mut values = inst.args.clone();
        let last = steps.len() - 1;
        for (number, step) in steps.into_iter().enumerate() {
            let result = if number == last { inst.results[0] } else { function.add_value(step.ty) };
            let args: Values = step.args.iter().map(|&arg| values[arg]).collect();
            function.blocks[block].insts.push(Inst { origin: inst.origin, ..Inst::new(step.op, &args, &[result]) });
            values.push(result);
        }
    }
    function
}
