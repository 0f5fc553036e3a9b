//! Colours what the greedy order cannot, by tabu search (Hertz and de Werra).
//!
//! Every bundle gets registers, clashes or not, in the order of the code, which is right for straight code.
//! Each step then makes the change to a clashing bundle that leaves the fewest clashes, short of undoing a recent one.

use super::bundles::{Bundles, WebRef};
use crate::machine::{Register, RegisterEnv, RegisterSet};

/// A place that was left stays closed for at least so many steps, and for up to twice as many more.
const TENURE: u32 = 7;

/// A place that a bundle may have.
struct TabuPlace {
    /// The index of its first register in its class.
    start: usize,
    closed_until: u32,
}

/// A change of one bundle's place. The least is the best.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Relocation {
    clashes_after: i32,
    tie_break: u32,
    /// The position among the bundles that are searched.
    at: usize,
    candidate: usize,
}

struct TabuSearch<'a> {
    all: &'a Bundles,
    env: &'a RegisterEnv<'a>,
    /// For each bundle, the index of its first web among all webs.
    first_web: Vec<usize>,
    /// For each web, those of other bundles that it meets.
    neighbours: Vec<Vec<u32>>,
    /// For each web and unit, how many of its neighbours are there.
    occupancy: Vec<[u16; RegisterSet::CAPACITY]>,
    /// By bundle.
    classes: Vec<&'static [Register]>,
}

/// For each bundle that is among `bundles`, the index of its first register in its class. Gives up after `patience`
/// steps with no progress.
pub(super) fn search(all: &Bundles, bundles: &[usize], env: &RegisterEnv, patience: u32) -> Option<Vec<Option<usize>>> {
    let mut search = TabuSearch::new(all, env);
    let mut candidates: Vec<Vec<TabuPlace>> = bundles.iter().map(|&bundle| search.candidates(bundle)).collect();

    // The bundles with the fewest choices are placed first, each where it clashes least.
    let mut by_choice: Vec<usize> = (0..bundles.len()).collect();
    by_choice.sort_by_key(|&at| (candidates[at].len() / all.bundles[bundles[at]].webs.len(), at));
    let mut taken = vec![0; bundles.len()];
    let mut clashes = 0;
    for at in by_choice {
        let costs = candidates[at].iter().map(|candidate| search.clashes(bundles[at], candidate.start));
        let (cost, cheapest) = costs.zip(0..).min()?;
        taken[at] = cheapest;
        clashes += cost;
        search.occupy(bundles[at], candidates[at][cheapest].start, 1);
    }

    let mut fewest = clashes;
    let mut step = 0u32;
    let mut deadline = patience;
    while clashes > 0 {
        step += 1;
        if step > deadline {
            return None;
        }

        let mut best = None;
        for (at, &bundle) in bundles.iter().enumerate() {
            let now = search.clashes(bundle, candidates[at][taken[at]].start);
            if now == 0 {
                continue;
            }
            for (index, candidate) in candidates[at].iter().enumerate() {
                if index == taken[at] {
                    continue;
                }
                let clashes_after = clashes - now + search.clashes(bundle, candidate.start);
                // A closed place may be taken all the same if that beats every colouring so far.
                let is_allowed = candidate.closed_until < step || clashes_after < fewest;
                let tie_break = scrambled(step, at * RegisterSet::CAPACITY + index);
                let change = Relocation { clashes_after, tie_break, at, candidate: index };
                if is_allowed && best.is_none_or(|best| change < best) {
                    best = Some(change);
                }
            }
        }
        let Some(Relocation { clashes_after, tie_break, at, candidate }) = best else { continue };

        let left = &mut candidates[at][taken[at]];
        left.closed_until = step + TENURE + tie_break % (2 * TENURE);
        search.occupy(bundles[at], left.start, -1);
        search.occupy(bundles[at], candidates[at][candidate].start, 1);
        taken[at] = candidate;
        clashes = clashes_after;
        if clashes < fewest {
            fewest = clashes;
            deadline = step + patience;
        }
    }

    let mut starts = vec![None; all.bundles.len()];
    for at in 0..bundles.len() {
        starts[bundles[at]] = Some(candidates[at][taken[at]].start);
    }
    // The steps have scattered the bundles, so each goes back to its first free place, where less has to be saved.
    if step > 0 {
        for (&bundle, own) in bundles.iter().zip(&candidates) {
            search.move_to(bundle, &mut starts, own.iter().map(|candidate| candidate.start));
        }
    }
    let mut places = vec![&[][..]; all.bundles.len()];
    for (&bundle, own) in bundles.iter().zip(&candidates) {
        places[bundle] = own;
    }
    search.follow_hints(&mut starts, &places);
    Some(starts)
}

/// Breaks ties, differently in each step.
fn scrambled(step: u32, choice: usize) -> u32 {
    let mixed = (u64::from(step) << 32 | choice as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as u32
}

impl<'a> TabuSearch<'a> {
    fn new(all: &'a Bundles, env: &'a RegisterEnv<'a>) -> Self {
        let mut first_web = Vec::with_capacity(all.bundles.len());
        let mut web_count = 0;
        for bundle in &all.bundles {
            first_web.push(web_count);
            web_count += bundle.webs.len();
        }

        let mut neighbours = Vec::with_capacity(web_count);
        for (own, bundle) in all.bundles.iter().enumerate() {
            for web in &bundle.webs {
                let places = web.neighbours.ones().map(|node| all.places[node]).filter(|place| place.bundle != own);
                let mut others: Vec<u32> = places.map(|place| (first_web[place.bundle] + place.web) as u32).collect();
                others.sort_unstable();
                others.dedup();
                neighbours.push(others);
            }
        }

        let occupancy = vec![[0; RegisterSet::CAPACITY]; web_count];
        let classes = all.bundles.iter().map(|bundle| env.machine.registers(bundle.ty)).collect();
        TabuSearch { all, env, first_web, neighbours, occupancy, classes }
    }

    /// The bundle's webs, each with its register.
    fn row(&self, bundle: usize, start: usize) -> impl Iterator<Item = (usize, Register)> + use<> {
        let class = self.classes[bundle];
        let first = self.first_web[bundle];
        let wrapped = move |at: usize| if at < class.len() { at } else { at % class.len() };
        (0..self.all.bundles[bundle].webs.len()).map(move |web| (first + web, class[wrapped(start + web)]))
    }

    /// Where the bundle may start, first wherever nothing has to be saved.
    fn candidates(&self, bundle: usize) -> Vec<TabuPlace> {
        let webs = &self.all.bundles[bundle].webs;
        let count = self.classes[bundle].len();
        let fits = |&start: &usize| {
            (start + webs.len() <= count || self.env.machine.lists_wrap())
                && self.row(bundle, start).zip(webs).all(|((_, register), web)| web.allowed.contains(register))
        };
        let mut starts: Vec<usize> = (0..count).filter(fits).collect();
        starts.sort_by_key(|&start| self.row(bundle, start).any(|(_, register)| self.env.spare.touches(register)));
        starts.into_iter().map(|start| TabuPlace { start, closed_until: 0 }).collect()
    }

    /// Moves the bundle to the first of these starts at which it meets nothing.
    fn move_to(&mut self, bundle: usize, starts: &mut [Option<usize>], mut choices: impl Iterator<Item = usize>) {
        if let Some(from) = starts[bundle]
            && let Some(to) = choices.find(|&start| self.clashes(bundle, start) == 0)
        {
            self.occupy(bundle, from, -1);
            self.occupy(bundle, to, 1);
            starts[bundle] = Some(to);
        }
    }

    /// Saves the moves that one bundle can save by itself, the most important last. `places` has each one's candidates.
    fn follow_hints(&mut self, starts: &mut [Option<usize>], places: &[&[TabuPlace]]) {
        let all = self.all;
        for (own, other) in all.hints.iter().rev().flat_map(|hint| hint.both_ways()) {
            let register = |place: WebRef, start: usize| self.row(place.bundle, start).nth(place.web).map(|(_, it)| it);
            let place = all.places[own];
            let partner = all.places[other];
            let hinted = starts[partner.bundle].and_then(|start| register(partner, start));
            let mut choices = places[place.bundle].iter().map(|candidate| candidate.start);
            let start = choices.find(|&start| register(place, start) == hinted);
            self.move_to(place.bundle, starts, start.into_iter());
        }
    }

    /// How many units of its neighbours the bundle would overlap at this start.
    fn clashes(&self, bundle: usize, start: usize) -> i32 {
        let at = |(web, register): (usize, Register)| &self.occupancy[web][units(register)];
        self.row(bundle, start).flat_map(at).map(|&count| i32::from(count)).sum()
    }

    /// Tells the bundle's neighbours that it has come to this start, with a `change` of 1, or left it, with -1.
    fn occupy(&mut self, bundle: usize, start: usize, change: i16) {
        for (web, register) in self.row(bundle, start) {
            for &other in &self.neighbours[web] {
                let counts = &mut self.occupancy[other as usize][units(register)];
                for count in counts.iter_mut() {
                    *count = count.wrapping_add_signed(change);
                }
            }
        }
    }
}

fn units(register: Register) -> std::ops::Range<usize> {
    usize::from(register.first)..usize::from(register.first + register.width)
}
