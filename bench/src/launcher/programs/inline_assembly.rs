//! Mbed TLS's modular power, which spends most of its time in inline assembly.

use std::fs;

use anyhow::{Context, Result};

use super::Project;
use super::libraries::LIBRARIES;
use crate::compiler::Compiler;
use crate::findings::Findings;
use crate::settings::Settings;

const DRIVER: &str = include_str!("../../../c/programs/modular_power.c");
/// The sum never lies in the number that is multiplied.
const SETTING: &str = "[function.mpi_mul_hlp]\nassume-no-alias = true\n";
const LEAST_SPEED_UP: f64 = 1.15;

pub fn measure(settings: &Settings, findings: &mut Findings) -> Result<()> {
    println!("\n== Mbed TLS's modular power of 2,048 bits, gcc, {}", settings.cpu);
    let mut library = *LIBRARIES.iter().find(|library| library.package == "mbedtls").context("no Mbed TLS")?;
    library.driver = DRIVER;
    let project = Project::fresh(settings, &library, Compiler::Gcc, "inline-assembly")?;
    let config = project.folder.join("setting.toml");
    fs::write(&config, SETTING)?;

    let plain = project.build("plain", "-O2", None, findings)?;
    let unaided = project.build("unaided", "-O2", Some(&[]), findings)?.speed_up_over(&plain)?;
    println!("{} cycles; with no setting, {unaided:.3}x", plain.priced.cycles);
    let aided = project.build("aided", "-O2", Some(&["--config", &config.to_string_lossy()]), findings)?;
    let speed_up = aided.speed_up_over(&plain)?;
    let figure = format!("with `assume-no-alias` for its inner function, {speed_up:.3}x");
    findings.target(figure, format!("at least {LEAST_SPEED_UP}x"), speed_up >= LEAST_SPEED_UP);
    Ok(())
}
