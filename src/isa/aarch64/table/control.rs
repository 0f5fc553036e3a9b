//! Branches, barriers, hints, pointer authentication and the system registers of user code.

use super::{Control, InstructionKind, Row, row};

const ON_FLAGS: &str = "b.eq b.ne b.cs b.hs b.cc b.lo b.mi b.pl b.vs b.vc b.hi b.ls b.ge b.lt b.gt b.le \
                        beq bne bcs bhs bcc blo bmi bpl bvs bvc bhi bls bge blt bgt ble";
const DOMAINS: &str = "'sy|st|ld|ish|ishst|ishld|nsh|nshst|nshld|osh|oshst|oshld #0..15";

pub(super) const ROWS: &[Row] = &[
    row("b b.al", "label", "", "branch").control(Control::Jump),
    row(ON_FLAGS, "label (nzcv)", "", "branch.flags").control(Control::OnFlags),
    row("cbz", "$0 label", "w x", "branch.register").control(Control::OnZero(true)),
    row("cbnz", "$0 label", "w x", "branch.register").control(Control::OnZero(false)),
    row("tbz", "$0 #!0..$1 label", "w/31 x/63", "branch.register").control(Control::OnBit(false)),
    row("tbnz", "$0 #!0..$1 label", "w/31 x/63", "branch.register").control(Control::OnBit(true)),
    row("br", "x", "", "branch.indirect").control(Control::Jump),
    row("bl", "label =(x30)", "", "branch.call").control(Control::Call),
    row("blr", "x =(x30)", "", "branch.call.register").control(Control::Call),
    row("ret", "$0", "(x30) x", "branch.indirect").control(Control::Return),
    row("brk hlt udf", "#0..65535", "", "system").barrier().control(Control::Trap),
    // Barriers and hints.
    row("nop", "", "", "nop").kind(InstructionKind::Nop),
    row("hint", "#!0", "", "nop").kind(InstructionKind::Nop),
    row("dmb dsb", "$0", DOMAINS, "system").barrier(),
    row("isb", "$0", " 'sy #0..15", "system").barrier(),
    row("csdb esb sb ssbb pssbb", "", "", "system").barrier(),
    row("hint", "#!16..20/4", "", "system").barrier(),
    row("yield wfe wfi sev sevl clrex", "", "", "system").synchronizing(),
    row("hint", "#!1..5", "", "system").synchronizing(),
    // System registers.
    row("mrs", "=x 'fpcr|fpsr", "", "system").barrier(),
    row("msr", "'fpcr|fpsr x", "", "system").barrier(),
    row("mrs", "=x 'nzcv (nzcv)", "", "system").barrier(),
    row("msr", "'nzcv x =(nzcv)", "", "system").barrier(),
    row("mrs", "=x 'tpidr_el0", "", "system").kind(InstructionKind::Anchored),
    // Landing pads and pointer authentication, which compilers write as numbered hints for older assemblers.
    row("bti", "$0", " 'c|j|jc", "nop").anchored(),
    row("hint", "#!32..38/2", "", "nop").anchored(),
    row("paciasp pacibsp autiasp autibsp", "~(x30) (sp)", "", "system").anchored(),
    row("hint", "#!25..31/2 ~(x30) (sp)", "", "system").anchored(),
    row("paciaz pacibz autiaz autibz xpaclri", "~(x30)", "", "system").anchored(),
    row("hint", "#!24..30/2 ~(x30)", "", "system").anchored(),
    row("hint", "#!7 ~(x30)", "", "system").anchored(),
    row("pacia1716 pacib1716 autia1716 autib1716", "~(x17) (x16)", "", "system").anchored(),
    row("hint", "#!8..14/2 ~(x17) (x16)", "", "system").anchored(),
    row("pacia pacib pacda pacdb autia autib autda autdb", "~x x|sp", "", "system").anchored(),
    row("paciza pacizb pacdza pacdzb autiza autizb autdza autdzb xpaci xpacd", "~x", "", "system").anchored(),
    row("retaa retab", "(x30) (sp)", "", "branch.indirect").anchored().control(Control::Return),
];
