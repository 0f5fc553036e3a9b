//! What a compiler knows of the assembly that it has printed, and the text does not show.

use std::collections::BTreeMap;

/// What is known of one load or store. Of two kinds, the greater is the safer to take.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Volatility {
    /// Neither volatile nor atomic.
    Ordinary,
    /// It keeps its place, unless a promise says more.
    #[default]
    Unknown,
    /// Volatile or atomic. It keeps its place whatever is promised.
    Volatile,
}

/// What a function's callers and callees expect of its registers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum CallingConvention {
    /// Every register keeps its value at each call and return, unless a promise says more.
    #[default]
    Unknown,
    /// The Arm procedure call standard.
    Standard {
        /// The registers that hold its result. `None` stands for all that may hold one.
        results: Option<Vec<String>>,
        /// Registers that its calls pass besides the usual ones, such as a static chain.
        arguments: Vec<String>,
    },
    /// Another one, or it clears registers before it returns. No promise changes that.
    Special,
}

/// What is known of one function.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct FunctionFacts {
    /// Its own, and that of the functions that it calls.
    pub convention: CallingConvention,
    /// The option or attribute whose effect on the code no rewrite would keep, so that it is left as it is.
    pub left_alone_for: Option<String>,
    /// It is optimized for size, so it grows only if it is hot or a limit on growth is set.
    pub is_for_size: bool,
    /// Other functions were inlined into it at link time, so its loops may run much although it runs once.
    pub has_linked_code: bool,
}

/// What the compiler says of one file of its assembly. `loopwright cc` gathers this; whatever it lacks is unknown.
///
/// A compiler fence is in the text itself, as a comment line `MEMBARRIER`.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CompilerFacts {
    /// For each line of the assembly, from the first: what its instruction's access is, if it makes one. Empty if a
    /// person wrote it.
    ///
    /// A line of inline assembly has that of its `asm` statement. `Volatile` also says that it lies between two fences.
    pub accesses: Vec<Volatility>,
    /// By symbol.
    pub functions: BTreeMap<String, FunctionFacts>,
    /// What the flags say of every function. Where it says anything, it takes the place of the function's own.
    pub all_functions: FunctionFacts,
    /// The Arm errata that the flags ask to work round, by their numbers.
    pub errata: Vec<u32>,
}

impl CompilerFacts {
    /// Of an assembly source there is only what the flags say.
    pub(crate) fn is_of_compiled_code(&self) -> bool {
        !self.accesses.is_empty()
    }

    /// `line` counts from 1.
    pub(crate) fn access(&self, line: usize) -> Volatility {
        line.checked_sub(1).and_then(|index| self.accesses.get(index)).copied().unwrap_or_default()
    }

    pub(crate) fn of_function(&self, symbol: &str) -> FunctionFacts {
        // gcc moves the rare blocks of `f` to `f.cold`.
        let whole = symbol.strip_suffix(".cold").unwrap_or(symbol);
        let mut facts = self.functions.get(whole).cloned().unwrap_or_default();
        if self.all_functions.convention != CallingConvention::Unknown {
            facts.convention = self.all_functions.convention.clone();
        }
        if self.all_functions.left_alone_for.is_some() {
            facts.left_alone_for.clone_from(&self.all_functions.left_alone_for);
        }
        facts
    }
}
