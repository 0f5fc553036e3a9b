//! One trip through an innermost loop: its counters, and what may be assumed of them.

use rustc_hash::FxHashMap;

use super::context::ProofContext;
use super::event::Unobserved;
use super::register_state::RegisterState;
use crate::ir::Predicate;
use crate::isa::interface::TAIL_LANES;
use crate::machine::{Register, RegisterSet};
use crate::verify::code::blocks::{CheckedBlock, CheckedStep, Code, End};
use crate::verify::logic::{LinearForm, Logic, TermComparison, TermId, signed};

/// A register to which each trip adds a constant, modulo `2^width`.
pub struct Counter {
    pub register: Register,
    pub width: u8,
    pub step: i64,
}

/// A test on which a loop goes on, as the first trip makes it, and what each trip adds to its sides.
#[derive(Clone, Copy)]
pub struct Countdown {
    pub condition: TermComparison,
    pub steps: [i128; 2],
}

pub struct ExitSurvey {
    pub counters: Vec<Counter>,
    /// The tests that every trip makes. `None` for any other way out.
    pub exits: Vec<Option<Countdown>>,
}

impl Countdown {
    /// Whether the two make one test but for constants.
    pub fn is_like(self, logic: &Logic, other: Countdown) -> bool {
        let (own, its) = (self.condition, other.condition);
        let is_near = |side: usize| logic.distance(own.sides[side], its.sides[side], own.width).is_some();
        (own.predicate, own.width, self.steps) == (its.predicate, its.width, other.steps) && is_near(0) && is_near(1)
    }

    /// A form that is not negative if the first test passes, and what each trip takes off it until a side wraps.
    pub fn slack(self, logic: &mut Logic) -> Option<(LinearForm, i128)> {
        use Predicate::*;
        let TermComparison { predicate, width, sides } = self.condition;
        let gain = self.steps[0] - self.steps[1];
        let slack = match predicate {
            Ne => {
                let gap = logic.form(sides[0]).clone().plus(logic.form(sides[1]), -1).times(-gain.signum());
                (logic.forms.wrap(&gap, width).offset(-1), gain.abs())
            }
            Eq => return None,
            Ult | Ule | Slt | Sle => (logic.claim(self.condition), gain),
            Ugt | Uge | Sgt | Sge => (logic.claim(self.condition), -gain),
        };
        Some(slack).filter(|(_, step)| (1..1 << 40).contains(step))
    }
}

/// Runs what bears on the integer registers and the flags. The vectors are left stale, and nothing is made of them
/// unless they are among the `steady`, whose values stay right.
pub fn run_integers(
    logic: &mut Logic,
    context: &ProofContext,
    side: &mut RegisterState,
    step: &CheckedStep,
    steady: RegisterSet,
) {
    let action = &step.action;
    let vectors = context.isa.vectors;
    if action.addressing.is_some()
        || action.sets_tail.is_some()
        || (action.reads & (vectors - steady)).is_empty() && (action.writes & vectors).is_empty()
    {
        _ = side.run(logic, context, &mut Unobserved, step);
    } else {
        side.forget(logic, action.writes - vectors);
    }
}

/// Each way out of the block, with the registers on it and the condition under which it is taken.
pub fn ways_out(
    logic: &mut Logic,
    context: &ProofContext,
    code: &Code,
    block: &CheckedBlock,
    mut side: RegisterState,
) -> Vec<(usize, RegisterState, Option<TermComparison>)> {
    match &block.end {
        End::Jump(to) => vec![(*to, side, None)],
        End::Branch { test, tested, ways, .. } => {
            let taken = side.taken(logic, context, *test, *tested);
            let way = |(&to, is_taken): (&usize, bool)| {
                let mut side = side.clone();
                side.branch(logic, context, &block.end, is_taken);
                (to, side, taken.map(|it| it.when(is_taken)))
            };
            ways.iter().zip([true, false]).map(way).collect()
        }
        End::Opaque(opaque_exit) => {
            side.forget(logic, opaque_exit.clobbers & (context.isa.integers | code.statuses));
            block.successors().into_iter().map(|to| (to, side.clone(), None)).collect()
        }
    }
}

/// What holds on all the ways from the header to a block.
#[derive(Clone)]
struct Way {
    side: RegisterState,
    /// The tests that it has passed to stay in the loop.
    passed: Vec<TermComparison>,
}

fn join(logic: &mut Logic, ways: &mut FxHashMap<usize, Way>, to: usize, way: Way) {
    let Some(known) = ways.get_mut(&to) else {
        ways.insert(to, way);
        return;
    };
    for (own, its) in known.side.units.iter_mut().zip(way.side.units) {
        if logic.value(*own) != logic.value(its) {
            *own = logic.symbol();
        }
    }
    known.side.add_stored(&way.side);
    known.passed.retain(|it| way.passed.contains(it));
}

/// One trip from the header. The registers when it comes round, and for each way out the test that keeps it in the loop, if
/// every way round makes that. Two latches that make the same test are one way out.
fn one_trip(
    logic: &mut Logic,
    context: &ProofContext,
    code: &Code,
    header: usize,
    start: &RegisterState,
    steady: RegisterSet,
) -> Option<(RegisterState, Vec<Option<TermComparison>>)> {
    let graph = &code.graph;
    let mut order: Vec<usize> = graph.loops[header].iter().flat_map(|the_loop| the_loop.blocks.ones()).collect();
    order.sort_unstable_by_key(|&block| graph.rank[block]);
    let mut ways = FxHashMap::default();
    let mut exits = Vec::new();
    ways.insert(header, Way { side: start.clone(), passed: Vec::new() });
    for at in order {
        let Some(Way { mut side, mut passed }) = ways.remove(&at) else { continue };
        let block = &code.blocks[at];
        for step in &block.steps {
            run_integers(logic, context, &mut side, step, steady);
        }
        // A callee may never come back.
        if matches!(block.end, End::Opaque(_)) {
            exits.push(None);
        }
        let (within, out): (Vec<_>, Vec<_>) =
            ways_out(logic, context, code, block, side).into_iter().partition(|it| graph.contains(header, it.0));
        for test in out.into_iter().map(|(.., condition)| condition.map(|taken| taken.when(false).ordered())) {
            passed.extend(test);
            if !exits.contains(&test) {
                exits.push(test);
            }
        }
        for (to, side, _) in within {
            join(logic, &mut ways, to, Way { side, passed: passed.clone() });
        }
    }
    let Way { side, passed } = ways.remove(&header)?;
    Some((side, exits.into_iter().map(|exit| exit.filter(|test| passed.contains(test))).collect()))
}

/// The registers that each trip sets to a counter and a constant, and that come in as if an earlier trip had done so.
/// They count along with it. The sides are those on entry, at the start of a trip, and at its end.
fn copies_of_counters(
    logic: &Logic,
    counters: &[Counter],
    written: RegisterSet,
    [entry, start, back]: [&RegisterState; 3],
) -> Vec<Counter> {
    let mut copies = Vec::new();
    for register in written.iter().filter(|&register| counters.iter().all(|counter| counter.register != register)) {
        let is_source = |counter: &&Counter| {
            let Counter { register: source, width, step } = **counter;
            let Some(lead) = logic.distance(entry[source], entry[register], width) else { return false };
            let lead_after_trip = logic.distance(start[source], back[register], width);
            logic.most(back[register]) >> width == 0 && lead_after_trip == Some(signed(lead + i128::from(step), width))
        };
        if let Some(source) = counters.iter().find(is_source) {
            copies.push(Counter { register, ..*source });
        }
    }
    copies
}

impl ExitSurvey {
    /// `entry` has the registers at the header, but of the vectors only the `known`.
    pub fn new(
        logic: &mut Logic,
        context: &ProofContext,
        code: &Code,
        header: usize,
        entry: &RegisterState,
        known: RegisterSet,
    ) -> ExitSurvey {
        let steady = known - code.written_in(header);
        // Every unknown that is younger than this one may differ from trip to trip.
        let first = logic.symbol();
        let written = code.written_in(header) - context.isa.vectors;
        let mut start = entry.clone();
        start.forget(logic, written);
        let (back, exits) = loop {
            match one_trip(logic, context, code, header, &start, steady) {
                // A slot that the loop stores to is not the same in every trip, even before the store.
                Some((back, _)) if back.stored.len() > start.stored.len() => start.stored = back.stored,
                Some((back, exits)) if logic.value(back[TAIL_LANES]) == logic.value(start[TAIL_LANES]) => {
                    break (back, exits);
                }
                _ => return ExitSurvey { counters: Vec::new(), exits: vec![None] },
            }
        };

        let counter = |register: Register| {
            let fits = |&width: &u8| logic.most(back[register]) >> width == 0;
            let step = |width: u8| {
                Some(Counter { register, width, step: logic.distance(start[register], back[register], width)? as i64 })
            };
            [logic.word, 32, 16, 8].into_iter().filter(fits).find_map(step)
        };
        let mut counters: Vec<Counter> = (written & context.isa.integers).iter().filter_map(counter).collect();
        let copies = copies_of_counters(logic, &counters, written & context.isa.integers, [entry, &start, &back]);
        counters.extend(copies);

        // Each exit test is restated as the first trip makes it, with what a trip adds to its sides.
        let mut initial: FxHashMap<TermId, TermId> =
            counters.iter().map(|counter| (start[counter.register], entry[counter.register])).collect();
        let mut countdown = |TermComparison { predicate, width, sides }: TermComparison| {
            let step = |side: TermId| {
                let own = |&(atom, scale): &(_, i128)| match counters
                    .iter()
                    .find(|counter| logic.atom(start[counter.register]) == Some(atom))
                {
                    Some(counter) => (counter.width >= width).then(|| scale.wrapping_mul(counter.step.into())),
                    None => (!logic.forms.has_unknown_since(atom, logic.atom(first)?)).then_some(0),
                };
                let sum = logic.forms.modular(logic.form(side), width);
                sum.terms.iter().try_fold(0, |all: i128, term| Some(signed(all.wrapping_add(own(term)?), width)))
            };
            let steps = [step(sides[0])?, step(sides[1])?];
            let sides = sides.map(|side| logic.substitute(side, &mut initial, first));
            Some(Countdown { condition: TermComparison { predicate, width, sides }, steps })
        };
        ExitSurvey { exits: exits.into_iter().map(|exit| countdown(exit?)).collect(), counters }
    }

    /// If the only way out is for a counter to meet its bound, it does: the distance is a multiple of the step, as far
    /// as powers of two go. The distance, where that holds.
    fn meeting(&self, logic: &mut Logic) -> Option<LinearForm> {
        let [Some(only)] = self.exits[..] else { return None };
        let (slack, step) = only.slack(logic)?;
        if only.condition.predicate != Predicate::Ne {
            return None;
        }
        let gap = slack.offset(1);
        let whole = logic.forms.floor(&gap, 1 << step.trailing_zeros());
        Some(whole.times(1 << step.trailing_zeros()).plus(&gap, -1))
    }

    /// What follows if the loop ends.
    pub fn if_it_ends(&self, logic: &mut Logic) -> Vec<LinearForm> {
        Vec::from_iter(self.meeting(logic))
    }

    /// What follows if the loop makes so many trips or more, and no counter goes full circle.
    pub fn if_it_makes(&self, logic: &mut Logic, trips: u64) -> Vec<LinearForm> {
        let mut claims = Vec::new();
        let passed = i128::from(trips.min(1 << 32)) - 1;
        if passed <= 0 {
            return claims;
        }
        for &test in self.exits.iter().flatten() {
            let Some((slack, step)) = test.slack(logic) else { continue };
            if test.condition.predicate == Predicate::Ne {
                if step != 1 && !(self.exits.len() == 1 && step.count_ones() == 1) {
                    // The counter may step over its bound, so each test says no more than that it missed.
                    let missed = |trip: i128| {
                        logic.forms.wrap(&slack.clone().offset(1 - trip * step), test.condition.width).offset(-1)
                    };
                    claims.extend((0..passed.min(8)).map(missed));
                    continue;
                }
                claims.push(slack.times(-1).offset((1 << test.condition.width) - 2 - step));
            }
            claims.push(slack.offset(-step * (passed - 1)));
        }
        claims
    }
}
