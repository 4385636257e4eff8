//! Guesses which blocks hardly ever run: those for NaNs, infinities and huge numbers, and for
//! the edge of a grid.
//!
//! They are most of a sine's code, and should not decide how the rest is compiled.

use super::Order;
use crate::ir::{
    Block, Definitions, FloatOp, FloatTest, Function, Inst, Op, Set, Shortcut, Type, Value,
};

/// Few numbers that are tested against a bound this large reach it.
const HUGE: f64 = 1e5;

pub fn rare_blocks(f: &Function, order: &Order) -> Set<Block> {
    let definitions = f.definitions(&order.blocks);
    let (mut usual, mut rare): (Set<Block>, _) = (f.entries.iter().copied().collect(), Set::new());
    for &block in &order.blocks {
        let data = &f.blocks[block];
        if !usual.contains(block) {
            rare.insert(block);
            continue;
        }
        let test = data.end.condition().and_then(|it| definitions[it]);
        let unlikely = test.and_then(|it| rare_outcome(f, &definitions, it));
        let avoided = unlikely.map(|holds| usize::from(!holds));
        let edges = data.end.successors().enumerate();
        usual.extend(edges.filter(|&(index, _)| Some(index) != avoided).map(|(_, to)| to));
    }
    rare
}

/// What a test gives only in such cases.
pub fn rare_outcome(f: &Function, definitions: &Definitions<'_>, inst: &Inst) -> Option<bool> {
    let is_bound = |bound: usize| {
        is_huge(f, inst.args[bound])
            && definitions[inst.args[1 - bound]].is_some_and(|it| it.op == Op::Float(FloatOp::Abs))
    };
    match inst.op {
        Op::Shortcut(Shortcut::IsWhole) => Some(false),
        Op::FloatCompare(FloatTest::Unordered) => Some(true),
        Op::FloatCompare(FloatTest::Equal) if is_bound(1) => Some(true),
        Op::FloatCompare(FloatTest::Less | FloatTest::LessEqual) if is_bound(0) || is_bound(1) => {
            Some(is_bound(0))
        }
        _ => None,
    }
}

fn is_huge(f: &Function, value: Value) -> bool {
    f.constant(value).is_some_and(|bits| match f.ty(value) {
        Type::I64 => f64::from_bits(bits) >= HUGE,
        _ => f64::from(f32::from_bits(bits as u32)) >= HUGE,
    })
}
