//! Writes out the short loops in which a block's threads share a tile of known size.
//!
//! nvcc does not know the block's size, so it counts the trips of `for (i = tid; i < 340; i += 256)`
//! at run time, and unrolls it for trips that never come. A [`Rehearsal`] shows what each thread does.

use super::unroll::peel;
use crate::analysis::{Dependence, Loop, Order, Rehearsal};
use crate::ir::{
    Block, Builder, Function, Inst, IntOp, Op, Set, Space, Special, Terminator, Type, Value,
};

const MOST_TRIPS: usize = 6;
/// The most instructions that are written for one loop, and in one run for a kernel.
const MOST_IN_LOOP: usize = 160;
const MOST_IN_KERNEL: usize = 480;

/// `f` must be in loop form. If this says that it has changed it, that is no longer so, and the
/// loops around those that it took may be next.
pub fn run(f: &mut Function, size: [u32; 3]) -> bool {
    let order = Order::new(f);
    if order.loops.all.is_empty() {
        return false;
    }
    let survey = Survey::new(f, &order);
    let length = |it: Loop| order.blocks_of(it).iter().map(|&it| f.blocks[it].insts.len()).sum();
    let patience = |it: Loop| match survey.counts_threads(f, &order, it) {
        true => MOST_TRIPS.min(MOST_IN_LOOP / usize::max(length(it), 1)),
        false => 0,
    };
    if order.loops.all.keys().all(|it| patience(it) == 0) {
        return false;
    }
    let short = Rehearsal::new(f, &order, size, &survey.wanted, patience).short;
    let mut budget = MOST_IN_KERNEL;
    let fits = |&(it, trips): &(Loop, usize)| {
        budget.checked_sub(trips * length(it)).map(|left| budget = left).is_some()
    };
    for (this, trips) in Vec::from_iter(short.into_iter().filter(fits)) {
        let blocks = order.blocks_of(this);
        let before = order.cfg.preds[blocks[0]].iter().find(|it| !blocks.contains(it));
        (0..trips).fold(*before.expect("a loop is entered"), |before, _| peel(f, before, &blocks));
    }
    settle(f, size) || budget < MOST_IN_KERNEL
}

struct Survey {
    /// The values that follow from the thread's id and constants.
    own: Set<Value>,
    /// Those among them that take the id apart.
    split: Set<Value>,
    wanted: Set<Value>,
}

impl Survey {
    fn new(f: &Function, order: &Order) -> Self {
        let blocks = || order.blocks.iter().map(|&block| &f.blocks[block]);
        let insts = || blocks().flat_map(|data| &data.insts);
        let dependence = Dependence::new(f, &order.blocks, |inst| inst.op.is_pure());
        let after = |is_source: &dyn Fn(&Inst) -> bool| {
            dependence.after(insts().filter(|it| is_source(it)).flat_map(|it| it.results.clone()))
        };
        let is_id = |inst: &Inst| {
            use Special::*;
            matches!(inst.op, Op::Special(ThreadId(_) | ThreadIndex | WarpLane))
        };
        let foreign = after(&|it| !it.op.is_pure() || (it.args.is_empty() && !is_id(it)));
        let own: Set<Value> = after(&is_id).iter().filter(|&it| !foreign.contains(it)).collect();
        let parts = after(&|inst| {
            use IntOp::*;
            matches!(inst.op, Op::Int(Div { .. } | Rem { .. } | MulHigh { .. } | Shr { .. } | And))
        });
        let split: Set<Value> = parts.iter().filter(|&it| own.contains(it)).collect();
        let addresses = insts().filter_map(shared_address).filter(|&it| split.contains(it));
        let traps = insts().filter(|it| matches!(it.op, Op::TrapIf(_))).map(|it| it.args[0]);
        let tests = blocks().filter_map(|data| data.end.condition()).chain(traps);
        let wanted = dependence.before(tests.filter(|&it| !foreign.contains(it)).chain(addresses));
        Self { own, split, wanted }
    }

    /// Whether a loop is flat, has no barrier, and has an exit that the thread's id decides.
    fn counts_threads(&self, f: &Function, order: &Order, this: Loop) -> bool {
        let blocks = order.blocks_of(this);
        let is_plain = |&block: &Block| {
            order.loops.innermost[block] == Some(this)
                && matches!(f.blocks[block].end, Terminator::Jump(_) | Terminator::Branch(..))
        };
        let is_exit = |&block: &Block| {
            let end = &f.blocks[block].end;
            end.condition().is_some_and(|it| self.own.contains(it))
                && end.successors().any(|to| !order.loops.contains(this, to))
        };
        blocks.iter().all(is_plain) && blocks.iter().any(is_exit)
    }
}

fn shared_address(inst: &Inst) -> Option<Value> {
    let (Op::Load(access) | Op::Store(access)) = inst.op else { return None };
    (access.space == Space::Shared).then_some(inst.args[0])
}

/// Drops the ways that no thread takes, and says the rest in terms of the thread's index: the last
/// trip is for the first so many, and `tile[i / 34][i % 34]` is the `i`th element. Returns whether it
/// has changed anything.
fn settle(f: &mut Function, size: [u32; 3]) -> bool {
    let order = Order::new(f);
    let survey = Survey::new(f, &order);
    let rehearsal = Rehearsal::new(f, &order, size, &survey.wanted, |_| 0);
    let (mut decided, mut bounds) = (Vec::new(), Vec::new());
    let (mut harmless, mut linear) = (Vec::new(), Vec::new());
    for &block in &order.blocks {
        let common = |value: Value| {
            let mut all = rehearsal.values(block, value)?.map(|it| it.1);
            all.next().filter(|&first| all.all(|it| it == first))
        };
        let data = &f.blocks[block];
        decided.extend(data.end.condition().and_then(common).map(|holds| (block, holds == 0)));
        let test = data.end.condition().filter(|&it| survey.split.contains(it));
        bounds.extend(
            test.and_then(|it| turn_in(rehearsal.values(block, it)?)).map(|it| (block, it)),
        );
        for (place, inst) in data.insts.iter().enumerate() {
            if matches!(inst.op, Op::TrapIf(_)) && common(inst.args[0]) == Some(0) {
                harmless.push((block, place));
            }
            let address = shared_address(inst).filter(|&it| survey.split.contains(it));
            let line = address.and_then(|it| line_through(rehearsal.values(block, it)?));
            linear.extend(line.map(|line| (block, place, line)));
        }
    }
    let changes = decided.len() + bounds.len() + harmless.len() + linear.len();
    for (block, is_second) in decided {
        let end = &mut f.blocks[block].end;
        *end = Terminator::Jump(end.edges()[usize::from(is_second)].clone());
    }
    for (block, (turn, holds_before)) in bounds {
        let edges = [holds_before, !holds_before]
            .map(|it| f.blocks[block].end.edges()[usize::from(!it)].clone());
        let b = Builder::new(f, block);
        b.leave(Terminator::Branch(b.ult(b.special(Special::ThreadIndex), turn), edges));
    }
    for (block, place) in harmless {
        f.blocks[block].insts[place].args[0] = f.int(Type::I1, 0);
    }
    for (block, place, [first, step]) in linear.into_iter().rev() {
        let mut rest = f.blocks[block].insts.split_off(place);
        let b = Builder::new(f, block);
        rest[0].args[0] = b.add(b.mul(b.special(Special::ThreadIndex), step), first);
        f.blocks[block].insts.extend(rest);
    }
    changes > 0
}

/// The thread at which a condition turns, and whether it holds before, if it turns just once.
fn turn_in(mut outcomes: impl Iterator<Item = (usize, u64)>) -> Option<(u32, bool)> {
    let (_, first) = outcomes.next()?;
    let (turn, _) = outcomes.find(|it| it.1 != first)?;
    outcomes.all(|it| it.1 != first).then_some((turn as u32, first != 0))
}

/// Thread 0's offset and the step from thread to thread, if the offsets rise evenly.
fn line_through(mut offsets: impl Iterator<Item = (usize, u64)>) -> Option<[i32; 2]> {
    let ((thread, offset), (next, next_offset)) = (offsets.next()?, offsets.next()?);
    let step = (next_offset as i32).wrapping_sub(offset as i32);
    let first = (offset as i32).wrapping_sub(step.wrapping_mul(thread as i32));
    let is_on_line =
        |(it, own): (usize, u64)| first.wrapping_add(step.wrapping_mul(it as i32)) == own as i32;
    (next == thread + 1 && step > 0 && offsets.all(is_on_line)).then_some([first, step])
}
