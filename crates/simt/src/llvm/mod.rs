//! Generates vector LLVM IR from a scheduled kernel.
//!
//! The code holds no undefined behaviour that an idle lane could set off: it uses no `nsw`-like
//! flags, and every shift, division and conversion is defined for all inputs.

mod accumulators;
mod address;
mod arithmetic;
mod atomic;
mod batches;
mod bit_selects;
mod boundaries;
mod cache;
mod channels;
mod check;
mod columns;
mod context;
mod control;
mod convoy;
mod count;
mod counters;
mod debug;
mod demanded;
mod division;
mod entry;
mod facts;
mod float_atomics;
mod halves;
mod hints;
mod lanes;
mod load;
mod lockstep;
mod masks;
mod matrix;
mod opcodes;
mod predicates;
mod reach;
mod records;
mod rereads;
mod rows;
mod scratch;
mod shortcuts;
mod signs;
mod slices;
mod spans;
mod state;
mod store;
mod strips;
mod tables;
mod tally;
mod transfer;
mod two_rows;
mod two_runs;
mod unrolled;
mod updates;
mod value;
mod warp;
mod writer;
mod x86;

use std::cell::RefCell;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::analysis::{Flow, Loop, Order};
use crate::guards::Guards;
use crate::ir::{Fence, Function, Inst, IntOp, Op, Value};
use crate::options::{Isa, Options};
use crate::pipeline::Memory;
use crate::runtime::Layout;
use crate::runtime::convoy::Pauses;
use crate::runtime::totals::Counters;
use crate::schedule::Scheduled;
use batches::Batch;
use cache::Streams;
use context::{Context, Gang};
use debug::Debug;
pub use debug::Lines;
use facts::Facts;
use lanes::{Lanes, Mask};
use reach::Tests;
use rereads::Loaded;
use scratch::Scratch;
use state::State;
use tally::Tally;
use writer::{Reg, Ty, Writer};

/// The code arrives vectorised and mostly folded, so a short pipeline gets nearly all that `-O2`
/// would, in a fraction of the time.
const PASSES: &str = "function(sroa,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,\
    loop-mssa(licm),early-cse<memssa>,simplifycfg,adce)";

/// What [unrolled] regions pass to one another need not be stored.
const UNROLLED_PASSES: &str = "function(sroa,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,\
    loop-mssa(licm),early-cse<memssa>,simplifycfg,dse,adce)";

const UNOPTIMIZED_PASSES: &str = "function(sroa,early-cse,simplifycfg)";

/// A kernel as LLVM IR, for one set of [`Options`].
#[derive(Clone, Debug)]
pub struct Compiled {
    /// A module with no target triple or data layout, which defines [`crate::runtime::ENTRY`].
    pub llvm_ir: String,
    /// The pipeline to run over it before code generation, as `opt -passes` takes it.
    pub llvm_passes: &'static str,
    /// What the code needs at run time.
    pub layout: Layout,
}

pub fn emit(
    kernel: &Scheduled,
    memory: Memory,
    options: &Options,
    lines: Option<&Lines>,
) -> Compiled {
    let (f, gangs) = (&kernel.function, kernel.gangs);
    let options = &Options { block: gangs.block, ..*options };
    let order = Order::new(f);
    let flow = Flow::in_scope(f, &order, &gangs.scope());
    let w = Writer::default();
    let mut e = Emitter::new(&w, kernel, &order, &flow, &memory, options);
    e.debug = lines.map(|lines| Debug::new(&w, lines));
    let signature = e.entry_function();
    let (attachment, debug_info) =
        e.debug.map(|it| (Debug::attachment(), it.finish(kernel.offset))).unwrap_or_default();
    let (state_bytes, gathers, sites) = (e.state.bytes, e.gathers.into_inner(), e.tests.sites);
    let llvm_passes = match options.optimize {
        true if e.facts.unrolled.iter().any(Option::is_some) => UNROLLED_PASSES,
        true => PASSES,
        false => UNOPTIMIZED_PASSES,
    };
    let (pointers, counters, bounds_hints) = (e.guards.proofs.pointers, e.counters, e.bounds_hints);
    let (matrix_instructions, pauses, carried_bytes) =
        (e.matrix_instructions, e.pauses, e.carried_bytes);
    Compiled {
        llvm_ir: w.finish(&format!("{signature} {}{attachment}", attributes(options.isa)))
            + &debug_info,
        llvm_passes,
        layout: Layout {
            state_bytes,
            carried_bytes,
            pauses,
            bounds_hints,
            gathers,
            matrix_instructions,
            pointers,
            counters,
            sites,
            ..memory.into_layout(kernel, &order)
        },
    }
}

/// LLVM aligns the stack for variables but not for spills, which could then straddle two pages. That
/// made a kernel five times as slow, by the luck of where the stack began.
fn attributes(isa: Isa) -> String {
    let bits = isa.register_bits();
    format!(
        r#"nounwind null_pointer_is_valid alignstack(64) "prefer-vector-width"="{bits}" "min-legal-vector-width"="{bits}""#
    )
}

struct Emitter<'a> {
    w: &'a Writer,
    kernel: &'a Scheduled,
    f: &'a Function,
    order: &'a Order,
    flow: &'a Flow,
    memory: &'a Memory,
    options: &'a Options,
    width: u32,
    facts: Facts<'a>,
    guards: Guards<'a>,
    tests: Tests,
    context: Context,
    state: State,
    scratch: Scratch,
    /// The gang that the current region runs.
    gang: Gang,
    /// The lanes that run the current block. Never none.
    mask: Mask,
    values: SecondaryMap<Value, Option<Lanes>>,
    /// Single lanes of them, as far as the current block has needed those.
    in_lanes: RefCell<FxHashMap<(Value, u32), Reg>>,
    /// Loaded bytes, as the words that they become.
    widened_bytes: SecondaryMap<Value, Option<Reg>>,
    signs: RefCell<signs::Signs>,
    gathers: RefCell<Vec<u32>>,
    matrix_instructions: Vec<gantry_tensor::Instruction>,
    debug: Option<Debug<'a>>,
    /// The variable that says that checked code has come to a barrier, if the block reports those.
    at_barrier: Option<Reg>,
    /// Where the current region adds up its last atomic, if it does.
    tally: Option<Tally>,
    batches: Vec<Batch>,
    /// Those that pass from block to block, and their size.
    inherited: Vec<Batch>,
    carried_bytes: u32,
    counters: Option<Counters>,
    streams: Option<Streams>,
    cut: Option<strips::Cut>,
    pauses: Option<Pauses>,
    bounds_hints: bool,
    /// Those of the current block.
    loaded: Vec<Loaded>,
    held: Option<halves::Held>,
    /// What each of its hints would have fetched.
    wanted_lines: Vec<Vec<hints::Line>>,
}

impl<'a> Emitter<'a> {
    fn new(
        w: &'a Writer,
        kernel: &'a Scheduled,
        order: &'a Order,
        flow: &'a Flow,
        memory: &'a Memory,
        options: &'a Options,
    ) -> Self {
        let (f, width) = (&kernel.function, kernel.gangs.width);
        let insts = || order.blocks.iter().flat_map(|&block| &f.blocks[block].insts);
        let argument_ends = insts().filter_map(|inst| {
            let Op::Argument(offset) = inst.op else { return None };
            Some(u64::from(offset) + u64::from(Ty::from(f.ty(inst.results[0])).bytes()))
        });
        let context = Context::new(w, kernel.gangs.block, argument_ends.max().unwrap_or(0));
        let facts = Facts::new(kernel, order, flow, options);
        let guards = Guards::new(f, &order.blocks, memory, options);
        let tests = Tests::new(w, context.block, guards.proofs.pointers.len());
        let may_defer = options.optimize && !options.debug && kernel.lockstep;
        let counters = may_defer
            .then(|| counters::find(f, order, &guards.proofs, &facts.strides, &facts.used));
        Self {
            w,
            kernel,
            f,
            order,
            flow,
            memory,
            options,
            width,
            scratch: Scratch::new(w, insts(), width, facts.accumulators.buffers),
            facts,
            guards,
            tests,
            context,
            state: State::new(w, kernel, flow),
            gang: Gang::default(),
            mask: Mask::full(width),
            values: SecondaryMap::new(),
            in_lanes: RefCell::default(),
            gathers: RefCell::default(),
            matrix_instructions: Vec::new(),
            debug: None,
            at_barrier: None,
            tally: None,
            batches: Vec::new(),
            inherited: Vec::new(),
            carried_bytes: 0,
            counters: counters.flatten(),
            streams: None,
            cut: None,
            pauses: None,
            bounds_hints: false,
            loaded: Vec::new(),
            held: None,
            widened_bytes: SecondaryMap::new(),
            signs: RefCell::default(),
            wanted_lines: Vec::new(),
        }
    }

    fn instruction(&mut self, inst: &Inst) {
        // What passes between regions has no line of its own.
        let is_kept = matches!(inst.op, Op::Save(_) | Op::Restore(_));
        self.show_line(if is_kept { 0 } else { inst.offset }, !inst.op.is_pure());
        self.forget_loads(inst.op);
        self.write_held_before(inst);
        let result = match inst.op {
            Op::Special(special) => self.special(special, inst.results[0]),
            Op::Argument(offset) => self.argument(offset, self.f.ty(inst.results[0]).into()),
            Op::Load(access) => return self.load(inst, access),
            Op::Store(access) => return self.store(inst, access),
            Op::Atomic(op, space) => return self.atomic(inst, op, space),
            Op::Fence(fence) => return self.fence(fence),
            Op::Service(service) => self.service(service, &inst.args),
            Op::Check(site) => return self.check(site, inst),
            Op::Count(site) => return self.count(site, inst),
            Op::Measure(site) => return self.measure(site, inst),
            Op::TrapIf(trap) => return self.trap_if(inst.args[0], trap, inst.offset),
            Op::Shortcut(step) => return self.shortcut(step, inst),
            Op::Prefetch => return self.prefetch(inst),
            Op::FirstLane => Lanes::uniform(match inst.args[..] {
                [value, lane] => self.in_lane_number(value, self.first_lane(lane)),
                _ => self.in_lowest_lane(inst.args[0]),
            }),
            Op::Deposit(number) => return self.deposit(number, inst),
            Op::Collect(number) => self.collect(number, inst),
            Op::Elect => {
                let (w, lanes) = (self.w, self.mask.bits);
                Lanes::Predicate { bits: w.and(lanes, w.sub(self.no_lanes(), lanes)), vector: None }
            }
            Op::ActiveLanes => Lanes::uniform(self.mask.bits),
            Op::Collective(kind) => self.collective(kind, inst),
            Op::Matrix(instruction) => return self.matrix(instruction, inst),
            Op::Offer => return self.offer(self.context.exchange, &inst.args),
            Op::Meet(kind) => return self.meet(kind, inst),
            Op::Receive => self.receive(self.context.exchange),
            Op::Save(slot) => return self.save(slot, inst.args[0]),
            Op::Restore(slot) => self.restore(slot),
            _ if let Some(slice) = self.facts.slices.of(inst.results[0]) => {
                self.on_slice(inst, slice)
            }
            _ => self.arithmetic(inst),
        };
        self.define(inst.results[0], result);
    }

    fn current_loop(&self) -> Option<Loop> {
        self.order.loops.innermost[self.mask.block?]
    }

    /// `x` and `c`, if `value` is `x op c` for a constant `c`.
    fn with_constant(&self, op: IntOp, value: Value) -> Option<(Value, i64)> {
        let (x, bits) = self.f.with_constant(&self.facts.definitions, op, value)?;
        Some((x, self.f.ty(value).signed(bits)))
    }

    fn fence(&self, fence: Fence) {
        let ordering = match fence {
            Fence::Block => r#"syncscope("singlethread") seq_cst"#,
            Fence::AcquireRelease => "acq_rel",
            Fence::Sequential => "seq_cst",
        };
        self.w.line(format_args!("fence {ordering}"));
    }
}
