//! Compiles a PTX kernel to vector LLVM IR, or to [`bytecode`] for the interpreter. Internal to
//! gantry: no stability is promised.
#![forbid(unsafe_code)]

mod analysis;
pub mod bytecode;
mod error;
mod gang;
mod guards;
mod inspect;
mod ir;
mod limits;
mod llvm;
mod lower;
mod numeric;
mod options;
mod passes;
mod pipeline;
pub mod runtime;
mod schedule;

pub use error::{Error, ErrorKind};
pub use inspect::Watcher;
pub use llvm::{Compiled, Lines};
pub use options::{BlockShape, GANG_WIDTHS, Isa, Options, Trust, Tuning};

use inspect::Passes;
use pipeline::{Consumer, prepare};

/// Compiles the kernel at index `kernel` of the module's functions.
pub fn compile(
    module: &gantry_ptx::Module,
    kernel: usize,
    options: &Options,
) -> Result<Compiled, Error> {
    let (scheduled, memory) =
        prepare(module, kernel, options, Consumer::Llvm, &mut Passes::new(None))?;
    Ok(llvm::emit(&scheduled, memory, options, None))
}

/// As [`compile`], with line numbers and variables. It needs [`Options::debug`].
pub fn compile_for_debugger(
    module: &gantry_ptx::Module,
    kernel: usize,
    options: &Options,
    lines: &Lines,
) -> Result<Compiled, Error> {
    let (scheduled, memory) =
        prepare(module, kernel, options, Consumer::Llvm, &mut Passes::new(None))?;
    Ok(llvm::emit(&scheduled, memory, options, Some(lines)))
}

/// As [`compile`], for the interpreter. The layout differs only in what is private to the code.
pub fn translate(
    module: &gantry_ptx::Module,
    kernel: usize,
    options: &Options,
) -> Result<(bytecode::Bytecode, runtime::Layout), Error> {
    let (scheduled, memory) =
        prepare(module, kernel, options, Consumer::Interpreter, &mut Passes::new(None))?;
    Ok(bytecode::translate(&scheduled, memory, options))
}

/// As [`compile`], and shows `watcher` the kernel in the compiler's own form after each pass.
pub fn explain(
    module: &gantry_ptx::Module,
    kernel: usize,
    options: &Options,
    watcher: Watcher<'_>,
) -> Result<Compiled, Error> {
    let (scheduled, memory) =
        prepare(module, kernel, options, Consumer::Llvm, &mut Passes::new(Some(watcher)))?;
    Ok(llvm::emit(&scheduled, memory, options, None))
}

/// Lists the instructions and declarations that stop a kernel from compiling.
pub fn diagnose(module: &gantry_ptx::Module, kernel: usize) -> Vec<Error> {
    let options = Options::new(Isa::Portable, BlockShape::Any);
    lower::lower(module, kernel, &options).err().unwrap_or_default()
}
