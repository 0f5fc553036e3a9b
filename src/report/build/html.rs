//! The report of a build as one page that needs nothing else.

use std::fmt::Write;

use super::{BuildReport, BuildTable};
use crate::report::page::{escaped, page, sortable_table};

impl BuildReport {
    /// A page with every loop. `title` names the build.
    pub fn to_html(&self, title: &str) -> String {
        let mut body = format!("<p>{}</p>\n", escaped(&self.headline));
        for note in &self.notes {
            _ = writeln!(body, "<p class=caption>Note: {}</p>", escaped(note));
        }
        body.extend(self.tables.iter().map(BuildTable::to_html));
        page(&format!("Loops of {title}"), "", &body)
    }
}

impl BuildTable {
    fn to_html(&self) -> String {
        let is_used = |&column: &usize| self.rows.iter().any(|row| !row[column].is_empty());
        let columns: Vec<usize> = (0..self.headings.len()).filter(is_used).collect();
        let mut rows = String::new();
        for row in &self.rows {
            rows += "<tr>";
            for &column in &columns {
                let text = escaped(&row[column]);
                if column < self.figures {
                    _ = write!(rows, "<td class=number data-key=\"{}\">{text}</td>", text.trim_end_matches('%'));
                } else {
                    _ = write!(rows, "<td>{text}</td>");
                }
            }
            rows += "</tr>\n";
        }
        let heading =
            |&column: &usize| format!("{}{}", if column < self.figures { "#" } else { "" }, self.headings[column]);
        sortable_table(self.title, &columns.iter().map(heading).collect::<Vec<_>>(), &rows)
    }
}
