//! Runs every subject of a file through the runner in `c/`, and compares two such runs.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::optimizer::Optimized;
use super::toolchain::{Scratch, Toolchain, try_stdout_of};

/// Which calls are made. The default is all of them.
#[derive(Clone, Copy, Default)]
pub struct Calls {
    pub least_count: u32,
    pub disjoint_only: bool,
    /// The sticky flags are not compared. LLVM IR does not define them.
    pub ignores_status: bool,
}

/// One call and its outcome: `struct record` in `c/runner.c`.
#[derive(Clone, Copy, PartialEq)]
struct Record {
    count: u64,
    placement: u64,
    distance: i64,
    signal: u64,
    memory: u64,
    result: u64,
    status: u64,
    clobbered: u64,
}

const RECORD_BYTES: usize = 64;
const PLACEMENTS: [&str; 4] = ["ending at a guard page", "starting at a guard page", "out = a + ", "out = b + "];

impl Record {
    fn parse(bytes: &[u8]) -> Self {
        let word = |index: usize| u64::from_le_bytes(bytes[8 * index..][..8].try_into().unwrap());
        let [count, placement, distance, signal, memory, result, status, clobbered] = std::array::from_fn(word);
        Self { count, placement, distance: distance.cast_signed(), signal, memory, result, status, clobbered }
    }

    fn call(&self) -> String {
        let distance = if self.placement < 2 { String::new() } else { format!("{} bytes", self.distance) };
        format!("n = {}, {}{distance}", self.count, PLACEMENTS[self.placement as usize])
    }

    /// What is wrong with this outcome, whatever another version did.
    fn misbehaviour(&self) -> Option<String> {
        match (self.signal, self.clobbered) {
            (0, 0) => None,
            (0, mask) => Some(format!("a callee-saved register or the caller's frame changed (mask {mask:#x})")),
            (signal, _) => {
                Some(format!("signal {signal} (7 is an unaligned access, 11 a stray one, 26 an endless loop)"))
            }
        }
    }

    fn difference_from(&self, expected: &Self) -> Option<String> {
        let (result, status) = (expected.result, expected.status);
        self.misbehaviour()
            .or_else(|| (self.memory != expected.memory).then(|| "other memory contents".to_owned()))
            .or_else(|| (self.result != result).then(|| format!("returns {:#x}, not {result:#x}", self.result)))
            .or_else(|| {
                (self.status != status)
                    .then(|| format!("the status (FPCR:FPSR or Q:FPSCR) is {:#x}, not {status:#x}", self.status))
            })
    }
}

/// What the functions of a file do before they are optimized.
pub struct Baseline {
    scratch: Scratch,
    assembler: Toolchain,
    /// The other assembler, if it takes the input too.
    second_assembler: Option<Toolchain>,
    calls: Calls,
    runner: PathBuf,
    table: PathBuf,
    records: BTreeMap<String, Vec<Record>>,
}

impl Baseline {
    /// `table` is the assembly that `Subject` makes.
    #[track_caller]
    pub fn record(assembly: &str, assembler: Toolchain, table: &str, calls: Calls) -> Self {
        let scratch = Scratch::new();
        let runner = scratch.write("runner.o", assembler.target.platform.runner());
        let table = assembler.target.gcc().assemble(table, &scratch, "table").unwrap();
        let second_assembler =
            Some(assembler.other()).filter(|other| other.assemble(assembly, &scratch, "second").is_ok());
        let mut baseline =
            Self { scratch, assembler, second_assembler, calls, runner, table, records: BTreeMap::new() };
        baseline.records =
            baseline.run(assembly).unwrap_or_else(|failure| panic!("the test's own input fails: {failure}"));
        assert!(!baseline.records.is_empty(), "no function was called");
        for (name, records) in &baseline.records {
            if let Some((record, fault)) = records.iter().find_map(|record| Some((record, record.misbehaviour()?))) {
                let text = super::function_text(assembly, name);
                panic!("the test's own input fails: {fault} at {}\n{text}", record.call());
            }
        }
        baseline
    }

    fn run(&self, assembly: &str) -> Result<BTreeMap<String, Vec<Record>>, String> {
        let object = self.assembler.assemble(assembly, &self.scratch, "subjects")?;
        let (platform, program) = (self.assembler.target.platform, self.scratch.path("program"));
        platform.link(&[self.runner.clone(), self.table.clone(), object], &["-lm"], &program)?;
        let arguments = [self.calls.least_count, self.calls.disjoint_only.into()].map(|number| number.to_string());
        let output = try_stdout_of(&mut platform.qemu(&program, &arguments))?;

        // The runner prints a subject's name and its number of records, then the records.
        let mut records = BTreeMap::new();
        let mut rest = &output[..];
        while let Some(end) = rest.iter().position(|&byte| byte == 0) {
            let name = str::from_utf8(&rest[..end]).unwrap();
            let count = u16::from_le_bytes([rest[end + 1], rest[end + 2]]);
            let (bytes, later) = rest[end + 3..].split_at(usize::from(count) * RECORD_BYTES);
            let compared =
                |record: Record| Record { status: if self.calls.ignores_status { 0 } else { record.status }, ..record };
            records.insert(name.to_owned(), bytes.chunks(RECORD_BYTES).map(Record::parse).map(compared).collect());
            rest = later;
        }
        Ok(records)
    }

    /// For each function that behaves otherwise in `assembly`, the first call that shows it.
    pub fn differences(&self, assembly: &str) -> Result<BTreeMap<String, String>, String> {
        let found = self.run(assembly)?;
        self.second_assembler.map(|other| other.assemble(assembly, &self.scratch, "second")).transpose()?;
        let first_difference = |(name, expected): (&String, &Vec<Record>)| {
            let mut pairs = found[name].iter().zip(expected);
            let difference = pairs.find_map(|(found, expected)| Some((found.difference_from(expected)?, found.call())));
            difference.map(|(what, call)| (name.clone(), format!("{what} at {call}")))
        };
        Ok(self.records.iter().filter_map(first_difference).collect())
    }

    /// Panics unless the output assembles wherever the input does, and every function behaves as before.
    #[track_caller]
    pub fn assert_matches(&self, optimized: &Optimized) {
        let failure = match self.differences(&optimized.text) {
            Ok(differences) => {
                let Some((name, difference)) = differences.first_key_value() else { return };
                format!("{difference}\n{}\n--- all that differ\n{differences:#?}", optimized.describe(name))
            }
            Err(failure) => format!("with {}: {failure}", optimized.arguments),
        };
        let files = Scratch::new();
        files.write("before.s", &optimized.input);
        files.write("after.s", &optimized.text);
        panic!("{failure}\nbefore.s and after.s are kept in {}", files.keep().display());
    }
}
