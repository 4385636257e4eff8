//! The stand-in for cuSPARSE. Internal to gantry: only its C symbols are public.

mod convert;
mod dense;
mod handle;
mod legacy;
mod merge;
mod multiply;
mod rules;
mod solve;
mod sparse;
mod status;
mod tables;
mod vector;
