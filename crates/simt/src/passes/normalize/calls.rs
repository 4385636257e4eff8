//! Turns the calls that were not inlined into jumps.
//!
//! A caller notes which call it is making and jumps to the callee, which branches back by that
//! number. A recursive caller first saves what it still needs on the stack. The kernel is then one
//! graph, so masks, barriers and shuffles work inside calls as they do anywhere else.

use rustc_hash::FxHashMap;

use super::frames;
use crate::analysis::{Cfg, Liveness};
use crate::ir::{Access, Block, Builder, Function, Space, Terminator, Type, Value};
use crate::lower::{Area, Body, CallGraph, Program, Stack, calls_in};
use crate::runtime::STACK_ALIGN;

/// A call that ends its block.
struct Site {
    block: Block,
    after: Block,
    callee: usize,
    /// What the caller must save, if the call can lead back to it.
    saved: Option<Vec<Value>>,
}

pub fn run(program: &mut Program) {
    let graph = CallGraph::new(program);
    let Program { function: f, bodies, stack, .. } = program;
    let return_to: Vec<Value> = bodies.iter().map(|_| f.new_value(Type::I32)).collect();

    let mut sites = Vec::new();
    let mut returning: Vec<Vec<Block>> = vec![Vec::new(); bodies.len()];
    let mut called = vec![0];
    let mut done = 0;
    while let Some(&index) = called.get(done) {
        done += 1;
        let mut own = isolate_calls(f, &bodies[index]);
        for site in &mut own {
            site.saved = graph.can_reenter(index, site.callee).then(Vec::new);
            if !called.contains(&site.callee) {
                called.push(site.callee);
            }
        }
        find_saved(f, &bodies[index], return_to[index], *stack, &mut own);
        sites.append(&mut own);
        returning[index] = bodies[index].blocks(f);
        returning[index].retain(|&block| matches!(f.blocks[block].end, Terminator::Return));
    }

    let mut landings: Vec<Vec<Block>> = vec![Vec::new(); bodies.len()];
    for site in sites {
        let (number, callee) = (landings[site.callee].len() as u32, site.callee);
        landings[callee].push(link(f, &site, &bodies[callee], *stack, (return_to[callee], number)));
    }
    for index in called {
        let Some((&last, others)) = landings[index].split_last() else { continue };
        let dispatch = f.new_block();
        for &block in &returning[index] {
            f.blocks[block].end = Terminator::Jump(dispatch.into());
        }
        let b = Builder::new(f, dispatch);
        for (&landing, number) in others.iter().zip(0u32..) {
            b.branch_if(b.eq(return_to[index], number), landing);
        }
        b.fall_into(last);
    }
    f.entries = vec![bodies[0].entry];
}

fn isolate_calls(f: &mut Function, body: &Body) -> Vec<Site> {
    let mut sites = Vec::new();
    for mut block in body.blocks(f) {
        loop {
            let Some((position, callee)) = calls_in(f, block).next() else { break };
            let after = f.split(block, position + 1);
            sites.push(Site { block, after, callee, saved: None });
            block = after;
        }
    }
    sites
}

fn find_saved(f: &Function, body: &Body, return_to: Value, stack: Stack, sites: &mut [Site]) {
    if sites.iter().all(|site| site.saved.is_none()) {
        return;
    }
    let cfg = Cfg::from_roots(f, &[body.entry]);
    let returned: Vec<Value> = body.returns.iter().copied().chain([return_to]).collect();
    let liveness = Liveness::new(f, &cfg, &returned);
    for &value in liveness.travelling.iter().filter(|&&v| stack.values().all(|it| it != v)) {
        let live = liveness.live_in(&cfg, value);
        for site in sites.iter_mut().filter(|site| live.contains(site.after)) {
            let call = f.blocks[site.block].insts.last();
            if !call.is_some_and(|call| call.results.contains(&value)) {
                site.saved.iter_mut().for_each(|saved| saved.push(value));
            }
        }
    }
}

/// Replaces the call with a jump, and returns the block that the callee must come back to.
fn link(
    f: &mut Function,
    site: &Site,
    callee: &Body,
    stack: Stack,
    (return_to, number): (Value, u32),
) -> Block {
    let call = f.blocks[site.block].insts.pop().expect("a site ends with its call");
    let b = Builder::new(f, site.block);
    b.offset.set(call.offset);
    let local = Access::plain(Space::Local);
    let held = |value: Value| b.ty(value).max(Type::I32);
    // In a recursive call, the callee's values are the caller's too.
    let snapshot = |values: &[Value]| -> Vec<Value> {
        values.iter().map(|&value| b.unary(crate::ir::Op::Copy, value)).collect()
    };

    // Even a call that saves nothing takes some stack, so that endless recursion ends.
    let mut area = Area { bytes: site.saved.is_some().into(), align: 1 };
    let places: FxHashMap<Value, u32> = (site.saved.iter().flatten())
        .filter_map(|&value| {
            Some((value, area.place(held(value).bytes().into(), held(value).bytes(), u32::MAX)?))
        })
        .collect();
    let saved = || site.saved.iter().flatten().map(|value| (*value, places[value]));
    let start = frames::push(&b, stack, area);
    for (value, offset) in saved() {
        b.store(local, b.add(start, offset), b.cast(value, held(value)));
    }
    for (&param, arg) in callee.params.iter().zip(snapshot(&call.args)) {
        b.assign(param, arg);
    }
    b.assign(return_to, number);
    let landing = b.new_block();
    b.end(Terminator::Jump(callee.entry.into()), landing);

    let results = snapshot(&callee.returns);
    b.assign(stack.top, b.sub(stack.top, area.bytes.next_multiple_of(STACK_ALIGN)));
    for (value, offset) in saved() {
        let loaded = b.load(local, b.add(stack.top, offset), held(value));
        b.assign(
            value,
            if b.ty(value) == Type::I1 { b.ne(loaded, 0) } else { b.cast(loaded, b.ty(value)) },
        );
    }
    for (&to, result) in call.results.iter().zip(results) {
        b.assign(to, result);
    }
    b.fall_into(site.after);
    landing
}
