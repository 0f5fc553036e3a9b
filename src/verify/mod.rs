//! Proves that one assembly file does what another does, for every input and every trip count.
//!
//! It starts from the two texts. It uses the reader and the instruction tables, and none of the optimizer's analyses or
//! decisions. The *first* program is the original, and the *second* is what was made of it.
//!
//! # The argument
//!
//! 1. All that is not code is the same in both (`outline`), and jump tables still reach (`jump_tables`).
//! 2. A *cut point* is a pair of blocks, one of each program, with the claim that both do the same from there, given the same memory and
//!    live registers, and what is always true there of the first program's integers (`entry`). The ways into a function
//!    are cut points. Each cut point is proved by running both programs on terms until they reach other cut points in the same state
//!    (`prover`, `explore`, `agree`). On every cycle of cut points both have moved, so the claims hold together, and one
//!    program ends exactly when the other does.
//! 3. The second program leads, and takes every way that its branches can go (`lead`). Its *events* wait in a list:
//!    accesses, barriers, operations that may raise a sticky flag, moves of the stack pointer. The first follows
//!    (`follow`). The facts of the path must decide its branches, and each of its events must be in the list, and free to
//!    pass those before it (`order`). So at all times the second's events are the first's and then the list, but for swaps
//!    that change nothing. At a cut point the list is empty. Saved registers are no part of this (`borrow`).
//! 4. A loop of the second program that is in no cut point is taken by induction (`induction`). A state for trip `k` is guessed
//!    (`pattern`), and checked to fit at `k = 0` and again one trip later (`guess`). The ways out go on from that state.
//!    This follows Tristan and Leroy, "A simple, verified validator for software pipelining".
//!    A nest that is jammed, or a loop that keeps memory in registers, has an argument of its own (`nest`).
//! 5. Integer sums are exact, with their wrapping and rounding (`logic`). Any other instruction is an unknown function of
//!    its operands (`action`, `execute`).
//!
//! Which cut points to try, which pattern, and which of two like events to match are heuristics (`tactic`, `join`,
//! `roles`, `lockstep`). A bad choice loses a proof and never makes one.
//!
//! # What is assumed
//!
//! - The tables say truly what each instruction reads and writes, and the reader where control goes and what is live.
//! - There is no data below the stack pointer, and a compiler's callees do not look into their caller's frame.
//! - A loop whose only exit is a counter meeting its bound does end, even if several latches test that (`survey`).
//! - An index that is narrower than an address stays within its global or its stack frame (`address`).
//! - The compiler's facts are true. Under `no-alias` alone, only accesses at loop-invariant addresses are volatile.
//! - Calls and unknown instructions leave tail predication as they find it.
//! - The user's promises hold, and the assembler takes the second file.

mod code;
mod execution;
mod jump_tables;
mod logic;
mod nest;
mod outline;
mod search;
mod verdict;

use crate::format::asm::reader::{Program, Witness};
use crate::isa::interface::DirectiveClass;
use crate::options::Options;
use code::blocks::{Actions, Code};
use code::text::Text;
use execution::context::ProofContext;
use execution::entry::Entries;
use logic::Logic;
pub(crate) use outline::DebugRuns;
use search::prover::Prover;
use verdict::Promise;
pub use verdict::Verdict;
pub(crate) use verdict::{Finding, Premise};

/// Functions share their terms, which saves time, until there are so many that the memory matters.
const MOST_KEPT_TERMS: usize = 20_000;

/// Proves that `after` does what `before` does. Of the options, only the promises count.
pub(crate) fn check(before: &Program, after: &Program, options: &Options, debug: DebugRuns) -> Verdict {
    let mut verdict = Verdict::default();
    let mut old = Text::new(before, true);
    let mut new = Text::new(after, false);
    if let Err(finding) = outline::compare(&mut old, &mut new, debug).and_then(|()| jump_tables::check(&old, &new)) {
        verdict.findings.push(finding);
        return verdict;
    }

    let mut logic = Logic::new(before.isa().word);
    let mut actions = Actions::default();
    for (index, routine) in before.routines.iter().enumerate() {
        if is_unchanged(&old, &new, index) {
            continue;
        }
        verdict.changed += 1;
        if let Err(finding) = prove_function(&old, &new, index, options, &mut logic, &mut actions, &mut verdict) {
            verdict.findings.push(Finding { function: Some(routine.name.into()), ..finding });
        }

        logic.forget_facts();
        if logic.count() > MOST_KEPT_TERMS {
            logic = Logic::new(before.isa().word);
            // The actions hold names and terms of the old logic.
            actions = Actions::default();
        }
    }
    verdict
}

/// Proves the routine at `index`, and notes in the verdict what the proof relies on.
fn prove_function(
    old: &Text,
    new: &Text,
    index: usize,
    options: &Options,
    logic: &mut Logic,
    actions: &mut Actions,
    verdict: &mut Verdict,
) -> Result<(), Finding> {
    for text in [old, new] {
        if let Some(at) = text.program.routines[index].frozen_by {
            return Err(Finding::no_proof(format!("{} counts bytes, so no line may move", text.quote(at))));
        }
    }

    let name = old.program.routines[index].name;
    let before = Code::new(old, index, logic, actions);
    let after = Code::new(new, index, logic, actions);
    let options = options.within(name);
    let mut context = ProofContext::new(logic, old.program, index, &options);
    let entries = Entries::new(logic, &mut context, &before);
    let outcome = Prover::new(logic, &context, &before, &after, &entries, nest::prove_nest).prove();

    if context.uses_convention.get()
        && let Some(witness) = old.program.conventions[index].witness
    {
        verdict.conventions.push((name.into(), premise_of(witness)));
    }
    verdict.relied_on.extend(context.relied_on.into_inner());
    outcome
}

fn premise_of(witness: Witness) -> Premise {
    match witness {
        Witness::Compiler => Premise::CallingConvention,
        Witness::User => Promise::Ordinary.into(),
    }
}

/// Whether a function has the same lines in both files.
fn is_unchanged(old: &Text, new: &Text, index: usize) -> bool {
    let [old, new] = [old, new].map(|text| {
        let source = &text.program.source;
        let statements = text.program.routines[index].statements.iter().copied();
        let compared = statements.filter(|&at| !source.statements[at].is(DirectiveClass::Location));
        compared.map(|at| (&source.bytes[source.statements[at].span()], text.places(at)))
    });
    old.eq(new)
}
