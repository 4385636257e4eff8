//! Kernel signatures, argument layout and launch shapes. Internal to gantry: no stability is promised.
#![forbid(unsafe_code)]

mod dim;
mod kernarg;
mod local;
mod pack;
mod signature;

pub use dim::Dim3;
pub use kernarg::{Dispatch, Hidden, HiddenKind, Kernarg};
pub use local::{LOCAL_AREA_ALIGN, LocalArgument, LocalLayout, LocalMemoryError};
pub use pack::{ArgumentError, TailPadding};
pub use signature::{LayoutError, Param, ParamKind, Pointee, PointerSpace, Signature};
