//! Stands in for a kernel's memory, so that the CPU device's `printf` can be compiled here.

use std::cell::RefCell;

pub type Crash = std::convert::Infallible;

const FORMAT_ADDRESS: u64 = 1;

thread_local!(static FORMAT: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });

#[path = "../../crates/cpu/src/services/printf.rs"]
mod printf;

/// Formats arbitrary arguments, and tells whether the format took any.
pub fn print(format: &[u8]) -> bool {
    FORMAT.set(format.iter().copied().take_while(|&byte| byte != 0).collect());
    let Ok(printed) = printf::format(FORMAT_ADDRESS, 8 * (1 + format.len() as u64));
    assert!(format.contains(&b'%') || printed.text == FORMAT.take(), "plain text was changed");
    printed.arguments > 0
}

/// Small numbers of either sign: as doubles, the negative ones are NaNs.
pub fn read<const BYTES: usize>(address: u64) -> Result<[u8; BYTES], Crash> {
    let number = (address * 37 % 301).wrapping_sub(100).to_le_bytes();
    Ok(std::array::from_fn(|index| number[index]))
}

fn read_string(address: u64, limit: usize) -> Result<Vec<u8>, Crash> {
    let mut text =
        if address == FORMAT_ADDRESS { FORMAT.with_borrow(Vec::clone) } else { b"%n".into() };
    text.truncate(limit);
    Ok(text)
}
