//! Has two lanes walk [their lists](super::lane_loops) in step, where each trip adds to a sum.
//!
//! One lane alone waits for every addition. When either list ends, the next lane takes its place.

use rustc_hash::FxHashMap;

use crate::analysis::{Dependence, Order};
use crate::ir::{
    Block, Builder, Edge, FloatOp, Function, Inst, IntOp, Op, Set, Terminator, Type, Value,
};

/// A longer trip has enough else to do meanwhile.
const LONGEST: usize = 16;

/// A loop of one block that only reads, with what stands around it.
pub struct Walk {
    /// Leads to the block that elects each lane.
    before: Block,
    /// Picks a lane's values, and enters the loop.
    start: Block,
    header: Block,
    /// The edge of the header that repeats.
    repeats: usize,
    /// What the start defines and the loop uses.
    fixed: Vec<Value>,
}

impl Walk {
    pub fn new(f: &Function, order: &Order, start: Block, blocks: &[Block]) -> Option<Self> {
        let (&[header, latch], &[elect]) = (blocks, &order.cfg.preds[start][..]) else {
            return None;
        };
        let data = &f.blocks[header];
        let Terminator::Branch(_, edges) = &data.end else { return None };
        let repeats = edges.iter().position(|it| it.to == latch)?;
        let sums =
            data.insts.iter().filter(|it| matches!(it.op, Op::Float(FloatOp::Add | FloatOp::Fma)));
        let summed = Dependence::new(f, &[header], |it| matches!(it.op, Op::Float(_)))
            .after(sums.map(|it| it.results[0]));
        let only_reads = |op: Op| op.is_pure() || matches!(op, Op::Load(_));
        let suits = data.insts.len() <= LONGEST
            && data.insts.iter().all(|it| only_reads(it.op))
            && f.blocks[latch].is_empty()
            && f.passed_by(latch).any(|(_, next)| summed.contains(next))
            && edges[1 - repeats].args.iter().all(|&it| f.ty(it) != Type::I1)
            && f.blocks[elect].insts.iter().any(|it| it.op == Op::Elect);
        let before = *order.cfg.preds[elect].iter().find(|&&it| !order.is_back_edge(it, elect))?;
        let used: Set<Value> = data.uses().chain(f.blocks[latch].uses()).collect();
        let fixed = f.blocks[start].definitions().filter(|&it| used.contains(it)).collect();
        suits.then_some(Self { before, start, header, repeats, fixed })
    }

    /// `f` is no longer in loop form afterwards.
    pub fn pair(&self, f: &mut Function, width: u32) {
        let leave = f.blocks[self.header].end.edges()[1 - self.repeats].clone();
        let left = Builder::new(f, self.before).emit(Op::ActiveLanes, &[], mask_type(width));
        let (first, left) = self.take_lane(f, self.before, left);
        let state = |f: &mut Function| Vec::from_iter(first.iter().map(|&it| f.new_like(it)));
        let alone = f.new_block();
        f.blocks[alone].params = state(f);
        let heads = [(); 2].map(|()| {
            let head = f.new_block();
            f.blocks[head].params = [state(f), state(f), vec![f.new_like(left)]].concat();
            head
        });
        // Has a lane take the place with this number, if any is left, and the other lane go next.
        let refill =
            |f: &mut Function, block: Block, place: usize, other: &[Value], left: Value| {
                let (fill, b) = (f.new_block(), Builder::new(f, block));
                let finish = Edge { to: alone, args: other.to_vec() };
                b.leave(Terminator::Branch(b.eq(left, 0), [finish, fill.into()]));
                let (new, left) = self.take_lane(f, fill, left);
                f.blocks[fill].end = Terminator::Jump(pass_on(heads, place, [&new, other], left));
            };
        refill(f, self.before, 1, &first, left);
        for (place, head) in heads.into_iter().enumerate() {
            let params = f.blocks[head].params.clone();
            let (&left, states) = params.split_last().expect("it has them");
            let [own, other] =
                [place, 1 - place].map(|it| &states[it * first.len()..][..first.len()]);
            let done =
                self.take_trip(f, head, own, |next| pass_on(heads, place, [&next, other], left));
            refill(f, done, place, other, left);
        }
        let own = f.blocks[alone].params.clone();
        let done = self.take_trip(f, alone, &own, |args| Edge { to: alone, args });

        let (to, b) = (f.blocks[leave.to].end.edges()[0].to, Builder::new(f, done));
        let collect = |(&it, number)| b.emit(Op::Collect(number), &[], b.ty(it));
        let args = leave.args.iter().zip(0..).map(collect).collect();
        b.leave(Terminator::Jump(Edge { to, args }));
    }

    /// The state of the lowest lane that is `left`: its number, the loop's parameters and the fixed
    /// values. Also gives the lanes that are left then.
    fn take_lane(&self, f: &mut Function, block: Block, left: Value) -> (Vec<Value>, Value) {
        let b = Builder::new(f, block);
        let others = b.and(left, b.sub(left, 1));
        let lane = b.unary(Op::Int(IntOp::CountOnes), b.and(b.not(left), b.sub(left, 1)));
        let mut start = f.blocks[self.start].clone();
        start
            .insts
            .iter_mut()
            .filter(|it| it.op == Op::FirstLane)
            .for_each(|it| it.args.push(lane));
        let mut names = FxHashMap::default();
        append(f, block, start.insts, &mut names);
        let values = start.end.edges()[0].args.iter().chain(&self.fixed);
        ([lane].into_iter().chain(values.map(|&it| renamed(&names, it))).collect(), others)
    }

    /// Ends `block` with a trip of the lane that has this state. Returns the block that follows its last.
    fn take_trip(
        &self,
        f: &mut Function,
        block: Block,
        state: &[Value],
        go_on: impl FnOnce(Vec<Value>) -> Edge,
    ) -> Block {
        let (header, lane) = (f.blocks[self.header].clone(), state[0]);
        let Terminator::Branch(condition, edges) = header.end else { unreachable!("it tests") };
        let mut names = header
            .params
            .iter()
            .chain(&self.fixed)
            .copied()
            .zip(state[1..].iter().copied())
            .collect();
        append(f, block, header.insts, &mut names);
        let next = f.blocks[edges[self.repeats].to].end.edges()[0].args.iter().chain(&self.fixed);
        let next = [lane].into_iter().chain(next.map(|&it| renamed(&names, it))).collect();
        let done = f.new_block();
        for (&result, number) in edges[1 - self.repeats].args.iter().zip(0..) {
            Builder::new(f, done).push(Op::Deposit(number), &[renamed(&names, result), lane], &[]);
        }
        let mut ways = [go_on(next), done.into()];
        ways.swap(0, self.repeats);
        f.blocks[block].end = Terminator::Branch(renamed(&names, condition), ways);
        done
    }
}

/// The edge from the lane in one place to the other's trip.
fn pass_on(heads: [Block; 2], place: usize, mut states: [&[Value]; 2], left: Value) -> Edge {
    states.swap(0, place);
    Edge { to: heads[1 - place], args: [states[0], states[1], &[left]].concat() }
}

fn mask_type(width: u32) -> Type {
    if width > 32 { Type::I64 } else { Type::I32 }
}

fn renamed(names: &FxHashMap<Value, Value>, value: Value) -> Value {
    names.get(&value).copied().unwrap_or(value)
}

fn append(f: &mut Function, block: Block, insts: Vec<Inst>, names: &mut FxHashMap<Value, Value>) {
    for mut inst in insts {
        inst.args.iter_mut().for_each(|it| *it = renamed(names, *it));
        for result in &mut inst.results {
            *result = *names.entry(*result).insert_entry(f.new_like(*result)).get();
        }
        f.blocks[block].insts.push(inst);
    }
}
