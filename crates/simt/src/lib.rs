//! Compiles a PTX kernel to vector LLVM IR. Internal to gantry: no stability is promised.
#![forbid(unsafe_code)]

mod error;
mod options;
pub mod runtime;

pub use error::{Error, ErrorKind};
pub use options::{BlockShape, Isa, Options};

/// A kernel as LLVM IR, for one set of [`Options`].
#[derive(Clone, Debug)]
pub struct Compiled {
    /// A module with no target triple or data layout, which defines [`runtime::ENTRY`].
    pub llvm_ir: String,
    /// The pipeline to run over it before code generation, as `opt -passes` takes it.
    pub llvm_passes: &'static str,
    /// What the code needs at run time.
    pub layout: runtime::Layout,
}

/// Compiles the kernel at index `kernel` of the module's functions.
pub fn compile(
    module: &gantry_ptx::Module,
    kernel: usize,
    _options: &Options,
) -> Result<Compiled, Error> {
    Err(Error::unsupported("the CPU has no code generator", module.functions[kernel].span))
}

/// Lists everything that stops a kernel from compiling, without generating code.
pub fn diagnose(module: &gantry_ptx::Module, kernel: usize) -> Vec<Error> {
    let options = Options::new(Isa::Portable, BlockShape::Any);
    compile(module, kernel, &options).err().into_iter().collect()
}
