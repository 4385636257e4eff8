//! Copies and fills of one range. Any address may be bad, if the thread is guarded.

/// How the target is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stores {
    Cached,
    /// Past the cache, which saves reading the target first. The C library does this too, but it
    /// sees only one worker's share of a transfer. The ranges of a copy may not overlap.
    Streaming,
}

impl Stores {
    /// # Safety
    /// Both ranges are valid, or the thread is guarded.
    pub unsafe fn copy(self, to: *mut u8, from: *const u8, length: usize) {
        // SAFETY: each part lies in the ranges. Unlike `ptr::copy`, `memmove` may be given null.
        unsafe {
            let cached = |start: usize, end: usize| {
                libc::memmove(
                    to.wrapping_add(start).cast(),
                    from.wrapping_add(start).cast(),
                    end - start,
                );
            };
            #[cfg(target_arch = "x86_64")]
            if self == Self::Streaming && length >= 16 * LINE {
                let start = to.align_offset(LINE);
                let end = length - (length - start) % LINE;
                cached(0, start);
                stream_lines(to.wrapping_add(start), from.wrapping_add(start), end - start);
                return cached(end, length);
            }
            cached(0, length);
        }
    }

    /// # Safety
    /// The range is valid, or the thread is guarded. The pattern's length divides `length`.
    pub unsafe fn fill(self, to: *mut u8, pattern: &[u8], length: usize) {
        /// The part that is copied again and again stays in the first-level cache.
        const SEED_BYTES: usize = 8 << 10;
        // SAFETY: every write ends at or before `length`.
        unsafe {
            let mut seed = pattern.len();
            if let [byte] = pattern {
                seed = if self == Self::Cached { length } else { length.min(SEED_BYTES) };
                libc::memset(to.cast(), (*byte).into(), seed);
            } else {
                Self::Cached.copy(to, pattern.as_ptr(), seed);
            }
            while seed < length.min(SEED_BYTES) {
                let count = seed.min(length - seed);
                Self::Cached.copy(to.wrapping_add(seed), to, count);
                seed += count;
            }
            for done in (seed..length).step_by(seed) {
                self.copy(to.wrapping_add(done), to, seed.min(length - done));
            }
        }
    }

    /// Makes the stores visible before whatever this thread writes next.
    pub fn finish(self) {
        #[cfg(target_arch = "x86_64")]
        if self == Self::Streaming {
            // SAFETY: every x86-64 processor has the instruction.
            unsafe { std::arch::asm!("sfence", options(nostack, preserves_flags)) };
        }
    }
}

#[cfg(target_arch = "x86_64")]
const LINE: usize = 64;

/// # Safety
/// As for [`Stores::copy`]. The target is one or more whole cache lines.
#[cfg(target_arch = "x86_64")]
unsafe fn stream_lines(to: *mut u8, from: *const u8, length: usize) {
    // SAFETY: as the caller promises.
    unsafe {
        std::arch::asm!(
            "2:",
            // The processor's own prefetcher starts afresh on every page.
            "prefetcht0 [{from} + {at} + 2048]",
            // All loads come first. On Intel's processors, one with the page offset of an
            // unfinished line's store makes the copy 20 times slower.
            ".irp part, 0, 1, 2, 3",
            "movups xmm\\part, [{from} + {at} + 16 * \\part]",
            ".endr",
            ".irp part, 0, 1, 2, 3",
            "movntps [{to} + {at} + 16 * \\part], xmm\\part",
            ".endr",
            "add {at}, 64",
            "cmp {at}, {length}",
            "jb 2b",
            to = in(reg) to,
            from = in(reg) from,
            length = in(reg) length,
            at = inout(reg) 0_usize => _,
            out("xmm0") _,
            out("xmm1") _,
            out("xmm2") _,
            out("xmm3") _,
            options(nostack),
        );
    }
}
