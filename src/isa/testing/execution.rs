//! Every form does under QEMU what its row says, and no more.
//!
//! Each trial runs an instruction from states that agree only on what it is said to read. What it is said to write
//! must then agree as well, and everything else must be as it was.

use std::collections::BTreeMap;

use super::renaming::{Assignment, renamed};
use super::{Footprint, Random, Sample, State, Subject, Vendor, assert_none};
use crate::ir::{AccessKind, Effect, Meaning, Type};
use crate::isa::interface::{Flow, Instruction, InstructionKind};
use crate::machine::Register;

/// Vectors that raise sticky flags: the least integer and a signalling NaN of each size. The first trials use them.
pub const ALARMING: [u64; 7] = [
    0x8080_8080_8080_8080,
    0x8000_8000_8000_8000,
    0x8000_0000_8000_0000,
    0x8000_0000_0000_0000,
    0x7d00_7d00_7d00_7d00,
    0x7fa0_0000_7fa0_0000,
    0x7ff4_0000_0000_0000,
];

/// Bounds the memory that the states of one run of QEMU take.
const TRIALS_AT_ONCE: usize = 20_000;

/// What the trials came across, so that a test can tell that they were not idle.
#[derive(Default)]
pub struct Coverage {
    pub trials: usize,
    pub formulas: usize,
    /// For each mnemonic that is said to set sticky flags, whether it did.
    pub raised: BTreeMap<&'static str, bool>,
}

/// How a further state of a trial differs from the first, and so what its outcome has to show.
#[derive(Clone, Copy)]
enum Variation {
    /// In all that is not read. The results agree.
    Unread,
    /// In running the instruction's spelling, not its text. The results agree.
    Respelled,
    /// In these bits of each vector argument. Only those bits of the results differ.
    Field(u128),
    /// In the first or last byte that is loaded. The results differ.
    LoadedByte,
}

struct Trial<'s> {
    sample: &'s Sample,
    footprint: Footprint,
    /// The first state, and one for each variation.
    states: Vec<State>,
    variations: Vec<Variation>,
}

fn access_kind(instruction: &Instruction) -> Option<AccessKind> {
    instruction.op.access.as_ref().map(|access| access.kind)
}

fn is_whole_vector(subject: &dyn Subject, register: Register) -> bool {
    subject.isa().type_of(register) == Type::Vector(128)
}

/// Moves the first argument to where a comparison finds its sides equal, which chance would rarely do.
fn equalize(instruction: &Instruction, state: &mut State) {
    let reads = &instruction.reads;
    let gap = match instruction.op.meanings.last() {
        Some(Meaning::Flags(lhs, rhs)) => state.linear(lhs, reads).wrapping_sub(state.linear(rhs, reads)),
        Some(Meaning::ZeroFlag(value)) => state.linear(value, reads),
        _ => return,
    };
    // A driver may need its stack.
    if let Some(&first) = reads.first().filter(|&&first| first != state.layout.isa.stack) {
        state.set(first, state.integer(first).wrapping_sub(gap));
    }
}

impl<'s> Trial<'s> {
    /// The sample's text is in the snippet with this index, and its spelling in the next. `number` counts its trials.
    fn new(
        subject: &dyn Subject,
        sample: &'s Sample,
        snippet: usize,
        number: usize,
        random: &mut Random,
    ) -> Option<Self> {
        let instruction = &sample.instruction;
        let mut first = subject.random_state(snippet, random);
        let has_access = instruction.op.access.is_some();
        if !has_access && let Some(&half) = number.checked_sub(1).and_then(|at| ALARMING.get(at)) {
            let whole = u128::from(half) << 64 | u128::from(half);
            for &register in instruction.reads.iter().filter(|&&read| subject.isa().vectors.touches(read)) {
                first.set(register, whole);
            }
        }
        if number % 3 == 2 {
            equalize(instruction, &mut first);
        }
        let footprint = subject.point_at_window(sample, &mut first, random)?;

        let mut trial = Trial { sample, footprint, states: vec![first], variations: Vec::new() };
        trial.vary_unread(subject, random);
        if number == 0 {
            trial.add(Variation::Respelled, trial.states[0].on(snippet + 1));
        }
        if (1..128).contains(&instruction.mixes) && !has_access {
            trial.vary_field(subject, random);
        }
        if trial.footprint.is_exact && access_kind(instruction) == Some(AccessKind::Load) {
            let bytes = &trial.footprint.bytes;
            let mut state = trial.states[0].clone();
            state.memory[if random.one_in(2) { bytes.start } else { bytes.end - 1 }] ^= 1;
            trial.add(Variation::LoadedByte, state);
        }
        Some(trial)
    }

    fn add(&mut self, variation: Variation, state: State) {
        self.variations.push(variation);
        self.states.push(state);
    }

    fn vary_unread(&mut self, subject: &dyn Subject, random: &mut Random) {
        let instruction = &self.sample.instruction;
        let first = &self.states[0];
        let mut state = subject.random_state(first.snippet, random);
        for &register in &instruction.reads {
            state.set(register, first.get(register));
        }
        if instruction.op.effect != Effect::Barrier {
            state.sticky = state.layout.sticky;
        }
        let overwrites = self.footprint.is_exact
            && access_kind(instruction) == Some(AccessKind::Store)
            && instruction.kind != InstructionKind::Synchronizing;
        if !overwrites {
            let bytes = self.footprint.bytes.clone();
            state.memory[bytes.clone()].copy_from_slice(&first.memory[bytes]);
        }
        self.add(Variation::Unread, state);
    }

    fn vary_field(&mut self, subject: &dyn Subject, random: &mut Random) {
        let instruction = &self.sample.instruction;
        let bits = usize::from(instruction.mixes);
        let field = u128::MAX >> (128 - bits) << (bits * random.below(128 / bits));
        let mut state = self.states[0].clone();
        for &register in instruction.reads.iter().filter(|&&read| is_whole_vector(subject, read)) {
            let noise = u128::from(random.bits()) << 64 | u128::from(random.bits());
            state.set(register, state.get(register) ^ field & noise);
        }
        self.add(Variation::Field(field), state);
    }

    fn check(&self, subject: &dyn Subject, outcomes: &[State]) -> Result<(), String> {
        for (before, after) in self.states.iter().zip(outcomes) {
            self.check_unchanged(subject, before, after)?;
            self.check_meanings(subject, before, after)?;
        }
        for (&variation, after) in self.variations.iter().zip(&outcomes[1..]) {
            self.check_variation(subject, variation, &outcomes[0], after)?;
        }
        Ok(())
    }

    fn check_unchanged(&self, subject: &dyn Subject, before: &State, after: &State) -> Result<(), String> {
        let instruction = &self.sample.instruction;
        let kept = before.layout.units
            - instruction.written_units()
            - subject.set_by_snippet(self.sample).into_iter().collect();
        if let Some(unit) = kept.iter().find(|&unit| before.get(unit) != after.get(unit)) {
            return Err(format!("changes {unit:?}"));
        }

        let stores = access_kind(instruction) == Some(AccessKind::Store);
        let stored = if stores { self.footprint.bytes.clone() } else { 0..0 };
        for bytes in [0..stored.start, stored.end..before.memory.len()] {
            if before.memory[bytes.clone()] != after.memory[bytes] {
                return Err("changes other memory".into());
            }
        }

        let keeps_mode = before.float_mode == after.float_mode;
        match instruction.op.effect {
            Effect::None if !keeps_mode || before.sticky != after.sticky => Err("is sticky".into()),
            Effect::Sticky if !keeps_mode || before.sticky & !after.sticky != 0 => Err("is a barrier".into()),
            _ => Ok(()),
        }
    }

    fn check_meanings(&self, subject: &dyn Subject, before: &State, after: &State) -> Result<(), String> {
        let instruction @ Instruction { op, reads, writes, flow, .. } = &self.sample.instruction;
        for (meaning, &result) in op.meanings.iter().zip(writes) {
            if !before.bears_out(meaning, reads, result, after) {
                return Err(format!("does not mean {meaning:?}"));
            }
        }
        for (formula, &result) in subject.isa().formulas(&instruction.op).iter().zip(writes) {
            if after.get(result) != before.formula(formula, reads).into() {
                return Err(format!("does not compute {formula:?}"));
            }
        }
        if let Some(bits) = subject.isa().scalar_bits(op).filter(|&bits| after.get(writes[0]) >> bits != 0) {
            return Err(format!("leaves something above bit {bits}"));
        }
        let branches = match flow {
            Flow::Branch(test, _) => before.passes(*test, reads[0]),
            _ => *flow != Flow::Next,
        };
        if after.branched != branches {
            return Err(format!("does not follow {flow:?}"));
        }
        Ok(())
    }

    fn check_variation(
        &self,
        subject: &dyn Subject,
        variation: Variation,
        first: &State,
        other: &State,
    ) -> Result<(), String> {
        let instruction = &self.sample.instruction;
        let mut differences = instruction.writes.iter().map(|&result| (result, first.get(result) ^ other.get(result)));
        let same_results = differences.clone().all(|(_, difference)| difference == 0);
        let bytes = self.footprint.bytes.clone();
        let agree = same_results && first.memory[bytes.clone()] == other.memory[bytes];
        let fault = match variation {
            Variation::Unread if !agree => "reads more, or writes less",
            // A call's result is its own address.
            Variation::Respelled if !agree && !instruction.is_call() => "is misspelled",
            Variation::LoadedByte if same_results => "loads fewer bytes",
            Variation::Field(field)
                if differences
                    .any(|(result, difference)| is_whole_vector(subject, result) && difference & !field != 0) =>
            {
                "mixes more"
            }
            _ => return Ok(()),
        };
        Err(fault.into())
    }
}

/// Runs so many trials of each sample that can run, as this vendor's assembler encodes it.
pub fn check(subject: &dyn Subject, vendor: Vendor, samples: &[Sample], trials_each: usize) -> Coverage {
    let random = &mut Random(3);
    let samples: Vec<_> = samples.iter().filter(|sample| subject.can_run(sample)).collect();
    let mut coverage = Coverage::default();
    let mut faults = Vec::new();
    for batch in samples.chunks(TRIALS_AT_ONCE / trials_each) {
        let mut snippets = Vec::new();
        let mut trials = Vec::new();
        for sample in batch {
            trials.extend(
                (0..trials_each).filter_map(|number| Trial::new(subject, sample, snippets.len(), number, random)),
            );
            snippets.push(subject.snippet(sample, &sample.text));
            snippets.push(subject.snippet(sample, &subject.respelled(&sample.instruction)));
        }

        let states: Vec<State> = trials.iter().flat_map(|trial| trial.states.clone()).collect();
        let all_outcomes = subject.run(vendor, &snippets, &states);
        let mut rest = &all_outcomes[..];
        for trial in &trials {
            let Sample { text, mnemonic, instruction, .. } = trial.sample;
            let outcomes = rest.split_off(..trial.states.len()).unwrap();
            if let Err(fault) = trial.check(subject, outcomes) {
                faults.push(format!("{subject:?}, {vendor:?}: `{text}` {fault}"));
            }
            coverage.trials += 1;
            coverage.formulas += subject.isa().formulas(&instruction.op).len();
            if instruction.op.effect == Effect::Sticky {
                *coverage.raised.entry(mnemonic).or_default() |= outcomes[0].sticky != 0;
            }
        }
    }
    faults.dedup();
    assert_none(&faults);
    coverage
}

/// The samples that can run, with other registers.
pub fn renamed_samples(subject: &dyn Subject) -> Vec<Sample> {
    let random = &mut Random(4);
    let rename = |sample: &Sample| {
        let Assignment { reads, writes } = renamed(subject, &sample.instruction, random);
        let text = subject.isa().spell(&sample.instruction.op, &reads, &writes);
        let instruction = subject.decode(&text, sample.within).unwrap_or_else(|| panic!("`{text}` is unknown"));
        Sample { text, instruction, ..sample.clone() }
    };
    subject.samples().iter().filter(|sample| subject.can_run(sample)).map(rename).collect()
}
