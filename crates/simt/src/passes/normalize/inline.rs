//! Inlines the calls that are not recursive, unless the code would grow too much.

use rustc_hash::FxHashMap;

use crate::ir::{Block, Function, Inst, Terminator, Value};
use crate::lower::{Body, CallGraph, Program, Stack, calls_in};

/// A body of at most this many instructions is always inlined.
const SMALL: usize = 150;

/// The most instructions that the copies of a larger body may add.
const GROWTH: usize = 12_000;

pub fn run(program: &mut Program) {
    let graph = CallGraph::new(program);
    let Program { function: f, bodies, stack, .. } = program;
    let mut sites = vec![0; bodies.len()];
    graph.callees.iter().flatten().for_each(|&callee| sites[callee] += 1);
    let mut inlined = vec![false; bodies.len()];

    for &index in graph.groups.iter().flatten() {
        for block in bodies[index].blocks(f) {
            let calls: Vec<_> = calls_in(f, block).filter(|&(_, callee)| inlined[callee]).collect();
            for (position, callee) in calls.into_iter().rev() {
                inline(f, *stack, block, position, &bodies[callee]);
            }
        }
        let size: usize =
            bodies[index].blocks(f).iter().map(|&b| f.blocks[b].insts.len() + 1).sum();
        let affordable = size <= SMALL || size * sites[index].max(1) - size <= GROWTH;
        inlined[index] = affordable && !graph.is_recursive(index);
    }
}

fn inline(f: &mut Function, stack: Stack, block: Block, position: usize, callee: &Body) {
    let after = f.split(block, position + 1);
    let Some(call) = f.blocks[block].insts.pop() else { return };
    let originals = callee.blocks(f);
    let copies: FxHashMap<Block, Block> = originals.iter().map(|&b| (b, f.new_block())).collect();
    let mut renamed: FxHashMap<Value, Value> = stack.values().map(|v| (v, v)).collect();
    let mut rename = |f: &mut Function, value: Value| {
        if f.is_constant(value) {
            value
        } else {
            *renamed.entry(value).or_insert_with(|| f.new_like(value))
        }
    };

    for (&param, &arg) in callee.params.iter().zip(&call.args) {
        let pass = Inst::copy(rename(f, param), arg);
        f.blocks[block].insts.push(pass);
    }
    f.blocks[block].end = Terminator::Jump(copies[&callee.entry].into());
    for original in originals {
        let mut data = f.blocks[original].clone();
        for inst in &mut data.insts {
            inst.args.iter_mut().chain(&mut inst.results).for_each(|v| *v = rename(f, *v));
        }
        data.end.map_uses(|value| rename(f, value));
        data.end.edges_mut().iter_mut().for_each(|edge| edge.to = copies[&edge.to]);
        if matches!(data.end, Terminator::Return) {
            let results = call.results.iter().zip(&callee.returns);
            data.insts.extend(results.map(|(&to, &from)| Inst::copy(to, rename(f, from))));
            data.end = Terminator::Jump(after.into());
        }
        f.blocks[copies[&original]] = data;
    }
}
