//! What correctness needs: these bring a function into the form that gangs can run.

pub mod addresses;
pub mod calls;
pub mod collectives;
pub mod cut;
pub mod dead_code;
pub mod directed_fma;
pub mod frames;
pub mod fuse;
pub mod inline;
pub mod local_bounds;
pub mod loop_form;
pub mod nans;
pub mod pending;
pub mod phases;
pub mod polls;
pub mod portable;
pub mod reducible;
pub mod ssa;
