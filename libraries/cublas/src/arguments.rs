//! Arguments as C gives them, and what is checked of each.

use gantry_dense::{C64, Format, Layout, Scalar};
use gantry_library::{Access, Address, In, Out, Outcome, Result, Run, refuse};

/// `sizes!(m, n)` gives those parameters as sizes, or returns a failure.
macro_rules! sizes {
    ($($size:ident),+) => { [$($crate::arguments::size(stringify!($size), $size.into())?),+] };
}

/// `given!(A, format, lda)` is the matrix or vector in those parameters.
macro_rules! given {
    ($name:ident, $format:expr, $step:expr) => {
        $crate::arguments::Given {
            names: [stringify!($name), stringify!($step)],
            address: $name,
            format: $format,
            step: $step.into(),
        }
    };
}

/// `number!(alpha, format)` is the number that this parameter points to.
macro_rules! number {
    ($name:ident, $format:expr) => {
        $crate::arguments::Pointer { name: stringify!($name), place: $name, format: $format }
    };
}

/// `format_in!(Atype)` is the format that this parameter numbers, or returns a failure.
macro_rules! format_in {
    ($name:ident) => {
        gantry_dense::Format::numbered(stringify!($name), $name)?
    };
}
pub(crate) use {format_in, given, number, sizes};

pub fn size(name: &str, value: i64) -> Result<usize> {
    usize::try_from(value).or_else(|_| refuse!("`{name}` is {value}, and cannot be negative"))
}

/// A matrix and its leading dimension, or a vector and its increment.
#[derive(Clone, Copy)]
pub struct Given {
    pub names: [&'static str; 2],
    pub address: Address,
    pub format: Format,
    pub step: i64,
}

impl Given {
    pub fn matrix(self, size: [usize; 2]) -> Result<Layout> {
        let ([name, leading], least) = (self.names, size[0].max(1));
        if self.step < least as i64 {
            refuse!("`{leading}` is {}, but a column of `{name}` needs {least}", self.step);
        }
        Ok(Layout::in_columns(name, self.address, self.format, size, self.step))
    }

    /// The matrix that has this size once `operation` is applied to it, less any conjugation.
    pub fn after(self, operation: Operation, [rows, columns]: [usize; 2]) -> Result<Layout> {
        match operation {
            Operation::Plain => self.matrix([rows, columns]),
            _ => self.matrix([columns, rows]).map(Layout::transposed),
        }
    }

    pub fn vector(self, length: usize) -> Layout {
        Layout::vector(self.names[0], self.address, self.format, length, self.step)
    }

    /// As level 2 wants it.
    pub fn spread_vector(self, length: usize) -> Result<Layout> {
        if self.step == 0 {
            refuse!("`{}` is 0", self.names[1]);
        }
        Ok(self.vector(length))
    }
}

/// `cublasOperation_t`
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Plain,
    Transpose,
    Adjoint,
}

impl Operation {
    pub fn numbered(name: &str, number: i32) -> Result<Self> {
        choose(name, number, &[Self::Plain, Self::Transpose, Self::Adjoint])
    }

    pub fn conjugates(self) -> bool {
        self == Self::Adjoint
    }
}

/// The value of an enumeration that counts from 0.
pub fn choose<T: Copy>(name: &str, number: i32, values: &[T]) -> Result<T> {
    match values.get(number as usize) {
        Some(&value) => Ok(value),
        None => refuse!("`{name}` is {number}, and not from 0 to {}", values.len() - 1),
    }
}

pub fn is_lower(uplo: i32) -> Result<bool> {
    choose("uplo", uplo, &[true, false])
}

pub fn is_left(side: i32) -> Result<bool> {
    choose("side", side, &[true, false])
}

/// A pointer to numbers that are the host's or the device's, as the pointer mode says.
#[derive(Clone, Copy)]
pub struct Pointer {
    pub name: &'static str,
    pub place: Out<u8>,
    pub format: Format,
}

impl Pointer {
    /// The host's number is read at once, and the device's when the call runs.
    pub fn number(self, is_on_device: bool) -> Result<Number> {
        if !is_on_device {
            let bytes = In::array(self.place.as_input(), self.name, self.format.bytes())?;
            return Ok(Number::Known(self.format.decode(&bytes)));
        }
        self.on_device().map(Number::Later)
    }

    pub fn on_device(self) -> Result<Layout> {
        if self.place.is_null() {
            refuse!("`{}` is null", self.name);
        }
        Ok(Layout::vector(self.name, self.place.address(), self.format, 1, 1))
    }

    /// The one so many numbers on.
    pub fn offset(self, numbers: usize) -> Self {
        Self { place: self.place.offset(numbers * self.format.bytes()), ..self }
    }
}

#[derive(Clone, Copy)]
pub enum Number {
    Known(C64),
    Later(Layout),
}

impl Number {
    pub const ZERO: Self = Self::Known(C64::ZERO);

    pub fn get<T: Scalar>(self, run: Run<'_>) -> Outcome<T> {
        match self {
            Self::Known(value) => Ok(T::narrow(value)),
            Self::Later(place) => Ok(place.open(run, Access::Read)?.view().get(0, 0)),
        }
    }
}

/// What is done to a result that is first multiplied by `beta`.
pub fn access_for<T: Scalar>(beta: T) -> Access {
    if beta.is_zero() { Access::Write } else { Access::Update }
}

/// How many problems a call holds, and where each one's operands are.
#[derive(Clone, Copy)]
pub struct Batch {
    pub count: usize,
    pub spacings: [Spacing; 3],
}

#[derive(Clone, Copy)]
pub enum Spacing {
    /// So many elements apart.
    Strided(i64),
    /// The address is that of an array of addresses.
    Listed,
}

impl Spacing {
    pub fn member(self, run: Run<'_>, first: Layout, index: usize) -> Outcome<Layout> {
        match self {
            Self::Strided(stride) => Ok(first.offset(stride.wrapping_mul(index as i64))),
            Self::Listed => {
                let address = run.get(first.name, first.address.offset(8 * index as i64))?;
                Ok(Layout { address, ..first })
            }
        }
    }
}

impl Batch {
    pub const ONE: Self = Self { count: 1, spacings: [Spacing::Strided(0); 3] };

    pub fn strided(count: i64, strides: [i64; 3]) -> Result<Self> {
        Ok(Self { count: size("batchCount", count)?, spacings: strides.map(Spacing::Strided) })
    }

    pub fn listed(count: i64) -> Result<Self> {
        Ok(Self { count: size("batchCount", count)?, spacings: [Spacing::Listed; 3] })
    }

    /// Refuses results that overlap. A GPU computes them all at once, and keeps some of each.
    pub fn check_results(self, first: Layout) -> Result {
        match self.spacings[2] {
            Spacing::Strided(stride) if first.overlaps_in_batch(stride, self.count) => {
                refuse!("the results in `{}` overlap, with a stride of {stride}", first.name)
            }
            _ => Ok(()),
        }
    }

    /// Calls `problem` with each index. One takes about as many operations as `size` multiplies to.
    pub fn each(
        self,
        run: Run<'_>,
        size: [usize; 3],
        problem: &(dyn Fn(usize) -> Outcome + Sync),
    ) -> Outcome {
        const PIECE: usize = 1 << 18;
        const OVERHEAD: usize = 1 << 12;
        let cost = size.into_iter().fold(1, usize::saturating_mul).max(OVERHEAD);
        let each = PIECE.div_ceil(cost);
        run.share(self.count.div_ceil(each), &|piece| {
            (piece * each..self.count.min((piece + 1) * each)).try_for_each(problem)
        })
    }
}
