//! Gives a load of a literal a pool of its own, right after it, so that it reaches from anywhere.

use super::AsmWriter;
use crate::ir::Origin;

/// What follows the load: a jump, and the words that it jumps over.
pub(crate) struct OwnPool {
    /// It takes the place of all that follows the load's last comma.
    pub operand: String,
    pub lines: String,
    pub bytes: i64,
}

impl AsmWriter<'_> {
    /// `None` unless the statement loads words that mean the same anywhere. The labels start with `prefix`.
    pub(crate) fn own_pool(&self, at: Origin, prefix: &str) -> Option<OwnPool> {
        let words = self.program.literal_words(at, self.program.source.instruction(at)?)?;
        let data: String = words.iter().map(|(directive, word)| format!("\t{directive}\t{word}\n")).collect();
        let jump = self.program.isa().jump(&format!("{prefix}_on"));
        Some(OwnPool {
            operand: format!(" {prefix}_pool"),
            lines: format!("\t{jump}\n\t.p2align\t2\n{prefix}_pool:\n{data}{prefix}_on:\n"),
            // The jump takes 4 bytes at most, and the alignment 2.
            bytes: 6 + 4 * words.len() as i64,
        })
    }
}
