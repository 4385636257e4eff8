//! clang's offload bundle, in which HIP programs keep their AMDGPU code objects.

use super::Magic;
use crate::Result;
use crate::bytes::Bytes;
use crate::container::Finder;

pub(crate) fn find<'a>(bytes: Bytes<'a>, finder: &mut Finder<'a>) -> Result<()> {
    let mut rest = bytes.read_as("offload bundle");
    while Magic::of(rest.data) == Some(Magic::Bundle) {
        let (mut record, mut end) = (32, 0);
        for _ in 0..rest.u64(24)? {
            let (offset, size) = (rest.u64(record)?, rest.u64(record + 8)?);
            let name = rest.slice(record + 24, rest.u64(record + 16)?, "a target's name")?;
            record += 24 + name.len();
            if size != 0 {
                // Images come in order, which keeps a small file from naming one many times.
                if offset < end.max(record) {
                    return Err(
                        name.damaged(0, "this target's image overlaps what comes before it")
                    );
                }
                let image = rest.slice(offset, size, "an image")?;
                end = offset + size;
                if !name.data.starts_with(b"host-") {
                    finder.any(image)?;
                }
            }
        }
        rest = rest.skip(end.max(record)).skip_padding();
        finder.next_unit();
    }
    Ok(())
}
