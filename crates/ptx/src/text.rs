//! From the bytes of a file or a container to text.

/// The longest text that is parsed.
pub const MAX_SOURCE_BYTES: usize = 1 << 30;

/// Drops a byte-order mark and a closing NUL with what follows it, and replaces what is not UTF-8,
/// which can only be in a comment or a path. A NUL with statements after it stays, to be refused.
pub(crate) fn decode(bytes: &[u8]) -> String {
    let text = match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => {
            let bytes = bytes.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(bytes);
            let end = memchr::memchr(0, bytes)
                .filter(|&nul| memchr::memchr2(b';', b'}', &bytes[nul..]).is_none());
            let bytes = &bytes[..end.unwrap_or(bytes.len())];
            // Strict validation is several times faster than the lossy kind.
            str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes).into(), Into::into)
        }
    };
    if text.contains('\n') { text } else { text.replace('\r', "\n") }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> String {
    let units = bytes.as_chunks().0.iter().map(|&pair| unit(pair)).take_while(|&unit| unit != 0);
    char::decode_utf16(units).map(|found| found.unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
}
