//! What the pages share.

use std::fmt::Write;

pub(super) const STYLE: &str = include_str!("page.css");
pub(super) const SCRIPT: &str = include_str!("page.js");
/// Nothing is loaded from anywhere.
pub(super) const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'";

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
