//! Kernel signatures, argument layout and launch shapes. Internal to gantry: no stability is promised.
#![forbid(unsafe_code)]

/// An extent in three dimensions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dim3 {
    /// The fastest-varying dimension.
    pub x: u32,
    /// The middle dimension.
    pub y: u32,
    /// The slowest-varying dimension.
    pub z: u32,
}
