//! Version 1 of the JSON report, as a reader outside the crate sees it.

use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub struct Report {
    pub version: u32,
    pub format: String,
    pub cpu: String,
    pub code_bytes: CodeBytes,
    pub expanded: usize,
    pub loops: Vec<Loop>,
    pub notes: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct CodeBytes {
    pub before: u64,
    pub after: u64,
}

#[derive(Debug, Deserialize)]
pub struct Loop {
    pub function: String,
    pub line: usize,
    pub depth: u32,
    pub marked: bool,
    pub innermost: bool,
    pub has_call: bool,
    pub blocks: u32,
    pub instructions: u32,
    pub understood: bool,
    pub trip_count: Option<u64>,
    pub cycles_before: Option<f64>,
    pub cycles_after: Option<f64>,
    pub cycles_if_ordinary: Option<f64>,
    pub bound: Option<Bound>,
    pub rewrite: Option<Rewrite>,
    pub remark: Option<Remark>,
}

#[derive(Debug, Deserialize)]
pub struct Bound {
    pub cycles: f64,
    pub set_by: String,
}

#[derive(Debug, Deserialize)]
pub struct Rewrite {
    pub pass: String,
    pub annotated: bool,
    pub unroll: u32,
    pub stages: u32,
    pub ii: Option<u32>,
    pub optimal: bool,
    pub break_even: Option<u64>,
    pub overlap_tests: u32,
    pub hardware_loop: bool,
    pub expanded: usize,
    pub saved_registers: Vec<String>,
    pub added_bytes: i64,
    pub proved: bool,
    pub promises: Vec<String>,
    pub facts: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct Remark {
    pub reason: String,
    pub line: usize,
    pub message: String,
    pub remedy: String,
}

impl Loop {
    pub fn is_jammed(&self) -> bool {
        self.rewrite.as_ref().is_some_and(|rewrite| rewrite.pass == "unroll-and-jam")
    }

    /// Whether the loop got a fast path, and not only another order.
    pub fn is_expanded(&self) -> bool {
        self.rewrite.as_ref().is_some_and(|rewrite| ["pipeline", "promote", "unroll"].contains(&&*rewrite.pass))
    }
}
