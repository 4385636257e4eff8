//! LLVM's OffloadBinary: one image with a table of strings. Sections hold several in a row.

use super::Magic;
use crate::bytes::Bytes;
use crate::container::Finder;
use crate::{Error, Result, Target};

pub(crate) const HEADER_BYTES: u64 = 32;

/// The size of the whole container, from its header.
pub(crate) fn total_bytes(bytes: Bytes<'_>) -> Result<u64> {
    let header = bytes.read_as("OffloadBinary").slice(0, HEADER_BYTES, "the header")?;
    match (header.u32(4)?, header.u64(8)?) {
        (1, size @ HEADER_BYTES..) => Ok(size),
        (1, size) => Err(header.damaged(8, format!("it claims to be {size} bytes"))),
        (version, _) => Err(Error::Unsupported(format!(
            "the OffloadBinary at offset {} has version {version}; gantry reads version 1",
            header.start()
        ))),
    }
}

pub(crate) fn find<'a>(bytes: Bytes<'a>, finder: &mut Finder<'a>) -> Result<()> {
    let mut rest = bytes.read_as("OffloadBinary");
    while !rest.data.is_empty() {
        if Magic::of(rest.data) != Some(Magic::Offload) {
            return Err(rest.damaged(0, "what follows the container is not another one"));
        }
        let container = rest.slice(0, total_bytes(rest)?, "the container")?;
        let entry = container.slice(container.u64(16)?, 40, "the entry")?;
        let architecture = architecture(container, entry)?;
        let first = finder.entries.len();
        finder.any(container.slice(entry.u64(24)?, entry.u64(32)?, "the image")?)?;
        for found in finder.entries[first..].iter_mut().filter(|e| e.target.name().is_empty()) {
            found.target = Target::new(architecture);
        }
        rest = rest.skip(container.len()).skip_padding();
    }
    Ok(())
}

fn architecture<'a>(container: Bytes<'a>, entry: Bytes<'a>) -> Result<&'a str> {
    let table =
        container.slice(entry.u64(8)?, entry.u64(16)?.saturating_mul(16), "the string table")?;
    for pair in (0..table.len()).step_by(16) {
        if container.skip(table.u64(pair)?).data.starts_with(b"arch\0") {
            return container.c_string(table.u64(pair + 8)?);
        }
    }
    Ok("")
}
