//! LLVM's liboffload 22.

mod device;
mod info;
mod memory;
mod program;
mod queue;
pub mod status;
pub mod table;
