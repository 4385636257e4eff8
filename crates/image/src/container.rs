//! Finds the images in a container.

use crate::image::Code;
use crate::{Error, Format, Image, Result, Target};

/// An image that has been found, but not yet decompressed or parsed.
#[derive(Clone, Debug)]
pub struct Entry<'a> {
    /// The kind of code.
    pub format: Format,
    /// What it was compiled for.
    pub target: Target,
    payload: &'a [u8],
}

impl Entry<'_> {
    /// Decompresses and parses it.
    pub fn load(&self) -> Result<Image> {
        let code = match self.format {
            Format::Ptx => Code::Ptx(Default::default()),
            format => Code::Binary(format, self.payload.to_vec()),
        };
        let target = Target::new(self.target.name());
        Ok(Image { target, kernels: Vec::new(), variables: Vec::new(), code })
    }
}

/// Lists the images in PTX text, machine code, bitcode, or any container of them.
pub fn open(_bytes: &[u8]) -> Result<Vec<Entry<'_>>> {
    Err(Error::Unsupported("no image format can be read".into()))
}
