//! Improves a schedule by simulated annealing, on all of a CPU's timings at once.
//!
//! A move rearranges a short window of the kernel and is priced where it is made, so the work grows as the body does.
//! Needing too many registers is allowed on the way, at a price. All arithmetic is on integers, and the random numbers
//! come from a fixed seed.

mod automaton;
mod lists;
mod pressure;
mod ring;
#[cfg(test)]
mod tests;
mod timeline;

use smallvec::SmallVec;

use super::problem::Problem;
use super::search::{PricedSchedule, ScheduleSearch, weight};
use super::stages::Schedule;
use crate::analysis::Dependence;
use crate::machine::Cycles;
use crate::options::tuning::{
    COLD, COOLING_PHASES, CYCLE_ENERGY, EXCESS_ENERGY, HOT, MOVES, PROLOG_ENERGY, TIDYING_MOVES, WARM, WIDEST_MOVE,
};
use lists::Lists;
use pressure::{RingPressure, Strain};
use ring::{Ring, Window};
use timeline::Timeline;

/// How one run goes.
#[derive(Clone, Copy)]
pub(crate) struct Annealing<'a> {
    /// The most that the schedule may have.
    pub stages: u32,
    pub moves: u64,
    pub seed: u64,
    /// It starts too cold to lose the shape of its schedule.
    pub gentle: bool,
    /// Dependences that may be broken, but only for a gain.
    pub speculated: &'a [Dependence],
    /// The cycles of each kernel iteration that it must gain to break one.
    pub speculation_cycles: f64,
}

/// SplitMix64.
struct SplitMix(u64);

impl SplitMix {
    #[inline]
    fn next(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// A loss that is about half as likely for each further `temperature`.
    #[inline]
    fn allowance(&mut self, temperature: i32) -> i32 {
        let bits = self.next();
        (temperature * ((bits.leading_zeros() as i32) << 8 | (bits & 0xff) as i32)) >> 8
    }
}

struct Annealer<'p> {
    problem: &'p Problem<'p>,
    ring: Ring<'p>,
    demand: RingPressure,
    /// One for each model, with the energy of a cycle there.
    timelines: SmallVec<[(Timeline<'p>, i32); 2]>,
    /// For each node, the rigid links at it.
    rigid: Lists<u32>,
    /// For each node, the speculated edges that it leaves: whom it should come before, and how far that place is moved
    /// on.
    speculated: Lists<(u32, i32)>,
    stages: i32,
    speculation_energy: i32,
    excess_energy: i32,
    cycles: SmallVec<[Cycles; 2]>,
    excess: i32,
    /// Counted from the start, and without the excess.
    energy: i32,
}

impl ScheduleSearch<'_> {
    /// The best schedule that fits the registers on a walk from `start`, which need not fit them itself.
    pub fn annealed(&self, start: &Schedule, annealing: Annealing) -> Option<PricedSchedule> {
        self.walk(start, annealing, true)
    }

    /// The same, but never `start` itself, and to the end of the walk even where no cycle is left to gain.
    pub fn reshuffled(&self, start: &Schedule, annealing: Annealing) -> Option<PricedSchedule> {
        self.walk(start, annealing, false)
    }

    /// Whether the schedule needs no more registers at any point than there are.
    pub fn fits(&self, schedule: &Schedule) -> bool {
        let ring = Ring::new(self.problem, schedule, schedule.stages());
        RingPressure::new(self.problem, self.capacity, &ring).excess() == 0
    }

    fn walk(&self, start: &Schedule, annealing: Annealing, may_stay: bool) -> Option<PricedSchedule> {
        let mut annealer = Annealer::new(self, start, annealing);
        let mut random = SplitMix(annealing.seed);
        let floors = self.floors();
        let moves = annealing.moves / COOLING_PHASES as u64;
        let is_done =
            |annealer: &Annealer| annealer.cycles.iter().zip(&floors).all(|(&own, &floor)| f64::from(own) <= floor);
        let hottest = if annealing.gentle { WARM } else { HOT };

        let mut best = (may_stay && annealer.excess == 0).then(|| (0, annealer.ring.place.clone()));
        let phases = if best.is_some() && is_done(&annealer) { 0 } else { COOLING_PHASES };
        'cooling: for phase in 0..phases {
            let temperature = hottest + (COLD - hottest) * phase / (COOLING_PHASES - 1);
            let mut has_fitted = false;
            for _ in 0..moves {
                has_fitted |= annealer.excess == 0;
                let allowance = random.allowance(temperature);
                let has_moved = annealer.step(&mut random, allowance);
                // A walk that must not stay gets two phases to leave its start behind.
                if has_moved
                    && annealer.excess == 0
                    && (may_stay || phase > 1)
                    && best.as_ref().is_none_or(|(energy, _)| annealer.energy < *energy)
                {
                    best = Some((annealer.energy, annealer.ring.place.clone()));
                    if may_stay && is_done(&annealer) {
                        break 'cooling;
                    }
                }
            }
            if !has_fitted {
                annealer.excess_energy += EXCESS_ENERGY;
            }
        }
        annealer.ring.place = best?.1;
        let warm = self.priced(&annealer.ring);

        // What is left of the heat takes registers and prolog for nothing, so a walk that never loses tidies up.
        let mut annealer = Annealer::new(self, &warm.schedule, annealing);
        for _ in 0..TIDYING_MOVES * self.problem.nodes {
            annealer.step(&mut random, 0);
        }
        let tidy = self.priced(&annealer.ring);
        Some(if annealer.excess == 0 && tidy.score() <= warm.score() { tidy } else { warm })
    }

    fn priced(&self, ring: &Ring) -> PricedSchedule {
        let (order, stage) = ring.schedule();
        self.price(order, stage)
    }
}

impl<'p> Annealer<'p> {
    fn new(search: &ScheduleSearch<'p>, start: &Schedule, annealing: Annealing) -> Self {
        let problem = search.problem;
        let stages = annealing.stages.max(start.stages());
        let ring = Ring::new(problem, start, stages);
        let demand = RingPressure::new(problem, search.capacity, &ring);

        let weights = (0..problem.models.len()).map(weight).sum::<usize>() as i32;
        let mut timelines = SmallVec::<[_; 2]>::new();
        for (index, model) in problem.models.iter().enumerate() {
            timelines.push((Timeline::new(problem, model, &ring), CYCLE_ENERGY * weight(index) as i32 / weights));
        }

        let mut rigid = vec![Vec::new(); ring.len()];
        let mut speculated = vec![Vec::new(); ring.len()];
        for (index, link) in (0..).zip(&problem.links).filter(|(_, link)| link.rigid) {
            for node in [link.from, link.to] {
                rigid[node].push(index);
            }
        }
        for edge in annealing.speculated {
            speculated[edge.from].push((edge.to as u32, edge.distance as i32 * ring.len() as i32));
        }

        Annealer {
            problem,
            rigid: rigid.into(),
            speculated: speculated.into(),
            stages: stages as i32,
            speculation_energy: ((annealing.speculation_cycles * f64::from(CYCLE_ENERGY)) as i32)
                .clamp(4 * PROLOG_ENERGY, CYCLE_ENERGY),
            excess_energy: EXCESS_ENERGY,
            cycles: timelines.iter().map(|(timeline, _)| timeline.cycles()).collect(),
            excess: demand.excess(),
            energy: 0,
            ring,
            demand,
            timelines,
        }
    }

    /// Makes a move, and takes it back if it costs more than the allowance.
    fn step(&mut self, random: &mut SplitMix, allowance: i32) -> bool {
        let bits = random.next();
        let widest = WIDEST_MOVE.min(self.problem.nodes);
        if widest < 2 {
            return false;
        }

        // One random number makes the whole move, 16 bits for each choice. Short windows are the likelier.
        let below = |shift: u32, limit: usize| ((bits >> shift & 0xffff) as usize * limit) >> 16;
        let len = 2 + below(16, widest - 1).min(below(32, 2 * widest));
        let window = Window { start: below(0, self.ring.len()), len };
        let (late, early) = MOVES[below(48, MOVES.len())];

        let before = self.blemishes(window);
        if !self.ring.shuffle(window, late, early) {
            return false;
        }
        let kept = self.is_rigid(window) && self.follow(window, self.blemishes(window) - before, allowance);
        if !kept {
            self.ring.undo(window);
        }
        kept
    }

    /// Prices a move that has been made in the ring, and keeps registers and timelines in step if it is allowed.
    fn follow(&mut self, window: Window, mut added: i32, allowance: i32) -> bool {
        let Strain { excess, tension } = self.demand.update(&self.ring, window);
        added += tension;
        let allowance = allowance - excess * self.excess_energy;
        let mut cycles = SmallVec::<[Cycles; 2]>::new();

        // The timings that are not asked yet seldom gain more than a cycle.
        let mut hope = CYCLE_ENERGY;
        for (timeline, weight) in &mut self.timelines {
            if added - hope > allowance {
                break;
            }
            let own = timeline.update(&self.ring, window);
            added += own * *weight;
            hope -= *weight;
            cycles.push(own);
        }
        if added > allowance || cycles.len() < self.timelines.len() {
            for (timeline, _) in &mut self.timelines[..cycles.len()] {
                timeline.undo();
            }
            self.demand.undo();
            return false;
        }

        for (all, own) in self.cycles.iter_mut().zip(cycles) {
            *all += own;
        }
        self.energy += added;
        self.excess += excess;
        true
    }

    /// The energy of the window's nodes that is not in cycles or registers.
    #[inline]
    fn blemishes(&self, window: Window) -> i32 {
        let ring = &self.ring;
        let branch = self.problem.nodes;
        let last_stage = ring.place[branch] + (self.stages - 1) * ring.len() as i32;
        let of = |node: u32| {
            let place = ring.place[node as usize];
            let broken =
                self.speculated.of(node).iter().filter(|&&(to, moved_on)| ring.place[to as usize] + moved_on < place);
            broken.count() as i32 * self.speculation_energy
                + i32::from(place < last_stage && node as usize != branch) * PROLOG_ENERGY
        };
        window.positions(ring).map(|at| of(ring.nodes[at])).sum()
    }

    /// Whether both ends of each rigid link in the window are still in one kernel iteration, and in order.
    #[inline]
    fn is_rigid(&self, window: Window) -> bool {
        let mut links = window.positions(&self.ring).flat_map(|at| self.rigid.of(self.ring.nodes[at]));
        links.all(|&index| {
            let link = &self.problem.links[index as usize];
            let (from_stage, from_index) = self.ring.in_kernel(link.from);
            let (to_stage, to_index) = self.ring.in_kernel(link.to);
            let is_control = link.to >= self.problem.first_control;
            from_index < to_index && (is_control || to_stage + link.distance as i32 == from_stage)
        })
    }
}
