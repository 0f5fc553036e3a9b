//! What the pages share.

use std::fmt::Write;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");
/// Nothing is loaded from anywhere.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

pub(super) fn escaped(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' | '<' | '>' | '"' | '\'' => _ = write!(plain, "&#{};", character as u32),
            '\n' | '\t' => plain.push(character),
            _ => plain.push(if character.is_control() { ' ' } else { character }),
        }
    }
    plain
}

/// A whole page round this `body`. The title is plain text.
pub(super) fn page(title: &str, own_style: &str, body: &str) -> String {
    let title = escaped(title);
    format!(
        "<!doctype html>\n<html lang=en><head><meta charset=utf-8><meta name=viewport content=\"width=device-width\">\n\
         <meta http-equiv=Content-Security-Policy content=\"{POLICY}\">\n\
         <title>{title}</title><style>\n{STYLE}{own_style}</style></head><body>\n\
         <h1>{title}</h1>\n{body}<script>\n{SCRIPT}</script></body></html>\n"
    )
}

/// A heading that starts with `#` is over numbers.
pub(super) fn sortable_table(title: &str, headings: &[impl AsRef<str>], rows: &str) -> String {
    let mut head = String::new();
    for heading in headings.iter().map(AsRef::as_ref) {
        let class = if heading.starts_with('#') { " class=number" } else { "" };
        _ = write!(head, "<th{class}><button>{}</button></th>", heading.trim_start_matches('#'));
    }
    format!(
        "<h2>{title}</h2>\n<div class=figure><table><thead><tr>{head}</tr></thead><tbody>\n{rows}</tbody></table></div>\n"
    )
}
