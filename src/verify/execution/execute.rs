//! Runs instructions on terms.

use smallvec::{SmallVec, smallvec};

use super::context::ProofContext;
use super::event::{Event, EventKind, World};
use super::register_state::RegisterState;
use crate::ir::{AccessKind, Effect};
use crate::isa::interface::{FLOAT_MODE, TAIL_LANES};
use crate::machine::Register;
use crate::verify::code::action::{Action, Computation, Work};
use crate::verify::code::blocks::CheckedStep;
use crate::verify::code::expression::Expression;
use crate::verify::code::transfer::{FillingStep, Transfer};
use crate::verify::logic::{Args, Logic, NameId, Op, TermComparison, TermId};

impl RegisterState {
    /// Where an access would go, if all its lanes go to one place.
    pub fn address(&self, logic: &mut Logic, context: &ProofContext, step: &CheckedStep) -> Option<TermId> {
        let Work::Access(Transfer { address: Some(address), reads, .. }) = &step.action.work else { return None };
        let side = &mut self.clone();
        let results = SmallVec::new();
        Some(
            Run { side, logic, context, step, guard: None, mask: None, is_lanewise: false, results }
                .evaluate(address, reads, None),
        )
    }

    pub fn run<W: World>(
        &mut self,
        logic: &mut Logic,
        context: &ProofContext,
        world: &mut W,
        step: &CheckedStep,
    ) -> Result<(), W::Stop> {
        let action = &*step.action;
        let guard = action.condition.map(|(test, _)| self.holds(logic, context, test));
        let partial =
            action.mixes.and_then(|_| self.whole_vector(logic, context)).filter(|&vector| !world.knows(logic, vector));
        let mask = partial.map(|TermComparison { sides, .. }| logic.apply(Op::Masked(0), sides[..].into()));
        let lanes = logic.form(self[TAIL_LANES]).as_constant().filter(|&lanes| lanes > 0 && mask.is_some());
        let is_lanewise = action.mixes.zip(lanes).is_some_and(|(mixes, lanes)| i128::from(mixes) <= 128 / lanes);

        let stack = self[context.isa.stack];
        let mut run = Run { side: self, logic, context, step, guard, mask, is_lanewise, results: SmallVec::new() };
        run.work(world, action)?;
        run.commit(matches!(action.work, Work::Access(_)));
        if let Some(lanes) = action.sets_tail {
            self[TAIL_LANES] = logic.constant(lanes.into());
        }
        // Two terms may have one value: `mov sp, r7` moves nothing in either program, whether or not room was borrowed.
        if logic.value(self[context.isa.stack]) != logic.value(stack) {
            let name = logic.name("sp");
            let args = smallvec![self[context.isa.stack]];
            world.happen(
                logic,
                Event { kind: EventKind::StackMove, name, address: None, size: 0, args, is_fixed: false, at: step.at },
                0,
            )?;
        }
        Ok(())
    }
}

/// One instruction while it runs. It reads the registers as they were.
struct Run<'a> {
    side: &'a mut RegisterState,
    logic: &'a mut Logic,
    context: &'a ProofContext<'a>,
    step: &'a CheckedStep,
    /// It takes effect if the term holds, or with `false` if it does not.
    guard: Option<(TermId, bool)>,
    /// Stands for the lanes that are on, where that may not be all.
    mask: Option<TermId>,
    /// No lane that is off reaches one that is on.
    is_lanewise: bool,
    results: SmallVec<[(Register, TermId); 8]>,
}

impl Run<'_> {
    /// The term as far as it matters to an instruction that takes effect.
    fn relevant(&self, mut term: TermId) -> TermId {
        if let (Some((holds, way)), Op::Select, &[own, yes, no]) =
            (self.guard, self.logic.op(term), self.logic.args(term))
            && own == holds
        {
            term = if way { yes } else { no };
        }
        match (self.logic.op(term), self.logic.args(term)) {
            (Op::Masked(_), &[mask, on, _]) if self.is_lanewise && Some(mask) == self.mask => on,
            _ => term,
        }
    }

    fn read(&self, registers: &[Register]) -> Args {
        registers.iter().flat_map(|&register| self.side.of(register)).map(|&term| self.relevant(term)).collect()
    }

    fn in_mode(&self, mut args: Args) -> Args {
        args.push(self.side[FLOAT_MODE]);
        args
    }

    fn write(&mut self, register: Register, mut term: impl FnMut(&mut Self, u8) -> TermId) {
        for unit in 0..register.width {
            let term = term(self, unit);
            self.results.push((Register::unit(register.first + unit), term));
        }
    }

    fn part(&mut self, whole: TermId, index: u8, bits: u8) -> TermId {
        self.logic.apply(Op::Part(index, bits), smallvec![whole])
    }

    /// The words of a result of `width` units.
    fn words(&mut self, name: NameId, mut args: Args, width: u8) -> (TermId, Args) {
        args.extend(self.mask);
        let word = self.logic.word;
        let whole = self.logic.apply(Op::Named(name, word), args);
        (whole, (0..width).map(|unit| if unit == 0 { whole } else { self.part(whole, unit, word) }).collect())
    }

    fn event(&mut self, kind: EventKind, name: NameId, mut args: Args) -> Event {
        if let Some((holds, way)) = self.guard {
            args.extend([holds, self.logic.constant(way.into())]);
        }
        args.extend(self.mask);
        Event { kind, name, address: None, size: 0, args, is_fixed: self.step.is_fixed, at: self.step.at }
    }

    fn evaluate(&mut self, expression: &Expression, reads: &[Register], whole: Option<TermId>) -> TermId {
        match expression {
            Expression::Argument(arg) => self.relevant(self.side[reads[usize::from(*arg)]]),
            Expression::Copy => self.relevant(self.side[reads[0]]),
            Expression::Given(term) => *term,
            Expression::Quiet => self.results[0].1,
            &Expression::Opaque(index, bits) => match whole {
                Some(whole) if index == 0 && bits == self.logic.word => whole,
                Some(whole) => self.part(whole, 4 * index, bits),
                None => self.logic.symbol(),
            },

            Expression::Apply(op, args) => {
                let args = args.iter().map(|arg| self.evaluate(arg, reads, whole)).collect();
                self.logic.apply(*op, args)
            }
            Expression::OnPage { base, page, low_bits, address } => {
                let base = self.side[reads[usize::from(*base)]];
                if self.context.is_page(self.logic, base, *page) {
                    self.evaluate(address, reads, whole)
                } else {
                    self.logic.combine(&[(base, 1), (*low_bits, 1)], 0)
                }
            }
        }
    }

    fn work<W: World>(&mut self, world: &mut W, action: &Action) -> Result<(), W::Stop> {
        match &action.work {
            Work::Compute(computation) => self.compute(world, computation)?,
            Work::Access(transfer) => self.access(world, transfer)?,
            Work::TwiceRounded { reads, product, negation, sum } => {
                let mut total = self.read(&reads[..1]);
                let width = reads[0].width;
                let (multiplied, factor) = self.words(*product, self.in_mode(self.read(&reads[1..])), width);
                if let Some(name) = *negation {
                    total = self.words(name, total.clone(), width).1;
                }
                total.extend(factor);
                let (added, words) = self.words(*sum, self.in_mode(total), width);
                for (&name, term) in [(product, multiplied), (sum, added)] {
                    let event = self.event(EventKind::Sticky, name, smallvec![term]);
                    world.happen(self.logic, event, 0)?;
                }
                self.write(reads[0], |_, unit| words[usize::from(unit)]);
            }
        }
        match &action.flags {
            Some(flags) => self.compute(world, flags),
            None => Ok(()),
        }
    }

    fn compute<W: World>(&mut self, world: &mut W, computation: &Computation) -> Result<(), W::Stop> {
        let Computation { name, reads, results, effect } = computation;
        let is_opaque =
            |expression: &Expression| matches!(expression, Expression::Apply(Op::Zero(_), _) | Expression::Opaque(..));
        let word = self.logic.word;
        // The instruction as an unknown function of its arguments, which opaque results are parts of.
        let whole = match effect {
            Effect::Barrier => {
                let event = self.event(EventKind::Barrier, *name, self.read(reads));
                self.side[FLOAT_MODE] = world.happen(self.logic, event, word)?;
                Some(self.side[FLOAT_MODE])
            }
            Effect::Sticky => Some(self.words(*name, self.in_mode(self.read(reads)), 0).0),
            _ => results.iter().any(|result| is_opaque(&result.1)).then(|| self.words(*name, self.read(reads), 0).0),
        };
        if let (Effect::Sticky, Some(whole)) = (effect, whole) {
            let event = self.event(EventKind::Sticky, *name, smallvec![whole]);
            world.happen(self.logic, event, 0)?;
        }
        for (index, (register, expression)) in (0..).zip(results) {
            let first = self.evaluate(expression, reads, whole);
            self.write(*register, |run, unit| match (expression, whole) {
                (Expression::Copy, _) => run.relevant(run.side.of(reads[0])[usize::from(unit)]),

                (Expression::Opaque(..), Some(whole)) if unit > 0 => run.part(whole, 4 * index + unit, word),
                _ => first,
            });
        }
        Ok(())
    }

    fn access<W: World>(&mut self, world: &mut W, transfer: &Transfer) -> Result<(), W::Stop> {
        let Transfer { name, kind, reads, size, loaded, .. } = transfer;
        let address = transfer.address.as_ref().map(|address| self.evaluate(address, reads, None));
        if let Some((base, moved)) = &transfer.updated {
            let moved = self.evaluate(moved, reads, None);
            self.results.push((*base, moved));
        }
        let is_plain = self.guard.is_none() && self.mask.is_none() && !transfer.is_barrier;
        if is_plain
            && let Some(address) = address
            && world.borrows(self.logic, self.side, transfer, address)?
        {
            return Ok(());
        }
        let slot = address.and_then(|address| self.context.steady_slot(self.logic, address, *size));
        let kind = match kind {
            _ if transfer.is_barrier => EventKind::Barrier,
            AccessKind::Store => EventKind::Store,
            AccessKind::Constant => EventKind::Constant,
            _ if address.is_some_and(|address| self.context.is_constant(self.logic, address)) => EventKind::Constant,
            _ => EventKind::Load,
        };
        let event = Event { address, size: *size, ..self.event(kind, *name, self.read(&transfer.data)) };
        let bits = if let [(Register { width: 1, .. }, bits)] = loaded[..] { bits } else { self.logic.word };
        let is_untouched = |slot: &std::ops::Range<i128>| {
            let in_frame = self
                .context
                .private_slot(self.logic, self.side[self.context.isa.stack], 0)
                .is_some_and(|top| top.start <= slot.start);
            in_frame && self.side.stored.iter().all(|stored| stored.end <= slot.start || slot.end <= stored.start)
        };
        // What cannot change on this stretch, and what no one sees being read, is a function of where it lies.
        let source = match (self.step.literal, address) {
            (Some(words), _) => Some([words, words]),
            (_, Some(address)) if kind == EventKind::Load && slot.as_ref().is_some_and(is_untouched) => {
                Some([address, self.context.epoch])
            }
            _ => None,
        };
        let whole = match source {
            Some(source) => self.logic.apply(Op::Named(*name, bits), event.args.into_iter().chain(source).collect()),
            None => world.happen(self.logic, event, bits)?,
        };

        if transfer.kind == AccessKind::Store
            && let Some(slot) = address.and_then(|address| self.context.private_slot(self.logic, address, *size))
            && !self.side.stored.contains(&slot)
        {
            self.side.stored.push(slot);
        }
        // Each unit that is loaded is another part of what the access yields.
        let mut index = 0;
        for &(register, own_bits) in loaded {
            self.write(register, |run, unit| {
                index += 1;
                match transfer.stage {
                    Some(stage) => run.staged(Register::unit(register.first + unit), index, stage, whole),
                    None if index == 1 && own_bits == bits => whole,
                    None => run.part(whole, index, own_bits),
                }
            });
        }
        Ok(())
    }

    /// Once every stage has brought its part, nothing is left of what the word held.
    fn staged(&mut self, unit: Register, index: u8, step: FillingStep, brought: TermId) -> TermId {
        // The arguments are what the word held, and then what each step has brought, or `none`.
        let op = Op::Staged(step.kin, index);
        let own = 1 + usize::from(step.part);
        let old = self.side[unit];
        let none = self.logic.constant(0);
        let is_under_way = self.logic.op(old) == op && self.logic.args(old)[own] == none;
        let mut args: Args = if is_under_way {
            self.logic.args(old).into()
        } else {
            std::iter::once(old).chain(std::iter::repeat_n(none, step.parts.into())).collect()
        };
        args[own] = brought;
        if !args[1..].contains(&none) {
            args[0] = none;
        }
        self.logic.apply(op, args)
    }

    /// Writes the results to the registers, as far as the instruction takes effect.
    fn commit(mut self, is_access: bool) {
        for (unit, mut term) in std::mem::take(&mut self.results) {
            if let Some(mask) = self.mask {
                term = self.masked(unit, term, mask, is_access);
            }
            if let Some((holds, way)) = self.guard {
                term = self.selected(self.side[unit], term, holds, way);
            }
            self.side[unit] = term;
            self.side.writers[usize::from(unit.first)] = self.step.at.into();
        }
    }

    /// What the unit holds if only the lanes of the mask get the new term.
    fn masked(&mut self, unit: Register, new: TermId, mask: TermId, is_access: bool) -> TermId {
        let isa = self.context.isa;
        let is_lanewise = self.is_lanewise;
        // An integer has no lanes, unless it is made of all of them.
        if isa.integers.touches(unit) && (is_lanewise || is_access) {
            return new;
        }
        let old = self.side[unit];
        let off = match (self.logic.op(old), self.logic.args(old)) {
            // A masked load clears the lanes that are off, and so does a masked write of the predicate.
            _ if is_lanewise && (is_access || !isa.vectors.touches(unit)) => self.logic.constant(0),
            (Op::Masked(_), &[own, _, off]) if own == mask && is_lanewise => off,
            _ => old,
        };
        let op = Op::Masked(if isa.vectors.touches(unit) { unit.first % 4 } else { 0 });
        // With a fourth argument, no later instruction takes the term apart.
        let args = if is_lanewise { smallvec![mask, new, off] } else { smallvec![mask, new, off, mask] };
        self.logic.apply(op, args)
    }

    /// The new term if `holds` is `way`, and else the old one.
    fn selected(&mut self, old: TermId, new: TermId, holds: TermId, way: bool) -> TermId {
        // Of an earlier choice on the same condition, only the other way is left.
        let kept = match (self.logic.op(old), self.logic.args(old)) {
            (Op::Select, &[own, _, no]) if own == holds && way => no,
            (Op::Select, &[own, yes, _]) if own == holds => yes,
            _ => old,
        };
        self.logic.apply(Op::Select, if way { smallvec![holds, new, kept] } else { smallvec![holds, kept, new] })
    }
}
