//! The CUDA runtime and driver. They share their handles, and so most of their code.

mod any_node;
mod batch;
mod callers;
mod capture;
mod codes;
mod conditional;
mod context;
mod copy;
pub mod device;
pub mod driver;
pub mod entry_points;
pub mod error_names;
mod event;
mod executable;
mod export_table;
mod fatal;
mod for_libraries;
mod function;
mod graph;
mod jit_log;
pub mod launch;
mod launch_attributes;
mod link;
mod managed;
mod memory;
mod module;
mod node;
mod peer;
mod pointer;
mod pool;
pub mod properties;
mod registration;
pub mod runtime;
mod shared_context;
mod sharing;
mod status;
mod stream;
pub mod structs;
mod tensor_map;
pub mod texture;
mod thread;
mod user_object;
mod virtual_memory;

use crate::edge::{Result, refuse};

/// The version of CUDA that gantry stands in for.
pub const VERSION: i32 = 13000;

/// The only width of shared memory's banks since compute capability 5.0.
const FOUR_BYTE_BANKS: u32 = 1;

/// Refuses flags outside `known`.
fn check_flags(flags: impl Into<u64>, known: u64) -> Result<()> {
    let flags = flags.into();
    if flags & !known != 0 {
        refuse!("the flags {flags:#x} hold the unknown bits {:#x}", flags & !known);
    }
    Ok(())
}

/// A structure on the stack that was not cleared passes here only by luck, as it does on a GPU.
fn check_reserved<T: Default + PartialEq>(owner: &str, fields: &[T]) -> Result<()> {
    if fields.iter().any(|field| *field != T::default()) {
        refuse!("the reserved fields of {owner} are not zero: clear the structure first");
    }
    Ok(())
}
