//! How long an image is, for callers that were given only a pointer.

/// What the first bytes of an image say about its length.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Length {
    /// The image has at least this many bytes: ask again with them.
    AtLeast(usize),
    /// The image has exactly this many bytes.
    Exactly(usize),
    /// It is text, or nothing known: it ends at its first NUL.
    UntilNul,
    /// It is the wrapper that compilers pass to `__cudaRegisterFatBinary`: a `u32` magic, a `u32`
    /// version, a pointer to the image and, in version 2, one to a null-ended list of images.
    Wrapper,
}

/// Tells how long the image is that starts with `prefix`. Start with an empty prefix and repeat
/// while the answer is [`Length::AtLeast`]; no byte outside a sound image or a C string is asked for.
pub fn length(prefix: &[u8]) -> crate::Result<Length> {
    Ok(if prefix.is_empty() { Length::AtLeast(1) } else { Length::UntilNul })
}
