//! The tests on the way into a fast path, and the trip count of its unrolled loop.
//!
//! They come before any register is saved wherever there are free ones to work them out in.

use super::FastPath;
use crate::analysis::{Comparison, Sum, SumAtom};
use crate::ir::{Edge, Predicate, Terminator, Value, mask};
use crate::options::tuning::REGISTERS_FOR_PARALLEL_GUARDS;
use crate::rewrite::builder::SumBuilder;
use crate::rewrite::overlap::{OverlapTest, most_unrolled_trips};

/// The registers for a test of two ranges: the count, the two sides, and a constant to multiply by.
const FOR_A_RANGE: usize = 4;

impl FastPath<'_> {
    /// `None` if a guard is known to fail.
    pub(super) fn guard(&mut self, tests: &[OverlapTest]) -> Option<()> {
        let counted = self.reduced.counted;
        let versioning = self.versioning;
        let word = self.reduced.machine.word();
        let count = counted.count;
        let affine_values = counted.affine_values();
        let threshold = versioning.threshold.max(versioning.fewest_trips());
        let promised = count.exact && versioning.promised >= threshold + u64::from(!count.at_latch) && self.span_fits();
        let (span, width) = count.span(promised);
        if width > word && span.as_constant().is_some_and(|span| span as u64 > mask(word)) {
            return None;
        }
        let width = width.min(word);

        // The count guard comes first, so that a short call pays for nothing else. A known count settles it here.
        self.trusts_promise = promised && count.known().is_none();
        if !(promised || versioning.replaces) || count.known().is_some() {
            let least = threshold.checked_mul(count.stride).filter(|&least| least <= mask(width))?;
            let enough = self.enough_trips(&span, least, width);
            match self.lender(&enough) {
                Some(lender) => self.require_in_place(&enough, lender)?,
                None => self.require(&enough)?,
            }
            let block = self.save_region.unwrap_or(self.first);
            self.count_guard = (block != self.builder.block).then_some(block);
        }

        // Then come the guards that do not depend on the count.
        let mut guards: Vec<Comparison> = Vec::new();
        let mut runs_once_unless = None;
        if let Some(precondition) = &count.precondition
            && !promised
            && !affine_values.proves(precondition)
        {
            if versioning.replaces && count.at_latch {
                // No original loop stays to take the call.
                runs_once_unless = Some(precondition);
            } else {
                guards.push(precondition.clone());
            }
        }
        for precondition in counted.checks.iter().filter_map(|check| check.precondition.as_ref()) {
            if !affine_values.proves(precondition) && !guards.contains(precondition) {
                guards.push(precondition.clone());
            }
        }
        let (ranges, windows): (Vec<_>, Vec<_>) = tests.iter().partition(|test| test.growth() > 0);
        guards.extend(windows.iter().map(|test| test.condition(&Sum::default(), word)));
        if self.is_frugal() {
            for guard in guards.drain(..) {
                self.require(&guard)?;
            }
        }

        let divisor = count.stride.checked_mul(versioning.unroll.into()).filter(|&divisor| divisor <= mask(width))?;
        let assumes = !count.assumes.is_empty() || !counted.addresses.assumes.is_empty() || !counted.checks.is_empty();
        self.make_room(if assumes || !ranges.is_empty() || runs_once_unless.is_some() { FOR_A_RANGE } else { 1 });
        self.unrolled_trips = if versioning.replaces && count.at_latch && !count.span_never_wraps(affine_values) {
            // At the largest count the span wraps to zero, which this form still counts right.
            self.quotient(&span.offset(-(divisor as i64)), width, divisor).offset(1)
        } else {
            self.quotient(&span, width, divisor)
        };
        if let Some(precondition) = runs_once_unless {
            self.run_once_unless(precondition);
        }

        self.require_checks()?;
        let most_trips = count.at_most(affine_values, promised);
        guards.extend(self.wrap_guards(most_trips));
        guards.extend(self.range_limit(ranges.iter().map(|test| test.growth()).max().unwrap_or(0), most_trips));
        guards.extend(ranges.iter().map(|test| test.condition(&self.unrolled_trips, word)));
        self.require_all(&guards)?;
        self.enter_save_region();
        Some(())
    }

    /// Each check must pass in every unrolled iteration. If one would fail, the original loop runs up to that.
    fn require_checks(&mut self) -> Option<()> {
        let word = self.reduced.machine.word();
        let mut made = Vec::new();
        for passes in self.reduced.counted.checks.iter().filter_map(|check| check.passes.as_ref()) {
            // A span that wraps is too small, and only turns the call away.
            let (span, width) = passes.passing_span();
            let divisor = passes.stride.checked_mul(self.versioning.unroll.into()).filter(|&it| it <= mask(width))?;
            if !made.contains(&(span.clone(), width, divisor)) {
                let rhs = self.quotient(&span, width, divisor);
                self.require(&Comparison {
                    predicate: Predicate::Ule,
                    width: word,
                    lhs: self.unrolled_trips.clone(),
                    rhs,
                })?;
                made.push((span, width, divisor));
            }
        }
        Some(())
    }

    fn require_all(&mut self, guards: &[Comparison]) -> Option<()> {
        // Working out every side before the first branch lets their latencies overlap, but takes registers.
        if !self.is_frugal() {
            for guard in guards.iter().filter(|guard| guard.lhs.as_constant().is_none()) {
                self.builder.sides(&mut self.function, guard);
            }
        }
        for guard in guards {
            self.require(guard)?;
        }
        Some(())
    }

    /// `span >= least`. With no register to work out `n - 1` in, that is `n >= least + 1`, so that a short call is
    /// turned away before anything is saved. It also turns away an `n` that wraps.
    fn enough_trips(&self, span: &Sum, least: u64, width: u8) -> Comparison {
        let count = span.clone().without_constant();
        let raised = least.checked_add(span.constant.unsigned_abs()).filter(|&raised| raised <= mask(width));
        let (lhs, least) = match raised {
            Some(raised) if self.reduced.scratch == 0 && span.constant < 0 && count.as_atom().is_some() => {
                (count, raised)
            }
            _ => (span.clone(), least),
        };
        Comparison { predicate: Predicate::Uge, width, lhs, rhs: Sum::constant(least as i64) }
    }

    /// Where no register is free for a difference: a side of it that the original loop takes only as a parameter, and its sign.
    fn lender(&self, Comparison { lhs, width, .. }: &Comparison) -> Option<(Value, i64)> {
        let [(SumAtom::Value(one), own @ (1 | -1)), (SumAtom::Value(other), its @ (1 | -1))] = *lhs.terms() else {
            return None;
        };
        let is_cramped = self.reduced.scratch == 0 && self.versioning.saves && !self.function.receives_flags();
        let is_read = |value: Value| self.function.blocks.values().any(|data| data.uses().any(|used| used == value));
        let lender = [(one, own), (other, its)].into_iter().find(|&(value, _)| !is_read(value));
        lender.filter(|_| is_cramped && lhs.constant == 0 && *width == self.reduced.machine.word())
    }

    /// Tests a difference in the register of one of its sides, and gets that side back from it.
    fn require_in_place(&mut self, comparison: &Comparison, (lender, sign): (Value, i64)) -> Option<()> {
        let difference = Sum::from(self.builder.value(&mut self.function, &comparison.lhs));
        self.require(&Comparison { lhs: difference.clone(), ..comparison.clone() })?;
        let other = comparison.lhs.clone().plus(&lender.into(), -sign);
        let side = Sum::default().plus(&difference, sign).plus(&other, -sign);
        let again = SumBuilder::new(self.reduced.machine, self.first).value(&mut self.function, &side);
        self.function.blocks[self.first].terminator.map_uses(|value| if value == lender { again } else { value });
        self.lent = Some([lender, again]);
        Some(())
    }

    /// A loop that starts past its bound still runs to its test.
    fn run_once_unless(&mut self, precondition: &Comparison) {
        let function = &mut self.function;
        let unrolled_trips = self.builder.value(function, &self.unrolled_trips);
        let holds = self.builder.condition(function, precondition);
        let single = function.add_block();
        let both = function.add_block();
        let one = SumBuilder::new(self.reduced.machine, single).value(function, &Sum::constant(1));
        function.blocks[single].terminator = Terminator::Jump(Edge { to: both, args: vec![one] });
        let edges = [Edge { to: both, args: vec![unrolled_trips] }, Edge::bare(single)];
        function.blocks[self.builder.block].terminator = Terminator::Branch(holds, edges);
        self.unrolled_trips = function.add_param(both, self.reduced.env.word()).into();
        self.builder = SumBuilder::new(self.reduced.machine, both);
    }

    /// Whether the guards are worked out one at a time, to spare registers.
    fn is_frugal(&self) -> bool {
        self.versioning.saves || self.reduced.scratch < REGISTERS_FOR_PARALLEL_GUARDS
    }

    /// Starts to save registers here, if fewer than these are free.
    fn make_room(&mut self, registers: usize) {
        if self.reduced.scratch < registers {
            self.enter_save_region();
        }
    }

    fn quotient(&mut self, sum: &Sum, width: u8, divisor: u64) -> Sum {
        self.builder.quotient(&mut self.function, sum, width, divisor)
    }

    /// Whether the span of a loop that runs at all fits a word. If not, the loop would sweep the whole address space.
    fn span_fits(&self) -> bool {
        let counted = self.reduced.counted;
        let sweeps = counted.addresses.streams.iter().any(|stream| stream.step.unsigned_abs() >= counted.count.stride);
        self.reduced.machine.word() == 64 || counted.count.span_never_wraps(counted.affine_values()) || sweeps
    }

    /// The unrolled loop must end before any widened counter wraps.
    fn wrap_guards(&mut self, most_trips: u64) -> Vec<Comparison> {
        let counted = self.reduced.counted;
        let width = self.reduced.machine.word();
        let mut guards: Vec<Comparison> = Vec::new();
        for assumption in counted.count.assumes.iter().chain(&counted.addresses.assumes) {
            let room = assumption.room.as_constant();
            if room.is_some_and(|room| room as u64 / assumption.stride >= most_trips.saturating_sub(1)) {
                continue;
            }
            let per_iteration = assumption.stride * u64::from(self.versioning.unroll);
            let rhs = self.quotient(&assumption.room.clone().offset(assumption.stride as i64), width, per_iteration);
            let guard = Comparison { predicate: Predicate::Ule, width, lhs: self.unrolled_trips.clone(), rhs };
            if !guards.contains(&guard) {
                guards.push(guard);
            }
        }
        guards
    }

    /// The sides of an overlap test must not wrap.
    fn range_limit(&self, growth: u64, most_trips: u64) -> Option<Comparison> {
        let width = self.reduced.machine.word();
        if growth == 0 {
            return None;
        }
        let limit = most_unrolled_trips(growth, width);
        if most_trips / u64::from(self.versioning.unroll) <= limit {
            return None;
        }
        let rhs = Sum::constant(limit as i64);
        Some(Comparison { predicate: Predicate::Ule, width, lhs: self.unrolled_trips.clone(), rhs })
    }

    /// Goes on in a new block if the comparison holds, and to the original loop if not.
    fn require(&mut self, comparison: &Comparison) -> Option<()> {
        let Comparison { predicate, width, lhs, rhs } = comparison.clone();
        let lhs = lhs.truncated(width);
        let rhs = rhs.truncated(width);
        match (lhs.as_constant(), rhs.as_constant()) {
            (Some(lhs), Some(rhs)) => return predicate.holds(width, lhs, rhs).then_some(()),
            (Some(_), None) => {
                return self.require(&Comparison { predicate: predicate.swapped(), width, lhs: rhs, rhs: lhs });
            }
            _ => {}
        }

        let needs_computing = |side: &Sum| side.as_atom().is_none() && side.as_constant().is_none();
        self.make_room(usize::from(needs_computing(&lhs)) + usize::from(needs_computing(&rhs)));

        let least = match (predicate, rhs.as_constant()) {
            (Predicate::Uge, Some(least)) => Some(least as u64 & mask(width)),
            (Predicate::Ugt, Some(most)) => (most as u64 & mask(width)).checked_add(1),
            _ => None,
        };
        let power = least.and_then(u64::checked_next_power_of_two).filter(|&power| power <= mask(width));
        let fails = match power {
            // A test for zero leaves a carry alone. It turns a few more calls away.
            Some(power) if self.function.receives_flags() => {
                let lhs = self.quotient(&lhs, width, power);
                let rhs = Sum::default();
                Comparison { predicate: Predicate::Eq, width, lhs, rhs }
            }
            _ => Comparison { predicate: predicate.inverse(), width, lhs, rhs },
        };

        let condition = self.builder.condition(&mut self.function, &fails);
        let back = self.way_back();
        let next = self.function.add_block();
        self.function.blocks[self.builder.block].terminator = Terminator::Branch(condition, [back, Edge::bare(next)]);
        self.builder.block = next;

        // A new builder forgets what has been computed, which then holds no register past this guard.
        if self.reduced.scratch < FOR_A_RANGE && self.save_region.is_none() {
            self.builder = SumBuilder::new(self.reduced.machine, next);
        }
        Some(())
    }
}
