//! Shows how far long work has come, on a terminal.

use std::io::IsTerminal;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use loopwright::Options;

use super::files::tell;

/// Work that is shorter shows nothing.
const QUIET: Duration = Duration::from_millis(500);
/// The least time between two steps that are shown.
const BETWEEN: Duration = Duration::from_millis(80);
const ERASE_LINE: &str = "\r\x1b[K";

struct Status {
    /// No step is shown before this.
    next_due: Instant,
    is_on_screen: bool,
}

/// This is global because the library takes its callback as a plain function.
static STATUS: Mutex<Option<Status>> = Mutex::new(None);

/// Each step takes the place of the one before.
fn show(step: &str) {
    let Ok(mut status) = STATUS.lock() else { return };
    let now = Instant::now();
    if status.as_ref().is_some_and(|status| status.next_due <= now) {
        tell(&format!("{ERASE_LINE}{step}"));
        *status = Some(Status { next_due: now + BETWEEN, is_on_screen: true });
    }
}

/// Does the work with these options and a line of progress.
pub fn shown<T>(mut options: Options, is_quiet: bool, work: impl FnOnce(&Options) -> T) -> T {
    with_line(is_quiet, |progress| {
        options.progress = progress;
        work(&options)
    })
}

/// Gives the work a way to show a line of progress, and erases that line afterwards.
pub fn with_line<T>(is_quiet: bool, work: impl FnOnce(Option<fn(&str)>) -> T) -> T {
    let can_redraw = std::io::stderr().is_terminal() && std::env::var_os("TERM").is_none_or(|it| it != "dumb");
    if let Ok(mut status) = STATUS.lock() {
        *status = Some(Status { next_due: Instant::now() + QUIET, is_on_screen: false });
    }

    let outcome = work(if can_redraw && !is_quiet { Some(show) } else { None });

    if STATUS.lock().is_ok_and(|status| status.as_ref().is_some_and(|status| status.is_on_screen)) {
        tell(ERASE_LINE);
    }
    outcome
}
