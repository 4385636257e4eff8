//! The cases that every device must pass.

mod kernels;
mod memory;
pub mod queues;

use crate::process::Case;

pub fn all() -> Vec<Case> {
    [memory::all(), queues::all(), kernels::all(), crate::specialize::cases()].concat()
}
