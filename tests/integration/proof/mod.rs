//! `loopwright verify`, and the proof of each rewrite in `loopwright opt`.

mod by_hand;
mod command;
mod compiled;
mod counters;
mod mutants;
mod mutation;
mod nests;
mod statement;
mod tally;
mod trial;
mod twins;
mod verdict;

pub use verdict::Verdict;
