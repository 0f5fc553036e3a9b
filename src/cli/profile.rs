//! `loopwright profile`.

use std::path::Path;

use loopwright::{Error, Profile, ProfileOptions};

use super::arguments::{Profiling, cpu_named};
use super::cc::board_of;
use super::clashes::{self, NamedFile};
use super::{excerpt, files, progress};

pub fn run(arguments: &Profiling) -> Result<(), String> {
    let describe = |error: Error| excerpt::describe(&error, &[]);
    let cpu = cpu_named(&arguments.cpu).map_err(describe)?;
    let baseline = arguments.baseline.as_deref().map(Profile::from_file).transpose().map_err(describe)?;

    // The new profile may take the place of its baseline, which has been read.
    let inputs = [
        ("the program", Some(&*arguments.program)),
        ("--samples", arguments.samples.as_deref()),
        ("the CPU file", cpu.path()),
    ];
    let inputs: Vec<_> = inputs.iter().filter_map(|&(name, path)| Some(NamedFile::input(name, path?))).collect();
    let outputs = [("--output", arguments.output.as_deref()), ("--html", arguments.html.as_deref())];
    let written: Vec<_> = outputs.iter().filter_map(|&(name, path)| Some(NamedFile::output(name, path?))).collect();
    clashes::check(&inputs, &written)?;
    if let (Some(baseline), Some(page)) = (&arguments.baseline, &arguments.html) {
        clashes::check(&[NamedFile::input("--baseline", baseline)], &[NamedFile::output("--html", page)])?;
    }

    let mut options = ProfileOptions::default();
    options.from.clone_from(&arguments.from);
    options.to.clone_from(&arguments.to);
    options.flash = arguments.board.or(&board_of(&arguments.program, arguments.config.as_deref())?).flash();
    options.qemu.clone_from(&arguments.qemu);
    options.objdump.clone_from(&arguments.objdump);
    if let Some(path) = &arguments.samples {
        options.samples = Some(String::from_utf8_lossy(&files::read(path)?).into_owned());
    }
    let profile = progress::with_line(false, |progress| {
        options.progress = progress;
        loopwright::profile(&arguments.program, &cpu, &options)
    });
    let profile = profile.map_err(describe)?;

    let mut text = profile.to_string();
    if let Some(baseline) = &baseline {
        text = format!("{text}\n{}", profile.compared_with(baseline).map_err(describe)?);
    }
    let mut contents = Vec::new();
    if let Some(path) = arguments.output.as_deref() {
        contents.push((path, profile.to_json().into()));
    }
    if let Some(path) = arguments.html.as_deref() {
        let title = arguments.program.file_name().unwrap_or_default().to_string_lossy();
        contents.push((path, profile.to_html(&title).into()));
    }
    // The text gives way to a file that goes to standard output.
    if !contents.iter().any(|(path, _)| files::is_standard(path)) {
        contents.push((Path::new("-"), text.into()));
    }
    files::write_all(contents)
}
