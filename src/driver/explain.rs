//! Explains each loop, and tries what might make it faster.

use super::assembly;
use super::request::{check_options, format_of};
use crate::error::Error;
use crate::machine::Cpu;
use crate::options::tuning::LEAST_ADVISED_SPEED_UP;
use crate::options::{Format, Options};
use crate::profile::{as_assembly, is_binary};
use crate::remark::GET_FACTS;
use crate::report::{Explanation, LoopReport, Report};

const ONLY_READ: &str = "a binary file is only read, and its lines are those of its disassembly; to get these rewrites, \
                         build it through `loopwright cc`";
/// The trips at which a loop counts as long.
const LONG: u64 = 1000;

/// Says of each loop of an Arm assembly file why it is as slow as it is, and what would help.
///
/// It also takes an ELF object, archive or program, which it has `objdump` disassemble.
///
/// Each piece of advice is tried: the file is optimized again with that option, and the result is proved.
///
/// ```
/// let assembly = ".global sum; sum: nop; 1: ldr s1, [x0], 4; fadd s0, s0, s1; subs x1, x1, 1; b.ne 1b; ret";
/// let mut options = loopwright::Options::default();
/// options.cpu = Some(loopwright::Cpu::named("cortex-a55")?);
/// let explanation = loopwright::explain(assembly.as_bytes(), &options)?;
/// assert!(explanation.to_string().contains("fadd s0, s0, s1"));
/// # Ok::<(), loopwright::Error>(())
/// ```
///
/// # Errors
/// When the input or the options cannot be used.
pub fn explain(input: &[u8], options: &Options) -> Result<Explanation, Error> {
    check_options(input, options)?;
    if is_binary(input) {
        return explain_binary(input, options);
    }
    if format_of(input, options) != Format::Assembly {
        return Err(Error::new("only Arm assembly can be explained; for LLVM IR and SPIR-V, see the summary of `opt`"));
    }
    options.with_stopwatch(|options| {
        let mut report = assembly::optimize(input, options, true)?.report;
        options.timed("try remedies", || add_advice(input, options, &mut report))?;
        Ok(Explanation::new(report))
    })
}

fn explain_binary(input: &[u8], options: &Options) -> Result<Explanation, Error> {
    let no_cpu = || Error::new(format!("a binary file names no CPU; {}", Cpu::choices()));
    let text = as_assembly(input, options.cpu.as_ref().ok_or_else(no_cpu)?, &options.functions)?;
    // An error is about a line of the disassembly, which the caller does not have.
    let options = Options { input_path: None, preprocessor: Some(String::new()), ..options.clone() };
    let mut explanation = explain(text.as_bytes(), &options).map_err(|error| Error::new(error.message()))?;
    explanation.add_note(ONLY_READ);
    Ok(explanation)
}
fn add_advice(input: &[u8], options: &Options, report: &mut Report) -> Result<(), Error> {
    for own in report.loops_mut() {
        if let (Some(advice), Some(detail)) = (own.cost_of_missing_facts(), &mut own.detail) {
            detail.advice.push(format!("{advice}; {GET_FACTS}"));
        }
    }

    for remedy in [Remedy::NoAlias, Remedy::Long, Remedy::Roomy] {
        let Some(options) = &remedy.options(options) else { continue };
        let tried = assembly::optimize(input, options, false)?.report;
        // Every run lists the same loops, but of the code outside them only what it has changed.
        let pairs = report.loops_mut().filter(|it| it.depth > 0).zip(tried.into_loops().filter(|it| it.depth > 0));
        for (own, other) in pairs {
            let advice = advice(remedy, own, &other);
            if let Some(detail) = &mut own.detail {
                detail.advice.extend(advice);
            }
        }
    }
    Ok(())
}

/// A change of the options that might help.
#[derive(Clone, Copy)]
enum Remedy {
    NoAlias,
    Long,
    Roomy,
}

impl Remedy {
    /// `None` where the user has settled the matter.
    fn options(self, given: &Options) -> Option<Options> {
        let own = Options { omits_advice: true, ..given.uninspected() };
        match self {
            Remedy::NoAlias => (!given.assume_no_alias).then_some(Options { assume_no_alias: true, ..own }),
            Remedy::Long => given.expected_trips.is_none().then_some(Options { expected_trips: Some(LONG), ..own }),
            Remedy::Roomy => Some(Options {
                max_growth: Some(u16::MAX.into()),
                max_bytes: None,
                max_total_bytes: None,
                grows_only_hot: false,
                ..own
            }),
        }
    }
}

fn advice(remedy: Remedy, own: &LoopReport, tried: &LoopReport) -> Option<String> {
    let cycles = |report: &LoopReport| report.cycles_after.or(report.cycles_before);
    let bytes = |report: &LoopReport| report.rewrite.as_ref().map_or(0, |rewrite| rewrite.added_bytes);
    let tests = own.rewrite.as_ref().map_or(0, |rewrite| rewrite.overlap_tests);
    let now = cycles(own)?;
    let then = cycles(tried)?;
    let gain = (then * LEAST_ADVISED_SPEED_UP < now).then(|| format!("give {then:.1} cycles, not {now:.1}"));
    let more = bytes(tried) - bytes(own);
    match remedy {
        Remedy::NoAlias => {
            if !tried.rewrite.as_ref()?.promises.iter().any(|promise| promise == "assume-no-alias") {
                return None;
            }
            let effect = match gain {
                Some(gain) => gain,
                None if tests > 0 && then <= now * LEAST_ADVISED_SPEED_UP => {
                    format!("spare its overlap tests ({tests}), at {then:.1} cycles and {more:+} bytes")
                }
                None => return None,
            };
            Some(format!(
                "`restrict` on {}, promised with --assume-no-alias, would {effect}",
                own.detail.as_ref()?.pointers()
            ))
        }
        Remedy::Long => Some(format!("if it runs long, --expected-trips {LONG} would {}, for {more:+} bytes", gain?)),
        Remedy::Roomy => {
            Some(format!("more room, from --max-growth or --max-bytes, would {}, for {more:+} bytes", gain?))
        }
    }
}
