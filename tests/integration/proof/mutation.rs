//! The mistakes that an optimizer could make, as edits to the rewritten lines of a function.
//!
//! An edit keeps the number of lines, so that a line number names the same function in every mutant of a file.

use std::ops::Range;

use fastrand::Rng;

use super::statement::{Statement, label, register_class};
use crate::harness::seeds::pick;

/// Line numbers, each with its new text.
pub type Edits = Vec<(usize, String)>;

type Mutate = fn(&Rewritten, &mut Rng) -> Option<Edits>;

/// Each kind has a name, and gives `None` if its random choices lead nowhere.
pub const KINDS: [(&str, Mutate); 15] = [
    ("swapped lines", |code, random| code.swap_lines(random)),
    ("line across a label", |code, random| code.cross_label(random)),
    ("register", |code, random| code.change_register(random)),
    ("swapped operands", |code, random| code.swap_operands(random)),
    ("operation", |code, random| code.change_operation(random)),
    ("offset", |code, random| code.change_offset(random)),
    ("immediate", |code, random| code.change_number(random, |_, it| it.address().is_none())),
    ("condition", |code, random| code.change_condition(random)),
    ("guard's constant", |code, random| code.change_number(random, |line, _| code.feeds_guard(line))),
    ("dropped guard", |code, random| code.drop(random, |line, _| code.is_guard(line))),
    ("branch target", |code, random| code.change_target(random)),
    ("count", |code, random| code.change_count(random)),
    ("dropped instruction", |code, random| code.drop(random, |_, _| true)),
    ("dropped save or restore", |code, random| code.drop(random, |_, it| it.is_on_stack())),
    ("register never saved", |code, random| code.leave_unsaved(random)),
];

/// Conditions that are off by one, have the other signedness, or are the opposite.
const NEAR_CONDITIONS: &[&[&str]] = &[
    &["lo", "ls", "lt", "eq", "hs", "cc"],
    &["hi", "hs", "gt", "ne", "ls", "cs"],
    &["le", "lt", "ls", "ge", "mi", "pl"],
];

/// Operations that take the same operands.
const NEAR_OPERATIONS: &[&[&str]] = &[
    &["add", "adds", "sub", "subs", "orr"],
    &["lsr", "asr", "lsl"],
    &["cmp", "cmn"],
    &["mov", "movs", "mvn"],
    &["ldr", "ldrh", "ldrsh", "ldrb", "ldrsb", "ldrsw"],
    &["str", "strh", "strb"],
    &["uxtb", "uxth", "sxtb", "sxth"],
    &["madd", "msub"],
    &["mla", "mls"],
    &["fadd", "fsub"],
    &["fmadd", "fmsub", "fnmadd"],
    &["vadd", "vsub"],
    &["vmul", "vnmul", "vmla"],
    &["vmla", "vfma", "vmls"],
];

/// A function of the optimizer's output.
pub struct Rewritten<'a> {
    lines: Vec<&'a str>,
    /// The instructions from the first line that differs from the input to the last, each with its line.
    statements: Vec<(usize, Statement<'a>)>,
}

fn one_of<T: Clone>(random: &mut Rng, choices: &[T]) -> Option<T> {
    random.choice(choices).cloned()
}

/// Another member of a family that has `word`.
fn relative(random: &mut Rng, families: &[&[&'static str]], word: &str) -> Option<&'static str> {
    let near = families.iter().filter(|family| family.contains(&word)).flat_map(|family| family.iter().copied());
    one_of(random, &near.filter(|&other| other != word).collect::<Vec<_>>())
}

/// A number that is a little off.
fn nearby(random: &mut Rng, value: i64) -> i64 {
    // Offsets have to keep their alignment to assemble.
    let unit = if value == 0 { 4 } else { 1 << value.trailing_zeros().min(4) };
    pick(random, &[1, -1, unit, -unit, value / 2 - value, value].map(|step| value.wrapping_add(step)))
}

impl<'a> Rewritten<'a> {
    pub fn new(before: &str, after: &'a str) -> Self {
        let lines: Vec<&str> = after.lines().collect();
        let start = before.lines().zip(&lines).take_while(|(old, new)| old == *new).count();
        let kept = before.lines().rev().zip(lines.iter().rev()).take_while(|(old, new)| old == *new).count();
        let statements =
            (start..lines.len() - kept).filter_map(|at| Some((at, Statement::parse(lines[at])?))).collect();
        Self { lines, statements }
    }

    /// The function's text with these edits, unless they change no instruction.
    pub fn apply(&self, edits: &Edits) -> Option<String> {
        let words = |line| Statement::parse(line).map(|it| (it.mnemonic, it.operands));
        let mut lines = self.lines.clone();
        for (at, text) in edits {
            lines[*at] = text;
        }
        let changes_instruction = edits.iter().any(|&(at, _)| words(lines[at]) != words(self.lines[at]));
        changes_instruction.then(|| lines.join("\n") + "\n")
    }

    pub fn describe(&self, edits: &Edits) -> String {
        let edit =
            |(at, text): &(usize, String)| format!("line {at}: `{}` to `{}`", self.lines[*at].trim(), text.trim());
        edits.iter().map(edit).collect::<Vec<_>>().join("; ").replace('\t', " ")
    }

    /// A random one of the rewritten instructions that suit, with its line.
    fn any(&self, random: &mut Rng, suits: impl Fn(usize, Statement) -> bool) -> Option<(usize, Statement<'a>)> {
        one_of(random, &self.statements.iter().copied().filter(|&(line, it)| suits(line, it)).collect::<Vec<_>>())
    }

    fn statement(&self, line: usize) -> Option<Statement<'a>> {
        Statement::parse(self.lines.get(line)?)
    }

    fn target_line(&self, line: usize) -> Option<usize> {
        let target = self.statement(line)?.target()?;
        self.lines.iter().position(|line| label(line) == Some(target))
    }

    /// A test that skips code: of the count, of an overlap, or of the remainder.
    fn is_guard(&self, line: usize) -> bool {
        self.statement(line).is_some_and(Statement::is_conditional_branch) && self.target_line(line) > Some(line)
    }

    fn feeds_guard(&self, line: usize) -> bool {
        (line..line + 3).any(|later| self.is_guard(later))
    }

    fn exchange(&self, first: usize, second: usize) -> Edits {
        vec![(first, self.lines[second].to_owned()), (second, self.lines[first].to_owned())]
    }

    fn swap_lines(&self, random: &mut Rng) -> Option<Edits> {
        let index = random.choice(0..self.statements.len())?;
        let (second, _) = self.statements.get(index + pick(random, &[1, 1, 2, 3, 5]))?;
        Some(self.exchange(self.statements[index].0, *second))
    }

    /// Moves an instruction into a loop or out of it, or to the other side of where two paths meet.
    fn cross_label(&self, random: &mut Rng) -> Option<Edits> {
        let beside = |line: usize| [line - 1, line + 1].into_iter().find(|&it| self.is_local_label(it));
        let (line, _) = self.any(random, |line, _| beside(line).is_some())?;
        Some(self.exchange(line, beside(line)?))
    }

    fn is_local_label(&self, line: usize) -> bool {
        self.lines.get(line).and_then(|line| label(line)).is_some_and(|name| name.starts_with(".L"))
    }

    /// A register that the rewritten code names, and that can stand for `name`.
    fn other_register(&self, random: &mut Rng, name: &str) -> Option<&'a str> {
        let all = self.statements.iter().flat_map(|(_, it)| it.registers()).map(|(_, other)| other);
        let others: Vec<&str> = all.filter(|&it| it != name && register_class(it) == register_class(name)).collect();
        one_of(random, &others)
    }

    fn change_register(&self, random: &mut Rng) -> Option<Edits> {
        let (line, statement) = self.any(random, |_, _| true)?;
        let (part, name) = one_of(random, &statement.registers())?;
        Some(vec![(line, statement.replacing(part, self.other_register(random, name)?))])
    }

    /// Even a sum tells its operands apart: by which NaN it returns.
    fn swap_operands(&self, random: &mut Rng) -> Option<Edits> {
        let (line, statement) = self.any(random, |_, _| true)?;
        let [(left_part, left), (right_part, right)] = statement.registers().last_chunk()?.clone();
        let between = &statement.operands[left_part.end..right_part.start];
        let swapped = statement.replacing(left_part.start..right_part.end, &[right, between, left].concat());
        (register_class(left) == register_class(right)).then(|| vec![(line, swapped)])
    }

    fn change_operation(&self, random: &mut Rng) -> Option<Edits> {
        let (line, statement) = self.any(random, |_, _| true)?;
        let other = relative(random, NEAR_OPERATIONS, statement.stem())?;
        Some(vec![(line, statement.with_mnemonic(&statement.mnemonic.replacen(statement.stem(), other, 1)))])
    }

    fn change_offset(&self, random: &mut Rng) -> Option<Edits> {
        let (line, statement) = self.any(random, |_, it| it.address().is_some())?;
        let address = statement.address()?;
        let text = match statement.numbers().pop().filter(|(part, _)| part.start > address) {
            Some((part, value)) => statement.replacing(part, &nearby(random, value).to_string()),
            None => {
                let end = address + statement.operands[address..].find(']')?;
                statement.replacing(end..end, &format!(", #{}", pick(random, &[4, -4, 8, 16, -16])))
            }
        };
        Some(vec![(line, text)])
    }

    fn change_number(&self, random: &mut Rng, suits: impl Fn(usize, Statement) -> bool) -> Option<Edits> {
        let (line, statement) = self.any(random, |line, it| suits(line, it) && !it.numbers().is_empty())?;
        let (part, value) = one_of(random, &statement.numbers())?;
        Some(vec![(line, statement.replacing(part, &nearby(random, value).to_string()))])
    }

    fn change_condition(&self, random: &mut Rng) -> Option<Edits> {
        let (line, statement) = self.any(random, |_, it| it.is_conditional_branch())?;
        let mnemonic = match statement.branch_condition() {
            Some(condition) => statement.mnemonic.replacen(condition, relative(random, NEAR_CONDITIONS, condition)?, 1),
            None => relative(random, &[&["cbz", "cbnz"], &["tbz", "tbnz"]], statement.mnemonic)?.to_owned(),
        };
        Some(vec![(line, statement.with_mnemonic(&mnemonic))])
    }

    fn change_target(&self, random: &mut Rng) -> Option<Edits> {
        let (line, statement) = self.any(random, |_, it| it.target().is_some())?;
        let first = self.statements.first()?.0;
        let last = self.statements.last()?.0;
        let labels: Vec<usize> = (first - 1..=last + 1).filter(|&line| self.is_local_label(line)).collect();
        let other = label(self.lines[one_of(random, &labels)?])?;
        Some(vec![(line, statement.with_operands(&statement.operands.replace(statement.target()?, other)))])
    }

    /// Changes a constant that goes into the register that a loop's last branch tests.
    fn change_count(&self, random: &mut Rng) -> Option<Edits> {
        let (latch, branch) = self.any(random, |line, _| self.target_line(line).is_some_and(|head| head < line))?;
        let sets_flags = |it: &Statement| ["cmp", "cmn", "subs", "adds"].contains(&it.stem());
        let earlier = || (0..latch).rev().filter_map(|line| self.statement(line));
        let counter = branch.first_register().or_else(|| earlier().find(sets_flags)?.first_register())?;

        // A hardware loop's count comes from the operand of the instruction that starts it.
        let mut count = counter;
        if counter == "lr"
            && let Some(start) = earlier().find(|it| ["dls", "wls", "dlstp", "wlstp"].contains(&it.stem()))
            && let Some((_, name)) = start.registers().pop()
        {
            count = name;
        }
        self.change_number(random, |line, it| {
            line < latch && it.address().is_none() && [Some(counter), Some(count)].contains(&it.first_register())
        })
    }

    fn drop(&self, random: &mut Rng, suits: impl Fn(usize, Statement) -> bool) -> Option<Edits> {
        Some(vec![(self.any(random, suits)?.0, String::new())])
    }

    /// Takes a register out of its saves and restores alike, so that the stack stays balanced.
    fn leave_unsaved(&self, random: &mut Rng) -> Option<Edits> {
        let (_, save) = self.any(random, |_, it| it.is_on_stack())?;
        let (_, name) = one_of(random, &save.registers())?;
        let substitute = if name.starts_with('x') { "xzr" } else { self.other_register(random, name)? };
        let without = |statement: Statement, part: Range<usize>| {
            let Some(list) = statement.operands.strip_prefix('{').and_then(|it| it.strip_suffix('}')) else {
                return statement.replacing(part, substitute);
            };
            let others: Vec<&str> = list.split(',').map(str::trim).filter(|&other| other != name).collect();
            if others.is_empty() {
                String::new()
            } else {
                statement.with_operands(&format!("{{{}}}", others.join(", ")))
            }
        };

        let mut edits = Edits::new();
        for &(line, statement) in &self.statements {
            if statement.is_on_stack()
                && let Some((part, _)) = statement.registers().into_iter().find(|&(_, other)| other == name)
            {
                edits.push((line, without(statement, part)));
            }
        }
        Some(edits)
    }
}
