//! Opens a page in Chromium.

use std::fs;
use std::process::Command;

use super::{Scratch, stdout_of};

/// The document once it has run, with `probe` in place of its `</body>`.
pub fn probed_page(files: &Scratch, name: &str, probe: &str) -> String {
    let page = files.write("probe.html", fs::read_to_string(files.path(name)).unwrap().replace("</body>", probe));
    let mut chromium = Command::new("chromium");
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                 --disable-component-update --disable-sync --dump-dom";
    chromium.args(flags.split_whitespace()).arg(format!("--user-data-dir={}", files.path("profile").display()));
    // Chromium does not start as root with its sandbox.
    if stdout_of(Command::new("id").arg("-u")).trim() == "0" {
        chromium.arg("--no-sandbox");
    }
    stdout_of(chromium.arg(page))
}
