//! What the words of a line tell. The two instruction sets have no word that means one thing in one and another in the
//! other, so they share these answers.

use super::condition::condition_named;
use crate::isa::interface::text::names;
use crate::isa::interface::{DirectiveClass, MnemonicHooks, TableRole};

/// An instruction set that has these answers.
pub(in crate::isa) trait ArmMnemonics {}

/// Directives of x86 and RISC-V.
const FOREIGN: [&str; 6] = [".intel_syntax", ".att_syntax", ".code32", ".code64", ".option", ".attribute"];

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known.eq_ignore_ascii_case(word))
}

fn starts_with_any(mnemonic: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| mnemonic.starts_with(start))
}

/// Without a width or a data type.
fn stem(mnemonic: &str) -> &str {
    mnemonic.split('.').next().unwrap_or_default()
}

fn is_condition(word: &str) -> bool {
    condition_named(word).is_some() || is_among("al nv", word)
}

/// `z3`, `z3.d` or `p0.b`: a register of the Scalable Vector Extension.
pub(in crate::isa) fn is_scalable(name: &str) -> bool {
    name.strip_prefix(['z', 'p', 'Z', 'P']).is_some_and(|rest| stem(rest).parse::<u8>().is_ok())
}

/// Whether the last operand is a place in the code, where a number would mean something else than a symbol of that value.
fn ends_in_label(mnemonic: &str, operands: &str) -> bool {
    let stem = stem(mnemonic);
    let is_form_of = |name: &str| stem.strip_prefix(name).is_some_and(|rest| rest.is_empty() || is_condition(rest));
    let loads_literal = starts_with_any(stem, &["ld", "vld", "prf", "pl"]) && !operands.contains(['[', '{', '=']);
    ["b", "bl", "adr"].into_iter().any(is_form_of)
        || loads_literal
        || is_among("adrp cbz cbnz tbz tbnz le letp wls wlstp", stem)
}

impl<T: ArmMnemonics> MnemonicHooks for T {
    fn directive_class(&self, name: &str) -> Option<DirectiveClass> {
        Some(match name {
            "variant_pcs" | "memtag" | "aeabi_subsection" | "aeabi_attribute" | "object_arch" => {
                DirectiveClass::Attribute
            }
            // The unwind tables of the exception handling ABI.
            "fnstart" | "fnend" | "cantunwind" | "save" | "vsave" | "pad" | "setfp" | "movsp" | "personality"
            | "personalityindex" | "unwind_raw" => DirectiveClass::Attribute,
            "handlerdata" => DirectiveClass::Section,
            "ltorg" | "pool" => DirectiveClass::Pool,
            "syntax" | "thumb" | "thumb_func" | "force_thumb" | "thumb_set" | "arm" | "code" | "fpu"
            | "eabi_attribute" => DirectiveClass::Setting,
            "tlsdesccall" | "tlsdescadd" | "tlsdescldr" | "tlsdescseq" => DirectiveClass::Relocation,
            _ => return None,
        })
    }

    fn is_foreign_directive(&self, name: &str) -> bool {
        FOREIGN.contains(&name)
    }

    fn is_sign_of_family(&self, name: &str, operands: &str, is_directive: bool) -> bool {
        if is_directive {
            return name == ".arch" && starts_with_any(operands, &["armv8", "armv9"]);
        }
        names(operands).any(|name| name.contains('.') && is_scalable(name))
    }

    fn is_sign_of_apple(&self, mnemonic: &str, operands: &str) -> bool {
        self.makes_page(mnemonic) && operands.contains("@PAGE")
    }

    fn is_assignment(&self, directive: &str) -> bool {
        directive == ".thumb_set"
    }

    fn announces_function(&self, directive: &str) -> bool {
        directive == ".thumb_func"
    }

    fn table_role(&self, directive: &str) -> Option<TableRole> {
        match directive {
            ".fnstart" => Some(TableRole::Start),
            ".save" | ".vsave" | ".pad" | ".setfp" | ".movsp" | ".unwind_raw" => Some(TableRole::Step),
            ".personality" | ".personalityindex" | ".cantunwind" => Some(TableRole::Special),
            ".fnend" => Some(TableRole::End),
            _ => None,
        }
    }

    fn is_call(&self, mnemonic: &str) -> bool {
        let mut conditions = ["bl", "blr", "blx"].into_iter().filter_map(|call| stem(mnemonic).strip_prefix(call));
        conditions.any(|condition| condition.is_empty() || condition_named(condition).is_some())
    }

    fn reads_label(&self, mnemonic: &str) -> bool {
        starts_with_any(mnemonic, &["adr", "ld", "vld", "pl", "prf", "mov"])
    }

    fn takes_address(&self, mnemonic: &str) -> bool {
        mnemonic == "adr"
    }

    fn makes_page(&self, mnemonic: &str) -> bool {
        mnemonic == "adrp"
    }

    fn completes_page(&self, text: &str) -> bool {
        let has =
            |mark: &str| text.as_bytes().windows(mark.len()).any(|part| part.eq_ignore_ascii_case(mark.as_bytes()));
        has(":lo12:") || has("@pageoff")
    }

    fn is_real_symbol(&self, symbol: &str) -> bool {
        super::reference::is_real_symbol(symbol)
    }

    fn inserts_address(&self, spelling: &str) -> bool {
        spelling.contains(":upper16:") || spelling.contains(":UPPER16:")
    }

    fn is_move(&self, mnemonic: &str) -> bool {
        mnemonic.starts_with("mov")
    }

    fn clears_bits(&self, mnemonic: &str) -> bool {
        starts_with_any(mnemonic, &["bic", "bfc"])
    }

    /// Semihosting does.
    fn calls_debugger(&self, mnemonic: &str) -> bool {
        mnemonic == "hlt"
    }

    /// Cortex-M code does.
    fn reads_system_stack(&self, mnemonic: &str, text: &str) -> bool {
        mnemonic == "mrs" && names(text).any(|name| is_among("msp psp", name))
    }

    fn is_operand_modifier(&self, word: &str) -> bool {
        is_among("lsl lsr asr ror msl asl mul uxtb uxth uxtw uxtx sxtb sxth sxtw sxtx", word)
    }

    fn is_zero_register(&self, word: &str) -> bool {
        is_among("xzr wzr", word)
    }

    fn keeps_last_operand(&self, mnemonic: &str, operands: &str, last: &str) -> bool {
        let takes_condition = starts_with_any(mnemonic, &["cs", "cc", "cin", "cne", "fcs", "fcc", "it"]);
        takes_condition && is_condition(last) || ends_in_label(mnemonic, operands)
    }

    fn halfword_prefixes(&self) -> &'static [(&'static str, u32)] {
        &[(":lower16:", 0), (":upper16:", 16)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Any;

    impl ArmMnemonics for Any {}

    #[test]
    fn a_call_may_have_a_condition_and_a_width() {
        assert!(["bl", "blr", "blxne", "blls", "bl.w"].into_iter().all(|name| Any.is_call(name)));
        assert!(!["b", "bls", "blt", "ble.w", "blo"].into_iter().any(|name| Any.is_call(name)));
    }
}
