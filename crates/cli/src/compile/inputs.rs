//! Learns which files a build read.
//!
//! `-MD` describes one pass over one source. The variables used here make every pass, host and
//! device, of every source add to one list.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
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

/// The user's own folders in which headers and libraries are looked for.
pub fn search_folders(files: &[PathBuf], flags: &[OsString]) -> Vec<PathBuf> {
    let beside_sources = files.iter().filter_map(|file| file.parent()).map(Path::to_owned);
    let values = flags.iter().map(|flag| {
        let value =
            [b"-I".as_slice(), b"-L"].iter().find_map(|it| flag.as_bytes().strip_prefix(*it));
        PathBuf::from(value.map_or(flag.as_os_str(), OsStr::from_bytes))
    });
    let folders = beside_sources.chain(values).map(|folder| Path::new(".").join(folder));
    folders.filter(|folder| folder.is_dir()).collect()
}

/// The files under `folders` that could be found in place of one of `inputs`: those whose paths
/// are made of the same names. When this list changes, a new file may be hiding an input.
pub fn namesakes(folders: &[PathBuf], inputs: &[PathBuf]) -> Vec<PathBuf> {
    const DEEPEST: usize = 6;
    let names: HashSet<&OsStr> = inputs.iter().flat_map(|input| input.iter()).collect();
    let mut found = Vec::new();
    let mut level = folders.to_vec();
    for _ in 0..DEEPEST {
        let entries = level.iter().flat_map(fs::read_dir).flatten().flatten();
        let alike = entries.filter(|entry| names.contains(entry.file_name().as_os_str()));
        let (deeper, files): (Vec<_>, _) = alike.map(|it| it.path()).partition(|it| it.is_dir());
        found.extend(files);
        level = deeper;
    }
    found.sort_unstable();
    found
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
