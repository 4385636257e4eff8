//! Hints about managed memory, in C's terms.

use gantry_core::managed::{self, Subject};
use gantry_core::{self as raw, Device, Queue};

use super::check_flags;
use super::context::Current;
use super::structs::Location;
use crate::edge::{Address, Array, Out, Result, refuse};

const ON_DEVICE: i32 = 1;
const ON_HOST: i32 = 2;
const ON_CURRENT_NODE: i32 = 4;
/// What stands for the host, and for nowhere, in a list of ordinals.
const HOST_ORDINAL: i32 = -1;
const NO_ORDINAL: i32 = -2;

impl Location {
    /// The location that older functions give as an ordinal, with -1 for the host.
    pub fn of_ordinal(id: i32) -> Self {
        Self { r#type: if id == HOST_ORDINAL { ON_HOST } else { ON_DEVICE }, id }
    }

    /// The device that it names; `None` for the host.
    pub fn device(self) -> Result<Option<&'static Device>> {
        match self.r#type {
            ON_DEVICE => Ok(Some(raw::device(self.id.into())?)),
            ON_HOST..=ON_CURRENT_NODE => Ok(None),
            other => refuse!("there is no type of location {other}"),
        }
    }

    /// Fails for the NUMA node that the thread happens to be near.
    pub fn check_is_fixed(self) -> Result<()> {
        if self.r#type == ON_CURRENT_NODE {
            refuse!("the thread's current NUMA node is no location for this");
        }
        Ok(())
    }

    fn on(self, device: Option<&'static Device>) -> managed::Location {
        managed::Location { device, name: [self.r#type, self.id] }
    }
}

fn number_of(ordinal: Option<usize>) -> i32 {
    ordinal.map_or(HOST_ORDINAL, |it| it as i32)
}

pub fn prefetch(
    address: Address,
    bytes: u64,
    to: Location,
    flags: u32,
    stream: &Queue,
) -> Result<()> {
    check_flags(flags, 0)?;
    Ok(stream.prefetch((address.0, bytes), to.on(to.device()?))?)
}

pub fn advise(
    address: Address,
    bytes: u64,
    advice: u32,
    location: Location,
    context: Current,
) -> Result<()> {
    if matches!(advice, 5 | 6) && location.r#type > ON_HOST {
        refuse!("memory is accessed by a device or by the host, and not by a NUMA node");
    }
    // The others ignore the location.
    let device = if matches!(advice, 3 | 5 | 6) { location.device()? } else { None };
    Ok(context.core.advise((address.0, bytes), advice, location.on(device))?)
}

pub fn attribute(out: Out<i32>, size: usize, number: u32, range: (Address, u64)) -> Result<()> {
    const ACCESSED_BY: u32 = 3;
    if range.1 == 0 {
        refuse!("the range has no bytes");
    }
    let common = |subject| managed::common_location((range.0.0, range.1), subject);
    let placed = common(match number {
        1 => Subject::ReadMostly,
        2 | 5 | 6 => Subject::Preferred,
        _ => Subject::Prefetched,
    })?;
    let room = size / size_of::<i32>();
    if room == 0 || size != room * size_of::<i32>() || (room > 1 && number != ACCESSED_BY) {
        refuse!("range attribute {number} does not take {size} bytes");
    }
    match number {
        1 => out.set(placed.is_some().into()),
        2 | 4 => out.set(placed.map_or(NO_ORDINAL, |it| number_of(it.ordinal()))),
        5 | 7 => out.set(placed.map_or(0, |it| it.name[0])),
        6 | 8 => out.set(placed.map_or(NO_ORDINAL, |it| it.name[1])),
        ACCESSED_BY => {
            let everyone = (0..raw::devices()?.len()).map(Some).chain([None]);
            let advised =
                everyone.filter(|&it| matches!(common(Subject::AccessedBy(it)), Ok(Some(_))));
            let all = advised.map(number_of).chain(std::iter::repeat(NO_ORDINAL)).take(room);
            // SAFETY: the caller gave the size of the place.
            unsafe { out.set_all(all) };
            Ok(())
        }
        _ => refuse!("there is no range attribute {number}"),
    }
}

pub fn attributes(
    (places, sizes, numbers): (Array<Address>, Array<usize>, Array<u32>),
    count: usize,
    range: (Address, u64),
) -> Result<()> {
    // SAFETY: the caller passes `count` of each, and each place has its size.
    unsafe {
        let mut requests = places.read(count)?.zip(sizes.read(count)?).zip(numbers.read(count)?);
        requests.try_for_each(|((place, size), number)| match Out::at(place) {
            Some(out) => attribute(out.cast(), size, number, range),
            None => refuse!("the place for attribute {number} is null"),
        })
    }
}

pub fn attach(address: Address, bytes: u64, flags: u32, stream: &Queue) -> Result<()> {
    Ok(stream.attach((address.0, bytes), flags)?)
}
