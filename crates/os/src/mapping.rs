//! Pages between unmapped guards.

use std::io;
use std::ops::Range;
use std::ptr::null_mut;

use crate::limits::page_bytes;
use crate::per_process::PerProcess;
use crate::registry::Mappings;

static MAPPINGS: PerProcess<Mappings> = PerProcess::new();

/// The least distance from usable pages to anything else.
pub const GUARD: usize = 64 << 10;

/// Addresses that nothing else will be given. They fault when touched, until they are protected anew.
#[derive(Debug)]
pub struct Reserved(Range<usize>);

impl Reserved {
    /// Reserves so many, wherever the system likes.
    pub fn new(bytes: usize) -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping disturbs nothing.
        let base = unsafe { libc::mmap(null_mut(), bytes, libc::PROT_NONE, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let base = base as usize;
        MAPPINGS.get_or_init(Mappings::default).add(base as u64..(base + bytes) as u64);
        Ok(Self(base..base + bytes))
    }

    /// The addresses.
    pub fn range(&self) -> Range<usize> {
        self.0.clone()
    }
}

impl Drop for Reserved {
    fn drop(&mut self) {
        if let Some(mappings) = MAPPINGS.get() {
            mappings.remove(self.0.start as u64);
        }
        // SAFETY: the range is ours.
        unsafe { libc::munmap(self.0.start as _, self.0.len()) };
    }
}

/// Zeroed private pages in the middle of a reserved range.
#[derive(Debug)]
pub struct Fenced {
    reserved: Reserved,
    usable: Range<usize>,
}

impl Fenced {
    /// Has a [`GUARD`] on each side.
    pub fn new(bytes: usize) -> io::Result<Self> {
        Self::with_guard(bytes, GUARD)
    }

    /// Has at least `guard_after` unmapped bytes behind it.
    pub fn with_guard(bytes: usize, guard_after: usize) -> io::Result<Self> {
        let rounded = bytes.checked_next_multiple_of(page_bytes());
        let sizes =
            rounded.and_then(|bytes| Some((bytes, bytes.checked_add(GUARD + guard_after)?)));
        let (bytes, total) = sizes.ok_or(io::ErrorKind::OutOfMemory)?;
        let reserved = Reserved::new(total)?;
        let start = reserved.range().start + GUARD;
        let fenced = Self { reserved, usable: start..start + bytes };
        fenced.protect(0..bytes, libc::PROT_READ | libc::PROT_WRITE)?;
        Ok(fenced)
    }

    /// The first usable byte.
    #[inline]
    pub fn start(&self) -> *mut u8 {
        self.usable.start as *mut u8
    }

    /// The usable addresses.
    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.usable.clone()
    }

    /// How many bytes are usable.
    #[inline]
    pub fn bytes(&self) -> usize {
        self.usable.len()
    }

    /// How far `address` is from the start, if it is in the pages or their guards.
    pub fn offset_of(&self, address: u64) -> Option<i64> {
        self.reserved
            .range()
            .contains(&(address as usize))
            .then(|| address as i64 - self.start() as i64)
    }

    /// Asks for huge pages. A system without them goes on with small ones.
    pub fn prefer_huge_pages(&self) {
        // SAFETY: the advice changes no contents.
        unsafe { libc::madvise(self.start().cast(), self.bytes(), libc::MADV_HUGEPAGE) };
    }

    /// Sets the access to the pages at these offsets.
    pub fn protect(&self, offsets: Range<usize>, access: libc::c_int) -> io::Result<()> {
        assert!(offsets.end <= self.bytes());
        // SAFETY: the pages are ours, and are only ever reached through raw pointers.
        match unsafe {
            libc::mprotect(self.start().add(offsets.start).cast(), offsets.len(), access)
        } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// Whether the address lies in a range that this process has [`Reserved`].
pub fn is_reserved(address: u64) -> bool {
    MAPPINGS.get().is_some_and(|mappings| mappings.contains(address))
}

/// Whether anything at all is mapped at this address.
pub fn is_mapped(address: u64) -> bool {
    let page = address & !(page_bytes() as u64 - 1);
    // SAFETY: with this flag the call only looks the range up.
    unsafe { libc::msync(page as _, 1, libc::MS_ASYNC) == 0 }
}
