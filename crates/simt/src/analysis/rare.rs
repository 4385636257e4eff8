//! Guesses which blocks hardly ever run: those for NaNs, infinities and huge numbers.
//!
//! They are most of a sine's code, and should not decide how the rest is compiled.

use cranelift_entity::SecondaryMap;

use super::Order;
use crate::ir::{Block, FloatOp, FloatTest, Function, Op, Set, Type, Value};

/// Few numbers that are tested against a bound this large reach it.
const HUGE: f64 = 1e5;

pub fn rare_blocks(f: &Function, order: &Order) -> Set<Block> {
    // For each condition, its unlikely outcome.
    let mut unlikely: SecondaryMap<Value, Option<bool>> = SecondaryMap::new();
    let mut magnitudes = Set::new();
    let (mut usual, mut rare): (Set<Block>, _) = (f.entries.iter().copied().collect(), Set::new());
    for &block in &order.blocks {
        let data = &f.blocks[block];
        for inst in &data.insts {
            let is_bound = |bound: usize| {
                is_huge(f, inst.args[bound]) && magnitudes.contains(inst.args[1 - bound])
            };
            let outcome = match inst.op {
                Op::FloatCompare(FloatTest::Unordered) => true,
                Op::FloatCompare(FloatTest::Equal) if is_bound(1) => true,
                Op::FloatCompare(FloatTest::Less | FloatTest::LessEqual)
                    if is_bound(0) || is_bound(1) =>
                {
                    is_bound(0)
                }
                Op::Float(FloatOp::Abs) => {
                    magnitudes.insert(inst.results[0]);
                    continue;
                }
                _ => continue,
            };
            unlikely[inst.results[0]] = Some(outcome);
        }
        if !usual.contains(block) {
            rare.insert(block);
            continue;
        }
        let avoided =
            data.end.condition().and_then(|it| unlikely[it]).map(|holds| usize::from(!holds));
        let edges = data.end.successors().enumerate();
        usual.extend(edges.filter(|&(index, _)| Some(index) != avoided).map(|(_, to)| to));
    }
    rare
}

fn is_huge(f: &Function, value: Value) -> bool {
    f.constant(value).is_some_and(|bits| match f.ty(value) {
        Type::I64 => f64::from_bits(bits) >= HUGE,
        _ => f64::from(f32::from_bits(bits as u32)) >= HUGE,
    })
}
