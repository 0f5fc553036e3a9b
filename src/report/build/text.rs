//! The report of a build, for the terminal.

use std::fmt;

use super::BuildReport;
use crate::report::profile::text::{ROWS, short_name, table};

impl fmt::Display for BuildReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "{}", self.headline)?;
        for note in &self.notes {
            writeln!(out, "note: {note}")?;
        }
        for own in &self.tables {
            let mut rows = vec![own.headings.iter().map(|heading| heading.to_string()).collect()];
            for row in own.rows.iter().take(ROWS) {
                // The first column after the figures has a name, which in C++ may fill many lines.
                let mut row = row.clone();
                row[own.figures] = short_name(&row[own.figures]);
                rows.push(row);
            }
            write!(out, "\n{}\n{}", own.title, table(&rows, own.figures))?;
            if own.rows.len() > ROWS {
                writeln!(out, "and {} more, which --html lists", own.rows.len() - ROWS)?;
            }
        }
        Ok(())
    }
}
