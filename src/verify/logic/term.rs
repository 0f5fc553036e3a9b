//! Terms: what a register holds, as the operations that made it.
//!
//! A term keeps its shape, so that two of them can be laid side by side. It also has a [`ValueNumber`], its normal form, by
//! which it is compared.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::form::{AtomId, Forms, LinearForm, UNBOUNDED, ValueNumber};
use crate::ir::{FlagTest, Predicate};

/// Arithmetic on more remainders and quotients than this, one within another, is an unknown function.
const MOST_NESTING: u8 = 9;

/// Arguments have lower numbers than what is made of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TermId(u32);

pub type Args = SmallVec<[TermId; 4]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NameId(u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ShapeNumber(u32);

/// `constant + Σ scale * extended argument`, modulo `2^width`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SumShape {
    pub width: u8,
    pub constant: i64,
    pub addends: SmallVec<[SumAddend; 2]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SumAddend {
    pub bits: u8,
    pub signed: bool,
    pub scale: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// An unknown.
    Symbol(u32),
    /// How often a loop has gone round: an unknown with no upper bound.
    Trips(u32),
    Address(NameId),
    /// The upper bits of a symbol's address.
    Page(NameId),
    Linear(ShapeNumber),
    And,
    /// In this width.
    Or(u8),
    ShiftRight,
    Divide,
    /// Modulo `2^width`.
    Product(u8),
    /// The upper word of the product of two unsigned words of 32 bits.
    HighProduct,
    /// Puts a halfword into a value of `width` bits.
    Insert {
        width: u8,
        shift: u8,
        halfword: u16,
    },
    /// An instruction as an unknown function of its arguments, zero above so many bits.
    Named(NameId, u8),
    /// One of the words that its argument stands for, zero above so many bits.
    Part(u8, u8),
    /// The flags of a subtraction in this width.
    Compare(u8),
    /// Flags that tell whether the first argument is zero in this width. The second stands for the rest of them.
    Zero(u8),
    /// Whether flags pass a test.
    Holds(FlagTest),
    /// The second argument if the first holds, else the third.
    Select,
    /// A word of a vector under tail predication, by its place: the mask, the lanes that are on, and those that are off.
    Masked(u8),
    /// A word of a vector that several loads fill: what it held, then what each load brings.
    Staged(NameId, u8),
}

impl Op {
    pub fn commutes(self) -> bool {
        matches!(self, Op::And | Op::Product(_) | Op::HighProduct)
    }
}

/// A comparison of the low `width` bits of two terms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TermComparison {
    pub predicate: Predicate,
    pub width: u8,
    pub sides: [TermId; 2],
}

impl TermComparison {
    pub fn when(self, holds: bool) -> TermComparison {
        TermComparison { predicate: if holds { self.predicate } else { self.predicate.inverse() }, ..self }
    }

    /// The same, with the sides of an equality in one order however they were written.
    pub fn ordered(mut self) -> TermComparison {
        if matches!(self.predicate, Predicate::Eq | Predicate::Ne) {
            self.sides.sort();
        }
        self
    }
}

struct Node {
    op: Op,
    args: Args,
    value: ValueNumber,
}

pub struct TermTable {
    /// The bits of an integer register.
    pub word: u8,
    pub forms: Forms,
    nodes: Vec<Node>,
    numbers: FxHashMap<(Op, Args), TermId>,
    shapes: Vec<SumShape>,
    shape_numbers: FxHashMap<SumShape, ShapeNumber>,
    names: FxHashMap<Rc<str>, NameId>,
    texts: Vec<Rc<str>>,
}

impl TermTable {
    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    /// Makes room for so many more unknowns. Growing by steps would leave a copy behind at each.
    pub fn reserve(&mut self, unknowns: usize) {
        self.nodes.reserve(unknowns);
        self.forms.reserve(unknowns);
    }

    pub fn new(word: u8) -> TermTable {
        TermTable {
            word,
            forms: Forms::default(),
            nodes: Vec::new(),
            numbers: FxHashMap::default(),
            shapes: Vec::new(),
            shape_numbers: FxHashMap::default(),
            names: FxHashMap::default(),
            texts: Vec::new(),
        }
    }

    pub fn op(&self, term: TermId) -> Op {
        self.nodes[term.0 as usize].op
    }

    pub fn args(&self, term: TermId) -> &[TermId] {
        &self.nodes[term.0 as usize].args
    }

    pub fn value(&self, term: TermId) -> ValueNumber {
        self.nodes[term.0 as usize].value
    }

    pub fn form(&self, term: TermId) -> &LinearForm {
        &self.forms[self.value(term)]
    }

    /// The term modulo the word, as an address counts.
    pub fn sum(&self, term: TermId) -> LinearForm {
        self.forms.modular(self.form(term), self.word)
    }

    /// How far `to` lies past `from` modulo `2^bits`, if that is a constant. It is the signed distance nearest to zero.
    pub fn distance(&self, from: TermId, to: TermId, bits: u8) -> Option<i128> {
        let gap = self.forms.modular(&self.form(to).clone().plus(self.form(from), -1), bits);
        gap.as_constant().map(|gap| super::form::signed(gap, bits))
    }

    pub fn most(&self, term: TermId) -> i128 {
        self.forms.range(self.form(term)).1.min(self.all_ones())
    }

    pub fn all_ones(&self) -> i128 {
        (1 << self.word) - 1
    }

    pub fn atom(&self, term: TermId) -> Option<AtomId> {
        self.form(term).as_atom()
    }

    pub fn name(&mut self, text: &str) -> NameId {
        self.names.get(text).copied().unwrap_or_else(|| {
            let name = NameId(self.texts.len() as u32);
            let text = Rc::<str>::from(text);
            self.texts.push(text.clone());
            self.names.insert(text, name);
            name
        })
    }

    pub fn text(&self, name: NameId) -> &str {
        &self.texts[name.0 as usize]
    }

    /// The term with others in place of some unknowns, none of which is older than `oldest`. The map grows to hold what
    /// is made of them.
    pub fn substitute(&mut self, term: TermId, map: &mut FxHashMap<TermId, TermId>, oldest: TermId) -> TermId {
        // Terms may be thousands deep, so the walk keeps a stack of its own.
        let mut pending = vec![term];
        while let Some(&next) = pending.last() {
            let is_due = |term: &TermId| *term >= oldest && !map.contains_key(term);
            if !is_due(&next) {
                pending.pop();
                continue;
            }
            let waiting = pending.len();
            pending.extend(self.args(next).iter().copied().filter(is_due));
            if pending.len() == waiting {
                pending.pop();
                let args: Args = self.args(next).iter().map(|arg| *map.get(arg).unwrap_or(arg)).collect();
                let made = if args.is_empty() { next } else { self.apply(self.op(next), args) };
                map.insert(next, made);
            }
        }
        *map.get(&term).unwrap_or(&term)
    }

    pub fn shape(&self, term: TermId) -> Option<&SumShape> {
        if let Op::Linear(number) = self.op(term) { Some(&self.shapes[number.0 as usize]) } else { None }
    }

    pub fn linear(&mut self, shape: SumShape) -> Op {
        Op::Linear(*self.shape_numbers.entry(shape).or_insert_with_key(|shape| {
            self.shapes.push(shape.clone());
            ShapeNumber(self.shapes.len() as u32 - 1)
        }))
    }

    /// `constant + Σ scale * term`, modulo the word.
    pub fn combine(&mut self, terms: &[(TermId, i64)], constant: i64) -> TermId {
        let addends = terms.iter().map(|&(_, scale)| SumAddend { bits: self.word, signed: false, scale }).collect();
        let op = self.linear(SumShape { width: self.word, constant, addends });
        self.apply(op, terms.iter().map(|term| term.0).collect())
    }

    /// `start + step * passes`, modulo `2^width`.
    pub fn progression(&mut self, start: TermId, trips: TermId, step: i64, width: u8) -> TermId {
        let addends = [1, step].map(|scale| SumAddend { bits: width, signed: false, scale }).into();
        let op = self.linear(SumShape { width, constant: 0, addends });
        self.apply(op, [start, trips][..].into())
    }

    pub fn low_bits(&mut self, term: TermId, bits: u8) -> TermId {
        if self.most(term) >> bits == 0 {
            return term;
        }
        let addends = [SumAddend { bits, signed: false, scale: 1 }][..].into();
        let op = self.linear(SumShape { width: self.word, constant: 0, addends });
        self.apply(op, [term][..].into())
    }

    /// Whether it is an unknown word or a symbol's address, and so made of nothing else.
    pub fn is_plain(&self, atom: AtomId) -> bool {
        matches!(self.forms.op(atom), Some(Op::Symbol(_) | Op::Address(_) | Op::Page(_)))
    }

    pub fn constant(&mut self, constant: i64) -> TermId {
        self.combine(&[], constant)
    }

    /// A new unknown word.
    pub fn symbol(&mut self) -> TermId {
        self.symbol_up_to(self.all_ones())
    }

    pub fn symbol_up_to(&mut self, most: i128) -> TermId {
        self.unknown(Op::Symbol(self.nodes.len() as u32), most)
    }

    pub fn trips(&mut self) -> TermId {
        self.unknown(Op::Trips(self.nodes.len() as u32), UNBOUNDED)
    }

    fn unknown(&mut self, op: Op, most: i128) -> TermId {
        let form = self.forms.leaf(op, SmallVec::new(), most);
        self.push(op, Args::new(), form)
    }

    fn push(&mut self, op: Op, args: Args, form: LinearForm) -> TermId {
        let value = self.forms.intern(form);
        self.nodes.push(Node { op, args, value });
        TermId(self.nodes.len() as u32 - 1)
    }

    pub fn apply(&mut self, op: Op, args: Args) -> TermId {
        let key = (op, args);
        if let Some(&term) = self.numbers.get(&key) {
            return term;
        }
        let args = &key.1;
        let is_shallow = args.iter().all(|&arg| self.forms.depth(self.form(arg)) < MOST_NESTING);
        let exact = if is_shallow { self.arithmetic(op, args) } else { None };
        let form = exact.unwrap_or_else(|| self.uninterpreted(op, args));
        let term = self.push(op, args.clone(), form);
        self.numbers.insert(key, term);
        term
    }

    /// The operation as an unknown function of its arguments, of which only the range is known.
    fn uninterpreted(&mut self, op: Op, args: &[TermId]) -> LinearForm {
        let most = match op {
            Op::Linear(number) => (1 << self.shapes[number.0 as usize].width) - 1,
            Op::And => self.most(args[0]).min(self.most(args[1])),
            Op::ShiftRight | Op::Divide => self.most(args[0]),
            Op::Or(bits)
            | Op::Product(bits)
            | Op::Insert { width: bits, .. }
            | Op::Named(_, bits)
            | Op::Part(_, bits) => (1 << bits) - 1,
            _ => self.all_ones(),
        };
        let mut values: SmallVec<[ValueNumber; 4]> = args.iter().map(|&arg| self.value(arg)).collect();
        if op.commutes() {
            values.sort_unstable();
        }
        self.forms.leaf(op, values, most)
    }

    fn arithmetic(&mut self, op: Op, args: &[TermId]) -> Option<LinearForm> {
        let constant = |index: usize| self.form(args[index]).as_constant();
        let by_constant = || match (constant(0), constant(1)) {
            (_, Some(factor)) => Some(self.form(args[0]).times(factor)),
            (factor, None) => Some(self.form(args[1]).times(factor?)),
        };
        Some(match op {
            Op::Linear(number) => {
                let SumShape { width, constant, addends } = self.shapes[number.0 as usize].clone();
                let mut sum = LinearForm::constant(constant.into());
                for (&SumAddend { bits, signed, scale }, &arg) in addends.iter().zip(args) {
                    let whole = self.form(arg).clone();
                    let part = if bits < width { self.forms.extend(&whole, bits, signed) } else { whole };
                    sum = sum.plus(&part, scale.into());
                }
                self.forms.wrap(&sum, width)
            }
            Op::And => match (constant(0), constant(1)) {
                (_, Some(mask)) => self.masked(args[0], mask),
                (mask, None) => self.masked(args[1], mask?),
            },
            Op::ShiftRight | Op::Divide => {
                let by = constant(1)?;
                let divisor = if op == Op::Divide { (by > 0).then_some(by) } else { (by < 64).then(|| 1 << by) }?;
                self.forms.floor(&self.form(args[0]).clone(), divisor)
            }
            Op::Product(width) => {
                let product = by_constant()?;
                self.forms.wrap(&product, width)
            }
            Op::HighProduct => {
                let product = by_constant()?;
                self.forms.floor(&product, 1 << 32)
            }
            Op::Insert { width, shift, halfword } => {
                let kept = constant(0)? & ((1 << width) - 1) & !(0xffff << shift);
                LinearForm::constant(kept | i128::from(halfword) << shift)
            }
            _ => return None,
        })
    }

    /// The bits of the term that the mask keeps. Those above the mask make no difference, so they are left out.
    fn masked(&mut self, term: TermId, mask: i128) -> LinearForm {
        let bits = (i128::BITS - mask.leading_zeros()).clamp(1, self.word.into()) as u8;
        let low = self.forms.wrap(&self.form(term).clone(), bits);
        if let Some(low) = low.as_constant() {
            return LinearForm::constant(low & mask);
        }
        let most = self.forms.range(&low).1.min(mask);
        let args = [low, LinearForm::constant(mask)].map(|form| self.forms.intern(form));
        self.forms.leaf(Op::And, args[..].into(), most)
    }

    /// A form that is not negative exactly where the condition holds.
    pub fn claim(&mut self, TermComparison { predicate, width, sides }: TermComparison) -> LinearForm {
        use Predicate::*;
        let [lhs, rhs] = sides.map(|side| self.form(side).clone());
        if matches!(predicate, Eq | Ne) {
            let width = self.forms.narrowed(&lhs.plus(&rhs, -1), width);
            return self.claim_of_equality(TermComparison { predicate, width, sides });
        }
        let [lhs, rhs] = [lhs, rhs].map(|side| self.forms.extend(&side, width, predicate.is_signed()));
        let (low, high) = if matches!(predicate, Ult | Ule | Slt | Sle) { (lhs, rhs) } else { (rhs, lhs) };
        high.plus(&low, -1).offset(-i128::from(matches!(predicate, Ult | Ugt | Slt | Sgt)))
    }

    /// The same for `Eq` or `Ne`, in the condition's own width even where fewer bits would do.
    pub fn claim_of_equality(&mut self, TermComparison { predicate, width, sides }: TermComparison) -> LinearForm {
        let gap = self.forms.modular(&self.form(sides[0]).clone().plus(self.form(sides[1]), -1), width);
        let sign = gap.terms.first().map_or(1, |term| term.1.signum());
        let differs = self.forms.wrap(&gap.times(sign), width).offset(-1);
        if predicate == Predicate::Ne { differs } else { differs.negated() }
    }
}
