//! Places each function's own memory in the thread's local memory.
//!
//! A function that cannot be entered twice gets a fixed place, above those of its callers. The
//! others take theirs from the stack, which comes last.
//!
//! A GPU's frames also hold the registers that a function saves for its caller, which only ptxas
//! knows. Where they are given, they are counted apart, and end a recursion where a GPU would.

use crate::ir::{Builder, Terminator, Type, Value};
use crate::lower::{Area, Body, CallGraph, MAX_LOCAL_BYTES, Program, Stack};
use crate::runtime::{STACK_ALIGN, Trap};

/// How much larger than a GPU's our frames may be, as those of small functions are.
const HEADROOM: u32 = 4;

/// Gives a kernel that recurses, and then the functions that do, their frames. Returns their names.
pub fn take_from_gpu(program: &mut Program, frame_bytes: &[u32]) -> Vec<String> {
    let graph = CallGraph::new(program);
    let recursive: Vec<_> =
        (1..program.bodies.len()).filter(|&it| graph.is_recursive(it)).collect();
    let kernel = (!recursive.is_empty()).then_some(0);
    let give = |(index, &bytes): (usize, &u32)| {
        program.bodies[index].gpu_frame_bytes = bytes.min(MAX_LOCAL_BYTES);
        program.bodies[index].name.clone()
    };
    kernel.into_iter().chain(recursive).zip(frame_bytes).map(give).collect()
}

/// Returns a thread's local memory, or `None` if it would be over the limit.
pub fn run(program: &mut Program, stack_bytes: u32) -> Option<Area> {
    let graph = CallGraph::new(program);
    let Program { function: f, bodies, stack, .. } = program;
    let mut starts = vec![0; bodies.len()];
    let mut fixed = Area { bytes: 0, align: STACK_ALIGN };
    let mut offsets = vec![None; bodies.len()];
    for group in graph.groups.iter().rev() {
        let start = group.iter().map(|&index| starts[index]).max()?;
        for &index in group {
            let (own, mut below) = (bodies[index].frame_area, Area { bytes: start, ..fixed });
            if !graph.is_recursive(index) {
                offsets[index] = Some(below.place(own.bytes.into(), own.align, MAX_LOCAL_BYTES)?);
            }
            fixed = Area { bytes: fixed.bytes.max(below.bytes), align: fixed.align.max(own.align) };
            for &callee in &graph.callees[index] {
                starts[callee] = below.bytes.max(starts[callee]);
            }
        }
    }
    let stack_start = fixed.bytes.next_multiple_of(STACK_ALIGN);
    let needs_stack = stack.has_alloca || offsets.contains(&None);
    // As on a GPU, the kernel's own memory counts against the limit.
    let own_bytes = bodies[0].frame_area.bytes.max(bodies[0].gpu_frame_bytes);
    let spare = stack_bytes.min(MAX_LOCAL_BYTES).saturating_sub(own_bytes);
    let is_counted =
        |(body, offset): (&Body, &Option<u32>)| offset.is_some() || body.gpu_frame_bytes > 0;
    let ours = match !stack.has_alloca && bodies.iter().zip(&offsets).all(is_counted) {
        true => (spare * HEADROOM).min(MAX_LOCAL_BYTES),
        false => spare,
    };
    let stack_bytes = if needs_stack { ours.next_multiple_of(STACK_ALIGN) } else { 0 };
    let has_gpu_frames = bodies.iter().any(|body| body.gpu_frame_bytes > 0);
    stack.gpu_spare = has_gpu_frames.then(|| f.new_value(Type::I32));

    for (index, body) in bodies.iter_mut().enumerate() {
        let top_at_entry = f.new_value(Type::I32);
        let gpu_bytes = body.gpu_frame_bytes;
        let gpu_spare = stack.gpu_spare.filter(|_| index > 0 && gpu_bytes > 0);
        if stack.has_alloca || offsets[index].is_none() {
            for block in body.blocks(f) {
                if matches!(f.blocks[block].end, Terminator::Return) {
                    let b = Builder::new(f, block);
                    b.assign(stack.top, top_at_entry);
                    if let Some(spare) = gpu_spare {
                        b.assign(spare, b.add(spare, gpu_bytes));
                    }
                }
            }
        }
        let prologue = f.new_block();
        let b = Builder::new(f, prologue);
        b.offset.set(body.offset);
        if index == 0 {
            b.assign(stack.top, stack_start);
            b.assign(stack.limit, stack_start + stack_bytes);
            stack.gpu_spare.into_iter().for_each(|it| b.assign(it, spare));
        }
        if let Some(spare) = gpu_spare {
            b.trap_if(b.ult(spare, gpu_bytes), Trap::StackOverflow);
            b.assign(spare, b.sub(spare, gpu_bytes));
        }
        b.assign(top_at_entry, stack.top);
        match offsets[index] {
            Some(offset) => b.assign(body.frame, offset),
            None => b.assign(body.frame, push(&b, *stack, body.frame_area)),
        }
        b.fall_into(std::mem::replace(&mut body.entry, prologue));
    }
    f.entries = vec![bodies[0].entry];
    Some(Area { bytes: if needs_stack { stack_start + stack_bytes } else { fixed.bytes }, ..fixed })
}

/// Takes `area` from the stack, and returns its offset.
pub fn push(b: &Builder<'_>, stack: Stack, area: Area) -> Value {
    let align = area.align.max(STACK_ALIGN);
    let start = b.and(b.add(stack.top, align - 1), !(align - 1));
    if area.bytes > 0 {
        b.assign(stack.top, b.add(start, area.bytes.next_multiple_of(STACK_ALIGN)));
        b.trap_if(b.ult(stack.limit, stack.top), Trap::StackOverflow);
    }
    start
}
