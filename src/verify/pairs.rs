//! Proves one function: cuts it at pairs of blocks, and keeps track of the pairs that are relied on.

use std::cell::OnceCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::code::{Code, End};
use super::entry::Entries;
use super::follow::{MOST_IDLE_BLOCKS, Stuck};
use super::logic::{Facts, Logic};
use super::roles::Roles;
use super::setting::Setting;
use super::side::{EVERY_UNIT, MODE, Side, TAIL};
use super::state::State;
use super::tactic::Tactic;
use super::verdict::{Finding, Promise};
use crate::ir::Origin;
use crate::machine::RegisterSet;

/// How many instructions may be run for each that the function has.
const FUEL_PER_STEP: u64 = 400;
const LEAST_FUEL: u64 = 400_000;
/// How many guessed pairs may wait for one another.
const MOST_GUESSES: usize = 16;

/// The claim that the two programs do the same from these blocks on, given the same memory and live registers.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pair {
    before: usize,
    after: usize,
    /// The first program comes into a loop here, and the second is in none yet.
    is_first: bool,
}

pub struct Prover<'a> {
    pub logic: &'a mut Logic,
    pub setting: &'a Setting<'a>,
    pub before: &'a Code<'a>,
    pub after: &'a Code<'a>,
    /// What is compared whether it is live or not.
    pub kept: RegisterSet,
    pub fuel: u64,
    pub tactic: Tactic,
    /// Worked out for the first tactic that needs them.
    pub roles: OnceCell<Roles>,
    /// What last kept the first program from catching up, and under which facts.
    pub hitch: Option<(Stuck, Facts)>,
    entries: &'a Entries,
    /// What the registers hold at a pair: those that matter, then the others of each program.
    unknowns: [Side; 3],
    /// The block of the first program that has the same label as each of the second.
    namesakes: Vec<Option<usize>>,
    /// Every pair that is relied on, and whether it has been run.
    pairs: Vec<(Pair, bool)>,
    /// Whether each pair is among those, or is a guess that failed.
    standing: FxHashMap<Pair, bool>,
    /// The pairs being run, the innermost last.
    running: Vec<Pair>,
}

fn first_place(code: &Code, at: usize) -> Origin {
    code.blocks[at].steps.first().map_or(code.blocks[at].last, |step| step.at)
}

impl<'a> Prover<'a> {
    pub fn new(
        logic: &'a mut Logic,
        setting: &'a Setting<'a>,
        [before, after]: [&'a Code<'a>; 2],
        entries: &'a Entries,
    ) -> Prover<'a> {
        let labels =
            before.blocks.iter().enumerate().flat_map(|(at, block)| block.labels.iter().map(move |&label| (label, at)));
        // A loop that is replaced leaves its inner labels behind.
        let is_kept = |&(label, at): &(Origin, usize)| {
            let leads =
                before.text.counterparts[label].expand().is_some_and(|own| after.file.symbols.uses[own].leads());
            leads || before.text.is_landmark(label) && before.graph.innermost[at].is_none_or(|header| header == at)
        };
        let blocks: FxHashMap<Origin, usize> = labels.filter(is_kept).collect();
        let namesake = |labels: &[Origin]| {
            labels.iter().rev().find_map(|&it| blocks.get(&after.text.counterparts[it].expand()?).copied())
        };
        let written =
            before.blocks.iter().flat_map(|it| &it.steps).fold(RegisterSet::EMPTY, |all, it| all | it.action.writes);
        let steps = after.blocks.iter().map(|it| it.steps.len() as u64).sum::<u64>();
        Prover {
            unknowns: std::array::from_fn(|_| Side::unknown(logic)),
            namesakes: after.blocks.iter().map(|it| namesake(&it.labels)).collect(),
            kept: (setting.set.platform - written) | setting.set.stack.units() | TAIL.units() | MODE.units(),
            fuel: LEAST_FUEL + FUEL_PER_STEP * steps,
            tactic: Tactic::PLAIN,
            roles: OnceCell::new(),
            hitch: None,
            logic,
            setting,
            before,
            after,
            entries,
            pairs: Vec::new(),
            standing: FxHashMap::default(),
            running: Vec::new(),
        }
    }

    pub fn prove(&mut self) -> Result<(), Finding> {
        self.require(0, 0, true);
        let (old, new) = (self.before, self.after);
        for &(line, before) in &old.hidden_roots {
            let after = new.hidden_roots.iter().find(|it| new.text.counterparts[it.0].expand() == Some(line));
            self.require(
                before,
                after.ok_or_else(|| Finding::differs(format!("{} has moved", old.text.quote(line))))?.1,
                true,
            );
        }
        old.roots[1..].iter().try_for_each(|&root| self.require_by_labels(root, true))?;
        let platform = self.kept & self.setting.set.platform;
        if let Some(step) =
            new.blocks.iter().flat_map(|it| &it.steps).find(|it| !(it.action.writes & platform).is_empty())
        {
            return Err(Finding::differs(format!("{} writes the platform's register", new.text.quote(step.at))));
        }
        let mut next = 0;
        while let Some(&(pair, has_run)) = self.pairs.get(next) {
            next += 1;
            if !has_run {
                self.prove_pair(pair)?;
            }
        }
        Ok(())
    }

    /// If every tactic fails, what the last plain one found.
    fn prove_pair(&mut self, pair: Pair) -> Result<(), Finding> {
        let mut outcome = Ok(());
        for tactic in Tactic::all(self.setting.may_rely_on(Promise::MinTrips)) {
            self.tactic = tactic;
            match self.attempt(pair) {
                Ok(()) => return Ok(()),
                Err(finding) if tactic.is_plain() => outcome = Err(finding),
                Err(_) => {}
            }
            // A guess that has failed with one tactic may hold with another.
            self.standing.retain(|_, stands| *stands);
        }
        outcome
    }

    fn pair(&self, before: usize, after: usize, is_entering: bool) -> Pair {
        Pair {
            before,
            after,
            is_first: is_entering && self.before.graph.is_header(before) && !self.after.graph.is_header(after),
        }
    }

    pub fn require(&mut self, before: usize, after: usize, is_entering: bool) {
        let pair = self.pair(before, after, is_entering);
        if self.standing.insert(pair, true) != Some(true) {
            self.pairs.push((pair, false));
        }
    }

    /// Where control comes to a block by a name, the second program must have that name for a block that does the same.
    pub fn require_by_labels(&mut self, before: usize, is_entering: bool) -> Result<(), Finding> {
        let (old, new) = (self.before, self.after);
        for &label in old.blocks[before].labels.iter().filter(|&&it| old.file.symbols.uses[it].leads()) {
            let after = old.text.counterparts[label]
                .expand()
                .and_then(|own| new.blocks.iter().position(|it| it.labels.contains(&own)));
            self.require(
                before,
                after.ok_or_else(|| Finding::differs(format!("{} is gone", old.text.quote(label))))?,
                is_entering,
            );
        }
        Ok(())
    }

    /// If it fails, nothing is left of what it relied on.
    fn attempt(&mut self, pair: Pair) -> Result<(), Finding> {
        let known = (self.pairs.len(), self.setting.relied_on.borrow().len());
        self.running.push(pair);
        // The successors of identical blocks become pairs, which forget that the loop is in its first pass.
        let is_plain = self.running.len() == 1 && !pair.is_first;
        let outcome = if is_plain && self.are_identical(pair) { Ok(()) } else { self.run(pair) };
        self.running.pop();
        if outcome.is_err() {
            self.pairs.drain(known.0..).for_each(|(pair, _)| _ = self.standing.remove(&pair));
            self.setting.relied_on.borrow_mut().truncate(known.1);
        }
        outcome
    }

    /// Two blocks with the same instructions need no running. Their successors become pairs.
    fn are_identical(&mut self, pair: Pair) -> bool {
        let (old, new) = (&self.before.blocks[pair.before], &self.after.blocks[pair.after]);
        let text =
            |code: &Code<'a>, at: Origin| (code.file.source.statements[at].text, code.file.source.statements[at].mode);
        let is_same = |one: Origin, other: Origin| text(self.before, one) == text(self.after, other);
        let same_end = match (&old.end, &new.end) {
            (End::Jump(_), End::Jump(_)) => !old.steps.is_empty(),
            (
                End::Branch { test, tested, starts: None, .. },
                End::Branch { test: its, tested: own, starts: None, .. },
            ) => (test, tested) == (its, own),
            _ => false,
        };
        let are_identical = same_end
            && old.steps.len() == new.steps.len()
            && old
                .steps
                .iter()
                .zip(&new.steps)
                .all(|(one, other)| is_same(one.at, other.at) && one.literal == other.literal)
            && self.have_same_frame([old.last, new.last])
            && old.successors().into_iter().zip(new.successors()).all(|(before, after)| self.correspond(before, after));
        for (before, after) in old.successors().into_iter().zip(new.successors()).filter(|_| are_identical) {
            self.require(before, after, !self.before.graph.contains(before, pair.before));
        }
        are_identical
    }

    /// Whether two blocks that identical branches lead to make a pair.
    fn correspond(&self, before: usize, after: usize) -> bool {
        let is_unnamed = self.after.graph.predecessors[after].len() == 1 && self.namesakes[after].is_none();
        (is_unnamed || self.namesakes[after] == Some(before)) && self.is_likely(before, after)
            || self.standing.get(&Pair { before, after, is_first: false }) == Some(&true)
    }

    /// Whether nothing speaks against two blocks of one name being a pair, as it would if one were of an unrolled loop.
    fn is_likely(&self, before: usize, after: usize) -> bool {
        let size = |code: &Code, header: usize| code.steps_in(header).filter(|step| !step.action.is_linear()).count();
        let is_innermost = self.after.graph.innermost[after] == Some(after);
        self.needs_no_more(before, after) && (!is_innermost || size(self.before, before) == size(self.after, after))
    }

    /// Whether the second program reads no integer register there but those that a pair gives it.
    fn needs_no_more(&self, before: usize, after: usize) -> bool {
        let given = self.before.blocks[before].live_in | self.kept;
        ((self.after.blocks[after].live_in & self.setting.set.integers) - given).is_empty()
    }

    fn run(&mut self, pair: Pair) -> Result<(), Finding> {
        let first = self.entries.first.get(&pair.before).filter(|_| pair.is_first);
        let known = first.or(self.entries.always[pair.before].as_ref());
        let [shared, mut before, mut after] = self.unknowns.clone();
        for unit in ((self.before.blocks[pair.before].live_in | self.kept) & EVERY_UNIT).iter() {
            let is_known = unit == TAIL || self.setting.set.integers.touches(unit);
            before[unit] = known.filter(|_| is_known).map_or(shared[unit], |it| it.side[unit]);
            after[unit] = before[unit];
        }
        let mut state = State {
            after,
            borrowed: None,
            before,
            block: pair.before,
            is_entering: pair.is_first,
            progress: 0,
            arrival: None,
            pending: Vec::new(),
            events: 0,
            facts: known.map(|it| it.facts.clone()).unwrap_or_default(),
            tests: Vec::new(),
            crossed: Vec::new(),
            doubt: None,
        };
        let varying =
            self.before.written_in(pair.before) & self.before.blocks[pair.before].live_in & self.setting.set.integers;
        for register in varying.iter().filter(|_| self.tactic.hides_constants) {
            let Some(constant) = self.logic.form(state.before[register]).as_constant() else { continue };
            let unknown = self.logic.symbol_up_to(if constant >> 32 == 0 { u32::MAX.into() } else { u64::MAX.into() });
            self.logic.confine(&mut state.facts, unknown, (constant, constant));
            (state.before[register], state.after[register]) = (unknown, unknown);
        }
        self.note_arrival(&mut state);
        let paths = self.advance(pair.after, state)?;
        self.explore(paths, None).map(drop)
    }

    /// Whether a pair that is only a guess is being run from this block of the second program.
    pub fn is_guessing_at(&self, at: usize) -> bool {
        self.running[1..].last().is_some_and(|guess| guess.after == at)
    }

    /// One pair may rely on another without the first program moving only if the second comes to a higher block. No cycle
    /// climbs all the way, whatever the heights are. An empty block that leads back to a header lies just below it.
    fn height(&self, at: usize) -> usize {
        let (block, graph) = (&self.after.blocks[at], &self.after.graph);
        match block.end {
            End::Jump(to) if block.steps.is_empty() && graph.goes_back(at, to) => 2 * graph.rank[to],
            _ => 2 * graph.rank[at] + 1,
        }
    }

    /// Ends a path where the first program can be brought to the same state: at a block of the same name; for a loop with
    /// a new name, at the header of a loop; or for some other new name, at the way into a loop.
    pub fn joins_pair(&mut self, at: usize, state: &mut State) -> bool {
        let (namesake, is_header) = (self.namesakes[at], self.after.graph.is_header(at));
        // After a pair, the slots that were stored to count as untouched again, so that their loads may be repeated.
        let may_enter = !self.after.blocks[at].labels.is_empty() && !state.after.stored.is_empty();
        if namesake.is_none() && !is_header && !may_enter {
            return false;
        }
        let must_move = self.running.last().is_none_or(|pair| self.height(at) <= self.height(pair.after));
        let is_goal = |prover: &Self, block: usize| match namesake {
            Some(namesake) => block == namesake,
            None => prover.before.graph.is_header(block) && prover.needs_no_more(block, at),
        };
        if namesake.is_none() && !(0..self.before.blocks.len()).any(|block| is_goal(self, block)) {
            return false;
        }
        let (mut trial, mut doubt) = (state.clone(), None);
        let mut idle = if namesake.is_some() { 16 } else { 4 };
        for _ in 0..MOST_IDLE_BLOCKS * (1 + state.pending.len()) {
            let is_in_place = is_goal(self, trial.block) && (namesake.is_some() || is_header || trial.is_entering);
            if trial.pending.is_empty() && is_in_place && (trial.progress > 0 || !must_move) {
                let places = [first_place(self.before, trial.block), first_place(self.after, at)];
                match self.agree(&trial, self.before.blocks[trial.block].live_in, places) {
                    Ok(()) => return self.relies_on(self.pair(trial.block, at, trial.is_entering), namesake.is_some()),
                    Err(finding) => _ = doubt.get_or_insert(finding),
                }
                idle -= 1;
            }
            if let Err(stuck) = self.follow_block(&mut trial) {
                doubt = doubt.or_else(|| Some(self.explain(&trial, *stuck)));
                break;
            }
            if idle == 0 || self.fuel == 0 {
                break;
            }
        }
        state.doubt = state.doubt.take().or(doubt.filter(|_| namesake.is_some()).map(Rc::new));
        self.excused::<()>(&mut trial, Finding::no_proof(String::new())).is_ok()
    }

    /// A pair that may well not hold is run at once, so that the path can go on if it does not.
    fn relies_on(&mut self, pair: Pair, is_named: bool) -> bool {
        if let Some(&stands) = self.standing.get(&pair) {
            return stands;
        }
        let is_guess = !is_named || !self.is_likely(pair.before, pair.after);
        if is_guess && self.running.len() > MOST_GUESSES {
            return false;
        }
        self.standing.insert(pair, true);
        self.pairs.push((pair, is_guess));
        let stands = !is_guess || self.attempt(pair).is_ok();
        if !stands {
            self.pairs.pop();
            self.standing.insert(pair, false);
        }
        stands
    }
}
