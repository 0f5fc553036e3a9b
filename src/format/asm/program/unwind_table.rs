//! Follows unwind tables that have one entry for a whole run of code, as those of Arm's EHABI do.
//!
//! An entry cannot follow a moving stack pointer. So new code that saves registers gets an entry of its own, with the
//! function's steps and then its own. A *seam* ends one entry and starts the next:
//!
//! ```text
//!     push {r8}
//!     .fnend          a seam: the function's entry ends,
//!     .fnstart        and one starts
//!     .save {r4, lr}  with the function's own steps
//!     ...
//!     pop {r8}
//!     .save {r8}      a seam: that entry gets our step,
//!     .fnend
//!     .fnstart        and the rest of the function has the first again
//!     .save {r4, lr}
//! ```

use std::ops::RangeInclusive;

use cranelift_entity::EntityRef;

use crate::format::asm::parse::source::AsmSource;
use crate::ir::Origin;
use crate::isa::interface::{DirectiveClass, TableRole};

/// One entry of the table.
pub(crate) struct UnwindEntry<'a> {
    /// The directives that start and end it.
    pub bounds: RangeInclusive<Origin>,
    /// What the prologue does, in order.
    pub steps: Vec<(Origin, &'a str)>,
    /// It leads to handlers, whose places count from its start, or it says that there is no unwinding. It stays whole.
    pub is_special: bool,
    /// The index of the entry that it goes on from, across any number of seams.
    first: usize,
}

#[derive(Default)]
pub(crate) struct UnwindTable<'a> {
    entries: Vec<UnwindEntry<'a>>,
    seams: Vec<RangeInclusive<Origin>>,
    /// Some directive belongs to no entry that is seen whole.
    pub is_incomplete: bool,
}

impl<'a> UnwindEntry<'a> {
    fn texts(&self) -> impl Iterator<Item = &'a str> {
        self.steps.iter().map(|&(_, text)| text)
    }

    pub fn is_like(&self, other: &UnwindEntry) -> bool {
        self.is_special == other.is_special && self.texts().eq(other.texts())
    }
}

impl<'a> UnwindTable<'a> {
    pub fn new(source: &AsmSource<'a>) -> UnwindTable<'a> {
        let role = |index: usize| {
            let statement = source.statements.get(Origin::new(index)).filter(|it| it.is(DirectiveClass::Attribute))?;
            source.isa.table_role(&statement.name())
        };
        let is_step = |index: &usize| role(*index) == Some(TableRole::Step);

        let mut table = UnwindTable::default();
        let mut open: Option<UnwindEntry> = None;
        for (at, statement) in source.statements.iter() {
            match (role(at.index()), &mut open) {
                (None, _) => {}
                (Some(TableRole::Start), None) => {
                    let mut first = table.entries.len();
                    if let Some(last) = table.entries.last().filter(|last| last.bounds.end().index() + 1 == at.index())
                    {
                        let from = (0..at.index() - 1).rev().take_while(is_step).last().unwrap_or(at.index() - 1);
                        let to = (at.index() + 1..source.statements.len()).take_while(is_step).last();
                        table.seams.push(Origin::new(from)..=to.map_or(at, Origin::new));
                        first = last.first;
                    }
                    open = Some(UnwindEntry { bounds: at..=at, steps: Vec::new(), is_special: false, first });
                }
                (Some(TableRole::Step), Some(entry)) => entry.steps.push((at, statement.text)),
                (Some(TableRole::Special), Some(entry)) => entry.is_special = true,
                (Some(TableRole::End), Some(entry)) => {
                    entry.bounds = *entry.bounds.start()..=at;
                    table.entries.extend(open.take());
                }
                _ => table.is_incomplete = true,
            }
        }
        table.is_incomplete |= open.is_some();
        table
    }

    /// The entry that describes this statement.
    pub fn at(&self, statement: Origin) -> Option<&UnwindEntry<'a>> {
        let index = self.entries.partition_point(|entry| *entry.bounds.end() < statement);
        self.entries.get(index).filter(|entry| entry.bounds.contains(&statement))
    }

    pub fn is_in_seam(&self, statement: Origin) -> bool {
        let index = self.seams.partition_point(|seam| *seam.end() < statement);
        self.seams.get(index).is_some_and(|seam| seam.contains(&statement))
    }

    /// The steps that an entry has after those of its function. `None` if it does not start with those.
    pub fn added_steps<'e>(&self, entry: &'e UnwindEntry<'a>) -> Option<&'e [(Origin, &'a str)]> {
        let own = &self.entries[entry.first];
        entry.texts().take(own.steps.len()).eq(own.texts()).then(|| &entry.steps[own.steps.len()..])
    }
}
