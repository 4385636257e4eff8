//! Convolutions through the descriptors that came before graphs.

use gantry_dense::{Format, Scalar};
use gantry_library::{Address, Handle, In, Out, Outcome, Result, Run, refuse};

use crate::algorithms;
use crate::convolution::{Computes, Convolution, Window, has_tf32};
use crate::descriptors::{Descriptors, HANDLES, bound};
use crate::tensor::{Blend, Shape, TENSORS, Tensor, check_computed_in, format_numbered};

/// Each with its `cudnnTensorFormat_t`.
pub static FILTERS: Descriptors<(Shape, i32)> = Descriptors::new("filter descriptor");
pub static CONVOLUTIONS: Descriptors<Settings> = Descriptors::new("convolution descriptor");

/// The `cudnnMathType_t` that keeps off the tensor cores.
pub const FMA_MATH: i32 = 3;

#[derive(Clone, Default)]
pub struct Settings {
    window: Window,
    groups: Option<usize>,
    math: i32,
    computed_in: Option<Format>,
}

/// `cudnnConvolutionFwdAlgoPerf_t` and its like.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Performance {
    algorithm: i32,
    status: i32,
    time: f32,
    memory: usize,
    determinism: i32,
    math: i32,
    reserved: [i32; 3],
}

pub fn set_filter(descriptor: Handle, format: i32, order: i32, sizes: &[i64]) -> Result {
    FILTERS.set(descriptor, (Shape::packed(format_numbered(format)?, order, sizes)?, order))
}

pub fn set_window(descriptor: Handle, arrays: [Vec<i64>; 3], mode: i32, format: i32) -> Result {
    let [padding, strides, dilations] = arrays;
    let window = Window::new([padding.clone(), padding, strides, dilations], mode)?;
    let computed_in = Some(format_numbered(format)?);
    if computed_in == Some(Format::BF16) {
        refuse!("a convolution of bfloat16 is computed in float");
    }
    CONVOLUTIONS.change(descriptor, |it| {
        *it = Some(Settings { window, computed_in, ..it.take().unwrap_or_default() });
    })
}

pub fn set_groups(descriptor: Handle, groups: i32) -> Result {
    if groups < 1 {
        refuse!("`groupCount` is {groups}, and must be positive");
    }
    CONVOLUTIONS.change(descriptor, |it| it.get_or_insert_default().groups = Some(groups as _))
}

pub fn set_math(descriptor: Handle, math: i32) -> Result {
    if !(0..=FMA_MATH).contains(&math) {
        refuse!("{math} is no `cudnnMathType_t`");
    }
    CONVOLUTIONS.change(descriptor, |it| it.get_or_insert_default().math = math)
}

pub fn output(convolution: Handle, x: Handle, w: Handle) -> Result<Vec<usize>> {
    CONVOLUTIONS.get(convolution)?.window.output(&TENSORS.get(x)?.sizes, &FILTERS.get(w)?.0.sizes)
}

/// What a call's descriptors say together.
pub struct Problem {
    handle: Handle,
    convolution: Convolution,
    shapes: [Shape; 3],
    math: i32,
}

impl Problem {
    pub fn new(handle: Handle, computes: Computes, descriptors: [Handle; 4]) -> Result<Self> {
        let [x, w, y, convolution] = descriptors;
        HANDLES.get(handle)?;
        let Settings { window, groups, math, computed_in } = CONVOLUTIONS.get(convolution)?;
        let shapes = [TENSORS.get(x)?, FILTERS.get(w)?.0, TENSORS.get(y)?];
        if shapes.iter().any(|it| it.format != shapes[0].format) {
            refuse!("the input, the filter and the output differ in their data types");
        }
        computed_in.iter().try_for_each(|&it| check_computed_in(shapes[0].format, it))?;
        let convolution = Convolution::new(computes, window, shapes.each_ref())?;
        let groups = groups.unwrap_or(1);
        if convolution.groups != groups {
            refuse!("the channels make {} groups, and the count is {groups}", convolution.groups);
        }
        algorithms::check_layouts(computes, &shapes)?;
        Ok(Self { handle, convolution, shapes, math })
    }

    /// Every algorithm that cuDNN implements is the same one here.
    pub fn by(self, algorithm: i32) -> Result<Self> {
        algorithms::check(
            self.convolution.computes,
            algorithm,
            &self.convolution.window,
            &self.shapes,
        )?;
        Ok(self)
    }

    /// Offers algorithm 1, which is deterministic in each direction.
    pub fn recommend(self, wanted: i32, count: Out<i32>, results: Out<Performance>) -> Result {
        if wanted < 1 {
            refuse!("`requestedAlgoCount` is {wanted}, and must be positive");
        }
        let found = Performance { algorithm: 1, determinism: 1, math: self.math, ..<_>::default() };
        results.set("perfResults", found)?;
        count.set("returnedAlgoCount", 1)
    }

    pub fn submit(self, [alpha, beta]: [In<f32>; 2], addresses: [Address; 3]) -> Result {
        let (binding, format) = (bound(self.handle)?, self.shapes[0].format);
        let names = match self.convolution.computes {
            Computes::Input => ["dx", "w", "dy"],
            Computes::Filter => ["x", "dw", "dy"],
            Computes::Output => ["x", "w", "y"],
        };
        let tensors = (0..3).map(|it| self.shapes[it].at(names[it], addresses[it]));
        let mut given = tensors.collect::<Result<Vec<_>>>()?;
        let result = given.remove(self.convolution.computes as usize);
        let blend = result.shape.blend(alpha, beta)?;
        let rounds = self.math != FMA_MATH && has_tf32(binding.device, format);
        let compute = if format == Format::F64 { compute::<f64> } else { compute::<f32> };
        binding.stream.submit(move |run| {
            compute(run, &self.convolution, [&given[0], &given[1], &result], blend, rounds)
        })
    }
}

fn compute<T: Scalar>(
    run: Run<'_>,
    convolution: &Convolution,
    [first, second, result]: [&Tensor; 3],
    blend: Blend,
    rounds: bool,
) -> Outcome {
    let values = convolution.compute::<T>(run, [first.load(run)?, second.load(run)?], rounds)?;
    result.store(run, values, blend)
}
