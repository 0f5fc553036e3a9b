//! What a pass on assigned registers is given: the code, with all that the passes want to know of it.

use super::bound::loop_bound;
use super::context::{Assessment, Context};
use super::cost_model::CostModel;
use crate::analysis::{Addresses, FunctionAnalysis, LoopAnalysis};
use crate::ir::{Block, Effect, Function};
use crate::machine::LoopUnit;
use crate::options::tuning::NOT_FOR_CURSORS;
use crate::remark::{Declined, Reason};
use crate::rewrite::{CountedLoop, Cursors, ReducedLoop, Rewrite};
use crate::schedule::PerModel;

pub(super) struct LoopSubject<'a> {
    pub context: Context<'a>,
    pub analysis: &'a LoopAnalysis<'a>,
    /// It holds an instruction that nothing may cross.
    pub barrier: Option<Declined>,
    pub counted: Option<CountedLoop<'a>>,
    /// Where it is counted and has no barrier.
    pub reduced: Option<ReducedLoop<'a>>,
    /// The hardware loop that new code here may use.
    pub unit: Option<LoopUnit>,
    pub cost_model: CostModel,
}

impl<'a> LoopSubject<'a> {
    /// `before` has the cycles of an iteration that a rewrite must beat.
    pub fn new(context: Context<'a>, analysis: &'a LoopAnalysis<'a>, before: PerModel<f64>) -> Self {
        let barrier = analysis.insts().find(|inst| inst.op.effect == Effect::Barrier);
        let barrier = barrier.map(|inst| Reason::Barrier.at(inst.origin));
        let counted = CountedLoop::new(analysis);
        let unit = loop_unit(context);

        let mut reduced = None;
        if let Some(counted) = counted
            && barrier.is_none()
        {
            let most = (context.env.saving().capacity()[0] as usize).saturating_sub(NOT_FOR_CURSORS);
            let cursors = Cursors { most, timings: context.timings };
            reduced = Some(ReducedLoop::new(counted, context.env, cursors, unit.clone()));
        }
        let cost_model = CostModel::new(context, analysis, before);
        LoopSubject { context, analysis, barrier, counted, reduced, unit, cost_model }
    }

    pub fn assess(&self) -> Option<Assessment> {
        let exact_count = self.analysis.count().filter(|count| count.exact);
        Some(Assessment {
            cycles: self.cost_model.before[0],
            bound: loop_bound(self.context, self.analysis, self.reduced.as_ref())?,
            trip_count: exact_count.and_then(|count| count.known()),
        })
    }
}

pub(super) fn loop_unit(context: Context) -> Option<LoopUnit> {
    let unit = context.env.machine.loop_unit()?;
    let may_take_counter = (context.env.free | context.env.spare).contains(unit.counter);
    (context.timings[0].has_hardware_loops() && may_take_counter).then_some(unit)
}

/// What a transform makes of a loop.
pub(super) struct Transformed {
    /// The subject's function with the loop changed. The values that it had keep their registers.
    pub function: Function,
    /// How many instructions are each replaced by several.
    pub replaced: usize,
    /// The change as a rewrite by itself. It is absent where the change only pays once a later pass has run.
    pub in_place: Option<Rewrite>,
}

/// Straight code, which is lifted as one block after the entry.
pub(super) struct BlockSubject<'a> {
    pub context: Context<'a>,
    pub block: Block,
    pub addresses: Addresses,
}

impl<'a> BlockSubject<'a> {
    pub fn new(context: Context<'a>) -> Option<Self> {
        let function = context.function;
        let block = function.successors(function.entry()).next()?;
        let addresses = Addresses::of_block(function, &FunctionAnalysis::new(function).affine_values, block);
        Some(BlockSubject { context, block, addresses })
    }
}
