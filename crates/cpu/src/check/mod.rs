//! Finds the bugs that a CPU would let pass, for `gantry check`.
//!
//! Checked code reports each access and meeting to its block's `observer`, which holds them against
//! the process's `allocations`, the `cells` of shared memory and the `order` among threads.

mod allocations;
mod arena;
mod blame;
mod cells;
mod finding;
mod global;
mod host;
mod meetings;
mod observer;
mod on_chip;
mod order;

use std::collections::HashSet;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use allocations::Allocations;
pub(crate) use allocations::Purpose;
pub use finding::{Culprit, FILE_VARIABLE, Finding, Kind, Memory, SKIP_VARIABLE, findings};
use gantry_device::{Error, Result};
pub(crate) use host::host_touched;
pub(crate) use observer::{Observer, observe};

use crate::block::bits;
use crate::process::Process;
use crate::sys::lock;

/// The checks of one process.
pub(crate) struct Checker {
    pub allocations: Allocations,
    /// After a fault a program cannot free its memory, so it has no leaks to be told of.
    pub has_seen_fault: AtomicBool,
    skipped: Vec<Kind>,
    file: File,
    /// The places that have been reported: a module or nothing, and a position in it.
    reported: Mutex<HashSet<(Kind, u128, u64)>>,
}

impl Checker {
    pub fn from_environment() -> Result<Option<Self>> {
        // The file is missing if this process has outlived the command that wanted it.
        let path = std::env::var_os(FILE_VARIABLE);
        let Some(file) = path.and_then(|path| File::options().append(true).open(path).ok()) else {
            return Ok(None);
        };
        let allocations = Allocations::new().map_err(|error| {
            Error::System(format!(
                "checking needs 3 TiB of address space, though not of memory: {error}\n  \
                 help: lift `ulimit -v` and `ulimit -f`"
            ))
        })?;
        let names = std::env::var(SKIP_VARIABLE).unwrap_or_default();
        let skipped =
            Kind::ALL.into_iter().filter(|(_, name)| names.split(',').any(|it| it == *name));
        let skipped = skipped.map(|(kind, _)| kind).collect();
        Ok(Some(Self {
            allocations,
            has_seen_fault: false.into(),
            skipped,
            file,
            reported: Mutex::default(),
        }))
    }

    /// The process's checks, if it has any.
    pub fn current() -> Option<&'static Self> {
        Process::current()?.checker.as_ref()
    }

    fn wants(&self, kind: Kind) -> bool {
        !self.skipped.contains(&kind)
    }

    /// Writes a finding, unless its place has had one of this kind.
    fn report(&self, kind: Kind, module: u128, position: u64, finding: impl FnOnce() -> Finding) {
        if self.wants(kind) && lock(&self.reported).insert((kind, module, position)) {
            // One appending write is never interleaved with another's.
            let written = rmp_serde::to_vec(&finding()).map(|bytes| (&self.file).write_all(&bytes));
            if !matches!(written, Ok(Ok(()))) {
                // A finding that is lost must not look like success.
                eprintln!(
                    "error: gantry found a bug of kind `{}`, and cannot record it",
                    kind.name()
                );
                std::process::abort();
            }
        }
    }
}

/// The lanes of a mask, if they are adjacent.
fn adjacent(lanes: u32) -> Option<Range<usize>> {
    let (start, end) = (lanes.trailing_zeros(), 32 - lanes.leading_zeros());
    let filled = lanes | lanes.wrapping_sub(1);
    (lanes != 0 && filled & filled.wrapping_add(1) == 0).then_some(start as usize..end as usize)
}

/// Changes the words of some lanes.
#[inline(always)]
fn update_lanes(words: &mut [u32], lanes: u32, update: impl Fn(&mut u32)) {
    match adjacent(lanes) {
        Some(range) => words[range].iter_mut().for_each(update),
        None => bits(lanes).for_each(|lane| update(&mut words[lane])),
    }
}
