//! The names that people know a function by, from its symbol.

use cpp_demangle::{DemangleOptions, Symbol};

/// The symbol as its source spells it, with the suffix of a compiler's clone. One that is not mangled stays as it is.
pub fn demangled(symbol: &str) -> String {
    match rustc_demangle::try_demangle(symbol) {
        // The alternate form has no hash.
        Ok(name) => format!("{name:#}"),
        Err(_) => from_cpp(symbol, DemangleOptions::new()).unwrap_or_else(|| symbol.to_owned()),
    }
}

/// The symbol of the function that a compiler's clone, such as `f.constprop.0` or `f.llvm.123`, was made from.
pub fn uncloned(symbol: &str) -> &str {
    // Rust writes the `::` within a part of a path as `..`, and ends the last part with a hash.
    let is_rust = rustc_demangle::try_demangle(symbol).is_ok();
    let hash = if is_rust { symbol.rfind("17h").unwrap_or(0) } else { 0 };
    match symbol[hash..].find('.') {
        Some(dot) if hash + dot > 0 => &symbol[..hash + dot],
        _ => symbol,
    }
}

/// What a setting may call the function with this symbol, from the most exact name to the widest.
///
/// ```
/// let names = loopwright::names_of("_ZN3dsp3mixIfEEvPT_i.isra.0");
/// assert!(names.iter().any(|name| name == "dsp::mix<float>(float*, int)"));
/// assert_eq!(names.last().unwrap(), "dsp::mix");
/// ```
pub fn names_of(symbol: &str) -> Vec<String> {
    let whole = uncloned(symbol);
    let mut names = vec![symbol.to_owned(), whole.to_owned()];
    if rustc_demangle::try_demangle(whole).is_ok() {
        let path = demangled(whole);
        let plain = without_arguments(&path);
        names.extend([path, plain]);
    } else if let Some(path) = from_cpp(whole, DemangleOptions::new().no_return_type().no_params()) {
        names.push(demangled(whole));
        names.extend(from_cpp(whole, DemangleOptions::new().no_return_type()));
        let plain = without_arguments(&path);
        names.extend([path, plain]);
    }
    names.dedup();
    names
}

/// Whether a setting that has this name is about the function with this symbol.
pub fn is_named(symbol: &str, name: &str) -> bool {
    symbol == name || names_of(symbol).iter().any(|own| is_same_name(own, name))
}

/// `f(const float *)` and `f(const float*)` differ only in style.
pub(crate) fn is_same_name(one: &str, other: &str) -> bool {
    one.chars().filter(|&it| it != ' ').eq(other.chars().filter(|&it| it != ' '))
}

fn from_cpp(symbol: &str, options: DemangleOptions) -> Option<String> {
    // The demangler would also read a plain name such as `f` or `d` as a type.
    if !symbol.trim_start_matches('_').starts_with('Z') {
        return None;
    }
    Symbol::new(symbol).ok()?.demangle_with_options(&options).ok()
}

/// A path without its generic arguments and anonymous namespaces. Rust's `<a::T as b::Trait>::f` becomes `a::T::f`.
fn without_arguments(path: &str) -> String {
    let mut plain = String::new();
    let mut depth = 0_usize;
    let is_qualified = path.starts_with('<');
    for character in path[usize::from(is_qualified)..].chars() {
        match character {
            _ if plain.ends_with("operator") || plain.contains("::operator") => plain.push(character),
            '<' => depth += 1,
            '>' if depth > 0 => depth -= 1,
            '>' => plain.truncate(plain.find(" as ").unwrap_or(plain.len())),
            _ if depth == 0 => plain.push(character),
            _ => {}
        }
    }
    plain.trim_end_matches("::").replace("(anonymous namespace)::", "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_goes_by_what_its_source_calls_it() {
        for (symbol, name) in [
            ("f.constprop.0", "f"),
            ("_ZN5Mixer3mixEPfi", "Mixer::mix"),
            ("_ZN5Mixer3mixEPfi.part.0", "Mixer::mix(float *, int)"),
            ("_ZN12_GLOBAL__N_13firEv", "fir"),
            ("_ZN6FilterIsEclEi", "Filter::operator()"),
            ("_ZN3dsp3fir17h0123456789abcdefE.llvm.77", "dsp::fir"),
            ("_ZN39_$LT$dsp..Fir$u20$as$u20$dsp..Stage$GT$3run17h0123456789abcdefE", "dsp::Fir::run"),
            ("_RINvCs1_3dsp3firfEB2_", "dsp::fir"),
        ] {
            assert!(is_named(symbol, name), "{name} is not among {:?}", names_of(symbol));
        }
    }

    #[test]
    fn a_promise_for_one_function_does_not_reach_its_namesakes() {
        assert!(!is_named("_ZN5Mixer3mixEPfi", "mix"));
        assert!(!is_named("_ZN5Mixer3mixEPfi", "Mixer::mix(int)"));
        assert_eq!(names_of("f"), ["f"]);
    }
}
