//! An upper bound for each value that is small and never negative, as most shared offsets are.

use super::Cfg;
use super::facts::{Fact, Facts};
use crate::ir::{Definitions, Function, IntOp, Op, Special, Type, Value};
use crate::options::BlockShape;
use crate::runtime::WARP;
use crate::runtime::reach::MOST_TRUSTED_THREADS;

const MOST_THREADS: u32 = 1024;

/// The value is from 0 to this, which is below 2^31.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct AtMost(pub Option<u32>);

impl Fact for AtMost {
    const UNKNOWN: Self = Self(None);

    fn of_constant(signed: i64) -> Self {
        Self(i32::try_from(signed).ok().and_then(|it| it.try_into().ok()))
    }

    /// A bound that rises may be that of a loop's counter, so it is given up.
    fn join(self, new: Self) -> Self {
        Self(self.0.filter(|&known| new.0.is_some_and(|new| new <= known)))
    }
}

impl AtMost {
    pub fn find(f: &Function, block: BlockShape) -> Facts<Self> {
        Self::in_grid(f, block, None)
    }

    /// The same, if the grid has at most so many blocks along x.
    pub fn in_grid(f: &Function, block: BlockShape, most_blocks: Option<u32>) -> Facts<Self> {
        let size = match block {
            BlockShape::Exact(size) | BlockShape::Strip(size) => size,
            BlockShape::Line => [MOST_THREADS, 1, 1],
            BlockShape::Any => [MOST_THREADS; 3],
        };
        let definitions = f.definitions(&Cfg::new(f).blocks);
        Facts::find(f, |inst, args: &[Self]| {
            let (ty, arg) = (f.ty(inst.results[0]), |index: usize| args[index].0.map(u64::from));
            let constant = || f.constant(inst.args[1]);
            let bound = || match inst.op {
                Op::Special(Special::ThreadId(axis)) => {
                    size[usize::from(axis)].checked_sub(1).map(u64::from)
                }
                Op::Special(Special::ThreadIndex) => {
                    let threads = size.into_iter().fold(1, u32::saturating_mul);
                    threads.min(MOST_THREADS).checked_sub(1).map(u64::from)
                }
                Op::Special(Special::Column) => Some(u64::from(MOST_TRUSTED_THREADS) - 1),
                Op::Special(Special::BlockId(0)) => most_blocks?.checked_sub(1).map(u64::from),
                Op::Special(Special::BlockId(_)) => Some(u16::MAX.into()),
                Op::Special(Special::WarpLane) => Some(WARP as u64 - 1),
                Op::Extend { signed: false } => arg(0).or(Some(f.ty(inst.args[0]).ones())),
                Op::Extend { .. } | Op::Truncate => arg(0),
                Op::Select => Some(arg(1)?.max(arg(2)?)),
                Op::Int(IntOp::Add) => Some(arg(0)? + arg(1)?),
                Op::Int(IntOp::Sub) => less_low_bits(f, &definitions, &inst.args, arg(0)?),
                Op::Int(IntOp::Mul) => Some(arg(0)? * arg(1)?),
                Op::Int(IntOp::Shl) => Some(arg(0)? << constant().filter(|&count| count < 32)?),
                Op::Int(IntOp::Shr { signed }) => {
                    let whole = arg(0).or((!signed).then(|| ty.ones()))?;
                    Some(whole >> constant().unwrap_or(0).min(63))
                }
                Op::Int(IntOp::And | IntOp::Min { signed: false }) => {
                    arg(0).into_iter().chain(arg(1)).min()
                }
                Op::Int(IntOp::Or | IntOp::Xor) => {
                    let (a, b) = (arg(0)?, arg(1)?);
                    Some((a + b).min((a.max(b) + 1).next_power_of_two() - 1))
                }
                Op::Int(IntOp::Rem { signed }) if !signed || arg(0).and(arg(1)).is_some() => {
                    constant()?.checked_sub(1)
                }
                Op::Int(IntOp::Div { .. }) => arg(0)?.checked_div(arg(1).and(constant())?),
                _ => None,
            };
            Self(bound().filter(|&it| it < ty.min(Type::I32).sign_bit()).map(|it| it as u32))
        })
    }
}

/// The bound of `(x << n) - (x & low)`, by which threads pair off in a butterfly. It rises with `x`.
/// Or that of `x - (x & high)`, which is a remainder.
fn less_low_bits(
    f: &Function,
    definitions: &Definitions<'_>,
    terms: &[Value],
    first: u64,
) -> Option<u64> {
    let (x, low) = f.with_constant(definitions, IntOp::And, terms[1])?;
    if x == terms[0] && low >> 30 != 0 {
        return Some(first.min(!low & f.ty(x).ones()));
    }
    let (shifted, count) =
        f.with_constant(definitions, IntOp::Shl, terms[0]).unwrap_or((terms[0], 0));
    (shifted == x && low & low.wrapping_add(1) == 0).then(|| first - (first >> count & low))
}
