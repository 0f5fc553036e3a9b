//! What the transformations of nests may ask of LLVM IR.

use std::sync::Arc;

use super::module::Module;
use super::statement::{LlvmStatement, LlvmStatementKind};
use super::target::LlvmEmitter;
use super::types::{TypeId, TypeShape};
use crate::format::integer::Integer;
use crate::ir::{Block, Effect, Formula, Function, Inst, Meaning, Operation, Scalar, Type, Value};
use crate::machine::{NestTarget, Target, TypedTarget};

// It offers no division: invariants are computed before the first guard, where the divisor may be zero.
impl NestTarget for Module<'_> {
    /// An access has no offset of its own.
    fn readdress(&self, op: &Operation, offset: i64) -> Option<Arc<Operation>> {
        (offset == 0).then(|| Arc::new(op.clone()))
    }

    fn multiply(&self, function: &mut Function, block: Block, sides: [Value; 2]) -> Value {
        let mut emitter = LlvmEmitter { module: self, function, block };
        let sides = sides.map(|side| emitter.resized(side, self.word(), false));
        emitter.binary("mul", Integer::Multiply, sides)
    }

    fn formulas(&self, op: &Operation) -> Vec<Formula> {
        match op.meanings[..] {
            [Meaning::Scalar { op: Scalar::Multiply, to, .. }] => vec![Formula::Product { width: to }],
            _ => Vec::new(),
        }
    }

    fn moves_register(&self, _: &Operation) -> bool {
        true
    }

    fn half_of_pair(&self, _: &Operation) -> Option<Arc<Operation>> {
        None
    }
}

impl TypedTarget for Module<'_> {
    fn is_pointer(&self, ty: Type) -> bool {
        let is_plain = |id| matches!(self.types.shape(id), TypeShape::Pointer { space: 0, .. });
        self.types.id(ty).is_some_and(|id| is_plain(id) && self.width(id).is_some())
    }

    fn moved(&self, function: &mut Function, block: Block, pointer: Value, bytes: Value) -> Value {
        LlvmEmitter { module: self, function, block }.moved_by(pointer, bytes)
    }

    fn converted(&self, function: &mut Function, block: Block, value: Value, ty: Type) -> Option<Value> {
        let own = function.ty(value);
        let is_pointer = |ty| TypedTarget::is_pointer(self, ty);
        let mut emitter = LlvmEmitter { module: self, function, block };
        match (own, ty) {
            _ if own == ty => Some(value),
            (Type::Int(_), Type::Int(width)) => Some(emitter.resized(value, width, false)),
            (_, Type::Int(width)) if is_pointer(own) => Some(emitter.resized(value, width, false)),
            _ if is_pointer(own) && is_pointer(ty) => Some(emitter.cast(value, ty)),
            _ => None,
        }
    }

    fn frozen(&self, function: &mut Function, block: Block, value: Value) -> Value {
        // `freeze` would hide from LLVM's alias analysis which object a pointer belongs to.
        let is_defined = function.values[value].origin.map(|at| &self.statements[at]).is_some_and(|source| {
            let is_argument = source.kind == LlvmStatementKind::Argument;
            source.opcode == "alloca"
                || is_argument && self.attribute_among(source.attributes.clone(), "noundef").is_some()
        });
        if is_defined || function.as_constant(value).is_some() {
            return value;
        }
        let ty = function.ty(value);
        LlvmEmitter { module: self, function, block }.append("freeze {t0} {0}", None, &[value], ty)
    }

    /// Of its metadata only the place in the source stays, and the `!tbaa` of an access. All else may speak of one trip.
    fn detached(&self, inst: &Inst, accesses: &[&Inst]) -> Option<Arc<Operation>> {
        let statement = &self.statements[inst.origin?];
        let mut op = Operation::clone(&inst.op);
        let spelling = if op.access.is_some() {
            self.with_holes(statement, statement.operands.last()?.tokens.end)? + &self.common_claims(inst, accesses)
        } else {
            self.with_holes(statement, statement.attachments)?
        };
        op.spelling = spelling.into();

        // A call that makes an index would be made before the guards, where its promises may not hold.
        let makes_index = statement.ty.and_then(|ty| self.width(ty)).is_some();
        let rules_out_poison = (statement.head..statement.attachments).any(|at| self.tokens.is(at, "noundef"));
        if statement.is_call() && makes_index && (rules_out_poison || op.meanings == [Meaning::Unknown]) {
            op.effect = Effect::Sticky;
        }
        // Two copies of it may disagree, so a loop's test must not be parted from its body there.
        if statement.opcode == "freeze" {
            op.effect = Effect::Sticky;
        }
        Some(Arc::new(op))
    }
}

impl Module<'_> {
    /// The text of a statement up to the token `end`, with a hole for each operand. `None` if it seems to have more.
    fn with_holes(&self, statement: &LlvmStatement, end: usize) -> Option<String> {
        let tokens = &self.tokens;
        let literal = |from: usize, to: usize| {
            let text = std::str::from_utf8(tokens.text.get(from..to)?).ok()?;
            let is_hole = |rest: &str| rest.starts_with(|first: char| first.is_ascii_digit() || "t+".contains(first));
            (!text.split('{').skip(1).any(is_hole)).then_some(text)
        };
        let mut spelling = String::new();
        let mut copied = tokens.span(statement.head).start;
        for (index, operand) in statement.operands.iter().enumerate() {
            let span = tokens.span_of(&operand.tokens);
            spelling += &format!("{}{{{index}}}", literal(copied, span.start)?);
            copied = span.end;
        }
        Some(spelling + literal(copied, tokens.span(end - 1).end)?)
    }

    /// The alignment and the `!tbaa` that hold for each access which this one may come to stand for.
    fn common_claims(&self, inst: &Inst, accesses: &[&Inst]) -> String {
        let source = |inst: &Inst| inst.origin.map(|at| &self.statements[at]);
        let object = |inst: &Inst| inst.op.memory.unwrap_or_default().object;
        let own_type = source(inst).and_then(moved_type);
        let near = accesses.iter().filter(|other| !object(other).is_apart_from(object(inst)));
        let peers: Vec<&LlvmStatement> =
            near.filter_map(|other| source(other)).filter(|other| moved_type(other) == own_type).collect();

        let mut claims = String::new();
        let alignments: Vec<Option<u64>> = peers.iter().map(|peer| self.stated_alignment(peer)).collect();
        if alignments.iter().any(Option::is_some) {
            let least = alignments.iter().map(|alignment| alignment.unwrap_or(1)).min().unwrap_or(1);
            claims += &format!(", align {least}");
        }
        let tag = source(inst).and_then(|own| self.attached(own, "!tbaa"));
        if let Some(node) = tag.filter(|_| peers.iter().all(|peer| self.attached(peer, "!tbaa") == tag)) {
            claims += &format!(", !tbaa !{node}");
        }
        claims
    }

    fn stated_alignment(&self, access: &LlvmStatement) -> Option<u64> {
        let keyword =
            (access.operands.last()?.tokens.end..access.attachments).find(|&at| self.tokens.is(at, "align"))?;
        self.tokens.word(keyword + 1).parse().ok()
    }
}

fn moved_type(access: &LlvmStatement) -> Option<TypeId> {
    if access.opcode == "store" { access.operands.first()?.ty } else { access.ty }
}
