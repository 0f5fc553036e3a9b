//! A [`Profile`](crate::Profile) as tables for a terminal, as a page, and beside an earlier one.

mod baseline;
mod html;
pub(super) mod tables;
pub(super) mod text;
