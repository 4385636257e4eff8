//! Opens device images and lists what they hold. Internal to gantry: no stability is promised.
//!
//! [`open`] finds the [`Entry`]s of any container without decompressing or parsing them.
//! [`select`] picks the one that suits a device and loads it as an [`Image`].
#![forbid(unsafe_code)]

mod container;
mod error;
mod image;
mod length;
mod select;
mod target;

pub use container::{Entry, open};
pub use error::{Error, Result};
pub use gantry_ptx as ptx;
pub use image::{Format, Image, Kernel, Variable, VariableSpace};
pub use length::{Length, length};
pub use select::{Consumer, select};
pub use target::Target;
