//! What a set of claims says of a form.
//!
//! Linear reasoning sees a remainder as a variable with a range. What ties it to the rest is a *lift*: a sum that equals
//! it modulo `2^bits`, made by trading atoms for the remainders that the claims speak of. Where a lift stays within one
//! period, the remainder is that lift less a constant.
//!
//! ```text
//! claims: span = (end - i) mod 2^64, 4 * k + 4 < span       asked: (end - i - 4 * k) mod 2^64
//! lift:   span - 4 * k, which lies in 5..2^64               so it is not zero
//! ```

use std::rc::Rc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::elimination;
use super::form::{AtomId, AtomKind, Forms, Interval, LinearForm, UNBOUNDED};
use super::term::Op;

/// How many remainders one lift may bring in, and how many lifts are tried.
const MOST_TRADES: usize = 3;
const MOST_LIFTS: usize = 12;
/// How often the open remainders are gone through for one set of claims.
const MOST_CLOSING_SWEEPS: usize = 3;

#[derive(Default)]
pub struct FactContext {
    /// None of these is negative.
    rows: Vec<LinearForm>,
    /// The remainders and quotients that the rows are made of.
    known: Vec<AtomId>,
    /// The remainders among them that no row equates with a lift.
    open: Vec<AtomId>,
    /// Each of the others with what it equals, in the order in which that was found.
    closed: Vec<(AtomId, LinearForm)>,
    /// Open remainders, each with its sum in other words, so that it can be traded for where the sum as written cannot.
    restated: Vec<(AtomId, LinearForm)>,
    /// A count of trips that has reached its bound, and a form that is zero and takes it off once.
    settled: Vec<(AtomId, LinearForm)>,
    is_contradictory: bool,
    bounds: FxHashMap<LinearForm, Interval>,
    lifts: FxHashMap<(LinearForm, u8), Rc<[LinearForm]>>,
}

/// The rows that define a quotient.
fn definition(forms: &Forms, atom: AtomId) -> Option<[LinearForm; 2]> {
    let AtomKind::Floor(inner, divisor) = *forms.kind(atom) else { return None };
    let rest = forms[inner].clone().plus(&atom.into(), -divisor);
    Some([rest.times(-1).offset(divisor - 1), rest])
}

/// What one remainder is taken of, with another in the place of each of that one's two atoms in turn. With `m` for `n - i`,
/// the sum `n - 2 * i` is `m - i` or `2 * m - n`. A single trade would only make `i` into `n` and back.
fn in_terms_of(forms: &Forms, atom: AtomId, other: AtomId) -> SmallVec<[LinearForm; 2]> {
    let mut sums = SmallVec::new();
    let (&AtomKind::Wrap(own, bits), &AtomKind::Wrap(its, its_bits)) = (forms.kind(atom), forms.kind(other)) else {
        return sums;
    };
    let own = &forms[own];
    let its = &forms[its];
    let [(one, one_scale @ (1 | -1)), (two, two_scale @ (1 | -1))] = its.terms[..] else { return sums };
    let times = [own.scale_of(one) * one_scale, own.scale_of(two) * two_scale];
    if its_bits >= bits && times[0] != times[1] && !times.contains(&0) {
        sums.extend(times.map(|times| own.clone().plus(its, -times).plus(&other.into(), times).reduced(bits)));
    }
    sums
}

fn shifted((least, most): Interval, by: i128) -> Interval {
    let moved = |end: i128| if end.abs() >= UNBOUNDED { end } else { end + by };
    (moved(least), moved(most))
}

impl FactContext {
    /// What these further claims make of this context.
    pub fn with<'f>(&self, forms: &Forms, claims: impl Iterator<Item = &'f LinearForm>) -> FactContext {
        let mut context = FactContext {
            rows: self.rows.clone(),
            known: self.known.clone(),
            open: self.open.clone(),
            closed: self.closed.clone(),
            is_contradictory: self.is_contradictory,
            ..FactContext::default()
        };
        // A claim about a remainder that is new says nothing of the others, until that one is tied to them.
        let mut are_apart = true;
        for claim in claims {
            let is_new = |&(atom, _): &(AtomId, i128)| {
                matches!(forms.kind(atom), AtomKind::Wrap(..)) && !context.known.contains(&atom)
            };
            are_apart &= claim.terms.iter().any(is_new);
            context.rows.push(claim.clone());
            context.learn(forms, claim);
        }
        for index in self.known.len()..context.known.len() {
            context.round_off(forms, context.known[index]);
        }
        context.close_remainders(forms, if are_apart { self.open.len() } else { 0 });
        context.settle_counts(forms);
        context.restate_remainders(forms);
        context
    }

    /// Ties the open remainders to lifts, at first only those from `first` on. One that is closed may close others.
    fn close_remainders(&mut self, forms: &Forms, mut first: usize) {
        for _ in 0..MOST_CLOSING_SWEEPS {
            let open = self.open[std::mem::take(&mut first)..].to_vec();
            let mut has_news = false;
            for atom in open {
                has_news |= self.relate(forms, atom);
            }
            if !has_news {
                break;
            }
        }
    }

    /// Finds the counts of trips that have reached their bounds: a row that takes one off can be nothing but zero.
    fn settle_counts(&mut self, forms: &Forms) {
        for row in self.rows.clone() {
            let is_count =
                |&&(atom, scale): &&(AtomId, i128)| scale == -1 && matches!(forms.op(atom), Some(Op::Trips(_)));
            let Some(&(count, _)) = row.terms.iter().find(is_count) else { continue };
            if self.settled.iter().all(|(known, _)| *known != count) && self.linear_bounds(forms, &row).1 == 0 {
                self.settled.push((count, row));
            }
        }
    }

    fn restate_remainders(&mut self, forms: &Forms) {
        for &atom in &self.open {
            if let Some(sum) = self.restate(forms, atom) {
                self.restated.push((atom, sum));
            }
            for &other in self.open.iter().filter(|&&other| other != atom) {
                self.restated.extend(in_terms_of(forms, atom, other).into_iter().map(|sum| (atom, sum)));
            }
        }
    }

    /// What the remainder is taken of, without the closed remainders, if it has any.
    fn restate(&self, forms: &Forms, atom: AtomId) -> Option<LinearForm> {
        let AtomKind::Wrap(inner, bits) = *forms.kind(atom) else { return None };
        let mut sum = forms[inner].clone();
        for (closed, value) in &self.closed {
            let scale = sum.scale_of(*closed);
            sum.add(*closed, -scale);
            sum = sum.plus(value, scale).reduced(bits);
        }
        (sum != forms[inner] && sum.scale_of(atom) == 0).then_some(sum)
    }

    fn learn(&mut self, forms: &Forms, form: &LinearForm) {
        for &(atom, _) in &form.terms {
            let (AtomKind::Wrap(inner, _) | AtomKind::Floor(inner, _)) = *forms.kind(atom) else { continue };
            if !self.known.contains(&atom) {
                self.known.push(atom);
                self.learn(forms, &forms[inner]);
                match definition(forms, atom) {
                    Some(rows) => self.rows.extend(rows),
                    None => self.open.push(atom),
                }
            }
        }
    }

    /// States the bounds of a quotient as rows. It is a whole number, which is lost if it is eliminated before what it
    /// is taken of: `n >= 8` and `4 * q >= n - 3` give `q >= 2`, and not just `q >= 5 / 4`.
    fn round_off(&mut self, forms: &Forms, atom: AtomId) {
        if !matches!(forms.kind(atom), AtomKind::Floor(..)) {
            return;
        }
        let quotient = LinearForm::from(atom);
        let (least, most) = self.linear_bounds(forms, &quotient);
        if least > forms.range_of(atom).0 {
            self.rows.push(quotient.clone().offset(-least));
        }
        if most < forms.range_of(atom).1 {
            self.rows.push(quotient.times(-1).offset(most));
        }
        self.bounds.clear();
    }

    /// A remainder and a lift of it differ by a multiple of the period, and their bounds may tell which. Says whether they
    /// did.
    fn relate(&mut self, forms: &Forms, atom: AtomId) -> bool {
        let AtomKind::Wrap(inner, bits) = *forms.kind(atom) else { return false };
        for lift in self.find_lifts(forms, &forms[inner], bits, Some(atom)) {
            let gap = lift.clone().plus(&atom.into(), -1);
            let (least, most) = self.linear_bounds(forms, &gap);
            // The least and the greatest multiple of the period that the gap may be.
            let low = -(-least >> bits << bits);
            let high = most >> bits << bits;
            if self.is_contradictory || low > high {
                self.is_contradictory = true;
                return false;
            }
            if low == high {
                self.rows.extend([gap.times(-1).offset(high), gap.offset(-low)]);
                self.closed.push((atom, lift.offset(-low)));
                self.bounds.clear();
                self.open.retain(|&other| other != atom);
                return true;
            }
        }
        false
    }

    pub fn is_contradictory(&mut self, forms: &Forms) -> bool {
        let rows: Vec<&LinearForm> = self.rows.iter().collect();
        self.is_contradictory || elimination::bounds(forms, &rows, &LinearForm::default()).is_none()
    }

    /// Under claims that contradict one another, any answer is right.
    fn linear_bounds(&mut self, forms: &Forms, form: &LinearForm) -> Interval {
        let key = LinearForm { terms: form.terms.clone(), constant: 0 };
        if let Some(&range) = self.bounds.get(&key) {
            return shifted(range, form.constant);
        }
        let unknown = form.terms.iter().filter(|term| !self.known.contains(&term.0));
        let own: Vec<LinearForm> = unknown.filter_map(|term| definition(forms, term.0)).flatten().collect();
        // Only the rows that are linked to the form by their atoms go into the elimination.
        let mut left: Vec<&LinearForm> = self.rows.iter().chain(&own).collect();
        let mut atoms = form.terms.iter().map(|term| term.0).collect::<SmallVec<[AtomId; 16]>>();
        let mut rows = Vec::new();
        while let Some(atom) = atoms.pop() {
            for row in left.extract_if(.., |row| row.scale_of(atom) != 0) {
                atoms.extend(row.terms.iter().map(|term| term.0).filter(|&other| other != atom));
                rows.push(row);
            }
        }
        let range = if rows.is_empty() { Some(forms.range(&key)) } else { elimination::bounds(forms, &rows, &key) };
        self.is_contradictory |= range.is_none();
        let range = range.unwrap_or_default();
        self.bounds.insert(key, range);
        shifted(range, form.constant)
    }

    fn find_lifts(&self, forms: &Forms, form: &LinearForm, bits: u8, without: Option<AtomId>) -> Vec<LinearForm> {
        let mut search = Search { context: self, forms, bits, found: Vec::new() };
        // The form as it is comes first, or the trades for the tests of an unrolled loop would crowd it out.
        for trades in 0..=MOST_TRADES {
            search.run(form.clone(), &mut without.into_iter().collect(), &mut Vec::new(), trades);
        }
        search.found.sort_by_key(|lift| lift.terms.len());
        search.found
    }

    /// A sum that equals the form modulo `2^bits` and lies within `window`, a part of the first period.
    pub fn lift_into(
        &mut self,
        forms: &mut Forms,
        form: &LinearForm,
        bits: u8,
        window: Interval,
    ) -> Option<LinearForm> {
        self.lift_as_it_is(forms, form, bits, window).or_else(|| {
            let settled = self
                .settled
                .iter()
                .fold(form.clone(), |form, (count, zero)| form.clone().plus(zero, form.scale_of(*count)));
            (settled != *form).then(|| self.lift_as_it_is(forms, &settled, bits, window))?
        })
    }

    fn lift_as_it_is(
        &mut self,
        forms: &mut Forms,
        form: &LinearForm,
        bits: u8,
        window: Interval,
    ) -> Option<LinearForm> {
        let form = self.linearized(forms, &forms.modular(form, bits));
        let mut key = (forms.modular(&form, bits), bits);
        let constant = std::mem::take(&mut key.0.constant);
        let lifts = self.lifts.get(&key).cloned().unwrap_or_else(|| self.find_lifts(forms, &key.0, bits, None).into());
        self.lifts.entry(key).or_insert_with(|| lifts.clone());
        lifts.iter().find_map(|lift| {
            let (least, most) = shifted(self.linear_bounds(forms, lift), constant);
            let start = least >> bits << bits;
            let fits = least > -UNBOUNDED && most < UNBOUNDED && window.0 <= least - start && most - start <= window.1;
            fits.then(|| lift.clone().offset(constant - start))
        })
    }

    /// The same number, with lifts in place of the remainders that the claims do not speak of.
    pub fn linearized(&mut self, forms: &mut Forms, form: &LinearForm) -> LinearForm {
        let mut sum = LinearForm::constant(form.constant);
        for &(atom, scale) in &form.terms {
            let lifted = match *forms.kind(atom) {
                AtomKind::Wrap(inner, bits) if !self.known.contains(&atom) => {
                    self.lift_into(forms, &forms[inner].clone(), bits, (0, (1 << bits) - 1))
                }
                _ => None,
            };
            sum = sum.plus(&lifted.unwrap_or_else(|| atom.into()), scale);
        }
        sum
    }

    pub fn bounds(&mut self, forms: &mut Forms, form: &LinearForm) -> Interval {
        let linear = self.linearized(forms, form);
        self.linear_bounds(forms, &linear)
    }
}

struct Search<'a> {
    context: &'a FactContext,
    forms: &'a Forms,
    bits: u8,
    found: Vec<LinearForm>,
}

impl Search<'_> {
    /// Each atom is kept, or traded for a remainder that is not `used` yet.
    fn run(&mut self, form: LinearForm, used: &mut Vec<AtomId>, kept: &mut Vec<AtomId>, trades: usize) {
        let forms = self.forms;
        if self.found.len() == MOST_LIFTS {
            return;
        }
        let is_due = |atom: &AtomId| {
            !kept.contains(atom) && !used.contains(atom) && !matches!(forms.op(*atom), Some(Op::Trips(_)))
        };
        let Some(&(atom, scale)) = form.terms.iter().find(|term| is_due(&term.0)) else {
            if self.may_be_narrow(&form) && !self.found.contains(&form) {
                self.found.push(form);
            }
            return;
        };
        let as_written = self.context.open.iter().map(|&wrap| (wrap, None));
        let restated = self.context.restated.iter().map(|(wrap, sum)| (*wrap, Some(sum)));
        for (wrap, sum) in as_written.chain(restated) {
            if trades == 0 {
                break;
            }
            let AtomKind::Wrap(inner, own_bits) = *forms.kind(wrap) else { continue };
            let sum = sum.unwrap_or(&forms[inner]);
            let own = sum.scale_of(atom);
            if own == 0 || scale % own != 0 || used.contains(&wrap) {
                continue;
            }
            let times = scale / own;
            if u32::from(own_bits) + times.trailing_zeros() >= self.bits.into() {
                used.push(wrap);
                let traded = form.clone().plus(sum, -times).plus(&wrap.into(), times);
                let traded = traded.reduced(self.bits);
                // A sum of two remainders may have an atom twice, and the first trade then leaves it once.
                let is_halved = |atom: &AtomId| (1..form.scale_of(*atom).abs()).contains(&traded.scale_of(*atom).abs());
                let mut still_kept = kept.iter().copied().filter(|atom| !is_halved(atom)).collect();
                self.run(traded, used, &mut still_kept, trades - 1);
                used.pop();
            }
        }
        kept.push(atom);
        self.run(form, used, kept, trades);
        kept.pop();
    }

    /// The atoms that no row constrains must not fill more than a period by themselves.
    fn may_be_narrow(&self, form: &LinearForm) -> bool {
        let is_free = |term: &&(AtomId, i128)| self.context.rows.iter().all(|row| row.scale_of(term.0) == 0);
        let (least, most) =
            self.forms.range(&LinearForm { terms: form.terms.iter().filter(is_free).copied().collect(), constant: 0 });
        most - least < 1 << self.bits
    }
}
