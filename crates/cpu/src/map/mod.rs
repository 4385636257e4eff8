//! The addresses that kernels and copies may be given, and where their bytes are.

mod owner;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use gantry_device::sharing::Grants;
use gantry_os::page_bytes;
pub use owner::Owner;

/// A range of the program's addresses.
#[derive(Clone)]
pub struct Mapped {
    pub addresses: Range<u64>,
    /// What is added to an address to reach its byte. The host faults unless this is 0.
    pub shift: u64,
    /// Whose device memory it is. With none, every device reaches it.
    pub owner: Option<Arc<Owner>>,
    pub is_read_only: bool,
    /// For what the program has mapped itself: who may use it, whoever owns it.
    pub grants: Option<Grants>,
}

#[derive(Default)]
struct Ranges {
    own: BTreeMap<u64, Mapped>,
    /// These are exact, and two may share a page.
    registered: BTreeMap<u64, Mapped>,
}

/// All such ranges of a process.
#[derive(Default)]
pub struct Map {
    ranges: RwLock<Ranges>,
    edition: AtomicU64,
}

impl Map {
    /// What has been learnt from the map holds until this changes.
    pub fn edition(&self) -> u64 {
        self.edition.load(Ordering::Acquire)
    }

    pub fn note_change(&self) {
        self.edition.fetch_add(1, Ordering::Release);
    }

    fn change(&self, change: impl FnOnce(&mut Ranges) -> Option<Mapped>) {
        change(&mut self.ranges.write().unwrap_or_else(PoisonError::into_inner));
        self.note_change();
    }

    fn read(&self) -> RwLockReadGuard<'_, Ranges> {
        self.ranges.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, mapped: Mapped) {
        self.change(|all| all.own.insert(mapped.addresses.start, mapped));
    }

    pub fn remove(&self, start: u64) {
        self.change(|all| all.own.remove(&start));
    }

    pub fn register(&self, addresses: Range<u64>, is_read_only: bool) {
        let mapped = Mapped { addresses, shift: 0, owner: None, is_read_only, grants: None };
        self.change(|all| all.registered.insert(mapped.addresses.start, mapped));
    }

    pub fn unregister(&self, start: u64) {
        self.change(|all| all.registered.remove(&start));
    }

    /// Whether a kernel could write memory that the host reads without a copy.
    pub fn is_shared_with_host(&self) -> bool {
        let all = self.read();
        all.own.values().chain(all.registered.values()).any(|it| it.shift == 0 && !it.is_read_only)
    }

    /// The range that holds `address`. As on a GPU, registered memory is whole pages.
    pub fn find(&self, address: u64) -> Option<Mapped> {
        let all = self.read();
        holding(&all.own, address).cloned().or_else(|| {
            let page = page_bytes() as u64;
            let first = address / page * page;
            let earlier = all.registered.range(..=first + (page - 1)).rev().map(|(_, it)| it);
            let on_page = earlier.take_while(|it| it.addresses.end > first);
            let found =
                on_page.max_by_key(|it| (it.addresses.contains(&address), !it.is_read_only))?;
            let Range { start, end } = found.addresses;
            let end = end.checked_next_multiple_of(page).unwrap_or(end);
            Some(Mapped { addresses: start / page * page..end, ..found.clone() })
        })
    }

    /// The shift of an address in one of gantry's own ranges.
    pub fn shift_at(&self, address: u64) -> Option<u64> {
        holding(&self.read().own, address).map(|it| it.shift)
    }

    /// The same, if the context `guest` may read it, and write it if it wants to.
    pub fn shift_for(&self, guest: &Owner, address: u64, writes: bool) -> Option<u64> {
        let all = self.read();
        let found = holding(&all.own, address).filter(|it| !(writes && it.is_read_only))?;
        // An offset may lead to the next mapping, which may be open to others.
        if found.grants.is_some() {
            return None;
        }
        found.owner.iter().all(|owner| owner.admit(guest, address).is_ok()).then_some(found.shift)
    }

    /// The addresses around one that is in none of gantry's own ranges.
    pub fn gap_around(&self, address: u64) -> Range<u64> {
        let all = &self.read().own;
        let start = all.range(..=address).next_back().map_or(0, |(_, it)| it.addresses.end);
        start..all.range(address..).next().map_or(u64::MAX, |(&next, _)| next)
    }

    /// What the program calls the byte that the processor has at `place`.
    pub fn address_of(&self, place: u64) -> u64 {
        let all = self.read();
        let mut earlier = all.own.range(..=place).rev().map(|(_, it)| it);
        let found = earlier.find(|it| it.addresses.contains(&place.wrapping_sub(it.shift)));
        place - found.map_or(0, |it| it.shift)
    }

    /// The device whose memory holds `address`. This never waits, so a signal handler may ask.
    pub fn device_at(&self, address: u64) -> Option<i32> {
        let all = self.ranges.try_read().ok()?;
        Some(holding(&all.own, address)?.owner.as_ref()?.device)
    }
}

fn holding(ranges: &BTreeMap<u64, Mapped>, address: u64) -> Option<&Mapped> {
    ranges.range(..=address).next_back().map(|(_, it)| it).filter(|it| address < it.addresses.end)
}
