//! What the checker and the passes on nests are told of the instructions that both instruction sets spell alike.

use crate::ir::{Formula, Operation};
use crate::isa::interface::AccessName;
use crate::isa::interface::text::{number, spelling_parts, unnumbered};

use crate::isa::interface::Save;

/// The accesses that, with whole registers, move them unchanged.
const MOVES: [&str; 16] = [
    "ldr", "str", "ldp", "stp", "ldrd", "strd", "ldm", "stm", "pop", "push", "vldr", "vstr", "vldm", "vstm", "vpop",
    "vpush",
];

/// Of the instructions that compilers make constants, products and quotients with, and so the counts of loops.
pub(in crate::isa) fn formulas(op: &Operation) -> Vec<Formula> {
    let (mnemonic, operands) = op.spelling.split_once('\t').unwrap_or((&op.spelling, ""));
    // The zero register and `pc` are no arguments, so with one of them the others have other numbers.
    if !op.class.starts_with("int.") || operands.contains("zr") || operands.contains("pc") {
        return Vec::new();
    }

    let width = if operands.starts_with('x') { 64 } else { 32 };
    let product = Formula::Product { width };
    let sum = |one: Formula, other: Formula| Formula::Sum { width, addends: vec![(one, width), (other, width)] };
    let low_bits = |value: Formula, bits: u8| Formula::Sum { width, addends: vec![(value, bits)] };
    let shifted = |arg: u8, amount: i64| Formula::ShiftRight(Box::new(low_bits(Formula::Argument(arg), width)), amount);
    match (mnemonic, op.operands.len()) {
        ("adrp", _) => Vec::from_iter(operands.split_once(", ").map(|(_, symbol)| Formula::Page(symbol.into()))),
        ("mul", 2) => vec![product],
        ("madd" | "mla", 3) => vec![sum(product, Formula::Argument(2))],
        ("umull", 2) if op.meanings.len() == 2 => vec![product, Formula::HighProduct],
        ("movk" | "movt", 1) if !operands.contains(':') => {
            let (halfword, shift) = match immediates(operands)[..] {
                [halfword] => (halfword, if mnemonic == "movt" { 16 } else { 0 }),
                [halfword, shift] => (halfword, shift as u8),
                _ => return Vec::new(),
            };
            vec![Formula::Insert { width, shift, halfword: halfword as u16 }]
        }
        ("orr", 1) => match immediates(operands)[..] {
            [bits @ 0..=0xff] => vec![Formula::Or { width, bits: bits as u64 }],
            _ => Vec::new(),
        },
        ("ubfx", 1) => match immediates(operands)[..] {
            // A field that starts at bit 0 has a linear meaning.
            [start @ (1..), bits] => vec![low_bits(shifted(0, start), bits as u8)],
            _ => Vec::new(),
        },
        ("add", 2) if operands.ends_with(", lsr #1") => vec![sum(Formula::Argument(0), shifted(1, 1))],
        _ => Vec::new(),
    }
}

/// The operands that are no registers, or none unless they are all numbers.
fn immediates(operands: &str) -> Vec<i64> {
    let others = operands.split(", ").filter(|operand| !operand.contains('%'));
    let numbers: Option<Vec<i64>> = others.map(|operand| number(operand.split_once('#')?.1)).collect();
    numbers.unwrap_or_default()
}

/// With `has_alignments`, what follows a colon in an address is a demand on it, as in `[r0:128]`, and no relocation.
pub(in crate::isa) fn access_name(op: &Operation, has_alignments: bool) -> AccessName {
    let spelling = unnumbered(&op.spelling);
    let (mnemonic, types, operands) = spelling_parts(&spelling);
    // `ldur` and its kin differ from `ldr` only in their offsets, and `ldmia` from `ldmdb` only in its address.
    let mnemonic = mnemonic.replacen("ur", "r", 1).replacen("prfum", "prfm", 1);
    let is_multiple = mnemonic.contains("ldm") || mnemonic.contains("stm");
    let stem = if is_multiple { mnemonic.split_inclusive('m').next().unwrap_or_default() } else { &mnemonic };

    let (transferred, address) = match operands.rsplit_once(", [") {
        Some(parts) => parts,
        None if operands.starts_with('[') => ("", operands),
        None => operands.rsplit_once(", ").unwrap_or(("", operands)),
    };
    let alignment = match address.split_once(':') {
        Some((_, rest)) if has_alignments => rest.split(']').next().unwrap_or_default(),
        _ => "",
    };
    AccessName {
        name: format!("{mnemonic}{types} {transferred} {alignment}"),
        moves_registers: MOVES.contains(&stem) && !operands.contains("zr"),
    }
}

/// An access through a register and an offset, made to go through the stack pointer without naming that as an operand.
pub(in crate::isa) fn on_stack(op: &Operation, offset: i64) -> std::sync::Arc<Operation> {
    let mut op = op.clone();
    let transferred = op.spelling.split(", [").next().unwrap_or_default();
    op.spelling = format!("{transferred}, [sp, #{offset}]").into();
    op.operands.pop();
    op.restrictions.clear();
    if let Some(access) = &mut op.access {
        access.address.terms.clear();
    }
    op.into()
}

pub(in crate::isa) fn room(bytes: i64, alignment: i64) -> Save {
    let bytes = (bytes + alignment - 1) / alignment * alignment;
    Save { save: format!("sub\tsp, sp, #{bytes}"), restore: format!("add\tsp, sp, #{bytes}"), bytes, slots: Vec::new() }
}
