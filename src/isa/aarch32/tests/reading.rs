//! What no assembler or emulator can confirm: control flow, kinds, reach, classes, and what stays unknown.

use super::profile::Profile;
use super::samples;
use crate::ir::{Effect, FlagTest, Linear, Meaning, Predicate, Predication, Role, Test};
use crate::isa::aarch32::assembler::Aarch32Assembler;
use crate::isa::aarch32::decode::decode;
use crate::isa::aarch32::hole::fill;
use crate::isa::aarch32::register::{CARRY, FLAGS, LR, NZ, NZC, P0, SP, core, vector};
use crate::isa::aarch32::size::with_flags;
use crate::isa::aarch32::state::ReadingState;
use crate::isa::interface::{Assembler, Flow, Instruction, InstructionKind, Within};
use crate::isa::testing::Random;

fn within(text: &str, within: Within) -> Instruction {
    decode(text, true, within).unwrap_or_else(|| panic!("`{text}` is unknown"))
}

fn thumb(text: &str) -> Instruction {
    within(text, Within::Nothing)
}

#[test]
fn spellings_are_canonical() {
    for (text, spelled) in [
        ("ADD.W R0, IP, 4", "add\tr0, r12, #4"),
        ("add r0, sp", "add\tr0, sp, r0"),
        ("muls r0, r1", "muls\tr0, r1, r0"),
        ("sxtb16 r0, r1, ROR #8", "sxtb16\tr0, r1, ror #8"),
        ("ldrd r2, [r1, #8]", "ldrd\tr2, r3, [r1, #8]"),
        ("push {r4-r6,lr}", "push\t{r4, r5, r6, lr}"),
        ("vldmia.32 r1!, {s14}", "vldmia.32\tr1!, {s14}"),
        ("vld1.64 {q8}, [r0 :128]!", "vld1.64\t{d16, d17}, [r0:128]!"),
        ("vorr q0, q1, q1", "vmov\tq0, q1"),
        ("vptt.s32 ge, q0, zr", "vcmp.s32\tge, q0, zr"),
        ("movw r0, :lower16:table", "movw\tr0, #:lower16:table"),
    ] {
        let instruction = thumb(text);
        assert_eq!(fill(&instruction.op.spelling, &instruction.reads, &instruction.writes), spelled);
    }
}

#[test]
fn control_goes_where_the_text_says() {
    let label = || Box::<str>::from(".L2");
    for (text, flow, reach) in [
        ("bx lr", Flow::Return, None),
        ("bxlt lr", Flow::Return, None),
        ("pop {r4, pc}", Flow::Return, None),
        ("ldr pc, [sp], #4", Flow::Return, None),
        ("mov pc, lr", Flow::Return, None),
        ("subs pc, lr, #4", Flow::Return, None),
        ("ldm r0, {r4, pc}", Flow::Indirect, None),
        ("tbh [pc, r0, lsl #1]", Flow::Indirect, None),
        ("add pc, r0", Flow::Indirect, None),
        ("blx r3", Flow::Call(None), None),
        ("bl .L2", Flow::Call(Some(label())), None),
        ("udf #254", Flow::Trap, None),
        ("b.n .L2", Flow::Jump(label()), Some(2046)),
        ("bls .L2", Flow::Branch(Test::Flags(FlagTest::Compare(Predicate::Ule)), label()), Some(1 << 20)),
        ("cbnz r0, .L2", Flow::Branch(Test::Zero { width: 32, zero: false }, label()), Some(126)),
        ("wls lr, r3, .L2", Flow::Branch(Test::Zero { width: 32, zero: true }, label()), Some(4094)),
        ("letp lr, .L2", Flow::Branch(Test::Counter { more: true, step: 1, masks: true }, label()), Some(4094)),
        ("vldr.16 s0, .L2+4", Flow::Next, Some(510)),
        ("ldrd r0, r1, .L2", Flow::Next, Some(1020)),
        ("ldr r0, .L2", Flow::Next, Some(4095)),
    ] {
        assert_eq!((thumb(text).flow, thumb(text).reach), (flow, reach), "{text}");
    }
}

#[test]
fn kinds_and_effects() {
    for (text, kind, effect) in [
        ("add r0, pc", InstructionKind::Anchored, Effect::Barrier),
        ("ldr r0, [pc, #8]", InstructionKind::Anchored, Effect::Barrier),
        ("ldr r0, =table", InstructionKind::Anchored, Effect::None),
        ("subs pc, lr, #4", InstructionKind::Anchored, Effect::Barrier),
        ("strex r0, r1, [r2]", InstructionKind::Synchronizing, Effect::Barrier),
        ("lda r0, [r1]", InstructionKind::Ordinary, Effect::Barrier),
        ("vmrs APSR_nzcv, fpscr", InstructionKind::Ordinary, Effect::None),
        ("vmrs r0, fpscr", InstructionKind::Ordinary, Effect::Barrier),
        ("itte ne", InstructionKind::IfThen(3), Effect::None),
        ("vpste", InstructionKind::VectorIf { governs: 2, has_else: true }, Effect::None),
        ("dlstp.16 lr, r3", InstructionKind::LoopStart { lanes: Some(8) }, Effect::Barrier),
        ("lctp", InstructionKind::TailEnd, Effect::Barrier),
    ] {
        assert_eq!((thumb(text).kind, thumb(text).op.effect), (kind, effect), "{text}");
    }
}

#[test]
fn only_the_flags_that_change_are_written() {
    for (text, flags) in
        [("ands r0, #255", NZ), ("ands r0, #256", NZC), ("tst r0, #0x00ff00ff", NZ), ("cmp r0, r1", FLAGS)]
    {
        assert_eq!(thumb(text).writes.last(), Some(&flags), "{text}");
    }
    assert_eq!(thumb("lsls r0, r1").reads[..], [core(0), core(1), CARRY]);
    assert_eq!(with_flags(&thumb("muls r0, r1, r0").op, false).as_deref(), Some("mul\tr%r00, r%a00, r%a10"));
    for text in ["mul r0, r1, r0", "cmp r0, #1", "add r0, r1, #4095"] {
        assert_eq!(with_flags(&thumb(text).op, true), None, "{text}");
    }
}

#[test]
fn a_block_decides_what_a_suffix_means() {
    assert_eq!(thumb("vmovlt.s16 q0, q1").op.predication, None);
    let moved = within("vmovlt.f32 s0, s1", Within::IfThen);
    assert_eq!(moved.reads[..], [vector(1, 1), FLAGS, vector(1, 0)]);
    assert_eq!((moved.op.operands[2].tied_to, &moved.op.meanings[..]), (Some(0), &[Meaning::Unknown][..]));
    let load = within("vldrwt.u32 q0, [r0], #16", Within::VectorIf);
    assert_eq!((load.op.predication, &load.reads[..]), (Some(Predication::Lanes), &[P0, core(0)][..]));
    assert_eq!(load.op.meanings[1], Meaning::Linear(Linear::offset(32, 1, 16)));
    assert_eq!(within("poplt {r4, pc}", Within::IfThen).reads[..], [FLAGS, SP]);
    assert_eq!(thumb("le lr, .L2").reads[..], [LR]);
    assert!(decode("vadde.i32 q0, q1, q2", true, Within::VectorIf).is_none());
}

#[test]
fn an_it_shows_thumb_only_where_nothing_else_gives_the_instruction_set() {
    for (cpu, directive, is_thumb) in [
        (None, (".syntax", "unified"), true),
        (None, (".arch", "armv7-a"), false),
        (Some("cortex-a7"), (".syntax", "unified"), false),
        (Some("cortex-a7"), (".thumb", ""), true),
        (Some("cortex-a7"), (".arch", "armv7e-m"), true),
    ] {
        let mut assembler = Aarch32Assembler::new(cpu);
        assembler.follow_directive(directive.0, directive.1);
        assembler.advance(Some(&thumb("it eq")));
        assert_eq!(ReadingState::from(assembler.mode()).features.thumb, is_thumb, "{cpu:?} {directive:?}");
    }
}

#[test]
fn classes_lanes_and_fields() {
    for (text, class, lanes, mixes) in [
        ("smlad r0, r1, r2, r3", "int.mul.half.accumulate", 0, 0),
        ("ldrsh r0, [r1, r2]", "load.int.narrow.indexed", 0, 0),
        ("pop {r4, r5, pc}", "load.multiple3.updating", 0, 0),
        ("vpush {d8-d9}", "store.fp.multiple4.updating", 0, 128),
        ("vcvt.f64.s32 d0, s0", "fp.convert.d", 0, 128),
        ("vldrh.s32 q0, [r0], #8", "load.q.updating", 4, 32),
        ("vldrw.u32 q0, [r0, q1, uxtw #2]", "load.q.gather.w", 4, 32),
        ("vmullb.s16 q0, q1, q2", "vec.q.mul", 4, 32),
        ("vcmul.f32 q0, q1, q2, #90", "vec.q.fp.complex", 4, 64),
        ("vmlava.s16 r0, q1, q2", "vec.q.mla.reduce", 8, 16),
        ("vmla.f32 d0, d1, d2[1]", "vec.d.fp.mla", 2, 128),
        ("vmlal.s32 q0, d2, d3", "vec.q.mla.long.w", 2, 128),
        ("vld1.8 {d0, d1}, [r0:64]!", "load.list2.d.updating", 0, 128),
        ("vld1.8 {d0, d1}, [r0:128]!", "load.list2.d.aligned.updating", 0, 128),
        ("veor q0, q1, q2", "vec.q.logic", 0, 8),
    ] {
        let instruction = thumb(text);
        assert_eq!((&*instruction.op.class, instruction.op.lanes, instruction.mixes), (class, lanes, mixes), "{text}");
    }
}

#[test]
fn addresses_come_last() {
    for sample in Profile::ALL.into_iter().flat_map(samples::of) {
        let op = &sample.instruction.op;
        let text = &sample.text;
        let mut addresses = op.operands.iter().skip_while(|operand| operand.role != Role::Address).peekable();
        if op.access.as_ref().is_some_and(|access| access.write_back) {
            assert_eq!(addresses.peek().unwrap().tied_to, Some(op.meanings.len() as u8 - 1), "{text}");
        }
        assert!(addresses.all(|operand| operand.role == Role::Address), "{text}");
    }
}

#[test]
fn what_is_not_described_is_unknown() {
    let unknown = "ldr r0, [r0], #4; str r0, [r0, #4]!; ldrd r0, r0, [r1]; umull r0, r0, r1, r2; ldm r0!, {r0, r1}; \
                   strex r0, r0, [r1]; vldrw.u32 q0, [r0, q0]; vldrh.s32 q0, [r8]; vaddv.u8 r1, q0; muls r0, r1, r2; \
                   add r0, r1, count; add r0, r1, #5 % 2; ldr r0, [r1, #field]; msr control, r0; svc #0; bkpt #1; \
                   ldm r0, {r1}^; vzip.8 d0, d0; vld1.8 {d1, d0}, [r0]; vadd.f32 s0, s1, d2";
    for text in unknown.split("; ") {
        assert!(decode(text, true, Within::Nothing).is_none(), "{text}");
    }
}

#[test]
fn damaged_text_is_unknown_or_can_be_spelled() {
    let random = &mut Random(9);
    let mut known = 0;
    let pieces =
        ["", "pc", "sp", ",", "[", "]", "{", "}", "!", "#", "-", ".", "é", "255", "q", ":", "^", "99999999999", " "];
    for sample in Profile::ALL.into_iter().flat_map(samples::of).flat_map(|sample| [sample; 6]) {
        let mut text = sample.text.clone();
        let start = random.below(text.len());
        text.replace_range(start..(start + random.below(4)).min(text.len()), pieces[random.below(pieces.len())]);
        if let Some(instruction) = decode(&text, random.one_in(2), sample.within) {
            assert!(!fill(&instruction.op.spelling, &instruction.reads, &instruction.writes).contains('%'), "{text}");
            known += 1;
        }
    }
    assert!(known > 1000);
}
