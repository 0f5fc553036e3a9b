//! Proves one function: cuts it at cut points of blocks, and keeps track of the cut points that are relied on.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use super::join::namesakes;
use super::roles::Roles;
use super::state::State;
use super::stuck::Stuck;
use super::tactic::Tactic;
use crate::isa::interface::{FLOAT_MODE, TAIL_LANES};
use crate::machine::RegisterSet;
use crate::verify::code::blocks::Code;
use crate::verify::execution::context::ProofContext;
use crate::verify::execution::entry::Entries;
use crate::verify::execution::register_state::{EVERY_UNIT, RegisterState};
use crate::verify::logic::{Facts, Logic};
use crate::verify::verdict::{Finding, Promise};

/// How many instructions may be run for each that the function has.
const FUEL_PER_STEP: u64 = 400;
const LEAST_FUEL: u64 = 400_000;
/// A few times what most pipelined loops take.
const BRIEF_FUEL: u64 = 8_000;
/// How many terms may be made for each instruction. They are kept until the function is done, so this bounds the memory.
const TERMS_PER_STEP: usize = 40;
const LEAST_TERMS: usize = 100_000;

/// The claim that the two programs do the same from these blocks on, given the same memory and live registers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CutPoint {
    pub before: usize,
    pub after: usize,
    /// The first program comes into a loop here, and the second is in none yet.
    pub is_first: bool,
}

/// Proves a cut point at the way into a nest, from the state there.
pub type NestProof = fn(&mut Prover, CutPoint, State) -> Result<(), Finding>;

pub struct Prover<'a> {
    prove_nest: NestProof,
    pub logic: &'a mut Logic,
    pub context: &'a ProofContext<'a>,
    pub before: &'a Code<'a>,
    pub after: &'a Code<'a>,
    /// What is compared whether it is live or not.
    pub kept: RegisterSet,
    pub fuel: u64,
    /// Once there are more terms, no fuel is left.
    pub(super) most_terms: usize,
    pub tactic: Tactic,
    /// The attempt under way began by taking two loads of one address to yield one value.
    pub(super) began_steady: bool,
    /// Worked out for the first tactic that needs them.
    pub roles: OnceCell<Roles>,
    /// What last kept the first program from catching up, and under which facts.
    pub last_failure: Option<(Stuck, Facts)>,
    pub(super) entries: &'a Entries,
    /// What the registers hold at a cut point: those that matter, then the others of each program.
    pub(super) unknowns: [RegisterState; 3],
    /// The block of the first program that has the same label as each of the second.
    pub namesakes: Vec<Option<usize>>,
    /// Every cut point that is relied on, and whether it has been run.
    pub(super) cuts: Vec<(CutPoint, bool)>,
    /// Whether each cut point is among those, or is a guess that failed.
    pub(super) standing: FxHashMap<CutPoint, bool>,
    /// The cut points being run, the innermost last.
    pub(super) running: Vec<CutPoint>,
}

impl<'a> Prover<'a> {
    pub fn new(
        logic: &'a mut Logic,
        context: &'a ProofContext<'a>,
        before: &'a Code<'a>,
        after: &'a Code<'a>,
        entries: &'a Entries,
        prove_nest: NestProof,
    ) -> Prover<'a> {
        let written = before
            .blocks
            .iter()
            .flat_map(|block| &block.steps)
            .fold(RegisterSet::EMPTY, |all, it| all | it.action.writes);
        let steps = after.blocks.iter().map(|block| block.steps.len() as u64).sum::<u64>();
        Prover {
            prove_nest,
            most_terms: logic.count() + LEAST_TERMS + TERMS_PER_STEP * steps as usize,
            unknowns: std::array::from_fn(|_| RegisterState::unknown(logic)),
            namesakes: namesakes(before, after),
            kept: (context.isa.platform - written)
                | context.isa.stack.units()
                | TAIL_LANES.units()
                | FLOAT_MODE.units(),
            fuel: LEAST_FUEL + FUEL_PER_STEP * steps,
            tactic: Tactic::PLAIN,
            began_steady: false,
            roles: OnceCell::new(),
            last_failure: None,
            logic,
            context,
            before,
            after,
            entries,
            cuts: Vec::new(),
            standing: FxHashMap::default(),
            running: Vec::new(),
        }
    }

    pub fn prove(&mut self) -> Result<(), Finding> {
        self.require(0, 0, true);
        let old = self.before;
        let new = self.after;
        for &(line, before) in &old.hidden_roots {
            let after = new.hidden_roots.iter().find(|root| new.text.counterparts[root.0].expand() == Some(line));
            self.require(
                before,
                after.ok_or_else(|| Finding::differs(format!("{} has moved", old.text.quote(line))))?.1,
                true,
            );
        }
        for &root in &old.roots[1..] {
            self.require_by_labels(root, true)?;
        }

        let platform = self.kept & self.context.isa.platform;
        if let Some(step) =
            new.blocks.iter().flat_map(|block| &block.steps).find(|step| !(step.action.writes & platform).is_empty())
        {
            return Err(Finding::differs(format!("{} writes the platform's register", new.text.quote(step.at))));
        }

        // Proving one cut point may add others to the list.
        let mut next = 0;
        while let Some(&(cut, has_run)) = self.cuts.get(next) {
            next += 1;
            if !has_run {
                self.prove_cut_point(cut)?;
            }
        }
        // A difference says more, so this comes last.
        for step in new.blocks.iter().flat_map(|block| &block.steps) {
            if !(step.action.writes & self.context.foreign).is_empty() {
                let step = new.text.quote(step.at);
                return Err(Finding::no_proof(format!("{step} writes a register that others may be using")));
            }
        }
        Ok(())
    }

    /// Whether the attempt has shared a load that may be volatile. It is made again without, and going on would only
    /// multiply the paths on which the first program is stuck.
    pub fn is_in_vain(&self) -> bool {
        self.began_steady && !self.context.takes_loads_for_steady.get()
    }

    /// Takes off the fuel for so many instructions, and says whether any is left.
    pub fn burn(&mut self, steps: usize) -> bool {
        let has_room = self.logic.count() <= self.most_terms;
        self.fuel = if has_room { self.fuel.saturating_sub(steps as u64) } else { 0 };
        self.fuel > 0
    }

    pub(super) fn attempt_as_nest(&mut self, cut: CutPoint) -> Result<(), Finding> {
        self.guarded(cut, |prover| {
            let start = prover.first_state(cut);
            // A nest has fuel of its own.
            let terms = prover.logic.count();
            let outcome = (prover.prove_nest)(prover, cut, start);
            prover.most_terms += prover.logic.count() - terms;
            outcome
        })
    }

    /// Whether the plain tactic proves it on little fuel. What it spends on a loop that is not of its kind is given back.
    fn attempt_briefly(&mut self, cut: CutPoint) -> bool {
        let (fuel, terms) = (self.fuel, self.logic.count());
        let reserve = fuel.saturating_sub(BRIEF_FUEL);
        self.fuel -= reserve;
        if self.attempt(cut).is_ok() {
            self.fuel += reserve;
            return true;
        }
        self.fuel = fuel;
        self.most_terms += self.logic.count() - terms;
        self.standing.retain(|_, stands| *stands);
        self.context.takes_loads_for_steady.set(true);
        false
    }

    /// If every tactic fails, what the last plain one found.
    fn prove_cut_point(&mut self, cut: CutPoint) -> Result<(), Finding> {
        let mut outcome = Ok(());
        let is_steady = &self.context.takes_loads_for_steady;
        is_steady.set(true);
        let is_outer = self.before.graph.innermost[cut.before].is_none();
        let mut of_nest = None;
        if cut.is_first {
            self.tactic = Tactic::PLAIN;
            self.began_steady = true;
            // Most single loops keep all their accesses, and so soon give way to the first tactic.
            if !is_outer && self.attempt_briefly(cut) {
                return Ok(());
            }
            let Err(finding) = self.attempt_as_nest(cut) else { return Ok(()) };
            of_nest = Some(finding).filter(|finding| is_outer || finding.is_past_limit);
        }
        let is_past_limit = of_nest.as_ref().is_some_and(|finding| finding.is_past_limit);
        for tactic in Tactic::all(self.context.may_rely_on(Promise::MinTrips)) {
            // A cut point among the guards of a nest has as many cases, and forgets the guards before it.
            if is_past_limit && tactic.cuts_before_loops {
                continue;
            }
            self.tactic = tactic;
            let was_steady = is_steady.get() && tactic.shares_loads;
            is_steady.set(was_steady);
            self.began_steady = was_steady;
            let mut attempt = self.attempt(cut);
            // A load that was shared has turned out to be volatile, so the same tactic gets another try without.
            if attempt.is_err() && is_steady.get() != was_steady {
                self.began_steady = false;
                self.standing.retain(|_, stands| *stands);
                attempt = self.attempt(cut);
            }
            match attempt {
                Ok(()) => return Ok(()),
                Err(finding) if tactic.is_plain() => outcome = Err(finding),
                Err(_) => {}
            }
            // A guess that has failed with one tactic may hold with another.
            self.standing.retain(|_, stands| *stands);
        }
        outcome.map_err(|finding| of_nest.unwrap_or(finding))
    }

    pub fn cut_point(&self, before: usize, after: usize, is_entering: bool) -> CutPoint {
        CutPoint {
            before,
            after,
            is_first: is_entering && self.before.graph.is_header(before) && !self.after.graph.is_header(after),
        }
    }

    pub fn require(&mut self, before: usize, after: usize, is_entering: bool) {
        let cut = self.cut_point(before, after, is_entering);
        if self.standing.insert(cut, true) != Some(true) {
            self.cuts.push((cut, false));
        }
    }

    /// Where control comes to a block by a name, the second program must have that name for a block that does the same.
    pub fn require_by_labels(&mut self, before: usize, is_entering: bool) -> Result<(), Finding> {
        let old = self.before;
        let new = self.after;
        for &label in old.blocks[before].labels.iter().filter(|&&label| old.program.symbols.uses[label].leads()) {
            let after = old.text.counterparts[label]
                .expand()
                .and_then(|own| new.blocks.iter().position(|block| block.labels.contains(&own)));
            self.require(
                before,
                after.ok_or_else(|| Finding::differs(format!("{} is gone", old.text.quote(label))))?,
                is_entering,
            );
        }
        Ok(())
    }

    pub(super) fn attempt(&mut self, cut: CutPoint) -> Result<(), Finding> {
        // The successors of identical blocks become cut points, which forget that the loop is in its first trip.
        let is_plain = self.running.is_empty() && !cut.is_first;
        self.guarded(cut, |prover| if is_plain && prover.are_identical(cut) { Ok(()) } else { prover.run(cut) })
    }

    /// If the proof fails, nothing is left of what it relied on.
    fn guarded(&mut self, cut: CutPoint, prove: impl FnOnce(&mut Self) -> Result<(), Finding>) -> Result<(), Finding> {
        let known = (self.cuts.len(), self.context.relied_on.borrow().len());
        self.running.push(cut);
        let outcome = prove(self);
        self.running.pop();
        if outcome.is_err() {
            for (cut, _) in self.cuts.drain(known.0..) {
                self.standing.remove(&cut);
            }
            self.context.relied_on.borrow_mut().truncate(known.1);
        }
        outcome
    }

    /// Puts an unknown in the place of each constant that a loop at the state's block goes on to change.
    fn hide_constants(&mut self, state: &mut State) {
        let block = state.block;
        let varying = self.before.written_in(block) & self.before.blocks[block].live_in & self.context.isa.integers;
        for register in varying.iter() {
            let Some(constant) = self.logic.form(state.before[register]).as_constant() else { continue };
            let unknown = self.logic.symbol_up_to(if constant >> 32 == 0 { u32::MAX.into() } else { u64::MAX.into() });
            self.logic.confine(&mut state.facts, unknown, (constant, constant));
            state.before[register] = unknown;
            state.after[register] = unknown;
        }
    }

    fn first_state(&self, cut: CutPoint) -> State {
        let first = if cut.is_first { self.entries.first.get(&cut.before) } else { None };
        let known = first.or(self.entries.always[cut.before].as_ref());
        // The two agree on what is live, and on nothing else.
        let [shared, mut before, mut after] = self.unknowns.clone();
        for unit in ((self.before.blocks[cut.before].live_in | self.kept) & EVERY_UNIT).iter() {
            let is_known = unit == TAIL_LANES || self.context.isa.integers.touches(unit);
            before[unit] = match known {
                Some(known) if is_known => known.side[unit],
                _ => shared[unit],
            };
            after[unit] = before[unit];
        }
        State {
            after,
            borrowed: None,
            before,
            block: cut.before,
            is_entering: cut.is_first,
            progress: 0,
            arrival: None,
            pending: Vec::new(),
            events: 0,
            facts: known.map(|it| it.facts.clone()).unwrap_or_default(),
            tests: Vec::new(),
            forks_ahead: None,
            crossed: Vec::new(),
            doubt: None,
        }
    }

    /// Runs both programs from the cut point, along every path up to the next ones.
    fn run(&mut self, cut: CutPoint) -> Result<(), Finding> {
        let mut state = self.first_state(cut);
        if self.tactic.hides_constants {
            self.hide_constants(&mut state);
        }
        self.note_arrival(&mut state);
        let paths = self.advance(cut.after, state)?;
        self.explore(paths, None).map(drop)
    }
}
