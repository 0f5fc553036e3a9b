//! Writes the ways out of the new nest: to its exit, and back into the original for the trips that are left.

use super::NestEmitter;
use crate::analysis::{Polynomial, Quantity};
use crate::ir::{Block, Edge, Terminator, Value};
use crate::rewrite::nest::invariants::Held;
use crate::rewrite::nest::tree::IndexTest;
use crate::rewrite::nest::whole::Way;

impl NestEmitter<'_> {
    /// What is held once so many trips are `done`.
    fn made(&mut self, held: &Held, counter: Quantity, done: &Polynomial) -> Value {
        let mut held = held.clone();
        held.substitute(counter, done);
        let mut nodes = Vec::new();
        let value = held.as_data(&mut nodes, &mut |model| self.new_like(model));
        self.sequence(&nodes);
        self.names.of(value)
    }

    /// Ends the block with a jump that passes what the source has there.
    fn jump(&mut self, way: &Way, counter: Quantity, done: &Polynomial) {
        let (passed, on_stack) = way.args.split_at(way.args.len() - self.stack_variables.len());
        let mut stores = Vec::new();
        for (variable, held) in self.stack_variables.iter().zip(on_stack).filter(|(it, held)| it.first != **held) {
            let mut store = variable.store.clone();
            store.args.insert(0, self.made(held, counter, done));
            stores.push(store);
            // What waits for its store may be spilled from block to block.
            self.known.retain(|known| known.is_kept);
            self.go_on();
        }
        let mut args = Vec::new();
        // Flags come last, since what makes an index may set them too.
        for wants_flags in [false, true] {
            for (at, held) in passed.iter().enumerate().filter(|it| matches!(it.1, Held::Flags(..)) == wants_flags) {
                args.push((at, self.made(held, counter, done)));
            }
        }
        // All that is made of a slot's first value has been made by now.
        for store in stores {
            self.go_on();
            self.function.blocks[self.block].insts.push(store);
        }
        args.sort_unstable();
        let mut args: Vec<Value> = args.into_iter().map(|(_, value)| value).collect();
        if !self.unsheltered.contains(&self.block) {
            // The values find their registers while the saved ones can still lend a hand.
            let gathering = self.function.add_block();
            let params = args.iter().map(|&arg| self.function.add_param_like(gathering, arg)).collect();
            self.end_block(Terminator::Jump(Edge { to: gathering, args: std::mem::replace(&mut args, params) }));
            self.open_block(gathering);
        }
        self.leave_shelter();
        self.end_block(Terminator::Jump(Edge { to: way.to, args }));
    }

    /// Returns the blocks that go back into the original, if any trips can be left.
    pub(super) fn leave(
        &mut self,
        is_done: &IndexTest,
        exit: &Way,
        resumption: &Way,
        counter: Quantity,
        done: &Polynomial,
    ) -> Vec<Block> {
        let outcome = is_done.outcome();
        let (from, resuming) = (self.block, self.function.add_block());
        match outcome {
            Some(true) => {}
            Some(false) => self.end_block(Terminator::Jump(Edge::bare(resuming))),
            None => self.guard(is_done, resuming),
        }
        let known = self.known.clone();
        if outcome != Some(false) {
            self.jump(exit, counter, done);
        }
        if outcome == Some(true) {
            return Vec::new();
        }
        self.known = known;
        self.block = from;
        let first = self.layout.len();
        let course = self.course.clone();
        self.open_block(resuming);
        self.jump(resumption, counter, done);
        self.course = course;
        self.layout[first..].to_vec()
    }
}
