//! Lets lanes meet with an index of 32 bits, and widens it afterwards.
//!
//! nvcc keeps the widened index for use after a loop. That is twice the registers to blend as lanes
//! leave, and addresses that are no longer known to share a base.

use crate::analysis::{Flow, Order, Shape};
use crate::ir::{Block, Function, Inst, Op, Type, Value};

/// `f` must be in loop form, and stays so.
pub fn run(f: &mut Function, order: &Order, flow: &Flow) {
    let definitions = f.definitions(&order.blocks);
    let mut found: Vec<(Block, usize, Op, Vec<Value>)> = Vec::new();
    for &block in order.blocks.iter().filter(|&&it| !order.loops.is_header(it)) {
        let edges = order.cfg.preds[block].iter().flat_map(|&it| f.blocks[it].end.edges());
        let edges = Vec::from_iter(edges.filter(|edge| edge.to == block));
        for (place, &param) in f.blocks[block].params.iter().enumerate() {
            let widening = |arg: Value| {
                definitions[arg].filter(|it| {
                    matches!(it.op, Op::Extend { .. }) && f.ty(it.args[0]) == Type::I32
                })
            };
            let all: Option<Vec<&Inst>> = edges.iter().map(|it| widening(it.args[place])).collect();
            if let Some(all) = all.filter(|all| all.iter().all(|it| it.op == all[0].op))
                && flow.shape(f, param) == Shape::Varying
            {
                found.push((block, place, all[0].op, all.iter().map(|it| it.args[0]).collect()));
            }
        }
    }
    for (block, place, op, mut indices) in found {
        for &pred in order.cfg.preds[block].iter().rev() {
            for edge in f.blocks[pred].end.edges_mut().iter_mut().rev().filter(|it| it.to == block)
            {
                edge.args[place] = indices.pop().expect("each edge has one");
            }
        }
        let index = f.new_value(Type::I32);
        let wide = std::mem::replace(&mut f.blocks[block].params[place], index);
        f.blocks[block].insts.insert(0, Inst { op, ..Inst::copy(wide, index) });
    }
}
