//! Handles, and the arguments that many routines share.

use std::sync::Mutex;

use gantry_dense::{Format, Layout};
use gantry_library::{Address, Binding, Handle, Handles, Outcome, Result, Run, refuse};

pub static HANDLES: Handles<Mutex<Binding>> = Handles::new("cuSOLVER handle");

/// Queues work for each problem of a batch. It gives that problem's `info`.
pub fn submit(
    handle: Handle,
    (info, batch): (Address, usize),
    work: impl Fn(Run<'_>, usize) -> Outcome<usize> + Send + Sync + 'static,
) -> Result {
    HANDLES.with(handle, |it| *it)?.checked()?.stream.submit(move |run| {
        run.share(batch, &|index| {
            let found = work(run, index)? as i32;
            if info.is_null() {
                Ok(())
            } else {
                run.set("info", info.offset(4 * index as i64), found)
            }
        })
    })
}

pub fn size(name: &str, value: impl Into<i64>) -> Result<usize> {
    match value.into() {
        value @ 0..=0x7FFF_FFFF => Ok(value as usize),
        value => refuse!("`{name}` is {value}, which is no size"),
    }
}

/// The format that a `cudaDataType` of the 64-bit interface gives.
pub fn typed(number: i32) -> Result<Format> {
    match number {
        0 | 1 | 4 | 5 => Format::numbered("dataType", number),
        _ => refuse!("data type {number} is no real or complex number of 32 or 64 bits"),
    }
}

/// The same, where several must agree.
pub fn all_typed<const N: usize>(numbers: [i32; N]) -> Result<Format> {
    if numbers.iter().any(|&it| it != numbers[0]) {
        refuse!("the data types {numbers:?} must be the same");
    }
    typed(numbers[0])
}

/// For the type of real results, such as the eigenvalues of a matrix of `format`.
pub fn check_real(name: &str, number: i32, format: Format) -> Result {
    if number != format.real() as i32 {
        refuse!("`{name}` is {number}, and a matrix of {format} needs {}", format.real());
    }
    Ok(())
}

/// The size of a batch that may not be empty.
pub fn some<I: Copy + Into<i64>>(batch: I) -> Result<I> {
    if batch.into() < 1 {
        refuse!("`batchSize` is {}, and must be positive", batch.into());
    }
    Ok(batch)
}

pub fn matrix<I: Into<i64>>(
    name: &'static str,
    format: Format,
    [rows, columns]: [I; 2],
    address: Address,
    leading: I,
) -> Result<Layout> {
    let sizes = [size("a number of rows", rows)?, size("a number of columns", columns)?];
    let leading = leading.into();
    if leading < sizes[0].max(1) as i64 {
        refuse!("the leading dimension of `{name}` is {leading}, and it has {} rows", sizes[0]);
    }
    Ok(Layout::in_columns(name, address, format, sizes, leading))
}

pub fn vector(name: &'static str, format: Format, length: usize, address: Address) -> Layout {
    Layout::vector(name, address, format, length, 1)
}

/// One of a batch that lies end to end.
pub fn following(layout: Layout, index: usize) -> Layout {
    let size = if layout.steps[1] == 0 { layout.size[0] as i64 } else { layout.steps[1] };
    layout.offset(size.wrapping_mul((layout.size[1] * index) as i64))
}

/// A parameter that is 0 or 1.
pub fn flag(name: &str, value: i32) -> Result<bool> {
    match value {
        0 | 1 => Ok(value == 1),
        _ => refuse!("`{name}` is {value}, and must be 0 or 1"),
    }
}

/// Whether a `cublasOperation_t` transposes, and whether it conjugates.
pub fn operation(value: i32) -> Result<(bool, bool)> {
    match value {
        0..=2 => Ok((value > 0, value == 2)),
        _ => refuse!("`trans` is {value}, which is no operation"),
    }
}
