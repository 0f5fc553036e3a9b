//! Keeps the shape of `src/`, outside its tests:
//!
//! - A module uses only its own row and the rows below it.
//! - No circle of imports crosses a folder.
//! - Only `isa/` names an instruction set.
//! - No two types that other modules can name share a name.

mod modules;

use std::collections::{BTreeMap, BTreeSet};

use modules::{Module, ModulePath, Tree};

const ROWS: &[&[&str]] = &[
    &["cli"],
    &["lib"],
    &["driver"],
    &["report", "verify", "profile"],
    &["format", "pass"],
    &["isa"],
    &["rewrite", "schedule", "regalloc"],
    &["analysis"],
    &["options"],
    &["ir", "machine", "remark", "error", "facts", "fault", "json", "names", "profile_data"],
];

/// A pass knows neither a format nor an instruction set, and no format knows a pass.
const STRANGERS: [(&str, &str); 3] = [("pass", "format"), ("pass", "isa"), ("format", "pass")];

/// The checker shares no decision with the optimizer.
const OPEN_TO_THE_CHECKER: [&str; 8] = ["verify", "format", "isa", "options", "ir", "machine", "error", "facts"];
const READER: [&str; 3] = ["format", "asm", "reader"];

/// Beside their own folders, these modules of `isa` may name instruction sets.
const SHARED_BY_SETS: [&str; 2] = ["arm", "list"];
/// Their folders, and their other names, in lower case.
const INSTRUCTION_SETS: [&str; 4] = ["aarch32", "aarch64", "arm64", "thumb"];

fn row(layer: &str) -> usize {
    ROWS.iter().position(|row| row.contains(&layer)).unwrap_or_else(|| panic!("`{layer}` is in no row"))
}

fn layer(path: &[String]) -> &str {
    path.first().map_or("lib", String::as_str)
}

fn may_use(user: &str, used: &str) -> bool {
    if user == "verify" {
        return OPEN_TO_THE_CHECKER.contains(&used);
    }
    row(user) <= row(used) && !STRANGERS.contains(&(user, used))
}

fn assert_none(faults: &[String]) {
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn imports_run_downwards() {
    let tree = Tree::of_crate();
    let mut faults = Vec::new();
    for (path, module) in &tree.modules {
        for written in &module.imports {
            let user = layer(path);
            let used = tree.module_of(written);
            let is_past_the_reader = user == "verify" && layer(&used) == "format" && used != READER;
            if !may_use(user, layer(&used)) || is_past_the_reader {
                faults.push(format!("{}: uses `{}`", module.file.display(), written.join("::")));
            }
        }
    }
    assert_none(&faults);
}

/// For each folder, the imports among its entries. Its `mod.rs` is one of them.
fn imports_by_folder(tree: &Tree) -> BTreeMap<ModulePath, BTreeSet<(ModulePath, ModulePath)>> {
    let mut folders: BTreeMap<ModulePath, BTreeSet<_>> = BTreeMap::new();
    for (user, module) in &tree.modules {
        for used in module.imports.iter().map(|written| tree.home_of(written)).filter(|used| used != user) {
            let shared = user.iter().zip(&used).take_while(|(own, its)| own == its).count();
            let entry = |path: &[String]| path[..path.len().min(shared + 1)].to_vec();
            folders.entry(user[..shared].to_vec()).or_default().insert((entry(user), entry(&used)));
        }
    }
    folders
}

/// A shortest way from the entry back to itself.
fn circle_through(start: &ModulePath, imports: &BTreeSet<(ModulePath, ModulePath)>) -> Option<Vec<ModulePath>> {
    let mut ways = std::collections::VecDeque::from([vec![start.clone()]]);
    let mut seen = BTreeSet::new();
    while let Some(way) = ways.pop_front() {
        for (_, next) in imports.iter().filter(|(from, _)| Some(from) == way.last()) {
            let longer = [&way[..], std::slice::from_ref(next)].concat();
            if next == start {
                return Some(longer);
            }
            if seen.insert(next) {
                ways.push_back(longer);
            }
        }
    }
    None
}

fn circles(tree: &Tree) -> Vec<String> {
    let mut circles = Vec::new();
    for (folder, imports) in imports_by_folder(tree) {
        let entries: BTreeSet<&ModulePath> = imports.iter().map(|(user, _)| user).collect();
        for subfolder in entries.into_iter().filter(|&entry| *entry != folder && tree.is_folder(entry)) {
            if let Some(circle) = circle_through(subfolder, &imports) {
                circles.push(circle.iter().map(|path| path.join("/")).collect::<Vec<_>>().join(" -> "));
            }
        }
    }
    circles
}

#[test]
fn no_circle_of_imports_crosses_a_folder() {
    assert_none(&circles(&Tree::of_crate()));
}

/// The lines that name an instruction set, in code or in comments.
fn naming_lines(module: &Module) -> Vec<String> {
    let before_tests = module.text.split("#[cfg(test)]\nmod tests {").next().unwrap_or_default();
    let names_one = |line: &&str| INSTRUCTION_SETS.iter().any(|name| line.to_lowercase().contains(name));
    before_tests.lines().filter(names_one).map(|line| format!("{}: {}", module.file.display(), line.trim())).collect()
}

#[test]
fn only_their_own_folders_and_the_list_name_the_instruction_sets() {
    let may_name = |path: &[String]| match path {
        [isa] => isa == "isa",
        [isa, part, ..] => {
            isa == "isa" && (INSTRUCTION_SETS.contains(&part.as_str()) || SHARED_BY_SETS.contains(&part.as_str()))
        }
        [] => false,
    };
    let tree = Tree::of_crate();
    let others = tree.modules.iter().filter(|(path, _)| !may_name(path));
    assert_none(&others.flat_map(|(_, module)| naming_lines(module)).collect::<Vec<_>>());
}

/// The folders of the instruction sets have their parts under the same names, on purpose.
fn are_counterparts(one: &[String], other: &[String]) -> bool {
    fn instruction_set(path: &[String]) -> Option<&str> {
        path.get(1).map(String::as_str).filter(|folder| path[0] == "isa" && INSTRUCTION_SETS.contains(folder))
    }
    instruction_set(one).zip(instruction_set(other)).is_some_and(|(own, its)| own != its)
}

#[test]
fn shared_types_have_names_of_their_own() {
    let tree = Tree::of_crate();
    let mut homes: BTreeMap<&str, Vec<&ModulePath>> = BTreeMap::new();
    for (path, module) in &tree.modules {
        for name in &module.shared_types {
            homes.entry(name).or_default().push(path);
        }
    }
    let mut faults = Vec::new();
    for (name, homes) in homes {
        let clashes = |(at, one): (usize, &&ModulePath)| homes[..at].iter().any(|other| !are_counterparts(one, other));
        if homes.iter().enumerate().any(clashes) {
            faults.push(format!("{name}: {}", homes.iter().map(|path| path.join("/")).collect::<Vec<_>>().join(", ")));
        }
    }
    assert_none(&faults);
}

#[test]
fn every_spelling_of_an_import_is_found_outside_tests() {
    let user = r#"
        use crate::{driver::Plan, ir::{self, Block as B}};
        use super::sibling::Thing;
        // crate::comment
        pub(crate) fn run() { println!("crate::string {}", crate::format::name()); child::go(); }
        #[cfg(test)] mod tests { use crate::cli; }
        #[cfg(test)] mod fixtures;
        mod child;"#;
    let tree = Tree::of_texts(&[("lib", "mod a;"), ("a", "mod user;"), ("a/user", user), ("a/user/child", "")]);
    let imports = &tree.modules[&vec!["a".to_owned(), "user".to_owned()]].imports;
    let imports: Vec<String> = imports.iter().map(|path| path.join("::")).collect();
    assert_eq!(imports, ["a::sibling::Thing", "a::user::child::go", "driver::Plan", "format::name", "ir", "ir::Block"]);
}

#[test]
fn a_circle_is_found_through_a_re_export_and_only_if_it_crosses_a_folder() {
    let circles_with = |inner: &str| {
        circles(&Tree::of_texts(&[
            ("lib", "mod one; mod two; mod folder; pub use one::Thing;"),
            ("one", "use crate::two::Other; use crate::folder::inner::Part;"),
            ("two", "use crate::one::Thing;"),
            ("folder", "mod inner;"),
            ("folder/inner", inner),
        ]))
    };
    assert!(circles_with("").is_empty());
    assert_eq!(circles_with("use crate::Thing;"), ["folder -> one -> folder"]);
}

#[test]
fn upward_and_sideways_uses_are_refused() {
    assert!(may_use("pass", "analysis") && may_use("ir", "machine") && may_use("pass", "pass"));
    assert!(!may_use("analysis", "pass") && !may_use("pass", "format") && !may_use("format", "pass"));
    assert!(!may_use("driver", "lib") && !may_use("verify", "analysis") && !may_use("pass", "isa"));
}
