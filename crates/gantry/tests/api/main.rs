//! Tests of the typed API and of the untyped layer under it, on the CPU device.

mod addresses;
mod buffers;
mod clusters;
mod graphs;
mod launches;
mod locals;
mod null_device;
mod overhead;
mod raw_launches;
mod raw_memory;
mod rewrites;
mod shadows;
#[cfg(feature = "macros")]
mod stubs;
mod support;
mod textures;
mod transposes;
