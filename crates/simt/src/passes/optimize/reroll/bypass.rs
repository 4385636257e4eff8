//! Sees through a 64-bit division that is done in words where its operands are small.

use rustc_hash::FxHashMap;

use crate::analysis::Order;
use crate::ir::{Block, Definitions, Function, IntOp, IntTest, Op, Terminator, Type, Value};

/// For each value that chooses between the two, the wide quotient, which it always equals.
pub fn quotients(f: &Function, order: &Order, all: &Definitions<'_>) -> FxHashMap<Value, Value> {
    let insts = order.blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let selects = insts.filter(|it| it.op == Op::Select);
    let selects = selects.map(|it| (it.results[0], [0, 1, 2].map(|index| it.args[index])));
    let choices = selects.chain(order.blocks.iter().flat_map(|&it| choices_by(f, order, it)));
    choices.filter(|it| is_bypass(f, all, it.1) == Some(true)).map(|it| (it.0, it.1[2])).collect()
}

/// The parameters where a branch's two arms meet, each with the condition and what they pass.
fn choices_by(f: &Function, order: &Order, fork: Block) -> Vec<(Value, [Value; 3])> {
    let Terminator::Branch(condition, edges) = &f.blocks[fork].end else { return Vec::new() };
    let arms = edges.each_ref().map(|edge| edge.to);
    let is_own = arms.iter().all(|&arm| order.cfg.preds[arm][..] == [fork]);
    match arms.map(|arm| &f.blocks[arm].end) {
        [Terminator::Jump(yes), Terminator::Jump(no)]
            if is_own && yes.to == no.to && order.cfg.preds[yes.to].len() == 2 =>
        {
            let passed = yes.args.iter().zip(&no.args).map(|(&yes, &no)| [*condition, yes, no]);
            f.blocks[yes.to].params.iter().copied().zip(passed).collect()
        }
        _ => Vec::new(),
    }
}

fn is_bypass(f: &Function, all: &Definitions<'_>, choice: [Value; 3]) -> Option<bool> {
    const WIDEN: Op = Op::Extend { signed: false };
    let args = |op: Op, value: Value| all[value].filter(|it| it.op == op).map(|it| &it.args[..]);
    let ([condition, narrow, wide], word) = (choice, Type::I32.ones());
    let &[high, zero] = args(Op::Compare(IntTest::Equal), condition)? else { return None };
    let (tested, mask) = f.with_constant(all, IntOp::And, high)?;
    let (narrow, wide) = (all[args(WIDEN, narrow)?[0]]?, all[wide]?);
    let is_tested =
        |x| x == tested || args(Op::Int(IntOp::Or), tested).is_some_and(|it| it.contains(&x));
    let is_same = |(&low, &x): (&Value, &Value)| {
        (args(Op::Truncate, low) == Some(&[x]) && is_tested(x))
            || args(WIDEN, x) == Some(&[low])
            || f.constant(x).is_some_and(|it| Some(it) == f.constant(low) && it > 0)
    };
    let divides = match wide.op {
        Op::Int(IntOp::Div { signed: false }) => true,
        Op::Int(IntOp::Shr { signed: false }) => f.constant(wide.args[1])? < 32,
        _ => false,
    };
    let tests_high_word = mask == !word && f.constant(zero) == Some(0);
    let is_alike = narrow.op == wide.op && f.ty(narrow.results[0]) == Type::I32;
    Some(divides && tests_high_word && is_alike && narrow.args.iter().zip(&wide.args).all(is_same))
}
