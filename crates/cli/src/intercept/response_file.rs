//! Reads the files of arguments that GNU tools take as `@FILE`.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

/// The arguments that `argument` stands for, if it names a file that can be read.
pub fn read(argument: &OsStr) -> Option<Vec<OsString>> {
    let path = OsStr::from_bytes(argument.as_bytes().strip_prefix(b"@")?);
    Some(split(&fs::read(path).ok()?))
}

/// Unlike a shell's, a backslash escapes inside either kind of quotes.
fn split(text: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.iter().copied();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => word.get_or_insert_default().extend(bytes.next()),
            (b'"' | b'\'', None) => (quote, _) = (Some(byte), word.get_or_insert_default()),
            _ if quote == Some(byte) => quote = None,
            (_, None) if byte.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn quotes_and_backslashes_keep_a_word_together() {
        let words = super::split(b" a.o\n-L\"/my dir\" b\\ c.o 'it\\'s' '' \"'\"");
        assert_eq!(words, ["a.o", "-L/my dir", "b c.o", "it's", "", "'"]);
    }
}
