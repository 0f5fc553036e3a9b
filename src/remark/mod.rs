//! Why a loop is left alone, and what the user can do about it.

mod failure;
mod flaw;
mod wording;

use crate::ir::Origin;
pub(crate) use failure::{Bug, Failure, UnlessBug};
pub(crate) use flaw::Flaw;
// The formats still know it by this name.
pub(crate) use wording::{GET_FACTS, INTERNAL_ERROR};

/// How a loop is unrolled on request, from the least thorough way to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Scheme {
    /// By a factor, with exits among the copies.
    Exits,
    /// By a factor, with a second loop for the iterations left over.
    Remainder,
    Full,
}

/// A loop is left alone, as it may rightly be.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Declined {
    pub reason: Reason,
    /// The instruction or line at fault, where it is not the loop as a whole.
    pub at: Option<Origin>,
}

/// Something that is read, but that no pass takes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct UnsupportedConstruct {
    pub name: &'static str,
    pub remedy: &'static str,
}

/// Why a nest cannot be taken as a whole.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Obstacle {
    Count,
    Address,
    Branch,
    Instruction,
    Volatile,
    Dependence,
    Wraps,
    Size,
    Registers,
    NoGain,
    /// No guard on the trips lets the likely calls through and spares the short ones.
    ShortCalls,
    /// The checker has run out of steps.
    Cases,
    /// The rest are for loops that are marked to be jammed.
    NoInnerLoop,
    Enclosed,
    Encloses,
    Outdone,
    Call,
    StatedVolatile,
    Factor,
    FewTrips,
    NarrowPointers,
}

/// [`Reason::describe`] says what each means.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Reason {
    UnknownInstruction(String),
    Anchored,
    InlineAssembly,
    Directive(String),
    Synchronizes,
    Polling,
    DelayLoop,
    Call,
    Barrier,
    StackChange,
    NotCounted,
    FewTrips(u64),
    TooLarge {
        limit: usize,
    },
    Registers,
    Reach,
    GrowthLimit,
    AtBound,
    InHardware,
    MayMissBound,
    CountMayNotFit,
    NoCountedExit,
    ExitNotAtLatch,
    CounterTaken,
    CounterLostInCall,
    TailPredicated,
    NoLoopHardware,
    CounterRead,
    Masked,
    Unsupported(UnsupportedConstruct),
    NoGain,
    /// It would gain if its memory were known to be ordinary and its calling convention standard.
    NoFacts,
    MayThrow,
    /// The compiler's option or attribute that no rewrite would honour.
    OnPurpose(String),
    OuterLoop,
    /// It is an outer loop, which this keeps from being rewritten with the loops within it.
    Nest(Obstacle),
    NotAsked,
    Skipped,
    Bisected,
    ForSize,
    Cold,
    ColdSection,
    NotWorthBytes,
    Leftovers,
    TotalLimit,
    Unmarked,
    DontUnroll,
    UnknownHint,
    NoCopies,
    UnknownOpcode(String),
    NotConstant,
    Unstructured,
    Irreducible,
    Unjoinable,
    IdBound,
    TooManyExits,
    Branches,
    NeedsCount,
    Unscheduled,
    DontPipeline,
    Convergent,
    AsScheduled,
    Flawed(Flaw),
}

impl From<Reason> for Declined {
    fn from(reason: Reason) -> Declined {
        Declined { reason, at: None }
    }
}

impl Reason {
    pub fn at(self, at: impl Into<Option<Origin>>) -> Declined {
        Declined { reason: self, at: at.into() }
    }
}
