//! Fuzz targets for gantry's parsers and compiler. Each panics when it finds a fault.

pub mod compiler;
mod guard;
mod image;
mod mutate;
mod ptx;
mod seeds;

pub use mutate::Mutator;

/// Something to feed inputs to.
pub struct Target {
    /// As `cargo xtask fuzz` takes it.
    pub name: &'static str,
    /// Tries one input, and tells whether it was accepted.
    pub run: fn(&[u8]) -> bool,
    /// Inputs that it accepts.
    pub seeds: fn() -> Vec<Vec<u8>>,
}

/// PTX text, with printing, rewriting and linking.
pub const PTX: Target = Target { name: "ptx", run: ptx::run, seeds: seeds::ptx };
/// Containers, machine code, mangled names and `printf` formats.
pub const IMAGE: Target = Target { name: "image", run: image::run, seeds: seeds::images };
/// Lowering, the passes and the emission of LLVM IR.
pub const COMPILER: Target = Target { name: "compiler", run: compiler::run, seeds: seeds::kernels };

/// Every target.
pub const TARGETS: [Target; 3] = [PTX, IMAGE, COMPILER];
