//! How long an image is, for callers that were given only a pointer.

use crate::bytes::Bytes;
use crate::formats::{Magic, elf, fatbin, offload};
use crate::{Error, Result};

const MAX_IMAGE_BYTES: u64 = 1 << 32;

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
pub fn length(prefix: &[u8]) -> Result<Length> {
    let bytes = Bytes::new(prefix);
    let (header_bytes, total_bytes): (u64, fn(Bytes<'_>) -> Result<u64>) = match Magic::of(prefix) {
        Some(Magic::Fatbin) => (fatbin::HEADER_BYTES, fatbin::total_bytes),
        Some(Magic::Offload) => (offload::HEADER_BYTES, offload::total_bytes),
        Some(Magic::Elf) => (elf::HEADER_BYTES, elf::known_bytes),
        Some(Magic::Wrapper) => return Ok(Length::Wrapper),
        Some(Magic::Bitcode | Magic::Bundle | Magic::Archive | Magic::Unread(_)) => {
            return Err(Error::Unsupported(
                "this image does not state its length, so it cannot be passed as a bare pointer; \
                 PTX, cubins, fat binaries and OffloadBinaries can"
                    .into(),
            ));
        }
        None if Magic::ALL.iter().any(|(magic, _)| magic.starts_with(prefix)) => {
            return Ok(Length::AtLeast(prefix.len() + 1));
        }
        None => return Ok(Length::UntilNul),
    };
    if bytes.len() < header_bytes {
        return Ok(Length::AtLeast(header_bytes as usize));
    }
    match total_bytes(bytes)? {
        total @ MAX_IMAGE_BYTES.. => {
            Err(bytes.damaged(0, format!("it claims to be {total} bytes, over the limit of 4 GiB")))
        }
        // An ELF file's tables may name sections beyond them.
        total if total > bytes.len() && Magic::of(prefix) == Some(Magic::Elf) => {
            Ok(Length::AtLeast(total as usize))
        }
        total => Ok(Length::Exactly(total as usize)),
    }
}
