//! Records where the time goes, for `gantry run --profile` and `--trace`.
//!
//! Each record is written before the program can learn that its work is done, so a crash or `_exit`
//! loses nothing.

mod record;

use std::fs::File;
use std::io::Write;

pub use record::{Activity, FILE_VARIABLE, Record, Variant, records};

use crate::code::Code;
use crate::places;
use crate::pool::Work;
use crate::queue::Stream;

/// Does nothing unless the process is being profiled.
pub(crate) struct Recorder(Option<File>);

/// When something began. The clock is not read unless the process is being profiled.
#[derive(Clone, Copy)]
pub(crate) struct Began(u64);

impl Recorder {
    pub fn from_environment() -> Self {
        // The file is missing if this process has outlived the command that wanted it.
        let path = std::env::var_os(FILE_VARIABLE);
        Self(path.and_then(|path| File::options().append(true).open(path).ok()))
    }

    pub fn begin(&self) -> Began {
        Began(if self.0.is_some() { now() } else { 0 })
    }

    pub fn built(&self, code: &Code, cached: bool, began: Began) {
        self.write(began, || {
            let kernel = &code.program.image.kernels()[code.kernel];
            let variant = Variant {
                kernel: kernel.demangled(),
                cached,
                gang_width: code.layout.gang_width,
                gathers: places::describe(&code.program.ptx, &code.layout.gathers),
            };
            Activity::Build { code: identity(code), variant }
        });
    }

    pub fn finished(&self, stream: &Stream, work: &Work, began: Began) {
        let stream = std::ptr::from_ref(stream) as u64;
        self.write(began, || match work {
            Work::Grid(grid) => Activity::Launch {
                code: identity(&grid.code),
                stream,
                grid: grid.shape,
                block: grid.block,
            },
            Work::Transfer(it) if it.is_fill() => Activity::Fill { stream, bytes: it.bytes() },
            Work::Transfer(it) => Activity::Copy { stream, bytes: it.bytes() },
        });
    }

    fn write(&self, Began(start): Began, activity: impl FnOnce() -> Activity) {
        let Some(mut file) = self.0.as_ref() else { return };
        let end = now();
        let record = Record { process: std::process::id(), start, end, activity: activity() };
        // One appending write is never interleaved with another's. The program runs on if it fails.
        let _ = rmp_serde::to_vec(&record).map(|bytes| file.write_all(&bytes));
    }
}

fn identity(code: &Code) -> u64 {
    code.executable.text().start as u64
}

/// `Instant` reads the same clock, but does not tell its value.
fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}
