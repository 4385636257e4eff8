//! The tables of `libcuda.so.1`. Each `@` gives the CUDA version that introduced the name.

mod allocations;
mod copies;
mod devices;
mod graphs;
mod kernels;
mod sharing;
mod streams;
mod tensor_maps;
mod textures;
mod unsupported;

use gantry_core::{self as raw, CaptureMode, Kernel, Operation, Policy, Release, Source};

use super::capture::{Answers, NoCapture, Uncaptured};
use super::context::{Chosen, Context, Current, Hint};
use super::copy::{Direction, Submit};
use super::device::Ordinal;
use super::event::Event;
use super::executable::Executable;
use super::function::{LibraryKernel, OfFunction, OfLibrary, SharedForBlock};
use super::graph::{EdgeData, Graph};
use super::jit_log::JitLog;
use super::link::Link;
use super::module::{Code, Library, Module};
use super::node::{Node, Work};
use super::pool::Pool;
use super::status::{Driver, Text};
use super::stream::{AttributeValue, Callback, Created, DefaultStream, Stream};
use super::structs::*;
use super::user_object::UserObject;
use super::*;
use crate::edge::*;

/// The version of every context made since CUDA 3.2.
const CONTEXT_VERSION: u32 = 3020;
const LAZY_LOADING: u32 = 2;

/// Every function of the library.
pub fn exports() -> impl Iterator<Item = &'static Export> + Clone {
    let tables = [
        allocations::EXPORTS,
        copies::EXPORTS,
        devices::EXPORTS,
        graphs::EXPORTS,
        kernels::EXPORTS,
        sharing::EXPORTS,
        streams::EXPORTS,
        tensor_maps::EXPORTS,
        textures::EXPORTS,
        unsupported::EXPORTS,
    ];
    tables.into_iter().flatten()
}
