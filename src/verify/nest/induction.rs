//! Takes a loop of the second program by induction, along with the trips of the first that it stands for.

use super::forecast::Forecast;
use super::ledger::{Footprint, LedgerMark};
use super::memory::Party;
use super::number::Number;
use super::shape::TripShape;
use super::walk::{NestState, StateVariable};
use super::{Halt, NestProver};
use crate::verify::execution::register_state::EVERY_UNIT;
use crate::verify::logic::TermId;
use crate::verify::verdict::Finding;

/// How many trips of the first program one of the second may stand for.
const FACTORS: [usize; 5] = [16, 8, 4, 2, 1];
/// A loop leaves less than a group of trips to the code after it, and in a triangle a few more.
const MOST_LEFT_OVER: i128 = 32;
/// How often a shape may be weakened.
const MOST_SHAPES: usize = 6;

/// Two loops that go together.
struct LoopMatch {
    first: usize,
    second: usize,
    factor: usize,
    /// For each lane, if its trips run side by side as lanes of their own.
    jammed: Option<Vec<Forecast>>,
}

impl NestProver<'_, '_> {
    /// The second program is at a header. It ends past the loop, and the lanes before the branch that ends a trip.
    pub(super) fn induct(&mut self, state: &mut NestState) -> Result<(), Halt> {
        let after = self.prover.after;
        let header = state.leader.block;
        self.has_met_loop = true;
        let line = after.line(after.blocks[header].first);
        let failure = |what: &str| Halt::from(Finding::no_proof(format!("the loop at line {line} after {what}")));
        let trips =
            self.forecast(after, &state.leader)?.ok_or_else(|| failure("has no count that is known on entry"))?.trips;
        let loops = self.matched(state, &trips)?.ok_or_else(|| failure("stands for no loop before"))?;
        let last = self.arithmetic.current(&trips.offset(-1));
        match self.arithmetic.sign(last.clone()) {
            Ok(true) => {}
            Ok(false) => return Err(failure("may be entered with no trip to make")),
            Err(undecided) => return Err(self.undecided(undecided, failure("may be entered with no trip to make"))),
        }

        let mark = state.ledger.mark();
        let mut lasting = state.memory.addresses();
        if last.is_zero() {
            // A shape would only lose what is known.
            self.trip(state, &loops)?;
        } else {
            self.rename_contents(state);
            let shape = self.first_trip(state, &loops)?.ok_or_else(|| failure("keeps memory out of date"))?;
            lasting = state.memory.addresses();
            *state = self.last_trip(state, &loops, shape, &last, &failure)?;
        }
        if loops.jammed.is_some() {
            for class in state.ledger.stored_classes(mark) {
                state.memory.classes[class].forget_passing_cells(self.prover.logic, &mut self.arithmetic, &lasting);
            }
        }
        self.advance(state, None)?;
        let has_left = !after.graph.contains(header, state.leader.block);
        if has_left { Ok(()) } else { Err(failure("may go on past its count")) }
    }

    /// Renames the data in memory for the second program's loop, and in the registers that hold them too.
    fn rename_contents(&mut self, state: &mut NestState) {
        let (after, leader) = (self.prover.after, &state.leader);
        // What the second program keeps throughout the loop, the first may work out anew in each trip, under its old name.
        let steady = (after.blocks[leader.block].live_in - after.written_in(leader.block)) & EVERY_UNIT;
        let variables = steady.iter().map(StateVariable::Unit).chain(leader.slots());
        let kept: Vec<TermId> = variables.filter_map(|variable| leader.get(variable)).collect();
        for [old, new] in state.memory.rename_contents(self.prover.logic, &mut self.arithmetic, &kept) {
            let units = state.lanes.iter_mut().chain([&mut state.leader]).flat_map(|runner| &mut runner.side.units);
            for unit in units.filter(|unit| **unit == old) {
                *unit = new;
            }
        }
    }

    /// The state in the last trip, once the shape is weak enough to hold in all of them.
    fn last_trip(
        &mut self,
        entry: &NestState,
        loops: &LoopMatch,
        mut shape: TripShape,
        last: &Number,
        failure: &dyn Fn(&str) -> Halt,
    ) -> Result<NestState, Halt> {
        for _ in 0..MOST_SHAPES {
            match self.all_trips(entry, loops, &mut shape, last) {
                Ok(Some(end)) => return Ok(end),
                Ok(None) => {}
                Err(halt) => return Err(halt.unwrap_or_else(|| failure("does not leave what the loop before does"))),
            }
        }
        Err(failure("holds nothing that is the same in every trip"))
    }

    /// Brings each lane to the header of the next loop that has enough trips left, and not many more.
    fn matched(&mut self, state: &mut NestState, trips: &Number) -> Result<Option<LoopMatch>, Halt> {
        let (before, after) = (self.prover.before, self.prover.after);
        let mut forecasts = Vec::new();
        let mut factor = FACTORS[0];
        for lane in 0..state.lanes.len() {
            loop {
                let runner = &state.lanes[lane];
                let ends_trip = state.scope.is_some_and(|scope| before.stays_if_taken(scope, runner.block).is_some());
                if ends_trip || !before.graph.contains(state.scope.unwrap_or(self.root), runner.block) {
                    return Ok(None);
                }
                if before.graph.is_header(runner.block) && state.scope != Some(runner.block) && !runner.has_run {
                    let Some(forecast) = self.forecast(before, runner)? else { return Ok(None) };
                    // A longer lane may have trips left of a loop that the first is past.
                    let is_with_first = runner.block == state.lanes[0].block;
                    if let Some(own) = self.factor(&forecast.trips, trips).filter(|_| is_with_first) {
                        factor = factor.min(own);
                        forecasts.push(forecast);
                        break;
                    }
                    // Only a few trips can have become straight code.
                    let left = self.arithmetic.current(&forecast.trips);
                    if !self.arithmetic.proves(&left.times(-1).offset(MOST_LEFT_OVER)) {
                        return Ok(None);
                    }
                }
                self.advance(state, Some(lane))?;
            }
        }
        let (first, second) = (state.lanes[0].block, state.leader.block);
        let jammed = (factor > 1 && after.graph.innermost[second].is_none()).then_some(forecasts);
        Ok(state.lanes.iter().all(|lane| lane.block == first).then_some(LoopMatch { first, second, factor, jammed }))
    }

    fn factor(&mut self, first: &Number, second: &Number) -> Option<usize> {
        let [first, second] = [first, second].map(|trips| self.arithmetic.current(trips));
        let left = |factor: usize| first.clone().plus(&second, -(factor as i128));
        let factor = FACTORS.into_iter().find(|&factor| self.arithmetic.proves(&left(factor)))?;
        self.arithmetic.proves(&left(factor).times(-1).offset(MOST_LEFT_OVER)).then_some(factor)
    }

    /// Guesses a shape from the first trip. That trip is sure to be made, so its deeds count from now on.
    fn first_trip(&mut self, entry: &mut NestState, loops: &LoopMatch) -> Result<Option<TripShape>, Halt> {
        let mut next = entry.clone();
        self.trip(&mut next, loops)?;
        let classes = next.ledger.stored_classes(entry.ledger.mark());
        entry.ledger.deeds.clone_from(&next.ledger.deeds);
        self.all_round(&mut next, loops, true)?;
        Ok(self.first_shape(entry, &next, classes))
    }

    /// The state in the last trip, if the shape holds in all of them. If not, the shape is weakened or there is none.
    fn all_trips(
        &mut self,
        entry: &NestState,
        loops: &LoopMatch,
        shape: &mut TripShape,
        last: &Number,
    ) -> Result<Option<NestState>, Option<Halt>> {
        if !self.fits(entry, entry, shape, &0.into()).ok_or(None)? {
            return Ok(None);
        }
        let mark = entry.ledger.mark();
        let last = self.arithmetic.current(last);
        let counter = self.arithmetic.counter(&last);
        let mut state = self.state_in_trip(entry, shape, &counter.into());
        self.trip(&mut state, loops)?;
        let is_foreseen = state.ledger.stored_classes(mark).iter().all(|class| shape.stores_to(*class));
        if !is_foreseen {
            return Err(None);
        }

        if !self.arithmetic.proves(&last.times(-1)) {
            let earlier = self.arithmetic.counter(&last.clone().offset(-1));
            self.arithmetic.set_counter(counter, Some(earlier.into()));
            let fits = self.goes_on(state.clone(), entry, loops, shape, Number::from(earlier).offset(1));
            self.arithmetic.set_counter(counter, None);
            if !fits? {
                return Ok(None);
            }
        }
        let widened = state.ledger.widen(&mut self.arithmetic, mark, counter, &last);
        widened.map_err(|it| {
            self.undecided(it, self.stuck(&state, Some(0), "ends a loop whose addresses have no bounds"))
        })?;
        self.arithmetic.set_counter(counter, Some(last));
        Ok(Some(state))
    }

    /// Whether a trip that is not the last leads to one that fits the shape.
    fn goes_on(
        &mut self,
        mut state: NestState,
        entry: &NestState,
        loops: &LoopMatch,
        shape: &mut TripShape,
        next: Number,
    ) -> Result<bool, Option<Halt>> {
        let deeds = state.ledger.deeds.len();
        self.all_round(&mut state, loops, false)?;
        if state.ledger.deeds.len() != deeds {
            return Err(None);
        }
        if !self.fits(&state, entry, shape, &next).ok_or(None)? {
            return Ok(false);
        }
        self.require_matched_deeds(&state, entry.ledger.mark())?;
        Ok(true)
    }

    fn all_round(&mut self, state: &mut NestState, loops: &LoopMatch, is_forced: bool) -> Result<(), Halt> {
        self.go_round(state, None, loops.second, is_forced)?;
        (0..state.lanes.len()).try_for_each(|lane| self.go_round(state, Some(lane), loops.first, is_forced))
    }

    /// One trip of the second program and so many of each lane, from the headers to the branches that end them.
    fn trip(&mut self, state: &mut NestState, loops: &LoopMatch) -> Result<(), Halt> {
        let outer = state.scope.replace(loops.first);
        match &loops.jammed {
            Some(forecasts) => {
                let start = state.clone();
                let misjudged = self.jammed_trip(state, loops, forecasts)?;
                // What one trip has gained is no step where the next overwrites the register.
                if !misjudged.is_empty() {
                    let modest: Vec<Forecast> = forecasts.iter().map(|forecast| forecast.without(&misjudged)).collect();
                    *state = start;
                    if !self.jammed_trip(state, loops, &modest)?.is_empty() {
                        return Err(self.stuck(state, Some(0), "is in a loop whose trips hand each other data"));
                    }
                }
            }
            None => self.unrolled_trip(state, loops)?,
        }
        state.scope = outer;
        Ok(())
    }

    fn unrolled_trip(&mut self, state: &mut NestState, loops: &LoopMatch) -> Result<(), Halt> {
        self.run_to_exit(state, None, loops.second)?;
        for lane in (0..state.lanes.len()).map(Some) {
            self.run_to_exit(state, lane, loops.first)?;
            for _ in 1..loops.factor {
                self.go_round(state, lane, loops.first, false)?;
                self.run_to_exit(state, lane, loops.first)?;
            }
        }
        Ok(())
    }

    /// Each trip gets a lane of its own, with the registers that it is foreseen to start with. To run them side by side
    /// is the same as one after another if each ends with the start of the next, and no access goes ahead of one of
    /// an earlier lane that it may meet.
    ///
    /// Returns the variables in which some lane does not end so. If there are any, the state is of no use.
    fn jammed_trip(
        &mut self,
        state: &mut NestState,
        loops: &LoopMatch,
        forecasts: &[Forecast],
    ) -> Result<Vec<StateVariable>, Halt> {
        let LoopMatch { first, second, factor, .. } = *loops;
        let mark = state.ledger.mark();
        let mut starts = Vec::new();
        for (lane, forecast) in state.lanes.iter().zip(forecasts) {
            starts.push(lane.clone());
            for later in 1..factor as i128 {
                starts.push(self.foreseen(lane, forecast, &later.into()));
            }
        }
        state.lanes.clone_from(&starts);
        for lane in 0..starts.len() {
            // All the lanes run the same code.
            if !self.run_ahead(state, lane) {
                break;
            }
        }

        self.run_to_exit(state, None, second)?;
        let mut misjudged = Vec::new();
        for lane in 0..starts.len() {
            self.run_to_exit(state, Some(lane), first)?;
            if (lane + 1) % factor == 0 {
                continue;
            }
            self.go_round(state, Some(lane), first, false)?;
            // A proof for an unknown holds for whatever the lane before has left there.
            let (end, start) = (&state.lanes[lane], &starts[lane + 1]);
            let live = (self.prover.before.blocks[first].live_in | self.prover.kept) & EVERY_UNIT;
            let variables = live.iter().map(StateVariable::Unit).chain(start.slots());
            for variable in variables.filter(|variable| !forecasts[lane / factor].unknown.contains(variable)) {
                let both = end.get(variable).zip(start.get(variable));
                if !both.is_some_and(|(end, start)| self.arithmetic.are_equal(self.prover.logic, end, start)) {
                    misjudged.push(variable);
                }
            }
        }
        if !misjudged.is_empty() {
            return Ok(misjudged);
        }

        // What a lane has not touched is as the lane before has left it.
        for lane in (0..starts.len()).filter(|lane| lane % factor != 0) {
            for &variable in &forecasts[lane / factor].unknown {
                let is_untouched = state.lanes[lane].get(variable) == starts[lane].get(variable);
                if let Some(earlier) = state.lanes[lane - 1].get(variable).filter(|_| is_untouched) {
                    state.lanes[lane].set(variable, earlier);
                }
            }
        }

        let are_neighbours = |one: &Footprint, other: &Footprint| {
            let [earlier, later] = if one.lane < other.lane { [one, other] } else { [other, one] };
            let is_in_order = earlier.time.end <= later.time.start;
            one.class == other.class
                && one.lane != other.lane
                && one.lane / factor == other.lane / factor
                && !is_in_order
        };
        self.require_apart(state, mark, are_neighbours)?;
        state.ledger.join_lanes(&mut self.arithmetic, mark, factor);
        state.lanes = std::mem::take(&mut state.lanes).into_iter().skip(factor - 1).step_by(factor).collect();
        Ok(misjudged)
    }

    pub(super) fn require_apart(
        &mut self,
        state: &mut NestState,
        since: LedgerMark,
        kept_apart: impl Fn(&Footprint, &Footprint) -> bool,
    ) -> Result<(), Finding> {
        let Some(both) = state.ledger.conflict(&mut self.arithmetic, since, kept_apart) else { return Ok(()) };
        let [one, other] = both.map(|at| self.prover.before.text.quote(at));
        Err(Finding::no_proof(format!("nothing keeps {one} from the bytes of {other}")))
    }

    pub(super) fn require_matched_deeds(&mut self, state: &NestState, since: LedgerMark) -> Result<(), Halt> {
        let Some(deed) = state.ledger.unmatched(self.prover.logic, &mut self.arithmetic, since) else { return Ok(()) };
        let (code, other) = match deed.party {
            Party::First => (self.prover.before, "after"),
            Party::Second => (self.prover.after, "before"),
        };
        Err(Finding::differs(format!("{} does what the code {other} does not", code.text.quote(deed.at))).into())
    }
}
