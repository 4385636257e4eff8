//! Integer arithmetic.

use gantry_ptx::Type as Ptx;

use super::decode::{Decoder, LONGS, SIGNED, UNSIGNED, WORDS, is_signed};
use super::function::Lowerer;
use crate::error::Result;
use crate::ir::{Builder, IntOp, Op, Type, Value};

impl<'m> Lowerer<'m, '_> {
    /// `add`, `sub`, `addc` and `subc`.
    pub fn add_or_subtract(&mut self, d: &mut Decoder<'m>) -> Result<()> {
        let ty = d.ty(&[SIGNED, UNSIGNED])?;
        let (to, [x, y]) = self.sources(d, ty)?;
        let sum = self.sum(d, d.opcode().starts_with("sub"), ty, x, y);
        self.write(to, sum)
    }

    /// Adds or subtracts, with the carry and saturation that the instruction asks for.
    fn sum(&self, d: &mut Decoder<'m>, subtract: bool, ty: Ptx, x: Value, y: Value) -> Value {
        let b = &self.b;
        let step = |x, y| if subtract { b.sub(x, y) } else { b.add(x, y) };
        if ty == Ptx::S32 && d.has("sat") {
            let wide = step(b.resize(x, Type::I64, true), b.resize(y, Type::I64, true));
            return b.cast(clamp(b, wide, Type::I32, true), Type::I32);
        }
        let wrapped =
            |before, after| if subtract { b.ult(before, after) } else { b.ult(after, before) };
        let plain = step(x, y);
        let takes_carry = d.opcode().ends_with('c');
        let result = if takes_carry { step(plain, b.cast(self.carry, b.ty(x))) } else { plain };
        if d.has("cc") {
            self.assign(self.carry, b.or(wrapped(x, plain), wrapped(plain, result)));
        }
        result
    }

    /// `mul`, `mad`, `madc`, `mul24` and `mad24`.
    pub fn multiply(&mut self, d: &mut Decoder<'m>) -> Result<()> {
        let narrow = d.opcode().ends_with("24");
        let ty = if narrow { d.ty(&[WORDS])? } else { d.ty(&[SIGNED, UNSIGNED])? };
        let halves = if narrow || LONGS.contains(&ty) { 2 } else { 3 };
        let half = d.one_of(&["lo", "hi", "wide"][..halves])?;
        let signed = is_signed(ty);
        let result_type = match (half, ty) {
            ("wide", Ptx::S16 | Ptx::U16) => Ptx::U32,
            ("wide", _) => Ptx::U64,
            _ => ty,
        };
        let (to, x, y, addend) = if d.opcode().starts_with("mad") {
            let (to, [x, y, z]) = self.typed_sources(d, [ty, ty, result_type])?;
            (to, x, y, Some(z))
        } else {
            let (to, [x, y]) = self.sources(d, ty)?;
            (to, x, y, None)
        };

        let b = &self.b;
        let low_24 = |x| b.binary(Op::Int(IntOp::Shr { signed }), b.shl(x, 8), 8);
        let (x, y) = if narrow { (low_24(x), low_24(y)) } else { (x, y) };
        let wide = |to| b.mul(b.resize(x, to, signed), b.resize(y, to, signed));
        let product = match half {
            "lo" => b.mul(x, y),
            "hi" if narrow => b.cast(b.lshr(wide(Type::I64), 16), Type::I32),
            "hi" => b.binary(Op::Int(IntOp::MulHigh { signed }), x, y),
            _ => wide(super::scope::value_type(result_type)),
        };
        let result = addend.map_or(product, |z| self.sum(d, false, result_type, product, z));
        self.write(to, result)
    }

    /// `div`, `rem`, `min` and `max`.
    pub fn signed_or_unsigned(&mut self, d: &mut Decoder<'m>) -> Result<()> {
        let ty = d.ty(&[SIGNED, UNSIGNED])?;
        let signed = is_signed(ty);
        let op = match d.opcode() {
            "div" => IntOp::Div { signed },
            "rem" => IntOp::Rem { signed },
            "min" => IntOp::Min { signed },
            _ => IntOp::Max { signed },
        };
        let (to, [x, y]) = self.sources(d, ty)?;
        self.write(to, self.b.binary(Op::Int(op), x, y))
    }

    /// `abs` and `neg`.
    pub fn change_sign(&mut self, d: &mut Decoder<'m>) -> Result<()> {
        let ty = d.ty(&[SIGNED])?;
        let (to, [x]) = self.sources(d, ty)?;
        let negated = self.b.neg(x);
        self.write(to, if d.opcode() == "neg" { negated } else { self.b.smax(x, negated) })
    }

    pub fn sad(&mut self, d: &mut Decoder<'m>) -> Result<()> {
        let ty = d.ty(&[SIGNED, UNSIGNED])?;
        let (to, [x, y, z]) = self.sources(d, ty)?;
        let b = &self.b;
        let distance = b.select(b.less(x, y, is_signed(ty)), b.sub(y, x), b.sub(x, y));
        self.write(to, b.add(z, distance))
    }

    /// `dp2a` and `dp4a`.
    pub fn dot_product(&mut self, d: &mut Decoder<'m>) -> Result<()> {
        let (x_signed, y_signed) = (is_signed(d.ty(&[WORDS])?), is_signed(d.ty(&[WORDS])?));
        let (x_part, terms, first_byte) = match d.opcode() {
            "dp4a" => (Type::I8, 4, 0),
            _ => (Type::I16, 2, if d.one_of(&["lo", "hi"])? == "hi" { 2 } else { 0 }),
        };
        let (to, [x, y, z]) = self.sources(d, Ptx::B32)?;
        let b = &self.b;
        let sum = (0..terms).fold(z, |sum, term| {
            let x = field(b, x, x_part, term, x_signed);
            b.add(sum, b.mul(x, field(b, y, Type::I8, first_byte + term, y_signed)))
        });
        self.write(to, sum)
    }
}

/// Part number `index` of `whole`, extended back to the whole's width.
pub fn field(b: &Builder<'_>, whole: Value, part: Type, index: u32, signed: bool) -> Value {
    let spare = b.ty(whole).bits() - part.bits();
    let at_top = b.shl(whole, spare - index * part.bits());
    b.binary(Op::Int(IntOp::Shr { signed }), at_top, spare)
}

/// Clamps the signed `x` to the range of a narrower type.
pub fn clamp(b: &Builder<'_>, x: Value, to: Type, signed: bool) -> Value {
    let (least, greatest) = range(to, signed);
    b.smin(b.smax(x, least as i64), greatest as i64)
}

pub fn range(ty: Type, signed: bool) -> (i128, i128) {
    let half = i128::from(ty.sign_bit());
    if signed { (-half, half - 1) } else { (0, 2 * half - 1) }
}
