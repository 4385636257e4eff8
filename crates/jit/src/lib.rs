//! Turns a kernel into code that this processor can run. Internal to gantry: no stability is promised.
//!
//! A [`Jit`] has `gantry-simt` lower the kernel to bytecode, or finds it in the disk `cache`. If the
//! kernel proves worth it, its [`Upgrade`] has [`llvm`] compile it, and the `loader` maps that.

mod cache;
mod compile;
mod debugger;
pub mod host;
pub mod llvm;
mod loader;
mod ptxas;
mod registers;
mod settings;
mod spinner;
mod upgrade;

pub use cache::memo;
pub use compile::{Body, Built, Jit, Tier};
pub use debugger::is_debugged;
pub use llvm::bitcode_to_ptx;
pub use loader::Executable;
pub use upgrade::Upgrade;
