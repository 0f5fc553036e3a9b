//! What explains each loop, as text, as a page and as a graph.

mod dot;
mod html;
mod svg;
mod text;

use super::detail::Detail;
use super::{LoopReport, Report};

/// What [`explain`](crate::explain()) found.
///
/// It displays as the text that the command line prints.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Explanation(Report);

impl Explanation {
    pub(crate) fn new(report: Report) -> Explanation {
        Explanation(report)
    }

    pub(crate) fn add_note(&mut self, note: &str) {
        self.0.0.notes.push(note.into());
    }
    /// What is explained.
    pub fn report(&self) -> &Report {
        &self.0
    }

    /// The loops that were asked about.
    fn loops(&self) -> impl Iterator<Item = (&LoopReport, &Detail)> {
        self.0.0.loops.iter().filter_map(|the_loop| Some((the_loop, the_loop.detail.as_ref()?)))
    }
}
