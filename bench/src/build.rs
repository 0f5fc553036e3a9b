//! One way to compile CMSIS-DSP: the flags, the files left out, and a name for the results.

use std::fmt;
use std::process::Command;

use crate::compiler::Compiler;
use crate::core_headers::CoreHeaders;
use crate::cpu::{Cpu, Profile};
use crate::settings::Settings;

#[derive(Clone, Copy)]
pub struct Build<'a> {
    pub compiler: Compiler,
    pub cpu: &'a Cpu,
    pub headers: Option<&'a CoreHeaders>,
    pub level: &'static str,
    /// Leaves Helium unused on a core that has it, so that the library's plain C is compiled.
    pub without_helium: bool,
}

impl<'a> Build<'a> {
    pub fn new(settings: &'a Settings, compiler: Compiler) -> Self {
        let cpu = &settings.cpu;
        let headers = settings.cmsis_core.as_ref();
        Self { compiler, cpu, headers, level: "-O3", without_helium: false }
    }

    pub fn has_neon_intrinsics(self) -> bool {
        self.cpu.profile == Profile::A32
    }

    fn has_helium_intrinsics(self) -> bool {
        self.cpu.is_armv8_1_m() && !self.without_helium
    }

    /// The compiler, to be run at the root of the library.
    pub fn command(self) -> Command {
        let mut command = self.compiler.command(self.cpu);
        command.args(self.level.split(' ')).args(["-IInclude", "-IPrivateInclude"]);
        match self.headers {
            Some(headers) => command.arg("-I").arg(&headers.folder),
            None => command.arg("-D__GNUC_PYTHON__"),
        };
        if self.without_helium {
            command.arg(format!("-mcpu={}+nomve", self.cpu));
        }
        if self.has_neon_intrinsics() {
            command.args(["-DARM_MATH_NEON", "-IComputeLibrary/Include", "-INe10"]);
        }
        if self.compiler == Compiler::Gcc && (self.has_neon_intrinsics() || self.has_helium_intrinsics()) {
            command.args(["-DDISABLEFLOAT16", "-flax-vector-conversions"]);
        }
        command
    }

    /// Why this translation unit is left out, if it is.
    pub fn leaves_out(self, unit: &str) -> Option<&'static str> {
        if self.has_neon_intrinsics() && unit.ends_with("/arm_mat_cmplx_mult_q15") {
            return Some("arm_mat_cmplx_mult_q15.c calls intrinsics that only AArch64 has");
        }
        // With Helium the headers ignore DISABLEFLOAT16, and the library's own build drops the files.
        if self.compiler == Compiler::Gcc && self.has_helium_intrinsics() && unit.contains("f16") {
            return Some("float16 is off, as gcc 12 rejects some of its Helium intrinsics");
        }
        None
    }

    /// A folder name that no other build has.
    pub fn label(self) -> String {
        let mut label = format!("{}-{}", self.compiler, self.cpu.label());
        if self.without_helium {
            label += "-nomve";
        }
        if self.level != "-O3" {
            label += &self.level.replace(' ', "");
        }
        if let Some(headers) = self.headers {
            label += &format!("-{}", headers.label());
        }

        label
    }
}

impl fmt::Display for Build<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let features = if self.without_helium { "+nomve" } else { "" };
        write!(formatter, "{} {}, {}{features}", self.compiler, self.level, self.cpu)?;
        if let Some(headers) = self.headers {
            write!(formatter, ", CMSIS-Core {}", headers.version)?;
        }
        Ok(())
    }
}
