//! What the stand-ins for NVIDIA's libraries share. Internal to gantry: no stability is promised.
//!
//! A library is a table of C functions: see [`exports`]. Each validates its arguments at once, and
//! hands its work to a [`Stream`]. The work later declares what it touches to a [`Run`].

mod binding;
mod call;
mod failure;
mod handles;
mod pointers;
mod run;
mod stream;
mod table;

pub use binding::Binding;
pub use call::{Arguments, Library, call};
pub use failure::{Cause, Failure, Result};
pub use gantry_routine::{Access, Device, Stop};
pub use handles::{Handle, Handles};
pub use pointers::{Address, In, Out};
pub use run::{Outcome, Rows, Run};
pub use stream::{Stream, check_not_captured, current_device};
