//! What reports say of each reason.

use super::{Bug, Failure, Reason, UnsupportedConstruct};

/// The name in reports of a [`Bug`].
pub(crate) const INTERNAL_ERROR: &str = "internal-error";

/// The two ways to tell Loopwright what assembly does not show.
pub(crate) const GET_FACTS: &str = "compile it through `loopwright cc`, or promise that with --assume-ordinary";

impl Failure {
    /// The stable name in reports, the message, and the remedy.
    pub fn describe(&self) -> (&'static str, String, &'static str) {
        match self {
            Failure::Declined(declined) => declined.reason.describe(),
            Failure::Bug(Bug(what)) => (
                INTERNAL_ERROR,
                format!("a rewrite failed our own check and was dropped: {what}"),
                "this is a bug in Loopwright; please report it with this file",
            ),
        }
    }
}

impl Reason {
    /// See [`Failure::describe`].
    pub fn describe(&self) -> (&'static str, String, &'static str) {
        use Reason::*;
        let (name, message, remedy): (_, &str, _) = match self {
            UnknownInstruction(text) => (
                "unknown-instruction",
                &format!("`{text}` is not a known instruction"),
                "move it out of the loop, or report it so that it can be added",
            ),
            Anchored => (
                "anchored-instruction",
                "an instruction here must not be moved or copied (TLS, relocation, BTI, PAC, a label known elsewhere)",
                "compute it before the loop",
            ),
            InlineAssembly => (
                "inline-assembly",
                "inline assembly here is volatile or not understood, and does more than compute on registers",
                "leave out `volatile`, or set `assume-ordinary` for its function, and build with `loopwright cc`",
            ),
            Directive(name) => {
                ("directive", &format!("`{name}` cannot be rewritten around"), "keep it out of the loop")
            }
            Synchronizes => ("synchronizes", "it synchronizes with other cores", "none: its timing is part of its job"),
            Polling => (
                "polling",
                "it waits for a value in memory to change",
                "if that value is only a bound, copy it to a local variable",
            ),
            DelayLoop => (
                "delay-loop",
                "it only counts or touches fixed places, or has a `nop`, so it is taken for a delay",
                "none: its timing is its job",
            ),
            Call => ("call", "it calls a function, and reordering between calls gains nothing", "inline the callee"),
            Barrier => ("barrier", "nothing may cross the barrier or fence in it", "move that out of the loop"),
            StackChange => ("stack-change", "it moves the stack pointer", "allocate before the loop"),
            NotCounted => (
                "not-counted",
                "its trip count is not known on entry, and reordering one iteration gains nothing",
                "count with a constant step toward a bound held in a local variable",
            ),
            FewTrips(trips) => (
                "few-trips",
                &format!("at {trips} iterations, overlapping them does not pay"),
                "if it runs longer, say so with --expected-trips",
            ),
            TooLarge { limit } => (
                "too-large",
                &format!("it has more than {limit} instructions, or too many branches"),
                "split it, or unroll it less",
            ),
            Registers => (
                "registers",
                "no faster schedule fits the free registers",
                "keep fewer values live across it, or reserve fewer registers",
            ),
            Reach => (
                "reach",
                "more code here would put a branch or a jump table out of range",
                "move the loop into a function of its own",
            ),
            GrowthLimit => (
                "growth-limit",
                "a faster version would pass the limit on code size",
                "raise --max-growth or --max-bytes",
            ),
            AtBound => ("at-bound", "it already runs at or near its bound", "shorten what sets the bound"),
            InHardware => ("in-hardware", "it is a hardware loop already", "none needed"),
            MayMissBound => (
                "may-miss-bound",
                "its counter may step over the bound and wrap, so no count is sure to be right",
                "count the iterations themselves, or give the counter a signed type",
            ),
            CountMayNotFit => (
                "count-may-not-fit",
                "its trip count may not fit the hardware counter",
                "skip the loop when its count is zero, bound the count, or raise `bitwidth`",
            ),
            NoCountedExit => (
                "not-counted",
                "no test that each iteration makes once has a count that is known on entry",
                "count with a constant step toward a bound held in a local variable",
            ),
            ExitNotAtLatch => (
                "exit-not-at-latch",
                "a counter in a phi is stepped by the branch back, and the counted test comes earlier",
                "rotate the loop, as -O1 and above do, or leave out `phi`",
            ),
            CounterTaken => (
                "nested",
                "the hardware counter is kept for a loop in it or round it",
                "if the machine has several, pass --hardware-loops force,nested",
            ),
            CounterLostInCall => {
                ("call", "it makes a call, which the hardware counter does not survive", "inline the callee")
            }
            TailPredicated => (
                "tail-predicated",
                "it masks its last lanes, and the back end makes a tail-predicated loop of that",
                "none needed",
            ),
            NoLoopHardware => (
                "no-loop-hardware",
                "no CPU model is chosen that has hardware loops",
                "pass --cpu with one that has, or --hardware-loops force",
            ),
            CounterRead => {
                ("counter-read", "`lr` may be read after this hardware loop", "set `lr` afresh after the loop")
            }
            Masked => (
                "masked",
                "it runs under tail predication, and lanes that are switched off may matter in it",
                "use only lane-wise vector instructions between `dlstp` and `letp`",
            ),
            Unsupported(UnsupportedConstruct { name, remedy }) => {
                ("unsupported", &format!("{name} is not rewritten"), *remedy)
            }
            NoGain => (
                "no-gain",
                "no version is faster once its guards are paid for",
                "try --expected-trips if it runs long, or --assume-no-alias if its arrays never overlap",
            ),
            NoFacts => (
                "no-facts",
                "nothing says that its memory is ordinary and its calling convention standard, and it gains only then",
                GET_FACTS,
            ),
            MayThrow => (
                "no-facts",
                "it lies in the range of an exception handler, and nothing says that its memory is ordinary and throws none",
                GET_FACTS,
            ),
            OnPurpose(cause) => (
                "on-purpose",
                &format!("it is compiled with {cause}, whose effect a rewrite would not keep"),
                "if it does not need that, compile its function without",
            ),
            OuterLoop => {
                ("outer-loop", "it holds other loops, and reordering its own code gains nothing", "none needed")
            }
            Nest(obstacle) => {
                let (message, remedy) = obstacle.describe();
                ("outer-loop", message, remedy)
            }
            Skipped => ("skipped", "it is marked to be skipped", "remove its `skip`"),
            Bisected => ("bisect", "--bisect leaves it out", "raise that number"),
            ForSize => {
                ("for-size", "it would grow, and the build is for size", "mark its function hot, or set --max-bytes")
            }
            Cold => ("cold", "it runs too little in the profile to be worth more code", "none needed"),
            ColdSection => (
                "cold",
                "its section holds code that runs once or seldom",
                "if it takes much time, build with a profile or name its function with --hot",
            ),
            NotWorthBytes => (
                "not-worth-bytes",
                "a faster version gains too little for its size on a microcontroller",
                "if it takes much time, build with a profile or name its function with --hot",
            ),
            Leftovers => (
                "cold",
                "it mostly takes the few trips that the wider loop before it leaves, which a guard would only slow",
                "if it takes much time, build with a profile or name its function with --hot",
            ),
            TotalLimit => ("total-limit", "its share of the image's bytes is too small", "raise --max-total-bytes"),
            NotAsked => ("not-asked", "--function or --passes leaves it out", "widen those options"),
            Unmarked => (
                "unmarked",
                "it is not marked for unrolling",
                "mark it `[[unroll]]` or `#pragma unroll`, or pass --unroll-all",
            ),
            DontUnroll => ("dont-unroll", "it is marked not to be unrolled, or its factor is 1", "none needed"),
            NoCopies => (
                "no-copies",
                "it holds a `noduplicate` call, or makes a token that is used after it, so it must not be copied",
                "move that out of the loop",
            ),
            UnknownHint => {
                ("unknown-hint", "it has a vendor's loop control, which might not stay true", "remove that control")
            }
            UnknownOpcode(what) => (
                "unknown-instruction",
                &format!("{what} is not known, so the function's values cannot be followed"),
                "move that into a function of its own, or report it so that it can be added",
            ),
            NotConstant => (
                "not-constant",
                "its trip count is not a constant, or takes too long to work out",
                "unroll it by a factor, with --loop-unroll-partial=N or a partial count",
            ),
            Unstructured => (
                "unstructured",
                "control flow here breaks the rules of its merge instructions, leans on a loop header's, or nests too deeply",
                "check the module with spirv-val, or unroll before other optimizations",
            ),
            Irreducible => (
                "irreducible",
                "control flow here has a cycle with more than one entry, or nests too deeply",
                "avoid jumps into the middle of a loop, or run LLVM's `fix-irreducible` first",
            ),
            Unjoinable => (
                "unjoinable",
                "a pointer, image or other value that no phi may hold is computed in it and used after it, or after a `continue`",
                "unroll before other optimizations",
            ),
            IdBound => {
                ("id-bound", "its copies would need more ids than a module may have", "unroll it by a smaller factor")
            }
            TooManyExits => {
                ("too-large", "its copies would have more exits than a phi can list", "unroll it by a smaller factor")
            }
            Branches => (
                "branches",
                "it has a branch besides its one exit, so its iterations cannot be overlapped",
                "use selects in place of its branches",
            ),
            NeedsCount => (
                "not-counted",
                "this expansion needs its trip count, which is not known on entry",
                "count with a constant step toward a fixed bound, or in LLVM IR pass --expander peel",
            ),
            Unscheduled => ("unscheduled", "no comment gives it a schedule", "none needed"),
            AsScheduled => ("as-scheduled", "it already has the order of its schedule", "none needed"),
            DontPipeline => ("dont-pipeline", "it is marked not to be pipelined", "none needed"),
            Convergent => (
                "convergent",
                "it has a convergent call, and a guard would choose between two copies of it",
                "pass --expander peel, and mark its pointers `noalias`",
            ),
            Flawed(_) => ("bad-schedule", "its schedule is wrong", "mend the comments"),
        };
        (name, message.to_owned(), remedy)
    }
}

impl super::Obstacle {
    fn describe(self) -> (&'static str, &'static str) {
        match self {
            Self::Cases => (
                "its rewrite is dropped, since the proof has more cases than the checker goes through",
                "give its inner loops fewer versions, as with -fno-unroll-loops",
            ),
            Self::NoGain => ("it is not jammed, since that gains too little on the model", "none needed"),
            Self::ShortCalls => (
                "it is not jammed, since its guards would cost calls with few trips more than they gain",
                "if its loops are long, say so with --expected-trips",
            ),
            Self::Count => (
                "it is not jammed, since it or a loop within it has no count that is known on entry",
                "give each loop one exit, on a counter with a constant step and a bound in a local variable",
            ),
            Self::Address => (
                "it is not jammed, since an address within it depends on data or is no sum of counters and strides",
                "keep pointers and sizes in local variables, and index with the counters",
            ),
            Self::Branch => (
                "it is not jammed, since its trips take different ways through its inner loops",
                "move the condition out of the nest, or make it a choice of values",
            ),
            Self::Instruction => (
                "it is not jammed, since it holds a barrier, a prefetch or a conditional access",
                "take that out of the nest",
            ),
            Self::Volatile => (
                "it is not jammed, since an access within it is or may be volatile",
                "drop `volatile` where it is not needed, and build with `loopwright cc` or pass --assume-ordinary",
            ),
            Self::Dependence => (
                "it is not jammed, since each trip may use what the one before has made",
                "write the results to an array of their own",
            ),
            Self::Wraps => (
                "it is not jammed, since a counter or an index within it may wrap",
                "count and index with integers as wide as a pointer, and with smaller constants",
            ),
            Self::NoInnerLoop => (
                "it is marked to be jammed, but holds no other loop",
                "mark the loop round it, or keep the compiler from unrolling the loop within it",
            ),
            Self::Enclosed => ("it lies within a loop that is jammed, and only one loop of a nest is", "none needed"),
            Self::Encloses => ("a loop within it is jammed, and only one loop of a nest is", "none needed"),
            Self::Outdone => ("it is not jammed, since the loops within it gain as much by themselves", "none needed"),
            Self::Call => (
                "it is not jammed, since it holds a call with effects, an atomic access or another barrier",
                "take that out of the nest, or have the call inlined",
            ),
            Self::StatedVolatile => {
                ("it is not jammed, since an access within it is volatile", "drop `volatile` where it is not needed")
            }
            Self::Factor => ("it is not jammed, since its factor is above 32", "ask for a smaller factor"),
            Self::FewTrips => {
                ("it is not jammed, since it makes fewer trips than the factor", "ask for a smaller factor")
            }
            Self::NarrowPointers => ("it is not jammed, since pointers have fewer than 32 bits", "none needed"),
            Self::Size => ("it is too large to be jammed", "split it into smaller nests"),
            Self::Registers => ("it is not jammed, since two trips need more registers than there are", "none needed"),
        }
    }
}
