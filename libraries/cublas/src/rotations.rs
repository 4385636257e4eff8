//! Givens rotations, plain and modified: making them, and applying them to two vectors.

use gantry_dense::{C64, Layout, Scalar, in_scalar_for};
use gantry_library::{Access, Outcome, Result, Run};

use crate::arguments::{Given, Number, Pointer};
use crate::handle::Blas;
use crate::level1::length;

/// The flags of a modified rotation, which say which of its entries are stored.
const IDENTITY: f64 = -2.0;
const FULL: f64 = -1.0;
const UNIT_DIAGONAL: f64 = 0.0;
const UNIT_OFF_DIAGONAL: f64 = 1.0;

/// Multiplies each pair of elements by a matrix, which is given in columns.
fn apply<T: Scalar>(run: Run<'_>, [x, y]: [Layout; 2], matrix: [C64; 4]) -> Outcome {
    let (x, y) = (x.open::<T>(run, Access::Update)?, y.open::<T>(run, Access::Update)?);
    let (x, y, [xx, yx, xy, yy]) = (x.view(), y.view(), matrix.map(T::narrow));
    for row in 0..x.rows() {
        let (first, second) = (x.get(row, 0), y.get(row, 0));
        x.set(row, 0, xx * first + xy * second);
        y.set(row, 0, yx * first + yy * second);
    }
    Ok(())
}

pub fn rotate(blas: Blas, n: i64, vectors: [Given; 2], c: Pointer, s: Pointer) -> Result {
    if n <= 0 {
        return Ok(());
    }
    let (vectors, c, s) =
        (vectors.map(|it| it.vector(length(n))), blas.number(c)?, blas.number(s)?);
    blas.stream.submit(move |run| {
        let (c, s) = (c.get::<f64>(run)?.widen(), s.get::<C64>(run)?);
        in_scalar_for!(vectors[0].format, apply(run, vectors, [c, -s.conj(), s, c]))
    })
}

pub fn rotate_modified(blas: Blas, n: i64, vectors: [Given; 2], param: Pointer) -> Result {
    if n <= 0 {
        return Ok(());
    }
    let vectors = vectors.map(|it| it.vector(length(n)));
    let param: Vec<_> = (0..5).map(|it| blas.number(param.offset(it))).collect::<Result<_>>()?;
    blas.stream.submit(move |run| {
        let get = |index: usize| param[index].get::<f64>(run);
        let matrix = match get(0)? {
            FULL => [get(1)?, get(2)?, get(3)?, get(4)?],
            UNIT_DIAGONAL => [1.0, get(2)?, get(3)?, 1.0],
            UNIT_OFF_DIAGONAL => [get(1)?, -1.0, 1.0, get(4)?],
            _ => return Ok(()),
        };
        in_scalar_for!(vectors[0].format, apply(run, vectors, matrix.map(C64::from)))
    })
}

/// Computes numbers from a few others, at once if they are the host's.
fn derive(
    blas: Blas,
    inputs: &[Pointer],
    outputs: &[Pointer],
    function: fn(&[C64]) -> Vec<Option<C64>>,
) -> Result {
    let inputs: Vec<_> = inputs.iter().map(|&it| blas.number(it)).collect::<Result<_>>()?;
    let places: Vec<_> = outputs.iter().map(|it| it.on_device()).collect::<Result<_>>()?;
    let known = |it: &Number| if let Number::Known(value) = *it { Some(value) } else { None };
    if let Some(inputs) = inputs.iter().map(known).collect::<Option<Vec<_>>>() {
        return outputs.iter().zip(function(&inputs)).try_for_each(|(to, value)| {
            value.map_or(Ok(()), |value| to.place.set_array(to.name, &to.format.encode(value)))
        });
    }
    blas.stream.submit(move |run| {
        let inputs: Vec<_> = inputs.iter().map(|it| it.get(run)).collect::<Outcome<_>>()?;
        for (place, value) in places.iter().zip(function(&inputs)) {
            if let Some(value) = value {
                place.open(run, Access::Write)?.view().set(0, 0, value);
            }
        }
        Ok(())
    })
}

/// `rotg`, of `a`, `b`, `c` and `s`.
pub fn make(blas: Blas, numbers: [Pointer; 4]) -> Result {
    let function = if numbers[0].format.is_complex() { make_complex } else { make_real };
    derive(blas, &numbers[..2], &numbers, function)
}

fn make_real(inputs: &[C64]) -> Vec<Option<C64>> {
    let (a, b) = (inputs[0].re, inputs[1].re);
    let a_leads = a.abs() > b.abs();
    let r = a.hypot(b).copysign(if a_leads { a } else { b });
    let outputs = match (a, b) {
        (_, 0.0) => [a, 0.0, 1.0, 0.0],
        (0.0, _) => [b, 1.0, 0.0, 1.0],
        _ => [r, if a_leads { b / r } else { r / a }, a / r, b / r],
    };
    outputs.map(|it| Some(it.into())).into()
}

fn make_complex(inputs: &[C64]) -> Vec<Option<C64>> {
    let (a, b) = (inputs[0], inputs[1]);
    let (size, r) = (a.norm(), a.norm().hypot(b.norm()));
    let [a, c, s] = match size {
        _ if b == C64::ZERO => [a, C64::ONE, C64::ZERO],
        0.0 => [b, C64::ZERO, C64::ONE],
        _ => [a / size * r, (size / r).into(), a / size * (b.conj() / r)],
    };
    vec![Some(a), None, Some(c), Some(s)]
}

/// `rotmg`, of `d1`, `d2`, `x1`, `y1` and `param`.
pub fn make_modified(blas: Blas, [d1, d2, x1, y1, param]: [Pointer; 5]) -> Result {
    let outputs: Vec<_> =
        [d1, d2, x1].into_iter().chain((0..5).map(|it| param.offset(it))).collect();
    derive(blas, &[d1, d2, x1, y1], &outputs, |inputs| {
        let ([d1, d2], x1, flag, matrix) = modified(std::array::from_fn(|it| inputs[it].re));
        let stored = match flag {
            FULL => [true; 4],
            UNIT_DIAGONAL => [false, true, true, false],
            UNIT_OFF_DIAGONAL => [true, false, false, true],
            _ => [false; 4],
        };
        let entries = stored.into_iter().zip(matrix).map(|(is_stored, it)| is_stored.then_some(it));
        [d1, d2, x1, flag]
            .map(Some)
            .into_iter()
            .chain(entries)
            .map(|it| it.map(C64::from))
            .collect()
    })
}

/// The new weights and `x1`, the flag, and the matrix in columns.
fn modified([d1, d2, x1, y1]: [f64; 4]) -> ([f64; 2], f64, f64, [f64; 4]) {
    const RESCALE: f64 = 4096.0;
    const IMPOSSIBLE: ([f64; 2], f64, f64, [f64; 4]) = ([0.0; 2], 0.0, FULL, [0.0; 4]);
    let (p1, p2) = (d1 * x1, d2 * y1);
    let (mut weights, mut x1, mut flag, mut matrix) = if d1 < 0.0 {
        return IMPOSSIBLE;
    } else if p2 == 0.0 {
        return ([d1, d2], x1, IDENTITY, [1.0, 0.0, 0.0, 1.0]);
    } else if (p1 * x1).abs() > (p2 * y1).abs() {
        let (below, above) = (-y1 / x1, p2 / p1);
        let u = 1.0 - below * above;
        if u <= 0.0 {
            return IMPOSSIBLE;
        }
        ([d1 / u, d2 / u], x1 * u, UNIT_DIAGONAL, [1.0, below, above, 1.0])
    } else if p2 * y1 < 0.0 {
        return IMPOSSIBLE;
    } else {
        let (first, last) = (p1 / p2, x1 / y1);
        let u = 1.0 + first * last;
        ([d2 / u, d1 / u], y1 * u, UNIT_OFF_DIAGONAL, [first, -1.0, 1.0, last])
    };
    for (row, weight) in weights.iter_mut().enumerate() {
        while weight.is_normal() && weight.abs().max(weight.abs().recip()) >= RESCALE * RESCALE {
            let factor = if weight.abs() > 1.0 { RESCALE } else { RESCALE.recip() };
            *weight /= factor * factor;
            matrix[row] *= factor;
            matrix[row + 2] *= factor;
            x1 *= if row == 0 { factor } else { 1.0 };
            flag = FULL;
        }
    }
    (weights, x1, flag, matrix)
}
