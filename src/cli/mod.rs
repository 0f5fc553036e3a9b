//! Runs the subcommands.

mod arguments;
mod cc;
mod clashes;
mod excerpt;
mod files;
mod profile;
mod progress;
mod report;
mod threads;

use std::fmt::Write as _;
use std::path::Path;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use loopwright::{Cpu, Error, Options, Report, optimize};

use arguments::{Arguments, Command, Explain, Opt, Tuning, Verify};
use clashes::NamedFile;
use files::{display_name, tell};

/// The exit status of `verify` when it has no proof.
const NOT_PROVED: u8 = 1;
/// The exit status for bad input or usage.
const BAD_INPUT: u8 = 2;

pub fn run() -> ExitCode {
    let outcome = match Arguments::parse_from(cc::own_arguments()).command {
        Command::Opt(arguments) => opt(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Verify(arguments) => verify(&arguments),
        Command::Explain(arguments) => explain(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Cc(arguments) => cc::run(&arguments).map(ExitCode::from),
        Command::Report(arguments) => report::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Cargo(arguments) => cc::cargo(&arguments).map(ExitCode::from),
        Command::Profile(arguments) => profile::run(&arguments).map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => completions(shell).map(|()| ExitCode::SUCCESS),
        Command::Man => manual().map(|()| ExitCode::SUCCESS),
        Command::Cpus => cpus().map(|()| ExitCode::SUCCESS),
    };
    match outcome {
        Ok(status) => status,
        Err(message) => {
            tell(&format!("error: {message}\n"));
            ExitCode::from(BAD_INPUT)
        }
    }
}

/// The files that the options have been read from.
fn settings_files<'a>(options: &'a Options, tuning: &'a Tuning) -> Vec<NamedFile<'a>> {
    let cpu = options.cpu.as_ref().and_then(Cpu::path).map(|path| NamedFile::input("the CPU file", path));
    cpu.into_iter().chain(tuning.profile.as_deref().map(|path| NamedFile::input("the profile", path))).collect()
}

/// The files that the input has included. A line marker may name the input itself, which is left out because the output
/// may replace it.
fn included<'a>(report: &'a Report, input: &NamedFile) -> Vec<NamedFile<'a>> {
    let files = report.included().iter().map(|path| NamedFile::input("an included file", path));
    files.filter(|file| !file.clashes_with(input)).collect()
}

/// The outputs that the command has, of those that these options could name.
fn outputs<'a>(options: &[(&'a str, Option<&'a Path>)]) -> Vec<NamedFile<'a>> {
    options.iter().filter_map(|&(name, path)| Some(NamedFile::output(name, path?))).collect()
}

fn opt(arguments: &Opt) -> Result<(), String> {
    let input = files::read(&arguments.input)?;
    let in_input = |error: Error| excerpt::describe_in(&error, &input, &arguments.input);
    let options = arguments.options().map_err(in_input)?;

    // Only the result may take the place of the input, so it joins the outputs after the first check.
    let mut written =
        outputs(&[("--report", arguments.report.as_deref()), ("--remarks", arguments.remarks.as_deref())]);
    let source = [NamedFile::input("the input", &arguments.input)];
    clashes::check(&source, &written)?;
    written.insert(0, NamedFile::output("the output", &arguments.output));
    clashes::check(&settings_files(&options, &arguments.tuning), &written)?;

    let optimized = progress::shown(options, arguments.quiet, |options| optimize(&input, options)).map_err(in_input)?;
    let report = &optimized.report;
    clashes::check(&included(report, &source[0]), &written)?;

    let mut contents = Vec::new();
    if let Some(path) = arguments.report.as_deref() {
        contents.push((path, report.to_json().into()));
    }
    if let Some(path) = arguments.remarks.as_deref() {
        contents.push((path, report.to_remarks(display_name(&arguments.input)).into()));
    }
    contents.push((&arguments.output, optimized.output));
    files::write_all(contents)?;

    if !arguments.quiet {
        tell(&optimized.report.to_string());
    }
    Ok(())
}

fn explain(arguments: &Explain) -> Result<(), String> {
    let input = files::read(&arguments.input)?;
    let in_input = |error: Error| excerpt::describe_in(&error, &input, &arguments.input);
    let mut options = arguments.tuning.options(&arguments.input).map_err(in_input)?;
    options.functions.clone_from(&arguments.functions);

    let mut written = outputs(&[("--html", arguments.html.as_deref()), ("--dot", arguments.dot.as_deref())]);
    written.insert(0, NamedFile::output("the text", Path::new("-")));
    let source = [NamedFile::input("the input", &arguments.input)];
    clashes::check(&source, &written)?;
    clashes::check(&settings_files(&options, &arguments.tuning), &written)?;

    let explanation =
        progress::shown(options, false, |options| loopwright::explain(&input, options)).map_err(in_input)?;
    clashes::check(&included(explanation.report(), &source[0]), &written)?;

    let mut contents = Vec::new();
    if let Some(path) = arguments.html.as_deref() {
        let title = display_name(&arguments.input).file_name().unwrap_or_default().to_string_lossy();
        contents.push((path, explanation.to_html(&title).into()));
    }
    if let Some(path) = arguments.dot.as_deref() {
        contents.push((path, explanation.to_dot().into()));
    }
    // The text gives way to a page or a graph that goes to standard output.
    if !contents.iter().any(|(path, _)| files::is_standard(path)) {
        contents.push((Path::new("-"), explanation.to_string().into()));
    }
    files::write_all(contents)
}

fn completions(shell: clap_complete::Shell) -> Result<(), String> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "loopwright", &mut script);
    files::print(script)
}

fn manual() -> Result<(), String> {
    files::print(manual_page().map_err(|cause| cause.to_string())?)
}

/// One page, with a section for each subcommand.
fn manual_page() -> std::io::Result<Vec<u8>> {
    let mut command = Arguments::command();
    command.build();
    let mut page = Vec::new();
    clap_mangen::Man::new(command.clone()).render(&mut page)?;

    // Every subcommand has `--help`, which alone is worth no section.
    for subcommand in command.get_subcommands().filter(|subcommand| subcommand.get_arguments().count() > 1) {
        let mut section = Vec::new();
        clap_mangen::Man::new(subcommand.clone()).render_options_section(&mut section)?;
        // The subcommand gets the heading, and its groups of options become subsections.
        let heading = format!(".SH \"LOOPWRIGHT {}\"", subcommand.get_name().to_uppercase());
        let section = String::from_utf8_lossy(&section).replace(".SH ", ".SS ").replacen(".SS OPTIONS", &heading, 1);
        page.extend(section.bytes());
    }
    Ok(page)
}

fn verify(arguments: &Verify) -> Result<ExitCode, String> {
    if files::is_standard(&arguments.before) && files::is_standard(&arguments.after) {
        return Err("only one of the two files can be standard input".into());
    }
    let before = files::read(&arguments.before)?;
    let after = files::read(&arguments.after)?;
    let mut options = arguments.terms.options(&arguments.before).map_err(|error| excerpt::describe(&error, &[]))?;
    // The options know only the first file's folder, and the second file may include its own neighbours.
    if let Some(folder) = arguments.after.parent().filter(|folder| folder.is_dir()) {
        options.include_folders.push(folder.into());
    }

    let verdict = loopwright::verify(&before, &after, &options).map_err(|error| {
        if error.is_in_second_file() {
            excerpt::describe_in(&error, &after, &arguments.after)
        } else {
            excerpt::describe_in(&error, &before, &arguments.before)
        }
    })?;
    files::print(verdict.to_string().into())?;
    Ok(if verdict.is_proved() { ExitCode::SUCCESS } else { ExitCode::from(NOT_PROVED) })
}

fn cpus() -> Result<(), String> {
    let mut table = String::new();
    for name in Cpu::names() {
        let cpu = Cpu::named(name).map_err(|error| error.to_string())?;
        let score = cpu.score().map_or("unscored".to_owned(), |score| score.to_string());
        _ = writeln!(table, "{name:12} {score:23} {}", cpu.description());
    }
    files::print(table.into())
}
