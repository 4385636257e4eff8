//! Stack space for what cannot be done in registers.

use rustc_hash::FxHashMap;

use super::writer::{Reg, Ty, Writer};
use crate::ir::{Inst, Op, Value};
use crate::runtime::WARP;

pub struct Scratch {
    /// Through these, loops over lanes read and write vectors.
    pub buffers: [Reg; 4],
    /// The operands and results of matrix instructions.
    pub matrix_buffers: Vec<Reg>,
    /// The values that lanes pick their own from, each with its place once it has one.
    pub shelves: FxHashMap<Value, Option<Reg>>,
    /// The results that lanes leave one by one, by their numbers.
    pub deposits: FxHashMap<u32, Reg>,
}

impl Scratch {
    pub fn new<'a>(
        w: &Writer,
        insts: impl Iterator<Item = &'a Inst> + Clone,
        width: u32,
        matrix_buffers: usize,
    ) -> Self {
        let matrices = insts.clone().filter(|inst| matches!(inst.op, Op::Matrix(_)));
        let registers = matrices.map(|inst| inst.args.len().max(inst.results.len())).max();
        let picks = insts.filter(|inst| inst.op == Op::FirstLane);
        Self {
            deposits: FxHashMap::default(),
            buffers: [(); 4].map(|()| w.alloca(Ty::I64.times(4 * width))),
            matrix_buffers: registers.map_or(Vec::new(), |count| {
                let words = Ty::I32.times((WARP * count.max(1)) as u32);
                (0..matrix_buffers).map(|_| w.alloca(words)).collect()
            }),
            shelves: picks.map(|inst| (inst.args[0], None)).collect(),
        }
    }
}
