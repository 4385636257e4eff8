//! LLVM's types and values, and how they are spelled.

use std::fmt::{self, Display, Formatter};

use crate::ir::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Element {
    Int(u32),
    Float(u32),
    Ptr,
}

/// A scalar type, or with `lanes` a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    pub element: Element,
    pub lanes: Option<u32>,
}

impl Ty {
    pub const I1: Self = Self::int(1);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const PTR: Self = Self { element: Element::Ptr, lanes: None };

    pub const fn int(bits: u32) -> Self {
        Self { element: Element::Int(bits), lanes: None }
    }

    pub fn bits(self) -> u32 {
        match self.element {
            Element::Int(bits) | Element::Float(bits) => bits,
            Element::Ptr => 64,
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8) * self.lanes.unwrap_or(1)
    }

    pub fn times(self, lanes: u32) -> Self {
        Self { lanes: Some(lanes), ..self }
    }

    pub fn scalar(self) -> Self {
        Self { lanes: None, ..self }
    }

    pub fn with_ints(self, bits: u32) -> Self {
        Self { element: Element::Int(bits), ..self }
    }

    pub fn with_floats(self, bits: u32) -> Self {
        Self { element: Element::Float(bits), ..self }
    }

    /// The type as it appears in the name of an intrinsic.
    pub fn suffix(self) -> String {
        let lanes = self.lanes.map(|lanes| format!("v{lanes}")).unwrap_or_default();
        match self.element {
            Element::Int(bits) => format!("{lanes}i{bits}"),
            Element::Float(bits) => format!("{lanes}f{bits}"),
            Element::Ptr => format!("{lanes}p0"),
        }
    }

    /// The integer `value`, in every lane.
    pub fn of(self, value: i64) -> Reg {
        let spare = 64u32.saturating_sub(self.bits());
        Reg { ty: self, name: Name::Int(value << spare >> spare) }
    }

    pub fn poison(self) -> Reg {
        Reg { ty: self, name: Name::Poison }
    }
}

impl From<Type> for Ty {
    fn from(ty: Type) -> Self {
        Self::int(ty.bits())
    }
}

impl Display for Ty {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match (self.lanes, self.element) {
            (Some(lanes), _) => write!(out, "<{lanes} x {}>", self.scalar()),
            (_, Element::Int(bits)) => write!(out, "i{bits}"),
            (_, Element::Float(16)) => out.write_str("half"),
            (_, Element::Float(32)) => out.write_str("float"),
            (_, Element::Float(_)) => out.write_str("double"),
            (_, Element::Ptr) => out.write_str("ptr"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Name {
    Temporary(u32),
    Int(i64),
    Poison,
}

/// An LLVM value. It prints with its type, or without under `{:#}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg {
    pub ty: Ty,
    name: Name,
}

impl Reg {
    pub fn temporary(ty: Ty, number: u32) -> Self {
        Self { ty, name: Name::Temporary(number) }
    }

    pub fn constant(self) -> Option<i64> {
        if let Name::Int(value) = self.name { Some(value) } else { None }
    }

    /// The number of the bit, if this is a constant with just one.
    pub fn only_bit(self) -> Option<Self> {
        let bits = self.constant()? as u64 & u64::MAX >> (64 - self.ty.bits());
        bits.is_power_of_two().then(|| self.ty.of(bits.ilog2().into()))
    }
}

impl Display for Reg {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        if !out.alternate() {
            write!(out, "{} ", self.ty)?;
        }
        match (self.name, self.ty.lanes) {
            (Name::Temporary(number), _) => write!(out, "%t{number}"),
            (Name::Poison, _) => out.write_str("poison"),
            (Name::Int(0), _) => out.write_str("zeroinitializer"),
            (Name::Int(value), None) => write!(out, "{value}"),
            (Name::Int(value), Some(_)) => write!(out, "splat ({} {value})", self.ty.scalar()),
        }
    }
}

/// A value, or an integer that takes the type of the operand beside it.
pub trait Arg: Copy {
    fn typed(self, ty: Ty) -> Reg;
}

impl Arg for Reg {
    fn typed(self, _: Ty) -> Reg {
        self
    }
}

macro_rules! integer_args {
    ($($int:ty),*) => {$(
        impl Arg for $int {
            fn typed(self, ty: Ty) -> Reg {
                ty.of(self as i64)
            }
        }
    )*};
}
integer_args!(i32, u32, i64, usize);
