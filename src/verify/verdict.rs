//! What the checker says of two files.

use std::collections::BTreeSet;
use std::fmt;

use crate::error::Error;
use crate::ir::Origin;

/// What [`verify`](crate::verify()) found.
///
/// It displays as the lines that the command line prints.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Verdict {
    pub(crate) findings: Vec<Finding>,
    /// The statements of the first file at which a premise was needed.
    pub(crate) relied_on: Vec<(Origin, Premise)>,
    /// The functions whose proof needs their calling convention, each with who has stated that.
    pub(crate) conventions: Vec<(String, Premise)>,
    /// The functions whose code differs.
    pub(crate) changed: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Promise {
    Ordinary,
    NoAlias,
    MinTrips,
}

impl Promise {
    pub const ALL: [Promise; 3] = [Promise::Ordinary, Promise::NoAlias, Promise::MinTrips];
}

/// What a proof takes from the user or from the compiler, since the text does not show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Premise {
    Promised(Promise),
    OrdinaryMemory,
    CallingConvention,
}

impl From<Promise> for Premise {
    fn from(promise: Promise) -> Premise {
        Premise::Promised(promise)
    }
}

impl Premise {
    /// Its name in reports, which for a promise is its flag.
    pub fn name(self) -> &'static str {
        match self {
            Premise::Promised(Promise::Ordinary) => "assume-ordinary",
            Premise::Promised(Promise::NoAlias) => "assume-no-alias",
            Premise::Promised(Promise::MinTrips) => "min-trips",
            Premise::OrdinaryMemory => "ordinary-memory",
            Premise::CallingConvention => "calling-convention",
        }
    }

    pub fn is_promise(self) -> bool {
        matches!(self, Premise::Promised(_))
    }
}

/// Why one function, or the file round the functions, is not proved.
#[derive(Clone, Debug)]
pub(crate) struct Finding {
    pub function: Option<String>,
    /// Two things that should be equal were compared, and nothing shows that they are.
    pub differs: bool,
    /// The proof has found no fault, but would take more steps than it may.
    pub is_past_limit: bool,
    pub message: String,
}

impl Finding {
    pub(super) fn differs(message: String) -> Finding {
        Finding { differs: true, ..Finding::no_proof(message) }
    }

    pub(super) fn no_proof(message: String) -> Finding {
        Finding { function: None, differs: false, is_past_limit: false, message }
    }

    pub(super) fn past_limit(message: String) -> Finding {
        Finding { is_past_limit: true, ..Finding::no_proof(message) }
    }
}

impl Verdict {
    /// Whether the second file does all that the first does, and nothing else.
    pub fn is_proved(&self) -> bool {
        self.findings.is_empty()
    }

    pub(crate) fn unreadable(error: &Error) -> Verdict {
        Verdict {
            findings: vec![Finding::no_proof(format!("the result cannot be read: {error}"))],
            ..Verdict::default()
        }
    }

    /// What was found in this function, or in the file at large.
    pub(crate) fn about(&self, function: &str) -> Option<Finding> {
        let finding =
            self.findings.iter().find(|finding| finding.function.as_ref().is_none_or(|name| name == function))?;
        Some(Finding { function: None, ..finding.clone() })
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(if self.differs { "differs: " } else { "no proof: " })?;
        if let Some(name) = &self.function {
            write!(out, "`{name}`: ")?;
        }
        out.write_str(&self.message)
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.is_proved() {
            return self.findings.iter().try_for_each(|finding| writeln!(out, "{finding}"));
        }
        write!(out, "proved: {} changed function{}", self.changed, if self.changed == 1 { "" } else { "s" })?;
        let mut used: BTreeSet<Premise> = self.relied_on.iter().map(|(_, premise)| *premise).collect();
        used.extend(self.conventions.iter().map(|(_, premise)| premise));
        for (index, premise) in used.into_iter().enumerate() {
            let word = if index == 0 { ", relying on" } else { " and" };
            write!(out, "{word} {}{}", if premise.is_promise() { "--" } else { "" }, premise.name())?;
        }
        writeln!(out)
    }
}
