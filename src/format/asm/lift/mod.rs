//! Finds the code of a function that the passes may have, and lifts it into the IR.
//!
//! [`region`] chooses the code, [`ssa`] makes a [`LiftedRegion`](lifted::LiftedRegion) of it, and the other modules tell
//! what holds there.

mod available;
mod blocker;
mod entry_values;
mod errata;
mod legality;
pub(super) mod lifted;
mod masking;
pub(super) mod outer_loop;
mod pairs;
mod points_to;
mod ranges;
pub(super) mod region;
mod ssa;
mod stretches;
mod super_registers;

use super::program::Program;

/// Makes IR of the loops and other regions of a program.
#[derive(Clone, Copy)]
pub(crate) struct AsmLifter<'a> {
    program: &'a Program<'a>,
}

impl<'a> AsmLifter<'a> {
    pub fn new(program: &'a Program<'a>) -> Self {
        AsmLifter { program }
    }
}
