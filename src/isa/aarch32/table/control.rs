//! Branches, hardware loops, hints and system instructions.

use super::Control::{Call, IfThen, Jump, LoopStart, OnCounter, OnZero, Return, Trap};
use super::{InstructionKind, Row, plain, row};

const IT: &str = "it itt ite ittt itte itet itee itttt ittte ittet ittee itett itete iteet iteee";
const SIZES: &str = "8 16 32 64";
const DOMAIN: &str = "'sy|st|ld|ish|ishst|ishld|nsh|nshst|nshld|osh|oshst|oshld'";
/// A read of a special register that holds no flags.
const READ_SPECIAL: &str = "=r 'primask|basepri|basepri_max|faultmask|control|ipsr|msp|psp|msplim|psplim|spsr'";

pub(super) const ROWS: &[Row] = &[
    // Branches. A condition makes a `b` a branch on flags.
    plain("b bal", "label", "branch").control(Jump),
    plain("bx", "r", "branch.indirect").control(Jump),
    plain("blx blxns", "r =(lr)", "branch.call.register").control(Call),
    plain("bl blx", "label =(lr)", "branch.call").control(Call),
    plain("cbz", "r:low label", "branch.register").control(OnZero(true)).thumb(),
    plain("cbnz", "r:low label", "branch.register").control(OnZero(false)).thumb(),
    plain("tbb", "[table:1]", "branch.indirect").control(Jump).thumb(),
    plain("tbh", "[table:2]", "branch.indirect").control(Jump).thumb(),
    plain("bxns", "r", "branch.indirect").control(Return).anchored().thumb(),
    plain("eret", "(lr)", "branch.indirect").control(Return).anchored(),
    plain("rfe rfeia rfefd rfedb rfeea", "base", "branch.indirect").control(Return).anchored(),
    plain("rfeib rfeda", "base", "branch.indirect").control(Return).anchored().a32(),
    plain("udf", "#0..65535", "system").control(Trap).barrier(),
    plain(IT, "'eq|ne|cs|hs|cc|lo|mi|pl|vs|vc|hi|ls|ge|lt|gt|le'", "predicate.it").control(IfThen),
    // Hardware loops.
    plain("dls", "=r:14 r", "loop.start").control(LoopStart).thumb(),
    plain("wls", "=r:14 r label", "loop.start").control(LoopStart).thumb(),
    row("dlstp", SIZES, "=r:14 r", "loop.start").control(LoopStart).barrier().thumb(),
    row("wlstp", SIZES, "=r:14 r label", "loop.start").control(LoopStart).barrier().thumb(),
    plain("le", "r:14 label", "branch.loop").control(OnCounter { masks: false }).thumb(),
    plain("letp", "r:14 label", "branch.loop").control(OnCounter { masks: true }).thumb(),
    plain("le", "label", "branch.loop").control(Jump).thumb(),
    plain("lctp", "", "system").barrier().kind(InstructionKind::TailEnd).thumb(),
    // Hints and barriers.
    plain("nop", "", "nop").kind(InstructionKind::Nop),
    plain("wfi wfe sev sevl yield clrex", "", "system").synchronizing(),
    plain("dmb dsb isb csdb ssbb pssbb", "", "system").barrier(),
    plain("dmb dsb", DOMAIN, "system").barrier(),
    plain("isb", "'sy'", "system").barrier(),
    plain("dmb dsb isb", "#0..15", "system").barrier(),
    plain("cpsid cpsie", "'i|f|a|if|ai|af|aif'", "system").barrier(),
    plain("bti", "", "nop").anchored().thumb(),
    plain("pac pacbti", "=r:12 r:14 r:13", "system").anchored().thumb(),
    plain("aut", "r:12 r:14 r:13", "system").anchored().thumb(),
    // Special registers. A write that can switch stacks or banks is unknown.
    plain("mrs", "=r 'apsr|cpsr|xpsr|iapsr|eapsr' (flags) (ge)", "system").barrier(),
    plain("mrs", READ_SPECIAL, "system").barrier(),
    plain("msr", "'apsr_nzcvq|cpsr_f' r =(flags)", "system").barrier(),
    plain("msr", "'apsr_g' r =(ge)", "system").barrier(),
    plain("msr", "'apsr_nzcvqg' r =(flags) =(ge)", "system").barrier(),
    plain("msr", "'primask|basepri|basepri_max|faultmask' r", "system").barrier().thumb(),
    plain("vmrs", "'apsr_nzcv' 'fpscr' (fpscr) =(flags)", "fp.flags"),
    plain("vmrs", "=r 'fpscr|fpscr_nzcvqc' (fpscr)", "system").barrier(),
    plain("vmsr", "'fpscr|fpscr_nzcvqc' r =(fpscr)", "system").barrier(),
    plain("vmrs", "=r 'fpexc|fpsid|mvfr0|mvfr1|mvfr2'", "system").barrier(),
    plain("vmsr", "'fpexc' r", "system").barrier(),
    plain("mrc", COPROCESSOR_READ, "system").barrier(),
    plain("mcr", COPROCESSOR_WRITE, "system").barrier(),
];

const COPROCESSOR_READ: &str = "'p14|p15' #0..7 =r 'c0|c1|c2|c3|c5|c6|c7|c8|c9|c10|c12|c13|c14|c15' \
                                'c0|c1|c2|c3|c4|c5|c6|c7|c8|c9|c10|c11|c12|c13|c14|c15' #0..7";
const COPROCESSOR_WRITE: &str = "'p14|p15' #0..7 r 'c0|c1|c2|c3|c5|c6|c7|c8|c9|c10|c12|c13|c14|c15' \
                                 'c0|c1|c2|c3|c4|c5|c6|c7|c8|c9|c10|c11|c12|c13|c14|c15' #0..7";
