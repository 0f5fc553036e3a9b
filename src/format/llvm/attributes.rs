//! The attributes of functions and calls, whether they are written in place or in a group.

use std::ops::Range;

use super::body::Body;
use super::module::{Global, Module};
use super::parse::lexer::Kind;
use super::statement::Statement;

impl<'a> Module<'a> {
    /// What follows the attribute's `=`, or the only word in its parentheses. It is empty if there is neither.
    pub fn attribute(&self, body: &Body, name: &str) -> Option<&'a str> {
        self.attribute_among(body.attributes.clone(), name)
    }

    /// That of the call, or else that of the function that it calls.
    pub(super) fn call_attribute(&self, call: &Statement, name: &str) -> Option<&'a str> {
        self.attribute_among(call.attributes.clone(), name).or_else(|| {
            let Global::Function(attributes) = self.globals.get(&self.tokens.name(call.callee?))? else { return None };
            self.attribute_among(attributes.clone(), name)
        })
    }

    pub(super) fn attribute_among(&self, indices: Range<usize>, name: &str) -> Option<&'a str> {
        let tokens = &self.tokens;
        let group = |at: usize| tokens.number(at, Kind::Hash).and_then(|number| self.groups.get(&number).cloned());
        let mut all = tokens.outermost(indices).flat_map(|at| tokens.outermost(group(at).unwrap_or(at..at + 1)));
        let is_wanted = |&at: &usize| match tokens.bytes(at) {
            [b'"', key @ .., b'"'] => key == name.as_bytes() && name.contains(['-', '.']),
            word => word == name.as_bytes(),
        };
        let at = all.find(is_wanted)?;
        let has_value = tokens.kind(at + 1) == Kind::Equals || tokens.is(at + 1, "(") && tokens.is(at + 3, ")");
        Some(if has_value { tokens.word(at + 2).trim_matches('"') } else { "" })
    }
}
