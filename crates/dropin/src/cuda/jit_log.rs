//! The options of a load or link. Only the logs, the time and the limit on registers matter: the
//! others tune NVIDIA's compiler.

use std::time::Instant;

use crate::edge::{Address, Array, Cause, Out, Result, refuse};

const MAX_REGISTERS: u32 = 0;
const THREADS: u32 = 1;
const WALL_TIME: u32 = 2;
const INFO_LOG: u32 = 3;
const ERROR_LOG: u32 = 5;
const OPTIMIZATION: u32 = 7;
const TARGET: u32 = 9;
const CACHE_MODE: u32 = 14;
const KEPLER: u32 = 15;
const GLOBAL_SYMBOL_COUNT: u32 = 19;
const LAST_OPTION: u32 = 34;
/// `CUjit_target`, less the bits of the `a` and `f` targets.
const TARGETS: [u16; 24] = [
    30, 32, 35, 37, 50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 110,
    120, 121,
];

/// A caller's buffer for text.
#[derive(Clone, Copy, Default)]
struct Buffer {
    start: Address,
    capacity: usize,
    /// The option's value, which is replaced by the length of the text.
    length: Address,
}

impl Buffer {
    fn write(self, text: &str) {
        // SAFETY: the caller keeps its buffers and its options' values while they are written to.
        unsafe {
            let written = Out::at(self.start).map_or(0, |out| out.set_text(text, self.capacity));
            _ = Out::at(self.length).map(|out| out.cast().set(written));
        }
    }
}

/// Where the outcome of a load or link is reported.
#[derive(Clone, Copy, Default)]
pub struct JitLog {
    info: Buffer,
    errors: Buffer,
    /// The option's value that takes the milliseconds, and since when they count.
    time: Option<(Address, Instant)>,
    pub register_limit: Option<u32>,
}

impl JitLog {
    /// Reads the options, and empties their logs.
    pub fn new(count: u32, options: Array<u32>, values: Array<Address>) -> Result<Self> {
        let [mut info, mut errors] = [Buffer::default(); 2];
        let (mut time, mut register_limit) = (None, None);
        // SAFETY: the caller passes that many of each.
        let pairs = unsafe { options.read(count as usize)?.zip(values.read(count as usize)?) };
        for (index, (option, value)) in pairs.enumerate() {
            let buffer = if option < ERROR_LOG { &mut info } else { &mut errors };
            let place = Address::of(values.as_ptr().wrapping_add(index));
            match option {
                MAX_REGISTERS | THREADS if value.0 as u32 == 0 => {
                    refuse!("JIT option {option} limits registers or threads, and cannot be 0");
                }
                MAX_REGISTERS => register_limit = Some(value.0 as u32),
                OPTIMIZATION if (value.0 as i32) < 0 => {
                    refuse!("there is no level of optimisation {}", value.0 as i32);
                }
                TARGET if !TARGETS.contains(&(value.0 as u16)) => {
                    refuse!("there is no JIT target {}", value.0 as u32);
                }
                CACHE_MODE if value.0 as u32 > 2 => {
                    refuse!("there is no cache mode {}", value.0 as u32);
                }
                KEPLER => refuse!(
                    Cause::Code(218),
                    "the driver's compiler has lost `CU_JIT_NEW_SM3X_OPT`"
                ),
                WALL_TIME => time = Some((place, Instant::now())),
                INFO_LOG | ERROR_LOG => buffer.start = value,
                4 | 6 => {
                    buffer.capacity = value.0 as u32 as usize;
                    buffer.length = place;
                }
                GLOBAL_SYMBOL_COUNT if value.0 as u32 != 0 => {
                    refuse!(Cause::UNSUPPORTED, "device symbols cannot be bound to host addresses");
                }
                1..=LAST_OPTION => {}
                _ => refuse!("there is no JIT option {option}"),
            }
        }
        for buffer in [info, errors] {
            Buffer { length: Address::NULL, ..buffer }.write("");
        }
        Ok(Self { info, errors, time, register_limit })
    }

    /// Passes `outcome` on, after reporting it.
    pub fn record<T>(self, outcome: Result<T>) -> Result<T> {
        self.info.write("");
        self.errors.write(outcome.as_ref().err().map_or("", |failure| failure.text()));
        if let Some((place, start)) = self.time {
            // SAFETY: the caller keeps its options' values while they are written to.
            _ = unsafe {
                Out::at(place).map(|out| out.cast().set(start.elapsed().as_secs_f32() * 1e3))
            };
        }
        outcome
    }
}
