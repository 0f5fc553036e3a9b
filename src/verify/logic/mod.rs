//! Terms, and the questions that the checker asks about them under the facts of a path.
//!
//! Every answer errs on one side only: "yes" is a theorem, and "no" may mean that it was not found.

mod context;
mod elimination;
mod equality;
mod form;
mod term;
#[cfg(test)]
mod tests;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use context::FactContext;
use form::{AtomKind, Forms, TRIPS};

pub use form::{AtomId, Interval, LinearForm, UNBOUNDED, ValueNumber, gcd, signed};
pub use term::{Args, NameId, Op, SumAddend, SumShape, TermComparison, TermId, TermTable};

/// How many facts about different distances are used together.
const MOST_TOGETHER: usize = 4;
/// What is worked out for a set of facts is kept for so many sets. Any can be worked out again.
const MOST_CONTEXTS: usize = 1024;

/// Forms that are known not to be negative.
pub type Facts = Vec<ValueNumber>;

/// Which facts a question is put to. Fewer make it cheaper.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Reach {
    /// Those about its own unknowns alone, or about those that limit its trips.
    Near,
    /// Also those that name all its unknowns that any fact names, and those about what they name.
    Middle,
    /// All that are linked to it. Only these include the overlap tests, where there are many.
    Far,
}

pub struct Logic {
    pub terms: TermTable,
    /// The first has no claims.
    contexts: Vec<FactContext>,
    numbers: FxHashMap<SmallVec<[ValueNumber; 8]>, usize>,
}

impl std::ops::Deref for Logic {
    type Target = TermTable;

    fn deref(&self) -> &TermTable {
        &self.terms
    }
}

impl std::ops::DerefMut for Logic {
    fn deref_mut(&mut self) -> &mut TermTable {
        &mut self.terms
    }
}

impl Logic {
    pub fn new(word: u8) -> Logic {
        Logic { terms: TermTable::new(word), contexts: vec![FactContext::default()], numbers: FxHashMap::default() }
    }

    /// Frees what was worked out for the facts so far.
    pub fn forget_facts(&mut self) {
        self.contexts.truncate(1);
        self.numbers.clear();
    }

    /// Adds a claim to the facts, unless it says nothing new on its face.
    pub fn assume(&mut self, facts: &mut Facts, claim: LinearForm) {
        if self.recall(facts, &claim) != Some(true) {
            facts.push(self.terms.forms.intern(claim));
        }
    }

    pub fn confine(&mut self, facts: &mut Facts, term: TermId, (least, most): Interval) {
        let form = self.form(term).clone();
        self.assume(facts, form.times(-1).offset(most));
        self.assume(facts, form.offset(-least));
    }

    pub fn settle(&mut self, facts: &[ValueNumber], condition: TermComparison) -> Option<bool> {
        let claim = self.claim(condition);
        self.decide(facts, &claim)
    }

    /// The first answer that the facts within some reach give, from the nearest up to `most`.
    fn ask<T>(
        &mut self,
        (facts, most): (&[ValueNumber], Reach),
        form: &LinearForm,
        mut question: impl FnMut(&mut FactContext, &mut Forms) -> Option<T>,
    ) -> Option<T> {
        if self.contexts.len() > MOST_CONTEXTS {
            self.forget_facts();
        }
        let forms = &self.terms.forms;
        let supports: SmallVec<[u128; 16]> = facts.iter().map(|&fact| forms.support(&forms[fact])).collect();
        let with = |start: u128, is_taken: &dyn Fn(u128) -> bool| {
            supports.iter().filter(|&&own| is_taken(own)).fold(start, |all, own| all | own)
        };
        let own = forms.support(form);
        let mut last = None;
        let mut support = with(own, &|its| its & own & TRIPS != 0);
        // An unknown that no fact speaks of, such as an index into a table, must not hide the facts about all the others.
        let spoken_of = own & !TRIPS & with(0, &|_| true);
        for reach in [Reach::Near, Reach::Middle, Reach::Far].into_iter().filter(|&reach| reach <= most) {
            match reach {
                Reach::Near => {}
                Reach::Middle => support = with(support, &|its| spoken_of & !its == 0),
                Reach::Far => {
                    for _ in 0..facts.len() {
                        support = with(support, &|its| its & support != 0);
                    }
                }
            }
            let relevant: SmallVec<[ValueNumber; 8]> =
                facts.iter().zip(&supports).filter(|(_, its)| *its & !support == 0).map(|it| *it.0).collect();
            if last.replace(relevant.len()) == Some(relevant.len()) {
                continue;
            }
            let lone = self.lone(&relevant, form);
            let others: SmallVec<[ValueNumber; 8]> = relevant.into_iter().filter(|fact| !lone.contains(fact)).collect();
            // First without any lone fact, and then, if the question is worth it, with each in turn.
            let lone = if most == Reach::Far { &lone[..] } else { &[] };
            for one in std::iter::once(None).chain(lone.iter().copied().map(Some)) {
                let context = self.context(others.iter().copied().chain(one).collect());
                if let Some(answer) = question(&mut self.contexts[context], &mut self.terms.forms) {
                    return Some(answer);
                }
            }
        }
        if most < Reach::Far || own & TRIPS == 0 {
            return None;
        }
        // The other exits of a loop bound its trips too, and so many facts may crowd out those that matter.
        let fewest = facts.iter().zip(&supports).filter(|(_, its)| *its & !own == 0).map(|it| *it.0).collect();
        let context = self.context(fewest);
        question(&mut self.contexts[context], &mut self.terms.forms)
    }

    /// Whether it is a whole word made of several unknowns, and the same in every trip. The `scale` may make up for low
    /// bits that are zero.
    fn is_distance(&self, atom: AtomId, scale: i128) -> bool {
        let AtomKind::Wrap(inner, bits) = *self.forms.kind(atom) else { return false };
        self.word.checked_sub(bits).is_some_and(|zeros| scale == 1 << zeros)
            && self.forms.support(&self.forms[inner]) & TRIPS == 0
            && self.forms[inner].terms.len() > 1
    }

    /// Whether the claim puts a constant limit on this remainder, or on one that is a constant away. Counts have such a
    /// limit, and the distances of overlap tests do not.
    fn caps(&self, claim: &LinearForm, atom: AtomId) -> bool {
        let [(capped, -1)] = claim.terms[..] else { return false };
        match (self.forms.kind(capped), self.forms.kind(atom)) {
            (&AtomKind::Wrap(one, _), &AtomKind::Wrap(other, _)) => {
                // A guard counts from the counter up to its bound, and an exit test may subtract the other way round.
                let terms = &self.forms[other].terms;
                self.forms[one].terms == *terms || self.forms[one].times(-1).terms == *terms
            }
            _ => false,
        }
    }

    /// Whether the claim sets a distance against a length that is no constant, as a test of two ranges for overlap does.
    pub fn compares_distance(&self, claim: &LinearForm) -> bool {
        claim.terms.len() > 1
            && self.forms.support(claim) & TRIPS == 0
            && claim.terms.iter().any(|term| self.is_distance(term.0, 1))
    }

    /// The facts that alone speak of some distance, as overlap tests do, if there are many. They are used one at a time.
    /// What bounds the trips or their count is never among them, since each test needs it.
    fn lone(&self, facts: &[ValueNumber], form: &LinearForm) -> SmallVec<[ValueNumber; 8]> {
        let forms = &self.forms;
        let is_lone = |&fact: &ValueNumber| {
            let others = || facts.iter().filter(|&&other| other != fact).map(|&other| &forms[other]).chain([form]);
            let is_own = |&(atom, scale): &(AtomId, i128)| {
                self.is_distance(atom, scale)
                    && others().all(|other| !forms.mentions(other, atom))
                    && !facts.iter().any(|&other| self.caps(&forms[other], atom))
            };
            forms.support(&forms[fact]) & TRIPS == 0 && forms[fact].terms.iter().any(is_own)
        };
        if facts.len() <= MOST_TOGETHER {
            return SmallVec::new();
        }
        let lone: SmallVec<[ValueNumber; 8]> = facts.iter().copied().filter(is_lone).collect();
        if lone.len() > MOST_TOGETHER { lone } else { SmallVec::new() }
    }

    /// The number of the context with these facts. It is built on that of their longest prefix which has one.
    fn context(&mut self, facts: SmallVec<[ValueNumber; 8]>) -> usize {
        let forms = &self.terms.forms;
        let mut prefixes = (1..=facts.len()).rev();
        let (len, parent) = prefixes.find_map(|len| Some((len, *self.numbers.get(&facts[..len])?))).unwrap_or((0, 0));
        if len == facts.len() {
            return parent;
        }
        self.contexts.push(self.contexts[parent].with(forms, facts[len..].iter().map(|&fact| &forms[fact])));
        self.numbers.insert(facts, self.contexts.len() - 1);
        self.contexts.len() - 1
    }

    pub fn bounds(&mut self, facts: &[ValueNumber], form: &LinearForm) -> Interval {
        let own = self.forms.range(form);
        if own.0 >= own.1 {
            return own;
        }
        if let Some(range) = self.stated_range(facts, form) {
            return range;
        }
        self.ask((facts, Reach::Near), form, |context, forms| Some(context.bounds(forms, form))).unwrap_or(own)
    }

    /// The range of a plain unknown, if each fact that may bear on it sets it against a constant. Most that are asked
    /// about are such, and need no elimination.
    fn stated_range(&self, facts: &[ValueNumber], form: &LinearForm) -> Option<Interval> {
        let atom = form.as_atom().filter(|&atom| self.is_plain(atom))?;
        let support = self.forms.support(form);
        let (mut least, mut most) = self.forms.range_of(atom);
        for fact in facts.iter().map(|&fact| &self.forms[fact]) {
            match fact.terms[..] {
                [(own, 1)] if own == atom => least = least.max(-fact.constant),
                [(own, -1)] if own == atom => most = most.min(fact.constant),
                _ if self.forms.support(fact) & support != 0 => return None,
                _ => {}
            }
        }
        (least <= most).then_some((least, most))
    }

    /// Whether the claim holds, where its range or a fact that reads the same tells.
    pub fn recall(&self, facts: &[ValueNumber], claim: &LinearForm) -> Option<bool> {
        let is_fact = |form: &LinearForm| facts.iter().any(|&fact| self.forms[fact] == *form);
        let (least, most) = self.forms.range(claim);
        if least >= 0 || is_fact(claim) {
            Some(true)
        } else if most < 0 || is_fact(&claim.negated()) {
            Some(false)
        } else {
            None
        }
    }

    pub fn decide(&mut self, facts: &[ValueNumber], claim: &LinearForm) -> Option<bool> {
        self.decide_within(Reach::Far, facts, claim)
    }

    pub fn decide_within(&mut self, reach: Reach, facts: &[ValueNumber], claim: &LinearForm) -> Option<bool> {
        self.recall(facts, claim).or_else(|| {
            self.ask((facts, reach), claim, |context, forms| {
                let (least, most) = context.bounds(forms, claim);
                (least >= 0 || most < 0).then_some(least >= 0)
            })
        })
    }

    /// Whether the facts that lie near any one of them contradict one another.
    pub fn is_contradictory(&mut self, facts: &[ValueNumber]) -> bool {
        facts.iter().rev().any(|&fact| {
            let form = self.forms[fact].clone();
            let question = |context: &mut FactContext, forms: &mut Forms| context.is_contradictory(forms).then_some(());
            self.forms.range(&form).1 < 0 || self.ask((facts, Reach::Near), &form, question).is_some()
        })
    }

    /// Whether the remainder of the form by `2^bits` lies in the window.
    fn lies_within(&mut self, facts: (&[ValueNumber], Reach), form: &LinearForm, bits: u8, window: Interval) -> bool {
        match form.as_constant() {
            Some(constant) => (window.0..=window.1).contains(&(constant & ((1 << bits) - 1))),
            None => self.ask(facts, form, |context, forms| context.lift_into(forms, form, bits, window)).is_some(),
        }
    }

    /// Whether two runs of bytes, each an address and a size, share none.
    pub fn are_apart(&mut self, facts: &[ValueNumber], one: TermId, size: u32, other: TermId, its_size: u32) -> bool {
        let gap = self.forms.modular(&self.form(other).clone().plus(self.form(one), -1), self.word);
        let window = |bits: u8| (size.into(), (1 << bits) - i128::from(its_size));
        // Runs that are apart in their low bits are apart. Two `int` indices show that whether or not one wraps.
        let half = self.word / 2;
        let low_gap = self.forms.modular(&gap, half);
        if low_gap.terms.is_empty() && self.lies_within((facts, Reach::Near), &low_gap, half, window(half)) {
            return true;
        }
        self.lies_within((facts, Reach::Far), &gap, self.word, window(self.word))
    }
}
