//! Where a program's cycles go. The JSON form is this data, field for field.

use std::ops::AddAssign;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::ir::Operation;

/// The version of the JSON form.
pub(crate) const VERSION: u32 = 1;

/// What [`profile`](crate::profile()) found. It displays as the tables that the command line prints.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Profile {
    pub(crate) version: u32,
    pub(crate) cpu: String,
    /// The cycles are samples of a real board, and there is nothing else: no counts, trips or stalls.
    pub(crate) is_sampled: bool,
    #[serde(flatten)]
    pub(crate) spent: Spent,
    /// Those that no table describes, which are priced as the class `default`.
    pub(crate) unknown_instructions: u64,
    /// The most cycles first.
    pub(crate) functions: Vec<FunctionProfile>,
    pub(crate) notes: Vec<String>,
}

/// What some code has taken, without its callees.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Spent {
    pub cycles: u64,
    pub instructions: u64,
    pub stalls: Stalls,
}

/// The cycles in which the next instruction could not issue, by what it waited for.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Stalls {
    pub load: u64,
    /// That of any instruction but a load.
    pub result: u64,
    /// Or a hazard, or the order of write-back.
    pub unit: u64,
    /// The store whose bytes it loads.
    pub store: u64,
    pub taken_branch: u64,
    pub mispredicted: u64,
    /// Its own bytes, from flash.
    pub fetch: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FunctionProfile {
    /// The symbol as it is.
    pub name: String,
    pub demangled: String,
    /// The other symbols at its address.
    pub aliases: Vec<String>,
    pub address: u64,
    pub source: Option<CodeSource>,
    #[serde(flatten)]
    pub spent: Spent,
    /// All of them by address, also those that never ran.
    pub loops: Vec<ProfiledLoop>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CodeSource {
    pub file: String,
    pub line: u32,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct ProfiledLoop {
    /// Of its header.
    pub address: u64,
    pub source: Option<CodeSource>,
    pub depth: u32,
    pub innermost: bool,
    pub has_call: bool,
    pub bytes: u32,
    pub mix: InstructionMix,
    /// With the loops that it holds.
    #[serde(flatten)]
    pub spent: Spent,
    /// Ascending, with no empty bucket.
    pub histogram: Vec<TripBucket>,
    /// Of an innermost loop without calls: its cycles above what its units and recurrences allow.
    pub could_save: Option<u64>,
}

/// The entries into a loop that made from `least` to `most` trips.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct TripBucket {
    pub least: u64,
    pub most: u64,
    pub entries: u64,
    /// Of all those entries together.
    pub trips: u64,
}

/// What tells a loop from the others of its function, in assembly and in a linked program alike. Plain integer
/// instructions are left out, since assemblers and linkers add and replace some.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct InstructionMix {
    pub loads: u32,
    pub stores: u32,
    pub multiplies: u32,
    pub floating_or_vector: u32,
}

impl InstructionMix {
    pub fn of<'a>(operations: impl Iterator<Item = &'a Operation>) -> InstructionMix {
        let mut mix = InstructionMix::default();
        for op in operations {
            let mut parts = op.class.split('.');
            match (parts.next(), parts.next()) {
                (Some("load"), _) => mix.loads += 1,
                (Some("store"), _) => mix.stores += 1,
                (Some("int"), Some("mul")) => mix.multiplies += 1,
                (Some("fp" | "vec"), _) => mix.floating_or_vector += 1,
                _ => {}
            }
        }
        mix
    }
}

impl AddAssign for Spent {
    fn add_assign(&mut self, more: Spent) {
        self.cycles += more.cycles;
        self.instructions += more.instructions;
        self.stalls.load += more.stalls.load;
        self.stalls.result += more.stalls.result;
        self.stalls.unit += more.stalls.unit;
        self.stalls.store += more.stalls.store;
        self.stalls.taken_branch += more.stalls.taken_branch;
        self.stalls.mispredicted += more.stalls.mispredicted;
        self.stalls.fetch += more.stalls.fetch;
    }
}

impl ProfiledLoop {
    pub fn entries(&self) -> u64 {
        self.histogram.iter().fold(0, |sum, bucket| sum.saturating_add(bucket.entries))
    }

    pub fn trips(&self) -> u64 {
        self.histogram.iter().fold(0, |sum, bucket| sum.saturating_add(bucket.trips))
    }
}

impl Profile {
    /// The cycles of all that was priced, or the weight of all samples.
    pub fn cycles(&self) -> u64 {
        self.spent.cycles
    }

    /// The instructions that were executed. It is 0 for samples.
    pub fn instructions(&self) -> u64 {
        self.spent.instructions
    }

    /// The JSON form, with a line feed at its end.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }

    /// Reads a file that has the JSON form.
    ///
    /// # Errors
    /// When it cannot be read, or [`Profile::from_json`] refuses it.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Profile, Error> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|cause| Error::new(format!("cannot read the profile: {cause}")));
        bytes
            .and_then(|bytes| Profile::from_json(&String::from_utf8_lossy(&bytes)))
            .map_err(|error| error.in_file(path))
    }
    /// Reads what [`Profile::to_json`] has written.
    ///
    /// # Errors
    /// When it is no profile, or one of a later version.
    pub fn from_json(text: &str) -> Result<Profile, Error> {
        crate::json::read(text, "profile", "of `loopwright profile`", VERSION)
    }
}
