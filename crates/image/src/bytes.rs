//! Checked reads that know their place in the file.

use crate::{Error, Result};

/// Part of a file. Every failed read says what was being read, and where.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bytes<'a> {
    pub data: &'a [u8],
    /// Where `data` starts in the file.
    start: u64,
    format: &'static str,
}

impl<'a> Bytes<'a> {
    pub fn new(data: &'a [u8]) -> Self {
        Self { data, start: 0, format: "image" }
    }

    /// The same bytes, called `format` in errors.
    pub fn read_as(self, format: &'static str) -> Self {
        Self { format, ..self }
    }

    pub fn start(self) -> u64 {
        self.start
    }

    pub fn len(self) -> u64 {
        self.data.len() as u64
    }

    pub fn damaged(self, at: u64, cause: impl ToString) -> Error {
        let offset = self.start.saturating_add(at);
        Error::Damaged { format: self.format, offset, cause: cause.to_string() }
    }

    pub fn slice(self, at: u64, length: u64, what: &str) -> Result<Self> {
        if at.checked_add(length).is_none_or(|end| end > self.len()) {
            let end = self.start + self.len();
            let cause =
                format!("it is cut short: {what} needs {length} bytes, but the data ends at {end}");
            return Err(self.damaged(at, cause));
        }
        let data = &self.data[at as usize..][..length as usize];
        Ok(Self { data, start: self.start + at, ..self })
    }

    /// Everything from `at`, or nothing.
    pub fn skip(self, at: u64) -> Self {
        let at = at.min(self.len());
        Self { data: &self.data[at as usize..], start: self.start + at, ..self }
    }

    /// Drops the zeros with which linkers align one container after another.
    pub fn skip_padding(self) -> Self {
        self.skip(self.data.iter().take_while(|&&byte| byte == 0).count() as u64)
    }

    fn array<const N: usize>(self, at: u64) -> Result<[u8; N]> {
        let field = self.slice(at, N as u64, "a field")?;
        Ok(std::array::from_fn(|index| field.data[index]))
    }

    pub fn u8(self, at: u64) -> Result<u8> {
        self.array(at).map(u8::from_le_bytes)
    }

    pub fn u16(self, at: u64) -> Result<u16> {
        self.array(at).map(u16::from_le_bytes)
    }

    pub fn u32(self, at: u64) -> Result<u32> {
        self.array(at).map(u32::from_le_bytes)
    }

    pub fn u64(self, at: u64) -> Result<u64> {
        self.array(at).map(u64::from_le_bytes)
    }

    /// The text from `at` to the next NUL.
    pub fn c_string(self, at: u64) -> Result<&'a str> {
        let text = std::ffi::CStr::from_bytes_until_nul(self.skip(at).data);
        let text = text.map_err(|_| self.damaged(at, "a name has no end"))?;
        text.to_str().map_err(|_| self.damaged(at, "a name is not UTF-8"))
    }
}
