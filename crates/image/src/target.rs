//! What code was compiled for.

use std::fmt;

/// The processor that an image was compiled for, such as `sm_90a` or `gfx90a`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Target(String);

impl Target {
    pub(crate) fn new(name: impl Into<String>) -> Self {
        Self(name.into())
    }

    /// Its name, which is empty if the image does not say.
    pub fn name(&self) -> &str {
        &self.0
    }

    /// Whether it is one of AMD's processors.
    pub fn is_amd(&self) -> bool {
        self.0.starts_with("gfx") || self.0 == "amdgcn"
    }

    /// The number of an NVIDIA architecture: 90 for `sm_90a`.
    pub fn sm(&self) -> Option<u32> {
        gantry_ptx::architecture_number(&self.0)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if self.0.is_empty() { "an unstated target" } else { &self.0 })
    }
}
