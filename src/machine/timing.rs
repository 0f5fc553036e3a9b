//! One description of a core's timing: what each operation takes, and when its results are there.

mod table;

use std::num::NonZeroU8;

use rustc_hash::FxHashMap;

pub(super) use self::table::TimingTable;
use super::{Cycles, FlashTiming, PairClass, Prediction};
use crate::ir::{Meaning, Operation, Predication, Role, Term, Test};

/// The most instances that all units together may have.
pub(super) const MAX_INSTANCES: usize = 24;
pub(super) const MAX_HAZARDS: usize = 8;
const ROLES: usize = Role::Flags as usize + 1;
/// The class of whatever no other class matches.
const DEFAULT: &str = "default";
/// The class of the branch that closes a hardware loop.
const LOOP_BRANCH: &str = "branch.loop";
/// The classes whose names go on with the number of words moved.
const MULTIPLES: [&str; 4] = ["load.multiple", "load.fp.multiple", "store.multiple", "store.fp.multiple"];

/// The class that times LLVM's opcodes in a model that has no row for them.
const KIN: [(&[&str], &str); 8] = [
    (&["add", "sub", "and", "or", "xor", "icmp", "select", "getelementptr"], "int.alu"),
    (&["shl", "lshr", "ashr", "zext", "sext", "trunc"], "int.shift"),
    (&["mul"], "int.mul.w"),
    (&["udiv", "sdiv", "urem", "srem"], "int.div.w"),
    (&["fadd", "fsub", "fcmp", "sitofp", "uitofp", "fptosi", "fptoui", "fpext", "fptrunc"], "fp.add.s"),
    (&["fmul"], "fp.mul.s"),
    (&["fdiv", "frem"], "fp.div.s"),
    (&["br"], "branch"),
];

#[derive(Clone, Debug)]
pub(crate) struct Unit {
    pub name: String,
    /// Its instances are `first..first + count`.
    pub first: u8,
    pub count: u8,
}

/// `count` instances of a unit, each held for `cycles`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Use {
    pub unit: u8,
    /// The unit's instances are `first..end`.
    pub first: u8,
    pub end: u8,
    pub count: u8,
    pub cycles: u8,
}

#[derive(Clone, Debug)]
struct Class {
    timed: Timed,
    uses: Vec<Use>,
    words_per_cycle: Option<NonZeroU8>,
    /// When an updated pointer is there.
    pointer: Output,
    /// The rows that stand in for this one when the operation adds a constant, or else when it also sets the flags
    /// or depends on them.
    offset: Option<u8>,
    flags: Option<u8>,
}

/// An operation's place in one [`Timing`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Timed {
    class: u8,
    pub latency: u8,
    /// When its first result is written.
    pub first_write: u8,
    pub slots: u8,
    pub first_slot: bool,
    /// It waits for earlier results to be written, and later ones wait for it.
    pub in_order: bool,
    pub is_access: bool,
    /// An erratum calls for a `nop` between an access and it.
    pub shuns_access: bool,
    /// It is no instruction, so the core never sees it.
    pub is_free: bool,
    /// Cycles from a taken branch to the issue of its target; with 0 the two may issue together.
    pub taken: u8,
    /// Cycles from a store to the issue of a load of its bytes.
    pub forwards: u8,
    /// In a trace, it may issue so many cycles before its operands are there, and then runs in a later stage.
    pub late: u8,
    /// In a trace, it goes through the queue to a coprocessor.
    pub is_queued: bool,
    /// The hazards that it starts, and those that hold it up, one bit for each.
    pub(super) raises: u8,
    pub(super) heeds: u8,
    pub(super) predication: Option<Predication>,
    /// It is a pair, and all else here is of its last instruction.
    pub(super) leaders: Option<Leaders>,
    /// It is fused with the next instruction, which holds the units for both.
    is_fused: bool,
}

/// The instructions of a pair before its last. They are timed alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Leaders {
    class: u8,
    pub count: NonZeroU8,
    /// The issue slots that they take together.
    slots: u8,
    /// Cycles from the issue of each to that of the next.
    pub gap: u8,
    pub are_fused: bool,
}

impl Timed {
    /// The issue slots that it takes, with those of every instruction of a pair.
    pub fn all_slots(self) -> u8 {
        self.slots.saturating_add(self.leaders.map_or(0, |leaders| leaders.slots))
    }

    /// The same in a trace, which has the `it`s and the `nop`s that the simulator would otherwise add.
    pub fn as_executed(self) -> Timed {
        Timed { predication: None, shuns_access: false, ..self }
    }

    /// Makes two neighbours in a trace issue as a fused pair.
    pub fn fuse(first: &mut Timed, second: &mut Timed) {
        first.is_fused = true;
        second.first_slot &= !first.first_slot;
    }
    /// Whether slots, units and the order of results are all that the core has to weigh.
    #[inline]
    pub(super) fn is_plain(self) -> bool {
        let has_prefix = self.shuns_access | self.predication.is_some() | self.leaders.is_some();
        !(has_prefix | self.is_free | (self.raises | self.heeds != 0))
    }
}

/// When one result is there.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Output {
    /// `None` where no forwarding rule applies.
    class: Option<u8>,
    latency: u8,
}

impl Output {
    /// The result of the first of a fused pair, as the second sees it.
    pub const AT_ONCE: Output = Output { class: None, latency: 0 };
}

#[derive(Clone, Debug)]
pub(crate) struct Timing {
    pub issue_width: u8,
    pub units: Vec<Unit>,
    /// `None` where every branch costs what its class says.
    pub prediction: Option<Prediction>,
    pub flash: Option<FlashTiming>,
    /// The depth of the queue to a coprocessor, if there is one.
    pub queue_entries: Option<NonZeroU8>,
    /// Some store holds up a load of its bytes.
    pub forwards_stores: bool,
    /// The issue slots that a write-back adds.
    update_slots: u8,
    /// The classes that need a `nop` after an access when they accumulate.
    pub(super) padded: &'static [&'static str],
    /// The instructions of a fused pair issue together.
    pub(super) fuses: bool,
    classes: Vec<Class>,
    by_name: FxHashMap<String, u8>,
    /// Added to the latency, by producer, consumer and role.
    forwarding: Vec<i8>,
    /// For each hazard, a bit for each cycle that it closes, counted from the issue that starts it.
    pub(super) hazards: [u32; MAX_HAZARDS],
}

impl Timing {
    /// The class with this name, or with its longest prefix that the model knows.
    pub fn class(&self, name: &str) -> Timed {
        let Some(kind) = MULTIPLES.iter().find(|&kind| name.starts_with(kind)) else { return self.row(name).timed };

        // A transfer of several words has one row for all lengths, and takes longer for each cycle's worth of words.
        let rest = &name[kind.len()..];
        let (words, rest) = rest.split_at(rest.find('.').unwrap_or(rest.len()));
        let class = self.row(&format!("{kind}{rest}"));
        let mut timed = class.timed;
        if let (Some(rate), Ok(words @ 1..)) = (class.words_per_cycle, words.parse::<u8>()) {
            let further_cycles = (words - 1) / rate;
            timed.latency = timed.latency.saturating_add(further_cycles);
            timed.slots = timed.slots.saturating_add(further_cycles.saturating_mul(self.issue_width));
        }
        timed
    }

    fn row(&self, mut name: &str) -> &Class {
        loop {
            if let Some(&index) = self.by_name.get(name) {
                return &self.classes[usize::from(index)];
            }
            let kin = || KIN.iter().find(|(opcodes, _)| opcodes.contains(&name)).map(|(_, class)| *class);
            name = name.rsplit_once('.').map(|(prefix, _)| prefix).or_else(kin).unwrap_or(DEFAULT);
        }
    }

    pub fn has_hardware_loops(&self) -> bool {
        self.by_name.contains_key(LOOP_BRANCH)
    }

    /// The branch that makes this test, or with `None`, a jump.
    pub fn branch(&self, test: Option<Test>) -> Timed {
        self.class(if matches!(test, Some(Test::Counter { .. })) { LOOP_BRANCH } else { "branch" })
    }

    /// Whether the access's write-back takes no slot, holds up no result before it, and is ready about as soon as the
    /// access could come around again.
    pub fn write_back_is_free(&self, op: &Operation) -> bool {
        let timed = self.timed(op);
        let plain = self.variant(op);
        let delay = self.delay(self.classes[usize::from(timed.class)].pointer, timed, Role::Address);
        timed.slots == plain.slots && (!timed.in_order || timed.first_write == plain.first_write) && delay <= 2
    }

    /// The class of the operation, or the variant of it that its results call for.
    fn variant(&self, op: &Operation) -> Timed {
        if let Some(pair) = PairClass::parse(&op.class) {
            return self.pair(pair, if op.access.is_some() { Role::Address } else { Role::Data });
        }
        let timed = self.class(&op.class);
        let class = &self.classes[usize::from(timed.class)];
        let adds_constant = match op.meanings.first() {
            Some(Meaning::Linear(sum)) => matches!(sum.terms[..], [Term { scale: 1, bits, .. }] if bits == sum.width),
            _ => false,
        };
        let uses_flags = op.meanings.len() > 1 || op.predication.is_some();
        let row = match (class.offset, class.flags) {
            (Some(row), _) if adds_constant => row,
            (_, Some(row)) if uses_flags => row,
            _ => return timed,
        };
        self.classes[usize::from(row)].timed
    }

    /// The last instruction reads the result before it in `role`.
    fn pair(&self, pair: PairClass, role: Role) -> Timed {
        let first = self.class(pair.first());
        let last = self.class(pair.last());
        let are_fused = pair.is_fused && self.fuses;
        let output = Output { class: Some(first.class), latency: first.latency };
        let gap = if are_fused { 0 } else { self.delay(output, last, role).try_into().unwrap_or(u8::MAX) };
        let count = NonZeroU8::new(pair.leaders().try_into().unwrap_or(u8::MAX));
        let leaders = count.map(|count| {
            let slots = first.slots.saturating_mul(count.get());
            Leaders { class: first.class, count, slots, gap, are_fused }
        });
        Timed { leaders, ..last }
    }

    pub(super) fn leader(&self, leaders: Leaders) -> Timed {
        Timed { is_fused: leaders.are_fused, ..self.classes[usize::from(leaders.class)].timed }
    }

    pub fn timed(&self, op: &Operation) -> Timed {
        if op.is_implicit() {
            return Timed { is_free: true, ..Timed::default() };
        }
        let mut timed = self.variant(op);
        timed.predication = op.predication;
        timed.is_access = op.access.is_some();
        timed.shuns_access =
            self.padded.contains(&&*op.class) && op.operands.iter().any(|operand| operand.role == Role::Accumulator);
        if op.access.as_ref().is_some_and(|access| access.write_back) {
            timed.slots = timed.slots.saturating_add(self.update_slots);
            timed.first_write = timed.first_write.min(self.classes[usize::from(timed.class)].pointer.latency);
        }
        timed
    }

    #[inline]
    pub fn uses(&self, timed: Timed) -> &[Use] {
        if timed.is_free | timed.is_fused { &[] } else { &self.classes[usize::from(timed.class)].uses }
    }

    /// The cycles that hazards close to `second`, a bit for each, counted from the issue of `first`.
    pub fn closes(&self, first: Timed, second: Timed) -> u32 {
        let shared = (0..MAX_HAZARDS).filter(|hazard| (first.raises & second.heeds) >> hazard & 1 == 1);
        shared.fold(0, |cycles, hazard| cycles | self.hazards[hazard])
    }

    /// Whether the operation would be timed differently in a short encoding.
    pub fn minds_encoding(&self, op: &Operation) -> bool {
        self.class(&format!("{}.short", op.class)) != self.class(&op.class)
    }

    /// The result at `index` of an operation.
    pub fn output(&self, op: &Operation, timed: Timed, index: usize) -> Output {
        let latency = match &op.access {
            _ if timed.is_free => return Output { class: None, latency: 0 },
            Some(access) if access.write_back && index + 1 == op.meanings.len() => {
                return self.classes[usize::from(timed.class)].pointer;
            }
            Some(access) if access.parts > 1 && index == 0 => self.classes[usize::from(timed.class)].timed.first_write,
            _ => timed.latency,
        };
        Output { class: Some(timed.class), latency }
    }

    /// Cycles from the issue of what makes `output` until an operation that has it as argument `arg` can issue.
    pub fn argument_delay(&self, output: Output, op: &Operation, timed: Timed, arg: usize) -> Cycles {
        let role = op.operands[arg].role;
        // A pair that takes two cycles to issue reads its second register in the second.
        let is_pair = op.access.as_ref().is_some_and(|access| access.parts > 1);
        let late = is_pair
            && role == Role::Stored
            && arg == 1
            && self.classes[usize::from(timed.class)].timed.slots > self.issue_width;
        (self.delay(output, timed, role) - Cycles::from(late)).max(0)
    }

    /// Cycles from the issue of what makes `output` until `consumer` can issue, when it reads that in `role`.
    pub fn delay(&self, output: Output, consumer: Timed, role: Role) -> Cycles {
        let class = match output.class {
            Some(class) if !consumer.is_free => class,
            _ => return output.latency.into(),
        };
        let pair = usize::from(class) * self.classes.len() + usize::from(consumer.class);
        (Cycles::from(output.latency) + Cycles::from(self.forwarding[pair * ROLES + role as usize])).max(0)
    }
}
