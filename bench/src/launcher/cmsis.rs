//! CMSIS-DSP through its own CMake files.

use anyhow::Result;

use super::{Tree, compare};
use crate::build::Build;
use crate::cmsis::Cmsis;
use crate::compiler::{Compiler, compile_text};
use crate::findings::Findings;
use crate::sample::program::{Program, SOURCE};
use crate::settings::Settings;

/// clang makes an object in one process, and the launcher has to start three.
const MOST_TIME_WITH_CLANG: f64 = 1.6;
const MOST_TIME_WITH_GCC: f64 = 1.25;

/// One build of the library, and the sample's driver linked with it.
struct BuiltLibrary<'a> {
    tree: Tree<'a>,
    cpu_seconds: f64,
    program: Program,
}

pub fn measure(settings: &Settings, cmsis: &Cmsis, build: Build, findings: &mut Findings) -> Result<()> {
    println!("\n== CMSIS-DSP through CMake, {build}");
    let mut options = vec!["-DHOST=ON", "-DCMSISDSP_INSTALL=OFF", "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"];
    if build.cpu.is_armv8_1_m() {
        options.push("-DHELIUM=ON");
        if build.compiler == Compiler::Gcc {
            options.push("-DDISABLEFLOAT16=ON");
        }
    }

    let build_library = |is_launched: bool| {
        let tree = Tree::fresh(settings, &build.label(), is_launched)?;
        let usage = tree.cmake(&cmsis.root.join("Source"), &build.compiler.command(build.cpu), &options)?;
        let driver =
            compile_text(&mut cmsis.command(Build { level: "-O1", ..build }), SOURCE, &tree.folder.join("driver"))?;
        let program = tree.link(&driver, &[tree.folder.join("libCMSISDSP.a")])?;
        anyhow::Ok(BuiltLibrary { tree, cpu_seconds: usage.cpu_time.as_secs_f64(), program })
    };
    // Side by side, so that a drift in the machine's speed bears on both.
    let (plain, launched) = rayon::join(|| build_library(false), || build_library(true));
    let plain = plain?;
    let launched = launched?;

    launched.tree.count("CMSIS-DSP", findings)?;
    let ratio = launched.cpu_seconds / plain.cpu_seconds;
    let figure = format!(
        "CPU time of the build: {:.1} s, and {:.1} s with the launcher, {ratio:.2}x",
        plain.cpu_seconds, launched.cpu_seconds
    );
    let most = if build.compiler == Compiler::Gcc { MOST_TIME_WITH_GCC } else { MOST_TIME_WITH_CLANG };
    findings.target(figure, format!("at most {most}x"), ratio <= most);
    compare(&plain.program, &launched.program, findings)
}
