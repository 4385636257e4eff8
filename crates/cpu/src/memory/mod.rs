//! A context's memory.

mod allocator;
mod exported;
mod reservation;
mod space;

pub use allocator::Allocator;
pub use reservation::CpuReservation;
pub use space::{Piece, Space, Spaces};

pub const HUGE_PAGE: usize = 2 << 20;
