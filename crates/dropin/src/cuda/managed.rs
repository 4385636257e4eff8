//! Hints about managed memory. They are checked, and change no result.

use gantry::raw::{self, MemoryKind};

use super::check_flags;
use super::structs::Location;
use crate::edge::{Address, Result, refuse};

const ON_DEVICE: i32 = 1;
const ON_HOST: i32 = 2;

impl Location {
    /// The location that older functions give as an ordinal, with -1 for the host.
    pub fn of_ordinal(id: i32) -> Self {
        Self { r#type: if id == -1 { ON_HOST } else { ON_DEVICE }, id }
    }

    /// The device that it names; `None` for the host.
    pub fn device(self) -> Result<Option<&'static raw::Device>> {
        match self.r#type {
            ON_DEVICE => Ok(Some(raw::device(self.id.into())?)),
            ON_HOST..=4 => Ok(None),
            other => refuse!("there is no type of location {other}"),
        }
    }
}

fn check_range(address: Address, bytes: u64) -> Result<raw::Allocation> {
    match raw::allocation_at(address.0).filter(|found| found.memory == MemoryKind::Managed) {
        None => refuse!("{address:?} is not managed memory"),
        Some(found) if bytes > found.bytes - (address.0 - found.base) => {
            refuse!("{bytes} bytes at {address:?} run past their allocation of {}", found.bytes)
        }
        Some(found) => Ok(found),
    }
}

pub fn prefetch(address: Address, bytes: u64, to: Location, flags: u32) -> Result<()> {
    check_flags(flags, 0)?;
    to.device()?;
    check_range(address, bytes).map(drop)
}

pub fn advise(address: Address, bytes: u64, advice: u32, location: Location) -> Result<()> {
    match advice {
        1 | 2 | 4 => {} // These ignore the location.
        3 | 5 | 6 => _ = location.device()?,
        _ => refuse!("there is no advice {advice}"),
    }
    check_range(address, bytes).map(drop)
}

pub fn attach(address: Address, bytes: u64, flags: u32) -> Result<()> {
    if !matches!(flags, 1 | 2 | 4) {
        refuse!(
            "memory is attached globally (1), to the host (2) or to one stream (4), not {flags}"
        );
    }
    let found = check_range(address, bytes)?;
    if bytes != 0 && bytes != found.bytes {
        refuse!("only a whole allocation can be attached: give 0 or {} bytes", found.bytes);
    }
    Ok(())
}
