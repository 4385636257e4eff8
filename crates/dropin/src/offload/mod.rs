//! LLVM's liboffload 22.

mod device;
mod info;
mod last_launch;
mod memory;
mod program;
mod queue;
pub mod status;
pub mod table;
