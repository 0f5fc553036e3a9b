//! The members of static libraries.

use std::borrow::Cow;
use std::io::Cursor;
use std::path::Path;

use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, write_archive_to_stream};
use object::read::archive::ArchiveFile;

use crate::cli::files;

pub struct Member<'a> {
    pub name: String,
    pub bytes: Cow<'a, [u8]>,
}

/// `None` if these bytes, of the file at `path`, are no archive. The members of a thin one are read from beside it.
pub fn members<'a>(bytes: &'a [u8], path: &Path) -> Option<Vec<Member<'a>>> {
    let mut members = Vec::new();
    for member in ArchiveFile::parse(bytes).ok()?.members() {
        let member = member.ok()?;
        let name = String::from_utf8_lossy(member.name()).into_owned();
        let bytes = if member.is_thin() {
            Cow::Owned(std::fs::read(path.with_file_name("").join(&name)).ok()?)
        } else {
            Cow::Borrowed(member.data(bytes).ok()?)
        };
        members.push(Member { name, bytes });
    }
    Some(members)
}

/// Writes an archive with an index of its symbols.
pub fn write(path: &Path, members: &[Member]) -> Result<(), String> {
    let mut new_members = Vec::new();
    for member in members {
        // A thin archive has the paths of its members.
        let name = Path::new(&member.name).file_name().unwrap_or_default().to_string_lossy();
        new_members.push(NewArchiveMember::new(&*member.bytes, &DEFAULT_OBJECT_READER, name.into_owned()));
    }
    let mut bytes = Cursor::new(Vec::new());
    write_archive_to_stream(&mut bytes, &new_members, ArchiveKind::Gnu, false, None)
        .map_err(|cause| format!("{}: cannot write it: {cause}", path.display()))?;
    files::write(path, bytes.into_inner())
}
