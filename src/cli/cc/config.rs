//! `loopwright.toml` and `LOOPWRIGHT_FLAGS`. A key of the file is a flag of the command line, so one parser reads both.

use std::collections::BTreeMap;
use std::env::VarError;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::Parser;
use loopwright::{FunctionOptions, Options};
use serde::Deserialize;
use toml::{Spanned, Value};

use crate::cli::arguments::{Board, Launching};
use crate::cli::{excerpt, files};

const NAME: &str = "loopwright.toml";
const VERSION: i64 = 1;
pub const VARIABLE: &str = "LOOPWRIGHT_FLAGS";

/// What the flags and the file together say of one source.
pub struct Settings {
    pub launching: Launching,
    functions: BTreeMap<String, FunctionOptions>,
    /// Whether other sources may have other settings.
    pub has_file_tables: bool,
}

/// The flag that each key stands for. A key that is `false` has none.
type FlagsByKey = BTreeMap<String, Option<OsString>>;
type SpannedTable = BTreeMap<String, Spanned<Value>>;

#[derive(Parser)]
#[command(no_binary_name = true, args_override_self = true, disable_help_flag = true)]
struct FlagParser {
    #[command(flatten)]
    launching: Launching,
}

/// The `[[file]]` and `[function.NAME]` tables.
#[derive(Deserialize)]
struct ConfigTables {
    #[serde(default)]
    file: Vec<Spanned<SpannedTable>>,
    #[serde(default)]
    function: BTreeMap<String, FunctionOptions>,
}

fn parse(flags: &[OsString]) -> Result<Launching, String> {
    let first_line = |error: clap::Error| {
        error.to_string().lines().next().unwrap_or_default().trim_start_matches("error: ").to_owned()
    };
    FlagParser::try_parse_from(flags).map(|it| it.launching).map_err(first_line)
}

/// The nearest `loopwright.toml` above the source, or else above the working folder.
fn find(source: &Path) -> Option<PathBuf> {
    let starts = [source, Path::new(NAME)].map(absolute);
    let folders = starts.iter().flat_map(|start| start.ancestors().skip(1));
    folders.map(|folder| folder.join(NAME)).find(|path| path.is_file())
}

/// The flag that names that file, if there is one.
pub fn flag_for_nearest(source: &Path) -> Option<OsString> {
    find(source).map(|path| OsString::from_iter(["--config=".as_ref(), path.as_os_str()]))
}

/// Resolves the folder only, so the file need not exist, and may be a link.
fn absolute(path: &Path) -> PathBuf {
    let folder = path.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    folder.canonicalize().unwrap_or_else(|_| folder.into()).join(path.file_name().unwrap_or_default())
}

struct ConfigFile<'a> {
    path: &'a Path,
    text: &'a str,
}

impl ConfigFile<'_> {
    /// The message for a fault at this byte.
    fn error(&self, at: usize, message: &str) -> String {
        let text = self.text.as_bytes();
        let before = &text[..at.min(text.len())];
        let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
        let column = 1 + before.iter().rev().take_while(|&&byte| byte != b'\n').count();
        format!("{}:{line}: {message}{}", self.path.display(), excerpt::render(text, line, Some(column)))
    }

    fn read<T: serde::de::DeserializeOwned>(&self) -> Result<T, String> {
        toml::from_str(self.text).map_err(|cause| self.error(cause.span().map_or(0, |it| it.start), cause.message()))
    }

    /// The flag that says the same as `key = value`.
    fn flag(&self, key: &str, value: &Value) -> OsString {
        let spell = |value: &Value| match value.as_str() {
            // A CPU file and a profile are named from the folder of this file.
            Some(name) if key == "profile" || key == "cpu" && name.ends_with(".toml") => {
                self.path.with_file_name("").join(name).display().to_string()
            }
            Some(text) => text.to_owned(),
            None => value.to_string(),
        };
        let flag = match value {
            Value::Boolean(_) => format!("--{key}"),
            Value::Array(values) => format!("--{key}={}", values.iter().map(spell).collect::<Vec<_>>().join(",")),
            value => format!("--{key}={}", spell(value)),
        };
        flag.into()
    }

    /// Checks each key of the table but the `skipped`, and gives its flag.
    fn flags_of(&self, table: &SpannedTable, skipped: &[&str]) -> Result<FlagsByKey, String> {
        let mut flags = FlagsByKey::new();
        for (key, value) in table {
            if skipped.contains(&key.as_str()) {
                continue;
            }
            let flag = self.flag(key, value.get_ref());
            parse(std::slice::from_ref(&flag))
                .map_err(|cause| self.error(value.span().start, &format!("`{key}`: {cause}")))?;
            let is_off = value.get_ref().as_bool() == Some(false);
            flags.insert(key.clone(), if is_off { None } else { Some(flag) });
        }
        Ok(flags)
    }

    /// The flags for this source, and the tables.
    fn settings(&self, source: &Path) -> Result<(Vec<OsString>, ConfigTables), String> {
        let top: SpannedTable = self.read()?;
        let tables: ConfigTables = self.read()?;
        if let Some(version) = top.get("version")
            && version.get_ref().as_integer() != Some(VERSION)
        {
            return Err(self.error(version.span().start, &format!("this release reads version {VERSION}")));
        }

        let source = absolute(source);
        let relative = source.strip_prefix(absolute(self.path).with_file_name("")).unwrap_or(&source);
        let matching = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        let mut flags = self.flags_of(&top, &["version", "file", "function"])?;
        for table in &tables.file {
            let path = table.get_ref().get("path").and_then(|path| path.get_ref().as_str());
            let Some(pattern) = path.and_then(|path| glob::Pattern::new(path).ok()) else {
                return Err(self.error(table.span().start, "a `[[file]]` needs a `path`, such as \"dsp/*.c\""));
            };
            // A table for other sources is checked too, so that a mistake shows whichever file is compiled.
            let overrides = self.flags_of(table.get_ref(), &["path"])?;
            if pattern.matches_path_with(relative, matching) {
                flags.extend(overrides);
            }
        }
        Ok((flags.into_values().flatten().collect(), tables))
    }
}

/// The flags of `LOOPWRIGHT_FLAGS`, and then those `given`.
pub fn with_variable(given: &[OsString]) -> Result<Vec<OsString>, String> {
    let text = match std::env::var(VARIABLE) {
        Err(VarError::NotUnicode(_)) => return Err(format!("{VARIABLE}: it is not UTF-8")),
        text => text.unwrap_or_default(),
    };
    let words = shlex::split(&text).ok_or_else(|| format!("{VARIABLE}: a quote is not closed"))?;
    let flags: Vec<OsString> = words.into_iter().map(OsString::from).collect();
    parse(&flags).map_err(|cause| format!("{VARIABLE}: {cause}"))?;
    Ok([&flags, given].concat())
}

/// The settings for one source. The flags win over the file.
pub fn settings(source: &Path, flags: &[OsString]) -> Result<Settings, String> {
    let launching = parse(flags)?;
    let Some(path) = launching.config.clone().or_else(|| find(source)) else {
        return Ok(Settings { launching, functions: BTreeMap::new(), has_file_tables: false });
    };
    let bytes = files::read(&path)?;
    let text = String::from_utf8_lossy(&bytes);
    let file = ConfigFile { path: &path, text: text.trim_start_matches('\u{feff}') };
    let (from_file, tables) = file.settings(source)?;
    let launching = parse(&[&from_file, flags].concat())?;
    Ok(Settings { launching, functions: tables.function, has_file_tables: !tables.file.is_empty() })
}

/// The flash that a build of this program is told of, by the variable and by the `config` or the nearest file.
pub fn board_of(program: &Path, config: Option<&Path>) -> Result<Board, String> {
    let given: Vec<OsString> = config.into_iter().flat_map(|path| ["--config".into(), path.into()]).collect();
    Ok(settings(program, &with_variable(&given)?)?.launching.tuning.board)
}

/// What the settings ask of the optimizer.
pub fn options(settings: &Settings, source: &Path) -> Result<Options, String> {
    let launching = &settings.launching;
    let mut options = launching.tuning.options(source).map_err(|error| excerpt::describe(&error, &[]))?;

    // So far the functions are those that `--hot` names. They go on top of the file's.
    let hot = std::mem::replace(&mut options.per_function, settings.functions.clone());
    for (name, flagged) in hot {
        let function = options.per_function.entry(name).or_default();
        function.hot = true;
        function.expected_trips = flagged.expected_trips.or(function.expected_trips);
    }

    // The compiler has preprocessed the file.
    options.preprocessor = Some(String::new());
    options.defines.clear();
    options.omits_advice = !launching.summary && !launching.reports && launching.require.is_empty();
    Ok(options)
}

/// All that an output depends on besides what the compiler sees.
pub fn stamp(settings: &Launching, options: &Options) -> String {
    let program = std::env::current_exe().and_then(|path| path.metadata());
    let build = program.ok().map(|metadata| (metadata.len(), metadata.modified().ok()));
    // The address of a function differs from run to run.
    let mut options = options.clone();
    options.inspect = None;
    options.threads = None;
    format!("{build:?} {options:?} {:?}", (settings.skip, settings.strict, &settings.require))
}
