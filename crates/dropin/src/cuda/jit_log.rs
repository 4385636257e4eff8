//! The options of a load or link. Only the logs matter: the others tune NVIDIA's compiler.

use crate::edge::{Address, Array, Cause, Out, Result, refuse};

const INFO_LOG: u32 = 3;
const ERROR_LOG: u32 = 5;
const GLOBAL_SYMBOL_COUNT: u32 = 19;
const LAST_OPTION: u32 = 34;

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
        let written = Out::at(self.start).map_or(0, |out| out.set_text(text, self.capacity));
        _ = Out::at(self.length).map(|out| out.cast().set(written));
    }
}

/// Where the reason for a failed load or link goes.
#[derive(Clone, Copy, Default)]
pub struct JitLog(Buffer);

impl JitLog {
    /// Reads the options, and empties their logs.
    pub fn new(count: u32, options: Array<u32>, values: Array<Address>) -> Result<Self> {
        let [mut info, mut errors] = [Buffer::default(); 2];
        let pairs = options.read(count as usize)?.zip(values.read(count as usize)?);
        for (index, (option, value)) in pairs.enumerate() {
            let buffer = if option < ERROR_LOG { &mut info } else { &mut errors };
            match option {
                INFO_LOG | ERROR_LOG => buffer.start = value,
                4 | 6 => {
                    buffer.capacity = value.0 as u32 as usize;
                    buffer.length = Address::of(values.as_ptr().wrapping_add(index));
                }
                GLOBAL_SYMBOL_COUNT if value.0 as u32 != 0 => {
                    refuse!(Cause::UNSUPPORTED, "device symbols cannot be bound to host addresses");
                }
                ..=LAST_OPTION => {}
                _ => refuse!("there is no JIT option {option}"),
            }
        }
        // The sizes are left alone on success: callers reuse one array for several loads.
        for buffer in [info, errors] {
            Buffer { length: Address::NULL, ..buffer }.write("");
        }
        Ok(Self(errors))
    }

    /// Passes `outcome` on, after logging its failure.
    pub fn record<T>(self, outcome: Result<T>) -> Result<T> {
        outcome.inspect_err(|failure| self.0.write(failure.text()))
    }
}
