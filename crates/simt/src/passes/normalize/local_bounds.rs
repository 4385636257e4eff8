//! Ends a block whose access is so far outside a thread's local memory that a GPU faults.
//!
//! Here it would land in the memory of another gang. Nearer overruns are left to `gantry check`.

use rustc_hash::FxHashMap;

use crate::analysis::{AtMost, Cfg, Dependence};
use crate::ir::{Block, Builder, Function, Inst, IntOp, Op, Set, Space, Special, Type, Value};
use crate::options::Options;
use crate::runtime::Trap;

/// How far past the end of the kernel's frame an H100 lets a thread go.
const PAST_THE_END: u32 = 576;
/// Accesses at most this far apart share one test, which is so much the stricter.
const NEAR: u32 = 128;

pub fn run(f: &mut Function, local_bytes: u32, options: &Options) {
    let end = local_bytes + PAST_THE_END - NEAR;
    // Before the frame lies the rest of the stack.
    let before = options.stack_bytes.saturating_sub(local_bytes).saturating_sub(NEAR);
    let (bounds, blocks) = (AtMost::find(f, options.block), Cfg::new(f).blocks);
    let offset_from = |inst: &Inst| {
        let constant = (inst.op == Op::Int(IntOp::Add)).then(|| f.constant(inst.args[1]))??;
        Some((inst.results[0], (inst.args[0], constant as u32)))
    };
    let insts = blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let offsets: FxHashMap<Value, (Value, u32)> = insts.filter_map(offset_from).collect();
    let generic = may_point_there(f, &blocks);
    for block in blocks {
        let mut tested: FxHashMap<Value, u32> = FxHashMap::default();
        for inst in std::mem::take(&mut f.blocks[block].insts) {
            if let Op::Load(access) | Op::Store(access) = inst.op
                && (access.space == Space::Local
                    || access.space == Space::Generic && generic.contains(inst.args[0]))
            {
                let address = inst.args[0];
                let (base, offset) = offsets.get(&address).copied().unwrap_or((address, 0));
                let is_near = |&at: &u32| (offset.wrapping_sub(at) as i32).unsigned_abs() <= NEAR;
                if (access.space == Space::Generic
                    || bounds.of(f, address).0.is_none_or(|most| most >= end))
                    && !tested.get(&base).is_some_and(is_near)
                {
                    tested.insert(base, offset);
                    let b = Builder::new(f, block);
                    b.offset.set(inst.offset);
                    let is_far =
                        |offset| b.ult(b.like(offset, before + end - 1), b.add(offset, before));
                    let is_far = if access.space == Space::Local {
                        is_far(address)
                    } else {
                        let own = b.emit(Op::ToGeneric(Space::Local), &[b.word(0)], Type::I64);
                        let place = b.sub(address, b.special(Special::AllLocal));
                        b.and(
                            b.ult(place, b.special(Special::AllLocalBytes)),
                            is_far(b.sub(address, own)),
                        )
                    };
                    b.push(Op::TrapIf(Trap::FarLocal), &[is_far], &[]);
                }
            }
            f.blocks[block].insts.push(inst);
        }
    }
}

/// The values that may be generic addresses in local memory.
fn may_point_there(f: &Function, blocks: &[Block]) -> Set<Value> {
    let insts = || blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let mut sources = Vec::from_iter(
        insts().filter(|it| it.op == Op::ToGeneric(Space::Local)).map(|it| it.results[0]),
    );
    if sources.is_empty() {
        return Set::new();
    }
    let dependence = Dependence::new(f, blocks, |inst| inst.op.is_pure());
    let direct = dependence.after(sources.iter().copied());
    // One that is kept in memory may come back from any load.
    let keeps = |it: &Inst| it.args.iter().skip(1).any(|&it| direct.contains(it));
    if insts().any(|it| matches!(it.op, Op::Store(_) | Op::Atomic(..)) && keeps(it)) {
        let loads = insts().filter(|it| matches!(it.op, Op::Load(_) | Op::Atomic(..)));
        sources.extend(loads.flat_map(|it| it.results.iter().copied()));
    }
    dependence.after(sources)
}
