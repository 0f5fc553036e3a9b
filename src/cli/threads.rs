//! Borrows threads from the jobserver of make or cargo, so that a build runs no more jobs than it was given.

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering};

use loopwright::ThreadPermit;

/// Where the build tools name their jobserver, the more particular first.
const VARIABLES: [&str; 2] = ["CARGO_MAKEFLAGS", "MAKEFLAGS"];

/// The threads that run besides the first, where there is no jobserver.
static RUNNING: AtomicUsize = AtomicUsize::new(0);

struct Counted;

impl Drop for Counted {
    fn drop(&mut self) {
        RUNNING.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Leave for one more thread, if that is to be had without waiting.
pub fn permit() -> Option<ThreadPermit> {
    let Some(flags) = VARIABLES.iter().find_map(|name| std::env::var(name).ok()) else {
        let counted = Counted;
        let running = 1 + RUNNING.fetch_add(1, Ordering::Relaxed);
        return (running < std::thread::available_parallelism().map_or(1, NonZero::get))
            .then(|| Box::new(counted) as _);
    };
    // A make that names no jobserver runs one job at a time.
    let auth = flags.split_whitespace().rev().find_map(|word| word.strip_prefix("--jobserver-auth="))?;
    token(auth)
}

/// `auth` is `fifo:PATH`, or the two descriptors of a pipe. The `jobserver` crate takes those over only in `unsafe` code.
#[cfg(unix)]
fn token(auth: &str) -> Option<ThreadPermit> {
    use std::fs::File;
    use std::io::{Read, Write};
    use std::os::unix::fs::{FileTypeExt, MetadataExt, OpenOptionsExt};

    struct Token(File, u8);
    impl Drop for Token {
        fn drop(&mut self) {
            _ = self.0.write_all(&[self.1]);
        }
    }

    let path = match auth.strip_prefix("fifo:") {
        Some(path) => path.to_owned(),
        None => {
            // make closes them for a recipe that it does not take for a make, and the numbers may then mean other files.
            let (read, write) = auth.split_once(',')?;
            let [read, write] = [read, write].map(|number| format!("/proc/self/fd/{number}"));
            (std::fs::metadata(&read).ok()?.ino() == std::fs::metadata(write).ok()?.ino()).then_some(read)?
        }
    };
    if !std::fs::metadata(&path).ok()?.file_type().is_fifo() {
        return None;
    }
    // Opened anew, it can be read without waiting while make's own descriptor stays as it is.
    let without_waiting = rustix::fs::OFlags::NONBLOCK.bits().cast_signed();
    let mut pipe = File::options().read(true).write(true).custom_flags(without_waiting).open(path).ok()?;
    let mut byte = [0];
    pipe.read_exact(&mut byte).ok()?;
    Some(Box::new(Token(pipe, byte[0])))
}

#[cfg(not(unix))]
fn token(_: &str) -> Option<ThreadPermit> {
    None
}
