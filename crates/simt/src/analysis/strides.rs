//! Guesses how a value steps from lane to lane, where its shape proves nothing.
//!
//! Clamps, remainders and divergent merges all lose a value's shape, yet leave nearly every gang
//! with the stride that it had before. A guess only chooses what to test for at run time.

use cranelift_entity::SecondaryMap;

use super::{Flow, Order, Shape};
use crate::ir::{FloatOp, Function, Inst, IntOp, IntTest, Op, Slot, Space, Special, Type, Value};

/// The likely stride, or `None` if the lanes are likely to be far apart.
pub type Guess = Option<i64>;

pub struct Strides {
    values: SecondaryMap<Value, Guess>,
    slots: SecondaryMap<Slot, Guess>,
}

impl Strides {
    pub fn new(f: &Function, order: &Order, flow: &Flow) -> Self {
        let mut this = Self {
            values: SecondaryMap::with_default(Some(0)),
            slots: SecondaryMap::with_default(Some(0)),
        };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            // The position of the last branch that parts lanes at random.
            let mut erratic = None;
            for &block in &order.blocks {
                let anchor = order.anchor[block].filter(|_| !order.loops.is_header(block));
                if anchor.is_some_and(|anchor| erratic >= Some(order.position[anchor])) {
                    for &param in &f.blocks[block].params {
                        this.values[param] = flow.shape(f, param).stride();
                    }
                }
                for inst in &f.blocks[block].insts {
                    if let Op::Save(slot) = inst.op {
                        changed |= widen(&mut this.slots[slot], this.values[inst.args[0]]);
                    }
                    for &result in &inst.results {
                        let proved = flow.shape(f, result).stride();
                        this.values[result] = proved.or_else(|| this.guess(f, inst));
                    }
                }
                let end = &f.blocks[block].end;
                if end.condition().is_some_and(|condition| this.values[condition].is_none()) {
                    erratic = Some(order.position[block]);
                }
                for edge in end.edges() {
                    for (&param, &arg) in f.blocks[edge.to].params.iter().zip(&edge.args) {
                        let passed = this.values[arg];
                        let grew = widen(&mut this.values[param], passed);
                        changed |= grew && order.is_back_edge(block, edge.to);
                    }
                }
            }
        }
        this
    }

    pub fn of(&self, value: Value) -> Guess {
        self.values[value]
    }

    /// Whether an address's lanes are likely to share cache lines.
    pub fn is_dense(&self, address: Value) -> bool {
        self.values[address].is_some_and(|stride| stride.unsigned_abs() <= 32)
    }

    fn guess(&self, f: &Function, inst: &Inst) -> Guess {
        let arg = |index: usize| self.values[inst.args[index]];
        let steady = || inst.args.iter().all(|&arg| self.values[arg] == Some(0)).then_some(0);
        match inst.op {
            Op::Special(Special::ThreadId(1..)) => Some(0),
            Op::Special(_) => Some(1),
            Op::Restore(slot) => self.slots[slot],
            Op::Extend { .. } | Op::Truncate => arg(0),
            Op::Compare(IntTest::Equal) => (arg(0)? == arg(1)?).then_some(0),
            Op::Compare(_) => arg(0).and(arg(1)).and(Some(0)),
            Op::Select => join(arg(1), arg(2)).filter(|&it| it != 0 || arg(0).is_some()),
            Op::Int(op) if inst.args.len() == 2 => {
                let constant = f.constant(inst.args[1]).map(|c| f.ty(inst.args[1]).signed(c));
                integer(op, arg(0)?, arg(1)?, constant)
            }
            // A texture's coordinates count texels in floats.
            Op::IntToFloat { .. } | Op::FloatToInt { .. } => arg(0),
            Op::Float(FloatOp::ToIntegral(_)) => arg(0),
            Op::Float(FloatOp::Add) => arg(0)?.checked_add(arg(1)?),
            Op::Float(op @ (FloatOp::Mul | FloatOp::Fma)) => steady().or_else(|| {
                let product = arg(0)?.checked_mul(whole_number(f, inst.args[1])?)?;
                if op == FloatOp::Fma { product.checked_add(arg(2)?) } else { Some(product) }
            }),
            Op::Load(access) if access.space != Space::Local => steady(),
            op if op.is_pure() => steady(),
            _ => None,
        }
    }
}

/// The value of an `f32` constant, if it is a small whole number.
fn whole_number(f: &Function, value: Value) -> Option<i64> {
    let bits = f.constant(value).filter(|_| f.ty(value) == Type::I32)?;
    let real = f32::from_bits(bits as u32);
    (f32::from(real as i16) == real).then_some(real as i64)
}

fn integer(op: IntOp, a: i64, b: i64, constant: Option<i64>) -> Guess {
    let shift = constant.filter(|count| (0..32).contains(count));
    match op {
        _ if a == 0 && b == 0 => Some(0),
        IntOp::Add | IntOp::Or | IntOp::Xor => a.checked_add(b),
        IntOp::Sub => a.checked_sub(b),
        IntOp::Mul => a.checked_mul(constant?),
        IntOp::Shl => a.checked_mul(1 << shift?),
        IntOp::Min { .. } | IntOp::Max { .. } => join(Some(a), Some(b)),
        IntOp::And if constant.is_some_and(|mask| mask & a.wrapping_abs() == 0) => Some(0),
        // A mask this narrow starts again within every few lanes.
        IntOp::And if constant.is_some_and(|mask| (0..a.saturating_mul(4)).contains(&mask)) => None,
        IntOp::And | IntOp::Rem { .. } => (a == 0 || b == 0).then_some(a | b),
        IntOp::Shr { .. } => (b == 0).then(|| shift.map_or(0, |count| a / (1 << count))),
        // A quotient stays the same over many lanes.
        IntOp::Div { .. } | IntOp::MulHigh { .. } => (b == 0).then_some(0),
        _ => None,
    }
}

/// A uniform alternative, such as the bound of a clamp, is taken to be the rare one.
fn join(a: Guess, b: Guess) -> Guess {
    let (a, b) = (a?, b?);
    (a == 0 || b == 0 || a == b).then_some(a | b)
}

fn widen(known: &mut Guess, guess: Guess) -> bool {
    let joined = join(*known, guess);
    std::mem::replace(known, joined) != joined
}

impl Shape {
    /// The step from one lane to the next, barring a wrap, if it is known.
    pub fn stride(self) -> Option<i64> {
        match self {
            Self::Linear { stride, .. } => Some(stride),
            Self::Indexed { scale, index } => index.stride.map(|step| step.wrapping_mul(scale)),
            Self::Varying => None,
        }
    }
}
