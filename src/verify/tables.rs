//! Checks that the entries of jump tables still hold their distances.
//!
//! An assembler refuses a branch or a literal load that does not reach. It takes any entry that fits either as a signed
//! or as an unsigned number, however the code reads it.

use cranelift_entity::SecondaryMap;

use super::text::Text;
use super::verdict::Finding;
use crate::format::arm::reader::{Class, Content, File, Set, most_bytes, names, number, split};
use crate::ir::Origin;

/// For each statement, the most bytes before it in its section, and how many statements of unknown size.
type Offsets = SecondaryMap<Origin, (u64, u64)>;

fn offsets(file: &File) -> Offsets {
    let (mut ends, mut offsets) = (vec![(0, 0); file.source.sections.len()], Offsets::new());
    for (at, statement) in file.source.statements.iter() {
        let end = &mut ends[statement.section as usize];
        offsets[at] = *end;
        let size = match &statement.content {
            Content::Instruction(instruction) => Some(instruction.bytes.into()),
            Content::Directive(class) => most_bytes(*class, statement.text),
            Content::Unknown => (!file.source.may_expand(statement)).then_some(4),
            Content::Label | Content::Fence => Some(0),
        };
        *end = size.map_or((end.0, end.1 + 1), |size| (end.0 + size, end.1));
    }
    offsets
}

/// The greatest distance that an entry holds. gcc reads those of AArch64, which it writes with `/`, as signed.
fn capacity(set: Set, bytes: u8, entry: &str) -> u64 {
    let by = |operator: &str| u64::try_from(number(entry.rsplit_once(operator)?.1.trim())?).ok().filter(|&it| it <= 8);
    let (unsigned, signed) = ((1 << (8 * bytes)) - 1, (1 << (8 * bytes - 1)) - 1);
    match (by(">>"), by("/"), set) {
        (Some(shift), ..) => unsigned << shift,
        (_, Some(2), Set::Aarch32) => unsigned * 2,
        (_, unit, _) => signed * unit.unwrap_or(1),
    }
}

/// Between the first and the last place that the entry names.
fn distance(file: &File, offsets: &Offsets, at: Origin, entry: &str) -> Option<(u64, u64)> {
    let places = || names(entry).filter_map(|name| if name == "." { Some(at) } else { file.symbols.resolve(name, at) });
    let (first, last) = (offsets[places().min()?], offsets[places().max()?]);
    Some((first.0.abs_diff(last.0), first.1.abs_diff(last.1)))
}

pub fn check(before: &Text, after: &Text) -> Result<(), Finding> {
    let mut both = None;
    for (new, statement) in after.file.source.statements.iter().filter(|(_, it)| it.text.contains('-')) {
        let (Content::Directive(Class::Data(bytes @ ..=2)), Some(old)) =
            (&statement.content, after.counterparts[new].expand())
        else {
            continue;
        };
        let [old_offsets, new_offsets] = &*both.get_or_insert_with(|| [before.file, after.file].map(offsets));
        for entry in split(statement.text).1.split(',') {
            let Some((most, unknown)) = distance(after.file, new_offsets, new, entry) else { continue };
            let fits = unknown == 0 && most <= capacity(after.file.source.set, *bytes, entry);
            if !fits && distance(before.file, old_offsets, old, entry).is_none_or(|(was, _)| most > was) {
                return Err(Finding::no_proof(format!(
                    "the table entry {} may no longer reach: it spans up to {most} bytes",
                    after.quote(new)
                )));
            }
        }
    }
    Ok(())
}
