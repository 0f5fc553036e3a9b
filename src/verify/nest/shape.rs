//! What the two programs hold at the start of any trip: guessed from the first one, and weakened until it fits.

use super::NestProver;
use super::memory::{MemoryCell, Site};
use super::number::Number;
use super::walk::{NestState, StateVariable, Who};
use crate::machine::RegisterSet;
use crate::verify::execution::register_state::EVERY_UNIT;
use crate::verify::logic::{Op, TermId};

/// A loaded value is its cell, within what the load makes of that.
const LOAD_DEPTH: u8 = 3;
/// Those of the parts of a register that can be stored.
const WIDTHS: [u32; 4] = [8, 16, 32, 63];

#[derive(Clone, Copy)]
enum Holder {
    Own(Who, StateVariable),
    /// One of the shape's sites, as a party sees it.
    Cell(usize, usize),
}

/// A value in terms of the number of the trip.
enum Course {
    Fixed(TermId),
    /// A start, and a step with its width.
    Stepping(TermId, (Number, u8)),
    Applied(Op, Vec<Course>),
    /// One of the shape's unknowns.
    Shared(usize),
}

pub struct TripShape {
    courses: Vec<(Holder, Course)>,
    /// What a trip writes before it reads it.
    dead: Vec<(Who, RegisterSet)>,
    /// Of each unknown: the bits above which it is zero, and two values by which its like are known.
    unknowns: Vec<(u32, [TermId; 2])>,
    /// The classes that a trip stores to. Of those, only the cells at these sites are known.
    classes: Vec<usize>,
    sites: Vec<Option<Site>>,
}

impl TripShape {
    pub fn stores_to(&self, class: usize) -> bool {
        self.classes.contains(&class)
    }
}

impl NestProver<'_, '_> {
    fn held(&mut self, state: &NestState, shape: &TripShape, holder: Holder) -> Option<TermId> {
        match holder {
            Holder::Own(who, variable) => state.runner(who).get(variable),
            Holder::Cell(site, party) => {
                let site = shape.sites[site]?;
                let at = state.memory.find(self.prover.logic, &mut self.arithmetic, site)?;
                Some(state.memory.classes[site.class].cells[at].values[party])
            }
        }
    }

    /// From the state at the headers and that one trip later. The `entry` gets a cell wherever the two then differ.
    pub(super) fn first_shape(
        &mut self,
        entry: &mut NestState,
        next: &NestState,
        classes: Vec<usize>,
    ) -> Option<TripShape> {
        let logic = &mut *self.prover.logic;
        let arithmetic = &mut self.arithmetic;
        // The first trip may have come upon new classes, with epochs that are as good as any.
        for class in &next.memory.classes[entry.memory.classes.len()..] {
            entry.memory.classes.push(class.clone());
            entry.memory.classes.last_mut()?.forget(logic);
        }
        let mut sites = Vec::new();
        for &class in &classes {
            for cell in &next.memory.classes[class].cells {
                if !cell.is_agreed(logic, arithmetic) {
                    entry.memory.cell(logic, arithmetic, cell.site)?;
                }
            }
            sites.extend(entry.memory.classes[class].cells.iter().map(|cell| Some(cell.site)));
        }

        let mut holders: Vec<Holder> =
            (0..sites.len()).flat_map(|site| [0, 1].map(|it| Holder::Cell(site, it))).collect();

        let mut shape = TripShape { courses: Vec::new(), dead: Vec::new(), unknowns: Vec::new(), classes, sites };
        for who in (0..entry.lanes.len()).map(Some).chain([None]) {
            let (code, header) = (self.code(who), entry.runner(who).block);
            let written = code.written_in(header) & EVERY_UNIT;
            let live = code.blocks[header].live_in | self.prover.kept;
            let variables = (written & live).iter().map(StateVariable::Unit).chain(entry.runner(who).slots());
            holders.extend(variables.map(|variable| Holder::Own(who, variable)));
            shape.dead.push((who, written - live));
        }
        for holder in holders {
            let first = self.held(entry, &shape, holder)?;
            let second = self.held(next, &shape, holder).unwrap_or(first);
            let course = self.course([first, second], 0).unwrap_or_else(|| self.shared(&mut shape, [first, second]));
            shape.courses.push((holder, course));
        }
        Some(shape)
    }

    fn course(&mut self, [first, second]: [TermId; 2], depth: u8) -> Option<Course> {
        let logic = &*self.prover.logic;
        if self.arithmetic.are_equal(logic, first, second) {
            return Some(Course::Fixed(first));
        }
        if let Some(step) = self.arithmetic.step_between(logic, first, second) {
            let is_stride = step.0.factors().all(|factor| self.arithmetic.is_small(factor));
            return (is_stride || depth == 0).then_some(Course::Stepping(first, step));
        }
        let op = logic.op(first);
        if depth == LOAD_DEPTH || op != logic.op(second) || !matches!(op, Op::Named(..) | Op::Part(..)) {
            return None;
        }
        let args: Vec<[TermId; 2]> = logic.args(first).iter().zip(logic.args(second)).map(|(&a, &b)| [a, b]).collect();
        Some(Course::Applied(op, args.into_iter().map(|pair| self.course(pair, depth + 1)).collect::<Option<_>>()?))
    }

    fn bits_of(&mut self, term: TermId) -> u32 {
        let value = self.arithmetic.value(self.prover.logic, term);
        let exact = self.arithmetic.wrap(&value, self.arithmetic.word);
        let most = self.arithmetic.interval(&exact).1.min(self.prover.logic.most(term));
        i128::BITS - most.leading_zeros()
    }

    /// The unknown for all that has had these two values.
    fn shared(&mut self, shape: &mut TripShape, values: [TermId; 2]) -> Course {
        let needed = self.bits_of(values[0]).max(self.bits_of(values[1]));
        let bits = WIDTHS.into_iter().find(|&bits| bits >= needed).unwrap_or(needed);
        let logic = &*self.prover.logic;
        let is_like = |(own, its): &(u32, [TermId; 2])| {
            *own == bits && (0..2).all(|at| self.arithmetic.are_equal(logic, values[at], its[at]))
        };
        Course::Shared(shape.unknowns.iter().position(is_like).unwrap_or_else(|| {
            shape.unknowns.push((bits, values));
            shape.unknowns.len() - 1
        }))
    }

    /// `unknowns` has a term for each unknown that the course has.
    fn in_trip(&mut self, course: &Course, trip: &Number, unknowns: &[TermId]) -> TermId {
        match course {
            Course::Fixed(term) => *term,
            Course::Stepping(start, step) => self.arithmetic.stepped(self.prover.logic, *start, step, trip),
            Course::Applied(op, args) => {
                let args = args.iter().map(|arg| self.in_trip(arg, trip, unknowns)).collect();
                self.prover.logic.apply(*op, args)
            }
            Course::Shared(unknown) => unknowns[*unknown],
        }
    }

    /// A state that stands for all those which fit the shape at the start of this trip.
    pub(super) fn state_in_trip(&mut self, entry: &NestState, shape: &TripShape, trip: &Number) -> NestState {
        let mut state = entry.clone();
        let logic = &mut *self.prover.logic;
        let unknowns: Vec<TermId> = shape.unknowns.iter().map(|it| logic.symbol_up_to((1 << it.0) - 1)).collect();
        for &(who, dead) in &shape.dead {
            state.runner_mut(who).side.forget(logic, dead);
        }
        for &class in &shape.classes {
            state.memory.classes[class].forget(logic);
        }

        let mut values = vec![Vec::new(); shape.sites.len()];
        for (holder, course) in &shape.courses {
            let term = self.in_trip(course, trip, &unknowns);
            match *holder {
                Holder::Own(who, variable) => state.runner_mut(who).set(variable, term),
                Holder::Cell(site, _) => values[site].push(term),
            }
        }
        for (site, values) in shape.sites.iter().zip(values) {
            if let (&Some(site), &[first, second]) = (site, &values[..]) {
                state.memory.classes[site.class].cells.push(MemoryCell {
                    site,
                    values: [first, second],
                    is_stored: true,
                    is_copied: true,
                });
            }
        }
        state
    }

    /// Whether a state at the headers fits the shape at the start of this trip. Where it does not, the shape is weakened.
    /// `None` if no shape of this kind fits.
    pub(super) fn fits(
        &mut self,
        state: &NestState,
        entry: &NestState,
        shape: &mut TripShape,
        trip: &Number,
    ) -> Option<bool> {
        let logic = &*self.prover.logic;
        let room = |state: &NestState| state.leader.borrowed.as_ref().map(|room| (room.base, room.frame));
        (room(state) == room(entry)).then_some(())?;
        let mut fits = true;
        let mut known = Vec::new();
        for site in &mut shape.sites {
            let Some(own) = *site else { continue };
            match state.memory.find(logic, &mut self.arithmetic, own) {
                Some(at) => known.push((own.class, at)),
                None => (*site, fits) = (None, false),
            }
        }
        for &class in &shape.classes {
            for (at, cell) in state.memory.classes[class].cells.iter().enumerate() {
                (known.contains(&(class, at)) || cell.is_agreed(logic, &mut self.arithmetic)).then_some(())?;
            }
        }

        let mut bound: Vec<Option<TermId>> = vec![None; shape.unknowns.len()];
        for index in 0..shape.courses.len() {
            let (holder, course) = &shape.courses[index];
            let holder = *holder;
            if matches!(holder, Holder::Cell(site, _) if shape.sites[site].is_none()) {
                continue;
            }
            let actual = self.held(state, shape, holder)?;
            let expected = match *course {
                Course::Shared(unknown) if self.bits_of(actual) > shape.unknowns[unknown].0 => None,
                Course::Shared(unknown) => Some(*bound[unknown].get_or_insert(actual)),
                _ => Some(self.in_trip(course, trip, &[])),
            };
            if !expected.is_some_and(|expected| self.arithmetic.are_equal(self.prover.logic, expected, actual)) {
                let first = self.held(entry, shape, holder)?;
                shape.courses[index].1 = self.shared(shape, [first, actual]);
                fits = false;
            }
        }
        Some(fits)
    }
}
