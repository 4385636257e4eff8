//! A GPU offload runtime that checks every launch and runs with or without a GPU.

mod error;
#[doc(hidden)]
pub mod raw;

pub use error::{Error, ErrorKind, Result};
