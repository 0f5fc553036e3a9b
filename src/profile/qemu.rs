//! Runs QEMU, and reads its log through a pipe as it is written.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, ExitStatus};

use super::elf::Executable;
use crate::error::Error;

/// Each block that is translated, each that runs, and where the program is loaded.
const LOGGED: &str = "in_asm,exec,nochain,page";

/// The user's command, or the one for a Linux program.
fn words(path: &Path, executable: &Executable, given: &[OsString]) -> Vec<OsString> {
    if !given.is_empty() {
        return given.to_vec();
    }
    let isa = executable.isa;
    let mut words: Vec<OsString> = isa.compiler_names().user_qemu.split(' ').map(OsString::from).collect();
    // Debian keeps the libraries of a cross compiler under its triple.
    let roots = isa.preprocessor_target(None).triples.map(|triple| Path::new("/usr").join(triple));
    if executable.is_dynamic
        && std::env::var_os("QEMU_LD_PREFIX").is_none()
        && let Some(root) = roots.iter().find(|root| root.is_dir())
    {
        words.extend(["-L".into(), root.into()]);
    }
    // The path then cannot be taken for a flag.
    words.push(Path::new(".").join(path).into());
    words
}

fn command(mut words: Vec<OsString>, log: &Path) -> Command {
    // QEMU may stand behind a wrapper, such as `timeout 10`.
    let is_qemu =
        |word: &OsString| Path::new(word).file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"qemu"));
    let after = words.iter().position(is_qemu).unwrap_or(0) + 1;
    words.splice(after..after, ["-d".into(), LOGGED.into(), "-D".into(), log.into()]);
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).stdout(std::io::stderr());
    command
}

/// Calls `read` with each line of the log.
#[cfg(unix)]
pub(super) fn run(
    path: &Path,
    executable: &Executable,
    given: &[OsString],
    read: impl FnMut(&str) -> Result<(), Error>,
) -> Result<ExitStatus, Error> {
    let no_pipe = |cause: std::io::Error| Error::new(format!("cannot make a pipe for QEMU's log: {cause}"));
    let folder = tempfile::tempdir().map_err(no_pipe)?;
    let log = folder.path().join("log");
    let (reader, writer) = pipe::open(&log).map_err(no_pipe)?;

    let mut command = command(words(path, executable, given), &log);
    let name = command.get_program().to_string_lossy().into_owned();
    let cannot_run = |cause: std::io::Error| Error::new(format!("cannot run `{name}`: {cause}"));
    let mut child = command.spawn().map_err(cannot_run)?;
    let process = rustix::process::Pid::from_child(&child);
    std::thread::scope(|scope| {
        // Our own end for writing keeps the pipe open until QEMU has ended, whether or not that ever opens it.
        let waiter = scope.spawn(move || {
            let status = child.wait();
            drop(writer);
            status
        });
        let outcome = pipe::for_each_line(reader, read);
        if outcome.is_err() && !waiter.is_finished() {
            _ = rustix::process::kill_process(process, rustix::process::Signal::KILL);
        }
        let status = waiter.join().map_err(|_| Error::new(format!("lost track of `{name}`")))?.map_err(cannot_run);
        outcome.and(status)
    })
}

#[cfg(not(unix))]
pub(super) fn run(
    path: &Path,
    executable: &Executable,
    given: &[OsString],
    _: impl FnMut(&str) -> Result<(), Error>,
) -> Result<ExitStatus, Error> {
    let command = command(words(path, executable, given), Path::new("log"));
    Err(Error::new(format!("the log of {:?} can be read only on Unix; use --samples", command.get_program())))
}

#[cfg(unix)]
mod pipe {
    use std::fs::{File, OpenOptions};
    use std::io::{self, Read};
    use std::os::unix::fs::OpenOptionsExt;
    use std::path::Path;
    use std::time::Duration;

    use rustix::fs::OFlags;

    use crate::error::Error;

    const BYTES: usize = 1 << 20;
    /// QEMU writes a line at a time. To wake up for each would cost it more than its own work does.
    const GATHERING: Duration = Duration::from_micros(500);
    const WORTH_READING: usize = 16 << 10;

    /// Makes a named pipe, and opens both its ends.
    pub fn open(path: &Path) -> io::Result<(File, File)> {
        if !std::process::Command::new("mkfifo").arg(path).status()?.success() {
            return Err(io::Error::other("`mkfifo` failed"));
        }
        // Opening one end would otherwise wait for the other.
        let reader = OpenOptions::new().read(true).custom_flags(OFlags::NONBLOCK.bits() as i32).open(path)?;
        let writer = OpenOptions::new().write(true).open(path)?;
        rustix::fs::fcntl_setfl(&reader, OFlags::empty())?;
        // The default size only makes the run slower.
        #[cfg(target_os = "linux")]
        let _ = rustix::pipe::fcntl_setpipe_size(&reader, BYTES);
        Ok((reader, writer))
    }

    pub fn for_each_line(mut pipe: File, mut read: impl FnMut(&str) -> Result<(), Error>) -> Result<(), Error> {
        let mut buffer = vec![0; BYTES];
        let mut held = 0;
        loop {
            let count = match pipe.read(&mut buffer[held..]) {
                Ok(0) => return Ok(()),
                Ok(count) => count,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
                Err(cause) => return Err(Error::new(format!("cannot read QEMU's log: {cause}"))),
            };
            held += count;

            // A line that fills the buffer is cut there. Only a symbol's name at its end can be so long.
            let whole =
                memchr::memrchr(b'\n', &buffer[..held]).map_or(if held == BYTES { held } else { 0 }, |end| end + 1);
            for line in String::from_utf8_lossy(&buffer[..whole]).lines() {
                read(line)?;
            }
            buffer.copy_within(whole..held, 0);
            held -= whole;
            if count < WORTH_READING {
                std::thread::sleep(GATHERING);
            }
        }
    }
}
