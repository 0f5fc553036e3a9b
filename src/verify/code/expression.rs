//! The results of an instruction, in terms of its arguments.

use crate::ir::{BinaryOp, Formula, Linear, Meaning};
use crate::isa::interface::{Instruction, Isa};
use crate::verify::logic::{Args, NameId, Op, SumAddend, SumShape, TermId, TermTable};

#[derive(Clone)]
pub enum Expression {
    /// The first unit of an argument.
    Argument(u8),
    /// The whole of the only argument.
    Copy,
    Given(TermId),
    /// This result of the instruction as an unknown function, zero above so many bits.
    Opaque(u8, u8),

    /// What the instruction leaves in its first register, where its flags are worked out apart.
    Quiet,
    Apply(Op, Vec<Expression>),
    /// A symbol's address, if the argument is its page; else the sum of the argument and some unknown low bits.
    OnPage {
        base: u8,
        page: TermId,
        low_bits: TermId,
        address: Box<Expression>,
    },
}

pub struct ExpressionBuilder<'a> {
    pub terms: &'a mut TermTable,
    pub instruction: &'a Instruction,
    pub isa: Isa,
}

impl ExpressionBuilder<'_> {
    /// What the tables say of the result at `index`.
    pub fn meaning(&mut self, meaning: &Meaning, index: u8) -> Expression {
        let word = self.isa.word;
        match meaning {
            Meaning::Copy => Expression::Copy,
            Meaning::Linear(linear) => self.linear(linear),
            Meaning::Binary(op, lhs, rhs) => {
                let op = match op {
                    BinaryOp::And => Op::And,
                    BinaryOp::ShiftRight => Op::ShiftRight,
                    BinaryOp::Divide => Op::Divide,
                };
                Expression::Apply(op, vec![self.linear(lhs), self.linear(rhs)])
            }
            Meaning::Flags(lhs, rhs) => {
                Expression::Apply(Op::Compare(lhs.width), vec![self.linear(lhs), self.linear(rhs)])
            }
            Meaning::ZeroFlag(value) => {
                Expression::Apply(Op::Zero(value.width), vec![self.linear(value), Expression::Opaque(index, word)])
            }
            Meaning::Narrow(bits) => Expression::Opaque(index, *bits),
            _ => Expression::Opaque(index, word),
        }
    }

    pub fn formula(&mut self, formula: &Formula) -> Expression {
        let arguments = |count: u8| (0..count).map(Expression::Argument).collect();
        match formula {
            &Formula::Argument(arg) => Expression::Argument(arg),
            Formula::Page(symbol) => Expression::Given(self.nullary(Op::Page, symbol)),
            &Formula::Product { width } => Expression::Apply(Op::Product(width), arguments(2)),
            &Formula::Or { width, bits } => {
                let bits = Expression::Given(self.terms.constant(bits as i64));
                Expression::Apply(Op::Or(width), vec![Expression::Argument(0), bits])
            }
            Formula::HighProduct => Expression::Apply(Op::HighProduct, arguments(2)),
            Formula::Sum { width, addends } => {
                let addends = addends.iter().map(|(addend, bits)| whole(self.formula(addend), *bits)).collect();
                self.sum(*width, 0, addends)
            }
            Formula::ShiftRight(value, amount) => {
                let value = self.formula(value);
                Expression::Apply(Op::ShiftRight, vec![value, Expression::Given(self.terms.constant(*amount))])
            }
            &Formula::Insert { width, shift, halfword } => {
                Expression::Apply(Op::Insert { width, shift, halfword }, arguments(1))
            }
        }
    }

    pub fn linear(&mut self, linear: &Linear) -> Expression {
        let mut addends = Vec::new();
        for term in &linear.terms {
            addends.push((
                Expression::Argument(term.arg),
                SumAddend { bits: term.bits, signed: term.signed, scale: term.scale },
            ));
        }
        let Some(symbol) = &linear.symbol else { return self.sum(linear.width, linear.constant, addends) };
        addends.push(whole(Expression::Given(self.nullary(Op::Address, symbol)), linear.width));
        let address = self.sum(linear.width, linear.constant, addends);

        // The tables take the low bits of an address for all of it, whatever they are added to.
        let Some(page_name) = self.isa.completed_page(self.instruction, symbol) else { return address };
        let word = self.isa.word;
        let page = self.nullary(Op::Page, &page_name);
        let low_bits = self.nullary(|name| Op::Named(name, word), &format!("low bits of {symbol} {page_name}"));
        let base = self.instruction.reads.len() as u8 - 1;
        Expression::OnPage { base, page, low_bits, address: Box::new(address) }
    }

    fn sum(&mut self, width: u8, constant: i64, addends: Vec<(Expression, SumAddend)>) -> Expression {
        if let [(only, SumAddend { bits, scale: 1, .. })] = &addends[..]
            && constant == 0
            && width.min(*bits) == self.isa.word
        {
            return only.clone();
        }
        let (expressions, addends): (Vec<Expression>, _) = addends.into_iter().unzip();
        let op = self.terms.linear(SumShape { width, constant, addends });
        if expressions.is_empty() {
            Expression::Given(self.terms.apply(op, Args::new()))
        } else {
            Expression::Apply(op, expressions)
        }
    }

    fn nullary(&mut self, op: impl Fn(NameId) -> Op, text: &str) -> TermId {
        let name = self.terms.name(text);
        self.terms.apply(op(name), Args::new())
    }
}

/// The low `bits` bits of an expression, as an addend.
fn whole(expression: Expression, bits: u8) -> (Expression, SumAddend) {
    (expression, SumAddend { bits, signed: false, scale: 1 })
}
