//! Books new code against the spans that it lies in. A reference that would no longer reach is repaired where it can be.

mod repair;
mod spans;

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use cranelift_entity::EntityRef;

use super::write::AsmWriter;
use super::write::patch::{Patch, PatchPart};
use crate::ir::Origin;
use spans::{SectionOffsets, Span, SpanState, find_spans, offsets};

type Statements = RangeInclusive<Origin>;
/// The first and the last statement among which a reference is copied, and its span.
type Copied = (Origin, Origin, usize);

/// What a booking has changed.
#[derive(Default)]
struct Undo {
    /// By index, with the slack and the state that they had.
    spans: Vec<(usize, i64, SpanState)>,
    copies: Vec<(Copied, Option<i64>)>,
    booked: Vec<(Origin, i64)>,
}

/// How far a widened table reaches, beyond what it did.
const WIDER_TABLE: i64 = 2 * 0xff00;

pub(crate) struct Relaxer<'a> {
    writer: AsmWriter<'a>,
    /// What keeps the references in range.
    pub repairs: Vec<Patch>,
    /// By their first statement.
    spans: Vec<Span>,
    /// For each span, the furthest that it or an earlier one ends.
    furthest: Vec<Origin>,
    offsets: SectionOffsets,
    /// A span also covers the statements among which its reference is copied, at the cost of so much slack.
    copies: BTreeMap<Copied, i64>,
    /// The most statements that one of those covers.
    widest_copy: usize,
    /// The bytes added so far, at each end of the statements where they go.
    booked: BTreeMap<Origin, i64>,
}

impl<'a> Relaxer<'a> {
    pub fn new(writer: AsmWriter<'a>) -> Self {
        let offsets = offsets(&writer.program.source);
        let spans = find_spans(writer, &offsets);
        let mut furthest: Vec<Origin> = Vec::with_capacity(spans.len());
        for span in &spans {
            furthest.push(furthest.last().map_or(span.last, |&earlier| earlier.max(span.last)));
        }
        let copies = BTreeMap::new();
        let booked = BTreeMap::new();
        Relaxer { writer, repairs: Vec::new(), furthest, spans, offsets, copies, widest_copy: 0, booked }
    }

    /// Books a patch in place of an `earlier` one, unless that would put something out of range or need repairs of more
    /// than `allowance` bytes, or of a statement that `is_spared`. Returns the bytes of those.
    pub fn grow(
        &mut self,
        earlier: Option<&Patch>,
        patch: &Patch,
        allowance: i64,
        is_spared: impl Fn(Origin) -> bool,
    ) -> Option<i64> {
        let mut undo = Undo::default();
        let repaired = self.repairs.len();
        for part in earlier.iter().flat_map(|earlier| &earlier.parts) {
            self.cancel(part, &mut undo);
        }
        let fits = patch.parts.iter().all(|part| self.book(part, &mut undo).is_some());
        let extra: i64 = self.repairs[repaired..].iter().map(|repair| repair.added_bytes).sum();
        let mut lengthened = self.repairs[repaired..].iter().flat_map(|repair| &repair.parts);
        if fits && extra <= allowance && !lengthened.any(|part| is_spared(*part.grows.start())) {
            return Some(extra);
        }
        self.repairs.truncate(repaired);
        self.take_back(undo);
        None
    }

    fn take_back(&mut self, undo: Undo) {
        for (index, slack, state) in undo.spans.into_iter().rev() {
            self.spans[index].slack = slack;
            self.spans[index].state = state;
        }
        for (copied, cost) in undo.copies.into_iter().rev() {
            match cost {
                Some(cost) => self.copies.insert(copied, cost),
                None => self.copies.remove(&copied),
            };
        }
        for (at, bytes) in undo.booked {
            *self.booked.entry(at).or_default() -= bytes;
        }
    }

    /// The spans that share a statement with these.
    fn crossing(&self, statements: &Statements) -> Vec<usize> {
        let from = self.furthest.partition_point(|last| last < statements.start());
        let to = self.spans.partition_point(|span| span.first <= *statements.end()).max(from);
        let mut found: Vec<usize> = (from..to).filter(|&index| self.spans[index].last >= *statements.start()).collect();
        let earliest = Origin::new(statements.start().index().saturating_sub(self.widest_copy));
        let copies = self.copies.range((earliest, earliest, 0)..).map(|(copied, _)| copied);
        let copies = copies.take_while(|(first, ..)| first <= statements.end());
        found.extend(copies.filter(|(_, last, _)| last >= statements.start()).map(|&(.., index)| index));
        found.sort_unstable();
        found.dedup();
        found
    }

    fn note_growth(&mut self, grows: &Statements, bytes: i64, undo: &mut Undo) {
        // The bytes may come anywhere among the statements, so a distance that covers either end counts them.
        let mut ends = vec![*grows.start(), *grows.end()];
        ends.dedup();
        for at in ends {
            *self.booked.entry(at).or_default() += bytes;
            undo.booked.push((at, bytes));
        }
    }

    /// The bytes from one statement to a later one, with what is booked there.
    fn distance(&self, from: Origin, to: Origin) -> i64 {
        if from >= to {
            return 0;
        }
        let booked: i64 = self.booked.range(from..=to).map(|(_, bytes)| bytes).sum();
        self.offsets[to].bytes.saturating_sub(self.offsets[from].bytes) as i64 + booked
    }

    /// Lets a span cover these statements too, since a copy of its reference may lie at either end of them.
    fn stretch(&mut self, index: usize, among: &Statements, undo: &mut Undo) {
        let Span { first, last, .. } = self.spans[index];
        let start = *among.start();
        let end = *among.end();
        let cost = self.distance(start, first) + self.distance(last, end);
        self.add_slack(index, -cost, undo);
        self.spans[index].state = SpanState::Rewritten;
        undo.copies.push(((start, end, index), self.copies.insert((start, end, index), cost)));
        self.widest_copy = self.widest_copy.max(end.index() - start.index());
    }

    fn add_slack(&mut self, index: usize, bytes: i64, undo: &mut Undo) {
        let span = &mut self.spans[index];
        undo.spans.push((index, span.slack, span.state));
        span.slack += bytes;
    }

    /// Gives back what a part was booked for.
    fn cancel(&mut self, PatchPart { moves, grows, bytes }: &PatchPart, undo: &mut Undo) {
        let bytes = *bytes.max(&0);
        for index in self.crossing(grows) {
            self.add_slack(index, bytes, undo);
        }
        self.note_growth(grows, -bytes, undo);
        let Some(among) = moves else { return };
        for index in self.crossing(among) {
            let copied = (*among.start(), *among.end(), index);
            if let Some(cost) = self.copies.remove(&copied) {
                undo.copies.push((copied, Some(cost)));
                self.add_slack(index, cost, undo);
            }
        }
    }

    /// Code that shrinks earns nothing, since it may do so on either side of a reference.
    fn book(&mut self, PatchPart { moves, grows, bytes }: &PatchPart, undo: &mut Undo) -> Option<()> {
        let bytes = *bytes.max(&0);
        if let Some(among) = moves {
            for index in self.crossing(among) {
                let Span { travels, from, state, .. } = self.spans[index];
                if travels && among.contains(&from) {
                    self.stretch(index, among, undo);
                    if state == SpanState::Repaired || self.spans[index].slack < bytes {
                        return None;
                    }
                }
            }
        }
        self.note_growth(grows, bytes, undo);
        let mut short = Vec::new();
        for index in self.crossing(grows) {
            self.add_slack(index, -bytes, undo);
            let span = &self.spans[index];
            if (bytes > 0 || span.aligns) && span.slack < 0 {
                short.push(index);
            }
        }

        // The repair of one may have mended others, such as the entries of its table.
        for index in short {
            let Span { from, slack, state, .. } = self.spans[index];
            if slack < 0 {
                let repair = self.writer.repair(from)?;
                if state != SpanState::Untouched {
                    return None;
                }
                self.note_repair(from, undo);
                let part = repair.parts[0].clone();
                self.repairs.push(repair);
                self.book(&part, undo)?;
            }
        }
        Some(())
    }

    /// A repaired instruction reaches anywhere, and a widened table much further with all its entries.
    fn note_repair(&mut self, from: Origin, undo: &mut Undo) {
        let is_entry = self.writer.program.source.instruction(from).is_none();
        let (more, own) = match is_entry.then(|| self.writer.byte_table(from)).flatten() {
            Some((_, entries)) => (WIDER_TABLE, entries),
            None => (i64::from(i32::MAX), vec![from]),
        };
        for index in self.crossing(&(own[0]..=own[own.len() - 1])) {
            if own.contains(&self.spans[index].from) {
                self.add_slack(index, more, undo);
                self.spans[index].state = SpanState::Repaired;
            }
        }
    }
}
