//! How a block's threads are dealt into gangs.

use crate::analysis::{Cfg, Loops, Scope, Shape};
use crate::ir::{Function, Inst, Op, Space, Type};
use crate::options::{BlockShape, GANG_WIDTHS, Isa, Options};
use crate::runtime::WARP;

/// The width that wastes few lanes on blocks of any shape.
const USUAL_WIDTH: u32 = 16;

#[derive(Clone, Copy, Debug)]
pub struct Gangs {
    pub block: BlockShape,
    pub width: u32,
    /// Whether each row of the block starts a gang, so that lanes differ in x alone.
    pub follow_rows: bool,
}

impl Gangs {
    pub fn warps(block: BlockShape) -> Self {
        Self::linear(block, WARP as u32)
    }

    /// The best gangs for a kernel that runs in lockstep.
    pub fn choose(f: &Function, options: &Options) -> Self {
        let block = options.block;
        if sees_warps(f) {
            return Self::warps(block);
        }
        // A report to the checker holds one warp.
        let widest = if options.check { WARP as u32 } else { u32::MAX };
        let forced = options.gang_width.filter(|width| GANG_WIDTHS.contains(width));
        let forced = forced.map(|width| width.min(widest));
        let BlockShape::Exact([x, y, z]) = block else {
            return Self { block, width: forced.unwrap_or(USUAL_WIDTH), follow_rows: true };
        };
        let narrower_fits = x.next_multiple_of(8) < x.next_multiple_of(USUAL_WIDTH) && x < 32;
        let width = forced.unwrap_or_else(|| {
            let best = best_width(f, options.isa).min(widest);
            let fitting = [best, best / 2].into_iter().find(|it| *it >= USUAL_WIDTH && x % it == 0);
            fitting.unwrap_or(if narrower_fits { 8 } else { USUAL_WIDTH })
        });
        // Rows this short would leave most lanes idle.
        if 2 * x <= width && y * z > 1 {
            return Self::linear(block, width);
        }
        Self { block, width, follow_rows: true }
    }

    fn linear(block: BlockShape, width: u32) -> Self {
        let follow_rows = match block {
            BlockShape::Exact([x, y, z]) => x % width == 0 || y * z == 1,
            BlockShape::Line => true,
            BlockShape::Any => false,
        };
        Self { block, width, follow_rows }
    }

    /// Whether every gang has a thread in each of its lanes.
    pub fn are_full(&self) -> bool {
        let BlockShape::Exact([x, y, z]) = self.block else { return false };
        (if self.follow_rows { x } else { x * y * z }) % self.width == 0
    }

    pub fn scope(&self) -> Scope {
        let (width, aligned) = (self.width, self.width.ilog2());
        let counting = |zeros: u32| Shape::Linear { stride: 1, zeros };
        let (row, plane) = match self.block {
            BlockShape::Exact([x, y, z]) => ((y * z > 1).then_some(x), Some(x * y)),
            BlockShape::Line => (None, None),
            BlockShape::Any => (Some(1), None),
        };
        if self.follow_rows {
            let thread_index = counting(row.map_or(aligned, |x| x.trailing_zeros().min(aligned)));
            return Scope {
                width,
                thread_id: [counting(aligned), Shape::UNIFORM, Shape::UNIFORM],
                thread_index,
            };
        }
        let z = if plane.is_some_and(|threads| threads % width == 0) {
            Shape::UNIFORM
        } else {
            Shape::Varying
        };
        Scope {
            width,
            thread_id: [Shape::Varying, Shape::Varying, z],
            thread_index: counting(aligned),
        }
    }
}

/// Two registers of words are enough independent work to hide latency, with few spills.
fn best_width(f: &Function, isa: Isa) -> u32 {
    let words = if isa == Isa::Avx512 { 16 } else { 8 };
    if is_long_formula(f) { 4 * words } else { 2 * words }
}

/// Whether the kernel is little but a long chain of `f32` arithmetic. One gang's chain then fills
/// the processor's window, so only a wider gang gives it more to do at once.
fn is_long_formula(f: &Function) -> bool {
    let cfg = Cfg::new(f);
    let insts = || cfg.blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let is_single =
        |inst: &&Inst| matches!(inst.op, Op::Float(_)) && f.ty(inst.args[0]) == Type::I32;
    let (all, floats) = (insts().count(), insts().filter(is_single).count());
    (64..512).contains(&floats)
        && all < 3 * floats
        && f.entries.len() == 1
        && Loops::new(&cfg).all.is_empty()
}

/// Old reductions rely on a warp's lanes taking each volatile shared access together.
fn sees_warps(f: &Function) -> bool {
    Cfg::new(f).blocks.iter().flat_map(|&block| &f.blocks[block].insts).any(|inst| match inst.op {
        Op::Load(access) | Op::Store(access) => access.volatile && access.space != Space::Global,
        op => matches!(op, Op::Collective(_) | Op::ActiveLanes),
    })
}
