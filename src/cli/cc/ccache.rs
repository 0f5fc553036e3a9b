//! `loopwright cc ccache COMPILER ...`, or a compiler that is a link to ccache: ccache goes first, and calls Loopwright
//! when it has no object.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::{Command, ExitStatus};

use super::stand_in;

/// `None` unless the command is ccache's, and ccache can be told of Loopwright. `settings` is all that the object
/// depends on besides what ccache sees.
pub fn run(
    command: &[OsString],
    flags: &[OsString],
    settings: &dyn Fn() -> String,
    folder: &Path,
) -> Option<ExitStatus> {
    let compiler = which::which(&command[0]).ok()?.canonicalize().ok()?;
    if compiler.file_stem()? != "ccache" || stand_in::is_prefix() {
        return None;
    }
    let mut ccache = Command::new(&command[0]);
    let program = stand_in::as_prefix(&mut ccache, flags).ok()?;
    // ccache splits its prefix at blanks.
    if program.to_string_lossy().contains(' ') {
        return None;
    }

    // ccache hashes the extra files, so another build of Loopwright, or other settings, miss the cache.
    let mut stamp = tempfile::NamedTempFile::new_in(folder).ok()?;
    stamp.write_all(settings().as_bytes()).ok()?;
    let users_files = std::env::var_os("CCACHE_EXTRAFILES").unwrap_or_default();
    let users_files = std::env::split_paths(&users_files).filter(|path| !path.as_os_str().is_empty());
    let extra_files = std::env::join_paths(users_files.chain([stamp.path().into()])).ok()?;

    ccache.args(&command[1..]).env("CCACHE_PREFIX", program).env("CCACHE_EXTRAFILES", extra_files).status().ok()
}
