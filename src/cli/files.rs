//! Reads inputs, and writes outputs so that a failure leaves what was there.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// One byte more than the library takes, so that an endless input ends in its error.
const MOST_READ: u64 = (256 << 20) + 1;

/// Whether the path stands for standard input or standard output.
pub fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn display_name(input: &Path) -> &Path {
    if is_standard(input) { Path::new("<stdin>") } else { input }
}

/// Reads a file, or standard input for `-`.
pub fn read(path: &Path) -> Result<Vec<u8>, String> {
    read_bounded(path).map_err(|cause| format!("{}: cannot read it: {cause}", display_name(path).display()))
}

fn read_bounded(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if is_standard(path) {
        io::stdin().take(MOST_READ).read_to_end(&mut bytes)?;
    } else {
        let file = fs::File::open(path)?;
        // Growing would leave copies of a large file behind.
        bytes.reserve_exact(file.metadata()?.len().min(MOST_READ) as usize);
        file.take(MOST_READ).read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}

/// Replaces a file in one step, or writes to standard output for `-`.
pub fn write(path: &Path, bytes: Vec<u8>) -> Result<(), String> {
    Staged::new(path, bytes)?.commit()
}

/// Writes to standard output.
pub fn print(bytes: Vec<u8>) -> Result<(), String> {
    write(Path::new("-"), bytes)
}

/// All are written out before any takes its place.
pub fn write_all(files: Vec<(&Path, Vec<u8>)>) -> Result<(), String> {
    let mut staged = Vec::new();
    for (path, bytes) in files {
        staged.push(Staged::new(path, bytes)?);
    }
    for file in staged {
        file.commit()?;
    }
    Ok(())
}

/// An output that is ready to take its place.
struct Staged {
    path: PathBuf,
    content: StagedContent,
}

enum StagedContent {
    /// Written beside the file that it replaces, which links have been followed to.
    Beside(NamedTempFile, PathBuf),
    /// For standard output, a device or a pipe, none of which can be replaced.
    Direct(Vec<u8>),
}

fn cannot_write(path: &Path, cause: &io::Error) -> String {
    let name = if is_standard(path) { Path::new("<stdout>") } else { path };
    format!("{}: cannot write it: {cause}", name.display())
}

impl Staged {
    fn new(path: &Path, bytes: Vec<u8>) -> Result<Staged, String> {
        let content = stage(path, bytes).map_err(|cause| cannot_write(path, &cause))?;
        Ok(Staged { path: path.to_owned(), content })
    }

    fn commit(self) -> Result<(), String> {
        let outcome = match self.content {
            StagedContent::Beside(file, target) => file.persist(target).map(drop).map_err(|failed| failed.error),
            StagedContent::Direct(bytes) if is_standard(&self.path) => {
                io::stdout().write_all(&bytes).and_then(|()| io::stdout().flush())
            }
            StagedContent::Direct(bytes) => fs::write(&self.path, bytes),
        };
        match outcome {
            // A reader such as `head` may leave early, which is no failure.
            Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => Err(cannot_write(&self.path, &cause)),
            _ => Ok(()),
        }
    }
}

fn stage(path: &Path, bytes: Vec<u8>) -> io::Result<StagedContent> {
    if is_standard(path) {
        return Ok(StagedContent::Direct(bytes));
    }
    let existing = fs::metadata(path).ok();
    match &existing {
        Some(existing) if existing.is_dir() => return Err(io::ErrorKind::IsADirectory.into()),
        Some(existing) if !existing.is_file() => return Ok(StagedContent::Direct(bytes)),
        // Renaming over it would succeed, since that needs only the right to write to the folder.
        Some(existing) if existing.permissions().readonly() => return Err(io::ErrorKind::PermissionDenied.into()),
        _ => {}
    }

    let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Opened as any new file is, so that it gets the usual permissions rather than a temporary file's.
    let mut file = tempfile::Builder::new().prefix(".loopwright").make_in(folder, |path| fs::File::create_new(path))?;
    file.write_all(&bytes)?;
    if let Some(existing) = existing {
        file.as_file().set_permissions(existing.permissions())?;
    }
    Ok(StagedContent::Beside(file, target))
}

/// Writes to standard error. A closed standard error is no reason to fail.
pub fn tell(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

pub fn make_folder(path: &Path) -> Result<(), String> {
    fs::create_dir_all(path).map_err(|cause| cannot_write(path, &cause))
}

/// The paths of a folder's entries, in no order.
pub fn list(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let paths = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    paths.map_err(|cause| format!("{}: cannot read it: {cause}", folder.display()))
}
