//! Each PTX instruction against a model that shares no code with the compiler.
//!
//! The tests run on the device that `GANTRY_DEVICE` names, and need no file. If that is a GPU they
//! run on the CPU too, and list where the two differ in what the ISA leaves open.
//!
//! `INSTRUCTIONS_SEED=N` gives other random inputs. `INSTRUCTIONS_DUMP=FOLDER` keeps the kernels.

mod atomic;
mod bits;
mod compare;
mod convert;
mod devices;
mod float;
mod form;
mod inputs;
mod integer;
mod matrix;
mod mixed;
mod real;
mod refusals;
mod runner;
mod video;

use runner::{Operands, check};

#[test]
fn integer_arithmetic() {
    check(&integer::forms(), &[Operands::Varying, Operands::Uniform, Operands::Constant]);
}

#[test]
fn logic_and_bit_fields() {
    check(&bits::forms(), &[Operands::Varying, Operands::Uniform, Operands::Constant]);
}

#[test]
fn float_arithmetic() {
    check(&float::exact_forms(), &[Operands::Varying, Operands::Uniform]);
}

#[test]
fn approximate_functions() {
    check(&float::approximate_forms(), &[Operands::Varying, Operands::Uniform]);
}

#[test]
fn conversions() {
    check(&convert::forms(), &[Operands::Varying, Operands::Uniform]);
}

#[test]
fn comparisons() {
    check(&compare::forms(), &[Operands::Varying]);
}

#[test]
fn video_instructions() {
    check(&video::forms(), &[Operands::Varying]);
}

#[test]
fn atomic_operations() {
    check(&atomic::forms(), &[Operands::Varying]);
}
