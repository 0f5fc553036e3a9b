//! Does the launcher's work in a second process, so that the first is still there to clean up after it.
//!
//! A process that aborts or runs out of memory can do nothing more. Its parent removes the temporary folder, and has
//! the compiler make the object after all.

use std::io;
use std::path::Path;
use std::process::{Child, Command, ExitStatus};

use super::own_arguments;
use super::status::status_of;

/// Tells the second process its folder, and so that it is the second.
pub const FOLDER: &str = "LOOPWRIGHT_WORK_FOLDER";

pub fn temporary_folder(parent: Option<&Path>) -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    builder.prefix("loopwright");
    match parent {
        Some(parent) => builder.tempdir_in(parent),
        None => builder.tempdir(),
    }
}

pub fn is_worker() -> bool {
    std::env::var_os(FOLDER).is_some()
}

/// Gives the exit status of `work`, which gets a temporary folder. If that never ends, `recover` is told why, and whether
/// the compiler may have spoken already.
pub fn supervise(
    work: impl FnOnce(&Path) -> Result<u8, String>,
    recover: impl FnOnce(&str, bool) -> Result<u8, String>,
) -> Result<u8, String> {
    if let Some(folder) = std::env::var_os(FOLDER) {
        return work(folder.as_ref());
    }
    match run_worker() {
        Ok(status) if status.code().is_some() => Ok(status_of(status)),
        Ok(status) => recover(&format!("Loopwright stopped with {status}"), true),
        Err(cause) => recover(&format!("no temporary folder or process can be made: {cause}"), false),
    }
}

/// Runs this program again with the same arguments. If that is told to stop, so does this process.
fn run_worker() -> io::Result<ExitStatus> {
    let folder = temporary_folder(None)?;
    let mut command = Command::new(std::env::current_exe()?);
    let mut worker = command.args(&own_arguments()[1..]).env(FOLDER, folder.path()).spawn()?;
    let status = wait(&mut worker);

    let path = folder.path().to_owned();
    // A compiler that outlives the worker may add a file meanwhile, but only while the folder is there.
    if folder.close().is_err() {
        _ = std::fs::remove_dir_all(path);
    }

    let status = status?;
    stop_like(status);
    Ok(status)
}

#[cfg(unix)]
const STOPPING: [i32; 7] = {
    use signal_hook::consts::{SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    [SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2]
};

/// Passes signals on. The worker has started before any is caught, so it ignores those that this process was to ignore.
#[cfg(unix)]
fn wait(worker: &mut Child) -> io::Result<ExitStatus> {
    use rustix::process::{Pid, Signal, kill_process};
    let Ok(mut signals) = signal_hook::iterator::Signals::new(STOPPING) else { return worker.wait() };
    let handle = signals.handle();
    let pid = Pid::from_child(worker);
    std::thread::scope(|scope| {
        let forward = || {
            for signal in signals.forever().filter_map(Signal::from_named_raw) {
                _ = kill_process(pid, signal);
            }
        };
        _ = std::thread::Builder::new().spawn_scoped(scope, forward);
        let status = worker.wait();
        handle.close();
        status
    })
}

#[cfg(not(unix))]
fn wait(worker: &mut Child) -> io::Result<ExitStatus> {
    worker.wait()
}

/// If a signal has told the worker to stop, ends this process by the same signal.
#[cfg(unix)]
fn stop_like(status: ExitStatus) {
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status)
        && STOPPING.contains(&signal)
    {
        _ = signal_hook::low_level::emulate_default_handler(signal);
    }
}

#[cfg(not(unix))]
fn stop_like(_: ExitStatus) {}
