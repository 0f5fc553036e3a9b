//! Books new code against the spans that it lies in. A reference that would no longer reach is repaired where it can be.

mod repair;
mod spans;

use std::ops::RangeInclusive;

use cranelift_entity::EntityRef;

use super::file::File;
use super::write::patch::{Part, Patch};
use crate::ir::Origin;
use spans::{Offsets, Span, State, find_spans, offsets};

type Statements = RangeInclusive<Origin>;
/// Spans by index, with the slack and the state that they had.
type Undo = Vec<(usize, i64, State)>;

/// How far a widened table reaches, beyond what it did.
const WIDER_TABLE: i64 = 2 * 0xff00;

pub(crate) struct Reach<'a> {
    file: &'a File<'a>,
    /// What keeps the references in range.
    pub repairs: Vec<Patch>,
    /// By their first statement.
    spans: Vec<Span>,
    /// For each span, the furthest that it or an earlier one ends.
    furthest: Vec<Origin>,
    offsets: Offsets,
}

impl<'a> Reach<'a> {
    pub(super) fn new(file: &'a File<'a>) -> Self {
        let offsets = offsets(&file.source);
        let spans = find_spans(file, &offsets);
        let ends = spans.iter().scan(Origin::new(0), |furthest, span| {
            *furthest = span.last.max(*furthest);
            Some(*furthest)
        });
        Reach { file, repairs: Vec::new(), furthest: ends.collect(), spans, offsets }
    }

    /// Books a patch in place of an `earlier` one, unless that would put something out of range or need repairs of more
    /// than `allowance` bytes. Returns the bytes of those.
    pub fn grow(&mut self, earlier: Option<&Patch>, patch: &Patch, allowance: i64) -> Option<i64> {
        let (mut undo, repaired) = (Vec::new(), self.repairs.len());
        for Part { grows, bytes, .. } in earlier.iter().flat_map(|earlier| &earlier.parts) {
            for index in self.crossing(grows) {
                undo.push((index, self.spans[index].slack, self.spans[index].state));
                self.spans[index].slack += bytes.max(&0);
            }
        }
        let fits = patch.parts.iter().all(|part| self.book(part, &mut undo).is_some());
        let extra: i64 = self.repairs[repaired..].iter().map(|repair| repair.added_bytes).sum();
        if fits && extra <= allowance {
            return Some(extra);
        }
        self.repairs.truncate(repaired);
        for (index, slack, state) in undo.into_iter().rev() {
            (self.spans[index].slack, self.spans[index].state) = (slack, state);
        }
        None
    }

    /// The spans that share a statement with these.
    fn crossing(&self, statements: &Statements) -> Vec<usize> {
        let from = self.furthest.partition_point(|last| last < statements.start());
        let to = self.spans.partition_point(|span| span.first <= *statements.end()).max(from);
        (from..to).filter(|&index| self.spans[index].last >= *statements.start()).collect()
    }

    /// Code that shrinks earns nothing, since it may do so on either side of a reference.
    fn book(&mut self, Part { moves: moved, grows, bytes }: &Part, undo: &mut Undo) -> Option<()> {
        let (among, bytes) = (moved.as_ref().unwrap_or(grows), *bytes.max(&0));
        // A copy of a reference may lie at the far end of the statements.
        let extent = self.offsets[*among.end()].0.saturating_sub(self.offsets[*among.start()].0) as i64;
        let mut short = Vec::new();
        for index in self.crossing(among) {
            let span = &mut self.spans[index];
            undo.push((index, span.slack, span.state));
            if span.travels && moved.is_some() && among.contains(&span.from) {
                (span.state != State::Repaired && span.slack >= bytes + extent).then_some(())?;
                span.state = State::Rewritten;
            }
            if span.last < *grows.start() || span.first > *grows.end() {
                continue;
            }
            span.slack -= bytes;
            short.extend(((bytes > 0 || span.aligns) && span.slack < 0).then_some(index));
        }
        for index in short {
            let Span { from, slack, state, .. } = self.spans[index];
            if slack < 0 {
                let repair = self.file.repair(from).filter(|_| state == State::Untouched)?;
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
        let table =
            self.file.source.statements[from].instruction().is_none().then(|| self.file.byte_table(from)).flatten();
        let (more, own) = table.map_or((i64::from(i32::MAX), vec![from]), |(_, entries)| (WIDER_TABLE, entries));
        for index in self.crossing(&(own[0]..=own[own.len() - 1])) {
            let span = &mut self.spans[index];
            if own.contains(&span.from) {
                undo.push((index, span.slack, span.state));
                (span.slack, span.state) = (span.slack + more, State::Repaired);
            }
        }
    }
}
