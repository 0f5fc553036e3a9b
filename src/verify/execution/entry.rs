//! What the integer registers of the first program hold at the start of each block, whenever control is there.
//!
//! One pass in reverse postorder. At a loop's header, what the loop writes becomes unknown, but for the counters of an
//! innermost loop. Outside such loops, each value is cut down to an unknown and a constant.

use rustc_hash::FxHashMap;

use super::context::ProofContext;
use super::register_state::RegisterState;
use super::survey::{ExitSurvey, run_integers, ways_out};
use crate::facts::Volatility;
use crate::format::asm::reader::StatementKind;
use crate::isa::interface::TAIL_LANES;
use crate::machine::{Register, RegisterSet};
use crate::verify::code::action::Work;
use crate::verify::code::blocks::{CheckedStep, Code, End};
use crate::verify::logic::{Facts, Interval, Logic, Op, TermId};
use crate::verify::verdict::Promise;

/// A value with fewer choices than this may be an extension of a byte or a halfword.
const NARROW: i128 = 1 << 16;
/// About as many as the walk makes where most blocks end in a call.
const UNKNOWNS_PER_BLOCK: usize = 72;

#[derive(Clone)]
pub struct EntryFacts {
    pub side: RegisterState,
    pub facts: Facts,
}

pub struct Entries {
    pub always: Vec<Option<EntryFacts>>,
    /// By header: what holds when control comes into the loop.
    pub first: FxHashMap<usize, EntryFacts>,
}

struct Walk<'a, 'b> {
    logic: &'b mut Logic,
    context: &'b mut ProofContext<'a>,
    code: &'b Code<'a>,
    /// The stack pointer, and the frame pointer if the function makes one.
    frame: RegisterSet,
    /// Where the highest stack slot ends, while no pointer to any is made.
    private_until: Option<i128>,
}

impl Entries {
    /// Also completes the setting.
    pub fn new<'a>(logic: &mut Logic, context: &mut ProofContext<'a>, code: &Code<'a>) -> Entries {
        logic.reserve(UNKNOWNS_PER_BLOCK * code.blocks.len());
        let isa = context.isa;
        let makes_frame_pointer = code.blocks.iter().flat_map(|block| &block.steps).any(|step| {
            let action = &step.action;
            let writes_it = !(action.writes & (isa.frame - isa.stack.units())).is_empty();
            writes_it && action.reads.touches(isa.stack) && !matches!(action.work, Work::Access(_))
        });
        let frame = if makes_frame_pointer { isa.frame } else { isa.stack.units() };
        let mut walk = Walk { logic, context, code, frame, private_until: Some(0) };
        let entries = walk.run(false).or_else(|| walk.run(true)).expect("a walk that forgets the predication ends");
        walk.context.private_until = walk.private_until;
        walk.context.is_learning = false;
        entries
    }
}

/// Whether the block only goes on from an opaque exit that keeps the flags: a compiler fence, or an instruction that may not move.
/// A comparison before that still tells what a branch after it finds.
fn inherits_flags(code: &Code, block: usize) -> bool {
    let [from] = code.graph.predecessors[block][..] else { return false };
    let End::Opaque(opaque_exit) = &code.blocks[from].end else { return false };
    let keeps_flags = match code.program.source.statements[code.blocks[from].last].kind {
        StatementKind::Fence => true,
        StatementKind::Instruction(_) => (opaque_exit.clobbers & code.statuses).is_empty(),
        _ => false,
    };
    keeps_flags && !(code.blocks[block].live_in & code.statuses).is_empty() && !code.roots.contains(&block)
}

impl Walk<'_, '_> {
    /// Without `forgets_tail`, each loop must leave tail predication as it found it.
    fn run(&mut self, forgets_tail: bool) -> Option<Entries> {
        let code = self.code;
        let isa = self.context.isa;
        let mut entries = Entries { always: vec![None; code.blocks.len()], first: FxHashMap::default() };
        let mut incoming: Vec<Vec<EntryFacts>> = vec![Vec::new(); code.blocks.len()];
        let blank = RegisterState::unknown(self.logic);
        for &root in &code.roots {
            let mut side = blank.clone();
            side.forget(self.logic, isa.integers);
            side[TAIL_LANES] = self.logic.constant(0);
            if root == 0 {
                side[isa.stack] = self.context.stack;
            }
            incoming[root].push(EntryFacts { side, facts: Facts::new() });
        }
        for &at in &code.graph.order {
            let block = &code.blocks[at];
            let mut known = self.meet(std::mem::take(&mut incoming[at]), block.live_in);
            if !inherits_flags(code, at) {
                known.side.forget(self.logic, code.statuses & block.live_in);
            }
            if code.graph.is_header(at) {
                entries.first.insert(at, known.clone());
                if code.graph.loops[at].as_ref().is_some_and(|it| it.is_natural) {
                    self.enter_loop(at, &mut known.side);
                } else {
                    self.enter_tangle(at, &mut known, &entries);
                }
                if forgets_tail {
                    known.side[TAIL_LANES] = self.logic.symbol();
                }
            }
            entries.always[at] = Some(known.clone());
            for step in &block.steps {
                self.step(&mut known, step);
            }
            if matches!(&block.end, End::Opaque(exit) if exit.exposes_stack) {
                self.private_until = None;
            }
            let mut roots = Vec::new();
            for (to, side, condition) in ways_out(self.logic, self.context, code, block, known.side) {
                let mut known = EntryFacts { side, facts: known.facts.clone() };
                if code.graph.goes_back(at, to) {
                    let tail = entries.always[to].as_ref().map(|it| it.side[TAIL_LANES]);
                    if !forgets_tail && tail != Some(known.side[TAIL_LANES]) {
                        return None;
                    }
                    continue;
                }
                // Only comparisons with constants are kept, since `meet` keeps nothing but ranges.
                if let Some(condition) = condition
                    .filter(|condition| condition.sides.iter().any(|&side| self.logic.form(side).terms.is_empty()))
                {
                    let claim = self.logic.claim(condition);
                    self.logic.assume(&mut known.facts, claim);
                }
                // New unknowns would have nothing to do with the comparison.
                let is_within_loop = code.graph.innermost[at].is_some_and(|header| code.graph.contains(header, to));
                if !is_within_loop && !inherits_flags(code, to) {
                    self.cut(&mut known, isa.integers & code.blocks[to].live_in, &mut roots);
                }
                incoming[to].push(known);
            }
        }
        Some(entries)
    }

    fn bounds(&mut self, known: &EntryFacts, term: TermId) -> Interval {
        let (least, most) = self.logic.bounds(&known.facts, &self.logic.form(term).clone());
        (least.max(0), most.min(self.logic.most(term)))
    }

    /// A new unknown that is made from the same pointers as these terms.
    fn descendant(&mut self, terms: &[TermId], most: i128) -> TermId {
        let symbol = self.logic.symbol_up_to(most);
        if self.context.may_rely_on(Promise::NoAlias) {
            let pointers =
                self.context.pointers(terms.iter().flat_map(|&term| self.context.summands(self.logic, term)));
            if let Some(atom) = self.logic.atom(symbol)
                && !pointers.is_empty()
            {
                self.context.points_to.insert(atom, pointers);
            }
        }
        symbol
    }

    /// Of the facts, only the range of each live register is kept.
    fn meet(&mut self, mut incoming: Vec<EntryFacts>, live: RegisterSet) -> EntryFacts {
        let isa = self.context.isa;
        // Along a single way the facts go on as they are, until there are so many that questions get slow.
        if incoming.len() == 1 && incoming[0].facts.len() < 8 {
            return incoming.swap_remove(0);
        }
        let mut known = EntryFacts { side: incoming[0].side.clone(), facts: Facts::new() };
        for register in (isa.integers | TAIL_LANES.units()).iter() {
            let terms: Vec<TermId> = incoming.iter().map(|it| it.side[register]).collect();
            let is_live = (live & isa.integers).touches(register);
            let mut range = (0, self.logic.all_ones());
            if is_live {
                let ranges = incoming.iter().zip(&terms).map(|(known, &term)| self.bounds(known, term));
                range = ranges.reduce(|one, other| (one.0.min(other.0), one.1.max(other.1))).unwrap_or(range);
            }
            if terms.iter().any(|&term| self.logic.value(term) != self.logic.value(terms[0])) {
                known.side[register] = self.descendant(&terms, range.1.max(0));
            }
            self.logic.confine(&mut known.facts, known.side[register], range);
        }
        known
    }

    fn enter_loop(&mut self, header: usize, side: &mut RegisterState) {
        let code = self.code;
        let entry = side.clone();
        let written = code.written_in(header);
        for register in (written & self.context.isa.integers).iter() {
            side[register] = self.descendant(&[entry[register]], self.logic.all_ones());
        }
        if code.graph.innermost[header].is_some() {
            let trips = self.logic.trips();
            for counter in ExitSurvey::new(self.logic, self.context, code, header, &entry, RegisterSet::EMPTY).counters
            {
                let start = entry[counter.register];
                if self.logic.most(start) >> counter.width == 0 {
                    side[counter.register] = self.logic.progression(start, trips, counter.step, counter.width);
                }
            }
        }
    }

    /// A cycle with several entries. Of the way that came first, nothing holds but what all the ways share.
    fn enter_tangle(&mut self, header: usize, known: &mut EntryFacts, entries: &Entries) {
        let code = self.code;
        let isa = self.context.isa;
        let (gateway, between) = code.graph.gateway(header, &code.roots);
        let mut written = between.iter().fold(RegisterSet::EMPTY, |all, &at| all | code.blocks[at].writes(isa));
        let keeps_stack = gateway.is_some() && !written.touches(isa.stack);
        written |= gateway.map_or(isa.integers, |at| code.blocks[at].writes(isa));

        let shared = gateway.and_then(|at| entries.always[at].as_ref());
        known.facts = shared.map(|it| it.facts.clone()).unwrap_or_default();
        for register in isa.integers.iter() {
            if register == isa.stack && keeps_stack {
                continue;
            }
            known.side[register] = match shared {
                Some(shared) if !written.touches(register) => shared.side[register],
                _ => self.descendant(&[known.side[register]], self.logic.all_ones()),
            };
        }
    }

    /// Puts an unknown in the place of all but the constant of each register's value. The ways out of one block share
    /// the `roots`: each is a value, and the unknown for it.
    fn cut(&mut self, known: &mut EntryFacts, registers: RegisterSet, roots: &mut Vec<(TermId, TermId)>) {
        let is_plain = |logic: &Logic, term: TermId| match logic.sum(term).terms[..] {
            [(atom, 1)] => logic.is_plain(atom),
            ref terms => terms.is_empty(),
        };
        let (plain, others): (Vec<Register>, Vec<Register>) =
            registers.iter().partition(|&register| is_plain(self.logic, known.side[register]));
        let mut done: Vec<(TermId, TermId)> =
            plain.iter().map(|&register| (known.side[register], known.side[register])).collect();
        for register in others {
            let term = known.side[register];
            let range = self.bounds(known, known.side[register]);
            let near = roots
                .iter()
                .find_map(|&(old, new)| Some((new, self.logic.distance(old, term, self.logic.word)?)))
                .or_else(|| (range.1 - range.0 < NARROW).then(|| self.near_by_facts(known, term, &done))?);
            let new = match near {
                Some((new, distance)) => self.logic.combine(&[(new, 1)], distance as i64),
                None => self.descendant(&[term], self.logic.most(term)),
            };
            if near.is_none() {
                roots.push((term, new));
            }
            done.push((term, new));
            self.logic.confine(&mut known.facts, new, range);
            known.side[register] = new;
        }
    }

    /// Two extensions of one value are a constant apart only if the facts keep that value small.
    fn near_by_facts(
        &mut self,
        known: &EntryFacts,
        term: TermId,
        others: &[(TermId, TermId)],
    ) -> Option<(TermId, i128)> {
        others.iter().find_map(|&(old, new)| {
            let own = self.logic.form(term);
            let its = self.logic.form(old);
            let is_related = self.logic.forms.support(own) & self.logic.forms.support(its) != 0;
            let gap = is_related.then(|| own.clone().plus(its, -1))?;
            let (least, most) = self.logic.bounds(&known.facts, &gap);
            (least == most).then_some((new, least))
        })
    }

    fn step(&mut self, known: &mut EntryFacts, step: &CheckedStep) {
        let source = &self.code.program.source;
        let isa = self.context.isa;
        let is_compiled = !source.is_hand_written(&source.statements[step.at]);
        self.context.is_learning = is_compiled;
        let before = (!(step.action.reads & self.frame).is_empty()).then(|| known.side.clone());
        run_integers(self.logic, self.context, &mut known.side, step, RegisterSet::EMPTY);
        self.context.is_learning = false;
        for register in (step.action.writes & isa.integers).iter() {
            self.limit_by_operands(known, known.side[register]);
        }
        self.context.may_borrow &= is_compiled || before.is_some() || !step.action.writes.touches(isa.stack);
        if let Some(before) = &before {
            self.note_stack_use(step, [before, &known.side]);
        }
    }

    /// Masking a number or shifting it right leaves it no larger, which arithmetic does not know of an unknown function.
    fn limit_by_operands(&mut self, known: &mut EntryFacts, term: TermId) {
        let limits = match (self.logic.op(term), self.logic.args(term)) {
            (Op::And, &[one, other]) => [one, other],
            (Op::ShiftRight, &[shifted, amount]) if self.logic.form(amount).as_constant().is_none() => [shifted; 2],
            _ => return,
        };
        let most = self.bounds(known, limits[0]).1.min(self.bounds(known, limits[1]).1);
        self.logic.confine(&mut known.facts, term, (0, most));
    }

    /// The frame registers may move by constants and address the function's own slots, and a prologue may save its
    /// caller's frame pointer. Any other use makes a pointer to the stack.
    fn note_stack_use(&mut self, step: &CheckedStep, [before, after]: [&RegisterState; 2]) {
        let action = &step.action;
        let isa = self.context.isa;
        let uses_stack = action.reads.touches(isa.stack);
        let moves_stack = action.writes.touches(isa.stack);
        let results = || (action.writes & isa.integers).iter();
        let (made, is_private): (Vec<TermId>, bool) = match &action.work {
            Work::Access(transfer) => {
                let is_frame = |register: &Register| self.frame.touches(*register);
                let mut stored = transfer.data.iter().filter(|it| is_frame(it));
                let stores_pointer = stored.any(|&read| {
                    !uses_stack || self.context.is_on_stack(self.logic, before[read]) || read == isa.stack
                });
                let address = before.address(self.logic, self.context, step);
                let end = address
                    .and_then(|address| self.context.stack_offset(self.logic, address))
                    .map(|start| start + i128::from(transfer.size));
                if self.code.program.volatility(step.at) == Volatility::Volatile {
                    self.context.volatile_slots.extend(end.map(|end| end - i128::from(transfer.size)..end));
                }
                let is_own = end.is_some_and(|end| end <= 0 || self.code.program.source.compiled);
                self.private_until = self.private_until.zip(end).map(|(until, end)| until.max(end));
                (Vec::from_iter(address), is_own && !stores_pointer)
            }
            _ => {
                let is_frame = |register: Register| {
                    self.frame.touches(register) && self.context.stack_offset(self.logic, after[register]).is_some()
                };
                (
                    results().map(|it| after[it]).collect(),
                    (action.writes - self.frame).is_empty() && results().all(is_frame),
                )
            }
        };
        if !is_private {
            self.private_until = None;
        }
        let is_below = |&term: &TermId| {
            self.logic.distance(before[isa.stack], term, isa.word).is_some_and(|distance| distance < 0)
        };
        self.context.may_borrow &= moves_stack || !made.iter().any(is_below);
    }
}
