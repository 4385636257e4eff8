//! Opens device images and lists what they hold. Internal to gantry: no stability is promised.
#![forbid(unsafe_code)]

/// Code for one target, with its kernels and variables.
#[derive(Debug)]
pub struct Image {}
