//! Reads the text form back. It checks the syntax only, so that tests can write functions that are not valid.

mod operation;
mod tokens;

use std::str::FromStr;
use std::sync::Arc;

use super::{
    Block, Condition, Edge, Fact, FlagTest, Function, Inst, Marks, Object, Operation, Origin, Predicate, Root,
    StructuredConstruct, Terminator, Test, Type, Value,
};
use crate::facts::Volatility;
use tokens::{LineTokens, Parsed};

impl FromStr for Function {
    type Err = String;

    fn from_str(text: &str) -> Parsed<Function> {
        let mut function = Function::default();
        for (number, line) in (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty()) {
            let mut tokens = LineTokens(line);
            tokens.whole_line(&mut function).map_err(|cause| format!("line {number}: {cause}"))?;
        }
        Ok(function)
    }
}

impl LineTokens<'_> {
    fn whole_line(&mut self, function: &mut Function) -> Parsed<()> {
        self.line(function)?;
        if self.0.trim().is_empty() { Ok(()) } else { self.expected("the end of the line") }
    }

    fn line(&mut self, function: &mut Function) -> Parsed<()> {
        if self.eat("private_stack") {
            function.private_stack = true;
        } else if self.eat("has_fetches") {
            function.has_fetches = true;
        } else if self.eat("object") {
            let name = self.string()?.into();
            function.objects.insert(name, Object { constant: self.eat("constant"), distinct: self.eat("distinct") });
        } else if self.eat("volatility") {
            let at = Origin::from_u32(self.number("")?);
            let kinds = [Volatility::Ordinary, Volatility::Unknown, Volatility::Volatile];
            let Some(volatility) = self.variant(&kinds) else { return self.expected("a volatility") };
            function.volatility.insert(at, volatility);
        } else if self.eat("points_to") {
            function.points_to.insert(self.value()?, self.number("")?);
        } else if self.eat("multiple") {
            function.multiples.insert(self.value()?, (self.value()?, self.number("")?));
        } else if self.eat("undefined") {
            self.declaration(function)?;
        } else if let Some(number) = self.prefixed::<u32>("block") {
            let block = function.add_block();
            if block.as_u32() != number {
                return Err(format!("{block} comes next"));
            }
            if self.eat("(") {
                function.blocks[block].params = self.list(",", ")", |tokens| tokens.declaration(function))?;
            }
            self.expect(":")?;
        } else {
            let Some(block) = function.blocks.keys().next_back() else { return self.expected("a block") };
            if self.mark(&mut function.blocks[block].marks)? {
                return Ok(());
            }
            match self.terminator()? {
                Some(terminator) => function.blocks[block].terminator = terminator,
                None => {
                    let inst = self.inst(function)?;
                    function.blocks[block].insts.push(inst);
                }
            }
        }
        Ok(())
    }

    /// Whether the line is a mark.
    fn mark(&mut self, marks: &mut Marks) -> Parsed<bool> {
        if self.eat("starts") {
            marks.label = self.origin();
        } else if self.eat("ends") {
            marks.branch = self.origin();
        } else if self.eat("hints") {
            marks.hints = Some(self.json()?);
        } else if let Some(kind) = self.take(|token| ["loop", "selection"].contains(&token).then_some(token)) {
            let merge = self.after("merge", Self::block)?;
            let continue_to = self.after("continue", Self::block)?;
            marks.construct =
                Some(StructuredConstruct { is_loop: kind == "loop", merge, continue_to, origin: self.origin() });
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    fn value(&mut self) -> Parsed<Value> {
        self.number("v").map(Value::from_u32)
    }

    fn block(&mut self) -> Parsed<Block> {
        self.number("block").map(Block::from_u32)
    }

    fn origin(&mut self) -> Option<Origin> {
        self.prefixed("@").map(Origin::from_u32)
    }

    fn declaration(&mut self, function: &mut Function) -> Parsed<Value> {
        let value = self.value()?;
        self.expect(":")?;
        let ty = self.ty()?;
        while !function.values.is_valid(value) {
            function.add_value(ty);
        }
        function.values[value].ty = ty;
        function.values[value].fact = self.after("is", Self::fact)?;
        function.values[value].origin = self.origin();
        Ok(value)
    }

    fn ty(&mut self) -> Parsed<Type> {
        if let Some(id) = self.prefixed("t") {
            return Ok(Type::Named { id, joinable: !self.eat("unjoinable") });
        }
        if let Some(bits) = self.prefixed("i") {
            Ok(Type::Int(bits))
        } else if let Some(bits) = self.prefixed("v") {
            Ok(Type::Vector(bits))
        } else if let Some(number) = self.setting("special")? {
            Ok(Type::Special(number))
        } else if self.eat("flags") {
            Ok(Type::Flags)
        } else {
            self.expected("a type")
        }
    }

    fn fact(&mut self) -> Parsed<Fact> {
        let root = match (self.quoted(), self.setting("unknown")?) {
            (Some(name), _) => Root::Global(name.into()),
            (None, Some(number)) => Root::Unknown(number),
            (None, None) if self.eat("stack") => Root::Stack,
            (None, None) => Root::Zero,
        };
        if root != Root::Zero {
            self.expect("+")?;
        }
        let offset = self.number("")?;
        let at_least = self.setting("at_least")?.unwrap_or(0);
        Ok(Fact { root, offset, at_least, at_most: self.setting("at_most")?.unwrap_or(u64::MAX) })
    }

    fn inst(&mut self, function: &mut Function) -> Parsed<Inst> {
        let results = if self.peek().starts_with('"') {
            Vec::new()
        } else {
            self.list(",", "=", |tokens| tokens.declaration(function))?
        };
        let spelling = self.string()?.into();
        self.expect("(")?;
        let args = self.list(",", ")", |tokens| Ok((tokens.value()?, tokens.operand()?)))?;
        let (args, operands) = args.into_iter().unzip();
        let op = Arc::new(Operation { spelling, operands, ..self.attributes(results.len())? });
        Ok(Inst { op, args, results: results.into(), origin: self.origin(), iteration: None })
    }

    fn terminator(&mut self) -> Parsed<Option<Terminator>> {
        Ok(Some(if self.eat("jump") {
            Terminator::Jump(self.edge()?)
        } else if self.eat("branch") {
            let condition = Condition { value: self.value()?, test: self.test()? };
            let mut edge = || self.expect(",").and_then(|()| self.edge());
            Terminator::Branch(condition, [edge()?, edge()?])
        } else if self.eat("switch") {
            let selector = self.value()?;
            self.expect("[")?;
            Terminator::Switch(selector, self.list(",", "]", |it| it.number(""))?, self.list(",", "", Self::edge)?)
        } else if self.eat("return") {
            Terminator::Return(self.list(",", "", Self::value)?)
        } else {
            return Ok(None);
        }))
    }

    fn edge(&mut self) -> Parsed<Edge> {
        let to = self.block()?;
        Ok(Edge { to, args: if self.eat("(") { self.list(",", ")", Self::value)? } else { Vec::new() } })
    }

    fn test(&mut self) -> Parsed<Test> {
        Ok(if self.eat("not") {
            self.test()?.inverse()
        } else if let Some(predicate) = self.variant(&Predicate::ALL) {
            Test::Flags(FlagTest::Compare(predicate))
        } else if self.eat("negative") {
            Test::Flags(FlagTest::Negative(true))
        } else if self.eat("overflow") {
            Test::Flags(FlagTest::Overflow(true))
        } else if let Some(width) = self.setting("zero")? {
            Test::Zero { width, zero: true }
        } else if let Some(bit) = self.setting("bit")? {
            Test::Bit { bit, set: true }
        } else if let Some(step) = self.setting("counter")? {
            Test::Counter { more: true, step, masks: self.eat("masks") }
        } else {
            return self.expected("a test");
        })
    }
}
