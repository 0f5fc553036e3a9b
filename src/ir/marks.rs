//! What a format says about a block beyond its code: structured control flow, and hints on loops.

use super::{Block, Function, Origin};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Marks {
    /// Where the block starts in the source.
    pub label: Option<Origin>,
    /// Where its terminator is in the source.
    pub branch: Option<Origin>,
    pub construct: Option<StructuredConstruct>,
    /// On the header of a loop.
    pub hints: Option<Box<Hints>>,
}

impl Marks {
    /// The hints, which are all off where there are none.
    pub fn stated_hints(&self) -> Hints {
        self.hints.as_deref().copied().unwrap_or_default()
    }
}

impl Function {
    /// Whether its control flow follows merge and continue marks.
    pub fn is_structured(&self) -> bool {
        self.blocks.values().any(|data| data.marks.construct.is_some())
    }
}

/// The block heads a selection or a loop whose paths meet again in a stated place.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct StructuredConstruct {
    pub is_loop: bool,
    /// Where control goes on after the construct; `None` when no path gets there.
    pub merge: Option<Block>,
    /// Where the paths of a loop's iteration meet before the back edge; `None` when no path gets there.
    pub continue_to: Option<Block>,
    /// The source's statement of it, for as long as all that this says of the construct holds.
    pub origin: Option<Origin>,
}

impl StructuredConstruct {
    pub fn of_loop(merge: Option<Block>, continue_to: Option<Block>) -> StructuredConstruct {
        StructuredConstruct { is_loop: true, merge, continue_to, origin: None }
    }

    pub fn targets(&self) -> impl Iterator<Item = Block> + use<> {
        self.merge.into_iter().chain(self.continue_to)
    }
}

/// The author's requests for a loop, and promises about it.
#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
pub(crate) struct Hints {
    pub unroll: bool,
    pub dont_unroll: bool,
    /// The factor to unroll by.
    pub factor: Option<u32>,
    /// Its iterations are to run together, through one copy of the loops within it.
    pub jam: bool,
    pub dont_jam: bool,
    /// How many of them.
    pub jam_factor: Option<u32>,
    /// No iteration depends on another.
    pub independent: bool,
    /// No iteration depends on one that is nearer than this.
    pub dependence_distance: Option<u32>,
    pub fewest_trips: Option<u32>,
    pub most_trips: Option<u32>,
    pub trip_multiple: Option<u32>,
    /// There are more hints, which a rewrite would not know how to keep true.
    pub unknown: bool,
    /// Unrolling must not add a second loop for the iterations left over.
    pub no_remainder: bool,
    pub dont_pipeline: bool,
    /// It is a promise that the loop ends, unless it does something that others can see.
    pub must_end: bool,
    /// It holds something of which there must be only one.
    pub dont_copy: bool,
    /// It holds something that invocations run together, so all must take the same copy of it.
    pub convergent: bool,
    /// No pass may change it, so that a fault can be narrowed down.
    pub held: bool,
    /// The format's number for the statement of these hints, which may say more that stays true.
    pub node: Option<u32>,
}

impl Hints {
    /// A factor of one asks for nothing.
    pub fn asks_to_jam(self) -> bool {
        !self.dont_jam && self.jam_factor.map_or(self.jam, |factor| factor > 1)
    }

    /// What holds of this loop once it is unrolled by `factor`. The last unrolled body may run only in part.
    pub fn unrolled_by(self, factor: u32) -> Hints {
        let whole_bodies = |trips: Option<u32>| trips.map(|trips| trips / factor).filter(|&bodies| bodies > 0);
        Hints {
            dont_unroll: true,
            dont_jam: self.dont_jam,
            independent: self.independent,
            dependence_distance: whole_bodies(self.dependence_distance),
            fewest_trips: whole_bodies(self.fewest_trips),
            most_trips: self.most_trips.map(|trips| trips.div_ceil(factor)),
            trip_multiple: whole_bodies(self.trip_multiple.filter(|multiple| multiple % factor == 0)),
            dont_pipeline: self.dont_pipeline,
            must_end: self.must_end,
            convergent: self.convergent,
            node: self.node,
            ..Hints::default()
        }
    }

    /// What holds of a loop that runs only some of this one's iterations.
    pub fn of_a_part(self) -> Hints {
        Hints { fewest_trips: None, trip_multiple: None, ..self }
    }
}
