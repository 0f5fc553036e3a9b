//! The calling convention and the attributes of each function, from the IR that clang dumps.

use std::collections::{BTreeSet, HashMap};

use loopwright::{CallingConvention, CompilerTarget};

use crate::cli::cc::effects::Effects;

/// How the lines of a module start, outside functions.
const ENTITIES: [&str; 11] =
    ["; ", "source_filename", "target ", "module asm", "%", "$", "@", "declare ", "!", "uselistorder", "attributes #"];

pub struct IrModule {
    target: CompilerTarget,
    /// What the tool that has loaded it calls it.
    pub identifier: String,
    pub source: String,
    pub triple: String,
    functions: HashMap<String, IrFunction>,
    /// What each group asks for, and its text.
    attribute_groups: HashMap<String, (Effects, String)>,
    /// The function whose body is being read.
    open: Option<(String, IrFunction)>,
}

/// A function that the module defines.
pub struct Definition<'a> {
    pub name: &'a str,
    attributes: &'a str,
}

impl<'a> Definition<'a> {
    pub fn has(&self, attribute: &str) -> bool {
        self.attributes.split(' ').any(|word| word == attribute)
    }

    /// The value in `"key"="value"`.
    pub fn value_of(&self, key: &str) -> Option<&'a str> {
        self.attributes.split_once(&format!("\"{key}\"=\""))?.1.split('"').next()
    }
}

struct IrFunction {
    /// The last word of its result's type.
    result: String,
    /// Such as `#3`.
    attribute_group: String,
    /// It, or a function that it calls, has a convention of its own.
    is_special: bool,
    passes_static_chain: bool,
    /// Some instruction of it is, or may be, a volatile or an atomic access.
    has_volatile: bool,
}

/// Whether a definition or a call names a convention that is not the standard one.
fn names_special_convention(target: CompilerTarget, line: &str) -> bool {
    let head = line.split(['@', '(']).next().unwrap_or_default();
    head.split(' ').any(|word| target.is_special_convention(word))
}

fn may_be_volatile(instruction: &str) -> bool {
    // The intrinsics that copy or set memory have an argument for that.
    let has_flag = ["@llvm.mem", "@llvm.matrix"].iter().any(|name| instruction.contains(name));
    let is_flagged = has_flag && instruction.contains("i1 true");
    is_flagged || ["volatile", "atomic", "cmpxchg"].iter().any(|word| instruction.contains(word))
}

impl IrModule {
    pub fn new(target: CompilerTarget) -> IrModule {
        IrModule {
            target,
            identifier: String::new(),
            source: String::new(),
            triple: String::new(),
            functions: HashMap::new(),
            attribute_groups: HashMap::new(),
            open: None,
        }
    }

    /// In no order.
    pub fn functions(&self) -> impl Iterator<Item = Definition<'_>> {
        self.functions.iter().map(|(name, function)| {
            let group = self.attribute_groups.get(&function.attribute_group);
            Definition { name, attributes: group.map_or("", |(_, text)| text) }
        })
    }

    /// Those that any of its functions may use, each with its `+`.
    pub fn features(&self) -> BTreeSet<&str> {
        let lists = self.functions().filter_map(|function| function.value_of("target-features"));
        lists.flat_map(|list| list.split(',')).filter(|feature| feature.starts_with('+')).collect()
    }

    /// Whether the function is known to make no volatile or atomic access at all.
    pub fn is_all_ordinary(&self, name: &str) -> bool {
        self.functions.get(name).is_some_and(|function| !function.has_volatile)
    }

    /// Says whether the line is the module's. Nothing marks where that ends and diagnostics go on.
    pub fn read(&mut self, line: &str) -> bool {
        if let Some((_, function)) = &mut self.open {
            function.has_volatile |= may_be_volatile(line);
            if line == "}" {
                self.functions.extend(self.open.take());
            } else if line.contains(" call ") || line.contains(" invoke ") {
                function.is_special |= names_special_convention(self.target, line);
                function.passes_static_chain |= line.contains(" nest ");
            }
            return true;
        }
        if line.starts_with("define ") {
            self.open = Some(definition(self.target, line));
            return true;
        }
        if let Some((group, attributes)) = line.strip_prefix("attributes ").and_then(|rest| rest.split_once(" = ")) {
            let mut effects = Effects::default();
            effects.note_words(attributes);
            self.attribute_groups.insert(group.to_owned(), (effects, attributes.to_owned()));
        } else if let Some(quoted) = line.strip_prefix("; ModuleID = '") {
            self.identifier = quoted.trim_end_matches('\'').to_owned();
        } else if let Some(quoted) = line.strip_prefix("source_filename = ") {
            self.source = unescaped(quoted.trim_matches('"'));
        } else if let Some(quoted) = line.strip_prefix("target triple = ") {
            self.triple = quoted.trim_matches('"').to_owned();
        }
        line.is_empty() || ENTITIES.iter().any(|start| line.starts_with(start))
    }

    /// `None` for a function that the code generator has made, or whose attributes were not seen.
    pub fn function(&self, name: &str) -> Option<(Effects, CallingConvention)> {
        let function = self.functions.get(name)?;
        let effects = self.attribute_groups.get(&function.attribute_group)?.0.clone();
        if function.is_special {
            return Some((effects, CallingConvention::Special));
        }

        let results = self.target.result_registers(&function.result);
        let results = results.map(|names| names.iter().map(|name| name.to_string()).collect());
        let mut arguments = Vec::new();
        if function.passes_static_chain {
            arguments.extend(self.target.static_chain().map(String::from));
        }
        Some((effects, CallingConvention::Standard { results, arguments }))
    }
}

/// `define dso_local void @f(ptr %0) local_unnamed_addr #0 {`, with its name.
fn definition(target: CompilerTarget, line: &str) -> (String, IrFunction) {
    let (head, rest) = line.split_once(" @").unwrap_or((line, ""));
    let name = match rest.strip_prefix('"') {
        Some(quoted) => unescaped(quoted.split('"').next().unwrap_or_default()),
        None => rest.split('(').next().unwrap_or_default().to_owned(),
    };
    let function = IrFunction {
        result: head.rsplit(' ').next().unwrap_or_default().to_owned(),
        attribute_group: rest.split(' ').find(|word| word.starts_with('#')).unwrap_or_default().to_owned(),
        is_special: names_special_convention(target, line),
        passes_static_chain: false,
        has_volatile: false,
    };
    (name, function)
}

/// The IR spells a byte that is not printable ASCII as `\C3`. A name that the source gives with `asm` starts with 1.
fn unescaped(name: &str) -> String {
    let mut parts = name.split('\\');
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(2)) {
        if let Ok(byte) = u8::from_str_radix(digits, 16)
            && byte != 1
        {
            bytes.push(byte);
        }
        bytes.extend(rest.bytes());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
