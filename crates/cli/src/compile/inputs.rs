//! Learns which files a build read.
//!
//! `-MD` describes one pass over one source. The variables used here make every pass, host and
//! device, of every source add to one list.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::process::Command;
use std::{fs, io};

use tempfile::NamedTempFile;

use crate::search;

/// The lists that a compiler writes as it runs.
pub struct Recorder {
    gcc_rules: NamedTempFile,
    clang_lines: NamedTempFile,
}

impl Recorder {
    /// Has `compiler` list its headers in files, and its linker's inputs on standard output.
    pub fn attach(compiler: &mut Command) -> io::Result<Self> {
        let this = Self { gcc_rules: NamedTempFile::new()?, clang_lines: NamedTempFile::new()? };
        compiler
            .env_remove("DEPENDENCIES_OUTPUT")
            .env("SUNPRO_DEPENDENCIES", this.gcc_rules.path());
        compiler.env("CC_PRINT_HEADERS", "1").env("CC_PRINT_HEADERS_FILE", this.clang_lines.path());
        compiler.args(["-Xlinker", "--trace"]);
        Ok(this)
    }

    /// The inputs, less the compiler's temporary files. `None` if no header was recorded.
    pub fn inputs(self, linker_trace: &[u8]) -> Option<Vec<PathBuf>> {
        let mut files = prerequisites(&fs::read(&self.gcc_rules).ok()?);
        files.extend(lines(&fs::read(&self.clang_lines).ok()?).map(unescaped));
        if files.is_empty() {
            return None;
        }
        // Some linkers print `archive(member)`.
        let archives = lines(linker_trace).flat_map(|line| line.split(|&byte| byte == b'(').next());
        files
            .extend(lines(linker_trace).chain(archives).map(|line| OsStr::from_bytes(line).into()));
        files.sort_unstable();
        files.dedup();
        files.retain(|file| file.is_file());
        Some(files)
    }
}

/// The files and programs that flags name: option files, host compilers and the like.
pub fn named_by(flags: &[OsString]) -> Vec<PathBuf> {
    let words = flags.iter().flat_map(|flag| flag.as_bytes().split(|byte| b"=@,".contains(byte)));
    let found = words.map(OsStr::from_bytes).filter_map(|word| {
        Some(PathBuf::from(word)).filter(|path| path.is_file()).or_else(|| search::program(word))
    });
    found.collect()
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty())
}

/// clang writes a path as the inside of a string literal.
fn unescaped(line: &[u8]) -> PathBuf {
    let mut bytes = line.iter().copied();
    let next =
        || bytes.next().and_then(|byte| if byte == b'\\' { bytes.next() } else { Some(byte) });
    OsString::from_vec(std::iter::from_fn(next).collect()).into()
}

/// What the Make rules in `text` depend on.
fn prerequisites(mut text: &[u8]) -> Vec<PathBuf> {
    let mut words = Vec::new();
    let mut word = Vec::new();
    loop {
        text = match text {
            [b'\\', byte @ (b' ' | b'#' | b':'), rest @ ..] | [b'$', byte @ b'$', rest @ ..] => {
                word.push(*byte);
                rest
            }
            [b'\\', b'\n', rest @ ..] | [b' ' | b'\n', rest @ ..] => {
                words.push(std::mem::take(&mut word));
                rest
            }
            [byte, rest @ ..] => {
                word.push(*byte);
                rest
            }
            [] => break,
        };
    }
    words.retain(|word| !word.is_empty() && !word.ends_with(b":"));
    words.into_iter().map(|word| OsString::from_vec(word).into()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn make_rules_are_unescaped() {
        let rules = b"a.o: one.h \\\n my\\ dir/two.h\nb.o: $$x\\#.h\n";
        assert_eq!(prerequisites(rules), ["one.h", "my dir/two.h", "$x#.h"].map(PathBuf::from));
    }

    #[test]
    fn clang_lines_are_unescaped() {
        assert_eq!(unescaped(br#"a \"b\"\\c.h"#), PathBuf::from(r#"a "b"\c.h"#));
    }
}
