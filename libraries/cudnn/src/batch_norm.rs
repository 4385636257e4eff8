//! Batch normalisation.

use gantry_library::{Address, Handle, In, Outcome, Result, Run, refuse, unsupported};

use crate::descriptors::bound;
use crate::tensor::{REPLACE, Shape, TENSORS, Tensor};

/// A tensor's descriptor and address.
pub type Described = (Handle, Address);

/// Refuses a `cudnnBatchNormOps_t` that adds to the normalisation.
pub fn plain(operations: i32) -> Result {
    match operations {
        0 => Ok(()),
        1 | 2 => unsupported!("gantry's cuDNN does not fuse an activation with batch norm"),
        _ => refuse!("{operations} is no `cudnnBatchNormOps_t`"),
    }
}

/// The shape of the parameters that suit `x` in a `cudnnBatchNormMode_t`.
pub fn parameters_for(x: &Shape, mode: i32) -> Result<Shape> {
    if !matches!(x.sizes.len(), 4 | 5) {
        refuse!("batch norm takes 4 or 5 dimensions, and `x` is {:?}", x.sizes);
    }
    let mut sizes: Vec<i64> = x.sizes.iter().map(|&it| it as i64).collect();
    sizes[0] = 1;
    match mode {
        0 => {}
        1 | 2 => sizes[2..].fill(1),
        _ => refuse!("{mode} is no `cudnnBatchNormMode_t`"),
    }
    Shape::packed(x.format.computed_in(), 0, &sizes)
}

/// What all three passes are told.
pub struct Norm {
    handle: Handle,
    x: Tensor,
    scale: Tensor,
    epsilon: f64,
}

/// A number for each feature.
type Features = Vec<f64>;

impl Norm {
    pub fn new(
        handle: Handle,
        mode: i32,
        x: Described,
        scale: Described,
        epsilon: f64,
    ) -> Result<Self> {
        let (x, shape) = (Tensor::described("x", x.0, x.1)?, TENSORS.get(scale.0)?);
        let wanted = parameters_for(&x.shape, mode)?;
        let [found, wanted] = [&shape, &wanted].map(|it| (&it.sizes, it.format));
        if found != wanted {
            refuse!("the parameters of batch norm are {found:?}, and must be {wanted:?}");
        }
        if epsilon.is_nan() || epsilon < 0.0 {
            refuse!("`epsilon` is {epsilon}, and must not be negative");
        }
        Ok(Self { handle, x, scale: shape.at("bnScale", scale.1)?, epsilon })
    }

    fn like_x(&self, name: &'static str, (descriptor, address): Described) -> Result<Tensor> {
        let tensor = Tensor::described(name, descriptor, address)?;
        self.x.must_match(&tensor).map(|()| tensor)
    }

    fn parameter(&self, name: &'static str, address: Address) -> Result<Tensor> {
        self.scale.shape.at(name, address)
    }

    /// Two parameters that are given or left out together.
    fn pair(&self, names: [&'static str; 2], at: [Address; 2]) -> Result<Option<[Tensor; 2]>> {
        if at.iter().all(|it| it.is_null()) {
            return Ok(None);
        }
        Ok(Some([self.parameter(names[0], at[0])?, self.parameter(names[1], at[1])?]))
    }

    /// How many adjacent numbers belong to one feature.
    fn plane(&self) -> usize {
        self.x.shape.count() / self.x.shape.sizes[0] / self.scale.shape.count()
    }

    /// How many numbers each feature has.
    fn samples(&self) -> f64 {
        (self.x.shape.count() / self.scale.shape.count()) as f64
    }

    /// The feature of each plane.
    fn features(&self) -> impl Iterator<Item = usize> + use<> {
        (0..self.scale.shape.count()).cycle()
    }

    /// Sums what `term` gives for each feature and each place of `x`.
    fn sums(&self, term: impl Fn(usize, usize) -> f64) -> Features {
        let (mut sums, plane) = (vec![0.0; self.scale.shape.count()], self.plane());
        for (first, feature) in (0..self.x.shape.count()).step_by(plane).zip(self.features()) {
            sums[feature] += (first..first + plane).map(|at| term(feature, at)).sum::<f64>();
        }
        sums
    }

    /// The mean and the biased variance.
    fn moments(&self, x: &[f64]) -> [Features; 2] {
        let average = |sums: Features| sums.iter().map(|it| it / self.samples()).collect();
        let mean: Features = average(self.sums(|_, at| x[at]));
        let variance = average(self.sums(|feature, at| (x[at] - mean[feature]).powi(2)));
        [mean, variance]
    }

    fn inverse_deviation(&self, variance: &[f64]) -> Features {
        variance.iter().map(|it| 1.0 / (it + self.epsilon).sqrt()).collect()
    }

    /// Makes `x` into `y`.
    fn apply(&self, run: Run<'_>, x: &mut [f64], bias: &Tensor, by: [&[f64]; 2]) -> Outcome {
        let (scale, bias) = (self.scale.load::<f64>(run)?, bias.load::<f64>(run)?);
        for (plane, feature) in x.chunks_mut(self.plane()).zip(self.features()) {
            let (mean, factor) = (by[0][feature], by[1][feature] * scale[feature]);
            plane.iter_mut().for_each(|it| *it = (*it - mean) * factor + bias[feature]);
        }
        Ok(())
    }

    pub fn infer(self, factors: [In<f32>; 2], y: Described, given: [Address; 3]) -> Result {
        let (y, bias) = (self.like_x("y", y)?, self.parameter("bnBias", given[0])?);
        let mean = self.parameter("estimatedMean", given[1])?;
        let variance = self.parameter("estimatedVariance", given[2])?;
        let blend = y.shape.blend(factors[0], factors[1])?;
        bound(self.handle)?.stream.submit(move |run| {
            let (mut x, inverse) =
                (self.x.load(run)?, self.inverse_deviation(&variance.load(run)?));
            self.apply(run, &mut x, &bias, [&mean.load(run)?, &inverse])?;
            y.store(run, x, blend)
        })
    }

    pub fn train(
        self,
        factors: [In<f32>; 2],
        (y, bias): (Described, Address),
        (momentum, running): (f64, [Address; 2]),
        saved: [Address; 2],
    ) -> Result {
        let (y, bias) = (self.like_x("y", y)?, self.parameter("bnBias", bias)?);
        let running = self.pair(["resultRunningMean", "resultRunningVariance"], running)?;
        let saved = self.pair(["resultSaveMean", "resultSaveInvVariance"], saved)?;
        let blend = y.shape.blend(factors[0], factors[1])?;
        bound(self.handle)?.stream.submit(move |run| {
            let mut x = self.x.load(run)?;
            let [mean, variance] = self.moments(&x);
            let inverse = self.inverse_deviation(&variance);
            self.apply(run, &mut x, &bias, [&mean, &inverse])?;
            y.store(run, x, blend)?;
            if let Some([means, variances]) = &running {
                // One sample gives NaN, as in cuDNN.
                let unbias = self.samples() / (self.samples() - 1.0);
                means.store(run, mean.clone(), [momentum, 1.0 - momentum])?;
                variances.store(run, variance, [momentum * unbias, 1.0 - momentum])?;
            }
            if let Some([means, inverses]) = &saved {
                means.store(run, mean, REPLACE)?;
                inverses.store(run, inverse, REPLACE)?;
            }
            Ok(())
        })
    }

    /// The factors are those of the data, and then those of the parameters.
    pub fn differentiate(
        self,
        factors: [In<f32>; 4],
        [dy, dx]: [Described; 2],
        [dscale, dbias]: [Address; 2],
        saved: [Address; 2],
    ) -> Result {
        let (dy, dx) = (self.like_x("dy", dy)?, self.like_x("dx", dx)?);
        let (dscale, dbias) =
            (self.parameter("dBnScale", dscale)?, self.parameter("dBnBias", dbias)?);
        let saved = self.pair(["savedMean", "savedInvVariance"], saved)?;
        let of_data = dx.shape.blend(factors[0], factors[1])?;
        let of_parameters = dx.shape.blend(factors[2], factors[3])?;
        bound(self.handle)?.stream.submit(move |run| {
            let (x, mut slope) = (self.x.load::<f64>(run)?, dy.load::<f64>(run)?);
            let [mean, inverse] = match &saved {
                Some([mean, inverse]) => [mean.load(run)?, inverse.load(run)?],
                None => {
                    let [mean, variance] = self.moments(&x);
                    [mean, self.inverse_deviation(&variance)]
                }
            };
            let normal = |feature: usize, at: usize| (x[at] - mean[feature]) * inverse[feature];
            let by_bias = self.sums(|_, at| slope[at]);
            let by_scale = self.sums(|feature, at| slope[at] * normal(feature, at));
            let (scale, size, samples) =
                (self.scale.load::<f64>(run)?, self.plane(), self.samples());
            for (number, (plane, feature)) in
                slope.chunks_mut(size).zip(self.features()).enumerate()
            {
                for (at, it) in (number * size..).zip(plane) {
                    let shared = by_bias[feature] + normal(feature, at) * by_scale[feature];
                    *it = (*it - shared / samples) * scale[feature] * inverse[feature];
                }
            }
            dx.store(run, slope, of_data)?;
            dscale.store(run, by_scale, of_parameters)?;
            dbias.store(run, by_bias, of_parameters)
        })
    }
}
