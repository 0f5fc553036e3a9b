use super::*;
use crate::machine::Cpu;
use crate::profile::listing::{ListedLine, decode};

/// The cycle in which the core issues each of these A32 instructions.
fn issue(cpu: &str, program: &[&str]) -> Vec<Cycles> {
    let cpu = Cpu::named(cpu).unwrap();
    let timing = &cpu.timings()[0];
    let isa = crate::isa::ALL.into_iter().find(|isa| isa.name == "aarch32").unwrap();
    let listed = |text: &&str| ListedLine::parse(&format!("0x100:  00000000  {text}")).unwrap();
    let lines: Vec<ListedLine> = program.iter().map(listed).collect();
    let mut pipe = Pipe::new(timing);
    let mut cycles = Vec::new();
    for (line, instruction) in lines.iter().zip(decode(isa, &cpu, &lines)) {
        let priced = PricedInstruction::new(timing, line, Some(&instruction.unwrap()));
        pipe.issue(&priced, &mut Spent::default());
        cycles.push(pipe.last_issue - Cycle::START);
    }
    cycles
}

#[test]
fn the_core_runs_past_a_stalled_coprocessor_until_it_needs_a_result() {
    let program = ["vmul.i16 d0, d0, d1", "vmul.i16 d0, d0, d1", "add r1, r1, #1", "vmov r0, s0", "add r0, r0, #1"];
    assert_eq!(issue("cortex-a8", &program), [0, 0, 1, 1, 30]);
}

#[test]
fn a_full_queue_holds_the_core_to_the_pace_of_the_coprocessor() {
    let cycles = issue("cortex-a8", &["vmul.i16 d0, d0, d1"; 24]);
    assert_eq!([cycles[15], cycles[22], cycles[23]], [7, 30, 35]);
}

#[test]
fn a_pointer_does_not_wait_for_the_coprocessor() {
    let program = ["vmul.i16 d0, d0, d1", "vst1.8 {d0}, [r0:64]!", "add r0, r0, #1"];
    assert_eq!(issue("cortex-a8", &program), [0, 0, 1]);
}

#[test]
fn a_late_stage_gains_a_chain_one_cycle_and_no_more() {
    assert_eq!(issue("cortex-m85", &["eor r0, r0, r1"; 4]), [0, 0, 1, 2]);
}
