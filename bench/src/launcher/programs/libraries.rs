//! The libraries of the whole programs: which of their files are built, and how.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

/// All are built from their portable C.
#[derive(Clone, Copy)]
pub struct Library {
    /// Of Debian's source.
    pub package: &'static str,
    pub driver: &'static str,
    /// The C files in these folders are built, but for those whose names start with one of the `omitted`.
    folders: &'static [&'static str],
    omitted: &'static [&'static str],
    /// If this is not empty, only the files with these names are.
    only: &'static [&'static str],
    pub includes: &'static [&'static str],
    pub flags: &'static [&'static str],
    /// Headers that its own build would write, each with its text.
    pub headers: &'static [(&'static str, &'static str)],
}

const PLAIN: Library = Library {
    package: "",
    driver: "",
    folders: &["."],
    omitted: &[],
    only: &[],
    includes: &["."],
    flags: &[],
    headers: &[],
};

pub const COMMON: &str = include_str!("../../../c/programs/common.h");

const JPEG_FEATURES: &str = "#define JPEG_LIB_VERSION 62\n#define BITS_IN_JSAMPLE 8\n#define MEM_SRCDST_SUPPORTED 1\n";
const JPEG_BUILD: &str = "#define INLINE __inline__ __attribute__((always_inline))\n#define THREAD_LOCAL\n\
                          #define SIZEOF_SIZE_T __SIZEOF_SIZE_T__\n#define HAVE_BUILTIN_CTZL\n#define FALLTHROUGH\n\
                          #define PACKAGE_NAME \"\"\n#define VERSION \"\"\n#define BUILD \"\"\n";

pub const LIBRARIES: [Library; 6] = [
    Library {
        package: "opus",
        driver: include_str!("../../../c/programs/opus.c"),
        folders: &["src", "celt", "silk", "silk/float"],
        omitted: &["opus_demo", "opus_compare", "opus_custom_demo", "repacketizer_demo"],
        includes: &["include", "celt", "silk", "silk/float"],
        flags: &["-DOPUS_BUILD", "-DVAR_ARRAYS", "-DHAVE_LRINTF"],
        ..PLAIN
    },
    Library { package: "zlib", driver: include_str!("../../../c/programs/zlib.c"), omitted: &["gz"], ..PLAIN },
    Library {
        package: "mbedtls",
        driver: include_str!("../../../c/programs/mbedtls.c"),
        folders: &["library"],
        only: &[
            "aes",
            "bignum",
            "chacha20",
            "chachapoly",
            "constant_time",
            "platform_util",
            "poly1305",
            "sha256",
            "sha512",
        ],
        includes: &["include", "library"],
        ..PLAIN
    },
    Library {
        package: "libjpeg-turbo",
        driver: include_str!("../../../c/programs/libjpeg-turbo.c"),
        // Programs, the second interface, arithmetic coding, and files that others include.
        omitted: &[
            "c",
            "d",
            "e",
            "r",
            "s",
            "t",
            "w",
            "jpegtran",
            "jcstest",
            "jdatadst-",
            "jdatasrc-",
            "jari",
            "jcarith",
            "jdarith",
            "jccolext",
            "jdcolext",
            "jdcol565",
            "jdmrgext",
            "jdmrg565",
            "jstdhuff",
        ],
        flags: &["-DNO_GETENV", "-DNO_PUTENV"],
        headers: &[
            ("jconfig.h", JPEG_FEATURES),
            ("jconfigint.h", JPEG_BUILD),
            ("jversion.h", "#define JVERSION \"\"\n#define JCOPYRIGHT \"\"\n#define JCOPYRIGHT_SHORT \"\"\n"),
        ],
        ..PLAIN
    },
    Library {
        package: "lz4",
        driver: include_str!("../../../c/programs/lz4.c"),
        folders: &["lib"],
        omitted: &["lz4file"],
        includes: &["lib"],
        ..PLAIN
    },
    Library {
        package: "libgsm",
        driver: include_str!("../../../c/programs/libgsm.c"),
        folders: &["src"],
        omitted: &["toast", "gsm_print", "debug"],
        includes: &["inc"],
        flags: &["-DSASR", "-DNeedFunctionPrototypes=1"],
        ..PLAIN
    },
];

impl Library {
    /// In the order of their paths.
    pub fn files(&self, root: &Path) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for folder in self.folders {
            for entry in fs::read_dir(root.join(folder))? {
                let name = entry?.file_name().to_string_lossy().into_owned();
                let Some(stem) = name.strip_suffix(".c") else { continue };
                let is_omitted = self.omitted.iter().any(|start| stem.starts_with(start));
                if !is_omitted && (self.only.is_empty() || self.only.contains(&stem)) {
                    files.push(root.join(folder).join(&name));
                }
            }
        }
        files.sort();
        Ok(files)
    }
}
