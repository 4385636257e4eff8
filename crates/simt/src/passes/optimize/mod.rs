//! What only makes code faster. None of these changes a result.

pub mod agreement;
pub mod branches;
mod fold;
mod interior;
pub mod interleave;
pub mod joins;
pub mod lane_loops;
pub mod lane_paths;
mod lists;
pub mod narrowing;
pub mod prefetch;
pub mod products;
pub mod ranges;
pub mod records;
pub mod reroll;
pub mod shortcuts;
pub mod signs;
pub mod simplify;
mod slopes;
pub mod stragglers;
pub mod strips;
pub mod textures;
pub mod thread_index;
pub mod tiles;
pub mod unroll;
pub mod whole_gangs;
pub mod whole_trips;
