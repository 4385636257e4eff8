//! Orders each block's instructions so that independent chains of arithmetic take turns.
//!
//! PTX has one formula after another, and LLVM keeps that order. A processor looks only some
//! dozens of instructions ahead, which is less than one `expf` of a gang, and so it waits at every
//! step. Here a later instruction comes forward whenever the next would wait, while registers last.

use rustc_hash::FxHashMap;

use crate::analysis::{Flow, Order, Scope, divider_bound};
use crate::ir::{BlockData, FloatOp, Function, Inst, IntOp, Op, Set, Type, Value};
use crate::options::Tuning;

/// A processor sees all of a block with less arithmetic than this.
const FEWEST_FLOATS: usize = 24;
/// How far ahead an instruction may be taken from.
const WINDOW: usize = 160;
/// Times are in quarters of a cycle.
const CYCLE: u32 = 4;

/// Twice what AVX-512 has: a spill costs less than a wait. With AVX2's few registers, nothing is gained.
const REGISTERS: u32 = 64;
const REGISTER_BITS: u32 = 512;

struct Machine<'a> {
    f: &'a Function,
    flow: &'a Flow,
    width: u32,
}

pub fn run(f: &mut Function, scope: &Scope, tuning: Tuning) {
    let order = Order::new(f);
    let flow = Flow::in_scope(f, &order, scope);
    // No order helps these. On Intel's processors, half of their roots are formulas.
    let waiting =
        if tuning == Tuning::Intel { Set::new() } else { divider_bound(f, &order, &flow) };
    for &block in &order.blocks {
        let floats = f.blocks[block].insts.iter().filter(|it| matches!(it.op, Op::Float(_)));
        if floats.count() < FEWEST_FLOATS
            || order.loops.innermost[block].is_some_and(|it| waiting.contains(it))
        {
            continue;
        }
        let places = Machine { f, flow: &flow, width: scope.width }.order(&f.blocks[block]);
        let insts = &mut f.blocks[block].insts;
        *insts = places.into_iter().map(|place| insts[place].clone()).collect();
    }
}

impl Machine<'_> {
    fn registers_of(&self, value: Value) -> u32 {
        match (self.flow.shape(self.f, value).stride(), self.f.ty(value)) {
            (Some(_), _) | (_, Type::I1) => 0,
            (None, ty) => (self.width * ty.bits()).div_ceil(REGISTER_BITS),
        }
    }

    /// How long an instruction keeps the next from starting, and how long its result takes.
    fn times(&self, inst: &Inst) -> [u32; 2] {
        let values = inst.results.iter().chain(&inst.args);
        let registers = values.map(|&it| self.registers_of(it)).max().unwrap_or(0);
        let (each, cycles) = match inst.op {
            _ if registers == 0 => (0, 0),
            Op::Float(FloatOp::Div | FloatOp::Sqrt) => (2, 12 + 3 * registers),
            Op::Float(FloatOp::Fma | FloatOp::Mul) | Op::DirectedFma(_) | Op::Int(IntOp::Mul) => {
                (2, 4)
            }
            Op::FloatCompare(_) | Op::Compare(_) | Op::Collective(_) => (2, 5),
            Op::Float(_) | Op::IntToFloat { .. } | Op::FloatToWord(_) => (1, 3),
            _ => (1, 2),
        };
        [each * registers, cycles * CYCLE]
    }

    fn order(&self, data: &BlockData) -> Vec<usize> {
        let insts = &data.insts;
        let mut uses: FxHashMap<Value, u32> = FxHashMap::default();
        data.uses().for_each(|value| *uses.entry(value).or_default() += 1);
        // When each result is there, once its instruction has a place.
        let mut ready: FxHashMap<Value, Option<u32>> =
            insts.iter().flat_map(|inst| &inst.results).map(|&it| (it, None)).collect();
        let foreign = uses.keys().filter(|value| !ready.contains_key(value));
        let mut filled: u32 = foreign.map(|&it| self.registers_of(it)).sum();
        let (mut waiting, mut placed, mut now) = (Vec::new(), Vec::new(), 0);
        while placed.len() < insts.len() {
            waiting.extend(placed.len() + waiting.len()..insts.len().min(placed.len() + WINDOW));
            let start = |inst: &Inst| {
                let operands = inst.args.iter().filter_map(|arg| ready.get(arg));
                operands.copied().try_fold(now, |latest, own| Some(latest.max(own?)))
            };
            let growth = |inst: &Inst| {
                let made: u32 = inst.results.iter().map(|&it| self.registers_of(it)).sum();
                let last_uses = inst.args.iter().filter(|arg| uses[arg] == 1);
                made.saturating_sub(last_uses.map(|&it| self.registers_of(it)).sum())
            };
            let (mut best, mut is_first_effect) = (None, true);
            for (rank, inst) in waiting.iter().map(|&place| &insts[place]).enumerate() {
                let may_pass = inst.op.is_pure() || std::mem::take(&mut is_first_effect);
                let Some(start) = start(inst).filter(|_| may_pass) else { continue };
                let fits = rank == 0 || growth(inst) == 0 || filled + growth(inst) <= REGISTERS;
                if fits && best.is_none_or(|(earliest, _)| start < earliest) {
                    best = Some((start, rank));
                }
                if best.is_some_and(|(earliest, _)| earliest == now) {
                    break;
                }
            }
            let (start, rank) = best.expect("the first that waits has its operands");
            let place = waiting.remove(rank);
            let [busy, latency] = self.times(&insts[place]);
            for &result in &insts[place].results {
                ready.insert(result, Some(start + latency));
                filled += self.registers_of(result);
            }
            for arg in &insts[place].args {
                let left = uses.get_mut(arg).expect("it is used here");
                *left -= 1;
                filled -= if *left == 0 { self.registers_of(*arg) } else { 0 };
            }
            now = start + busy;
            placed.push(place);
        }
        placed
    }
}
