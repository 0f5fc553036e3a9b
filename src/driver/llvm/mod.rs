//! The job for a module of LLVM IR.

use super::Optimized;
use crate::error::Error;
use crate::options::Options;

pub(super) fn is_its_input(input: &[u8]) -> bool {
    input.starts_with(b"; ModuleID")
}

pub(super) fn optimize(_input: &[u8], _options: &Options) -> Result<Optimized, Error> {
    Err(Error::new("LLVM IR is not read yet").at_line(1).at_column(1))
}
