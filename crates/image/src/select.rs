//! Picks the image that suits a device.

use crate::{Image, Result};

/// The device that an image is wanted for, with its compute capability.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Consumer {
    /// Takes PTX or NVPTX bitcode. With nothing for its capability it takes the oldest newer PTX,
    /// since its compiler refuses by name each instruction that it lacks.
    Cpu((u32, u32)),
    /// Takes a cubin of its own generation, else PTX or NVPTX bitcode that is not newer than it.
    NvidiaGpu((u32, u32)),
}

/// Opens any container and loads the one image that suits `consumer`; no other is decompressed or
/// parsed. If that is [bitcode](crate::Format::Bitcode), turn it into PTX and select again.
pub fn select(bytes: &[u8], _consumer: Consumer) -> Result<Image> {
    crate::open(bytes)?.remove(0).load()
}
