//! Prints an environment for `gantry env`.

use std::os::unix::ffi::OsStrExt;

use anyhow::{Result, ensure};
use clap::ValueEnum;

use crate::environment::Environment;

/// A syntax for setting variables.
#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// sh, bash and zsh
    Sh,
    /// fish
    Fish,
    /// The $GITHUB_ENV file of GitHub Actions
    Github,
}

/// One line for each variable.
pub fn script(environment: &Environment, format: Format) -> Result<Vec<u8>> {
    let lines =
        environment.variables.iter().map(|(name, value)| line(format, name, value.as_bytes()));
    Ok(lines.collect::<Result<Vec<_>>>()?.concat())
}

fn line(format: Format, name: &str, value: &[u8]) -> Result<Vec<u8>> {
    let (start, end) = match format {
        Format::Sh => (format!("export {name}='"), "'\n"),
        Format::Fish => (format!("set -gx {name} '"), "'\n"),
        Format::Github => {
            ensure!(
                !value.contains(&b'\n'),
                "{name} holds a line break, which would end its entry"
            );
            (format!("{name}="), "\n")
        }
    };
    let mut line = start.into_bytes();
    for &byte in value {
        match (format, byte) {
            (Format::Sh, b'\'') => line.extend(br"'\''"),
            (Format::Fish, b'\'' | b'\\') => line.extend([b'\\', byte]),
            _ => line.push(byte),
        }
    }
    line.extend(end.as_bytes());
    Ok(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_format_quotes_what_is_special_to_it() {
        let text = |format| String::from_utf8(line(format, "A", br"it's $x\y").unwrap()).unwrap();
        assert_eq!(text(Format::Sh), "export A='it'\\''s $x\\y'\n");
        assert_eq!(text(Format::Fish), "set -gx A 'it\\'s $x\\\\y'\n");
        assert_eq!(text(Format::Github), "A=it's $x\\y\n");
        assert!(line(Format::Github, "A", b"one\nB=two").is_err());
    }
}
