//! What holds throughout one function: the promises, and what is known of its stack and its pointers.

use std::cell::RefCell;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::logic::{Atom, Logic, Term, Value};
use super::verdict::Promise;
use crate::format::arm::reader::{File, Set};
use crate::ir::Origin;
use crate::options::Options;

pub type Pointers = SmallVec<[Atom; 4]>;

pub struct Setting<'a> {
    /// The first file.
    pub file: &'a File<'a>,
    pub set: Set,
    pub options: &'a Options,
    /// The stack pointer at the function's start.
    pub stack: Term,
    /// Stands for all of memory at the start of a stretch.
    pub epoch: Term,
    /// If the function makes no pointer to its stack slots: the offset at which the highest of them ends.
    pub private_until: Option<i128>,
    /// It keeps no data below the stack pointer.
    pub may_borrow: bool,
    /// What the compiler adds the low bits of a symbol to is that symbol's page. While `is_learning`, uses add to this.
    pub pages: RefCell<FxHashSet<(Value, Term)>>,
    pub is_learning: bool,
    /// The pointers that an unknown may be made from, where that is not itself alone.
    pub lineage: FxHashMap<Atom, Pointers>,
    /// What the options promise, or an annotation for some of the function.
    promised: Vec<Promise>,
    pub relied_on: RefCell<Vec<(Origin, Promise)>>,
}

impl<'a> Setting<'a> {
    pub fn new(logic: &mut Logic, file: &'a File<'a>, routine: usize, options: &'a Options) -> Setting<'a> {
        let said = || file.routines[routine].statements.iter().map(|&at| file.scopes.said[at]);
        let is_promised = |promise: &Promise| match promise {
            Promise::NoAlias => options.assume_no_alias || said().any(|it| it.no_alias),
            Promise::MinTrips => options.min_trips.is_some() || said().any(|it| it.min_trips.is_some()),
        };
        let (stack, epoch, (pages, lineage, relied_on)) = (logic.symbol(), logic.symbol(), Default::default());
        let set = file.source.set;
        Setting {
            file,
            set,
            options,
            stack,
            epoch,
            private_until: None,
            may_borrow: true,
            pages,
            is_learning: false,
            lineage,
            promised: Promise::ALL.into_iter().filter(is_promised).collect(),
            relied_on,
        }
    }

    pub fn may_rely_on(&self, promise: Promise) -> bool {
        self.promised.contains(&promise)
    }

    pub fn is_page(&self, logic: &Logic, base: Term, page: Term) -> bool {
        let key = (logic.value(base), page);
        self.pages.borrow_mut().extend(self.is_learning.then_some(key));
        key.0 == logic.value(page) || self.pages.borrow().contains(&key)
    }
}
