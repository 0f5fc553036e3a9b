//! Reads back the JSON files that carry a version.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::Error;

#[derive(Deserialize)]
struct Versioned {
    version: u32,
}

/// `kind` and `origin` say what the text should be, as in "profile" "of `loopwright profile`".
pub(crate) fn read<T: DeserializeOwned>(text: &str, kind: &str, origin: &str, known: u32) -> Result<T, Error> {
    let text = text.trim_start_matches('\u{feff}');
    let refuse = |cause: serde_json::Error| Error::new(format!("this is no {kind} {origin}: {cause}"));
    let Versioned { version } = serde_json::from_str(text).map_err(refuse)?;
    if version != known {
        return Err(Error::new(format!("this release reads {kind}s of version {known}, not {version}")));
    }
    serde_json::from_str(text).map_err(refuse)
}
