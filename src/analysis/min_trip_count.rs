//! How many times a loop's counted test lets it go on.
//!
//! The count is a lower bound that is exact unless the counter wraps past its bound. Rewrites only rely on the bound:
//! they run that many iterations without the test and leave the rest to the original loop.

use super::induction::Affine;
use super::{AffineValues, Comparison, Dominators, Induction, NoWrap, Sum};
use crate::ir::{Block, Condition, Function, Linear, Meaning, Predicate, Terminator, Test, Type, Value, mask};

/// With a longer stride, a count that overflows its 64 bits could still be reached.
const MAX_EXACT_STRIDE: u64 = 1 << 16;

/// A branch that leaves the loop unless it takes the edge at `stay`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Exit {
    pub block: Block,
    pub stay: usize,
}

impl Exit {
    fn aborts(self, function: &Function) -> bool {
        function.aborts.contains(&function.blocks[self.block].terminator.edges()[1 - self.stay].to)
    }
}

/// Given the precondition, the test passes at least `distance / stride + extra` times in a row.
#[derive(Clone, Debug)]
pub(crate) struct MinTripCount {
    /// The branches that make this test. Every iteration meets one.
    pub exits: Vec<Exit>,
    /// The one exit ends the iteration, so the iteration whose test fails is whole too.
    pub at_latch: bool,
    pub precondition: Option<Comparison>,
    pub assumes: Vec<NoWrap>,
    pub stride: u64,
    /// If the loop ends by this test, it does so after exactly that many passes.
    pub exact: bool,
    width: u8,
    /// Unsigned, in `width` bits.
    pub(super) distance: Sum,
    extra: u64,
    /// The distance is a hardware counter's first value, so it counts whole iterations, not passes of the test.
    in_hardware: bool,
    pub(super) test: AffineTest,
}

/// An exit besides the counted one, whose test is known on entry to pass for some iterations. A bounds check is one.
#[derive(Clone, Debug)]
pub(crate) struct Check {
    pub exit: Exit,
    /// What has to hold on entry.
    pub precondition: Option<Comparison>,
    /// How often it then passes. `None` for a test of invariants, which always does.
    pub passes: Option<MinTripCount>,
}

impl Check {
    /// Those of the loop's exits that `count` does not stand for. A guard turns the whole call away if one would fail, so
    /// they are only those that are not meant to.
    pub fn all(function: &Function, induction: &Induction, count: &MinTripCount) -> Vec<Check> {
        let is_other = |&&block: &&Block| count.exits.iter().all(|exit| exit.block != block);
        let checks =
            induction.the_loop.blocks.iter().filter(is_other).filter_map(|&it| Check::at(function, induction, it));
        checks.filter(|check| check.exit.aborts(function)).collect()
    }

    fn at(function: &Function, induction: &Induction, block: Block) -> Option<Check> {
        let (exit, test) = affine_test(function, induction, block)?;
        let AffineTest { predicate, width, lhs, rhs, .. } = &test;
        if !lhs.assumes.is_empty() || !rhs.assumes.is_empty() {
            return None;
        }
        if lhs.step == 0 && rhs.step == 0 {
            let holds =
                Comparison { predicate: *predicate, width: *width, lhs: lhs.base.clone(), rhs: rhs.base.clone() };
            return Some(Check { exit, precondition: Some(holds), passes: None });
        }
        let passes = solve(&test)?;
        Some(Check { exit, precondition: passes.precondition.clone(), passes: Some(passes) })
    }
}

/// The test that keeps a loop going, with both sides affine. The left side has the greater step.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct AffineTest {
    pub predicate: Predicate,
    pub width: u8,
    pub lhs: Affine,
    pub rhs: Affine,
    /// By the format's promise, neither side wraps in a reading that suits the predicate.
    pub never_wraps: bool,
    /// That holds from one step before the first test.
    pub is_stepped: bool,
}

impl AffineTest {
    /// How often it can be made before a side breaks its promise.
    pub fn most_without_wrapping(&self) -> Option<u128> {
        let step = self.lhs.step.unsigned_abs().max(self.rhs.step.unsigned_abs());
        let steps = mask(self.width).checked_div(step)?;
        if !self.never_wraps {
            return None;
        }
        Some(u128::from(steps) + u128::from(!self.is_stepped))
    }
}

impl MinTripCount {
    pub fn new(function: &Function, induction: &Induction, dominators: &Dominators) -> Option<MinTripCount> {
        let blocks = &induction.the_loop.blocks;
        match blocks.iter().find(|&&block| function.blocks[block].terminator.counts_down()) {
            Some(&block) => of_hardware_loop(function, induction, block),
            None => {
                let mut counts = MinTripCount::of_each_test(function, induction, dominators);
                let is_usual = |count: &MinTripCount| !count.exits[0].aborts(function);
                let last = counts.next()?;
                if is_usual(&last) { Some(last) } else { counts.find(is_usual).or(Some(last)) }
            }
        }
    }

    /// One for each test that counts, the last in the body first.
    pub fn of_each_test(
        function: &Function,
        induction: &Induction,
        dominators: &Dominators,
    ) -> impl Iterator<Item = MinTripCount> {
        let the_loop = induction.the_loop;

        // An inner branch may copy the test into several blocks. Those copies count as one.
        let tests: Vec<(Exit, AffineTest)> =
            the_loop.blocks.iter().rev().filter_map(|&block| affine_test(function, induction, block)).collect();
        (0..tests.len()).filter_map(move |index| {
            let test = &tests[index].1;
            let exits: Vec<Exit> = tests.iter().filter(|(_, other)| other == test).map(|(exit, _)| *exit).collect();

            // A test counts only if no iteration can get around all its copies.
            let guarded = |&latch: &Block| exits.iter().any(|exit| dominators.dominates(exit.block, latch));
            if exits[0] != tests[index].0 || !the_loop.latches.iter().all(guarded) {
                return None;
            }

            let at_latch = matches!(exits[..], [Exit { block, stay }]
                if the_loop.latches == [block] && function.blocks[block].terminator.edges()[stay].to == the_loop.header);
            Some(MinTripCount { exits, at_latch, ..solve(test)? })
        })
    }

    /// A number that, divided by the stride, bounds the whole iterations from below, and its width.
    ///
    /// The narrow form is cheaper, but wraps to a useless bound at the largest counts; `wide` does not.
    pub fn span(&self, wide: bool) -> (Sum, u8) {
        let more =
            ((self.extra + u64::from(self.at_latch && !self.in_hardware)) as i64).wrapping_mul(self.stride as i64);
        if wide || self.width < 32 || self.distance.as_constant().is_some() {
            (self.distance.clone().extended(self.width, false).offset(more), 64)
        } else {
            (self.distance.clone().offset(more).truncated(self.width), self.width)
        }
    }

    /// A bound that leaves out the last iteration, after which alone the values that the loop hands on matter.
    pub fn but_the_last(&self) -> MinTripCount {
        let mut count = MinTripCount { at_latch: false, exact: false, ..self.clone() };
        if self.in_hardware {
            let width = self.width;
            let rhs = self.distance.clone();
            count.precondition = Some(Comparison { predicate: Predicate::Ult, width, lhs: Sum::default(), rhs });
            count.distance = count.distance.offset(-1).truncated(width);
        }
        count
    }

    /// Whether the narrow span is right even at the largest count.
    pub fn span_never_wraps(&self, affine_values: &AffineValues) -> bool {
        let more = self.span(false).0.plus(&self.distance, -1).truncated(self.width).as_constant();
        let most = more.and_then(|more| affine_values.range(&self.distance, self.width).1.checked_add(more as u64));
        self.width < 32 || most.is_some_and(|most| most <= mask(self.width))
    }

    /// Whether the loop goes on for ever, or until another exit, when its counter steps over the bound.
    pub fn may_miss_bound(&self) -> bool {
        let divides = |number: i64| number % self.stride as i64 == 0;
        self.test.predicate == Predicate::Ne
            && !(divides(self.distance.constant) && self.distance.terms().iter().all(|term| divides(term.1)))
    }

    /// The whole iterations, where that is a constant.
    pub fn known(&self) -> Option<u64> {
        self.span(true).0.as_constant().map(|span| span as u64 / self.stride)
    }

    /// How often the test passes before it fails, where that is a constant.
    pub fn backedge_count(&self) -> Option<u64> {
        let distance = self.distance.as_constant()?;
        if !self.exact || self.precondition.is_some() {
            return None;
        }
        ((distance as u64 & mask(self.width)) / self.stride).checked_add(self.extra)
    }

    /// Like the narrow [`MinTripCount::span`], for the passes of the test and in the counter's own width.
    pub fn passing_span(&self) -> (Sum, u8) {
        (self.distance.clone().offset((self.extra * self.stride) as i64).truncated(self.width), self.width)
    }

    /// The values that it is computed from.
    pub fn inputs(&self) -> Vec<Value> {
        [&self.test.lhs, &self.test.rhs].into_iter().flat_map(|side| side.base.values()).collect()
    }

    /// The count where some of its inputs are constants.
    pub fn given(&self, known: &dyn Fn(Value) -> Option<u64>) -> Option<MinTripCount> {
        let mut test = self.test.clone();
        let replace = |value: Value| Some(known(value).map_or(value.into(), |bits| Sum::constant(bits as i64)));
        for side in [&mut test.lhs, &mut test.rhs] {
            side.base = side.base.substitute(&replace)?.truncated(test.width);
        }
        Some(MinTripCount { exits: self.exits.clone(), at_latch: self.at_latch, ..solve(&test)? })
    }

    /// The most that the span can come to, in iterations.
    pub fn at_most(&self, affine_values: &AffineValues, wide: bool) -> u64 {
        let (span, width) = self.span(wide);
        affine_values.largest(&affine_values.extended(span, width, false)) / self.stride
    }
}

/// A trip that a masking loop makes with too few elements is not whole, so it is not counted.
fn of_hardware_loop(function: &Function, induction: &Induction, block: Block) -> Option<MinTripCount> {
    let the_loop = induction.the_loop;
    let Terminator::Branch(Condition { value, test: Test::Counter { more: true, step, masks } }, [again, done]) =
        &function.blocks[block].terminator
    else {
        return None;
    };
    let Type::Int(width) = function.ty(*value) else { return None };
    let left = induction.affine(&induction.affine_values.of(*value).truncated(width), width, u8::MAX)?;
    if the_loop.latches != [block]
        || again.to != the_loop.header
        || the_loop.contains(done.to)
        || left.step != -i64::from(*step)
    {
        return None;
    }

    let distance = left.base.clone().offset((*step).into()).truncated(width);
    let stride = u64::from(*step);
    let known = distance.as_constant().map(|first| first as u64 & mask(width));
    let zero = Affine { base: Sum::default(), step: 0, assumes: Vec::new() };
    Some(MinTripCount {
        exits: vec![Exit { block, stay: 0 }],
        at_latch: true,
        precondition: None,
        assumes: Vec::new(),
        stride,
        exact: known.map_or(!masks, |first| first > 0 && first % stride == 0),
        width,
        distance,
        extra: 0,
        in_hardware: true,
        test: AffineTest {
            predicate: Predicate::Ugt,
            width,
            lhs: left,
            rhs: zero,
            never_wraps: false,
            is_stepped: false,
        },
    })
}

fn affine_test(function: &Function, induction: &Induction, block: Block) -> Option<(Exit, AffineTest)> {
    let Terminator::Branch(condition, edges) = &function.blocks[block].terminator else { return None };
    let stay = match edges.each_ref().map(|edge| induction.the_loop.contains(edge.to)) {
        [true, false] => 0,
        [false, true] => 1,
        _ => return None,
    };
    let Comparison { predicate, width, lhs, rhs } = narrowed(induction.affine_values.comparison(*condition)?);
    let predicate = if stay == 0 { predicate } else { predicate.inverse() };
    let lhs = induction.affine(&lhs, width, 0)?;
    let rhs = induction.affine(&rhs, width, 0)?;
    let promise = overflow_promise(function, induction, *condition, predicate, width, [lhs.step, rhs.step]);
    let never_wraps = promise.is_some();
    let is_stepped = promise == Some(true);

    // One spelling for each test, so that copies of it compare equal.
    let (predicate, lhs, rhs) =
        if lhs.step < rhs.step { (predicate.swapped(), rhs, lhs) } else { (predicate, lhs, rhs) };
    Some((Exit { block, stay }, AffineTest { predicate, width, lhs, rhs, never_wraps, is_stepped }))
}

/// Whether the format promises that the compared values make these steps without wrapping, and if so, whether both are
/// invariant or have made a step before the first test.
fn overflow_promise(
    function: &Function,
    induction: &Induction,
    condition: Condition,
    predicate: Predicate,
    width: u8,
    steps: [i64; 2],
) -> Option<bool> {
    let sides = compared(function, induction.affine_values, condition, width)?;
    for signed in [false, true] {
        // Either reading suits a test for inequality.
        if signed != predicate.is_signed() && predicate != Predicate::Ne {
            continue;
        }
        let steady = sides.map(|side| induction.steady_step(function, side, width, signed));
        if steady == steps.map(|step| Some(step.into())) {
            return Some(
                sides.iter().all(|&side| induction.is_invariant(side) || induction.is_next(function, side, signed)),
            );
        }
    }
    None
}

/// The two values of `width` bits that the condition compares.
fn compared(function: &Function, affine_values: &AffineValues, condition: Condition, width: u8) -> Option<[Value; 2]> {
    let inst = affine_values.definition(function, condition.value)?;
    let [Meaning::Compare(_, lhs, rhs)] = &inst.op.meanings[..] else { return None };
    let is_plain = *lhs == Linear::offset(width, 0, 0) && *rhs == Linear::offset(width, 1, 0);
    if is_plain { inst.args[..].try_into().ok() } else { None }
}

/// A widened counter equals a constant exactly when its own bits do, and those may wrap freely.
fn narrowed(comparison: Comparison) -> Comparison {
    if let (Predicate::Eq | Predicate::Ne, Some(super::SumAtom::Extended { bits, signed, inner }), Some(_)) =
        (comparison.predicate, comparison.lhs.as_atom(), comparison.rhs.as_constant())
        && comparison.rhs.clone().extended(*bits, *signed).truncated(comparison.width) == comparison.rhs
    {
        return Comparison { width: *bits, lhs: (**inner).clone(), rhs: comparison.rhs.truncated(*bits), ..comparison };
    }
    comparison
}

/// The count of a test, with no exits yet. `None` unless its sides move toward each other.
fn solve(test: &AffineTest) -> Option<MinTripCount> {
    use Predicate::*;
    let width = test.width;
    let (predicate, low, high) = match test.predicate {
        Eq => return None,
        Ugt | Uge | Sgt | Sge => (test.predicate.swapped(), &test.rhs, &test.lhs),
        _ => (test.predicate, &test.lhs, &test.rhs),
    };
    // Sides that move toward each other cannot wrap before they meet.
    let closing = predicate == Ne || (low.step >= 0 && high.step <= 0);
    let stride = u64::try_from(low.step.checked_sub(high.step)?).ok()?;
    if !closing || stride == 0 || stride > mask(width) {
        return None;
    }

    let strict = matches!(predicate, Ult | Slt);
    let distance = high.base.clone().plus(&low.base, -1).offset(-i64::from(strict)).truncated(width);
    let extra = u64::from(predicate != Ne);
    let known = distance.as_constant().map(|distance| distance as u64 & mask(width));
    let mut count = MinTripCount {
        exits: Vec::new(),
        at_latch: false,
        precondition: (predicate != Ne).then(|| Comparison {
            predicate,
            width,
            lhs: low.base.clone(),
            rhs: high.base.clone(),
        }),
        assumes: low.assumes.iter().chain(&high.assumes).cloned().collect(),
        exact: match (predicate, known) {
            (Ne, Some(distance)) => distance % stride == 0,
            (Ne, None) => stride.is_power_of_two() && stride <= MAX_EXACT_STRIDE,
            _ => strict && stride == 1 || test.never_wraps && (width < 64 || stride <= MAX_EXACT_STRIDE),
        },
        stride,
        width,
        distance,
        extra,
        in_hardware: false,
        test: test.clone(),
    };

    // Between constants the precondition is settled, and the count is exact if the test then fails.
    if predicate != Ne
        && let (Some(first), Some(bound), Some(distance)) = (low.base.as_constant(), high.base.as_constant(), known)
    {
        count.precondition = None;
        if predicate.holds(width, first, bound) {
            let backedges = (distance / stride).wrapping_add(extra) as i64;
            let after = |start: i64, step: i64| start.wrapping_add(step.wrapping_mul(backedges));
            count.exact = !predicate.holds(width, after(first, low.step), after(bound, high.step));
        } else {
            count.distance = Sum::default();
            count.extra = 0;
            count.exact = true;
        }
    }

    // A count of 2^64 or near it has no room in a span.
    let overflows = count.distance.as_constant().is_some()
        && known.is_some_and(|known| known.checked_add(stride.saturating_mul(2)).is_none());
    count.exact &= count.assumes.is_empty() && !overflows;
    Some(count)
}
