//! Tensors of any format and strides, and their numbers in the order of their dimensions.

use gantry_dense::{C64, Format, Scalar, Strided};
use gantry_library::{Address, Handle, In, Out, Outcome, Result, Run, refuse, unsupported};

use crate::descriptors::Descriptors;

pub static TENSORS: Descriptors<Shape> = Descriptors::new("tensor descriptor");

const MOST_DIMENSIONS: usize = 8;
/// By `cudnnDataType_t`.
const FORMATS: [(i32, Format); 4] =
    [(0, Format::F32), (1, Format::F64), (2, Format::F16), (9, Format::BF16)];

pub fn format_numbered(number: i32) -> Result<Format> {
    match FORMATS.iter().find(|it| it.0 == number) {
        Some(found) => Ok(found.1),
        None if (0..24).contains(&number) => unsupported!(
            "gantry's cuDNN computes in float, double, half and bfloat16, not in data type {number}"
        ),
        None => refuse!("{number} is no `cudnnDataType_t`"),
    }
}

/// Refuses a type to compute in that cuDNN has no kernels for.
pub fn check_computed_in(stored: Format, computed: Format) -> Result {
    use Format::{BF16, F16, F32, F64};
    if !matches!((stored, computed), (F16, F16) | (F16 | BF16 | F32, F32) | (F64, F64)) {
        unsupported!("tensors of {stored} are not computed in {computed}");
    }
    Ok(())
}

pub fn number_of(format: Format) -> i32 {
    FORMATS.iter().find(|it| it.1 == format).map_or(0, |it| it.0)
}

/// Reads an array that has a number for each dimension.
pub fn dimensions(name: &str, array: In<i32>, count: i32) -> Result<Vec<i64>> {
    if !(1..=MOST_DIMENSIONS as i32).contains(&count) {
        refuse!("`{name}` is said to have {count} dimensions, and may have 1 to {MOST_DIMENSIONS}");
    }
    Ok(array.array(name, count as usize)?.into_iter().map(i64::from).collect())
}

/// For the descriptors that take no fewer dimensions.
pub fn at_least(least: usize, sizes: Vec<i64>) -> Result<Vec<i64>> {
    if sizes.len() < least {
        refuse!("there are {} dimensions, and cuDNN needs at least {least}", sizes.len());
    }
    Ok(sizes)
}

/// Writes as much of such an array as was asked for.
pub fn report(name: &str, array: Out<i32>, wanted: i32, values: &[usize]) -> Result {
    let values = values.iter().take(wanted.max(0) as usize).map(|&it| it as i32);
    array.set_array(name, &values.collect::<Vec<_>>())
}

#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    pub format: Format,
    pub sizes: Vec<usize>,
    pub strides: Vec<usize>,
}

impl Shape {
    pub fn new(format: Format, sizes: &[i64], strides: &[i64]) -> Result<Self> {
        if !(1..=MOST_DIMENSIONS).contains(&sizes.len()) || sizes.len() != strides.len() {
            refuse!("a tensor has {} dimensions and {} strides", sizes.len(), strides.len());
        }
        if sizes.iter().chain(strides).any(|&it| it <= 0) {
            refuse!("a tensor's dimensions {sizes:?} and strides {strides:?} must be positive");
        }
        let count = sizes.iter().fold(1i64, |count, &size| count.saturating_mul(size));
        let span = |span: i64, (&size, &stride): (&i64, &i64)| {
            span.saturating_add((size - 1).saturating_mul(stride))
        };
        if count.max(sizes.iter().zip(strides).fold(1, span)) >= 1 << 40 {
            unsupported!("a tensor of dimensions {sizes:?} and strides {strides:?} is too large");
        }
        let [sizes, strides] = [sizes, strides].map(|it| it.iter().map(|&it| it as _).collect());
        Ok(Self { format, sizes, strides })
    }

    /// With no gaps, in a `cudnnTensorFormat_t`.
    pub fn packed(format: Format, order: i32, sizes: &[i64]) -> Result<Self> {
        let mut inward: Vec<usize> = (0..sizes.len()).collect();
        match order {
            0 => {}
            1 => inward[1..].rotate_left(usize::from(sizes.len() > 1)),
            2 => unsupported!("gantry's cuDNN lacks `CUDNN_TENSOR_NCHW_VECT_C`"),
            _ => refuse!("{order} is no `cudnnTensorFormat_t`"),
        }
        let (mut strides, mut stride) = (vec![0; sizes.len()], 1i64);
        for &dimension in inward.iter().rev() {
            strides[dimension] = stride;
            stride = stride.saturating_mul(sizes[dimension]);
        }
        Self::new(format, sizes, &strides)
    }

    pub fn count(&self) -> usize {
        self.sizes.iter().product()
    }

    pub fn at(&self, name: &'static str, address: Address) -> Result<Tensor> {
        if address.is_null() {
            refuse!("`{name}` is null");
        }
        Ok(Tensor { name, address, shape: self.clone() })
    }

    /// Reads the factors of a result and of what was there. They are doubles only for doubles.
    pub fn blend(&self, alpha: In<f32>, beta: In<f32>) -> Result<Blend> {
        let get = |pointer: In<f32>, name| match self.format {
            Format::F64 => pointer.cast().get(name),
            _ => pointer.get(name).map(f64::from),
        };
        Ok([get(alpha, "alpha")?, get(beta, "beta")?])
    }
}

/// What a result is multiplied by, and what the tensor held.
pub type Blend = [f64; 2];
pub const REPLACE: Blend = [1.0, 0.0];

/// A tensor in the device's memory.
#[derive(Clone, Debug)]
pub struct Tensor {
    pub name: &'static str,
    pub address: Address,
    pub shape: Shape,
}

impl Tensor {
    pub fn described(name: &'static str, descriptor: Handle, address: Address) -> Result<Self> {
        TENSORS.get(descriptor)?.at(name, address)
    }

    /// Refuses another that differs in more than its strides.
    pub fn must_match(&self, other: &Self) -> Result {
        let [ours, theirs] = [self, other].map(|it| (&it.shape.sizes, it.shape.format));
        if ours != theirs {
            refuse!("`{}` is {ours:?}, but `{}` is {theirs:?}", self.name, other.name);
        }
        Ok(())
    }

    fn strided(&self) -> Strided<'_> {
        let Shape { format, ref sizes, ref strides } = self.shape;
        Strided { name: self.name, address: self.address, format, sizes, strides }
    }

    pub fn load<T: Scalar>(&self, run: Run<'_>) -> Outcome<Vec<T>> {
        self.strided().load(run)
    }

    /// What it held is not read if its factor is 0.
    pub fn store<T: Scalar>(&self, run: Run<'_>, mut values: Vec<T>, blend: Blend) -> Outcome {
        let [alpha, beta] = blend.map(|it| T::narrow(C64::from(it)));
        if !beta.is_zero() {
            let held = self.load::<T>(run)?;
            values.iter_mut().zip(held).for_each(|(it, held)| *it = alpha * *it + beta * held);
        } else if !alpha.is_one() {
            values.iter_mut().for_each(|it| *it *= alpha);
        }
        self.strided().store(run, values)
    }
}
