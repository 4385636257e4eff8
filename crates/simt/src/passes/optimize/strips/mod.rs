//! Has a kernel run in [strips](crate::runtime::strips), if it allows that and gains by it.
//!
//! The thread's x becomes its column, and the block's x becomes 0. For strips along y, the two axes
//! first change places.

mod columns;
mod gain;

use super::simplify;
use crate::analysis::Cfg;
use crate::ir::{Block, Function, Inst, Op, Space, Special, Terminator, Type};
use crate::runtime::strips::Axis;

/// A longer kernel has little to gain, beside the time that it takes to find out.
const LONGEST: usize = 4096;
/// A block of one row that is longer than this is as good as a strip.
const NARROW_COLUMNS: u32 = 32;

/// The kernel for strips. `f` must be in SSA form, and made for blocks of this size.
pub fn convert(f: &Function, size @ [x, y, z]: [u32; 3]) -> Option<(Function, Axis)> {
    let blocks = Cfg::new(f).blocks;
    let insts = || blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let waits = |&block: &Block| matches!(f.blocks[block].end, Terminator::Yield(..));
    let allows = (x <= NARROW_COLUMNS || y * z > 1)
        && insts().count() <= LONGEST
        && insts().all(|inst| is_unaware_of_blocks(inst.op))
        && !blocks.iter().any(waits);
    let in_strips = |f: &Function, size: [u32; 3]| {
        let mut new = columns::knows_only_columns(f, &blocks, size[0]).then(|| f.clone())?;
        use_columns(&mut new, &blocks, size[0]);
        Some(new)
    };
    let along_x = allows.then(|| in_strips(f, size))?;
    if along_x.as_ref().is_some_and(|new| gain::gains([f, new], size)) {
        return Some((along_x?, Axis::X));
    }
    (y > 1 && !gain::is_dense(f, size)).then_some(())?;
    let (turned, size) = (transposed(f, &blocks), Axis::Y.first(size));
    let along_y = in_strips(&turned, size).filter(|new| gain::gains([&turned, new], size))?;
    Some((along_y, Axis::Y))
}

/// To find the block of a fault, a strip is run again. So it may do nothing but load and store.
fn is_unaware_of_blocks(op: Op) -> bool {
    use Special::*;
    match op {
        Op::Special(special) => {
            matches!(special, ThreadId(_) | BlockId(_) | Symbol(_) | ArgumentAddress(_))
        }
        Op::ToGeneric(_) | Op::FromGeneric(_) => false,
        Op::Load(access) | Op::Store(access) => {
            matches!(access.space, Space::Global | Space::Generic) && !access.volatile
        }
        op => op.is_pure() || matches!(op, Op::TrapIf(_)),
    }
}

fn transposed(f: &Function, blocks: &[Block]) -> Function {
    let mut f = f.clone();
    for &block in blocks {
        for inst in &mut f.blocks[block].insts {
            if let Op::Special(Special::ThreadId(axis @ 0..2) | Special::BlockId(axis @ 0..2)) =
                &mut inst.op
            {
                *axis ^= 1;
            }
        }
    }
    f
}

fn use_columns(f: &mut Function, blocks: &[Block], columns: u32) {
    let zero = f.int(Type::I32, 0);
    for &block in blocks {
        for inst in &mut f.blocks[block].insts {
            match inst.op {
                Op::Special(Special::BlockId(0)) if columns > 1 => {
                    *inst = Inst::copy(inst.results[0], zero);
                }
                Op::Special(Special::ThreadId(0) | Special::BlockId(0)) => {
                    inst.op = Op::Special(Special::Column);
                }
                _ => {}
            }
        }
    }
    simplify::run(f);
}
