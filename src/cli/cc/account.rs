//! What the user is told of an output: warnings, the functions that are required to gain, and the reports.
//!
//! A program is made of several parts, some of them in other processes. Each writes down its entries, and the command
//! that links tells them together.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use loopwright::Report;
use serde::{Deserialize, Serialize};

use super::status::remove;
use crate::cli::files::{self, tell};

pub const REPORT_ENDING: &str = ".loopwright.json";
const REMARKS_ENDING: &str = ".loopwright.opt.yaml";

#[derive(Serialize, Deserialize)]
pub enum Entry {
    Complaint {
        subject: String,
        message: String,
        fails: bool,
    },
    /// The part has code of a function that is required to gain. There is a reason unless it does.
    Required {
        subject: String,
        name: String,
        why_not: Option<String>,
    },
    Reports {
        json: String,
        remarks: String,
    },
}

/// The folder in which the parts of one output write down their entries.
pub struct Parts(PathBuf);

/// The file of one of them.
pub struct Part(PathBuf);

impl Parts {
    /// Those in this folder, which may have some already.
    pub fn new(parent: &Path) -> Result<Parts, String> {
        let folder = parent.join("parts");
        files::make_folder(&folder)?;
        Ok(Parts(folder))
    }

    /// The parts are told in the order of their keys.
    pub fn part(&self, key: impl ToString) -> Part {
        Part(self.0.join(key.to_string()))
    }

    /// Forgets what has been written down of code that does not go into the output after all.
    pub fn discard(&self) -> Result<(), String> {
        files::list(&self.0)?.iter().for_each(|path| remove(path));
        Ok(())
    }

    /// Says whether a lost speed-up fails the build.
    pub fn publish(&self, output: &Path) -> Result<bool, String> {
        let mut paths = files::list(&self.0)?;
        // Keys that end in a number go by that.
        paths.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
        let mut entries = Vec::new();
        for path in paths {
            for entry in serde_json::Deserializer::from_slice(&files::read(&path)?).into_iter() {
                entries.push(entry.map_err(|cause| format!("{}: {cause}", path.display()))?);
            }
        }
        publish(entries, output)
    }
}

impl Part {
    pub fn add(&self, entry: &Entry) -> std::io::Result<()> {
        fs::File::options().create(true).append(true).open(&self.0)?.write_all(&serde_json::to_vec(entry)?)
    }
}

fn beside(output: &Path, ending: &str) -> PathBuf {
    OsString::from_iter([output.as_os_str(), ending.as_ref()]).into()
}

/// Removes the reports of an output that is about to be made again, and may not be optimized this time.
pub fn withdraw(output: &Path) {
    remove(&beside(output, REPORT_ENDING));
    remove(&beside(output, REMARKS_ENDING));
}

/// Prints a warning, or an error if it `fails`.
pub fn complain(subject: &str, message: &str, fails: bool) {
    let severity = if fails { "error" } else { "warning" };
    tell(&format!("loopwright: {severity}: {subject}: {message}\n"));
}

/// Tells all that is to be said of an output, and says whether a lost speed-up fails the build.
pub fn publish(entries: Vec<Entry>, output: &Path) -> Result<bool, String> {
    let mut is_rejected = false;
    let mut told = BTreeSet::new();
    // `None` once some copy of the function has gained.
    let mut lacking: BTreeMap<String, Option<(String, String)>> = BTreeMap::new();
    let mut whole: Option<Report> = None;
    let mut all_remarks = String::new();
    for entry in entries {
        match entry {
            Entry::Complaint { subject, message, fails } => {
                is_rejected |= fails;
                if told.insert((subject.clone(), message.clone())) {
                    complain(&subject, &message, fails);
                }
            }
            Entry::Required { name, why_not: None, .. } => _ = lacking.insert(name, None),
            Entry::Required { subject, name, why_not: Some(why) } => {
                _ = lacking.entry(name).or_insert(Some((subject, why)))
            }
            Entry::Reports { json, remarks } => {
                let report = Report::from_json(&json).map_err(|error| error.to_string())?;
                match &mut whole {
                    Some(whole) => whole.append(report),
                    None => whole = Some(report),
                }
                all_remarks += &remarks;
            }
        }
    }

    for (name, lack) in lacking {
        if let Some((subject, why)) = lack {
            complain(&subject, &format!("`{name}` is required to gain: {why}"), true);
            is_rejected = true;
        }
    }
    if let Some(report) = whole
        && output.is_file()
    {
        files::write(&beside(output, REPORT_ENDING), report.to_json().into())?;
        files::write(&beside(output, REMARKS_ENDING), all_remarks.into())?;
    }
    Ok(is_rejected)
}
