//! `loopwright report`.

use std::path::{Path, PathBuf};

use loopwright::{BuildReport, Error, Profile, Report};

use super::arguments::Reporting;
use super::cc::REPORT_ENDING;
use super::clashes::{self, NamedFile};
use super::{excerpt, files};

pub fn run(arguments: &Reporting) -> Result<(), String> {
    let describe = |error: Error| excerpt::describe(&error, &[]);
    let profile = arguments.profile.as_deref().map(Profile::from_file).transpose().map_err(describe)?;
    let found = find(&arguments.folder)?;

    let mut inputs: Vec<_> = found.iter().map(|(_, path)| NamedFile::input("a report", path)).collect();
    inputs.extend(arguments.profile.as_deref().map(|path| NamedFile::input("the profile", path)));
    let page = arguments.html.as_deref();
    clashes::check(&inputs, &Vec::from_iter(page.map(|path| NamedFile::output("--html", path))))?;

    let mut reports = Vec::new();
    for (output, path) in found {
        let report = Report::from_json(&String::from_utf8_lossy(&files::read(&path)?));
        reports.push((output, report.map_err(|error| format!("{}: {}", path.display(), describe(error)))?));
    }
    let build = BuildReport::new(&reports, profile.as_ref());

    let mut contents = Vec::new();
    if let Some(path) = page {
        contents.push((path, build.to_html(&arguments.folder.to_string_lossy()).into()));
    }
    // The text gives way to a page that goes to standard output.
    if !page.is_some_and(files::is_standard) {
        contents.push((Path::new("-"), build.to_string().into()));
    }
    files::write_all(contents)
}

/// Each report under the folder, after the name of its output. One whose output has been cleaned away is left out.
fn find(folder: &Path) -> Result<Vec<(String, PathBuf)>, String> {
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let path = entry.map_err(|cause| cause.to_string())?.into_path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(output) = name.strip_suffix(REPORT_ENDING).map(|name| path.with_file_name(name)) else { continue };
        if output.exists() {
            let shown = output.strip_prefix(folder).unwrap_or(&output);
            found.push((shown.display().to_string(), path));
        }
    }
    if found.is_empty() {
        let remedy = "build with `--reports`, or with `reports = true` in loopwright.toml";
        return Err(format!("{}: no object or program in it has a report; {remedy}", folder.display()));
    }
    Ok(found)
}
