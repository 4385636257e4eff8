//! PTX text to a typed tree with spans, and back. Internal to gantry: no stability is promised.
#![forbid(unsafe_code)]

mod ast;

pub use ast::*;
