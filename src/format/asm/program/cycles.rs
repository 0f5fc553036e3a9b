//! The cycles of a routine that are no natural loop of its blocks. No pass takes them, but the report lists them.
//!
//! An unknown instruction may close one, as SVE's `b.first` does, and its label may be one that only the assembler can
//! resolve. So the blocks are cut into parts at such statements, and the parts are linked by the names that they use.

use std::collections::BTreeMap;
use std::ops::Range;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::routine::{BlockEnd, Routine};
use crate::analysis::{Blocks, FlowGraph, Loop};
use crate::format::asm::parse::decoder::decode;
use crate::format::asm::parse::source::AsmSource;
use crate::format::asm::parse::statement::Statement;
use crate::ir::{Block, Origin};
use crate::isa::interface::text::{is_name, is_numeric_reference};
use crate::isa::interface::{Flow, Isa};
use crate::remark::{Declined, Reason, UnsupportedConstruct};

const OWN_NAME: UnsupportedConstruct =
    UnsupportedConstruct { name: "a loop that branches to its function's name", remedy: "give the loop a local label" };
pub(crate) const SEVERAL_ENTRIES: UnsupportedConstruct =
    UnsupportedConstruct { name: "a loop with several entries", remedy: "enter it only at its first instruction" };

/// The cycles of a routine may hold each part this often on average. Further ones are listed by their headers alone.
const MOST_OVERLAP: usize = 64;

pub(crate) struct UnnaturalLoop {
    /// Those of the header come first.
    pub statements: Vec<Origin>,
    pub blocks: usize,
    pub depth: u32,
    pub innermost: bool,
    pub declined: Declined,
}

/// A run of a block's statements that control enters only at its start.
struct Part {
    block: Block,
    /// Of the routine's statements.
    range: Range<usize>,
}

struct Parts<'a> {
    source: &'a AsmSource<'a>,
    routine: &'a Routine<'a>,
    /// The routine's own number.
    index: usize,
    parts: PrimaryMap<Block, Part>,
    /// The first part of each of the routine's blocks.
    firsts: SecondaryMap<Block, Option<Block>>,
    /// The parts that start with each label, in order.
    labels: FxHashMap<&'a str, Vec<Block>>,
}

/// The label that an unknown statement may branch to.
pub(super) fn unknown_target<'a>(isa: Isa, statement: &Statement<'a>) -> Option<&'a str> {
    if !statement.is_unknown() {
        return None;
    }
    let name = statement.name();
    if name.starts_with('.') || isa.is_call(&name) || isa.reads_label(&name) {
        return None;
    }
    let last = statement.operands().rsplit([',', ' ', '\t']).next()?;
    (!last.is_empty() && is_name(last)).then_some(last)
}

/// `graph` and `loops` are those of the routine's blocks.
pub(crate) fn other_cycles(
    source: &AsmSource,
    index: usize,
    routine: &Routine,
    graph: &FlowGraph,
    loops: &[Loop],
) -> Vec<UnnaturalLoop> {
    let headers: FxHashSet<Block> = loops.iter().map(|the_loop| the_loop.header).collect();
    let is_unexplained = |&block: &Block| {
        let cuts_in = |&to: &Block| graph.position(to) <= graph.position(block) && !headers.contains(&to);
        graph.successors[block].iter().any(cuts_in) || restarts(routine, index, block)
    };
    let has_unknown = routine.statements.iter().any(|&at| source.statements[at].is_unknown());
    if !has_unknown && !graph.order.iter().any(is_unexplained) {
        return Vec::new();
    }
    Parts::new(source, routine, index).cycles(loops)
}

fn restarts(routine: &Routine, index: usize, block: Block) -> bool {
    routine.blocks[block].end == BlockEnd::Away(Some((index, Block::new(0))))
}

impl<'a> Parts<'a> {
    fn new(source: &'a AsmSource<'a>, routine: &'a Routine<'a>, index: usize) -> Parts<'a> {
        let mut all = Parts {
            source,
            routine,
            index,
            parts: PrimaryMap::new(),
            firsts: SecondaryMap::new(),
            labels: FxHashMap::default(),
        };
        for (block, data) in routine.blocks.iter() {
            all.firsts[block] = Some(all.parts.next_key());
            let mut start = data.range.start;
            for place in data.range.clone() {
                let statement = all.statement(place);
                let is_label = all.is_label(statement);
                let follows_branch = place > start && all.may_transfer(all.statement(place - 1));
                if follows_branch || is_label && place > start {
                    all.parts.push(Part { block, range: start..place });
                    start = place;
                }
                if is_label {
                    all.labels.entry(statement.text).or_default().push(all.parts.next_key());
                }
            }
            all.parts.push(Part { block, range: start..data.range.end });
        }
        all
    }

    fn statement(&self, place: usize) -> &'a Statement<'a> {
        &self.source.statements[self.routine.statements[place]]
    }

    fn is_label(&self, statement: &Statement) -> bool {
        statement.is_label() || statement.is_unknown() && self.source.bytes.get(statement.span().end) == Some(&b':')
    }

    fn may_transfer(&self, statement: &Statement) -> bool {
        unknown_target(self.source.isa, statement).is_some() || self.never_goes_on(statement)
    }

    /// A line under a conditional is unknown, and may still be a plain jump or return.
    fn never_goes_on(&self, statement: &Statement) -> bool {
        if !statement.is_unknown() {
            return false;
        }
        let Some(instruction) = decode(self.source.isa, statement.text, statement.mode) else { return false };
        instruction.op.predication.is_none()
            && matches!(instruction.flow, Flow::Jump(_) | Flow::Return | Flow::Indirect)
    }

    fn last(&self, part: Block) -> Option<&'a Statement<'a>> {
        self.parts[part].range.clone().next_back().map(|place| self.statement(place))
    }

    /// A label that both sides of a conditional define is taken to be the nearest before its use.
    fn named_by(&self, part: Block) -> Option<Block> {
        let name = unknown_target(self.source.isa, self.last(part)?)?;
        let number = is_numeric_reference(name).then(|| &name[..name.len() - 1]);
        let places = self.labels.get(number.unwrap_or(name))?;
        let (before, after) = places.split_at(places.partition_point(|&place| place <= part));
        match number {
            Some(_) if name.ends_with('f') => after.first().copied(),
            Some(_) => before.last().copied(),
            None => before.last().or(after.first()).copied(),
        }
    }

    fn successors(&self, part: Block) -> Blocks {
        let block = self.parts[part].block;
        let next = Block::new(part.index() + 1);
        let mut successors = Blocks::from_iter(self.named_by(part));
        if self.last(part).is_some_and(|last| self.never_goes_on(last)) {
            return successors;
        }
        if self.parts.get(next).is_some_and(|part| part.block == block) {
            successors.push(next);
            return successors;
        }
        for &to in &self.routine.blocks[block].successors {
            let to = if restarts(self.routine, self.index, to) { Block::new(0) } else { to };
            successors.extend(self.firsts[to]);
        }
        successors
    }

    fn cycles(&self, loops: &[Loop]) -> Vec<UnnaturalLoop> {
        // Any label that only the assembler resolves may be entered from elsewhere.
        let mut roots: Vec<Block> = self.routine.roots.iter().filter_map(|&root| self.firsts[root]).collect();
        let is_hidden = |&part: &Block| self.statement(self.parts[part].range.start).is_unknown();
        let mut hidden: Vec<Block> = self.labels.values().flatten().copied().filter(is_hidden).collect();
        hidden.sort();
        roots.extend(hidden);
        let graph = FlowGraph::new(roots, |part| self.successors(part));

        // Each edge that goes back closes a cycle.
        let mut latches = BTreeMap::<Block, Vec<Block>>::new();
        for &part in &graph.order {
            for &to in graph.successors[part].iter().filter(|&&to| graph.position(to) <= graph.position(part)) {
                if !self.is_listed(part, to, loops) {
                    latches.entry(to).or_default().push(part);
                }
            }
        }

        let mut room = MOST_OVERLAP * self.parts.len();
        let mut depths = SecondaryMap::<Block, u32>::new();
        let mut bodies = Vec::new();
        for (&header, own) in &latches {
            let body = if room > 0 { body_of(&graph, header, own) } else { vec![header] };
            room = room.saturating_sub(body.len());
            for &part in &body {
                depths[part] += 1;
            }
            bodies.push((body, own[0]));
        }

        let mut is_header: FxHashSet<Block> = latches.keys().copied().collect();
        is_header.extend(loops.iter().filter_map(|the_loop| self.firsts[the_loop.header]));
        let cycle = |(body, latch): (Vec<Block>, Block)| {
            let round = loops.iter().filter(|the_loop| the_loop.contains(self.parts[body[0]].block)).count();
            let statements = body.iter().flat_map(|&part| &self.routine.statements[self.parts[part].range.clone()]);
            let statements: Vec<Origin> = statements.copied().collect();
            UnnaturalLoop {
                blocks: body.len(),
                depth: depths[body[0]] + round as u32,
                innermost: !body[1..].iter().any(|part| is_header.contains(part)),
                declined: self.reason(body[0], latch, &statements),
                statements,
            }
        };
        bodies.into_iter().map(cycle).filter(|cycle| !cycle.statements.is_empty()).collect()
    }

    /// Whether the edge back belongs to a natural loop.
    fn is_listed(&self, from: Block, to: Block, loops: &[Loop]) -> bool {
        let latch = self.parts[from].block;
        let header = self.parts[to].block;
        if self.named_by(from) != Some(to) {
            return loops.iter().any(|the_loop| the_loop.contains(latch) && the_loop.contains(header));
        }
        self.firsts[header] == Some(to) && loops.iter().any(|the_loop| the_loop.header == header)
    }

    fn reason(&self, header: Block, latch: Block, statements: &[Origin]) -> Declined {
        let closing = self.parts[latch].range.clone().next_back().map(|place| self.routine.statements[place]);
        let is_unknown = |at: &Origin| unknown_target(self.source.isa, &self.source.statements[*at]).is_some();
        match closing.iter().chain(statements).copied().find(is_unknown) {
            Some(at) => Reason::UnknownInstruction(self.source.statements[at].shown()).at(at),
            None if header.index() == 0 => Reason::Unsupported(OWN_NAME).at(closing),
            None => Reason::Unsupported(SEVERAL_ENTRIES).at(closing),
        }
    }
}

/// The header, and then in the order of the text the later parts that lead to a latch.
fn body_of(graph: &FlowGraph, header: Block, latches: &[Block]) -> Vec<Block> {
    let mut body = FxHashSet::default();
    let mut pending = latches.to_vec();
    while let Some(part) = pending.pop() {
        if graph.position(part) > graph.position(header) && body.insert(part) {
            pending.extend(&graph.predecessors[part]);
        }
    }
    let mut body: Vec<Block> = body.into_iter().collect();
    body.sort();
    body.insert(0, header);
    body
}
