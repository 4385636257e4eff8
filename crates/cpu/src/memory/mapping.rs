//! Pages between unmapped guards.

use std::io;
use std::ops::Range;
use std::ptr::null_mut;

use crate::host::page_bytes;
use crate::process::Process;

pub const HUGE_PAGE: usize = 2 << 20;

/// The least distance from usable pages to anything else.
const GUARD: usize = 64 << 10;

/// Zeroed private pages in the middle of a reserved range, whose rest faults when touched.
///
/// Shared pages could be mapped twice, but Linux by default gives them no huge pages, which made
/// touching fresh memory nine times slower.
#[derive(Debug)]
pub struct Fenced {
    reserved: Range<usize>,
    usable: Range<usize>,
}

impl Fenced {
    pub fn new(bytes: usize) -> io::Result<Self> {
        Self::aligned(bytes, 1)
    }

    pub fn aligned(bytes: usize, align: usize) -> io::Result<Self> {
        Self::with_guards(bytes, align, GUARD)
    }

    /// Starts on a multiple of `align`, and has at least `guard_after` unmapped bytes behind it.
    pub fn with_guards(bytes: usize, align: usize, guard_after: usize) -> io::Result<Self> {
        let page = page_bytes();
        let sizes = bytes.checked_next_multiple_of(page).and_then(|bytes| {
            let slack = align.saturating_sub(page);
            Some((bytes, bytes.checked_add(GUARD + guard_after)?.checked_add(slack)?))
        });
        let (bytes, total) = sizes.ok_or(io::ErrorKind::OutOfMemory)?;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping disturbs nothing.
        let base = unsafe { libc::mmap(null_mut(), total, libc::PROT_NONE, flags, -1, 0) };
        if base == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let base = base as usize;
        let start = (base + GUARD).next_multiple_of(align);
        let fenced = Self { reserved: base..base + total, usable: start..start + bytes };
        if let Some(process) = Process::current() {
            process.mappings.add(base as u64..(base + total) as u64);
        }
        fenced.protect(0..bytes, libc::PROT_READ | libc::PROT_WRITE)?;
        Ok(fenced)
    }

    pub fn start(&self) -> *mut u8 {
        self.usable.start as *mut u8
    }

    /// The usable addresses.
    pub fn range(&self) -> Range<usize> {
        self.usable.clone()
    }

    pub fn bytes(&self) -> usize {
        self.usable.len()
    }

    /// How far `address` is from the start, if it is in the pages or their guards.
    pub fn offset_of(&self, address: u64) -> Option<i64> {
        self.reserved.contains(&(address as usize)).then(|| address as i64 - self.start() as i64)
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

    pub fn prefer_huge_pages(&self) {
        // SAFETY: the advice changes no contents. A system without huge pages refuses it.
        unsafe { libc::madvise(self.start().cast(), self.bytes(), libc::MADV_HUGEPAGE) };
    }
}

impl Drop for Fenced {
    fn drop(&mut self) {
        if let Some(process) = Process::current() {
            process.mappings.remove(self.reserved.start as u64);
        }
        // SAFETY: the range is ours.
        unsafe { libc::munmap(self.reserved.start as _, self.reserved.len()) };
    }
}
