//! How a block's threads are dealt into gangs.

mod width;

pub use width::UNROLLED_LANES;

use crate::analysis::{Cfg, Flow, Order, Rows, Scope, Shape};
use crate::ir::{Function, Op, Space, Special};
use crate::options::{BlockShape, GANG_WIDTHS, Isa, Options};
use crate::runtime::WARP;
use width::Survey;

/// The width that wastes few lanes on blocks of any shape.
const USUAL_WIDTH: u32 = 16;
const WIDEST: u32 = 64;
/// Shorter rows are not worth a vector access each.
const SHORTEST_ROW: u32 = 4;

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
        if options.counting.accesses || options.debug || sees_warps(f) {
            return Self::warps(block);
        }
        // A report to the checker holds one warp.
        let widest = if options.check { WARP as u32 } else { u32::MAX };
        let forced = options.gang_width.filter(|width| GANG_WIDTHS.contains(width));
        let forced = forced.map(|width| width.min(widest));
        if let BlockShape::Strip(_) = block {
            let best = || Survey::new(f, block).best_width(options.isa, u32::MAX);
            return Self { block, width: forced.unwrap_or_else(best), follow_rows: true };
        }
        let BlockShape::Exact([x, y, z]) = block else {
            return Self { block, width: forced.unwrap_or(USUAL_WIDTH), follow_rows: true };
        };
        let width = match forced {
            Some(width) => width,
            None => {
                let survey = Survey::new(f, block);
                let best = survey.best_width(options.isa, x * y * z).min(widest);
                let is_tiled =
                    options.isa != Isa::Portable && x == USUAL_WIDTH && x * y % WIDEST == 0;
                let has_rows =
                    (8..WIDEST).contains(&x) && WIDEST.is_multiple_of(x) && x * y % WIDEST == 0;
                let is_widest =
                    (is_tiled && survey.multiplies_tiles()) || (has_rows && survey.transposes());
                if is_widest && widest >= WIDEST {
                    return Self::linear(block, WIDEST);
                }
                if x % best != 0
                    && x * y * z % best == 0
                    && best > USUAL_WIDTH
                    && survey.may_cross_rows(x % USUAL_WIDTH == 0 && options.isa == Isa::Avx512)
                {
                    return Self::linear(block, best);
                }
                fit_to_rows(best, x)
            }
        };
        // Rows this short would leave most lanes idle.
        if 2 * x <= width && y * z > 1 {
            return Self::linear(block, width);
        }
        Self { block, width, follow_rows: true }
    }

    fn linear(block: BlockShape, width: u32) -> Self {
        let follow_rows = match block {
            BlockShape::Exact([x, y, z]) => x % width == 0 || y * z == 1,
            BlockShape::Line | BlockShape::Strip(_) => true,
            BlockShape::Any => false,
        };
        Self { block, width, follow_rows }
    }

    /// Whether every gang has a thread in each of its lanes.
    pub fn are_full(&self) -> bool {
        let BlockShape::Exact([x, y, z]) = self.block else { return false };
        (if self.follow_rows { x } else { x * y * z }) % self.width == 0
    }

    /// The size of the blocks, if they are run in strips.
    pub fn strip(&self) -> Option<[u32; 3]> {
        if let BlockShape::Strip(size) = self.block { Some(size) } else { None }
    }

    /// How many there are, if all are full.
    pub fn full_count(&self) -> Option<u32> {
        let BlockShape::Exact([x, y, z]) = self.block else { return None };
        self.are_full().then_some(x * y * z / self.width)
    }

    /// What is known of each row, if a gang holds several.
    pub fn rows(&self, f: &Function, order: &Order, flow: &Flow) -> Option<Rows> {
        let BlockShape::Exact([x, y, _]) = self.block else { return None };
        let lanes = 1 << x.trailing_zeros();
        let are_whole = lanes == x && x * y % self.width == 0;
        (!self.follow_rows && lanes >= SHORTEST_ROW)
            .then(|| Rows::new(f, order, flow, lanes, are_whole))
    }

    /// What rises from each lane to the next, through all gangs. Idle lanes at the end of a row
    /// have the indices of the next row's threads.
    pub fn counters(&self) -> &'static [Special] {
        match self.block {
            BlockShape::Exact([_, 1, 1]) | BlockShape::Line => {
                &[Special::ThreadIndex, Special::ThreadId(0)]
            }
            _ if self.follow_rows && !self.are_full() => &[],
            _ => &[Special::ThreadIndex],
        }
    }

    pub fn scope(&self) -> Scope {
        let (width, aligned) = (self.width, self.width.ilog2());
        let counting = |zeros: u32| Shape::Linear { stride: 1, zeros };
        let (row, plane) = match self.block {
            BlockShape::Exact([x, y, z]) => ((y * z > 1).then_some(x), Some(x * y)),
            BlockShape::Line => (None, None),
            BlockShape::Any | BlockShape::Strip(_) => (Some(1), None),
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

/// The widest gang up to `best` that leaves few lanes idle in rows of `x` threads.
fn fit_to_rows(best: u32, x: u32) -> u32 {
    let wastes_less = x.next_multiple_of(8) < x.next_multiple_of(USUAL_WIDTH) && x < 32;
    let fits = |width: &u32| *width <= best && 8 * x.next_multiple_of(*width) <= 9 * x;
    [64, 32].into_iter().find(fits).unwrap_or(if wastes_less { 8 } else { USUAL_WIDTH.min(best) })
}

/// Old reductions rely on a warp's lanes taking each volatile shared access together.
fn sees_warps(f: &Function) -> bool {
    Cfg::new(f).blocks.iter().flat_map(|&block| &f.blocks[block].insts).any(|inst| match inst.op {
        Op::Load(access) | Op::Store(access) => access.volatile && access.space != Space::Global,
        op => matches!(op, Op::Collective(_) | Op::ActiveLanes | Op::Matrix(_)),
    })
}
