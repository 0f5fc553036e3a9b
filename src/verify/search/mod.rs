//! Runs the two programs side by side, and searches for the cut points and invariants that make a proof.

mod agree;
mod copies;
mod explore;
mod follow;
mod guess;
mod idle;
mod induction;
mod join;
mod lead;
mod lockstep;
mod merge;
mod pattern;
pub(super) mod prover;
mod roles;
pub(super) mod state;
mod stuck;
mod tactic;
