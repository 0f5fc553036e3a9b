//! What the two programs have touched and raised, for the checks that concern a whole trip or a whole nest.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::arithmetic::Arithmetic;
use super::memory::Party;
use super::number::{FactorId, Number};
use super::signs::ByteRange;
use super::values::Undecided;
use crate::ir::Origin;
use crate::verify::logic::{Logic, NameId, TermId};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum DeedKind {
    /// Of so many bytes in a class. The name is of what it demands of its address.
    Access { is_store: bool, class: usize, size: u32, demand: Option<NameId> },
    /// An operation that may raise a sticky flag.
    Sticky,
}

#[derive(Clone, Copy)]
pub struct Deed {
    pub party: Party,
    pub kind: DeedKind,
    /// The address, or the operation with its arguments.
    pub term: TermId,
    pub at: Origin,
}

/// Bytes that the first program may touch.
#[derive(Clone)]
pub struct Footprint {
    pub class: usize,
    pub lane: usize,
    /// Those of different blocks may each have an overlap test of their own, and so are not merged.
    pub block: usize,
    pub is_store: bool,
    pub range: ByteRange,
    /// Where they are a column: those of its first row, and the stride.
    pub column: Option<(ByteRange, Number)>,
    /// When they are touched, in deeds since the nest began.
    pub time: Range<usize>,
    pub at: Origin,
}

#[derive(Clone, Default)]
pub struct Ledger {
    pub deeds: Vec<Deed>,
    pub footprints: Vec<Footprint>,
}

/// How long the ledger was at some point.
#[derive(Clone, Copy, Default)]
pub struct LedgerMark {
    pub deeds: usize,
    pub footprints: usize,
}

impl ByteRange {
    /// Takes in another, gaps and all, if it is plain which starts first and which ends last. Says whether it has.
    fn stretches_to(&mut self, arithmetic: &mut Arithmetic, other: &ByteRange) -> bool {
        let starts = other.start.minus(&self.start);
        let ends = starts.clone().plus(&other.length.minus(&self.length), 1);
        if !starts.factors().all(|factor| arithmetic.is_small(factor)) {
            return false;
        }
        // What of a gap lies above zero.
        let mut growth = |gap: Number| match arithmetic.proves(&gap.times(-1)) {
            true => Some(Number::default()),
            false => arithmetic.proves(&gap).then_some(gap),
        };
        let Some((down, up)) = growth(starts.times(-1)).zip(growth(ends)) else { return false };
        *self = ByteRange { start: self.start.minus(&down), length: up.plus(&down, 1).plus(&self.length, 1) };
        true
    }
}

impl Footprint {
    /// Takes in another that touches it, and says whether that is one.
    fn absorbs(&mut self, arithmetic: &Arithmetic, other: &Footprint) -> bool {
        if (self.class, self.lane, self.block, self.is_store) != (other.class, other.lane, other.block, other.is_store)
        {
            return false;
        }
        if self.column.is_some() || other.column.is_some() {
            return false;
        }
        let ByteRange { start, length } = &self.range;
        let gap = other.range.start.minus(start).as_constant();
        let Some((gap, growth)) = gap.zip(other.range.length.minus(length).as_constant()) else { return false };
        let earlier = if gap < 0 { &other.range.length } else { length };
        if arithmetic.interval(earlier).0 < gap.abs() {
            return false;
        }
        let length = length.clone().offset((gap + growth).max(0) - gap.min(0));
        self.range = ByteRange { start: start.clone().offset(gap.min(0)), length };
        self.lasts_through(&other.time);
        true
    }

    /// Two columns with one stride share no byte if they lie side by side within a row.
    fn is_beside(&self, arithmetic: &mut Arithmetic, other: &Footprint) -> bool {
        let (Some((one, stride)), Some((another, its))) = (&self.column, &other.column) else { return false };
        let [stride, its] = [stride, its].map(|number| arithmetic.current(number));
        let reach = self.range.length.clone().plus(&other.range.length, 1).plus(&stride, 1);
        if stride != its || !arithmetic.proves(&reach.times(-1).offset(1 << arithmetic.word)) {
            return false;
        }
        [(one, another), (another, one)].into_iter().any(|(left, right)| {
            let gap = arithmetic.current(&right.start.minus(&left.start));
            let gap = arithmetic.modular(&gap, arithmetic.word);
            arithmetic.proves(&gap.minus(&left.length)) && arithmetic.proves(&stride.minus(&gap).minus(&right.length))
        })
    }

    fn lasts_through(&mut self, time: &Range<usize>) {
        self.time = self.time.start.min(time.start)..self.time.end.max(time.end);
    }
}

impl Ledger {
    pub fn mark(&self) -> LedgerMark {
        LedgerMark { deeds: self.deeds.len(), footprints: self.footprints.len() }
    }

    pub fn stored_classes(&self, since: LedgerMark) -> Vec<usize> {
        let stored = self.deeds[since.deeds..].iter().filter_map(|deed| match deed.kind {
            DeedKind::Access { is_store: true, class, .. } => Some(class),
            _ => None,
        });
        let mut classes: Vec<usize> = stored.collect();
        classes.sort_unstable();
        classes.dedup();
        classes
    }

    /// A deed since the mark that the other party has never done. Only the first may make accesses of its own.
    pub fn unmatched(&self, logic: &Logic, arithmetic: &mut Arithmetic, since: LedgerMark) -> Option<Deed> {
        // A deed's match is mostly as recent, and the earlier ones are many.
        let recent = &self.deeds[since.deeds..];
        let deed = unmatched_among(recent, recent, logic, arithmetic)?;
        if since.deeds == 0 { Some(deed) } else { unmatched_among(recent, &self.deeds, logic, arithmetic) }
    }

    /// Renews the footprints since the mark, and makes one of those that touch.
    fn merge(&mut self, arithmetic: &mut Arithmetic, since: LedgerMark) {
        for mut footprint in self.footprints.split_off(since.footprints) {
            let ByteRange { start, length } = &mut footprint.range;
            *start = arithmetic.current(start);
            *start = arithmetic.modular(start, arithmetic.word);
            *length = arithmetic.current(length);
            if !self.footprints[since.footprints..].iter_mut().any(|known| known.absorbs(arithmetic, &footprint)) {
                self.footprints.push(footprint);
            }
        }
    }

    /// Makes one lane of each so many. What an instruction has touched in them becomes one run, gaps and all.
    pub fn join_lanes(&mut self, arithmetic: &mut Arithmetic, since: LedgerMark, factor: usize) {
        for mut footprint in self.footprints.split_off(since.footprints) {
            footprint.lane /= factor;
            footprint.column = None;
            let is_like = |known: &&mut Footprint| {
                (known.at, known.lane, known.class) == (footprint.at, footprint.lane, footprint.class)
            };
            let mut like = self.footprints[since.footprints..].iter_mut().filter(is_like);
            match like.find_map(|known| known.range.stretches_to(arithmetic, &footprint.range).then_some(known)) {
                Some(known) => known.lasts_through(&footprint.time),
                None => self.footprints.push(footprint),
            }
        }
    }

    /// Two accesses since the mark that may meet, although their classes and lanes must be `kept_apart`. The first stores.
    pub fn conflict(
        &mut self,
        arithmetic: &mut Arithmetic,
        since: LedgerMark,
        kept_apart: impl Fn(&Footprint, &Footprint) -> bool,
    ) -> Option<[Origin; 2]> {
        self.merge(arithmetic, since);
        let all = &self.footprints[since.footprints..];
        // What is apart from a run that covers several stores is apart from each.
        let mut covers: Vec<(ByteRange, Vec<&Footprint>)> = Vec::new();
        for store in all.iter().filter(|it| it.is_store) {
            let alike = covers.iter_mut().filter(|it| (it.1[0].class, it.1[0].lane) == (store.class, store.lane));
            match alike
                .into_iter()
                .find_map(|(run, stores)| run.stretches_to(arithmetic, &store.range).then_some(stores))
            {
                Some(stores) => stores.push(store),
                None => covers.push((store.range.clone(), vec![store])),
            }
        }
        for (run, stores) in &covers {
            for other in all {
                let rivals: Vec<&Footprint> = stores.iter().copied().filter(|store| kept_apart(store, other)).collect();
                if rivals.len() > 1 && arithmetic.are_apart(run, &other.range) {
                    continue;
                }
                let mut may_meet = |store: &Footprint| {
                    !store.is_beside(arithmetic, other) && !arithmetic.are_apart(&store.range, &other.range)
                };
                if let Some(store) = rivals.iter().find(|store| may_meet(store)) {
                    return Some([store.at, other.at]);
                }
            }
        }
        None
    }

    /// Makes the footprints of one trip those of all, from zero to `last`.
    pub fn widen(
        &mut self,
        arithmetic: &mut Arithmetic,
        since: LedgerMark,
        counter: FactorId,
        last: &Number,
    ) -> Result<(), Undecided> {
        self.merge(arithmetic, since);
        let last = arithmetic.current(last);
        for Footprint { range, column, time, .. } in &mut self.footprints[since.footprints..] {
            *time = since.deeds..self.deeds.len();
            let mut least = |number: Number| {
                let is_plain = number.factors().all(|it| it == counter || !arithmetic.depends_on(it, counter));
                let Some((first, step)) = number.along(counter).filter(|_| is_plain) else {
                    return Err(Undecided(counter.into()));
                };
                let rises = !arithmetic.proves(&step.times(-1)) && arithmetic.sign(step.clone())?;
                Ok(if rises { first } else { first.plus(&step.product(&last), 1) })
            };
            let start = least(range.start.clone())?;
            let end = least(range.start.clone().plus(&range.length, 1).times(-1))?.times(-1);
            let is_column = |(_, stride): &(Number, Number)| {
                range.length.as_constant().is_some() && stride.as_constant().is_none() && column.is_none()
            };
            let first_row = range.start.along(counter).filter(is_column);
            *column = first_row.map(|(start, stride)| (ByteRange { start, length: range.length.clone() }, stride));
            *range = ByteRange { length: end.minus(&start), start };
        }
        Ok(())
    }
}

fn unmatched_among(wanted: &[Deed], all: &[Deed], logic: &Logic, arithmetic: &mut Arithmetic) -> Option<Deed> {
    let mut done = [FxHashSet::default(), FxHashSet::default()];
    for deed in all {
        let value = arithmetic.value(logic, deed.term);
        let own = &mut done[deed.party as usize];
        if let (DeedKind::Access { is_store, class, size, demand }, Party::First) = (deed.kind, deed.party) {
            for (is_store, demand) in [(false, None), (false, demand), (is_store, None)] {
                own.insert((DeedKind::Access { is_store, class, size, demand }, value.clone()));
            }
        }
        own.insert((deed.kind, value));
    }
    wanted.iter().copied().find(|deed| {
        let is_owed = deed.party == Party::Second || deed.kind == DeedKind::Sticky;
        is_owed && !done[1 - deed.party as usize].contains(&(deed.kind, arithmetic.value(logic, deed.term)))
    })
}
