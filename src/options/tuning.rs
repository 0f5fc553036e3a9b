//! The numbers that were found by measurement, each with what it trades.
//!
//! None of them bears on correctness, and a change to any may change the output. Limits that keep an analysis linear or
//! a sum from overflowing are not tuned, and lie beside the code that they protect.

use crate::machine::Pressure;

// What a rewrite must gain. A gain is about the logarithm of a speed-up, so 0.03 is 3%.

/// With nothing known, a rewrite must gain at the first of these element counts, and is ranked on them all. A lower
/// first count favours short prologs over fast kernels.
pub(crate) const PRICED_ELEMENTS: [u64; 3] = [64, 256, 1000];
/// A loop within another often runs over a few taps or a short row, and then pays for its guard on every outer
/// iteration. So it is also ranked at these element counts, where it may lose.
pub(crate) const NESTED_ELEMENTS: [u64; 2] = [8, 16];
/// What such a loop must gain on average to be worth the risk that it is shorter still.
pub(crate) const LEAST_NESTED_GAIN: f64 = 0.05;
/// An outer loop of up to so many instructions gets a plain copy, to which a short inner loop is turned away once and
/// for all. More spares longer loops a guard that costs them less, for more bytes.
pub(crate) const MAX_COPIED_NEST: usize = 256;
/// The ways through a body with branches on which a rewrite is checked to lose nothing.
pub(crate) const MOST_PRICED_PATHS: usize = 8;
/// The smallest speed-up that is worth changing code for. A lower one changes more loops for gains that lie within the
/// error of the model.
pub(crate) const LEAST_SPEED_UP: f64 = 1.02;
/// The share of its speed that a hardware loop must keep on the cross-check, which may know no cost of taken branches
/// and then sees only what it takes to start the loop.
pub(crate) const LEAST_KEPT_SPEED: f64 = 0.99;
/// The most cycles that a call may lose when it is too short for a fast path.
pub(crate) const MOST_GUARD_CYCLES: f64 = 16.0;
/// Larger code must gain this much more than the next smaller. A lower figure gives more bytes for a cycle.
pub(crate) const WORTH_MORE_CODE: f64 = 0.03;
/// The weights of the CPU's own timing and of its cross-check in a ranking. More on the second gives up speed on the
/// better model for safety against its errors.
pub(crate) const MODEL_WEIGHTS: [usize; 2] = [3, 2];
/// A loop that no pass improves is reported as at its bound within this factor of it. This only words the remark.
pub(crate) const NEAR_BOUND: f64 = 1.1;
/// Below this count, a lack of gain is blamed on the count. This only words the remark.
pub(crate) const FEW_TRIPS: u64 = 8;

// Unrolling.

/// The most instructions in a body that is only unrolled. More saves a little loop control for much code.
pub(crate) const MAX_UNROLLED_BODY: usize = 256;
/// The largest factor. A larger one leaves a longer remainder to the slow loop.
pub(crate) const MAX_UNROLL_FACTOR: u32 = 16;
/// The same for a loop that probably runs little, where search and code are seldom repaid.
pub(crate) const MAX_MINOR_UNROLL_FACTOR: u32 = 4;
/// Integer registers that cursors leave for the counter and for working values. With fewer, more address arithmetic
/// goes, and allocation fails more often.
pub(crate) const NOT_FOR_CURSORS: usize = 3;
/// With this many free registers, all guards are worked out side by side, which hides their latencies.
pub(crate) const REGISTERS_FOR_PARALLEL_GUARDS: usize = 5;
/// How many instructions may be evaluated to count one copy of one loop that is unrolled on request, and to count all
/// those of a file. More unrolls longer loops that have no closed form, and takes longer to give up on the others.
pub(crate) const FUEL_FOR_A_LOOP: u64 = 1 << 20;
pub(crate) const FUEL_FOR_A_FILE: u64 = 1 << 25;

// Pipelining.

/// The most instructions in a loop that is pipelined at all. The graph grows with the square of its accesses.
pub(crate) const MAX_PIPELINED_BODY: usize = 2000;
/// The cycles that loop control adds to an iteration once it is spread over many. A greedy kernel that is so near its
/// bound is not annealed, which could only have made it shorter.
pub(crate) const SPREAD_CONTROL: f64 = 0.125;
/// The most instructions in a body that is unrolled for the greedy search. More hides more latency for more code.
pub(crate) const MAX_GREEDY_BODY: usize = 200;
/// Each stage hides more latency, and adds a copy of the body to prolog and epilog.
pub(crate) const MAX_STAGES: u32 = 4;
/// For that copy, another stage must lower the score to this share.
pub(crate) const DEEPER_PAYS: f64 = 0.92;
/// With more overlap tests than this, a second search looks for a schedule that needs none.
pub(crate) const MANY_TESTS: usize = 2;

/// What a candidate allows for a part of its code that is not built yet. Too little has candidates built in vain, and
/// too much drops good ones unseen.
#[derive(Clone, Copy)]
pub(crate) struct Overhead {
    pub cycles: f64,
    pub instructions: usize,
}

/// Working out and testing a count that is not known.
pub(crate) const COUNTING_OVERHEAD: Overhead = Overhead { cycles: 6.0, instructions: 10 };
pub(crate) const OVERLAP_TEST_OVERHEAD: Overhead = Overhead { cycles: 3.0, instructions: 4 };
/// Saving and restoring registers.
pub(crate) const SAVING_OVERHEAD: Overhead = Overhead { cycles: 16.0, instructions: 8 };
/// What the same estimate allows for a call that the count guard turns away.
pub(crate) const GUARD_CYCLES: f64 = 2.0;
/// Writing a kernel's cycles down may change its order, and so its cycles. Each try to settle that builds the loop.
pub(crate) const SETTLING_TRIES: usize = 4;

// Effort. All of these trade the time of a run for the speed of its output, unless they say otherwise.

/// What one level of effort spends.
pub(crate) struct SearchLimits {
    /// Moves of a full run of the annealer, for each share of an instruction.
    pub moves_per_share: u64,
    /// Steps without progress before the repair of a colouring gives up.
    pub patience: u32,
    /// The most instructions in a body that is unrolled for the annealer.
    pub max_body: usize,
    /// How many of the short trials get a full run.
    pub finalists: usize,
    /// How many other kernels of a finalist's speed are looked for and built.
    pub equals: usize,
    /// What a candidate has to gain for each doubling of its size. This trades bytes for speed.
    pub worth_doubling: f64,
    /// How much a gain counts when the file's allowance is spent: who asks for more search gives more bytes for a
    /// cycle.
    pub keenness: f64,
}

pub(crate) const FAST_SEARCH: SearchLimits = SearchLimits {
    moves_per_share: 0,
    patience: 0,
    max_body: 0,
    finalists: 0,
    equals: 0,
    worth_doubling: 0.0,
    keenness: 1.0,
};
pub(crate) const DEFAULT_SEARCH: SearchLimits = SearchLimits {
    moves_per_share: 2000,
    patience: 4000,
    max_body: 48,
    finalists: 2,
    equals: 0,
    worth_doubling: 0.015,
    keenness: 4.0,
};
pub(crate) const MAX_SEARCH: SearchLimits = SearchLimits {
    moves_per_share: 40_000,
    patience: 32_000,
    max_body: 96,
    finalists: 3,
    equals: 6,
    worth_doubling: 0.001,
    keenness: 1000.0,
};

/// Each of the first so many instructions gets a whole share of moves. Further ones get a quarter.
pub(crate) const WHOLE_SHARES: u64 = 64;
/// A trial gets one in so many of the moves of a full run.
pub(crate) const TRIAL_FRACTION: u64 = 6;
/// Only a body this short is annealed in three stages, since only it has latencies that two cannot cover.
pub(crate) const THREE_STAGE_BODY: usize = 24;
/// What the annealer takes an overlap test to cost each call. More keeps loads behind stores, and so saves tests.
pub(crate) const OVERLAP_TEST_CYCLES: f64 = 4.0;
/// The registers of each bank to leave unused, in turn, when a kernel that counts as fitting finds no colouring.
pub(crate) const REGISTER_MARGINS: [Pressure; 5] = [[0, 0], [0, 0], [1, 0], [0, 1], [1, 1]];
/// Walks of the annealer over a block that stays in place. The first whose order finds registers is taken.
pub(crate) const BLOCK_WALKS: u64 = 3;
/// A prolog or an epilog runs once, so it gets only the walk with this number. A higher number is a shorter walk.
pub(crate) const BRIEF_WALK: u64 = 7;
/// The most instructions in a block that is reordered. The graph grows with the square of its accesses.
pub(crate) const MAX_REORDERED_BLOCK: usize = 20_000;
/// The largest body that the solver takes whole, which alone can prove a schedule the best, and its conflicts.
pub(crate) const SOLVER_BODY: usize = 48;
pub(crate) const SOLVER_CONFLICTS: u64 = 30_000;
/// The instructions that the solver reorders at a time in a larger body, and its conflicts for each such window.
pub(crate) const SOLVER_WINDOW: usize = 20;
pub(crate) const SOLVER_WINDOW_CONFLICTS: u64 = 1000;
/// Placements for each node before the modulo scheduler gives up an initiation interval.
pub(crate) const PLACEMENTS_PER_NODE: usize = 4;
/// The intervals that it tries where a list scheduler has the last word, and where none has.
pub(crate) const INTERVALS_TRIED: usize = 6;
pub(crate) const INTERVALS_TRIED_ALONE: usize = 48;
/// How many of a block's multiply-accumulates are tried unsplit, one at a time. Each try schedules the block.
pub(crate) const UNSPLIT_TRIES: usize = 8;
/// How many instructions after a multiply-accumulate a stall is blamed on it. More offers more of them for splitting.
pub(crate) const HAZARD_SHADOW: usize = 3;
/// How often a function is reshaped for hardware loops and analysed again. One trial may find that a test must move
/// too, and one that a loop stays declined.
pub(crate) const RESHAPING_TRIALS: usize = 4;
/// The most loops that are reshaped in a function. To move a test takes a walk over all of it.
pub(crate) const MOST_RESHAPED: usize = 256;

// The list scheduler.

/// How far down the reference order it looks. Further finds more to fill a stall with, in proportionate time.
pub(crate) const LIST_WINDOW: usize = 96;

/// The weights of one greedy run. No one setting is best for every loop, so the search tries several, each of which
/// takes the time of a run.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ListWeights {
    /// The cost of each cycle that the node would wait.
    pub stall: i32,
    /// The cost of each cycle by which it would delay the write-back of what follows.
    pub climb: i32,
    /// The credit for each cycle of latency that hangs on it.
    pub height: i32,
    /// The cost of each node of the reference order that it would pass.
    pub distance: i32,
    /// Cursors are advanced only after their last use.
    pub updates_last: bool,
}

const fn weights(stall: i32, climb: i32, height: i32, distance: i32, updates_last: bool) -> ListWeights {
    ListWeights { stall, climb, height, distance, updates_last }
}

/// For timings that write results as they come.
pub(crate) const FREE_ORDER_WEIGHTS: [ListWeights; 3] =
    [weights(256, 0, 8, 0, true), weights(256, 0, 0, 1, false), weights(256, 0, 8, 4, false)];
/// For timings that write results in order, where it pays to finish short operations before starting long ones.
pub(crate) const IN_ORDER_WEIGHTS: [ListWeights; 6] = [
    weights(256, 256, 8, 0, true),
    weights(256, 128, 8, 0, false),
    weights(256, 0, 8, 0, true),
    weights(256, 64, 64, 0, true),
    weights(256, 256, 64, 0, false),
    weights(256, 200, 0, 1, true),
];
/// For a CPU's two timings at once, where the best order for each is poor for the other.
pub(crate) const JOINT_WEIGHTS: [ListWeights; 3] =
    [weights(256, 256, 8, 0, true), weights(256, 512, 32, 0, false), weights(256, 0, 8, 0, true)];

// The annealer.

/// The energy of a cycle under every timing, which sets the scale for the rest.
pub(crate) const CYCLE_ENERGY: i32 = 240;
/// For each instruction that runs ahead of the last stage. More gives up cycles of the kernel for a shorter prolog.
pub(crate) const PROLOG_ENERGY: i32 = 1;
/// For each quarter of a register too many, at each position. It rises by as much after each phase that never fits.
/// Less lets a walk cross orders that do not fit, and more brings it back from them.
pub(crate) const EXCESS_ENERGY: i32 = 36;
/// The temperature falls in equal steps, from hot or from warm to cold. A hotter start leaves a poor schedule sooner,
/// and keeps less of a good one.
pub(crate) const HOT: i32 = 48;
pub(crate) const WARM: i32 = 26;
pub(crate) const COLD: i32 = 8;
pub(crate) const COOLING_PHASES: i32 = 16;
/// Moves for each node once the walk is cold. They give back registers and prolog, for a little time.
pub(crate) const TIDYING_MOVES: usize = 64;
/// The most positions that a move rearranges. A wider move goes further, takes longer to price and fails more often.
pub(crate) const WIDEST_MOVE: usize = 10;
/// How many nodes a move sends to the end of its window, and how many to the start. Repeats make a kind more likely.
pub(crate) const MOVES: [(usize, usize); 8] = [(1, 0), (0, 1), (1, 1), (1, 0), (0, 1), (1, 1), (2, 0), (0, 2)];

// Spending code size.

/// By default, even the smallest assembly file may gain this many bytes, which is room for one fast path.
pub(crate) const LEAST_ALLOWANCE: i64 = 1024;
/// And so many more for each nest that can be jammed, which makes it several times its size.
pub(crate) const NEST_ALLOWANCE: i64 = 1536;
/// By default, a module of LLVM IR or SPIR-V may gain this many instructions. More takes memory and a back end's time.
pub(crate) const MODULE_ALLOWANCE: u64 = 2_000_000;
/// A loop that is already rewritten grows further only for this much: 3% for 256 bytes.
pub(crate) const LEAST_GAIN_PER_BYTE: f64 = 0.03 / 256.0;
/// With no profile, a function for a microcontroller grows only for this much: 9% of its time for 256 bytes.
pub(crate) const LEAST_GAIN_PER_FLASH_BYTE: f64 = 0.09 / 256.0;
/// How much a gain counts in a loop beside a wider one, which mostly takes the remainder or the overlapping case. More
/// moves bytes from main loops to those.
pub(crate) const MINOR_LOOP_WEIGHT: f64 = 1.0 / 16.0;
/// How much more time a loop is guessed to take than one a level further out.
pub(crate) const DEPTH_WEIGHT: u32 = 8;
/// How much a gain counts in a function that the user calls hot. More leaves less to the others.
pub(crate) const HOT_FUNCTION_WEIGHT: f64 = 64.0;
/// The speed-up that advice must promise. Less gives more advice that the model cannot vouch for.
pub(crate) const LEAST_ADVISED_SPEED_UP: f64 = 1.03;

/// With a profile, a gain counts as the share of the program's cycles that it saves, times this. So
/// [`LEAST_GAIN_PER_BYTE`] asks that 256 bytes save 0.04% of them. More buys the last cycles with much more code.
pub(crate) const PROFILED_WEIGHT: f64 = 75.0;
/// What a fast path is guessed to need of a budget for the whole image: this many times the loop's bytes, and those of
/// its guards and its way back. More gives fewer loops a faster rewrite, and less leaves some with room for none.
pub(crate) const FAST_PATH_GROWTH: u64 = 4;
pub(crate) const FAST_PATH_FRAME_BYTES: u64 = 96;

/// A nest is priced where each of its loops makes so many trips. They leave other remainders, so that no factor is
/// chosen for dividing one.
pub(crate) const NEST_TRIPS: [i64; 2] = [22, 35];
/// An inner loop of more instructions than this does several elements in a trip, and is taken to make fewer trips.
pub(crate) const NEST_KERNEL_WORK: i64 = 6;
/// The guard turns away a nest whose outermost loop makes fewer trips, or more where it takes more to pay for the tests.
pub(crate) const FEWEST_NEST_TRIPS: i64 = 4;
pub(crate) const BREAK_EVENS: [i64; 8] = [FEWEST_NEST_TRIPS, 8, 12, 16, 20, 32, 40, 64];
/// The most instructions, before any are shared, of a jammed and unrolled inner loop, and of all the lanes together.
pub(crate) const MOST_JAMMED_KERNEL: usize = 140;
pub(crate) const MOST_JAMMED_NEST: usize = 1200;
/// With no model, a loop that is marked to be jammed gets the first, which hides the usual latency of a floating-point
/// sum, or else the second.
pub(crate) const USUAL_JAM_FACTORS: [i64; 2] = [4, 2];
/// The largest factor that a mark may ask for. The time to write the lanes grows with its square.
pub(crate) const MOST_REQUESTED_LANES: u32 = 32;
/// An inner loop of a nest whose count is known is unrolled fully up to so many trips.
pub(crate) const MOST_UNROLLED_TRIPS: i64 = 8;
/// A count is a loop's usual one if so many of its entries have it.
pub(crate) const USUAL_SHARE: f64 = 0.9;
/// With no profile, a window that slides over an image is taken to have so many rows and columns.
pub(crate) const USUAL_WINDOW: i64 = 3;
