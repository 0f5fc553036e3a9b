//! Finds the loops of an assembly file in a profile, and says what room each has to grow.
//!
//! A program has no lines of assembly, so the innermost loops of a function are lined up by their order and their mix
//! of instructions. In the profile of an optimized build, a fast path stands straight before its original, and its mix
//! is a multiple of the original's. The loops of a jammed nest stand before the original nest.

use rustc_hash::FxHashMap;

use crate::format::asm::{AsmRegion, Program};
use crate::names::demangled;
use crate::options::Options;
use crate::options::tuning::{FAST_PATH_FRAME_BYTES, FAST_PATH_GROWTH};
use crate::pass::TripCounts;
use crate::profile_data::{FunctionProfile, InstructionMix, Profile, ProfiledLoop};

/// A function with more pairs of loops than this is not lined up.
const MOST_PAIRS: usize = 1 << 20;

/// What a profile says of a region.
#[derive(Clone)]
pub(super) enum RegionUsage {
    /// There is no profile, or the region is no innermost loop and its function has run.
    Unknown,
    /// An innermost loop that is not in its function's profile.
    Changed,
    Cold,
    Ran(LoopUsage),
}

#[derive(Clone)]
pub(super) struct LoopUsage {
    /// Empty for samples.
    pub histogram: Vec<TripCounts>,
    /// As the profile has them, which may be of a fast path.
    pub cycles: u64,
    /// Its share of `--max-total-bytes`.
    pub grant: u64,
}

impl RegionUsage {
    /// Of a nest, from those of its innermost loops. The counts are those of the loop that takes most of the time.
    pub fn together<'a>(parts: impl Iterator<Item = &'a RegionUsage>) -> RegionUsage {
        let mut whole = RegionUsage::Cold;
        for part in parts {
            match (&mut whole, part) {
                (RegionUsage::Ran(sum), RegionUsage::Ran(own)) => {
                    if own.cycles > sum.cycles {
                        sum.histogram.clone_from(&own.histogram);
                    }
                    sum.cycles += own.cycles;
                    sum.grant += own.grant;
                }
                (_, RegionUsage::Ran(own)) => whole = RegionUsage::Ran(own.clone()),
                (RegionUsage::Cold, RegionUsage::Unknown | RegionUsage::Changed) => whole = RegionUsage::Unknown,
                _ => {}
            }
        }
        whole
    }
}

/// The loops of a profile that stand for one loop of the file.
#[derive(Clone)]
struct Counterpart<'p> {
    original: &'p ProfiledLoop,
    /// With its unroll factor.
    fast_path: Option<(&'p ProfiledLoop, u64)>,
    /// The loops before it that stand for no other, as those of a jammed nest do.
    others: Vec<&'p ProfiledLoop>,
}

pub(super) struct ProfileIndex<'p> {
    /// Static functions of several files may have one name.
    by_name: FxHashMap<&'p str, Vec<&'p FunctionProfile>>,
    /// By the address of a loop.
    grants: FxHashMap<u64, u64>,
}

impl<'p> ProfileIndex<'p> {
    pub fn new(options: &'p Options) -> Option<ProfileIndex<'p>> {
        let profile = options.profile.as_deref()?;
        let mut by_name: FxHashMap<&str, Vec<_>> = FxHashMap::default();
        for function in &profile.functions {
            let own_spelling = Some(&function.demangled).filter(|&name| *name != function.name);
            for name in std::iter::once(&function.name).chain(&function.aliases).chain(own_spelling) {
                by_name.entry(name).or_default().push(function);
            }
        }
        let grants = options.max_total_bytes.map(|total| grants(profile, total)).unwrap_or_default();
        Some(ProfileIndex { by_name, grants })
    }

    /// One for each region of a function.
    pub fn usages(&self, file: &Program, regions: &[AsmRegion]) -> Vec<RegionUsage> {
        // The hash in a Rust symbol changes with the settings of the build.
        let named = |symbol: &str| self.by_name.get(symbol).or_else(|| self.by_name.get(&*demangled(symbol)));
        let Some(namesakes) = regions.first().and_then(|region| named(region.function)) else {
            return vec![RegionUsage::Cold; regions.len()];
        };
        // A profile has no cycle with several entries, so one of those would take the counterpart of another loop.
        let is_profiled = |region: &AsmRegion| region.depth > 0 && region.innermost && !region.has_several_entries();
        let mut loops: Vec<usize> = (0..regions.len()).filter(|&at| is_profiled(&regions[at])).collect();
        loops.sort_by_key(|&at| regions[at].start);
        let mixes: Vec<InstructionMix> = loops.iter().map(|&at| mix_of(file, &regions[at])).collect();
        // Namesakes with the same loops are copies of one source, and each file must then take no more than the least.
        let lined_up: Vec<_> = namesakes.iter().map(|function| line_up(&mixes, function)).collect();
        let found = |counterparts: &[Option<Counterpart>]| counterparts.iter().flatten().count();
        let most = lined_up.iter().map(|counterparts| found(counterparts)).max().unwrap_or(0);
        let best: Vec<_> = lined_up.iter().filter(|counterparts| found(counterparts) == most).collect();

        let mut usages = vec![RegionUsage::Unknown; regions.len()];
        for (index, &at) in loops.iter().enumerate() {
            let copies = || best.iter().filter_map(|counterparts| counterparts[index].as_ref());
            usages[at] = match copies().max_by_key(|counterpart| counterpart.cycles()) {
                None => RegionUsage::Changed,
                Some(hottest) if hottest.cycles() == 0 && hottest.original.trips() == 0 => RegionUsage::Cold,
                Some(hottest) => RegionUsage::Ran(LoopUsage {
                    histogram: hottest.histogram(),
                    cycles: hottest.cycles(),
                    grant: copies().map(|counterpart| self.grant(counterpart)).min().unwrap_or(0),
                }),
            };
        }
        usages
    }

    fn grant(&self, counterpart: &Counterpart) -> u64 {
        counterpart.parts().filter_map(|part| self.grants.get(&part.address)).sum()
    }
}

impl<'p> Counterpart<'p> {
    fn parts(&self) -> impl Iterator<Item = &'p ProfiledLoop> {
        std::iter::once(self.original)
            .chain(self.fast_path.map(|(kernel, _)| kernel))
            .chain(self.others.iter().copied())
    }

    fn cycles(&self) -> u64 {
        self.parts().fold(0, |sum, part| sum.saturating_add(part.spent.cycles))
    }

    /// In trips of the loop as it is written, ascending.
    fn histogram(&self) -> Vec<TripCounts> {
        let counts = |the_loop: &'p ProfiledLoop| {
            let used = the_loop.histogram.iter().filter(|bucket| bucket.entries > 0);
            used.map(|bucket| TripCounts { trips: (bucket.trips / bucket.entries).max(1), entries: bucket.entries })
        };
        let mut histogram: Vec<TripCounts> = counts(self.original).collect();
        if let Some((kernel, unroll)) = self.fast_path {
            // A count below the unroll factor is mostly the remainder of a call that the kernel has had too.
            let mut remainders = kernel.entries();
            let mut left_over = 0u64;
            for own in histogram.iter_mut().filter(|own| own.trips < unroll) {
                let taken = own.entries.min(remainders);
                own.entries -= taken;
                remainders -= taken;
                left_over = left_over.saturating_add(taken.saturating_mul(own.trips));
            }
            histogram.retain(|own| own.entries > 0);
            // The profile does not show the trips of prolog and epilog, so these counts may be a few bodies short.
            let mean_left_over = left_over / kernel.entries().max(1);
            let whole = |own: TripCounts| TripCounts {
                trips: own.trips.saturating_mul(unroll).saturating_add(mean_left_over),
                ..own
            };
            histogram.extend(counts(kernel).map(whole));
        }
        histogram.sort_by_key(|own| own.trips);
        histogram
    }
}

pub(super) fn mix_of(file: &Program, region: &AsmRegion) -> InstructionMix {
    let instructions = region.statements.iter().filter_map(|&at| file.source.instruction(at));
    InstructionMix::of(instructions.map(|instruction| &*instruction.op))
}

/// How often a kernel has the body of a loop with this mix. Loads may be fewer, since a reload is made once.
pub(super) fn unroll_factor(kernel: InstructionMix, original: InstructionMix) -> Option<u64> {
    let copied = |mix: InstructionMix| [mix.stores, mix.multiplies, mix.floating_or_vector, mix.loads];
    let (own, theirs) = copied(original).into_iter().zip(copied(kernel)).find(|&(own, _)| own > 0)?;
    let factor = u64::from(theirs / own);
    let times = |count: u32| u64::from(count) * factor;
    let is_multiple = u64::from(kernel.stores) == times(original.stores)
        && u64::from(kernel.multiplies) == times(original.multiplies)
        && u64::from(kernel.loads) <= times(original.loads);
    (factor > 0 && is_multiple).then_some(factor)
}

/// For each mix, the loops of the profiled function that stand for it. It leaves as few loops over as it can.
fn line_up<'p>(mixes: &[InstructionMix], function: &'p FunctionProfile) -> Vec<Option<Counterpart<'p>>> {
    let (places, profiled): (Vec<usize>, Vec<&ProfiledLoop>) =
        function.loops.iter().enumerate().filter(|(_, the_loop)| the_loop.innermost).unzip();
    let mut counterparts = vec![None; mixes.len()];
    if mixes.len().saturating_mul(profiled.len()) > MOST_PAIRS {
        return counterparts;
    }

    // The ways to pair the file's loop `own` with the profile's loops from `from` on, and how many of those each takes.
    let pairings = |own: usize, from: usize| {
        let is_same = |at: usize| profiled.get(at).copied().filter(|the_loop| the_loop.mix == mixes[own]);
        let plain = is_same(from).map(|original| (Counterpart { original, fast_path: None, others: Vec::new() }, 1));
        // The start of an outer loop lies between a jammed nest and its original.
        let with_fast_path = is_same(from + 1).filter(|_| places[from] + 1 == places[from + 1]).and_then(|original| {
            let fast_path = Some((profiled[from], unroll_factor(profiled[from].mix, original.mix)?));
            Some((Counterpart { original, fast_path, others: Vec::new() }, 2))
        });
        plain.into_iter().chain(with_fast_path)
    };

    // `paired[own][from]` counts the loops of both that can be paired from there on, as for a common subsequence.
    let mut paired = vec![vec![0; profiled.len() + 1]; mixes.len() + 1];
    for own in (0..mixes.len()).rev() {
        for from in (0..profiled.len()).rev() {
            let by_pairing = pairings(own, from).map(|(_, taken)| 1 + taken + paired[own + 1][from + taken]);
            paired[own][from] = by_pairing.chain([paired[own + 1][from], paired[own][from + 1]]).max().unwrap_or(0);
        }
    }

    let mut own = 0;
    let mut from = 0;
    let mut others = Vec::new();
    while own < mixes.len() && from < profiled.len() {
        let is_best = |&(_, taken): &(_, usize)| 1 + taken + paired[own + 1][from + taken] == paired[own][from];
        if let Some((counterpart, taken)) = pairings(own, from).find(is_best) {
            counterparts[own] = Some(Counterpart { others: std::mem::take(&mut others), ..counterpart });
            own += 1;
            from += taken;
        } else if paired[own][from + 1] == paired[own][from] {
            others.push(profiled[from]);
            from += 1;
        } else {
            own += 1;
        }
    }
    counterparts
}

/// Shares out a budget for the whole image. Each file is optimized by a process of its own, so the shares follow from
/// the profile alone: the loops with the most cycles for each byte that they are likely to need come first.
fn grants(profile: &Profile, total: u64) -> FxHashMap<u64, u64> {
    let need = |the_loop: &ProfiledLoop| u64::from(the_loop.bytes) * FAST_PATH_GROWTH + FAST_PATH_FRAME_BYTES;
    let all = profile.functions.iter().flat_map(|function| &function.loops);
    let mut loops: Vec<_> = all.filter(|own| own.innermost && !own.has_call && own.spent.cycles > 0).collect();
    let density = |the_loop: &ProfiledLoop| the_loop.spent.cycles as f64 / need(the_loop) as f64;
    loops.sort_by(|one, other| density(other).total_cmp(&density(one)));

    let mut grants = FxHashMap::default();
    let mut left = total;
    for the_loop in &loops {
        let grant = need(the_loop).min(left);
        grants.insert(the_loop.address, grant);
        left -= grant;
    }

    // What is over goes by cycles, so that the hottest loops can take larger rewrites.
    let cycles: u128 = loops.iter().map(|the_loop| u128::from(the_loop.spent.cycles)).sum();
    for the_loop in &loops {
        *grants.entry(the_loop.address).or_default() +=
            (u128::from(left) * u128::from(the_loop.spent.cycles) / cycles) as u64;
    }
    grants
}
