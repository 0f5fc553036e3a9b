//! One test for each mistake that loop optimizers are known to make.
//!
//! The loops are written in assembly, with the calling convention of `c/subject.h`: `out`, `a`, `b`, `n`, `k` and
//! the notes arrive in `x0` to `x5`.

mod checks;
mod debug_information;
mod devices;
mod errata;
mod expansion;
mod fixed_points;
mod fused_pairs;
mod hand_written_data;
mod hidden_flow;
mod listing;
mod memory;
mod reach;
mod registers;
mod saving;
mod spellings;
mod trip_counts;

use crate::harness::{
    AARCH64, Baseline, Calls, Element, Optimized, PASS_CHOICES, Subject, Target, file, function, instructions,
};

/// One word from `a` to `out`, through a chain that is slow enough to be worth overlapping.
pub const WORK: &str = "ldr w6, [x1], 4; mul w6, w6, w4; eor w6, w6, w6, lsr 7; mul w6, w6, w4; str w6, [x0], 4";
/// The same in floating point. It reads `s1`.
pub const FLOAT_WORK: &str = "ldr s0, [x1], 4; fmul s0, s0, s0; fadd s0, s0, s1; fmul s0, s0, s0; str s0, [x0], 4";

/// Something that the reader does not follow.
pub const UNEXPANDED: &str = ".altmacro\n.noaltmacro\n";

/// Runs `body` `n` times, and falls through.
pub fn counted(body: &str) -> String {
    format!("cbz x3, .L_done; .L_loop:; {body}; subs x3, x3, 1; b.ne .L_loop; .L_done:")
}

fn returning(body: &str) -> String {
    format!("{}; ret", counted(body))
}

/// A file under construction.
pub struct Trap {
    target: Target,
    functions: Vec<String>,
    subjects: Vec<Subject>,
}

impl Default for Trap {
    fn default() -> Self {
        Self::on(AARCH64)
    }
}

impl Trap {
    pub fn on(target: Target) -> Self {
        Self { target, functions: Vec::new(), subjects: Vec::new() }
    }

    pub fn with(mut self, name: &str, element: Element, lengths: [&str; 3], body: &str) -> Self {
        self.subjects.push(Subject::new(name, element, lengths));
        self.with_callee(name, body)
    }

    /// Adds a subject whose three buffers hold `n` words.
    pub fn with_words(self, name: &str, body: &str) -> Self {
        self.with(name, Element::Word, ["n"; 3], body)
    }

    pub fn with_floats(self, name: &str, body: &str) -> Self {
        self.with(name, Element::Float, ["n"; 3], body)
    }

    /// Adds a function that the runner does not call.
    pub fn with_callee(mut self, name: &str, body: &str) -> Self {
        self.functions.push(function(name, body));
        self
    }

    /// Keeps macros and conditionals from being expanded, so that their lines are unknown.
    pub fn unexpanded(mut self) -> Self {
        self.functions.insert(0, UNEXPANDED.into());
        self
    }

    pub fn text(&self) -> String {
        file(self.target, &self.functions)
    }

    pub fn baseline(&self, calls: Calls) -> Baseline {
        Baseline::record(&self.text(), self.target.gcc(), &Subject::table(self.target, &self.subjects), calls)
    }

    /// What the subjects do in an edited copy of the text.
    pub fn baseline_of(&self, text: &str) -> Baseline {
        Baseline::record(text, self.target.gcc(), &Subject::table(self.target, &self.subjects), Calls::default())
    }

    /// Optimizes for the target's CPU unless `arguments` name one, with room to grow.
    #[track_caller]
    pub fn optimize(&self, arguments: &str) -> Optimized {
        self.target.optimize(&self.text(), &format!("{arguments} --max-growth 100"))
    }

    /// Checks that the behaviour stays in one run.
    #[track_caller]
    pub fn check_with(&self, arguments: &str) -> Optimized {
        let optimized = self.optimize(arguments);
        self.baseline(Calls::default()).assert_matches(&optimized);
        optimized
    }

    /// Checks that the behaviour stays under each choice of passes. The result with every pass comes first.
    #[track_caller]
    pub fn check_each_pass(&self, arguments: &str) -> [Optimized; 4] {
        let text = self.text();
        let baseline = self.baseline(Calls::default());
        let results = PASS_CHOICES.map(|passes| self.optimize(&format!("{arguments} {passes}")));
        for optimized in results.iter().filter(|optimized| optimized.text != text) {
            baseline.assert_matches(optimized);
        }
        results
    }

    /// The same, returning only the result with every pass.
    #[track_caller]
    pub fn check(&self) -> Optimized {
        let [every_pass, ..] = self.check_each_pass("");
        every_pass
    }

    /// Also demands that the loop of each subject gets a fast path, without which the test would show nothing.
    #[track_caller]
    pub fn check_expanded(&self) -> Optimized {
        let optimized = self.check();
        for subject in &self.subjects {
            optimized.expansion(&subject.name);
        }
        optimized
    }
}

/// Asserts that the instructions with these mnemonics follow one another in this order, round after round.
#[track_caller]
pub fn assert_order(optimized: &Optimized, name: &str, round: &[&str]) {
    let found: Vec<String> = instructions(optimized.function(name))
        .iter()
        .filter(|instruction| !instruction.contains("[sp"))
        // An offset may turn `ldr` into `ldur`.
        .filter_map(|instruction| Some(instruction.split(' ').next()?.replace("ur", "r")))
        .filter(|mnemonic| round.contains(&mnemonic.as_str()))
        .collect();
    let in_order = !found.is_empty() && found.chunks(round.len()).all(|chunk| chunk == round);
    assert!(in_order, "{found:?} does not repeat {round:?}\n{}", optimized.describe(name));
}
