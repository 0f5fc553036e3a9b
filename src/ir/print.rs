//! The text form of a function.
//!
//! ```text
//! block0(v0: i64 is stack + 16, v1: i32):
//!     jump block1(v0)
//! block1(v2: i64):
//!     v3: v32, v4: i64 = "ldr"(v2 address tied 1) -> unknown, i64[$0 + 4] load 4 i64[$0] write_back @7
//!     v5: flags = "cmp"(v4, v1) -> flags i64[$0] i64[4*$1:s32]
//!     branch v5 ne, block1(v4), block2
//! block2:
//!     return v3
//! ```
//!
//! `$0` is the first argument, and `$1:s32` the low 32 bits of the second, sign-extended. Whatever has its default
//! value is left out. A function that is not valid prints too, since that is when the text is wanted most.

use std::fmt::{self, Debug, Display, Formatter};

use cranelift_entity::SecondaryMap;

use super::{
    Access, Edge, Effect, Fact, FlagTest, Function, Inst, Linear, Marks, Meaning, Operand, Operation, Role, Root,
    StructuredConstruct, Terminator, Test, Type, Value,
};
use serde::Deserialize;

/// The word for a variant with no fields.
pub(super) fn word(variant: impl Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

fn listed<T: Display>(items: impl IntoIterator<Item = T>, between: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(between)
}

fn flag(set: bool, text: &str) -> &str {
    if set { text } else { "" }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        out.write_str(flag(self.private_stack, "private_stack\n"))?;
        out.write_str(flag(self.has_fetches, "has_fetches\n"))?;
        for (name, object) in &self.objects {
            let constant = flag(object.constant, " constant");
            let distinct = flag(object.distinct, " distinct");
            writeln!(out, "object {}{constant}{distinct}", quoted(name))?;
        }
        for (at, volatility) in &self.volatility {
            writeln!(out, "volatility {} {}", at.as_u32(), word(volatility))?;
        }
        for (value, bits) in &self.points_to {
            writeln!(out, "points_to {value} {bits}")?;
        }
        for (value, (factor, scale)) in &self.multiples {
            writeln!(out, "multiple {value} {factor} {scale}")?;
        }

        let mut defined = SecondaryMap::<Value, bool>::new();
        for value in self.blocks.values().flat_map(|data| data.definitions()) {
            defined[value] = true;
        }
        for value in self.values.keys().filter(|&value| !defined[value]) {
            writeln!(out, "undefined {}", self.declared(&[value]))?;
        }

        for (block, data) in &self.blocks {
            match &data.params[..] {
                [] => writeln!(out, "{block}:")?,
                params => writeln!(out, "{block}({}):", self.declared(params))?,
            }
            write!(out, "{}", data.marks)?;
            for inst in &data.insts {
                self.print_inst(inst, out)?;
            }
            writeln!(out, "    {}", data.terminator)?;
        }
        Ok(())
    }
}

fn quoted(text: &str) -> serde_json::Value {
    text.into()
}

fn json(data: &impl serde::Serialize) -> Result<String, fmt::Error> {
    serde_json::to_string(data).map_err(|_| fmt::Error)
}

impl Function {
    fn declared(&self, values: &[Value]) -> String {
        let declare = |&value: &Value| match self.values.get(value) {
            None => format!("{value}: ?"),
            Some(data) => {
                let fact = data.fact.as_ref().map_or(String::new(), |fact| format!(" is {fact}"));
                let origin = data.origin.map_or(String::new(), |origin| format!(" {origin}"));
                format!("{value}: {}{fact}{origin}", data.ty)
            }
        };
        listed(values.iter().map(declare), ", ")
    }

    fn print_inst(&self, inst: &Inst, out: &mut Formatter<'_>) -> fmt::Result {
        write!(out, "    {}{}", self.declared(&inst.results), flag(!inst.results.is_empty(), " = "))?;
        let operand = |index: usize| inst.op.operands.get(index).copied().unwrap_or_default();
        let args = inst.args.iter().enumerate().map(|(index, arg)| format!("{arg}{}", operand(index)));
        write!(out, "{}({})", quoted(&inst.op.spelling), listed(args, ", "))?;
        print_attributes(&inst.op, out)?;
        if let Some(origin) = &inst.origin {
            write!(out, " {origin}")?;
        }
        writeln!(out)
    }
}

fn print_attributes(op: &Operation, out: &mut Formatter<'_>) -> fmt::Result {
    if op.meanings.iter().any(|meaning| *meaning != Meaning::Unknown) {
        write!(out, " -> {}", listed(&op.meanings, ", "))?;
    }
    if let Some(Access { kind, address, size, parts, write_back }) = &op.access {
        write!(out, " {} {size} {address}", word(kind))?;
        if *parts != 1 {
            write!(out, " parts {parts}")?;
        }
        out.write_str(flag(*write_back, " write_back"))?;
    }
    if let Some(memory) = &op.memory {
        write!(out, " memory {}", json(memory)?)?;
    }
    out.write_str(flag(op.no_overflow.signed, " nsw"))?;
    out.write_str(flag(op.no_overflow.unsigned, " nuw"))?;
    out.write_str(flag(op.no_overflow.in_bounds, " inbounds"))?;
    for list in &op.lists {
        write!(out, " list {} {} {}", if list.results { "results" } else { "args" }, list.first, list.len)?;
    }
    for restriction in &op.restrictions {
        write!(out, " restricted {}", json(restriction)?)?;
    }
    if let Some(predication) = &op.predication {
        write!(out, " predicated {}", json(predication)?)?;
    }
    if op.effect != Effect::None {
        write!(out, " {}", word(op.effect))?;
    }
    if op.lanes != 0 {
        write!(out, " lanes {}", op.lanes)?;
    }
    if op.unfinished != 0 {
        write!(out, " unfinished {}", op.unfinished)?;
    }
    out.write_str(flag(op.fetches, " fetches"))?;
    if !op.class.is_empty() {
        write!(out, " class {}", quoted(&op.class))?;
    }
    Ok(())
}

impl Display for Marks {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if let Some(origin) = &self.label {
            writeln!(out, "    starts {origin}")?;
        }
        if let Some(origin) = &self.branch {
            writeln!(out, "    ends {origin}")?;
        }
        if let Some(StructuredConstruct { is_loop, merge, continue_to, origin }) = self.construct {
            out.write_str(if is_loop { "    loop" } else { "    selection" })?;
            if let Some(block) = &merge {
                write!(out, " merge {block}")?;
            }
            if let Some(block) = &continue_to {
                write!(out, " continue {block}")?;
            }
            if let Some(origin) = &origin {
                write!(out, " {origin}")?;
            }
            writeln!(out)?;
        }
        if let Some(hints) = &self.hints {
            // What is not set parses back as its default.
            let mut fields = serde_json::Map::deserialize(serde_json::json!(hints)).map_err(|_| fmt::Error)?;
            fields.retain(|_, value| !value.is_null() && *value != false);
            writeln!(out, "    hints {}", json(&fields)?)?;
        }
        Ok(())
    }
}

impl Display for Operand {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if self.role != Role::Data {
            write!(out, " {}", word(self.role))?;
        }
        if let Some(result) = self.tied_to {
            write!(out, " tied {result}")?;
        }
        Ok(())
    }
}

impl Display for Type {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Type::Int(bits) => write!(out, "i{bits}"),
            Type::Vector(bits) => write!(out, "v{bits}"),
            Type::Flags => out.write_str("flags"),
            Type::Special(number) => write!(out, "special {number}"),
            Type::Named { id, joinable } => write!(out, "t{id}{}", flag(!joinable, " unjoinable")),
        }
    }
}

impl Display for Fact {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match &self.root {
            Root::Zero => {}
            Root::Stack => out.write_str("stack + ")?,
            Root::Global(name) => write!(out, "{} + ", quoted(name))?,
            Root::Unknown(number) => write!(out, "unknown {number} + ")?,
        }
        write!(out, "{}", self.offset)?;
        if self.at_least > 0 {
            write!(out, " at_least {}", self.at_least)?;
        }
        if self.at_most < u64::MAX {
            write!(out, " at_most {}", self.at_most)?;
        }
        Ok(())
    }
}

impl Display for Meaning {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Meaning::Unknown => out.write_str("unknown"),
            Meaning::Narrow(bits) => write!(out, "narrow {bits}"),
            Meaning::Copy => out.write_str("copy"),
            Meaning::Linear(linear) => write!(out, "{linear}"),
            Meaning::Binary(op, lhs, rhs) => write!(out, "{} {lhs} {rhs}", word(op)),
            Meaning::Flags(lhs, rhs) => write!(out, "flags {lhs} {rhs}"),
            Meaning::ZeroFlag(tested) => write!(out, "zero_flag {tested}"),
            Meaning::Compare(predicate, lhs, rhs) => write!(out, "{} {lhs} {rhs}", word(predicate)),
            Meaning::Scalar { op, from, to } => write!(out, "scalar {from} {to} {}", json(op)?),
        }
    }
}

impl Display for Linear {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let mut parts: Vec<String> = self.symbol.iter().map(|name| quoted(name).to_string()).collect();
        for term in &self.terms {
            let scale = if term.scale == 1 { String::new() } else { format!("{}*", term.scale) };
            let extension = format!(":{}{}", if term.signed { 's' } else { 'u' }, term.bits);
            parts.push(format!("{scale}${}{}", term.arg, flag(term.signed || term.bits != self.width, &extension)));
        }
        if self.constant != 0 || parts.is_empty() {
            parts.push(self.constant.to_string());
        }
        write!(out, "i{}[{}]", self.width, parts.join(" + "))
    }
}

impl Display for Test {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Test::Flags(FlagTest::Compare(predicate)) => out.write_str(&word(predicate)),
            Test::Flags(FlagTest::Negative(set)) => write!(out, "{}negative", flag(!set, "not ")),
            Test::Flags(FlagTest::Overflow(set)) => write!(out, "{}overflow", flag(!set, "not ")),
            Test::Zero { width, zero } => write!(out, "{}zero {width}", flag(!zero, "not ")),
            Test::Bit { bit, set } => write!(out, "{}bit {bit}", flag(!set, "not ")),
            Test::Counter { more, step, masks } => {
                write!(out, "{}counter {step}{}", flag(!more, "not "), flag(masks, " masks"))
            }
        }
    }
}

impl Display for Edge {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match &self.args[..] {
            [] => write!(out, "{}", self.to),
            args => write!(out, "{}({})", self.to, listed(args, ", ")),
        }
    }
}

impl Display for Terminator {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Terminator::Jump(edge) => write!(out, "jump {edge}"),
            Terminator::Branch(condition, [taken, other]) => {
                write!(out, "branch {} {}, {taken}, {other}", condition.value, condition.test)
            }
            Terminator::Switch(selector, cases, edges) => {
                write!(out, "switch {selector} [{}] {}", listed(cases, ", "), listed(edges, ", "))
            }
            Terminator::Return(values) => {
                write!(out, "return{}{}", flag(!values.is_empty(), " "), listed(values, ", "))
            }
        }
    }
}
