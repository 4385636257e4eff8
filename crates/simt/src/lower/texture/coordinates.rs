//! From coordinates to texels, by the formulas of CUDA's programming guide.

use super::{Object, field, variable, when};
use crate::ir::{Builder, FloatOp, Op, Rounding, Value};
use crate::numeric::approximate;
use crate::runtime::service::texture::Addressing;

/// Positions and levels of detail have eight fractional bits.
pub const FRACTION_BITS: u32 = 8;
pub const STEPS: u32 = 1 << FRACTION_BITS;

pub fn to_float(b: &Builder<'_>, x: Value) -> Value {
    b.unary(Op::IntToFloat { signed: true }, x)
}

fn floor(b: &Builder<'_>, x: Value) -> Value {
    b.unary(Op::Float(FloatOp::ToIntegral(Rounding::Down)), x)
}

fn greater(b: &Builder<'_>, x: Value, y: Value) -> Value {
    b.select(b.fgt(x, y), x, y)
}

/// Truncates a number, which far beyond any texture stops growing. A NaN becomes the least.
fn to_integer(b: &Builder<'_>, x: Value) -> Value {
    let limit = f64::from(1 << 30);
    let x = greater(b, x, b.like(x, -limit));
    b.unary(Op::FloatToInt { signed: true }, b.select(b.flt(x, limit), x, b.like(x, limit)))
}

/// One dimension of one level.
#[derive(Clone, Copy)]
pub struct Line<'a, 'f> {
    pub object: Object<'a, 'f>,
    pub axis: usize,
    pub size: Value,
}

impl Line<'_, '_> {
    fn is(self, addressing: Addressing) -> Value {
        self.object.b.eq(self.object.addressing(self.axis), addressing as u32)
    }

    /// What turns a coordinate into texels.
    pub fn scale(self, is_normalized: Value) -> Value {
        let b = self.object.b;
        b.select(is_normalized, to_float(b, self.size), b.like(self.size, 1.0))
    }

    /// A coordinate in steps of a texel. Between texels it counts from their centres, and is
    /// rounded to the nearest step.
    pub fn position(self, coordinate: Value, scale: Value, is_between: Value) -> Value {
        let (b, x) = (self.object.b, variable(self.object.b, coordinate));
        let mirrors = self.is(Addressing::Mirror);
        when(b, b.or(mirrors, self.is(Addressing::Wrap)), || {
            let periods = b.fmul(x, b.select(mirrors, 0.5, b.like(x, 1.0)));
            let phase = b.fsub(periods, floor(b, periods));
            let folded = b.select(b.fgt(phase, 0.5), b.fsub(b.like(x, 1.0), phase), phase);
            // Just below a whole period, the subtraction rounds up to 1.
            let below_one = b.umin(phase, f64::from(1f32.next_down()));
            b.assign(x, b.select(mirrors, b.fadd(folded, folded), below_one));
        });
        let shift = b.select(is_between, 0.5 - f64::from(STEPS / 2), b.word(0));
        to_integer(b, floor(b, b.fma(b.fmul(x, scale), f64::from(STEPS), shift)))
    }

    /// The texel that an index reads, and whether it reads the border instead. An index that
    /// repeats is at most one texel outside.
    pub fn resolve(self, index: Value) -> (Value, Value) {
        let (b, wraps, has_border) =
            (self.object.b, self.is(Addressing::Wrap), self.is(Addressing::Border));
        let (last, is_inside) = (b.sub(self.size, 1), b.ult(index, self.size));
        let (before, beyond) =
            (b.select(wraps, last, b.word(0)), b.select(b.or(wraps, has_border), 0, last));
        let texel = b.select(is_inside, index, b.select(b.slt(index, 0), before, beyond));
        (texel, b.and(has_border, b.not(is_inside)))
    }
}

/// The face of a cube that a direction points at.
pub struct Face<'a, 'f> {
    b: &'a Builder<'f>,
    is_x: Value,
    is_y: Value,
    /// The direction's greatest component.
    major: Value,
}

impl<'a, 'f> Face<'a, 'f> {
    pub fn new(b: &'a Builder<'f>, direction: &[Value]) -> Self {
        let [x, y, z] = [0, 1, 2].map(|axis| b.fabs(direction[axis]));
        let is_x = b.and(b.fgt(x, y), b.fgt(x, z));
        let is_y = b.and(b.not(is_x), b.fgt(y, z));
        Self {
            b,
            is_x,
            is_y,
            major: b.select(is_x, direction[0], b.select(is_y, direction[1], direction[2])),
        }
    }

    pub fn number(&self) -> Value {
        let b = self.b;
        b.add(b.select(self.is_x, 0, b.select(self.is_y, 2, b.word(4))), b.lshr(self.major, 31))
    }

    /// A vector's components across the face, down it and out of it.
    fn project(&self, vector: &[Value]) -> [Value; 3] {
        let (b, [x, y, z]) = (self.b, [vector[0], vector[1], vector[2]]);
        let signed = |value| b.xor(value, b.and(self.major, i32::MIN));
        [
            b.select(self.is_x, signed(b.fneg(z)), b.select(self.is_y, x, signed(x))),
            b.select(self.is_y, signed(z), b.fneg(y)),
            signed(b.select(self.is_x, x, b.select(self.is_y, y, z))),
        ]
    }

    /// The normalised coordinates on the face.
    pub fn coordinates(&self, direction: &[Value]) -> [Value; 2] {
        let (b, [s, t, out]) = (self.b, self.project(direction));
        [s, t].map(|along| b.fma(b.fdiv(along, out), 0.5, 0.5))
    }

    /// How those change with a change in the direction.
    pub fn gradient(&self, direction: &[Value], change: &[Value]) -> [Value; 2] {
        let (b, [s, t, out], [ds, dt, dout]) =
            (self.b, self.project(direction), self.project(change));
        [(s, ds), (t, dt)].map(|(along, step)| {
            b.fdiv(b.fsub(step, b.fmul(b.fdiv(along, out), dout)), b.fadd(out, out))
        })
    }
}

impl Object<'_, '_> {
    /// The level of detail at which the longer of two gradients is one texel.
    pub fn detail(self, gradients: [&[Value]; 2], is_normalized: Value) -> Value {
        let b = self.b;
        let [first, second] = gradients.map(|gradient| {
            gradient.iter().enumerate().fold(b.word(0), |sum, (axis, &step)| {
                let texels = b.fmul(
                    step,
                    Line { object: self, axis, size: self.size(axis) }.scale(is_normalized),
                );
                b.fma(texels, texels, sum)
            })
        });
        b.fmul(approximate::log2(b, greater(b, first, second)), 0.5)
    }

    /// A level of detail in steps, biased and clamped.
    pub fn level_position(self, detail: Value) -> Value {
        let b = self.b;
        let biased =
            b.add(to_integer(b, b.fmul(detail, f64::from(STEPS))), field!(self, level_bias));
        b.smax(b.smin(biased, field!(self, level_range[1])), field!(self, level_range[0]))
    }
}
