//! Small wrappers over the operating system, for code that lives in someone else's process.
//! Internal to gantry: no stability is promised.

mod floats;
mod limits;
mod mapped_file;
mod mapping;
mod per_process;
mod protection;
mod ranges;
mod registry;
mod shared_file;
mod threads;

pub use floats::with_default_floats;
pub use limits::{
    address_space_is_limited, address_space_note, cache_bytes, largest_file, memory_bytes,
    page_bytes, usable_cores,
};
pub use mapped_file::MappedFile;
pub use mapping::{Fenced, GUARD, Reserved, is_mapped, is_reserved};
pub use per_process::PerProcess;
pub use protection::{Protection, protection};
pub use ranges::FreeRanges;
pub use shared_file::{SharedFile, SharedWords, has_ended, map_shared};
pub use threads::{
    BlockedSignals, FAULT_SIGNALS, Padded, current_core, lock, move_to_core, serial_number, spawn,
    spin_until,
};
