//! PTX text to a typed tree with spans, and back. Internal to gantry: no stability is promised.
#![forbid(unsafe_code)]

mod ast;
mod diagnostic;
mod init;
mod reach;
mod types;

pub use ast::*;
pub use diagnostic::{Error, render_diagnostic};
pub use init::{Data, Relocation};
pub use reach::{Reachable, References};
