//! Takes every thread of a block through a kernel, as far as its id decides the way.

use std::rc::Rc;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Loop, Order};
use crate::ir::{Block, Edge, Function, Inst, Op, Set, Special, Value, evaluate};
use crate::runtime::WARP;

/// A value in each thread, by the thread's index. It means nothing where the thread cannot come.
type Table = Rc<Vec<u64>>;

/// The threads that may come to a block, and what they bring.
#[derive(Clone)]
struct Arrival {
    threads: Vec<bool>,
    params: Vec<Option<Table>>,
}

pub struct Rehearsal<'a> {
    f: &'a Function,
    size: [u32; 3],
    wanted: &'a Set<Value>,
    tables: SecondaryMap<Value, Option<Table>>,
    arrivals: FxHashMap<Block, Arrival>,
    /// The threads that may run each block. It leaves out the [short](Self::short) loops' blocks.
    present: FxHashMap<Block, Vec<bool>>,
    /// The loops that all threads have left after so many trips.
    pub short: Vec<(Loop, usize)>,
}

impl<'a> Rehearsal<'a> {
    /// Computes only the `wanted` values. It follows a flat loop for as many trips as `patience` gives.
    pub fn new(
        f: &'a Function,
        order: &Order,
        size: [u32; 3],
        wanted: &'a Set<Value>,
        patience: impl Fn(Loop) -> usize,
    ) -> Self {
        let (tables, arrivals, present, short) = Default::default();
        let mut this = Self { f, size, wanted, tables, arrivals, present, short };
        let threads = vec![true; this.threads()];
        this.arrivals.insert(order.blocks[0], Arrival { threads, params: Vec::new() });
        for &block in &order.blocks {
            let Some(mut arrival) = this.arrivals.remove(&block) else { continue };
            if let Some(it) = order.loops.innermost[block].filter(|_| order.loops.is_header(block))
            {
                if let Some(trips) = this.run_loop(&order.blocks_of(it), &arrival, patience(it)) {
                    this.short.push((it, trips));
                    continue;
                }
                arrival.params.fill(None);
            }
            this.run_block(block, &arrival);
            this.present.insert(block, arrival.threads);
        }
        this
    }

    /// Each thread that may run `block`, with what `value` is in it.
    pub fn values(&self, block: Block, value: Value) -> Option<impl Iterator<Item = (usize, u64)>> {
        let (threads, table) = (self.present.get(&block)?, self.table(value)?);
        Some((0..threads.len()).filter(|&it| threads[it]).map(move |it| (it, table[it])))
    }

    fn threads(&self) -> usize {
        self.size.iter().product::<u32>() as usize
    }

    fn table(&self, value: Value) -> Option<Table> {
        let constant = self.f.constant(value).map(|bits| Rc::new(vec![bits; self.threads()]));
        constant.or_else(|| self.tables[value].clone())
    }

    /// What leaves a loop that goes on for longer stays valid: those threads did leave so.
    fn run_loop(&mut self, blocks: &[Block], first: &Arrival, most: usize) -> Option<usize> {
        let mut next = first.clone();
        for trip in 1..=most {
            self.run_block(blocks[0], &next);
            for block in &blocks[1..] {
                if let Some(arrival) = self.arrivals.remove(block) {
                    self.run_block(*block, &arrival);
                }
            }
            match self.arrivals.remove(&blocks[0]) {
                Some(arrival) => next = arrival,
                None => return Some(trip),
            }
        }
        None
    }

    fn run_block(&mut self, block: Block, arrival: &Arrival) {
        let data = &self.f.blocks[block];
        for (&param, table) in data.params.iter().zip(&arrival.params) {
            self.tables[param] = table.clone();
        }
        for inst in data.insts.iter().filter(|it| it.op.is_pure()) {
            if self.wanted.contains(inst.results[0]) {
                self.tables[inst.results[0]] = self.compute(inst).map(Rc::new);
            }
        }
        let condition = data.end.condition().and_then(|it| self.table(it));
        for (number, edge) in data.end.edges().iter().enumerate() {
            let may_take = |thread: usize| {
                condition.as_ref().is_none_or(|holds| usize::from(holds[thread] == 0) == number)
            };
            let threads = arrival.threads.iter().enumerate().map(|(it, &is)| is && may_take(it));
            self.send(edge, threads.collect());
        }
    }

    fn compute(&self, inst: &Inst) -> Option<Vec<u64>> {
        let (threads, [x, y, _]) = (0..self.threads(), self.size.map(|it| it as usize));
        if let Op::Special(special) = inst.op {
            let (every, period) = match special {
                Special::ThreadId(axis) => [(1, x), (x, y), (x * y, usize::MAX)][usize::from(axis)],
                Special::ThreadIndex => (1, usize::MAX),
                Special::WarpLane => (1, WARP),
                _ => return None,
            };
            return Some(threads.map(|it| (it / every % period) as u64).collect());
        }
        let args: Vec<Table> = inst.args.iter().map(|&it| self.table(it)).collect::<Option<_>>()?;
        let (ty, ones) = (self.f.ty(*inst.args.first()?), self.f.ty(inst.results[0]).ones());
        let own = |thread: usize| {
            let args: SmallVec<[u64; 3]> = args.iter().map(|it| it[thread]).collect();
            Some(evaluate(inst.op, ty, &args)? & ones)
        };
        threads.map(own).collect()
    }

    fn send(&mut self, edge: &Edge, threads: Vec<bool>) {
        if !threads.contains(&true) {
            return;
        }
        let pairs = self.f.blocks[edge.to].params.iter().zip(&edge.args);
        let bring = |(&param, &arg)| self.wanted.contains(param).then(|| self.table(arg))?;
        let params: Vec<Option<Table>> = pairs.map(bring).collect();
        let Some(earlier) = self.arrivals.get_mut(&edge.to) else {
            self.arrivals.insert(edge.to, Arrival { threads, params });
            return;
        };
        for (known, new) in earlier.params.iter_mut().zip(params) {
            *known = known.take().zip(new).and_then(|(old, new)| {
                let own = |it: usize| match (earlier.threads[it], threads[it]) {
                    (true, true) => (old[it] == new[it]).then_some(old[it]),
                    (_, is_new) => Some(if is_new { new[it] } else { old[it] }),
                };
                (0..threads.len()).map(own).collect::<Option<_>>().map(Rc::new)
            });
        }
        earlier.threads.iter_mut().zip(threads).for_each(|(all, new)| *all |= new);
    }
}
