//! Between one value for each parameter and one packed buffer. Nothing here allocates.

use crate::Signature;

/// What to do with bytes after the last parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TailPadding {
    /// Refuse them, as the CUDA driver does.
    Refuse,
    /// Ignore them, as liboffload does.
    Ignore,
}

/// Why arguments do not fit a [`Signature`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its fields are")]
pub enum ArgumentError {
    #[error("it takes {expected} arguments, {given} were given")]
    Count { expected: usize, given: usize },
    #[error("parameter {index} is {expected} bytes, its argument is {given}")]
    Size { index: usize, expected: usize, given: usize },
    #[error("the argument buffer is {given} bytes, its parameters end at {param_bytes}")]
    BufferTooShort { given: usize, param_bytes: usize },
    /// `tail_padding` says whether the excess is exactly the C struct's tail padding.
    #[error("the argument buffer is {given} bytes, its parameters end at {param_bytes}")]
    BufferTooLong { given: usize, param_bytes: usize, tail_padding: bool },
}

impl Signature {
    /// Copies each value to its offset in `buffer`, which is [`param_bytes`](Self::param_bytes)
    /// long, and zeroes the padding between them.
    pub fn pack<'a>(
        &self,
        values: impl ExactSizeIterator<Item = &'a [u8]>,
        buffer: &mut [u8],
    ) -> Result<(), ArgumentError> {
        self.check_buffer(buffer, TailPadding::Refuse)?;
        if values.len() != self.params().len() {
            let (expected, given) = (self.params().len(), values.len());
            return Err(ArgumentError::Count { expected, given });
        }
        buffer.fill(0);
        for (index, value) in values.enumerate() {
            let slot = &mut buffer[self.range(index)];
            if slot.len() != value.len() {
                let (expected, given) = (slot.len(), value.len());
                return Err(ArgumentError::Size { index, expected, given });
            }
            slot.copy_from_slice(value);
        }
        Ok(())
    }

    /// Checks a packed buffer's length, and returns it cut at the end of the last parameter.
    #[inline]
    pub fn check_buffer<'a>(
        &self,
        buffer: &'a [u8],
        tail: TailPadding,
    ) -> Result<&'a [u8], ArgumentError> {
        let (given, param_bytes) = (buffer.len(), self.param_bytes() as usize);
        if given > param_bytes && tail == TailPadding::Refuse {
            let tail_padding = given == self.struct_bytes() as usize;
            return Err(ArgumentError::BufferTooLong { given, param_bytes, tail_padding });
        }
        buffer.get(..param_bytes).ok_or(ArgumentError::BufferTooShort { given, param_bytes })
    }

    /// Splits a packed buffer into one value for each parameter.
    pub fn split<'a>(
        &'a self,
        buffer: &'a [u8],
        tail: TailPadding,
    ) -> Result<impl ExactSizeIterator<Item = &'a [u8]>, ArgumentError> {
        let buffer = self.check_buffer(buffer, tail)?;
        Ok((0..self.params().len()).map(move |index| &buffer[self.range(index)]))
    }
}
