//! Schedules as data: finds one to write down, and expands one that is given.
//!
//! Such a schedule is of one iteration as the source has it. Nothing is unrolled, and no instruction is added to the
//! kernel but where a register has to be copied or the loop's test comes too late.

pub(super) mod counted;
mod own_test;
mod reader;

pub(crate) use own_test::{Pipelined, plan_under_own_test};
