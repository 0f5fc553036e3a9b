//! Memory as both programs see it.
//!
//! Addresses fall into *classes* by the pointers that they are made of, and each class is an address space of its own.
//! That is true if no store meets an access of another class, which the `ledger` shows in the end. Within a class the
//! two programs hold the same, but for some *cells*.

use super::arithmetic::{Arithmetic, Variability};
use super::number::Number;
use super::signs::ByteRange;
use crate::verify::logic::{Logic, Op, TermId};

/// Which program does something.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Party {
    First,
    Second,
}

/// The bytes that one register is moved to or from.
#[derive(Clone, Copy)]
pub struct Site {
    pub class: usize,
    pub address: TermId,
    pub size: u32,
    /// Of the term for what it holds. Two sites that differ in this are not the same.
    pub bits: u8,
}

impl Site {
    fn content(self, logic: &mut Logic, epoch: TermId) -> TermId {
        let op = Op::Named(logic.name(&format!("{} bytes", self.size)), self.bits);
        logic.apply(op, [self.address, epoch][..].into())
    }

    pub fn range(self, logic: &Logic, arithmetic: &mut Arithmetic) -> ByteRange {
        ByteRange { start: arithmetic.value(logic, self.address), length: i128::from(self.size).into() }
    }
}

#[derive(Clone)]
pub struct MemoryCell {
    pub site: Site,
    /// What each party finds there.
    pub values: [TermId; 2],
    /// The epoch of its class may have something else there.
    pub is_stored: bool,
    /// Its values are those of some registers, and have no names of their own.
    pub is_copied: bool,
}

impl MemoryCell {
    /// What a load yields. Its term tells it from the register that was stored, and from loads of other copies of that.
    fn loaded(&self, logic: &mut Logic, party: Party) -> TermId {
        let value = self.values[party as usize];
        if self.is_copied { logic.apply(Op::Select, [self.site.address, value, value][..].into()) } else { value }
    }

    pub fn is_agreed(&self, logic: &Logic, arithmetic: &mut Arithmetic) -> bool {
        arithmetic.are_equal(logic, self.values[0], self.values[1])
    }
}

#[derive(Clone)]
pub struct MemoryClass {
    base: Number,
    /// Stands for all that lies outside the cells that are stored.
    pub epoch: TermId,
    pub cells: Vec<MemoryCell>,
}

impl MemoryClass {
    /// Nothing is known of it any more, but that both parties find the same.
    pub fn forget(&mut self, logic: &mut Logic) {
        self.epoch = logic.symbol();
        self.cells.clear();
    }

    /// Forgets what a loop's last trip has loaded and stored, where the parties agree on it. The next loop would find it in
    /// its first trip only, and so would be misjudged.
    pub fn forget_passing_cells(&mut self, logic: &mut Logic, arithmetic: &mut Arithmetic, lasting: &[TermId]) {
        self.cells.retain(|cell| lasting.contains(&cell.site.address) || !cell.is_agreed(logic, arithmetic));
        self.epoch = logic.symbol();
    }

    /// Takes the stores into a new epoch, once both parties have made them. The loads that follow then share an epoch.
    fn settle(&mut self, logic: &mut Logic, arithmetic: &mut Arithmetic) {
        let mut stored = self.cells.iter().filter(|cell| cell.is_stored).peekable();
        if stored.peek().is_some() && stored.all(|cell| cell.is_agreed(logic, arithmetic)) {
            self.epoch = logic.symbol();
            for cell in &mut self.cells {
                cell.is_stored = false;
            }
        }
    }
}

#[derive(Clone, Default)]
pub struct SharedMemory {
    pub classes: Vec<MemoryClass>,
}

impl SharedMemory {
    /// Any way to class the addresses is sound.
    pub fn site(
        &mut self,
        logic: &mut Logic,
        arithmetic: &mut Arithmetic,
        address: TermId,
        (size, bits): (u32, u8),
    ) -> Site {
        let base_of = |arithmetic: &Arithmetic, number: &Number| {
            arithmetic
                .modular(number, arithmetic.word)
                .part(|factors, _| factors.iter().any(|&it| !arithmetic.is_small(it)))
        };
        let value = arithmetic.value(logic, address);
        let base = base_of(arithmetic, &value);
        let known = self.classes.iter().position(|class| {
            class.base == base || {
                let own = arithmetic.current(&class.base);
                base_of(arithmetic, &own) == base
            }
        });
        if known.is_none() {
            self.classes.push(MemoryClass { base, epoch: logic.symbol(), cells: Vec::new() });
        }
        Site { class: known.unwrap_or(self.classes.len() - 1), address, size, bits }
    }

    /// Those of all the cells.
    pub fn addresses(&self) -> Vec<TermId> {
        self.classes.iter().flat_map(|class| &class.cells).map(|cell| cell.site.address).collect()
    }

    pub fn find(&self, logic: &Logic, arithmetic: &mut Arithmetic, site: Site) -> Option<usize> {
        let address = arithmetic.value(logic, site.address);
        let is_there = |cell: &MemoryCell| {
            (cell.site.size, cell.site.bits) == (site.size, site.bits)
                && arithmetic.is(logic, cell.site.address, &address)
        };
        let cells = &self.classes.get(site.class)?.cells;
        let at = cells.iter().rposition(is_there);
        arithmetic.burn(cells.len());
        at
    }

    /// Forgets the cells that may share a byte with the site and are `in_the_way`. `None` if the parties differ on one.
    fn clear(
        &mut self,
        logic: &mut Logic,
        arithmetic: &mut Arithmetic,
        site: Site,
        in_the_way: impl Fn(usize, &MemoryCell) -> bool,
    ) -> Option<()> {
        let range = site.range(logic, arithmetic);
        let class = &mut self.classes[site.class];
        for at in (0..class.cells.len()).rev() {
            let cell = &class.cells[at];
            if !in_the_way(at, cell) {
                continue;
            }
            let own = cell.site.range(logic, arithmetic);
            if !arithmetic.are_apart(&own, &range) {
                cell.is_agreed(logic, arithmetic).then_some(())?;
                if class.cells.remove(at).is_stored {
                    class.epoch = logic.symbol();
                }
            }
        }
        Some(())
    }

    /// The cell at a site, which is made if there is none.
    pub fn cell(&mut self, logic: &mut Logic, arithmetic: &mut Arithmetic, site: Site) -> Option<usize> {
        if let Some(known) = self.find(logic, arithmetic, site) {
            return Some(known);
        }
        self.clear(logic, arithmetic, site, |_, cell| cell.is_stored)?;
        let class = &mut self.classes[site.class];
        class.settle(logic, arithmetic);
        let value = site.content(logic, class.epoch);
        class.cells.push(MemoryCell { site, values: [value; 2], is_stored: false, is_copied: false });
        Some(class.cells.len() - 1)
    }

    pub fn load(&mut self, logic: &mut Logic, arithmetic: &mut Arithmetic, party: Party, site: Site) -> Option<TermId> {
        let at = self.cell(logic, arithmetic, site)?;
        Some(self.classes[site.class].cells[at].loaded(logic, party))
    }

    /// The cell for the same bytes as the site, in a register of another kind.
    fn twin(&self, logic: &Logic, arithmetic: &mut Arithmetic, site: Site) -> Option<usize> {
        let address = arithmetic.value(logic, site.address);
        self.classes[site.class].cells.iter().position(|cell| {
            cell.site.size == site.size
                && cell.site.bits != site.bits
                && arithmetic.is(logic, cell.site.address, &address)
        })
    }

    pub fn store(
        &mut self,
        logic: &mut Logic,
        arithmetic: &mut Arithmetic,
        party: Party,
        site: Site,
        value: TermId,
    ) -> Option<()> {
        // One program may overwrite a float with an integer before the other has stored either. Each cell then says
        // nothing of what that program has put in the other.
        let cells = &self.classes[site.class].cells;
        let twin = self.twin(logic, arithmetic, site).filter(|&twin| !cells[twin].is_agreed(logic, arithmetic));
        if let Some(twin) = twin {
            let is_new = self.find(logic, arithmetic, site).is_none();
            let cells = &mut self.classes[site.class].cells;
            cells[twin].values[party as usize] = logic.symbol();
            if is_new {
                cells.push(MemoryCell { site, values: [logic.symbol(); 2], is_stored: true, is_copied: true });
            }
        }

        let at = self.cell(logic, arithmetic, site)?;
        let cells = &mut self.classes[site.class].cells;
        cells[at].values[party as usize] = value;
        cells[at].is_stored = true;
        cells[at].is_copied = true;
        // Once the two agree on these bytes, they do whatever the twin holds.
        if let Some(twin) = twin.filter(|_| cells[at].is_agreed(logic, arithmetic)) {
            cells[twin].values = [logic.symbol(); 2];
            return self.clear(logic, arithmetic, site, |other, _| other != at);
        }
        self.clear(logic, arithmetic, site, |other, _| other != at && Some(other) != twin)
    }

    /// Names the data in each cell after its address, where its epoch has them. Returns each old name with the new one.
    ///
    /// A loop may start with a value that was stored, and go on with those that follow it in memory. Its trips look alike
    /// only if all of them have such names. The `kept` terms stay as they are.
    pub fn rename_contents(
        &mut self,
        logic: &mut Logic,
        arithmetic: &mut Arithmetic,
        kept: &[TermId],
    ) -> Vec<[TermId; 2]> {
        let mut names = Vec::new();
        for class in &mut self.classes {
            class.settle(logic, arithmetic);
            if class.cells.iter().any(|cell| cell.is_stored) {
                continue;
            }
            for cell in &mut class.cells {
                let new = cell.site.content(logic, class.epoch);
                let value = arithmetic.value(logic, cell.values[0]);
                let old = [Party::First, Party::Second].map(|party| cell.loaded(logic, party));
                let is_kept = kept.contains(&cell.values[1]) || kept.contains(&old[1]);
                if cell.values[0] != new && arithmetic.variability(&value) == Variability::Data && !is_kept {
                    names.extend(old.map(|old| [old, new]));
                    (cell.values, cell.is_copied) = ([new; 2], false);
                }
            }
        }
        names
    }

    pub fn is_agreed(&self, logic: &Logic, arithmetic: &mut Arithmetic) -> bool {
        self.classes.iter().flat_map(|class| &class.cells).all(|cell| cell.is_agreed(logic, arithmetic))
    }
}
