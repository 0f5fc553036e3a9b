//! Program counters that were sampled on a real board.
//!
//! ```text
//! 0x080012a4
//! app  1203 77.018:  250000 cycles:u:  aaaad2c00754 fir+0x14 (/home/me/app)
//! ```

use rustc_hash::FxHashMap;

use super::elf::Executable;
use super::listing::hexadecimal;
use super::summary::Measured;
use crate::error::Error;
use crate::profile_data::Spent;

/// A word such as `cycles:u:` or `77.018:` ends the fields before the address.
fn ends_field(word: &&str) -> bool {
    word.ends_with(':') && !word.ends_with("::")
}

pub(super) fn read(text: &str, executable: &Executable) -> Result<Measured, Error> {
    // A name that two functions have tells nothing.
    let mut labels: FxHashMap<&str, Option<u64>> = FxHashMap::default();
    for (name, address) in executable.labels() {
        let known = labels.entry(name).or_insert(Some(address));
        *known = known.filter(|&other| other == address);
    }

    let mut measured = Measured { is_sampled: true, ..Measured::default() };
    // With a call chain, the first line after a sample's own has its address and the others have its callers'.
    let mut awaited = None;
    let mut is_in_chain = false;
    for (index, line) in text.trim_start_matches('\u{feff}').lines().enumerate() {
        let words: Vec<&str> = line.split_ascii_whitespace().collect();
        let Some(first) = words.first().filter(|first| !first.starts_with('#')) else {
            is_in_chain = false;
            continue;
        };
        let fields = if is_in_chain { 0 } else { words.iter().rposition(ends_field).map_or(0, |last| last + 1) };
        // The period stands before the event's name.
        let period = fields.checked_sub(2).and_then(|at| words[at].parse::<u32>().ok()).unwrap_or(1);
        let weight = match words.get(fields) {
            None => {
                awaited = Some(period);
                is_in_chain = true;
                continue;
            }
            Some(_) if is_in_chain => awaited.take(),
            Some(_) => Some(period),
        };
        let Some(weight) = weight else { continue };

        let Some(sampled) = hexadecimal(words[fields]) else {
            let message = format!(
                "the samples have no address in hexadecimal on line {}, which starts with `{first}`",
                index + 1
            );
            return Err(Error::new(message));
        };
        // The system loads a program where it likes, so a symbol says more than an address.
        let by_symbol = words.get(fields + 1).and_then(|place| {
            let (name, offset) = place.rsplit_once('+')?;
            (*labels.get(name)?)?.checked_add(hexadecimal(offset)?)
        });
        let address = by_symbol.unwrap_or(sampled & !1);
        let spent = Spent { cycles: weight.into(), ..Spent::default() };
        match executable.symbol_at(address) {
            Some(_) => *measured.by_address.entry(address).or_default() += spent,
            None => measured.outside += spent,
        }
    }

    if measured.by_address.is_empty() {
        return Err(Error::new("no sample lies in this program; for `perf script`, add `-F +symoff --no-demangle`"));
    }
    Ok(measured)
}
