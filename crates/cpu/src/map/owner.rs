//! Which other devices reach a context's memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use gantry_device::PeerGrant;
use gantry_os::{lock, serial_number};

/// A context, as the owner of device memory. Contexts of one device reach each other's.
pub struct Owner {
    /// No other context of the process ever has this number.
    pub serial: u64,
    pub device: i32,
    /// Whether it has ever had one. Until then, launches take no lock to look for them.
    pub has_textures: AtomicBool,
    sharing: Mutex<Sharing>,
}

#[derive(Default)]
struct Sharing {
    /// The contexts that were let in, by their serial numbers.
    guests: Vec<(u64, PeerGrant)>,
    /// The end and the pool of each allocation that belongs to one, by its start.
    pooled: BTreeMap<u64, (u64, u64)>,
}

impl Owner {
    pub fn new(device: i32) -> Self {
        Self {
            serial: serial_number(),
            device,
            has_textures: false.into(),
            sharing: Mutex::default(),
        }
    }

    pub fn set_grant(&self, guest: &Self, grant: PeerGrant, holds: bool) {
        let guests = &mut lock(&self.sharing).guests;
        guests.retain(|&it| it != (guest.serial, grant));
        guests.extend(holds.then_some((guest.serial, grant)));
    }

    /// Notes the pool of an allocation, or that it has none. Returns whether a guest may care.
    pub fn set_pool(&self, allocation: Range<u64>, pool: Option<u64>) -> bool {
        let mut sharing = lock(&self.sharing);
        let entry = pool.map(|pool| (allocation.end, pool));
        let before = match entry {
            Some(entry) => sharing.pooled.insert(allocation.start, entry),
            None => sharing.pooled.remove(&allocation.start),
        };
        before != entry && !sharing.guests.is_empty()
    }

    /// The addresses around `address` that `guest` reaches, or else the grant that it lacks.
    pub fn admit(&self, guest: &Self, address: u64) -> Result<Range<u64>, PeerGrant> {
        if guest.device == self.device {
            return Ok(0..u64::MAX);
        }
        let Sharing { guests, pooled } = &*lock(&self.sharing);
        let (around, needed) = match pooled.range(..=address).next_back() {
            Some((&start, &(end, pool))) if address < end => (start..end, PeerGrant::Pool(pool)),
            earlier => {
                let end = pooled.range(address..).next().map_or(u64::MAX, |(&next, _)| next);
                (earlier.map_or(0, |(_, &(end, _))| end)..end, PeerGrant::Program)
            }
        };
        if guests.contains(&(guest.serial, needed)) { Ok(around) } else { Err(needed) }
    }
}
