//! The text of values and of single instructions, and the comments round them.

use std::ops::Range;

use super::scopes::Renewed;
use super::{BodyWriter, WriteResult};
use crate::format::llvm::lex::lexer::TokenKind;
use crate::format::llvm::statement::{LlvmOperand, LlvmStatementKind};
use crate::ir::{Inst, Origin, Type, Value, sign_extend};
use crate::machine::Target;
use crate::remark::Bug;

/// Runs of tokens, each with the text that takes its place.
pub(super) type Substitutions = Vec<(Range<usize>, Vec<u8>)>;

impl BodyWriter<'_> {
    pub(super) fn ty(&self, value: Value) -> WriteResult<Vec<u8>> {
        let text = self.module.types.text(self.function.ty(value));
        text.ok_or_else(|| Bug(format!("the type of {value} is not known")).into())
    }

    pub(super) fn value(&self, value: Value) -> WriteResult<Vec<u8>> {
        if !self.names.values[value].is_empty() {
            return Ok([b"%", &self.names.values[value][..]].concat());
        }
        if let Some(tokens) = self.lifted.constants.get(&value) {
            return Ok(self.module.source(tokens).into());
        }
        if self.homes[value] != Some(self.function.entry()) {
            return Err(Bug(format!("{value} has no name")).into());
        }
        Ok(match (self.function.as_constant(value), self.function.ty(value)) {
            (None, _) => b"undef".into(),
            (Some(bits), Type::BOOLEAN) => (bits & 1 == 1).to_string().into(),
            (Some(bits), Type::Int(width)) => sign_extend(bits as i64, width).to_string().into(),
            (Some(0), _) => b"null".into(),
            (Some(bits), _) => {
                let word = self.module.word();
                let start = format!("inttoptr (i{word} {} to ", sign_extend(bits as i64, word));
                [start.as_bytes(), &self.ty(value)?, b")"].concat()
            }
        })
    }

    /// The holes that put these values in the places of a statement's operands.
    ///
    /// A callee is the only operand whose type the text does not state.
    pub(super) fn operand_holes(&self, at: Origin, args: &[Value]) -> WriteResult<Substitutions> {
        let operands = self.module.statements[at].operands.iter().zip(args);
        let hole = |(operand, &arg): (&LlvmOperand, &Value)| match operand.ty {
            Some(_) if self.module.types.lifted(operand.ty) != self.function.ty(arg) => {
                Err(Bug(format!("an operand of line {} has changed its type", self.module.line(at))).into())
            }
            _ => Ok((operand.tokens.clone(), self.value(arg)?)),
        };
        operands.map(hole).collect()
    }

    pub(super) fn new_line(&mut self, indent: &str) {
        self.out.extend_from_slice(self.line_end);
        self.out.extend_from_slice(indent.as_bytes());
    }

    /// Starts the line of a statement as the source does, with the comments before it if this is its first copy. Says
    /// whether it is.
    pub(super) fn open_line(&mut self, at: Origin) -> bool {
        let module = self.module;
        let statement = &self.module.statements[at];
        let is_first = self.commented.insert(at);
        let before = module.tokens.span(statement.tokens.start - 1).end;
        let gap = &module.text()[before..module.tokens.span(statement.tokens.start).start];
        let first_break = if has_block_comment(gap) { None } else { gap.iter().position(|&byte| byte == b'\n') };
        let Some(first) = first_break else {
            self.new_line(if statement.kind == LlvmStatementKind::Label { "" } else { "  " });
            return is_first;
        };

        // The last of these, which has no line feed, is the indentation. Every copy gets that.
        let lines = gap[first + 1..].split_inclusive(|&byte| byte == b'\n');
        self.out.extend_from_slice(if gap[..first].ends_with(b"\r") { b"\r\n" } else { b"\n" });
        for line in lines.filter(|line| !line.ends_with(b"\n") || is_first) {
            if !self.is_stale(at, line) {
                self.out.extend_from_slice(line);
            }
        }
        is_first
    }

    /// A comment can be stale only in a block that is copied.
    pub(super) fn is_stale(&self, at: Origin, comment: &[u8]) -> bool {
        self.records.is_copied(at)
            && self.changes.is_stale.is_some_and(|is_stale| comment.contains(&b';') && is_stale(comment))
    }

    /// Writes the comment that follows the statement in the source.
    pub(super) fn close_line(&mut self, at: Origin) {
        let comment = &self.module.text()[self.module.trailer(at)];
        if !self.is_stale(at, comment) {
            self.out.extend_from_slice(comment);
        }
    }

    /// Writes a copy of a statement of the source.
    pub(super) fn statement(&mut self, at: Origin, result: Option<Value>, holes: Substitutions) -> WriteResult {
        let is_first = self.open_line(at);
        if let Some(result) = result {
            self.define(result, Some(at));
        }
        self.fill(at, holes);
        self.attachments(at, |_| true);
        if is_first {
            self.close_line(at);
        }
        self.check_room()
    }

    /// The text of a statement between the name of its result and its metadata.
    pub(super) fn fill(&mut self, at: Origin, mut holes: Substitutions) {
        let tokens = &self.module.tokens;
        let statement = &self.module.statements[at];
        holes.sort_by_key(|(hole, _)| hole.start);
        let mut copied = tokens.span(statement.head).start;
        for (hole, text) in holes {
            let span = tokens.span_of(&hole);
            self.out.extend_from_slice(&tokens.text[copied..span.start]);
            self.out.extend(text);
            copied = span.end;
        }
        self.out.extend_from_slice(&tokens.text[copied..tokens.span(statement.attachments - 1).end]);
    }

    /// The metadata of a statement whose kinds are `wanted`.
    pub(super) fn attachments(&mut self, at: Origin, wanted: impl Fn(&str) -> bool) {
        let module = self.module;
        for (kind, tokens) in module.attachments(&module.statements[at]).into_iter().filter(|(kind, _)| wanted(kind)) {
            let renewed = match module.tokens.number(tokens.start + 2, TokenKind::Metadata) {
                Some(list) if matches!(kind, "!alias.scope" | "!noalias") => self.renew(list, at),
                _ => Renewed::Same,
            };
            match renewed {
                Renewed::Same => self.out.extend_from_slice(module.source(&tokens)),
                Renewed::Dropped => {}
                Renewed::List(list) => self.out.extend([b", ", kind.as_bytes(), b" ", &list].concat()),
            }
        }
    }

    pub(super) fn new_instruction(&mut self, inst: &Inst) -> WriteResult {
        self.new_line("  ");
        if let Some(&result) = inst.results.first() {
            self.define(result, None);
        }
        let text = self.expand(inst, true)?;
        self.out.extend(text);
        if let Some(at) = inst.origin {
            self.attachments(at, |kind| kind == "!dbg");
        }

        // A call without its values is the declaration of its callee. The copy of a call needs none.
        if let Some(call) = inst.op.spelling.strip_prefix("call ")
            && !inst.origin.is_some_and(|at| self.module.statements[at].is_call())
            && let Some(name) = call.split_once('@').and_then(|(_, rest)| rest.split('(').next())
        {
            let signature = String::from_utf8_lossy(&self.expand(inst, false)?).replace(" ,", ",").replace(" )", ")");
            self.declarations.insert(name.into(), signature.replacen("call", "declare", 1));
        }
        self.check_room()
    }

    /// The spelling with its holes filled, or with those for values left empty.
    fn expand(&self, inst: &Inst, with_values: bool) -> WriteResult<Vec<u8>> {
        let mut pieces = inst.op.spelling.split('{');
        let mut text: Vec<u8> = pieces.next().unwrap_or_default().into();
        for piece in pieces {
            let (hole, rest) = piece.split_once('}').unwrap_or_default();
            let index = hole.trim_start_matches('t').parse::<usize>().ok();
            let value = if hole == "t" { inst.results.first() } else { index.and_then(|index| inst.args.get(index)) };
            match value {
                Some(&value) if hole.starts_with('t') => text.extend(self.ty(value)?),
                Some(&value) if with_values => text.extend(self.value(value)?),
                Some(_) => {}
                None => {
                    // It is no hole, but the brace of a struct type.
                    text.extend(format!("{{{piece}").bytes());
                    continue;
                }
            }
            text.extend(rest.bytes());
        }
        Ok(text)
    }
}

fn has_block_comment(gap: &[u8]) -> bool {
    gap.split(|&byte| byte == b'\n').any(|line| line.trim_ascii_start().starts_with(b"/*"))
}
