//! Writes a loop of the tree with a counter that runs down, and a cursor for each group of polynomials that move alike.

use super::NestEmitter;
use crate::analysis::{Polynomial, Quantity};
use crate::ir::{Edge, Terminator, Type, Value};
use crate::rewrite::body_copier::count_down;
use crate::rewrite::nest::course::Course;
use crate::rewrite::nest::tree::{NestLoop, Node, descendants, has_loop, loops};

/// What the body computes at its own level: the polynomials of inner loops at their first trips, and their steps.
fn wanted(the_loop: &NestLoop) -> Vec<Polynomial> {
    let mut all: Vec<Polynomial> = descendants(&the_loop.body).flat_map(Node::polynomials).cloned().collect();
    let mut inner: Vec<Quantity> = loops(&the_loop.body).map(|own| own.counter).collect();
    inner.sort_unstable();
    inner.dedup();
    for &counter in inner.iter().rev() {
        all = all.iter().flat_map(|it| [it.substituted(counter, &0.into()), it.step(counter)]).collect();
        all.retain(|polynomial| !polynomial.is_zero());
    }
    all
}

impl NestEmitter<'_> {
    /// In an innermost loop, an addition is only saved where a constant offset does its work. Outer loops save registers.
    pub(super) fn cursors(&self, the_loop: &NestLoop) -> Vec<Polynomial> {
        let is_innermost = !has_loop(&the_loop.body);
        let mut cursors: Vec<Polynomial> = Vec::new();
        for polynomial in wanted(the_loop).into_iter().filter(|it| it.mentions(the_loop.counter)) {
            let takes_offsets = is_innermost && polynomial.step(the_loop.counter).as_constant().is_some();
            let is_near = |cursor: &&mut Polynomial| {
                if takes_offsets {
                    return polynomial.past(cursor).is_some();
                }
                polynomial.moves_like(cursor, 64) && self.streams.base(&(&polynomial - cursor)).is_zero()
            };
            match cursors.iter_mut().find(is_near) {
                Some(cursor) if polynomial.past(cursor).is_some_and(|gap| gap < 0) => *cursor = polynomial,
                Some(_) => {}
                None => cursors.push(polynomial),
            }
        }
        cursors
    }

    /// Computes before an innermost loop all that its trips would otherwise compute again.
    fn keep_invariants(&mut self, the_loop: &NestLoop, cursors: &[Polynomial]) {
        let mut kept: Vec<Polynomial> = Vec::new();
        let mut addends: Vec<Polynomial> = cursors.iter().map(|cursor| cursor.step(the_loop.counter)).collect();
        for polynomial in wanted(the_loop) {
            if polynomial.mentions(the_loop.counter) {
                let gaps = cursors.iter().map(|cursor| &polynomial - cursor).filter(Polynomial::is_invariant);
                addends.extend(gaps.min_by_key(|gap| (!self.streams.base(gap).is_zero(), gap.variables().count())));
            } else if kept.iter().all(|other| polynomial.past(other).is_none()) {
                kept.push(polynomial);
            }
        }
        for addend in addends {
            if addend.is_invariant() {
                let products = addend.terms().filter(|(factors, _)| !factors.is_empty());
                kept.extend(products.map(|(factors, _)| Polynomial::from_iter([(factors.clone(), 1)])));
            } else {
                kept.push(addend);
            }
        }
        for polynomial in kept.iter().filter(|polynomial| polynomial.as_constant().is_none()) {
            self.keep(polynomial);
        }
    }

    /// The values of the cursors in the first trip.
    pub(super) fn starts(&mut self, the_loop: &NestLoop, cursors: &[Polynomial]) -> Vec<Value> {
        cursors.iter().map(|cursor| self.value(&cursor.substituted(the_loop.counter, &0.into()))).collect()
    }

    /// Returns the values of the cursors after the last trip.
    pub(super) fn emit_loop(&mut self, the_loop: &NestLoop, cursors: &[Polynomial]) -> Vec<Value> {
        let NestLoop { counter, count, carried, body } = the_loop;
        let is_innermost = !has_loop(body);
        let unit = self.unit.filter(|_| is_innermost);
        let word = Type::Int(self.word);
        let outside = self.known.len();
        let mut firsts = self.starts(the_loop, cursors);
        let mut trips = self.value(count);
        if is_innermost {
            self.keep_invariants(the_loop, cursors);
        }
        if let Some(unit) = unit {
            trips = self.function.append(self.block, unit.start.clone(), &[trips], word);
        }
        firsts.push(trips);
        firsts.extend(carried.iter().filter_map(|it| Some(self.names.of(it.start?.1))));

        let header = self.function.add_block();
        let params: Vec<Value> = firsts.iter().map(|&first| self.function.add_param_like(header, first)).collect();
        self.end_block(Terminator::Jump(Edge { to: header, args: firsts }));
        let mut after: Vec<_> = self.known[..outside].iter().filter(|known| known.is_kept).cloned().collect();
        self.known.retain(|known| known.is_kept);
        for (cursor, &param) in cursors.iter().zip(&params) {
            self.note(cursor.clone(), param, true);
        }
        let own = carried.iter().filter_map(|it| Some(it.start?.0));
        self.names.0.extend(own.zip(params[cursors.len() + 1..].iter().copied()));

        let outer_course = std::mem::take(&mut self.course);
        self.open_block(header);
        self.sequence(body);
        let lasts: Vec<Value> = cursors.iter().map(|it| self.value(&(it + &it.step(*counter)))).collect();
        let (left, goes_on) = count_down(self.machine, unit, &mut self.function, self.block, params[cursors.len()]);
        let mut nexts = lasts.clone();
        nexts.push(left);
        nexts.extend(carried.iter().filter(|it| it.start.is_some()).map(|it| self.names.of(it.next)));
        if is_innermost {
            self.kernels.push((header, self.block));
        }
        let onward = self.function.add_block();
        self.end_block(Terminator::Branch(goes_on, [Edge { to: header, args: nexts }, Edge::bare(onward)]));

        let body = std::mem::replace(&mut self.course, outer_course);
        self.course.push(Course::Loop { counter: *counter, count: count.clone(), body });
        self.open_block(onward);
        std::mem::swap(&mut self.known, &mut after);
        for own in carried {
            self.names.0.insert(own.result, self.names.of(own.next));
        }
        self.note_ends(the_loop, cursors, &lasts);
        lasts
    }

    /// What follows an innermost loop mostly goes on where that has stopped.
    pub(super) fn note_ends(&mut self, the_loop: &NestLoop, cursors: &[Polynomial], values: &[Value]) {
        for (cursor, &value) in cursors.iter().zip(values) {
            self.note(cursor.substituted(the_loop.counter, &the_loop.count), value, false);
        }
    }
}
