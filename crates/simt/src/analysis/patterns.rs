//! The values that depend on nothing but the lane of a warp, as the source of nearly every shuffle does.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::Flow;
use crate::ir::{Block, Definitions, Function, Inst, IntOp, Op, Special, Value, evaluate};
use crate::runtime::WARP;

#[derive(Default)]
pub struct Patterns(FxHashMap<Value, [u64; WARP]>);

impl Patterns {
    /// For gangs as wide as a warp. A block must come after those that dominate it.
    pub fn new(f: &Function, blocks: &[Block], flow: &Flow) -> Self {
        let mut this = Self::default();
        let definitions = f.definitions(blocks);
        for inst in blocks.iter().flat_map(|&block| &f.blocks[block].insts) {
            let in_lane = |lane| {
                low_bits(f, flow, &definitions, inst, lane).or_else(|| this.in_lane(f, inst, lane))
            };
            if in_lane(0).is_some() {
                let pattern = std::array::from_fn(|lane| in_lane(lane).unwrap_or(0));
                this.0.insert(inst.results[0], pattern);
            }
        }
        this
    }

    pub fn of(&self, value: Value) -> Option<&[u64; WARP]> {
        self.0.get(&value)
    }

    /// One bit for each lane in which a predicate holds.
    pub fn holds_in(&self, predicate: Value) -> Option<u64> {
        Some(self.of(predicate)?.iter().rev().fold(0, |all, bit| all << 1 | bit))
    }

    fn in_lane(&self, f: &Function, inst: &Inst, lane: usize) -> Option<u64> {
        let known = |&arg: &Value| f.constant(arg).or_else(|| Some(self.of(arg)?[lane]));
        let args: SmallVec<[u64; 3]> = inst.args.iter().map(known).collect::<Option<_>>()?;
        Some(evaluate(inst.op, f.ty(*inst.args.first()?), &args)? & f.ty(inst.results[0]).ones())
    }
}

/// The result in a lane, if it is some of the bits of a thread's number that name the lane. A gang
/// that starts a row need not start a warp.
fn low_bits(
    f: &Function,
    flow: &Flow,
    definitions: &Definitions<'_>,
    inst: &Inst,
    lane: usize,
) -> Option<u64> {
    let (number, mask) = match inst.op {
        Op::Special(Special::WarpLane) => (inst.results[0], WARP as u64 - 1),
        Op::Int(IntOp::And) => (inst.args[0], f.constant(inst.args[1])?),
        // What is left of a signed remainder.
        Op::Int(IntOp::Sub) => {
            let (whole, high) = f.with_constant(definitions, IntOp::And, inst.args[1])?;
            (whole == inst.args[0]).then(|| (whole, !high & f.ty(whole).ones()))?
        }
        _ => return None,
    };
    let counts_lanes = flow.shape(f, number).counts_lanes(f.ty(number), WARP as u32);
    (counts_lanes && mask < WARP as u64).then_some(lane as u64 & mask)
}
