//! Bytecode, made ready to run on this processor.

use gantry_simt::Isa;
use gantry_simt::bytecode::{Block, Bytecode, CHUNK, End, IntOp, Kind, Span, Step};
use gantry_simt::runtime::Layout;

use crate::arithmetic::{self, Routine, Sizes};
use crate::simd::Simd;

/// One variant of a kernel.
pub struct Program {
    pub(crate) code: Bytecode,
    pub(crate) layout: Layout,
    /// Tells it from every other program that the process has had.
    pub(crate) serial: u64,
    pub(crate) simd: Simd,
    /// Of lanes, in each register.
    pub(crate) chunks: usize,
    /// One for each operation.
    pub(crate) routines: Vec<(Routine, Sizes)>,
    /// The work of one run through each block.
    pub(crate) work: Vec<u64>,
    /// For each region that starts a stage, the regions of that stage.
    pub(crate) stages: Vec<Vec<u32>>,
}

impl Program {
    /// # Safety
    /// [`gantry_simt::translate`] made the code and the layout together, and this processor has
    /// the vector extension.
    pub unsafe fn new(code: Bytecode, layout: Layout, isa: Isa) -> Self {
        // SAFETY: as the caller promises.
        let simd = unsafe { Simd::new(isa) };
        let chunks = (layout.gang_width as usize).div_ceil(CHUNK);
        let operations = code.operations.iter();
        let routines =
            operations.map(|&it| (simd.choose(arithmetic::routines(it)), Sizes::new(it, chunks)));
        let mut stages = vec![Vec::new(); code.regions.len()];
        for (region, number) in code.regions.iter().zip(0..) {
            stages[region.stage as usize].push(number);
        }
        Self {
            serial: gantry_os::serial_number(),
            routines: routines.collect(),
            work: code.blocks.iter().map(|block| work_of(&code, block)).collect(),
            code,
            layout,
            simd,
            chunks,
            stages,
        }
    }

    /// The [work](crate::Run::pulse) of taking every step once.
    pub fn size(&self) -> u64 {
        self.work.iter().sum()
    }
}

fn work_of(code: &Bytecode, block: &Block) -> u64 {
    let of_step = |step: &Step| match *step {
        Step::Compute { operation, .. } => match code.operations[operation as usize].kind {
            Kind::Int(IntOp::Div { .. } | IntOp::Rem { .. }) => 16,
            _ => 1,
        },
        Step::Load { to: elements, .. } | Step::Store { from: elements, .. } => {
            8 * elements.range().len() as u64
        }
        Step::Collective { .. } | Step::Meet(..) | Step::Offer(_) | Step::Locate { .. } => 8,
        // The product itself takes as long in compiled code.
        Step::Matrix { to, args, .. } => (to.range().len() + args.range().len()) as u64,
        Step::Atomic { .. } | Step::Service { .. } => 64,
        Step::Reach { .. }
        | Step::Bound { .. }
        | Step::CheckAccess { .. }
        | Step::Measure { .. } => 4,
        _ => 1,
    };
    let of_span = |span: Span| code.steps[span.range()].iter().map(of_step).sum::<u64>();
    let of_end = match block.end {
        End::Jump(edge) => 2 + of_span(edge.steps),
        End::Branch(_, [yes, no]) => 4 + of_span(yes.steps).max(of_span(no.steps)),
        _ => 4,
    };
    of_span(block.steps) + of_end
}
