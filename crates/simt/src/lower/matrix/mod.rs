//! Matrices that a warp holds between its lanes.
//!
//! Nearly every layout is made of one tile: eight lines, each held by a *group* of four lanes with
//! one register apiece. A line is a row of A, C or D, or a column of B. In an accumulator's tile a
//! lane holds two neighbouring elements.

mod mma;
mod movement;
mod product;
mod quad_pairs;
mod sparse;
mod wmma;

use gantry_ptx::{Operand, Type as Ptx};

use super::decode::Decoder;
use super::function::Lowerer;
use crate::error::Result;
use crate::ir::{Builder, Op, Rounding, Special, Type, Value, Values};
use crate::numeric::Format;
use crate::runtime::{Collective, Trap, WARP};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Element {
    F16,
    Bf16,
    Tf32,
    F32,
    F64,
    S32,
    Small { bits: u32, signed: bool },
    Bit,
}

impl Element {
    fn take(d: &mut Decoder<'_>) -> Result<Self> {
        let element = d.take(|word| {
            Some(match word {
                "f16" => Self::F16,
                "bf16" => Self::Bf16,
                "tf32" => Self::Tf32,
                "f32" => Self::F32,
                "f64" => Self::F64,
                "s32" => Self::S32,
                "s8" | "u8" => Self::Small { bits: 8, signed: word == "s8" },
                "s4" | "u4" => Self::Small { bits: 4, signed: word == "s4" },
                "b1" => Self::Bit,
                _ => return None,
            })
        });
        element.ok_or_else(|| d.invalid("lacks a type"))
    }

    fn bits(self) -> u32 {
        match self {
            Self::Bit => 1,
            Self::Small { bits, .. } => bits,
            Self::F16 | Self::Bf16 => 16,
            Self::Tf32 | Self::F32 | Self::S32 => 32,
            Self::F64 => 64,
        }
    }

    fn register(self) -> Ptx {
        if self == Self::F64 { Ptx::F64 } else { Ptx::B32 }
    }

    fn per_register(self) -> u32 {
        8 * self.register().bytes() / self.bits()
    }

    /// The registers that each lane needs for its share of so many elements.
    fn registers(self, elements: u32) -> usize {
        (elements / self.per_register()) as usize / WARP
    }

    /// Whether products of these can be summed in `accumulator`.
    fn sums_in(self, accumulator: Self) -> bool {
        match self {
            Self::F16 => matches!(accumulator, Self::F16 | Self::F32),
            Self::Bf16 | Self::Tf32 => accumulator == Self::F32,
            Self::F64 => accumulator == Self::F64,
            Self::Small { .. } | Self::Bit => accumulator == Self::S32,
            Self::F32 | Self::S32 => false,
        }
    }

    /// One value for each element of an accumulator, with halves widened.
    fn unpack(self, b: &Builder<'_>, registers: &[Value]) -> Values {
        if self != Self::F16 {
            return registers.into();
        }
        let halves = |&pair| [0, 1].map(|i| Format::F16.widen(b, b.part(pair, Type::I16, i)));
        registers.iter().flat_map(halves).collect()
    }

    fn pack(self, b: &Builder<'_>, elements: &[Value]) -> Values {
        if self != Self::F16 {
            return elements.into();
        }
        let halves: Values =
            elements.iter().map(|&x| Format::F16.round(b, x, Rounding::Nearest)).collect();
        halves.chunks(2).map(|pair| b.pack(pair, Type::I32)).collect()
    }
}

/// A is `m` by `k`, and B is `k` by `n`.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Shape {
    m: u32,
    n: u32,
    k: u32,
}

impl Shape {
    fn take(d: &mut Decoder<'_>) -> Result<Self> {
        let shape = d.take(|word| {
            let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
            let (n, k) = rest.split_once('k')?;
            let size = |digits: &str| digits.parse::<u16>().ok().map(u32::from);
            Some(Self { m: size(m)?, n: size(n)?, k: size(k)? })
        });
        shape.ok_or_else(|| d.invalid("lacks a shape"))
    }
}

/// Takes `.row` or `.col`, and returns whether it was `.row`.
fn take_row_major(d: &mut Decoder<'_>) -> Result<bool> {
    d.one_of(&["row", "col"]).map(|layout| layout == "row")
}

/// A whole warp whose lanes have met.
struct Warp<'a, 'f> {
    b: &'a Builder<'f>,
    lane: Value,
}

impl Warp<'_, '_> {
    fn group(&self) -> Value {
        self.b.lshr(self.lane, 2)
    }

    fn place_in_group(&self) -> Value {
        self.b.and(self.lane, 3)
    }

    /// The lane at `place` in this lane's group.
    fn in_group(&self, place: Value) -> Value {
        self.b.or(self.b.and(self.lane, !3), place)
    }

    /// What `value` is in another lane. This never waits.
    fn read(&self, value: Value, lane: Value) -> Value {
        let b = self.b;
        if b.ty(value) == Type::I64 {
            let words = [0, 1].map(|index| self.read(b.part(value, Type::I32, index), lane));
            return b.pack(&words, Type::I64);
        }
        let here = b.emit(Op::ActiveLanes, &[], Type::I32);
        b.emit(Op::Collective(Collective::Shuffle), &[here, value, lane], Type::I32)
    }
}

impl<'m, 'u> Lowerer<'m, 'u> {
    /// Waits for all lanes. With any missing, a GPU's results would be undefined.
    fn whole_warp(&self) -> Warp<'_, 'u> {
        let b = &self.b;
        self.collective(Collective::Sync, b.word(u32::MAX), b.word(0));
        b.trap_if(b.ne(b.emit(Op::ActiveLanes, &[], Type::I32), u32::MAX), Trap::PartialWarp);
        Warp { b, lane: b.special(Special::WarpLane) }
    }

    fn read_fragment(&mut self, from: &'m Operand, of: Element, count: usize) -> Result<Values> {
        self.read_elements(from, of.register(), count)
    }
}
